"""The standard training set of each size."""

from pathlib import Path

import numpy as np

from eesgen.cells.classes import classify_codes
from eesgen.cells.space import CellSpace, Codes
from eesgen.evaluation.protocols import rule_classes
from eesgen.files import DATA
from eesgen.sampling.code_set import CodeSet
from eesgen.sampling.sampler import Sampler, uniform_proposer

_CELLS = 100_000
_SEED = 0


def standard_file(size: int) -> Path:
    return DATA / f"ees{size}.npz"


def standard_codes(space: CellSpace) -> Codes:
    """The shipped set for 9 and 19; for other cells, one built in the same way."""
    if not (space.is_octant and space.corners == "open" and standard_file(space.size).exists()):
        return build_standard_codes(space)
    with np.load(standard_file(space.size)) as stored:
        return np.asarray(stored["codes"], np.uint64)


def build_standard_codes(space: CellSpace) -> Codes:
    """The whole space if it can be listed; otherwise distinct random cells, as many of each class.

    With no symmetry they are of any class, as the rarest would take too long to find.
    """
    if space.can_be_listed:
        return space.all()
    random, classes = np.random.default_rng(_SEED), len(rule_classes(space))
    if space.symmetry == "none":
        return np.unique(space.random(random, _CELLS))
    parts = [uniform_of_class(random, _CELLS // classes, space, one) for one in range(classes)]
    return np.sort(np.concatenate(parts))


def uniform_of_class(
    random: np.random.Generator, count: int, space: CellSpace, wanted: int
) -> Codes:
    """Up to `count` distinct cells, drawn evenly from a class."""
    checks = {"wrong class": lambda codes: classify_codes(codes, space) == wanted}
    sampler = Sampler(space, uniform_proposer(space), checks, CodeSet())
    return np.concatenate([found.codes for found in sampler.find(count, random)])
