"""What every search is given beside its goal, how it weighs margins, and what it finds."""

from dataclasses import dataclass

from eesgen.batches.batch import Batch
from eesgen.generator.model import Generator
from eesgen.options import Progress
from eesgen.records.spec import Requirement
from eesgen.records.verdict import Margins
from eesgen.sampling.known import Known

HOPELESS = -1e6
"""The score of what can't be solved."""


def weight(requirement: Requirement) -> float:
    """On its margin, in a score. A shift of the curve costs about four times the decibels in a null
    that it costs in a pass band."""
    return 0.25 if requirement.quantity.is_upper_bound else 1.0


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
