"""The solves that a page needs beyond the verdict: over the tolerances, angles and currents."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from eesgen.cells.raster import Design
from eesgen.checking.sweeps import symmetry_name, with_lobes
from eesgen.checking.variations import Variation, deviated, variations
from eesgen.errors import EesgenError
from eesgen.pictures.traces import Reals, Trace, Waves, around, make_trace
from eesgen.records.setup import Setup
from eesgen.records.spec import Requirement, View
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Criteria, Margins
from eesgen.simulation.workers import Call, Runner, run_keyed
from eesgen.solver.currents import SheetCurrents, design_currents
from eesgen.solver.solve import solve_designs

Point = tuple[float, ...]
"""How far each variation is off, as a share of its tolerance."""

MAP_THETA_DEG = 60
MOST_PAIRED = 4
BESIDE = 0.05
"""The least that is solved on either side of a band, as a share of the frequency."""

_POINTS_IN_BAND, _POINTS_BESIDE, _MAP_POINTS = 31, 15, 160


@dataclass(frozen=True, eq=False)
class Subject:
    """One design as it was checked. `setup` has its period, and its curves' sweep and angles.

    With `states`, the designs of its set, the tolerances are studied for all of them together.
    """

    design: Design
    setup: Setup
    criteria: Criteria
    margins: Margins | None
    states: tuple[Design, ...] = ()

    @cached_property
    def variations(self) -> list[Variation]:
        return variations(self.setup.stack, self.criteria.tolerances)

    @cached_property
    def nominal(self) -> Point:
        return (0.0,) * len(self.variations)

    def off(self, share: float, *which: int) -> Point:
        return tuple(share * (index in which) for index in range(len(self.variations)))

    @cached_property
    def worst_points(self) -> list[Point]:
        """One for each requirement, if the verdict names them."""
        cases = (self.margins and self.margins.worst_cases) or []
        return [tuple(c.deviations.get(v.name, 0.0) for v in self.variations) for c in cases]

    @cached_property
    def near_spec(self) -> Setup:
        """In and beside the spec's bands, at the curves' angles and the worst cases'."""
        cases = (self.margins and self.margins.worst_cases) or []
        frequencies = [np.array([case.frequency_hz for case in cases])]
        for each in self.criteria.requirements:
            before_hz, after_hz = window_hz(each)
            frequencies += [
                np.linspace(before_hz, each.lowest_hz, _POINTS_BESIDE),
                np.linspace(each.lowest_hz, each.highest_hz, _POINTS_IN_BAND),
                np.linspace(each.highest_hz, after_hz, _POINTS_BESIDE),
            ]
        worst = (Incidence(case.theta_deg, case.phi_deg) for case in cases)
        return replace(
            self.setup,
            frequency_hz=tuple(np.unique(np.concatenate(frequencies))),
            incidences=tuple(dict.fromkeys([*self.setup.incidences, *worst])),
            accuracy="standard",
        )

    def views(self, requirement: Requirement) -> list[tuple[int, View]]:
        """The angles of `near_spec` at which it is asked, by their numbers."""
        return [
            (number, View(self.setup.stack.ground, incidence.phi_deg))
            for number, incidence in enumerate(self.near_spec.incidences)
            if self.criteria.holds_at(requirement, incidence, self.symmetry == "square")
        ]

    @cached_property
    def symmetry(self) -> str:
        return symmetry_name(self.states or [self.design], self.setup)

    def by_state(self, s: Waves) -> Waves:
        """(state, ..., out, in), from S as a study holds it."""
        return np.array(np.split(s, len(self.states) or 1, axis=-2))

    def margin_db(self, requirement: Requirement, s: Waves, view: View) -> Reals:
        """(...): that of the set, or of its worst design."""
        margins_db = requirement.margin_db(self.by_state(s), view)
        return margins_db if requirement.is_of_set else np.asarray(margins_db.min(axis=0))

    def at(self, point: Point) -> Setup:
        deviations = {each.name: share for each, share in zip(self.variations, point, strict=True)}
        stack = deviated(self.setup.stack, self.criteria.tolerances, deviations)
        return replace(self.near_spec, stack=stack)

    @cached_property
    def current_setup(self) -> Setup:
        """The middle of each band, at the first angle."""
        middles = ((each.lowest_hz + each.highest_hz) / 2 for each in self.criteria.requirements)
        return replace(
            self.near_spec.at(self.setup.incidence), frequency_hz=(*dict.fromkeys(middles),)
        )

    def map_setups(self, phi_deg: float, steps: int) -> list[Setup]:
        """A sweep of theta, over the curves' whole range of frequency."""
        sweep_hz = np.linspace(self.setup.sweep_hz.min(), self.setup.sweep_hz.max(), _MAP_POINTS)
        whole = replace(self.near_spec, frequency_hz=tuple(np.unique(sweep_hz)))
        thetas = np.linspace(0, max(MAP_THETA_DEG, self.criteria.max_theta_deg), steps + 1)
        return [whole.at(Incidence(theta, phi_deg)) for theta in thetas.tolist()]


