"""A drawing as one design: which layers are its sheets, and where its cell lies."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from eesgen.batches.batch import Batch
from eesgen.batches.provenance import Provenance, SourceFile
from eesgen.cells.measures import metal_fill
from eesgen.cells.outlines import Outline
from eesgen.cells.pixels import as_pixels
from eesgen.errors import BadInput, check_range, first_few
from eesgen.readers import shapes
from eesgen.readers.inputs import Reading
from eesgen.readers.names import NAME
from eesgen.readers.shapes import GDS_OUTLINE
from eesgen.readers.text import check_file, naming
from eesgen.records.reports import Report
from eesgen.records.setup import format_lattice
from eesgen.records.stack import MAX_SHEETS
from eesgen.units import METRES

_OUTLINE = re.compile(r"(?:UNIT|CELL|BOARD)?[ _-]?(?:OUTLINE|BOUNDARY|BORDER|CELL)|EDGE.CUTS")
# The layers on which eesgen writes the sheets of a stack.
_OWN_SHEETS = re.compile(r"METAL_[1-8]|1[1-8]")
_SAME = 2e-5
# A strip that is cut off square reaches a little beyond its cell.
_OVERHANG = 1.1

Lattice = tuple[float, float]


class _Cell(NamedTuple):
    """In the drawing's unit; `corner` is the lower left one."""

    corner: shapes.Points
    size: shapes.Points
    found_by: str


def read_drawing(path: Path, reading: Reading) -> Batch:
    """It takes the period and the corner rule from `reading`, if its command has those."""
    check_file(path, shapes.MAX_BYTES)
    given_m = reading.given_lattice_m
    with naming(path):
        drawing, unit_m = _opened(path, reading, given_m)
        block = drawing.block
        frame = _outline_layer(block, reading.drawing_layer or ())
        layers = _sheet_layers(drawing, frame, reading.drawing_layer)
        if layers == [[]] and not (frame or drawing.pitch):
            raise BadInput("It has no shapes on a visible layer. Draw the metal's outlines.")
        sheets = [shapely.union_all([shapes.area_of(block, n) for n in names]) for names in layers]
        if drawing.pitch:
            cell = _Cell(np.zeros(2), np.array(drawing.pitch), "one cell of its array")
        else:
            cell = _outlined(block, frame) if frame else _centred(sheets, given_m, unit_m)
        lattice_m = _lattice(cell, given_m, unit_m)
        outlines = [_placed(sheet, cell, unit_m, reading) for sheet in sheets]
        batch = drawn_batch(outlines, path)
    setups = batch.setups.on_lattice(lattice_m, 1)
    fills = ", ".join(f"{metal_fill(sheet):.0%}" for sheet in batch.sheet_patterns[0])
    names = ", ".join("+".join(names) or "none" for names in layers)
    remark = f"{path.name}: layer {names}, {cell.found_by}; metal covers {fills} of the cell."
    batch = replace(batch, setups=setups, report=Report(remarks=[remark]))
    if frame or drawing.pitch:
        return batch
    middle_m = _pair((cell.corner + cell.size / 2) * unit_m)
    file = replace(batch.provenance.files[0], centred_on_m=middle_m)
    return replace(batch, provenance=Provenance((file,)))


def _opened(path: Path, reading: Reading, given_m: Lattice | None) -> tuple[shapes.Drawing, float]:
    if path.suffix.lower() == ".dxf":
        from eesgen.readers.dxf import read_dxf as read
    else:
        from eesgen.readers.gds import read_gds as read
    drawing = read(path, one_cell=True)
    unit_m = float(METRES[reading.unit]) if reading.unit else drawing.unit_m
    if unit_m is None:
        raise BadInput("It doesn't state its unit. Add --unit mm, or um, mil or in.")
    if drawing.pitch and given_m and max(np.divide(given_m, drawing.pitch)) > 1.5 * unit_m:
        return read(path, one_cell=False), unit_m
    return drawing, unit_m


def _outline_layer(block: shapes.Block, chosen: Sequence[str]) -> str | None:
    """In GDSII it is a rectangle alone on its layer."""
    taken = {name.strip().upper() for names in chosen for name in (names, *names.split("+"))}
    free = [layer for layer in block.layers if layer not in taken]
    if named := next(filter(_OUTLINE.fullmatch, free), None):
        return named
    if GDS_OUTLINE not in free or len(frames := block.on(GDS_OUTLINE, shapes.Kind.AREA)) != 1:
        return None
    others = [block.on(layer, shapes.Kind.AREA) for layer in block.layers if layer != GDS_OUTLINE]
    if not others:
        return None
    size, spread = _size(frames[0]), _size(shapely.geometrycollections(np.concatenate(others)))
    return GDS_OUTLINE if _is_rectangle(frames[0]) and all(spread <= _OVERHANG * size) else None


