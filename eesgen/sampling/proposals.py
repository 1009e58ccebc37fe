"""Where candidate designs come from: a generator, or random bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.octant import Codes
from eesgen.cells.space import uniform_codes
from eesgen.generator.model import Generator, logits_to_codes


@dataclass(frozen=True)
class Proposals:
    """(design,) each. `asked` is the class that a conditional generator was asked for."""

    codes: Codes
    symmetric: NDArray[np.bool_]
    asked: NDArray[np.uint8] | None = None


Proposer = Callable[[np.random.Generator, int], Proposals]


def uniform_proposer(size: int) -> Proposer:
    return lambda random, count: Proposals(
        uniform_codes(random, count, size), np.ones(count, np.bool_)
    )


def generator_proposer(generator: Generator, classes: Sequence[int]) -> Proposer:
    """Asks a conditional generator for each of `classes` in turn."""

    def propose(random: np.random.Generator, count: int) -> Proposals:
        asked = np.array(classes, np.uint8)[np.arange(count) % len(classes)] if classes else None
        logits = generator.draw(random, count, generator.one_hot(asked))
        return Proposals(*logits_to_codes(logits, generator.metadata), asked)

    return propose
