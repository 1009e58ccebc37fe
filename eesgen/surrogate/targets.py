"""What a sheet is asked for, as a misfit of its Γ at each frequency; and a generator's condition.

Any limit on a power allows a disc of Γ, or what lies outside one. So each is a form
α·|Γ|² − 2·Re(β*·Γ) + γ, scaled to be 0 at the best passive Γ and 1 at the limit (docs/theory.md,
eq. 34). Its coefficients are (α, Re β, Im β, γ), and all 0 at a frequency that doesn't matter.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eesgen.generator.model import Floats
from eesgen.records.materials import Bands
from eesgen.records.quantities import View
from eesgen.records.requirement import Requirement
from eesgen.surrogate.circuit import Gammas, Reals, resample
from eesgen.surrogate.host import FEATURES, Host, Weights, gammas_in

GRID_HZ = (np.geomspace(7, 66, 224) - 6) * 1e9
"""On the reference stack: 1 to 60 GHz, in steps of about 1% where cells resonate."""

_BINS = 40
# The values of a form at these Γ give its coefficients.
_PROBES = np.array([0, 1, -1, 1j], np.complex64)
_FROM_PROBES = np.linalg.inv(
    np.array([abs(_PROBES) ** 2, -2 * _PROBES.real, -2 * _PROBES.imag, np.ones(4)])
)
# Where no passive Γ meets the limit, or hardly any, the best are asked for within about this.
_LEAST_RADIUS = 0.05
# As a stop band, this distance from a perfect short is 16 dB.
_NEAR = 0.3
_POLARISATION_OF_AXIS = "TM", "TE"


@dataclass(frozen=True)
class Target:
    """`forms` is (axis, point of the grid, coefficient), for the field along x and then y.

    With square symmetry there is one axis.
    """

    host: Host
    forms: Floats

    @classmethod
    def of_limits(cls, host: Host, requirements: Iterable[Requirement], axes: int) -> Self:
        """For a sheet that must meet these by itself."""
        forms, frequency_hz = np.zeros((axes, len(GRID_HZ), 4), np.float32), grid_hz(host)
        for each in requirements:
            points = band_points(host, each.lowest_hz, each.highest_hz)
            wanted = limit_forms(power_forms(host, each, frequency_hz[points]), each)
            for axis in range(axes):
                if axes == 1 or each.polarisation != _POLARISATION_OF_AXIS[1 - axis]:
                    forms[axis, points] += wanted
        return cls(host, forms)

    @classmethod
    def near(cls, host: Host, bands_hz: Bands, frequency_hz: Reals, gammas: Gammas) -> Self:
        """For a sheet that should have about these Γ (frequency, axis) in the bands."""
        inside = np.zeros((len(GRID_HZ), 1), np.bool_)
        for band_hz in bands_hz:
            inside[band_points(host, *band_hz)] = True
        centres = resample(gammas, frequency_hz, grid_hz(host)).T
        return cls(host, disc_forms(centres, _NEAR) * inside)

    @cached_property
    def points(self) -> NDArray[np.intp]:
        """Those of the grid that matter."""
        return np.flatnonzero(self.forms.any(axis=(0, 2)))

    def worst_misfits(self, weights: Weights) -> Floats:
        """(cell,), by the forward model."""
        gammas = gammas_in(weights, self.host.terms(grid_hz(self.host)[self.points]))
        return np.asarray(misfits(self.forms[:, self.points], gammas).max(axis=(1, 2)))

    @property
    def condition(self) -> Floats:
        return np.asarray(conditions(self.forms[None], self.host.features[None])[0])


def grid_hz(host: Host) -> Reals:
    return np.asarray(GRID_HZ / host.circuit.scale)


def band_points(host: Host, lowest_hz: float, highest_hz: float) -> slice:
    """From the point nearest to one edge, to that nearest to the other."""
    places = np.interp([lowest_hz, highest_hz], grid_hz(host), np.arange(len(GRID_HZ)))
    first, last = np.rint(places).astype(int).tolist()
    return slice(first, last + 1)


def power_forms(host: Host, requirement: Requirement, frequency_hz: Reals) -> Reals:
    """(2, frequency, coefficient): the power that it limits is the first form over the second."""
    probes = np.broadcast_to(_PROBES, (len(frequency_hz), len(_PROBES)))
    powers = requirement.powers(host.circuit.waves(probes, frequency_hz), View())[0][1]
    below = abs(host.circuit.denominators(probes, frequency_hz)) ** 2
    return np.asarray(np.array([powers * below, below]) @ _FROM_PROBES)


def limit_forms(powers: Reals, requirement: Requirement) -> Floats:
    """(frequency, coefficient), from the `power_forms` of a requirement of this kind."""
    excess = powers[0] - 10 ** (-requirement.limit_db / 10) * powers[1]
    excess *= 1 if requirement.quantity.is_upper_bound else -1
    alpha, beta = excess[:, 0], np.hypot(excess[:, 1], excess[:, 2])
    best = np.where(beta < alpha, beta / alpha.clip(1e-12), 1)
    least = alpha * best**2 - 2 * beta * best + excess[:, 3]
    excess[:, 3] -= least
    room = np.maximum(-least, _LEAST_RADIUS**2 * np.maximum(abs(alpha), beta) + 1e-12)
    return np.asarray(excess / room[:, None], np.float32)


def disc_forms(centres: Gammas, radius: float | Reals) -> Floats:
    """(..., coefficient): within this distance of each Γ."""
    parts = np.array([np.ones(centres.shape), centres.real, centres.imag, abs(centres) ** 2])
    return np.asarray(np.moveaxis(parts / radius**2, 0, -1), np.float32)


def misfits(forms: Floats, gammas: Gammas) -> Floats:
    """(..., point): of this Γ. It is at most 1 where the target is met."""
    alpha, beta_real, beta_imaginary, gamma = np.moveaxis(forms, -1, 0)
    along_real = gammas.real * (alpha * gammas.real - 2 * beta_real)
    return np.asarray(along_real + gammas.imag * (alpha * gammas.imag - 2 * beta_imaginary) + gamma)


def condition_width(axes: int) -> int:
    return axes * 3 * _BINS + FEATURES


def conditions(forms: Floats, features: Floats) -> Floats:
    """For many targets: (target, axis, point, coefficient) and their hosts' -> (target, width)."""
    strengths = np.maximum(abs(forms[..., 0]), np.hypot(forms[..., 1], forms[..., 2]))
    weights = np.log1p(strengths) / strengths.clip(1e-9)
    binned = _bin_shares() @ (forms[..., :3] * weights[..., None])
    # So that a narrow band doesn't fade beside a wide one.
    covered = ((strengths > 0) @ _bin_shares().T)[..., None]
    binned /= np.sqrt(covered + 0.02)
    flat = binned.reshape(len(forms), forms.shape[1] * 3 * _BINS)
    return np.hstack([flat, features], dtype=np.float32)


@cache
def _bin_shares() -> Floats:
    """(bin, point): overlapping triangles, which keep a band's edges to within a point."""
    step = (len(GRID_HZ) - 1) / (_BINS - 1)
    distances = abs(np.arange(len(GRID_HZ)) / step - np.arange(_BINS)[:, None])
    return np.asarray((1 - distances).clip(0) / step, np.float32)
