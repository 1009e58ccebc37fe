"""How like a user's own designs the samples are, where no rule says what a good one is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.space import Codes
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws, draw_cells

_DRAWS, _MOST_DESIGNS = 2000, 4096


@dataclass(frozen=True)
class Likeness:
    """`classes` (design,) index the metadata's, if it has any."""

    metadata: Metadata
    codes: Codes
    classes: NDArray[np.integer]

    def measure(self, source: Draws) -> dict[str, float]:
        """Of each sample's nearest design: the bits that differ, and whether it has the label."""
        random, count = np.random.default_rng(0), len(self.metadata.classes)
        rows = random.permutation(len(self.codes))[:_MOST_DESIGNS]
        asked = np.arange(_DRAWS) % max(count, 1)
        drawn, _ = draw_cells(source, random, asked, self.metadata)
        space = self.metadata.space
        made, given = (space.bits(codes) * np.float32(2) - 1 for codes in (drawn, self.codes[rows]))
        distances = (space.bit_count - made @ given.T) / 2
        figures = {"bits from nearest design": float(distances.min(1).mean())}
        if self.metadata.scheme == "labels":
            agrees = self.classes[rows[distances.argmin(1)]] == asked
            figures["nearest has the label"] = float(agrees.mean())
        return figures
