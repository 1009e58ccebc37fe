"""A guide toward a category that learns from the generator's solved cells. It is never exported."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from eesgen.evaluation.protocols import places_among
from eesgen.generator.model import Draws, draw_cells
from eesgen.options import Workers
from eesgen.records.categories import CATEGORY_NAMES, categorise
from eesgen.records.curve_table import CurveTable
from eesgen.sampling.reference import curves_of
from eesgen.training.architectures import perceptron
from eesgen.training.cell_task import stored_cells
from eesgen.training.device import Randomness
from eesgen.training.recipe import Recipe
from eesgen.training.task import Penalty, Round, Scores, Task

_WIDTHS = (256, 256, 256)
# A curve says far more of a cell than its category does, so the classifier learns both.
_CURVE_WEIGHT = 60.0
# Of each batch, this many more rows are the generator's own cells.
_OWN_SHARE = 4
# A category that is always met still gets some of a round's solves.
_LEAST_MISSES = 0.1


class SolvedGuide(Penalty):
    """A generator finds its classifier's mistakes. Solving its cells, round by round, mends them.

    The rows of `cells`, `classes` and `magnitudes` are the task's, and then those that were solved.
    """

    cells: Tensor
    classes: Tensor
    magnitudes: Tensor
    solved: Tensor
    misses: Tensor

    def __init__(
        self, task: Task, recipe: Recipe, random: Randomness, curves: CurveTable, where: Workers
    ) -> None:
        super().__init__(task, recipe, random)
        self.where, self.given = where, len(curves)
        spare = recipe.solved_rounds * recipe.solved_draws
        for name, rows in zip(("cells", "classes", "magnitudes"), self._rows(curves), strict=True):
            self.register_buffer(name, torch.cat([rows, rows.new_zeros(spare, *rows.shape[1:])]))
        self.register_buffer("solved", torch.zeros((), dtype=torch.int64))
        self.register_buffer("misses", torch.ones(task.condition_width))
        # The last class is any category that the data lacks.
        self.outputs = [task.condition_width + 1, self.magnitudes.shape[1]]
        self.classifier = perceptron([task.width, *_WIDTHS, sum(self.outputs)])

    def _rows(self, curves: CurveTable) -> tuple[Tensor, Tensor, Tensor]:
        metadata = self.task.metadata
        classes = places_among(metadata.classes, CATEGORY_NAMES)[categorise(curves)]
        magnitudes = torch.tensor(abs(curves.s21[:, ::2]), dtype=torch.float16)
        return stored_cells(curves.codes, metadata), torch.tensor(classes).long(), magnitudes

    def own_loss(self, batch: Round) -> Tensor:
        shares = self.random.uniform(len(batch.rows) // _OWN_SHARE)
        # Later rounds are drawn more often, as they are nearer to what the generator makes now.
        own = self.given + (shares.sqrt() * self.solved).long().minimum(self.solved - 1)
        rows = torch.cat([batch.rows, torch.where(self.solved > 0, own, batch.rows[: len(own)])])
        scores, magnitudes = self._predict(self.task.to_real(self.cells[rows]))
        misfit = mse_loss(magnitudes, self.magnitudes[rows].float())
        return cross_entropy(scores, self.classes[rows]) + _CURVE_WEIGHT * misfit

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        assert batch.condition is not None
        misfit = cross_entropy(self._predict(batch.fake)[0], batch.condition.argmax(1))
        return self.recipe.guide_weight * misfit

    def _predict(self, cells: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.classifier(cells.flatten(1)).split(self.outputs, 1))

    def after_steps(self, steps: range, source: Draws) -> None:
        """The rounds are evenly spaced, after a start twice as long in which the table teaches."""
        rounds = self.recipe.solved_rounds
        for number in range(rounds):
            if self.recipe.steps * (number + 2) // (rounds + 2) in steps:
                self._solve_round(source, np.random.default_rng([number, 1]))

    def _solve_round(self, source: Draws, random: np.random.Generator) -> None:
        count, metadata = self.recipe.solved_draws, self.task.metadata
        needs = self.misses.double().cpu().numpy() + _LEAST_MISSES
        asked = random.choice(len(needs), count, p=needs / needs.sum())
        codes, _ = draw_cells(source, random, asked, metadata)
        found = self._rows(curves_of(codes, metadata.space, self.where))
        first = self.given + int(self.solved)
        for kept, rows in zip((self.cells, self.classes, self.magnitudes), found, strict=True):
            kept[first : first + count] = rows
        self.solved.add_(count)
        missed = np.bincount(asked, found[1].numpy() != asked, len(needs))
        self.misses.copy_(torch.tensor(missed / np.bincount(asked, None, len(needs)).clip(1)))
