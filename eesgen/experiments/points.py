"""Two-dimensional data: the mixtures of the VARGAN paper, and MMCGAN's two sparse sets."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from eesgen.evaluation.divergence import kl_divergence
from eesgen.experiments.dataset import Dataset

Points = NDArray[np.floating]

_MANY, _FEW = 100_000, 200
_ROLL_SCALE, _ROLL_NOISE, _ROLL_SEGMENTS = 2 / 15, 0.25, 25


def score_points(
    samples: Any, centres: Points, mode_of_centre: NDArray[np.intp], sigma: float, shares: Points
) -> dict[str, float]:
    """A sample within 3σ of a centre is of high quality, and only such samples count for a mode."""
    distances, nearest = KDTree(centres).query(np.nan_to_num(np.asarray(samples), nan=1e9))
    good = distances < 3 * sigma
    counts = np.bincount(mode_of_centre[nearest[good]], minlength=len(shares))
    return {
        "modes": int(np.count_nonzero(counts)),
        "high quality": float(good.mean()),
        "KL": kl_divergence(counts, shares),
    }


def ring() -> Dataset:
    angles = 2 * np.pi * np.arange(1, 9) / 8
    return _mixture(np.stack([np.cos(angles), np.sin(angles)], 1), 0.01, _MANY)


def grid(side: int) -> Dataset:
    return _mixture(_lattice(-1 + 0.4 * np.arange(side)), 0.05, _MANY)


def sparse_grid() -> Dataset:
    return _mixture(_lattice(np.arange(-2, 3) / (2 * np.sqrt(2))), 3200**-0.5, _FEW)


def swiss_roll() -> Dataset:
    """scikit-learn's roll, seen along its axis. Its modes are equal steps of angle."""

    def spiral(along: Points) -> Points:
        angle = 1.5 * np.pi * (1 + 2 * along)
        return np.asarray(
            _ROLL_SCALE * angle[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1)
        )

    random = np.random.default_rng(0)
    sigma = _ROLL_NOISE * _ROLL_SCALE
    along, curve = random.random(_FEW), np.linspace(0, 1, 2000, endpoint=False)
    rows = spiral(along) + sigma * random.standard_normal((_FEW, 2))
    labels, segments = ((share * _ROLL_SEGMENTS).astype(np.intp) for share in (along, curve))
    return _dataset(rows, labels, spiral(curve), segments, sigma)


def _lattice(steps: Points) -> Points:
    return np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2)


def _mixture(centres: Points, sigma: float, count: int) -> Dataset:
    labels = np.arange(count) % len(centres)
    rows = centres[labels] + sigma * np.random.default_rng(0).standard_normal((count, 2))
    return _dataset(rows, labels, centres, np.arange(len(centres)), sigma)


def _dataset(
    rows: Points, labels: NDArray[np.intp], centres: Points, modes: NDArray[np.intp], sigma: float
) -> Dataset:
    shares = np.bincount(modes) / len(modes)
    score = partial(score_points, centres=centres, mode_of_centre=modes, sigma=sigma, shares=shares)
    return Dataset(rows.astype(np.float32), labels, tuple(map(str, range(len(shares)))), score)
