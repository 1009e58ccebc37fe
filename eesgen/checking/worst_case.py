"""A design's worst margins over its angles and tolerances, each from a real solve.

1. The nominal stack is solved at even steps of angle.
2. One solve for each tolerance shows which corners move S farthest, and which harm each band.
3. Those corners are solved at the least steep angle and at the band's worst angles,
   and then the one that harms the worst point found.
4. A resonance near a band gets further corners and angles, and counts as inside the band if it is
   found on both sides of it.
5. Each band's worst case is solved on the fine mesh, and the margin pays for what that changes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.raster import Design
from eesgen.checking.sweeps import (
    STRETCHES,
    Point,
    Sweep,
    as_set,
    band_points_hz,
    distance,
    nearby_s,
    round_period,
    set_sweep,
    sweep_of,
    symmetry_name,
    with_lobes,
)
from eesgen.checking.variations import deviated, variations
from eesgen.records.setup import Setup
from eesgen.records.spec import Reals, Requirement, View, Waves
from eesgen.records.stack import NORMAL, Incidence
from eesgen.records.verdict import THETA_STEP_DEG, Criteria, Margins, WorstCase
from eesgen.solver.solve import solve_designs

# How near a band a resonance is chased with corners; and how near it counts as inside, since the
# mesh may misplace it by that much.
_NEAR, _MESH_ERROR = 0.045, 0.003
# A resonance moves by less than this between two neighbouring cases.
_FARTHEST_MOVE = 1.11
# Up to this angle, what the tolerances and the mesh do is as at the normal.
LIKE_NORMAL_DEG = 15
# Off the normal, a larger cell takes many seconds on the fine mesh.
_LARGEST_FINE_OBLIQUE_STEPS = 44
_MOST_COMBINED, _WORST_ANGLES = 8, 2


@dataclass(frozen=True)
class Case:
    """`shares` has one for each variation, from −1 to 1."""

    incidence: Incidence
    shares: tuple[float, ...]


class _Found(NamedTuple):
    """Of one requirement. `holds` is whether it would at each of the STRETCHES."""

    worst_db: float
    nominal_db: float
    normal_db: float
    case: WorstCase
    costs_db: dict[str, float]
    holds: NDArray[np.bool_]


class _InBand(NamedTuple):
    nominal: Waves
    changes: Waves
    """What each variation at its upper limit adds to S."""
    margin_db: Callable[[Waves], Reals]


class _LinearModel(NamedTuple):
    """`s` is for the nominal values, and then for each variation alone. `like` has its angle."""

    frequency_hz: Reals
    s: Waves
    like: Sweep

    def within(self, requirement: Requirement) -> _InBand:
        s = self.s[..., requirement.covers(self.frequency_hz), :, :]
        return _InBand(s[0], s[1:] - s[0], partial(self.like.margin_db, requirement))


def worst_margins(designs: Sequence[Design], setup: Setup, criteria: Criteria) -> list[Margins]:
    """Of one design, or of the states of a set in their order. The period is in the `setup`."""
    solves, numbers = _Solves(designs, setup, criteria), range(len(designs))
    of_set = [each for each in criteria.requirements if each.is_of_set]
    of_each = [each for each in criteria.requirements if not each.is_of_set]
    shared = _Examination(solves, numbers, of_set).found()
    found = [shared | _Examination(solves, [number], of_each).found() for number in numbers]
    holds = np.all([each.holds for own in found for each in own.values()], axis=0)
    period_m = _better_period_m(holds, setup)
    return [_margins([own[each] for each in criteria.requirements], period_m) for own in found]


def _margins(found: list[_Found], better_period_m: float | None) -> Margins:
    worst_db, nominal_db, normal_db, cases, costs_db, _ = map(list, zip(*found, strict=True))
    return Margins(
        worst_db,
        min(worst_db),
        nominal_db,
        cases,
        normal_margins_db=normal_db,
        costs_db=costs_db,
        better_period_m=better_period_m if min(worst_db) < 0 else None,
    )


def _better_period_m(holds: NDArray[np.bool_], setup: Setup) -> float | None:
    """The middle of the nearest range of periods at which every case that was solved holds."""
    if not holds.any() or setup.period_y_m:
        return None
    ranges = np.split(STRETCHES[holds], np.flatnonzero(np.diff(np.flatnonzero(holds)) > 1) + 1)
    stretch = min((each.mean() for each in ranges), key=lambda middle: abs(middle - 1))
    return round_period(setup.period_m * stretch)


class _Solves:
    """Each design is solved once for a case, whichever requirements ask for it."""

    def __init__(self, designs: Sequence[Design], setup: Setup, criteria: Criteria) -> None:
        self.designs, self.criteria = designs, criteria
        self.setup = replace(setup, frequency_hz=tuple(band_points_hz(criteria.requirements, True)))
        self.variations = variations(setup.stack, criteria.tolerances)
        self._sweeps: dict[tuple[int, Case], Sweep] = {}

    def setup_of(self, case: Case) -> Setup:
        deviations = {each.name: s for each, s in zip(self.variations, case.shares, strict=True)}
        stack = deviated(self.setup.stack, self.criteria.tolerances, deviations)
        return replace(self.setup, stack=stack, incidences=(case.incidence,), accuracy="standard")

    def sweep(self, number: int, case: Case) -> Sweep:
        if (number, case) not in self._sweeps:
            design, requirements = self.designs[number], self.criteria.requirements
            self._sweeps[number, case] = sweep_of(design, self.setup_of(case), requirements)
        return self._sweeps[number, case]


class _Examination:
    """Of the design of one number, or of several as a set."""

    def __init__(
        self, solves: _Solves, numbers: Sequence[int], requirements: Sequence[Requirement]
    ) -> None:
        self._solves, self._numbers, self._requirements = solves, numbers, requirements
        self._designs = [solves.designs[number] for number in numbers]
        self._criteria, self._setup = solves.criteria, solves.setup
        self._variations = solves.variations
        self._nominal = (0.0,) * len(self._variations)
        self._first = self._criteria.first_incidence
        self._sweeps: dict[Case, Sweep] = {}

    def found(self) -> dict[Requirement, _Found]:
        self._solve_angles()
        self._solve_corners()
        self._chase_resonances()
        return {each: self._found(each) for each in self._requirements}

    @cached_property
    def _symmetry(self) -> str:
        return symmetry_name(self._designs, self._setup)

    def _cases(self, requirement: Requirement, nominal: bool = False) -> list[Case]:
        """Those solved so far that lie in its planes of incidence."""
        planes_deg = self._criteria.planes_for(self._symmetry, requirement)
        cases = (case for case in self._sweeps if case.incidence.phi_deg in planes_deg)
        return [case for case in cases if not nominal or case.shares == self._nominal]

    def _solve_angles(self) -> None:
        for requirement in self._requirements:
            for incidence in self._criteria.incidences(self._symmetry, requirement):
                self._solve(Case(incidence, self._nominal))

    def _solve_corners(self) -> None:
        if not self._variations:
            return
        angles = {each: self._worst_angles(each) for each in self._requirements}
        modelled: dict[Incidence, list[Requirement]] = {}
        for requirement, (worst, *_) in angles.items():
            at = worst if worst.theta_deg > LIKE_NORMAL_DEG else self._first
            modelled.setdefault(at, []).append(requirement)
        for at, requirements in modelled.items():
            model = (
                self._first_model if at == self._first else self._oblique_model(at, requirements)
            )
            for requirement in requirements:
                for shares in _worst_corners(model.within(requirement)):
                    for incidence in (self._first, *angles[requirement]):
                        self._solve(Case(incidence, shares))
                self._solve(self._leaning_further(requirement, model))

    def _leaning_further(self, requirement: Requirement, model: _LinearModel) -> Case:
        """At the worst point so far, which may be far from the nominal one: the corner in which
        each variation harms it."""
        found = {case: self._sweeps[case].least(requirement) for case in self._cases(requirement)}
        worst = min(found, key=found.__getitem__)
        nominal, changes, margin_db = model.within(requirement)
        band_hz = model.frequency_hz[requirement.covers(model.frequency_hz)]
        at = abs(band_hz - found[worst].frequency_hz).argmin()
        helps = margin_db(nominal + changes)[:, at] > margin_db(nominal)[at]
        return Case(worst.incidence, tuple(np.where(helps, -1.0, 1.0).tolist()))

    def _worst_angles(self, requirement: Requirement) -> list[Incidence]:
        # A tolerance shifts the curve, so what lies just beside the band counts too.
        nominal = self._cases(requirement, nominal=True)
        nearby = {case: self._sweeps[case].least(requirement, 0.01) for case in nominal}
        return [case.incidence for case in sorted(nearby, key=nearby.__getitem__)[:_WORST_ANGLES]]

    def _chase_resonances(self) -> None:
        """One that is dark at the normal may move either way with the etch, and with the angle."""
        least_deg, most_deg = self._criteria.min_theta_deg, self._criteria.max_theta_deg
        step_deg = min(most_deg - least_deg, THETA_STEP_DEG)
        pairs = [(case, r) for r in self._requirements for case in self._cases(r, nominal=True)]
        for case, requirement in pairs:
            if not self._sweeps[case].dips(requirement, self._threat_db(requirement)):
                continue
            theta_deg, angles = case.incidence.theta_deg, [case.incidence]
            for offset in (-0.5, 0.5) if theta_deg else ():
                if least_deg < (between_deg := theta_deg + offset * step_deg) < most_deg:
                    angles.append(case.incidence.replace(theta_deg=between_deg))
            for incidence in angles:
                sweep = self._solve(Case(incidence, self._nominal))
                dips = sweep.dips(requirement, self._threat_db(requirement))
                if any(distance(requirement, dip.frequency_hz) <= _NEAR for dip in dips):
                    for shares in self._grouped_corners():
                        self._solve(Case(incidence, shares))

    def _found(self, requirement: Requirement) -> _Found:
        cases = self._cases(requirement)
        point, case = self._worst(requirement, cases)
        mesh_db = self._mesh_cost_db(requirement, case)
        nominal = self._cases(requirement, nominal=True)
        normal = [each for each in cases if each.incidence.theta_deg == self._first.theta_deg]
        worst_db = point.margin_db - mesh_db
        least_db = np.min([self._sweeps[each].stretched_db(requirement) for each in cases], axis=0)
        return _Found(
            worst_db,
            self._worst(requirement, nominal)[0].margin_db - mesh_db,
            self._worst(requirement, normal)[0].margin_db - mesh_db,
            self._described(point, case),
            self._costs_db(requirement),
            least_db - least_db[len(STRETCHES) // 2] + worst_db >= 0,
        )

    def _solve(self, case: Case) -> Sweep:
        if case not in self._sweeps:
            sweeps = [self._solves.sweep(number, case) for number in self._numbers]
            self._sweeps[case] = set_sweep(sweeps)
        return self._sweeps[case]

    def _one_at_a_time(self, incidence: Incidence) -> list[Case]:
        """The nominal case, and then each variation at its upper limit."""
        alone = np.eye(len(self._variations) + 1, len(self._variations), -1).tolist()
        return [Case(incidence, tuple(shares)) for shares in alone]

    @cached_property
    def _first_model(self) -> _LinearModel:
        sweeps = [self._solve(case) for case in self._one_at_a_time(self._first)]
        return _LinearModel(self._setup.sweep_hz, np.array([each.s for each in sweeps]), sweeps[0])

    def _oblique_model(self, at: Incidence, requirements: list[Requirement]) -> _LinearModel:
        """Within their bands. It only names corners, and sets no margin."""
        points_hz, cases = band_points_hz(requirements), self._one_at_a_time(at)
        setups = [self._solves.setup_of(case).stating(frequency_hz=points_hz) for case in cases]
        by_state = [nearby_s(design, setups, requirements) for design in self._designs]
        s = list(map(as_set, zip(*by_state, strict=True))) if len(by_state) > 1 else by_state[0]
        return _LinearModel(points_hz, np.array(s), self._solve(cases[0]))

    def _grouped_corners(self) -> Iterator[tuple[float, ...]]:
        """Thicker and denser layers lower every resonance, whereas the etch may go either way."""
        for layers, sheet in product((-1.0, 1.0), repeat=2):
            of_kind = {"etch": sheet, "resistance": -1.0}
            yield tuple(of_kind.get(each.kind, layers) for each in self._variations)

    def _threat_db(self, requirement: Requirement) -> float:
        """A dip that stays above this can't set the margin."""
        return min(
            self._sweeps[case].least(requirement).margin_db for case in self._cases(requirement)
        )

    def _worst(self, requirement: Requirement, cases: Iterable[Case]) -> tuple[Point, Case]:
        sweeps = {case: self._sweeps[case] for case in cases}
        found = [(sweep.least(requirement), case) for case, sweep in sweeps.items()]
        least_db = min(point.margin_db for point, _ in found)
        dips = {case: sweep.dips(requirement, least_db) for case, sweep in sweeps.items()}
        dips = {case: points for case, points in dips.items() if points}
        for case, points in dips.items():
            at_edge = (p for p in points if distance(requirement, p.frequency_hz) <= _MESH_ERROR)
            found += [(point, case) for point in at_edge]
        for pair in combinations(dips, 2):
            found += _crossings(requirement, *((case, dips[case]) for case in pair))
        return min(found, key=lambda item: item[0])

    def _mesh_cost_db(self, requirement: Requirement, case: Case) -> float:
        """The margin is that on the fine mesh, less how far it moved from the standard one."""
        points_hz = self._setup.sweep_hz[requirement.covers(self._setup.sweep_hz)]
        setup = self._solves.setup_of(replace(case, incidence=self._refined_at(case.incidence)))
        standard = setup.stating(frequency_hz=points_hz)
        fine = standard.stating(accuracy="fine")
        coarse_s, fine_s = [], []
        for design in self._designs:
            response = solve_designs([design], fine)
            assert response.standard_s is not None
            coarse_s.append(with_lobes(response.standard_s[0], design, standard, [requirement]))
            fine_s.append(with_lobes(response.s[0], design, fine, [requirement]))
        standard_db, fine_db = (
            requirement.margin_db(
                as_set(s) if requirement.is_of_set else s[0], View.of(setup)
            ).min()
            for s in (coarse_s, fine_s)
        )
        return float(2 * max(standard_db - fine_db, 0))

    def _refined_at(self, incidence: Incidence) -> Incidence:
        """The normal stands in where it can, if the surface is ever lit from there."""
        steps = sum(sheet.metal.size if sheet.is_even else np.inf for sheet in self._designs[0])
        is_large = steps > _LARGEST_FINE_OBLIQUE_STEPS**2
        if self._first.theta_deg or not (incidence.theta_deg <= LIKE_NORMAL_DEG or is_large):
            return incidence
        return incidence.replace(theta_deg=0.0) if self._criteria.planes_deg else NORMAL

    def _costs_db(self, requirement: Requirement) -> dict[str, float]:
        """What each tolerance alone takes from the margin at the least angle, to first order."""
        if not self._variations:
            return {}
        nominal, changes, margin_db = self._first_model.within(requirement)
        either_way = margin_db(np.array([nominal + changes, nominal - changes]))
        costs_db = margin_db(nominal).min() - either_way.min(axis=(0, 2))
        names = (each.name for each in self._variations)
        return dict(zip(names, np.maximum(costs_db, 0).tolist(), strict=True))

    def _described(self, point: Point, case: Case) -> WorstCase:
        shares = zip(self._variations, case.shares, strict=True)
        deviations = {each.name: share for each, share in shares if share}
        angle = case.incidence.theta_deg, case.incidence.phi_deg
        return WorstCase(point.frequency_hz, *angle, point.part, deviations)


