"""What requirements measure of S: shares of power, phases and the axial ratio.

Each function gives parts by the name of the incident polarisation, and keeps the precision of S.
With no polarisation given the parts are TE, TM and the worst of all, which is exact. TE and TM stay
beside it, since an optimiser needs both where they cross.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.records.polarisation import SLANT, jones_vector
from eesgen.records.setup import Setup

Reals = NDArray[np.floating]
Waves = NDArray[np.complexfloating]
"""S as (..., out, in). Only the waves from the front are looked at, and with fewer than four
columns TM does the same as TE. Rows beyond the fourth are grating lobes, front and back in turn."""
Parts = list[tuple[str, Reals]]
State = tuple[complex, complex]

LINEAR, HANDS = ("TE", "TM"), ("RHCP", "LHCP")
MIXED = "a mix of TE and TM"
FRONT, BACK, BOTH = slice(0, None, 2), slice(1, None, 2), slice(None)
MOST_AXIAL_RATIO_DB = 20.0

_LEAST_POWER = 1e-20
# The semi-axis of an ellipse that is a line or a point; its square's square is still a float32.
_THINNEST = 1e-7


@dataclass(frozen=True)
class View:
    """How S is read: whether "the wave" is the reflected one, and in which plane it arrives."""

    reflected: bool = False
    phi_deg: float = 0.0

    @classmethod
    def of(cls, setup: Setup) -> Self:
        """At the setup's first angle."""
        return cls(setup.stack.ground, setup.incidence.phi_deg)

    def slant(self, sign: int) -> State:
        """Linear, at ±45° from +x towards +y. Off the normal it is Ludwig's third definition."""
        return _state(sign * SLANT - self.phi_deg)


class _Jones(NamedTuple):
    """The specular wave at one face: [[a, b], [c, d]] takes (TE, TM) in to (TE, TM) out."""

    a: Waves
    b: Waves
    c: Waves
    d: Waves

    @classmethod
    def of(cls, s: Waves, reflected: bool) -> "_Jones":
        row = int(not reflected)
        if _is_isotropic(s):
            same = s[..., row, 0]
            return cls(same, np.zeros_like(same), np.zeros_like(same), same)
        return cls(*(s[..., row + out, into].copy() for out in (0, 2) for into in (0, 2)))

    def wave(self, leaving: State, entering: State) -> Waves:
        weights = (out.conjugate() * into for out in leaving for into in entering)
        return _weighted(zip(weights, self, strict=True))

    @property
    def is_diagonal(self) -> bool:
        """As in a mirror plane. The waves of all polarisations then lie between TE's and TM's."""
        return bool((abs(self.b) + abs(self.c) < _THINNEST).all())

    def pauli(self) -> tuple[Waves, tuple[Waves, Waves, Waves]]:
        """m and v, where the wave of the polarisation n on Poincaré's sphere is m + v·n."""
        a, b, c, d = self
        return (a + d) / 2, ((a - d) / 2, (b + c) / 2, (b - c) * 0.5j)


def decibels(power: Reals) -> Reals:
    return np.asarray(10 * np.log10(np.maximum(power, _LEAST_POWER)))


def all_power(s: Waves, rows: slice, polarisation: str | None) -> Parts:
    """Of every wave that leaves by these rows. The worst is the largest singular value, squared."""
    leaving = np.moveaxis(s[..., rows, :], -2, 0)
    if _is_isotropic(s):
        return [(polarisation or "TE", _total(_power(row[..., 0]) for row in leaving))]
    if polarisation:
        te, tm = _state(polarisation)
        waves = (_weighted([(te, row[..., 0]), (tm, row[..., 2])]) for row in leaving)
        return [(polarisation, _total(map(_power, waves)))]
    of_te, of_tm = (_total(_power(row[..., into]) for row in leaving) for into in (0, 2))
    overlap = _total(row[..., 0].conj() * row[..., 2] for row in leaving)
    most = (of_te + of_tm) / 2 + np.sqrt(((of_te - of_tm) / 2) ** 2 + _power(overlap))
    return [("TE", of_te), ("TM", of_tm), (MIXED, most)]


