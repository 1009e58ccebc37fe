"""A design's worst margins over its angles and tolerances, each from a real solve.

1. The nominal stack is solved at even steps of angle.
2. One solve for each tolerance shows which corners move S farthest, and which harm each band.
3. Those corners are solved at the normal and at the band's worst angles.
4. A resonance near a band gets further corners and angles, and counts as inside the band if it is
   found on both sides of it.
5. Each band's worst case is solved on the fine mesh, and the margin pays for what that changes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from eesgen.cells.raster import Design
from eesgen.checking.criteria import SQUARE_PLANES_DEG, incidences
from eesgen.checking.sweeps import (
    STRETCHES,
    Point,
    Sweep,
    band_points_hz,
    distance,
    round_period,
    sweep_of,
)
from eesgen.checking.variations import deviated, variations
from eesgen.records.setup import Setup
from eesgen.records.spec import Requirement, Waves
from eesgen.records.stack import NORMAL, Incidence
from eesgen.records.verdict import THETA_STEP_DEG, Criteria, Margins, WorstCase
from eesgen.solver.solve import solve_designs
from eesgen.solver.symmetry import Symmetry, symmetry_of

# How near a band a resonance is chased with corners; and how near it counts as inside, since the
# mesh may misplace it by that much.
_NEAR, _MESH_ERROR = 0.045, 0.003
# A resonance moves by less than this between two neighbouring cases.
_FARTHEST_MOVE = 1.11
# Up to this angle, what the tolerances and the mesh do is as at the normal.
_LIKE_NORMAL_DEG = 15
# Off the normal, a larger cell takes many seconds on the fine mesh.
_LARGEST_FINE_OBLIQUE_STEPS = 44
_MOST_COMBINED, _WORST_ANGLES = 8, 2


@dataclass(frozen=True)
class Case:
    """`shares` has one for each variation, from −1 to 1."""

    incidence: Incidence
    shares: tuple[float, ...]


def worst_margins(design: Design, setup: Setup, criteria: Criteria) -> Margins:
    """The design's period is in the `setup`."""
    examination = _Examination(design, setup, criteria)
    examination.solve_angles()
    examination.solve_corners()
    examination.chase_resonances()
    return examination.margins()


