"""The merged polygons of a corner-resolved raster, on its grid of whole steps, with y upwards."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.octant import Bits

Points = NDArray[np.int64]
Polygon = list[Points]
"""The outline, anticlockwise, then the holes, clockwise: each (vertex, xy), not closed."""

# The steps around a grid point, as bits: 1 south-west, 2 south-east, 4 north-west, 8 north-east.
_AROUND = np.arange(16)
_IS_CORNER = np.bitwise_count(_AROUND) % 2 == 1
# With the metal on its left and no point contacts, an outline leaves a point in just one way.
_EAST, _WEST, _NORTH, _SOUTH = range(4)
_HEADING = np.select(
    [_AROUND & 10 == 8, _AROUND & 5 == 1, _AROUND & 12 == 4], [_EAST, _WEST, _NORTH], _SOUTH
)


def merged_polygons(metal: Bits) -> list[Polygon]:
    """One polygon for each piece of metal in a (row, column) raster, with only true corners."""
    return _trace(metal[::-1])


def without_holes(polygons: Iterable[Polygon]) -> list[Points]:
    """The same area as simple outlines that abut exactly, for formats that have no holes."""
    outlines, pending = [], list(polygons)
    while pending:
        rings = pending.pop()
        if len(rings) == 1:
            outlines += rings
            continue
        origin = rings[0].min(axis=0)
        metal = _filled(np.concatenate(rings) - origin)
        # Along the left edge of the middle hole, which opens it.
        cut = sorted(hole[:, 0].min() for hole in rings[1:])[(len(rings) - 1) // 2] - origin[0]
        pending += _trace(metal[:, :cut], origin)
        pending += _trace(metal[:, cut:], origin + np.array([cut, 0]))
    return outlines


def periodic_triangles(metal: Bits) -> Points:
    """(triangle, corner, xy), anticlockwise, meeting corner to corner across the seams too."""
    import shapely

    height, width = metal.shape
    upright = metal[::-1]
    # A corner on one seam must also be a vertex on the opposite seam.
    xs = np.flatnonzero(np.diff(upright[[0, -1]], axis=1).any(axis=0)) + 1
    ys = np.flatnonzero(np.diff(upright[:, [0, -1]], axis=0).any(axis=1)) + 1
    on_seams = np.zeros((height + 1, width + 1), bool)
    on_seams[::height, xs] = on_seams[ys, ::width] = True
    shapes = [shapely.Polygon(rings[0], rings[1:]) for rings in _trace(upright, also=on_seams)]
    triangles = shapely.constrained_delaunay_triangles(shapes)
    corners = shapely.get_coordinates(triangles).astype(np.int64).reshape(-1, 4, 2)[:, :3]
    (ax, ay), (bx, by) = np.moveaxis(corners[:, 1:] - corners[:, :1], 0, -1)
    clockwise = ax * by < ay * bx
    corners[clockwise] = corners[clockwise, ::-1]
    return np.asarray(corners)


def _trace(
    upright: Bits, origin: Points | int = 0, also: NDArray[np.bool_] | None = None
) -> list[Polygon]:
    """Walk the outlines of a (y, x) raster. `also` marks further grid points as vertices.

    Several times as fast as a polygon library's union, since nothing has to be intersected.
    """
    padded = np.zeros((upright.shape[0] + 2, upright.shape[1] + 2), np.uint8)
    padded[1:-1, 1:-1] = upright
    pairs = padded[:, :-1] + 2 * padded[:, 1:]
    around = pairs[:-1] + 4 * pairs[1:]
    is_vertex = _IS_CORNER.take(around)
    if also is not None:
        is_vertex |= also & (around > 0)
    places = np.flatnonzero(is_vertex)
    ys, xs = np.divmod(places, around.shape[1])
    headings = _HEADING[around.take(places)]
    following = _following(xs, headings)

    polygon_of = [-1] * len(places)
    walk: list[int] = []
    spans: list[list[slice]] = []
    for first, heading in enumerate(headings.tolist()):
        if polygon_of[first] >= 0:
            continue
        # From its lowest corner, an outline heads east and a hole north.
        if heading == _EAST:
            owner = len(spans)
            spans.append([])
        else:
            # The metal under a hole ends at an edge of the same polygon.
            x, y = xs[first], ys[first]
            floor = np.flatnonzero(padded[: y + 1, x + 1] == 0)[-1]
            owner = polygon_of[np.searchsorted(places, floor * around.shape[1] + x, "right") - 1]
        start, vertex = len(walk), first
        while polygon_of[vertex] < 0:
            polygon_of[vertex] = owner
            walk.append(vertex)
            vertex = following[vertex]
        spans[owner].append(slice(start, len(walk)))
    points = np.array([xs, ys]).T[walk] + origin
    return [[points[span] for span in rings] for rings in spans]


def _following(xs: Points, headings: Points) -> list[int]:
    """The next vertex of each. They are numbered by rows, so only columns need a search."""
    following = np.arange(len(xs)) + np.where(headings == _EAST, 1, -1)
    by_columns = np.argsort(xs, kind="stable")
    for heading, shift in ((_NORTH, 1), (_SOUTH, -1)):
        ranks = np.flatnonzero(headings[by_columns] == heading)
        following[by_columns[ranks]] = by_columns[ranks + shift]
    return list(following.tolist())


def _filled(corners: Points) -> Bits:
    """(y, x): a step is inside if an odd number of corners lie below and left of it."""
    marks = np.zeros(corners.max(axis=0)[::-1] + 1, np.uint8)
    marks[corners[:, 1], corners[:, 0]] = 1
    return np.bitwise_xor.accumulate(np.bitwise_xor.accumulate(marks), axis=1)[:-1, :-1]
