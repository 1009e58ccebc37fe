"""Where unlike cells meet in a panel: their point contacts, their union, and their finest features.

A `grid` is (row, column) from the top left, and holds the number of each place's cell. Lengths are
whole nanometres from the panel's bottom left.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.artwork.polygons import Points
from eesgen.artwork.rings import Counts, Rings, firsts, runs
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


def noded(tiles: Rings, pitch_nm: Points) -> Rings:
    """With each vertex on a seam also one of the polygon across it, as a union of tiles needs."""
    for axis in (0, 1):
        edges, starts, ends = _along_seams(tiles, pitch_nm, axis)
        nodes = np.unique([starts, ends])
        first, last = np.searchsorted(nodes, [starts, ends])
        counts = np.maximum(abs(last - first) - 1, 0)
        if not counts.any():
            continue
        steps = np.sign(last - first).repeat(counts) * runs(np.ones_like(counts), counts)
        after = edges.repeat(counts)
        added = tiles.points[after]
        added[:, 1 - axis] += nodes[first.repeat(counts) + steps] - starts.repeat(counts)
        rings = np.searchsorted(np.cumsum(tiles.sizes), after, "right")
        sizes = tiles.sizes + np.bincount(rings, minlength=len(tiles.sizes))
        tiles = Rings(np.insert(tiles.points, after + 1, added, axis=0), sizes, tiles.counts)
    return tiles


def _along_seams(tiles: Rings, pitch_nm: Points, axis: int) -> tuple[Counts, Points, Points]:
    """The edges that lie in a seam across this axis, each numbered as its first point is.

    With them come their starts and ends, as one number for each place, which rises along a seam.
    """
    across, along = tiles.points[:, axis], tiles.points[:, 1 - axis]
    edges = np.flatnonzero(tiles.is_edge & (across % pitch_nm[axis] == 0))
    edges = edges[across[edges] == across[edges + 1]]
    seams = across[edges] // pitch_nm[axis] * (along.max(initial=0) + 1)
    return edges, seams + along[edges], seams + along[edges + 1]


def united(tiles: Rings, pitch_nm: Points) -> tuple[Rings, Counts]:
    """The conductors that `noded` tiles make, and the number of the one that each tile is in.

    The metal is on the left of every edge, so where two tiles abut their edges are twins, which
    run opposite ways. The union is what is left without those.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(tiles.counts)
    if not count:
        return tiles, tiles.counts
    twins = np.hstack([_twins(tiles, pitch_nm, axis) for axis in (0, 1)])
    tile_ends = np.cumsum(tiles.sizes)[np.cumsum(tiles.counts) - 1]
    abutting = np.searchsorted(tile_ends, twins, "right")
    graph = coo_array((np.ones(twins.shape[1]), tuple(abutting)), (count, count))
    conductors = connected_components(graph, directed=False)[1]
    vertices, sizes = _rings_without(tiles, twins)
    owners = conductors[np.searchsorted(tile_ends, vertices[firsts(sizes)], "right")]
    rings = _true_corners(tiles.points.take(vertices, axis=0), sizes)
    # A hole runs clockwise, so its area is negative and it comes after its outline.
    ordered = rings.taken(np.lexsort((-_areas(rings), owners)))
    return replace(ordered, counts=np.bincount(owners)), conductors


def _twins(tiles: Rings, pitch_nm: Points, axis: int) -> Counts:
    """(2, pair): the edges in these seams that have metal on both sides."""
    edges, starts, ends = _along_seams(tiles, pitch_nm, axis)
    rising, falling = starts < ends, starts > ends
    _, one, other = np.intersect1d(starts[rising], ends[falling], return_indices=True)
    return np.array([edges[rising][one], edges[falling][other]])


def _rings_without(tiles: Rings, twins: Counts) -> tuple[Counts, Counts]:
    """The vertices of the rings that the other edges make, not closed, and the size of each ring.

    A stretch of edges runs up to a twin or to its ring's end, and goes on beyond the twin's twin.
    """
    is_kept = tiles.is_edge
    is_kept[twins] = False
    starts, ends = np.flatnonzero(np.diff(is_kept, prepend=False)).reshape(-1, 2).T
    onwards = np.arange(len(is_kept))
    onwards[np.cumsum(tiles.sizes) - 1] = firsts(tiles.sizes)
    onwards[twins] = twins[::-1] + 1
    joints = ends
    while not is_kept[joints].all():
        joints = onwards[joints]
    following, order, leaders = np.searchsorted(starts, joints).tolist(), list[int](), []
    for stretch in range(len(following)):
        if following[stretch] >= 0:
            leaders.append(len(order))
        while (after := following[stretch]) >= 0:
            order.append(stretch)
            following[stretch], stretch = -1, after
    lengths = (ends - starts)[order]
    return runs(starts[order], lengths), np.add.reduceat(lengths, leaders)


def _true_corners(points: Points, sizes: Counts) -> Rings:
    """Closed, each as a conductor of its own, and without the vertices at which they don't turn."""
    first, last = firsts(sizes), np.cumsum(sizes) - 1
    leaving = np.empty(len(points), complex)
    leaving.view(float)[:-2] = np.diff(points, axis=0).ravel()
    leaving[last] = (points[first] - points[last]) @ (1, 1j)
    arriving = np.roll(leaving, 1)
    arriving[first] = leaving[last]
    turns = arriving.real * leaving.imag != arriving.imag * leaving.real
    corners, sizes = np.flatnonzero(turns), np.add.reduceat(turns, first)
    closed = np.insert(corners, np.cumsum(sizes), corners[firsts(sizes)])
    return Rings(points.take(closed, axis=0), sizes + 1, np.ones_like(sizes))


def _areas(rings: Rings) -> NDArray[np.float64]:
    """(ring,): twice the area, as Σ (x₀ + x₁)(y₁ − y₀)."""
    x, y = rings.points.T
    strips = np.multiply(x[:-1] + x[1:], np.diff(y), dtype=float) * rings.is_edge[:-1]
    return np.add.reduceat(strips, firsts(rings.sizes))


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
    metal: Rings, pitch_nm: Points, extent_nm: Points, below_nm: float
) -> list[Feature]:
    """The narrowest line and gap that reach a seam, if they are narrower than `below_nm`."""
    starts = np.flatnonzero(metal.is_edge)
    edges = metal.points[np.add.outer(starts, (0, 1))]
    edges = edges[_reach_a_seam(edges, below_nm, pitch_nm, extent_nm)].astype(float)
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
    segments: NDArray[np.number], within_nm: float, pitch_nm: Points, extent_nm: Points
) -> NDArray[np.bool_]:
    """(segment, end, xy) -> (segment,). The panel's own edges are no seams."""
    least, most = (
        np.minimum(segments[:, 0], segments[:, 1]),
        np.maximum(segments[:, 0], segments[:, 1]),
    )
    first = np.maximum(np.ceil((least - within_nm) / pitch_nm), 1) * pitch_nm
    reaches = (first <= most + within_nm) & (first < extent_nm)
    return np.asarray(reaches[:, 0] | reaches[:, 1])
