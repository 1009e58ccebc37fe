"""`simulate`: the S-parameters of every design in a batch."""

from typing import Any

from eesgen.batches.batch import Batch
from eesgen.batches.selection import Selecting
from eesgen.options import BatchOutput, Workers, command
from eesgen.readers.inputs import DesignsInput
from eesgen.readers.sources import load_one
from eesgen.records.physics import Physics
from eesgen.resume import Resumable, resumable
from eesgen.simulation.pieces import Pieces
from eesgen.simulation.run import planned, ready_to_solve, require_all_solved
from eesgen.solver import REVISION


class SimulateRequest(Resumable, BatchOutput, Workers, Selecting, Physics, DesignsInput):
    WORK = "simulation"


@command(SimulateRequest)
def simulate(request: SimulateRequest) -> Batch:
    """The designs with their S-parameters: `batch.s` is (design, frequency, out, in).

    Quantities are SI numbers, or text with a unit: `period="4.5mm"`, `freq="1-50GHz"`,
    `substrate="RO4003C:0.203mm"`. `freq` may also be a list of frequencies. A stack takes a list
    of files, one for each sheet, and `layers=["sheet", "air:3mm", "sheet"]`. A setting that isn't
    given is the one stored in the batch or, with `resume`, that of the unfinished run.
    `curves.findings` of the result has the frequencies at which other Floquet orders set in.
    If a design can't be solved, `Unmet` is raised, and its `result` holds the others' curves.
    """
    request.check_output()
    stored = request.selected(load_one(request))
    batch = ready_to_solve(stored, request, request.output)
    if request.output is not None:
        batch.check_saving(request.output, request.force)
    plan = planned(batch, request, request.output, stored)

    def settings_of(given: SimulateRequest) -> dict[str, Any]:
        setup = stored.setups.overridden_by(given, len(stored)).common
        return setup.to_json() | {"designs": plan.sha256}

    with resumable(request, settings_of, REVISION) as folder:
        batch = Pieces(batch, plan, folder).solve(request, request.progress).delivered(request)
    return require_all_solved(batch)
