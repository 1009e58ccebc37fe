"""Learning to draw cells, and the guides toward a class. No guide is exported."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from eesgen.cells.space import Codes
from eesgen.errors import BadInput
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws
from eesgen.training.architectures import perceptron
from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.spanning import SpanningGuide
from eesgen.training.table_guide import TableGuide
from eesgen.training.task import Penalty, PenaltyMaker, Round, Scores, Task

_CLASSIFIER_WIDTHS = (128, 128)


def with_output(metadata: Metadata, recipe: Recipe) -> Metadata:
    """Says what the logits of this recipe's network stand for."""
    if metadata.symmetry == "square":
        is_quadrant = recipe.arch == "conv" or (recipe.arch == "ff" and recipe.quadrant)
        return replace(metadata, output="quadrant" if is_quadrant else "octant")
    if recipe.arch == "conv" or (recipe.arch, metadata.symmetry) == ("scan", "none"):
        raise BadInput(
            f"There is no {recipe.arch} network for the symmetry {metadata.symmetry}. "
            "Use --arch compact."
        )
    return replace(metadata, output="bits")


def stored_cells(codes: Codes, metadata: Metadata) -> Tensor:
    """The 0 or 1 that each logit stands for."""
    space = metadata.space
    return torch.from_numpy(
        space.quadrants(codes) if metadata.output == "quadrant" else space.bits(codes)
    )


def cell_task(
    codes: Codes,
    classes: NDArray[np.uint8],
    metadata: Metadata,
    recipe: Recipe,
    measure: Callable[[Draws], Mapping[str, float]],
) -> Task:
    """`classes` indexes `metadata.classes`, and is used if the generator is conditional."""
    conditional = metadata.condition == "classes"
    guides = _guides(metadata) if recipe.guide_weight else ()
    if recipe.mean_weight:
        guides += (ClassMeanPenalty,)
    labels = torch.tensor(classes).long()
    return Task(
        stored=stored_cells(codes, metadata),
        to_real=lambda stored: stored * 2.0 - 1,
        to_fake=partial(to_pixels, sharpness=recipe.sharpness),
        metadata=metadata,
        measure=measure,
        live=("accuracy", "coverage", "distinct", "KL"),
        conditions=torch.eye(len(metadata.classes))[labels] if conditional else None,
        weights=1 / labels.bincount()[labels] if conditional and recipe.balance else None,
        guides=guides if conditional else (),
    )


def _guides(metadata: Metadata) -> tuple[PenaltyMaker, ...]:
    """What steers a conditional generator toward its class, beside the discriminator."""
    if metadata.scheme == "categories":
        return (TableGuide if metadata.training_codes is None else ClassifierGuide,)
    return (SpanningGuide,) if (metadata.scheme, metadata.symmetry) == ("rule", "square") else ()


def to_pixels(logits: Tensor, sharpness: float) -> Tensor:
    """±1, as real cells are, with the gradient of a tanh; at sharpness 0, the paper's sigmoid."""
    if not sharpness:
        return (logits / 2).tanh()
    soft = (logits * sharpness).tanh()
    return logits.detach().sign() + (soft - soft.detach())


class ClassifierGuide(Penalty):
    """Asks that a classifier of the real cells finds the asked class in the generated ones."""

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__(task, recipe, random)
        self.classifier = perceptron([task.width, *_CLASSIFIER_WIDTHS, task.condition_width])

    def own_loss(self, batch: Round) -> Tensor:
        return self._misfit(batch.real, batch)

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        return self.recipe.guide_weight * self._misfit(batch.fake, batch)

    def _misfit(self, cells: Tensor, batch: Round) -> Tensor:
        assert batch.condition is not None
        return cross_entropy(self.classifier(cells.flatten(1)), batch.condition)


class ClassMeanPenalty(Penalty):
    """Keeps each class's mean pixel at the data's, against a guide's pull toward easy cells."""

    means: Tensor

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__(task, recipe, random)
        assert task.conditions is not None
        self.register_buffer("means", _class_means(task.to_real(task.stored), task.conditions))

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        assert batch.condition is not None
        gaps = _class_means(batch.fake, batch.condition) - self.means
        return self.recipe.mean_weight * gaps.square().sum(1) @ batch.condition.mean(0)


def _class_means(samples: Tensor, one_hot: Tensor) -> Tensor:
    """(class, value); 0 for a class with no samples."""
    return torch.mm(one_hot.T, samples.flatten(1)) / one_hot.sum(0).clamp_min(1)[:, None]
