"""All that a synthesis is asked for, and a draft of an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from eesgen.batches.batch import Source
from eesgen.cells.cell import Cell
from eesgen.cells.measures import loose_islands
from eesgen.cells.raster import Design
from eesgen.cells.space import OCTANT_SIZES, CellSpace
from eesgen.checking.judgement import holds_loose_metal
from eesgen.checking.sweeps import round_period
from eesgen.checking.variations import Variation, variations
from eesgen.checking.worst_case import LIKE_NORMAL_DEG
from eesgen.record import Record
from eesgen.records.ranges import Choice, Choices
from eesgen.records.response import FREE_SPACE_OHM
from eesgen.records.setup import Setup
from eesgen.records.spec import Reals, Requirement, Spec
from eesgen.records.stack import Incidence, Stack
from eesgen.records.verdict import Criteria
from eesgen.search.goal import Goal
from eesgen.search.periods import finest_feature_m, longest_period_m
from eesgen.solver.onsets import grating_lobe_hz

Corner = tuple[tuple[str, float], ...]
"""The variations that are off, by name, each with its share of the tolerance."""

# At grazing incidence: in dB at the lobe's onset, and as a share of the highest frequency.
_LOBE_PENALTY, _ANGLE_SHIFT = 1.5, 0.12
# Of the longest period.
_SHORTEST_SHARE = 1 / 200
# Of the period. The solver takes half of it, which leaves room for an etch.
_FINEST_SHARE = 1 / 200


class Draft(Record, frozen=True):
    """`states` has the cells of one design, from the lit side, or of each design of a set."""

    states: tuple[tuple[Cell, ...], ...]
    period_m: float
    thicknesses_m: tuple[float, ...]
    resistances_ohm: tuple[float, ...]
    source: Source = Source.SEARCH

    @property
    def cells(self) -> list[Cell]:
        """State by state."""
        return [cell for state in self.states for cell in state]

    @property
    def patterns(self) -> list[Design]:
        return [tuple(cell.pattern for cell in state) for state in self.states]

    @property
    def sizes(self) -> list[float]:
        """The period, the thicknesses and the resistances."""
        return [self.period_m, *self.thicknesses_m, *self.resistances_ohm]

    def sized(self, sizes: Sequence[float]) -> "Draft":
        sheets = len(self.resistances_ohm)
        return self.replace(
            period_m=sizes[0],
            thicknesses_m=tuple(sizes[1:-sheets]),
            resistances_ohm=tuple(sizes[-sheets:]),
        )

    def with_cells(self, cells: Sequence[Cell]) -> "Draft":
        sheets = len(self.states[0])
        states = (tuple(cells[at : at + sheets]) for at in range(0, len(cells), sheets))
        return self.replace(states=tuple(states))

    def with_cell(self, place: int, cell: Cell) -> "Draft":
        cells = [*self.cells[:place], cell, *self.cells[place + 1 :]]
        return self.with_cells(cells).replace(source=Source.SEARCH)


@dataclass(frozen=True)
class Brief:
    """The `setup` has the stack at the least of its `choices`.

    `size` is the pixels a side, and with `stretch` the most that a cell may have.
    """

    criteria: Criteria
    setup: Setup
    choices: Choices
    symmetry: str
    size: int
    stretch: bool

    @cached_property
    def spec(self) -> Spec:
        return self.criteria.spec

    @cached_property
    def period_m(self) -> Choice:
        """If it is left open: from where a few lines just fit, to near the grating lobe."""
        if self.choices.period_m:
            return self.choices.period_m
        longest_m = longest_period_m(self.criteria)
        shortest_m = max(
            _SHORTEST_SHARE * longest_m, (4 if self.stretch else self.size) * self._finest_m
        )
        return Choice(round_period(min(shortest_m, longest_m / 2)), longest_m)

    def as_goal(self) -> Goal | None:
        """For the search of one plain sheet, if that is all there is to do."""
        criteria, period = self.criteria, self.choices.period_m
        is_plain = self.setup.stack.is_single and not (self.stretch or self.choices.are_open)
        is_tabled = self.symmetry == "square" and self.size in OCTANT_SIZES
        asks_more = criteria.min_theta_deg or criteria.planes_deg or criteria.manufacture.min_fill
        asks_more = asks_more or any(r.needs_view or r.polarisation for r in criteria.requirements)
        is_range = period is not None and period.is_range
        if is_plain and is_tabled and not (asks_more or is_range):
            return Goal(criteria, self.setup, CellSpace.octant(self.size, self.setup.corners))
        return None

    @property
    def all_choices(self) -> tuple[Choice, ...]:
        """Of a draft's `sizes`."""
        return self.period_m, *self.choices.thicknesses_m, *self.choices.resistances_ohm

    @property
    def sheets(self) -> int:
        return len(self.setup.stack.sheets)

    @property
    def side(self) -> int:
        """The most rows of a `Cell`."""
        return self.size if self.symmetry == "none" else (self.size + 1) // 2

    def stack_of(self, draft: Draft) -> Stack:
        return _sized(self.setup.stack, draft.thicknesses_m, draft.resistances_ohm)

    def setup_of(self, draft: Draft) -> Setup:
        return replace(self.setup, stack=self.stack_of(draft), period_m=draft.period_m)

    def designs_of(self, draft: Draft) -> list[Design]:
        corners = self.setup.corners
        return [tuple(sheet.resolved(corners) for sheet in design) for design in draft.patterns]

    def resistance(self, sheet: int) -> float:
        """A typical one for this sheet, relative to free space's impedance."""
        metal = self.setup.stack.sheets[sheet].metal
        if metal.conductivity_s_m and self.setup.stack.sheets[sheet].is_resistive:
            return 1 / (metal.conductivity_s_m * metal.thickness_m * FREE_SPACE_OHM)
        return self.choices.resistances_ohm[sheet].at(0.5) / FREE_SPACE_OHM

    def finest_share(self, period_m: float) -> float:
        """Of a line or gap."""
        return max(self._finest_m / period_m, _FINEST_SHARE)

    @cached_property
    def _finest_m(self) -> float:
        return finest_feature_m(self.setup, self.criteria)

    def holds(self, cell: Cell, sheet: int) -> bool:
        """Whether all its metal would stay in place."""
        criteria = self.criteria
        is_held = criteria.process == "ideal" or holds_loose_metal(self.setup.stack, sheet)
        return (is_held and criteria.manufacture.islands) or not loose_islands(cell.pattern)

    def fill_slacks(self, fill: float) -> Reals:
        """Negative where a share of metal is too little, or too much."""
        limits = self.criteria.manufacture
        return np.array([fill - limits.min_fill, limits.max_fill - fill])

    def fits(self, cell: Cell, period_m: float) -> bool:
        is_wide = cell.narrowest >= self.finest_share(period_m) * (1 - 1e-9)
        return is_wide and self.fill_slacks(cell.fill).min() >= 0

    def lobe_penalty(self, period_m: float) -> float:
        """What the circuit can't see of a steep angle, which tells as the grating lobe nears."""
        steepest = Incidence(self.criteria.max_theta_deg)
        nearness = self.spec.highest_hz / grating_lobe_hz(period_m, steepest)
        return _LOBE_PENALTY * steepest.tilt[0] * min(nearness, 1) ** 4

    def widened(self, below: float, above: float) -> tuple[Requirement, ...]:
        """So that no draft relies on a narrow null. The shares hold at the highest frequency."""

        def wider(band: Requirement) -> Requirement:
            scale = band.highest_hz / self.spec.highest_hz
            lowest_hz = band.lowest_hz / (1 + scale * below)
            highest_hz = band.highest_hz * (1 + scale * above)
            return band.replace(lowest_hz=lowest_hz, highest_hz=highest_hz)

        requirements = self.spec.requirements
        return tuple(wider(each) if each.quantity.is_upper_bound else each for each in requirements)

    @cached_property
    def rough_requirements(self) -> tuple[Requirement, ...]:
        """A steep angle lowers resonances, which the circuit knows only with the tilted modes."""
        return self.widened(0.0, _ANGLE_SHIFT * Incidence(self.criteria.max_theta_deg).tilt[0] ** 2)

    @cached_property
    def variations(self) -> list[Variation]:
        return variations(self.setup.stack, self.criteria.tolerances)

    @cached_property
    def aligned_corners(self) -> list[Corner]:
        """Thicker and denser layers and grown metal lower most resonances; then the opposite."""
        lowering = [
            (v.name, -1.0 if v.kind in ("etch", "resistance") else 1.0) for v in self.variations
        ]
        return list(dict.fromkeys([tuple(lowering), tuple((n, -share) for n, share in lowering)]))

    @cached_property
    def extremes(self) -> tuple[Incidence, ...]:
        """The least steep and the steepest angles, in each plane."""
        ends = self.criteria.min_theta_deg, self.criteria.max_theta_deg
        return tuple(i for i in self.criteria.incidences(self.symmetry) if i.theta_deg in ends)

    @property
    def is_steep(self) -> bool:
        """Whether the circuit should take the currents that a tilted wave drives, as it can."""
        return self.criteria.max_theta_deg > LIKE_NORMAL_DEG and self.symmetry != "none"

    @property
    def is_costly(self) -> bool:
        """Whether a draft takes ten seconds to explore, and not one."""
        cells = self.sheets * self.spec.states
        return cells > (1 if self.is_steep or self.symmetry == "none" else 8)

    @cached_property
    def first_plane(self) -> tuple[Incidence, ...]:
        """Those of one plane. Near the normal, the first stands for all."""
        first = self.extremes[0]
        steep = (i for i in self.extremes if i.theta_deg > first.theta_deg + LIKE_NORMAL_DEG)
        return first, *(each for each in steep if each.phi_deg == first.phi_deg)


_sized = lru_cache(maxsize=256)(Stack.sized)
