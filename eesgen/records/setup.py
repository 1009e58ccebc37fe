"""All that a design's curves depend on, beside its pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import corner_rule
from eesgen.errors import BadInput, check_range, choose, counted
from eesgen.record import to_json
from eesgen.records.stack import NORMAL, Incidence, Stack
from eesgen.units import format_frequency, format_length

ACCURACIES = ("standard", "fine")
MAX_FREQUENCIES = 20_001
MAX_INCIDENCES = 1000

# A step of the sweep this many times those beside it lies between two bands.
_GAP_RATIO = 4


@dataclass(frozen=True)
class Setup:
    """In SI units. A period of 0 is unknown or differs by design, and no frequencies are unknown.

    `period_y_m` is the period along y where that differs from `period_m`, and else 0.
    `unstated` names those of the stack, incidences and corners that are only defaults.
    """

    stack: Stack = field(default_factory=Stack)
    period_m: float = 0.0
    frequency_hz: tuple[float, ...] = field(default=(), repr=False)
    incidences: tuple[Incidence, ...] = (NORMAL,)
    corners: str = "open"
    accuracy: str = "standard"
    period_y_m: float = 0.0
    unstated: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    def __post_init__(self) -> None:
        """Frequencies may come as any array, and one incidence as itself."""
        several = isinstance(self.incidences, list | tuple)
        tidied = {
            "frequency_hz": _frequencies(self.frequency_hz),
            "incidences": tuple(self.incidences) if several else (self.incidences,),
            "corners": corner_rule(self.corners),
            "accuracy": choose("accuracy", self.accuracy, ACCURACIES),
            "period_y_m": 0.0 if self.period_y_m == self.period_m else self.period_y_m,
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        if not isinstance(self.stack, Stack):
            raise BadInput(f"A setup's stack is a Stack, not {self.stack!r}.")
        if not all(isinstance(incidence, Incidence) for incidence in self.incidences):
            raise BadInput("A setup's incidences are records like Incidence(theta_deg=30).")
        check_range("The period in metres", self.period_m, 0, 100)
        check_range("The period along y in metres", self.period_y_m, 0, 100)
        check_range("The number of angles", len(self.incidences), 1, MAX_INCIDENCES)

    @property
    def lattice_m(self) -> tuple[float, float]:
        """The periods along x and y."""
        return self.period_m, self.period_y_m or self.period_m

    @cached_property
    def sweep_hz(self) -> NDArray[np.float64]:
        """The frequencies as an array."""
        return np.array(self.frequency_hz)

    @property
    def bands_hz(self) -> list[NDArray[np.float64]]:
        """The frequencies in rising order, split at the gaps between bands."""
        rising = np.unique(self.sweep_hz)
        steps = np.pad(np.diff(rising), 1)
        beside = np.maximum(steps[:-2], steps[2:])
        is_gap = (steps[1:-1] > _GAP_RATIO * beside) & (beside > 0)
        return np.split(rising, np.flatnonzero(is_gap) + 1) if len(rising) else []

    @property
    def incidence(self) -> Incidence:
        """The first; often the only one."""
        return self.incidences[0]

    def stating(self, **settings: Any) -> "Setup":
        """With those of these settings that aren't None."""
        given = {name: value for name, value in settings.items() if value is not None}
        return replace(self, **given, unstated=self.unstated.difference(given)) if given else self

    def states(self, name: str) -> bool:
        return name not in self.unstated and bool(getattr(self, name))

    def at(self, incidence: Incidence) -> "Setup":
        return replace(self, incidences=(incidence,))

    def in_words(self) -> dict[str, str]:
        """Each setting by name, for summaries and messages."""
        edges = (dict.fromkeys(map(format_frequency, band[[0, -1]])) for band in self.bands_hz)
        period = format_lattice(self.lattice_m) if self.period_m else "by design, or unknown"
        points = counted(len(self.frequency_hz), "point")
        return {
            "stack": str(self.stack),
            "period_m": f"period {period}",
            "frequency_hz": ", ".join([points, *map(" to ".join, edges)]),
            "incidences": _angles_in_words(self.incidences),
            "corners": f"corners {self.corners}",
            "accuracy": f"{self.accuracy} accuracy",
        }

    def to_json(self) -> dict[str, Any]:
        """Every setting, to tell whether a run has changed."""
        settings = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        return dict(to_json(settings | {"stack": self.stack.to_dict()}))

    def differences(self, other: "Setup") -> dict[str, tuple[str, str]]:
        """The settings that differ, with this one's and the other's in words."""
        ours, theirs = self.in_words(), other.in_words()
        return {
            name: (ours[name], theirs[name])
            for name in ours
            if getattr(self, name) != getattr(other, name)
            or (name == "period_m" and self.period_y_m != other.period_y_m)
        }

    def conflicts(self, other: "Setup") -> dict[str, tuple[str, str]]:
        """The differences in what both state of the surface and the incidence."""
        return {
            name: pair
            for name, pair in self.differences(other).items()
            if name not in ("frequency_hz", "accuracy") and self.states(name) and other.states(name)
        }


def format_lattice(lattice_m: tuple[float, float]) -> str:
    """Such as `4.5mm` or `10mm x 12mm`, which --period reads back."""
    return " x ".join(dict.fromkeys(map(format_length, lattice_m)))


def describe(differences: Mapping[str, tuple[str, str]]) -> str:
    """Such as `period 4mm against period 5mm`."""
    return "; ".join(f"{ours} against {theirs}" for ours, theirs in differences.values())


def _frequencies(given: object) -> tuple[float, ...]:
    array = np.atleast_1d(np.asarray(given, object if isinstance(given, str) else None))
    if array.ndim != 1 or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise BadInput("A setup's frequencies are a list of numbers, in hertz.")
    return tuple(array.astype(float).tolist())


def _angles_in_words(incidences: tuple[Incidence, ...]) -> str:
    if len(incidences) == 1:
        return str(incidences[0])

    def listed(angles: list[float]) -> str:
        distinct = [f"{angle:g}" for angle in dict.fromkeys(angles)]
        return ", ".join(distinct) if len(distinct) < 5 else f"{min(angles):g} to {max(angles):g}"

    thetas, phis = [i.theta_deg for i in incidences], [i.phi_deg for i in incidences]
    return f"{len(incidences)} angles (theta {listed(thetas)} deg; phi {listed(phis)} deg)"


NOTHING_STATED = Setup(unstated=frozenset({"stack", "incidences", "corners"}))
