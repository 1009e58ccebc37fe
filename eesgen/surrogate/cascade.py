"""Sheets as shunt admittances on a transmission line, for thousands of stacks at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.records.response import FREE_SPACE_OHM
from eesgen.records.stack import Film, Incidence, Layer, Stack
from eesgen.solver.layers import complex_permittivity, medium, wavenumber

Values = NDArray[np.complexfloating[Any, Any]]
Reals = NDArray[np.float64]


class Cascade:
    """An admittance is (axis, axis, frequency, stack), over x and y; axes of one broadcast.

    The `incidences` lie in one plane. The cells' `symmetry` says which terms can be left out.
    """

    def __init__(
        self, stack: Stack, frequency_hz: Reals, incidences: Sequence[Incidence], symmetry: str
    ) -> None:
        self._stack = stack
        phi, k0 = np.radians(incidences[0].phi_deg), wavenumber(frequency_hz)[:, None]
        sines = np.sin(np.radians([each.theta_deg for each in incidences]))[:, None, None]
        self._te_and_tm = np.round([[-np.sin(phi), np.cos(phi)], [np.cos(phi), np.sin(phi)]], 12)
        self._mixes = symmetry == "none" or (symmetry == "mirrors" and self._te_and_tm.all())
        self._polarisations = 1 if symmetry == "square" and not sines.any() else 2

        def line(permittivity: complex) -> tuple[Values, Values]:
            gamma, admittance = medium(permittivity, 1j * k0, (k0 * sines) ** 2)
            return gamma, admittance[: self._polarisations, None].astype(np.complex64)

        self._air, self._lines = line(1.0)[1], [line(complex_permittivity(i)) for i in stack.layers]

    def response(self, sheets: Sequence[Values], thicknesses_m: Sequence[Reals | float]) -> Values:
        """S as (stack, angle, frequency, out, in). Each thickness is one, or by (stack,)."""
        # Two waves leave by the back; rows are TE and TM, and without mixing one column is enough.
        unit = np.eye(2, dtype=np.complex64)[..., None, None, None] if self._mixes else 1
        leaving: Values = np.divide(unit, np.sqrt(self._air))
        voltage: Values = 0 * leaving if self._stack.ground else leaving
        current: Values = leaving * self._air
        admittances, lines = list(sheets), list(zip(self._lines, thicknesses_m, strict=True))
        for item in reversed(self._stack.items):
            if isinstance(item, Layer):
                (gamma, admittance), thickness_m = lines.pop()
                onwards = np.exp((gamma * thickness_m).astype(np.complex64))
                cosh, sinh = (onwards + 1 / onwards) / 2, (onwards - 1 / onwards) / 2
                voltage, current = (
                    voltage * cosh + current * (sinh / admittance),
                    current * cosh + voltage * (sinh * admittance),
                )
            elif isinstance(item, Film):
                current = current + voltage * (FREE_SPACE_OHM / item.resistance_ohm)
            else:
                current = current + self._times(self._turned(admittances.pop()), voltage)
        root = np.sqrt(self._air)
        voltage, current = voltage * (root / 2), current * (0.5 / root)
        passed = self._inverse(voltage + current)
        return self._ports(
            self._times(voltage - current, passed), passed * (not self._stack.ground)
        )

    def _turned(self, admittance: Values) -> Values:
        """(row, column, 1, frequency, stack), over TE and TM."""
        turn = self._te_and_tm
        if self._mixes:
            admittance = np.einsum("pa,qb,ab...->pq...", turn, turn, admittance, optimize=True)
        else:
            axes = abs(turn[: self._polarisations]).argmax(axis=1) % len(admittance)
            admittance = admittance[axes, axes][:, None]
        return np.asarray(admittance[:, :, None], np.complex64)

    def _times(self, left: Values, right: Values) -> Values:
        return left[:, :1] * right[:1] + left[:, 1:] * right[1:] if self._mixes else left * right

    def _inverse(self, matrix: Values) -> Values:
        if not self._mixes:
            return 1 / matrix
        (a, b), (c, d) = matrix
        return np.asarray(np.array([[d, -b], [-c, a]]) / (a * d - b * c))

    def _ports(self, reflected: Values, passed: Values) -> Values:
        size = 2 * self._polarisations
        s = np.zeros((size, size - 1, *reflected.shape[2:]), np.complex64)
        for side, waves in enumerate((reflected, passed)):
            if self._mixes:
                s[side::2, ::2] = waves
            else:
                s[range(side, size, 2), range(0, size, 2)] = waves[:, 0]
        return s.transpose(4, 2, 3, 0, 1)
