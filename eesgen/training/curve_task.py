"""Learning from given curves to draw cells that have a target response."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eesgen.cells.space import Codes
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws, Generator, logits_to_codes
from eesgen.records.curve_table import REFERENCE_HZ
from eesgen.sampling.reference import solve_curves
from eesgen.surrogate.circuit import Gammas, gammas_of, resample
from eesgen.surrogate.gamma_condition import TARGET_HZ, as_condition, random_specs
from eesgen.training.cell_task import cell_task
from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.table_guide import shares
from eesgen.training.task import Penalty, Round, Scores, Task

_SPECS, _GROUP = 20_000, 20
# Each costs a solve, so a network in training gets fewer than a finished file.
_LIVE_DRAWS, _FINAL_DRAWS = 16, 256
# As a stop band, this distance from a perfect short is 16 dB.
_NEAR = 0.3
# Above 1 the guide favours the nearest example more than its odds do, so less is blurred.
_TRUST = 2.0


def curve_task(codes: Codes, gammas: Gammas, metadata: Metadata, recipe: Recipe) -> Task:
    """`gammas` is at `TARGET_HZ`, and 0 where unknown.

    The rows are the best cells for each of many random specs, each under its own Γ in that
    spec's bands: just what a search will ask for.
    """
    group = int(np.clip(len(codes) // 100, 1, _GROUP))
    count = min(_SPECS, 4 * len(codes))
    ideals = random_specs(np.random.default_rng(0), count, (gammas != 0).any(1))
    rows = _best_rows(gammas, ideals, group).ravel()
    targets = as_condition(gammas[:, rows], (ideals != 0).repeat(group, axis=1))

    def measure(source: Draws) -> dict[str, float]:
        count = _FINAL_DRAWS if isinstance(source, Generator) else _LIVE_DRAWS
        random = np.random.default_rng(1)
        asked = targets[random.integers(len(targets), size=count)]
        drawn, _ = logits_to_codes(source.draw(random, count, asked), metadata)
        solved = gammas_of(solve_curves(drawn, metadata.space))
        wanted = (asked[:, : len(TARGET_HZ)] + 1j * asked[:, len(TARGET_HZ) :]).T
        distances = abs(resample(solved, REFERENCE_HZ, TARGET_HZ) - wanted) * (wanted != 0)
        errors = distances.sum(0) / (wanted != 0).sum(0)
        return {
            "response error": float(errors.mean()),
            "accuracy": float(np.mean(errors < _NEAR)),
            "repeats training": float(np.isin(drawn, codes).mean()),
        }

    guide = partial(ExampleGuide, group=group)
    return replace(
        cell_task(codes[rows], np.zeros(len(rows), np.uint8), metadata, recipe, measure),
        live=("response error", "accuracy"),
        perfect=lambda: {"response error": 0.0, "accuracy": 1.0},
        conditions=torch.from_numpy(targets),
        guides=(guide,) if recipe.guide_weight else (),
    )


def _best_rows(gammas: Gammas, ideals: Gammas, count: int) -> NDArray[np.int64]:
    """(spec, count): the cells nearest to each ideal, by squared distance within its bands."""
    # A stop band leaves about a quarter of the room that a pass band does.
    weights = ((ideals != 0) * np.where(ideals.real < 0, 16, 1)).astype(np.float32)
    # An unknown point counts as far from everything.
    lengths = np.where(gammas != 0, abs(gammas) ** 2, 10)
    cells = torch.from_numpy(np.vstack([gammas.real, gammas.imag, lengths], dtype=np.float32))
    specs = np.vstack(
        [2 * weights * ideals.real, 2 * weights * ideals.imag, -weights], dtype=np.float32
    )
    chunks = torch.from_numpy(specs.T).split(256)
    return torch.cat([(chunk @ cells).topk(count).indices for chunk in chunks]).numpy()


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

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        # Without the skip's noise, which the network would else learn to drown.
        skipped = batch.noise[:, : self.task.width] if self.recipe.skip else 0
        odds = (batch.logits.flatten(1) - skipped) / self.recipe.guide_margin
        with torch.no_grad():
            examples = self.cells[batch.rows // self.group].float()
            nearness = (examples * odds[:, None]).sum(2) * _TRUST
            target = (examples * shares(nearness)[..., None]).sum(1)
        misfit = binary_cross_entropy_with_logits(odds, target, reduction="sum") / len(odds)
        return self.recipe.guide_weight * misfit
