"""From the outlines of a drawing to a raster. Straight edges stay, and others become staircases."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from eesgen.cells.geometry import corner_contacts, corner_rule
from eesgen.cells.raster import Contour, Raster
from eesgen.cells.staircase import Edges, Grid, count_parts, covered, staircase
from eesgen.errors import BadInput, check_range

MAX_LINES = 1024
"""Steps of a raster along each axis."""

# The longer period in whole units, in which cutting, shifting and joining are exact.
UNITS = 10**8
# Edges this close are one: CAD files round their coordinates.
_SAME = 1e-5 * UNITS
_AREA_TOLERANCE = 0.01
# Down to half the step.
_TRIES_FOR_AREA, _FINER = 46, 0.985
# A staircase may lie this far from its edges, in the mean over such a length of them. For that,
# steps down to this share of the first are tried.
_DRIFT_TOLERANCE, _DRIFT_REACH, _FINEST_FOR_DRIFT = 4e-4 * UNITS, UNITS / 4, 0.78
# A polygon that turns by less than this at both ends of a short edge stands for a curve.
_GENTLE_TURN = np.cos(np.radians(25))
_FARTHEST_CELL = 2
# A staircase begins with so many steps across the mean line or gap, within these for a period.
_STEPS_ACROSS, _FEWEST_STEPS, _MOST_STEPS = 3, 64, 200
_REFINEMENT = 1.5

Size = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Rasterised:
    """Lengths are in the drawing's unit. `step` is that of the staircases, and 0 without any.

    `moved` is how far any edge lies from where it was drawn, and `contacts` counts the places
    where metal met in a point alone and was cut or filled.
    """

    raster: Raster
    step: float
    moved: float
    contacts: int


@dataclass(frozen=True, eq=False)
class Outline:
    """A sheet as it is drawn, in any unit, with y upwards, in a cell from (0, 0) to `lattice`.

    `corners` is the rule for point contacts where there are curves; with straight edges alone they
    stay in the raster, as in a pattern. An edge shorter than `shortest_straight` is of a curve.
    """

    metal: shapely.Geometry
    lattice: tuple[float, float]
    corners: str | None = None
    shortest_straight: float = 0.0
    _levels: dict[int, Rasterised] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def folded(self) -> shapely.Geometry:
        """All that the endless sheet has within the cell."""
        return shapely.transform(self._in_units, lambda xy: xy / self._scale)

    @property
    def is_curved(self) -> bool:
        return self.at_level(0).step > 0

    def at_level(self, level: int) -> Rasterised:
        """Level 0 suits the lines and gaps. Higher ones are finer, and lower ones begin coarser."""
        if level not in self._levels:
            if level > 0:
                step = self.at_level(level - 1).step / _REFINEMENT
            else:
                step = self.at_level(0).step * _REFINEMENT**-level if level else self._first_step()
            self._levels[level] = self.with_step(step) if step else self.at_level(0)
        return self._levels[level]

    def with_step(self, step: float) -> Rasterised:
        check_range("A step, as a share of the period,", step / max(self.lattice), 1e-4, 1)
        found = _rasterised(self, self._in_units, step * self._scale)
        return replace(found, step=found.step / self._scale, moved=found.moved / self._scale)

    @property
    def _scale(self) -> float:
        return UNITS / max(self.lattice)

    @property
    def _size(self) -> Size:
        return np.asarray(np.round(self._scale * np.array(self.lattice)))

    @cached_property
    def _in_units(self) -> shapely.Geometry:
        return _folded(shapely.transform(self.metal, lambda xy: xy * self._scale), self._size)

    def _first_step(self) -> float:
        metal, size = self._in_units, self._size
        length = np.hypot(*np.diff(_true_edges(metal, size), axis=1)[:, 0].T).sum()
        width = 2 * min(metal.area, size.prod() - metal.area) / max(length, 1)
        step = np.clip(width / _STEPS_ACROSS, UNITS / _MOST_STEPS, UNITS / _FEWEST_STEPS)
        return float(step / self._scale)


def rasterise(
    metal: shapely.Geometry, lattice: tuple[float, float], step: float, corners: str = "open"
) -> Rasterised:
    """One cell, from (0, 0) to `lattice`, with y upwards. What overhangs comes in opposite.

    The steps of a staircase are at most `step`. They are made finer until it has the drawing's
    conductors and gaps, and nearly its area. It has the drawing's symmetries about the centre.
    """
    found = Outline(metal, lattice, corner_rule(corners)).with_step(step)
    contacts = found.contacts + int(corner_contacts(found.raster.metal).sum())
    return replace(found, raster=found.raster.resolved(corners), contacts=contacts)


def _rasterised(outline: Outline, drawn: shapely.Geometry, step: float) -> Rasterised:
    size, shortest = outline._size, outline.shortest_straight * outline._scale
    lines, slanted = _straight_lines(drawn, size, step, shortest)
    drawn, contacts = _snapped(drawn, lines), 0
    if len(slanted):
        drawn, contacts = _without_contacts(drawn, size, step, outline.corners)
    lines, slanted = _straight_lines(drawn, size, step, shortest)
    if max(map(len, lines)) > MAX_LINES + 1:
        raise BadInput(
            f"The drawing has edges at {max(map(len, lines)):,} places along one axis, and the "
            f"limit is {MAX_LINES:,}. Draw one cell, with its corners on a coarser grid."
        )
    grid, step = _best_staircase(drawn, lines, slanted, step)
    moved = _farthest(_true_edges(drawn, size), grid.edges(), size, step) if step else 0.0
    raster = grid.raster()
    if step:
        steps = float(step / size[0]), float(step / size[1])
        contour = Contour(ring_points(drawn, size), steps, shortest / UNITS)
        raster = replace(raster, contour=contour)
    return Rasterised(raster, step, moved, contacts)


def ring_points(metal: shapely.Geometry, size: ArrayLike) -> Size:
    """As a `Contour` holds them, for a cell from (0, 0) to `size` with y upwards."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(metal)))
    points = shapely.get_coordinates(rings) / size * (1, -1) + (0, 1)
    ends = shapely.get_num_coordinates(rings).cumsum()
    return np.asarray(np.insert(points, ends, np.nan, axis=0))


