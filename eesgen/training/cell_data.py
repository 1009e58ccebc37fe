"""The cells that `--data` and `--size` name, and the space that they are in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.cells.space import LARGEST_CODED, ODD_SIZES, SYMMETRIES, CellSpace, Codes
from eesgen.errors import BadInput, check_range
from eesgen.options import Workers
from eesgen.readers.sources import load_each
from eesgen.training.request import DataOptions
from eesgen.training.standard_cells import standard_codes

MAX_ROWS = 10_000_000


@dataclass(frozen=True)
class TrainingCells:
    """The user's batches, each with codes; none means the standard set of that size."""

    batches: Sequence[Batch]
    space: CellSpace
    conditional: bool
    where: Workers

    def codes(self) -> Codes:
        if not self.batches:
            return standard_codes(self.space)
        return np.unique(np.concatenate([codes_of(batch, self.space) for batch in self.batches]))


def read_cells(request: DataOptions) -> TrainingCells:
    batches = [batch for batch in load_each(request.data, request) if len(batch)]
    if request.data and not batches:
        raise BadInput("--data holds no designs.")
    shape = _shape_of(batches, request.size)
    if sum(map(len, batches)) > MAX_ROWS:
        raise BadInput(f"--data is past the limit of {MAX_ROWS:,} designs. Give fewer.")
    rules = {batch.corners for batch in batches} or {"open"}
    if request.corners is None and len(rules) > 1:
        raise BadInput("--data mixes open and joined corners. Choose one with --corners.")
    space = _space_of(batches, shape, request.symmetry, request.corners or rules.pop())
    return TrainingCells(batches, space, not request.unconditional, request)


def _shape_of(batches: Sequence[Batch], size: int | None) -> tuple[int, int]:
    """The rows and columns of all the cells."""
    if not batches:
        size = 9 if size is None else size
        check_range("Without --data, --size", size, ODD_SIZES[0], ODD_SIZES[-1])
    shapes = set() if size is None else {(size, size)}
    for batch in batches:
        rows, columns = batch.cells.patterns.shape[-2:]
        if batch.sheets > 1 or batch.cells.grids or max(rows, columns) > LARGEST_CODED:
            raise BadInput(
                f"A generator can't learn the {batch.kind} designs of {batch.path or '--data'}. "
                f"It takes one sheet of equal pixels, up to {LARGEST_CODED} each way."
            )
        shapes.add((rows, columns))
    if len(shapes) > 1:
        grids = " and ".join(CellSpace(shape, "none").grid for shape in sorted(shapes))
        raise BadInput(f"A generator makes one size, but this asks for {grids}. Use one size.")
    return shapes.pop()


def _space_of(
    batches: Sequence[Batch], shape: tuple[int, int], symmetry: str | None, corners: str
) -> CellSpace:
    """Of the symmetry asked for, or else the highest that all the cells have."""
    possible = [name for name in SYMMETRIES if name != "square" or shape[0] == shape[1]]
    for name in [symmetry] if symmetry else possible:
        space = CellSpace(shape, name, corners=corners)
        if space.is_octant and all(batch.cells.codes is not None for batch in batches):
            return space
        chunks = (chunk for batch in batches for chunk in batch.only_cells().chunks())
        if all(space.encode(chunk.patterns)[1].all() for chunk in chunks):
            return space
    raise BadInput(f"Not all the cells of --data have the symmetry {symmetry}. Choose a lower one.")


def codes_of(batch: Batch, space: CellSpace) -> Codes:
    if space.is_octant and batch.cells.codes is not None:
        return batch.codes
    return np.concatenate([space.encode(part.patterns)[0] for part in batch.only_cells().chunks()])
