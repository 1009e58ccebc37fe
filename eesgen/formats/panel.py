"""What every drawing format is given: a cell's metal, its true size, and how it repeats."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import STEPS_PER_PIXEL
from eesgen.cells.octant import Bits
from eesgen.cells.polygons import Points, Polygon, merged_polygons, without_holes

NM_PER_MM = 1_000_000


@dataclass(frozen=True, eq=False)
class Panel:
    """`metal` repeated `columns` times along x and `rows` times along y, from the origin.

    The period is a whole number of nanometres, so that neighbouring copies abut exactly in every
    format. `name` is the design's, and holds no text of a user's.
    """

    name: str
    metal: Bits
    size: int
    corners: str
    period_nm: int
    columns: int = 1
    rows: int = 1
    thickness_nm: int = 0

    def flattened(self) -> "Panel":
        """The same panel as one raster, whose polygons are merged across the seams."""
        return replace(
            self, metal=np.tile(self.metal, (self.rows, self.columns)), columns=1, rows=1
        )

    def nanometres(self, steps: Points) -> Points:
        return self._ruler[steps]

    def millimetres(self, steps: Points) -> NDArray[np.float64]:
        return self._ruler[steps] / NM_PER_MM

    @cached_property
    def _ruler(self) -> Points:
        """Rounded in whole numbers, so that a step rounds alike in every copy of the cell."""
        per_period = STEPS_PER_PIXEL * self.size
        steps = np.arange(max(self.extent) + 1, dtype=np.int64)
        return np.asarray((2 * self.period_nm * steps + per_period) // (2 * per_period))

    @property
    def is_array(self) -> bool:
        return self.columns * self.rows > 1

    @property
    def pitch(self) -> Points:
        """(xy,) steps from one copy to the next."""
        return np.array(self.metal.shape[::-1])

    @property
    def extent(self) -> Points:
        """(xy,) steps across the whole panel."""
        return self.pitch * (self.columns, self.rows)

    @property
    def outline(self) -> Points:
        return self.extent * np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.int64)

    @cached_property
    def polygons(self) -> list[Polygon]:
        return merged_polygons(self.metal)

    @property
    def pieces(self) -> list[Points]:
        """The polygons, cut so that none has a hole."""
        return without_holes(self.polygons)
