"""A sheet's metal as shapely polygons with y upwards, in whole steps or whole nanometres."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from eesgen.cells.geometry import Bits

Points = NDArray[np.int64]
Polygons = NDArray[np.object_]


def merged(metal: Bits) -> Polygons:
    """One polygon for each connected part of the metal, with only true corners."""
    upright = np.pad(metal[::-1], 1)
    is_corner = upright[:-1, :-1] ^ upright[:-1, 1:] ^ upright[1:, :-1] ^ upright[1:, 1:]
    # With no point contacts, the corners along a grid line pair up as the ends of edges.
    ends = np.concatenate([np.argwhere(is_corner)[:, ::-1], np.argwhere(is_corner.T)])
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(ends.reshape(-1, 2, 2))))
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    return np.asarray(faces[upright[y + 1, x + 1] == 1])


def without_holes(
    polygons: Polygons, are_curved: bool = False
) -> tuple[Polygons, NDArray[np.intp]]:
    """The same area as simple outlines that abut exactly, and how many each polygon makes."""
    has_holes = shapely.get_num_interior_rings(polygons) > 0
    counts = np.ones(len(polygons), np.intp)
    if not has_holes.any():
        return polygons, counts
    cut = [list(_cut_open(polygon, are_curved)) for polygon in polygons[has_holes]]
    counts[has_holes] = list(map(len, cut))
    parts = polygons.repeat(counts)
    parts[has_holes.repeat(counts)] = shapely.simplify(list(chain(*cut)), 0)
    return parts, counts


def _cut_open(polygon: shapely.Polygon, is_curved: bool) -> Iterator[shapely.Polygon]:
    """A vertical cut opens a hole: along its left edge, or through the middle of a curved one.

    Halving keeps a large panel quick.
    """
    holes = shapely.get_rings(polygon)[1:]
    if not len(holes):
        yield polygon
        return
    left, bottom, right, top = polygon.bounds
    lefts, _, rights, _ = shapely.bounds(holes).T
    cut = np.sort((lefts + rights) / 2 if is_curved else lefts)[len(holes) // 2]
    halves = shapely.box([left, cut], bottom, [cut, right], top)
    for part in _areas(shapely.intersection(polygon, halves)):
        yield from _cut_open(part, is_curved)


def triangles(polygons: Polygons, size: ArrayLike) -> Points:
    """(triangle, corner, xy), anticlockwise, meeting corner to corner across the seams too."""
    points, far = shapely.get_coordinates(polygons), np.asarray(size)
    # A corner on one seam must also be a vertex on the opposite seam.
    is_on_seam = points % far == 0
    opposite = np.where(is_on_seam, far - points, points)[is_on_seam.sum(axis=1) == 1]
    snapped = shapely.snap(polygons, shapely.multipoints(opposite), 0.25)
    mesh = shapely.constrained_delaunay_triangles(snapped)
    corners = shapely.get_coordinates(shapely.orient_polygons(mesh))
    return np.asarray(corners.astype(np.int64).reshape(-1, 4, 2)[:, :3])


def shrunk(metal: shapely.Geometry, distance: float, within: Points) -> Polygons:
    """With every edge moved back and the corners kept square, from the origin to `within`."""
    moved = shapely.buffer(metal, -distance, join_style="mitre")
    cell = shapely.intersection(moved, shapely.box(0, 0, *within))
    return np.asarray(shapely.simplify(_areas(cell), 0))


def _areas(clipped: object) -> Polygons:
    """Clipping also leaves lines, where an edge lies along the cut."""
    parts = shapely.get_parts(clipped)
    return np.asarray(parts[shapely.area(parts) > 0])
