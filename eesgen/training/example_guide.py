"""A guide toward real cells that are known to fulfil the condition. It is never exported."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eesgen.training.randomness import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.table_guide import shares
from eesgen.training.task import Penalty, Round, Task, Verdict

# Above 1 it favours the nearest example more than its odds do, so less is blurred.
_TRUST = 2.0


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
        # Without the skip's noise, which the network would else learn to drown.
        skipped = batch.noise[:, : self.task.width] if self.recipe.skip else 0
        odds = (batch.logits.flatten(1) - skipped) / self.recipe.guide_margin
        with torch.no_grad():
            examples = self.cells[batch.rows // self.group].float()
            nearness = (examples * odds[:, None]).sum(2) * _TRUST
            target = (examples * shares(nearness)[..., None]).sum(1)
        misfit = binary_cross_entropy_with_logits(odds, target, reduction="sum") / len(odds)
        return self.recipe.guide_weight * misfit
