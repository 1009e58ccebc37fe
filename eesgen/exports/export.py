"""What goes out in one export: the designs, their layout, their verdicts and their index."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.artwork.layout import Layout
from eesgen.batches.batch import Batch
from eesgen.batches.curves import Origin
from eesgen.errors import BadInput
from eesgen.exports.designs import distinct_rows, with_stored_curves
from eesgen.exports.index import Table, index_table
from eesgen.exports.placement import Placement
from eesgen.exports.request import CURVES, ExportRequest
from eesgen.exports.verdicts import (
    Standing,
    standings,
)
from eesgen.options import Workers
from eesgen.records.physics import Physics
from eesgen.records.process import PROCESSES, Manufacture
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Stack

if TYPE_CHECKING:
    from eesgen.exports.mapped import MappedPanel


@dataclass(frozen=True, eq=False)
class Export:
    """The `rows` of a file as they are `stored`, and as the `batch` that goes out."""

    request: ExportRequest
    rows: NDArray[np.intp]
    stored: Batch
    batch: Batch
    remarks: list[str]
    was_solved: bool
    placement: Placement | None

    @classmethod
    def of(cls, loaded: Batch, request: ExportRequest) -> Self:
        """With the curves solved if they must be."""
        placement = None if request.layout is None else Placement.of(loaded, request)
        rows, repeats = (placement.rows, 0) if placement else distinct_rows(loaded, request)
        # Those of a stored batch were told when it was made.
        remarks = [] if loaded.path else [*loaded.report.remarks]
        remarks += [f"Left out {repeats:,} repeats of a design."] if repeats else []
        stored = loaded[rows]
        if request.format in CURVES:
            batch = with_stored_curves(stored, request, request.origin)
        else:
            batch = stored.without_curves().with_physics(request)
        if request.format == "meep" and _sweeps_through_normal(batch.setups.shared, request):
            batch = batch.with_physics(Physics(incidence=(NORMAL,)))
            remarks.append("MEEP takes one angle, so the script solves normal incidence alone.")
        if changed := np.count_nonzero(batch.classes != stored.classes):
            remarks.append(f"With {batch.corners} corners, {changed:,} designs changed class.")
        must_solve = request.format in CURVES and _must_solve(batch, request)
        if must_solve:
            from eesgen.simulation.run import ready_to_solve, solved

            batch = solved(ready_to_solve(batch, Physics()), Workers(), request.progress)
            remarks.append("The batch had no curves for these settings, so they were solved now.")
        return cls(request, rows, stored, batch, remarks, must_solve, placement)

    @cached_property
    def layout(self) -> Layout:
        rows, columns = self.placement.grid.shape if self.placement else (0, 0)
        return self.request.laid_out((columns, rows) if self.placement else None)

    @cached_property
    def standings(self) -> list[Standing]:
        return standings(self.stored, self.batch, self.request.process)

    @cached_property
    def table(self) -> Table:
        table = index_table(self.batch, self.rows, self.layout, self.standings)
        return table | {"cells": self.placement.counts} if self.placement else table

    @cached_property
    def mapped(self) -> "MappedPanel | None":
        """Its limits are the verdict's; or else those of the process, which is pcb if unnamed."""
        if self.placement is None:
            return None
        from eesgen.exports.mapped import MappedPanel

        criteria = self.stored.verdict and self.stored.verdict.criteria
        process = self.request.process
        limits = Manufacture(PROCESSES[process or "pcb"].min_feature_m)
        if criteria and process in (None, criteria.process):
            limits = criteria.manufacture
        return MappedPanel(self.batch, self.placement, self.table, limits)

    @property
    def stack(self) -> Stack:
        """The first design's. The others' differ at most in thicknesses and resistances."""
        return self.batch.setups.shared.stack

    @property
    def has_lost_verdicts(self) -> bool:
        return Origin.SIMULATED in self.stored.provenance.unjoined


def _sweeps_through_normal(setup: Setup, request: ExportRequest) -> bool:
    """Angles that the user asks for are never dropped, but stored ones may be."""
    is_asked = any(given is not None for given in (request.theta, request.phi, request.incidence))
    return not is_asked and len(setup.incidences) > 1 and NORMAL in setup.incidences


def _must_solve(batch: Batch, request: ExportRequest) -> bool:
    """`csv` takes designs that have no band as they are."""
    if batch.curves is not None:
        return False
    if batch.frequency_hz is None and (request.format != "csv" or request.origin):
        raise BadInput(
            "The designs have no curves. Run `eesgen simulate` first, or add --period and --freq."
        )
    return batch.frequency_hz is not None
