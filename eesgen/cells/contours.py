"""The true edges of a sheet with curves: as polygons, on other grids, and their lines and gaps."""

import math
from itertools import product

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from eesgen.cells.geometry import Bits
from eesgen.cells.outlines import UNITS, Outline
from eesgen.cells.raster import Contour, Raster
from eesgen.cells.staircase import covered
from eesgen.errors import BadInput

Points = NDArray[np.float64]

# A way is the shortest near a corner unless an edge leads along it by more than this cosine.
_ALONG = 0.02
# Of a step: the wobble in the edges of a traced picture, which measuring leaves out.
_WOBBLE = 0.02
_POINTS_AT_ONCE = 32


def polygons_of(contour: Contour, size: ArrayLike) -> shapely.Geometry:
    """Its metal in a cell from (0, 0) to `size`, with y upwards."""
    is_end = np.isnan(contour.points[:, 0])
    points = (contour.points[~is_end] * (1, -1) + (0, 1)) * np.asarray(size)
    rings = shapely.linearrings(points, indices=is_end.cumsum()[~is_end])
    conductors = shapely.is_ccw(rings).cumsum() - 1
    return shapely.multipolygons(shapely.polygons(rings, indices=conductors))


def checked(contour: Contour) -> Contour:
    """One that was read from a file."""
    corners = contour.points[~np.isnan(contour.points[:, 0])]
    is_sound = len(corners) > 0 and bool((abs(corners - 0.5) <= 0.5).all())
    try:
        is_sound = is_sound and polygons_of(contour, 1).is_valid
    except (ValueError, shapely.errors.ShapelyError):
        is_sound = False
    sizes = np.array([*contour.steps, 1 - contour.shortest_straight])
    if not (is_sound and ((sizes > 0) & (sizes <= 1e3)).all()):
        raise BadInput("The batch is damaged: a contour is no set of closed rings within its cell.")
    return contour


def tiled(cell: object, size: ArrayLike, columns: range, rows: range) -> shapely.Geometry:
    """Copies in these columns and rows, merged across the seams. Its corners are whole numbers."""
    copies = [
        shapely.get_parts(shapely.transform(cell, np.multiply(size, place).__add__))
        for place in product(columns, rows)
    ]
    return shapely.simplify(shapely.disjoint_subset_union_all(np.concatenate(copies)), 0)


def sampled(contour: Contour, columns: int, rows: int) -> Bits:
    """On even steps, with row 0 at the top: 1 where most of a step is metal."""
    points = contour.points * (1, -1) + (0, 1)
    edges = np.stack([points[:-1], points[1:]], axis=1)
    lines = np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1)
    cover = covered(edges[np.isfinite(edges).all(axis=(1, 2))], *lines)
    return (cover[::-1] > 0.5).astype(np.uint8)


def redrawn(contour: Contour, lattice: tuple[float, float], parts: int, etch: float) -> Raster:
    """A staircase of steps `parts` times finer, with every edge moved back by `etch`."""
    metal = polygons_of(contour, lattice)
    if etch:
        sheet, size = _around(contour, lattice)
        moved = shapely.buffer(sheet, -etch * UNITS / max(lattice), join_style="mitre")
        within = shapely.intersection(moved, shapely.box(0, 0, *size))
        metal = shapely.transform(within, lambda xy: xy / size * lattice)
    outline = Outline(metal, lattice, "open", contour.shortest_straight * max(lattice))
    return outline.with_step(min(np.multiply(contour.steps, lattice)) / parts).raster


def clearance(contour: Contour, lattice: tuple[float, float], in_metal: bool) -> float:
    """The narrowest line, or else gap; inf if none is narrower than the period.

    It is the shortest way between two edges that is square to both, or ends on a corner. So the
    tip of a wedge is no line. It is rounded to about a 10,000th of the period, as chords stray.
    """
    sheet, size = _around(contour, lattice)
    unit = max(lattice) / UNITS
    wobble = _WOBBLE * min(size * contour.steps) * bool(contour.shortest_straight)
    sheet = shapely.orient_polygons(shapely.simplify(sheet, wobble), exterior_cw=not in_metal)
    rings = [shapely.get_coordinates(r)[:-1] for r in shapely.get_rings(shapely.get_parts(sheet))]
    # Each corner, with the one before and the two after; and the middle of each edge likewise.
    before, at, after, beyond = (
        np.concatenate([np.roll(ring, -n, axis=0) for ring in rings]) for n in (-1, 0, 1, 2)
    )
    starts = np.hstack([[before, at, after], [at, (at + after) / 2, after]])
    starts = starts[:, ((starts[1] >= 0) & (starts[1] <= size)).all(axis=1)]
    tree = shapely.STRtree(shapely.linestrings(np.stack([at, after], axis=1)))
    least = reach = 0.999 * size.min()
    # A few points from all over come first, so that the others need look only nearby.
    bounds = range(_POINTS_AT_ONCE, starts.shape[1], _POINTS_AT_ONCE)
    for some in (starts[:, :: starts.shape[1] // 4 + 1], *np.split(starts, bounds, axis=1)):
        point, edge = tree.query(shapely.box(*(some[1] - least).T, *(some[1] + least).T))
        ways = _square_ways(some[:, point], at[edge], after[edge], beyond[edge])
        # Without their very ends, they must cross no edge.
        inner = ways + 1e-3 * (ways[:, ::-1] - ways)
        crossing = tree.query(shapely.linestrings(inner), "intersects")[0]
        least = np.delete(np.hypot(*(ways[:, 1] - ways[:, 0]).T), crossing).min(initial=least)
    digits = -math.floor(math.log10(1.001e-4 * max(lattice)))
    return round(float(least * unit), digits) if least < reach else math.inf


def _square_ways(starts: Points, first: Points, last: Points, beyond: Points) -> Points:
    """(way, end, xy): from the left of a point, which lies between its neighbours, to an edge."""
    before, point, after = starts
    along = last - first
    share = ((point - first) * along).sum(axis=1) / (along**2).sum(axis=1)
    way = first + share.clip(0, 1)[:, None] * along - point
    length = np.hypot(*way.T)

    def leads_away(edge: Points) -> NDArray[np.bool_]:
        return np.asarray((edge * way).sum(axis=1) <= _ALONG * length * np.hypot(*edge.T))

    # An edge's first corner is the last of the edge before it.
    is_square = (share >= 0) & ((share <= 1) | leads_away(last - beyond))
    is_square &= leads_away(before - point) & leads_away(after - point)
    onwards = sum(edge / np.hypot(*edge.T)[:, None] for edge in (point - before, after - point))
    is_left = (onwards * way[:, ::-1]) @ (1, -1) > 0
    ways = np.stack([point, point + way], axis=1)
    return np.asarray(ways[is_square & is_left & (length > 1)])


def _around(contour: Contour, lattice: tuple[float, float]) -> tuple[shapely.Geometry, Points]:
    """The cell among its eight neighbours, and its size, in whole units."""
    size: Points = np.round(np.array(lattice) * (UNITS / max(lattice)))
    cell = Outline(polygons_of(contour, size), (size[0], size[1])).folded
    return tiled(shapely.transform(cell, np.round), size, range(-1, 2), range(-1, 2)), size
