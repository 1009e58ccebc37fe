"""What surrounds one sheet, and the circuit in which a forward model describes a cell there.

A cell is a few coupled currents. Their impedances are sums of the host's terms, with weights that
depend on the cell alone (docs/theory.md, eq. 33). So one set of weights gives the cell's Γ at any
period, on any layers, and in any ink.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eesgen.records.stack import NORMAL, Stack
from eesgen.surrogate.circuit import REFERENCE, EquivalentCircuit, Gammas, Reals
from eesgen.surrogate.modes import RINGS
from eesgen.surrogate.multimode import Surroundings

Weights = NDArray[np.float32]
"""(..., pair of currents, term)."""
Terms = NDArray[np.complex64]
"""(..., term, frequency)."""

CURRENTS = 6
PAIRS = np.tril_indices(CURRENTS)
KEPT_RINGS = np.array([0, 1, 2, 4, 6, 8])
RING_COUNT = len(KEPT_RINGS)
TERMS = 2 * RING_COUNT + 1
"""The current in each ring, the charge in each ring, and the sheet's own resistance."""
FEATURES = RING_COUNT + 6

# No resonance has a much higher Q than one over this, so no pivot is ever zero.
_DAMPING = 0.003
_STATIC_HZ = 4e9
# Cells times frequencies: few enough for the processor's cache.
_AT_ONCE = 6000


@dataclass(frozen=True)
class Host:
    """A single `stack` at this period, lit at the normal."""

    stack: Stack
    period_m: float

    @cached_property
    def circuit(self) -> EquivalentCircuit:
        """Without the ink, which the terms hold."""
        perfect = self.stack.sheet.replace(resistance_ohm=0.0)
        return EquivalentCircuit(self.stack.with_sheet(perfect), self.period_m)

    def terms(self, frequency_hz: Reals) -> Terms:
        """Scaled so that they are alike in all hosts."""
        around = Surroundings(self.stack, self.period_m, tuple(frequency_hz), (NORMAL,))
        chosen = np.r_[KEPT_RINGS, len(RINGS) + KEPT_RINGS, -1]
        lengths = np.r_[np.tile(4 * np.pi * RINGS[KEPT_RINGS], 2), 1]
        terms = (around.terms[0, 0][:, chosen] * lengths / self.circuit.impedance).T
        return np.asarray(terms + _DAMPING * abs(terms), np.complex64)

    @cached_property
    def features(self) -> NDArray[np.float32]:
        """(feature,): how it differs from the reference, beyond a scale of the frequency."""
        static = self.terms(np.array([_STATIC_HZ / self.circuit.scale]))[:, 0]
        losses, reactances = static.real, static.imag
        usual = _REFERENCE_HOST.terms(np.array([_STATIC_HZ]))[:-1, 0].imag
        rings = np.log(abs(reactances[:-1] / usual))
        loss_tangent = (losses / abs(reactances).clip(1e-9))[-2]
        index = self.circuit.scale * REFERENCE.period_m / self.period_m
        ink = np.log1p(losses[-1] * np.array([10, 1000])) / (1, 4)
        shapes = 3 * np.r_[rings[[0, 3]], rings[RING_COUNT:], np.log(index)]
        return np.hstack([shapes, 30 * loss_tangent, ink], dtype=np.float32)


_REFERENCE_HOST = Host(REFERENCE.stack, REFERENCE.period_m)


def gammas_in(weights: Weights, terms: Terms) -> Gammas:
    """(..., frequency): Γ of each cell. Any leading axes of the terms are those of the weights."""
    *groups, _, frequencies = terms.shape
    flat = weights.reshape(*groups, -1, *weights.shape[-2:])
    parts = np.array_split(flat, flat[..., 0, 0].size * frequencies // _AT_ONCE + 1, axis=-3)
    z = np.concatenate([_impedances(part, terms) for part in parts], axis=-2)
    return np.asarray(1 - 1 / (z + 0.5), np.complex64).reshape(*weights.shape[:-2], frequencies)


def _impedances(weights: Weights, terms: Terms) -> Gammas:
    """Only the first current has a mean, so the others are eliminated, from the last."""
    as_reals = np.ascontiguousarray(terms).view(np.float32)
    by_pair = (np.moveaxis(weights, -2, 0) @ as_reals).view(np.complex64)
    rows = np.split(by_pair, np.arange(1, CURRENTS).cumsum())
    while len(rows) > 1:
        last = rows.pop()
        for row, ratio in zip(rows, last[:-1] * (1 / last[-1]), strict=True):
            row -= ratio * last[: len(row)]
    return np.asarray(rows[0][0])
