"""The exact HP/LP rule as a differentiable guide. It shapes training and is never exported."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import relu

from eesgen.cells.classes import HP
from eesgen.records.categories import CLASS_OF_CATEGORY
from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.task import Penalty, Round, Scores, Task

_SIDE_STEPS = ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0))
_CORNER_STEPS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


class SpanningGuide(Penalty):
    """Pushes the one logit that decides a cell's class toward the class that was asked for."""

    logit_of_pixel: Tensor
    neighbours: Tensor
    signs: Tensor

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__(task, recipe, random)
        metadata = task.metadata
        self.side = side = len(metadata.space.bit_of_quadrant)
        pixels = np.arange(side * side).reshape(side, side)
        logits = metadata.space.bit_of_quadrant if metadata.output == "octant" else pixels
        steps = _SIDE_STEPS + (_CORNER_STEPS if metadata.corners == "joined" else ())
        padded = np.pad(pixels, 1, mode="edge")
        neighbours = [padded[1 + down :, 1 + right :][:side, :side] for down, right in steps]
        self.register_buffer("logit_of_pixel", torch.tensor(logits.ravel()))
        self.register_buffer("neighbours", torch.tensor(np.ravel(neighbours)))
        is_high_pass = (
            name == "HP" or CLASS_OF_CATEGORY.get(name) == HP for name in metadata.classes
        )
        signs = [1.0 if wanted else -1.0 for wanted in is_high_pass]
        self.register_buffer("signs", torch.tensor(signs))

    def bottleneck(self, logits: Tensor) -> Tensor:
        """(batch,) the weakest logit on the strongest path across: positive just for HP cells."""
        logits = logits.flatten(1)
        with torch.no_grad():
            strength = logits.T.contiguous()[self.logit_of_pixel]
            reached = torch.full_like(strength, -torch.inf)
            reached[: self.side] = strength[: self.side]
            # A fixed count, as a CUDA graph needs; longer paths are too rare to matter.
            for _ in range(3 * self.side - 3):
                around = reached.index_select(0, self.neighbours).view(-1, *strength.shape)
                reached = torch.minimum(around.amax(0), strength)
            weakest = (logits - reached[-self.side :].amax(0)[:, None]).abs().argmin(1, True)
        return logits.gather(1, weakest)[:, 0]

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        assert batch.condition is not None
        lead = self.bottleneck(batch.logits) * (batch.condition @ self.signs)
        return self.recipe.guide_weight * relu(self.recipe.guide_margin - lead).mean()
