"""One sheet of one design as metal on a grid, whose steps may be uneven."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import STEPS_PER_PIXEL, Bits, corner_contacts, resolve_corners

Lines = NDArray[np.float64]
"""Grid lines as shares of the period, rising from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Contour:
    """The true edges of a sheet with curves. Lengths are shares of the period along (x, y).

    `points` is (point, xy), with y from the top. A row of NaN ends each closed ring, and the holes
    of a conductor follow its outer ring, which runs anticlockwise as it is seen. `steps` are the
    longest of its staircase. An edge under `shortest_straight` of the longer period is of a curve.
    """

    points: NDArray[np.float64]
    steps: tuple[float, float]
    shortest_straight: float = 0.0

    def shifted(self, x: float, y: float) -> "Contour":
        """With this point at the top left corner. The rings may then reach beyond the cell."""
        return replace(self, points=self.points - (x, y))


@dataclass(frozen=True, eq=False)
class Raster:
    """`metal` is (row, column), with row 0 at the top and no two steps meeting in a point alone.

    `x_lines` run from the left, and `y_lines` from the top down. None means even steps, as a
    pixel cell has. With lines, the grid holds only the edges of a drawing, and is no mesh yet.
    A pattern is held in the same way, and may have point contacts until it is `resolved`.
    With a `contour`, the metal is only a staircase: the contour is what is solved and made.
    """

    metal: Bits
    x_lines: Lines | None = None
    y_lines: Lines | None = None
    contour: Contour | None = field(default=None, kw_only=True)

    @property
    def is_even(self) -> bool:
        return self.x_lines is None and self.y_lines is None

    @property
    def lines(self) -> tuple[Lines, Lines]:
        """Along x and y, whether even or not."""
        rows, columns = self.metal.shape
        return (
            np.linspace(0, 1, columns + 1) if self.x_lines is None else self.x_lines,
            np.linspace(0, 1, rows + 1) if self.y_lines is None else self.y_lines,
        )

    def sampled(self, values: NDArray[Any], size: Sequence[int]) -> NDArray[Any]:
        """(..., row, column) on its grid -> (..., down, across) on `size` even pixels, x by y."""
        columns, rows = (
            np.searchsorted(lines, (np.arange(count) + 0.5) / count) - 1
            for lines, count in zip(self.lines, size, strict=True)
        )
        return np.asarray(values.take(rows, axis=-2).take(columns, axis=-1))

    def bitmap(self, size: Sequence[int]) -> Bits:
        """Its metal on such pixels, with any curves as they are drawn."""
        if self.contour:
            from eesgen.cells import contours

            return contours.sampled(self.contour, *size)
        return self.sampled(self.metal.astype(np.uint8), size)

    def resolved(self, corners: str) -> "Raster":
        """A pattern's metal: a quarter of each step around a point contact is cut or filled."""
        if self.is_even:
            return Raster(resolve_corners(self.metal, corners))
        if not corner_contacts(self.metal).any():
            return self
        x_lines, y_lines = map(quartered, self.lines)
        return Raster(resolve_corners(self.metal, corners), x_lines, y_lines).merged()

    def merged(self) -> "Raster":
        """The same metal, with only those lines on which an edge lies."""
        x_lines, y_lines = self.lines
        columns = np.flatnonzero(np.r_[True, np.diff(self.metal, axis=1).any(axis=0)])
        rows = np.flatnonzero(np.r_[True, np.diff(self.metal, axis=0).any(axis=1)])
        metal = self.metal[np.ix_(rows, columns)]
        x_lines, y_lines = np.append(x_lines[columns], 1.0), np.append(y_lines[rows], 1.0)
        return Raster(metal, x_lines, y_lines, contour=self.contour)


def quartered(lines: Lines) -> Lines:
    steps = len(lines) - 1
    return np.interp(np.linspace(0, steps, STEPS_PER_PIXEL * steps + 1), range(steps + 1), lines)


Design = tuple[Raster, ...]
"""A raster for each sheet of the stack, from the lit side, and all seen from that side."""
