"""Patterns as text: grids of 0 and 1, flattened cells, rows of octant bits, or codes."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput
from eesgen.readers.code_table import lists_codes, patterns_from_codes
from eesgen.readers.inputs import Reading, format_pixels
from eesgen.readers.pattern_array import Patterns, may_be_lines_of_cells, patterns_from_array
from eesgen.readers.printed import ROW_END, plain_rows
from eesgen.readers.text import COMMENT, number_in, separator_of, split_fields

# Each field becomes one letter, so that a row is judged by string methods.
_LETTERS = {0: "0", 1: "1", 255: "F", -1: "M"}
_PIXELS = "".join(_LETTERS.values())
_OTHER_NUMBER, _WORD, _EMPTY = "n", "w", "_"
_VALUE_OF_LETTER = np.zeros(128, np.int16)
_VALUE_OF_LETTER[list(_PIXELS.encode())] = list(_LETTERS)

_TRUTHS = {"true": 1, "false": 0, "wahr": 1, "falsch": 0, "vrai": 1, "faux": 0}
_NUMBERED_NAME = re.compile(r"([a-z]+)[ _]?(\d{1,7})", re.IGNORECASE)
_SEPARATORS = ",;\t "
_TITLES_COMPARED = 9
_LEAST_NEARLY_SQUARE = 4


class _Letters(dict[str, str]):
    def __missing__(self, field: str) -> str:
        text = field.strip(" '\N{NO-BREAK SPACE}\t").lower()
        value = _TRUTHS.get(text, number_in(text))
        if value is None:
            letter = _WORD if text else _EMPTY
        else:
            letter = _LETTERS.get(value, _OTHER_NUMBER)  # type: ignore[arg-type]
        if len(self) < 1000:
            self[field] = letter
        return letter


_LETTER_OF = _Letters()


@dataclass(slots=True)
class _Row:
    line: int
    text: str
    letters: str
    after_break: bool


def patterns_from_text(text: str, reading: Reading) -> list[Patterns]:
    """Several only for codes of different sizes or corner rules."""
    if lists_codes(text):
        return patterns_from_codes(text)
    rows, titles = _data_rows(plain_rows(text))
    if not rows:
        raise BadInput("It holds no rows of 0 and 1, and no codes such as 9:0x1a2b.")
    columns, holds_bits = _named_columns(titles, reading.shape)
    if columns:
        return [patterns_from_array(_values(rows, columns), reading, holds_bits)]
    rows, first_column = _without_numbering(rows)
    width = len(rows[0].letters)
    values = _values(rows, range(first_column, width))
    height = None if holds_bits else _height_of_cells(rows, values.shape[1], reading.shape)
    if height:
        values = values.reshape(-1, height, values.shape[1])
        return [patterns_from_array(values, reading, axes="plain")]
    patterns = patterns_from_array(values, reading, holds_bits)
    if holds_bits is None and patterns.pixels.shape[1:] == values.shape:
        _refuse_nearly_square(values.shape, reading)
    return [patterns]


def _refuse_nearly_square(shape: tuple[int, ...], reading: Reading) -> None:
    """A square cell that lost a line would be stretched over its period."""
    rows, columns = shape
    is_meant = reading.shape or len(set(reading.given_lattice_m or ())) > 1
    if abs(rows - columns) == 1 and min(shape) >= _LEAST_NEARLY_SQUARE and not is_meant:
        raise BadInput(
            f"It has {rows} rows and {columns} columns. If the cell is square, a line is missing "
            f"or stray; if it is not, add --pixels {format_pixels(shape)}."
        )


def _height_of_cells(rows: list[_Row], width: int, shape: tuple[int, int] | None) -> int | None:
    """Of cells that blank lines or titles set apart. A stray blank line in one square is none."""
    starts = [index for index, row in enumerate(rows) if row.after_break or not index]
    heights = np.diff([*starts, len(rows)]).tolist()
    if shape or len(rows) == width or len(heights) in (1, len(rows)):
        return None
    if heights[0] != width and may_be_lines_of_cells(width):
        return None
    if len(set(heights)) > 1:
        other = next(index for index, height in enumerate(heights) if height != heights[0])
        raise BadInput(
            f"The cell at line {rows[0].line} has {heights[0]} rows, and the one at line "
            f"{rows[starts[other]].line} has {heights[other]}. If they are one, add --pixels."
        )
    return int(heights[0])


def _data_rows(text: str) -> tuple[list[_Row], list[str]]:
    """The rows that are mostly numbers, and the other lines."""
    rows: list[_Row] = []
    titles: list[str] = []
    after_break, width = False, 0
    for number, line in enumerate(text.split("\n"), 1):
        for part in line.split(ROW_END):
            letters = _letters(part)
            in_table = len(letters) == width > 2 and part not in titles[:_TITLES_COMPARED]
            if (in_table and not after_break) or _is_data(letters):
                rows.append(_Row(number, part, letters, after_break))
                after_break, width = False, len(letters)
            else:
                titles += [part] if letters else []
                after_break = True
    return rows, titles


def _letters(line: str) -> str:
    tight = line.strip(" ").replace(", ", ",")
    digits, marks = tight[::2], tight[1::2]
    # Most files are like `1,0,1`.
    if marks and marks[0] in _SEPARATORS and not marks.strip(marks[0]) and not digits.strip("01"):
        return digits
    return "".join(map(_LETTER_OF.__getitem__, _fields(line)))


def _fields(line: str) -> list[str]:
    if COMMENT.match(line):
        return [line]
    if "#" in line:
        line = re.sub(r"\s# .*", "", line)
    line = line.rstrip(_SEPARATORS)
    fields = split_fields(line, separator_of(line)) if line.strip('"' + _SEPARATORS) else []
    packed = len(fields) == 1 and not fields[0].strip("01")
    return list(fields[0]) if packed else fields


def _is_data(letters: str) -> bool:
    return len(letters) - letters.count(_EMPTY) > 2 * letters.count(_WORD)


def _named_columns(
    titles: list[str], shape: tuple[int, int] | None
) -> tuple[list[int], bool | None]:
    """The columns headed like `bit0`, `bit1`… or `p0`, `p1`…, in that order; and if they are bits.

    A title may also say `bits` or `pixels`.
    """
    for title in titles[:_TITLES_COMPARED]:
        columns_of: dict[str, dict[int, int]] = defaultdict(dict)
        for column, field in enumerate(_fields(title.lstrip("# "))):
            if name := _NUMBERED_NAME.fullmatch(field.strip()):
                columns_of[name[1].lower()][int(name[2])] = column
        for word, columns in columns_of.items():
            is_flat = shape is not None and len(columns) == shape[0] * shape[1]
            if is_flat or (word in ("b", "bit") and len(columns) > 2):
                return [columns[number] for number in sorted(columns)], not is_flat
    header = "\n".join(titles[:_TITLES_COMPARED]).lower()
    if re.search(r"^\W*bits\W*$|octant bits", header, re.MULTILINE):
        return [], True
    return [], False if re.search(r"^\W*pixels\W*$", header, re.MULTILINE) else None


def _without_numbering(rows: list[_Row]) -> tuple[list[_Row], int]:
    """Drop a first row that counts 0, 1, 2… as pandas writes it, and find the first real column."""

    def counts(fields: list[str]) -> bool:
        values = [number_in(field) for field in fields]
        return len(values) > 2 and any(values == [*range(n, n + len(values))] for n in (0, 1))

    top = _fields(rows[0].text) if _OTHER_NUMBER in rows[0].letters else []
    if len(rows) > 1 and (counts(top) or counts(top[1:])):
        rows = rows[1:]
    first = {row.letters[0] for row in rows}
    # An empty column that completes a square is part of the cell.
    if first == {_EMPTY} and len(rows) != len(rows[0].letters):
        return rows, min(len(row.letters) - len(row.letters.lstrip(_EMPTY)) for row in rows)
    # Two rows are numbered 0 and 1, which only the empty heading tells from pixels.
    is_headed = len(rows) < 3 and top[:1] == [""]
    is_numbered = _OTHER_NUMBER in first and counts([_fields(row.text)[0] for row in rows])
    return rows, int(is_headed or is_numbered)


def _values(rows: list[_Row], columns: range | list[int]) -> NDArray[np.int16]:
    """(row, column). Rows have one length, unless their columns are picked by name."""
    if isinstance(columns, range):
        picked = [row.letters[columns.start :] for row in rows]
    else:
        width = max(columns) + 1
        letters = "".join(row.letters[:width].ljust(width, _EMPTY) for row in rows)
        table = np.frombuffer(letters.encode(), np.uint8).reshape(len(rows), width)[:, columns]
        picked = [line.tobytes().decode() for line in table]
    for row, letters in zip(rows, picked, strict=True):
        if stray := letters.strip(_PIXELS):
            at = letters.index(stray[0])
            column = columns.start + at if isinstance(columns, range) else columns[at]
            raise BadInput(_stray_value(row, column))
        if len(letters) != len(columns):
            raise BadInput(
                f"The rows are ragged: line {rows[0].line} has {len(columns)} values, and line "
                f"{row.line} has {len(letters)}. Write a 0 or a 1 for every pixel."
            )
    codes = np.frombuffer("".join(picked).encode(), np.uint8)
    return _VALUE_OF_LETTER[codes].reshape(len(rows), len(columns))


def _stray_value(row: _Row, column: int) -> str:
    fields = _fields(row.text)
    value = fields[column].strip()[:20] if column < len(fields) else ""
    cure = "A pixel is 0 or 1 (metal)"
    if len(fields) == 1:
        cure += ", and a code is written with its size, like 9:0x1a2b"
    return f"Line {row.line}, column {column + 1} is {repr(value) if value else 'empty'}. {cure}."
