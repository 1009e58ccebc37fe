"""The verdict on designs: their margins, and the rules that they break."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Verdict, design_keys
from eesgen.cells import measures
from eesgen.cells.raster import Design
from eesgen.checking.registration import misregistered
from eesgen.checking.worst_case import worst_margins
from eesgen.errors import BadInput, EesgenError
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Stack
from eesgen.records.verdict import Criteria, Margins, Outcome
from eesgen.solver.onsets import first_lobe_hz
from eesgen.units import format_length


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
            found = misregistered(designs, setup, criteria, found)
    except EesgenError as error:
        found, failures = [Margins([], None)] * len(designs), [str(error)]
    return [
        margins.replace(
            faults=_broken_rules(design, setup, criteria, count) + failures,
            lobe_free_deg=_lobe_free_deg(design, setup, criteria.spec.highest_hz),
        )
        for design, margins, count in zip(designs, found, contacts or [0] * len(found), strict=True)
    ]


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
                f"{it} has a line or gap of {format_length(finest_m, digits=3)}, under the "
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
