"""Where a search's starting points come from: the table, a generator, or random bits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Source
from eesgen.cells.space import Codes
from eesgen.generator.model import Generator
from eesgen.sampling.manufacture import coarsened, without_contacts
from eesgen.sampling.moves import unlike_first
from eesgen.search.goal import Goal
from eesgen.search.ranking import Estimates, Table, covered_periods, host_of, widened
from eesgen.surrogate.drawing import draw_for
from eesgen.surrogate.targets import Target

RANKED_DRAWS, KEPT = 8192, 256

_DRAWS, _LATER_PERIODS, _AMONG = 512, 8, 1500
_RANDOM_PERIOD_STEP = 0.1


@dataclass(frozen=True)
class Offer:
    """(design,) cells and periods that have yet to pass the rules and the test of novelty."""

    codes: Codes
    periods_m: NDArray[np.float64]
    source: Source


def table_offers(goal: Goal) -> Iterator[Offer]:
    """Every cell of the goal's size that can be made, the most promising first."""
    library = Table.shipped(goal.space)
    for rows, periods_m in library.ranked(goal):
        yield Offer(library.codes[rows], periods_m, Source.LIST)


def generator_offers(
    goal: Goal, generator: Generator, random: np.random.Generator
) -> Iterator[Offer]:
    """The best of its draws by the forward model, each at its best period, without end.

    It is asked at periods across the range, and then at those that did best.
    """
    periods_m, is_exact = covered_periods(goal)[::2], not (goal.steepest or goal.groups)
    among = KEPT if is_exact else _AMONG
    while True:
        count, targets = RANKED_DRAWS // len(periods_m), (_target(goal, one) for one in periods_m)
        drawn = [draw_for(generator, target, random, count, ranked=True) for target in targets]
        codes = np.unique(np.concatenate(drawn))
        if goal.space.corners == "joined":
            # The forward model takes every contact for open.
            codes = without_contacts(random, codes, goal.space)
        codes = goal.rules.repair(random, codes)
        codes = codes[goal.shortest_period_m(codes) <= goal.period_range_m[1]]
        chunks = Estimates.of(goal.space, codes).ranked(goal) if len(codes) else ()
        best = list(islice((pair for chunk in chunks for pair in zip(*chunk, strict=True)), among))
        if not best:
            return
        rows, best_m = map(np.array, zip(*best, strict=True))
        if not is_exact:
            # The model sees no tilt or etch, and what those spoil, they spoil for a whole family.
            kept = unlike_first(goal.space.bits(codes[rows]), KEPT, goal.space.bit_count // 6)
            rows, best_m = rows[kept], best_m[kept]
        yield Offer(codes[rows], best_m, Source.GENERATOR)
        periods_m = np.unique(random.choice(best_m, _LATER_PERIODS))


def _target(goal: Goal, period_m: float) -> Target:
    return Target.of_limits(host_of(goal.setup.stack, period_m), widened(goal, period_m), axes=1)


def random_offers(goal: Goal, random: np.random.Generator, coarse: bool = False) -> Iterator[Offer]:
    """Without end. Coarse cells serve where a pixel is finer than the smallest feature."""
    periods_m = goal.periods_m(_RANDOM_PERIOD_STEP)
    while True:
        codes = goal.space.random(random, _DRAWS)
        codes = coarsened(random, codes, goal.space) if coarse else codes
        codes = goal.rules.repair(random, codes)
        # Few random cells resonate at the shorter half of the periods.
        chosen_m = random.choice(periods_m[: len(periods_m) // 2 + 1], _DRAWS)
        yield Offer(codes, chosen_m, Source.UNIFORM)
