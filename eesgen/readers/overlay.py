"""New results laid over the curves that were attached before, made only where sliced."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.curves import Curves, Origin, blank, places
from eesgen.batches.parts import Column, Rows, Setups, row_numbers
from eesgen.readers.header import Header
from eesgen.records.setup import Setup
from eesgen.records.stack import Incidence

_VALUES_AT_ONCE = 1 << 22

# A row of the batch, and an angle.
Place = tuple[int, Incidence]


@dataclass(frozen=True, eq=False)
class KeptResult:
    """What is kept of a result: `s` is (frequency, 4, 4)."""

    path: Path
    rows: list[int]
    header: Header
    incidence: Incidence
    frequency_hz: NDArray[np.float64]
    s: NDArray[np.complex64]

    @property
    def has_tm(self) -> bool:
        return bool(np.isfinite(self.s[:, 2:]).any() or np.isfinite(self.s[..., 2:]).any())

    def overlaps(self, frequency_hz: NDArray[np.float64], s: NDArray[np.complex64]) -> bool:
        """Whether both give one entry in one range. Two bands may share the point between them."""
        ports = s.shape[-1]
        shared = np.isfinite(s) & np.isfinite(self.s[:, :ports, :ports]).any(axis=0)
        if not len(theirs := frequency_hz[shared.any(axis=(1, 2))]):
            return False
        ours = self.frequency_hz
        width = min(ours[-1], theirs[-1]) - max(ours[0], theirs[0])
        tolerance = 1e-7 * ours[-1]
        return bool(width > (tolerance if min(len(ours), len(theirs)) > 1 else -tolerance))


def by_place(sweeps: list[KeptResult]) -> dict[Place, list[KeptResult]]:
    found = defaultdict(list)
    for sweep in sweeps:
        for row in sweep.rows:
            found[row, sweep.incidence].append(sweep)
    return found


@dataclass(frozen=True, eq=False)
class _Overlay:
    """New sweeps over earlier curves. In the `replaced` places those are cleared first."""

    setup: Setup
    shape: tuple[int, ...]
    earlier: Column | None
    sweeps_of: Mapping[int, list[KeptResult]]
    replaced: set[Place]

    def __getitem__(self, rows: Rows) -> NDArray[np.complex64]:
        numbers = row_numbers(rows, self.shape[0]).tolist()
        s = blank((len(numbers), *self.shape[1:])) if self.earlier is None else self.earlier[rows]
        for index, row in enumerate(numbers):
            sweeps = self.sweeps_of.get(row, [])
            angles = [self.setup.incidences.index(sweep.incidence) for sweep in sweeps]
            for sweep, angle in zip(sweeps, angles, strict=True):
                if (row, sweep.incidence) in self.replaced:
                    s[index, angle] = blank(())
            for sweep, angle in zip(sweeps, angles, strict=True):
                at = places(sweep.frequency_hz, self.setup.sweep_hz)
                new = sweep.s[:, : self.shape[-1], : self.shape[-1]].copy()
                if self.setup.stack.ground:
                    new[:, 1::2] = new[:, :, 1::2] = 0
                s[index, angle, at] = np.where(np.isnan(new), s[index, angle, at], new)
        return s


def laid_over(
    earlier: Curves | None, sweeps: list[KeptResult], setups: Setups, count: int
) -> tuple[Curves, int, int]:
    """The curves, how many designs had results that are replaced, and how many still have none."""
    setup = setups.shared
    ports = 4 if any(sweep.has_tm for sweep in sweeps) else earlier.ports if earlier else 2
    sweeps_of: dict[int, list[KeptResult]] = defaultdict(list)
    for (row, _), found in by_place(sweeps).items():
        sweeps_of[row] += found
    has_results = np.zeros(count, bool)
    has_results[list(sweeps_of)] = True
    replaced: set[Place] = set()
    if earlier:
        step = _VALUES_AT_ONCE // math.prod(earlier.s.shape[1:]) + 1
        for start in range(0, count, step):
            s = earlier.s[start : start + step]
            has_results[start : start + step] |= np.isfinite(s).any(axis=(1, 2, 3, 4))
            for row in sweeps_of.keys() & range(start, start + len(s)):
                angles = _replaced_angles(s[row - start], earlier.setups.shared, sweeps_of[row])
                replaced.update((row, incidence) for incidence in angles)
    shape = (count, len(setup.incidences), len(setup.frequency_hz), ports, ports)
    on_grid = earlier.on_grid_of(setup, ports) if earlier else None
    curves = Curves(_Overlay(setup, shape, on_grid, sweeps_of, replaced), setups, Origin.ATTACHED)
    return curves, len({row for row, _ in replaced}), int(np.sum(~has_results))


def _replaced_angles(
    s: NDArray[np.complex64], setup: Setup, sweeps: list[KeptResult]
) -> set[Incidence]:
    """Of a design's earlier `s`, (angle, frequency, out, in). Another band or entry only adds."""
    if setup.stack.ground:
        # The zeros behind a ground plane are nobody's result.
        s = s.copy()
        s[..., 1::2, :] = s[..., 1::2] = np.nan
    return {
        sweep.incidence
        for sweep in sweeps
        if sweep.incidence in setup.incidences
        and sweep.overlaps(setup.sweep_hz, s[setup.incidences.index(sweep.incidence)])
    }
