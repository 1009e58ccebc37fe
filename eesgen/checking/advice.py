"""Sentences beside a verdict: what binds, what would help, and whether no pattern is needed."""

import math
from dataclasses import replace

import numpy as np

from eesgen.cells.raster import Design, Raster
from eesgen.checking.judgement import judge
from eesgen.checking.variations import in_words, variations
from eesgen.errors import EesgenError
from eesgen.records.quantities import MOST_AXIAL_RATIO_DB
from eesgen.records.requirement import DEGREES_PER_DB, IN_AXIAL_RATIO, MOST_DB
from eesgen.records.setup import Setup
from eesgen.records.spec import Requirement, View
from eesgen.records.stack import Incidence, Stack
from eesgen.records.verdict import Criteria, Margins
from eesgen.solver.layers import SPEED_OF_LIGHT_M_S
from eesgen.solver.solve import solve_designs
from eesgen.units import format_frequency, format_length


def trivial_answers(setup: Setup, criteria: Criteria) -> list[str]:
    """Says so if no pattern at all is needed. The period is short, as it is of no account."""
    if criteria.highest_symmetry(setup.stack) != "square" or criteria.spec.states > 1:
        return []
    wavelength_m = SPEED_OF_LIGHT_M_S / criteria.spec.highest_hz
    plain = replace(setup, period_m=0.3 * wavelength_m / setup.stack.highest_index, period_y_m=0.0)
    unetched = criteria.replace(
        tolerances=criteria.tolerances.replace(etch_m=0.0, registration_m=0.0)
    )
    remarks = []
    for pixel, what in enumerate(
        ("The bare stack, with no metal,", "Solid metal, with no pattern,")
    ):
        sheets = (Raster(np.full((4, 4), pixel, np.uint8)),) * len(setup.stack.sheets)
        if not _holds_nominally(sheets, plain, criteria):
            continue
        margins = judge(sheets, plain, unetched)
        if margins.is_met:
            remarks.append(f"{what} meets this spec by {min(margins.band_margins_db):.2f} dB.")
    return remarks


def _holds_nominally(design: Design, setup: Setup, criteria: Criteria) -> bool:
    """At the bands' edges and the least angle. It is one small solve, where a verdict is dozens."""
    setup = setup.at(criteria.first_incidence).stating(
        frequency_hz=np.unique(criteria.spec.edges_hz), accuracy="standard"
    )
    try:
        s = solve_designs([design], setup).s[0]
    except EesgenError:
        return False
    return all(
        each.margin_db(s[each.covers(setup.sweep_hz)], View.of(setup)).min() >= 0
        for each in criteria.requirements
    )


def advice(label: str, margins: Margins, stack: Stack, criteria: Criteria) -> list[str]:
    """For a design that misses: what binds, and what would help."""
    sentences = [f"{label}: {fault}" for fault in margins.faults]
    is_stuck = False
    for number, requirement in enumerate(criteria.requirements):
        if margins.worst_cases and (margin_db := margins.band_margins_db[number]) < 0:
            case = margins.worst_cases[number]
            angle = Incidence(case.theta_deg, case.phi_deg)
            is_plain = case.polarisation == "TE" and not case.theta_deg
            lit = f"{angle}," if is_plain else f"{angle}, {case.polarisation},"
            missed = margin_in_words(requirement, -margin_db)
            who = "The set" if requirement.is_of_set else label
            where = (
                f"{who} misses {requirement} by {missed} at "
                f"{format_frequency(case.frequency_hz)}, {lit} with "
                f"{in_words(stack, criteria.tolerances, case.deviations)}."
            )
            remedies = _remedies(number, margins, stack, criteria)
            is_stuck |= not remedies
            if level := _level_met(requirement, margin_db, case.polarisation):
                remedies.append(f"As it is, it would meet {level} there.")
            sentences.append(" ".join([where, *remedies]))
    label = "The set" if criteria.spec.states > 1 else label
    if is_stuck:
        sentences.append(
            f"{label} needs another pattern or period: no tighter tolerance or smaller angle is "
            "enough alone."
        )
    if margins.better_period_m:
        sentences.append(
            f"{label} may be met with --period {format_length(margins.better_period_m)}."
        )
    return sentences


def _remedies(number: int, margins: Margins, stack: Stack, criteria: Criteria) -> list[str]:
    assert margins.nominal_margins_db and margins.normal_margins_db and margins.costs_db
    requirement, remedies = criteria.requirements[number], []
    if (nominal_db := margins.nominal_margins_db[number]) >= 0:
        varied = variations(stack, criteria.tolerances)
        costs = [(margins.costs_db[number][v.name], v.name, v.tolerance, v.option) for v in varied]
        if margins.registration_costs_db:
            size = format_length(criteria.tolerances.registration_m)
            cost_db = margins.registration_costs_db[number]
            costs.append((cost_db, "registration", size, "--registration-tolerance"))
        _, name, size, option = max(costs)
        remedies.append(
            f"With no tolerances it holds by {margin_in_words(requirement, nominal_db)}; the "
            f"{name} (±{size}) costs most, so tighten {option}."
        )
    least_deg = criteria.min_theta_deg
    least = f"theta {least_deg:g} deg" if least_deg else "normal incidence"
    if (normal_db := margins.normal_margins_db[number]) >= 0:
        remedies.append(
            f"At {least} it holds by {margin_in_words(requirement, normal_db)}, so "
            f"{'narrow --theta' if least_deg else 'lower --max-theta'} or shorten the period."
        )
    return remedies


def _level_met(requirement: Requirement, margin_db: float, part: str) -> str | None:
    """Rounded to the side on which it would be met."""
    if requirement.is_of_phase:
        within_deg = math.ceil(requirement.within_deg - DEGREES_PER_DB * margin_db)
        return f"±{within_deg} deg" if within_deg <= requirement.most_within_deg else None
    if part.endswith(IN_AXIAL_RATIO):
        ratio_db = math.ceil(10 * (requirement.axial_ratio_db - margin_db)) / 10
        return f"an axial ratio of {ratio_db:g} dB" if ratio_db <= MOST_AXIAL_RATIO_DB else None
    sign = -1 if requirement.quantity.is_upper_bound else 1
    level_db = sign * math.ceil(10 * (sign * requirement.limit_db - margin_db)) / 10
    return f"a level of {level_db:g} dB" if 0 < level_db <= MOST_DB else None


def margin_in_words(requirement: Requirement, margin_db: float) -> str:
    """In the requirement's own unit."""
    if requirement.is_of_phase:
        return f"{DEGREES_PER_DB * margin_db:.1f} deg"
    return f"{margin_db:.2f} dB"
