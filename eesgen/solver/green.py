"""The Green's function between rooftops, order by order. It doesn't depend on the design.

θ is an order's wavenumber times the mesh step, and `s` is jk₀. A kernel is (2, 2, order y,
order x), whose first axes are the (x, y) of the testing rooftop and of the source. Where the
unknown is the field in the apertures, it holds admittances in place of impedances (eq. 28).
"""

from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from eesgen.records.stack import Stack
from eesgen.solver.arrays import Mask, Reals, Values
from eesgen.solver.edges import ALIASES, Edges
from eesgen.solver.layers import each_alone
from eesgen.solver.mesh import Mesh
from eesgen.solver.metal import thick_impedances
from eesgen.solver.slopes import NODE_STRETCH

# A smooth function of ln kt is evaluated at so many points for an even mesh and for an uneven one,
# and spread over so many for look-up.
_EVALUATED, _EVALUATED_UNEVEN, _TABULATED = 40, 96, 2048

INCIDENT_RESISTANCE = 1e-4
"""Keeps the incident order's impedances invertible where a spacing is half a wavelength. It is
there only in the apertures' kernel, and the ports take it out again."""


class Waves(NamedTuple):
    """The orders along one axis, with those that look the same on the grid (eq. 7)."""

    k: Reals
    """(alias, order), in radians per metre."""
    weights: Reals
    """(kind, alias, order): the factors along this axis that the products of eq. 6 split into."""


class Pair(NamedTuple):
    """Two sheets, or one twice, and the orders m × n that couple them."""

    first: int
    second: int
    m: Values
    n: Values


