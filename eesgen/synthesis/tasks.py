"""The three tasks: to explore with the circuit, to correct with the solver, and to judge."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from eesgen.checking.judgement import judge_set
from eesgen.errors import EesgenError
from eesgen.record import Record
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Margins
from eesgen.search.effort import HOPELESS, Rank, weight
from eesgen.solver.solve import numerics
from eesgen.synthesis.brief import Brief, Draft
from eesgen.synthesis.circuit import Case, Circuit
from eesgen.synthesis.correction import Solved, solved
from eesgen.synthesis.proposals import Proposer
from eesgen.synthesis.tuning import rounded, tuned

_STEP = 0.035
# The logarithm of how far a size may move in one tuning: by the circuit alone, and once corrected.
_REACH, _CORRECTED_REACH = 1.2, 0.3
_TUNINGS, _CORRECTIONS = 5, 4
# Of what the solver first takes from a score, about this share is left after the corrections.
_LASTING = 0.7
# In weighted dB: a gain that isn't worth another turn, a margin that is enough, and a wide miss.
_LITTLE, _AMPLE, _FAR = 0.01, 0.25, 1.0


class Rated(Record, frozen=True):
    """`handicap` is what a look by the solver takes from the circuit's `score`."""

    draft: Draft | None
    score: float = HOPELESS
    solves: int = 0
    handicap: float | None = None


class Judged(Record, frozen=True):
    """`margins` has those of each state."""

    draft: Draft
    margins: list[Margins]
    solves: int = 0

    @property
    def rank(self) -> Rank:
        return Rank.of(*self.margins)


def explore(proposer: Proposer, parent: Draft | None, floor: float | None, looks: bool) -> Rated:
    """A fresh draft, or a child of the parent. It is given up once it can't hope for the `floor`.

    If it `looks`, the draft is solved in one plane, for what the circuit can't see.
    """
    brief = proposer.brief
    rough = Circuit(brief, _cases(brief, brief.first_plane), _STEP, is_rough=True)
    with suppress(EesgenError), numerics():
        draft = proposer.child(rough, parent) if parent else proposer.fresh()
        if draft is None:
            return Rated(None)
        draft, score = _settled(proposer, rough, draft, _REACH, floor or 0.0)
        if floor is not None and score < floor - _AMPLE and (looks or brief.is_steep):
            return Rated(None)
        if brief.is_steep and score > -_FAR:
            tilted = Circuit(brief, _cases(brief, brief.extremes), _STEP)
            draft, score = _settled(proposer, tilted, draft, _REACH / 2, floor or 0.0)
        if not looks:
            return Rated(draft, score)
        seen = solved(brief, draft, brief.first_plane)
        return Rated(draft, score, seen.solves, _LASTING * (score - seen.score))
    return Rated(None)


def _cases(brief: Brief, angles: Sequence[Incidence]) -> tuple[Case, ...]:
    return tuple(Case(*pair) for pair in product(angles, brief.aligned_corners))


def _settled(
    proposer: Proposer, circuit: Circuit, draft: Draft, reach: float, floor: float
) -> tuple[Draft, float]:
    """Improved for as long as one more such gain would reach the floor."""
    score = float(circuit.scores([draft])[0])
    for _ in range(_TUNINGS):
        before, (draft, score) = score, _improved(proposer, circuit, draft, reach)
        if score - before < max(2 * _LITTLE, floor - score) or score > _AMPLE:
            break
    return draft, score


def correct(proposer: Proposer, draft: Draft, floor: float) -> Rated:
    """The draft as it does best by the solver, at the worst of its angles and tolerances.

    Near the normal one plane comes first, and all angles only if it then reaches the `floor`.
    """
    brief, solves = proposer.brief, 0
    with suppress(EesgenError), numerics():
        draft = rounded(brief, draft)
        for angles in dict.fromkeys([brief.first_plane, brief.extremes][brief.is_steep :]):
            found = _mapped(proposer, solved(brief, draft, angles), floor)
            draft, solves = found.draft, solves + found.solves
            if found.score < max(floor, -2 * _AMPLE):
                break
        return Rated(draft, found.score, solves)
    return Rated(draft, HOPELESS, solves + 1)


def verdict(proposer: Proposer, draft: Draft) -> Judged:
    """After a near miss, it is tuned for what the verdict found, and judged once more."""
    brief = proposer.brief
    first = _judged(brief, draft)
    if first.rank.is_met or any(each.faults for each in first.margins):
        return first
    weights = list(map(weight, brief.spec.requirements))
    margins = np.min([each.band_margins_db for each in first.margins], axis=0) * weights
    if margins.min() < -2 * _AMPLE:
        return first
    with suppress(EesgenError), numerics():
        start = solved(brief, draft, brief.extremes)
        circuit = replace(start.circuit, penalties=(start.margins - margins).tolist())
        found = _mapped(proposer, replace(start, circuit=circuit, margins=margins.tolist()), 0.0)
        second = _judged(brief, found.draft) if found.score >= 0 else first
        return max(first, second, key=lambda each: each.rank).replace(solves=found.solves)
    return first


def _judged(brief: Brief, draft: Draft) -> Judged:
    return Judged(draft, judge_set(brief.designs_of(draft), brief.setup_of(draft), brief.criteria))


def _mapped(proposer: Proposer, best: Solved, floor: float) -> Solved:
    """Space mapping: tune the corrected circuit, solve, and keep the step if the solver agrees."""
    brief, reach, solves = proposer.brief, _CORRECTED_REACH, best.solves
    angles = tuple(dict.fromkeys(best.circuit.scorer.incidences))
    for _ in range(_CORRECTIONS):
        start = float(best.circuit.scores([best.draft])[0])
        is_spiked = best.score < min(start, 0) - 2 * _AMPLE
        if is_spiked or best.score > _AMPLE:
            break
        step, hoped = _improved(proposer, best.circuit, best.draft, reach)
        gain = hoped - start
        if gain < _LITTLE / 2 or best.score + 2 * gain < floor:
            break
        found = solved(brief, rounded(brief, step), angles, best.circuit.penalties)
        solves += found.solves
        if found.score < best.score + gain / 2:
            reach /= 2.5
        best = max(best, found, key=lambda each: each.score)
    return replace(best, solves=solves)


def _improved(
    proposer: Proposer, circuit: Circuit, draft: Draft, reach: float
) -> tuple[Draft, float]:
    """Tuned. Even pixels can't be, so they are flipped for as long as that gains."""
    draft, score = tuned(circuit, draft, reach, 6 if circuit.is_tilted else 10)
    for _ in range(0 if proposer.brief.stretch else int(4 * reach + 0.7)):
        flipped, flipped_score = proposer.flipped(circuit, draft)
        if flipped_score < score + _LITTLE / 4:
            break
        draft, score = flipped, flipped_score
    return draft, score
