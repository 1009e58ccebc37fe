"""The VARGAN paper's protocol for cells, on a generator's raw output."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.space import Codes
from eesgen.evaluation.divergence import expected_distinct, kl_divergence
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws, draw_cells

DRAWS_PER_CLASS = 20_000
_REFERENCE_DRAWS, _REFERENCE_BITS = 400_000, 25_000_000
# No draws repeat among this many cells, and the count of a large space fits no float.
_ENDLESS = 2**100

Truth = Callable[[Codes], NDArray[np.uint8]]


@dataclass(frozen=True)
class CellProtocol:
    """Draws for each class of a conditional generator, or twice as many from another.

    `truth` gives a cell's index in `names`; it is None where eesgen can't tell the class.
    """

    metadata: Metadata
    names: tuple[str, ...]
    truth: Truth | None
    draws_per_class: int = DRAWS_PER_CLASS

    @property
    def conditional(self) -> bool:
        return self.metadata.condition == "classes"

    @property
    def draws(self) -> int:
        return self.draws_per_class * (len(self.names) if self.conditional else 2)

    def measure(self, source: Draws, seed: int = 0) -> dict[str, float]:
        """Named figures; those of one class end in its name, as in `accuracy HP`."""
        asked = np.arange(self.draws) % len(self.names)
        codes, symmetric = draw_cells(source, np.random.default_rng(seed), asked, self.metadata)
        true = asked if self.truth is None else self.truth(codes)
        right = symmetric & (true == asked) if self.conditional else symmetric
        figures: dict[str, float] = {}
        for index, name in enumerate(self.names):
            kept = codes[right & (true == index)]
            figures[f"distinct {name}"] = len(np.unique(kept))
            if self.truth is not None:
                figures |= self._class_figures(index, kept, codes[true == index])
                raw = codes[symmetric & (asked == index)] if self.conditional else kept
                if len(kept) and len(self._reference[index]):
                    gaps = (self._bit_gap(index, samples) for samples in (kept, raw))
                    figures[f"bit gap {name}"] = max(gaps)
        figures["distinct"] = len(np.unique(codes[right]))
        figures["coverage"] = figures["distinct"] / self.perfect()["distinct"]
        if self.conditional and self.truth is not None:
            figures["accuracy"] = float(right.mean())
        if self.truth is not None:
            counts = np.bincount(true[symmetric], minlength=len(self.names))[: len(self.names)]
            figures["KL"] = kl_divergence(counts, self._data_shares)
        if self.metadata.output == "quadrant":
            figures["symmetric"] = float(symmetric.mean())
            figures["modes"] = len(np.unique(codes))
        if self.metadata.training_codes is not None and not self.metadata.lacks_codes:
            repeated = symmetric & np.isin(codes, self.metadata.training_codes)
            figures["repeats training"] = float(repeated.mean())
        return figures

    def perfect(self) -> dict[str, float]:
        """What drawing evenly from each class would give, on average."""
        total = min(self.metadata.space.count, _ENDLESS)
        if self.truth is None:
            return {"distinct": expected_distinct(total, self.draws), "coverage": 1.0}
        count = len(self.names)
        shares = np.full(count, 1 / count) if self.conditional else self._data_shares
        figures = {"KL": kl_divergence(shares, self._data_shares), "distinct": 0.0}
        figures |= {"coverage": 1.0, "accuracy": 1.0} if self.conditional else {"coverage": 1.0}
        for name, share, members in zip(self.names, shares, self._reference, strict=True):
            # A class may be too rare to be among the draws, and yet far too large to exhaust.
            found = len(members) if self.metadata.space.can_be_listed else max(len(members), 1)
            population = total * found / sum(map(len, self._reference))
            distinct = expected_distinct(population, share * self.draws)
            figures |= {f"distinct {name}": distinct, f"modes {name}": distinct}
            figures |= {f"accuracy {name}": 1.0} if self.conditional else {f"share {name}": share}
            figures["distinct"] += distinct
        return figures

    def _class_figures(self, index: int, right: Codes, all_of_class: Codes) -> dict[str, float]:
        name = self.names[index]
        if not self.conditional:
            return {f"share {name}": len(right) / self.draws}
        return {
            f"accuracy {name}": len(right) / self.draws_per_class,
            f"modes {name}": len(np.unique(all_of_class)),
        }

    def _bit_gap(self, index: int, samples: Codes) -> float:
        """The largest difference of a bit's mean from that over the whole class."""
        means = self.metadata.space.bits(samples).mean(0)
        return float(np.abs(means - self._bit_means[index]).max())

    @cached_property
    def _reference(self) -> list[Codes]:
        """For each class, its cells among all or, in a large space, among even draws."""
        assert self.truth is not None
        space, random = self.metadata.space, np.random.default_rng(0)
        draws = min(_REFERENCE_DRAWS, _REFERENCE_BITS // space.bit_count)
        codes = space.all() if space.can_be_listed else space.random(random, draws)
        true = self.truth(codes)
        return [codes[true == index] for index in range(len(self.names))]

    @cached_property
    def _bit_means(self) -> list[NDArray[np.float64]]:
        sums = [self.metadata.space.bits(codes).sum(0) for codes in self._reference]
        return [
            total / max(len(codes), 1) for total, codes in zip(sums, self._reference, strict=True)
        ]

    @cached_property
    def _data_shares(self) -> NDArray[np.float64]:
        counts = np.array(self.metadata.class_shares or [len(codes) for codes in self._reference])
        return np.asarray(counts / counts.sum(), np.float64)
