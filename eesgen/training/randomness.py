"""One run's random numbers, drawn on its device."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


class Randomness:
    """A run's own stream, so that it resumes exactly and others can run beside it."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self.source = torch.Generator(device).manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.source, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.source, device=self.device)

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, generator=self.source, device=self.device)


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Layers draw their first weights from torch's global stream: seed it, and put it back."""
    with torch.random.fork_rng(devices=[]):
        # Not the run's own seed, whose first numbers are its noise.
        torch.default_generator.manual_seed(seed + 1)
        yield
