"""The page's pictures, each as an address that holds it. Panels come singly, so that they wrap."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from eesgen.pictures.cell_panels import current_panels
from eesgen.pictures.gauges import Gauge
from eesgen.pictures.layout import Keys, Panel, Row, house_style, in_order, lay_out
from eesgen.pictures.maps import AngleMap
from eesgen.pictures.onsets import Onsets
from eesgen.pictures.panels import MOST_ANGLES, Plot, Spread
from eesgen.pictures.traces import Trace
from eesgen.records.verdict import Margins
from eesgen.report.study import Study

_KEYS_IN_COLUMN, _KEY_HEIGHT, _KEY_WIDTH, _LETTER = 4, 0.19, 0.7, 0.068


@dataclass(frozen=True)
class Picture:
    address: str
    description: str
    inches: float


@dataclass(frozen=True)
class Plate:
    """Panels that share a legend, which comes in columns."""

    panels: list[Picture]
    legend: list[Picture]


def curves_plate(
    study: Study,
    stored: Sequence[Trace],
    margins: Margins | None,
    states: Sequence[Sequence[Trace]],
) -> Plate:
    """`stored` are the design's own traces, and `states` those of each design of its set."""
    subject = study.subject
    plot = Plot(
        stored[:MOST_ANGLES],
        Onsets(subject.design, subject.setup),
        criteria=subject.criteria,
        margins=margins,
        states=[traces[:MOST_ANGLES] for traces in states],
    )
    panels = {"The whole sweep against the spec": plot.whole(3.7)}
    for gauge in plot.gauges:
        panels[gauge.title] = plot.close_up(gauge, _spread(study, gauge), 2.6)
        if gauge.requirement.is_of_set:
            panels[f"The phases for {gauge.title}"] = plot.steps(gauge.requirement, 2.6)
    if subject.setup.stack.ground or any(each.needs_view for each in plot.requirements):
        panels["The phase over the whole sweep"] = plot.phase()
    return _plate(panels)


def maps_plate(study: Study) -> Plate:
    criteria, panels = study.subject.criteria, {}
    onsets = Onsets(study.subject.design, study.subject.setup)
    for traces in study.maps:
        angle_map = AngleMap(traces, "theta_deg", onsets, criteria)
        for name, panel in zip(("TE", "TM"), angle_map.panels(4.2), strict=True):
            panels[f"{name} over angle and frequency, φ {traces[0].incidence.phi_deg:g}°"] = panel
    return _plate(panels)


def currents_plate(study: Study) -> Plate:
    assert study.currents is not None
    return _plate(current_panels(study.currents, study.subject.current_setup))


def _spread(study: Study, gauge: Gauge) -> Spread | None:
    subject, asked = study.subject, gauge.requirement
    if not study.s or not subject.variations:
        return None
    by_angle = np.stack(list(study.s.values()), axis=1)
    lines = [
        values.reshape(-1, values.shape[-1])
        for angle, view in subject.views(asked)
        for _, values in gauge.lines(subject.by_state(by_angle[angle]), view)
    ]
    readings = np.concatenate(lines)
    return Spread(subject.near_spec.sweep_hz, readings.min(axis=0), readings.max(axis=0))


def _plate(panels: dict[str, Panel] | dict[str, list[Panel]]) -> Plate:
    pictures = []
    keys: Keys = {}
    with house_style():
        for description, row in panels.items():
            figure, more = lay_out([Row(row if isinstance(row, list) else [row])])
            pictures.append(_picture(figure, description))
            keys |= more
        entries = list(in_order(keys).items())
        starts = range(0, len(entries), _KEYS_IN_COLUMN)
        return Plate(pictures, [_legend(dict(entries[i : i + _KEYS_IN_COLUMN])) for i in starts])


def _legend(keys: Keys) -> Picture:
    figure = Figure(
        figsize=(_KEY_WIDTH + _LETTER * max(map(len, keys)), _KEY_HEIGHT * len(keys) + 0.1)
    )
    figure.legend(keys.values(), keys, loc="upper left", frameon=False, borderaxespad=0)
    return _picture(figure, f"Legend: {'; '.join(keys)}")


def _picture(figure: Figure, description: str) -> Picture:
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    address = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return Picture(address, description, figure.get_figwidth())
