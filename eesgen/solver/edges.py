"""The edge correction: factors on the kernel that put the metal's edges where they belong.

Rooftops can't follow the singular charge and current at an edge, so the metal acts as if its
edges had moved back by about a tenth of a step, and by more if it is thick. The half-plane's
Wiener-Hopf solution gives that shift (eq. 14), and a factor on the kernel cancels it (eq. 15).
Another moves the edges by the part of the etch that is less than a step (eq. 16). The factors are
1 for the incident order. A leading axis of two is (TE, TM), and z is sin²(θ/2) of an order whose
phase advances by θ in a step.

Where the unknown is the field in the apertures, it is their edges that move back, and TE and TM
change places.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from eesgen.records.stack import Metal, Sheet, Stack
from eesgen.solver import slopes
from eesgen.solver.arrays import Reals
from eesgen.solver.layers import without_loss
from eesgen.solver.metal import thick_impedances, touching_permittivities

ALIASES = np.array([-1, 0, 1])


class Fitted(NamedTuple):
    """The solver's empirical constants. benchmarks/fit_edges.py fits them."""

    curvature: tuple[float, ...] = (-0.25, 0.4)
    corner: tuple[float, ...] = (-0.85, 0.72)
    """Both are (TE, TM), leave a straight edge where it is, and act on corners and narrow gaps."""


FITTED = Fitted()

# A field that is uniform between the side walls makes an edge too bold by this share of the
# thickness, against Wheeler's conformal map (eq. 18).
_WALL_EXCESS = 0.0197


class Edges:
    """The correction for a single stack, where the steps at its edges are `steps_m` along (x, y).

    `etch` is in those steps. `stairs` stand for smooth edges, and are corrected for that too.
    """

    def __init__(
        self,
        single: Stack,
        steps_m: Sequence[float],
        etch: Sequence[float],
        in_apertures: bool,
        stairs: slopes.Stairs | None = None,
    ) -> None:
        self._steps_m, self._etch, self._in_apertures = steps_m, etch, in_apertures
        shifts = {step_m: _shifts(single, step_m, in_apertures) for step_m in set(steps_m)}
        self._shifts = [shifts[step_m] for step_m in steps_m]
        # From the metal's recess to that of the unknowns' edges.
        self._sign = -1 if in_apertures else 1
        self._slopes = self._weights_for(stairs, single) if stairs else None

    def factors(self, z_x: Reals, z_y: Reals) -> Reals:
        """(2, ...): on the field's kernel."""
        factors = self._straight_factors(z_x, z_y)
        if weights := self._slopes:
            factors = factors * np.exp(np.multiply.outer(weights.field, weights.shape(z_x, z_y)))
        return np.asarray(factors[:: self._sign])

    def _straight_factors(self, z_x: Reals, z_y: Reals) -> Reals:
        """(2, ...): for the current along an edge, and for the charge."""
        x, y = z_x[..., None], z_y[..., None]
        curvature, corner = np.array(FITTED.curvature), np.array(FITTED.corner)

        def along(z: Reals, axis: int) -> Reals:
            strengths, walls, _ = self._shifts[axis]
            recess = self._sign * self._etch[axis] + walls
            return np.asarray((1 - strengths * z) * (1 + curvature * z) * np.exp(4 * recess * z))

        return np.asarray(np.moveaxis(along(x, 0) * along(y, 1) * (1 + corner * x * y), -1, 0))

    def _weights_for(self, stairs: slopes.Stairs, single: Stack) -> "_SlopeWeights":
        """They give a slanted edge the shift that a straight one has."""
        z = slopes.rescaled(slopes.SHORTNESS, 1 / stairs.tread)

        def field_shifts(tread: float, z: Reals) -> Reals:
            step_m = tread * self._steps_m[0]
            static = _static_kernels(without_loss(single), step_m, self._in_apertures)
            return slopes.mesh_shifts(static) + slopes.shifts_of(np.log(self._straight_factors(*z)))

        field = straight = field_shifts(stairs.tread, z)
        if stairs.tread != 1:
            straight = field_shifts(1, slopes.SHORTNESS) / stairs.tread
        recess = slopes.shifts_of(4 * z.sum(axis=0))
        ohmic = slopes.mesh_shifts(lambda kh: np.array([kh**2, kh**2]))[0]
        shifts = field - straight[:, :1], recess - recess[0], ohmic - ohmic[0]
        return _SlopeWeights(stairs.tread, *map(stairs.cancelling, shifts))

    def etch_factor(self, z_x: Reals, z_y: Reals) -> Reals:
        """The part of the etch and of the slopes alone, which the metal's own resistance takes."""
        exponent = 4 * (self._etch[0] * z_x + self._etch[1] * z_y)
        if weights := self._slopes:
            exponent += (weights.ohmic + self._etch[0] * weights.recess) * weights.shape(z_x, z_y)
        return np.asarray(np.exp(exponent))

    def recess_rate(self, z_x: Reals, z_y: Reals) -> Reals:
        """How the logarithm of any kernel grows for each metre that the metal recedes (eq. 16)."""
        rate = 4 * (z_x / self._steps_m[0] + z_y / self._steps_m[1])
        if weights := self._slopes:
            rate += weights.recess * weights.shape(z_x, z_y) / self._steps_m[0]
        return np.asarray(self._sign * rate)

    def loss_weight(self, sharpness: Reals) -> Reals:
        """Of the loss at the edges, which the mesh misses (eq. 21).

        `sharpness` is 1 for metal many skin depths thick, and falls to 0 in a resistive film.
        """
        thick = np.pi * (1 + self._sign * sum(shifts.wall_slope for shifts in self._shifts))
        return np.asarray(2 / np.pi * np.log1p(np.expm1(thick) * sharpness))


