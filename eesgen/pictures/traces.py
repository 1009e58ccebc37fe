"""One design's S-parameters at one angle, in the order in which they are drawn."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.curves import Curves
from eesgen.records.polarisation import circular
from eesgen.records.setup import Setup
from eesgen.records.spec import Requirement
from eesgen.records.stack import Incidence

Reals = NDArray[np.floating]
Waves = NDArray[np.complexfloating]

# More gaps than this are those of an uneven sweep, and not between bands.
_MOST_BANDS = 16


@dataclass(frozen=True, eq=False)
class Trace:
    """`s` and `magnitude` are (frequency, out, in) and NaN where unknown; frequencies rise.

    `source` names a trace that is laid over a design's own. `is_resonance` marks the points that
    were solved between those of the sweep.
    """

    frequency_hz: Reals
    s: Waves
    magnitude: Reals
    incidence: Incidence
    is_resonance: NDArray[np.bool_]
    source: str = ""

    @cached_property
    def bands_hz(self) -> list[tuple[float, float]]:
        sweep_hz = self.frequency_hz[~self.is_resonance]
        bands = Setup(frequency_hz=tuple(sweep_hz)).bands_hz
        return [
            (band[0], band[-1]) for band in (bands if len(bands) <= _MOST_BANDS else [sweep_hz])
        ]

    def circular(self) -> "Trace":
        """Between the circular ports. It is blank without both polarisations and their phase."""
        s = circular(self.s)
        return replace(self, s=s, magnitude=abs(s))

    def swept(self) -> "Trace":
        """Without the resonances, so at the points that all designs share."""
        kept = ~self.is_resonance
        arrays = self.frequency_hz[kept], self.s[kept], self.magnitude[kept]
        return Trace(*arrays, self.incidence, self.is_resonance[kept], self.source)

    def broken(self, values: Reals) -> tuple[Reals, Reals]:
        """GHz and these values, with NaN between the bands so that no line joins them."""
        starts = np.searchsorted(self.frequency_hz, [lowest for lowest, _ in self.bands_hz[1:]])
        return np.insert(self.frequency_hz / 1e9, starts, np.nan), np.insert(values, starts, np.nan)


def make_trace(
    frequency_hz: Reals,
    s: Waves,
    incidence: Incidence,
    *,
    magnitude: Reals | None = None,
    resonances: int = 0,
    source: str = "",
) -> Trace:
    """From points in any order, of which the last few may be resonances. Blank ones are dropped."""
    magnitude = abs(s) if magnitude is None else magnitude
    known = np.flatnonzero(np.isfinite(magnitude).any(axis=(1, 2)) & np.isfinite(frequency_hz))
    order = known[np.argsort(frequency_hz[known], kind="stable")]
    is_resonance = order >= len(frequency_hz) - resonances
    return Trace(frequency_hz[order], s[order], magnitude[order], incidence, is_resonance, source)


def traces_of(curves: Curves, row: int, source: str = "") -> list[Trace]:
    """One for each angle."""
    setup, one = curves.setups.shared, slice(row, row + 1)
    s = curves.s[one][0]
    frequency_hz = np.broadcast_to(setup.sweep_hz, s.shape[:2])
    if curves.resonances is not None:
        frequency_hz = np.hstack([frequency_hz, curves.resonances.frequency_hz[one][0]])
        s = np.concatenate([s, curves.resonances.s[one][0]], axis=1)
    added = s.shape[1] - len(setup.sweep_hz)
    return [
        make_trace(*points, resonances=added, source=source)
        for points in zip(frequency_hz, s, setup.incidences, strict=True)
    ]


def around(requirement: Requirement) -> tuple[float, float]:
    """Its band, with enough on either side to see where the curve is heading."""
    lowest_hz, highest_hz = requirement.lowest_hz, requirement.highest_hz
    beside_hz = max(0.25 * (highest_hz - lowest_hz), 0.025 * highest_hz)
    return max(lowest_hz - beside_hz, lowest_hz / 2), highest_hz + beside_hz


def decibels(magnitude: Reals) -> Reals:
    return np.asarray(20 * np.log10(np.maximum(magnitude, 1e-9)))
