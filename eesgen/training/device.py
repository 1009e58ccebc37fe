"""A run's device, its random numbers, and repeating a step as fast as the device allows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from eesgen.errors import BadInput, Unmet, choose

# Optimisers and cuDNN set themselves up in the first steps, which a graph must not record.
_WARM_UP_STEPS = 3


def pick_device(name: str) -> torch.device:
    name = choose("device", name, ("auto", "cpu", "cuda"))
    if name == "cuda" and not torch.cuda.is_available():
        raise BadInput(
            "This torch sees no CUDA device. Use --device cpu, or install its CUDA build."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


@contextmanager
def tuned_for(device: torch.device, small: bool) -> Iterator[None]:
    """TF32 products on a GPU; one thread for small networks, where more only wait on each other."""
    threads, precision = torch.get_num_threads(), torch.get_float32_matmul_precision()
    if small:
        torch.set_num_threads(1)
    # Once glibc has freed a block this large, it stops returning each step's memory to the system.
    torch.empty(30 << 20, dtype=torch.uint8)
    if device.type == "cuda":
        torch.set_float32_matmul_precision("high")
    try:
        yield
    except torch.OutOfMemoryError:
        raise Unmet("The GPU ran out of memory. Lower batch, the widths or --together.") from None
    finally:
        torch.set_num_threads(threads)
        torch.set_float32_matmul_precision(precision)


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

    def bytes(self, count: int) -> Tensor:
        """Eight to a draw: on a processor, a draw for each unit is most of a step with dropout."""
        words = torch.empty(count // 8 + 1, dtype=torch.int64, device=self.device)
        return words.random_(-(2**63), None, generator=self.source).view(torch.uint8)[:count]


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Layers draw their first weights from torch's global stream: seed it, and put it back."""
    with torch.random.fork_rng(devices=[]):
        # Not the run's own seed, whose first numbers are its noise.
        torch.default_generator.manual_seed(seed + 1)
        yield


def adam(
    parameters: Iterable[Tensor], betas: tuple[float, float], device: torch.device
) -> tuple[torch.optim.Adam, Tensor]:
    """Adam and its rate: a tensor, so that a captured step can follow a schedule."""
    rate = torch.zeros((), device=device)
    on_gpu = device.type == "cuda"
    return torch.optim.Adam(parameters, rate, betas, fused=True, capturable=on_gpu), rate


class Stepper:
    """Repeats a step: as a CUDA graph where one can be captured, otherwise as it is."""

    def __init__(self, step: Callable[[], None], random: Randomness, capture: bool = True) -> None:
        self._step, self._random = step, random
        self._eager_steps_left = _WARM_UP_STEPS if capture and random.device.type == "cuda" else -1
        self.captured = False

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            if self._eager_steps_left == 0:
                self._capture()
            self._eager_steps_left -= 1
            self._step()

    def _capture(self) -> None:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        graph.register_generator_state(self._random.source)
        # Runs side by side must each record on their own stream, which has its own workspace.
        own_stream = None if stream == torch.cuda.default_stream() else stream
        sources = (self._random.source, torch.cuda.default_generators[stream.device_index])
        spare_states = [source.clone_state() for source in sources]
        try:
            with torch.cuda.graph(graph, stream=own_stream):
                self._step()
        except RuntimeError:
            # A failed capture leaves its stream current and its random states mid-capture.
            torch.cuda.set_stream(stream)
            for source, state in zip(sources, spare_states, strict=True):
                source.graphsafe_set_state(state)
        else:
            self._step, self.captured = graph.replay, True
