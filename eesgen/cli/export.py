"""`eesgen export`."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from eesgen.api.export import export
from eesgen.cli.command import Command, input_stem
from eesgen.cli.terminal import print_table
from eesgen.errors import choose, counted
from eesgen.exports.folder import Exported
from eesgen.exports.index import Table
from eesgen.exports.request import FORMATS
from eesgen.exports.text import metals_in_words
from eesgen.records.verdict import Status
from eesgen.units import format_length

HELP = """Settings stored in FILE are the defaults.

\b
Examples:
  eesgen export designs.h5 --format fab --select 0 --tile 20x20
  eesgen export states.h5 --format fab --layout map.csv
  eesgen export cells.h5 --format dxf --period 4.5mm
  eesgen export simulated.h5 --format touchstone
"""

_LISTED = 10


def _print_summary(exported: Exported) -> None:
    table, kind = exported.table, exported.format
    count, verdicts = len(table["row"]), Counter(table["verdict"])
    panel = "a panel of " if "cells" in table else ""
    print(f"Wrote {panel}{counted(count, 'design')} as {kind} to {exported.path}.")
    if kind == "fab" and len(zips := [n for n in exported.files if n.endswith(".zip")]) <= _LISTED:
        print(f"For the board house: {', '.join(zips)}.")
    if exported.origin:
        print(f"Curves: {exported.origin}.")
    tally = ", ".join(f"{verdicts[status]:,} {status}" for status in Status if verdicts[status])
    is_ideal = all(sheet.is_ideal for sheet in exported.sheets)
    metal = "ideal, with no loss or thickness" if is_ideal else metals_in_words(exported.sheets)
    print(f"Metal: {metal}. Verdict: {tally}.")
    if "period_mm" in table:
        print_table(_listing(table))
    for remark in exported.remarks:
        print(remark)
    if exported.results and exported.path:
        script, results = exported.path / f"run_{kind}.py", exported.path / exported.results
        print(f"Run {script} in a Python that has {'MEEP' if kind == 'meep' else 'PyAEDT'}.")
        print(f"Its Touchstone files will be in {results}.")


def _listing(table: Table) -> list[list[str]]:
    count = len(table["row"])
    rows = [
        [
            f"#{table['row'][index]} {table['code'][index]}",
            table["class"][index],
            _verdict(table["verdict"][index], table["margin_db"][index]),
            f"{table['width_mm'][index]:g} × {table['height_mm'][index]:g} mm",
            _length(table["line_mm"][index]),
            _length(table["gap_mm"][index]),
        ]
        for index in range(min(count, _LISTED))
    ]
    if count > _LISTED:
        least = (_length(min(table[name])) for name in ("line_mm", "gap_mm"))
        rows.append([f"all {count:,}", "", "", "", *least])
    return [["design", "class", "verdict", "size", "smallest line", "smallest gap"], *rows]


def _verdict(status: str, margin_db: float) -> str:
    return status if math.isnan(margin_db) else f"{status} {margin_db:+.2f} dB"


def _length(millimetres: float) -> str:
    return format_length(millimetres / 1e3, digits=4) if math.isfinite(millimetres) else "none"


def _folder_name(given: Mapping[str, Any]) -> str:
    return f"{input_stem(given).replace('.', '-')}-{choose('format', given['format'], FORMATS)}"


COMMAND = Command(export, "Exporting", _print_summary, _folder_name)
