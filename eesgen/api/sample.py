"""`sample`: novel, checked designs from a generator."""

from collections.abc import Iterator

from eesgen.batches.batch import Batch
from eesgen.batches.hdf5 import write_batches
from eesgen.batches.parts import concatenate
from eesgen.errors import Unmet, check_range
from eesgen.memory import require_memory
from eesgen.options import BatchOutput, command
from eesgen.sampling.run import SampleOptions, SampleRun

MAX_IN_MEMORY = 5_000_000


class SampleRequest(SampleOptions, BatchOutput):
    pass


@command(SampleRequest)
def sample(request: SampleRequest) -> Batch:
    """`n` distinct designs (or "all") of a class that are neither known nor trained on.

    The class is HP, LP, polarising, one of the eight categories, or a label of the model.
    `min_feature` needs the `period`, which is then stored.
    `model` is an ONNX file or "uniform"; by default, the shipped generator for `size` (9) and
    `symmetry` ("square"), or random bits if there is none.
    `report.sampling` of the result counts what was drawn and rejected. If the generator runs dry,
    `Unmet` is raised, and its `result` holds what was found.
    """
    request.check_output()
    run = SampleRun(request)
    if request.output is None:
        check_range("Without output=, n", run.count, 1, MAX_IN_MEMORY)
        # The rounds, and the batch that joins them.
        require_memory(2 * run.count * run.space.size**2, "the result", "Give output=.")
        batch = concatenate(list(run.batches()))
    else:
        request.check_output(run.files)
        batch = write_batches(_unless_empty(run), request)
    if len(batch) < run.count:
        raise Unmet(run.ran_dry(len(batch)), batch)
    return batch


def _unless_empty(run: SampleRun) -> Iterator[Batch]:
    found = 0
    for batch in run.batches():
        found += len(batch)
        yield batch
    if not found:
        raise Unmet(run.ran_dry(0))