def _worst_corners(model: _InBand) -> set[tuple[float, ...]]:
    """Those two in which all changes pull one way, that in which each harms the band's worst
    point, and the linear model's worst for each half of the band.

    A shift turns S along a circle, so by the model alone it would seem to raise a pass band.
    """
    nominal, changes, margin_db = model
    base_db, flat = margin_db(nominal), changes.reshape(len(changes), -1)
    effects_db = margin_db(nominal + changes) - base_db
    # All combinations of the strongest; any others lean the way that harms the worst point.
    strongest = np.argsort(-abs(flat).max(axis=1))[:_MOST_COMBINED]
    leaning = np.where(effects_db[:, base_db.argmin()] > 0, -1.0, 1.0)
    corners = np.tile(leaning, (2 ** len(strongest), 1))
    corners[:, strongest] = list(product((-1, 1), repeat=len(strongest)))
    margins_db = margin_db(nominal + np.tensordot(corners.astype(np.float32), changes, 1))
    halves = [half.min(axis=1) for half in np.array_split(margins_db, 2, axis=1) if half.size]
    overlaps = (flat @ flat[strongest[0]].conj()).real
    aligned = np.where(overlaps < 0, -1.0, 1.0)
    worst = [aligned, -aligned, leaning, *(corners[half.argmin()] for half in halves)]
    return {tuple(shares.tolist()) for shares in worst}


