"""What "met" means, and how each design stands against it."""

import math
from enum import StrEnum
from typing import ClassVar

import numpy as np
from msgspec import field

from eesgen.cells.space import SYMMETRIES
from eesgen.errors import BadInput, choose
from eesgen.record import Record
from eesgen.records.process import Manufacture, Tolerances
from eesgen.records.quantities import HANDS, LINEAR
from eesgen.records.reports import Summary
from eesgen.records.spec import Requirement, Spec
from eesgen.records.stack import NORMAL, Incidence, Stack

THETA_STEP_DEG = 10

# Every 45° of the range that a design's symmetry doesn't repeat. "mirror x" is x → −x alone.
_PLANES_DEG = {
    "square": (0, 45),
    "mirrors": (0, 45, 90),
    "mirror x": (0, 45, 90, -45, -90),
    "mirror y": (0, 45, 90, 135, 180),
    "none": (0, 45, 90, 135, 180, 225, 270, 315),
}


class Status(StrEnum):
    """How a design stands. A verdict is void for anything but what was checked."""

    MET = "met"
    MISSED = "missed"
    VOID = "void"
    UNCHECKED = "not checked"

    @classmethod
    def of(cls, margin_db: float, faults: list[str]) -> "Status":
        """From its worst margin, which is NaN if it has none, and the rules that it breaks."""
        if faults or margin_db < 0:
            return cls.MISSED
        return cls.UNCHECKED if math.isnan(margin_db) else cls.MET

    @property
    def word(self) -> str:
        """A miss stands out."""
        return self.upper() if self is Status.MISSED else self.value


class CheckedAngle(Record, frozen=True):
    theta_deg: float
    phi_deg: float
    accuracy: str


class Criteria(Record, frozen=True, omit_defaults=True):
    """The requirements hold from `min_theta_deg` to `max_theta_deg`, at the worst tolerances.

    They hold in every plane of incidence, or in the `planes_deg` if there are any.
    A `process` of None marks a verdict of release 0.2, in which the tolerances didn't count.
    """

    requirements: tuple[Requirement, ...] = field(name="bands")
    max_theta_deg: float
    checked_at: tuple[CheckedAngle, ...]
    manufacture: Manufacture
    tolerances: Tolerances = field(name="tolerances_percent")
    process: str | None = None
    # The whole number: only the default object itself is left out of a file.
    min_theta_deg: float = 0
    planes_deg: tuple[float, ...] = ()

    @property
    def spec(self) -> Spec:
        return Spec(self.requirements)

    @property
    def first_incidence(self) -> Incidence:
        """The least steep: the normal, unless the surface is never lit from there."""
        return Incidence(float(self.min_theta_deg), self.planes_deg[0] if self.planes_deg else 0.0)

    @property
    def angles_in_words(self) -> str:
        """Such as `at any angle up to 10 deg`."""
        least, most = self.min_theta_deg, self.max_theta_deg
        if least == most:
            words = f"at theta {most:g} deg" if most else "at normal incidence"
        else:
            words = f"at any angle {f'from {least:g}' if least else 'up'} to {most:g} deg"
        planes = ", ".join(f"{phi:g}" for phi in self.planes_deg)
        return f"{words} with phi {planes} deg" if planes else words

    def holds_at(self, requirement: Requirement, incidence: Incidence, is_square: bool) -> bool:
        """Whether the requirement is asked in this plane of incidence."""
        planes_deg = self.planes_for("square" if is_square else "none", requirement)
        is_bound = self.planes_deg or (requirement.polarisation in LINEAR and not is_square)
        return not is_bound or incidence.phi_deg in planes_deg

    def planes_for(self, symmetry: str, requirement: Requirement | None = None) -> list[float]:
        """The planes φ in which this requirement, or any, is checked on a design of this symmetry.

        On a cell that isn't square, TE and TM name directions of the field, and so go with φ = 0.
        A mirror swaps the two hands, so for a hand only the half turn saves planes.
        """
        if requirement is None:
            each = (self.planes_for(symmetry, one) for one in self.requirements)
            return list(dict.fromkeys(phi for planes in each for phi in planes))
        planes: tuple[float, ...] = _PLANES_DEG[symmetry]
        if requirement.polarisation in LINEAR and symmetry != "square":
            planes = (0,) if symmetry in ("mirrors", "mirror x") else (0, 180)
        elif requirement.polarisation in HANDS and symmetry != "square":
            planes = (0, 45, 90, 135) if symmetry == "mirrors" else _PLANES_DEG["none"]
        return list(map(float, self.planes_deg or planes))

    def incidences(self, symmetry: str, requirement: Requirement | None = None) -> list[Incidence]:
        """The least steep first, then even steps in each plane; the steepest come last."""
        steps = math.ceil((self.max_theta_deg - self.min_theta_deg) / THETA_STEP_DEG)
        thetas = np.linspace(self.min_theta_deg, self.max_theta_deg, steps + 1).tolist()
        planes = self.planes_for(symmetry, requirement)
        angles = [Incidence(theta, phi) for theta in thetas for phi in planes]
        return [each for each in angles if each.theta_deg or each == NORMAL or self.planes_deg]

    def highest_symmetry(self, stack: Stack) -> str:
        """Of square, mirrors and none: the first with which the spec may be met."""
        return next(each for each in SYMMETRIES if not self._beyond(each, stack))

    def check_symmetry(self, symmetry: str, stack: Stack) -> None:
        """Refuse one with which it can't be. Chosen planes may break any symmetry."""
        symmetry = choose("symmetry", symmetry, SYMMETRIES)
        is_broken = self.planes_deg and (self.min_theta_deg or 0 not in self.planes_deg)
        if not is_broken and (reason := self._beyond(symmetry, stack)):
            raise BadInput(
                f"No cell of --symmetry {symmetry} can meet this spec: {reason}. Give --symmetry "
                f"{self.highest_symmetry(stack)}, or leave it out."
            )

    def _beyond(self, symmetry: str, stack: Stack) -> str | None:
        return self.spec.beyond_symmetry(symmetry, stack.ground, normal=not self.min_theta_deg)


