"""What "met" means, and how each design stands against it."""

from msgspec import field

from eesgen.record import Record
from eesgen.records.process import Manufacture, Tolerances
from eesgen.records.reports import Summary
from eesgen.records.spec import Requirement, Spec


class CheckedAngle(Record, frozen=True):
    theta_deg: float
    phi_deg: float
    accuracy: str


class Criteria(Record, frozen=True, omit_defaults=True):
    """The requirements hold up to `max_theta_deg`, at the worst of the tolerances.

    A `process` of None marks a verdict of release 0.2, in which the tolerances didn't count.
    """

    requirements: tuple[Requirement, ...] = field(name="bands")
    max_theta_deg: float
    checked_at: tuple[CheckedAngle, ...]
    manufacture: Manufacture
    tolerances: Tolerances = field(name="tolerances_percent")
    process: str | None = None

    @property
    def spec(self) -> Spec:
        return Spec(self.requirements)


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
    the worst at normal incidence, where each tolerance alone has the `costs_db`. A stack's worst
    margins have paid the `registration_costs_db`. A design that misses
    would, by an estimate, be met at any `better_period_m`.
    """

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
