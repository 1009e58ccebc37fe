"""The networks of one run, and the one step that trains them."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from eesgen.errors import BadInput, choose
from eesgen.generator.model import Floats
from eesgen.training.device import Randomness, adam, seeded_weights
from eesgen.training.families import FamilyNet
from eesgen.training.losses import LOSSES
from eesgen.training.methods import PRIOR_PENALTIES, method_of
from eesgen.training.networks import Discriminator, GeneratorNet, normalise_spectra
from eesgen.training.recipe import Recipe
from eesgen.training.scan import ScanNet
from eesgen.training.task import Round, RowSource, Task
from eesgen.training.teacher import Teacher
from eesgen.training.varnet import MCR_FORMULAS, VARNETS, VarNetPenalty

MAX_WEIGHTS = 1_000_000_000


class Trainer(nn.Module):
    """`step` never waits for the device or changes its shapes, so a CUDA graph can replay it."""

    clock: Tensor
    losses: Tensor

    def __init__(self, task: Task, recipe: Recipe, seed: int, device: torch.device) -> None:
        super().__init__()
        self.task, self.recipe = task, recipe
        self.check(task, recipe)
        self.method, self.loss = method_of(recipe), LOSSES[recipe.loss]
        self.random = Randomness(seed, device)
        with seeded_weights(seed):
            self._build_networks()
        self.register_buffer("clock", torch.zeros((), dtype=torch.int64))
        self.register_buffer("losses", torch.zeros(2))
        self.to(device)
        self.stored = task.stored.to(device)
        self.conditions = None if task.conditions is None else task.conditions.to(device)
        weights = None if task.weights is None else task.weights.double().to(device)
        self.cumulative = None if weights is None else (weights.cumsum(0) / weights.sum())[:-1]
        self.generator_parameters: list[Tensor] = list(self.generator.parameters())
        self._averaged_pairs = _learnt(self.averaged), _learnt(self.generator)
        self.critic_parameters = [*self.discriminator.parameters(), *self.penalty_list.parameters()]
        betas = (recipe.beta1, recipe.beta2)
        self.generator_optimiser, self.rate = adam(self.generator_parameters, betas, device)
        self.critic_optimiser, self.critic_rate = adam(self.critic_parameters, betas, device)

    @staticmethod
    def check(task: Task, recipe: Recipe) -> None:
        """Refuse a recipe that can't run on this task, before anything is built."""
        method = method_of(recipe)
        choose("loss", recipe.loss, LOSSES)
        choose("VarNet", recipe.varnet, VARNETS)
        choose("MCR formula", recipe.mcr, MCR_FORMULAS)
        if method.conditional_only and not task.condition_width:
            raise BadInput(
                f"{recipe.method} is conditional only. Leave out --unconditional, "
                "or add --classes labels."
            )
        if recipe.group_rows % method.packing:
            raise BadInput(f"group_rows must be a multiple of {method.packing} for packing.")
        if recipe.arch == "scan" and (method.generators > 1 or recipe.codebook_bits):
            raise BadInput(
                "A scan has no codebook and one generator. Use --arch compact, with no --init "
                "from a scan."
            )
        if recipe.arch == "families" and (
            method.generators > 1 or recipe.prior != "none" or not recipe.solved_rounds
        ):
            raise BadInput("Families need one generator, no prior, and some solved_rounds.")
        if not method.adversarial and (recipe.arch, recipe.prior) != ("scan", "none"):
            raise BadInput(
                f"{recipe.method} needs --arch scan and no prior. Or use --method vargan."
            )
        packs_batch = recipe.varnet == "packed" and VarNetPenalty in method.penalties
        random = Randomness(0, torch.device("cpu"))
        with torch.device("meta"):
            widest = Discriminator(task, recipe, random, recipe.batch if packs_batch else 1)
            shapes = nn.ModuleList([_generator(task, recipe), widest])
        if (weights := sum(tensor.numel() for tensor in shapes.parameters())) > MAX_WEIGHTS:
            raise BadInput(
                f"The networks would have {weights:,} weights, past the limit of {MAX_WEIGHTS:,}. "
                "Use narrower layers, or --set varnet=distances."
            )

    def _build_networks(self) -> None:
        task, recipe, method = self.task, self.recipe, self.method
        self.generator = _generator(task, recipe)
        self.teacher = Teacher(task, recipe) if recipe.arch == "scan" else None
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False).eval()
        self.discriminator = Discriminator(
            task, recipe, self.random, method.packing, method.generators, method.minibatch
        )
        if self.loss.spectral_norm:
            normalise_spectra(self.discriminator)
        makers = dict.fromkeys((*method.penalties, *PRIOR_PENALTIES[recipe.prior], *task.guides))
        self.penalties = [make(task, recipe, self.random) for make in makers]
        if task.tutor:
            self.penalties.append(task.tutor(task, recipe, self.random, self.generator))
        self.penalty_list = nn.ModuleList(self.penalties)

    @property
    def tutor(self) -> RowSource | None:
        return next((each for each in self.penalties if isinstance(each, RowSource)), None)

    def step(self) -> None:
        recipe = self.recipe
        rate_share = 1 - self.clock * ((1 - recipe.final_rate_share) / recipe.steps)
        torch.mul(rate_share, recipe.rate, out=self.rate)
        torch.mul(rate_share, recipe.critic_rate, out=self.critic_rate)
        self.clock.add_(1)
        critic_loss = generator_loss = self.losses.new_zeros(())
        if self.method.adversarial:
            for _ in range(self.loss.critic_steps):
                with self._precision():
                    batch = self.draw_round()
                    critic_loss = self.critic_loss(batch).float()
                _descend(critic_loss, self.critic_optimiser, self.critic_parameters)
            with self._precision():
                batch = self.draw_round() if recipe.fresh_noise else batch
                generator_loss = self.generator_loss(batch).float()
        if self.teacher is not None:
            generator_loss = generator_loss + self.teacher.loss(self.generator, *self._draw_real())
        # A recurrent network's gradient has rare spikes.
        clipped = self.teacher is not None
        _descend(generator_loss, self.generator_optimiser, self.generator_parameters, clipped)
        with torch.no_grad():
            torch.stack([critic_loss, generator_loss], out=self.losses)
            # A short run averages over its last tenth at most.
            weight = min(1.0, max(1 - recipe.averaging, 10 / recipe.steps))
            torch._foreach_lerp_(*self._averaged_pairs, weight)

    def _precision(self) -> torch.autocast:
        device = self.random.device.type
        return torch.autocast(device, torch.bfloat16, self.recipe.bfloat16, cache_enabled=False)

    def _draw_real(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """A batch's rows, their data and their conditions."""
        if self.tutor:
            return self.tutor.draw_real()
        count = self.recipe.batch
        if self.cumulative is None:
            rows = self.random.integers(len(self.stored), count)
        else:
            rows = torch.searchsorted(self.cumulative, self.random.uniform(count).double())
        condition = None if self.conditions is None else self.conditions[rows]
        return rows, self.task.to_real(self.stored[rows]), condition

    def draw_round(self) -> Round:
        rows, real, condition = self._draw_real()
        noise = self.random.normal(len(rows), self.generator.noise_width)
        # In 16 bits, a sigmoid has no slope left at a logit of 7.
        logits = self.generator(noise, condition).float()
        fake = self.task.to_fake(logits)
        return Round(rows, real, condition, noise, logits, fake, self._generate)

    def critic_loss(self, batch: Round) -> Tensor:
        critic, condition, fake = self.discriminator, batch.condition, batch.fake.detach()
        real_features, fake_features = critic.features_of_each([batch.real, fake])
        on_real, on_fake = (
            critic.judge(part, condition) for part in (real_features, fake_features)
        )
        loss = self.loss.critic(on_real.realness, on_fake.realness)
        if self.method.generators > 1:
            assert isinstance(self.generator, GeneratorNet)
            loss = loss + cross_entropy(on_fake.owner_logits, self.generator.owner(batch.noise))
        if condition is not None and self.recipe.wrong_label_weight:
            # Real rows under another row's label are fake too, unless the labels are equal.
            other = condition.roll(1, 0)
            wrong = (other != condition).reshape(len(real_features), -1).any(1)
            cost = self.loss.as_fake(critic.judge(real_features, other).realness)
            loss = loss + self.recipe.wrong_label_weight * (cost * wrong).mean()
        if self.loss.gradient_penalty:
            slopes = self.loss.gradient_penalty(
                lambda samples: critic(samples, condition).realness, batch.real, fake, self.random
            )
            loss = loss + self.recipe.gradient_weight * slopes
        return loss + sum(penalty.own_loss(batch) for penalty in self.penalties)

    def generator_loss(self, batch: Round) -> Tensor:
        on_fake, on_real = self.discriminator(batch.fake, batch.condition), None
        if self.loss.relativistic or any(penalty.needs_real_scores for penalty in self.penalties):
            with torch.no_grad():
                on_real = self.discriminator(batch.real, batch.condition)
        loss = self.loss.generator((on_real or on_fake).realness, on_fake.realness)
        return sum((p.generator_loss(batch, on_real, on_fake) for p in self.penalties), loss)

    def _generate(self, noise: Tensor, condition: Tensor | None) -> Tensor:
        return self.task.to_fake(self.generator(noise, condition))

    def draw(
        self, random: np.random.Generator, count: int, condition: Floats | None = None
    ) -> Floats:
        """The averaged generator's logits for fresh noise, as its ONNX file would give them."""
        noise = random.standard_normal((count, self.generator.noise_width), np.float32)
        inputs = [noise] if condition is None else [noise, condition]
        chunks = [torch.from_numpy(array).to(self.random.device).split(2048) for array in inputs]
        logits = torch.cat([self.averaged(*chunk) for chunk in zip(*chunks, strict=True)])
        return logits.cpu().numpy()

    def snapshot(self) -> dict[str, Any]:
        return {
            "networks": self.state_dict(),
            "generator_optimiser": self.generator_optimiser.state_dict()["state"],
            "critic_optimiser": self.critic_optimiser.state_dict()["state"],
            "random": self.random.source.get_state(),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.load_state_dict(snapshot["networks"])
        for optimiser, rate, state in (
            (self.generator_optimiser, self.rate, snapshot["generator_optimiser"]),
            (self.critic_optimiser, self.critic_rate, snapshot["critic_optimiser"]),
        ):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
            # Loading copies the rate, and the schedule writes to the original.
            optimiser.param_groups[0]["lr"] = rate
        self.random.source.set_state(snapshot["random"])


def _generator(task: Task, recipe: Recipe) -> GeneratorNet | ScanNet | FamilyNet:
    if recipe.arch == "scan":
        return ScanNet(task, recipe)
    if recipe.arch == "families":
        return FamilyNet(task, recipe)
    return GeneratorNet(task, recipe, method_of(recipe).generators)


def _learnt(network: nn.Module) -> list[Tensor]:
    """The weights, and the running statistics of batch norm."""
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


def _descend(
    loss: Tensor, optimiser: torch.optim.Optimizer, weights: Sequence[Tensor], clipped: bool = False
) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=weights)
    if clipped:
        nn.utils.clip_grad_norm_(weights, 1.0)
    optimiser.step()
