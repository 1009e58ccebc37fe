"""Each requirement in its own unit: the lines to draw, and the range that they must keep to."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from eesgen.pictures.layout import Keys, Style
from eesgen.pictures.traces import Reals, Trace
from eesgen.records import quantities
from eesgen.records.quantities import HANDS, LINEAR, MIXED, Parts, View, Waves
from eesgen.records.requirement import DEGREES_PER_DB, IN_AXIAL_RATIO, TOO_LOW, Requirement
from eesgen.units import format_frequency

LEVEL, AXIAL_RATIO, PHASE, PHASE_ERROR = "level", "axial ratio", "phase", "phase error"
FLOOR_DB = -50
# Masks differ in their hatching too, for print and for the colour-blind.
MASKS = {
    "stop": ("#c62828", "////"),
    "pass": ("#2e7d32", "\\\\\\\\"),
    "reflect": ("#7b1fa2", "||||"),
    "absorb": ("#546e7a", "xxx"),
    "match": ("#ad5c00", "////"),
    "convert": ("#00695c", "\\\\\\\\"),
    "circular": ("#283593", "xxx"),
    "phase": ("#ad1457", "////"),
    "states": ("#ad1457", "xxx"),
}

# The worst mix of TE and TM is drawn if it is beyond both by this share of the limit.
_VISIBLE = 0.02


@dataclass(frozen=True)
class Gauge:
    """`measure` is LEVEL or AXIAL_RATIO, in dB; or PHASE or PHASE_ERROR, in degrees."""

    requirement: Requirement
    measure: str

    @property
    def unit(self) -> str:
        return "degrees" if self.requirement.is_of_phase else "dB"

    @property
    def allowed(self) -> tuple[float, float]:
        """The least and the most."""
        asked = self.requirement
        if self.measure == PHASE:
            return asked.phase_deg - asked.within_deg, asked.phase_deg + asked.within_deg
        if self.measure != LEVEL:
            return -math.inf, asked.within_deg or asked.axial_ratio_db
        level_db = -asked.limit_db
        return (-math.inf, level_db) if asked.quantity.is_upper_bound else (level_db, math.inf)

    @property
    def name(self) -> str:
        is_loss = self.measure == LEVEL and self.requirement.kind == "circular"
        return "power" if is_loss else self.requirement.quantity.name

    @property
    def limit_in_words(self) -> str:
        """Such as `≤ −20 dB` or `0° ± 90°`."""
        asked, (least, most) = self.requirement, self.allowed
        if self.measure == PHASE:
            words = f"{asked.phase_deg:g}° ± {asked.within_deg:g}°"
        else:
            words = f"≤ {most:g}" if most < math.inf else f"≥ {least:g}"
            words += "°" if self.measure == PHASE_ERROR else " dB"
        return words.replace("-", "\N{MINUS SIGN}")

    @property
    def title(self) -> str:
        name = {AXIAL_RATIO: "AR ", PHASE_ERROR: "error ", "power": "power "}.get(self.name, "")
        return f"{requirement_in_words(self.requirement)}: {name}{self.limit_in_words}"

    def lines(self, s: Waves, view: View) -> Parts:
        """By polarisation. A phase has two for the worst mix, above and below."""
        asked = self.requirement
        if self.measure == AXIAL_RATIO:
            return quantities.circular_waves(s, view, asked.polarisation)[0]
        if self.measure == LEVEL:
            return [(name, quantities.decibels(power)) for name, power in asked.powers(s, view)]
        errors = asked.errors_deg(s, view)
        if self.measure == PHASE_ERROR:
            return [("", reduce(np.maximum, (error for _, error in errors)))]
        below = [(name, asked.phase_deg - error) for name, error in errors[1::2] if name == MIXED]
        return [(name, asked.phase_deg + error) for name, error in errors[::2]] + below

    def lines_of(self, trace: Trace, reflected: bool) -> Parts:
        """Those that the trace can tell, and the worst mix only where it can be seen."""
        view = View(reflected, trace.incidence.phi_deg)
        is_whole = np.isfinite(trace.s[..., ::2]).all()
        if not (is_whole or self.requirement.needs_view or self.requirement.polarisation in HANDS):
            return self._from_magnitudes(trace, view)
        with np.errstate(invalid="ignore"):
            lines = [line for line in self.lines(trace.s, view) if np.isfinite(line[1]).any()]
        plain = np.array([values for name, values in lines if name != MIXED])
        visible = _VISIBLE * (self.requirement.within_deg or self.requirement.limit_db)
        inside = self.requirement.covers(trace.frequency_hz)
        return [
            (name, values)
            for name, values in lines
            if name != MIXED or (abs(plain - values).min(axis=0)[inside] > visible).any()
        ]

    def _from_magnitudes(self, trace: Trace, view: View) -> Parts:
        """TE and TM. A wave that a measurement lacks counts as nothing."""
        is_known = np.isfinite(trace.magnitude)
        ports = np.arange(trace.magnitude.shape[-1]) // 2
        measured = self.requirement.powers((is_known & (ports == ports[:, None])) + 0j, view)
        levels = self.lines(np.where(is_known, trace.magnitude, 0).astype(complex), view)
        return [
            (name, np.where(power > 0, level_db, np.nan))
            for (name, level_db), (_, power) in zip(levels, measured, strict=True)
            if name in LINEAR and power.any()
        ]

    def value_at(self, margin_db: float, part: str) -> float | None:
        """What a margin of this part of the requirement reads, if it is on this gauge."""
        if part.endswith(IN_AXIAL_RATIO) != (self.measure == AXIAL_RATIO):
            return None
        least, most = self.allowed
        margin = margin_db * (DEGREES_PER_DB if self.requirement.is_of_phase else 1)
        return least + margin if most == math.inf or part.endswith(TOO_LOW) else most - margin


def gauges_of(requirement: Requirement) -> list[Gauge]:
    measures = {"circular": (AXIAL_RATIO, LEVEL), "phase": (PHASE,), "states": (PHASE_ERROR,)}
    return [Gauge(requirement, measure) for measure in measures.get(requirement.kind, (LEVEL,))]


def draw_mask(axes: Axes, gauge: Gauge) -> Keys:
    """Hatches the readings that the curve must keep out of. The axes' limits are set already."""
    requirement = gauge.requirement
    colour, hatch = MASKS[requirement.kind]
    edges = requirement.lowest_hz / 1e9, requirement.highest_hz / 1e9
    # Two shapes, since in SVG the hatching would be as faint as the fill.
    style: Style = {"fill": False, "edgecolor": (colour, 0.4), "hatch": hatch}
    for limit, end in zip(gauge.allowed, axes.get_ylim(), strict=True):
        if math.isinf(limit):
            continue
        box = (edges[0], limit), edges[1] - edges[0], end - limit
        axes.add_artist(Rectangle(*box, facecolor=(colour, 0.07)))
        axes.add_artist(Rectangle(*box, **style))
        axes.plot(
            edges,
            [limit] * 2,
            color=colour,
            linewidth=2,
            marker="_" if edges[0] == edges[1] else "",
            markersize=9,
            markeredgewidth=2,
            solid_capstyle="butt",
        )
    name = "" if requirement.kind == "circular" else f" for {gauge.name}"
    return {f"ruled out{name} (--{requirement.kind})": Patch(**style)}


