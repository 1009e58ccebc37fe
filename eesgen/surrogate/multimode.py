"""The multimode circuit: a stack's response from a few currents on each sheet (eq. 41).

The sheets couple through their near fields too. Only the incident order leans with the angle.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from eesgen.records.stack import Incidence, Stack
from eesgen.solver.layers import thin_ladder, wavenumber
from eesgen.solver.metal import slab_impedances, thick_impedances
from eesgen.surrogate.modes import RINGS, Modes, Reals, mutual_weights

Values = NDArray[np.complex128]

# Sheets that are farther apart than this share of the period couple through the wave alone.
_NEAR = 0.5
# It keeps a current that a coarse mesh lacks from making the matrix singular.
_LEAK = 1e-12


class Surroundings:
    """All that the sheets' currents see: the stack at one period, frequencies and angles."""

    def __init__(
        self,
        stack: Stack,
        period_m: float,
        frequency_hz: tuple[float, ...],
        incidences: tuple[Incidence, ...],
    ) -> None:
        self._stack, self._period_m, self._incidences = stack, period_m, incidences
        self._k0 = wavenumber(np.array(frequency_hz))

    def response(self, sheets: Sequence[Modes]) -> Values:
        """S as (angle, frequency, out, in)."""
        admittance = self._admittance(sheets)
        bare, coupling, impedances = self._network
        loaded = np.eye(admittance.shape[-1]) + impedances @ admittance
        return np.asarray(bare - coupling @ admittance @ np.linalg.solve(loaded, coupling.mT) / 2)

    def shunts(self, sheet: int, weights: Reals, means: Reals) -> Values:
        """(axis, axis, frequency, cell): the admittances of many cells in this place, each alone.

        `weights` and `means` are those of `Modes`, stacked on a first axis.
        """
        impedances: Values = np.tensordot(self._terms[sheet, sheet], weights, (1, 2))
        return _admittances(impedances, means).transpose(2, 3, 0, 1)

    def _admittance(self, sheets: Sequence[Modes]) -> Values:
        """(frequency, 2·sheet, 2·sheet): the mean currents that unit fields drive."""
        count, (sectors, currents, _) = len(sheets), sheets[0].means.shape
        impedances = np.zeros((sectors, len(self._k0), count, currents, count, currents), complex)
        means = np.zeros((sectors, count, currents, count, 2))
        for number, modes in enumerate(sheets):
            impedances[:, :, number, :, number] = self._block(number, number, modes.weights)
            means[:, number, :, number] = modes.means
        for first, second in self._near_pairs:
            block = self._block(first, second, _mutual_weights(sheets[first], sheets[second]))
            impedances[:, :, first, :, second], impedances[:, :, second, :, first] = block, block.mT
        size = count * currents
        by_frequency = impedances.reshape(sectors, -1, size, size).swapaxes(0, 1)
        return _admittances(by_frequency, means.reshape(sectors, size, -1))

    def _block(self, first: int, second: int, weights: Reals) -> Values:
        flat = self._terms[first, second] @ weights.reshape(*weights.shape[:2], -1)
        return np.asarray(flat.reshape(len(weights), -1, *weights.shape[2:]))

    @cached_property
    def _terms(self) -> Values:
        """(sheet, sheet, frequency, term): the impedances that go with `Modes.weights`."""
        s, lengths = 1j * self._k0[:, None], 2 * np.pi * RINGS
        te, tm = thick_impedances(self._stack, s, (lengths / self._period_m) ** 2)
        own = np.zeros((*te.shape[:3], 1), complex)
        for number, sheet in enumerate(self._stack.sheets):
            own[number, number] = slab_impedances(sheet, s).total
        return np.concatenate([te, (tm - te) / lengths**2, own], axis=-1)

    @cached_property
    def _near_pairs(self) -> list[tuple[int, int]]:
        first_ring = abs(self._terms[..., -1, len(RINGS)])
        return [
            (a, b)
            for a, b in combinations(range(len(first_ring)), 2)
            if first_ring[a, b] > np.exp(-2 * np.pi * _NEAR) * first_ring[a, a] / 4
        ]

    @cached_property
    def _network(self) -> tuple[Values, Values, Values]:
        """By (angle, frequency): S of the bare stack, the fields (port, 2·sheet) that each port
        puts on the sheets, and the impedances between their mean currents."""
        thetas, phis = np.radians([(i.theta_deg, i.phi_deg) for i in self._incidences]).T
        shape, count = (len(thetas), len(self._k0)), len(self._stack.sheets)
        k0 = np.broadcast_to(self._k0, shape)
        ladder = thin_ladder(
            self._stack, 1j * k0.ravel(), (k0 * np.sin(thetas)[:, None]).ravel() ** 2
        )
        s, fields = ladder.scattering()
        bare = np.zeros((k0.size, 4, 4), complex)
        bare[:, :2, :2], bare[:, 2:, 2:] = s
        # (polarisation, point, axis)
        along = np.array([[-np.sin(phis), np.cos(phis)], [np.cos(phis), np.sin(phis)]])
        along = along.mT.repeat(shape[1], axis=1)
        coupling = (fields[..., None] * along[:, :, None, None]).swapaxes(0, 1)
        projectors = (along[..., None] * along[..., None, :])[:, :, None, :, None]
        between = ladder.impedances().transpose(0, 3, 1, 2)[:, :, :, None, :, None]
        return (
            bare.reshape(*shape, 4, 4),
            coupling.reshape(*shape, 4, -1),
            (between * projectors).sum(axis=0).reshape(*shape, 2 * count, -1),
        )


surroundings = lru_cache(maxsize=64)(Surroundings)
_mutual_weights = lru_cache(maxsize=64)(mutual_weights)


def _admittances(impedances: Values, means: Reals) -> Values:
    """Σ over sectors of Mᵀ·Z⁻¹·M, from (..., sector, current, current or axis)."""
    leaky = impedances + _LEAK * np.eye(impedances.shape[-1])
    admittances = (means.mT @ np.linalg.solve(leaky, means)).sum(axis=-3)
    if not means[..., 1::2].any():
        # Square symmetry: a field along y does the same as one along x.
        admittances[..., 1::2, 1::2] = admittances[..., ::2, ::2]
    return np.asarray(admittances)
