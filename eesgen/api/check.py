"""`check`: whether any designs meet a spec as they will be built."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from eesgen.api.verdicts import VerdictOutput, deliver
from eesgen.batches.batch import Batch
from eesgen.batches.parts import Labels
from eesgen.batches.selection import Selecting
from eesgen.checking.advice import advice, trivial_answers
from eesgen.checking.bounds import broken_bounds
from eesgen.checking.criteria import CriteriaOptions, checked_as, shown_setup
from eesgen.checking.judgement import judge_set, with_verdict
from eesgen.checking.sets import check_sets, in_order_of_phase, rows_of_sets
from eesgen.checking.sweeps import symmetry_name
from eesgen.errors import BadInput, Unmet, check_range
from eesgen.options import Progress, Workers, command
from eesgen.readers.inputs import DesignsInput
from eesgen.readers.sources import load_one
from eesgen.record import to_json
from eesgen.records.physics import Structure
from eesgen.records.verdict import Criteria, Margins, Outcome
from eesgen.resume import Resumable, resumable
from eesgen.simulation.journal import Journal
from eesgen.simulation.pieces import Pieces
from eesgen.simulation.plan import plan_pieces
from eesgen.simulation.run import planned, ready_to_solve
from eesgen.simulation.settling import staircases_in_words
from eesgen.simulation.workers import open_workers
from eesgen.solver import REVISION

MAX_DESIGNS = 100_000
_MOST_ADVISED = 3
_LABELS = ("missed", "met")


class CheckRequest(Resumable, VerdictOutput, Workers, Selecting, CriteriaOptions, DesignsInput):
    WORK = "check"

    def applied_to_batch(self, stored: Batch) -> tuple[Batch, Criteria]:
        """Ready to solve for the curves that go with the verdict."""
        earlier = stored.verdict.criteria if stored.verdict else None
        if earlier is None and not self.requirements:
            raise BadInput(
                f"{stored.title} has no stored spec. Give one, like --stop 27.5-28.5GHz:20dB."
            )
        criteria = self.criteria(stored.setups.shared, earlier)
        batch = stored.with_physics(self.in_process(stored.setups.shared, criteria, earlier))
        batch.setups.require_agreement("frequency_hz", "incidences", "accuracy")
        criteria.spec.check_stack(batch.setups.shared.stack)
        check_sets(batch, criteria.spec.states)
        symmetry = symmetry_name(batch.designs, batch.setups.shared)
        shown = shown_setup(batch.setups.shared, criteria, symmetry)
        batch = batch.with_setups(replace(batch.setups, shared=shown, variants={}))
        return ready_to_solve(batch, Structure()), checked_as(criteria, symmetry)


@command(CheckRequest)
def check(request: CheckRequest) -> Batch:
    """The designs with their `verdict`, their curves, and the labels "met" and "missed".

    "Met" holds in the process's metal, at the worst of its tolerances, up to `max_theta`. The spec
    and the process are the stored ones unless they are given. With `output` or `report`, the HTML
    report is written. With `states` the designs are the set, and come back in order of phase.
    If a design misses, `Unmet` is raised, and its `result` is the batch.
    """
    request.check_output()
    stored = request.selected(load_one(request))
    check_range("The number of designs to check", len(stored), 1, MAX_DESIGNS)
    batch, criteria = request.applied_to_batch(stored)
    batch = batch.losing("its labels") if batch.labels else batch
    if request.output is not None:
        batch.check_saving(request.output, request.force)
    request.check_report(batch.provenance.paths)
    batch, notes = in_order_of_phase(batch, criteria)
    notes += _bands_left_out(stored, criteria)
    plan, setup = planned(batch, request, request.output, stored), batch.setups.shared

    def settings_of(given: CheckRequest) -> dict[str, Any]:
        asked, its_criteria = given.applied_to_batch(stored)
        return asked.setup.to_json() | {"spec": to_json(its_criteria), "designs": plan.sha256}

    with resumable(request, settings_of, REVISION) as folder, ExitStack() as workers:
        pieces, demand = Pieces(batch, plan, folder), plan.demand
        if is_curved := batch.cells.outlines is not None:
            batch = _settled(pieces, request, notes)
            demand = plan_pieces(batch).demand
        run = workers.enter_context(open_workers(request, demand.bytes, most=len(batch)))
        margins = _judged(batch, criteria, Journal(run, folder), request.progress)
        notes += _advice(batch, criteria, margins)
        if batch.labels:
            notes.append("The labels met and missed replace the earlier ones, in the new file.")
        labels = Labels.from_texts([_LABELS[each.is_met] for each in margins], _LABELS[::-1])
        batch = replace(batch, labels=labels)
        if not is_curved:
            batch = batch.with_curves(pieces.solve_on(run))
        outcome = Outcome({}, checked=len(batch), advice=notes)
        batch = with_verdict(batch, criteria, margins, outcome)
        job = request.repeating("check", setup, criteria)
        batch = deliver(batch, request, job, run, plotted=False)
    if missed := sum(not each.is_met for each in margins):
        raise Unmet(f"{missed:,} of {len(batch):,} designs missed the spec.", batch)
    return batch


def _bands_left_out(stored: Batch, criteria: Criteria) -> list[str]:
    earlier = stored.verdict.criteria if stored.verdict else None
    bands = earlier.requirements if earlier else ()
    gone = ", ".join(str(each) for each in bands if each not in criteria.requirements)
    return [f"The given bands replace the stored ones, so {gone} is not checked."] if gone else []


def _judged(
    batch: Batch, criteria: Criteria, journal: Journal, progress: Progress
) -> list[Margins]:
    designs, setups = batch.designs, batch.setups.each(len(batch))
    contacts = batch.cells.contacts().sum(axis=1)
    calls = [
        partial(judge_set, designs[rows], setups[rows.start], criteria, contacts[rows].tolist())
        for rows in rows_of_sets(batch, criteria.spec.states)
    ]
    progress(0, len(calls), "")
    by_set = journal.in_order(
        list[Margins], list(enumerate(calls)), lambda done: progress(done, len(calls), "")
    )
    return [each for of_set in by_set for each in of_set]


def _advice(batch: Batch, criteria: Criteria, margins: list[Margins]) -> list[str]:
    """On the first few that miss. What several have in common is said once."""
    setups = batch.setups.each(len(batch))
    notes = trivial_answers(setups[0], criteria)
    for row in [row for row, each in enumerate(margins) if not each.is_met][:_MOST_ADVISED]:
        stack = setups[row].stack
        notes += broken_bounds(stack, criteria) + advice(f"#{row}", margins[row], stack, criteria)
    return list(dict.fromkeys(notes))


def _settled(pieces: Pieces, request: CheckRequest, notes: list[str]) -> Batch:
    """With its curves, and with curved outlines on the steps that those settled on."""
    batch = pieces.solve(request, request.progress)
    findings = batch.simulated.findings if batch.simulated else None
    if findings and findings.staircases:
        notes += staircases_in_words(findings.staircases)
    return batch
