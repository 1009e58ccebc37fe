"""S-parameters as a file gives them, before its ports and its reference are understood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.readers.header import Header
from eesgen.readers.ports import Mode, PortOrder


@dataclass(frozen=True, eq=False)
class Network:
    """`s` is (frequency, out, in) in the file's order of ports, and NaN where it has no value.

    An entry that lacks its phase is marked in `has_phase`, (out, in), and holds the magnitude.
    The file names its ports as eesgen does (`own_ports`), as a solver does (`modes`), or not at
    all. `reference_ohm` is (frequency, port). `impedance` says whether S really refers to that:
    "real", "nominal", "unknown" where both are likely, or None where nothing hints at "real".
    """

    frequency_hz: NDArray[np.float64]
    s: NDArray[np.complex128]
    has_phase: NDArray[np.bool_]
    header: Header
    own_ports: PortOrder | None = None
    modes: Sequence[Mode] | None = None
    reference_ohm: NDArray[np.complex128] | None = None
    impedance: str | None = None

    @property
    def port_count(self) -> int:
        return int(self.s.shape[-1])
