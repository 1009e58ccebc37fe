"""Several batches as the sheets of one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.parts import Setups
from eesgen.batches.provenance import Provenance, SourceFile
from eesgen.errors import BadInput
from eesgen.records.physics import Structure
from eesgen.records.reports import Report
from eesgen.units import format_length

# As a share of the period. The chords of a curve move its middle by less.
_SAME_PLACE = 1e-3


def stacked(batches: Sequence[Batch], given: Structure | None = None) -> Batch:
    """Designs whose sheets are those of these batches in turn; one of a single design serves all.

    Of what they store, the periods and the corner rule go along, and must agree unless `given`.
    """
    if len(batches) == 1:
        return batches[0]
    given, count = given or Structure(), max(map(len, batches))
    if any(len(batch) not in (1, count) or not len(batch) for batch in batches):
        raise BadInput(
            f"The files hold {', '.join(f'{len(batch):,}' for batch in batches)} designs. Each is "
            "a sheet of the stack: give as many designs in each, or one that serves them all."
        )
    _require_alignment(batches, count)
    sheets = [batch.sheet_patterns * (count // len(batch)) for batch in batches]
    designs = [sum(of_design, ()) for of_design in zip(*sheets, strict=True)]
    stack = Batch.from_sheets(designs, corners=given.corners or _corner_rule(batches))
    setups = stack.setups if given.period else _with_lattices(stack, batches)
    # With no identity, none of these files can be replaced by the stack.
    paths = dict.fromkeys(path for batch in batches for path in batch.provenance.paths)
    files = tuple(SourceFile(path, 0 if place else count) for place, path in enumerate(paths))
    outlines = [np.broadcast_to(b.cells.outlines_or_none(), (count, b.sheets)) for b in batches]
    return Batch(
        stack.cells.with_outlines(np.hstack(outlines)),
        setups,
        report=Report(remarks=list(dict.fromkeys(r for b in batches for r in b.report.remarks))),
        provenance=Provenance(files),
    )


def _require_alignment(sheets: Sequence[Batch], count: int) -> None:
    """Drawings that were each centred on their own metal may have been moved against each other."""
    by_design = [b.provenance.files * (count // len(b)) for b in sheets if _has_a_file_each(b)]
    for files in zip(*by_design, strict=True):
        centred = [file for file in files if file.centred_on_m]
        for one, other in pairwise(centred):
            apart_m = np.subtract(one.centred_on_m or 0, other.centred_on_m or 0)
            period_m = max(batch.setup.period_m for batch in sheets)
            if abs(apart_m).max() > _SAME_PLACE * period_m:
                raise BadInput(
                    f"{one.path.name} and {other.path.name} have no outline of their cell, and "
                    f"the middles of their metal lie {format_length(float(np.hypot(*apart_m)))} "
                    "apart. To place them, draw the cell on a layer OUTLINE in each, or put "
                    "both in one file."
                )


def _has_a_file_each(batch: Batch) -> bool:
    return batch.provenance.rows is None and len(batch.provenance.files) == len(batch)


def _corner_rule(sheets: Sequence[Batch]) -> str | None:
    """That of the sheets on which it acts; None if one of those has none."""
    acted_on = [batch for batch in sheets if batch.cells.contacts().any()]
    rules = {b.corners if b.setups.shared.states("corners") else None for b in acted_on}
    if len(rules - {None}) > 1:
        raise BadInput("The sheets store different corner rules. Choose one with --corners.")
    return rules.pop() if len(rules) == 1 else None


def _with_lattices(stack: Batch, sheets: Sequence[Batch]) -> Setups:
    stated = [batch.setups.lattices_m for batch in sheets if batch.setups.lattices_m is not None]
    if not stated:
        return stack.setups
    first, *others = (np.broadcast_to(lattices_m, (len(stack), 2)) for lattices_m in stated)
    if not all(np.allclose(first, other, rtol=1e-5, atol=0, equal_nan=True) for other in others):
        periods = dict.fromkeys(batch.setup.in_words()["period_m"] for batch in sheets)
        raise BadInput(
            f"The sheets of a stack share one lattice, and these have {' and '.join(periods)}. "
            "Give one with --period."
        )
    x_m, y_m = first.T
    is_rectangular = any(abs(x_m - y_m) > 0)
    return replace(stack.setups, periods_m=x_m, periods_y_m=y_m if is_rectangular else None)
