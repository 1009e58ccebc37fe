"""The periods among which a search may choose."""

from dataclasses import replace

from eesgen.checking.criteria import shown_setup
from eesgen.checking.sweeps import round_period
from eesgen.errors import BadInput
from eesgen.records.setup import Setup
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Criteria
from eesgen.solver.limits import check_band
from eesgen.solver.onsets import grating_lobe_hz
from eesgen.units import format_frequency, format_length

# The period stays clear of the grating lobe, near which the response changes abruptly.
_LONGEST_SHARE = 0.95


def longest_period_m(criteria: Criteria) -> float:
    """Unless the user says otherwise."""
    return round_period(_LONGEST_SHARE * _lobe_hz(1.0, criteria) / criteria.spec.highest_hz)


def check_periods(setup: Setup, criteria: Criteria, range_m: tuple[float, float]) -> None:
    """Refuse at once those that can't be solved, searched or made."""
    if setup.period_y_m:
        raise BadInput(
            "design searches square lattices. Give one --period; `eesgen check` judges others."
        )
    for period_m in range_m:
        check_band(shown_setup(replace(setup, period_m=period_m), criteria))
    longest_m = range_m[1]
    onset_hz = _lobe_hz(longest_m, criteria)
    for requirement in criteria.requirements:
        # The estimates that steer a search would take the lobes' power for gone.
        if requirement.quantity.is_upper_bound and requirement.highest_hz >= onset_hz:
            raise BadInput(
                f"With a period of {format_length(longest_m)} and --max-theta "
                f"{criteria.max_theta_deg:g}, grating lobes begin at {format_frequency(onset_hz)} "
                f"and carry power past {requirement}. Leave out --period, or keep it below "
                f"{format_length(longest_m * onset_hz / requirement.highest_hz)}."
            )
    if 2 * (least_m := finest_feature_m(setup, criteria)) > longest_m:
        raise BadInput(
            f"A line and a gap of {format_length(least_m)} don't fit in a period of "
            f"{format_length(longest_m)}. Lower --min-feature, or name another --process."
        )


def finest_feature_m(setup: Setup, criteria: Criteria) -> float:
    """What can be made, and what the etch would not take."""
    etch_m = max(abs(sheet.etch_m) for sheet in setup.stack.sheets) + criteria.tolerances.etch_m
    return max(criteria.manufacture.min_feature_m, 4 * etch_m)


def _lobe_hz(period_m: float, criteria: Criteria) -> float:
    return grating_lobe_hz(period_m, Incidence(criteria.max_theta_deg))
