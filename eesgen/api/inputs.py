"""What a function's FILE argument may be, and how it becomes a batch."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.files import PathLike
from eesgen.formats.hdf5 import read_batch
from eesgen.records.batch import Batch

Designs = PathLike | Batch | NDArray[Any]


def load(designs: Designs, *, invert: bool = False) -> Batch:
    """The batch in a file or an array of cells. A large HDF5 batch stays on disk."""
    if isinstance(designs, Batch):
        return designs
    if isinstance(designs, np.ndarray):
        return Batch.from_patterns(designs)
    return read_batch(designs)


def load_each(sources: Designs | Iterable[Designs], *, invert: bool = False) -> Iterator[Batch]:
    """A batch for each source, and for each file of a folder; their sizes may differ."""
    for source in as_list(sources):
        if not isinstance(source, Batch | np.ndarray) and Path(source).is_dir():
            yield from map(load, sorted(Path(source).glob("*.h5")))
        else:
            yield load(source, invert=invert)


def as_list(sources: Designs | Iterable[Designs]) -> list[Designs]:
    """One source or several, as a list."""
    if isinstance(sources, str | Batch | np.ndarray) or not isinstance(sources, Iterable):
        return [sources]
    return list(sources)
