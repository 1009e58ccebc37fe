"""Measuring many cells a few at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.octant import Bits

# Small enough for the processor's cache.
_PIXELS_AT_ONCE = 1 << 16


def in_parts(patterns: Bits, measure: Callable[[Bits], NDArray[Any]]) -> NDArray[Any]:
    step = _PIXELS_AT_ONCE // patterns.shape[-1] ** 2 + 1
    starts = range(0, max(len(patterns), 1), step)
    return np.concatenate([measure(patterns[start : start + step]) for start in starts])
