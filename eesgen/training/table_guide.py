"""A guide for a space so small that the class of every cell is known. It is never exported."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.task import Penalty, Round, Scores, Task

_MOST_FLIPS = 3
# Each draw adds this to a cell's crowding, which fades, and can change its odds by e³ at most.
_CROWDING_STEP, _FADING, _MOST_CROWDING = 0.1, 5e-4, 3.0
# At first the noise alone picks the target, which spreads the draws; later the logits do.
_FIRST_ANCHOR, _LAST_ANCHOR, _TRUST = 2.0, 1.0, 1.1


class TableGuide(Penalty):
    """Reads the logits as odds of metal, and pulls them toward nearby cells of the asked class.

    A cell counts for less each time it is drawn, so the pull is toward those that are rare.
    The task's rows must be the whole space, in the order of their codes.
    """

    logit_of_bit: Tensor
    powers: Tensor
    changes: Tensor
    flips: Tensor
    classes: Tensor
    averaging: Tensor
    crowding: Tensor
    progress: Tensor

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__(task, recipe, random)
        assert task.conditions is not None
        space, bits = task.metadata.space, task.metadata.space.bit_count
        places = np.arange(bits) if task.metadata.output == "octant" else space.place_in_quadrant
        codes = space.all()
        changes = codes[np.bitwise_count(codes) <= _MOST_FLIPS]
        self.register_buffer("logit_of_bit", torch.tensor(places))
        self.register_buffer("powers", 2 ** torch.arange(bits))
        self.register_buffer("changes", torch.tensor(changes.astype(np.int32)))
        self.register_buffer("flips", torch.tensor(space.bits(changes)).float())
        self.register_buffer("classes", task.conditions.argmax(1).float())
        self.register_buffer("averaging", (task.conditions / task.conditions.sum(0)).T.contiguous())
        self.register_buffer("crowding", torch.zeros(len(codes)))
        self.register_buffer("progress", torch.zeros(()))

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        assert batch.condition is not None
        odds = batch.logits.flatten(1)[:, self.logit_of_bit] / self.recipe.guide_margin
        with torch.no_grad():
            self.progress.add_(1 / self.recipe.steps)
            anchor = _FIRST_ANCHOR + (_LAST_ANCHOR - _FIRST_ANCHOR) * self.progress
            trust = _TRUST * (4 * self.progress).clamp_max(1)
            leaning = anchor * batch.noise[:, self.logit_of_bit] + trust * odds
            target = self._target(odds > 0, leaning, batch.condition.argmax(1))
        misfit = binary_cross_entropy_with_logits(odds, target, reduction="sum") / len(odds)
        return self.recipe.guide_weight * misfit

    def _target(self, metal: Tensor, leaning: Tensor, asked: Tensor) -> Tensor:
        """(batch, bit): the mean of the asked class's cells near `metal`, for these log-odds."""
        codes, signs = (metal * self.powers).sum(1), 2.0 * metal - 1
        right = self.classes[codes] == asked
        self.crowding.mul_(1 - _FADING).index_add_(0, codes, _CROWDING_STEP * right)
        near = (codes.int()[:, None] ^ self.changes).flatten()
        classes, crowding = (
            table.index_select(0, near).view(len(codes), -1)
            for table in (self.classes, self.crowding)
        )
        rarity = (self.averaging @ self.crowding)[asked, None] - crowding
        scores = rarity.clamp(-_MOST_CROWDING, _MOST_CROWDING) - (leaning * signs) @ self.flips.T
        scores = scores - 1e3 * (classes != asked[:, None])
        return metal.float() - signs * (shares(scores) @ self.flips)


def shares(scores: Tensor) -> Tensor:
    """A softmax of each row, with a floor: denormal numbers slow a processor tenfold."""
    return (scores - scores.amax(1, keepdim=True)).clamp_min(-30).softmax(1)
