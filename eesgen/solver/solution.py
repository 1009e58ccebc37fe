"""One design's bases on a problem, and its S-parameters from them."""

import math
from itertools import pairwise

import numpy as np

from eesgen.solver.arrays import Reals, Values
from eesgen.solver.basis import Basis
from eesgen.solver.layers import wavenumber
from eesgen.solver.mesh import EVEN, NO_MIRROR, ODD, Meshed, Sector
from eesgen.solver.ports import Ports
from eesgen.solver.problem import Problem
from eesgen.solver.sweep import sweep
from eesgen.solver.unknowns import Unknowns

# Each order near cut-off brings resonances, and a basis costs the cube of its size.
_NEAR_ORDERS_PER_BASIS = 30


class Solution:
    """One design's reduced model: a basis for each symmetry of current and part of the band.

    With `both_ways`, it has those for a field along y even where a diagonal mirror gives their
    result. `slack` multiplies the sweep's tolerance.
    """

    def __init__(
        self, problem: Problem, design: Meshed, both_ways: bool = False, slack: float = 1.0
    ) -> None:
        self.problem, self.fills = problem, design.fills
        self._design, self._slack = design, slack
        k0, supports = problem.k0, design.supports
        tilt_x, tilt_y = problem.green.tilt
        has_diagonal = design.is_square and not both_ways and math.isclose(tilt_x, tilt_y)
        self._x_only, is_halved = has_diagonal and not tilt_x, has_diagonal and bool(tilt_x)
        self.bases: list[list[Basis]] = []
        """By sector, then by part."""
        self._part_starts = k0[:1]
        for sectors in problem.sectors(design.mirrors)[: 1 if self._x_only else None]:
            sheets = list(map(Sector.rooftops, sectors, supports))
            drives = np.array(sectors[0].drives)[:, None]
            if any((rooftops.component == drives).any() for rooftops in sheets):
                kernel = problem.kernel(sectors, is_halved)
                near_orders = len(kernel.near_entries) * (1 - k0[0] / k0[-1])
                parts = 1 + int(near_orders / _NEAR_ORDERS_PER_BASIS)
                self._part_starts = k0[:: math.ceil(len(k0) / parts)]
                preconditioners = problem.unlit.preconditioners(supports, sheets, is_halved)
                for diagonal in (EVEN, ODD) if is_halved else (NO_MIRROR,):
                    shared = Unknowns(sheets, diagonal), kernel, preconditioners
                    self.bases.append([Basis(*shared) for _ in self._part_starts])
        self.admittance = self._admittance(problem, problem.ports)
        self.s = problem.ports.scattering(self.admittance, self.fills)
        """(frequency, 4, 4)."""

    def s_between(self, frequency_hz: Reals) -> Values:
        """S at further rising frequencies within the band, to the same tolerance."""
        ports = Ports(self.problem.setup, self.problem.green, wavenumber(frequency_hz))
        return ports.scattering(self._admittance(self.problem, ports), self.fills)

    def s_nearby(self, problem: Problem, design: Meshed) -> Values:
        """S of the same design in a problem with a slightly different stack, to first order."""
        is_same_metal = all(map(np.array_equal, design.metal, self._design.metal))
        if not is_same_metal or problem.grids != self.problem.grids:
            return Solution(problem, design, slack=self._slack).s
        return problem.ports.scattering(self._admittance(problem, problem.ports), self.fills)

    def parts(self, k0: Reals) -> list[slice]:
        """Of these rising wavenumbers: those that each of a sector's bases serves."""
        starts = k0.searchsorted(self._part_starts[1:]).tolist()
        return [slice(*ends) for ends in pairwise([0, *starts, len(k0)])]

    def _admittance(self, problem: Problem, ports: Ports) -> Values:
        """(frequency, 2·sheet, 2·sheet): of all the sectors together, as `Ports` takes it."""
        size = 2 * len(self.fills)
        admittance = np.zeros((len(ports.k0), size, size), complex)
        for bases in self.bases:
            unknowns, found = bases[0].unknowns, self._of_sector(bases, problem, ports)
            if parity := unknowns.diagonal:
                admittance += np.kron(found, [[1, parity], [parity, 1]])
            else:
                admittance[:, unknowns.drives, unknowns.drives] = found
        if self._x_only:
            admittance[:, 1::2, 1::2] = admittance[:, ::2, ::2]
        return ports.admittance(admittance)

    def _of_sector(self, bases: list[Basis], problem: Problem, ports: Ports) -> Values:
        """(frequency, drive, drive). The bases grow only in their own problem."""
        unknowns, is_new = bases[0].unknowns, ports is problem.ports
        sectors = tuple(each.sector for each in unknowns.sheets)
        kernel = problem.kernel(sectors, bool(unknowns.diagonal))
        samples = kernel.samples if is_new else kernel.sample(ports.k0)
        waves, found = self._waves(unknowns, ports), []
        for basis, part in zip(bases, self.parts(ports.k0), strict=True):
            if part.start == part.stop:
                continue
            if problem is self.problem:
                found.append(sweep(basis, samples.take(part), waves[part], is_new))
            else:
                projection = basis.projection_of(kernel)
                found.append(projection.admittance(projection.solve(samples.take(part)).currents))
        return np.concatenate(found)

    def _waves(self, unknowns: Unknowns, ports: Ports) -> Values:
        """(frequency, drive, wave): as `sweep` takes them. One sheet must answer each drive."""
        # Along a diagonal, the weights and a drive along x each hold 1/√2 of the wave.
        weights = self.problem.weights(ports) * (2 if unknowns.diagonal else 1) / self._slack
        if len(self.fills) > 1:
            waves = ports.waves(unknowns.drives, unknowns.diagonal)
        else:
            waves = np.eye(2)[unknowns.drives, unknowns.drives]
        return waves * weights[:, None, None]
