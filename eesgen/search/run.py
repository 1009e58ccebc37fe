"""From a goal to its designs: the search's assembly, and the finalists as a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.parts import Setups
from eesgen.cells.space import SYMMETRIES, CellSpace
from eesgen.checking.criteria import shown_setup
from eesgen.errors import BadInput
from eesgen.files import MODELS
from eesgen.generator.model import Generator, load_generator
from eesgen.options import Progress
from eesgen.search import starts
from eesgen.search.effort import HOPELESS, Effort, Found, nothing_found
from eesgen.search.finalists import Finalist, choose_finalists
from eesgen.search.goal import Goal
from eesgen.search.loop import Search, round_size
from eesgen.search.trial import most_solves
from eesgen.simulation.journal import Journal
from eesgen.solver.faults import design_faults
from eesgen.solver.limits import Demand, demand_of
from eesgen.surrogate.drawing import takes_targets


def named_generator(model: Generator | Path | str | None, size: int | None) -> Generator | None:
    """The response generator that `--model` names, if it names one."""
    if model is None or model == "uniform":
        return None
    generator = load_generator(model)
    if not takes_targets(generator.metadata):
        raise BadInput(
            f"{generator.name} is not conditioned on a response. Leave out --model, or make one "
            "with `eesgen train --classes response`."
        )
    generator.metadata.check_size(size, generator.name)
    return generator


def shipped_generator(space: CellSpace) -> Generator | None:
    file = MODELS / f"ees{space.size}{SYMMETRIES[space.symmetry]}-response.onnx"
    return load_generator(file) if file.exists() else None


@dataclass(frozen=True)
class CellSearch:
    goal: Goal

    usual_count = 5

    def check(self, wanted: int) -> None:
        self.goal.check()

    def least_budget(self, wanted: int) -> int:
        return wanted * most_solves(self.goal)

    def usual_budget(self, wanted: int) -> int:
        return max(500, 4 * self.least_budget(wanted))

    def side_by_side(self, budget: int) -> int:
        return round_size(self.goal, budget)

    def demand(self) -> Demand:
        """Of the fullest cell, in the hardest case that is checked."""
        goal = self.goal
        solid = [goal.design(goal.space.count - 1)]
        shown = shown_setup(goal.at(goal.period_range_m[1]), goal.criteria)
        # It refuses a metal that no design could be solved in.
        design_faults(solid, shown)
        cases = replace(shown, accuracy="fine"), shown.at(shown.incidences[-1])
        return max(demand_of(solid, case) for case in cases)

    def find(self, effort: Effort, journal: Journal) -> Found:
        search = start_search(self.goal, effort)
        _spend(search, journal, effort.budget, effort.progress)
        finalists, judged = choose_finalists(search, journal, effort.progress)
        margins = [finalist.margins for finalist in finalists]
        return Found(_as_batch(self.goal, finalists), margins, search.solves, judged)


def start_search(goal: Goal, effort: Effort) -> Search:
    """Random cells follow the generator or the table, should that run dry."""
    random, generator = np.random.default_rng(effort.seed), effort.generator
    first: list[Iterator[starts.Offer]] = []
    if generator is not None:
        first.append(starts.generator_offers(goal, generator, random))
    elif effort.use_table and goal.space.size == 9:
        first.append(starts.table_offers(goal))
    later = [[starts.random_offers(goal, random, coarse)] for coarse in (False, True)]
    return Search(goal, [first, *later], effort.known.codes, random, effort.wanted)


def _spend(search: Search, journal: Journal, budget: int, progress: Progress) -> None:
    progress(0, budget, "")
    for _ in search.rounds(journal, budget):
        hits = sum(trial.complete and trial.score >= 0 for trial in search.best.values())
        progress(search.solves, budget, f"{hits} promising")
    if all(trial.score == HOPELESS for trial in search.best.values()):
        raise nothing_found()


def _as_batch(goal: Goal, finalists: Sequence[Finalist]) -> Batch:
    """Ready to solve for the curves that go with their verdict."""
    candidates, space = [finalist.candidate for finalist in finalists], goal.space
    codes = np.array([candidate.code for candidate in candidates], np.uint64)
    batch = Batch.from_codes(codes, space.size, corners=space.corners)
    sources = np.array([candidate.source for candidate in candidates], np.uint8)
    periods_m = np.array([candidate.period_m for candidate in candidates])
    shown = shown_setup(goal.at(0.0).stating(corners=space.corners), goal.criteria)
    return Batch(replace(batch.cells, sources=sources), Setups(shown, periods_m))
