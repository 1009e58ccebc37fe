"""Names for the solver's arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Values = NDArray[Any]
"""Real where symmetry or a lack of loss allows, otherwise complex."""
