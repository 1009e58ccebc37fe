"""Rounds in which drafts are explored, the best of them corrected, and the best of those judged."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from eesgen.search.effort import HOPELESS, Effort
from eesgen.simulation.journal import Journal
from eesgen.synthesis.brief import Brief, Draft
from eesgen.synthesis.correction import solves_of
from eesgen.synthesis.proposals import Proposer
from eesgen.synthesis.suggestions import Suggesters
from eesgen.synthesis.tasks import Judged, Rated, correct, explore, verdict

# Rounds don't depend on the workers, so a seed always gives the same designs.
_EXPLORED, _FRESH_SHARE, _CORRECTED = 8, 0.4, 2
_PARENTS, _LEADERS = 10, 3
# Of drafts that do about equally well the simpler ranks higher, by this for each row and column.
_COMPLEXITY_PENALTY = 0.006
# A draft may gain this much once it is corrected.
_HOPE = 0.05
# Once the circuit is out by this much, the solver looks at every hopeful draft.
_MISLED = 0.3
# While all drafts miss by more, they are corrected in one round of so many.
_PATIENCE = 4
_TURNS = 3


def round_size(brief: Brief) -> int:
    """How many drafts are explored side by side."""
    return _EXPLORED // 2 if brief.is_costly else _EXPLORED


def rounds_cost(brief: Brief) -> int:
    """Each round takes at least this much of the budget."""
    return 8 * solves_of(brief)


@dataclass(eq=False)
class Entry:
    """`handicap` is what the solver took from the circuit's score, or else from the parent's."""

    draft: Draft
    by_circuit: float
    handicap: float = 0.0
    corrections: int = 0
    is_judged: bool = False

    @property
    def is_corrected(self) -> bool:
        return self.corrections > 0

    @property
    def score(self) -> float:
        return self.by_circuit - self.handicap

    @property
    def merit(self) -> float:
        lines = np.mean([cell.lines for cell in self.draft.cells])
        return self.score - _COMPLEXITY_PENALTY * float(lines)

    def resembles(self, other: "Entry") -> bool:
        is_as_good = abs(self.by_circuit - other.by_circuit) < _HOPE / 2
        return is_as_good and np.allclose(self.draft.sizes, other.draft.sizes, rtol=0.15, atol=0)


@dataclass
class Synthesis:
    """`judged` holds the best verdict on each kind of draft."""

    brief: Brief
    effort: Effort
    suggesters: Suggesters
    solves: int = 0
    entries: list[Entry] = field(default_factory=list)
    judged: dict[Hashable, Judged] = field(default_factory=dict)
    _tasks: int = 0

    @property
    def lacking(self) -> int:
        return max(self.effort.wanted - sum(each.rank.is_met for each in self.judged.values()), 0)

    def run(self, journal: Journal) -> None:
        """Until enough designs are met, or the budget is spent."""
        effort, spent, number = self.effort, 0, 0
        random = np.random.default_rng(effort.seed)
        effort.progress(0, effort.budget, "")
        while self.lacking and spent < effort.budget:
            before = self.solves
            self._explore(journal, random)
            self._correct(journal, is_due=number % _PATIENCE == 0)
            self._judge(journal, [each for each in self._unjudged() if each.score >= 0])
            spent, number = spent + max(self.solves - before, rounds_cost(self.brief)), number + 1
            best = max((each.score for each in self.entries if each.is_corrected), default=None)
            status = "" if best is None else f"best margin about {best:+.1f} dB"
            effort.progress(min(spent, effort.budget), effort.budget, status)
        if self.lacking:
            effort.progress(effort.budget, effort.budget, "checking the closest misses")
            self._correct(journal, is_due=True)
            self._judge(journal, self._unjudged(), spare=1)

    def finalists(self) -> list[Judged]:
        ranked = sorted(self.judged.values(), key=lambda each: each.rank, reverse=True)
        return ranked[: self.effort.wanted]

    def _explore(self, journal: Journal, random: np.random.Generator) -> None:
        elite, size = self._elite(), round_size(self.brief)
        fresh = round(_FRESH_SHARE * size)
        # The square favours the leaders.
        chosen = (len(elite) * random.random(size - fresh) ** 2).astype(int)
        parents = [None] * fresh + [elite[n] if elite else None for n in chosen]
        floor = min((each.score for each in elite[:_LEADERS]), default=None)
        corrected = (each.handicap for each in self.entries if each.is_corrected)
        usual = max(min(corrected, default=0.0), 0.0)
        looks = usual > _MISLED
        calls = [self._call(explore, p.draft if p else None, floor, looks) for p in parents]
        for parent, rated in zip(parents, journal.in_order(Rated, calls), strict=True):
            self.solves += rated.solves
            inherited = parent.handicap if parent else usual
            if rated.draft and rated.score > HOPELESS:
                handicap = inherited if rated.handicap is None else rated.handicap
                self._enter(Entry(rated.draft, rated.score, handicap))

    def _correct(self, journal: Journal, is_due: bool) -> None:
        scores = [each.score for each in self._ranked() if each.is_corrected]
        floor = min([*scores, HOPELESS][: self.effort.wanted][-1], 0)
        among = self._elite() if self.effort.wanted == 1 else self._ranked()
        hopeful = [e for e in among if not e.is_corrected and e.score + _HOPE > floor]
        hopeful = [each for each in hopeful if is_due or each.score > -_MISLED]
        # The best near miss is often one more turn away.
        for best in [each for each in self._ranked() if each.is_corrected][:1]:
            if -_MISLED < best.score < 0 and best.corrections < _TURNS and not best.is_judged:
                hopeful.insert(0, best)
        chosen = hopeful[: max(_CORRECTED, min(self.lacking, _EXPLORED))]
        calls = [self._call(correct, entry.draft, floor) for entry in chosen]
        for entry, rated in zip(chosen, journal.in_order(Rated, calls), strict=True):
            self.solves += rated.solves
            self.entries.remove(entry)
            assert rated.draft
            handicap = entry.by_circuit - rated.score
            self._enter(Entry(rated.draft, entry.by_circuit, handicap, entry.corrections + 1))

    def _judge(self, journal: Journal, entries: list[Entry], spare: int = 0) -> None:
        chosen = entries[: self.lacking + spare]
        calls = [self._call(verdict, entry.draft) for entry in chosen]
        for entry, found in zip(chosen, journal.in_order(Judged, calls), strict=True):
            self.solves += found.solves
            entry.is_judged, kind = True, _kind(found.draft)
            if not found.rank.is_met:
                worst_db = max(found.rank.worst_db, HOPELESS)
                entry.handicap = entry.by_circuit - min(worst_db, entry.score)
            if not self._is_known(found.draft):
                self.judged[kind] = max(self.judged.get(kind, found), found, key=lambda j: j.rank)

    def _call(
        self, task: Callable[..., Any], *arguments: object
    ) -> tuple[object, Callable[[], Any]]:
        self._tasks += 1
        seed = self.effort.seed
        random = np.random.default_rng([seed, self._tasks])
        proposer = Proposer(self.brief, self.suggesters, seed, random)
        return (self._tasks, *arguments), partial(task, proposer, *arguments)

    def _enter(self, entry: Entry) -> None:
        """It must beat those of its kind; one that the solver has seen, by the circuit too."""
        kind = _kind(entry.draft)
        alike = [each for each in self.entries if _kind(each.draft) == kind]
        rivals = [each for each in alike if each.is_corrected == entry.is_corrected]
        seen = [
            each.by_circuit + _HOPE for each in alike if each not in rivals and each.is_corrected
        ]
        is_better = all(entry.score > each.score for each in rivals)
        if (
            is_better
            and all(entry.by_circuit > one for one in seen)
            and not self._is_known(entry.draft)
        ):
            self.entries = [*(each for each in self.entries if each not in rivals), entry]

    def _is_known(self, draft: Draft) -> bool:
        return any(design in self.effort.known for design in draft.patterns)

    def _ranked(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: entry.merit, reverse=True)

    def _elite(self) -> list[Entry]:
        """The best, but for those that only add a useless detail to a better one."""
        elite: list[Entry] = []
        for entry in self._ranked():
            if len(elite) < _PARENTS and not any(map(entry.resembles, elite)):
                elite.append(entry)
        return elite

    def _unjudged(self) -> list[Entry]:
        """The corrected ones, but for those of a kind that is met."""
        met = {kind for kind, each in self.judged.items() if each.rank.is_met}
        open_ones = (each for each in self._ranked() if each.is_corrected and not each.is_judged)
        return [each for each in open_ones if _kind(each.draft) not in met]


def _kind(draft: Draft) -> Hashable:
    """Drafts of one kind have the same pixels, from whichever mirror plane they are counted."""
    is_movable = draft.cells[0].is_quadrant and bool(draft.cells[0].widths)
    return min(
        tuple(tuple(row[::across] for row in cell.rows[::down]) for cell in draft.cells)
        for down, across in product((1, -1) if is_movable else (1,), repeat=2)
    )
