"""An export's folder: the checks before it is written, its files, and what to tell of them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.artwork.formats import DRAWINGS, Drawing
from eesgen.artwork.layout import MAX_32_BIT_PANEL_M, MAX_PANEL_M, Layout
from eesgen.batches.batch import Batch
from eesgen.batches.curves import Origin
from eesgen.cells.geometry import STEPS_PER_PIXEL
from eesgen.cells.names import INDEX_FILE, PANEL, file_stem
from eesgen.errors import BadInput, Unmet
from eesgen.exports.curves import write_curves
from eesgen.exports.designs import Outgoing, distinct_rows, each_design, with_stored_curves
from eesgen.exports.index import Row, Table, index_table, write_index
from eesgen.exports.placement import BARE, Placement, require_one_surface
from eesgen.exports.request import CURVES, SCRIPTS, ExportRequest
from eesgen.exports.text import write_table
from eesgen.exports.verdicts import (
    Standing,
    Status,
    require_no_miss,
    standings,
    tolerances_to_order,
)
from eesgen.options import Workers
from eesgen.readers.corners import require_corner_rule
from eesgen.records.physics import Physics
from eesgen.records.process import PROCESSES, Manufacture
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Film, Sheet, Stack
from eesgen.units import format_length

if TYPE_CHECKING:
    from eesgen.artwork.panel import Panel
    from eesgen.exports.mapped import MappedPanel

_UNLIKE_FILES = "The files of this folder differ in their settings, so their verdicts are not read."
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


@dataclass(frozen=True, eq=False)
class Export:
    """The `rows` of a file as they are `stored`, and as the `batch` that goes out."""

    request: ExportRequest
    rows: NDArray[np.intp]
    stored: Batch
    batch: Batch
    remarks: list[str]
    was_solved: bool
    placement: Placement | None

    @classmethod
    def of(cls, loaded: Batch, request: ExportRequest) -> Self:
        """Checked, and with the curves solved if they must be."""
        placement = None if request.layout is None else Placement.of(loaded, request)
        rows, repeats = (placement.rows, 0) if placement else distinct_rows(loaded, request)
        # Those of a stored batch were told when it was made.
        remarks = [] if loaded.path else [*loaded.report.remarks]
        remarks += [f"Left out {repeats:,} repeats of a design."] if repeats else []
        stored = loaded[rows]
        if request.format in CURVES:
            batch = with_stored_curves(stored, request, request.origin)
        else:
            batch = stored.without_curves().with_physics(request)
        if request.format == "meep" and _sweeps_through_normal(batch.setups.shared, request):
            batch = batch.with_physics(Physics(incidence=(NORMAL,)))
            remarks.append("MEEP takes one angle, so the script solves normal incidence alone.")
        if changed := np.count_nonzero(batch.classes != stored.classes):
            remarks.append(f"With {batch.corners} corners, {changed:,} designs changed class.")
        must_solve = request.format in CURVES and _must_solve(batch, request)
        if must_solve:
            from eesgen.simulation.run import ready_to_solve, solved

            batch = solved(ready_to_solve(batch, Physics()), Workers(), request.progress)
            remarks.append("The batch had no curves for these settings, so they were solved now.")
        job = cls(request, rows, stored, batch, remarks, must_solve, placement)
        job._check()
        return job

    @cached_property
    def layout(self) -> Layout:
        rows, columns = self.placement.grid.shape if self.placement else (0, 0)
        return self.request.laid_out((columns, rows) if self.placement else None)

    @cached_property
    def standings(self) -> list[Standing]:
        return standings(self.stored, self.batch, self.request.process)

    @cached_property
    def table(self) -> Table:
        table = index_table(self.batch, self.rows, self.layout, self.standings)
        return table | {"cells": self.placement.counts} if self.placement else table

    @cached_property
    def _mapped(self) -> "MappedPanel | None":
        """Its limits are the verdict's; or else those of the process, which is pcb if unnamed."""
        if self.placement is None:
            return None
        from eesgen.exports.mapped import MappedPanel

        criteria, process = (
            self.stored.verdict and self.stored.verdict.criteria,
            self.request.process,
        )
        limits = Manufacture(PROCESSES[process or "pcb"].min_feature_m)
        if criteria and process in (None, criteria.process):
            limits = criteria.manufacture
        return MappedPanel(self.batch, self.placement, self.table, limits)

    @property
    def _stack(self) -> Stack:
        """The first design's. The others' differ at most in thicknesses and resistances."""
        return self.batch.setups.shared.stack

    def _check(self) -> None:
        """Refuse, before any file is written, what can't or shouldn't be."""
        kind = self.request.format
        if kind in CURVES:
            return
        unused = () if kind in SCRIPTS else ("frequency_hz", "incidences")
        unused_stack = () if kind in (*SCRIPTS, "gerber", "fab") else ("stack",)
        self.batch.setups.require_agreement("accuracy", *unused, *unused_stack)
        if self.placement:
            self.batch.setups.require_agreement("stack")
            require_one_surface(self.batch, self.rows)
        require_corner_rule(self.batch)
        self.batch.setups.required_periods_m()
        lattices_m = self.batch.setups.lattices_m
        assert lattices_m is not None
        rows, columns = STEPS_PER_PIXEL * np.array(self.batch.cells.patterns.shape[-2:])
        longest_m = MAX_32_BIT_PANEL_M if kind == "fab" else MAX_PANEL_M
        longest_m = DRAWINGS[kind].longest_m if kind in DRAWINGS else longest_m
        self.layout.check(lattices_m, (int(columns), int(rows)), longest_m)
        if kind in (*SCRIPTS, "fab"):
            self.batch.require_sheets(self._stack)
        if kind in SCRIPTS and self.batch.frequency_hz is None:
            raise BadInput("The designs have no stored band. Give one, like --freq 1-50GHz.")
        if kind in ("fab", "hfss"):
            self._check_etch()
        if kind == "fab":
            self._check_order()
        if self._mapped:
            self._mapped.check(self.request.anyway)

    def _check_order(self) -> None:
        from eesgen.artwork.board import TOP, boards_of

        for board in boards_of(self._stack, self.batch.sheets):
            if not board.laminates:
                which = f"Sheet {board.sheets[TOP] + 1}" if self.batch.sheets > 1 else "The pattern"
                raise BadInput(
                    f"{which} lies on no laminate, so there is no board to make. Put one beside "
                    "it, like RO4003C:0.203mm, or use --format gerber or dxf for a foil."
                )
        if self.request.anyway:
            return
        if self._has_lost_verdicts:
            raise BadInput(f"{_UNLIKE_FILES} Export them one by one, or add --anyway.")
        names = [f"#{row} {name}" for row, name in zip(self.rows, self.table["code"], strict=True)]
        require_no_miss(self.standings, names)
        is_met = any(each.status == Status.MET for each in self.standings)
        if is_met and self._is_ideal_metal:
            raise BadInput(
                "The spec was met in ideal metal, and real copper moves a resonance by 1% or "
                "more. Run `eesgen check` with --process pcb, or add --anyway."
            )

    @property
    def _is_ideal_metal(self) -> bool:
        return not all(one.metal.thickness_m or one.resistance_ohm for one in self._stack.sheets)

    def _check_etch(self) -> None:
        """Both edges move, and a diagonal neck loses √2 times as much as a straight one."""
        etch_m = max((sheet.etch_m for sheet in self._stack.sheets), key=abs)
        feature, column = ("line", "line_mm") if etch_m > 0 else ("gap", "gap_mm")
        narrowest = int(np.argmin(self.table[column]))
        width_m = self.table[column][narrowest] / 1e3
        if 2 * math.sqrt(2) * abs(etch_m) >= width_m:
            raise BadInput(
                f"The etch takes most or all of a {feature} of {format_length(width_m)} in "
                f"{self.table['code'][narrowest]}. Use less --etch, or a longer --period."
            )

    @property
    def _has_lost_verdicts(self) -> bool:
        return Origin.SIMULATED in self.stored.provenance.unjoined

    def delivering(self, exported: Exported) -> Exported:
        """Raises `Unmet`, with the export as its result, if designs failed to solve just now."""
        if self.was_solved:
            from eesgen.simulation.run import require_all_solved

            try:
                require_all_solved(self.batch)
            except Unmet as unmet:
                raise Unmet(str(unmet), exported) from None
        return exported

    def write(self, folder: Path, earlier: list[Row]) -> Exported:
        """`earlier` is the index that this one replaces."""
        kind, results = self.request.format, None
        remarks = [*self._cautions(), *self.remarks]
        if kind in CURVES:
            planes_m = self.request.planes or (0.0, 0.0)
            remarks += write_curves(folder, self._designs(), kind, planes_m)
        elif kind in SCRIPTS:
            from eesgen.exports.scripts import write_script

            results = write_script(folder, kind, list(self._panels()))
        elif kind == "fab":
            self._write_orders(folder)
        else:
            self._write_drawings(folder, DRAWINGS[kind])
        if self._mapped:
            remarks += self._mapped.remarks()
        if self.placement and self.request.phases_at:
            grid = self.placement.grid
            write_table(
                folder / f"{PANEL}-map.csv", np.where(grid == BARE, "", self.rows[grid].astype(str))
            )
        remarks += write_index(folder / INDEX_FILE, self.table, earlier)
        files = sorted(path.name for path in folder.iterdir())
        sheets = self._stack.sheets
        return Exported(kind, None, files, self.table, sheets, self.batch.origin, remarks, results)

    def _designs(self) -> Iterator[Outgoing]:
        return each_design(self.batch, self.standings, self.request.progress)

    def _panels(self) -> Iterator["Panel"]:
        from eesgen.artwork.panel import Panel

        if self._mapped:
            yield self._mapped.panel(self.layout, self.standings)
            return
        for one in self._designs():
            yield Panel.of(one.name, one.metal, one.setup, self.layout, str(one.standing))

    def _write_drawings(self, folder: Path, drawing: Drawing) -> None:
        with drawing.writer() as write:
            for panel in self._panels():
                parts = {"": panel} if drawing.has_arrays else panel.sheet_by_sheet()
                for ending, part in parts.items():
                    write(folder / (file_stem(panel.name) + ending + drawing.suffix), part)

    def _write_orders(self, folder: Path) -> None:
        from eesgen.exports.fab import write_fab

        tolerances = tolerances_to_order(self.stored, self.request.process)
        for panel in self._panels():
            write_fab(folder / f"{file_stem(panel.name)}.zip", panel, tolerances)

    def _cautions(self) -> Iterator[str]:
        kind, stack = self.request.format, self._stack
        if self._has_lost_verdicts:
            yield _UNLIKE_FILES
        if void := [each for each in self.standings if each.status == Status.VOID]:
            yield (
                f"The verdict is VOID: this is not what was checked ({void[0].reason}). "
                "Run `eesgen check` with these settings."
            )
        if kind == "fab":
            yield from self._doubts_about_order()
        if kind in (*DRAWINGS, "fab"):
            yield from self._notes_on_artwork()
        if kind == "meep":
            from eesgen.exports.scripts import meep_caveat

            yield from filter(None, [meep_caveat(stack)])

    def _notes_on_artwork(self) -> Iterator[str]:
        from eesgen.artwork.board import boards_of

        kind, stack, sheets = self.request.format, self._stack, self.batch.sheets
        if sheets > 1:
            yield "The sheets are numbered from the lit side, and all are seen from there."
        if any(sheet.etch_m for sheet in stack.sheets):
            yield "The artwork is as drawn, before the etch."
        if kind == "png" and self.batch.kind.endswith("drawn"):
            yield "A PNG moves the edges of a drawing to its own pixels. The other formats don't."
        if kind not in ("gerber", "fab"):
            return
        boards = boards_of(stack, sheets)
        if stack.ground and not boards[-1].ground:
            yield "The ground plane lies behind a spacer, and so is on no board."
        if any(isinstance(item, Film) for item in stack.items):
            yield "The unpatterned films are on no board."
        if kind == "fab" and len(boards) > 1:
            yield f"Each design is {len(boards)} boards, a zip each. Their notes give the assembly."

    def _doubts_about_order(self) -> Iterator[str]:
        if any(each.status == Status.UNCHECKED for each in self.standings):
            yield "NOT CHECKED against a spec or tolerances. Run `eesgen check` before you order."
        elif tolerances_to_order(self.stored, None) == PROCESSES["ideal"].tolerances:
            yield "The verdict allows for no tolerances. Run `eesgen check` before you order."
        if self._is_ideal_metal:
            yield "Real copper moves a resonance by 1% or more: check it with --process pcb."


def _sweeps_through_normal(setup: Setup, request: ExportRequest) -> bool:
    """Angles that the user asks for are never dropped, but stored ones may be."""
    is_asked = any(given is not None for given in (request.theta, request.phi, request.incidence))
    return not is_asked and len(setup.incidences) > 1 and NORMAL in setup.incidences


def _must_solve(batch: Batch, request: ExportRequest) -> bool:
    """`csv` takes designs that have no band as they are."""
    if batch.curves is not None:
        return False
    if batch.frequency_hz is None and (request.format != "csv" or request.origin):
        raise BadInput(
            "The designs have no curves. Run `eesgen simulate` first, or add --period and --freq."
        )
    return batch.frequency_hz is not None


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
