"""DXF (R2000) in millimetres."""

import io
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from ezdxf import units
from ezdxf.document import Drawing
from ezdxf.filemanagement import new
from ezdxf.layouts.base import BaseLayout
from ezdxf.lldxf import const
from ezdxf.lldxf.tagwriter import TagWriter

from eesgen.artwork.panel import NM_PER_MM, VIEW, Artwork, Panel

_HEADER = {"$ACADVER", "$HANDSEED", "$INSUNITS", "$MEASUREMENT", "$FILLMODE"}
_OUTLINE, _HOLE = const.BOUNDARY_PATH_EXTERNAL, const.BOUNDARY_PATH_OUTERMOST
_COLOURS = (30, 90, 150, 210, 50, 110, 170, 230)
_APPLICATION, _TEXT, _MAX_LETTERS = "EESGEN", 1000, 255
_IN_USE = Lock()


def write_dxf(path: Path, panel: Panel) -> None:
    """Section by section, since those that hold no geometry take half the time of `saveas`."""
    with _IN_USE:
        drawing = _drawing(panel.is_array, len(panel.sheets))
        classes, objects = _classes_and_objects(drawing)
        tables = _tables(drawing, *(panel.extent_nm / NM_PER_MM).tolist())
        try:
            _draw(drawing, panel)
            drawing.header["$HANDSEED"] = str(drawing.entitydb.handles)
            header, geometry = _text(drawing.header), _text(drawing.blocks, drawing.entities)
        finally:
            for block in drawing.blocks:
                block.delete_all_entities()
            drawing.entitydb.purge()
    path.write_text(f"{header}{classes}{tables}{geometry}{objects}  0\nEOF\n", encoding="ascii")


@lru_cache(4)
def _classes_and_objects(drawing: Drawing) -> tuple[str, str]:
    return _text(drawing.classes), _text(drawing.objects)


@lru_cache(16)
def _tables(drawing: Drawing, width: float, height: float) -> str:
    """With a view that shows the whole panel."""
    view = drawing.viewports.get_config("*Active")[0]
    view.dxf.center, view.dxf.height = (width / 2, height / 2), 1.1 * max(width, height)
    return _text(drawing.tables)


def _text(*sections: Any) -> str:
    text = io.StringIO()
    for section in sections:
        section.export_dxf(TagWriter(text, const.DXF2000))
    return text.getvalue()


@lru_cache(4)
def _drawing(with_block: bool, sheets: int) -> Drawing:
    """One document serves design after design: making it costs as much as drawing a cell."""
    drawing = new("R2000", units=units.MM)
    for colour, name in zip(_COLOURS, _layers(sheets), strict=False):
        drawing.layers.add(name, color=colour)
        drawing.layers.add(f"{name}_HATCH", color=colour + 2)
    drawing.layers.add("OUTLINE", color=5)
    if with_block:
        drawing.blocks.new("CELL")
    # The others are an editor's default settings, and are slow to write.
    for name in set(drawing.header.varnames()) - _HEADER:
        del drawing.header[name]
    drawing.appids.add(_APPLICATION)
    drawing.update_all()
    return drawing


def _layers(sheets: int) -> list[str]:
    return [f"METAL_{number + 1}" for number in range(sheets)] if sheets > 1 else ["METAL"]


def _draw(drawing: Drawing, panel: Panel) -> None:
    model = drawing.modelspace()
    cell = drawing.blocks["CELL"] if panel.is_array else model
    for sheet, layer in zip(panel.sheets, _layers(len(panel.sheets)), strict=True):
        _draw_sheet(cell, sheet, layer)
    if panel.is_array:
        across, up = (panel.pitch_nm / NM_PER_MM).tolist()
        model.add_blockref("CELL", (0, 0)).grid(panel.copies[::-1], (up, across))
    width, height = (panel.extent_nm / NM_PER_MM).tolist()
    border = [(0, 0), (width, 0), (width, height), (0, height)]
    outline = model.add_lwpolyline(border, "xy", close=True, dxfattribs={"layer": "OUTLINE"})
    notes = VIEW, f"Verdict: {panel.verdict}"[:_MAX_LETTERS]
    outline.set_xdata(_APPLICATION, [(_TEXT, note) for note in notes])


def _draw_sheet(cell: BaseLayout, sheet: Artwork, layer: str) -> None:
    """Many importers fill every closed polyline, so the holes are drawn in the hatch alone."""
    points_nm, spans = sheet.outlines()
    if not spans:
        return
    # A vertex is x, y, two widths and a bulge.
    vertices = np.pad(points_nm / NM_PER_MM, ((0, 0), (0, 3)))
    for span in spans:
        outline = cell.add_lwpolyline([], close=True, dxfattribs={"layer": layer})
        outline.lwpoints.set(vertices[span])
    hatch = cell.add_hatch(color=const.BYLAYER, dxfattribs={"layer": f"{layer}_HATCH"})
    # By odd parity: a ring within a ring is a hole, and one within that is metal again.
    hatch.dxf.hatch_style = const.HATCH_STYLE_NESTED
    points_nm, spans = sheet.rings()
    points = (points_nm / NM_PER_MM).tolist()
    kinds = (kind for holes in sheet.hole_counts() for kind in (_OUTLINE, *[_HOLE] * holes))
    for span, kind in zip(spans, kinds, strict=True):
        hatch.paths.add_polyline_path(points[span], flags=kind)
