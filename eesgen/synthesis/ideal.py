"""The ideal circuit, whose lumped sheets are the target responses of the real ones."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import differential_evolution

from eesgen.records.ranges import Choice
from eesgen.surrogate.cascade import Cascade, Reals, Values
from eesgen.synthesis.brief import Brief
from eesgen.synthesis.scorer import Scorer

STEP = 0.06
"""Of the scorer by which targets are fitted, and cells are picked for them."""

_MEMBERS, _GENERATIONS = 10, 15
# A lumped sheet has six values for each axis, as shares of their ranges.
_PER_AXIS = 6
# Ink adds from so few to so many squares to the branch that it is in.
_SQUARES = 1.0, 40.0


@dataclass(frozen=True, eq=False)
class Targets:
    """`admittances` are each (axis, axis, frequency, 1), at the scorer's frequencies."""

    admittances: list[Values]
    thicknesses_m: tuple[float, ...]
    score: float


def fit_targets(
    brief: Brief, scorer: Scorer, thicknesses_m: tuple[Choice, ...], random: np.random.Generator
) -> Targets:
    """By differential evolution, over the sheets and those thicknesses that are ranges."""
    cascade = Cascade(brief.setup.stack, scorer.sweep_hz, scorer.incidences, brief.symmetry)
    ratios = (scorer.sweep_hz / np.sqrt(brief.spec.lowest_hz * brief.spec.highest_hz))[:, None]
    per_sheet = {"square": _PER_AXIS, "mirrors": 2 * _PER_AXIS, "none": 2 * _PER_AXIS + 1}
    on_sheets = per_sheet[brief.symmetry] * brief.sheets
    count = on_sheets + sum(each.is_range for each in thicknesses_m)
    resistances = [_resistance_range(brief, sheet) for sheet in range(brief.sheets)]

    def circuit(shares: Reals) -> tuple[list[Values], list[Reals | float]]:
        by_sheet, others = np.split(shares[:on_sheets], brief.sheets), iter(shares[on_sheets:])
        return (
            [_sheet(one, ratios, r) for one, r in zip(by_sheet, resistances, strict=True)],
            [
                _between(each.least, each.most, next(others)) if each.is_range else each.least
                for each in thicknesses_m
            ],
        )

    found = differential_evolution(
        lambda shares: -scorer.scores(cascade.response(*circuit(shares))[None]),
        [(0, 1)] * count,
        strategy="currenttobest1bin",
        init=random.random((int(_MEMBERS * count**0.7), count)),
        maxiter=int(_GENERATIONS * count**0.6),
        mutation=(0.4, 0.8),
        recombination=0.9,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=random,
    )
    admittances, found_m = circuit(found.x[:, None])
    return Targets(admittances, tuple(np.hstack([*found_m, []]).tolist()), -float(found.fun))


def _resistance_range(brief: Brief, sheet: int) -> tuple[float, float]:
    choice, usual = brief.choices.resistances_ohm[sheet], brief.resistance(sheet) or 1e-4
    spread = (choice.most / choice.least) ** 0.5 if choice.least else 1.0
    return usual / spread * _SQUARES[0], usual * spread * _SQUARES[1]


def _sheet(shares: Reals, ratios: Reals, resistance: tuple[float, float]) -> Values:
    """(axis, axis, frequency, member). With no symmetry, the last share turns the axes."""
    along = [
        _admittance(shares[start : start + _PER_AXIS], ratios, resistance)
        for start in range(0, len(shares) - 1, _PER_AXIS)
    ]
    if len(along) == 1:
        return along[0][None, None]
    angle = np.pi * shares[-1] * (len(shares) % 2)
    mean, half = (along[0] + along[1]) / 2, (along[0] - along[1]) / 2
    straight, across = half * np.cos(2 * angle), half * np.sin(2 * angle)
    return np.array([[mean + straight, across], [across, mean - straight]])


def _admittance(shares: Reals, ratios: Reals, resistance: tuple[float, float]) -> Values:
    """(frequency, member): a series resonator; beside it nothing, a grid, or a second resonator.

    `ratios` are of the frequencies to the middle one, at which the susceptances are given.
    """
    first_loss, second_loss = _between(*resistance, shares[:2])
    first_at = _between(0.5 / ratios[-1], 3 * ratios[-1], shares[2])
    first_reactance = ((ratios / first_at) ** 2 - 1) / (_between(0.03, 15, shares[3]) * ratios)
    # A grid is a resonator whose resonance is at zero.
    second_at = _between(0.7 / ratios[-1], 2 * ratios[-1], 2 * shares[4] - 1) * (shares[4] > 0.5)
    second_reactance = (ratios - second_at**2 / ratios) * _between(5, 0.025, 1.5 * shares[5] - 0.5)
    second = (shares[5] > 1 / 3) / (second_loss + 1j * second_reactance)
    return np.asarray(1 / (first_loss + 1j * first_reactance) + second)


def _between(least: float, most: float, shares: Reals) -> Reals:
    return np.asarray(least * (most / least) ** shares)