def _sheet_layers(
    drawing: shapes.Drawing, frame: str | None, chosen: Sequence[str] | None
) -> list[list[str]]:
    """For each sheet, the layers that make it up."""
    block = drawing.block
    held = [layer for layer in block.layers if layer != frame]
    # eesgen draws the same metal once as outlines and once hatched.
    held = [n for n in held if not n.endswith("_HATCH") or n.removesuffix("_HATCH") not in held]
    listing = first_few(held, 12)
    if chosen:
        check_range("The number of --drawing-layer options", len(chosen), 1, MAX_SHEETS)
        names = [name.strip().upper().removesuffix("/0") for name in chosen]
        sheets = [[name] if name in block.layers else name.split("+") for name in names]
        if lacking := [name for names in sheets for name in names if name not in block.layers]:
            raise BadInput(f"It shows nothing on a layer {lacking[0]}. Choose from: {listing}.")
        return sheets
    if (frame == "OUTLINE" or drawing.pitch) and held and all(map(_OWN_SHEETS.fullmatch, held)):
        numbered = {int(layer[-1]): [layer] for layer in held}
        return [numbered.get(number + 1, []) for number in range(max(numbered))]
    if len(held) > 1:
        raise BadInput(
            f"It has shapes on the layers {listing}. Name the metal, like --drawing-layer "
            f"{held[0]} or {held[0]}+{held[1]}; repeat the option for each sheet of a stack."
        )
    return [held]


def _outlined(block: shapes.Block, frame: str) -> _Cell:
    outline = shapes.area_of(block, frame)
    if not _is_rectangle(outline):
        raise BadInput(
            f"The layer {frame} must hold one upright rectangle, which is the cell. Draw a "
            "triangular lattice as a rectangle with two elements."
        )
    return _Cell(np.array(outline.bounds[:2]), _size(outline), f"within the outline on {frame}")


def _centred(sheets: list[shapely.Geometry], given_m: Lattice | None, unit_m: float) -> _Cell:
    drawn = shapely.geometrycollections(sheets)
    if not drawn.area:
        raise BadInput("Its shapes enclose no area. Draw the metal as closed outlines.")
    if given_m is None:
        raise BadInput(
            "It has no outline of its cell. Give the period, like --period 10mm, or draw the cell "
            f"as a rectangle on a layer named OUTLINE (in GDSII, on layer {GDS_OUTLINE})."
        )
    size = np.divide(given_m, unit_m)
    if any(_size(drawn) > size * (1 + _SAME)):
        raise _too_large(_size(drawn) * unit_m, given_m)
    middle = np.reshape(drawn.bounds, (2, 2)).mean(axis=0)
    return _Cell(middle - size / 2, size, "centred in the period")


def _lattice(cell: _Cell, given_m: Lattice | None, unit_m: float) -> Lattice:
    # Without the last digits that converting the unit brings.
    x_m, y_m = (float(f"{side:.9g}") for side in cell.size * unit_m)
    if given_m is None:
        return (x_m, x_m) if abs(x_m - y_m) <= _SAME * x_m else (x_m, y_m)
    if not np.allclose(given_m, (x_m, y_m), rtol=10 * _SAME, atol=0):
        raise BadInput(
            f"Its cell is {format_lattice((x_m, y_m))}, and --period is {format_lattice(given_m)}. "
            "Leave --period out, or redraw the outline; if the unit is wrong, add --unit."
        )
    return given_m


def _placed(sheet: shapely.Geometry, cell: _Cell, unit_m: float, reading: Reading) -> Outline:
    """With the cell's corner at the origin."""
    sheet, box = (
        shapely.transform(sheet, lambda xy: xy - cell.corner),
        shapely.box(0, 0, *cell.size),
    )
    outline = Outline(sheet, _pair(cell.size), getattr(reading, "corners", None))
    if sheet.area and any(_size(sheet) > _OVERHANG * cell.size):
        # Elements that are drawn whole across a seam, on both its sides, add nothing by folding.
        within = shapely.intersection(sheet, box).area
        is_far = any(_size(sheet) > 3 * cell.size)
        if is_far or within > 0.999 * box.area or outline.folded.area > 1.01 * within:
            raise _too_large(_size(sheet) * unit_m, _pair(cell.size * unit_m))
    if not reading.invert:
        return outline
    return replace(outline, metal=shapely.difference(box, outline.folded))


def drawn_batch(outlines: list[Outline], path: Path) -> Batch:
    """One design. Straight edges on an even grid are pixels; an export's name says how many."""
    named = NAME.search(path.stem)
    rasters = [outline.at_level(0).raster for outline in outlines]
    aspect = outlines[0].lattice[1] / outlines[0].lattice[0]
    found = [
        None if outline.is_curved else as_pixels(raster, aspect, int(named[1]) if named else None)
        for outline, raster in zip(outlines, rasters, strict=True)
    ]
    rules = {pixels.corners for pixels in found if pixels} - {None}
    if len(rules) > 1:
        found, rules = [None] * len(found), set()
    sheets = tuple(pixels.raster if pixels else r for pixels, r in zip(found, rasters, strict=True))
    batch = Batch.from_sheets([sheets], corners=rules.pop() if rules else None)
    curved = np.array([[outline if outline.is_curved else None for outline in outlines]])
    provenance = Provenance((SourceFile(path.absolute(), 1),))
    return replace(batch, cells=batch.cells.with_outlines(curved), provenance=provenance)


def _too_large(size_m: shapes.Points, lattice_m: Lattice) -> BadInput:
    return BadInput(
        f"Its metal spans {format_lattice(_pair(size_m))}, which is larger than the period of "
        f"{format_lattice(lattice_m)}. Draw one cell, or check --period; if the unit is wrong, "
        "add --unit."
    )


def _is_rectangle(shape: shapely.Geometry) -> bool:
    return bool(shape.area > 0 and shape.area >= (1 - 10 * _SAME) * shape.envelope.area)


def _size(shape: shapely.Geometry) -> shapes.Points:
    return np.asarray(np.ptp(np.reshape(shape.bounds, (2, 2)), axis=0))


def _pair(size: shapes.Points) -> Lattice:
    return float(size[0]), float(size[1])
