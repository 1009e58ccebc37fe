"""The standard training set of each size."""

from pathlib import Path

import numpy as np

from eesgen.cells.classes import HP, LP, classify_codes
from eesgen.cells.octant import Codes
from eesgen.cells.space import LARGEST_LISTED, all_codes
from eesgen.records.shipped import DATA
from eesgen.sampling.code_set import CodeSet
from eesgen.sampling.proposals import uniform_proposer
from eesgen.sampling.sampler import Sampler

_PER_CLASS = 50_000
_SEED = 0


def standard_file(size: int) -> Path:
    return DATA / f"ees{size}.npz"


def standard_codes(size: int) -> Codes:
    """The shipped set for 9 and 19; for other sizes, one built in the same way."""
    if not standard_file(size).exists():
        return build_standard_codes(size)
    with np.load(standard_file(size)) as stored:
        return np.asarray(stored["codes"], np.uint64)


def build_standard_codes(size: int) -> Codes:
    """The whole space if it can be listed; otherwise distinct random cells, half of each class."""
    if size <= LARGEST_LISTED:
        return all_codes(size)
    random = np.random.default_rng(_SEED)
    halves = [uniform_of_class(random, _PER_CLASS, size, wanted) for wanted in (LP, HP)]
    return np.sort(np.concatenate(halves))


def uniform_of_class(random: np.random.Generator, count: int, size: int, wanted: int) -> Codes:
    """Up to `count` distinct cells, drawn evenly from a class."""
    checks = {"wrong class": lambda codes: classify_codes(codes, size) == wanted}
    sampler = Sampler(size, uniform_proposer(size), checks, CodeSet())
    return np.concatenate([found.codes for found in sampler.find(count, random)])
