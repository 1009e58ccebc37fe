"""The mesh of a drawing: lines on its own edges, and steps that grow away from them.

The steps of a staircase stand for a curve, so they are not divided.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eesgen.cells.raster import Raster
from eesgen.solver.arrays import Indices, Mask, Reals, Values
from eesgen.solver.mesh import Ruling
from eesgen.solver.raster import centres, distinct_lines, transposed

LEAST_STEP = 1e-4
"""Of the period: edges that are closer than this share a line."""
LEAST_STEPS = 16
"""In a period, however smooth the current."""

# The step at an edge: in the narrowest line or gap, and in the shorter period.
_ACROSS_NARROWEST, _EDGE_STEPS = 4, 64
# A step is this many times its distance from the nearest edge.
_GROWTH = 1.0
# A staircase has at least so many treads, each no longer than this share of the shorter period.
_LEAST_TREADS, _LONGEST_TREAD = 8, 1 / 24
# An edge of over so many treads is a straight one.
_STRAIGHT_TREADS = 4.5


class Features(NamedTuple):
    """The sizes in a drawing, in metres. Each is infinite if there is none."""

    tread_m: float
    """The step of its staircases."""
    straight_m: float
    """The narrowest line or gap between two straight edges."""
    line_m: float
    gap_m: float
    """These two are the narrowest of any kind, but for the tips of a staircase."""
    longest_m: tuple[Reals, Reals]
    """The longest edge on each of its lines along x and y, or 0."""


def features_of(raster: Raster, lattice_m: tuple[float, float]) -> Features:
    sides = (raster, lattice_m), (transposed(raster), lattice_m[::-1])
    lengths, treads = zip(*(_edges(*side) for side in sides), strict=True)
    short = np.concatenate(treads)
    short = short[short <= _LONGEST_TREAD * min(lattice_m)]
    if raster.contour:
        # A gentle slope has as many treads of several steps as of one.
        short = short[short <= 1.01 * np.multiply(raster.contour.steps, lattice_m).max()]
    tread_m = float(np.median(short)) if len(short) >= _LEAST_TREADS else math.inf

    runs = [_runs(*side, length) for side, length in zip(sides, lengths, strict=True)]
    widths, is_metal, beside = map(np.concatenate, zip(*runs, strict=True))
    is_straight = beside > (_STRAIGHT_TREADS * tread_m if tread_m < math.inf else 0)

    def narrowest(among: Mask) -> float:
        typical = np.quantile(widths[among], 0.2) if among.any() else math.inf
        return float(widths[among & is_straight].min(initial=typical))

    straight_m = float(widths[is_straight].min(initial=math.inf))
    longest = lengths[0].max(axis=0), lengths[1].max(axis=0)
    return Features(tread_m, straight_m, narrowest(is_metal), narrowest(~is_metal), longest)


def graded(
    rasters: Sequence[Raster],
    lattice_m: tuple[float, float],
    mirrors: tuple[bool, ...],
    longest_m: float,
    parts: int = 1,
) -> tuple[Ruling, Ruling]:
    """One grid for these sheets, with steps of at most `longest_m`. Its y runs from the top.

    It is `parts` times finer than that, but for the staircases, which keep their own steps.
    """
    features = [features_of(raster, lattice_m) for raster in rasters]
    tread_m = min(each.tread_m for each in features)
    narrowest_m = min(each.straight_m for each in features)
    longest_m, narrowest_m = longest_m / parts, narrowest_m / parts
    edge_m = min(min(lattice_m) / _EDGE_STEPS / parts, longest_m)
    # The edge correction is made for one step, which had best be the staircase's own.
    if tread_m < min(2 * edge_m, narrowest_m / 1.9):
        edge_m = min(tread_m, longest_m)
    else:
        edge_m = min(edge_m, narrowest_m / (_ACROSS_NARROWEST if tread_m == math.inf else 2))
    edge_m = max(edge_m, 2 * LEAST_STEP * max(lattice_m))

    def ruling(axis: int) -> Ruling:
        places, steps_m = [], []
        for raster, each in zip(rasters, features, strict=True):
            lengths = each.longest_m[axis]
            is_tread = (lengths <= _STRAIGHT_TREADS * each.tread_m) & (each.tread_m < math.inf)
            places.append(raster.lines[axis][:-1][lengths > 0])
            steps_m.append(np.where(is_tread, max(each.tread_m, edge_m), edge_m)[lengths > 0])
        period_m = lattice_m[axis]
        longest = min(longest_m / period_m, 1 / LEAST_STEPS / parts)
        steps = np.minimum(np.concatenate(steps_m) / period_m, longest)
        lines = _lines(np.concatenate(places), steps, longest, mirrors[axis])
        return Ruling(len(lines) - 1, edge_m / period_m, lines=tuple(lines.tolist()))

    return ruling(0), ruling(1)


def eroded(raster: Raster, shares: Sequence[float]) -> Raster:
    """With every edge moved back by these shares of the period along (x, y), or forward if they
    are negative. Corners stay square."""
    lines, overlaps = [], []
    for old, share in zip(raster.lines, map(abs, shares), strict=True):
        new = distinct_lines(np.append(old - share, old + share), LEAST_STEP / 10)
        apart = (centres(new)[:, None] - centres(old) + 0.5) % 1 - 0.5
        lines.append(new)
        overlaps.append((abs(apart) < np.diff(old) / 2 + share).astype(np.float32))
    advancing = (raster.metal == 0) if shares[0] > 0 else (raster.metal != 0)
    reached = overlaps[1] @ advancing @ overlaps[0].T > 0
    return Raster((~reached if shares[0] > 0 else reached).view(np.uint8), *lines).merged()


def _lines(edges: Reals, steps: Reals, longest: float, is_mirrored: bool) -> Reals:
    """From 0 to 1: on each of `edges`, with its step beside it."""
    fixed = distinct_lines(np.append(edges, 0.5) if is_mirrored else edges, LEAST_STEP)
    if is_mirrored:
        fixed = np.append(fixed[fixed < 0.5 - LEAST_STEP / 2], 0.5)

    def distances(points: Reals) -> Reals:
        return np.asarray(abs((points[:, None] - edges + 0.5) % 1 - 0.5))

    # The step beside each fixed line, or 0 where that is only a seam or a mirror plane.
    beside = np.where(distances(fixed) <= LEAST_STEP, steps, np.inf).min(axis=1, initial=np.inf)
    beside[np.isinf(beside)] = 0
    lines = [np.zeros(1)]
    for (start, end), (first, last) in zip(pairwise(fixed), pairwise(beside), strict=True):
        finest = min(first or last, last or first)
        if end - start < first + last + 0.6 * finest:
            count = max(round((end - start) / finest - 0.01), 1)
            lines.append(np.linspace(start, end, count + 1)[1:])
            continue
        # Between the two edge cells, each step holds an equal share of ∫ dx / size.
        points = start + first + (end - last - start - first) * _CROWDED
        sizes = np.maximum(_GROWTH * distances(centres(points)), steps)
        turns = np.append(0, np.cumsum(np.diff(points) / sizes.min(axis=1, initial=longest)))
        count = max(math.ceil(turns[-1] - 0.2), 1)
        inner = np.interp(np.linspace(0, turns[-1], count + 1), turns, points)
        lines.append(np.append(inner[int(not first) : count + bool(last)], end))
    found = np.concatenate(lines)
    return np.append(found, 1 - found[-2::-1]) if is_mirrored else found


_CROWDED = (1 - np.cos(np.linspace(0, np.pi, 201))) / 2


def _edges(raster: Raster, lattice_m: tuple[float, float]) -> tuple[Reals, Reals]:
    """Of the edges that run along y: the length of the one before each cell (row, column), or 0;
    and the lengths of those that are treads, which turn one way at one end and the other way at
    the other."""
    metal = raster.metal.astype(np.int8)
    jumps = (metal - np.roll(metal, 1, axis=1)).T
    heights = np.diff(raster.lines[1]) * lattice_m[1]
    lengths = np.where(jumps.all(axis=1, keepdims=True), lattice_m[1], 0 * heights)
    lines, starts, stops, spans = _stretches(jumps, heights)
    is_edge = jumps[lines, starts] != 0
    counts = (stops - starts) % len(heights)
    # Each cell of each stretch, which may run on into the next period.
    cells = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
    lengths[lines.repeat(counts), cells % len(heights)] = np.repeat(spans * is_edge, counts)
    return lengths.T, spans[is_edge & (metal[starts - 1, lines] != metal[stops, lines])]


def _runs(
    raster: Raster, lattice_m: tuple[float, float], lengths: Reals
) -> tuple[Reals, Mask, Reals]:
    """Of each stretch of metal or gap along x: its width, which it is, and its shorter edge."""
    rows, starts, stops, spans = _stretches(raster.metal, np.diff(raster.lines[0]) * lattice_m[0])
    shorter = np.minimum(lengths[rows, starts], lengths[rows, stops])
    return spans, raster.metal[rows, starts] != 0, shorter


def _stretches(values: Values, widths: Reals) -> tuple[Indices, Indices, Indices, Reals]:
    """Of equal values around the period, in the rows that have several: each one's row, its first
    cell, the next one's, and its width."""
    rows, starts = np.nonzero(values != np.roll(values, 1, axis=1))
    is_last = rows != np.append(rows[1:], -1)
    stops = starts[np.where(is_last, rows.searchsorted(rows), np.arange(1, len(rows) + 1))]
    places = np.cumsum(widths) - widths
    return rows, starts, stops, (places[stops] - places[starts]) % widths.sum()
