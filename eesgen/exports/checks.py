"""What an export refuses before it writes a file, and what it warns of."""

import math
from collections.abc import Iterator

import numpy as np

from eesgen.artwork.formats import DRAWINGS
from eesgen.artwork.layout import MAX_PANEL_M
from eesgen.cells.geometry import STEPS_PER_PIXEL
from eesgen.errors import BadInput
from eesgen.exports.export import Export
from eesgen.exports.placement import require_one_surface
from eesgen.exports.request import ARTWORK, CURVES, SCRIPTS
from eesgen.exports.verdicts import require_no_miss, tolerances_to_order
from eesgen.readers.corners import require_corner_rule
from eesgen.records.materials import labelled
from eesgen.records.process import PROCESSES
from eesgen.records.stack import Film, Layer
from eesgen.records.verdict import Status
from eesgen.units import format_length

_UNLIKE_FILES = "The files of this folder differ in their settings, so their verdicts are not read."
# `check` keeps a stored angle, and that of an ideal design is often 0.
_REAL_CHECK = "`eesgen check` with --process pcb --max-theta 10"


def check(export: Export) -> None:
    """Refuse, before any file is written, what can't or shouldn't be."""
    kind, batch = export.request.format, export.batch
    if kind in CURVES:
        return
    unused = () if kind in SCRIPTS else ("frequency_hz", "incidences")
    unused_stack = () if kind in (*SCRIPTS, "gerber", "fab") else ("stack",)
    batch.setups.require_agreement("accuracy", *unused, *unused_stack)
    if export.placement:
        batch.setups.require_agreement("stack")
        require_one_surface(batch, export.rows)
    require_corner_rule(batch)
    batch.setups.required_periods_m()
    lattices_m = batch.setups.lattices_m
    assert lattices_m is not None
    rows, columns = STEPS_PER_PIXEL * np.array(batch.cells.patterns.shape[-2:])
    drawing = DRAWINGS.get("gerber" if kind == "fab" else kind)
    longest_m = drawing.longest_m if drawing else MAX_PANEL_M
    export.layout.check(lattices_m, (int(columns), int(rows)), longest_m)
    if kind in (*SCRIPTS, "fab"):
        batch.require_sheets(export.stack)
    if kind in SCRIPTS and batch.frequency_hz is None:
        raise BadInput("The designs have no stored band. Give one, like --freq 1-50GHz.")
    if kind in ("fab", "hfss"):
        _check_etch(export)
    if kind == "fab":
        _check_order(export)
        if not (export.request.tile or export.placement):
            raise BadInput(
                "A board needs a size, and a single cell doesn't act as the surface does. "
                "Give its cells along x and y, like --tile 20x20."
            )
    if export.mapped:
        export.mapped.check(export.request.anyway)


def _check_order(export: Export) -> None:
    from eesgen.artwork.board import TOP, boards_of

    for board in boards_of(export.stack, export.batch.sheets):
        if not board.laminates:
            which = f"Sheet {board.sheets[TOP] + 1}" if export.batch.sheets > 1 else "The pattern"
            raise BadInput(
                f"{which} lies on no laminate, so there is no board to make. Put one beside "
                "it, like RO4003C:0.203mm, or use --format gerber or dxf for a foil."
            )
    if export.request.anyway:
        return
    if export.has_lost_verdicts:
        raise BadInput(f"{_UNLIKE_FILES} Export them one by one, or add --anyway.")
    names = [f"#{row} {name}" for row, name in zip(export.rows, export.table["code"], strict=True)]
    require_no_miss(export.standings, names)
    is_met = any(each.status == Status.MET for each in export.standings)
    if is_met and _is_ideal_metal(export):
        raise BadInput(
            "The spec was met in ideal metal, and real copper moves a resonance by 1% or "
            f"more. Run {_REAL_CHECK}, or add --anyway."
        )


def _is_ideal_metal(export: Export) -> bool:
    return not all(one.metal.thickness_m or one.resistance_ohm for one in export.stack.sheets)


def _check_etch(export: Export) -> None:
    """Both edges move, and a diagonal neck loses √2 times as much as a straight one."""
    etch_m = max((sheet.etch_m for sheet in export.stack.sheets), key=abs)
    feature, column = ("line", "line_mm") if etch_m > 0 else ("gap", "gap_mm")
    narrowest = int(np.argmin(export.table[column]))
    width_m = export.table[column][narrowest] / 1e3
    if 2 * math.sqrt(2) * abs(etch_m) >= width_m:
        raise BadInput(
            f"The etch takes most or all of a {feature} of {format_length(width_m)} in "
            f"{export.table['code'][narrowest]}. Use less --etch, or a longer --period."
        )


def cautions(export: Export) -> Iterator[str]:
    kind, stack = export.request.format, export.stack
    if export.has_lost_verdicts:
        yield _UNLIKE_FILES
    if void := [each for each in export.standings if each.status == Status.VOID]:
        yield (
            f"The verdict is VOID: this is not what was checked ({void[0].reason}). "
            "Run `eesgen check` with these settings."
        )
    if kind == "fab":
        yield from _doubts_about_order(export)
    if kind in ARTWORK:
        yield from _notes_on_artwork(export)
    if kind == "meep":
        from eesgen.exports.scripts import meep_caveat

        yield from filter(None, [meep_caveat(stack)])


def _notes_on_artwork(export: Export) -> Iterator[str]:
    from eesgen.artwork.board import boards_of

    kind, stack, sheets = export.request.format, export.stack, export.batch.sheets
    if sheets > 1:
        yield "The sheets are numbered from the lit side, and all are seen from there."
    if any(sheet.etch_m for sheet in stack.sheets):
        yield "The artwork is as drawn, before the etch."
    if kind == "png" and export.batch.kind.endswith("drawn"):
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


def _doubts_about_order(export: Export) -> Iterator[str]:
    if any(each.status == Status.UNCHECKED for each in export.standings):
        yield "NOT CHECKED against a spec or tolerances. Run `eesgen check` before you order."
    elif tolerances_to_order(export.stored, None) == PROCESSES["ideal"].tolerances:
        yield "The verdict allows for no tolerances. Run `eesgen check` before you order."
    if any(sheet.resistance_ohm for sheet in export.stack.sheets):
        yield "A resistive pattern is on a copper layer. The note says so: tell the maker too."
    if _is_ideal_metal(export):
        yield f"Real copper moves a resonance by 1% or more: run {_REAL_CHECK}."
    yield from _out_of_stock(export)


def _out_of_stock(export: Export) -> Iterator[str]:
    from eesgen.artwork.board import boards_of

    stacks = {setup.stack for setup in export.batch.setups.each(len(export.batch))}
    boards = (board for stack in stacks for board in boards_of(stack, export.batch.sheets))
    odd = [layer for board in boards for layer in board.laminates if not _is_stocked(layer)]
    if odd:
        layer = min(odd, key=str)
        yield (
            f"{layer} is no thickness that `eesgen materials` lists as stock. Ask your supplier, "
            "or design again with those that they have, like FR4:0.8/1.6mm."
        )


def _is_stocked(layer: Layer) -> bool:
    """Or its stock is not known."""
    material = labelled(layer.material)
    stock_mm = material.stock_mm if material else ()
    return not stock_mm or bool(np.isclose(1e3 * layer.thickness_m, stock_mm, rtol=0.01).any())
