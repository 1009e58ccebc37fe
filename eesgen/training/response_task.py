"""Learning to draw cells that meet a target, and how well a generator does that."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from eesgen.cells.space import Codes
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws, Generator, logits_to_codes
from eesgen.sampling.manufacture import without_contacts
from eesgen.solver.solve import solve
from eesgen.surrogate.forward import axes_of, cell_weights
from eesgen.surrogate.host import Weights, gammas_in
from eesgen.surrogate.targets import Target, condition_width, grid_hz, misfits
from eesgen.training.cell_task import cell_task
from eesgen.training.random_targets import Scope, random_forms
from eesgen.training.recipe import Recipe
from eesgen.training.task import Task
from eesgen.training.tutor import Course, Tutor

_HOSTS, _TARGETS_TRIED, _TARGETS_KEPT = 32, 48, 3
# An exam's targets are those that come nearest to being met by so many of the random cells.
_RANDOM_CELLS, _RANDOM_HITS = 1500, 5
# For each target: the draws that are tried, and those among which distinct ones are counted.
_TRIED, _COUNTED = 8, 256


def response_task(course: Course, metadata: Metadata, recipe: Recipe) -> Task:
    """Its stored rows give only the shape and spread of cells: the tutor draws each batch."""
    space, exam = metadata.space, Exam(course.scope, metadata)
    cells = space.random(np.random.default_rng(0), _RANDOM_CELLS)
    return replace(
        cell_task(cells, np.zeros(len(cells), np.uint8), metadata, recipe, exam.measure),
        live=("hit rate", "targets hit", "distinct share"),
        conditions=torch.zeros(1, condition_width(axes_of(space))),
        tutor=partial(Tutor, course=course),
    )


@dataclass(frozen=True)
class Exam:
    """Targets of the `scope` that few random cells meet. They are the same for every run."""

    scope: Scope
    metadata: Metadata

    def measure(self, source: Draws) -> dict[str, float]:
        """By the forward model. A finished file also has one draw for each target solved."""
        random, space = np.random.default_rng(1), self.metadata.space
        drawn = np.array([self._draws(source, random, target) for target in self.targets])
        weights = cell_weights(drawn[:, :_TRIED].ravel(), space)
        by_target = zip(self.targets, np.split(weights, len(drawn)), strict=True)
        hits = np.array([target.worst_misfits(each) <= 1 for target, each in by_target])
        figures = {
            "hit rate": float(hits.mean()),
            "targets hit": float(hits.any(axis=1).mean()),
            "distinct share": float(np.median([len(np.unique(row)) for row in drawn]) / _COUNTED),
        }
        if isinstance(source, Generator):
            solved = map(self._is_met, self.targets, drawn[:, :1])
            figures["hit rate when solved"] = float(np.mean(list(solved)))
        return figures

    @cached_property
    def targets(self) -> list[Target]:
        random, space = np.random.default_rng(0), self.metadata.space
        cells = without_contacts(random, space.random(random, _RANDOM_CELLS), space)
        weights = cell_weights(cells, space)
        return [target for _ in range(_HOSTS) for target in self._rare_targets(random, weights)]

    def _rare_targets(self, random: np.random.Generator, weights: Weights) -> Iterator[Target]:
        scene = self.scope.draw(random)
        gammas = gammas_in(weights, scene.host.terms(grid_hz(scene.host)))
        tried = random_forms(random, scene, gammas, _TARGETS_TRIED)
        hits = []
        for forms in tried:
            inside = forms.any(axis=(0, 2))
            found = misfits(forms[:, inside], gammas[..., inside])
            hits.append((found <= 1).all(axis=(1, 2)).sum())
        distances = abs(np.log(np.maximum(hits, 1e-9) / _RANDOM_HITS))
        return (Target(scene.host, tried[row]) for row in distances.argsort()[:_TARGETS_KEPT])

    def _draws(self, source: Draws, random: np.random.Generator, target: Target) -> Codes:
        logits = source.draw(random, _COUNTED, np.tile(target.condition, (_COUNTED, 1)))
        return logits_to_codes(logits, self.metadata)[0]

    def _is_met(self, target: Target, codes: Codes) -> bool:
        host, frequency_hz = target.host, grid_hz(target.host)[target.points]
        s = solve(self.metadata.space.geometry(codes), host.stack, host.period_m, frequency_hz).s[0]
        # At the normal, a field along x is TM and one along y is TE.
        reflections = s[:, [-2, 0], [-2, 0]].T[: len(target.forms)]
        gammas = host.circuit.gammas(reflections, 0, frequency_hz).T
        return bool(misfits(target.forms[:, target.points], gammas).max() <= 1)
