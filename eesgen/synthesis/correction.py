"""Coupled solves correct the circuit around one draft, at the corners that harm it most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from eesgen.checking.sweeps import Sweep, four_ports, sweep_of
from eesgen.records.spec import Waves
from eesgen.records.stack import Incidence
from eesgen.search.effort import HOPELESS, weight
from eesgen.synthesis.brief import Brief, Corner, Draft
from eesgen.synthesis.circuit import Case, Circuit, Correction

_STEP = 0.02
_MOST_CORNERS, _LEADING = 10, 2
# A wave weaker than about this has no phase worth correcting.
_WEAK = 0.2


@dataclass(frozen=True, eq=False)
class Solved:
    """The `circuit` agrees with the solver at this draft. `margins` are by requirement."""

    draft: Draft
    circuit: Circuit
    margins: list[float]
    solves: int

    @property
    def score(self) -> float:
        return min(self.margins)


def solves_of(brief: Brief) -> int:
    """For one correction at all angles."""
    return brief.spec.states * len(brief.extremes)


def solved(
    brief: Brief, draft: Draft, angles: Sequence[Incidence], penalties: Sequence[float] = ()
) -> Solved:
    """The solver has the nominal values, and the circuit says what the tolerances add."""
    nominal = Circuit(brief, tuple(Case(each, ()) for each in angles), _STEP, Correction(1.0, 0.0))
    setup = brief.setup_of(draft).stating(frequency_hz=nominal.scorer.frequency_hz)
    sweeps = [
        [sweep_of(design, setup.at(incidence), brief.spec.requirements) for incidence in angles]
        for design in brief.designs_of(draft)
    ]
    modes = nominal.modes(draft)
    exact = np.array([[four_ports(each.s) for each in state] for state in sweeps], complex)
    rough = nominal.response(draft, modes)
    # With the phase put right first, what is added stays small as the draft changes.
    turns = np.exp(1j * np.angle(exact * rough.conj() + _WEAK**4))
    offsets = exact - turns * rough

    def corrected(cases: Sequence[Case]) -> Circuit:
        rows = [angles.index(case.incidence) for case in cases]
        return Circuit(brief, tuple(cases), _STEP, Correction(turns[:, rows], offsets[:, rows]))

    cases = [Case(*pair) for pair in product(angles, brief.aligned_corners)]
    if brief.variations:
        corners = [(), *(((each.name, 1.0),) for each in brief.variations)]
        alone = corrected([Case(angle, corner) for corner in corners for angle in angles])
        s = alone.response(draft, modes).reshape(len(exact), len(corners), *exact.shape[1:])
        cases = list(dict.fromkeys([*cases, *_harmful_cases(nominal, s)]))
    whole = corrected(cases)
    s = whole.response(draft, modes)
    # Most corners follow the nearest of a few, which saves computing them anew for each step.
    leading = [
        *brief.aligned_corners,
        *_worst_corners(whole, s)[: 0 if whole.is_tilted else _LEADING],
    ]
    followed = corrected([case._replace(corner=_nearest(leading, case.corner)) for case in cases])
    assert followed.correction
    apart = s - followed.response(draft, modes)
    correction = followed.correction._replace(offsets=followed.correction.offsets + apart)
    circuit = Circuit(brief, followed.cases, _STEP, correction, penalties)
    by_requirement = circuit.by_requirement([(draft, modes)])
    on_points = [float(each.min(initial=np.inf)) for each in by_requirement]
    margins = np.nan_to_num(np.minimum(on_points, _at_resonances(circuit, sweeps)), nan=HOPELESS)
    return Solved(draft, circuit, margins.tolist(), len(angles) * len(sweeps))


def _at_resonances(circuit: Circuit, sweeps: list[list[Sweep]]) -> list[float]:
    """Each requirement's least margin, with the spikes between the points. No tuning sees those."""
    brief, least = circuit.brief, []
    for requirement in circuit.scorer.requirements:
        planes = brief.criteria.planes_for(brief.symmetry, requirement)
        margins_db = [
            sweep.least(requirement).margin_db
            for state in sweeps
            for sweep in state
            if sweep.view.phi_deg in planes and not requirement.is_of_set
        ]
        least.append(min(margins_db, default=np.inf) * weight(requirement))
    return least


def _harmful_cases(nominal: Circuit, s: Waves) -> Iterator[Case]:
    """For the margins that are least by the linear model, taking the requirements in turn.

    S is (state, nominal and then each variation, angle, frequency, out, in). A null or a peak has
    no slope, so each corner comes with its opposite.
    """
    scorer, names = nominal.scorer, [each.name for each in nominal.brief.variations]
    ranked: list[list[tuple[float, int, list[float]]]] = [[] for _ in scorer.requirements]
    for angle, incidence in enumerate(scorer.incidences):
        by_requirement = scorer.at(incidence).by_requirement(s[:, :, [angle]])
        for found, margins in zip(ranked, by_requirement, strict=True):
            effects = margins[1:] - margins[0]
            least = margins[0] - abs(effects).sum(axis=0)
            for point in np.argsort(least)[:: max(len(least) // 16, 1)][:4]:
                found.append((least[point], angle, np.where(effects[:, point] > 0, -1, 1).tolist()))
    in_turn = (
        Case(scorer.incidences[angle], tuple((n, sign * float(x)) for n, x in zip(names, shares)))  # noqa: B905
        for rank in zip(*map(sorted, ranked), strict=False)
        for (_, angle, shares), sign in product(rank, (1, -1))
    )
    yield from list(dict.fromkeys(in_turn))[: max(_MOST_CORNERS, 2 * len(ranked))]


def _worst_corners(circuit: Circuit, s: Waves) -> list[Corner]:
    """Those of its cases that aren't aligned, the worst first."""
    least = [
        np.hstack(circuit.scorer.at(case.incidence).by_requirement(s[:, None, [number]])).min(
            initial=np.inf
        )
        for number, case in enumerate(circuit.cases)
    ]
    corners = dict.fromkeys(circuit.cases[number].corner for number in np.argsort(least))
    return [corner for corner in corners if corner not in circuit.brief.aligned_corners]


def _nearest(corners: Sequence[Corner], corner: Corner) -> Corner:
    return max(corners, key=lambda other: len({*other} & {*corner}))
