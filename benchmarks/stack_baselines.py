"""pymoo's genetic algorithm and CMA-ES on stretched stacks, with eesgen's solver and score.

Their genes are the pixels, the widths, and the same ranges as the synthesis has. A design that
breaks a rule costs no call, nor does one that is asked for again, and one that misses at nominal
values and the first angle costs only that call. A hit holds at the extreme angles in the two
corners where all tolerances pull one way, which is less than a verdict asks.
"""

import time
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from eesgen.cells.cell import Cell
from eesgen.cells.geometry import corner_contacts
from eesgen.checking.variations import deviated
from eesgen.errors import EesgenError
from eesgen.solver.solve import solve_designs
from eesgen.synthesis.brief import Draft
from eesgen.synthesis.scorer import Scorer

# `rows` are those of a quadrant.
SETTINGS = {
    "genetic": [{"members": m, "rows": r} for m, r in ((12, 3), (32, 3), (20, 4))],
    "cma": [{"sigma": s, "rows": r} for s, r in ((0.3, 3), (0.15, 3), (0.3, 4))],
}
_STEP = 0.03
_BROKEN = 1e3
# Converged populations ask for the same designs again, which costs nothing; this ends such a run.
_MOST_ASKED = 20_000


class _Finished(Exception):
    pass


class Genome:
    """Genes from 0 to 1: the sizes, and then each cell's pixels, widths and heights."""

    def __init__(self, brief, rows):
        self.brief, self.rows, self.is_square = brief, rows, brief.symmetry == "square"
        self.open = [n for n, each in enumerate(brief.all_choices) if each.least < each.most]
        self.pixels = rows * (rows + 1) // 2 if self.is_square else rows**2
        self.cells = brief.sheets * brief.spec.states
        self.count = len(self.open) + self.cells * (self.pixels + rows * (2 - self.is_square))

    def draft(self, genes):
        brief, shares = self.brief, np.zeros(len(self.brief.all_choices))
        shares[self.open] = genes[: len(self.open)].clip(0, 1 - 1e-9)
        # As in the synthesis, the longer periods are the likelier.
        shares[0] **= 0.3
        sizes = [each.at(float(s)) for each, s in zip(brief.all_choices, shares, strict=True)]
        finest = 1.01 * brief.finest_share(sizes[0])
        cells = [self._cell(each, finest) for each in np.split(genes[len(self.open) :], self.cells)]
        blank = Draft((tuple(cells[: brief.sheets]),), 0, (), (0,) * brief.sheets)
        return blank.with_cells(cells).sized(sizes)

    def _cell(self, genes, finest):
        bits, rows = genes[: self.pixels] > 0.5, self.rows
        pixels = np.zeros((rows, rows), np.uint8)
        pixels[np.tril_indices(rows) if self.is_square else pixels == 0] = bits
        pixels = pixels | pixels.T if self.is_square else pixels
        # Contacts are bridged, so that hardly any genome is wasted.
        for _ in range(rows):
            contacts = np.pad(corner_contacts(pixels)[1:, 1:], (1, 0))
            pixels = pixels | contacts | np.roll(contacts, (-1, -1), (0, 1))
            pixels |= np.roll(contacts, -1, 0) | np.roll(contacts, -1, 1)
        shares = np.exp(4.5 * genes[self.pixels :].reshape(-1, rows))
        least = np.minimum(finest * np.r_[0.5, np.ones(rows - 2), 0.5], 0.5 / rows)
        sizes = least + (0.5 - least.sum()) * shares / shares.sum(axis=1, keepdims=True)
        return Cell.stretched(pixels, self.brief.symmetry, sizes[0], sizes[-1])


def first_hit(optimiser, setting, brief, seed, budget):
    """`calls` is None if the budget runs out first."""
    genome, started = Genome(brief, setting["rows"]), time.process_time()
    cases = [(brief.extremes[0], ()), *product(brief.extremes, brief.aligned_corners)]
    cases = list(dict.fromkeys(cases))
    costs, tally = {}, {"calls": 0, "asked": 0}

    def score(draft, angle, corner):
        scorer = Scorer(brief, [angle], _STEP, brief.spec.requirements)
        setup = brief.setup_of(draft).at(angle).stating(frequency_hz=scorer.frequency_hz)
        setup = replace(setup, stack=deviated(setup.stack, brief.criteria.tolerances, dict(corner)))
        tally["calls"] += len(draft.states)
        s = solve_designs(brief.designs_of(draft), setup, ports=4, slack=10).s
        return float(scorer.scores(s[:, None, None])[0])

    def cost(genes):
        draft, tally["asked"] = genome.draft(np.asarray(genes)), tally["asked"] + 1
        if draft not in costs:
            costs[draft] = _BROKEN * (1 + _how_broken(brief, draft))
            if costs[draft] == _BROKEN:
                with suppress(EesgenError):
                    scores = [score(draft, *cases[0])]
                    scores += [score(draft, *case) for case in cases[1:] if scores[0] >= 0]
                    # One that holds at nominal values ranks above all that don't.
                    costs[draft] = -min(scores) / (100 if scores[0] >= 0 else 1)
        if costs[draft] <= 0 or tally["calls"] >= budget or tally["asked"] > _MOST_ASKED:
            raise _Finished
        return costs[draft]

    with suppress(_Finished):
        # Each starts again when it has converged.
        for restart in range(_MOST_ASKED):
            _OPTIMISERS[optimiser](cost, genome.count, setting, 1000 * seed + restart)
    best = -min(costs.values())
    calls = tally["calls"] if best >= 0 else None
    return {"calls": calls, "score": best, "seconds": time.process_time() - started}


def _how_broken(brief, draft):
    """0 if it keeps to the rules; else more, the farther it is from its share of metal."""
    return sum(
        1e-3 - min(brief.fill_slacks(cell.fill).min(), 0)
        for number, cell in enumerate(draft.cells)
        if len(cell.rows[0]) * len(cell.rows) == 1
        or not (brief.fits(cell, draft.period_m) and brief.holds(cell, number % brief.sheets))
    )


def _genetic(cost, count, setting, seed):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.optimize import minimize
    from pymoo.problems.functional import FunctionalProblem

    problem = FunctionalProblem(count, cost, xl=np.zeros(count), xu=np.ones(count))
    minimize(problem, GA(pop_size=setting["members"]), ("n_gen", 2000), seed=seed)


def _cma(cost, count, setting, seed):
    import cma

    start = np.random.default_rng(seed).uniform(0.2, 0.8, count)
    options = {"bounds": [0, 1], "seed": seed, "verbose": -9, "tolfun": 1e-4}
    cma.CMAEvolutionStrategy(start, setting["sigma"], options).optimize(cost)


_OPTIMISERS = {"genetic": _genetic, "cma": _cma}
