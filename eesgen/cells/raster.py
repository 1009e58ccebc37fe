"""One sheet of one design as metal on a grid, whose steps may be uneven."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import STEPS_PER_PIXEL, Bits, corner_contacts, resolve_corners

Lines = NDArray[np.float64]
"""Grid lines as shares of the period, rising from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Raster:
    """`metal` is (row, column), with row 0 at the top and no two steps meeting in a point alone.

    `x_lines` run from the left, and `y_lines` from the top down. None means even steps, as a
    pixel cell has. With lines, the grid holds only the edges of a drawing, and is no mesh yet.
    A pattern is held in the same way, and may have point contacts until it is `resolved`.
    """

    metal: Bits
    x_lines: Lines | None = None
    y_lines: Lines | None = None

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
        return Raster(metal, np.append(x_lines[columns], 1.0), np.append(y_lines[rows], 1.0))


def quartered(lines: Lines) -> Lines:
    steps = len(lines) - 1
    return np.interp(np.linspace(0, steps, STEPS_PER_PIXEL * steps + 1), range(steps + 1), lines)


Design = tuple[Raster, ...]
"""A raster for each sheet of the stack, from the lit side, and all seen from that side."""
