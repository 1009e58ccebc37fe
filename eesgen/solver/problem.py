"""What the designs of a batch share: the ports, the kernels, and the parts of a preconditioner."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from eesgen.records.setup import Setup
from eesgen.records.stack import Stack
from eesgen.solver.arrays import Indices, Mask, Reals, Values
from eesgen.solver.green import GreensFunction
from eesgen.solver.kernel import BandKernel, PositiveKernels, exact_orders
from eesgen.solver.layers import wavenumber
from eesgen.solver.mesh import (
    Axis,
    Mesh,
    Rooftops,
    Ruling,
    Sector,
    consecutive,
    split_by_symmetry,
)
from eesgen.solver.meshing import close_groups, coupled_groups
from eesgen.solver.metal import gaps_m
from eesgen.solver.ports import Ports
from eesgen.solver.preconditioner import (
    Block,
    Blocks,
    Cholesky,
    MatrixFiller,
    Preconditioner,
    factorise,
)
from eesgen.solver.two_level import Transfer, TwoLevel, coarse_grid_pays, coarsest, takes_two_levels
from eesgen.solver.uneven import UnevenAxis

# The preconditioner's imaginary frequency κ is the band's geometric mean, kept within these shares
# of the highest k₀; tuned for speed.
_KAPPA_SHARES = 0.4, 0.7
# Below this κh the preconditioner's condition number is too much for single precision, and
# then for double.
_LEAST_KAPPA_STEP, _LEAST_KAPPA_STEP_DOUBLE = 0.01, 2e-5
# So few unknowns on one grid are factored together, even if the sheets are not close.
_FEW_UNKNOWNS = 2000


class Problem:
    """A stack, lattice, mesh, angle and band, ready for any number of designs.

    The setup's frequencies must rise.
    """

    def __init__(self, setup: Setup, mesh: Mesh) -> None:
        self.setup = setup
        self.k0 = wavenumber(setup.sweep_hz)
        self.unlit = _unlit(setup.stack, setup.lattice_m, mesh, (self.k0[0], self.k0[-1]))
        self.green = self.unlit.green.lit(setup.incidence.tilt)
        self.ports = Ports(setup, self.green, self.k0)
        self._kernels: dict[tuple[bytes, bool], BandKernel] = {}
        self.grids = _grids(setup, mesh)

    def sectors(self, mirrors: tuple[bool, ...]) -> list[tuple[Sector, ...]]:
        """For each symmetry of current that the wave drives, the sector of each sheet."""
        tilt = tuple(map(bool, self.green.tilt))
        by_sheet = (split_by_symmetry(grid, mirrors, tilt) for grid in self.grids)
        return list(zip(*by_sheet, strict=True))

    def weights(self, ports: Ports) -> Reals:
        """(frequency,): they put the square of a whitened residual on the scale of S (eq. 13)."""
        # The preconditioner overrates the impedance of loops by κ/k₀ at low frequency.
        low_frequency = np.sqrt(np.maximum(self.unlit.kappa / ports.k0, 1))
        return np.asarray(ports.strongest_coupling * low_frequency)

    def kernel(self, sectors: tuple[Sector, ...], is_halved: bool) -> BandKernel:
        """Sectors with the same orders share it."""
        key = _key(sectors), is_halved
        if key not in self._kernels:
            orders = [each.orders for each in sectors]
            self._kernels[key] = BandKernel(self.green, orders, self.k0, is_halved)
        return self._kernels[key]


class _Unlit:
    """What all angles share: the edge correction, and the preconditioner."""

    def __init__(
        self, stack: Stack, lattice_m: tuple[float, float], mesh: Mesh, band: tuple[float, float]
    ) -> None:
        """The band is the lowest and the highest k₀."""
        low_k0, top_k0 = band
        self.green = GreensFunction(stack, lattice_m, mesh)
        self._groups = close_groups(stack, lattice_m)
        self._wider_groups = coupled_groups(stack, lattice_m, mesh.is_even)
        # A mirror plane may halve a step.
        steps_m = [
            period_m * min(np.diff(ruling.lines) * 2, default=ruling.edge_step)
            for rulings in mesh.rulings
            for ruling, period_m in zip(rulings, lattice_m, strict=True)
        ]
        step_m = min(*steps_m, *map(min, self.green.steps_m))
        # Between very close sheets, opposite currents have next to no impedance.
        is_single = min(gaps_m(stack), default=step_m) > step_m / 4 and (
            mesh.is_even or top_k0 * step_m > _LEAST_KAPPA_STEP
        )
        least = _LEAST_KAPPA_STEP if is_single else _LEAST_KAPPA_STEP_DOUBLE
        share = np.clip(math.sqrt(low_k0 / top_k0), *_KAPPA_SHARES)
        self.kappa = max(share * top_k0, least / step_m)
        # An etch that grows the metal lowers the impedance of the shortest loops (eq. 16).
        growth = math.exp(2 * min(x.etch + y.etch for x, y in mesh.rulings))
        is_single &= self.kappa * step_m * growth > _LEAST_KAPPA_STEP / 2
        self._dtype = np.float32 if is_single else np.float64
        self._positive = PositiveKernels(self.green, self.kappa, step_m)
        self._fillers: dict[tuple[range, Sector], dict[tuple[int, int], MatrixFiller]] = {}
        self._transfers: dict[tuple[range, Sector, int], Transfer] = {}

    def preconditioners(
        self, supports: tuple[Mask, ...], sheets: list[Rooftops], is_halved: bool
    ) -> list[tuple[range, Preconditioner]]:
        """For each group of sheets that are too close for P to leave their coupling out.

        If it `is_halved`, the currents are even or odd under x ↔ y.
        """
        found: list[tuple[range, Preconditioner]] = []
        is_small = sum(max(each.block_sizes) for each in sheets) <= _FEW_UNKNOWNS
        for group in self._wider_groups if is_small else self._groups:
            own = slice(group.start, group.stop)
            found.append((group, self._of_group(group, supports[own], sheets[own], is_halved)))
        return found

    def _of_group(
        self, group: range, supports: tuple[Mask, ...], sheets: list[Rooftops], is_halved: bool
    ) -> Blocks:
        sizes = np.array([rooftops.block_sizes for rooftops in sheets])
        blocks = sheets[0].sector.blocks
        # The last block is the first one's image in the diagonal.
        weights = [math.sqrt(2), 1.0, 1.0] if is_halved else [1.0] * len(blocks)
        places: Sequence[Indices | slice] = consecutive(sizes.sum(axis=0).tolist())
        if len(group) > 1 and len(blocks) > 1:
            # The unknowns come sheet by sheet, and a block has some of each.
            block_of = np.repeat(np.tile(np.arange(len(blocks)), len(group)), sizes.ravel())
            places = [np.flatnonzero(block_of == number) for number in range(len(blocks))]
        is_large = bool(coarse_grid_pays(sizes.sum(axis=0).max()))
        inverses = self._inverses(group, supports, blocks[: len(weights)], is_large)
        return Blocks(list(map(Block, inverses, places, weights)), sizes.sum())

    def _inverses(
        self, group: range, supports: tuple[Mask, ...], blocks: Sequence[Sector], is_large: bool
    ) -> list[Preconditioner]:
        if is_large and takes_two_levels(self.green.mesh, self.green.lattice_m, supports):
            (metal,) = supports
            coarse = coarsest(metal, blocks[0])
            ratio = len(metal) // len(coarse)
            return [
                TwoLevel(self._transfer(group, b, ratio), coarse, b.rooftops(metal)) for b in blocks
            ]
        factor = _Unlit.factor if is_large else _recent_factor
        masks = b"".join(support.tobytes() for support in supports)
        return [Cholesky(factor(self, group, block, masks)) for block in blocks]

    def _transfer(self, group: range, block: Sector, ratio: int) -> Transfer:
        if (key := (group, block, ratio)) not in self._transfers:
            self._transfers[key] = Transfer(
                block, self._positive.of(group, block.orders)[0, 0], ratio
            )
        return self._transfers[key]

    def factor(self, group: range, block: Sector, masks: bytes) -> Values:
        fillers, is_even = self._fillers.get((group, block)), self.green.mesh.is_even
        if fillers is None:
            fillers = {
                pair: MatrixFiller(
                    block.along_x, block.along_y, kernel.astype(self._dtype), is_even
                )
                for pair, kernel in self._positive.of(group, block.orders).items()
            }
            # An uneven mesh serves one design.
            if is_even:
                self._fillers[group, block] = fillers
        supports = np.frombuffer(masks, bool).reshape(len(group), block.y.steps, block.x.steps)
        return factorise(fillers, [block.rooftops(support).blocks()[0] for support in supports])


def _grids(setup: Setup, mesh: Mesh) -> list[tuple[Axis, Axis]]:
    """The axes of each sheet, before any symmetry."""
    if mesh.is_even:
        return [(Axis(x.steps), Axis(y.steps)) for x, y in mesh.rulings]
    exact = exact_orders(setup, mesh.in_apertures)

    def axis(ruling: Ruling, along: int) -> Axis:
        return UnevenAxis(
            ruling.steps,
            in_apertures=mesh.in_apertures,
            lines=ruling.lines,
            exact=exact[along],
            across=1 - along,
        )

    return [(axis(x, 0), axis(y, 1)) for x, y in mesh.rulings]


def _key(sectors: tuple[Sector, ...]) -> bytes:
    return b"|".join(orders.tobytes() for sector in sectors for orders in sector.orders)


_unlit = lru_cache(maxsize=16)(_Unlit)
# The four blocks of each of a design's sheets, for its next angle.
_recent_factor = lru_cache(maxsize=16)(_Unlit.factor)
