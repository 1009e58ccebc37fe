"""Questions about the metal's shape on a periodic raster. Arrays are (..., row, column)."""

from functools import reduce

import numpy as np

from eesgen.cells.geometry import STEPS_PER_PIXEL, resolve_corners
from eesgen.cells.raster import Raster
from eesgen.solver.arrays import Mask, Reals, Values


def mirror_planes(metal: Mask) -> tuple[Mask, Mask]:
    """Whether x → −x, and y → −y, leave each cell as it is."""
    return _same(metal, metal[..., ::-1]), _same(metal, metal[..., ::-1, :])


def has_square_symmetry(metal: Mask) -> Mask:
    """A mirror plane and a diagonal one make all eight."""
    return _same(metal, metal[..., ::-1]) & _same(metal, metal.mT)


def subdivided(metal: Mask, split: int, along_y: int | None = None) -> Mask:
    return metal.repeat(split, axis=-1).repeat(along_y or split, axis=-2)


def etched(metal: Mask, steps: int, along_y: int | None = None) -> Mask:
    """With every edge moved back by whole steps, or forward if negative. Corners stay square."""
    x, y = steps, steps if along_y is None else along_y
    if x + y < 0:
        return ~etched(~metal, -x, -y)
    return _all_within(metal, range(-x, x + 1), range(-y, y + 1))


def transposed(raster: Raster) -> Raster:
    return Raster(raster.metal.T, raster.y_lines, raster.x_lines)


def centres(lines: Reals) -> Reals:
    return (lines[:-1] + lines[1:]) / 2


def resampled(raster: Raster, x_lines: Reals, y_lines: Reals) -> Values:
    """Its metal at the centres between these lines, which may run on into the next period."""
    columns, rows = (
        own.searchsorted(centres(lines) % 1, "right") - 1
        for own, lines in zip(raster.lines, (x_lines, y_lines), strict=True)
    )
    return np.asarray(raster.metal[np.ix_(rows, columns)])


def distinct_lines(places: Reals, tolerance: float) -> Reals:
    """These places folded into the period, from 0 to 1. Those within the tolerance become one."""
    places = np.sort(np.append(places % 1, [0, 1]))
    starts = np.flatnonzero(np.diff(places, prepend=-1) > tolerance)
    lines = (places[starts] + np.maximum.reduceat(places, starts)) / 2
    lines[[0, -1]] = 0, 1
    return np.asarray(lines)


def has_line_within(metal: Mask, steps: int) -> Mask:
    """Whether a line, a neck or an island is at most so many steps wide.

    A neck between two corners is as wide as the larger of its spans along x and y.
    """
    if steps < 1:
        return np.zeros(metal.shape[:-2], bool)
    steps = min(steps, metal.shape[-1])
    core = _all_within(metal, range(steps + 1))
    # A stub that is no longer than it is wide may go.
    return ~_keeps_paths(metal, core, range(-2 * steps, steps + 1))


def coarse_squares(metal: Mask) -> Mask:
    """The metal of the grid of twice the step: its whole 2×2 squares."""
    pairs = metal[..., ::2] & metal[..., 1::2]
    return pairs[..., ::2, :] & pairs[..., 1::2, :]


def has_coarse_grid(metal: Mask) -> Mask:
    """Whether the coarse squares keep every path that current can take.

    A joined corner's neck is a path that they lose. Open corners only cost them stubs and lone
    pixels.
    """
    keeps_paths = _keeps_paths(metal, subdivided(coarse_squares(metal), 2), range(-1, 2))
    if any(side % STEPS_PER_PIXEL for side in metal.shape[-2:]):
        return keeps_paths
    pixels = metal[..., 1::STEPS_PER_PIXEL, 1::STEPS_PER_PIXEL].astype(np.uint8)
    opened = resolve_corners(pixels.reshape(-1, *pixels.shape[-2:]), "open").reshape(metal.shape)
    return keeps_paths | _same(metal, opened.view(bool))


def has_pixel_grid(metal: Mask) -> bool:
    """Whether the metal (row, column) is whole squares of 4×4 steps, but for cuts at their corners
    that close no path."""
    whole = subdivided(metal[1::4, 1::4], 4)
    rows, columns = (np.isin(np.arange(side) % 4, (0, 3)) for side in metal.shape)
    is_cut = whole & rows[:, None] & columns
    return bool(((metal == whole) | is_cut).all() and _euler_number(metal) == _euler_number(whole))


def _keeps_paths(metal: Mask, core: Mask, reach: range) -> Mask:
    """Whether `core` comes within reach of all the metal, and has the same parts and holes."""
    far_from_core = _all_within(~core, reach)
    is_close = ~(metal & far_from_core).any(axis=(-2, -1))
    return np.asarray(is_close & (_euler_number(metal) == _euler_number(core)))


def _euler_number(metal: Mask) -> Values:
    """Parts less loops. Each path that is cut raises it by one."""
    beside, below = (metal & np.roll(metal, 1, axis) for axis in (-1, -2))
    around = beside & np.roll(beside, 1, -2)
    return np.asarray((metal.view(np.int8) - beside - below + around).sum(axis=(-2, -1)))


def _all_within(metal: Mask, along_x: range, along_y: range | None = None) -> Mask:
    """Where all the steps at these offsets along both axes are metal."""
    for offsets in (along_y or along_x, along_x):
        side = metal.shape[-2]
        wrapped = metal.take(np.arange(offsets[0], side + offsets[-1]), axis=-2, mode="wrap")
        metal = reduce(np.logical_and, (wrapped[..., n : n + side, :] for n in range(len(offsets))))
        metal = metal.mT
    return metal


def _same(first: Mask, second: Mask) -> Mask:
    return np.asarray((first == second).all(axis=(-2, -1)))
