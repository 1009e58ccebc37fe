"""The condition of a generator that learns from curves: Γ in the bands that matter, else 0."""

import numpy as np
from numpy.typing import NDArray

from eesgen.generator.model import Floats
from eesgen.records.curve_table import REFERENCE_HZ
from eesgen.surrogate.circuit import Gammas, Reals

TARGET_HZ = REFERENCE_HZ[::2]


def as_condition(gammas: Gammas, matters: NDArray[np.bool_]) -> Floats:
    """Both (frequency, design), at `TARGET_HZ` -> (design, 2 · frequency)."""
    wanted = (gammas * matters).T
    return np.hstack([wanted.real, wanted.imag], dtype=np.float32)


def within(lowest_hz: Reals, highest_hz: Reals) -> NDArray[np.bool_]:
    """(band, design) edges -> (frequency, design): the points nearest to any part of a band."""
    reach_hz = (TARGET_HZ[1] - TARGET_HZ[0]) / 2
    grid_hz = TARGET_HZ[:, None, None]
    return np.asarray(
        ((lowest_hz - reach_hz <= grid_hz) & (grid_hz <= highest_hz + reach_hz)).any(1)
    )


def random_specs(random: np.random.Generator, count: int, known: NDArray[np.bool_]) -> Gammas:
    """(frequency, spec): the ideal Γ in two or three bands, centred on known frequencies.

    Stop and pass bands alternate. On thick layers a pass band needs a sheet that is not quite
    transparent, and over a ground plane any Γ may be the one, so some are turned.
    """
    shape = (3, 1, count)
    likings = known * np.minimum(TARGET_HZ, 20e9)
    centres_hz = np.sort(random.choice(TARGET_HZ, shape, p=likings / likings.sum()), axis=0)
    passes = (np.arange(3)[:, None, None] + random.integers(2, size=count)) % 2
    reach_hz = 0.3e9 + random.exponential(np.where(passes, 2e9, 1.2e9))
    # Two in three specs lose their first or last band.
    reach_hz[np.arange(3)[:, None, None] == random.choice([0, 2, 3], count)] = -np.inf
    turns = random.normal(0, np.where(passes, 1.0, 0.5)) * (random.random(shape) < 0.3)
    ideals = np.zeros((len(TARGET_HZ), count), np.complex64)
    in_bands = (2 * passes - 1) * np.exp(1j * turns)
    for centre, reach, ideal in zip(centres_hz, reach_hz, in_bands, strict=True):
        ideals = np.where(within(centre - reach, centre + reach) & known[:, None], ideal, ideals)
    return ideals.astype(np.complex64)
