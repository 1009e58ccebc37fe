"""Concentric rings solved on their true circles, to check the fast solver's staircases against.

It imports nothing from eesgen, and has no grid: each function spans a whole ring, and has the
singularity of its edges. The sheet is thin perfect metal on the front of the stack, lit from the
normal with E along y. Lengths are in periods.
"""

from typing import NamedTuple

import numpy as np
from dense_solver import node_impedances
from scipy.constants import speed_of_light


class Ring(NamedTuple):
    """Its radii, and the width of a `cut` at the top or, if that is negative, at the bottom."""

    inner: float
    outer: float
    cut: float = 0.0


class Rings:
    """Strips or slots, summed over so many Floquet `orders` to each side of zero."""

    def __init__(self, rings, are_slots, orders=100, across=3, along=12):
        self._are_slots, m = are_slots, np.arange(orders + 1)
        k = 2 * np.pi * m
        spectra = np.concatenate([_spectra(r, k, are_slots, across, along) for r in rings])
        self._kt, azimuth = np.hypot(k[:, None], k).ravel(), np.arctan2(k, k[:, None]).ravel()
        azimuth[0] = np.pi / 2
        x, y = spectra.reshape(len(spectra), 2, -1).swapaxes(0, 1)
        cos, sin = np.cos(azimuth), np.sin(azimuth)
        te_tm = np.hstack([y * cos - x * sin, x * cos + y * sin])
        self._parts, self._incident = np.hstack([te_tm.real, te_tm.imag]), y[:, 0].real

        # A sum that fades out at K misses a share of 1/K, which two such sums cancel.
        def fading(last):
            return np.cos(np.pi / 2 * np.clip(2 * self._kt / last - 1, 0, 1)) ** 2

        copies = np.outer(1 + (m > 0), 1 + (m > 0)).ravel()
        self._weights = copies * (2 * fading(k[-1]) - fading(k[-1] / 2))

    def reflection(self, stack, period_m, frequency_hz):
        k0 = 2 * np.pi * frequency_hz * period_m / speed_of_light
        impedances = node_impedances(stack, period_m, k0, self._kt)[0][..., 0, 0]
        kernel = np.tile((self._weights * impedances ** (-1 if self._are_slots else 1)).ravel(), 2)
        real, imaginary = (
            (self._parts * part) @ self._parts.T for part in (kernel.real, kernel.imag)
        )
        mean = self._incident @ np.linalg.solve(real + 1j * imaginary, self._incident)
        bare = impedances[0, 0]
        return (2 * mean if self._are_slots else 2 * bare * (1 - bare * mean)) - 1


def _spectra(ring, k, are_slots, across, along):
    """(function, x or y, order x, order y) of the current on a strip, or the field in a slot."""
    half_width, middle = (ring.outer - ring.inner) / 2, (ring.outer + ring.inner) / 2
    # Gauss-Chebyshev nodes, across the ring and along its right half.
    a = _nodes(int(k[-1] * half_width) + 8)[:, None]
    t = _nodes(int(2.6 * k[-1] * ring.outer) + 20) / 2
    radius = middle + half_width * np.cos(a)
    # Of each function, the parts that are singular and that vanish at the long edges.
    singular = [np.cos(i * a) for i in range(across)]
    vanishing = [np.sin(i * a) * np.sin(a) * middle / radius for i in range(1, across)]
    if ring.cut:
        angle = (np.pi - abs(ring.cut) / 2 / middle) * np.cos(t)
        degrees = 2 * np.arange(along)[:, None] + (1 if are_slots else 2)
        running = np.sin(degrees * t) * np.sin(t)
        crossing = np.cos((degrees if are_slots else degrees - 2) * t)
    else:
        angle, turns = 2 * t, 2 * np.arange(along)[:, None] + 1
        running, crossing = np.sin(turns * angle), np.cos(turns * angle)
        if are_slots:
            running, crossing = crossing, running
    side = -1 if ring.cut > 0 else 1
    outwards = np.array([np.sin(angle), side * np.cos(angle)])
    onwards = np.array([np.cos(angle), -side * np.sin(angle)])
    first, second = (outwards, onwards) if are_slots else (onwards, outwards)
    x, y = radius * outwards[:, None]
    # The field along x is odd in x, and that along y is even.
    over_x = np.array([np.sin(k * x[..., None]), np.cos(k * x[..., None])])
    over_y = np.exp(1j * np.outer(y, k)).view(float)
    found = []
    for shapes, turning, direction in ((singular, running, first), (vanishing, crossing, second)):
        for shape in shapes:
            for values in shape * radius * (turning[:, None] * direction)[:, :, None] / x.size:
                weighted = (values[..., None] * over_x).reshape(2, -1, len(k))
                found.append((weighted.mT @ over_y).view(complex) * [[[1j]], [[1]]])
    return np.array(found)


def _nodes(count):
    return np.pi * (np.arange(count) + 0.5) / count