def co_polar_power(s: Waves, reflected: bool, polarisation: str | None) -> Parts:
    parts = [(name, _power(wave)) for name, wave in _co_polar(s, reflected, polarisation)]
    if len(parts) > 1:
        jones = _Jones.of(s, reflected)
        if jones.is_diagonal:
            step = jones.d - jones.a
            share = -(jones.a * step.conj()).real / (_power(step) + _THINNEST**2)
            parts.append((MIXED, _power(jones.a + share.clip(0, 1) * step)))
        else:
            parts.append((MIXED, _least_amplitude(*jones.pauli()) ** 2))
    return parts


def cross_polar_power(s: Waves, view: View, polarisation: str | None) -> Parts:
    jones = _Jones.of(s, view.reflected)
    inputs = _linear_inputs(view, polarisation)
    return [(name, _power(jones.wave((tm, -te), (te, tm)))) for name, (te, tm) in inputs]


def phase_errors_deg(s: Waves, view: View, polarisation: str | None, wanted_deg: float) -> Parts:
    """How far the co-polar wave's phase lies above the wanted one, and then how far below."""
    turn = complex(np.exp(-1j * math.radians(wanted_deg)))
    parts = []
    for name, wave in _co_polar(s, view.reflected, polarisation):
        error = _angle_deg(wave * turn)
        parts += [(name, error), (name, -error)]
    if len(parts) > 2:
        jones = _Jones.of(s, view.reflected)
        error, (above, below) = _angle_deg((jones.a + jones.d) * turn), _phase_reach_deg(jones)
        parts += [(MIXED, np.minimum(above + error, 180)), (MIXED, np.minimum(below - error, 180))]
    return parts


def state_errors_deg(s: Waves, view: View, polarisation: str | None) -> Parts:
    """From S as (state, ..., out, in). For each pair of states, half the error of their step: the
    common phase is free, so the two that are farthest apart share their error.

    "Every polarisation" is TE, TM, and the two slant and two circular ones between them.
    """
    waves = _co_polar(s, view.reflected, polarisation)
    if len(waves) > 1:
        mean, spread = _Jones.of(s, view.reflected).pauli()
        waves += [(MIXED, mean + sign * each) for each in spread[1:] for sign in (1, -1)]
    parts = []
    for name, wave in waves:
        errors = [each - 360 * k / len(s) for k, each in enumerate(_angle_deg(wave))]
        for first, second in permutations(errors, 2):
            apart = first - second
            parts.append((name, apart / 2 - 180 * np.rint(apart / 360)))
    return parts


def circular_waves(s: Waves, view: View, polarisation: str | None) -> tuple[Parts, Parts]:
    """The axial ratios in dB, and the powers, of what linear inputs become.

    A hand names the sense in which the input at +45° must come out.
    """
    jones, ratios, powers = _Jones.of(s, view.reflected), [], []
    senses = [_state(hand, to_back=not view.reflected) for hand in HANDS]
    for name, state in _linear_inputs(view, polarisation):
        right, left = (abs(jones.wave(sense, state)) for sense in senses)
        if polarisation in HANDS:
            wanted, other = (right, left) if polarisation == "RHCP" else (left, right)
        else:
            wanted, other = np.maximum(right, left), np.minimum(right, left)
        ratios.append((name, _axial_ratio_db(np.arctan2(other, wanted + _THINNEST))))
        powers.append((name, right**2 + left**2))
    return ratios, powers


def _axial_ratio_db(angle: Reals) -> Reals:
    """tan(45° + angle), where tan(angle) is the wrong hand over the right one.

    It is infinite for a linear wave, so from 20 dB on it goes on in a straight line.
    """
    steepest = math.atan(10 ** (MOST_AXIAL_RATIO_DB / 20))
    slope_db = 40 / math.log(10) / math.sin(2 * steepest)
    exact = np.minimum(angle + math.pi / 4, steepest)
    return np.asarray(20 * np.log10(np.tan(exact)) + slope_db * (angle + math.pi / 4 - exact))


def _co_polar(s: Waves, reflected: bool, polarisation: str | None) -> list[tuple[str, Waves]]:
    if _is_isotropic(s) and polarisation not in HANDS:
        return [(polarisation or "TE", s[..., int(not reflected), 0])]
    jones = _Jones.of(s, reflected)
    if polarisation is None:
        return [("TE", jones.a), ("TM", jones.d)]
    return [(polarisation, jones.wave(_state(polarisation, not reflected), _state(polarisation)))]