def _crossings(
    requirement: Requirement, first: tuple[Case, list[Point]], second: tuple[Case, list[Point]]
) -> Iterator[tuple[Point, Case]]:
    """A dip below the band in one case and above it in the other is inside it between them."""
    for (case, ours), (other, theirs) in ((first, second), (second, first)):
        angles = case.incidence, other.incidence
        is_one_plane = angles[0].phi_deg == angles[1].phi_deg or NORMAL in angles
        if not is_one_plane or abs(angles[0].theta_deg - angles[1].theta_deg) > THETA_STEP_DEG:
            return
        for below, above in product(ours, theirs):
            low_hz, high_hz = below.frequency_hz, above.frequency_hz
            if not low_hz < requirement.lowest_hz < high_hz < _FARTHEST_MOVE * low_hz:
                continue
            # Two resonances that flank the band in both cases have crossed nothing.
            stay_above = any(low_hz < p.frequency_hz < _FARTHEST_MOVE * low_hz for p in ours)
            stay_below = any(high_hz / _FARTHEST_MOVE < p.frequency_hz < high_hz for p in theirs)
            if not (stay_above and stay_below):
                # It enters the band on the straight way from one case to the other.
                share = (requirement.lowest_hz - low_hz) / (high_hz - low_hz)
                entering = replace(min(below, above), frequency_hz=requirement.lowest_hz)
                yield entering, _between(case, other, share)


def _between(first: Case, second: Case, share: float) -> Case:
    ends = np.array([(case.incidence.theta_deg, *case.shares) for case in (first, second)])
    theta_deg, *shares = (ends[0] + share * (ends[1] - ends[0])).round(2).tolist()
    phi_deg = first.incidence.phi_deg or second.incidence.phi_deg
    return Case(Incidence(theta_deg, phi_deg), tuple(shares))
