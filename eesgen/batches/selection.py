"""Picking from a batch: designs by `--select` or by name, and curves by `--origin`."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Origin
from eesgen.cells.space import CellSpace
from eesgen.errors import BadInput, check_range, choose
from eesgen.options import Options, listed, option, text, whole

MAX_SELECTED = 10_000_000


def _spans(value: Any, name: str) -> str:
    """As text, whether it was given so or as row numbers."""
    if isinstance(value, range) and value.step == 1 and value.start >= 0 and value:
        return f"{value.start}-{value.stop - 1}"
    if isinstance(value, str):
        return value
    return ",".join(str(whole(row, name)) for row in listed(value))


class Selecting(Options):
    select: str | None = option(_spans, "Only these designs, counted from 0.", metavar="0-9,42")

    def selected_rows(self, count: int) -> NDArray[np.intp]:
        """Each once and in the order given; all without `select`."""
        if self.select is None:
            return np.arange(count)
        if not self.select.strip():
            raise BadInput("--select names no design.")
        spans = [_span(part) for part in self.select.split(",")]
        if (last := max(last for _, last in spans)) >= count:
            raise BadInput(
                f"--select asks for design {last}, but the designs are numbered 0 to {count - 1}."
            )
        named = sum(last - first + 1 for first, last in spans)
        check_range("The number of designs in --select", named, 1, MAX_SELECTED)
        rows = np.concatenate([np.arange(first, last + 1) for first, last in spans])
        return rows[np.sort(np.unique(rows, return_index=True)[1])]

    def selected(self, batch: Batch) -> Batch:
        chosen = batch if self.select is None else batch[self.selected_rows(len(batch))]
        if not len(chosen):
            raise BadInput(f"{batch.title} holds no designs.")
        return chosen


class ChoosingOrigin(Options):
    origin: Origin | None = option(
        lambda value, name: Origin(choose(name, text(value, name), map(str, Origin))),
        "Which curves, where the batch has both.",
        metavar="attached|simulated",
    )


def _span(part: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,18})\s*(?:[-\u2013]\s*(\d{1,18})\s*)?", part)
    if not match or int(match[2] or match[1]) < int(match[1]):
        raise BadInput(f"Can't read {part!r} in --select. Write it like 0-9,42.")
    return int(match[1]), int(match[2] or match[1])


def rows_named(batch: Batch, names: Iterable[str]) -> dict[str, list[int]]:
    """The rows of each of these names that the batch holds."""
    start = f"{batch.cells.patterns.shape[-1]}:" if batch.cells.grids is None else ""
    wanted = dict.fromkeys(name for name in names if name.startswith(start))
    if not wanted:
        return {}
    held: Iterable[tuple[int, str]]
    if batch.cells.codes is None:
        held = enumerate(name for chunk in batch.only_cells().chunks() for name in chunk.names)
    else:
        codes, space = batch.codes, CellSpace.octant(batch.size)
        numbers = (int(name.partition(":")[2], 16) for name in wanted if "x" in name)
        sought = [number for number in numbers if number < 2**64]
        rows = np.flatnonzero(np.isin(codes, np.array(sought, np.uint64))).tolist()
        held = ((row, space.name(codes[row])) for row in rows)
    found: dict[str, list[int]] = {}
    for row, name in held:
        if name in wanted:
            found.setdefault(name, []).append(row)
    return found
