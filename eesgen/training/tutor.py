"""The rounds in which a response generator learns from its own solved cells.

In each, every family draws some cells, and others are varied from those. The forward model solves
them, and tries them on new targets. The generator then learns which families met each target, and
with which pixels. The least used families make way for cells that served the targets which all
families missed.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from eesgen.cells.cell import are_plain
from eesgen.cells.space import Codes
from eesgen.generator.model import Draws
from eesgen.options import Workers
from eesgen.sampling.manufacture import coarsened, without_contacts
from eesgen.sampling.moves import vary
from eesgen.simulation.workers import open_workers, run_keyed
from eesgen.surrogate.forward import cell_weights
from eesgen.surrogate.host import Weights
from eesgen.training.device import Randomness
from eesgen.training.families import FamilyNet
from eesgen.training.lessons import EXAMPLES, MEMBERS, OWN, SHORTLIST, TAUGHT, Solved, make_lessons
from eesgen.training.random_targets import Scope
from eesgen.training.recipe import Recipe
from eesgen.training.task import Round, RowSource, Scores, Task

_CELLS_FOR_A_TASK = 2048
# At first this share of the families is replaced in a round, and of those some by random cells.
_REPLACED, _STRANGERS = 0.25, 0.2
# After this share of the rounds none is, so that their odds can settle.
_SETTLING = 0.75
# Normal noise on a logit acts about as these log-odds do.
_ODDS_PER_LOGIT = 1.7
_PIXEL_WEIGHT = 0.5


@dataclass(frozen=True)
class Course:
    """What the generator is for, and `where` its cells are solved."""

    scope: Scope
    where: Workers


class Tutor(RowSource):
    """Its buffers are the fields of the last `Lessons` and `Standing`, and all codes solved."""

    conditions: Tensor
    families: Tensor
    odds: Tensor
    pixels: Tensor
    examples: Tensor
    served: Tensor
    leaders: Tensor
    heirs: Tensor
    gains: Tensor
    solved: Tensor

    def __init__(
        self, task: Task, recipe: Recipe, random: Randomness, network: nn.Module, course: Course
    ) -> None:
        super().__init__(task, recipe, random)
        assert isinstance(network, FamilyNet)
        # In a tuple, so that its weights don't count as this module's.
        self._taught, self.course, self.space = (network,), course, task.metadata.space
        targets, count, bits = recipe.targets, recipe.families, task.width
        round_bytes = count * MEMBERS * task.metadata.code_type.itemsize
        for name, shape, kind in (
            ("conditions", (targets, task.condition_width), torch.float32),
            ("families", (targets, SHORTLIST), torch.int64),
            ("odds", (targets, SHORTLIST), torch.float32),
            ("pixels", (targets, TAUGHT, bits), torch.float16),
            ("examples", (targets, EXAMPLES, bits), torch.uint8),
            ("served", (count,), torch.float32),
            ("leaders", (count, bits), torch.uint8),
            ("heirs", (count, bits), torch.uint8),
            ("gains", (count,), torch.float32),
            ("solved", (recipe.solved_rounds, round_bytes), torch.uint8),
        ):
            self.register_buffer(name, torch.zeros(shape, dtype=kind))

    @property
    def network(self) -> FamilyNet:
        return self._taught[0]

    @property
    def solved_codes(self) -> Codes:
        return np.unique(self.solved.cpu().numpy().view(self.task.metadata.code_type))

    def draw_real(self) -> tuple[Tensor, Tensor, Tensor]:
        """Several rows for each target, so that VarNet sees how alike the draws for one are."""
        rows = self.random.integers(len(self.conditions), self.recipe.batch // EXAMPLES)
        real = self.task.to_real(self.examples[rows].flatten(0, 1))
        rows = rows[:, None].expand(-1, EXAMPLES).flatten()
        return rows, real, self.conditions[rows]

    def generator_loss(self, batch: Round, real: Scores | None, fake: Scores) -> Tensor:
        rows = self.random.integers(len(self.conditions), EXAMPLES * self.recipe.batch)
        families, odds = self.families[rows], self.odds[rows]
        hidden = self.network.hidden(self.conditions[rows])
        choice = -self.network.odds(hidden).log_softmax(1).gather(1, families) * odds
        logits = _ODDS_PER_LOGIT * self.network.logits(hidden, families[:, :TAUGHT])
        wrong = binary_cross_entropy_with_logits(
            logits, self.pixels[rows].float(), reduction="none"
        )
        misfit: Tensor = choice.sum(1) + _PIXEL_WEIGHT * (wrong.sum(2) * odds[:, :TAUGHT]).sum(1)
        return self.recipe.guide_weight * misfit.mean()

    @torch.no_grad()
    def prepare(self, stored: Tensor) -> None:
        """A network from `--init` has its families already."""
        random = self._numbers()
        if not self.network.cores.any():
            everyone = torch.arange(self.recipe.families, device=stored.device)
            cells = self._strangers(random, len(everyone))
            self.network.found(everyone, everyone, cells.float(), self.conditions[:1])
        self.leaders.copy_(self.network.cores > 0)
        self._round(0, random)

    @torch.no_grad()
    def after_steps(self, steps: range, source: Draws) -> None:
        rounds = self.recipe.solved_rounds
        for number in range(1, rounds):
            if self.recipe.steps * number // rounds in steps:
                random = self._numbers()
                self._replace(random, _REPLACED * max(1 - number / (_SETTLING * rounds), 0))
                self._round(number, random)

    def _numbers(self) -> np.random.Generator:
        """From the run's own stream, so that it resumes exactly."""
        return np.random.default_rng(self.random.integers(2**31, 1).tolist())

    def _round(self, number: int, random: np.random.Generator) -> None:
        members = self._members(random)
        codes = self.space.key(members.flatten(0, 1).numpy())
        self.solved[number].copy_(torch.from_numpy(codes.view(np.uint8)))
        plain = torch.from_numpy(are_plain(self.space.quadrants(codes), is_quadrant=True))
        weights = self._solve(codes)
        by_family = weights.reshape(-1, MEMBERS, *weights.shape[1:])
        solved, earlier = Solved(members, by_family, plain.view(-1, MEMBERS)), self.served.clone()
        for record in make_lessons(random, self.course.scope, solved, self.recipe.targets):
            for name, values in record._asdict().items():
                self.get_buffer(name).copy_(values)
        self.served.lerp_(earlier, 0.5)

    def _replace(self, random: np.random.Generator, share: float) -> None:
        """The heirs with the most to gain, and some strangers, take the least used places."""
        count = round(share * self.recipe.families)
        heirs = round(count * (1 - _STRANGERS))
        places = self.served.topk(count, largest=False).indices
        parents = self.gains.topk(count).indices
        cells = torch.cat([self.heirs[parents[:heirs]], self._strangers(random, count - heirs)])
        asked = self.conditions[self._targets_served(1)[parents, 0]]
        self.network.found(places, parents, cells.float(), asked)
        self.leaders[places], self.served[places] = cells, self.served[parents] / 4
        self.served[places[heirs:]] = 0

    def _strangers(self, random: np.random.Generator, count: int) -> Tensor:
        codes = self.space.random(random, count)
        codes[::3] = coarsened(random, codes[::3], self.space)
        bits = self.space.bits(without_contacts(random, codes, self.space))
        return torch.from_numpy(bits).to(self.random.device)

    def _targets_served(self, count: int) -> Tensor:
        """(family, count): rows of the last lessons, drawn by the odds that they gave it."""
        families, odds = self.families.flatten(), self.odds.flatten().double() + 1e-9
        order = families.argsort(stable=True)
        totals = torch.zeros_like(self.served).double().index_add(0, families, odds)[:, None]
        wanted = totals.cumsum(0) - totals * self.random.uniform(len(totals), count)
        places = torch.searchsorted(odds[order].cumsum(0), wanted).clamp_max(len(order) - 1)
        return order[places] // SHORTLIST

    def _members(self, random: np.random.Generator) -> Tensor:
        """(family, member, bit), on the processor. Half the varied ones are the leader's."""
        rows = self._targets_served(MEMBERS).flatten()
        families = torch.arange(len(rows), device=rows.device)[:, None] // MEMBERS
        logits = self.network.logits(self.network.hidden(self.conditions)[rows], families)
        members = (logits + self.random.normal(*logits.shape) > 0).byte().cpu()
        members = members.view(self.recipe.families, MEMBERS, -1)
        members[:, [0, *range(OWN, MEMBERS, 2)]] = self.leaders.cpu()[:, None]
        parents = self.space.key(members[:, OWN:].flatten(0, 1).numpy())
        varied = without_contacts(random, vary(random, parents, self.space), self.space)
        members[:, OWN:] = torch.from_numpy(self.space.bits(varied)).view_as(members[:, OWN:])
        return members

    def _solve(self, codes: Codes) -> Weights:
        distinct, places = np.unique(codes, return_inverse=True)
        parts = np.array_split(distinct, len(distinct) // _CELLS_FOR_A_TASK + 1)
        tasks = [(n, partial(cell_weights, part, self.space)) for n, part in enumerate(parts)]
        with open_workers(self.course.where, most=len(parts) // 2) as run:
            solved = dict(run_keyed(run, tasks))
        return np.asarray(np.concatenate([solved[n] for n in range(len(parts))])[places])
