"""The last stage: the search's best trials are simplified, judged, and chosen for delivery."""

from functools import partial

import numpy as np

from eesgen.batches.batch import Source
from eesgen.checking.judgement import judge
from eesgen.options import Progress
from eesgen.record import Record
from eesgen.records.verdict import Margins
from eesgen.sampling.code_set import CodeSet
from eesgen.sampling.moves import simpler
from eesgen.search.effort import Rank
from eesgen.search.goal import Goal
from eesgen.search.loop import Search, spread
from eesgen.search.trial import Candidate, Trial, attempt
from eesgen.simulation.journal import Journal

_SPARE = 1
_MOST_ROUNDS, _PATIENT_ROUNDS = 8, 4
# A feature does nothing if, all told, the score falls by less than this without it.
_NOTHING = 0.03
# An estimate this far under zero may still turn out to be met.
_NEARLY = -0.25


class Finalist(Record, frozen=True):
    candidate: Candidate
    margins: Margins

    @property
    def rank(self) -> Rank:
        return Rank.of(self.margins)


def choose_finalists(
    search: Search, journal: Journal, progress: Progress
) -> tuple[list[Finalist], int]:
    """The best that are wanted, by their verdict, and how many were judged.

    Judging goes on down the list while too few are met and the search has more that may be.
    """
    goal, wanted = search.goal, search.wanted
    ranked = search.ranked()
    hopeful = sum(trial.complete and trial.predicted >= _NEARLY for trial in ranked)
    hits = sum(trial.complete and trial.predicted >= 0 for trial in ranked)
    queue = spread(ranked[:hits], _MOST_ROUNDS * (wanted + _SPARE), goal.space) + ranked[hits:]
    judged: dict[int, Finalist] = {}
    taken = 0
    for number in range(_MOST_ROUNDS):
        lacking = wanted - sum(finalist.margins.is_met for finalist in judged.values())
        if lacking <= 0 or taken >= len(queue) or (taken >= hopeful and len(judged) >= wanted):
            break
        trials = queue[taken : taken + lacking + _SPARE]
        taken += len(trials)
        progress(len(judged), len(judged) + len(trials), "checking tolerances and angles")
        spent = tuple(judged)
        calls = [((t, spent), partial(simplified, goal, t, search.known, spent)) for t in trials]
        candidates: dict[int, Candidate] = {}
        for trial, simple in zip(trials, journal.in_order(Candidate, calls), strict=True):
            # Two that simplify to one cell are one design, unless that keeps leaving too few.
            runs_short = number >= _PATIENT_ROUNDS or len(queue) - taken < wanted
            chosen = trial.candidate if simple.code in candidates and runs_short else simple
            if chosen.code not in judged:
                candidates.setdefault(chosen.code, chosen)
        verdicts = [(each, partial(_judged, goal, each)) for each in candidates.values()]
        judged |= {one.candidate.code: one for one in journal.in_order(Finalist, verdicts)}
    best = sorted(judged.values(), key=lambda finalist: finalist.rank, reverse=True)
    return best[:wanted], len(judged)


def simplified(goal: Goal, trial: Trial, known: CodeSet, spent: tuple[int, ...] = ()) -> Candidate:
    """At its best period, and without the islands, holes and notches that do nothing.

    It never becomes a cell that is `known`, or `spent` on another design.
    """
    if trial.tuned_m != trial.candidate.period_m:
        tuned = attempt(goal, trial.candidate.replace(period_m=trial.tuned_m))
        trial = max(trial, tuned, key=lambda each: (each.complete, each.score))
    candidate, floor = trial.candidate, trial.score - _NOTHING
    fixed = Goal(goal.criteria, goal.at(candidate.period_m), goal.space)
    tried = {candidate.code, *spent}
    while True:
        codes = simpler(candidate.code, goal.space)
        allowed = (goal.shortest_period_m(codes) <= candidate.period_m) & ~known.holds(codes)
        for code in codes[allowed].tolist():
            if code in tried:
                continue
            tried.add(code)
            other = Candidate(code, candidate.period_m, Source.SEARCH)
            if (result := attempt(fixed, other, floor)).complete and result.score >= floor:
                candidate = other
                break
        else:
            return candidate


def _judged(goal: Goal, candidate: Candidate) -> Finalist:
    """After a miss, it is judged again if its verdict names a better period that is allowed."""
    codes = np.array([candidate.code], np.uint64)
    shortest_m, longest_m = goal.period_range_m
    shortest_m = max(shortest_m, goal.shortest_period_m(codes)[0])

    def at(period_m: float) -> Finalist:
        margins = judge(goal.design(candidate.code), goal.at(period_m), goal.criteria)
        return Finalist(candidate.replace(period_m=period_m), margins)

    first = at(candidate.period_m)
    better_m = first.margins.better_period_m
    if not better_m or not shortest_m <= better_m <= longest_m:
        return first
    best = max(first, at(better_m), key=lambda finalist: finalist.rank)
    return best.replace(margins=best.margins.replace(better_period_m=None))
