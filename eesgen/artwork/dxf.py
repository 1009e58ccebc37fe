"""DXF (R2000) in millimetres."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import chain, count
from pathlib import Path

import numpy as np
from ezdxf import units
from ezdxf.addons import iterdxf
from ezdxf.document import Drawing
from ezdxf.entities.dxfgfx import DXFGraphic
from ezdxf.filemanagement import new
from ezdxf.lldxf import const

from eesgen.artwork.panel import NM_PER_MM, VIEW, Artwork, Panel
from eesgen.artwork.rings import firsts

_HEADER = {"$ACADVER", "$HANDSEED", "$INSUNITS", "$MEASUREMENT", "$FILLMODE"}
_OUTLINE, _HOLE = const.BOUNDARY_PATH_EXTERNAL, const.BOUNDARY_PATH_OUTERMOST
_COLOURS = (30, 90, 150, 210, 50, 110, 170, 230)
_APPLICATION, _TEXT, _MAX_LETTERS = "EESGEN", 1000, 255
# Left free in a template, for the entities that are streamed into its copies.
_FIRST_HANDLE, _LAST_HANDLE = 0x1000, 0x10000000
# Panels whose sizes are within this ratio open in one view, and so share a template.
_VIEW_RATIO = 1.1


@contextmanager
def dxf_writer() -> Iterator[Callable[[Path, Panel], None]]:
    """Saving an empty document costs more than a cell does, so designs share a saved one."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as templates:

        @cache
        def document_for(sheets: int, view: tuple[float, float]) -> _Document:
            return _Document(sheets, view)

        @cache
        def template_of(document: _Document) -> iterdxf.IterDXF:
            file = Path(folder, f"{id(document)}.dxf")
            document.save_empty(file)
            return templates.enter_context(closing(iterdxf.opendxf(file)))

        def write(path: Path, panel: Panel) -> None:
            powers = np.ceil(np.log(panel.extent_nm / NM_PER_MM) / math.log(_VIEW_RATIO))
            document = document_for(len(panel.sheets), tuple((_VIEW_RATIO**powers).tolist()))
            if panel.is_array:
                document.save_array(path, panel)
            else:
                document.stream(path, panel, template_of(document))

        yield write


class _Document:
    """An empty drawing, and one entity of each kind that takes shape after shape."""

    def __init__(self, sheets: int, view: tuple[float, float]) -> None:
        self._drawing = drawing = _empty_drawing(sheets, *view)
        model = drawing.modelspace()
        self._polyline = model.add_lwpolyline([], close=True)
        self._border = model.add_lwpolyline([], close=True, dxfattribs={"layer": "OUTLINE"})
        self._hatch = model.add_hatch(color=const.BYLAYER)
        # By odd parity: a ring within a ring is a hole, and one within that is metal again.
        self._hatch.dxf.hatch_style = const.HATCH_STYLE_NESTED
        for entity in (self._polyline, self._border, self._hatch):
            model.unlink_entity(entity)
            entity.dxf.owner = model.layout_key

    def save_empty(self, path: Path) -> None:
        self._drawing.entitydb.handles.reset(f"{_LAST_HANDLE:X}")
        self._drawing.saveas(path)

    def stream(self, path: Path, panel: Panel, template: iterdxf.IterDXF) -> None:
        handles = count(_FIRST_HANDLE)
        with closing(template.export(path)) as file:
            for entity in chain(self._metal(panel), [self._outline(panel)]):
                entity.dxf.handle = f"{next(handles):X}"
                file.write(entity)
        # The add-on ends some lines in one way, and some in the other.
        path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n"))

    def save_array(self, path: Path, panel: Panel) -> None:
        """A block is no part of what can be streamed."""
        drawing, model = self._drawing, self._drawing.modelspace()
        cell = (
            drawing.blocks.get("CELL") if "CELL" in drawing.blocks else drawing.blocks.new("CELL")
        )
        for entity in self._metal(panel):
            cell.add_entity(entity.copy())
        across, up = (panel.pitch_nm / NM_PER_MM).tolist()
        model.add_blockref("CELL", (0, 0)).grid(panel.copies[::-1], (up, across))
        model.add_entity(self._outline(panel).copy())
        drawing.saveas(path)
        for block in (cell, model):
            block.delete_all_entities()
        drawing.entitydb.purge()

    def _outline(self, panel: Panel) -> DXFGraphic:
        width, height = (panel.extent_nm / NM_PER_MM).tolist()
        self._border.set_points([(0, 0), (width, 0), (width, height), (0, height)], "xy")
        notes = VIEW, f"Verdict: {panel.verdict}"[:_MAX_LETTERS]
        self._border.set_xdata(_APPLICATION, [(_TEXT, note) for note in notes])
        return self._border

    def _metal(self, panel: Panel) -> Iterator[DXFGraphic]:
        for sheet, layer in zip(panel.sheets, _layers(len(panel.sheets)), strict=True):
            yield from self._sheet(sheet, layer)

    def _sheet(self, sheet: Artwork, layer: str) -> Iterator[DXFGraphic]:
        """Many importers fill every closed polyline, so the holes are drawn in the hatch alone."""
        outlines, rings = sheet.outlines, sheet.rings
        if not len(rings.points):
            return
        self._polyline.dxf.layer, self._hatch.dxf.layer = layer, f"{layer}_HATCH"
        # A vertex is x, y, two widths and a bulge.
        vertices = np.zeros((len(outlines.points), 5))
        vertices[:, :2] = outlines.points / NM_PER_MM
        for span in outlines.spans():
            self._polyline.lwpoints.set(vertices[span])
            yield self._polyline
        points = rings.points / NM_PER_MM
        kinds = np.full(len(rings.sizes), _HOLE)
        kinds[firsts(rings.counts)] = _OUTLINE
        self._hatch.paths.clear()
        for span, kind in zip(rings.spans(), kinds.tolist(), strict=True):
            self._hatch.paths.add_polyline_path(points[span].tolist(), flags=kind)
        yield self._hatch


def _empty_drawing(sheets: int, width: float, height: float) -> Drawing:
    """With a view that shows so many millimetres."""
    drawing = new("R2000", units=units.MM)
    for colour, name in zip(_COLOURS, _layers(sheets), strict=False):
        drawing.layers.add(name, color=colour)
        drawing.layers.add(f"{name}_HATCH", color=colour + 2)
    drawing.layers.add("OUTLINE", color=5)
    # The others are an editor's default settings, and are slow to write.
    for name in set(drawing.header.varnames()) - _HEADER:
        del drawing.header[name]
    drawing.appids.add(_APPLICATION)
    drawing.set_modelspace_vport(1.1 * max(width, height), (width / 2, height / 2))
    return drawing


def _layers(sheets: int) -> list[str]:
    return [f"METAL_{number + 1}" for number in range(sheets)] if sheets > 1 else ["METAL"]
