"""Physical bounds that a spec breaks on a stack, whatever the pattern (docs/spec.md has them).

Each is necessary and none is enough: a spec that breaks no bound may still be out of reach.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eesgen.records.quantities import HANDS, LINEAR, Reals, Waves, decibels
from eesgen.records.requirement import SLANT_INPUT, Requirement
from eesgen.records.stack import Stack
from eesgen.records.verdict import Criteria
from eesgen.solver.layers import SPEED_OF_LIGHT_M_S, bare_stack, wavenumber
from eesgen.units import format_frequency, format_length

_POINTS = 41
# Of the shortest wavelength: thicker metal is no thin sheet.
_THIN = 0.005
# What a thin sheet's own thickness, which the bounds leave out, is allowed to change.
_SLACK_DB, _SLACK_DEG = 0.1, 2.0


def broken_bounds(stack: Stack, criteria: Criteria) -> list[str]:
    """A sentence for each, with what would be possible. Of stacks in a range, give the thickest."""
    if stack.ground:
        found = [*_rozanov(stack, criteria), *_phase_bandwidth(stack, criteria)]
    else:
        found = list(_one_sheet(stack, criteria))
    return list(dict.fromkeys(found))


def _depths(criteria: Criteria) -> dict[str, float]:
    """For each input, the share of the thickness that the reflection's delay can reach at most.

    It is cos θ for TE and 1 / cos θ for TM; every band holds at the angle where that is least.
    """
    most, least = np.cos(np.radians([criteria.max_theta_deg, criteria.min_theta_deg])).tolist()
    return {"TE": most, "TM": 1 / least} | ({} if criteria.min_theta_deg else {SLANT_INPUT: 1.0})


def _thickness_m(stack: Stack) -> float:
    return sum(layer.thickness_m for layer in stack.layers)


def _rozanov(stack: Stack, criteria: Criteria) -> Iterator[str]:
    """∫ −ln|r| dλ ≤ 2π²·d, for the reflection r that keeps its polarisation."""
    needs = []
    for incident, depth in _depths(criteria).items():
        levels = {each: _down_db(each, incident) for each in criteria.requirements}
        bands = {each: level_db for each, level_db in levels.items() if level_db}
        needs.append((_integral_m(bands) / (2 * math.pi**2 * depth), list(bands)))
    least_m, asked = max(needs, key=lambda need: need[0])
    share = _thickness_m(stack) / least_m if least_m else math.inf
    if share >= 1:
        return
    words = _too_thin(asked, least_m, stack, "Rozanov's bound")
    if len(asked) == 1:
        (one,) = asked
        words += f" At this thickness {_narrower(one, share)}"
        if one.quantity.is_upper_bound:
            words += f", or the level {math.floor(10 * share * one.limit_db + 1) / 10:g} dB"
        words += "."
    yield words


def _down_db(requirement: Requirement, incident: str) -> float:
    """How far down it holds the co-polar reflection of this input, over a ground."""
    if requirement.input not in (None, incident):
        return 0.0
    if requirement.kind == "convert":
        return -10 * math.log10(1 - 10 ** (-requirement.limit_db / 10))
    if requirement.kind == "circular":
        return -10 * math.log10(requirement.long_axis_share)
    return requirement.limit_db if requirement.kind in ("absorb", "match") else 0.0


def _integral_m(levels_db: dict[Requirement, float]) -> float:
    """Of nepers over the wavelength, with the deepest level where bands overlap."""
    edges_hz = sorted({hz for each in levels_db for hz in (each.lowest_hz, each.highest_hz)})
    total_m = 0.0
    for low_hz, high_hz in pairwise(edges_hz):
        inside = (db for each, db in levels_db.items() if each.covers((low_hz + high_hz) / 2))
        total_m += max(inside, default=0) * math.log(10) / 20 * _span_m(low_hz, high_hz)
    return total_m


def _phase_bandwidth(stack: Stack, criteria: Criteria) -> Iterator[str]:
    """Gustafsson and Sjöberg's sum rule: ∫ α/π dλ ≤ 2π·Δ·d for any Δ, where α is the angle that the
    susceptances from −Δ to Δ subtend at the surface's admittance."""
    for asked in (each for each in criteria.requirements if each.kind == "phase"):
        span_m, needs = _span_m(asked.lowest_hz, asked.highest_hz), [0.0]
        for incident, depth in _depths(criteria).items():
            if asked.polarisation in (None, incident):
                losses = _losses(asked, criteria, "reflect", incident)
                least = max((10 ** (-each.limit_db / 20) for each in losses), default=0)
                needs.append(span_m * _thickness_per_span(asked, least) / depth)
        if (least_m := max(needs)) > _thickness_m(stack):
            words = _too_thin([asked], least_m, stack, "Gustafsson and Sjöberg's bound")
            yield f"{words} At this thickness {_narrower(asked, _thickness_m(stack) / least_m)}."


