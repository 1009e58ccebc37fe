"""A user's table of designs and their labels."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from eesgen.errors import BadInput, choose
from eesgen.readers.code_table import DesignTable, Row, check_one_code_column, read_design_table
from eesgen.readers.names import NAME, Key, name_in
from eesgen.readers.text import naming, read_table_text, unguarded

MAX_LABEL_LENGTH = 200


def read_labels(path: Path, column: str | None = None) -> tuple[dict[Key, str], list[str]]:
    """Each design's label, and a description of every later line that names no design.

    The labels are in the column so named, or else in `label`, or else in the only other one.
    """
    with naming(path):
        table = read_design_table(read_table_text(path))
        label_at = _label_column(table, column)
        found, skipped = [], []
        for row in table.rows:
            check_one_code_column(table, row)
            key = _key(table, row)
            if key is None:
                what = "row" if table.by_row else "code"
                skipped.append(f"line {row.line} ({row.at(table.key)[:30]!r} is no {what})")
            elif any(row.fields[max(len(table.headings), table.key + 1, label_at + 1) :]):
                raise BadInput(f"Line {row.line} has too many columns. Put its label in quotes.")
            else:
                found.append((f"line {row.line}", key, unguarded(row.at(label_at))))
        return gathered(found), skipped


def gathered(found: Iterable[tuple[str, Key, str]]) -> dict[Key, str]:
    """From (where it stands, design, label). An empty label is none."""
    labels: dict[Key, str] = {}
    for place, key, text in found:
        label = _tidied(text)
        if len(label) > MAX_LABEL_LENGTH:
            raise BadInput(f"The label of {place} is past {MAX_LABEL_LENGTH} letters.")
        if label and labels.setdefault(key, label).casefold() != label.casefold():
            design = key if isinstance(key, str) else f"row {key}"
            raise BadInput(
                f"Keep one label for each design: {place} labels {design} {label!r}, and an "
                f"earlier one {labels[key]!r}."
            )
    return labels


def _key(table: DesignTable, row: Row) -> Key | None:
    field = row.at(table.key)
    if not table.by_row:
        return name_in(field)
    number = re.fullmatch(r"(\d{1,10})(?:[.,]0+)?", field)
    return int(number[1]) if number else None


def _label_column(table: DesignTable, column: str | None) -> int:
    if column is not None:
        return table.headings.index(choose("column", column, table.headings))
    if (named := table.column("label", "labels")) is not None:
        return named
    keyed = (row for row in table.rows if _key(table, row) is not None)
    # A column of other designs, such as their parents, holds no labels.
    fields = ((at, field) for row in keyed for at, field in enumerate(row.fields) if field)
    filled = {at for at, field in fields if not NAME.fullmatch(field)} - {table.key}
    if len(filled) != 1:
        raise BadInput(
            "Can't tell which column has the labels. Head it `label`, or name it with "
            "--label-column."
        )
    return filled.pop()


def _tidied(label: str) -> str:
    """The same label, however a spreadsheet spelled it."""
    spaced = " ".join(unicodedata.normalize("NFC", label).split())
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", spaced)