class _SlopeWeights(NamedTuple):
    """Of eq. 30: for the field's two kernels, for one step of recess, and for a resistance."""

    tread: float
    field: Reals
    recess: Reals
    ohmic: Reals

    def shape(self, z_x: Reals, z_y: Reals) -> Reals:
        return slopes.shape(slopes.rescaled(z_x, self.tread), slopes.rescaled(z_y, self.tread))


class _Shifts(NamedTuple):
    """Along one axis. The first two are for the current along an edge, and for the charge."""

    strengths: Reals
    walls: Reals
    wall_slope: float


@lru_cache(maxsize=256)
def _shifts(single: Stack, step_m: float, in_apertures: bool) -> _Shifts:
    lossless, metal = without_loss(single), single.sheet.metal
    thin = _mesh_shift(lossless.with_sheet(Sheet()), step_m, in_apertures)
    strengths = 1 - np.maximum(1 + 2 * thin, 0.3) ** 2
    if not (thickness := metal.thickness_m / step_m):
        return _Shifts(strengths, np.zeros(2), 0.0)

    # The excess is energy in the host alone, while a shift acts on both media.
    neighbours = touching_permittivities(single)
    excess = _WALL_EXCESS * np.array([1, min(neighbours) / np.mean(neighbours)])
    if in_apertures:
        excess = -excess[::-1]

    def wall_shift(share: float) -> Reals:
        thinner = lossless.with_sheet(Sheet(Metal(None, share * metal.thickness_m)))
        shift = _mesh_shift(thinner, step_m, in_apertures)
        return np.asarray(shift - thin + excess * share * thickness)

    walls = wall_shift(1)
    if not metal.conductivity_s_m:
        return _Shifts(strengths, walls, 0.0)
    # The magnetic field, which makes the loss, is an aperture's charge.
    slope = (wall_shift(0.99) - walls)[int(in_apertures)] / (0.01 * thickness)
    return _Shifts(strengths, walls, slope)


def _static_responses(lossless: Stack, step_m: float, in_apertures: bool, kh: Reals) -> Reals:
    """(2, ...): at these |k|h, for the current along an edge and for the charge."""
    static = thick_impedances(lossless, np.array(1e-9 / step_m), (kh / step_m) ** 2)[:, 0, 0]
    return 1 / static[::-1] if in_apertures else static


def _static_kernels(lossless: Stack, step_m: float, in_apertures: bool) -> Callable[[Reals], Reals]:
    """Takes |k|h to the kernels (2, ...) of the loops of current and of the charge."""
    knots = np.geomspace(1e-3, 1e5, 400)
    static = _static_responses(lossless, step_m, in_apertures, knots)
    logarithms = np.log(static * [knots**2, knots**-2])
    return lambda kh: np.exp([np.interp(np.log(kh), np.log(knots), each) for each in logarithms])


def _mesh_shift(lossless: Stack, step_m: float, in_apertures: bool) -> Reals:
    """(2,): how far the mesh moves a straight edge outwards, in steps (eq. 14)."""
    # Midpoint rule; the part from π to infinity is mapped onto the same points by θ → π²/θ.
    theta = np.pi * (np.arange(256) + 0.5) / 256
    aliased = theta + 2 * np.pi * ALIASES[:, None]
    points = np.vstack([aliased, np.pi**2 / theta])
    static = _static_responses(lossless, step_m, in_apertures, points)
    static[1] /= points**2
    on_grid = (static[:, :-1] * np.sinc(aliased / (2 * np.pi)) ** 2).sum(axis=1)
    on_grid *= 1 + np.outer(FITTED.curvature, np.sin(theta / 2) ** 2)
    below_pi, above_pi = static[:, 1], static[:, -1]
    integrand = (
        np.log(on_grid) / (2 * np.sin(theta / 2)) ** 2
        - np.log(below_pi) / theta**2
        - np.log(above_pi) / np.pi**2
    )
    return np.asarray(-integrand.mean(axis=1))
