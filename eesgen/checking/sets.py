"""A batch as sets of states: so many designs at a time, which share a panel."""

from collections.abc import Sequence

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.cells.raster import Design
from eesgen.errors import BadInput, first_few
from eesgen.records.polarisation import phase_deg
from eesgen.records.setup import Setup
from eesgen.records.verdict import Criteria
from eesgen.solver.solve import solve_designs

_MOST_PLACES = 32


def rows_of_sets(batch: Batch, states: int) -> list[slice]:
    return [slice(first, first + states) for first in range(0, len(batch), states)]


def check_sets(batch: Batch, states: int) -> None:
    if states == 1:
        return
    if len(batch) % states:
        raise BadInput(
            f"--states asks for a set of {states} designs, and there are {len(batch):,}. Give "
            f"{states}, or pick them with --select."
        )
    setups = batch.setups.each(len(batch))
    if any(len(set(setups[rows])) > 1 for rows in rows_of_sets(batch, states)):
        raise BadInput(
            "The designs of a set share one panel, and these differ in their period or stack. "
            "Give one --period and one stack for all."
        )
    first_rows: dict[tuple[str, Setup], int] = {}
    for row, design in enumerate(zip(batch.names, setups, strict=True)):
        if (first := first_rows.setdefault(design, row)) // states != row // states:
            raise BadInput(
                f"#{first} and #{row} are one design in two sets, and a batch holds one verdict "
                "for each design. Check one set at a time, with --select."
            )


def in_order_of_phase(batch: Batch, criteria: Criteria) -> tuple[Batch, list[str]]:
    """Each set in turn, and a note that tells where each design came from, if any has moved."""
    if criteria.spec.states == 1:
        return batch, []
    designs, setups = batch.designs, batch.setups.each(len(batch))
    order = [
        rows.start + number
        for rows in rows_of_sets(batch, criteria.spec.states)
        for number in _order_of_phase(designs[rows], setups[rows.start], criteria)
    ]
    if order == sorted(order):
        return batch, []
    places = first_few(order, _MOST_PLACES)
    note = f"The designs are now in order of rising phase. In the input they were {places}."
    return batch[order], [note]


def _order_of_phase(designs: Sequence[Design], setup: Setup, criteria: Criteria) -> list[int]:
    """The designs' numbers as states: the first, and then by rising phase in the band's middle."""
    band = next(each for each in criteria.requirements if each.is_of_set)
    middle_hz = (band.lowest_hz + band.highest_hz) / 2
    setup = setup.at(criteria.first_incidence).stating(frequency_hz=middle_hz, accuracy="standard")
    s = solve_designs(designs, setup).s[:, 0]
    phases = phase_deg(s, band.polarisation or "TE", setup.stack.ground)
    return list(np.argsort((phases - phases[0]) % 360, kind="stable").tolist())
