"""A pattern as a shunt impedance, which carries its response to other periods and stacks.

The layers multiply all of a pattern's capacitances by about one effective permittivity, and a
ground plane its inductances by one effective permeability. That leaves a curve which depends on
the pattern alone: Γ = (2z − 1)/(2z + 1) for the scaled impedance z. It is −1 where the
pattern shorts the wave and +1 where it is transparent. This is an estimate, good for proposals.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eesgen.records.curve_table import REFERENCE_HZ, CurveTable
from eesgen.records.response import FREE_SPACE_OHM
from eesgen.records.stack import REFERENCE_PERIOD_M, REFERENCE_STACK, Stack
from eesgen.solver.layers import bare_stack, sheet_impedances, wavenumber
from eesgen.solver.metal import thick_impedances

Gammas = NDArray[np.complex64]
"""Γ by (frequency, design)."""
Reals = NDArray[np.float64]

# Lengths of the Floquet orders that hold a pattern's near field, fitted to the solver.
_ORDERS = np.array([1, 2**0.5, 2, 4, 8])
# Current keeps to part of the cell, so ink adds several times its sheet resistance.
_SQUARES = 6.0


@dataclass(frozen=True)
class EquivalentCircuit:
    """A shunt impedance in this stack at this period, at normal incidence."""

    stack: Stack
    period_m: float

    @property
    def scale(self) -> float:
        """What a pattern does here at f, it does on the reference stack at `scale` · f."""
        return self._electrical_m / REFERENCE._electrical_m

    def waves(self, gammas: Gammas, frequency_hz: Reals) -> NDArray[np.complexfloating]:
        """(frequency, design, 2, 1): the column of S for a wave from the front."""
        bare, coupling, series = (part.astype(np.complex64) for part in self._circuit(frequency_hz))
        current = (1 - gammas) / self._denominators(gammas, series)
        return np.moveaxis(bare - coupling * current, 0, -1)[..., None]

    def denominators(self, gammas: Gammas, frequency_hz: Reals) -> Gammas:
        """Each of the `waves`, times this, is linear in Γ."""
        return self._denominators(gammas, self._circuit(frequency_hz)[2])

    def _denominators(self, gammas: Gammas, series: NDArray[np.complexfloating]) -> Gammas:
        return np.asarray(self.impedance / 2 * (1 + gammas) + series * (1 - gammas))

    def gammas(self, s: NDArray[np.complex64], out: int, frequency_hz: Reals) -> Gammas:
        """From (design, frequency) of the wave from port 0 to port `out`."""
        bare, coupling, series = (part.astype(np.complex64) for part in self._circuit(frequency_hz))
        current = (bare[out] - s.T) / coupling[out]
        voltage, scaled = 1 - series * current, self.impedance / 2 * current
        return np.ascontiguousarray((voltage - scaled) / (voltage + scaled), np.complex64)

    def _circuit(self, frequency_hz: Reals) -> tuple[NDArray[np.complex128], ...]:
        """S to each side is bare − coupling / (the pattern's impedance + series)."""
        k0 = wavenumber(frequency_hz)
        bare = bare_stack(self.stack, k0, 0.0)
        fields = bare.fields[0, ..., 0].T
        series = sheet_impedances(self.stack, 1j * k0, 0 * k0)[0]
        series = series + _SQUARES * self.stack.sheet_resistance_ohm / FREE_SPACE_OHM
        return bare.s[0, :, :, 0].T[..., None], (fields * fields[0] / 2)[..., None], series[:, None]

    @cached_property
    def medium(self) -> tuple[float, float]:
        """The effective (permittivity, permeability), from the static limit."""
        kt = 2 * np.pi / self.period_m * _ORDERS
        s = np.full_like(kt, 1e-3 * kt[0])
        te, tm = thick_impedances(self.stack, s, kt**2).real
        return float(1 / np.mean(2 * tm * s / kt)), float(np.mean(2 * te * kt / s))

    @property
    def _electrical_m(self) -> float:
        permittivity, permeability = self.medium
        return float(self.period_m * np.sqrt(permittivity * permeability))

    @property
    def impedance(self) -> float:
        """Of the effective medium, relative to free space's: the unit of z."""
        permittivity, permeability = self.medium
        return float(np.sqrt(permeability / permittivity))


REFERENCE = EquivalentCircuit(REFERENCE_STACK, REFERENCE_PERIOD_M)


def gammas_of(curves: CurveTable) -> Gammas:
    """At `REFERENCE_HZ`."""
    return REFERENCE.gammas(curves.s21, 1, REFERENCE_HZ)


def resample(gammas: Gammas, given_hz: Reals, wanted_hz: Reals) -> Gammas:
    """Linear between rising frequencies, and constant beyond them."""
    places = np.interp(wanted_hz, given_hz, np.arange(len(given_hz)))
    below, above = np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp)
    shares = (places - below).astype(np.float32)[:, None]
    return np.asarray(gammas[below] * (1 - shares) + gammas[above] * shares)