@dataclass(eq=False)
class Study:
    """What has been solved of a design. `failures` say why anything that was tried is missing.

    `s` is (angle, frequency, out, in) on `subject.near_spec`, at each point. The rows of each
    state follow each other, with those of any grating lobes.
    """

    subject: Subject
    s: dict[Point, Waves] = field(default_factory=dict)
    maps: list[list[Trace]] = field(default_factory=list)
    currents: list[SheetCurrents] | None = None
    failures: list[str] = field(default_factory=list)

    def margins_db(self, points: Sequence[Point], angles: slice = slice(None)) -> Reals:
        """(point, requirement): the least in the band, at any of these angles."""
        subject, s = self.subject, np.array([self.s[point] for point in points])
        chosen, found_db = range(s.shape[1])[angles], []
        for each in subject.criteria.requirements:
            inside = s[:, :, each.covers(subject.near_spec.sweep_hz)]
            views = (one for one in subject.views(each) if one[0] in chosen)
            by_angle = [subject.margin_db(each, inside[:, angle], view) for angle, view in views]
            found_db.append(np.min(by_angle, axis=(0, 2)))
        return np.transpose(found_db)

    @property
    def has_each_variation(self) -> bool:
        return all(point in self.s for point in each_alone(self.subject))

    def costs_db(self) -> Reals:
        """(variation, requirement): the margin that is lost at the worse end of its tolerance."""
        margins = self.margins_db(each_alone(self.subject))
        ends = margins[1:].reshape(-1, 2, margins.shape[1])
        return np.asarray(np.maximum(margins[0] - ends.min(axis=1), 0))


def window_hz(requirement: Requirement) -> tuple[float, float]:
    lowest_hz, highest_hz = around(requirement)
    return (
        min(lowest_hz, requirement.lowest_hz / (1 + BESIDE)),
        max(highest_hz, requirement.highest_hz * (1 + BESIDE)),
    )


def study_extremes(subjects: Sequence[Subject], run: Runner) -> list[Study]:
    """Each design at its worst cases, and at their opposites."""
    studies = list(map(Study, subjects))
    wanted = {
        study: [
            *study.subject.worst_points,
            *(tuple(-share for share in point) for point in study.subject.worst_points),
        ]
        for study in studies
    }
    _solve_points(wanted, run)
    return studies


def study_tolerances(study: Study, run: Runner) -> None:
    """Each variation alone, either way; then the costliest few in pairs."""
    subject = study.subject
    _solve_points({study: each_alone(subject)}, run)
    if study.has_each_variation:
        costs_db = study.costs_db()
        shares = (costs_db / np.maximum(costs_db.sum(axis=0), 1e-9)).max(axis=1, initial=0)
        costliest = np.argsort(-shares)[:MOST_PAIRED].tolist()
        _solve_points({study: [subject.off(1, *pair) for pair in combinations(costliest, 2)]}, run)


def study_fields(study: Study, phis_deg: Sequence[float], steps: int, run: Runner) -> None:
    """The currents, and a map with this many steps of theta in each of these planes."""
    subject = study.subject
    sweeps = [subject.map_setups(phi_deg, steps) for phi_deg in phis_deg]
    calls: dict[Any, Call] = {
        setup.incidence: partial(_solve, subject.design, setup)
        for sweep in sweeps
        for setup in sweep
    }
    calls["currents"] = partial(design_currents, subject.design, subject.current_setup)
    found = _results(calls, run, lambda key: study)
    study.currents = found.get("currents")
    for sweep in sweeps:
        blank = np.full((len(sweep[0].sweep_hz), 4, 4), np.nan, complex)
        each = ((one.sweep_hz, found.get(one.incidence, blank), one.incidence) for one in sweep)
        study.maps.append([make_trace(*one) for one in each])


def each_alone(subject: Subject) -> list[Point]:
    """The nominal point, then each variation at its upper and its lower limit."""
    each = range(len(subject.variations))
    return [subject.nominal, *(subject.off(end, index) for index in each for end in (1, -1))]


def _solve_points(wanted: Mapping[Study, Iterable[Point]], run: Runner) -> None:
    calls = {
        (study, point): partial(_solve_near_spec, study.subject, point)
        for study, points in wanted.items()
        for point in points
        if point not in study.s
    }
    for (study, point), s in _results(calls, run, lambda key: key[0]).items():
        study.s[point] = s


def _results(
    calls: Mapping[Any, Call], run: Runner, study_of: Callable[[Any], Study]
) -> dict[Any, Any]:
    """By their keys. A solve that fails leaves a gap in the page, since the verdict stands."""
    keys, results = list(calls), {}
    numbered = enumerate(partial(_attempt, call) for call in calls.values())
    for number, result in sorted(run_keyed(run, numbered), key=lambda each: each[0]):
        if isinstance(result, str):
            study_of(keys[number]).failures.append(result)
        else:
            results[keys[number]] = result
    return results


def _attempt(call: Call) -> Any:
    try:
        return call()
    except EesgenError as error:
        return str(error)


def _solve(design: Design, setup: Setup) -> Waves:
    return np.asarray(solve_designs([design], setup, 4).s[0])


def _solve_near_spec(subject: Subject, point: Point) -> Waves:
    """As a study holds it."""
    setup, requirements = subject.at(point), subject.criteria.requirements
    found = [
        [
            with_lobes(_solve(design, lit), design, lit, requirements)
            for design in subject.states or [subject.design]
        ]
        for lit in map(setup.at, setup.incidences)
    ]
    rows = max(s.shape[1] for states in found for s in states)
    return np.array(
        [
            np.hstack([np.pad(s, ((0, 0), (0, rows - s.shape[1]), (0, 0))) for s in states])
            for states in found
        ]
    )