def _thickness_per_span(phase: Requirement, least_magnitude: float) -> float:
    """d / Δλ, at the best Δ. It is 0 if the window holds 180°, which a bare ground reflects."""
    if abs((phase.phase_deg + 180) % 360 - 180) + phase.within_deg >= 180:
        return 0.0
    angles = np.radians(phase.phase_deg + phase.within_deg * np.linspace(-1, 1, _POINTS))
    r = np.outer(np.linspace(least_magnitude, 1, _POINTS), np.exp(1j * angles)).ravel()
    admittance, reach = (1 - r) / (1 + r), np.geomspace(1e-3, 1e3, 601)[:, None]
    subtended = np.arctan2(2 * reach * abs(admittance.real), abs(admittance) ** 2 - reach**2)
    return float((subtended.min(axis=1) / (2 * math.pi**2 * reach[:, 0])).max())


def _losses(band: Requirement, criteria: Criteria, kind: str, incident: str) -> list[Requirement]:
    """The limits of loss that hold for this input over all of the band."""
    return [
        each
        for each in criteria.requirements
        if each.kind == kind and each.polarisation in (None, incident)
        if each.covers(band.lowest_hz) and each.covers(band.highest_hz)
    ]


def _span_m(lowest_hz: float, highest_hz: float) -> float:
    return SPEED_OF_LIGHT_M_S * (1 / lowest_hz - 1 / highest_hz)


def _too_thin(asked: Sequence[Requirement], least_m: float, stack: Stack, bound: str) -> str:
    has, needs = format_length(_thickness_m(stack)), format_length(least_m, digits=3)
    return (
        f"No pattern can meet {' and '.join(map(str, asked))} on {has} over a ground: by {bound} "
        f"that takes at least {needs}, and a real design takes more."
    )


def _narrower(band: Requirement, share: float) -> str:
    span_m = share * _span_m(band.lowest_hz, band.highest_hz)
    lowest_hz = 1 / (1 / band.highest_hz + span_m / SPEED_OF_LIGHT_M_S)
    return f"the band could at best begin at {format_frequency(float(f'{lowest_hz:.4g}'))}"


