"""Tables whose rows name designs: lists of codes, labels, and the index of an export."""

import csv
import io
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eesgen.cells.geometry import Bits, corner_rule
from eesgen.cells.names import FULL_CODE_COLUMN
from eesgen.cells.space import CellSpace
from eesgen.errors import BadInput
from eesgen.readers.names import NAME, is_hash, mention_in, name_in
from eesgen.readers.pattern_array import CORNERS_OF_CODES, Patterns
from eesgen.readers.text import COMMENT, naming, number_in, read_text, separator_of

# Also one with a slip in it, which must be refused and not passed over.
_CODE = re.compile(rf"\d[a-z]?:0x|{NAME.pattern}", re.IGNORECASE)
_BARE_CODE = re.compile(r"\d[0-9a-z]*:0x[0-9a-f]+", re.IGNORECASE)
_AFTER_CODE = re.compile(rf'(?:{NAME.pattern})[\w.]*"? *([,;\t|])', re.IGNORECASE)
_TRAILING_COMMENT = re.compile(r"(?<=[0-9a-fA-F]) +#.*")
_CODE_HEADINGS = ("code", "codes")
_GRID_ROW = re.compile(r'^[\[ "]*(?:[01](?:[.,]0*)?[",;\t \]]*){3,}+$', re.MULTILINE)

Coded = tuple[CellSpace, int]


