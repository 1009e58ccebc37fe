"""From a checked batch to its page."""

import math
from dataclasses import dataclass
from functools import cache

import jinja2
import numpy as np

from eesgen import __version__
from eesgen.batches.batch import Batch
from eesgen.checking.variations import in_words, variations
from eesgen.pictures.captions import angle_in_words, faults_of, surface_in_words
from eesgen.pictures.panels import band_in_words
from eesgen.pictures.traces import traces_of
from eesgen.records.setup import format_lattice
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Margins
from eesgen.report import drawings, figures, study, yields
from eesgen.report.figures import Plate
from eesgen.report.study import Study, Subject
from eesgen.simulation.workers import Runner
from eesgen.solver.symmetry import symmetry_of
from eesgen.units import format_frequency, format_length

MOST_LISTED, MOST_SECTIONS = 200, 5

# A map's steps of theta: on a page of one design, which has two planes, and of several.
_STEPS_ALONE, _STEPS_AMONG_OTHERS = 24, 12


@dataclass(frozen=True, eq=False)
class Entry:
    """A line of the summary. `number` is the design's row in the batch."""

    number: int
    name: str
    subject: Subject
    margin_db: float
    nominal_margin_db: float
    is_met: bool

    @property
    def margins(self) -> Margins | None:
        return self.subject.margins

    @property
    def standing(self) -> str:
        if math.isnan(self.margin_db) and not (self.margins and self.margins.faults):
            return "not checked"
        return "met" if self.is_met else "MISSED"


@dataclass(frozen=True)
class Cost:
    """The margin of each requirement that is lost to one cause."""

    cause: str
    lost_db: list[float]


@dataclass(frozen=True)
class Section:
    """Only the full one has maps, currents, costs and yields."""

    entry: Entry
    curves: Plate
    failures: list[str]
    maps: Plate | None = None
    currents: Plate | None = None
    costs: list[Cost] | None = None
    yields: "yields.Yields | None" = None


def report_html(batch: Batch, command: str, run: Runner) -> str:
    """One page that needs no other file. `command` repeats the run; `run` takes further solves."""
    verdict = batch.verdict
    assert batch.simulated and verdict and verdict.criteria
    margins_db = np.asarray(verdict.margin_db[:])
    is_met = (margins_db >= 0) & ~np.array(list(map(bool, faults_of(batch, verdict))))
    ranked = np.lexsort((np.where(is_met, 0, -np.nan_to_num(margins_db, nan=-np.inf)), ~is_met))
    listed = dict.fromkeys([*range(min(len(batch), MOST_LISTED)), int(ranked[0])])
    entries = {row: _entry(batch, row, bool(is_met[row])) for row in listed}
    chosen = dict.fromkeys([int(ranked[0]), *listed])
    detailed = [row for row in chosen if math.isfinite(margins_db[row])][:MOST_SECTIONS]

    studies = study.study_extremes([entries[row].subject for row in detailed], run)
    if studies:
        study.study_tolerances(studies[0], run)
        if len(batch) == 1:
            is_square = symmetry_of(studies[0].subject.design, studies[0].subject.setup).square
            study.study_fields(studies[0], (0.0, 45.0 if is_square else 90.0), _STEPS_ALONE, run)
        else:
            study.study_fields(studies[0], (0.0,), _STEPS_AMONG_OTHERS, run)
    sections = [
        _section(batch, row, entries[row], each)
        for row, each in zip(detailed, studies, strict=True)
    ]
    setup = batch.simulated.setups.shared
    return _template().render(
        command=command,
        outcome=verdict.outcome,
        count=len(batch),
        met=int(is_met.sum()),
        criteria=verdict.criteria,
        advice=verdict.outcome.advice if verdict.outcome else [],
        setup=setup,
        has_one_stack=batch.simulated.setups.sizes is None,
        has_one_period=bool(batch.simulated.setup.period_m),
        variations=variations(setup.stack, verdict.criteria.tolerances),
        entries=list(entries.values()),
        sections=sections,
    )


def _entry(batch: Batch, row: int, is_met: bool) -> Entry:
    one = batch[row : row + 1]
    curves, verdict = one.simulated, one.verdict
    assert curves and verdict and verdict.criteria
    one = one.showing(curves.origin)
    margins = verdict.margins_of(one.names[0], curves.setup.period_m)
    subject = Subject(one.designs[0], curves.setup, verdict.criteria, margins)
    nominal_db = math.nan if verdict.nominal_margin_db is None else verdict.nominal_margin_db[:][0]
    return Entry(row, one.names[0], subject, verdict.margin_db[:][0], nominal_db, is_met)


def _section(batch: Batch, row: int, entry: Entry, solved: Study) -> Section:
    assert batch.simulated
    has_tolerances = bool(solved.maps and solved.subject.variations) and solved.has_each_variation
    return Section(
        entry,
        figures.curves_plate(solved, traces_of(batch.simulated, row)),
        list(dict.fromkeys(solved.failures)),
        figures.maps_plate(solved) if solved.maps else None,
        None if solved.currents is None else figures.currents_plate(solved),
        _costs(solved) if has_tolerances else None,
        yields.estimate_yields(solved) if has_tolerances else None,
    )


def _costs(solved: Study) -> list[Cost]:
    subject = solved.subject
    costs = [
        Cost(f"{each.name} ±{each.tolerance}", lost_db)
        for each, lost_db in zip(subject.variations, solved.costs_db().tolist(), strict=True)
    ]
    if subject.margins and subject.margins.registration_costs_db:
        size = format_length(subject.criteria.tolerances.registration_m)
        costs.append(Cost(f"registration ±{size}", subject.margins.registration_costs_db))
    if subject.margins and subject.margins.nominal_margins_db:
        lost_db = np.subtract(subject.margins.nominal_margins_db, subject.margins.band_margins_db)
        costs.append(Cost("all at once, at their worst", lost_db.tolist()))
    if subject.criteria.max_theta_deg:
        lost_db = solved.margins_db([subject.nominal], slice(1)) - solved.margins_db(
            [subject.nominal]
        )
        cause = f"for comparison: tilting to {subject.criteria.max_theta_deg:g}°"
        costs.append(Cost(cause, lost_db[0].tolist()))
    return costs


def _signed_db(margin_db: float | None) -> str:
    if margin_db is None or not math.isfinite(margin_db):
        return "–"
    return f"{margin_db:+.2f}\N{NO-BREAK SPACE}dB".replace("-", "\N{MINUS SIGN}")


def _percent(share: float) -> str:
    """No finer than the draws and the model can tell."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eesgen.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        db=_signed_db,
        percent=_percent,
        lattice=format_lattice,
        metres=format_length,
        frequency=format_frequency,
        band=band_in_words,
        surface=surface_in_words,
        angle=lambda at: angle_in_words(Incidence(at.theta_deg, at.phi_deg)),
    )
    environment.globals.update(
        version=__version__,
        deviations_in_words=in_words,
        drawings=drawings,
        draws=yields.DRAWS,
        sigmas=yields.SIGMAS,
    )
    return environment.get_template("page.html")
