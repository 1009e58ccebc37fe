"""What every search is given beside its goal, how it weighs margins, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.errors import Unmet
from eesgen.generator.model import Generator
from eesgen.options import Progress
from eesgen.records.spec import Reals, Requirement
from eesgen.records.verdict import Margins
from eesgen.sampling.known import Known

HOPELESS = -1e6
"""The score of what can't be solved."""


def weight(requirement: Requirement) -> float:
    """On its margin, in a score. A shift of the curve costs about four times the decibels in a null
    that it costs in a pass band."""
    return 0.25 if requirement.quantity.is_upper_bound else 1.0


def score(weighted: Sequence[Reals], shortfall_weight: float = 1.0) -> Reals:
    """(point, ...) for each band -> (...): what a search raises. It has the least margin's sign.

    The bands' mean shortfalls are added, to tell apart designs whose worst points are alike.
    """
    worst = np.min([margins.min(axis=0) for margins in weighted], axis=0)
    shortfall = np.sum([np.minimum(margins, 0).mean(axis=0) for margins in weighted], axis=0)
    return np.asarray(worst + shortfall_weight * shortfall)


class Rank(NamedTuple):
    """Of a design or a set, by its verdict. The best is the greatest."""

    is_met: bool
    worst_db: float

    @classmethod
    def of(cls, *states: Margins) -> Self:
        worst_db = min(min(each.band_margins_db, default=-np.inf) for each in states)
        return cls(all(each.is_met for each in states), worst_db)


def nothing_found() -> Unmet:
    return Unmet(
        "Found no cell that is new and can be made. "
        "Relax --min-feature or the other rules, or try --stretch or another --size."
    )


@dataclass(frozen=True)
class Effort:
    """It looks for `wanted` designs or sets, with a `budget` of solves."""

    wanted: int
    budget: int
    seed: int
    generator: Generator | None
    use_table: bool
    known: Known
    progress: Progress


@dataclass(frozen=True)
class Found:
    """The `batch` is ready to solve for its curves. `judged` is how many designs had a verdict."""

    batch: Batch
    margins: list[Margins]
    solves: int
    judged: int
