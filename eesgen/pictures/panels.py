"""The panels of one design's curves: the whole sweep, its top, its phase, and each requirement."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from eesgen.pictures.captions import angle_in_words
from eesgen.pictures.gauges import (
    FLOOR_DB,
    LEVEL,
    MASKS,
    PHASE,
    Gauge,
    close_limits,
    draw_mask,
    gauges_of,
)
from eesgen.pictures.layout import Keys, Panel, Style
from eesgen.pictures.onsets import Onsets
from eesgen.pictures.traces import Reals, Trace, around, decibels
from eesgen.records.polarisation import SLANT, Polarisation, axial_ratio_db, phase_deg
from eesgen.records.quantities import HANDS, MIXED, Parts
from eesgen.records.spec import Requirement, View
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Criteria, Margins

MOST_ANGLES = 4
TOP_DB, _MOST_AXIAL_DB = -3, 12

# A hue for each wave, and a shade of it for each angle.
_SHADES = {
    "transmission": ("#08457e", "#2b93e0", "#00b3a4", "#8f7fe0"),
    "reflection": ("#d9730d", "#f0b429", "#8c4a1c", "#e8879c"),
    "reflection plus transmission": ("#222222", "#777777", "#5f7d2e", "#aaaaaa"),
    "conversion": ("#00695c", "#43a047", "#9ccc65", "#26c6da"),
}
# The ports of the front face, out and in, of each polarisation; and its line.
_LINEAR = {"TE": (0, 0), "TM": (2, 2), "TE to TM": (2, 0)}
_CIRCULAR = {"RHCP": (0, 0), "LHCP": (2, 2), "RHCP to LHCP": (2, 0), "LHCP to RHCP": (0, 2)}
_LINES = ("-", (0, (4, 2)), (0, (1, 1.5)), (0, (4, 1.5, 1, 1.5)))
_FAMILIES = (*_LINEAR, MIXED), (*_CIRCULAR,), ("E at +45 deg", "E at -45 deg")
_DASHES = {name: line for names in _FAMILIES for name, line in zip(names, _LINES, strict=False)}
_FACES = {"transmission": 1, "reflection": 0}
_MARKERS = "oxs+^D"
_LOBE: Style = {"color": "#444444", "linestyle": (0, (6, 2, 1, 2)), "linewidth": 0.9}
_RESONANCE: Style = {"marker": "v", "markersize": 5, "linestyle": "none"}
_WORST: Style = {"marker": "X", "color": "black", "mec": "white", "ms": 8, "ls": "", "zorder": 4}
# Below this a wave is rounding error, as cross-polarisation is in a plane of symmetry.
_LEAST_MAGNITUDE = 10 ** (FLOOR_DB / 20)


@dataclass(frozen=True)
class Spread:
    """The least and the greatest reading of a gauge, at each of the rising frequencies."""

    frequency_hz: Reals
    least: Reals
    most: Reals


@dataclass(frozen=True)
class Plot:
    """`traces` are a design's own, at up to `MOST_ANGLES`; `states` are those of its whole set."""

    traces: Sequence[Trace]
    onsets: Onsets
    overlays: Sequence[Trace] = ()
    criteria: Criteria | None = None
    sources: Sequence[str] = ()
    """Of every overlay in the picture, so that each keeps its marker from design to design."""
    margins: Margins | None = None
    states: Sequence[Sequence[Trace]] = ()
    is_circular: bool = False

    @property
    def requirements(self) -> Sequence[Requirement]:
        return self.criteria.requirements if self.criteria else ()

    @property
    def gauges(self) -> list[Gauge]:
        """Those of the spec that can be drawn."""
        drawn = (each for each in self.requirements if self.states or not each.is_of_set)
        return [gauge for each in drawn for gauge in gauges_of(each)]

    def whole(self, width: float = 4.6) -> Panel:
        """Between the circular ports, if the spec is of circular waves."""
        by_hand = any(r.polarisation in HANDS and not r.needs_view for r in self.requirements)
        return Panel((self._turned() if by_hand else self)._draw_whole, width)

    def top(self) -> Panel:
        return Panel(self._draw_top, 3.2)

    def phase(self) -> Panel:
        return Panel(self._draw_phase, 3.2)

    def circular(self) -> list[Panel]:
        """The waves between circular ports, and the axial ratio of the one that leaves."""
        turned = replace(self._turned(), criteria=None)
        ratios = (
            Panel(partial(self._draw_axial_ratio, incident, words), 2.9)
            for incident, words in ((SLANT, "linear at 45°"), ("RHCP", "RHCP"))
        )
        return [turned.whole(), turned.top(), *ratios]

    def close_up(self, gauge: Gauge, spread: Spread | None = None, width: float = 2.9) -> Panel:
        return Panel(partial(self._draw_close_up, gauge, spread), width)

    def steps(self, requirement: Requirement, width: float = 2.9) -> Panel:
        """The phase of each state of the set, at the first angle."""
        return Panel(partial(self._draw_steps, requirement), width)

    def _turned(self) -> "Plot":
        own, laid = ([trace.circular() for trace in each] for each in (self.traces, self.overlays))
        return replace(self, traces=own, overlays=laid, is_circular=True)

    @property
    def _is_grounded(self) -> bool:
        return self.onsets.setup.stack.ground

    @property
    def _wave(self) -> str:
        return "reflection" if self._is_grounded else "transmission"

    @cached_property
    def _all(self) -> list[Trace]:
        return [trace for trace in (*self.traces, *self.overlays) if len(trace.frequency_hz)]

    @cached_property
    def _angles(self) -> list[Incidence]:
        return list(dict.fromkeys(trace.incidence for trace in (*self.traces, *self.overlays)))

    @cached_property
    def _transmits(self) -> bool:
        return any(np.any(trace.magnitude[:, 1, 0] > 0) for trace in self._all)

    def _waves(self) -> Iterator[tuple[Trace, str, str, tuple[Any, ...]]]:
        """Each wave that is there to be seen, with its index into S.

        Among over two angles, one that the spec doesn't judge is drawn at the first only.
        """
        judged = " ".join(each.quantity.name for each in self.requirements)
        judged += f" {self._wave}" * any(each.is_of_phase for each in self.requirements)
        judged = judged or ("transmission" if self._transmits else "reflection")
        names = _CIRCULAR if self.is_circular else _LINEAR
        every_wave_at = self._angles[: 1 if len(self._angles) > 2 else 2]
        for trace in self._all:
            for polarisation, wave in product(names, _FACES):
                out, into = names[polarisation][0] + _FACES[wave], names[polarisation][1]
                if out >= trace.magnitude.shape[-1]:
                    continue
                least = _LEAST_MAGNITUDE if " to " in polarisation else 0
                is_wanted = wave in judged or trace.source or trace.incidence in every_wave_at
                if is_wanted and np.any(trace.magnitude[:, out, into] > least):
                    yield trace, wave, polarisation, np.s_[:, out, into]

    def _draw_whole(self, axes: Axes) -> Keys:
        least = [np.nanmin(trace.magnitude[index]) for trace, *_, index in self._waves()]
        reached = max(float(decibels(np.min(least, initial=1))) - 1, FLOOR_DB)
        limits = [-each.limit_db - 10 for each in self.requirements if each.limit_db > 3]
        floor_db = 10 * math.floor(min([reached, *limits]) / 10)
        keys = self._draw_magnitudes(
            axes, "circular waves" if self.is_circular else "magnitude", floor_db
        )
        return keys | self._mark_lobes(axes, with_angles=len(self._angles) > 1)

    def _draw_top(self, axes: Axes) -> Keys:
        return self._draw_magnitudes(axes, f"the top {-TOP_DB} dB", TOP_DB) | self._mark_lobes(axes)

    def _draw_magnitudes(self, axes: Axes, title: str, floor_db: float) -> Keys:
        _frame(axes, title, "dB", (floor_db, -0.04 * floor_db))
        keys: Keys = {}
        for trace, wave, polarisation, index in self._waves():
            keys |= self._line(axes, trace, decibels(trace.magnitude[index]), wave, polarisation)
        self._span_sweep(axes)
        for gauge in self.gauges:
            if gauge.requirement.kind == "convert" and not self.is_circular:
                keys |= self._draw_lines(axes, gauge, self._readings(gauge)[:1])
            if gauge.measure == LEVEL and gauge.requirement.kind != "circular":
                keys |= draw_mask(axes, gauge)
        return keys

    def _draw_phase(self, axes: Axes) -> Keys:
        _frame(axes, "phase", "degrees", (-185, 185))
        axes.set_yticks(range(-180, 181, 90))
        keys: Keys = {}
        for trace, wave, polarisation, index in self._waves():
            if " to " not in polarisation and np.isfinite(trace.s[index]).any():
                degrees = np.angle(trace.s[index], deg=True)
                keys |= self._line(axes, trace, degrees, wave, polarisation, turn_deg=0)
        self._span_sweep(axes)
        return keys | self._mark_lobes(axes)

    def _draw_axial_ratio(self, incident: Polarisation, words: str, axes: Axes) -> Keys:
        _frame(axes, f"axial ratio, lit by {words}", "dB", (0, _MOST_AXIAL_DB))
        wave = "transmission" if self._transmits else "reflection"
        keys: Keys = {}
        least_db = math.inf
        for trace in self._all:
            ratio_db = axial_ratio_db(trace.s, incident, reflected=not self._transmits)
            least_db = np.fmin.reduce(ratio_db, initial=least_db)
            # A linear wave's is infinite, and its line leaves by the top.
            keys |= self._line(axes, trace, np.minimum(ratio_db, 10 * _MOST_AXIAL_DB), wave, "")
        if least_db > _MOST_AXIAL_DB / 2:
            axes.set_ylim(0, 4 * _MOST_AXIAL_DB)
        self._span_sweep(axes)
        return keys | self._mark_lobes(axes)

    def _draw_close_up(self, gauge: Gauge, spread: Spread | None, axes: Axes) -> Keys:
        requirement, readings = gauge.requirement, self._readings(gauge)
        keys, wave = self._draw_lines(axes, gauge, readings), self._wave_of(gauge)
        inside: list[Reals] = [np.empty(0)]
        for trace, lines in readings:
            is_inside = requirement.covers(trace.frequency_hz)
            inside += [values[is_inside] for name, values in lines if name != MIXED]
        if spread is not None:
            shade: Style = {"color": _SHADES[wave][1], "alpha": 0.25, "linewidth": 0}
            edges = spread.least, spread.most
            axes.fill_between(spread.frequency_hz / 1e9, *edges, **shade)
            keys[f"{wave} over the tolerances"] = Patch(**shade)
            inside += [edge[requirement.covers(spread.frequency_hz)] for edge in edges]
        if self.margins and self.margins.worst_cases:
            number = self.requirements.index(requirement)
            case = self.margins.worst_cases[number]
            worst = gauge.value_at(self.margins.band_margins_db[number], case.polarisation)
            if worst is not None:
                axes.plot(case.frequency_hz / 1e9, worst, **_WORST)
                keys["the verdict's worst case"] = _key(**_WORST)
                inside.append(np.array([worst]))
        _frame(axes, gauge.title, gauge.unit, close_limits(gauge, np.concatenate(inside)))
        axes.set_xlim(*np.divide(around(requirement), 1e9))
        return keys | draw_mask(axes, gauge) | self._mark_lobes(axes)

    def _readings(self, gauge: Gauge) -> list[tuple[Trace, Parts]]:
        """At each angle at which its requirement is asked."""
        assert self.criteria is not None
        asked, holds_at = gauge.requirement, self.criteria.holds_at
        if asked.is_of_set:
            every = []
            for traces in zip(*self.states, strict=True):
                swept = [trace.swept() for trace in traces]
                view = View(self._is_grounded, swept[0].incidence.phi_deg)
                every.append((swept[0], gauge.lines(np.array([each.s for each in swept]), view)))
        else:
            every = [(trace, gauge.lines_of(trace, self._is_grounded)) for trace in self._all]
        return [each for each in every if holds_at(asked, each[0].incidence, self.onsets.is_square)]

    def _wave_of(self, gauge: Gauge) -> str:
        name = gauge.requirement.quantity.name
        if name not in _SHADES:
            return self._wave
        return name if self._transmits else name.partition(" plus ")[0]

    def _draw_lines(self, axes: Axes, gauge: Gauge, readings: list[tuple[Trace, Parts]]) -> Keys:
        keys: Keys = {}
        turn_deg = gauge.requirement.phase_deg if gauge.measure == PHASE else None
        for trace, lines in readings:
            for name, values in lines:
                keys |= self._line(axes, trace, values, self._wave_of(gauge), name, turn_deg)
        return keys

    def _draw_steps(self, requirement: Requirement, axes: Axes) -> Keys:
        incident = requirement.polarisation or "TE"
        _frame(axes, f"the phase of each state, {incident}", "degrees", (-185, 185))
        axes.set(yticks=range(-180, 181, 90), xlim=np.divide(around(requirement), 1e9))
        middle_ghz = (requirement.lowest_hz + requirement.highest_hz) / 2e9
        for number, (trace, *_) in enumerate(self.states):
            x, y = trace.broken(phase_deg(trace.s, incident, self._is_grounded))
            (line,) = axes.plot(*_wrapped(x, y))
            box = {
                "facecolor": "white",
                "edgecolor": line.get_color(),
                "boxstyle": "round,pad=0.15",
            }
            at_middle = y[np.nanargmin(abs(x - middle_ghz))]
            axes.text(middle_ghz, at_middle, str(number), bbox=box, ha="center", va="center")
        edges = requirement.lowest_hz / 1e9, requirement.highest_hz / 1e9
        axes.axvspan(*edges, color=MASKS["states"][0], alpha=0.07, linewidth=0)
        return {}

    def _line(
        self,
        axes: Axes,
        trace: Trace,
        values: Reals,
        wave: str,
        polarisation: str,
        turn_deg: float | None = None,
    ) -> Keys:
        """A design's own curve is a line, and one that is laid over it has markers. A phase is
        within half a turn of `turn_deg`."""
        shade = self._angles.index(trace.incidence) % MOST_ANGLES
        colour, dashes = _SHADES[wave][shade], _DASHES.get(polarisation, "-")
        x, y = trace.broken(values)
        if wraps := turn_deg is not None:
            x, y = _wrapped(x, y - turn_deg)
            y += turn_deg
        label = " ".join(filter(None, (wave, polarisation, trace.source)))
        weight: Style = (
            {"linewidth": 1.0, "zorder": 2} if shade else {"linewidth": 1.5, "zorder": 2.1}
        )
        (line,) = axes.plot(x, y, color=colour, linestyle=dashes, label=label, **weight)
        angle = f", {angle_in_words(trace.incidence)}" if len(self._angles) > 1 else ""
        keys: Keys = {wave + angle: Line2D([], [], color=colour)}
        if polarisation not in ("TE", ""):
            first = next(names[0] for names in _FAMILIES if polarisation in names)
            keys |= {name: _key(linestyle=_DASHES[name]) for name in (first, polarisation)}
        if trace.source:
            marker = _MARKERS[self.sources.index(trace.source) % len(_MARKERS)]
            marked: Style = {
                "marker": marker,
                "markersize": 4,
                "fillstyle": "none",
                "linewidth": 0.6,
            }
            line.set(**marked, markevery=0.04 if len(x) > 40 else 1)
            keys[trace.source] = _key(**marked)
        elif alone := [lowest / 1e9 for lowest, highest in trace.bands_hz if lowest == highest]:
            line.set(**_dot(polarisation), markevery=np.isin(x, alone).tolist())
            keys |= {name: _key(**_dot(name)) for name in keys if name in _DASHES}
        if trace.is_resonance.any() and " to " not in polarisation and not wraps:
            found = trace.is_resonance & _stands_out(values)
            if found.any():
                axes.plot(
                    trace.frequency_hz[found] / 1e9, values[found], color=colour, **_RESONANCE
                )
                keys["resonance between the points"] = _key(**_RESONANCE)
        return keys

    def _span_sweep(self, axes: Axes) -> None:
        if not self._all:
            axes.text(0.5, 0.5, "no curves", ha="center", transform=axes.transAxes)
        span_bands(axes, [band for trace in self._all for band in trace.bands_hz])

    def _mark_lobes(self, axes: Axes, with_angles: bool = False) -> Keys:
        """The onset at each angle that is drawn, with all above the first in grey."""
        if not self.onsets.are_known:
            return {}
        left, right = axes.get_xlim()
        onsets = [(self.onsets.lobe_hz(angle) / 1e9, angle) for angle in self._angles]
        within = {onset: angle for onset, angle in onsets if onset < right}
        if not within:
            return {}
        axes.axvspan(max(min(within), left), right, color="black", alpha=0.06, linewidth=0)
        labelled = -math.inf
        for onset, angle in sorted(item for item in within.items() if item[0] >= left):
            axes.axvline(onset, **_LOBE)
            if with_angles and onset - labelled > 0.05 * (right - left):
                place: Style = {
                    "transform": axes.get_xaxis_transform(),
                    "ha": "right",
                    "va": "bottom",
                }
                words = angle_in_words(angle)
                axes.text(onset, 0.02, words, rotation=90, fontsize=7, color="#444444", **place)
                labelled = onset
        counted = (each for each in self.requirements if each.quantity.is_upper_bound)
        is_counted = any(each.highest_hz / 1e9 > min(within) for each in counted)
        caveat = "; the margin counts its power, the lines don't" * is_counted
        return {f"a grating lobe begins{caveat}": _key(**_LOBE)}


