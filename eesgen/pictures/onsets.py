"""Where other Floquet orders set in for one design, at any angle."""

import math
from dataclasses import dataclass
from functools import cached_property

from eesgen.cells.raster import Design
from eesgen.records.setup import Setup
from eesgen.records.stack import Incidence
from eesgen.solver.onsets import grating_lobe_hz, trapped_order
from eesgen.solver.symmetry import is_centred_lattice, symmetry_of


@dataclass(frozen=True)
class Onsets:
    design: Design
    setup: Setup

    @property
    def are_known(self) -> bool:
        return bool(self.setup.period_m)

    @cached_property
    def _is_centred(self) -> bool:
        return is_centred_lattice(self.design)

    @cached_property
    def is_square(self) -> bool:
        return symmetry_of(self.design, self.setup).square

    def lobe_hz(self, incidence: Incidence) -> float:
        return grating_lobe_hz(self.setup.lattice_m, incidence, is_centred=self._is_centred)

    def trapped_hz(self, incidence: Incidence, highest_hz: float) -> float:
        """NaN if no order is trapped in the stack by then."""
        stack, lattice_m = self.setup.stack, self.setup.lattice_m
        found = trapped_order(stack, lattice_m, incidence, highest_hz, self._is_centred)
        return found[0] if found else math.nan
