"""From a brief to its designs: the synthesis as `design` calls it."""

from dataclasses import dataclass, replace

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.cells.cell import Cell
from eesgen.checking.criteria import shown_setup
from eesgen.errors import BadInput
from eesgen.search.effort import Effort, Found, nothing_found
from eesgen.search.periods import check_periods
from eesgen.simulation.journal import Journal
from eesgen.solver.limits import Demand, demand_of
from eesgen.synthesis.brief import Brief, Draft
from eesgen.synthesis.correction import solves_of
from eesgen.synthesis.rounds import Synthesis, round_size, rounds_cost
from eesgen.synthesis.suggestions import Suggesters

# A cell with no symmetry has four times the unknowns, so it may not be as large.
_LARGEST_STRETCHED = {"square": 19, "mirrors": 19, "none": 9}


@dataclass(frozen=True)
class StackSearch:
    brief: Brief

    usual_count = 1

    def check(self, wanted: int) -> None:
        """Refuse at once what can't be met, or can't be solved."""
        brief = self.brief
        brief.spec.check_stack(brief.setup.stack)
        check_periods(brief.setup, brief.criteria, (brief.period_m.least, brief.period_m.most))
        if brief.stretch and brief.size > (most := _LARGEST_STRETCHED[brief.symmetry]):
            raise BadInput(
                f"A stretched cell of --symmetry {brief.symmetry} has at most {most} rows. "
                "Leave out --size: 9 holds two loops, one within the other."
            )
        if brief.spec.states > 1 and wanted > 1:
            raise BadInput(
                "--states asks for one set, of as many designs as it says. Leave out -n."
            )

    def least_budget(self, wanted: int) -> int:
        return wanted * solves_of(self.brief)

    def usual_budget(self, wanted: int) -> int:
        """Some rounds for each sheet, and one more for each further design."""
        brief = self.brief
        return ((2 if brief.is_costly else 6) * (brief.sheets + 1) + wanted) * rounds_cost(brief)

    def side_by_side(self, budget: int) -> int:
        return round_size(self.brief)

    def demand(self) -> Demand:
        """Of loops within loops on every sheet, at the steepest angle."""
        brief = self.brief
        loops = np.indices((brief.side, brief.side), np.uint8).min(axis=0) % 2
        sizes = [each.most for each in brief.all_choices]
        draft = Draft(
            ((Cell.even(loops, brief.symmetry),) * brief.sheets,), 0, (), (0,) * brief.sheets
        )
        draft = draft.sized(sizes)
        shown = shown_setup(brief.setup_of(draft), brief.criteria, brief.symmetry)
        return demand_of(brief.designs_of(draft), shown.at(shown.incidences[-1]))

    def find(self, effort: Effort, journal: Journal) -> Found:
        brief, generator = self.brief, effort.generator
        suggesters = Suggesters(effort.use_table, generator.content if generator else None)
        synthesis = Synthesis(brief, effort, suggesters)
        synthesis.run(journal)
        finalists = synthesis.finalists()
        if not finalists:
            raise nothing_found()
        drafts = [each.draft for each in finalists for _ in each.margins]
        setups = [shown_setup(brief.setup_of(d), brief.criteria, brief.symmetry) for d in drafts]
        patterns = [design for each in finalists for design in each.draft.patterns]
        batch = Batch.from_designs(patterns, setups, [draft.source for draft in drafts])
        if brief.choices.are_open:
            batch = replace(batch, setups=batch.setups.listing_layers(len(batch)))
        margins = [margins for each in finalists for margins in each.margins]
        return Found(batch, margins, synthesis.solves, len(synthesis.judged) * brief.spec.states)
