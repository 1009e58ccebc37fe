"""The merged polygons of a corner-resolved raster, on its grid of whole steps, with y upwards."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.cells.octant import Bits

Points = NDArray[np.int64]
Polygon = list[Points]
"""The outline, anticlockwise, then the holes, clockwise: each (vertex, xy), not closed."""


def merged_polygons(metal: Bits) -> list[Polygon]:
    """One polygon for each piece of metal in a (row, column) raster, with only true corners."""
    return _as_points(_shapes(metal))


def without_holes(polygons: Iterable[Polygon]) -> list[Points]:
    """The same area as simple outlines that abut exactly, for formats that have no holes."""
    outlines = []
    for outline, *holes in polygons:
        if holes:
            pieces = _cut_open(shapely.Polygon(outline, holes))
            outlines += [piece[0] for piece in _as_points(list(pieces))]
        else:
            outlines.append(outline)
    return outlines


def periodic_triangles(metal: Bits) -> Points:
    """(triangle, corner, xy), anticlockwise, meeting corner to corner across the seams too."""
    height, width = metal.shape
    upright = metal[::-1]
    # A corner on one seam must also be a vertex on the opposite seam.
    xs = np.flatnonzero(np.diff(upright[[0, -1]], axis=1).any(axis=0)) + 1
    ys = np.flatnonzero(np.diff(upright[:, [0, -1]], axis=0).any(axis=1)) + 1
    on_seams = np.zeros((height + 1, width + 1), bool)
    on_seams[::height, xs] = on_seams[ys, ::width] = True
    triangles = shapely.constrained_delaunay_triangles(_shapes(metal, on_seams))
    corners = shapely.get_coordinates(triangles).astype(np.int64).reshape(-1, 4, 2)[:, :3]
    (ax, ay), (bx, by) = np.moveaxis(corners[:, 1:] - corners[:, :1], 0, -1)
    clockwise = ax * by < ay * bx
    corners[clockwise] = corners[clockwise, ::-1]
    return np.asarray(corners)


def _shapes(metal: Bits, also_vertices: NDArray[np.bool_] | bool = False) -> NDArray[Any]:
    padded = np.zeros((metal.shape[0] + 2, metal.shape[1] + 2), bool)
    padded[1:-1, 1:-1] = metal[::-1]
    along_x, along_y = padded[1:] ^ padded[:-1], padded[:, 1:] ^ padded[:, :-1]
    # With no point contacts, an edge ends exactly where the outline turns.
    vertices = (along_x[:, 1:] ^ along_x[:, :-1]) | also_vertices
    edges = np.concatenate(
        [_edges_in_rows(vertices, along_x)[..., ::-1], _edges_in_rows(vertices.T, along_y.T)]
    )
    area = shapely.build_area(shapely.multilinestrings(shapely.linestrings(edges)))
    return np.asarray(shapely.get_parts(area))


def _edges_in_rows(vertices: NDArray[np.bool_], is_edge: NDArray[np.bool_]) -> Points:
    """(edge, end, (row, column)): from each vertex that an edge leaves to the next in its row."""
    points = np.argwhere(vertices)
    starts = np.flatnonzero(is_edge[points[:, 0], points[:, 1] + 1])
    return np.stack([points[starts], points[starts + 1]], axis=1)


def _cut_open(shape: shapely.Polygon) -> Iterator[shapely.Polygon]:
    """Cuts run along the left edge of a hole, so they stay on the grid."""
    lefts = np.sort(shapely.bounds(shapely.get_rings(shape)[1:])[:, 0])
    if not len(lefts):
        yield shape
        return
    left, bottom, right, top = shape.bounds
    cut = lefts[len(lefts) // 2]
    halves = shapely.intersection(shape, shapely.box([left, cut], bottom, [cut, right], top))
    parts = shapely.get_parts(halves)
    for part in parts[shapely.area(parts) > 0]:
        yield from _cut_open(part)


def _as_points(shapes: NDArray[Any] | list[shapely.Polygon]) -> list[Polygon]:
    if not len(shapes):
        return []
    rings, owners = shapely.get_rings(shapely.orient_polygons(shapes), return_index=True)
    points = np.rint(shapely.get_coordinates(rings)).astype(np.int64)
    ends = np.cumsum(shapely.get_num_coordinates(rings)).tolist()
    polygons: list[Polygon] = [[] for _ in shapes]
    for owner, start, end in zip(owners.tolist(), [0, *ends], ends, strict=False):
        polygons[owner].append(points[start : end - 1])
    return polygons
