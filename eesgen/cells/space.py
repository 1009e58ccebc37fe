"""The search space of one size: listed whole where it is small, drawn from where it is not."""

import numpy as np

from eesgen.cells.octant import Codes, bit_count

# 11×11 has two million cells, and 13×13 has 268 million.
LARGEST_LISTED = 11


def space_size(size: int) -> int:
    return 1 << bit_count(size)


def all_codes(size: int) -> Codes:
    return np.arange(space_size(size), dtype=np.uint64)


def uniform_codes(random: np.random.Generator, count: int, size: int) -> Codes:
    return random.integers(space_size(size), size=count, dtype=np.uint64)