class Row(NamedTuple):
    line: int
    fields: list[str]

    def at(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


@dataclass(frozen=True)
class DesignTable:
    """The rows from the first that names a design. `key` is the column that does.

    That column holds codes, or else, where `by_row` is set, rows of a batch.
    """

    headings: list[str]
    rows: list[Row]
    key: int
    by_row: bool = False

    def column(self, *names: str) -> int | None:
        found = (at for at, heading in enumerate(self.headings) if heading.casefold() in names)
        return next(found, None)

    def full_code(self, row: Row) -> str:
        """What an export's index has beside a name that is a hash."""
        return "" if self._full_code_at is None else row.at(self._full_code_at)

    @cached_property
    def _full_code_at(self) -> int | None:
        return self.column(FULL_CODE_COLUMN)


def lists_codes(text: str) -> bool:
    """A code in the title of a grid doesn't make a list."""
    has_mark = any(mark in text for mark in ("0x", "0X", ":h", "_h"))
    if not has_mark or not _CODE.search(text) or _GRID_ROW.search(text):
        return False
    others = (line for line in text.split("\n") if not _CODE.search(line))
    rows = (line.split(separator_of(line)) for line in others if not COMMENT.match(line))
    return not any(len(row) > 2 and None not in map(number_in, row) for row in rows)


def read_design_table(text: str) -> DesignTable:
    """A column headed `code` wins. Lines that start with `#` are comments."""
    rows = _rows(text)
    start = next((at for at, row in enumerate(rows) if any(map(_is_code, row.fields))), len(rows))
    for at, row in enumerate(rows[: start + 10]):
        table = DesignTable(row.fields, rows[at + 1 :], 0)
        if (key := table.column(*_CODE_HEADINGS)) is not None and _is_heading(row):
            return DesignTable(table.headings, table.rows, key)
    for at, row in enumerate(rows[:start] if start == len(rows) else ()):
        if (key := DesignTable(row.fields, [], 0).column("row")) is not None:
            return DesignTable(row.fields, rows[at + 1 :], key, by_row=True)
    if start == len(rows):
        raise BadInput("It holds no codes like 9:0x1a2b, and no column headed `row`.")
    first_columns = [_code_columns(row)[:1] for row in rows[start:]]
    counts = Counter(column for columns in first_columns for column in columns)
    key = min(counts, key=lambda column: (-counts[column], column))
    # A title may mention a code in another place.
    start += first_columns.index([key])
    is_headed = start > 0 and _is_heading(rows[start - 1])
    return DesignTable(rows[start - 1].fields if is_headed else [], rows[start:], key)


def check_one_code_column(table: DesignTable, row: Row) -> None:
    if len(_code_columns(row)) > 1 and table.column(*_CODE_HEADINGS) is None:
        raise BadInput(f"Line {row.line} has several codes. Head the designs' own column `code`.")


def patterns_from_codes(text: str) -> list[Patterns]:
    """For each grid, number of sheets and corner rule."""
    table = read_design_table(text)
    corners_at = table.column("corners")
    listed: dict[tuple[tuple[int, int], int, str], list[Coded]] = defaultdict(list)
    for row in table.rows:
        fields = _listed_in(table, row)
        try:
            corners = row.at(corners_at) if corners_at is not None else ""
            rule = corner_rule(corners) if corners and fields else CORNERS_OF_CODES
            for field in fields:
                space, number = _parsed(table.full_code(row) or field)
                listed[space.shape, space.sheets, rule].append((space, number))
        except BadInput as error:
            raise BadInput(f"Line {row.line}: {error}") from None
    return [Patterns(decoded(codes), rule) for (_, _, rule), codes in listed.items()]


def _parsed(field: str) -> Coded:
    is_within = _is_code(field) and not _BARE_CODE.fullmatch(field)
    mention = mention_in(field) if is_within else None
    if mention and is_hash(mention):
        raise BadInput(f"{mention} lacks the cell's pixels. Name its batch, CSV or DXF.")
    return CellSpace.parse(mention or field)


def decoded(codes: list[Coded]) -> Bits:
    """The patterns, in order, of codes whose spaces differ at most in their symmetry."""
    rows_of = defaultdict(list)
    for row, (space, _) in enumerate(codes):
        rows_of[space].append(row)
    pixels = np.empty((len(codes), *codes[0][0].bit_of_pixel.shape), np.uint8)
    for space, rows in rows_of.items():
        pixels[rows] = space.decode(space.of_numbers([codes[row][1] for row in rows]))
    return pixels


def index_mentions(path: Path) -> set[str]:
    """Each design of an export by its code, or where it has none, by its hash."""
    with naming(path):
        table = read_design_table(read_text(path))
        found = (mention_in(table.full_code(row) or row.at(table.key)) for row in table.rows)
        return set(filter(None, found))


def read_index(path: Path) -> dict[str, str | None]:
    """The designs of an export, each with its corner rule where it has just one."""
    with naming(path):
        table = read_design_table(read_text(path))
        corners_at = table.column("corners")
        rules: dict[str, set[str]] = defaultdict(set)
        for row in table.rows:
            if name := name_in(row.at(table.key)):
                rules[name].add("" if corners_at is None else row.at(corners_at))
        return {
            name: corner_rule(rule) if rule and not others else None
            for name, (rule, *others) in rules.items()
        }


def _listed_in(table: DesignTable, row: Row) -> list[str]:
    """The fields that should be codes. A line of words, or a repeated heading, has none."""
    filled = [field for field in row.fields if field]
    if len(filled) > 1 and len(table.headings) < 2 and all(map(_is_code, filled)):
        return filled
    field = row.at(table.key)
    if not _is_code(field):
        # A line without a code may be a design that would be lost unnoticed.
        return [field or ", ".join(filled)] if re.search(r"\d", " ".join(filled)) else []
    # Under no headings, a later code that words set apart is in a note.
    if table.headings or _is_code(row.at(table.key + 1)):
        check_one_code_column(table, row)
    return [field]


def _is_code(field: str) -> bool:
    """Or the name of a file that has one. Among other words it is a note."""
    found = _CODE.search(field)
    return found is not None and (" " not in field or bool(re.search(r"\.\w{2,4}$", field)))


def _code_columns(row: Row) -> list[int]:
    return [at for at, field in enumerate(row.fields) if _is_code(field)]


def _is_heading(row: Row) -> bool:
    return not any(map(_is_code, row.fields))


def _rows(text: str) -> list[Row]:
    lines = [_uncommented(line) for line in text.split("\n")]
    beside = next(filter(None, map(_AFTER_CODE.search, lines[:1000])), None)
    if beside:
        # What follows a code, since a label may hold another separator.
        separator = beside.groups()[-1]
    else:
        examples = [line for line in lines if _CODE.search(line)] or [*filter(None, lines), ""]
        separator = Counter(map(separator_of, examples[:1000])).most_common(1)[0][0] or " "
    stream = io.StringIO("\n".join(lines))
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [Row(reader.line_num, [field.strip() for field in fields]) for fields in reader]
    except csv.Error as error:
        raise BadInput(f"Line {reader.line_num} has a stray quote ({error}).") from error
    return [row for row in rows if any(row.fields)]


def _uncommented(line: str) -> str:
    """NumPy writes the headings as a comment, and `#` may itself head a column."""
    if not COMMENT.match(line):
        is_bare = "#" in line and separator_of(line.partition("#")[0]) is None
        return _TRAILING_COMMENT.sub("", line) if is_bare else line
    headings = {field.strip(' "#').casefold() for field in line.split(separator_of(line) or ",")}
    is_header = len(headings) > 1 and headings & {*_CODE_HEADINGS, "row", "label"}
    return line.replace("#", "", 1).lstrip(" ") if is_header and not _CODE.search(line) else ""
