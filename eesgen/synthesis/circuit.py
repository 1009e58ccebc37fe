"""A draft's margins by the multimode circuit, which the solver may have corrected."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from eesgen.checking.variations import deviated
from eesgen.records.process import Tolerances
from eesgen.records.spec import Reals, Waves
from eesgen.records.stack import Incidence, Stack
from eesgen.search.effort import HOPELESS
from eesgen.surrogate.modes import Counts, Modes, modes_of
from eesgen.surrogate.multimode import Surroundings, surroundings
from eesgen.synthesis.brief import Brief, Corner, Draft
from eesgen.synthesis.scorer import Scorer

# By this share of the frequency, the circuit may misplace a resonance that a tilt drives.
_TILTED_ERROR = 0.03
_NARROW = 1.03

_modes = lru_cache(maxsize=256)(modes_of)
_moved = lru_cache(maxsize=64)(Modes.moved)
_response = lru_cache(maxsize=64)(Surroundings.response)


class Case(NamedTuple):
    incidence: Incidence
    corner: Corner


class Correction(NamedTuple):
    """S = turn · the circuit's S + offset. Both are (state, case, frequency, out, in)."""

    turns: Waves | float
    offsets: Waves | float


@dataclass(frozen=True, eq=False)
class Circuit:
    """With frequencies in a ratio of about 1 + `step`. `penalties` are by requirement."""

    brief: Brief
    cases: tuple[Case, ...]
    step: float
    correction: Correction | None = None
    penalties: Sequence[float] = ()
    is_rough: bool = False
    """It then only allows for a steep angle, with wider bands and a penalty on the period."""

    @cached_property
    def is_tilted(self) -> bool:
        """Whether the sheets feel the angle too, which takes ten times as long."""
        return self.brief.is_steep and not self.is_rough

    @cached_property
    def scorer(self) -> Scorer:
        requirements = self.brief.spec.requirements
        if self.is_rough:
            requirements = self.brief.rough_requirements
        elif self.is_tilted:
            wider = self.brief.widened(_TILTED_ERROR, _TILTED_ERROR)
            # Once corrected, only a band that a resonance could cross between two corners needs it.
            requirements = tuple(
                each if self.correction and each.highest_hz > _NARROW * each.lowest_hz else wide
                for each, wide in zip(requirements, wider, strict=True)
            )
        return Scorer(self.brief, [case.incidence for case in self.cases], self.step, requirements)

    def modes(self, draft: Draft, meshes: Sequence[Counts] = ()) -> list[Modes]:
        """Of each cell; on these meshes, if there are any."""
        brief = self.brief
        return [
            _modes(
                cell,
                brief.resistance(n % brief.sheets),
                meshes[n] if meshes else None,
                self.is_tilted,
            )
            for n, cell in enumerate(draft.cells)
        ]

    def response(self, draft: Draft, modes: Sequence[Modes]) -> Waves:
        """(state, case, frequency, out, in)."""
        brief, nominal = self.brief, self.brief.stack_of(draft)
        found: dict[Case, Waves] = {}
        for corner, incidences in self._angles_by_corner.items():
            stack = _strayed(nominal, brief.criteria.tolerances, corner)
            around = surroundings(stack, draft.period_m, self.scorer.frequency_hz, incidences)
            grown = [-sheet.etch_m / draft.period_m for sheet in stack.sheets]
            sheets = [
                _moved(each, each.cell, share) if share else each
                for each, share in zip(modes, grown * len(draft.states), strict=True)
            ]
            states = (
                tuple(sheets[n : n + brief.sheets]) for n in range(0, len(modes), brief.sheets)
            )
            s = np.array([_response(around, state) for state in states])
            found |= {Case(one, corner): s[:, n] for n, one in enumerate(incidences)}
        s = np.stack([found[case] for case in self.cases], axis=1)
        return s * self.correction.turns + self.correction.offsets if self.correction else s

    def by_requirement(self, drafts: Sequence[tuple[Draft, Sequence[Modes]]]) -> list[Reals]:
        """Each (draft, margin)."""
        found = self.scorer.by_requirement(np.stack([self.response(*each) for each in drafts], 1))
        if self.is_rough:
            by_draft = np.c_[[self.brief.lobe_penalty(draft.period_m) for draft, _ in drafts]]
            return [margins - by_draft for margins in found]
        penalties = self.penalties or [0.0] * len(found)
        return [margins - penalty for margins, penalty in zip(found, penalties, strict=True)]

    def margins(self, drafts: Sequence[tuple[Draft, Sequence[Modes]]]) -> Reals:
        """(draft, margin)."""
        return np.nan_to_num(np.hstack(self.by_requirement(drafts)), nan=HOPELESS)

    def scores(self, drafts: Sequence[Draft]) -> Reals:
        """(draft,): the least margin."""
        return np.asarray(self.margins([(each, self.modes(each)) for each in drafts]).min(axis=1))

    @cached_property
    def _angles_by_corner(self) -> dict[Corner, tuple[Incidence, ...]]:
        return {
            corner: tuple(dict.fromkeys(angle for angle, at in self.cases if at == corner))
            for _, corner in self.cases
        }


@lru_cache(maxsize=64)
def _strayed(stack: Stack, tolerances: Tolerances, corner: Corner) -> Stack:
    return deviated(stack, tolerances, dict(corner))
