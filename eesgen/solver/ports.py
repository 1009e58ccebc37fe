"""From the sheets' mean currents to the waves at the four ports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eesgen.records.setup import Setup
from eesgen.solver.arrays import Reals, Values
from eesgen.solver.green import INCIDENT_RESISTANCE, GreensFunction
from eesgen.solver.layers import BareStack, bare_stack
from eesgen.solver.mesh import ODD
from eesgen.solver.metal import Faces, thick_impedances


def te_and_tm(phi: Reals | float) -> Reals:
    """(TE or TM, x or y, ...): the direction of the tangential E of a wave that heads along φ."""
    return np.array([[-np.sin(phi), np.cos(phi)], [np.cos(phi), np.sin(phi)]]).round(15)


class Network(NamedTuple):
    """What lies between the ports and the rooftops."""

    bare: Values
    """(frequency, out, in): S while no current flows."""
    coupling: Values
    """(frequency, port, 2·sheet): the field that a port's wave puts on the rooftops and, by
    reciprocity, twice the wave that their mean current sends back to it."""


class Ports:
    """An admittance is (frequency, 2·sheet, 2·sheet): the mean (x, y) currents on each sheet that
    unit (x, y) fields on each drive.

    `fills` are the shares of the sheets that are metal, which matter only if that has a thickness.
    """

    def __init__(self, setup: Setup, green: GreensFunction, k0: Reals) -> None:
        stack, incidence, self.k0 = setup.stack, setup.incidence, k0
        sin_theta, phi = float(np.hypot(*incidence.tilt)), np.radians(incidence.phi_deg)
        shapes = green.shapes(*np.outer(incidence.tilt, k0))
        # (frequency, polarisation, component)
        self._directions = te_and_tm(phi) * shapes.T[:, None]
        self.thin = self._network(bare_stack(stack, k0, sin_theta))
        drives, in_apertures = self.thin.coupling, green.mesh.in_apertures
        self._faces = self._when_solid = None
        if in_apertures or any(sheet.metal.thickness_m for sheet in stack.sheets):
            self._faces = Faces(stack, setup.period_m, k0, sin_theta)
            self._in_kernel = thick_impedances(stack, 1j * k0, (k0 * sin_theta) ** 2)
        if in_apertures:
            self._in_kernel += INCIDENT_RESISTANCE * np.eye(len(stack.sheets))[..., None]
            self._when_solid = np.linalg.inv(self._along_axes(self._in_kernel))
            drives = drives @ self._when_solid
        self.strongest_coupling = abs(drives).max(axis=(1, 2))
        self._drives, self._is_grounded = drives, stack.ground

    def waves(self, drives: slice, diagonal: int) -> Values:
        """(frequency, drive, wave): what the ports put on these drives, over the strongest.

        `diagonal` is the currents' parity under x ↔ y, if the wave leans along that mirror.
        """
        waves = self._drives[:, :: 1 + self._is_grounded, drives]
        if waves.shape[2] < self._drives.shape[2]:
            # TE and TM then either drive the sheets alike, or only one of them does.
            te, tm = np.split(waves, 2, axis=1)
            is_te = diagonal == ODD if diagonal else abs(te).max() > abs(tm).max()
            waves = te if is_te else tm
        return np.asarray(waves.mT / self.strongest_coupling.clip(1e-300)[:, None, None])

    def admittance(self, swept: Values) -> Values:
        """From the sweep's result, which for apertures is the mean field per current (eq. 28)."""
        solid = self._when_solid
        return swept if solid is None else solid - solid @ swept @ solid

    def aperture_drive(self, fields: Values) -> Values:
        """The currents that these fields (frequency, 2·sheet, port) would put on solid sheets."""
        assert self._when_solid is not None
        return np.asarray(self._when_solid @ fields)

    def scattering(self, admittance: Values, fills: Sequence[float]) -> Values:
        """(frequency, 4, 4): S = S_bare − ½·C·Y·Cᵀ (eq. 9)."""
        network, fields = self.drive(admittance, fills)
        return np.asarray(network.bare - network.coupling @ (admittance @ fields) / 2)

    def drive(self, admittance: Values, fills: Sequence[float]) -> tuple[Network, Values]:
        """The network, and the field (frequency, 2·sheet, port) that each port's wave applies."""
        if self._faces is None:
            return self.thin, self.thin.coupling.mT
        bare, impedances = self._faces.around(fills)
        network = self._network(bare)
        # The kernel's incident order stands for every design, so its excess is fed back (eq. 23).
        excess = self._along_axes(impedances - self._in_kernel)
        feedback = np.eye(admittance.shape[-1]) + excess @ admittance
        return network, np.linalg.solve(feedback, network.coupling.mT)

    def _along_axes(self, impedances: Values) -> Values:
        """(TE or TM, sheet, sheet, frequency) -> (frequency, 2·sheet, 2·sheet)."""
        directions = self._directions
        blocks = np.einsum("pijf,fpa,fpb->fiajb", impedances, directions, directions)
        return np.asarray(blocks.reshape(len(directions), 2 * impedances.shape[1], -1))

    def _network(self, bare: BareStack) -> Network:
        s = np.zeros((len(self._directions), 4, 4), complex)
        s[:, :2, :2], s[:, 2:, 2:] = bare.s
        coupling = bare.fields.swapaxes(0, 1)[..., None] * self._directions[:, :, None, None]
        return Network(s, coupling.reshape(len(s), 4, -1))
