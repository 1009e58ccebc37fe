"""What a surface must do in each band, and by how much a response does it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput, check_range
from eesgen.records.stack import Stack
from eesgen.units import format_frequency, parse_band

Reals = NDArray[np.floating]

MAX_BANDS = 8
LEAST_DB, MOST_DB = 0.01, 80

_LEVEL = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*dB\s*", re.IGNORECASE)
_LEAST_POWER = 1e-20


class Kind(NamedTuple):
    """Which outgoing power a band limits, and whether it must be weak or strong."""

    transmitted: bool
    reflected: bool
    weak: bool
    example: str


KINDS: Mapping[str, Kind] = {
    "stop": Kind(True, False, weak=True, example="27.5-28.5GHz:20dB"),
    "pass": Kind(True, False, weak=False, example="37-40GHz:1.5dB"),
    "reflect": Kind(False, True, weak=False, example="27-29GHz:1dB"),
    "absorb": Kind(True, True, weak=True, example="9-11GHz:10dB"),
}


@dataclass(frozen=True)
class Band:
    kind: str
    lowest_hz: float
    highest_hz: float
    limit_db: float

    @classmethod
    def parse(cls, kind: str, text: str) -> "Band":
        """From `27.5-28.5GHz:20dB`, or `28GHz:20dB` for one frequency."""
        band, _, level = str(text).rpartition(":")
        match = _LEVEL.fullmatch(level)
        if not band or match is None:
            raise BadInput(
                f"--{kind} '{text}' needs a band and a level in dB, like {KINDS[kind].example}."
            )
        check_range(f"The loss in dB of --{kind} {text}", float(match[1]), LEAST_DB, MOST_DB)
        return cls(kind, *parse_band(band, f"{kind} band"), float(match[1]))

    def __str__(self) -> str:
        edges = dict.fromkeys(map(format_frequency, (self.lowest_hz, self.highest_hz)))
        return f"--{self.kind} {'-'.join(edges).replace(' ', '')}:{self.limit_db:g}dB"

    def holds(self, frequency_hz: Reals | float) -> NDArray[np.bool_]:
        return np.asarray((self.lowest_hz <= frequency_hz) & (frequency_hz <= self.highest_hz))

    def points(self, step_hz: float) -> NDArray[np.float64]:
        """Both edges, and evenly between them at no more than this step."""
        count = math.ceil((self.highest_hz - self.lowest_hz) / step_hz) + 1
        return np.linspace(self.lowest_hz, self.highest_hz, count)

    def margin_db(self, transmitted: Reals, reflected: Reals) -> Reals:
        """For shares of the incident power; negative where the limit is missed."""
        kind = KINDS[self.kind]
        power = kind.transmitted * transmitted + kind.reflected * reflected
        excess_db = -10 * np.log10(np.maximum(power, _LEAST_POWER)) - self.limit_db
        return np.asarray(excess_db if kind.weak else -excess_db)

    def worst_margin_db(self, s: NDArray[np.complexfloating]) -> Reals:
        """(frequency, out, in) -> (frequency,): the worse of TE and TM, lit from the front.

        In its mirror planes a symmetric cell converts neither polarisation into the other.
        """
        fronts = np.arange(0, s.shape[-1], 2)
        transmitted, reflected = (abs(s[:, out, fronts]) ** 2 for out in (fronts + 1, fronts))
        return np.asarray(self.margin_db(transmitted, reflected).min(axis=1))


@dataclass(frozen=True)
class Spec:
    """Bands that don't contradict each other."""

    bands: tuple[Band, ...]

    def __post_init__(self) -> None:
        if not self.bands:
            raise BadInput("Give at least one band, like --stop 27.5-28.5GHz:20dB.")
        check_range("The number of bands", len(self.bands), 1, MAX_BANDS)
        # Wherever bands overlap, one of them begins.
        for frequency_hz in (band.lowest_hz for band in self.bands):
            overlapping = [band for band in self.bands if band.holds(frequency_hz)]
            if not _conserves_power(overlapping):
                raise BadInput(
                    f"{' and '.join(map(str, overlapping))} contradict each other at "
                    f"{format_frequency(frequency_hz)}. Leave room between the bands."
                )

    @property
    def lowest_hz(self) -> float:
        return min(band.lowest_hz for band in self.bands)

    @property
    def highest_hz(self) -> float:
        return max(band.highest_hz for band in self.bands)

    def check_stack(self, stack: Stack) -> None:
        """Refuse what no pattern on this stack could change."""
        kinds = {band.kind for band in self.bands}
        if stack.ground and ("pass" in kinds or kinds == {"stop"}):
            raise BadInput(
                "Nothing passes a ground plane, whatever the pattern. "
                "Drop --ground, or ask for --reflect or --absorb."
            )
        lossy = stack.sheet_resistance_ohm or any(layer.loss_tangent for layer in stack.layers)
        if "absorb" in kinds and not lossy:
            raise BadInput(
                "A lossless stack can't absorb. Add --sheet-resistance or a lossy layer."
            )


def _conserves_power(bands: Sequence[Band]) -> bool:
    def shares(kind: str) -> list[float]:
        return [10 ** (-band.limit_db / 10) for band in bands if band.kind == kind]

    transmitted, reflected = max(shares("pass"), default=0), max(shares("reflect"), default=0)
    return transmitted <= min(shares("stop"), default=1) and transmitted + reflected <= min(
        shares("absorb"), default=1
    )
