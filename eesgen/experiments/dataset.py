"""What the papers' data sets other than cells have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws, Floats
from eesgen.pictures.training_plot import plot_points, save_image_grid
from eesgen.training.task import Task

# The VARGAN paper tests on this many samples.
TEST_DRAWS = 26_000


@dataclass(frozen=True)
class Dataset:
    """`rows` are float points or uint8 images, and `labels` (row,) index `names`.

    `score` measures samples: points as they are, and images from −1 to 1.
    """

    rows: NDArray[Any]
    labels: NDArray[np.intp]
    names: tuple[str, ...]
    score: Callable[[torch.Tensor], dict[str, float]]

    @property
    def output(self) -> str:
        return "points" if self.rows.ndim == 2 else "image"

    def to_real(self, stored: torch.Tensor) -> torch.Tensor:
        return stored if self.output == "points" else signed_pixels(stored)

    def to_fake(self, logits: torch.Tensor) -> torch.Tensor:
        return logits if self.output == "points" else logits.tanh()

    def task(self, conditional: bool) -> Task:
        metadata = Metadata(
            size=self.rows.shape[-1],
            output=self.output,
            condition="classes" if conditional else "none",
            classes=self.names if conditional else (),
            scheme="labels",
        )
        return Task(
            stored=torch.from_numpy(self.rows),
            to_real=self.to_real,
            to_fake=self.to_fake,
            metadata=metadata,
            measure=lambda source: self.measure(source, metadata),
            picture=lambda source, file: self._draw_samples(source, metadata, file),
            perfect=self.perfect,
            live=("modes", "high quality", "KL", "inception score", "spread"),
            conditions=torch.eye(len(self.names))[self.labels] if conditional else None,
        )

    def samples(self, source: Draws, metadata: Metadata, count: int, seed: int = 0) -> torch.Tensor:
        random = np.random.default_rng(seed)
        condition: Floats | None = None
        if metadata.classes:
            condition = np.eye(len(self.names), dtype=np.float32)[random.choice(self.labels, count)]
        return self.to_fake(torch.from_numpy(source.draw(random, count, condition)))

    def measure(self, source: Draws, metadata: Metadata, seed: int = 0) -> dict[str, float]:
        return self.score(self.samples(source, metadata, TEST_DRAWS, seed))

    def perfect(self, seed: int = 0) -> dict[str, float]:
        """The figures of rows drawn from the data itself."""
        rows = np.random.default_rng(seed).choice(self.rows, TEST_DRAWS)
        return self.score(self.to_real(torch.from_numpy(rows)))

    def _draw_samples(self, source: Draws, metadata: Metadata, file: Path) -> None:
        if self.output == "points":
            plot_points(self.rows[:2000], self.samples(source, metadata, 2000).numpy(), file)
        else:
            save_image_grid(self.samples(source, metadata, 100).numpy(), file)


def signed_pixels(stored: torch.Tensor) -> torch.Tensor:
    return stored / 127.5 - 1
