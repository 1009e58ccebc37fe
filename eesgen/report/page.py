"""From a checked batch to its page."""

import math
from dataclasses import dataclass, replace
from functools import cache

import jinja2
import numpy as np

from eesgen import __version__
from eesgen.batches.batch import Batch
from eesgen.cells.raster import Design
from eesgen.checking.advice import margin_in_words
from eesgen.checking.variations import in_words, variations
from eesgen.pictures.captions import angle_in_words, faults_of, surface_in_words
from eesgen.pictures.gauges import gauges_of, requirement_in_words
from eesgen.pictures.traces import traces_of
from eesgen.records.setup import format_lattice
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Margins, Status
from eesgen.report import drawings, figures, study, yields
from eesgen.report.figures import Plate
from eesgen.report.study import Study, Subject
from eesgen.simulation.workers import Runner
from eesgen.units import format_frequency, format_length

MOST_LISTED, MOST_SECTIONS = 200, 5

# A map's steps of theta: on a page of one design, which has two planes, and of several.
_STEPS_ALONE, _STEPS_AMONG_OTHERS = 24, 12


@dataclass(frozen=True, eq=False)
class Entry:
    """A line of the summary. `number` is the design's row in the batch."""

    number: int
    name: str
    patterns: Design
    subject: Subject
    margin_db: float
    nominal_margin_db: float

    @property
    def margins(self) -> Margins | None:
        return self.subject.margins

    @property
    def status(self) -> Status:
        return Status.of(self.margin_db, self.margins.faults if self.margins else [])

    @property
    def is_met(self) -> bool:
        return self.status == Status.MET


@dataclass(frozen=True)
class Cost:
    """The margin of each requirement that is lost to one cause."""

    cause: str
    lost_db: list[float]


@dataclass(frozen=True)
class Section:
    """Only the first has maps, currents, costs and yields."""

    entry: Entry
    curves: Plate
    failures: list[str]
    maps: Plate | None = None
    currents: Plate | None = None
    costs: list[Cost] | None = None
    yields: "yields.Yields | None" = None


def report_html(batch: Batch, command: str, run: Runner, thorough: bool = False) -> str:
    """One page that needs no other file. `command` repeats the run; `run` takes further solves.

    Of several sheets, each further solve is slow. Their page has the verdict's own figures, unless
    it is to be `thorough`.
    """
    verdict = batch.verdict
    assert batch.simulated and verdict and verdict.criteria
    margins_db = np.asarray(verdict.margin_db[:])
    statuses = map(Status.of, margins_db, faults_of(batch, verdict))
    is_met = np.array([each == Status.MET for each in statuses])
    ranked = np.lexsort((np.where(is_met, 0, -np.nan_to_num(margins_db, nan=-np.inf)), ~is_met))
    listed = dict.fromkeys([*range(min(len(batch), MOST_LISTED)), int(ranked[0])])
    entries = {row: _entry(batch, row) for row in listed}
    chosen = dict.fromkeys([int(ranked[0]), *listed])
    detailed = [row for row in chosen if math.isfinite(margins_db[row])][:MOST_SECTIONS]

    setup = batch.simulated.setups.shared
    is_thorough = thorough or len(setup.stack.sheets) == 1
    subjects = [entries[row].subject for row in detailed]
    if subjects and verdict.criteria.spec.states > 1:
        rows = _set_of(batch, detailed[0])
        subjects[0] = _as_set([_entry(batch, row).subject for row in rows], subjects[0])
    studies = _studies(subjects, len(batch), is_thorough, run)
    sections = [
        _section(batch, entries[row], each, each is studies[0])
        for row, each in zip(detailed, studies, strict=True)
    ]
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
        is_thorough=is_thorough,
    )


def _entry(batch: Batch, row: int) -> Entry:
    one = batch[row : row + 1]
    curves, verdict = one.simulated, one.verdict
    assert curves and verdict and verdict.criteria
    one = one.showing(curves.origin)
    margins = verdict.margins_of(one.names[0], curves.setup)
    subject = Subject(one.designs[0], curves.setup, verdict.criteria, margins)
    nominal_db = math.nan if verdict.nominal_margin_db is None else verdict.nominal_margin_db[:][0]
    return Entry(
        row, one.names[0], one.sheet_patterns[0], subject, verdict.margin_db[:][0], nominal_db
    )


