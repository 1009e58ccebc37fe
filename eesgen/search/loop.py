"""The search: rounds of proposals and of changes to the best so far, until the budget is spent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, zip_longest

import numpy as np

from eesgen.batches.batch import Source
from eesgen.cells.space import CellSpace
from eesgen.sampling.code_set import CodeSet
from eesgen.sampling.moves import complexity, unlike_first, vary
from eesgen.search.effort import HOPELESS
from eesgen.search.goal import Goal
from eesgen.search.starts import Offer
from eesgen.search.trial import Candidate, Trial, attempt, most_solves
from eesgen.simulation.journal import Journal

# Rounds depend on the budget and not on the workers, so a seed always gives the same designs.
_ROUNDS, _LEAST_ROUND = 32, 16
_OPENING_SHARE, _LATER_PROPOSALS = 0.2, 0.25
_LEAST_PARENTS = 8
_CHILDREN_DRAWN = 24
_EMPTY_OFFERS = 12
# Of cells that do about equally well the simpler ranks higher, by this for a corner on every pixel.
_COMPLEXITY_PENALTY = 0.15


@dataclass
class Search:
    """`sources` are tiers, whose members take turns until they have nothing new that can be made.

    `best` holds each cell's best trial. `wanted` is how many good designs to keep alive.
    """

    goal: Goal
    sources: Sequence[Sequence[Iterator[Offer]]]
    known: CodeSet
    random: np.random.Generator
    wanted: int = 5
    solves: int = 0
    best: dict[int, Trial] = field(default_factory=dict)
    _taken: set[int] = field(default_factory=set)

    def rounds(self, journal: Journal, budget: int) -> Iterator[list[Trial]]:
        """Each round's trials. It stops early only if it runs out of cells."""
        proposals, cost = self.proposals(), most_solves(self.goal)
        while room := min(round_size(self.goal, budget), (budget - self.solves) // cost):
            elite = self._elite()
            candidates = [
                trial.candidate.replace(period_m=trial.tuned_m)
                for trial in elite
                if trial.tuned_m != trial.candidate.period_m
            ][: room // 2]
            if self.solves >= _OPENING_SHARE * budget:
                children = round((room - len(candidates)) * (1 - _LATER_PROPOSALS))
                candidates += islice(self._children(elite, children), children)
            candidates += islice(proposals, room - len(candidates))
            candidates += islice(self._children(elite, room), room - len(candidates))
            if not candidates:
                return
            floor = min((trial.predicted for trial in elite), default=HOPELESS)
            calls = [((one, floor), partial(attempt, self.goal, one, floor)) for one in candidates]
            trials = journal.in_order(Trial, calls)
            for trial in trials:
                self._record(trial)
            yield trials

    def proposals(self) -> Iterator[Candidate]:
        for tier in self.sources:
            yield from filter(None, chain.from_iterable(zip_longest(*map(self._until_dry, tier))))

    def _until_dry(self, offers: Iterator[Offer]) -> Iterator[Candidate]:
        empty = 0
        for offer in offers:
            empty += 1
            for candidate in self._admitted(offer):
                empty = 0
                yield candidate
            if empty == _EMPTY_OFFERS:
                return

    def _record(self, trial: Trial) -> None:
        self.solves += trial.solves
        earlier = self.best.get(trial.candidate.code)
        if earlier and (earlier.complete, earlier.score) >= (trial.complete, trial.score):
            trial = earlier.replace(tuned_m=earlier.candidate.period_m, predicted=earlier.score)
        self.best[trial.candidate.code] = trial

    def ranked(self) -> list[Trial]:
        """The best first. Complete trials lead, and of those the ones whose score is no miss."""
        trials, space = list(self.best.values()), self.goal.space
        corners = complexity(np.array(list(self.best), np.uint64), space) / space.size**2
        keys = [
            (trial.complete, trial.predicted >= 0, trial.predicted - _COMPLEXITY_PENALTY * share)
            for trial, share in zip(trials, corners.tolist(), strict=True)
        ]
        return [trials[row] for row in sorted(range(len(keys)), key=keys.__getitem__, reverse=True)]

    def _elite(self) -> list[Trial]:
        complete = [trial for trial in self.ranked() if trial.complete]
        return spread(complete, max(_LEAST_PARENTS, 2 * self.wanted), self.goal.space)

    def _children(self, elite: list[Trial], count: int) -> Iterator[Candidate]:
        if not elite:
            return
        goal, drawn = self.goal, _CHILDREN_DRAWN * count
        # The square favours the leaders.
        chosen = (len(elite) * self.random.random(drawn) ** 2).astype(np.intp)
        parents = np.array([trial.candidate.code for trial in elite], np.uint64)[chosen]
        codes = vary(self.random, parents, goal.space)
        codes = goal.rules.repair(self.random, codes)
        periods_m = np.array([trial.tuned_m for trial in elite])[chosen]
        yield from self._admitted(Offer(codes, periods_m, Source.SEARCH))

    def _admitted(self, offer: Offer) -> Iterator[Candidate]:
        allowed = self.goal.shortest_period_m(offer.codes) <= offer.periods_m
        allowed &= ~self.known.holds(offer.codes)
        codes, periods_m = offer.codes[allowed].tolist(), offer.periods_m[allowed].tolist()
        for code, period_m in zip(codes, periods_m, strict=True):
            if code not in self._taken:
                self._taken.add(code)
                yield Candidate(code, period_m, offer.source)


def round_size(goal: Goal, budget: int) -> int:
    """How many candidates are solved side by side."""
    return max(budget // _ROUNDS // most_solves(goal), _LEAST_ROUND)


def spread(ranked: Sequence[Trial], count: int, space: CellSpace) -> list[Trial]:
    """The first `count`, but near copies of an earlier one come only after all the others."""
    bits = space.bits(np.array([trial.candidate.code for trial in ranked], np.uint64))
    return [ranked[row] for row in unlike_first(bits, count, space.bit_count // 12)]
