"""The waves that leave in grating lobes, from the current on the sheets."""

from itertools import product

import numpy as np

from eesgen.cells.raster import Design
from eesgen.records.setup import Setup
from eesgen.solver.arrays import Reals, Values
from eesgen.solver.currents import SheetCurrents, design_currents
from eesgen.solver.layers import bare_stack, wavenumber
from eesgen.solver.ports import te_and_tm
from eesgen.solver.uneven import pulse_spectra

# The currents of so many frequencies are held at once.
_AT_ONCE = 64
# Of k₀². A lobe that grazes the surface this closely carries nothing off.
_LEAST_KZ_SQUARED = 1e-6


def lobe_waves(design: Design, setup: Setup) -> Values:
    """(frequency, 4·order, 4): further rows of S at `setup.incidence`, for waves from the front.

    Each order that propagates at the highest frequency has four ports, like the specular one's.
    Its waves are zero below its onset.
    """
    orders = _propagating(setup)
    waves = np.zeros((len(setup.sweep_hz), len(orders), 4, 4), np.complex64)
    for start in range(0, len(waves) if orders else 0, _AT_ONCE):
        part = setup.stating(frequency_hz=setup.sweep_hz[start : start + _AT_ONCE])
        sheets = design_currents(design, part)
        for number, order in enumerate(orders):
            waves[start : start + _AT_ONCE, number, :, ::2] = radiated(sheets, part, order)
    return waves.reshape(len(waves), -1, 4)


def radiated(sheets: list[SheetCurrents], setup: Setup, order: tuple[int, int]) -> Values:
    """(frequency, port, incident TE or TM): what the currents send into the order (m, n).

    By reciprocity it is −½ Σ E·J over the sheets, where E is the field that a unit wave from that
    port puts on the bare stack, and J is the current's part in that order (eq. 9).
    """
    k0 = wavenumber(setup.sweep_hz)
    kx, ky = _wavenumbers(setup, k0, order)
    sine, heading = np.hypot(kx, ky) / k0, np.arctan2(ky, kx)
    period_x, period_y = setup.lattice_m
    currents = []
    for sheet in sheets:
        right, down = sheet.mesh.lines
        along_x = pulse_spectra(right - 0.5, kx * period_x / (2 * np.pi))
        along_y = pulse_spectra(down - 0.5, -ky * period_y / (2 * np.pi))
        currents.append(
            np.einsum("ficrk,fk,fr->fic", sheet.currents, along_x, along_y, optimize=True)
        )
    fields = bare_stack(setup.stack, k0, sine).fields
    waves = -np.einsum("pfes,pcf,sfic->fpei", fields, te_and_tm(heading), np.array(currents)) / 2
    # The currents are for a unit field, which brings the power cos θ.
    waves /= np.sqrt(np.cos(np.radians(setup.incidence.theta_deg)))
    travels = 1 - sine**2 > _LEAST_KZ_SQUARED
    return np.asarray(waves.reshape(-1, 4, 2) * travels[:, None, None])


def _wavenumbers(setup: Setup, k0: Reals, order: tuple[int, int]) -> Reals:
    """(x or y, frequency)."""
    reciprocal = 2 * np.pi * np.divide(order, setup.lattice_m)
    return np.asarray(np.outer(setup.incidence.tilt, k0) + reciprocal[:, None])


def _propagating(setup: Setup) -> list[tuple[int, int]]:
    k0 = wavenumber(setup.sweep_hz.max(keepdims=True))
    most_m, most_n = (int(k0[0] * period_m / np.pi) for period_m in setup.lattice_m)
    orders = product(range(-most_m, most_m + 1), range(-most_n, most_n + 1))
    return [one for one in orders if any(one) and np.hypot(*_wavenumbers(setup, k0, one)) < k0]
