"""Which protocol measures a generator of cells, by what its classes mean."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.classes import CLASS_NAMES, classify_codes
from eesgen.cells.space import CellSpace, Codes
from eesgen.evaluation.cell_quality import CellProtocol, Truth
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Draws, Generator, draw_cells
from eesgen.options import Workers
from eesgen.records.categories import CATEGORY_NAMES
from eesgen.sampling.reference import categories_of, is_tabled

# For each class. A network in training is measured often, and so on fewer.
LIVE_DRAWS, FINAL_DRAWS = 4, 100


@dataclass(frozen=True)
class SolvedProtocol:
    """The accuracy of a conditional generator whose classes cost a solve for each cell."""

    metadata: Metadata
    truth: Truth

    def measure(self, source: Draws, seed: int = 0) -> dict[str, float]:
        names = self.metadata.classes
        each = FINAL_DRAWS if isinstance(source, Generator) else LIVE_DRAWS
        asked = np.arange(len(names)).repeat(each)
        codes, symmetric = draw_cells(source, np.random.default_rng(seed), asked, self.metadata)
        right = symmetric & (self.truth(codes) == asked)
        shares = right.reshape(len(names), each).mean(1).tolist()
        figures = {f"accuracy {name}": share for name, share in zip(names, shares, strict=True)}
        figures |= {"accuracy": float(right.mean()), "distinct": len(np.unique(codes[right]))}
        if self.metadata.training_codes is not None and not self.metadata.lacks_codes:
            figures["repeats training"] = float(np.isin(codes, self.metadata.training_codes).mean())
        return figures

    def perfect(self) -> dict[str, float]:
        return {"accuracy": 1.0, **{f"accuracy {name}": 1.0 for name in self.metadata.classes}}


def rule_classes(space: CellSpace) -> tuple[str, ...]:
    """No cell with square symmetry is polarising."""
    return CLASS_NAMES[:2] if space.symmetry == "square" else CLASS_NAMES


def cell_protocol(
    metadata: Metadata, where: Workers | None = None
) -> CellProtocol | SolvedProtocol:
    """Classes that eesgen can't tell are measured without accuracy. `where` solves cells."""
    space, names = metadata.space, metadata.classes
    if metadata.scheme == "rule":
        names = names or rule_classes(space)
        places = places_among(names, CLASS_NAMES)
        return CellProtocol(metadata, names, lambda codes: places[classify_codes(codes, space)])
    if metadata.scheme != "categories":
        return CellProtocol(metadata, names, None)

    def truth(codes: Codes) -> NDArray[np.uint8]:
        return places_among(names, CATEGORY_NAMES)[categories_of(codes, space, where)]

    return (
        CellProtocol(metadata, names, truth)
        if is_tabled(space)
        else SolvedProtocol(metadata, truth)
    )


def places_among(names: tuple[str, ...], wanted: tuple[str, ...]) -> NDArray[np.uint8]:
    """Where a generator has each wanted class; one that it lacks gets an index past its last."""
    return np.array([(*names, name).index(name) for name in wanted], np.uint8)
