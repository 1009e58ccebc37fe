"""The map of `export --layout`: a table that says what stands in each cell of a panel."""

import math
import os
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput
from eesgen.options import wrong_type
from eesgen.readers.text import naming, number_in, read_table_text, separator_of, split_fields

MAX_SIDE = 1000

Entries = NDArray[np.object_]
"""(row, column) of text, from the top left. A bare cell's is empty."""

# `#3` is a design, as the summaries write it.
_COMMENT = re.compile(r"""\s*"?(?:#(?![\d#]|[A-Z/0]+[!?]|N/A)|%|sep=.$)""")
_DEGREES = re.compile(r"\s*(?:°|deg)$", re.IGNORECASE)


def map_source(value: Any, name: str) -> Path | Entries:
    """The reader of the option: a file, or rows of entries in which None is a bare cell."""
    if isinstance(value, str | os.PathLike):
        return Path(value)
    is_table = isinstance(value, list | tuple | np.ndarray) and np.iterable(value)
    if not is_table or not all(np.iterable(row) and not isinstance(row, str) for row in value):
        raise wrong_type(name, "a file, or a list of rows of designs", value)
    return _checked([["" if each is None else str(each) for each in row] for row in value])


def read_map(source: Path | Entries) -> Entries:
    if not isinstance(source, Path):
        return source
    with naming(source):
        lines = [line for line in read_table_text(source).split("\n") if not _COMMENT.match(line)]
        written = [number for number, line in enumerate(lines) if line.strip(" ")]
        lines = lines[written[0] : written[-1] + 1] if written else []
        separator = separator_of(lines[0]) if lines else None
        # Python's csv module on Windows puts a blank line after every row.
        if separator and not any(lines[1::2]):
            lines = lines[::2]
        return _checked([split_fields(line, separator) or [""] for line in lines[: MAX_SIDE + 1]])


def _checked(rows: list[list[str]]) -> Entries:
    if max([len(rows), *map(len, rows)]) > MAX_SIDE:
        raise BadInput(f"A map has at most {MAX_SIDE:,} rows and columns. Split the panel.")
    for number, row in enumerate(rows):
        if len(row) == 1 < len(rows[0]) and not row[0].strip():
            raise BadInput(
                f"Row {number + 1} of the map is a blank line. Delete it, or add commas."
            )
        if len(row) != len(rows[0]):
            raise BadInput(
                f"Row {number + 1} of the map has {len(row)} entries, and row 1 has "
                f"{len(rows[0])}. Give every row as many, with an empty one for a bare cell, and "
                "no title."
            )
    tidy = [["" if each.strip().lower() == "nan" else each.strip() for each in row] for row in rows]
    entries = np.array(tidy, object)
    if not (entries != "").any():
        raise BadInput("The map is empty. Write a design's row number or name in each cell.")
    if _has_headings(entries):
        raise BadInput(
            "The map's first row counts up, like headings. Save it with no headings of rows or "
            "columns; if they are entries, add a bare row above."
        )
    return entries


def _has_headings(entries: Entries) -> bool:
    """Counters as pandas writes them, or coordinates. They would pass for designs or phases."""
    top, left = entries[0].tolist(), entries[:, 0].tolist()
    if top[0] == "":
        return all(_counts(rim) or _steps_evenly(rim) for rim in (top[1:], left[1:]))
    below = entries[1] if len(entries) > 1 else ()
    return len(top) > 2 and _counts(top) and any(re.search("[.,]", each) for each in below)


def _counts(rim: list[str]) -> bool:
    counters = [str(number) for number in range(len(rim) + 1)]
    return len(rim) > 1 and rim in (counters[:-1], counters[1:])


def _steps_evenly(rim: list[str]) -> bool:
    values = [value for value in map(number_in, rim) if value is not None and math.isfinite(value)]
    steps = [after - before for before, after in pairwise(values)]
    is_even = all(step and math.isclose(step, steps[0], rel_tol=0.02) for step in steps)
    return len(values) == len(rim) > 2 and is_even


def converted(entries: Entries, convert: Callable[[str], float], bare: float) -> NDArray[Any]:
    """Each distinct entry is converted once, and a refusal says where it first stands."""
    values, texts = {"": bare}, entries.ravel().tolist()
    for place, text in enumerate(texts):
        try:
            if text not in values:
                values[text] = convert(text)
        except BadInput as error:
            row, column = divmod(place, entries.shape[1])
            raise BadInput(f"Row {row + 1}, column {column + 1} of the map: {error}") from None
    return np.reshape([values[text] for text in texts], entries.shape)


def row_number(text: str, count: int) -> int:
    """Of a design among so many, as `3`, `#3` or `3.0`."""
    number = number_in(text.removeprefix("#"))
    if number is not None and number.is_integer() and 0 <= number < count and "_" not in text:
        return int(number)
    raise BadInput(
        f"{text[:40]!r} is none of the designs, which are numbered 0 to {count - 1}. Write such a "
        "number or a design's name, or nothing for a bare cell; for phases, add --phases-at 28GHz."
    )


def degrees(text: str) -> float:
    number = number_in(_DEGREES.sub("", text))
    if number is None or not math.isfinite(number) or "_" in text:
        raise BadInput(f"{text[:40]!r} is no phase. With --phases-at, write degrees, like -90.")
    return number % 360
