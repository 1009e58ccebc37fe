"""All that fixes what the search for one plain sheet looks for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.raster import Design, Raster
from eesgen.cells.space import CellSpace, Codes
from eesgen.checking.judgement import holds_loose_metal
from eesgen.checking.sweeps import round_period
from eesgen.checking.variations import Deviations, deviated, variations
from eesgen.records.setup import Setup
from eesgen.records.spec import Reals, Spec
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Criteria
from eesgen.sampling.manufacture import Rules
from eesgen.search.effort import score, weight
from eesgen.search.periods import check_periods, finest_feature_m, longest_period_m
from eesgen.solver.onsets import grating_lobe_hz
from eesgen.surrogate.circuit import EquivalentCircuit

# A sixth of a wavelength in the densest layer is too short for a cell to resonate.
_SHORTEST_SHARE = 1 / 6
_SHIFT_PER_PIXEL_ETCHED = 0.15


@dataclass(frozen=True)
class Goal:
    """A `setup` with no period leaves that to the search."""

    criteria: Criteria
    setup: Setup
    space: CellSpace

    def check(self) -> None:
        """Refuse at once what can't be met, or can't be solved."""
        self.spec.check_stack(self.setup.stack)
        check_periods(self.setup, self.criteria, self.period_range_m)

    @cached_property
    def spec(self) -> Spec:
        return self.criteria.spec

    @cached_property
    def rules(self) -> Rules:
        """The criteria's, and no metal that would fall out, or that the etch would take."""
        limits, least_m = self.criteria.manufacture, finest_feature_m(self.setup, self.criteria)
        islands = limits.islands and holds_loose_metal(self.setup.stack, 0)
        return Rules(limits.replace(islands=islands, min_feature_m=least_m), self.space)

    @property
    def steepest(self) -> list[Incidence]:
        theta_deg = self.criteria.max_theta_deg
        return [
            Incidence(theta_deg, phi) for phi in self.criteria.planes_for("square") if theta_deg
        ]

    @cached_property
    def groups(self) -> list[Deviations]:
        """The etch, the resistance, and all the layers together, each at its upper limit."""
        groups: dict[str, dict[str, float]] = {}
        for each in variations(self.setup.stack, self.criteria.tolerances):
            group = each.kind if each.kind in ("etch", "resistance") else "layers"
            groups.setdefault(group, {})[each.name] = 1.0
        return list(groups.values())

    def usual_shift(self, period_m: float) -> float:
        """The share by which the tolerances move the curve of a typical cell, either way."""
        stack, tolerances = self.setup.stack, self.criteria.tolerances
        upper = deviated(stack, tolerances, {name: 1 for group in self.groups for name in group})
        scales = [EquivalentCircuit(each, period_m).scale for each in (stack, upper)]
        pixels = tolerances.etch_m * self.space.size / period_m
        return abs(scales[1] / scales[0] - 1) + _SHIFT_PER_PIXEL_ETCHED * pixels

    def design(self, code: int) -> Design:
        return (Raster(self.space.geometry(np.array([code], np.uint64))[0]),)

    def at(self, period_m: float) -> Setup:
        return replace(self.setup, period_m=period_m)

    @cached_property
    def period_range_m(self) -> tuple[float, float]:
        if self.setup.period_m:
            return self.setup.period_m, self.setup.period_m
        wavelength_m = grating_lobe_hz(1.0) / self.spec.highest_hz
        shortest_m = _SHORTEST_SHARE * wavelength_m / self.setup.stack.highest_index
        return round_period(shortest_m), longest_period_m(self.criteria)

    def periods_m(self, step: float) -> NDArray[np.float64]:
        """Across the range, in about this ratio less one."""
        shortest_m, longest_m = self.period_range_m
        count = math.ceil(math.log(longest_m / shortest_m) / step) + 1
        between = np.geomspace(longest_m, shortest_m, count)[1:]
        return np.array([longest_m, *map(round_period, between)])

    def shortest_period_m(self, codes: Codes) -> NDArray[np.float64]:
        """(design,): from which period on each cell can be made; inf if at none.

        An empty or a solid cell is no design.
        """
        bits = self.space.bits(codes)
        rows = np.flatnonzero(bits.any(axis=1) & ~bits.all(axis=1))
        for passes in self.rules.checks().values():
            rows = rows[passes(codes[rows])]
        shortest_m = np.full(len(codes), np.inf)
        shortest_m[rows] = self.rules.shortest_period_m(codes[rows])
        return shortest_m

    def score(self, margins_db: Sequence[Reals]) -> Reals:
        """(point, ...) for each band -> (...). The bands share one weight for their shortfalls."""
        bands = zip(self.spec.requirements, margins_db, strict=True)
        weighted = [margins * weight(requirement) for requirement, margins in bands]
        return score(weighted, 1 / len(weighted))
