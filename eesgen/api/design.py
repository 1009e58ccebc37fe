"""`design`: from a frequency spec to designs that meet it as they will be built."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from eesgen.api.verdicts import VerdictOutput, deliver
from eesgen.batches.batch import Batch
from eesgen.cells.space import CellSpace
from eesgen.checking.advice import advice, trivial_answers
from eesgen.checking.criteria import CriteriaOptions, checked_as
from eesgen.checking.judgement import with_verdict
from eesgen.errors import BadInput, Unmet, check_range
from eesgen.generator.model import Generator, model_option
from eesgen.options import (
    Seeded,
    Workers,
    command,
    flag,
    option,
    stored_path,
    symmetry_option,
    whole,
)
from eesgen.record import to_json
from eesgen.records.ranges import OpenStructure
from eesgen.records.reports import Report
from eesgen.records.setup import Setup
from eesgen.records.verdict import Outcome
from eesgen.resume import Resumable, resumable
from eesgen.sampling.known import KnownOptions, read_known
from eesgen.search.effort import Effort, Found
from eesgen.search.run import CellSearch, named_generator, shipped_generator
from eesgen.simulation.journal import Journal
from eesgen.simulation.pieces import Pieces
from eesgen.simulation.plan import plan_pieces
from eesgen.simulation.workers import open_workers
from eesgen.solver import REVISION
from eesgen.solver.limits import check_demand
from eesgen.synthesis.brief import Brief
from eesgen.synthesis.outlook import bounds_broken, outlook
from eesgen.synthesis.run import StackSearch

MAX_DESIGNS = 100
MAX_BUDGET = 100_000


class SearchOptions(Seeded, KnownOptions):
    size: int | None = option(whole, "Pixels a side, odd, 3 to 31. [default: 9, or the model's]")
    symmetry: str | None = symmetry_option(
        "Of each cell. [default: the highest that the spec allows]"
    )
    stretch: bool = option(
        flag, "Let rows and columns differ in width, down to --min-feature.", default=False
    )
    model: Generator | Path | str | None = option(
        model_option,
        "A response generator, or random bits. [default: shipped, for sizes 9 and 19]",
        metavar="FILE.onnx|NAME|uniform",
        store=stored_path,
    )
    n: int | None = option(
        whole,
        "How many designs; at most 100. [default: 5; 1 for a stack, --stretch, a range, a phase or "
        "a polarisation]",
        "-n",
    )
    budget: int | None = option(
        whole, "Solves for the search; at most 100,000. [default: grows with sheets and angles]"
    )


class DesignRequest(
    Resumable, VerdictOutput, Workers, SearchOptions, OpenStructure, CriteriaOptions
):
    WORK = "search"

    def brief(self, generator: Generator | None) -> Brief:
        """`generator` is the one that `model` names."""
        closed = self.closed()
        criteria = closed.criteria(Setup())
        setup = closed.in_process(Setup(), criteria).applied_to(Setup())
        setup = replace(setup, stack=setup.stack.in_bands(criteria.spec.edges_hz))
        symmetry = self.symmetry or criteria.highest_symmetry(setup.stack)
        drawn = generator.metadata.symmetry if generator else None
        if drawn and symmetry == "square" and not self.symmetry:
            symmetry = drawn
        criteria.check_symmetry(symmetry, setup.stack)
        if generator and drawn != symmetry:
            raise BadInput(
                f"{generator.name} draws cells of the symmetry {drawn}, and these have the "
                f"symmetry {symmetry}. Leave out --model."
            )
        asked = 9 if self.size is None else self.size
        size = CellSpace.odd(generator.metadata.size if generator else asked).size
        criteria = checked_as(criteria, symmetry)
        return Brief(criteria, setup, self.choices(), symmetry, size, self.stretch)

    def search(self, brief: Brief) -> CellSearch | StackSearch:
        goal = brief.as_goal()
        return CellSearch(goal) if goal else StackSearch(brief)

    def settled(self, brief: Brief) -> "DesignRequest":
        """With the defaults that follow from the problem."""
        search = self.search(brief)
        n = search.usual_count if self.n is None else self.n
        budget = min(search.usual_budget(n), MAX_BUDGET) if self.budget is None else self.budget
        return self.replace(n=n, budget=budget, size=brief.size, symmetry=brief.symmetry)

    def settings(self, brief: Brief) -> dict[str, Any]:
        """All that a resumed search must come to again."""
        asked = self.settled(brief)
        names = "n", "budget", "seed", "size", "symmetry", "stretch"
        problem = {"spec": to_json(brief.criteria), "ranges": to_json(brief.choices)}
        search = {name: getattr(asked, name) for name in names} | {"model": self.model is None}
        return brief.setup.to_json() | problem | search


@command(DesignRequest)
def design(request: DesignRequest) -> Batch:
    """`n` distinct designs that meet the spec, best first, with their curves and `verdict`.

    "Met" holds in the process's metal, at the worst of its tolerances, up to `max_theta`. Bands
    are text such as `stopbands="27.5-28.5GHz:20dB"`, (lowest, highest, dB), or lists of those.
    With `states`, the batch is one set, in order of phase. With `output`, a report and a plot are
    written beside it. If fewer than `n` meet the spec, `Unmet` is raised, and its `result` holds
    them followed by the closest misses. With `resume`, an option that isn't given is that of the
    unfinished search.
    """
    request.check_output()
    named = named_generator(request.model, request.size)
    brief = request.brief(named)
    space = CellSpace.odd(brief.size, brief.symmetry, brief.setup.corners)
    generator = named if request.model else shipped_generator(space)
    search, asked = request.search(brief), request.settled(brief)
    assert asked.n is not None and asked.budget is not None
    check_range("-n", asked.n, 1, MAX_DESIGNS)
    search.check(asked.n)
    least = search.least_budget(asked.n)
    check_range(f"--budget for {asked.n} designs", asked.budget, least, MAX_BUDGET)
    demand = search.demand()
    if request.scheduler is None:
        check_demand(demand)
    known = read_known(request, space, None if isinstance(search, CellSearch) else brief.sheets)
    inputs = known.files + (generator.files if generator else [])
    request.check_output(inputs)
    request.check_report(inputs)
    remarks = known.remarks + (generator.remarks if generator else [])
    report = Report(request.seed, generator.sha256 if generator else None, remarks=remarks)
    read = {"known": known.sha256(), "model_sha256": report.model_sha256}
    if generator and generator.metadata.training_codes is not None:
        known.codes.add(generator.metadata.training_codes)
    use_table = request.model is None
    effort = Effort(asked.n, asked.budget, asked.seed, generator, use_table, known, asked.progress)

    def settings_of(given: DesignRequest) -> dict[str, Any]:
        return given.settings(brief if given is request else given.brief(named)) | read

    with (
        resumable(request, settings_of, REVISION) as folder,
        open_workers(request, demand.bytes, most=search.side_by_side(effort.budget)) as run,
    ):
        found = search.find(effort, Journal(run, folder))
        batch = replace(found.batch, report=report)
        batch = batch.with_curves(Pieces(batch, plan_pieces(batch), None).solve_on(run))
        met, wanted = sum(each.is_met for each in found.margins), effort.wanted * brief.spec.states
        bounds = [] if met else bounds_broken(brief)
        notes = _advice(brief, found, bounds)
        outcome = Outcome({}, wanted, met, found.solves, found.judged, advice=notes)
        batch = with_verdict(batch, brief.criteria, found.margins, outcome)
        job = asked.repeating("design", brief.setup, brief.criteria)
        batch = deliver(batch, request, job, run, plotted=True)
    if met < wanted:
        some = f"Only {met} of the {wanted} designs" if met else "No design"
        more = "--budget" if brief.stretch else "--budget or --size, or --stretch,"
        cure = "No pattern can." if bounds else f"A larger {more} may find more."
        raise Unmet(f"{some} met the spec. {cure}", batch)
    return batch


def _advice(brief: Brief, found: Found, bounds: list[str]) -> list[str]:
    """On the best miss; if none is met, on the stack too, or the `bounds` that it breaks."""
    stacks = [setup.stack for setup in found.batch.setups.each(len(found.batch))]
    notes = trivial_answers(replace(brief.setup, stack=stacks[0]), brief.criteria)
    missed = [row for row, each in enumerate(found.margins) if not each.is_met]
    for row in missed[:1]:
        notes += advice(f"#{row}", found.margins[row], stacks[row], brief.criteria)
    if len(missed) == len(found.margins):
        notes += bounds or outlook(brief, min(found.margins[0].nominal_margins_db or [-1]))
    return notes
