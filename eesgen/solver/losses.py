"""The metal's own impedance, as static kernels whose coefficients depend on the frequency."""

import numpy as np

from eesgen.solver.arrays import Reals, Values
from eesgen.solver.green import GreensFunction, Pair, RadialTable
from eesgen.solver.layers import static_stack
from eesgen.solver.metal import edge_sharpness, face_currents, slab_impedances

# Of the faces' impedance. That through the metal is less from about ten skin depths on.
_LEAST_THROUGH = 1e-4


class Resistance:
    """Of the sheets that have the same resistance per square."""

    def __init__(self, green: GreensFunction, sheets: list[int]) -> None:
        self._green, self._sheets, self._sheet = green, sheets, green.stack.sheets[sheets[0]]

    def terms(self, pairs: list[Pair]) -> list[list[Reals]]:
        """The kernels for each pair."""
        return [
            [self._green.overlap(first, m, n) * (first == second and first in self._sheets)]
            for first, second, m, n in pairs
        ]

    def coefficients(self, k0: Reals) -> list[Values]:
        """(frequency,) for each of those kernels."""
        return [slab_impedances(self._sheet, 1j * k0).through]


class Conductor(Resistance):
    """Of the sheets of one real metal: through it, on its faces, and at its edges (eq. 21)."""

    def __init__(self, green: GreensFunction, sheets: list[int], k0: Reals) -> None:
        super().__init__(green, sheets)
        sharpness = edge_sharpness(self._sheet.metal, np.mean(k0, keepdims=True))
        weights = [float(green.edges[sheet].loss_weight(sharpness)[0]) for sheet in sheets]
        self._edge_shares = {i: w / weights[0] for i, w in zip(sheets, weights, strict=True)}
        self._step_m = min(min(green.steps_m[sheet]) for sheet in sheets)
        slab = slab_impedances(self._sheet, 1j * k0.min(keepdims=True))
        is_opaque = green.mesh.in_apertures or abs(slab.through / slab.face)[0] < _LEAST_THROUGH
        self._has_through = not is_opaque
        # Steps this fine can hold loops of current that are on the side walls alone.
        is_fine = bool(self._step_m < 2 * self._sheet.metal.thickness_m)
        self._has_walls = self._has_through and is_fine

    def terms(self, pairs: list[Pair]) -> list[list[Reals]]:
        green, in_apertures = self._green, self._green.mesh.in_apertures
        all_aliases = [green.aliases(pair.m, pair.n, 0, green.within(pair, 0)) for pair in pairs]
        table, s = RadialTable.covering(all_aliases), np.array(1e-9 / self._step_m)
        faces = face_currents(static_stack(green.stack), s, table.kt**2)
        static = green.responses(static_stack(green.stack), s, table.kt**2, np.zeros(1))
        if in_apertures:
            # Fields in place of currents, on which the metal's impedance acts as −Y·δZ·Y.
            faces = np.einsum("pkfiq,pijq->pkfjq", faces, static * s)
        own = faces[:, self._sheets]
        squares = np.einsum("pkfiq,pkfjq->pijq", own, own) * (-1 if in_apertures else 1)
        magnetic = static * (s if in_apertures else 1 / s)
        magnetic[1] = 0

        terms = super().terms(pairs) if self._has_through else [[] for _ in pairs]
        for found, aliases, pair in zip(terms, all_aliases, pairs, strict=True):
            first, second, m, n = pair
            radial = [squares[:, first, second], magnetic[:, first, second]]
            radial += [faces[:, first, :, first].sum(axis=1) ** 2] * self._has_walls
            kernels = aliases.fold(table.look_up(table.tabulated(np.stack(radial, 1)), aliases))
            kernels *= green.factors(first, second, m, n[:, None])[0]
            recess = sum(self._recess(sheet, m, n[:, None]) for sheet in (first, second)) / 2
            found += [kernels[0], kernels[1] * recess]
            if self._has_walls:
                is_own = first == second and first in self._sheets
                found.append((found[0] - kernels[2]) * is_own * ~green.within(pair, 0))
        return terms

    def coefficients(self, k0: Reals) -> list[Values]:
        slab, edges = slab_impedances(self._sheet, 1j * k0), self._green.edges[self._sheets[0]]
        at_edges = slab.total * edges.loss_weight(edge_sharpness(self._sheet.metal, k0))
        if self._green.mesh.in_apertures:
            return [-slab.face / k0**2, -at_edges / k0**2]
        # A few skin depths turn the impedance through the metal negative. The faces' impedance
        # outweighs that, but not for the current on the walls.
        on_walls = -slab.through.real.clip(max=0) - 1j * slab.through.imag.clip(max=0)
        through = [slab.through] * self._has_through
        return [*through, slab.face, at_edges] + [on_walls] * self._has_walls

    def _recess(self, sheet: int, m: Values, n: Values) -> Reals:
        rate = self._green.edges[sheet].recess_rate(*self._green.shortness(sheet, m, n))
        return self._edge_shares.get(sheet, 0.0) * rate


def lossy_metals(green: GreensFunction, k0: Reals) -> list[Resistance]:
    """One for each material in the stack that is not a perfect conductor."""
    by_material: dict[object, list[int]] = {}
    for number, sheet in enumerate(green.stack.sheets):
        if sheet.metal.conductivity_s_m or sheet.resistance_ohm:
            by_material.setdefault(sheet.resistance_ohm or sheet.metal, []).append(number)
    return [
        Resistance(green, sheets)
        if green.stack.sheets[sheets[0]].resistance_ohm
        else Conductor(green, sheets, k0)
        for sheets in by_material.values()
    ]
