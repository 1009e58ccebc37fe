"""What a surface must do in one band, and by how much a response does it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput, check_range, choose
from eesgen.record import Record
from eesgen.records import quantities
from eesgen.records.physics import band
from eesgen.records.quantities import HANDS, LINEAR, MOST_AXIAL_RATIO_DB, Parts, Reals, View, Waves
from eesgen.units import parse_band

LEAST_DB, MOST_DB = 0.01, 80
MAX_STATES = 16
DEGREES_PER_DB = 10
USUAL_CIRCULAR_LOSS_DB = 1.0
SLANT_INPUT = "slant"
IN_AXIAL_RATIO, IN_LOSS = ", in axial ratio", ", in loss"
TOO_HIGH, TOO_LOW = ", phase too high", ", phase too low"

_SIZE = r"\d+[.,]?\d*|\.\d+"
_SIGN = r"[+\-\N{MINUS SIGN}]?"
_EITHER_WAY = r"(?:\+/?[-\N{MINUS SIGN}]|±)"
_DEGREES = r"(?:deg(?:rees?)?|°)"


def _decibels(field: str) -> str:
    return rf"{_SIGN}(?P<{field}>{_SIZE})\s*dB"


@dataclass(frozen=True)
class Quantity:
    """`form` matches what is typed after the band, with a group for each field that it sets."""

    name: str
    example: str
    is_upper_bound: bool = False
    needs: str = "a level in dB"
    form: str = _decibels("limit_db")

    @property
    def fields(self) -> set[str]:
        return set(re.compile(self.form).groupindex)


QUANTITIES: Mapping[str, Quantity] = {
    "stop": Quantity("transmission", "27.5-28.5GHz:20dB", True),
    "pass": Quantity("transmission", "37-40GHz:1.5dB"),
    "reflect": Quantity("reflection", "27-29GHz:1dB"),
    "absorb": Quantity("reflection plus transmission", "9-11GHz:10dB", True),
    "match": Quantity("reflection", "9-11GHz:15dB", True),
    "convert": Quantity("conversion", "8-18GHz:0.5dB"),
    "circular": Quantity(
        "axial ratio",
        "20-30GHz:3dB or, with the loss, 20-30GHz:3dB:1dB",
        needs="an axial ratio in dB",
        form=rf"{_decibels('axial_ratio_db')}(?:\s*:\s*{_decibels('limit_db')})?",
    ),
    "phase": Quantity(
        "phase",
        "5.7-5.9GHz:0+-90deg",
        needs="a phase with its tolerance",
        form=rf"(?P<phase_deg>{_SIGN}(?:{_SIZE}))\s*{_DEGREES}?\s*{_EITHER_WAY}\s*"
        rf"(?P<within_deg>{_SIZE})\s*{_DEGREES}",
    ),
    "states": Quantity(
        "phase error",
        "27.5-28.5GHz:4:15deg",
        needs="the number of cells and a tolerance",
        form=rf"(?P<states>\d{{1,6}})\s*:\s*{_EITHER_WAY}?\s*(?P<within_deg>{_SIZE})\s*{_DEGREES}",
    ),
}

_ROWS = {"stop": quantities.BACK, "match": quantities.FRONT, "absorb": quantities.BOTH}
_LIMITS = ("limit_db", "axial_ratio_db", "phase_deg", "states", "within_deg")


class Requirement(Record, frozen=True, omit_defaults=True):
    """It holds over the whole band, and with no `polarisation` for every one.

    A power keeps to one side of −`limit_db`. A phase keeps `within_deg` of `phase_deg`, or of the
    even steps of so many `states`.
    """

    kind: str
    lowest_hz: float
    highest_hz: float
    limit_db: float = 0
    polarisation: str | None = None
    axial_ratio_db: float = 0
    phase_deg: float = 0
    within_deg: float = 0
    states: int = 0

    def __post_init__(self) -> None:
        if self.kind not in QUANTITIES:
            raise BadInput(f"Unknown requirement {self.kind!r}. Choose from: {list(QUANTITIES)}.")
        band((self.lowest_hz, self.highest_hz), f"{self.kind} band")
        if self.polarisation not in (None, *LINEAR, *HANDS):
            raise BadInput(
                f"Unknown polarisation {self.polarisation!r}. Choose from: TE, TM, RHCP, LHCP."
            )
        if self.kind == "convert" and self.polarisation in HANDS:
            raise BadInput(
                "--convert turns a linear wave, so it can't end in a hand. For a mirror that keeps "
                f"the hand, ask for --reflect with :{self.polarisation}."
            )
        fields = self.quantity.fields
        for name in _LIMITS:
            if name in fields:
                check_range(*self._range_of(name))
            elif getattr(self, name):
                raise BadInput(f"A requirement of the kind {self.kind!r} takes no {name}.")

    def _range_of(self, name: str) -> tuple[str, float, float, float]:
        what, least, most = {
            "limit_db": ("The loss in dB", LEAST_DB, MOST_DB),
            "axial_ratio_db": ("The axial ratio in dB", LEAST_DB, MOST_AXIAL_RATIO_DB),
            "phase_deg": ("The phase in degrees", -360, 360),
            "within_deg": ("The tolerance in degrees", 0.1, self.most_within_deg),
            "states": ("The number of cells", 2, MAX_STATES),
        }[name]
        return f"{what} of --{self.kind}", getattr(self, name), least, most

    @classmethod
    def from_text(cls, kind: str, text: str) -> Self:
        """From `27.5-28.5GHz:20dB`, `28GHz:-20dB:TE` for one frequency, and so on."""
        kind = choose("requirement", kind, QUANTITIES)
        quantity = QUANTITIES[kind]
        edges, _, limits = text.partition(":")
        ending = r"(?:\s*:\s*(?P<polarisation>[a-z]+))?"
        match = re.fullmatch(quantity.form + ending, limits.strip(), re.IGNORECASE)
        if not edges or match is None:
            raise BadInput(
                f"--{kind} '{text}' needs a band and {quantity.needs}, like {quantity.example}."
            )
        typed = {name: value for name, value in match.groupdict().items() if value}
        given: dict[str, Any] = {"limit_db": USUAL_CIRCULAR_LOSS_DB} if kind == "circular" else {}
        for name, value in typed.items():
            if name == "polarisation":
                given[name] = choose(name, value, (*LINEAR, *HANDS))
            else:
                plain = value.replace(",", ".").replace("\N{MINUS SIGN}", "-")
                given[name] = int(plain) if name == "states" else float(plain)
        return cls(kind, *parse_band(edges, f"{kind} band"), **given)

    def __str__(self) -> str:
        return f"--{self.kind} {self.typed}"

    @property
    def typed(self) -> str:
        """As on the command line, to every digit."""
        edges = dict.fromkeys(f"{hz / 1e9:.12g}" for hz in (self.lowest_hz, self.highest_hz))
        limits = {
            "circular": f"{self.axial_ratio_db:.12g}dB:{self.limit_db:.12g}dB",
            "phase": f"{self.phase_deg:.12g}+-{self.within_deg:.12g}deg",
            "states": f"{self.states}:{self.within_deg:.12g}deg",
        }.get(self.kind, f"{self.limit_db:.12g}dB")
        return ":".join(filter(None, [f"{'-'.join(edges)}GHz", limits, self.polarisation]))

    @property
    def quantity(self) -> Quantity:
        return QUANTITIES[self.kind]

    @property
    def is_of_set(self) -> bool:
        """Whether it is of several designs together, whose S has the state as its first axis."""
        return self.kind == "states"

    @property
    def is_of_phase(self) -> bool:
        return self.kind in ("phase", "states")

    @property
    def most_within_deg(self) -> float:
        """Beyond half a step, two states could change places."""
        return min(180 / self.states, 45) if self.states else 179

    @property
    def needs_view(self) -> bool:
        """Whether it is of "the wave": reflected over a ground plane, and else transmitted."""
        return self.is_of_phase or self.turns

    @property
    def turns(self) -> bool:
        """Whether the wave must come out in another polarisation."""
        return self.kind in ("convert", "circular")

    @property
    def input(self) -> str | None:
        """The incident polarisation to which it applies, or None for all."""
        return SLANT_INPUT if self.turns and self.polarisation not in LINEAR else self.polarisation

    @property
    def long_axis_share(self) -> float:
        """The most of a wave's power that is in one linear polarisation, at this axial ratio."""
        return float(1 / (1 + 10 ** (-self.axial_ratio_db / 10)))

    def covers(self, frequency_hz: Reals | float) -> NDArray[np.bool_]:
        return np.asarray((self.lowest_hz <= frequency_hz) & (frequency_hz <= self.highest_hz))

    def points(self, step_hz: float) -> NDArray[np.float64]:
        """Both edges, and evenly between them at no more than this step."""
        count = math.ceil((self.highest_hz - self.lowest_hz) / step_hz) + 1
        return np.linspace(self.lowest_hz, self.highest_hz, count)

    def margins_db(self, s: Waves, view: View | None = None) -> Reals:
        """(..., part); negative where the limit is missed. Each part is finite."""
        return np.moveaxis(np.array([margin for _, margin in self.parts(s, view)]), 0, -1)

    def margin_db(self, s: Waves, view: View | None = None) -> Reals:
        """(...): that of the worst part."""
        return np.asarray(reduce(np.minimum, (margin for _, margin in self.parts(s, view))))

    def parts(self, s: Waves, view: View | None = None) -> Parts:
        """The margins in dB by name: of each polarisation, side of a window or pair of states."""
        if view is None and self.needs_view:
            raise BadInput(f"The margin of {self} needs a view, like View.of(setup).")
        view = view or View()
        if self.is_of_phase:
            errors = self.errors_deg(s, view)
            sides = cycle([""] if self.is_of_set else [TOO_HIGH, TOO_LOW])
            return [
                (name + side, (self.within_deg - error) / DEGREES_PER_DB)
                for (name, error), side in zip(errors, sides, strict=False)
            ]
        if self.kind != "circular":
            return self._margins_of(self.powers(s, view))
        ratios, powers = quantities.circular_waves(s, view, self.polarisation)
        return [
            *((name + IN_AXIAL_RATIO, self.axial_ratio_db - db) for name, db in ratios),
            *((name + IN_LOSS, margin) for name, margin in self._margins_of(powers)),
        ]

    def powers(self, s: Waves, view: View) -> Parts:
        """The shares of the incident power to which `limit_db` applies."""
        if self.kind in _ROWS:
            return quantities.all_power(s, _ROWS[self.kind], self.polarisation)
        if self.kind == "convert":
            return quantities.cross_polar_power(s, view, self.polarisation)
        if self.kind == "circular":
            return quantities.circular_waves(s, view, self.polarisation)[1]
        return quantities.co_polar_power(s, self.kind == "reflect", self.polarisation)

    def errors_deg(self, s: Waves, view: View) -> Parts:
        """The errors of phase to which `within_deg` applies."""
        if not self.is_of_set:
            return quantities.phase_errors_deg(s, view, self.polarisation, self.phase_deg)
        if s.ndim < 3 or len(s) != self.states:
            raise BadInput(f"{self} takes S as ({self.states}, ..., out, in), not {s.shape}.")
        return quantities.state_errors_deg(s, view, self.polarisation)

    def _margins_of(self, powers: Parts) -> Parts:
        sign = -1 if self.quantity.is_upper_bound else 1
        return [(name, sign * (quantities.decibels(p) + self.limit_db)) for name, p in powers]
