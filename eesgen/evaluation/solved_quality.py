"""Accuracy of a conditional generator whose classes cost a solve for each cell."""

from dataclasses import dataclass

import numpy as np

from eesgen.evaluation.cell_quality import Truth
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws, Generator, logits_to_codes

# For each class. A network in training is measured often, and so on fewer.
LIVE_DRAWS, FINAL_DRAWS = 4, 100


@dataclass(frozen=True)
class SolvedProtocol:
    metadata: Metadata
    truth: Truth

    def measure(self, source: Draws, seed: int = 0) -> dict[str, float]:
        names = self.metadata.classes
        each = FINAL_DRAWS if isinstance(source, Generator) else LIVE_DRAWS
        asked = np.arange(len(names)).repeat(each)
        condition = np.eye(len(names), dtype=np.float32)[asked]
        logits = source.draw(np.random.default_rng(seed), len(asked), condition)
        codes, symmetric = logits_to_codes(logits, self.metadata)
        right = symmetric & (self.truth(codes) == asked)
        shares = right.reshape(len(names), each).mean(1).tolist()
        figures = {f"accuracy {name}": share for name, share in zip(names, shares, strict=True)}
        figures |= {"accuracy": float(right.mean()), "distinct": len(np.unique(codes[right]))}
        if self.metadata.training_codes is not None:
            figures["repeats training"] = float(np.isin(codes, self.metadata.training_codes).mean())
        return figures

    def perfect(self) -> dict[str, float]:
        return {"accuracy": 1.0, **{f"accuracy {name}": 1.0 for name in self.metadata.classes}}