class GreensFunction:
    """Of a stack on a mesh. `m` and `n` are orders along x and y, which broadcast together."""

    def __init__(self, stack: Stack, lattice_m: tuple[float, float], mesh: Mesh) -> None:
        self.stack, self.lattice_m, self.mesh, self.tilt = stack, lattice_m, mesh, (0.0, 0.0)
        self.steps_m = [
            (x.edge_step * lattice_m[0], y.edge_step * lattice_m[1]) for x, y in mesh.rulings
        ]
        """At the edges of each sheet, along (x, y)."""
        self.edges = [
            Edges(alone, steps_m, (x.etch, y.etch), mesh.in_apertures, x.stairs)
            for alone, steps_m, (x, y) in zip(
                each_alone(stack), self.steps_m, mesh.rulings, strict=True
            )
        ]

    def lit(self, tilt: tuple[float, float]) -> "GreensFunction":
        """The same under a wave with (kx, ky) = k₀·tilt."""
        tilted = copy(self)
        tilted.tilt = tilt
        return tilted

    def wavenumbers(self, m: Values, n: Values) -> tuple[Reals, Reals]:
        """(kx, ky) at normal incidence."""
        return 2 * np.pi / self.lattice_m[0] * m, 2 * np.pi / self.lattice_m[1] * n

    def within(self, pair: Pair, radius: float) -> Mask:
        """(order y, order x): which of its orders have at most this kt at normal incidence."""
        return np.asarray(np.hypot(*self.wavenumbers(pair.m, pair.n[:, None])) <= radius)

    def shortness(self, sheet: int, m: Values, n: Values) -> tuple[Reals, Reals]:
        """z = sin²(θ/2) along (x, y), for the steps at this sheet's edges."""
        x, y = (k * h for k, h in zip(self.wavenumbers(m, n), self.steps_m[sheet], strict=True))
        if self.mesh.is_even:
            return np.sin(x / 2) ** 2, np.sin(y / 2) ** 2
        z_x, z_y = (np.minimum(theta**2 / (4 + NODE_STRETCH * theta**2), 1) for theta in (x, y))
        return z_x, z_y

    def factors(self, first: int, second: int, m: Values, n: Values) -> Reals:
        """(2, ...): the edge correction between two sheets."""
        own = self.edges[first].factors(*self.shortness(first, m, n))
        if first == second:
            return own
        return np.asarray(np.sqrt(own * self.factors(second, second, m, n)))

    def shapes(self, kx: Reals, ky: Reals) -> Reals:
        """(2, ...): a rooftop is a triangle along its current and a pulse across it (eq. 5).

        They are 1 on an uneven mesh, whose transforms hold them.
        """
        step_x, step_y = self.steps_m[0] if self.mesh.is_even else (0, 0)
        x, y = np.sinc(kx * step_x / (2 * np.pi)), np.sinc(ky * step_y / (2 * np.pi))
        return np.array([x**2 * y, x * y**2])

    def responses(self, stack: Stack, s: Values, kt_squared: Values, incident: Values) -> Values:
        """(2, sheet, sheet, ...): the (TE, TM) impedances, or for apertures their inverses.

        `incident` marks that order.
        """
        impedances = thick_impedances(stack, s, kt_squared)
        if not self.mesh.in_apertures:
            return impedances
        for sheet in range(len(self.edges)):
            impedances[:, sheet, sheet] += INCIDENT_RESISTANCE * incident
        last = np.moveaxis(impedances, (1, 2), (-2, -1))
        return np.moveaxis(np.linalg.inv(last), (-2, -1), (1, 2))

    def principal(self, k0: Reals, m: Values, n: Values) -> Values:
        """The impedance of the orders (m, n) without their aliases (eq. 6).

            Z_ab = F_a F_b [Z_TE δ_ab + (Z_TM − Z_TE) k_a k_b / |k|²]

        `k0` is (frequency,), the orders are (order,), and Z is (frequency, order, 2·sheet,
        2·sheet), with the (x, y) of each sheet together.
        """
        kx, ky = self.wavenumbers(m, n)
        x, y = kx + k0[:, None] * self.tilt[0], ky + k0[:, None] * self.tilt[1]
        radial = x**2 + y**2
        responses = self.responses(self.stack, 1j * k0[:, None], radial, (m == 0) & (n == 0))
        roots = np.stack([self.factors(i, i, m, n) for i in range(len(self.edges))], axis=1) ** 0.5
        te, tm = responses * (roots[:, None] * roots[:, :, None])[..., None, :]
        # At kt = 0 the two impedances are equal, and the direction is of no account.
        charge = (tm - te) / np.where(radial == 0, 1, radial)
        shape_x, shape_y = self.shapes(x, y)
        cross = charge * (x * y * shape_x * shape_y)
        along_x, along_y = (te + charge * x**2) * shape_x**2, (te + charge * y**2) * shape_y**2
        blocks = np.array([[along_x, cross], [cross, along_y]]).transpose(4, 5, 2, 0, 3, 1)
        return blocks.reshape(*radial.shape, 2 * len(te), -1)

    def overlap(self, sheet: int, m: Values, n: Values) -> Reals:
        """The kernel of a unit resistance per square, which is the rooftops' overlap (eq. 8)."""
        shortness = self.shortness(sheet, m, n[:, None])
        etched = self.edges[sheet].etch_factor(*shortness)
        x, y = ((1 - 2 / 3 * z * self.mesh.is_even) * etched for z in shortness)
        return np.array([[x, 0 * x], [0 * y, y]])

    def aliases(self, m: Values, n: Values, k0: float, leave_out: Mask) -> "Aliases":
        """Of the orders m × n, under a wave of this wavenumber."""
        x, y = (
            _waves(k + k0 * lean, step_m if self.mesh.is_even else None)
            for k, lean, step_m in zip(
                self.wavenumbers(m, n), self.tilt, self.steps_m[0], strict=True
            )
        )
        return Aliases(x, y, leave_out)


