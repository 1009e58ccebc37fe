"""DXF (R2000) in millimetres."""

from pathlib import Path

import ezdxf
from ezdxf.filemanagement import new
from ezdxf.lldxf import const

from eesgen.formats.panel import Panel


def write_dxf(path: Path, panel: Panel) -> None:
    """Many importers fill every closed polyline, so the holes are drawn in hatches alone."""
    drawing = new("R2000", units=ezdxf.units.MM)
    for name, colour in (("METAL", 30), ("METAL_HATCH", 32), ("OUTLINE", 5)):
        drawing.layers.add(name, color=colour)
    model = drawing.modelspace()
    cell = drawing.blocks.new("CELL") if panel.is_array else model
    for piece in panel.pieces:
        line = cell.add_lwpolyline([], close=True, dxfattribs={"layer": "METAL"})
        line.set_points(panel.millimetres(piece).tolist(), "xy")
    for outline, *holes in panel.polygons:
        paths = cell.add_hatch(const.BYLAYER, {"layer": "METAL_HATCH"}).paths
        paths.add_polyline_path(panel.millimetres(outline).tolist())
        for hole in holes:
            flags = const.BOUNDARY_PATH_OUTERMOST
            paths.add_polyline_path(panel.millimetres(hole).tolist(), flags=flags)
    if panel.is_array:
        across, up = panel.millimetres(panel.pitch).tolist()
        model.add_blockref("CELL", (0, 0)).grid((panel.rows, panel.columns), (up, across))
    border = panel.millimetres(panel.outline).tolist()
    model.add_lwpolyline(border, "xy", close=True, dxfattribs={"layer": "OUTLINE"})
    width, height = border[2]
    drawing.set_modelspace_vport(1.1 * max(width, height), (width / 2, height / 2))
    drawing.saveas(path)
