"""Derivatives tune the period, the thicknesses, the resistances and stretched pixels."""

import math
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from eesgen.cells.cell import Cell
from eesgen.checking.sweeps import round_period
from eesgen.records.ranges import Choice
from eesgen.records.spec import Reals
from eesgen.surrogate.modes import Modes
from eesgen.synthesis.brief import Brief, Draft
from eesgen.synthesis.circuit import Circuit

# The step of a derivative.
_NUDGE = 1e-4
# Rounding must not take a size past its rule.
_SPARE_WIDTH, _SPARE_FILL = 0.02, 0.002
_MOST_WATCHED = 400


class Dials:
    """The logarithms of a draft's sizes that may change, which are all 0 at the start."""

    def __init__(self, brief: Brief, start: Draft) -> None:
        self._brief, self._start, self._sizes = brief, start, np.array(start.sizes)
        choices = brief.all_choices
        self._open = np.flatnonzero([each.is_range for each in choices])
        self._ends = np.reshape([(choices[n].least, choices[n].most) for n in self._open], (-1, 2))
        # The widest pixel of each row stays, since only the ratios count.
        self._pixels = [
            [(sizes, np.argsort(sizes)[:-1]) for sizes in _free_sizes(cell)] for cell in start.cells
        ]
        count = sum(len(free) for axes in self._pixels for _, free in axes)
        self.limits = np.vstack(
            [np.log(self._ends / self._sizes[self._open, None]), np.tile([-9, 9], (count, 1))]
        )

    def draft(self, dials: Reals) -> Draft:
        factors, sizes, at = np.exp(dials), self._sizes.copy(), len(self._open)
        sizes[self._open] = (sizes[self._open] * factors[:at]).clip(*self._ends.T)
        cells = []
        for cell, axes in zip(self._start.cells, self._pixels, strict=True):
            found = []
            for shares, free in axes:
                changed = shares.copy()
                changed[free] *= factors[at : at + len(free)]
                found.append(tuple((changed * (shares.sum() / changed.sum())).tolist()))
                at += len(free)
            cells.append(cell.replace(widths=found[0], heights=found[-1]) if found else cell)
        return self._start.with_cells(cells).sized(sizes.tolist())

    def slacks(self, draft: Draft) -> Reals:
        """Negative where a size comes too near its rule."""
        finest = self._brief.finest_share(draft.period_m)
        return np.concatenate([_slacks(self._brief, cell, finest) for cell in draft.cells])


def _free_sizes(cell: Cell) -> tuple[Reals, ...]:
    return cell.sizes[: 1 + (cell.symmetry != "square")] if cell.widths else ()


def _slacks(brief: Brief, cell: Cell, finest: float) -> Reals:
    if not cell.widths:
        return np.array([math.log(cell.narrowest / finest) - _SPARE_WIDTH])
    features = np.concatenate([one / cell.shown_shares(len(one)) for one in _free_sizes(cell)])
    fills = brief.fill_slacks(cell.fill) - _SPARE_FILL
    return np.append(np.log(features / finest) - _SPARE_WIDTH, 10 * fills)


def tuned(circuit: Circuit, start: Draft, reach: float, steps: int) -> tuple[Draft, float]:
    """The best draft that keeps to the rules, and its score. No size moves by over exp(`reach`).

    It raises t while every margin is at least t, by sequential quadratic programming.
    """
    dials, meshes = Dials(circuit.brief, start), [each.counts for each in circuit.modes(start)]
    count, found = len(dials.limits), {start: float(circuit.scores([start])[0])}

    @lru_cache(maxsize=2)
    def at(point: tuple[float, ...]) -> tuple[Draft, list[Modes], Reals, Reals]:
        draft = dials.draft(np.array(point))
        # One mesh throughout keeps the margins smooth.
        modes = circuit.modes(draft, meshes)
        margins, slacks = circuit.margins([(draft, modes)])[0], dials.slacks(draft)
        if slacks.min() > -_SPARE_WIDTH / 2:
            found[draft] = float(margins.min())
        return draft, modes, margins, slacks

    def constraints(point: Reals) -> Reals:
        *_, margins, slacks = at(tuple(point[1:]))
        return np.concatenate([margins[watched] - point[0], slacks])

    def slopes(point: Reals) -> Reals:
        draft, modes, margins, slacks = at(tuple(point[1:]))
        nudges = _NUDGE * np.where(point[1:] + _NUDGE < dials.limits[:, 1], 1, -1)
        nudged = [dials.draft(each) for each in point[1:] + np.diag(nudges)]
        moved = [(each, list(map(_moved, modes, draft.cells, each.cells))) for each in nudged]
        changes = np.hstack(
            [(circuit.margins(moved) - margins)[:, watched], [*map(dials.slacks, nudged)] - slacks]
        )
        return np.column_stack(
            [np.repeat([-1, 0], [len(watched), len(slacks)]), changes.T / nudges]
        )

    if count:
        first = at((0.0,) * count)[2]
        # The least, and each only once: symmetry makes many the same.
        watched = np.unique(first.round(9), return_index=True)[1][:_MOST_WATCHED]
        minimize(
            lambda point: -point[0],
            np.r_[first.min(), np.zeros(count)],
            jac=lambda point: -np.eye(len(point))[0],
            method="SLSQP",
            bounds=[(None, None), *dials.limits.clip(-reach, reach)],
            constraints={"type": "ineq", "fun": constraints, "jac": slopes},
            options={"maxiter": steps, "ftol": 2e-4},
        )
    return max(found.items(), key=lambda item: item[1])


def _moved(modes: Modes, before: Cell, cell: Cell) -> Modes:
    return modes if cell == before else modes.moved(cell)


def rounded(brief: Brief, draft: Draft) -> Draft:
    """To sizes that are easy to write down, and edges on a grid that a plotter can draw."""
    sizes = list(map(_round_size, brief.all_choices, draft.sizes))
    finest_m = brief.finest_share(sizes[0]) * sizes[0]
    grid = 10 ** math.floor(math.log10(finest_m / 100)) / sizes[0]

    def on_grid(shares: tuple[float, ...]) -> tuple[float, ...]:
        lines = np.rint(np.cumsum(shares)[:-1] / grid) * grid
        return tuple(np.diff([0, *lines, round(sum(shares), 6)]).tolist())

    cells = [
        cell.replace(widths=on_grid(cell.widths), heights=on_grid(cell.heights))
        if cell.widths
        else cell
        for cell in draft.cells
    ]
    return draft.with_cells(cells).sized(sizes)


def _round_size(choice: Choice, size: float) -> float:
    return min(max(round_period(size), choice.least), choice.most) if choice.is_range else size
