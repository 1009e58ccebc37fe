"""New drafts: from the ideal circuit, or from a good draft with a sheet or a pixel changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eesgen.batches.batch import Source
from eesgen.cells.cell import Cell, Shares, are_plain
from eesgen.cells.geometry import Bits
from eesgen.records.ranges import Choice
from eesgen.records.spec import Requirement
from eesgen.search.effort import HOPELESS
from eesgen.solver.layers import each_alone
from eesgen.surrogate.cascade import Cascade, Values
from eesgen.surrogate.host import Host
from eesgen.surrogate.multimode import Surroundings, surroundings
from eesgen.synthesis.brief import Brief, Draft
from eesgen.synthesis.circuit import Case, Circuit
from eesgen.synthesis.ideal import STEP, fit_targets
from eesgen.synthesis.pool import Pool, pool_for
from eesgen.synthesis.scorer import Scorer
from eesgen.synthesis.suggestions import SheetTarget, Suggesters

_SHORTLISTED, _PERIODS = 600, 4
_FLIPS_RANKED = 60
# For each row and column. Tuning gains more than a detail that happens to fit.
_COMPLEXITY_PENALTY = 0.015


class Shortlist(NamedTuple):
    """Cells for one sheet, with their `admittances` (axis, axis, frequency, cell) there."""

    cells: list[Cell]
    sources: list[Source]
    admittances: Values


class Picked(NamedTuple):
    score: float
    cells: dict[int, Cell]
    """By sheet."""
    source: Source = Source.UNIFORM


@dataclass(frozen=True)
class Proposer:
    """`seed` is the whole search's, and fixes its pool."""

    brief: Brief
    suggesters: Suggesters
    seed: int
    random: np.random.Generator

    def fresh(self) -> Draft | None:
        """The best at a few periods, for targets that are fitted anew. None if no cell fits."""
        brief, random = self.brief, self.random
        thicknesses_m = tuple(
            each if each.is_range else Choice.fixed(each.at(random.random()))
            for each in brief.choices.thicknesses_m
        )
        drafts = [Draft((), self._period_m(), (), self._ohms()) for _ in range(_PERIODS)]
        first_deg = random.uniform(0, 360)
        for state in range(brief.spec.states):
            scorer = self._scorer(first_deg + 360 * state / brief.spec.states)
            targets = fit_targets(brief, scorer, thicknesses_m, random)
            thicknesses_m = tuple(map(Choice.fixed, targets.thicknesses_m))
            drafts = [each.replace(thicknesses_m=targets.thicknesses_m) for each in drafts]
            order = random.permutation(brief.sheets).tolist()
            found = [
                self._picked(d, scorer, targets.admittances, order + order[:-1]) for d in drafts
            ]
            best, draft = max(zip(found, drafts, strict=True), key=lambda pair: pair[0].score)
            if not best.cells:
                return None
            cells = tuple(best.cells[sheet] for sheet in range(brief.sheets))
            drafts = [draft.replace(states=(*draft.states, cells), source=best.source)]
        return drafts[0]

    def child(self, circuit: Circuit, parent: Draft) -> Draft | None:
        chance = self.random.random()
        if chance < 0.45:
            return self.flipped(circuit, parent)[0]
        return self._repicked(self._restocked(parent) if chance < 0.65 else parent)

    def flipped(self, circuit: Circuit, parent: Draft) -> tuple[Draft, float]:
        """The best of some drafts with one pixel flipped, by this circuit, and its score."""
        brief = self.brief
        drafts = [
            parent.with_cell(place, cell)
            for place in self.random.permutation(len(parent.cells))[:3].tolist()
            for cell in self._flips(parent.cells[place])
            if brief.fits(cell, parent.period_m) and brief.holds(cell, place % brief.sheets)
        ]
        if not drafts:
            return parent, HOPELESS
        most = int(_FLIPS_RANKED * min(9 / brief.size, 1) / (1 + 2 * brief.stretch))
        drafts = [drafts[n] for n in self.random.permutation(len(drafts))[:most]]
        scores = circuit.scores(drafts)
        return drafts[scores.argmax()], float(scores.max())

    def _period_m(self) -> float:
        """Most cells resonate only at the longer periods."""
        period, random = self.brief.period_m, self.random
        if random.random() < 0.2 or period.most < 3 * period.least:
            return period.at(random.random())
        return max(period.most * float(random.triangular(0.2, 0.7, 1)), period.least)

    def _ohms(self) -> tuple[float, ...]:
        return tuple(each.at(self.random.random()) for each in self.brief.choices.resistances_ohm)

    def _repicked(self, parent: Draft) -> Draft | None:
        """With other cells on one or two sheets of one state."""
        brief, random = self.brief, self.random
        state = int(random.integers(len(parent.states)))
        scorer = self._scorer(self._wanted_phase_deg(parent, state) if brief.spec.states > 1 else 0)
        around, first = self._around(parent, scorer), state * brief.sheets
        modes = Circuit(brief, (), STEP, is_rough=True).modes(parent)[first : first + brief.sheets]
        admittances = [
            around.shunts(n, m.weights[None], m.means[None]) for n, m in enumerate(modes)
        ]
        order = random.permutation(brief.sheets)[: random.integers(1, 3)].tolist()
        picked = self._picked(parent, scorer, admittances, order, parent.states[state])
        for sheet, cell in picked.cells.items():
            parent = parent.with_cell(first + sheet, cell)
        return parent if picked.cells else None

    def _restocked(self, parent: Draft) -> Draft:
        """With one layer drawn anew from its stock, if any has one."""
        choices, thicknesses_m = self.brief.choices.thicknesses_m, list(parent.thicknesses_m)
        stocked = [number for number, each in enumerate(choices) if each.stock]
        for layer in self.random.permutation(stocked)[:1]:
            thicknesses_m[layer] = choices[layer].at(self.random.random())
        return parent.replace(thicknesses_m=tuple(thicknesses_m))

    def _flips(self, cell: Cell) -> Iterator[Cell]:
        pixels, sizes = cell.pixels, list(cell.sizes)
        if cell.widths and self.random.random() < 0.6:
            pixels, sizes = self._divided(cell)
        masks = np.eye(pixels.size, dtype=np.uint8).reshape(-1, *pixels.shape)
        if cell.symmetry == "square":
            masks = np.unique(masks | masks.mT, axis=0)
        for flipped in (pixels ^ masks)[are_plain(pixels ^ masks, cell.is_quadrant)]:
            if cell.widths:
                yield Cell.stretched(flipped, cell.symmetry, *sizes)
            else:
                yield Cell.even(flipped, cell.symmetry)

    def _divided(self, cell: Cell) -> tuple[Bits, list[Shares]]:
        """With one column and one row cut in two, where the cell may have more."""
        pixels, sizes = cell.pixels, []
        cuts = self.random.random((2, 2))
        for axis, shares in zip((1, 0), cell.sizes, strict=True):
            if len(shares) < self.brief.side:
                place, part = cuts[axis * (cell.symmetry != "square")]
                at, part = np.searchsorted(shares.cumsum(), place * shares.sum()), 0.1 + 0.8 * part
                shares = np.r_[
                    shares[:at], shares[at] * part, shares[at] * (1 - part), shares[at + 1 :]
                ]
                pixels = np.insert(pixels, at, pixels.take(at, axis), axis)
            sizes.append(shares)
        return pixels, sizes

    def _picked(
        self,
        draft: Draft,
        scorer: Scorer,
        admittances: Sequence[Values],
        order: Sequence[int],
        spent: Sequence[Cell] = (),
    ) -> Picked:
        """Each sheet in turn takes the cell that does best beside the others as they then are."""
        brief, admittances = self.brief, list(admittances)
        cascade = Cascade(brief.stack_of(draft), scorer.sweep_hz, scorer.incidences, brief.symmetry)
        shortlists: dict[int, Shortlist | None] = {}
        cells, sources = {}, {}
        for sheet in order:
            if sheet not in shortlists:
                without = spent[sheet].rows if spent else ()
                target = admittances[sheet]
                shortlists[sheet] = self._shortlist(draft, scorer, sheet, target, without)
            if (shortlist := shortlists[sheet]) is None:
                return Picked(HOPELESS, {})
            admittances[sheet] = shortlist.admittances
            scores = scorer.scores(cascade.response(admittances, draft.thicknesses_m)[None])
            scores -= _COMPLEXITY_PENALTY * np.array([cell.lines for cell in shortlist.cells])
            best = scores.argmax()
            cells[sheet], sources[sheet] = shortlist.cells[best], shortlist.sources[best]
            admittances[sheet] = shortlist.admittances[..., [best]]
        score = float(scores[best]) - brief.lobe_penalty(draft.period_m)
        return Picked(score, cells, min(sources.values()))

    def _shortlist(
        self, draft: Draft, scorer: Scorer, sheet: int, target: Values, without: tuple[str, ...]
    ) -> Shortlist | None:
        """Some of the pool, and what is suggested for the target; none of them with these rows."""
        brief, around = self.brief, self._around(draft, scorer)
        alone = each_alone(brief.stack_of(draft))[sheet]
        wanted = SheetTarget(Host(alone, draft.period_m), scorer.sweep_hz, target)
        suggested = self.suggesters.cells(brief, wanted, self.random)
        fitting = [cell for cell in suggested if brief.fits(cell, draft.period_m)]
        pools = pool_for(brief, sheet, self.seed), Pool(fitting, brief.resistance(sheet))
        cells, admittances = [], []
        for pool in pools:
            rows = pool.fitting(brief, sheet, draft.period_m)
            rows = self.random.permutation(rows)[:_SHORTLISTED]
            if kept := [row for row in rows.tolist() if pool.cells[row].rows != without]:
                cells += [pool.cells[row] for row in kept]
                admittances.append(around.shunts(sheet, pool.weights[kept], pool.means[kept]))
        if not cells:
            return None
        sources = [suggested.get(cell, Source.UNIFORM) for cell in cells]
        return Shortlist(cells, sources, np.concatenate(admittances, axis=-1))

    def _around(self, draft: Draft, scorer: Scorer) -> Surroundings:
        stack = self.brief.stack_of(draft)
        return surroundings(stack, draft.period_m, scorer.frequency_hz, scorer.incidences)

    def _scorer(self, phase_deg: float) -> Scorer:
        """For one state of a set, at this phase; or else just for the spec."""
        requirements = [
            _as_phase(each, phase_deg) if each.is_of_set else each
            for each in self.brief.rough_requirements
        ]
        return Scorer(self.brief, self.brief.first_plane, STEP, requirements)

    def _wanted_phase_deg(self, draft: Draft, state: int) -> float:
        """Where the other states of a set would have this one."""
        brief = self.brief
        phase = next(_as_phase(each, 0) for each in brief.spec.requirements if each.is_of_set)
        circuit = Circuit(brief, (Case(brief.first_plane[0], ()),), STEP / 4, is_rough=True)
        nearest = abs(circuit.scorer.sweep_hz - phase.lowest_hz).argmin()
        s, port = circuit.response(draft, circuit.modes(draft)), 2 * (phase.polarisation == "TM")
        waves = s[:, 0, nearest, port + (not brief.setup.stack.ground), port]
        waves = waves * np.exp(2j * np.pi * (state - np.arange(len(s))) / len(s))
        return float(np.angle(np.delete(waves, state).sum(), deg=True))


def _as_phase(states: Requirement, phase_deg: float) -> Requirement:
    """In the middle of the band, with half the tolerance left for its edges."""
    middle_hz = (states.lowest_hz + states.highest_hz) / 2
    return states.replace(
        kind="phase",
        lowest_hz=middle_hz,
        highest_hz=middle_hz,
        phase_deg=phase_deg % 360,
        within_deg=max(states.within_deg / 2, 0.1),
        states=0,
    )
