"""Maps of a wave over angle and frequency."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.patheffects import withStroke

from eesgen.pictures.layout import Keys, Panel, Style, colour_bar
from eesgen.pictures.onsets import Onsets
from eesgen.pictures.panels import span_bands
from eesgen.pictures.traces import Reals, Trace, decibels
from eesgen.records.verdict import Criteria

_OUTLINED = [withStroke(linewidth=2.6, foreground="black")]
_LEVELS_DB = (-30, -20, -15, -10, -6, -3, -2, -1, -0.5, 0)


@dataclass(frozen=True)
class AngleMap:
    """`traces` differ in the angle named by `swept`, `theta_deg` or `phi_deg`, which rises."""

    traces: Sequence[Trace]
    swept: str
    onsets: Onsets
    criteria: Criteria | None = None

    def panels(self, width: float = 3.5) -> list[Panel]:
        """TE and TM. A single frequency makes no map, but a curve against the angle."""
        if len(np.unique(np.concatenate([trace.frequency_hz for trace in self.traces]))) == 1:
            return [Panel(self._draw_cut, 4.6)]
        return [
            Panel(partial(self._draw, 0), width, after=0.0),
            Panel(partial(self._draw, 1), width, after=0.75),
        ]

    @property
    def _angles(self) -> Reals:
        return np.array([getattr(trace.incidence, self.swept) for trace in self.traces])

    @property
    def _wave(self) -> str:
        return "reflection" if self.onsets.setup.stack.ground else "transmission"

    @property
    def _axis(self) -> str:
        return "θ, degrees" if self.swept == "theta_deg" else "φ, degrees"

    @property
    def _fixed(self) -> str:
        first = self.traces[0].incidence
        return f"φ {first.phi_deg:g}°" if self.swept == "theta_deg" else f"θ {first.theta_deg:g}°"

    def _level_db(self, trace: Trace, polarisation: int) -> Reals:
        # With two ports, TM is the same as TE.
        port = 2 * polarisation * (trace.magnitude.shape[-1] == 4)
        return decibels(trace.magnitude[:, port + (self._wave == "transmission"), port])

    def _draw_cut(self, axes: Axes) -> Keys:
        for polarisation, style in enumerate(("o-", "x--")):
            levels_db = [
                np.fmin.reduce(self._level_db(t, polarisation), initial=np.nan) for t in self.traces
            ]
            axes.plot(self._angles, levels_db, style, color="#444444", markersize=4)
        axes.set(title=f"{self._wave}, {self._fixed}", xlabel=self._axis, ylabel="dB", xmargin=0)
        axes.grid()
        return {}

    def _draw(self, polarisation: int, axes: Axes) -> Keys:
        angles = self._angles
        steps = BoundaryNorm(_LEVELS_DB, 256, extend="min")
        colours = ScalarMappable(steps, "viridis")
        for trace, *strip in zip(self.traces, *_cell_edges(angles), strict=True):
            level_db = np.minimum(self._level_db(trace, polarisation), -1e-6)
            for lowest_hz, highest_hz in trace.bands_hz:
                inside = (trace.frequency_hz >= lowest_hz) & (trace.frequency_hz <= highest_hz)
                lefts, rights = _cell_edges(trace.frequency_hz[inside] / 1e9)
                x = np.append(lefts, rights[-1])
                axes.pcolormesh(
                    x, strip, [level_db[inside]], cmap=colours.cmap, norm=steps, rasterized=True
                )
        axes.set(
            title=f"{('TE', 'TM')[polarisation]} {self._wave}, {self._fixed}",
            xlabel="GHz",
            ylabel=self._axis,
            ylim=angles[[0, -1]],
        )
        axes.locator_params(nbins=6)
        span_bands(axes, [band for trace in self.traces for band in trace.bands_hz])
        if polarisation:
            colour_bar(axes, colours, "dB", _LEVELS_DB)
        return self._draw_onsets(axes, angles) | self._draw_spec(axes)

    def _draw_onsets(self, axes: Axes, angles: Reals) -> Keys:
        if not self.onsets.are_known:
            return {}
        highest_hz = axes.get_xlim()[1] * 1e9
        fine = np.linspace(angles[0], angles[-1], 60).tolist()
        along = [self.traces[0].incidence.replace(**{self.swept: angle}) for angle in fine]
        lines = {
            "onset of grating lobes, in the maps": (
                "-",
                [self.onsets.lobe_hz(each) for each in along],
            ),
            "onset of waves trapped in the stack": (
                (0, (2, 2)),
                [self.onsets.trapped_hz(each, highest_hz) for each in along],
            ),
        }
        keys: Keys = {}
        for name, (dashes, onsets_hz) in lines.items():
            if np.fmin.reduce(onsets_hz) < highest_hz:
                style: Style = {"color": "white", "linestyle": dashes, "path_effects": _OUTLINED}
                axes.plot(np.divide(onsets_hz, 1e9), fine, **style)
                keys[name] = Line2D([], [], **style)
        return keys

    def _draw_spec(self, axes: Axes) -> Keys:
        if self.swept != "theta_deg" or not self.criteria:
            return {}
        style: Style = {"fill": False, "edgecolor": "#ff3b30", "linewidth": 1.5}
        # A spec for the normal alone still gets a box that can be seen.
        least_deg = self.criteria.min_theta_deg
        height = max(self.criteria.max_theta_deg - least_deg, 0.02 * axes.get_ylim()[1])
        for each in self.criteria.requirements:
            extent = (each.highest_hz - each.lowest_hz) / 1e9
            axes.add_artist(Rectangle((each.lowest_hz / 1e9, least_deg), extent, height, **style))
        return {"the spec's bands and angles": Patch(**style)}


def _cell_edges(centres: Reals) -> tuple[Reals, Reals]:
    """Where each value begins and ends: half way to its neighbours."""
    if len(centres) == 1:
        return 0.99 * centres, 1.01 * centres
    between = (centres[1:] + centres[:-1]) / 2
    return np.r_[centres[0], between], np.r_[between, centres[-1]]
