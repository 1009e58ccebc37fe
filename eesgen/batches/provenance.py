"""The files that a batch was read from, what else they hold, and what it no longer has of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.parts import Rows
from eesgen.files import spare_inputs


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A file that gave `count` designs. Only eesgen's own batches have an `identity`.

    `extras` are the paths of the user's own datasets and groups. `attributes` has the user's
    attributes of the file, under "", and of eesgen's datasets, under their names. A drawing with no
    outline of its cell was `centred_on_m` the middle of its metal, in its own coordinates.
    """

    path: Path
    count: int
    identity: tuple[int, ...] | None = None
    is_lean: bool = False
    extras: tuple[str, ...] = ()
    attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    centred_on_m: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Provenance:
    """`rows` number the designs through all `files`; None is every one, in order.

    `lost` names what the batch has dropped or replaced since. `unjoined` has a refusal for each
    part of a folder's files that one batch can't hold, by the part's name.
    """

    files: tuple[SourceFile, ...] = ()
    rows: range | NDArray[np.intp] | None = None
    lost: tuple[str, ...] = ()
    unjoined: Mapping[str, str] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.files]

    def take(self, rows: Rows) -> "Provenance":
        if not self.files:
            return self
        every = range(sum(file.count for file in self.files))
        own = every if self.rows is None else self.rows
        if isinstance(own, range) and not isinstance(rows, slice):
            return replace(self, rows=own.start + own.step * rows)
        taken: Any = own[rows]  # type: ignore[index, unused-ignore]
        return replace(self, rows=None if isinstance(taken, range) and taken == every else taken)

    def losing(self, *what: str) -> "Provenance":
        return replace(self, lost=(*self.lost, *what))

    def spare(self, output: Path, other_inputs: Iterable[Path] = ()) -> None:
        """Refuse to write the batch over a file of which it doesn't hold everything."""
        spare_inputs([output], [*other_inputs, *(f.path for f in self.files if not f.identity)])
        every = sum(file.count for file in self.files)
        is_whole = self.rows is None or (
            len(self.rows) >= every and len(np.unique(self.rows)) == every
        )
        if lost := (*([] if is_whole else ["the designs that are left out"]), *self.lost):
            spare_inputs([output], self.paths, " and ".join(dict.fromkeys(lost)))
