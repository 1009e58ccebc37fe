"""The table and summary that `design` and `check` print."""

from textwrap import TextWrapper

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.cells.measures import metal_fill
from eesgen.checking.judgement import smallest_feature_m
from eesgen.checking.variations import item_names, variations
from eesgen.cli.terminal import print_table
from eesgen.records.quantities import LINEAR
from eesgen.records.setup import format_lattice
from eesgen.records.spec import Requirement
from eesgen.records.stack import Layer
from eesgen.records.verdict import Criteria
from eesgen.units import format_frequency, format_length

_MOST_LISTED = 100
# An option or a file's name stays in one piece.
_WRAPPER = TextWrapper(100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def print_verdict(batch: Batch) -> None:
    assert batch.simulated and batch.verdict and batch.verdict.criteria and batch.verdict.outcome
    criteria, outcome = batch.verdict.criteria, batch.verdict.outcome
    listed, findings = batch[:_MOST_LISTED], batch.simulated.findings
    _print_designs(listed, criteria)
    if len(batch) > _MOST_LISTED:
        print(f"And {len(batch) - _MOST_LISTED:,} more; {outcome.met:,} in all are met.")
    stack = batch.setups.shared.stack
    strays = [f"{one.name} ±{one.tolerance}" for one in variations(stack, criteria.tolerances)]
    if len(stack.sheets) > 1 and criteria.tolerances.registration_m:
        strays.append(f"registration ±{format_length(criteria.tolerances.registration_m)}")
    corners = f", corners {batch.corners}" if listed.cells.contacts().any() else ""
    whose = " The sizes are those of #0." if _size_columns(listed) else ""
    worst = f"and at the worst of: {', '.join(strays)}" if strays else "with no tolerances"
    print()
    _say(f"Process {criteria.process}: {stack}{corners}.{whose}")
    _say(f"Margins are in dB, {criteria.angles_in_words}, {worst}.")
    if any(each.is_of_phase for each in criteria.requirements):
        print("For a phase, 10 deg count as 1 dB.")
    planes_deg = {each.phi_deg for each in criteria.checked_at}
    is_linear = any(each.polarisation in LINEAR for each in criteria.requirements)
    if is_linear and not criteria.planes_deg and planes_deg != {0, 45}:
        print("TE has E along y, and TM along x; their bands hold in the plane phi 0.")
    if findings and (findings.trapped_order_hz or np.inf) < criteria.spec.highest_hz:
        _say(
            f"At the longest period, {findings.trapped_in} traps higher orders from "
            f"{format_frequency(findings.trapped_order_hz or 0)}: expect narrow resonances."
        )
    for sentence in (*batch.report.remarks, *outcome.advice):
        _say(sentence)


def _print_designs(batch: Batch, criteria: Criteria) -> None:
    assert batch.verdict is not None and batch.verdict.nominal_margin_db is not None
    designs, setups = batch.designs, batch.setups.each(len(batch))
    named = zip(batch.names, setups, strict=True)
    stored = (batch.verdict.margins_of(name, own) for name, own in named)
    found = [margins for margins in stored if margins is not None]
    by_band = [each.band_margins_db or [np.nan] * len(criteria.requirements) for each in found]
    finest_um = [1e6 * size_m for size_m in map(smallest_feature_m, designs, setups)]
    registration_db = [f"{max(each.registration_costs_db or [0]):.2f}" for each in found]
    is_registered = any(each.registration_costs_db for each in found)
    columns = [
        ("#", range(len(batch))),
        ("code", batch.names),
        ("period", [format_lattice(setup.lattice_m) for setup in setups]),
        *_size_columns(batch),
        ("worst", map(_decibels, batch.verdict.margin_db[:])),
        *(
            (_heading(requirement), [_decibels(margins_db[number]) for margins_db in by_band])
            for number, requirement in enumerate(criteria.requirements)
        ),
        ("nominal", map(_decibels, batch.verdict.nominal_margin_db[:])),
        *([("registration costs", registration_db)] if is_registered else []),
        ("no grating lobe to", [f"{int(each.lobe_free_deg or 0)} deg" for each in found]),
        ("feature", [f"{um:.0f}um" if um < np.inf else "none" for um in finest_um]),
        ("fill", ["/".join(f"{metal_fill(sheet):.0%}" for sheet in each) for each in designs]),
        ("spec", ["met" if each.is_met else "MISSED" for each in found]),
    ]
    print_table(list(zip(*([title, *values] for title, values in columns), strict=True)))


def _size_columns(batch: Batch) -> list[tuple[str, list[str]]]:
    """One for each thickness or resistance that differs by design."""
    stacks = [setup.stack for setup in batch.setups.each(len(batch))]
    columns = []
    for name, *items in zip(item_names(stacks[0]), *(each.items for each in stacks), strict=True):
        sizes = [
            format_length(item.thickness_m)
            if isinstance(item, Layer)
            else f"{item.resistance_ohm:g}ohm"
            for item in items
        ]
        if len(set(sizes)) > 1:
            columns.append((name or "sheet", sizes))
    return columns


def _heading(requirement: Requirement) -> str:
    return ":".join(filter(None, (requirement.kind, requirement.polarisation)))


def _decibels(margin_db: float) -> str:
    return "none" if np.isnan(margin_db) else f"{margin_db:+.2f}"


def _say(sentence: str) -> None:
    print(_WRAPPER.fill(sentence))
