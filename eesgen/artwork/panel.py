"""What every drawing format is given: each sheet's metal, its true size, and how it repeats."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.artwork import polygons
from eesgen.artwork.layout import Layout, sheet_endings
from eesgen.artwork.polygons import Points, Polygons
from eesgen.artwork.rings import Rings
from eesgen.cells import contours
from eesgen.cells.raster import Design, Raster
from eesgen.records.setup import Setup
from eesgen.records.stack import Sheet

if TYPE_CHECKING:
    from eesgen.artwork.mosaic import Mosaic

NM_PER_MM = 1_000_000
VIEW = "Seen from the lit side."

Artwork: TypeAlias = "Tracing | Mosaic"
"""Of one sheet of a panel."""


@dataclass(frozen=True, eq=False)
class Tracing:
    """One sheet's metal, on grid lines in whole nanometres from the bottom left.

    Being whole, they are the same in every copy of the cell, so that neighbours abut exactly. A
    sheet with curves is traced along its contour, and not along its steps.
    """

    raster: Raster
    sheet: Sheet
    x_nm: Points
    y_nm: Points

    @classmethod
    def of(cls, raster: Raster, sheet: Sheet, pitch_nm: Points) -> Self:
        x_lines, y_lines = raster.lines
        x_nm, y_nm = _ruled(x_lines, pitch_nm[0]), _ruled(1 - y_lines[::-1], pitch_nm[1])
        return cls(raster, sheet, x_nm, y_nm)

    @property
    def pitch_nm(self) -> Points:
        return np.array([self.x_nm[-1], self.y_nm[-1]])

    @cached_property
    def rings(self) -> Rings:
        """The outlines and holes of the metal, in nanometres."""
        return self._rings_of(self._polygons)

    @cached_property
    def outlines(self) -> Rings:
        """The same, cut so that there are no holes."""
        parts, counts = polygons.without_holes(self._polygons, bool(self.raster.contour))
        return (
            self.rings if parts is self._polygons else replace(self._rings_of(parts), counts=counts)
        )

    def in_nanometres(self) -> Polygons:
        return np.asarray(shapely.transform(self._polygons, self._nanometres))

    def etched(self) -> Polygons:
        """In nanometres: one cell of the endless sheet, with every edge moved back by the etch."""
        if not self.sheet.etch_m:
            return self.in_nanometres()
        around = range(-1, 2)
        sheet = contours.tiled(self.in_nanometres(), self.pitch_nm, around, around)
        return polygons.shrunk(sheet, round(1e9 * self.sheet.etch_m), within=self.pitch_nm)

    @cached_property
    def _polygons(self) -> Polygons:
        """In whole steps or, for a contour, in whole nanometres."""
        if not self.raster.contour:
            return polygons.merged(self.raster.metal)
        rounded = shapely.set_precision(contours.polygons_of(self.raster.contour, self.pitch_nm), 1)
        return np.asarray(shapely.get_parts(shapely.set_precision(rounded, 0)))

    def _rings_of(self, shapes: Polygons) -> Rings:
        rings = Rings.of(shapes)
        return replace(rings, points=self._nanometres(rings.points))

    def _nanometres(self, steps: NDArray[np.number]) -> Points:
        if self.raster.contour:
            return np.asarray(np.rint(steps), np.int64)
        x, y = steps.astype(np.intp).T
        return np.column_stack([self.x_nm[x], self.y_nm[y]])


def _ruled(lines: NDArray[np.float64], period_nm: int) -> Points:
    """At least a nanometre apart, so that no step of a drawing vanishes."""
    index = np.arange(len(lines))
    slack = np.maximum.accumulate(np.rint(lines * period_nm).astype(np.int64) - index)
    return np.asarray(np.minimum(slack, period_nm - index[-1]) + index)


@dataclass(frozen=True, eq=False)
class Panel:
    """`sheets` run from the lit side, are all seen from there, and are repeated by `layout`.

    `name` is the design's, and holds no text of a user's. `verdict` is one line of ASCII. A flat
    panel is of mosaics. `smallest_m` is its "line" and "gap", if they are measured already.
    """

    name: str
    sheets: tuple[Artwork, ...]
    setup: Setup
    layout: Layout
    verdict: str
    smallest_m: dict[str, float] | None = None

    @classmethod
    def of(cls, name: str, design: Design, setup: Setup, layout: Layout, verdict: str) -> Self:
        pitch_nm, sheets = in_nanometres(setup), sheets_of(setup, len(design))
        tracings = [Tracing.of(*pair, pitch_nm) for pair in zip(design, sheets, strict=True)]
        if not layout.flat:
            return cls(name, tuple(tracings), setup, layout, verdict)
        from eesgen.artwork.mosaic import Mosaic

        grid = np.zeros((layout.rows, layout.columns), np.intp)
        mosaics = tuple(Mosaic((tracing,), grid, contacts=0) for tracing in tracings)
        return cls(name, mosaics, setup, layout, verdict)

    def sheet_by_sheet(self) -> dict[str, Self]:
        """By what follows the design's name in a file's, for formats that have no layers."""
        alone = (replace(self, sheets=(sheet,)) for sheet in self.sheets)
        return dict(zip(sheet_endings(len(self.sheets)), alone, strict=True))

    @property
    def tracings(self) -> list[Tracing]:
        """The sheets of a panel that is known to be of one design."""
        return [sheet for sheet in self.sheets if isinstance(sheet, Tracing)]

    @property
    def copies(self) -> tuple[int, int]:
        """Of the tracings, along x and y."""
        return (1, 1) if self.layout.flat else (self.layout.columns, self.layout.rows)

    @property
    def is_array(self) -> bool:
        return self.copies != (1, 1)

    @property
    def pitch_nm(self) -> Points:
        """(xy,): the lattice."""
        return in_nanometres(self.setup)

    @property
    def extent_nm(self) -> Points:
        """(xy,) across the whole panel."""
        return self.pitch_nm * (self.layout.columns, self.layout.rows)


def sheets_of(setup: Setup, count: int) -> tuple[Sheet, ...]:
    """Where no stack is stated, all sheets have the default one's metal."""
    stated = setup.stack.sheets
    return stated if len(stated) == count else stated[:1] * count


def in_nanometres(setup: Setup) -> Points:
    return np.array([round(1e9 * period_m) for period_m in setup.lattice_m])
