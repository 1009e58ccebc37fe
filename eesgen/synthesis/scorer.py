"""The margins by which a synthesis is steered, of many drafts at once."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from eesgen.records.spec import Reals, Requirement, View, Waves
from eesgen.records.stack import Incidence
from eesgen.search.effort import HOPELESS, score, weight
from eesgen.synthesis.brief import Brief


class Scorer:
    """Margins at these angles, and at frequencies in a ratio of about 1 + `step` in each band.

    They are weighted, so that a decibel means as much in every band, but keep their signs.
    """

    def __init__(
        self,
        brief: Brief,
        incidences: Sequence[Incidence],
        step: float,
        requirements: Sequence[Requirement],
    ) -> None:
        self.requirements = tuple(requirements)
        self.incidences, self._brief, self._step = tuple(incidences), brief, step
        bands_hz = [_points_hz(each, step) for each in self.requirements]
        self.sweep_hz = np.unique(np.concatenate(bands_hz))
        self.frequency_hz = tuple(self.sweep_hz.tolist())
        self._parts = [list(self._views(each)) for each in self.requirements]

    def at(self, incidence: Incidence) -> "Scorer":
        """At one of its angles."""
        return Scorer(self._brief, [incidence], self._step, self.requirements)

    def by_requirement(self, s: Waves) -> list[Reals]:
        """From S as (state, draft, angle, frequency, out, in): (draft, margin) for each."""
        if self._brief.symmetry == "square" and not any(i.theta_deg for i in self.incidences):
            s = s[..., :2, :1]
        found: list[Reals] = []
        for requirement, views in zip(self.requirements, self._parts, strict=True):
            inside = np.flatnonzero(requirement.covers(self.sweep_hz))
            in_band = s[:, :, :, inside[0] : inside[-1] + 1]
            parts = [
                margin if requirement.is_of_set else margin.swapaxes(0, 1)
                for angles, view in views
                for _, margin in requirement.parts(in_band[:, :, angles], view)
            ]
            none = np.empty((s.shape[1], 0), np.float32)
            margins = np.hstack([none, *(part.reshape(len(none), -1) for part in parts)])
            found.append(margins * weight(requirement))
        return found

    def scores(self, s: Waves) -> Reals:
        """(draft,), from S as for `by_requirement`."""
        return np.nan_to_num(score([each.T for each in self.by_requirement(s)]), nan=HOPELESS)

    def _views(self, requirement: Requirement) -> Iterator[tuple[slice | list[int], View]]:
        planes = self._brief.criteria.planes_for(self._brief.symmetry, requirement)
        by_view: dict[View, list[int]] = {}
        for number, incidence in enumerate(self.incidences):
            if incidence.phi_deg in planes:
                phi_deg = incidence.phi_deg if requirement.needs_view else 0.0
                by_view.setdefault(View(self._brief.setup.stack.ground, phi_deg), []).append(number)
        for view, angles in by_view.items():
            yield slice(None) if len(angles) == len(self.incidences) else angles, view


def _points_hz(requirement: Requirement, step: float) -> NDArray[np.float64]:
    """A band of over an octave takes longer steps, and one of a few steps shorter ones."""
    span = math.log(requirement.highest_hz / requirement.lowest_hz)
    steps = min(span, math.sqrt(span * 0.7)) / step
    count = math.ceil(max(steps, min(2.5 * steps, 4))) + 1
    return np.geomspace(requirement.lowest_hz, requirement.highest_hz, count)
