"""The symmetries that all the sheets of a design share, wherever in the cell they lie."""

from typing import NamedTuple

import numpy as np

from eesgen.cells.raster import Design, Raster
from eesgen.records.setup import Setup
from eesgen.solver.arrays import Reals
from eesgen.solver.raster import distinct_lines, resampled, transposed

# Of the period: lines that are closer than this are the same.
_SAME = 2e-6


class Symmetry(NamedTuple):
    mirror_x: bool
    """Whether x → −x leaves the design as it is."""
    mirror_y: bool
    square: bool
    """Whether it has all eight symmetries of the square, on a square lattice."""


class Centred(NamedTuple):
    """A design that has been shifted so that its mirror planes pass through the cell's centre."""

    design: Design
    symmetry: Symmetry
    origin: tuple[float, float]
    """Where its top left corner was, as shares of the period from the left and from the top."""


def symmetry_of(design: Design, setup: Setup) -> Symmetry:
    """Mirror planes count wherever they lie, since a shift changes no S-parameter."""
    return centred(design, setup).symmetry


def centred(design: Design, setup: Setup) -> Centred:
    """Even rasters move by whole steps only."""
    along_x, along_y = _mirror_planes(design), _mirror_planes(tuple(map(transposed, design)))
    x, y = (float(planes[0]) if len(planes) else 0.0 for planes in (along_x, along_y))
    mirrors = bool(len(along_x)), bool(len(along_y))
    if all(mirrors) and not setup.period_y_m:
        for other in along_y.tolist():
            moved = shifted(design, x, other)
            if all(_is_same(raster, transposed(raster)) for raster in moved):
                return Centred(moved, Symmetry(True, True, True), (x, other))
    return Centred(shifted(design, x, y), Symmetry(*mirrors, False), (x, y))


def is_centred_lattice(design: Design) -> bool:
    """Whether half a period along both axes maps the design onto itself, as it does where the
    cell holds two elements of a triangular lattice."""
    drawn = tuple(raster.merged() for raster in design)
    return all(map(_is_same, drawn, shifted(drawn, 0.5, 0.5)))


def shifted(design: Design, x: float, y: float) -> Design:
    """With the point (x, y), in shares from the left and from the top, at the top left corner."""
    if not x and not y:
        return design

    def moved(raster: Raster) -> Raster:
        if raster.is_even:
            rows, columns = raster.metal.shape
            return Raster(np.roll(raster.metal, (-round(y * rows), -round(x * columns)), (0, 1)))
        old_x, old_y = raster.lines
        lines = distinct_lines(old_x - x, _SAME), distinct_lines(old_y - y, _SAME)
        contour = raster.contour and raster.contour.shifted(x, y)
        metal = resampled(raster, lines[0] + x, lines[1] + y)
        return Raster(metal, *lines, contour=contour).merged()

    return tuple(map(moved, design))


def _mirror_planes(design: Design) -> Reals:
    """The x of those that all the sheets share, rising from 0."""
    if all(raster.is_even and (raster.metal == raster.metal[:, ::-1]).all() for raster in design):
        shared = np.array([0, 0.5])
    else:
        found = [planes for planes in map(_own_planes, design) if planes is not None]
        shared = found[0] if found else np.zeros(1)
        for planes in found[1:]:
            apart = abs((shared[:, None] - planes + 0.5) % 1 - 0.5)
            shared = shared[(apart < _SAME).any(axis=1)]
    for raster in design:
        if raster.is_even:
            steps = shared * raster.metal.shape[1]
            shared = shared[abs(steps - steps.round()) < 1e-3]
    return shared


def _own_planes(raster: Raster) -> Reals | None:
    """None if the sheet is the same all along x."""
    edges = np.flatnonzero((raster.metal != np.roll(raster.metal, 1, axis=1)).any(axis=0))
    if not len(edges):
        return None
    starts, columns = raster.lines[0][edges], raster.metal[:, edges]
    widths, counts = np.diff(starts, append=starts[0] + 1), columns.sum(axis=0, dtype=int)
    # Row r reverses the columns, so that column r comes first.
    images = (np.arange(len(edges))[:, None] - np.arange(len(edges))) % len(edges)
    is_likely = ((abs(widths[images] - widths) < _SAME) & (counts[images] == counts)).all(axis=1)
    lasts = [row for row in np.flatnonzero(is_likely) if (columns[:, images[row]] == columns).all()]
    planes = (starts[0] + starts[lasts] + widths[lasts]) / 2 % 0.5
    planes[np.minimum(planes, 0.5 - planes) < _SAME] = 0
    return np.sort(np.append(planes, planes + 0.5))


def _is_same(first: Raster, second: Raster) -> bool:
    if not (first.is_even and second.is_even and first.metal.shape == second.metal.shape):
        first, second = first.merged(), second.merged()
        if first.metal.shape != second.metal.shape:
            return False
        if abs(np.concatenate(first.lines) - np.concatenate(second.lines)).max() > 2 * _SAME:
            return False
    return bool((first.metal == second.metal).all())