def _folded(metal: shapely.Geometry, size: Size) -> shapely.Geometry:
    metal = _united(metal)
    if metal.is_empty:
        return metal
    first, last = np.reshape(metal.bounds, (2, 2)) / size
    if max(-first.min(), last.max() - 1) > _FARTHEST_CELL:
        raise BadInput("The metal reaches far beyond its cell. Check the period and the unit.")
    columns, rows = (range(int(a // 1), int(np.ceil(b))) for a, b in zip(first, last, strict=True))
    if (first >= 0).all() and (last <= 1).all():
        return metal
    shifted = [_shifted(metal, -size * cell) for cell in product(columns, rows)]
    return _united(shapely.intersection(shifted, shapely.box(0, 0, *size), grid_size=1))


def _united(shapes: object) -> shapely.Geometry:
    """Lines and points, which cutting leaves behind, are dropped."""
    rounded = shapely.transform(shapely.get_parts(shapes), np.round)
    parts = shapely.get_parts(shapely.make_valid(rounded, method="structure", keep_collapsed=False))
    parts = parts[shapely.area(parts) > 0]
    # Joining is slow, and most parts of a fine pattern lie alone.
    is_alone = np.bincount(shapely.STRtree(parts).query(parts)[0], minlength=len(parts)) == 1
    joined = shapely.get_parts(shapely.union_all(parts[~is_alone], grid_size=1))
    alone = shapely.get_parts(shapely.set_precision(parts[is_alone], 1))
    union = shapely.set_precision(np.concatenate([alone, joined]), 0)
    return shapely.orient_polygons(shapely.multipolygons(union[shapely.area(union) > 0]))


def _shifted(shapes: shapely.Geometry, by: Size) -> shapely.Geometry:
    return shapely.transform(shapes, lambda xy: xy + by)


def _edges(metal: shapely.Geometry) -> Edges:
    return _edges_by_ring(metal)[0]


def _edges_by_ring(metal: shapely.Geometry) -> tuple[Edges, NDArray[np.intp]]:
    """Also the number of the edge that follows each."""
    rings = shapely.get_rings(shapely.get_parts(metal))
    points, owners = shapely.get_coordinates(rings, return_index=True)
    edges = np.stack([points[:-1], points[1:]], axis=1)[owners[:-1] == owners[1:]]
    counts = shapely.get_num_coordinates(rings) - 1
    following = np.arange(1, len(edges) + 1)
    following[counts.cumsum() - 1] -= counts
    return edges, following


def _true_edges(metal: shapely.Geometry, size: Size) -> Edges:
    """Those of the endless sheet, in which a seam through metal is no edge."""
    parts = shapely.get_parts(metal)
    is_inner = (shapely.bounds(parts) % np.tile(size, 2) != 0).all(axis=1)
    tiled = [_shifted(parts[~is_inner], -size * cell) for cell in product((0, 1), repeat=2)]
    edges = np.concatenate([_edges(parts[is_inner]), _edges(_united(np.concatenate(tiled)))])
    middles = edges.mean(axis=1)
    return np.asarray(edges[((middles >= 0) & (middles < size)).all(axis=1)])


def _straight_lines(
    metal: shapely.Geometry, size: Size, step: float, shortest: float
) -> tuple[list[Size], Edges]:
    """The x of the upright edges and the y of the level ones; and all the other edges."""
    edges, following = _edges_by_ring(metal)
    spans = abs(edges[:, 1] - edges[:, 0])
    is_parallel = (spans.min(axis=1) <= _SAME) & (spans.min(axis=1) <= 1e-3 * spans.max(axis=1))
    in_curve = _in_curve(edges, following, step)
    is_seam = (edges % size == 0).all(axis=1).any(axis=1) & is_parallel
    is_straight = is_seam | is_parallel & ~in_curve & (spans.max(axis=1) >= shortest)
    lines = []
    for axis in (0, 1):
        places = edges[is_straight & (spans.argmin(axis=1) == axis), :, axis]
        inner = np.unique(places[(places > _SAME) & (places < size[axis] - _SAME)])
        groups = np.split(inner, np.flatnonzero(np.diff(inner) > _SAME) + 1) if len(inner) else []
        lines.append(np.array([0, *(np.round((g[0] + g[-1]) / 2) for g in groups), size[axis]]))
    return lines, edges[~is_straight]


def _in_curve(edges: Edges, following: NDArray[np.intp], step: float) -> NDArray[np.bool_]:
    along, before = edges[:, 1] - edges[:, 0], np.argsort(following)
    lengths = np.hypot(*along.T)
    cosines = (along * along[before]).sum(axis=1) / (lengths * lengths[before])
    bends = (cosines > _GENTLE_TURN) & (cosines < 1 - 1e-9)
    is_short = lengths < np.maximum(step, 1.5 * np.minimum(lengths[before], lengths[following]))
    return np.asarray(bends & bends[following] & is_short)


def _snapped(metal: shapely.Geometry, lines: list[Size]) -> shapely.Geometry:
    def snap(points: Size) -> Size:
        for places, values in zip(lines, points.T, strict=True):
            nearest = places[np.searchsorted((places[1:] + places[:-1]) / 2, values)]
            values[:] = np.where(abs(nearest - values) <= _SAME, nearest, values)
        return points

    return _united(shapely.transform(metal, snap))


def _without_contacts(
    metal: shapely.Geometry, size: Size, step: float, corners: str | None
) -> tuple[shapely.Geometry, int]:
    """A square of two steps is cut or filled around each."""
    edges = _true_edges(metal, size)
    points, counts = np.unique(edges.reshape(-1, 2) % size, axis=0, return_counts=True)
    if not (is_contact := counts > 2).any():
        return metal, 0
    if corners is None:
        raise BadInput(
            f"Its metal touches in a point alone in {is_contact.sum():,} places. Add --corners "
            "joined to fill them, or --corners open to cut them."
        )
    boxes = shapely.box(*(points[is_contact] - step).T, *(points[is_contact] + step).T)
    squares = _folded(shapely.multipolygons(boxes), size)
    change = shapely.union if corners == "joined" else shapely.difference
    return _united(change(metal, squares, grid_size=1)), int(is_contact.sum())


def _best_staircase(
    metal: shapely.Geometry, lines: list[Size], slanted: Edges, step: float
) -> tuple[Grid, float]:
    edges = _edges(metal)
    if not len(slanted):
        return Grid(covered(edges, *lines) > 0.5, *lines), 0.0
    size = np.array([lines[0][-1], lines[1][-1]])
    gaps = _united(shapely.difference(shapely.box(0, 0, *size), metal, grid_size=1))
    parts = _count_parts(metal, size), _count_parts(gaps, size)
    # Two elements of a triangular lattice get the same steps.
    unlike = shapely.symmetric_difference(metal, _folded(_shifted(metal, size / 2), size))
    tolerance = _AREA_TOLERANCE
    if unlike.area < tolerance * min(metal.area, gaps.area):
        # That leaves half as many grids to choose from.
        tolerance *= 2
        lines = [_with_line(along, side / 2) for along, side in zip(lines, size, strict=True)]
    rims, finest = _rims(metal, step / 2.3), _FINEST_FOR_DRIFT * step
    # By the miss of the area beyond its tolerance, and then by the drift.
    faithful: list[tuple[float, float, Grid, float]] = []
    while len(faithful) < _TRIES_FOR_AREA:
        finer = [_divided(lines[axis], slanted[:, :, axis], step) for axis in (0, 1)]
        if max(map(len, finer)) > MAX_LINES + 1:
            break
        grid, has_parts = staircase(edges, finer, parts)
        if has_parts:
            miss = max(abs(grid.area - metal.area) / min(metal.area, gaps.area) - tolerance, 0)
            faithful.append((miss, grid.drift(rims, step, _DRIFT_REACH), grid, step))
            miss, drift = min(tried[:2] for tried in faithful)
            if not miss and (drift < _DRIFT_TOLERANCE or step < finest):
                break
        step *= _FINER if faithful else _FINER**8
    if not faithful:
        raise BadInput(
            f"A curved or slanted line or gap is too fine for a grid of {MAX_LINES:,} steps a "
            "side. Widen it to a 400th of the period, and merge shapes that are meant to touch."
        )
    return min(faithful, key=lambda tried: tried[:2])[2:]


def _rims(metal: shapely.Geometry, spacing: float) -> list[Size]:
    """Evenly spaced points around each ring."""
    rims = []
    for ring in shapely.get_rings(shapely.get_parts(metal)):
        points = shapely.get_coordinates(ring)
        places = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
        even = np.linspace(0, places[-1], int(places[-1] / spacing) + 4, endpoint=False)
        rims.append(np.column_stack([np.interp(even, places, values) for values in points.T]))
    return rims


def _with_line(lines: Size, place: float) -> Size:
    return lines if abs(lines - place).min() <= _SAME else np.sort([*lines, place])


def _divided(lines: Size, slanted: Size, step: float) -> Size:
    """Even steps between each two lines that a slanted edge, as (edge, end), passes between."""
    starts, ends = np.sort(slanted.min(axis=1)), np.sort(slanted.max(axis=1))
    passing = np.searchsorted(starts, lines[1:]) - np.searchsorted(ends, lines[:-1], "right")
    counts = np.where(passing > 0, np.ceil(np.diff(lines) / step - 1e-3).clip(1), 1).astype(int)
    between = map(np.linspace, lines[:-1], lines[1:], counts + 1)
    return np.concatenate([lines[:1], *(steps[1:] for steps in between)])


def _count_parts(shapes: shapely.Geometry, size: Size) -> int:
    """With those that meet across a seam as one."""
    parts = shapely.get_parts(shapes)
    tree, links = shapely.STRtree(parts), []
    for shift in np.diag(size):
        shifted = _shifted(parts, shift)
        first, second = tree.query(shifted, "intersects")
        shares_edge = shapely.length(shapely.intersection(shifted[first], parts[second])) > 0
        links.append(np.array([first[shares_edge], second[shares_edge]]))
    return count_parts(np.hstack(links), len(parts))[0]


def _farthest(first: Edges, second: Edges, size: Size, step: float) -> float:
    """The Hausdorff distance on the endless sheet, to a twentieth of a step."""
    from scipy.spatial import KDTree

    lines = (shapely.segmentize(shapely.linestrings(edges), step / 10) for edges in (first, second))
    one, other = (shapely.get_coordinates(each) % size for each in lines)
    pairs = (one, other), (other, one)
    return float(max(KDTree(a, boxsize=size).query(b)[0].max() for a, b in pairs))
