"""Which protocol measures a generator of cells, by what its classes mean."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.octant import Codes
from eesgen.evaluation.cell_quality import CellProtocol, places_among, rule_protocol
from eesgen.evaluation.solved_quality import SolvedProtocol
from eesgen.generator.metadata import Metadata
from eesgen.records.categories import CATEGORY_NAMES
from eesgen.sampling.reference import categories_of, is_tabled


def _category_protocol(metadata: Metadata) -> CellProtocol | SolvedProtocol:
    names, size, corners = metadata.classes, metadata.size, metadata.corners
    index = places_among(names, CATEGORY_NAMES)

    def truth(codes: Codes) -> NDArray[np.uint8]:
        return index[categories_of(codes, size, corners)]

    if is_tabled(size, corners):
        return CellProtocol(metadata, names, truth)
    return SolvedProtocol(metadata, truth)


_PROTOCOLS: Mapping[str, Callable[[Metadata], CellProtocol | SolvedProtocol]] = {
    "rule": rule_protocol,
    "categories": _category_protocol,
}


def cell_protocol(metadata: Metadata) -> CellProtocol | SolvedProtocol:
    """Classes that eesgen can't tell are measured without accuracy."""
    if metadata.scheme in _PROTOCOLS:
        return _PROTOCOLS[metadata.scheme](metadata)
    return CellProtocol(metadata, metadata.classes, None)
