"""A preconditioner for large meshes, which factors only the mesh of twice the step.

What that mesh can't hold is local, and is added as single rooftops and as the smallest loops of
current (Hiptmair's splitting). Loops need their own term, as their impedance is tiny beside that
of a charge. The eigenvalues of GᵀPG then lie within about `_SPECTRUM`, on any stack and mesh.
"""

from dataclasses import replace

import numpy as np

from eesgen.cells.geometry import STEPS_PER_PIXEL, resolve_corners
from eesgen.solver.arrays import Mask, Reals, Values
from eesgen.solver.matrix import MatrixFiller
from eesgen.solver.mesh import Axis, Rooftops, Sector
from eesgen.solver.preconditioner import Cholesky, by_parts
from eesgen.solver.system import multiply

# Below this many coupled unknowns, factoring them all is quicker.
_LEAST_UNKNOWNS = 2500
_SPECTRUM, _SWEEPS = (0.6, 3.2), 4
_ROOTS = np.polynomial.Chebyshev.basis(_SWEEPS, _SPECTRUM).roots()


def pays_to_halve(coupled_unknowns: Values | int) -> Mask:
    return np.asarray(coupled_unknowns) > _LEAST_UNKNOWNS


def can_halve(metal: Mask) -> Mask:
    """(..., step, step) -> whether its whole 2×2 squares keep every path that current can take.

    They do where they are all the metal, and where only open corners are cut from the pixels. A
    joined corner is a path that they lose.
    """
    if metal.shape[-1] % STEPS_PER_PIXEL:
        return np.zeros(metal.shape[:-2], bool)
    pixels = metal[..., 1::STEPS_PER_PIXEL, 1::STEPS_PER_PIXEL].astype(np.uint8)
    cut = resolve_corners(pixels.reshape(-1, *pixels.shape[-2:]), "open").reshape(metal.shape)
    whole = _squares(metal).repeat(2, -1).repeat(2, -2)
    return np.asarray((metal == cut).all((-2, -1)) | (metal == whole).all((-2, -1)))


def _squares(metal: Mask) -> Mask:
    pairs = metal[..., ::2] & metal[..., 1::2]
    return pairs[..., ::2, :] & pairs[..., 1::2, :]


class Transfer:
    """What the designs of a sector share: one matrix along each axis for each kind of current."""

    def __init__(self, sector: Sector, kernel: Reals) -> None:
        """`kernel` is that of P."""
        x, y, along_x, along_y = sector.x, sector.y, sector.along_x, sector.along_y
        self.kernel = kernel
        self.coarse = replace(
            sector, x=replace(x, steps=x.steps // 2), y=replace(y, steps=y.steps // 2)
        )
        self.refine_x = np.stack([_refinement(x, 0, True), _refinement(x, 1, False)])
        self.refine_y = np.stack([_refinement(y, 0, False), _refinement(y, 1, True)])
        self.filler = MatrixFiller(
            along_x @ self.refine_x, along_y @ self.refine_y, kernel.astype(np.float32)
        )

        # A loop stands on a grid point: Jx = ∂ψ/∂y and Jy = −∂ψ/∂x.
        slope_x, slope_y = (2 * np.sin(np.pi / axis.steps * axis.orders) for axis in (x, y))
        self.curl_x = -(along_x[1].conj().T * slope_x @ along_x[0]).real.round(12)
        self.curl_y = (along_y[0].conj().T * slope_y @ along_y[1]).real.round(12)
        # Hartley's form, since the gains are even in the order.
        self.waves_x, self.waves_y = (waves.real + waves.imag for waves in (along_x[0], along_y[1]))
        loop = np.stack(np.broadcast_arrays(slope_y[:, None], -slope_x))
        impedance = np.einsum("anm,abnm,bnm->nm", loop, kernel, loop)
        # The long waves are left to the coarse mesh.
        share = 1 - np.outer(1 - slope_y**2 / 4, 1 - slope_x**2 / 4) ** 8
        self.loop_gains = np.sqrt(share / np.where(share > 0, impedance, 1))
        self.rooftop_gain = kernel[0, 0, abs(y.orders).argmin(), -1] ** -0.5


class TwoLevel:
    """A whitened vector holds rooftops, then waves of loops, then the coarse mesh's own."""

    def __init__(self, transfer: Transfer, metal: Mask, rooftops: Rooftops) -> None:
        self._transfer, self._fine = transfer, rooftops
        self._coarse = transfer.coarse.rooftops(_squares(metal))
        self._factor = Cholesky(transfer.filler, self._coarse)
        absent = 1 - rooftops.to_grid(np.ones((1, len(rooftops))))[0]
        self._whole_loops = (
            abs(transfer.curl_y).T @ absent[0] + absent[1] @ abs(transfer.curl_x) == 0
        )
        self._splits = np.cumsum([len(rooftops), transfer.loop_gains.size])
        self.width = int(self._splits[-1]) + self._factor.width

    @by_parts
    def whiten(self, fields: Values) -> Values:
        transfer, grids = self._transfer, self._fine.to_grid(fields)
        loops = transfer.curl_y.T @ grids[:, 0] + grids[:, 1] @ transfer.curl_x
        waves = transfer.waves_y @ (loops * self._whole_loops) @ transfer.waves_x.T
        coarse = self._coarse.from_grid(transfer.refine_y.mT @ grids @ transfer.refine_x)
        return np.hstack(
            [
                fields * transfer.rooftop_gain,
                (waves * transfer.loop_gains).reshape(len(fields), -1),
                self._factor.whiten(coarse),
            ]
        )

    @by_parts
    def to_currents(self, whitened: Values) -> Values:
        transfer = self._transfer
        single, waves, coarse = np.split(whitened, self._splits, axis=1)
        waves = waves.reshape(-1, *transfer.loop_gains.shape) * transfer.loop_gains
        loops = transfer.waves_y.T @ waves @ transfer.waves_x * self._whole_loops
        coarse = self._coarse.to_grid(self._factor.to_currents(coarse))
        grids = transfer.refine_y @ coarse @ transfer.refine_x.mT
        grids[:, 0] += transfer.curl_y @ loops
        grids[:, 1] += loops @ transfer.curl_x.T
        return np.asarray(single * transfer.rooftop_gain + self._fine.from_grid(grids))

    def solve(self, whitened: Values) -> Values:
        """A few steps of Chebyshev's iteration, each far cheaper than one more basis vector."""
        currents = step = self.to_currents(whitened) / _ROOTS[0]
        for root in _ROOTS[1:]:
            fields = multiply(self._fine, self._transfer.kernel[None], step)[:, 0]
            whitened = whitened - self.whiten(fields if np.iscomplexobj(step) else fields.real)
            step = self.to_currents(whitened) / root
            currents = currents + step
        return np.asarray(currents)


def _refinement(axis: Axis, component: int, on_lines: bool) -> Reals:
    """(fine function, coarse function): linear along a current, and constant across it."""
    coarse = replace(axis, steps=axis.steps // 2).unfolding(component, on_lines).repeat(2, axis=0)
    if on_lines:
        coarse = (coarse + np.roll(coarse, -1, axis=0)) / 2
    return np.asarray(axis.unfolding(component, on_lines).T @ coarse)