class Aliases:
    """The orders that look the same on the grid as each of the orders m × n: 3×3 if it is even.

    The principal alias is left out where `leave_out`, which is (order y, order x).
    """

    def __init__(self, x: Waves, y: Waves, leave_out: Mask) -> None:
        self.squared = y.k[:, :, None, None] ** 2 + x.k**2
        """kt², as (alias y, order y, alias x, order x)."""
        rows, columns = np.nonzero(leave_out)
        self._left_out = len(y.k) // 2, rows, len(x.k) // 2, columns
        self.squared[self._left_out] = self.squared.max()
        self._x, self._y = x.weights, y.weights

    def fold(self, impedances: Values) -> Values:
        """The kernels (..., 2, 2, order y, order x) of (TE or TM, ..., the shape of `squared`)."""
        te = impedances[0].copy()
        charge = (impedances[1] - te) / self.squared
        te[..., *self._left_out] = charge[..., *self._left_out] = 0

        def total(values: Values, kind_x: int, kind_y: int) -> Values:
            x, y = self._x[kind_x], self._y[kind_y]
            if len(x) == 1:
                return np.asarray(values[..., 0, :, 0, :] * (y.T * x))
            over_x = np.einsum("...anbm,bm->...anm", values, x)
            return np.asarray(np.einsum("...anm,an->...nm", over_x, y))

        triangle, pulse, slope, cross = range(4)
        mixed = total(charge, cross, cross)
        kernels = np.empty((*mixed.shape[:-2], 2, 2, *mixed.shape[-2:]), mixed.dtype)
        kernels[..., 0, 0, :, :] = total(te, triangle, pulse) + total(charge, slope, pulse)
        kernels[..., 1, 1, :, :] = total(te, pulse, triangle) + total(charge, pulse, slope)
        kernels[..., 0, 1, :, :] = kernels[..., 1, 0, :, :] = mixed
        return kernels


class RadialTable:
    """Functions of kt alone, which are far quicker to look up than to evaluate."""

    def __init__(self, least_squared: float, most_squared: float, is_even: bool) -> None:
        """For this range of kt², on an even mesh or an uneven one."""
        self._low, self._high = np.log([least_squared, most_squared])
        points, self._spreading = _spreading(_EVALUATED if is_even else _EVALUATED_UNEVEN)
        self.kt = np.exp((self._low + (self._high - self._low) * points) / 2)
        """Where the functions must be given."""

    @classmethod
    def covering(cls, aliases: Sequence[Aliases]) -> "RadialTable":
        least = min(each.squared.min() for each in aliases)
        most = max(each.squared.max() for each in aliases)
        return cls(least, most, is_even=len(aliases[0].squared) > 1)

    def tabulated(self, values: Reals) -> Reals:
        """(..., point of `kt`) -> (..., entry)."""
        table = values.reshape(-1, len(self.kt)) @ self._spreading
        return np.asarray(table.reshape(*values.shape[:-1], -1))

    def look_up(self, table: Reals, aliases: Aliases) -> Reals:
        """(..., entry) -> (..., the shape of these aliases)."""
        place = np.log(aliases.squared) - self._low
        place *= (_TABULATED - 1) / (self._high - self._low)
        below = np.minimum(place.astype(np.intp), _TABULATED - 2)
        place -= below
        found, rise = table.take(below, axis=-1), table.take(below + 1, axis=-1)
        rise -= found
        rise *= place
        return np.asarray(np.add(found, rise, out=found))


def _waves(k: Reals, even_step_m: float | None) -> Waves:
    if even_step_m is None:
        return Waves(k[None], np.array([k**0, k**0, k**2, k])[:, None])
    k = k + 2 * np.pi / even_step_m * ALIASES[:, None]
    pulse = np.sinc(k * even_step_m / (2 * np.pi))
    squared = pulse**2
    # The two kinds of rooftop are half a step apart, which turns the sign of odd aliases.
    cross = (-1.0) ** ALIASES[:, None] * k * pulse * squared
    return Waves(k, np.array([squared**2, squared, (k * squared) ** 2, cross]))


@cache
def _spreading(count: int) -> tuple[Reals, Values]:
    """Chebyshev's points in 0 to 1, and the matrix that interpolates from them to even steps."""
    points, even = chebyshev.chebpts2(count), np.linspace(-1, 1, _TABULATED)
    at_points, at_even = (chebyshev.chebvander(x, count - 1) for x in (points, even))
    return (points + 1) / 2, np.linalg.solve(at_points.T, at_even.T)
