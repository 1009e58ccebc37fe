"""Draws proposals and keeps those that pass every check and are novel."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.sameness import canonical
from eesgen.cells.space import CellSpace, Codes
from eesgen.generator.model import Generator, logits_to_codes
from eesgen.sampling.code_set import CodeSet, repeats
from eesgen.sampling.known import Known

Check = Callable[[Codes], NDArray[np.bool_]]
Rows = NDArray[np.intp]

# The rounds don't depend on how many designs are wanted, so a short run is a long one's start.
_FIRST_ROUND, _FULL_ROUND = 4096, 32768
# A source has run dry once a stretch of this many draws brings under one new design in 2,000.
DRY_STRETCH, _DRY_SHARE = 65536, 1 / 2000
# Where each design costs a solve, small rounds waste few, and a short stretch must do.
_SOLVED_ROUND, _SOLVED_STRETCH = 32, 4096


@dataclass(frozen=True)
class Proposals:
    """(design,) each. `asked` is the class that a conditional generator was asked for."""

    codes: Codes
    symmetric: NDArray[np.bool_]
    asked: NDArray[np.uint8] | None = None


Proposer = Callable[[np.random.Generator, int], Proposals]


def uniform_proposer(space: CellSpace) -> Proposer:
    return lambda random, count: Proposals(space.random(random, count), np.ones(count, np.bool_))


def generator_proposer(generator: Generator, classes: Sequence[int]) -> Proposer:
    """Asks a conditional generator for each of `classes` in turn."""

    def propose(random: np.random.Generator, count: int) -> Proposals:
        asked = np.array(classes, np.uint8)[np.arange(count) % len(classes)] if classes else None
        logits = generator.draw(random, count, generator.one_hot(asked))
        return Proposals(*logits_to_codes(logits, generator.metadata), asked)

    return propose


@dataclass(frozen=True)
class Found:
    codes: Codes
    asked: NDArray[np.uint8] | None
    from_list: bool


@dataclass
class Sampler:
    """`checks` maps a reason for rejection to the test that a design must pass.

    `may_list` lets the list of a small space supply what the proposer can't find. `solved_checks`
    are slow: they come last, and there is no list with them.
    """

    space: CellSpace
    propose: Proposer
    checks: dict[str, Check]
    known: Known | CodeSet
    may_list: bool = True
    solved_checks: dict[str, Check] = field(default_factory=dict)
    drawn: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    _delivered: CodeSet = field(default_factory=CodeSet)

    @cached_property
    def eligible(self) -> Codes | None:
        """Every design that passes the checks, known or not; None if they can't be listed."""
        if not self.space.can_be_listed or not self.may_list or self.solved_checks:
            return None
        every = self.space.all()
        codes: Codes = every[canonical(every, self.space) == every]
        for passes in self.checks.values():
            codes = codes[passes(codes)]
        return codes

    def find(self, wanted: int, random: np.random.Generator) -> Iterator[Found]:
        """Up to `wanted` designs, by rounds; fewer only if the proposer runs dry."""
        round_size, full_round, stretch = _FIRST_ROUND, _FULL_ROUND, DRY_STRETCH
        if self.solved_checks:
            round_size, full_round, stretch = _SOLVED_ROUND, _SOLVED_ROUND, _SOLVED_STRETCH
        stretch_drawn = stretch_found = 0
        # A round that went unused would change the order of the list.
        draws_ahead = not self.space.can_be_listed and not self.solved_checks
        ahead: Future[Proposals] | None = None
        with ThreadPoolExecutor(1) as pool:
            while wanted:
                proposals = ahead.result() if ahead else self.propose(random, round_size)
                stretch_drawn += round_size
                is_due = draws_ahead and wanted > round_size
                round_size = min(2 * round_size, full_round)
                # The next round is drawn while this one is screened and written.
                ahead = pool.submit(self.propose, random, round_size) if is_due else None
                found = self._screen(proposals, wanted)
                yield found
                wanted -= len(found.codes)
                stretch_found += len(found.codes)
                if stretch_drawn >= stretch:
                    if stretch_found < _DRY_SHARE * stretch_drawn:
                        break
                    stretch_drawn = stretch_found = 0
        if wanted and self.eligible is not None:
            taken = self.known.holds(self.eligible) | self._delivered.holds(self.eligible)
            yield Found(random.permutation(self.eligible[~taken])[:wanted], None, from_list=True)

    def _screen(self, proposals: Proposals, wanted: int) -> Found:
        kept = np.flatnonzero(proposals.symmetric)
        failed = {"asymmetric": np.flatnonzero(~proposals.symmetric)}

        def sift(kept: Rows, codes: Codes, tests: dict[str, Check]) -> Rows:
            for reason, passes in tests.items():
                passed = passes(codes[kept])
                failed[reason] = np.concatenate([failed.get(reason, kept[:0]), kept[~passed]])
                kept = kept[passed]
            return kept

        kept = sift(kept, proposals.codes, self.checks | {"known": self._is_unknown})
        designs = proposals.codes.copy()
        designs[kept] = canonical(designs[kept], self.space)
        kept = sift(kept, designs, {"duplicate": self._is_first})
        # Only as many are solved as may still be needed.
        kept, waiting = kept[:0], kept
        while len(waiting) and (lacking := wanted - len(kept)):
            due, waiting = waiting[:lacking], waiting[lacking:]
            kept = np.concatenate([kept, sift(due, proposals.codes, self.solved_checks)])
        # Draws after the last design that is needed count for nothing.
        used = int(kept[wanted - 1]) + 1 if len(kept) == wanted else len(proposals.codes)
        self.drawn += used
        self.rejected += Counter({why: int(np.sum(rows < used)) for why, rows in failed.items()})
        self._delivered.add(designs[kept])
        asked = None if proposals.asked is None else proposals.asked[kept]
        return Found(proposals.codes[kept], asked, from_list=False)

    def _is_unknown(self, codes: Codes) -> NDArray[np.bool_]:
        return ~self.known.holds(codes)

    def _is_first(self, designs: Codes) -> NDArray[np.bool_]:
        return ~(repeats(designs) | self._delivered.holds(designs))
