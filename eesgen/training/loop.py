"""The one training loop: steps, measurements, checkpoints, and the stop on NaN."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch

from eesgen.errors import BadInput, Diverged, check_version
from eesgen.files import atomic_file
from eesgen.training.device import Stepper
from eesgen.training.trainer import Trainer

CHECKPOINT_VERSION = 1
CHECKPOINT_SECONDS = 10.0
# Large networks are saved less often, so that saving stays a small share of the time.
_WEIGHTS_PER_PATIENCE = 4_000_000
_BURST = 10
_STEPS_BETWEEN_CHECKS = 500
_MIN_STEPS_BETWEEN_MEASUREMENTS = 100


@dataclass
class Run:
    """`history` has a row for each measurement: the step, the losses and the task's figures.

    The first is of the network before any step, and has no losses.
    `start` sets the first weights, where no checkpoint does.
    """

    trainer: Trainer
    checkpoint: Path | None = None
    measurements: int = 20
    start: Callable[[], None] = lambda: None
    step: int = 0
    seconds: float = 0.0
    captured: bool = False
    history: list[dict[str, float]] = field(default_factory=list)

    def bursts(self) -> Iterator[None]:
        """Trains to the end. Yields every few steps, so that a caller can report or interleave."""
        trainer, steps = self.trainer, self.trainer.recipe.steps
        if self.checkpoint and self.checkpoint.exists():
            self._load(self.checkpoint)
        else:
            self.start()
            for penalty in trainer.penalties:
                penalty.prepare(trainer.stored)
            self.history.append({"step": 0, **trainer.task.measure(trainer)})
        stepper = Stepper(trainer.step, trainer.random, trainer.method.capturable)
        interval = max(steps / self.measurements, _MIN_STEPS_BETWEEN_MEASUREMENTS)
        interval = _BURST * math.ceil(interval / _BURST)
        weights = sum(tensor.numel() for tensor in trainer.parameters())
        patience = CHECKPOINT_SECONDS * (1 + weights / _WEIGHTS_PER_PATIENCE)
        last_saved = time.monotonic()
        started = last_saved - self.seconds
        while self.step < steps:
            burst = min(_BURST, steps - self.step)
            stepper.advance(burst)
            for penalty in trainer.penalties:
                penalty.after_steps(range(self.step, self.step + burst), trainer)
            self.step += burst
            self.captured = stepper.captured
            if self.step % interval == 0 or self.step == steps:
                self.history.append(self._losses() | dict(trainer.task.measure(trainer)))
            elif self.step % _STEPS_BETWEEN_CHECKS == 0:
                self._losses()
            self.seconds = time.monotonic() - started
            if self.checkpoint and time.monotonic() - last_saved >= patience:
                self._save(self.checkpoint)
                last_saved = time.monotonic()
            yield

    def status(self) -> str:
        """The first two live figures, which is what fits beside a progress bar."""
        latest = self.history[-1] if self.history else {}
        shown = [(name, latest[name]) for name in self.trainer.task.live if name in latest]
        return "  ".join(f"{name} {value:,.{0 if value > 1 else 3}f}" for name, value in shown[:2])

    def _losses(self) -> dict[str, float]:
        critic_loss, generator_loss = self.trainer.losses.tolist()
        weights = torch.stack([tensor.sum() for tensor in self.trainer.averaged.parameters()]).sum()
        if not math.isfinite(critic_loss + generator_loss + weights.item()):
            raise Diverged(
                f"Training diverged by step {self.step:,}: a loss or weight is NaN or infinite. "
                "Start again with lower rates, such as --set rate=1e-4 --set critic_rate=1e-4."
            )
        critic = {"critic loss": critic_loss} if self.trainer.method.adversarial else {}
        return {"step": self.step, **critic, "generator loss": generator_loss}

    def _save(self, path: Path) -> None:
        # A diverged state must not replace a sound checkpoint.
        self._losses()
        progress = {"step": self.step, "seconds": self.seconds, "history": self.history}
        content = {"format_version": CHECKPOINT_VERSION, **progress, **self.trainer.snapshot()}
        with atomic_file(path, force=True) as scratch, scratch.open("wb") as file:
            torch.save(content, file)

    def _load(self, path: Path) -> None:
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
            check_version(path, content["format_version"], CHECKPOINT_VERSION)
            self.trainer.restore(content)
            self.step, self.seconds = content["step"], content["seconds"]
            self.history = content["history"]
        except BadInput:
            raise
        # torch raises many kinds of error on a damaged archive.
        except Exception:
            raise BadInput(f"{path} is damaged. Delete it to train from the start.") from None
