"""A quick estimate of one candidate's worst margin, and of the period at which that is best.

It goes in stages of rising cost, and stops once the candidate is out of the running: the nominal
stack at the normal; each group of tolerances; the steepest angles.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from eesgen.batches.batch import Source
from eesgen.checking.sweeps import Sweep, round_period, sweep_of
from eesgen.checking.variations import deviated
from eesgen.errors import EesgenError
from eesgen.record import Record
from eesgen.records.setup import Setup
from eesgen.records.spec import Reals, Requirement, Waves
from eesgen.search.effort import HOPELESS
from eesgen.search.goal import Goal

# The ratio of neighbouring frequencies, less one; coarser where the bands are wide.
_STEP, _MOST_POINTS = 5e-3, 120
# Stretching the cell nearly just shifts its curve, so one wider sweep previews these periods.
_STRETCHES = np.linspace(0.95, 1.05, 41)
# A preview is believed only for what it gains beyond this, for each percent of stretch.
_PENALTY_PER_PERCENT = 0.03
# The tolerances shift a curve by no more than this, and the best cells' by this share of the usual.
_MOST_SHIFT, _HOPE = 0.025, 0.75


class Candidate(Record, frozen=True):
    code: int
    period_m: float
    source: Source


class Trial(Record, frozen=True):
    """`predicted` is the score expected at `tuned_m`; with no better period, it is `score`.

    One that is not `complete` stopped early, and its scores are hopeful.
    """

    candidate: Candidate
    score: float
    tuned_m: float
    predicted: float
    solves: int
    complete: bool = True


def most_solves(goal: Goal) -> int:
    return 1 + len(goal.groups) + len(goal.steepest)


def attempt(goal: Goal, candidate: Candidate, floor: float = HOPELESS) -> Trial:
    """It stops once the predicted score is under `floor`."""
    stretches, requirements = _stretches(goal, candidate), goal.spec.requirements
    setup = goal.at(candidate.period_m).stating(frequency_hz=_sweep_hz(goal))
    step_hz = _STEP * goal.spec.highest_hz
    previewed_hz = [np.outer(each.points(step_hz), stretches) for each in requirements]
    penalty = 100 * _PENALTY_PER_PERCENT * abs(stretches - 1)
    solves, scores = 0, np.full(len(stretches), HOPELESS)
    try:
        for solves, margins_db in _stages(goal, candidate, setup):  # noqa: B007
            curves = zip(previewed_hz, margins_db, strict=True)
            scores = goal.score([np.interp(hz, setup.sweep_hz, db) for hz, db in curves]) - penalty
            if scores.max() < floor:
                break
    except EesgenError:
        return Trial(candidate, HOPELESS, candidate.period_m, HOPELESS, solves + 1)
    best = scores.argmax()
    tuned_m = round_period(candidate.period_m * stretches[best]) if best else candidate.period_m
    complete = solves == most_solves(goal)
    return Trial(candidate, float(scores[0]), tuned_m, float(scores[best]), solves, complete)


def _stages(goal: Goal, candidate: Candidate, setup: Setup) -> Iterator[tuple[int, Reals]]:
    """The solves so far, and the least margins (requirement, frequency) that they show."""
    design = goal.design(candidate.code)
    requirements, groups = goal.spec.requirements, goal.groups
    nominal = sweep_of(design, setup)
    shift = min(goal.usual_shift(candidate.period_m), _MOST_SHIFT)
    yield 1, _shifted(requirements, nominal, setup.sweep_hz, _HOPE * shift)

    margins_db = _shifted(requirements, nominal, setup.sweep_hz, 0.0)
    if groups:
        stacks = (deviated(setup.stack, goal.criteria.tolerances, group) for group in groups)
        changes = np.array([sweep_of(design, replace(setup, stack=each)).s for each in stacks])
        changes -= nominal.s
        signs = np.array(list(product((-1, 1), repeat=len(groups))), np.float32)
        corners = nominal.s + np.tensordot(signs, changes, 1)
        at_corners_db = [each.margin_db(corners).min(axis=0) for each in requirements]
        shift = _shift(nominal.s, changes, setup.sweep_hz)
        # The linear model holds around a null, but would make a shift seem to raise a pass band.
        is_null = np.array([[each.quantity.is_upper_bound] for each in requirements])
        moved_db = _shifted(requirements, nominal, setup.sweep_hz, shift)
        margins_db = np.minimum(np.where(is_null, margins_db, moved_db), at_corners_db)
        yield 1 + len(groups), margins_db

    for solves, incidence in enumerate(goal.steepest, 2 + len(groups)):
        oblique = sweep_of(design, setup.at(incidence))
        margins_db = np.minimum(margins_db, _shifted(requirements, oblique, setup.sweep_hz, shift))
        yield solves, margins_db


def _shifted(
    requirements: tuple[Requirement, ...], sweep: Sweep, points_hz: Reals, shift: float
) -> Reals:
    """(requirement, frequency): the least margin as the curve moves by this share either way."""
    nearest = np.rint(np.interp(sweep.all_hz, points_hz, np.arange(len(points_hz)))).astype(np.intp)
    step = np.median(np.diff(np.log(points_hz))) if len(points_hz) > 1 else 1.0
    least = []
    for requirement in requirements:
        margins_db = np.full(len(points_hz), np.inf)
        np.minimum.at(margins_db, nearest, requirement.margin_db(sweep.all_s))
        ends = [np.interp(points_hz * (1 + s), points_hz, margins_db) for s in (-shift, shift)]
        within = minimum_filter1d(margins_db, 1 + 2 * int(shift / step), mode="nearest")
        least.append(np.min([within, *ends], axis=0))
    return np.array(least)


def _shift(nominal: Waves, changes: Waves, points_hz: Reals) -> float:
    """The share by which the tolerances together move the curve, by least squares."""
    slopes = np.gradient(nominal, np.log(points_hz), axis=0)
    along = abs((slopes.conj() * changes).real.sum(axis=(1, 2, 3))).sum()
    return float(np.clip(along / max(np.sum(abs(slopes) ** 2), 1e-12), 0, _MOST_SHIFT))


def _stretches(goal: Goal, candidate: Candidate) -> NDArray[np.float64]:
    """1, then those that give a period within the range and the rules."""
    shortest_m, longest_m = goal.period_range_m
    if shortest_m == longest_m:
        return np.ones(1)
    shortest_m = max(shortest_m, goal.shortest_period_m(np.array([candidate.code], np.uint64))[0])
    periods_m = np.array([round_period(period) for period in candidate.period_m * _STRETCHES])
    allowed_m = periods_m[(shortest_m <= periods_m) & (periods_m <= longest_m)]
    return np.concatenate([[1.0], allowed_m / candidate.period_m])


def _sweep_hz(goal: Goal) -> NDArray[np.float64]:
    """The bands' edges, and even ratios over the bands and as far around as a curve may move."""
    reach = (1 + _MOST_SHIFT) * (1.0 if goal.setup.period_m else _STRETCHES[-1])
    edges_hz = np.array(goal.spec.edges_hz)
    spans = np.log(edges_hz * [1 / reach, reach])
    step = max(_STEP, np.ptp(spans, axis=1).sum() / _MOST_POINTS)
    rungs = np.concatenate([np.arange(low // step, high // step + 2) for low, high in spans])
    return np.union1d(np.exp(step * rungs).round(), edges_hz)