def _linear_inputs(view: View, polarisation: str | None) -> list[tuple[str, State]]:
    if polarisation is not None and polarisation in LINEAR:
        return [(polarisation, _state(polarisation))]
    signs = (1,) if polarisation else (1, -1)
    return [(f"E at {sign * SLANT:+g} deg", view.slant(sign)) for sign in signs]


def _least_amplitude(mean: Waves, spread: tuple[Waves, Waves, Waves]) -> Reals:
    """Of m + v·n over all n. These fill an ellipse about m, the Jones matrix's numerical range.

    Its nearest point to zero has the normal (x / (t + A²), y / (t + B²)) for the t at which that
    point is on the ellipse. The distance along any other normal is less, so an error is safe.
    """
    square = _total(each * each for each in spread)
    major = np.maximum(np.sqrt((_total(map(_power, spread)) + abs(square)) / 2), _THINNEST)
    pairs = zip(spread, (*spread[1:], spread[0]), strict=True)
    area = np.sqrt(_total((one.conj() * other).imag ** 2 for one, other in pairs))
    minor = np.maximum(area / major, _THINNEST)
    half_turn = np.angle(square) / 2
    cosine, sine = np.cos(half_turn), np.sin(half_turn)
    x = abs(mean.real * cosine + mean.imag * sine) + _THINNEST
    y = abs(mean.imag * cosine - mean.real * sine) + _THINNEST
    # Newton's method on 1/√F for F(u) = (A·x / (u + A² − B²))² + (B·y / u)² = 1, from below.
    gap, along, across = major**2 - minor**2, major * x, minor * y
    u = np.maximum(across, along - gap)
    for _ in range(3):
        first, second = (along / (u + gap)) ** 2, (across / u) ** 2
        both = first + second
        u = u + both * (np.sqrt(both) - 1) / (first / (u + gap) + second / u)
    normal_x, normal_y = x * (u / (u + gap)), y
    reach = np.sqrt((major * normal_x) ** 2 + (minor * normal_y) ** 2)
    distance = (x * normal_x + y * normal_y - reach) / np.sqrt(normal_x**2 + normal_y**2)
    return np.asarray(np.maximum(distance, 0))


def _phase_reach_deg(jones: _Jones) -> tuple[Reals, Reals]:
    """How far the phase of m + v·n lies above that of m at most, and how far below.

    With v/m = p + j·q, the tangents from zero have slopes t with t²(1 − p²) + 2t·p·q = q².
    """
    if jones.is_diagonal and (total := jones.a + jones.d).all():
        te, tm = _angle_deg(jones.a * total.conj()), _angle_deg(jones.d * total.conj())
        return np.maximum(te, tm), -np.minimum(te, tm)
    mean, spread = jones.pauli()
    scale = mean.conj() / (_power(mean) + _THINNEST**2)
    relative = [each * scale for each in spread]
    pp, qq = _total(v.real**2 for v in relative), _total(v.imag**2 for v in relative)
    pq = _total(v.real * v.imag for v in relative)
    discriminant = pq**2 + qq * (1 - pp)
    root = np.sqrt(np.maximum(discriminant, 0))
    holds_zero = ((discriminant <= 0) & (pp >= 1)) | (_power(mean) < _THINNEST**2)
    above, below = (np.degrees(np.arctan2(qq, root + sign * pq)) for sign in (1, -1))
    return np.where(holds_zero, 360, above), np.where(holds_zero, 360, below)


def _is_isotropic(s: Waves) -> bool:
    return bool(s.shape[-1] < 3)


@lru_cache(maxsize=256)
def _state(polarisation: str | float, to_back: bool = True) -> State:
    """In Python's own numbers, which leave single precision as it is."""
    te, tm = jones_vector(polarisation, to_back).tolist()
    return te, tm


def _weighted(terms: Any) -> Waves:
    """Those of no weight are left out, as an attached result may lack them."""
    return _total(weight * wave for weight, wave in terms if weight)  # type: ignore[no-any-return]


def _total(arrays: Any) -> Any:
    first, *others = arrays
    return sum(others, first)


def _power(waves: Waves) -> Reals:
    return np.asarray(waves.real**2 + waves.imag**2)


def _angle_deg(waves: Waves) -> Reals:
    return np.asarray(np.degrees(np.angle(waves)))
