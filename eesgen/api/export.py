"""`export`: drawings for the board house, curves, and scripts for other solvers."""

import tempfile
from dataclasses import replace
from pathlib import Path

from eesgen.cells.names import INDEX_FILE
from eesgen.exports.checks import check
from eesgen.exports.export import Export
from eesgen.exports.folder import Exported, delivering, remove_stale_layers, write_folder
from eesgen.exports.index import read_index
from eesgen.exports.request import ExportRequest
from eesgen.files import atomic_folder
from eesgen.options import command
from eesgen.readers.sources import load_one


@command(ExportRequest)
def export(request: ExportRequest) -> Exported:
    """The files of each design, named by its code, or one script for all, in the folder `output`.

    `tile` is (along x, along y), or text such as "20x20". `layout` makes one panel from a map of
    the designs: a file, or rows of their numbers or names, with None for a bare cell.

    A setting that isn't given is the one stored in the batch. Simulated curves are solved anew for
    other settings; attached ones never are, and never go out under other settings.
    """
    request.check_output(folder=True)
    earlier = read_index(request.output / INDEX_FILE) if request.output else []
    loaded = load_one(request)
    job = Export.of(loaded, request)
    check(job)
    if request.output is None:
        with tempfile.TemporaryDirectory() as scratch:
            exported = write_folder(job, Path(scratch), earlier)
            contents = {name: Path(scratch, name).read_bytes() for name in exported.files}
        return delivering(job, replace(exported, contents=contents))
    inputs = loaded.provenance.paths + (
        [request.layout] if isinstance(request.layout, Path) else []
    )
    with atomic_folder(request.output, request.force, inputs) as folder:
        exported = write_folder(job, folder, earlier)
    remove_stale_layers(exported, request.output)
    return delivering(job, replace(exported, path=request.output))