def _set_of(batch: Batch, row: int) -> range:
    """The rows of the set that this one is in."""
    assert batch.verdict and batch.verdict.criteria
    states = batch.verdict.criteria.spec.states
    return range(row - row % states, row - row % states + states)


def _as_set(states: list[Subject], shown: Subject) -> Subject:
    """With each requirement's margins from the design that has the least."""
    found = [each.margins for each in states if each.margins and each.margins.band_margins_db]
    worst = [found[at] for at in np.argmin([each.band_margins_db for each in found], axis=0)]
    by_band = {
        name: [getattr(margins, name)[band] for band, margins in enumerate(worst)]
        for name in Margins.BY_REQUIREMENT
        if getattr(found[0], name)
    }
    designs = tuple(each.design for each in states)
    return replace(shown, margins=found[0].replace(**by_band), states=designs)


def _studies(subjects: list[Subject], designs: int, is_thorough: bool, run: Runner) -> list[Study]:
    """The first is the one that is studied in full."""
    if not subjects:
        return []
    studies = study.study_extremes(subjects, run) if is_thorough else list(map(Study, subjects))
    first, planes_deg = studies[0], []
    if is_thorough:
        study.study_tolerances(first, run)
        usual_deg = (0.0, 45.0 if first.subject.symmetry == "square" else 90.0)
        planes_deg = list(first.subject.criteria.planes_deg or usual_deg)[: 1 + (designs == 1)]
    study.study_fields(first, planes_deg, _STEPS_AMONG_OTHERS if designs > 1 else _STEPS_ALONE, run)
    return studies


def _section(batch: Batch, entry: Entry, solved: Study, is_first: bool) -> Section:
    assert batch.simulated
    has_tolerances = is_first and bool(solved.subject.variations)
    rows = _set_of(batch, entry.number) if solved.subject.states else ()
    own, *states = (traces_of(batch.simulated, row) for row in (entry.number, *rows))
    return Section(
        entry,
        figures.curves_plate(solved, own, entry.margins, states),
        list(dict.fromkeys(solved.failures)),
        figures.maps_plate(solved) if solved.maps else None,
        None if solved.currents is None else figures.currents_plate(solved),
        _costs(solved) if has_tolerances else None,
        yields.estimate_yields(solved) if has_tolerances and solved.has_each_variation else None,
    )


def _costs(solved: Study) -> list[Cost]:
    """From the study's solves if it has them, and else from the verdict's."""
    subject, stated = solved.subject, solved.subject.margins
    if solved.has_each_variation:
        alone_db = solved.costs_db().tolist()
    elif stated and stated.costs_db:
        alone_db = [[band[each.name] for band in stated.costs_db] for each in subject.variations]
    else:
        alone_db = []
    costs = [
        Cost(f"{each.name} ±{each.tolerance}", lost_db)
        for each, lost_db in zip(subject.variations, alone_db, strict=False)
    ]
    if subject.margins and subject.margins.registration_costs_db:
        size = format_length(subject.criteria.tolerances.registration_m)
        costs.append(Cost(f"registration ±{size}", subject.margins.registration_costs_db))
    if subject.margins and subject.margins.nominal_margins_db:
        lost_db = np.subtract(subject.margins.nominal_margins_db, subject.margins.band_margins_db)
        costs.append(Cost("all at once, at their worst", lost_db.tolist()))
    if subject.criteria.max_theta_deg > subject.criteria.min_theta_deg:
        if subject.nominal in solved.s:
            untilted_db = solved.margins_db([subject.nominal], slice(1))[0]
            lost_db = untilted_db - solved.margins_db([subject.nominal])[0]
        elif stated and stated.normal_margins_db:
            lost_db = np.subtract(stated.normal_margins_db, stated.band_margins_db)
        else:
            return costs
        cause = f"for comparison: tilting to {subject.criteria.max_theta_deg:g}°"
        costs.append(Cost(cause, lost_db.tolist()))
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
        words=requirement_in_words,
        gauges=gauges_of,
        in_unit=lambda db, each: margin_in_words(each, db).replace("-", "\N{MINUS SIGN}"),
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
