"""The multimode circuit: a stack's response from a few currents on each sheet (eq. 31).

The sheets couple through their near fields too. With the modes for a tilted wave, the lowest
orders lean with it; else only the incident order does.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from eesgen.records.stack import Incidence, Stack
from eesgen.solver.layers import thin_ladder, wavenumber
from eesgen.solver.metal import gaps_m, slab_impedances, thick_impedances
from eesgen.surrogate.modes import (
    LOW_ORDERS,
    RINGS,
    Modes,
    Reals,
    low_ring_shares,
    mutual_weights,
    tilt_weights,
)

Values = NDArray[np.complex128]

# Shares of the period. Sheets farther apart couple through the wave alone, or the low orders.
_NEAR, _CLOSE = 0.65, 0.2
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
        impedances: Values = np.tensordot(self.terms[sheet, sheet], weights, (1, 2))
        return _admittances(impedances, means).transpose(2, 3, 0, 1)

    def _admittance(self, sheets: Sequence[Modes]) -> Values:
        """(angle or 1, frequency, 2·sheet, 2·sheet): the mean currents that unit fields drive."""
        count, (sectors, currents, _) = len(sheets), sheets[0].means.shape
        impedances = np.zeros((sectors, len(self._k0), count, currents, count, currents), complex)
        means = np.zeros((sectors, count, currents, count, 2))
        for number, modes in enumerate(sheets):
            impedances[:, :, number, :, number] = self._block(number, number, modes.weights)
            means[:, number, :, number] = modes.means
        for first, second in self._close_pairs if sectors == 4 else self._near_pairs:
            block = self._block(first, second, _mutual_weights(sheets[first], sheets[second]))
            impedances[:, :, first, :, second], impedances[:, :, second, :, first] = block, block.mT
        size = count * currents
        by_sector = impedances.reshape(sectors, -1, size, size).swapaxes(0, 1)
        drives = means.reshape(sectors, size, -1)
        if sectors < 4:
            return _admittances(by_sector, drives)[None]
        return np.array(
            [self._tilted(sheets, angle, by_sector, drives) for angle in self._incidences]
        )

    def _tilted(
        self, sheets: Sequence[Modes], angle: Incidence, by_sector: Values, means: Reals
    ) -> Values:
        """The low orders lean with the wave, and so couple the sectors."""
        (points, sectors, size, _), count = by_sector.shape, len(sheets)
        impedances = np.zeros((points, *(sectors, count, size // count) * 2), complex)
        for first, second in product(range(count), repeat=2):
            if abs(first - second) < 2 or (first, second) in self._in_rings:
                block = _leaning_block(self, angle, first, second, sheets[first], sheets[second])
                impedances[:, :, first, :, :, second] = block
        whole = impedances.reshape(points, sectors, size, sectors, size)
        for sector in range(sectors):
            whole[:, sector, :, sector] += by_sector[:, sector]
        flat = whole.reshape(points, 1, sectors * size, -1)
        return _admittances(flat, means.reshape(1, sectors * size, -1))

    def leaning_block(
        self, angle: Incidence, first: int, second: int, tested: Modes, source: Modes
    ) -> Values:
        """(frequency, sector, current, sector, current): what the tilt adds between two sheets."""
        kernels = _leaning_kernels(self, angle)[first, second]
        ours, theirs = (each.spectra.reshape(-1, len(LOW_ORDERS), 2) for each in (tested, source))
        fields = (kernels @ theirs.transpose(1, 2, 0)).reshape(len(kernels), -1, len(theirs))
        block = ours.conj().reshape(len(ours), -1) @ fields
        if (first, second) in self._in_rings:
            # The charge is ∇·J − j·kt·J, where the mesh's rows run down.
            tilt = np.outer(self._k0 * self._period_m, angle.tilt) * (1, -1)
            shares = np.column_stack([-1j * tilt, np.ones(len(tilt))])
            of_charge = self.terms[first, second, :, len(RINGS) : -1]
            factors = np.einsum("fa,fb,fr->fabr", shares.conj(), shares, of_charge)
            weights = _tilt_weights(tested, source).reshape(factors[0].size, -1)
            block += (factors.reshape(len(tilt), -1) @ weights).reshape(block.shape)
        return np.asarray(block.reshape(-1, *tested.means.shape[:2] * 2))

    def leaning_kernels(self, angle: Incidence) -> Values:
        """(sheet, sheet, frequency, order, axis, axis): less what the rings give (eq. 32)."""
        leaning = 2 * np.pi * LOW_ORDERS + np.outer(self._k0 * self._period_m, angle.tilt)[:, None]
        squares = (leaning**2).sum(axis=-1)
        # The incident order is the network's, so any value will do here.
        squares[:, len(LOW_ORDERS) // 2] = 1e6
        te, tm = thick_impedances(self._stack, 1j * self._k0[:, None], squares / self._period_m**2)
        rings = self.terms[..., :-1].reshape(*te.shape[:3], 2, -1) @ low_ring_shares()
        for pair in set(np.ndindex(te.shape[:2])) - self._in_rings:
            rings[pair] = 0
        of_current, of_charge = te - rings[..., 0, :], (tm - te) / squares - rings[..., 1, :]
        along = leaning[..., None] * leaning[..., None, :]
        kernels = of_current[..., None, None] * np.eye(2) + of_charge[..., None, None] * along
        kernels[..., len(LOW_ORDERS) // 2, :, :] = 0
        return np.asarray(kernels)

    def _block(self, first: int, second: int, weights: Reals) -> Values:
        flat = self.terms[first, second] @ weights.reshape(*weights.shape[:2], -1)
        return np.asarray(flat.reshape(len(weights), -1, *weights.shape[2:]))

    @cached_property
    def terms(self) -> Values:
        """(sheet, sheet, frequency, term): the impedances that go with `Modes.weights`."""
        s, lengths = 1j * self._k0[:, None], 2 * np.pi * RINGS
        te, tm = thick_impedances(self._stack, s, (lengths / self._period_m) ** 2)
        own = np.zeros((*te.shape[:3], 1), complex)
        for number, sheet in enumerate(self._stack.sheets):
            own[number, number] = slab_impedances(sheet, s).total
        return np.concatenate([te, (tm - te) / lengths**2, own], axis=-1)

    @cached_property
    def _near_pairs(self) -> list[tuple[int, int]]:
        return self._pairs_within(_NEAR)

    @cached_property
    def _close_pairs(self) -> list[tuple[int, int]]:
        return self._pairs_within(_CLOSE)

    @cached_property
    def _in_rings(self) -> set[tuple[int, int]]:
        """Under a tilt, the pairs whose high orders count, both ways; and each sheet alone."""
        alone = ((sheet, sheet) for sheet in range(len(self._stack.sheets)))
        return {*alone, *self._close_pairs, *(pair[::-1] for pair in self._close_pairs)}

    def _pairs_within(self, share: float) -> list[tuple[int, int]]:
        depths_m = np.cumsum([0, *gaps_m(self._stack)])
        pairs = combinations(range(len(depths_m)), 2)
        return [(a, b) for a, b in pairs if depths_m[b] - depths_m[a] < share * self._period_m]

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
_tilt_weights = lru_cache(maxsize=32)(tilt_weights)
_leaning_block = lru_cache(maxsize=64)(Surroundings.leaning_block)
_leaning_kernels = lru_cache(maxsize=16)(Surroundings.leaning_kernels)


def _admittances(impedances: Values, means: Reals) -> Values:
    """Σ over sectors of Mᵀ·Z⁻¹·M, from (..., sector, current, current or axis)."""
    leaky = impedances + _LEAK * np.eye(impedances.shape[-1])
    admittances = (means.mT @ np.linalg.solve(leaky, means)).sum(axis=-3)
    if not means[..., 1::2].any():
        # Square symmetry: a field along y does the same as one along x.
        admittances[..., 1::2, 1::2] = admittances[..., ::2, ::2]
    return np.asarray(admittances)
