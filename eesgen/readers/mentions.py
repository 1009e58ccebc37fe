"""Every design that a source holds or names, whatever the format of its files."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.cells.names import INDEX_FILE
from eesgen.cells.space import CellSpace
from eesgen.errors import BadInput
from eesgen.readers.code_table import decoded, index_mentions
from eesgen.readers.inputs import Designs, Reading
from eesgen.readers.names import is_hash, is_typed_name, mentions_in
from eesgen.readers.sources import files_under, holds_patterns, load_each, read_files


@dataclass
class Mentions:
    """`files` are those that gave a design so far, and `skipped` those that gave none.

    `hashes` are the names that were met from which no pixels can be told.
    """

    files: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    hashes: set[str] = field(default_factory=set)

    def of(self, source: Designs, reading: Reading) -> Iterator[Batch]:
        """The codes in an export's index and in the names of files count, as patterns do."""
        if (
            isinstance(source, Batch | np.ndarray)
            or is_typed_name(source)
            or not Path(source).exists()
        ):
            yield from self._noted(load_each([source], reading))
            return
        is_folder = Path(source).is_dir()
        paths = files_under(Path(source)) if is_folder else [Path(source)]
        names: set[str] = set()
        unnamed = []
        for path in paths:
            if path.name == INDEX_FILE:
                names.update(index_mentions(path))
            elif found := mentions_in(path.name):
                names.update(found)
                # It may be a table of results, or a pattern that was edited since.
                with suppress(BadInput):
                    yield from list(read_files(filter(holds_patterns, [path]), reading))
            else:
                unnamed.append(path)
                continue
            self.files.append(path.absolute())
        self.hashes.update(filter(is_hash, names))
        yield from _named_cells(names)
        readable = filter(holds_patterns, unnamed) if is_folder else unnamed
        yield from self._noted(read_files(readable, reading, lenient=is_folder))
        used = set(self.files)
        self.skipped += [path for path in unnamed if path.absolute() not in used]

    def _noted(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.files += batch.provenance.paths
            yield batch


def _named_cells(names: set[str]) -> Iterator[Batch]:
    """Of those that are codes."""
    codes = defaultdict(list)
    for name in sorted(names):
        with suppress(BadInput):
            space, number = CellSpace.parse(name)
            codes[space].append((space, number))
    return (Batch.from_patterns(decoded(listed)) for listed in codes.values())
