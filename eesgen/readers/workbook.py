"""A worksheet of an Excel workbook, as text for the readers of tables."""

import re
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from eesgen.errors import BadInput, choose
from eesgen.readers.containers import MAX_UNPACKED_BYTES, check_unpacked
from eesgen.readers.names import NAME
from eesgen.readers.text import MAX_BYTES, check_file

MAX_CELLS = 20_000_000

_ROW_NUMBER = re.compile(rb'row r="(\d+)"')
# A field that has no words.
_VALUE = re.compile(rf"(?:^|\t)(?:[-+#\d][-+\d.,;e ]*|{NAME.pattern}\S*)(?:\t|$)", re.I | re.M)


def sheet_as_text(path: Path, name: str | None) -> str:
    """The one so named, or else the only one with numbers or codes, with tabs between values."""
    check_file(path, MAX_BYTES)
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = shown if name is None else [choose("worksheet", name, book.sheet_names)]
            read = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            texts = ((one.name, _as_text(one.to_python(skip_empty_area=False))) for one in read)
            filled = (named for named in texts if len(names) == 1 or _VALUE.search(named[1]))
            tables = dict(islice(filled, 2))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadInput("It is damaged, or is no .xlsx workbook. Save it again.") from error
    if len(tables) > 1:
        raise BadInput(
            f"It has several worksheets with values, such as {' and '.join(tables)}. "
            "Save one as CSV, or for patterns name it with --array."
        )
    return "".join(tables.values())


def _check_size(path: Path) -> None:
    """A sheet is read as a full rectangle, so one value in a far corner would fill the memory."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(item.file_size for item in archive.infolist()))
        for item in archive.namelist():
            if item.startswith("xl/worksheets/") and item.endswith(".xml"):
                with archive.open(item) as stream:
                    xml = stream.read(MAX_UNPACKED_BYTES)
                rows = max(map(int, _ROW_NUMBER.findall(xml)), default=0)
                columns = _widest(xml, rows)
                if rows * columns > MAX_CELLS:
                    raise BadInput(
                        f"A worksheet spans {rows:,} rows by {columns:,} columns, and the limit is "
                        f"{MAX_CELLS:,} cells. Delete far cells, or save it as CSV."
                    )


def _widest(xml: bytes, rows: int) -> int:
    """At least the number of columns. Names too short to break the limit aren't looked for."""
    letters = 3 if rows * _column_number(b"ZZ") <= MAX_CELLS else 2
    names = set(re.findall(rb'c r="([A-Z]{%d,7})' % letters, xml))
    return max(map(_column_number, names), default=_column_number(b"Z" * (letters - 1)))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


class _Fields(dict[Any, str]):
    """Each value as text, quoted where it must be. TRUE is the same key as 1."""

    def __missing__(self, value: Any) -> str:
        text = " ".join(str(value).split())
        return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _as_text(rows: list[list[Any]]) -> str:
    fields = _Fields({0: "0", 1: "1"})
    return "\n".join("\t".join(map(fields.__getitem__, row)) for row in rows)
