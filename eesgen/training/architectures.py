"""The layers of each architecture. Generators start from a vector, and critics end in one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from eesgen.errors import BadInput
from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe

Shape = tuple[int, ...]


def leaky() -> nn.Module:
    return nn.LeakyReLU(0.2)


def perceptron(widths: Sequence[int]) -> nn.Sequential:
    """Linear layers through these widths, with none but the last left unbent."""
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), leaky())]
    return nn.Sequential(*layers[:-1])


@dataclass(frozen=True)
class Architecture:
    """`generator(shape, heads, recipe)` gives the width of the first layer and all that follows.

    `critic(shape, packing, recipe, random)` maps (pack, packing × values) to features.
    """

    generator: Callable[[Shape, int, Recipe], tuple[int, nn.Sequential]]
    critic: Callable[[Shape, int, Recipe, Randomness], tuple[nn.Sequential, int]]


def architecture_for(shape: Shape, recipe: Recipe) -> Architecture:
    if recipe.arch == "ff" or len(shape) == 1:
        return Architecture(_dense_generator, _dense_critic)
    if len(shape) == 2:
        return Architecture(_quadrant_generator, _quadrant_critic)
    return Architecture(_image_generator, _image_critic)


class _Dropout(nn.Module):
    """As torch's, but drawing from the run's own stream."""

    def __init__(self, share: float, random: Randomness) -> None:
        super().__init__()
        self.share, self.random = share, random

    def forward(self, values: Tensor) -> Tensor:
        dropped = round(256 * self.share)
        kept = self.random.bytes(values.numel()).view(values.shape) >= dropped
        return values * (kept.to(values.dtype) * (256 / (256 - dropped)))


class _Waves(nn.Module):
    """Appends sines of random projections: a perceptron alone is slow to see fine structure."""

    COUNT = 64
    wavenumbers: Tensor
    phases: Tensor

    def __init__(self, width: int, wavenumber: float) -> None:
        super().__init__()
        self.register_buffer("wavenumbers", wavenumber * torch.randn(width, self.COUNT))
        self.register_buffer("phases", 2 * math.pi * torch.rand(self.COUNT))

    def forward(self, values: Tensor) -> Tensor:
        return torch.cat([values, torch.addmm(self.phases, values, self.wavenumbers).sin()], 1)


def _dense_generator(shape: Shape, heads: int, recipe: Recipe) -> tuple[int, nn.Sequential]:
    body = nn.Sequential()
    for before, after in pairwise([*recipe.generator_widths, heads * math.prod(shape)]):
        if recipe.batch_norm:
            body.append(nn.BatchNorm1d(before))
        body.extend([leaky(), nn.Linear(before, after)])
    return recipe.generator_widths[0], body


def _dense_critic(
    shape: Shape, packing: int, recipe: Recipe, random: Randomness
) -> tuple[nn.Sequential, int]:
    body, width = nn.Sequential(), packing * math.prod(shape)
    if recipe.wavenumber:
        body.append(_Waves(width, recipe.wavenumber))
        width += _Waves.COUNT
    for depth, pair in enumerate(pairwise([width, *recipe.critic_widths])):
        body.extend([nn.Linear(*pair), leaky()])
        if share := (recipe.dropout if depth else recipe.first_dropout):
            body.append(_Dropout(share, random))
    return body, recipe.critic_widths[-1]


def _activation(channels: int, recipe: Recipe) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), leaky()] if recipe.batch_norm else [leaky()]


def _innermost(shape: Shape, layers: int, recipe: Recipe) -> Shape:
    """What that many 3×3 convolutions leave of a quadrant."""
    lost = 0 if recipe.padding else 2 * layers
    if min(shape) < lost + 2:
        raise BadInput(
            f"{layers} layers without padding are too many for cells of this size. "
            "Add --set padding=true."
        )
    return tuple(side - lost for side in shape)


def _quadrant_generator(shape: Shape, heads: int, recipe: Recipe) -> tuple[int, nn.Sequential]:
    channels = recipe.generator_widths
    first = (channels[0], *_innermost(shape, len(channels), recipe))
    layer = nn.Conv2d if recipe.padding else nn.ConvTranspose2d
    body = nn.Sequential(nn.Unflatten(1, first))
    for before, after in pairwise([*channels, heads]):
        body.extend(_activation(before, recipe))
        body.append(layer(before, after, 3, padding=int(recipe.padding)))
    return math.prod(first), body


def _quadrant_critic(
    shape: Shape, packing: int, recipe: Recipe, random: Randomness
) -> tuple[nn.Sequential, int]:
    channels = recipe.critic_widths
    body = nn.Sequential(nn.Unflatten(1, (packing, *shape)))
    for before, after in pairwise([packing, *channels]):
        body.append(nn.Conv2d(before, after, 3, padding=int(recipe.padding)))
        body.extend(_activation(after, recipe))
    last = (channels[-1], *_innermost(shape, len(channels), recipe))
    return body.append(nn.Flatten()), math.prod(last)


def _coarsest(side: int, halvings: int) -> tuple[int, tuple[int, int, int, int]]:
    """The side after halving, and the margins that bring the image to a side that halves evenly."""
    coarse = math.ceil(side / 2**halvings)
    spare = coarse * 2**halvings - side
    return coarse, (spare // 2, spare - spare // 2, spare // 2, spare - spare // 2)


class _Crop(nn.Module):
    def __init__(self, start: int, side: int) -> None:
        super().__init__()
        self.kept = slice(start, start + side)

    def forward(self, images: Tensor) -> Tensor:
        return images[:, :, self.kept, self.kept]


def _image_generator(shape: Shape, heads: int, recipe: Recipe) -> tuple[int, nn.Sequential]:
    channels = recipe.generator_widths
    side, margins = _coarsest(shape[-1], len(channels))
    body = nn.Sequential(nn.Unflatten(1, (channels[0], side, side)))
    for before, after in pairwise([*channels, heads * shape[0]]):
        body.extend([nn.ReLU(), nn.ConvTranspose2d(before, after, 4, stride=2, padding=1)])
    return channels[0] * side * side, body.append(_Crop(margins[0], shape[-1]))


def _image_critic(
    shape: Shape, packing: int, recipe: Recipe, random: Randomness
) -> tuple[nn.Sequential, int]:
    channels = [packing * shape[0], *recipe.critic_widths]
    side, margins = _coarsest(shape[-1], len(recipe.critic_widths))
    body = nn.Sequential(nn.Unflatten(1, (channels[0], *shape[1:])), nn.ZeroPad2d(margins))
    for before, after in pairwise(channels):
        body.extend([nn.Conv2d(before, after, 4, stride=2, padding=1), leaky()])
    return body.append(nn.Flatten()), channels[-1] * side * side
