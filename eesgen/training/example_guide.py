"""A guide toward real cells that are known to fulfil the condition. It is never exported."""

import os

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eesgen.training.randomness import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.task import Penalty, Round, Task, Verdict

_SMOOTH, _TRUST = (float(os.environ.get(k, v)) for k, v in (("SM", 0.0), ("TR", 1)))


class ExampleGuide(Penalty):
    """Each `group` rows in turn are alternatives, and a draw is pulled toward the nearest of them.

    The generator may thus settle on the families that serve many conditions. It leaves to the
    noise the pixels in which a family's members differ, which are those that matter least.
    """

    cells: Tensor

    def __init__(self, task: Task, recipe: Recipe, random: Randomness, group: int) -> None:
        super().__init__(task, recipe, random)
        self.group = group
        self.register_buffer("cells", task.stored.view(-1, group, task.width), persistent=False)

    def generator_loss(self, batch: Round, real: Verdict | None, fake: Verdict) -> Tensor:
        odds = batch.logits.flatten(1) / self.recipe.guide_margin
        with torch.no_grad():
            examples = self.cells[batch.rows // self.group].float()
            nearness = (examples * odds[:, None]).sum(2) * _TRUST
            shares = (nearness - nearness.amax(1, keepdim=True)).clamp_min(-30).softmax(1)
            target = (examples * shares[..., None]).sum(1)
        return self.recipe.guide_weight * binary_cross_entropy_with_logits(
            odds, target * (1 - 2 * _SMOOTH) + _SMOOTH
        )
