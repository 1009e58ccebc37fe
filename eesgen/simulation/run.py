"""From a batch and the physical options to the batch with new curves."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Origin
from eesgen.errors import BadInput, Unmet
from eesgen.options import Progress, Workers
from eesgen.readers.corners import require_corner_rule
from eesgen.records.physics import Structure
from eesgen.simulation.pieces import Pieces
from eesgen.simulation.plan import Plan, check_room, plan_pieces
from eesgen.solver.limits import check_demand

_MOST_NAMED = 3
_FEWEST_PORTS = 2


def ready_to_solve(stored: Batch, physics: Structure, output: Path | None = None) -> Batch:
    """Under one whole setup. Attached curves stay, and earlier simulated ones make way.

    Results that won't fit at the `output`, or in memory, are refused before any design is read.
    """
    batch = stored.with_physics(physics)
    batch.setups.require_agreement()
    batch.require_sheets(batch.setups.shared.stack)
    batch[:1].setups.required_periods_m()
    if not batch.setups.shared.frequency_hz:
        raise BadInput("The designs have no stored band. Give one, like --freq 1-50GHz.")
    check_room(batch, _FEWEST_PORTS, output)
    require_corner_rule(batch)
    shared = replace(batch.setups.shared, unstated=frozenset())
    batch = batch.with_setups(replace(batch.setups, shared=shared))
    earlier = batch.simulated
    if earlier and not earlier.verdict and not earlier.setups.differences(batch.setups):
        # The same curves again lose nothing.
        batch = replace(batch, simulated=None)
    return batch.without_curves(Origin.SIMULATED)


def planned(batch: Batch, where: Workers, output: Path | None, stored: Batch | None = None) -> Plan:
    """Refuses what won't fit. `stored` is the batch before its corner rule may have changed."""
    plan = plan_pieces(batch)
    check_room(batch, plan.ports, output)
    if where.scheduler is None:
        check_demand(plan.demand)
    if stored is None or stored.corners == batch.corners:
        return plan
    changes = int(np.count_nonzero(stored.classes != batch.classes))
    return replace(plan, findings=plan.findings.replace(class_changes=changes))


def solved(batch: Batch, where: Workers, progress: Progress) -> Batch:
    """A batch that is `ready_to_solve`, with its curves, in memory."""
    return Pieces(batch, planned(batch, where, None), None).solve(where, progress)[:]


def require_all_solved(batch: Batch) -> Batch:
    """Raises `Unmet`, with the batch as its result, if some designs have no curves."""
    findings = batch.simulated.findings if batch.simulated else None
    if findings is None or not findings.failed:
        return batch
    names, more = list(findings.failed)[:_MOST_NAMED], len(findings.failed) - _MOST_NAMED
    raise Unmet(
        f"Could not solve design {', '.join(names)}{f' and {more:,} more' if more > 0 else ''}, "
        f"whose S is NaN; the others are kept. {findings.failed[names[0]]}",
        batch,
    )
