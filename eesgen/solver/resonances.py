"""Resonances that are narrower than a sweep's step, and so hide between its points.

Near one, S = a smooth part + r / (f − p). Five neighbouring points give the pole p (eq. 24), even
if none lies on the resonance. More points are solved around it until it is resolved.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eesgen.records.response import MAX_RESONANCES
from eesgen.records.stack import Stack
from eesgen.solver.arrays import Indices, Reals, Values

# A resonance counts if it takes |S| so far outside the range of the two points beside it.
LEAST_DEPARTURE = 0.005

_WINDOW = 5
# Of a band's highest frequency: a sweep that is coarser than this is filled in first.
_WIDEST_STEP = 0.01
# Of S between two points. Past this, a window may hold several poles.
_LARGEST_JUMP = 0.3
_MOST_ROUNDS = 6
# A closer point would add nothing but rounding errors.
_LEAST_WIDTH = 1e-7
# Offsets from a resonance, in its half-widths, that go evenly round its circle.
_AROUND = np.tan(np.linspace(-1.55, 1.55, 501))

Solver = Callable[[Reals], Values]
"""Rising frequencies -> S as (frequency, 4, 4)."""


class Poles(NamedTuple):
    """Each is (pole,): S ≈ background + residue / (f − frequency), in hertz."""

    frequency: Values
    residue: Values
    background: Values


class Found(NamedTuple):
    """Peaks and dips, by rising frequency."""

    frequency_hz: Reals
    s: Values
    departure: Reals


def searched_entries(ports: int, stack: Stack) -> tuple[Indices, Indices]:
    """The (out, in) ports of the co-polar transmission, or reflection over a ground plane."""
    into = np.arange(0, ports, 2)
    return into + (not stack.ground), into


def find_resonances(
    band_hz: Reals, s: Values, entries: tuple[Indices, Indices], solver: Solver
) -> Found:
    """The peaks and dips that hide in one rising band.

    `entries` are the (out, in) ports of the curves to search.
    """
    known_hz, known = band_hz, s

    def solve_also(more_hz: Reals) -> None:
        nonlocal known_hz, known
        if len(more_hz := np.setdiff1d(more_hz, known_hz)):
            order = np.argsort(np.append(known_hz, more_hz))
            known_hz = np.append(known_hz, more_hz)[order]
            known = np.concatenate([known, solver(more_hz)])[order]

    solve_also(_fill_in(band_hz))
    for _ in range(_MOST_ROUNDS):
        curves = known[:, *entries]
        poles = _narrow_poles(known_hz, curves, band_hz)
        jumps = np.flatnonzero(abs(np.diff(curves, axis=0)).max(axis=1) > _LARGEST_JUMP)
        halfway_hz = (known_hz[jumps] + known_hz[jumps + 1]) / 2
        wanted_hz = _points_to_resolve(poles.frequency, known_hz)
        if not len(wanted_hz):
            break
        solve_also(np.append(wanted_hz, halfway_hz))
    solve_also(_extremes(poles).clip(band_hz[0], band_hz[-1]))
    departures = _departures(band_hz, abs(s[:, *entries]), known_hz, abs(known[:, *entries]))
    kept = departures > LEAST_DEPARTURE
    return Found(known_hz[kept], known[kept], departures[kept])


def strongest(found: list[Found]) -> tuple[Reals, Values]:
    """Of several bands' resonances, those that depart most: by rising frequency, padded by NaN."""
    frequency_hz = np.full(MAX_RESONANCES, np.nan)
    s = np.full((MAX_RESONANCES, 4, 4), np.nan, complex)
    if found:
        all_hz, all_s, departures = map(np.concatenate, zip(*found, strict=True))
        best = np.sort(np.argsort(-departures)[:MAX_RESONANCES])
        frequency_hz[: len(best)], s[: len(best)] = all_hz[best], all_s[best]
    return frequency_hz, s


def _fill_in(band_hz: Reals) -> Reals:
    """The further points that a short or coarse sweep needs."""
    widest_hz = min(_WIDEST_STEP * band_hz[-1], np.ptp(band_hz) / (_WINDOW - 1)) * (1 + 1e-6)
    parts = np.ceil(np.diff(band_hz) / widest_hz).astype(int)
    between = [
        np.linspace(band_hz[step], band_hz[step + 1], parts[step] + 1)[1:-1]
        for step in np.flatnonzero(parts > 1)
    ]
    return np.concatenate([[], *between])


