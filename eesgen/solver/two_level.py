"""A preconditioner for large meshes, which factors only a mesh of twice or four times the step.

What that mesh can't hold is short waves, of current and of loops of current, each weighted by its
impedance on a solid sheet (Hiptmair's splitting). Loops need their own term, as their impedance is
tiny beside that of a charge. The eigenvalues of GᵀPG then lie between about 0.3 and 3 on any stack.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from eesgen.solver.arrays import Mask, Reals, Values
from eesgen.solver.mesh import NO_MIRROR, Axis, Mesh, Rooftops, Sector
from eesgen.solver.preconditioner import Cholesky, MatrixFiller, factorise
from eesgen.solver.raster import coarse_squares, has_coarse_grid, has_pixel_grid

# Below this many coupled unknowns, factoring them all is quicker.
_LEAST_UNKNOWNS = 2500
# Where the inner iteration stops, as a share of its first residual or in steps.
_INNER_TOLERANCE, _MOST_STEPS = 0.04, 12
_ELEMENTS_AT_ONCE, _FACTOR_SHARE = 1 << 16, 64
_TINY = 1e-30
# By the steps in a coarse one: the shares of its current and of its charge that they hold. The
# middle of a pixel is clear of the cuts at its open corners.
_PROFILES = {2: np.array([0.5, 0.5]), 4: np.array([0, 0.5, 0.5, 0])}


def coarse_grid_pays(coupled_unknowns: Values | int) -> Mask:
    return np.asarray(coupled_unknowns) > _LEAST_UNKNOWNS


def takes_two_levels(mesh: Mesh, lattice_m: tuple[float, float], group: Sequence[Mask]) -> bool:
    """Whether a group of close sheets is one alone, on square steps, and has a coarse grid."""
    step_x, step_y = (r.edge_step * p for r, p in zip(mesh.rulings[0], lattice_m, strict=True))
    is_plain = mesh.is_even and len(group) == 1 and math.isclose(step_x, step_y)
    return is_plain and bool(has_coarse_grid(group[0]))


def coarsest(metal: Mask, sector: Sector) -> Mask:
    """The metal of the coarsest grid that keeps every path, where that of twice the step does."""
    squares, axes = coarse_squares(metal), (sector.x, sector.y)
    # A mirror plane lies on a line.
    if any(axis.steps % (4 if axis.parities == (NO_MIRROR,) else 8) for axis in axes):
        return squares
    if has_pixel_grid(metal):
        return metal[1::4, 1::4]
    return coarse_squares(squares) if has_coarse_grid(squares) else squares


class Transfer:
    """What the designs of a block share: one matrix along each axis for each kind of current."""

    def __init__(self, sector: Sector, kernel: Reals, ratio: int) -> None:
        """`kernel` is that of P. Single precision is enough, as G only proposes vectors."""
        x, y, along_x, along_y = sector.x, sector.y, sector.along_x, sector.along_y
        self.kernel, self.ratio = kernel.astype(np.float32), ratio
        self.coarse = replace(
            sector, x=replace(x, steps=x.steps // ratio), y=replace(y, steps=y.steps // ratio)
        )
        refine_x = np.stack([_refinement(x, 0, True, ratio), _refinement(x, 1, False, ratio)])
        refine_y = np.stack([_refinement(y, 0, False, ratio), _refinement(y, 1, True, ratio)])
        self.filler = MatrixFiller(along_x @ refine_x, along_y @ refine_y, self.kernel)
        self.refine_x, self.refine_y = refine_x.astype(np.float32), refine_y.astype(np.float32)

        # A loop stands on a grid point: Jx = ∂ψ/∂y and Jy = −∂ψ/∂x.
        slope_x, slope_y = (2 * np.sin(np.pi / axis.steps * axis.orders) for axis in (x, y))
        self.curl_x = -(along_x[1].T * slope_x @ along_x[0]).round(12).astype(np.float32)
        self.curl_y = (along_y[0].T * slope_y @ along_y[1]).round(12).astype(np.float32)
        # The kinds are Jx, Jy and ψ.
        self.waves_x = along_x[[0, 1, 0]].astype(np.float32)
        self.waves_y = along_y[[0, 1, 1]].astype(np.float32)

        sx, sy = np.broadcast_arrays(slope_x, slope_y[:, None])
        charge, loop = (np.einsum("anm,abnm,bnm->nm", j, kernel, j) for j in ([sx, sy], [sy, -sx]))
        # The long waves are left to the coarse mesh.
        share = 1 - ((1 - sx**2 / 4) * (1 - sy**2 / 4)) ** (2 * ratio**2)
        charge[share == 0] = loop[share == 0] = 1
        current = 1.3 * (sx**2 + sy**2) / charge
        self.gains = np.sqrt(share * np.stack([current, current, 1 / loop]), dtype=np.float32)


class TwoLevel:
    """For one block, on real rows. A whitened vector holds the three kinds of short waves, then the
    coarse mesh's own."""

    def __init__(self, transfer: Transfer, coarse_metal: Mask, rooftops: Rooftops) -> None:
        self._transfer, self._fine = transfer, rooftops
        self._coarse = transfer.coarse.rooftops(coarse_metal)
        self._factor = Cholesky(factorise({(0, 0): transfer.filler}, self._coarse.blocks()))
        self._present = rooftops.to_grid(np.ones((1, len(rooftops)), np.float32))[0]
        absent = 1 - self._present
        broken = abs(transfer.curl_y).T @ absent[0] + absent[1] @ abs(transfer.curl_x)
        self._whole_loops = (broken == 0).astype(np.float32)
        self.width = transfer.gains.size + self._factor.width

    def whiten(self, fields: Values) -> Values:
        return self._in_turns(lambda rows: self._whitened(self._fine.to_grid(rows)), fields)

    def to_currents(self, whitened: Values) -> Values:
        return self._in_turns(lambda rows: self._fine.from_grid(self._currents(rows)), whitened)

    def solve(self, whitened: Values) -> Values:
        return self._in_turns(self._solved, whitened)

    def _in_turns(self, function: Callable[[Values], Values], rows: Values) -> Values:
        """A few rows at a time stay in the cache. A large factor is better read once for all."""
        step = max((_ELEMENTS_AT_ONCE + self._factor.width**2 // _FACTOR_SHARE) // self.width, 1)
        turns = np.split(rows.astype(np.float32), range(step, len(rows), step))
        return np.concatenate([function(turn) for turn in turns])

    def _solved(self, whitened: Values) -> Values:
        """Conjugate gradients, whose steps are far cheaper than further basis vectors."""
        transfer, residual = self._transfer, whitened
        x, y = transfer.waves_x[:2], transfer.waves_y[:2]
        direction = self._currents(residual)
        energy = first_energy = _dot(residual, residual)
        currents = np.zeros_like(direction)
        for _ in range(_MOST_STEPS):
            spectra = np.einsum("abnm,vbnm->vanm", transfer.kernel, y @ direction @ x.mT)
            fields = y.mT @ spectra @ x
            fields *= self._present
            # A row is zero where it drives only other sheets.
            length = energy / _dot(direction, fields).clip(_TINY)
            currents += length[:, None, None, None] * direction
            residual -= length[:, None] * self._whitened(fields)
            energy, before = _dot(residual, residual), energy
            if np.all(energy <= _INNER_TOLERANCE**2 * first_energy):
                break
            direction *= (energy / before.clip(_TINY))[:, None, None, None]
            direction += self._currents(residual)
        return self._fine.from_grid(currents)

    def _whitened(self, grids: Values) -> Values:
        """Of fields (vector, component, row, column) that are 0 off the metal."""
        transfer, count = self._transfer, len(grids)
        whitened = np.empty((count, self.width), np.float32)
        waves = whitened[:, : transfer.gains.size].reshape(count, *transfer.gains.shape)
        loops = transfer.curl_y.T @ grids[:, 0] + grids[:, 1] @ transfer.curl_x
        loops *= self._whole_loops
        for kind, field in enumerate((grids[:, 0], grids[:, 1], loops)):
            spectra = transfer.waves_y[kind] @ field @ transfer.waves_x[kind].T
            np.multiply(spectra, transfer.gains[kind], out=waves[:, kind])
        coarse = self._coarse.from_grid(transfer.refine_y.mT @ grids @ transfer.refine_x)
        whitened[:, transfer.gains.size :] = self._factor.whiten(coarse)
        return whitened

    def _currents(self, whitened: Values) -> Values:
        """The adjoint of `_whitened`."""
        transfer = self._transfer
        waves, coarse = np.split(whitened, [transfer.gains.size], axis=1)
        waves = waves.reshape(-1, *transfer.gains.shape) * transfer.gains
        kinds = transfer.waves_y.mT @ waves @ transfer.waves_x
        loops = kinds[:, 2] * self._whole_loops
        coarse = self._coarse.to_grid(self._factor.to_currents(coarse))
        grids = transfer.refine_y @ coarse @ transfer.refine_x.mT
        grids += kinds[:, :2]
        grids[:, 0] += transfer.curl_y @ loops
        grids[:, 1] += loops @ transfer.curl_x.T
        return np.asarray(np.multiply(grids, self._present, out=grids))


def _dot(first: Values, second: Values) -> Values:
    """(row,)."""
    return np.asarray(np.vecdot(first.reshape(len(first), -1), second.reshape(len(first), -1)))


def _refinement(axis: Axis, component: int, on_lines: bool, ratio: int) -> Reals:
    """(fine function, coarse function). Along a current it falls as its charge is laid down."""
    steps, profile = axis.steps // ratio, _PROFILES[ratio]
    coarse = replace(axis, steps=steps).unfolding(component, on_lines).repeat(ratio, axis=0)
    if on_lines:
        passed = np.tile(np.cumsum(profile) - profile, steps)[:, None]
        coarse += passed * (np.roll(coarse, -ratio, axis=0) - coarse)
    else:
        coarse *= np.tile(profile, steps)[:, None]
    return np.asarray(axis.unfolding(component, on_lines).T @ coarse)
