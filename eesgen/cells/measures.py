"""What a board house would measure on one sheet, on any grid. `lattice_m` is x by y."""

import math

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.conductors import tiled_conductors
from eesgen.cells.raster import Raster

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]


def smallest_gap_m(sheet: Raster, lattice_m: tuple[float, float]) -> float:
    """The shortest way through air between facing edges or corners of metal; inf if none."""
    return _narrowest(sheet.merged(), lattice_m, in_metal=False)


def smallest_line_m(sheet: Raster, lattice_m: tuple[float, float]) -> float:
    """The narrowest line or neck of metal, likewise."""
    return _narrowest(sheet.merged(), lattice_m, in_metal=True)


def metal_fill(sheet: Raster) -> float:
    """The share of the area that is metal, from 0 to 1."""
    if sheet.contour:
        x, y = sheet.contour.points.T
        return float(np.nansum(x[1:] * y[:-1] - x[:-1] * y[1:]) / 2)
    x_lines, y_lines = sheet.lines
    return float(np.diff(y_lines) @ sheet.metal @ np.diff(x_lines))


def loose_islands(sheet: Raster) -> int:
    """Conductors in a cell that would drop out of a stencil: those that aren't endless."""
    return int(np.count_nonzero(tiled_conductors(sheet.metal[None], False)[1] == 0))


def _narrowest(sheet: Raster, lattice_m: tuple[float, float], in_metal: bool) -> float:
    if not sheet.contour:
        return _clearance(sheet.metal != in_metal, sheet, lattice_m)
    from eesgen.cells.contours import clearance

    return clearance(sheet.contour, lattice_m, in_metal)


def _clearance(solid: Mask, sheet: Raster, lattice_m: tuple[float, float]) -> float:
    from scipy.spatial import KDTree

    x, y = (lines * period_m for lines, period_m in zip(sheet.lines, lattice_m, strict=True))
    least = min(_shortest_run(solid, x), _shortest_run(solid.T, y))
    left, above = np.roll(solid, 1, axis=1), np.roll(solid, 1, axis=0)
    beyond = np.roll(left, 1, axis=0)
    is_convex = np.sum([solid, left, above, beyond], axis=0) == 1
    # Corners face each other if their solid steps lie in opposite quadrants.
    for upper, lower, sideways in ((beyond, solid, 1), (above, left, -1)):
        places = (np.nonzero(is_convex & quadrant) for quadrant in (upper, lower))
        starts, ends = (np.c_[x[columns], y[rows]] for rows, columns in places)
        trees = KDTree(starts, boxsize=lattice_m), KDTree(ends, boxsize=lattice_m)
        near = trees[0].sparse_distance_matrix(trees[1], least, output_type="ndarray")
        spans = (ends[near["j"]] - starts[near["i"]]) * (sideways, 1) % lattice_m
        least = np.hypot(*spans.T).min(initial=least)
    return float(least)


def _shortest_run(solid: Mask, lines: Values) -> float:
    """Of open steps along a row. It is laid out twice, since a run may cross the seam."""
    twice, places = np.tile(solid, 2), np.concatenate([lines[1:], lines[-1] + lines[1:-1]])
    rows, columns = np.nonzero(twice[:, 1:] != twice[:, :-1])
    is_open = (rows[1:] == rows[:-1]) & twice[rows, columns][:-1]
    return float(np.diff(places[columns])[is_open].min(initial=math.inf))