def span_bands(axes: Axes, bands_hz: Sequence[tuple[float, float]]) -> None:
    """Sets the frequency axis. A few bands get the same width each, with narrow gaps between."""
    merged: list[list[float]] = []
    for lowest_hz, highest_hz in sorted(bands_hz):
        if merged and lowest_hz / 1e9 <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], highest_hz / 1e9)
        else:
            merged.append([lowest_hz / 1e9, highest_hz / 1e9])
    if not merged:
        return
    edges = np.ravel(merged)
    if len(merged) == 1 or len(merged) > 4 or not np.diff(edges).all():
        beside = 0.0 if np.diff(edges).all() else 0.03 * (np.ptp(edges) or edges[0])
        axes.set_xlim(edges[0] - beside, edges[-1] + beside)
        return
    places = np.ravel([(1.15 * index, 1.15 * index + 1) for index in range(len(merged))])
    # Carried on to either side, so that what lies outside the axes stays outside.
    far, far_places = np.r_[edges[0] - 1e6, edges, edges[-1] + 1e6], np.r_[-1e6, places, 1e6]
    there, back = (
        partial(np.interp, xp=far, fp=far_places),
        partial(np.interp, xp=far_places, fp=far),
    )
    axes.set_xscale("function", functions=(there, back))
    ticks = MaxNLocator(6 // len(merged) + 1, steps=[1, 2, 5, 10])
    values = [t for low, high in merged for t in ticks.tick_values(low, high) if low <= t <= high]
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.set_xlim(edges[0], edges[-1])
    for gap in edges[1:-1].reshape(-1, 2):
        axes.axvspan(*gap, facecolor="white", edgecolor="#777777", linewidth=0.8, zorder=3)


def _frame(axes: Axes, title: str, unit: str, limits: tuple[float, float]) -> None:
    axes.set(title=title, xlabel="GHz", ylabel=unit, ylim=limits)
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    axes.grid()


def _dot(polarisation: str) -> Style:
    """For a frequency that stands alone, where dashes would not show."""
    dashes = _DASHES.get(polarisation, "-")
    return {"linestyle": dashes, "marker": "ox+1"[_LINES.index(dashes)], "markersize": 4}


def _wrapped(x: Reals, degrees: Reals) -> tuple[Reals, Reals]:
    """Where the phase wraps, its line leaves by one edge and comes back by the other."""
    after = np.flatnonzero(abs(np.diff(degrees)) > 180) + 1
    turn, gap = np.copysign(360, degrees[after]), np.full(len(after), np.nan)
    more_x = np.column_stack([x[after], gap, x[after - 1]])
    more = np.column_stack([degrees[after] - turn, gap, degrees[after - 1] + turn])
    return np.insert(x, after.repeat(3), more_x.ravel()), np.insert(
        degrees, after.repeat(3), more.ravel()
    )


def _stands_out(levels_db: Reals) -> Any:
    """The points that lie over 1 dB beyond both neighbours, since a resonance may spare a wave."""
    before, after = np.diff(levels_db, prepend=np.nan), np.diff(levels_db, append=np.nan)
    return (before * after < 0) & (np.minimum(abs(before), abs(after)) > 1)


def _key(**style: Any) -> Line2D:
    style.setdefault("color", "#444444")
    return Line2D([], [], **style)
