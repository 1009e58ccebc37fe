"""Refining the staircases of a drawing's curves until its S-parameters settle."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.parts import Cells
from eesgen.cells.raster import Design
from eesgen.errors import BadInput, Unmet, first_few
from eesgen.records.reports import Staircases
from eesgen.records.response import Response
from eesgen.records.setup import Setup
from eesgen.solver.arrays import Reals, Values
from eesgen.solver.limits import demand_of
from eesgen.solver.solve import solve_designs
from eesgen.units import format_length

# Settled: S moves by no more than this, beside what this shift of frequency accounts for.
SETTLED_CHANGE, SETTLED_SHIFT = 0.02, 0.005
MAX_LEVEL = 4

_LONGEST_SECONDS = 30
# Two staircases whose steps differ by less would agree whatever their error.
_LEAST_RATIO = 1.2
# The smallest first, which wins where a curve is flat.
_SHIFTS = sorted(np.linspace(-0.1, 0.1, 201).tolist(), key=abs)


class Settling(NamedTuple):
    """`change` and `shift` are as in `Staircases`, and NaN if nothing could be compared."""

    level: int = 0
    change: float = np.nan
    shift: float = np.nan
    is_settled: bool = False


def settle(one: Batch, setup: Setup, ports: int) -> tuple[Settling, Response]:
    """For a batch of one design with curves, at `setup.incidence` and standard accuracy.

    It stops short at a staircase that is too large or too slow to solve.
    """
    setup = replace(setup, accuracy="standard")
    response = solve_designs([design_at(one, 0)], setup, ports, resonances=True)
    found = Settling()

    def compared(level: int, other: Response) -> Settling:
        frequency_hz, places = np.unique(setup.sweep_hz, return_index=True)
        both = np.array([other.s[0, places], response.s[0, places]]).reshape(2, len(places), -1)
        change, along = float(abs(both[0] - both[1]).max()), np.log(frequency_hz)
        return Settling(level, change, _shift(both, along), _agree(both, along))

    with suppress(BadInput, Unmet):
        if coarser := _coarser(one):
            found = compared(0, solve_designs([coarser], setup, ports))
    with suppress(BadInput, Unmet):
        while not found.is_settled and found.level < MAX_LEVEL:
            designs = [design_at(one, found.level + 1)]
            if demand_of(designs, setup).seconds > _LONGEST_SECONDS:
                break
            finer = solve_designs(designs, setup, ports, resonances=True)
            found, response = compared(found.level + 1, finer), finer
    return found, response


def _coarser(one: Batch) -> Design | None:
    """The first staircase is checked against a coarser one, which costs less than a finer."""
    curved = list(filter(None, one.cells.outlines_or_none()[0]))
    for level in (-1, -2):
        if all(o.at_level(level).step >= _LEAST_RATIO * o.at_level(0).step for o in curved):
            return design_at(one, level)
    return None


def _agree(both: Values, along: Reals) -> bool:
    """Two curves (curve, frequency, entry), `along` the logarithm of the frequency."""
    slopes = np.pad(abs(np.diff(both, axis=1)).max(axis=(0, 2)) / np.diff(along), 1)
    allowed = SETTLED_CHANGE + SETTLED_SHIFT * np.maximum(slopes[1:], slopes[:-1])
    return bool((abs(both[0] - both[1]).max(axis=1) <= allowed).all())


def _shift(both: Values, along: Reals) -> float:
    """The size of the shift that best lays one on the other."""

    def misfit(shift: float) -> float:
        moved = [np.interp(along + shift, along, entry) for entry in both[0].T]
        return float(abs(moved - both[1].T).sum())

    return abs(float(min(_SHIFTS, key=misfit))) if len(along) > 2 else np.nan


def design_at(one: Batch, level: int) -> Design:
    sheets = zip(one.cells.outlines_or_none()[0], one.designs[0], strict=True)
    return tuple(outline.at_level(level).raster if outline else sheet for outline, sheet in sheets)


def refined(batch: Batch, settlings: dict[int, Settling]) -> tuple[Batch, Staircases]:
    """The batch with the staircases that were solved for these rows, and the worst of them."""
    outlines, patterns = batch.cells.outlines_or_none(), batch.sheet_patterns
    longest_m = np.max(np.asarray(batch.setups.lattices_m), axis=1)
    steps_m, moved_m = [], []
    for row, settling in settlings.items():
        sheets = list(patterns[row])
        for place, outline in enumerate(outlines[row]):
            if outline:
                stairs = outline.at_level(settling.level)
                unit_m = longest_m[row] / max(outline.lattice)
                sheets[place] = stairs.raster
                steps_m.append(stairs.step * unit_m)
                moved_m.append(stairs.moved * unit_m)
        patterns[row] = tuple(sheets)
    cells = replace(Cells.of(patterns, batch.corners), sources=batch.cells.sources)
    _, changes, shifts, _ = zip(*settlings.values(), strict=True)
    change, shift = (max(filter(np.isfinite, of), default=None) for of in (changes, shifts))
    unsettled = sorted(row for row, each in settlings.items() if not each.is_settled)
    worst = Staircases(float(max(steps_m)), float(max(moved_m)), change, shift, unsettled)
    return replace(batch, cells=cells), worst


def staircases_in_words(found: Staircases) -> list[str]:
    step, moved = (format_length(m, digits=2) for m in (found.step_m, found.moved_m))
    if found.unsettled:
        rows = first_few(found.unsettled, 5)
        outcome = f"The result of design {rows} has NOT settled, and finer steps cost too much"
    else:
        outcome = "The result has settled"
    if found.change is not None:
        outcome += f": the last refinement moved S by at most {found.change:.3f}"
    # A curve that hardly changes may be too flat to show a shift.
    if found.shift and (found.change or 0) > SETTLED_CHANGE:
        outcome += f", or as a shift of frequency by {found.shift:.1%}"
    return [
        f"Curves and slanted edges were solved on steps of up to {step}, which stray from them by "
        f"at most {moved}. The solver corrects for that, and the batch holds the curves as drawn.",
        f"{outcome}.",
    ]
