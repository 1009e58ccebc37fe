"""An export's folder: its files, and what to tell of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eesgen.artwork.formats import DRAWINGS, Drawing
from eesgen.batches.curves import Origin
from eesgen.cells.names import INDEX_FILE, PANEL, file_stem
from eesgen.errors import Unmet
from eesgen.exports.checks import cautions
from eesgen.exports.curves import write_curves
from eesgen.exports.designs import Outgoing, each_design
from eesgen.exports.export import Export
from eesgen.exports.index import Row, Table, smallest_features_m, write_index
from eesgen.exports.placement import BARE
from eesgen.exports.request import CURVES, SCRIPTS
from eesgen.exports.text import write_table
from eesgen.exports.verdicts import (
    tolerances_to_order,
)
from eesgen.records.stack import Sheet

if TYPE_CHECKING:
    from eesgen.artwork.panel import Panel

# A copy that the user has given another name is theirs.
_OWN_LAYER = r"\w+(-board\d)?(-sheet\d|-ground|-mask-top|-mask-bottom)?"


@dataclass(frozen=True)
class Exported:
    """`table` is the index file's columns, with a row for each design; lengths are in mm.

    `sheets` are what the patterns are made of, and `origin` that of the curves that went out.
    `contents` holds the files' bytes if there was no `output`. `results` is the folder that a
    script will fill.
    """

    format: str
    path: Path | None
    files: list[str]
    table: Table = field(repr=False)
    sheets: tuple[Sheet, ...]
    origin: Origin | None
    remarks: list[str]
    results: str | None = None
    contents: dict[str, bytes] = field(default_factory=dict, repr=False)


def delivering(export: Export, exported: Exported) -> Exported:
    """Raises `Unmet`, with the export as its result, if designs failed to solve just now."""
    if export.was_solved:
        from eesgen.simulation.run import require_all_solved

        try:
            require_all_solved(export.batch)
        except Unmet as unmet:
            raise Unmet(str(unmet), exported) from None
    return exported


def write_folder(export: Export, folder: Path, earlier: list[Row]) -> Exported:
    """`earlier` is the index that this one replaces."""
    kind, results = export.request.format, None
    remarks = [*cautions(export), *export.remarks]
    if kind in CURVES:
        planes_m = export.request.planes or (0.0, 0.0)
        remarks += write_curves(folder, _designs(export), kind, planes_m)
    elif kind in SCRIPTS:
        from eesgen.exports.scripts import write_script

        results = write_script(folder, kind, list(_panels(export)))
    elif kind == "fab":
        _write_orders(export, folder)
    else:
        _write_drawings(export, folder, DRAWINGS[kind])
    if export.mapped:
        remarks += export.mapped.remarks()
    if export.placement and export.request.phases_at:
        grid = export.placement.grid
        write_table(
            folder / f"{PANEL}-map.csv", np.where(grid == BARE, "", export.rows[grid].astype(str))
        )
    remarks += write_index(folder / INDEX_FILE, export.table, earlier)
    files = sorted(path.name for path in folder.iterdir())
    sheets = export.stack.sheets
    return Exported(kind, None, files, export.table, sheets, export.batch.origin, remarks, results)


def _designs(export: Export) -> Iterator[Outgoing]:
    return each_design(export.batch, export.standings, export.request.progress)


def _panels(export: Export) -> Iterator["Panel"]:
    from eesgen.artwork.panel import Panel

    if export.mapped:
        yield export.mapped.panel(export.layout, export.standings)
        return
    for row, one in enumerate(_designs(export)):
        panel = Panel.of(one.name, one.metal, one.setup, export.layout, str(one.standing))
        # The index's are the smallest of any sheet, and a board's are of its own sheets.
        smallest_m = smallest_features_m(export.table, slice(row, row + 1))
        yield replace(panel, smallest_m=smallest_m) if len(one.metal) == 1 else panel


def _write_drawings(export: Export, folder: Path, drawing: Drawing) -> None:
    with drawing.writer() as write:
        for panel in _panels(export):
            parts = {"": panel} if drawing.has_arrays else panel.sheet_by_sheet()
            for ending, part in parts.items():
                write(folder / (file_stem(panel.name) + ending + drawing.suffix), part)


def _write_orders(export: Export, folder: Path) -> None:
    from eesgen.exports.fab import write_fab

    tolerances = tolerances_to_order(export.stored, export.request.process)
    for panel in _panels(export):
        write_fab(folder / f"{file_stem(panel.name)}.zip", panel, tolerances)


def remove_stale_layers(exported: Exported, folder: Path) -> None:
    """A ground or board of the same design on another stack would go to the board house with it."""
    suffix = {"gerber": ".gbr", "fab": ".zip"}.get(exported.format)
    names, written = {file_stem(name): name for name in exported.table["code"]}, set(exported.files)
    if "cells" in exported.table:
        names = {PANEL: PANEL}
    for path in folder.glob(f"*{suffix}") if suffix else ():
        name = names.get(path.stem.partition("-")[0])
        if name and path.name not in written and re.fullmatch(_OWN_LAYER, path.stem):
            content = path.read_bytes()
            if content.startswith(f"G04 eesgen {name}*".encode()) or content.endswith(
                f"eesgen {name}".encode()
            ):
                path.unlink()
