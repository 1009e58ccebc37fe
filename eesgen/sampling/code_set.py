"""A set of the codes of one space, packed as they are, for millions of designs."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.space import Codes


class CodeSet:
    """Sorted runs that merge when they are of like length, so that growing costs n·log n."""

    def __init__(self) -> None:
        self._runs: list[Codes] = []

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, codes: Codes) -> None:
        merged = [codes]
        while self._runs and len(self._runs[-1]) <= 2 * sum(map(len, merged)):
            merged.append(self._runs.pop())
        run = np.concatenate(merged)
        run.sort()
        if len(run):
            self._runs.append(run)

    def sha256(self) -> str:
        """Of the set, in whatever order it grew."""
        distinct = np.unique(np.concatenate(self._runs)).tobytes() if self._runs else b""
        return hashlib.sha256(distinct).hexdigest()

    def holds(self, codes: Codes) -> NDArray[np.bool_]:
        # Searching in order keeps a long run's pages in the cache.
        order = np.argsort(codes)
        wanted = codes[order]
        found = np.zeros(len(codes), np.bool_)
        for run in self._runs:
            found[order[run.take(np.searchsorted(run, wanted), mode="clip") == wanted]] = True
        return found


def repeats(codes: Codes) -> NDArray[np.bool_]:
    """Which codes have an equal before them."""
    repeated = np.ones(len(codes), np.bool_)
    repeated[np.unique(codes, return_index=True)[1]] = False
    return repeated