@dataclass(frozen=True)
class _Reach:
    """What one thin sheet can do, at each frequency.

    Its current sends waves to the front and the back in a fixed ratio. With no gain of power, the
    transmission then lies within `radius` of `centre`, and at least `leaving` is not absorbed.
    """

    frequency_hz: Reals
    centre: Waves
    radius: Reals
    leaving: Reals

    @classmethod
    def of(cls, stack: Stack, band: Requirement, theta_deg: float, incident: int) -> "_Reach":
        frequency_hz = np.linspace(band.lowest_hz, band.highest_hz, _POINTS)
        s, fields = bare_stack(stack, wavenumber(frequency_hz), math.sin(math.radians(theta_deg)))
        # r = offset + ratio·t
        ratio = fields[incident, :, 0, 0] / fields[incident, :, 1, 0]
        offset, norm = s[incident, :, 0, 0] - ratio * s[incident, :, 1, 0], 1 + abs(ratio) ** 2
        leaving = abs(offset) ** 2 / norm
        radius = np.sqrt(np.maximum(1 - leaving, 0) / norm)
        return cls(
            frequency_hz, np.asarray(-offset * ratio.conj() / norm, complex), radius, leaving
        )

    def half_range_deg(self, least_magnitude: float) -> Reals:
        """Of the phase about the centre's, while the transmission is at least this."""
        beyond = abs(self.centre) ** 2 - self.radius**2
        magnitude = np.sqrt(np.maximum(beyond, max(least_magnitude, 1e-3) ** 2))
        cosine = (magnitude**2 + beyond) / (2 * magnitude * abs(self.centre))
        return np.asarray(np.degrees(np.arccos(np.clip(cosine, -1, 1))))

    def most_power(self, band: Requirement) -> Reals:
        """That a pass, convert or circular band can have."""
        if band.kind == "convert":
            return self.radius**2
        # The co-polar part of an ellipse has no more than its long axis.
        co_polar = band.long_axis_share if band.kind == "circular" else 1
        squared = abs(self.centre) ** 2
        root = np.sqrt(np.maximum(self.radius**2 - squared * (1 - co_polar), 0))
        return np.asarray((np.sqrt(squared * co_polar) + root) ** 2)


def _one_sheet(stack: Stack, criteria: Criteria) -> Iterator[str]:
    thickness_m, theta_deg = stack.sheets[0].metal.thickness_m, criteria.min_theta_deg
    if len(stack.sheets) > 1 or thickness_m > _THIN * SPEED_OF_LIGHT_M_S / criteria.spec.highest_hz:
        return
    for band in criteria.requirements:
        # Off the normal, only TE and TM keep their ratio of front to back.
        if theta_deg and (band.polarisation in HANDS or band.turns):
            continue
        inputs = [name for name in LINEAR if band.polarisation in (name, None, *HANDS)]
        for name in inputs:
            reach = _Reach.of(stack, band, theta_deg, LINEAR.index(name))
            losses = _losses(band, criteria, "pass", band.polarisation or name)
            beyond = (
                _beyond_phase(reach, band, losses) if band.is_of_phase else _beyond(reach, band)
            )
            if beyond:
                yield f"No single thin sheet on this stack can meet {band}: {beyond}"
                break


def _beyond(reach: _Reach, band: Requirement) -> str | None:
    if band.kind == "absorb":
        best_db = -decibels(reach.leaving).max()
        if best_db < band.limit_db - _SLACK_DB:
            return f"it reaches {best_db:.1f} dB at most. Add a ground, or another sheet."
    elif band.kind in ("pass", "convert", "circular"):
        loss_db = -decibels(reach.most_power(band)).min()
        if loss_db > band.limit_db + _SLACK_DB:
            cure = "Take layers of less loss" if band.kind == "pass" else "Add sheets or a ground"
            return f"it loses at least {loss_db:.1f} dB. {cure}."
    return None


def _beyond_phase(reach: _Reach, band: Requirement, losses: Sequence[Requirement]) -> str | None:
    loss_db = min((each.limit_db for each in losses), default=math.inf)
    half_deg = reach.half_range_deg(10 ** (-loss_db / 20))
    at_loss = f"at a loss of {loss_db:g} dB " if losses else ""
    if band.is_of_set:
        needed_deg = 360 - 360 / band.states - 2 * band.within_deg
        if 2 * half_deg.min() >= needed_deg - _SLACK_DEG:
            return None
        return (
            f"{at_loss}its phase spans {2 * half_deg.min():.0f} deg at most, and the set needs "
            f"{needed_deg:.0f} deg. Add sheets, or a ground."
        )
    middle_deg = np.angle(reach.centre, deg=True)
    short_deg = abs((middle_deg - band.phase_deg + 180) % 360 - 180) - half_deg - band.within_deg
    if short_deg.max() <= _SLACK_DEG:
        return None
    at = short_deg.argmax()
    return (
        f"{at_loss}its phase at {format_frequency(reach.frequency_hz[at])} is "
        f"{middle_deg[at]:.0f}±{half_deg[at]:.0f} deg. Add another sheet."
    )