def close_limits(gauge: Gauge, inside: Reals) -> tuple[float, float]:
    """A scale on which both the limit and the worst reading in the band can be read."""
    if gauge.measure == LEVEL:
        return _close_limits_db(gauge.requirement, inside)
    middle = gauge.requirement.phase_deg
    reach = max(
        1.6 * (gauge.allowed[1] - middle), 1.15 * np.fmax.reduce(abs(inside - middle), initial=0)
    )
    return (
        (middle - min(reach, 185), middle + min(reach, 185))
        if gauge.measure == PHASE
        else (0, reach)
    )


def _close_limits_db(requirement: Requirement, inside_db: Reals) -> tuple[float, float]:
    limit_db = -requirement.limit_db
    if requirement.quantity.is_upper_bound:
        worst_db = np.fmax.reduce(inside_db, initial=limit_db)
        room_db = min(-limit_db, 20)
        return limit_db - room_db, min(max(limit_db + room_db / 2, worst_db + 2), room_db / 20)
    worst_db = np.fmin.reduce(inside_db, initial=limit_db)
    bottom_db = max(min(1.6 * limit_db, 1.15 * worst_db), 1.6 * limit_db + FLOOR_DB)
    return bottom_db, -0.04 * bottom_db


def requirement_in_words(requirement: Requirement) -> str:
    """Without its limits: such as `pass 37–40 GHz, TE`."""
    kind = f"{requirement.states} states" if requirement.is_of_set else requirement.kind
    return ", ".join(
        filter(None, [f"{kind} {_band_in_words(requirement)}", requirement.polarisation])
    )


def _band_in_words(requirement: Requirement) -> str:
    lowest, highest = map(format_frequency, (requirement.lowest_hz, requirement.highest_hz))
    if lowest == highest:
        return highest
    return f"{lowest.removesuffix(highest[-4:])}–{highest}"
