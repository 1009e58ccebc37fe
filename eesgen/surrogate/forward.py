"""The forward model: a pixel cell as a few currents, from one small solve on its own pixels.

Their weights serve in any `Host`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.space import CellSpace, Codes
from eesgen.solver.solve import numerics
from eesgen.surrogate.circuit import Reals
from eesgen.surrogate.host import CURRENTS, KEPT_RINGS, PAIRS, TERMS, Weights
from eesgen.surrogate.modes import KAPPA, RINGS, hats, krylov_currents, rooftops_of

_CELLS_AT_ONCE = 128
# A cell with less of a mean current than this, squared, is as good as transparent.
_DARKEST = 1e-9


class _Rooftops(NamedTuple):
    """`terms` is (term, rooftop, rooftop), scaled as the host's are."""

    terms: NDArray[np.float32]
    inductive: Reals
    whole: Reals
    means: Reals
    pixels: NDArray[np.float32]


def axes_of(space: CellSpace) -> int:
    """With square symmetry a field along y does the same as one along x."""
    return 1 if space.symmetry == "square" else 2


def cell_weights(codes: Codes, space: CellSpace) -> Weights:
    """(cell, axis, pair, term). A field along y sees a cell as one along x sees its transpose."""
    quadrants = space.quadrants(codes)
    seen = np.stack([quadrants, quadrants.mT][: axes_of(space)], axis=1)
    flat = seen.reshape(-1, space.bit_of_quadrant.size)
    with numerics():
        parts = np.array_split(flat, len(flat) // _CELLS_AT_ONCE + 1)
        found = [_weights(part, _rooftops(space.size)) for part in parts]
    return np.concatenate(found).reshape(*seen.shape[:2], len(PAIRS[0]), TERMS)


def _weights(metal: NDArray[np.uint8], rooftops: _Rooftops) -> Weights:
    currents = np.zeros((len(metal), CURRENTS, len(rooftops.means)))
    for found, gaps in zip(currents, (1 - metal) @ rooftops.pixels.T, strict=True):
        kept = np.flatnonzero(gaps == 0)
        places = kept[:, None] * len(gaps) + kept
        whole, inductive = rooftops.whole.take(places), rooftops.inductive.take(places)
        found[:, kept] = krylov_currents(whole, inductive, rooftops.means[kept, None], CURRENTS).T
    means, narrow = currents[:, 0] @ rooftops.means, currents.astype(np.float32)
    fields = narrow.reshape(-1, narrow.shape[2]) @ rooftops.terms
    products = fields.reshape(TERMS, *narrow.shape) @ narrow.mT
    # A cell with too few rooftops has empty currents, which must carry nothing.
    products += 1e-6 * np.eye(CURRENTS, dtype=np.float32)
    weights = np.moveaxis(products[..., PAIRS[0], PAIRS[1]], 0, -1)
    return np.asarray(weights / (means**2 + _DARKEST)[:, None, None], np.float32)


@cache
def _rooftops(size: int) -> _Rooftops:
    weights, means, pixels = rooftops_of(size)
    shares = hats(np.log(RINGS), np.log(RINGS[KEPT_RINGS])) / (4 * np.pi * RINGS)
    current, charge = (np.tensordot(shares, part, 1) for part in np.split(weights[:-1], 2))
    # The even current on a solid sheet stores no energy, and would make the matrix singular.
    inductive = KAPPA * current.sum(axis=0) + 1e-6 * np.outer(means, means)
    return _Rooftops(
        np.concatenate([current, charge, weights[-1:]], dtype=np.float32),
        inductive,
        inductive + charge.sum(axis=0) / KAPPA,
        means,
        pixels.reshape(len(pixels), -1).astype(np.float32),
    )
