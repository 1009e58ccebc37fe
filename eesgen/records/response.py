"""S-parameters of designs over a band, and the order of their ports."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FREE_SPACE_OHM = 376.730313
MAX_FREQUENCIES = 20_001
PORT_NAMES = ("front TE", "back TE", "front TM", "back TM")


@dataclass(frozen=True, eq=False)
class Response:
    """`s` is (design, frequency, out, in), with the first two ports or all four.

    At fine accuracy `standard_s` holds the same on the standard mesh.
    """

    frequency_hz: NDArray[np.float64]
    s: NDArray[np.complex64]
    standard_s: NDArray[np.complex64] | None = None

    @property
    def refinement_change(self) -> NDArray[np.float32] | None:
        """(design,): the largest change of any S-parameter from the standard mesh."""
        if self.standard_s is None:
            return None
        return np.asarray(abs(self.s - self.standard_s).max(axis=(1, 2, 3)), np.float32)

    def columns(self) -> dict[str, NDArray[np.float32]]:
        """Under the names that a batch stores them by."""
        columns = {"s_real": self.s.real, "s_imag": self.s.imag}
        change = self.refinement_change
        return columns if change is None else {**columns, "refinement_change": change}
