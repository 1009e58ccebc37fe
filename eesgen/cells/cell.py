"""One cell as a search holds it: the pixels that its symmetry doesn't repeat, and their sizes."""

from functools import lru_cache
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import Bits, corner_contacts
from eesgen.cells.raster import Raster
from eesgen.record import Record

Shares = NDArray[np.float64]


class Cell(Record, frozen=True):
    """`rows` of 0 and 1 are the top left quadrant, or with no symmetry the whole cell.

    The `widths` and `heights` of its pixels are shares of the period. An even cell has none.
    """

    rows: tuple[str, ...]
    symmetry: str
    widths: tuple[float, ...] = ()
    heights: tuple[float, ...] = ()

    @classmethod
    def even(cls, pixels: Bits, symmetry: str) -> Self:
        return cls(tuple((row + ord("0")).tobytes().decode() for row in pixels), symmetry)

    @classmethod
    def stretched(cls, pixels: Bits, symmetry: str, widths: Shares, heights: Shares) -> Self:
        """Neighbouring rows that are alike become one, and so do columns."""
        rows, columns = (
            np.flatnonzero(np.r_[True, (lines[1:] != lines[:-1]).any(axis=1)])
            for lines in (pixels, pixels.T)
        )
        return cls.even(pixels[rows][:, columns], symmetry).replace(
            widths=tuple(np.add.reduceat(widths, columns).tolist()),
            heights=tuple(np.add.reduceat(heights, rows).tolist()),
        )

    @property
    def pixels(self) -> Bits:
        digits = np.frombuffer("".join(self.rows).encode(), np.uint8)
        return (digits - np.uint8(ord("0"))).reshape(len(self.rows), -1)

    @property
    def is_quadrant(self) -> bool:
        return self.symmetry != "none"

    @property
    def sizes(self) -> tuple[Shares, Shares]:
        """The widths and heights, whether even or not."""
        if self.widths:
            return np.array(self.widths), np.array(self.heights)
        even = np.ones(len(self.rows))
        if self.is_quadrant:
            even[-1] = 0.5
        even /= even.sum() * (1 + self.is_quadrant)
        return even, even

    @property
    def merged(self) -> Self:
        """The same metal, on only those lines that an edge lies on."""
        if self.widths and self.lines == len(self.widths) + len(self.heights):
            return self
        return self.stretched(self.pixels, self.symmetry, *self.sizes)

    @property
    def lines(self) -> int:
        """The rows and columns of the `merged` cell, which tell how intricate it is."""
        return _distinct_lines(self.rows)

    @property
    def pattern(self) -> Raster:
        pixels = self.pixels
        if self.is_quadrant:
            pixels = np.pad(pixels, [(0, side - 1) for side in pixels.shape], mode="reflect")
        if not self.widths:
            return Raster(pixels)
        x_lines, y_lines = (np.r_[0, np.cumsum(sizes)[:-1]] for sizes in self.sizes)
        if self.is_quadrant:
            return Raster(pixels, *(np.r_[half, 1 - half[::-1]] for half in (x_lines, y_lines)))
        return Raster(pixels, np.r_[x_lines, 1], np.r_[y_lines, 1])

    @property
    def fill(self) -> float:
        widths, heights = self.sizes
        return float(heights @ self.pixels @ widths / widths.sum() / heights.sum())

    @property
    def narrowest(self) -> float:
        """No line or gap is a smaller share of the period."""
        sides = self.merged.sizes
        return float(min((sizes / self.shown_shares(len(sizes))).min() for sizes in sides))

    def shown_shares(self, count: int) -> Shares:
        """Of each of so many columns: one on a mirror plane shows half of its line or gap."""
        shares = np.ones(count)
        shares[[0, -1]] = 0.5 if self.is_quadrant else 1
        return shares


@lru_cache(maxsize=8192)
def _distinct_lines(rows: tuple[str, ...]) -> int:
    return sum(len(list(groupby(lines))) for lines in (rows, zip(*rows, strict=True)))


def are_plain(pixels: Bits, is_quadrant: bool) -> NDArray[np.bool_]:
    """(cell, row, column) -> (cell,): with both metal and gaps, and no corner contacts."""
    contacts = corner_contacts(pixels)[:, is_quadrant:, is_quadrant:]
    return np.asarray(pixels.any(axis=(1, 2)) & ~pixels.all(axis=(1, 2)) & ~contacts.any((1, 2)))
