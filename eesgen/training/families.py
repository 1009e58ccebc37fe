"""The network of a response generator: it picks a family of cells, and then draws one of them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, silu

from eesgen.training.recipe import Recipe
from eesgen.training.task import Task

_TUNING_WIDTH = 128
# A new family's logits, at which the noise flips one pixel in a hundred.
_SURE = 2.3


class FamilyNet(nn.Module):
    """Cells that meet a target lie far apart, and a blend of two meets nothing.

    So the noise's last column picks one family, by odds that follow from the target. The logits are
    that family's core, plus a tuning for the target, plus the rest of the noise.
    """

    # A family is in few batches, so what is its own must move further in each than a weight does.
    GAIN = 20.0

    def __init__(self, task: Task, recipe: Recipe) -> None:
        super().__init__()
        self.noise_width, self.condition_width = task.width + 1, task.condition_width
        width = recipe.generator_widths[0]
        self.from_condition = nn.Linear(task.condition_width, width)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for _ in recipe.generator_widths[1:])
        self.odds = nn.Linear(width, recipe.families)
        self.cores = nn.Parameter(torch.zeros(recipe.families, task.width))
        self.traits = nn.Parameter(torch.randn(recipe.families, _TUNING_WIDTH) / self.GAIN / 2)
        self.to_tuning = nn.Linear(width, _TUNING_WIDTH)
        self.tuning = nn.Linear(_TUNING_WIDTH, task.width, bias=False)
        nn.init.zeros_(self.tuning.weight)

    def forward(self, noise: Tensor, condition: Tensor | None = None) -> Tensor:
        assert condition is not None
        hidden = self.hidden(condition)
        below = self.odds(hidden).softmax(1).cumsum(1)[:, :-1]
        families = (below < (1 + torch.erf(noise[:, -1:] / 2**0.5)) / 2).sum(1, keepdim=True)
        return self.logits(hidden, families)[:, 0] + noise[:, :-1]

    def hidden(self, condition: Tensor) -> Tensor:
        hidden = self.from_condition(condition)
        for block in self.blocks:
            hidden = hidden + block(silu(hidden))
        return silu(hidden)

    def logits(self, hidden: Tensor, families: Tensor) -> Tensor:
        """(target, width) and (target, family) -> (target, family, bit), without the noise."""
        traits = self.GAIN * embedding(families, self.traits)
        tuned: Tensor = self.tuning(silu(self.to_tuning(hidden)[:, None] + traits))
        return self.GAIN * embedding(families, self.cores) + tuned

    @torch.no_grad()
    def found(self, families: Tensor, parents: Tensor, bits: Tensor, condition: Tensor) -> None:
        """Start these families anew: with their parents' odds, and these cells at these targets."""
        for rows in (self.odds.weight, self.odds.bias, self.traits):
            rows[families] = rows[parents]
        now = self.logits(self.hidden(condition), families[:, None])[:, 0]
        self.cores[families] += (_SURE * (2 * bits - 1) - now) / self.GAIN
