"""The verdict on designs: their margins, the rules that they break, and what would help."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Verdict, design_keys
from eesgen.cells import measures
from eesgen.cells.raster import Design, Raster
from eesgen.checking.registration import registration_costs_db
from eesgen.checking.variations import in_words, variations
from eesgen.checking.worst_case import worst_margins
from eesgen.errors import BadInput, EesgenError
from eesgen.records.polarisation import phase_deg
from eesgen.records.quantities import MOST_AXIAL_RATIO_DB
from eesgen.records.requirement import DEGREES_PER_DB, IN_AXIAL_RATIO, MOST_DB
from eesgen.records.setup import Setup
from eesgen.records.spec import Requirement, View
from eesgen.records.stack import NORMAL, Incidence, Stack
from eesgen.records.verdict import Criteria, Margins, Outcome
from eesgen.solver.layers import SPEED_OF_LIGHT_M_S
from eesgen.solver.onsets import first_lobe_hz
from eesgen.solver.solve import solve_designs
from eesgen.units import format_frequency, format_length


def judge(design: Design, setup: Setup, criteria: Criteria, contacts: int = 0) -> Margins:
    """The design's period is in the `setup`. One that can't be solved has no margins.

    `contacts` are those that its pattern had before its corners were resolved.
    """
    return judge_set([design], setup, criteria, [contacts])[0]


def judge_set(
    designs: Sequence[Design], setup: Setup, criteria: Criteria, contacts: Sequence[int] = ()
) -> list[Margins]:
    """Of the states in their order. They are built together, and so stray together.

    Each has the set's margin in a --states band, and its own in any other.
    """
    if len(designs) != criteria.spec.states:
        raise BadInput(f"This spec takes {criteria.spec.states} designs, not {len(designs)}.")
    failures = []
    try:
        found = worst_margins(designs, setup, criteria)
        if len(designs[0]) > 1 and criteria.tolerances.registration_m:
            found = list(
                map(_misregistered, found, registration_costs_db(designs, setup, criteria))
            )
    except EesgenError as error:
        found, failures = [Margins([], None)] * len(designs), [str(error)]
    return [
        margins.replace(
            faults=_broken_rules(design, setup, criteria, count) + failures,
            lobe_free_deg=_lobe_free_deg(design, setup, criteria.spec.highest_hz),
        )
        for design, margins, count in zip(designs, found, contacts or [0] * len(found), strict=True)
    ]


def order_of_phase(designs: Sequence[Design], setup: Setup, criteria: Criteria) -> list[int]:
    """The designs' numbers as states: the first, and then by rising phase in the band's middle."""
    band = next(each for each in criteria.requirements if each.is_of_set)
    middle_hz = (band.lowest_hz + band.highest_hz) / 2
    setup = setup.at(criteria.first_incidence).stating(frequency_hz=middle_hz, accuracy="standard")
    s = solve_designs(designs, setup).s[:, 0]
    phases = phase_deg(s, band.polarisation or "TE", setup.stack.ground)
    return list(np.argsort((phases - phases[0]) % 360, kind="stable").tolist())


def _misregistered(margins: Margins, costs_db: list[float]) -> Margins:
    assert margins.normal_margins_db is not None
    worst_db = np.subtract(margins.band_margins_db, costs_db).tolist()
    return margins.replace(
        band_margins_db=worst_db,
        tolerance_margin_db=min(worst_db),
        normal_margins_db=np.subtract(margins.normal_margins_db, costs_db).tolist(),
        registration_costs_db=costs_db,
    )


def holds_loose_metal(stack: Stack, sheet: int) -> bool:
    """Whether anything but air touches the sheet of this number."""
    return any(layer and layer.permittivity > 1 for layer in stack.neighbours(sheet))


def _lobe_free_deg(design: Design, setup: Setup, highest_hz: float) -> float:
    """In the plane that faces the nearest order, a lobe begins at f₀ / (1 + sin θ)."""
    sine = first_lobe_hz(design, setup.at(NORMAL)) / highest_hz - 1
    return float(np.degrees(np.arcsin(np.clip(sine, 0, 1))))


def _broken_rules(design: Design, setup: Setup, criteria: Criteria, contacts: int) -> list[str]:
    limits, faults = criteria.manufacture, []
    for number, sheet in enumerate(design):
        it = f"Its sheet {number + 1}" if len(design) > 1 else "It"
        if (finest_m := smallest_feature_m((sheet,), setup)) < limits.min_feature_m * (1 - 1e-9):
            faults.append(
                f"{it} has a line or gap of {format_length(float(f'{finest_m:.3g}'))}, under the "
                f"--min-feature of {format_length(limits.min_feature_m)}."
            )
        if (fill := measures.metal_fill(sheet)) > limits.max_fill + 1e-12:
            faults.append(
                f"{it} is {fill:.0%} metal, over the --max-fill of {limits.max_fill:.0%}."
            )
        if fill < limits.min_fill - 1e-12:
            faults.append(
                f"{it} is {math.floor(1000 * fill) / 10:g}% metal, under the --min-fill of "
                f"{100 * limits.min_fill:g}%."
            )
        would_fall = criteria.process != "ideal" and not holds_loose_metal(setup.stack, number)
        if (would_fall or not limits.islands) and measures.loose_islands(sheet):
            against = "nothing holds: add a dielectric" if would_fall else "--no-islands rules out"
            faults.append(f"{it} has loose metal, which {against}.")
    if contacts and not limits.corner_contacts:
        faults.append("It has corner contacts, against --no-corner-contacts.")
    return faults


def smallest_feature_m(design: Design, setup: Setup) -> float:
    """The narrowest line or gap of any sheet; inf if there is none."""
    both = (measures.smallest_line_m, measures.smallest_gap_m)
    return min(measure(sheet, setup.lattice_m) for sheet in design for measure in both)


def with_verdict(
    batch: Batch, criteria: Criteria, found: Sequence[Margins], outcome: Outcome
) -> Batch:
    """The batch, whose simulated curves are for the nominal setup, with its designs' margins."""
    assert batch.simulated is not None
    names = design_keys(batch.names, batch.setups.each(len(batch)))
    verdict = Verdict(
        np.array([min(each.band_margins_db, default=np.nan) for each in found], np.float32),
        criteria,
        outcome.replace(
            designs=dict(zip(names, found, strict=True)), met=sum(each.is_met for each in found)
        ),
        np.array([min(each.nominal_margins_db or [np.nan]) for each in found], np.float32),
    )
    return batch.with_curves(replace(batch.simulated, verdict=verdict))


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
    for number, requirement in enumerate(criteria.requirements):
        if margins.worst_cases and margins.band_margins_db[number] < 0:
            case = margins.worst_cases[number]
            angle = Incidence(case.theta_deg, case.phi_deg)
            is_plain = case.polarisation == "TE" and not case.theta_deg
            lit = f"{angle}," if is_plain else f"{angle}, {case.polarisation},"
            missed = margin_in_words(requirement, -margins.band_margins_db[number])
            who = "The set" if requirement.is_of_set else label
            sentences.append(
                f"{who} misses {requirement} by {missed} at "
                f"{format_frequency(case.frequency_hz)}, {lit} with "
                f"{in_words(stack, criteria.tolerances, case.deviations)}. "
                + " ".join(_remedies(number, margins, stack, criteria))
            )
    if margins.better_period_m:
        label = "The set" if criteria.spec.states > 1 else label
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
    if not remedies:
        remedies.append(
            f"It misses with no tolerances and at {least} too: change the pattern or its period."
        )
    assert margins.worst_cases
    part = margins.worst_cases[number].polarisation
    if level := _level_met(requirement, margins.band_margins_db[number], part):
        remedies.append(f"As it is, it would meet {level} there.")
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