class WorstCase(Summary, frozen=True):
    """Where a requirement has its least margin.

    `deviations` has each tolerance that is off, by its name, as a share of it from −1 to 1.
    """

    frequency_hz: float
    theta_deg: float
    phi_deg: float
    polarisation: str
    deviations: dict[str, float]


class Margins(Summary, frozen=True):
    """One design's, in dB; the lists follow the requirements.

    `lobe_free_deg` is the angle up to which no grating lobe enters the spec, and `faults` are the
    rules of manufacture that the design breaks, or why it has no margins. `normal_margins_db` are
    the worst at the least angle, where each tolerance alone has the `costs_db`. A stack's worst
    margins have paid the `registration_costs_db`. A design that misses
    would, by an estimate, be met at any `better_period_m`.
    """

    BY_REQUIREMENT: ClassVar = (
        "band_margins_db",
        "nominal_margins_db",
        "worst_cases",
        "normal_margins_db",
        "costs_db",
        "registration_costs_db",
    )

    band_margins_db: list[float]
    tolerance_margin_db: float | None
    nominal_margins_db: list[float] | None = None
    worst_cases: list[WorstCase] | None = None
    lobe_free_deg: float | None = None
    faults: list[str] = []  # noqa: RUF012, as msgspec copies it
    normal_margins_db: list[float] | None = None
    costs_db: list[dict[str, float]] | None = None
    registration_costs_db: list[float] | None = None
    better_period_m: float | None = None

    @property
    def is_met(self) -> bool:
        return not self.faults and min(self.band_margins_db, default=-1) >= 0


class Outcome(Summary, frozen=True):
    """Of `design` or `check`. `designs` goes by name, so that it still fits a slice of the batch.

    `job` is the TOML that repeats the run. `plot`, `page` and `job_file` name the files beside the
    batch.
    """

    designs: dict[str, Margins]
    requested: int | None = None
    met: int | None = None
    solves: int | None = None
    checked: int | None = None
    plot: str | None = None
    page: str | None = None
    job: str | None = None
    job_file: str | None = None
    advice: list[str] = []  # noqa: RUF012, as msgspec copies it
