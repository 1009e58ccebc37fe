"""VARGAN's third network, which scores a whole batch for diversity (Mohammadjafari et al. 2021)."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, relu, softplus

from eesgen.generator.metadata import CELL_OUTPUTS
from eesgen.training.device import Randomness
from eesgen.training.networks import Discriminator
from eesgen.training.recipe import Recipe
from eesgen.training.task import Penalty, Round, Scores, Task


def _logistic(share: float, recipe: Recipe) -> float:
    return recipe.mcr_l / (1 + recipe.mcr_s1 * math.exp(min(-share * recipe.mcr_s2, 700)))


# The mode coverage ratio of a batch in which this share of rows is distinct: equations 5 to 7.
MCR_FORMULAS: Mapping[str, Callable[[float, Recipe], float]] = {
    "linear": lambda share, recipe: share,
    "early": _logistic,
    "late": lambda share, recipe: _logistic(share - 1, recipe),
}


def mode_coverage_ratio(modes: int, recipe: Recipe) -> float:
    formula = MCR_FORMULAS[recipe.mcr]
    return 0.0 if modes == 1 else formula(modes / recipe.batch, recipe)


class PackedVarNet(nn.Module):
    """The paper's: the discriminator, with the whole batch as one pack."""

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__()
        self.critic = Discriminator(replace(task, conditions=None), recipe, random, recipe.batch)

    def forward(self, batches: Tensor) -> Tensor:
        """(set, batch, ...) -> (set,) logits."""
        features = torch.cat(tuple(self.critic.features_of_each(batches.unbind())))
        return self.critic.judge(features, None).realness

    def shortfall(self, real: Tensor, fake: Tensor) -> Tensor:
        return softplus(-self(fake[None]))[0]


class DistanceVarNet(nn.Module):
    """Sees only how crowded each row is at several ranges, so the rows' order can't matter.

    Its weights are positive: more crowding never scores higher.
    """

    # The ranges, as shares of the mean squared distance between real rows.
    RANGES = (1 / 32, 1 / 16, 1 / 8)
    ranges: Tensor
    self_mask: Tensor

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__()
        some = task.to_real(task.stored[:: len(task.stored) // 4096 + 1]).flatten(1)
        spread = 2 * some.var(0, correction=0).sum().clamp_min(1e-6)
        self.register_buffer("ranges", spread * torch.tensor(self.RANGES)[:, None, None])
        self_mask = torch.zeros(recipe.batch, recipe.batch).fill_diagonal_(-torch.inf)
        self.register_buffer("self_mask", self_mask, persistent=False)
        self.binary = task.metadata.output in CELL_OUTPUTS
        self.weights = nn.Parameter(torch.zeros(len(self.RANGES)))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, batches: Tensor) -> Tensor:
        """(set, batch, ...) -> (set,) logits."""
        rows = batches.flatten(2)
        lengths = rows.square().sum(2)
        if self.binary:
            # A flip keeps a ±1 row's length, so only then does the gradient tell what flips do.
            lengths = lengths.detach()
        offsets = self.self_mask - lengths[:, None] - lengths[..., None]
        minus_squares = torch.baddbmm(offsets, rows, rows.mT, alpha=2)
        crowding = (minus_squares[:, None] / self.ranges).exp().sum(3).log1p().mean(2)
        return self.bias - crowding @ softplus(self.weights)

    def shortfall(self, real: Tensor, fake: Tensor) -> Tensor:
        # Against the real batch's score and not 1, which would push samples off the data.
        with torch.no_grad():
            enough = self(real[None])
        return relu(enough - self(fake[None]))[0]


VARNETS: Mapping[str, type[PackedVarNet | DistanceVarNet]] = {
    "distances": DistanceVarNet,
    "packed": PackedVarNet,
}


class VarNetPenalty(Penalty):
    """VarNet learns 1 for real batches, and the MCR for ones that repeat a few real rows."""

    repeated_rows: Tensor
    targets: Tensor

    def __init__(self, task: Task, recipe: Recipe, random: Randomness) -> None:
        super().__init__(task, recipe, random)
        self.varnet = VARNETS[recipe.varnet](task, recipe, random)
        powers = (2**power for power in range(recipe.batch.bit_length() - 1))
        modes = [count for count in powers if recipe.batch % count == 0]
        rows = torch.arange(recipe.batch)
        self.register_buffer("repeated_rows", torch.stack([rows % count for count in modes]))
        targets = [[1.0, mode_coverage_ratio(count, recipe)] for count in modes]
        self.register_buffer("targets", torch.tensor(targets))

    def own_loss(self, batch: Round) -> Tensor:
        choice = self.random.integers(len(self.targets), 1)
        limited = batch.real[self.repeated_rows[choice][0]]
        scores = self.varnet(torch.stack([batch.real, limited]))
        return binary_cross_entropy_with_logits(scores, self.targets[choice][0], reduction="sum")

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        return self.recipe.varnet_weight * self.varnet.shortfall(batch.real, batch.fake)
