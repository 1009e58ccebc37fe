"""Where a search's starting points come from: the table, a generator, or random bits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.octant import Codes
from eesgen.cells.space import uniform_codes
from eesgen.generator.model import Floats, Generator, logits_to_codes
from eesgen.records.batch import Source
from eesgen.records.curves import REFERENCE_HZ
from eesgen.sampling.mending import coarsened
from eesgen.sampling.sheets import Surroundings, resample
from eesgen.sampling.wishes import WISH_HZ, as_condition, within
from eesgen.search.goal import Goal
from eesgen.search.ranking import Library

_DRAWS = 512
_EXAMPLES = 48
_RANDOM_PERIOD_STEP = 0.1


@dataclass(frozen=True)
class Offer:
    """(design,) cells and periods that have yet to pass the rules and the test of novelty."""

    codes: Codes
    periods_m: NDArray[np.float64]
    source: Source


def table_offers(goal: Goal) -> Iterator[Offer]:
    """Every cell of the goal's size that can be made, the most promising first."""
    library = Library.shipped(goal.size, goal.corners)
    for rows, periods_m in library.ranked(goal):
        yield Offer(library.codes[rows], periods_m, Source.LIST)


def generator_offers(
    goal: Goal, generator: Generator, random: np.random.Generator
) -> Iterator[Offer]:
    """Without end, unless no cell of the table can be made."""
    conditions, periods_m = _wishes(goal, generator.metadata.corners != goal.corners)
    while len(periods_m):
        rows = random.integers(len(periods_m), size=_DRAWS)
        logits = generator.draw(random, _DRAWS, conditions[rows])
        if generator.metadata.corners != goal.corners:
            logits = -logits
        codes, symmetric = logits_to_codes(logits, generator.metadata)
        codes = goal.manufacture.mend(random, codes[symmetric], goal.size, goal.corners)
        yield Offer(codes, periods_m[rows[symmetric]], Source.GENERATOR)


def random_offers(goal: Goal, random: np.random.Generator, coarse: bool = False) -> Iterator[Offer]:
    """Without end. Coarse cells serve where a pixel is finer than the smallest feature."""
    periods_m = goal.periods_m(_RANDOM_PERIOD_STEP)
    while True:
        codes = uniform_codes(random, _DRAWS, goal.size)
        codes = coarsened(random, codes, goal.size) if coarse else codes
        codes = goal.manufacture.mend(random, codes, goal.size, goal.corners)
        # Few random cells resonate at the shorter half of the periods.
        chosen_m = random.choice(periods_m[: len(periods_m) // 2 + 1], _DRAWS)
        yield Offer(codes, chosen_m, Source.UNIFORM)


def _wishes(goal: Goal, dual: bool) -> tuple[Floats, NDArray[np.float64]]:
    """Conditions and their periods: the best sheets of the table, within the spec's bands.

    A spec gives limits, and a generator needs a response that some cell can have.
    """
    library = Library.shipped(9 if goal.size <= 9 else 19, goal.corners)
    best: list[tuple[int, float]] = []
    for piece in library.ranked(goal):
        best += zip(*piece, strict=True)
        if len(best) >= _EXAMPLES:
            break
    rows = np.array([row for row, _ in best[:_EXAMPLES]], np.intp)
    periods_m = np.array([period_m for _, period_m in best[:_EXAMPLES]])
    edges_hz = np.array([(band.lowest_hz, band.highest_hz) for band in goal.spec.bands]).T
    scales = [Surroundings(goal.stack, p).reference_hz(np.ones(1))[0] for p in periods_m]
    matters = within(*np.multiply.outer(edges_hz, scales).clip(WISH_HZ[0], WISH_HZ[-1]))
    sheets = resample(library.sheets[:, rows], REFERENCE_HZ, WISH_HZ)
    return as_condition(-sheets if dual else sheets, matters), periods_m
