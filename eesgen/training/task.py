"""What is to be learnt, and what a penalty sees of a step."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from torch import Tensor, nn

from eesgen.cells.space import Codes
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws
from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe, resolve_recipe


@dataclass(frozen=True)
class Round:
    """One step's batch. The generator gets the conditions of the real rows."""

    rows: Tensor
    real: Tensor
    condition: Tensor | None
    noise: Tensor
    logits: Tensor
    fake: Tensor
    generate: Callable[[Tensor, Tensor | None], Tensor]


@dataclass(frozen=True)
class Scores:
    """The discriminator on a batch: (pack,) log-odds of being real, and its last features.

    `owner_logits` (pack, generator) says which generator made a fake.
    """

    realness: Tensor
    owner_logits: Tensor
    features: Tensor


class Penalty(nn.Module):
    """A term of the generator's loss. Its parameters, if any, learn beside the discriminator's."""

    needs_real_scores = False

    def __init__(self, task: "Task", recipe: Recipe, random: Randomness) -> None:
        super().__init__()
        self.task, self.recipe, self.random = task, recipe, random

    def prepare(self, stored: Tensor) -> None:
        """Work that precedes a fresh run, on the task's rows on the device."""

    def after_steps(self, steps: range, source: Draws) -> None:
        """Work that no captured step can do, once these steps are done."""

    def own_loss(self, batch: Round) -> Tensor | float:
        return 0.0

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        raise NotImplementedError


class RowSource(Penalty):
    """One that makes the real rows too, as the run goes on."""

    def draw_real(self) -> tuple[Tensor, Tensor, Tensor]:
        """A batch's rows, their data and their conditions."""
        raise NotImplementedError

    @property
    def solved_codes(self) -> Codes:
        """Every cell that a row may have come from."""
        raise NotImplementedError


PenaltyMaker = Callable[["Task", Recipe, Randomness], Penalty]


@dataclass(frozen=True)
class Task:
    """`to_real` turns rows of `stored` into data, and `to_fake` a generator's logits.

    `conditions` is (row, width). `weights` (row,) is how often each row is drawn, if not evenly.
    `measure` gives named figures, of which `live` are shown while training. `picture` draws
    samples into a PNG, for data that `show` can't. `perfect` gives a perfect sampler's figures.
    A `tutor` is given the generator's network, and takes the place of the stored rows.
    """

    stored: Tensor
    to_real: Callable[[Tensor], Tensor]
    to_fake: Callable[[Tensor], Tensor]
    metadata: Metadata
    measure: Callable[[Draws], Mapping[str, float]]
    live: tuple[str, ...]
    conditions: Tensor | None = None
    weights: Tensor | None = None
    guides: tuple[PenaltyMaker, ...] = ()
    picture: Callable[[Draws, Path], None] | None = None
    perfect: Callable[[], Mapping[str, float]] = dict
    tutor: Callable[["Task", Recipe, Randomness, nn.Module], RowSource] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one sample: (bits,), (side, side), (2,) or (channel, row, column)."""
        return tuple(self.stored.shape[1:])

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def condition_width(self) -> int:
        return 0 if self.conditions is None else self.conditions.shape[1]


@dataclass(frozen=True)
class TrainingSet:
    """Data before a recipe is chosen. `kind` picks the recipe's defaults, under `defaults`.

    `name` goes into the generator file, so it is never a path. `arrays` identify the data,
    and `files` are those of the user's that it was read from.
    """

    name: str
    kind: str
    arrays: tuple[NDArray[Any], ...]
    task: Callable[[Recipe], Task]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    def recipe(self, given: Mapping[str, Any]) -> Recipe:
        return resolve_recipe(self.kind, len(self.arrays[0]), given, self.defaults)

    def is_small(self, recipe: Recipe) -> bool:
        """Whether a step's time goes into starting operations more than into arithmetic."""
        return recipe.arch in ("compact", "scan", "families") and self.kind != "image"

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in self.arrays:
            digest.update(array.tobytes())
        return digest.hexdigest()
