"""How far samples are from the data, and how many distinct ones a perfect sampler finds."""

import math

import numpy as np
from numpy.typing import ArrayLike


def kl_divergence(counts: ArrayLike, expected: ArrayLike) -> float:
    """KL(samples ‖ data) in nats, over classes or modes; NaN if nothing was counted."""
    found, wanted = np.asarray(counts, float), np.asarray(expected, float)
    if not found.sum():
        return math.nan
    seen = found > 0
    shares, wanted = found[seen] / found.sum(), wanted[seen] / wanted.sum()
    with np.errstate(divide="ignore"):
        return float(shares @ np.log(shares / wanted))


def expected_distinct(population: float, draws: float) -> float:
    """How many different items even draws with replacement find, on average."""
    if population <= 1:
        return population
    return -population * math.expm1(draws * math.log1p(-1 / population))
