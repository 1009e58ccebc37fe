"""Cells whose response can be estimated on the goal's stack, ranked by how near they come."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.space import CellSpace, Codes
from eesgen.checking.sweeps import round_period
from eesgen.records.curve_table import REFERENCE_HZ
from eesgen.records.spec import Requirement, Waves
from eesgen.records.stack import Incidence
from eesgen.sampling.code_set import repeats
from eesgen.sampling.reference import shipped_curves
from eesgen.search.goal import Goal
from eesgen.solver.onsets import grating_lobe_hz, trapped_order
from eesgen.surrogate.circuit import EquivalentCircuit, Gammas, Reals, gammas_of, resample
from eesgen.surrogate.forward import cell_weights
from eesgen.surrogate.host import Host, Weights, gammas_in

_PERIOD_STEP = 0.04
_MOST_POINTS = 12
_FIRST_PAIRS = 4096
_NEAR_PERIODS = np.linspace(0.98, 1.02, 9)
# Between coarse steps a cell may do better, so they take only this share of the curve's movement.
_COARSE_SHARE = 0.3
# At 10°, with the lobe at the spec's edge.
_SHIFT_BY_ANGLE = 0.01
# A shunt impedance knows nothing of the resonances of orders that a thick layer traps.
_TRAPPED_PENALTY = 0.5


Rows = NDArray[np.intp] | slice


@dataclass(frozen=True, eq=False)
class Library(ABC):
    space: CellSpace
    codes: Codes

    @abstractmethod
    def waves(self, rows: Rows, circuit: EquivalentCircuit, frequency_hz: Reals) -> Waves:
        """(frequency, design, 2, 1): what these cells do in that stack and at that period."""

    def ranked(self, goal: Goal) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float64]]]:
        """(rows, periods) in growing chunks, best first: each cell that can be made, once.

        Every cell is scored at coarse steps of the period, and then a chunk's at finer ones.
        """
        periods_m = covered_periods(goal)
        scores = np.concatenate(
            [self._scores(goal, slice(None), p, _COARSE_SHARE) for p in periods_m]
        )
        order = np.argsort(-scores)
        # Cells of another size only stand for responses, so the rules don't apply to them.
        shortest_m = np.full(len(self.codes), np.nan if goal.space == self.space else 0.0)
        start = 0
        while start < len(order):
            period, rows = np.divmod(order[start : 2 * start + _FIRST_PAIRS], len(self.codes))
            start += len(rows)
            unmeasured = np.unique(rows[np.isnan(shortest_m[rows])])
            shortest_m[unmeasured] = goal.shortest_period_m(self.codes[unmeasured])
            kept = shortest_m[rows] <= periods_m[period]
            rows, tuned_m = self._tuned(goal, rows[kept], periods_m[period[kept]], shortest_m)
            shortest_m[rows] = np.inf
            yield rows, tuned_m

    def _tuned(
        self, goal: Goal, rows: NDArray[np.intp], periods_m: Reals, shortest_m: Reals
    ) -> tuple[NDArray[np.intp], Reals]:
        """Each of these cells once, at the best period near these, and the best first."""
        scores, tuned_m = np.full(len(rows), -np.inf), periods_m.copy()
        for coarse_m in np.unique(periods_m):
            group = np.flatnonzero(periods_m == coarse_m)
            near_m = list(map(round_period, coarse_m * _NEAR_PERIODS))
            for period_m in np.unique(np.clip(near_m, *goal.period_range_m)).tolist():
                found = self._scores(goal, rows[group], period_m)
                better = (found > scores[group]) & (shortest_m[rows[group]] <= period_m)
                scores[group[better]], tuned_m[group[better]] = found[better], period_m
        order = np.argsort(-scores, kind="stable")
        order = order[~repeats(rows[order])]
        return rows[order], tuned_m[order]

    def _scores(
        self, goal: Goal, rows: Rows, period_m: float, share: float = 1.0
    ) -> NDArray[np.floating]:
        """(design,), for the `widened` bands."""
        circuit, margins_db = EquivalentCircuit(goal.setup.stack, period_m), []
        table_step_hz = (REFERENCE_HZ[1] - REFERENCE_HZ[0]) / circuit.scale
        for band in widened(goal, period_m, share):
            step_hz = max(table_step_hz, (band.highest_hz - band.lowest_hz) / _MOST_POINTS)
            margins_db.append(band.margin_db(self.waves(rows, circuit, band.points(step_hz))))
        steepest = Incidence(goal.criteria.max_theta_deg)
        trapped = trapped_order(circuit.stack, period_m, steepest, goal.spec.highest_hz)
        return goal.score(margins_db) - _TRAPPED_PENALTY * bool(trapped)


@dataclass(frozen=True, eq=False)
class Table(Library):
    """The Γ of a shipped table, which the equivalent circuit carries to other stacks."""

    gammas: Gammas

    @classmethod
    def shipped(cls, space: CellSpace) -> Self:
        curves = shipped_curves(space.size)
        gammas = gammas_of(curves)
        # Rounding makes some Γ slightly active, which a resonant stack would turn into gain.
        gammas /= np.maximum(abs(gammas), 1)
        if space.corners == "open":
            return cls(space, curves.codes, gammas)
        # The complement of an open cell is a joined one, and by Babinet's principle its dual.
        return cls(space, space.key(1 - space.bits(curves.codes)), -gammas)

    def waves(self, rows: Rows, circuit: EquivalentCircuit, frequency_hz: Reals) -> Waves:
        at_points = resample(self.gammas[:, rows], REFERENCE_HZ, circuit.scale * frequency_hz)
        return circuit.waves(at_points, frequency_hz)


@dataclass(frozen=True, eq=False)
class Estimates(Library):
    """Any cells of square symmetry, by the forward model."""

    weights: Weights

    @classmethod
    def of(cls, space: CellSpace, codes: Codes) -> Self:
        return cls(space, codes, cell_weights(codes, space)[:, 0])

    def waves(self, rows: Rows, circuit: EquivalentCircuit, frequency_hz: Reals) -> Waves:
        host = host_of(circuit.stack, circuit.period_m)
        gammas = gammas_in(self.weights[rows], host.terms(frequency_hz))
        return host.circuit.waves(gammas.T, frequency_hz)


host_of = lru_cache(maxsize=512)(Host)


def widened(goal: Goal, period_m: float, share: float = 1.0) -> list[Requirement]:
    """The spec's bands, wider by this share of what the tolerances and the angle move a curve."""
    theta_deg = goal.criteria.max_theta_deg
    # The angle tells more, the nearer the first grating lobe comes.
    nearness = goal.spec.highest_hz / grating_lobe_hz(period_m, Incidence(theta_deg))
    by_angle = _SHIFT_BY_ANGLE * min(theta_deg / 10, 2) * min(nearness, 1) ** 4
    widening = 1 + share * (goal.usual_shift(period_m) + by_angle)
    return [
        each.replace(lowest_hz=each.lowest_hz / widening, highest_hz=each.highest_hz * widening)
        for each in goal.spec.requirements
    ]


def covered_periods(goal: Goal) -> NDArray[np.float64]:
    """Those that put the spec's top within the upper two thirds of the table; else the nearest."""
    periods_m = goal.periods_m(_PERIOD_STEP)
    tops_hz = goal.spec.highest_hz * np.array(
        [EquivalentCircuit(goal.setup.stack, p).scale for p in periods_m]
    )
    outside_hz = abs(tops_hz - tops_hz.clip(REFERENCE_HZ[-1] / 3, REFERENCE_HZ[-1]))
    return np.asarray(periods_m[outside_hz == outside_hz.min()])
