"""Keeps each class's mean pixel at the data's, against a guide's pull toward easy cells."""

import torch
from torch import Tensor

from eesgen.training.randomness import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.task import Penalty, Round, Task, Verdict


class ClassMeanPenalty(Penalty):
    means: Tensor

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__(task, recipe, random)
        assert task.conditions is not None
        self.register_buffer("means", _class_means(task.to_real(task.stored), task.conditions))

    def generator_loss(self, batch: Round, real: Verdict | None, fake: Verdict) -> Tensor:
        assert batch.condition is not None
        gaps = _class_means(batch.fake, batch.condition) - self.means
        return self.recipe.mean_weight * gaps.square().sum(1) @ batch.condition.mean(0)


def _class_means(samples: Tensor, one_hot: Tensor) -> Tensor:
    """(class, value); 0 for a class with no samples."""
    return torch.mm(one_hot.T, samples.flatten(1)) / one_hot.sum(0).clamp_min(1)[:, None]
