"""Designs beside their curves and currents: which panels each one gets, and their headings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Curves
from eesgen.pictures import layout
from eesgen.pictures.captions import angle_in_words, captions, surface_in_words, valid_verdict
from eesgen.pictures.cell_panels import current_panels, sheet_panels
from eesgen.pictures.layout import Panel, Row
from eesgen.pictures.maps import AngleMap
from eesgen.pictures.onsets import Onsets
from eesgen.pictures.panels import MOST_ANGLES, Plot
from eesgen.pictures.traces import Trace, traces_of
from eesgen.records.setup import Setup
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Criteria, Margins
from eesgen.units import format_frequency

if TYPE_CHECKING:
    from eesgen.solver.currents import SheetCurrents

MOST_DESIGNS = 8
_MOST_MAPS, _PANELS_ACROSS = 2, 4


@dataclass(frozen=True)
class Plots:
    """`rows` number the designs of `batch` in their captions. `curves` are drawn as lines.

    `overlays` and `currents` go by a design's place in `batch`; the currents are those of each of
    its sheets, with the setup that they were solved for.
    """

    batch: Batch
    rows: Sequence[int]
    curves: Curves | None
    overlays: Sequence[Sequence[Trace]] = ()
    currents: Sequence[tuple[list["SheetCurrents"], Setup]] = ()
    with_phase: bool = True
    with_circular: bool = False

    def picture(self) -> Image.Image:
        rows = []
        for place, caption in enumerate(captions(self.batch, self.rows)):
            first, *others = self._panel_rows(place)
            lines = caption.split("\n")
            heading = "  ".join([*lines, self._lobe_words(place)])
            if self.batch.setups.sizes is not None:
                heading += f"  {surface_in_words(self._onsets[place].setup)}"
            rows += [Row(first, heading, lines[-1].startswith("MISSED")), *map(Row, others)]
        return layout.picture(rows, self._title())

    @property
    def remarks(self) -> list[str]:
        """What the picture leaves out."""
        if self.curves is None:
            return []
        every = self.curves.setups.shared.incidences
        drawn = {*self.line_angles, *(angle for _, sweep in self._sweeps for angle in sweep)}
        if len(drawn) == len(set(every)):
            return []
        return [f"Drew {len(drawn)} of {len(every)} angles. Pick others with --theta and --phi."]

    @cached_property
    def line_angles(self) -> list[Incidence]:
        """All, or the flattest and the steepest of a sweep; and those that have an overlay."""
        every = self.curves.setups.shared.incidences if self.curves else ()
        if len(every) <= MOST_ANGLES:
            return list(every)
        ends = [sweep[end] for end in (0, -1) for _, sweep in self._sweeps]
        ends = [angle for angle in ends if angle.theta_deg or angle == ends[0]] or list(every)
        laid = {t.incidence for ts in self.overlays for t in ts}.intersection(every)
        chosen = sorted(laid, key=every.index) if 0 < len(laid) <= MOST_ANGLES else ends
        return list(dict.fromkeys(chosen))[:MOST_ANGLES]

    @cached_property
    def _sweeps(self) -> list[tuple[str, list[Incidence]]]:
        """For each map, the angle that it sweeps and its incidences in rising order."""
        every = self.curves.setups.shared.incidences if self.curves else ()
        if len(every) <= MOST_ANGLES:
            return []
        thetas, phis = ({getattr(i, name) for i in every} for name in ("theta_deg", "phi_deg"))
        swept, fixed = ("theta_deg", "phi_deg")[:: 1 if len(thetas) >= len(phis) else -1]
        groups = defaultdict(list)
        for incidence in sorted(set(every), key=lambda i: (getattr(i, fixed), getattr(i, swept))):
            groups[getattr(incidence, fixed)].append(incidence)
        sweeps = [(swept, group) for group in groups.values() if len(group) > 2]
        return sweeps if len(sweeps) <= _MOST_MAPS else [sweeps[0], sweeps[-1]]

    @cached_property
    def _criteria(self) -> Criteria | None:
        verdict = valid_verdict(self.batch)
        return verdict.criteria if verdict else None

    @cached_property
    def _onsets(self) -> list[Onsets]:
        """They hold each design with its own setup."""
        setups = (self.curves or self.batch).setups.each(len(self.batch))
        return list(map(Onsets, self.batch.designs, setups))

    def _margins(self, place: int) -> Margins | None:
        verdict, setup = valid_verdict(self.batch), self._onsets[place].setup
        name = self.batch.names[place]
        return verdict.margins_of(name, setup) if verdict else None

    def _panel_rows(self, place: int) -> list[list[Panel]]:
        """One sheet stands beside the curves, and several above them."""
        rows = self._curve_rows(place) if self.curves else []
        if self.currents:
            pairs = current_panels(*self.currents[place]).values()
            rows += _wrapped([panel for pair in pairs for panel in pair])
        sheets = sheet_panels(self._onsets[place].design, self._onsets[place].setup.lattice_m)
        if len(sheets) > 1:
            return [sheets, *rows]
        return [[sheets[0].blank() if number else sheets[0], *r] for number, r in enumerate(rows)]

    def _curve_rows(self, place: int) -> list[list[Panel]]:
        assert self.curves is not None
        onsets = self._onsets[place]
        traces = {trace.incidence: trace for trace in traces_of(self.curves, place)}
        overlays = [
            trace
            for trace in (self.overlays[place] if self.overlays else ())
            if trace.incidence in self.line_angles or trace.incidence not in traces
        ]
        sources = list(dict.fromkeys(t.source for ts in self.overlays for t in ts))
        own = [traces[angle] for angle in self.line_angles]
        margins, states = self._margins(place), self._states(place)
        plot = Plot(own, onsets, overlays, self._criteria, sources, margins, states)
        close_ups = [plot.close_up(each) for each in plot.gauges] or [plot.top()]
        close_ups += [plot.steps(each) for each in plot.requirements if each.is_of_set and states]
        rows = _wrapped([plot.whole(), *close_ups, *[plot.phase()] * self.with_phase])
        rows += [plot.circular()] if self.with_circular else []
        maps = [
            AngleMap([traces[i] for i in sweep], swept, onsets, self._criteria)
            for swept, sweep in self._sweeps
        ]
        width = 2.6 if len(maps) > 1 else 4.6
        return rows + _wrapped([panel for each in maps for panel in each.panels(width)])

    def _states(self, place: int) -> list[list[Trace]]:
        """The traces of each design of its set, for the first of a set that is here whole."""
        count, first = self._criteria.spec.states if self._criteria else 1, self.rows[place]
        is_whole = list(self.rows[place : place + count]) == list(range(first, first + count))
        if count == 1 or first % count or not is_whole or self.curves is not self.batch.simulated:
            return []
        assert self.curves is not None
        every = (traces_of(self.curves, place + state) for state in range(count))
        return [[one for one in traces if one.incidence in self.line_angles] for traces in every]

    def _lobe_words(self, place: int) -> str:
        onsets = self._onsets[place]
        if self.curves is None or not onsets.are_known:
            return ""
        first = min(onsets.setup.incidences, key=onsets.lobe_hz)
        at = f" at {angle_in_words(first)}" if len(onsets.setup.incidences) > 1 else ""
        onset_hz = float(f"{onsets.lobe_hz(first):.3g}")
        return f"(grating lobes from {format_frequency(onset_hz)}{at})"

    def _surface(self, setup: Setup) -> str:
        is_shared = self.batch.setups.sizes is None
        return surface_in_words(setup) if is_shared else "each design on its own stack"

    def _title(self) -> list[str]:
        lines = []
        if self.curves is not None:
            setup = self.curves.setups.shared
            angles = "; ".join(map(angle_in_words, self.line_angles))
            angles = angles if setup.states("incidences") else "angle not stated"
            origin = str(self.curves.origin).capitalize()
            lit = "The lines are for" if self._sweeps else "Lit at"
            lines.append(f"{origin} curves: {self._surface(setup)}. {lit} {angles}.")
        if self.currents:
            setup = self.currents[0][1]
            angles = angle_in_words(setup.incidence)
            lines.append(f"Simulated currents: {self._surface(setup)}. Lit at {angles}.")
        if self._criteria and self._criteria.process:
            lines.append(
                f"The margin is the worst in simulation, {self._criteria.angles_in_words} "
                f"and over the tolerances of the process “{self._criteria.process}”. "
                + "The lines are for nominal values."
                * (self.curves is not None)
            )
        return lines


def verdict_picture(batch: Batch) -> Image.Image:
    """For `design`: the first few designs beside their simulated curves, with the spec's masks."""
    criteria = batch.verdict.criteria if batch.verdict else None
    first = batch[: max(MOST_DESIGNS, criteria.spec.states if criteria else 1)]
    assert first.simulated is not None
    # Over a ground plane nearly all is reflected, and the phase is what a design changes.
    with_phase = first.simulated.setup.stack.ground
    return Plots(first, range(len(first)), first.simulated, with_phase=with_phase).picture()


def _wrapped(panels: list[Panel]) -> list[list[Panel]]:
    return [panels[i : i + _PANELS_ACROSS] for i in range(0, len(panels), _PANELS_ACROSS)]
