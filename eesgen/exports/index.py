"""The index of an export's folder, which keeps what its user has typed into it."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.artwork.layout import Layout
from eesgen.batches.batch import Batch
from eesgen.cells import measures, rules
from eesgen.cells.classes import CLASS_NAMES
from eesgen.cells.names import FULL_CODE_COLUMN
from eesgen.errors import BadInput
from eesgen.exports.text import guarded, one_line, write_table
from eesgen.exports.verdicts import Standing
from eesgen.readers.names import name_in
from eesgen.readers.text import read_text, separator_of

Table = dict[str, list[Any]]
# A column's title, and how many before it have the same: a user's may be blank or repeated.
Heading = tuple[str, int]
Row = dict[Heading, object]

_CODE, _LABEL = ("code", 0), ("label", 0)


def index_table(
    batch: Batch, rows: NDArray[np.intp], layout: Layout, standings: list[Standing]
) -> Table:
    count, setups, lattices_m = len(batch), batch.setups.each(len(batch)), batch.setups.lattices_m
    stack_texts = {id(one): one_line(str(one.stack)) for one in setups if one.states("stack")}
    fill, line_m, gap_m = _measures(batch)
    table: Table = {
        "row": rows.tolist(),
        "code": batch.names,
        "class": [CLASS_NAMES[index] for index in batch.classes],
        "corners": [batch.corners if batch.setups.shared.states("corners") else ""] * count,
        "label": batch.labels.texts() if batch.labels else [""] * count,
        "fill": fill.round(4).tolist(),
    }
    if batch.asked_labels:
        table["unverified_label"] = batch.asked_labels.texts()
    if lattices_m is not None:
        width_m, height_m = (lattices_m * (layout.columns, layout.rows) + 2 * layout.border_m).T
        lengths_m = {"period_mm": lattices_m[:, 0]}
        if batch.setups.periods_y_m is not None:
            lengths_m["period_y_mm"] = lattices_m[:, 1]
        lengths_m |= {
            "width_mm": width_m,
            "height_mm": height_m,
            "line_mm": line_m,
            "gap_mm": gap_m,
        }
        table |= {name: (1e3 * values).round(6).tolist() for name, values in lengths_m.items()}
    table |= {
        "verdict": [str(standing.status) for standing in standings],
        "margin_db": [round(standing.margin_db, 2) for standing in standings],
        "stack": [stack_texts.get(id(setup), "") for setup in setups],
    }
    if batch.cells.codes is None and any(codes := batch.full_codes):
        table[FULL_CODE_COLUMN] = codes
    return table


def _measures(batch: Batch) -> NDArray[np.float64]:
    """(3, design): the mean fill of the sheets, and the smallest line and gap of any, in metres."""
    lattices_m = batch.setups.lattices_m
    if lattices_m is None:
        lattices_m = np.full((len(batch), 2), np.nan)
    if batch.is_square_pixels and batch.setups.periods_y_m is None:
        cells, pixel_m = (batch.patterns, batch.corners), lattices_m[:, 0] / batch.size
        line, gap = rules.smallest_line(*cells), rules.smallest_gap(*cells)
        return np.array([rules.metal_fill(*cells), pixel_m * line, pixel_m * gap])
    found = np.full((3, len(batch)), np.nan)
    designs = (design for chunk in batch.only_cells().chunks() for design in chunk.designs)
    for row, (sheets, (x_m, y_m)) in enumerate(zip(designs, lattices_m.tolist(), strict=True)):
        found[0, row] = np.mean([measures.metal_fill(sheet) for sheet in sheets])
        if not math.isnan(x_m):
            found[1, row] = min(measures.smallest_line_m(sheet, (x_m, y_m)) for sheet in sheets)
            found[2, row] = min(measures.smallest_gap_m(sheet, (x_m, y_m)) for sheet in sheets)
    return found


def smallest_features_m(table: Table, rows: slice = slice(None)) -> dict[str, float]:
    """The "line" and the "gap" among these rows."""
    return {kind: min(table[f"{kind}_mm"][rows]) / 1e3 for kind in ("line", "gap")}


def read_index(path: Path) -> list[Row]:
    """An earlier export's, as a spreadsheet may have saved it; empty if there is none."""
    text = read_text(path) if path.exists() else ""
    if not text.strip():
        return []
    separator = separator_of(text.partition("\n")[0]) or ","
    try:
        titles, *lines = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
    except csv.Error:
        titles, lines = [], []
    titles = [title.strip() for title in titles]
    if "code" not in titles:
        raise BadInput(
            f"Can't read {path} as an index, and --force would lose what is typed in it. Give it "
            "back its `code` column, move it away, or name another -o."
        )
    headings = _headings(titles + [""] * (max(map(len, lines), default=0) - len(titles)))
    return [dict(zip(headings, line, strict=False)) for line in lines if any(line)]


def write_index(path: Path, table: Table, earlier: list[Row]) -> list[str]:
    """The earlier rows stay in their order, with their labels and the columns that aren't ours.

    Returns remarks.
    """
    headings = _headings(table)
    lines = zip(*table.values(), strict=True)
    fresh = {
        code: dict(zip(headings, map(_field, line), strict=True))
        for code, line in zip(table["code"], lines, strict=True)
    }
    merged, seen, overruled = [], set(), 0
    for row in earlier:
        code = name_in(str(row.get(_CODE, "")))
        new = fresh.get(code, {})
        typed = {_LABEL: row[_LABEL]} if row.get(_LABEL) else {}
        overruled += bool(typed and new.get(_LABEL) and new[_LABEL] != typed[_LABEL])
        merged.append(row | new | typed)
        seen.add(code)
    merged += [row for code, row in fresh.items() if code not in seen]
    columns = dict.fromkeys(heading for row in merged for heading in row)
    body = ([row.get(heading, "") for heading in columns] for row in merged)
    write_table(path, [[title for title, _ in columns], *body])
    if not overruled:
        return []
    return [f"The index keeps {overruled:,} of its own labels, which differ from the batch's."]


def _headings(titles: Iterable[str]) -> list[Heading]:
    counts: Counter[str] = Counter()
    headings = []
    for title in titles:
        headings.append((title, counts[title]))
        counts[title] += 1
    return headings


def _field(value: object) -> object:
    return "" if isinstance(value, float) and math.isnan(value) else guarded(value)
