"""Which protocol measures a generator of cells, by what its classes mean."""

from collections.abc import Callable, Mapping

from eesgen.evaluation.cell_quality import CellProtocol, rule_protocol
from eesgen.generator.metadata import Metadata

_PROTOCOLS: Mapping[str, Callable[[Metadata], CellProtocol]] = {
    "rule": rule_protocol,
}


def cell_protocol(metadata: Metadata) -> CellProtocol:
    """Classes that eesgen can't tell are measured without accuracy."""
    if metadata.scheme in _PROTOCOLS:
        return _PROTOCOLS[metadata.scheme](metadata)
    return CellProtocol(metadata, metadata.classes, None)