def _narrow_poles(known_hz: Reals, known: Values, band_hz: Reals) -> Poles:
    """Those of the curves (frequency, curve) whose half-width is under the band's step."""
    windows = np.arange(len(known_hz) - _WINDOW + 1)[:, None] + np.arange(_WINDOW)
    centre_hz, span_hz = known_hz[windows[:, 2]], known_hz[windows[:, -1]] - known_hz[windows[:, 0]]
    # (window, point, 1) and (window, point, curve)
    x, y = ((known_hz[windows].T - centre_hz) / span_hz).T[..., None], known[windows]
    divided = 1 / np.prod(x - x.mT + np.eye(_WINDOW), axis=2, keepdims=True)
    fourth = (divided * y).sum(axis=1)
    pole = (divided * x * y).sum(axis=1) / np.where(fourth == 0, np.inf, fourth)
    residue = -fourth * np.prod(pole[:, None] - x, axis=1)

    # A window answers for the two steps at its centre, and the outermost for the ends too.
    lowest, highest = x[:, 1].copy(), x[:, 3].copy()
    lowest[0], highest[-1] = 2 * x[0, 0] - x[0, 1], 2 * x[-1, 4] - x[-1, 3]
    pole_hz = centre_hz[:, None] + span_hz[:, None] * pole
    step_hz = np.diff(band_hz)[_step_at(band_hz, pole_hz.real)]
    wanted = (lowest < pole.real) & (pole.real < highest) & (abs(pole_hz.imag) < step_hz)
    wanted &= abs(residue) > LEAST_DEPARTURE * abs(pole.imag)
    background = y[:, 2][wanted] + residue[wanted] / pole[wanted]
    return Poles(pole_hz[wanted], (residue * span_hz[:, None])[wanted], background)


def _points_to_resolve(poles_hz: Values, known_hz: Reals) -> Reals:
    """A pole is resolved once points lie near its centre and near both its half-power points."""
    points_hz = list(known_hz)
    for pole_hz in poles_hz:
        width_hz = max(abs(pole_hz.imag), _LEAST_WIDTH * pole_hz.real)
        for point_hz in pole_hz.real + width_hz * np.array([0, -1, 1]):
            is_inside = known_hz[0] < point_hz < known_hz[-1]
            if is_inside and abs(points_hz - point_hz).min() > 0.7 * width_hz:
                points_hz.append(point_hz)
    return np.sort(points_hz[len(known_hz) :])


def _extremes(poles: Poles) -> Reals:
    """Where |S| is least and greatest around each pole."""
    frequency, residue, background = (values[:, None] for values in poles)
    # Rounding can put a pole on the real axis, where a point would fall on it.
    frequency = frequency + 1j * _LEAST_WIDTH * frequency.real * (frequency.imag == 0)
    around_hz = frequency.real + abs(frequency.imag) * _AROUND
    levels = abs(background + residue / (around_hz - frequency))
    ends = np.stack([levels.argmin(axis=1), levels.argmax(axis=1)], axis=1)
    return np.asarray(np.take_along_axis(around_hz, ends, axis=1).ravel())


def _departures(band_hz: Reals, shown: Reals, known_hz: Reals, levels: Reals) -> Reals:
    """(known,): how far a point's level is outside the two shown beside it, on any curve.

    In each step of the band only a curve's highest and lowest points count.
    """
    step = _step_at(band_hz, known_hz)
    beside = np.stack([shown[step], shown[step + 1]])
    outside = np.hstack([levels - beside.max(axis=0), beside.min(axis=0) - levels])
    furthest = np.maximum.reduceat(outside, np.flatnonzero(np.diff(step, prepend=-1)))
    return np.asarray(np.where(outside == furthest[step], outside, 0).max(axis=1))


def _step_at(band_hz: Reals, frequency_hz: Reals) -> Values:
    return np.searchsorted(band_hz[1:-1], frequency_hz, side="right")
