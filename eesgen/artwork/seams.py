"""Where unlike cells meet in a panel: their point contacts, their union, and their finest features.

A `grid` is (row, column) from the top left, and holds the number of each place's cell. Lengths are
whole nanometres from the panel's bottom left.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.artwork.polygons import Points, Polygons
from eesgen.cells.geometry import Bits

Grid = NDArray[np.intp]

_EDGES_AT_ONCE = 20_000


def contacts_between_columns(
    grid: Grid, metals: Sequence[Bits], lines: Sequence[Points]
) -> Iterator[tuple[int, int]]:
    """Where metal meets in a point alone: the column right of it, and its depth below the top.

    `lines` are each cell's, from its top down.
    """
    changes = (np.diff(metal[:, [0, -1]], axis=0).any(axis=1) for metal in metals)
    edges = [own[1:-1][changed] for own, changed in zip(lines, changes, strict=True)]
    tops = np.unique(np.concatenate([[0], *edges]))
    sides = np.array(
        [
            metal[np.searchsorted(own, tops, "right") - 1][:, [0, -1]]
            for metal, own in zip(metals, lines, strict=True)
        ]
    )
    depths = np.add.outer(lines[0][-1] * np.arange(len(grid)), tops).ravel()
    for column in range(1, grid.shape[1]):
        left, right = sides[grid[:, column - 1], :, 1].ravel(), sides[grid[:, column], :, 0].ravel()
        is_contact = (left[:-1] == right[1:]) & (right[:-1] == left[1:]) & (left != right)[1:]
        yield from ((column, depth) for depth in depths[1:][is_contact].tolist())


def noded(polygons: Polygons, pitch_nm: Points) -> Polygons:
    """With each vertex on a seam also one of the polygon across it, as a union of tiles needs."""
    if not len(polygons):
        return polygons
    kind, points, (ring_starts, polygon_starts) = shapely.to_ragged_array(polygons)
    points = points.astype(np.int64)
    for axis in (0, 1):
        seam, offset = np.divmod(points[:, axis], pitch_nm[axis])
        # One number for each place on these seams, which rises along a seam.
        length = points[:, 1 - axis].max() + 1
        keys = seam * length + points[:, 1 - axis]
        nodes = np.unique(keys[offset == 0])
        is_along = (offset[:-1] == 0) & (np.diff(points[:, axis]) == 0)
        is_along[ring_starts[1:-1] - 1] = False
        edges = np.flatnonzero(is_along)
        first, last = np.searchsorted(nodes, [keys[edges], keys[edges + 1]])
        counts = np.maximum(abs(last - first) - 1, 0)
        added = nodes[
            first.repeat(counts) + np.sign(last - first).repeat(counts) * ranks(counts, 1)
        ]
        after = edges.repeat(counts)
        new_points = points[after]
        new_points[:, 1 - axis] = added % length
        points = np.insert(points, after + 1, new_points, axis=0)
        ring_starts = ring_starts + np.searchsorted(after, ring_starts)
    starts = ring_starts, polygon_starts
    return np.asarray(shapely.from_ragged_array(kind, points.astype(float), starts))


def united(tiles: Polygons) -> Polygons:
    """Of `noded` tiles. Conductor by conductor, since GEOS tries every hole in every outline."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not len(tiles):
        return tiles
    points, owners = shapely.get_coordinates(tiles, return_index=True)
    _, first, same = np.unique(points @ (1, 1j), return_index=True, return_inverse=True)
    touching = coo_array((np.ones(len(owners)), (owners, owners[first][same])), (len(tiles),) * 2)
    conductors = connected_components(touching, directed=False)[1]
    groups = np.split(tiles[np.argsort(conductors)], np.cumsum(np.bincount(conductors))[:-1])
    merged = [
        group[0] if len(group) == 1 else shapely.coverage_union_all(group) for group in groups
    ]
    return np.asarray(shapely.simplify(shapely.get_parts(merged), 0, preserve_topology=False))


def ranks(counts: NDArray[np.intp], first: int = 0) -> NDArray[np.intp]:
    """Numbers within groups of these sizes: (2, 3) gives 0, 1, 0, 1, 2."""
    starts = np.cumsum(counts) - counts
    return np.asarray(np.arange(counts.sum()) - starts.repeat(counts) + first)


@dataclass(frozen=True, order=True)
class Feature:
    """A "line" or a "gap", and where it is."""

    size_nm: float
    kind: str
    place_nm: tuple[float, float]


def narrowest(features: Iterable[Feature]) -> list[Feature]:
    """Of each kind, with the narrower first."""
    return sorted({each.kind: each for each in sorted(features, reverse=True)}.values())


def finest_on_seams(
    metal: Polygons, pitch_nm: Points, extent_nm: Points, below_nm: float
) -> list[Feature]:
    """The narrowest line and gap that reach a seam, if they are narrower than `below_nm`."""
    rings = shapely.get_rings(shapely.orient_polygons(metal))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    edges = np.stack([points[:-1], points[1:]], axis=1)[ring[:-1] == ring[1:]]
    edges = edges[_reach_a_seam(edges, below_nm, pitch_nm, extent_nm)]
    along = edges[:, 1] - edges[:, 0]
    # The metal is on an edge's left.
    outwards = along[:, ::-1] * (1, -1) / np.hypot(*along.T)[:, None]
    lines, found = shapely.linestrings(edges), []
    tree = shapely.STRtree(lines)
    for start in range(0, len(edges), _EDGES_AT_ONCE):
        chunk = edges[start : start + _EDGES_AT_ONCE]
        around = shapely.box(*(chunk.min(axis=1) - below_nm).T, *(chunk.max(axis=1) + below_nm).T)
        one, other = tree.query(around) + np.array([[start], [0]])
        is_pair = (one < other) & ((outwards[one] * outwards[other]).sum(axis=1) < -0.5)
        # The two edges of a sharp tip share a vertex, and are no line.
        is_pair &= (edges[one] != edges[other, ::-1]).any(axis=2).all(axis=1)
        one, other = one[is_pair], other[is_pair]
        ways = shapely.get_coordinates(shapely.shortest_line(lines[one], lines[other]))
        ways = ways.reshape(-1, 2, 2)
        across = ways[:, 1] - ways[:, 0]
        sizes = np.hypot(*across.T)
        leaves, arrives = ((across * outwards[edge]).sum(axis=1) for edge in (one, other))
        counts = (sizes < below_nm) & _reach_a_seam(ways, 0, pitch_nm, extent_nm)
        for kind, faces in (
            ("gap", (leaves > 0) & (arrives < 0) | (sizes == 0)),
            ("line", (leaves < 0) & (arrives > 0)),
        ):
            if len(pairs := np.flatnonzero(counts & faces)):
                least = pairs[sizes[pairs].argmin()]
                found.append(Feature(float(sizes[least]), kind, tuple(ways[least].mean(axis=0))))
    return narrowest(found)


def _reach_a_seam(
    segments: NDArray[np.float64], within_nm: float, pitch_nm: Points, extent_nm: Points
) -> NDArray[np.bool_]:
    """(segment, end, xy) -> (segment,). The panel's own edges are no seams."""
    first = np.maximum(np.ceil((segments.min(axis=1) - within_nm) / pitch_nm), 1) * pitch_nm
    reaches = (first <= segments.max(axis=1) + within_nm) & (first < extent_nm)
    return np.asarray(reaches.any(axis=1))