class _Examination:
    def __init__(self, design: Design, setup: Setup, criteria: Criteria) -> None:
        self._design, self._criteria = design, criteria
        self._requirements = criteria.requirements
        self._setup = replace(setup, frequency_hz=tuple(band_points_hz(self._requirements, True)))
        self._variations = variations(setup.stack, criteria.tolerances)
        self._nominal = (0.0,) * len(self._variations)
        self._sweeps: dict[Case, Sweep] = {}

    def solve_angles(self) -> None:
        planes_deg = _planes_deg(symmetry_of(self._design, self._setup))
        angles = incidences(self._criteria.max_theta_deg, planes_deg)
        if planes_deg != SQUARE_PLANES_DEG:
            # Without square symmetry, the direction of E matters at the normal too.
            angles.append(Incidence(0, 45))
        for incidence in angles:
            self._solve(Case(incidence, self._nominal))

    def solve_corners(self) -> None:
        nominal = list(self._sweeps.items())
        for requirement in self._requirements if self._variations else ():
            # A tolerance shifts the curve, so what lies just beside the band counts too.
            ranked = sorted(nominal, key=lambda item: item[1].least(requirement, 0.01))
            angles = [case.incidence for case, _ in ranked[:_WORST_ANGLES]]
            modelled = angles[0] if angles[0].theta_deg > _LIKE_NORMAL_DEG else NORMAL
            for shares in self._worst_corners(requirement, modelled):
                for incidence in (NORMAL, *angles):
                    self._solve(Case(incidence, shares))

    def chase_resonances(self) -> None:
        """One that is dark at the normal may move either way with the etch, and with the angle."""
        nominal = [case for case in self._sweeps if case.shares == self._nominal]
        step_deg = min(self._criteria.max_theta_deg, THETA_STEP_DEG)
        for case, requirement in product(nominal, self._requirements):
            dips = self._sweeps[case].dips(requirement, self._threat_db(requirement))
            if not dips:
                continue
            theta_deg, angles = case.incidence.theta_deg, [case.incidence]
            for offset in (-0.5, 0.5) if theta_deg else ():
                if (
                    0
                    < (between_deg := theta_deg + offset * step_deg)
                    < self._criteria.max_theta_deg
                ):
                    angles.append(case.incidence.replace(theta_deg=between_deg))
            for incidence in angles:
                sweep = self._solve(Case(incidence, self._nominal))
                dips = sweep.dips(requirement, self._threat_db(requirement))
                if any(distance(requirement, dip.frequency_hz) <= _NEAR for dip in dips):
                    for shares in self._grouped_corners():
                        self._solve(Case(incidence, shares))

    def margins(self) -> Margins:
        worst_db, nominal_db, normal_db, cases, costs_db = [], [], [], [], []
        for requirement in self._requirements:
            point, case = self._worst(requirement, self._sweeps)
            mesh_db = self._mesh_cost_db(requirement, case)
            nominal = [each for each in self._sweeps if each.shares == self._nominal]
            normal = [each for each in self._sweeps if not each.incidence.theta_deg]
            worst_db.append(point.margin_db - mesh_db)
            nominal_db.append(self._worst(requirement, nominal)[0].margin_db - mesh_db)
            normal_db.append(self._worst(requirement, normal)[0].margin_db - mesh_db)
            cases.append(self._described(point, case))
            costs_db.append(self._costs_db(requirement))
        return Margins(
            worst_db,
            min(worst_db),
            nominal_db,
            cases,
            normal_margins_db=normal_db,
            costs_db=costs_db,
            better_period_m=self._better_period_m(worst_db) if min(worst_db) < 0 else None,
        )

    def _better_period_m(self, worst_db: list[float]) -> float | None:
        """The middle of the nearest range of periods at which every case that was solved holds."""
        holds = np.ones(len(STRETCHES), bool)
        for requirement, margin_db in zip(self._requirements, worst_db, strict=True):
            least_db = np.min([each.stretched_db(requirement) for each in self._sweeps.values()], 0)
            holds &= least_db - least_db[len(STRETCHES) // 2] + margin_db >= 0
        ranges = np.split(STRETCHES[holds], np.flatnonzero(np.diff(np.flatnonzero(holds)) > 1) + 1)
        if not holds.any() or self._setup.period_y_m:
            return None
        stretch = min((each.mean() for each in ranges), key=lambda middle: abs(middle - 1))
        return round_period(self._setup.period_m * stretch)

    def _setup_of(self, case: Case) -> Setup:
        deviations = {each.name: s for each, s in zip(self._variations, case.shares, strict=True)}
        stack = deviated(self._setup.stack, self._criteria.tolerances, deviations)
        return replace(self._setup, stack=stack, incidences=(case.incidence,), accuracy="standard")

    def _solve(self, case: Case) -> Sweep:
        if case not in self._sweeps:
            self._sweeps[case] = sweep_of(self._design, self._setup_of(case))
        return self._sweeps[case]

    def _changes(self, incidence: Incidence) -> tuple[Waves, Waves]:
        """The nominal S, and what each variation at its upper limit adds to it."""
        nominal = self._solve(Case(incidence, self._nominal)).s
        alone = (tuple(shares) for shares in np.eye(len(self._variations)).tolist())
        return nominal, np.array([self._solve(Case(incidence, each)).s for each in alone]) - nominal

    def _worst_corners(self, requirement: Requirement, at: Incidence) -> set[tuple[float, ...]]:
        """Those two in which all changes pull one way, that in which each harms the band's worst
        point, and the linear model's worst for each half of the band.

        A shift turns S along a circle, so by the model alone it would seem to raise a pass band.
        """
        inside = requirement.covers(self._setup.sweep_hz)
        nominal, changes = (array[..., inside, :, :] for array in self._changes(at))
        base_db = requirement.margin_db(nominal)
        effects_db = requirement.margin_db(nominal + changes) - base_db
        # All combinations of the strongest; any others lean the way that harms the worst point.
        strongest = np.argsort(-abs(changes).max(axis=(1, 2, 3)))[:_MOST_COMBINED]
        leaning = np.where(effects_db[:, base_db.argmin()] > 0, -1.0, 1.0)
        corners = np.tile(leaning, (2 ** len(strongest), 1))
        corners[:, strongest] = list(product((-1, 1), repeat=len(strongest)))
        margins_db = requirement.margin_db(nominal + np.tensordot(corners, changes, 1))
        halves = [half.min(axis=1) for half in np.array_split(margins_db, 2, axis=1) if half.size]
        overlaps = (changes * changes[strongest[0]].conj()).real.sum(axis=(1, 2, 3))
        aligned = np.where(overlaps < 0, -1.0, 1.0)
        worst = [aligned, -aligned, leaning, *(corners[half.argmin()] for half in halves)]
        return {tuple(shares.tolist()) for shares in worst}

    def _grouped_corners(self) -> Iterator[tuple[float, ...]]:
        """Thicker and denser layers lower every resonance, whereas the etch may go either way."""
        for layers, sheet in product((-1.0, 1.0), repeat=2):
            of_kind = {"etch": sheet, "resistance": -1.0}
            yield tuple(of_kind.get(each.kind, layers) for each in self._variations)

    def _threat_db(self, requirement: Requirement) -> float:
        """A dip that stays above this can't set the margin."""
        return min(sweep.least(requirement).margin_db for sweep in self._sweeps.values())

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
        steps = sum(sheet.metal.size if sheet.is_even else np.inf for sheet in self._design)
        is_large = steps > _LARGEST_FINE_OBLIQUE_STEPS**2
        if case.incidence.theta_deg and (case.incidence.theta_deg <= _LIKE_NORMAL_DEG or is_large):
            case = replace(case, incidence=NORMAL)
        points_hz = self._setup.sweep_hz[requirement.covers(self._setup.sweep_hz)]
        setup = self._setup_of(case).stating(frequency_hz=points_hz, accuracy="fine")
        response = solve_designs([self._design], setup)
        assert response.standard_s is not None
        fine_db = requirement.margin_db(response.s).min()
        return float(2 * max(requirement.margin_db(response.standard_s).min() - fine_db, 0))

    def _costs_db(self, requirement: Requirement) -> dict[str, float]:
        """What each tolerance alone takes from the margin at the normal, by the linear model."""
        if not self._variations:
            return {}
        inside = requirement.covers(self._setup.sweep_hz)
        nominal, changes = (array[..., inside, :, :] for array in self._changes(NORMAL))
        either_way = requirement.margin_db(np.array([nominal + changes, nominal - changes]))
        costs_db = requirement.margin_db(nominal).min() - either_way.min(axis=(0, 2))
        names = (each.name for each in self._variations)
        return dict(zip(names, np.maximum(costs_db, 0).tolist(), strict=True))

    def _described(self, point: Point, case: Case) -> WorstCase:
        shares = zip(self._variations, case.shares, strict=True)
        deviations = {each.name: share for each, share in shares if share}
        angle = case.incidence.theta_deg, case.incidence.phi_deg
        return WorstCase(
            point.frequency_hz, *angle, ("TE", "TM", "TE")[point.polarisation], deviations
        )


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


def _planes_deg(symmetry: Symmetry) -> tuple[float, ...]:
    """Every 45° of the range that the design's mirror planes don't repeat."""
    in_x, in_y, is_square = symmetry
    if is_square:
        return SQUARE_PLANES_DEG
    first, last = (0 if in_y or not in_x else -90), (90 if in_x else 180 if in_y else 315)
    return tuple(map(float, range(first, last + 1, 45)))
