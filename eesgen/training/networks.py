"""The generator and the discriminator, for any architecture and method."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from eesgen.errors import BadInput
from eesgen.training.architectures import architecture_for
from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.task import Scores, Task


class GeneratorNet(nn.Module):
    """Noise and condition -> logits. Several heads share every layer but the last (MAD-GAN).

    The noise's last columns pick the head, since noise is an exported generator's only randomness.
    """

    def __init__(self, task: Task, recipe: Recipe, heads: int = 1) -> None:
        super().__init__()
        self.shape, self.heads, self.skip = task.shape, heads, recipe.skip
        self.mirror = recipe.mirror and task.metadata.output == "quadrant"
        self.latent = recipe.latent or task.width
        if recipe.skip and self.latent < task.width:
            raise BadInput(f"With skip, latent must be at least {task.width}, not {self.latent}.")
        self.noise_width = self.latent + (heads if heads > 1 else 0)
        self.condition_width = task.condition_width
        width, self.body = architecture_for(task.shape, recipe).generator(task.shape, heads, recipe)
        self.from_noise = nn.Linear(self.latent, width)
        self.signs = recipe.skip or recipe.signs
        if self.signs:
            self.from_signs = nn.Linear(self.latent, width, bias=False)
        if task.condition_width:
            self.from_condition = nn.Linear(task.condition_width, width, bias=False)
        bits = min(recipe.codebook_bits, self.latent)
        self.codebook = Codebook(bits, task.condition_width, task.width) if bits else None

    def owner(self, noise: Tensor) -> Tensor:
        """(batch,) the head that each noise goes to."""
        return noise[:, self.latent :].argmax(1)

    def forward(self, noise: Tensor, condition: Tensor | None = None) -> Tensor:
        latent = noise[:, : self.latent] if self.heads > 1 else noise
        hidden = self.from_noise(latent)
        if self.signs:
            # They let the output jump between modes; with a skip, they are the unchanged cell.
            hidden = hidden + self.from_signs(latent.sign())
        if condition is not None:
            hidden = hidden + self.from_condition(condition)
        logits: Tensor = self.body(hidden).flatten(1)
        if self.heads > 1:
            by_head = logits.unflatten(1, (self.heads, -1))
            chosen = self.owner(noise)[:, None, None].expand(-1, 1, by_head.shape[2])
            logits = by_head.gather(1, chosen).flatten(1)
        if self.codebook is not None:
            logits = logits + self.codebook(latent, condition)
        if self.skip:
            # The untrained network then draws cells evenly, and learns only what to change.
            logits = logits + noise[:, : logits.shape[1]]
        logits = logits.unflatten(1, self.shape) if len(self.shape) > 1 else logits
        # Left to learn the diagonal's symmetry, a 19×19 quadrant has it once in a thousand draws.
        return logits + logits.transpose(1, 2) if self.mirror else logits


class Codebook(nn.Module):
    """Learnt offsets to the logits, picked by the class and the signs of `bits` of the noise.

    A category is a scattered set of cells, which dense layers are very slow to learn by heart.
    """

    # An entry is in few batches, so it must move further in each than a weight does.
    GAIN = 30.0

    powers: Tensor

    def __init__(self, bits: int, classes: int, width: int) -> None:
        super().__init__()
        self.entries = nn.Parameter(torch.zeros(max(classes, 1) << bits, width))
        self.register_buffer("powers", 2 ** torch.arange(bits), persistent=False)

    def forward(self, latent: Tensor, condition: Tensor | None) -> Tensor:
        index = ((latent[:, -len(self.powers) :] > 0) * self.powers).sum(1)
        if condition is not None:
            index = index + condition.argmax(1) * 2 ** len(self.powers)
        return self.GAIN * nn.functional.embedding(index, self.entries)


class MinibatchFeatures(nn.Module):
    """Appends how close each row is to the others of its group (Salimans et al. 2016)."""

    KERNELS, DEPTH = 100, 5

    def __init__(self, width: int, group_rows: int) -> None:
        super().__init__()
        self.group_rows = group_rows
        # Small, or all distances are so large that the terms and their gradients vanish.
        self.projection = nn.Parameter(torch.randn(width, self.KERNELS * self.DEPTH) / width**0.5)

    def forward(self, features: Tensor) -> Tensor:
        rows = (features @ self.projection).view(-1, self.group_rows, self.KERNELS, self.DEPTH)
        # One depth at a time: the differences of all five at once outgrow the cache.
        layers = rows.permute(3, 0, 1, 2).contiguous()
        distances = sum((layer[:, :, None] - layer[:, None]).abs() for layer in layers)
        closeness = torch.exp(-torch.as_tensor(distances)).sum(2) - 1
        # As a mean, so that these features are no larger than the others.
        return torch.cat([features, closeness.flatten(0, 1) / self.group_rows], 1)


class Discriminator(nn.Module):
    """Scores packs of samples, with one score for each generator and a head for each condition.

    Score j is the log-odds of "real" against "from generator j": MAD-GAN's (k+1)-way softmax with
    the real logit held at 0, and for one generator the usual discriminator.
    """

    def __init__(
        self,
        task: Task,
        recipe: Recipe,
        random: Randomness,
        packing: int = 1,
        generators: int = 1,
        minibatch: bool = False,
    ) -> None:
        super().__init__()
        self.packing, self.generators, self.unit_pixels = packing, generators, recipe.unit_pixels
        layers = architecture_for(task.shape, recipe)
        self.body, width = layers.critic(task.shape, packing, recipe, random)
        self.normalises = any(isinstance(layer, nn.BatchNorm2d) for layer in self.body)
        if minibatch:
            self.body.append(MinibatchFeatures(width, recipe.group_rows // packing))
            width += MinibatchFeatures.KERNELS
        self.heads = nn.Linear(width, generators * (1 + packing * task.condition_width))

    def features(self, samples: Tensor) -> Tensor:
        """(batch, ...) -> (pack, feature)."""
        packs = samples.reshape(len(samples) // self.packing, -1)
        features: Tensor = self.body((packs + 1) / 2 if self.unit_pixels else packs)
        return features

    def features_of_each(self, batches: Sequence[Tensor]) -> Sequence[Tensor]:
        """In one pass, unless batch norm would mix the batches."""
        if self.normalises:
            return [self.features(samples) for samples in batches]
        return self.features(torch.cat(tuple(batches))).chunk(len(batches))

    def judge(self, features: Tensor, condition: Tensor | None) -> Scores:
        scores = self.heads(features)
        if condition is not None:
            weights = nn.functional.pad(condition.reshape(len(features), 1, -1), (1, 0), value=1.0)
            scores = (scores.unflatten(1, (self.generators, -1)) * weights).sum(2)
        realness = scores[:, 0] if self.generators == 1 else -(-scores).logsumexp(1)
        return Scores(realness, -scores, features)

    def forward(self, samples: Tensor, condition: Tensor | None) -> Scores:
        return self.judge(self.features(samples), condition)


def normalise_spectra(network: nn.Module) -> None:
    for layer in list(network.modules()):
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.utils.parametrizations.spectral_norm(layer)
