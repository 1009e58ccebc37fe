"""PNG of one sheet, black on white, which eesgen reads back as the cell that it was."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from eesgen.artwork.mosaic import Mosaic
from eesgen.artwork.panel import VIEW, Panel
from eesgen.artwork.polygons import Points
from eesgen.cells.geometry import STEPS_PER_PIXEL, Bits
from eesgen.errors import BadInput
from eesgen.readers.picture import CELL_KEY

MAX_PANEL_PIXELS = 500_000_000
# Along the longer period, for a sheet whose edges lie on no even grid.
DRAWN_PIXELS = 2000

_MOSAIC_SIDE = 10_000
_LEAST_SIDE = 360
_NM_PER_INCH = 25.4e6


def write_png(path: Path, panel: Panel) -> None:
    """Whole image pixels for each step of a pixel cell, with the resolution of its true size."""
    (sheet,), (columns, rows) = panel.sheets, panel.copies
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", f"{VIEW} Verdict: {panel.verdict}")
    if isinstance(sheet, Mosaic):
        cell = _assembled(sheet)
    elif sheet.raster.is_even:
        height, width = sheet.raster.metal.shape
        factor = max(1, _LEAST_SIDE // max(width * columns, height * rows))
        cell = sheet.raster.metal.repeat(factor, axis=0).repeat(factor, axis=1)
        pixels = dict.fromkeys(str(steps // STEPS_PER_PIXEL) for steps in (width, height))
        notes.add_text(CELL_KEY, f"{'x'.join(pixels)} {panel.setup.corners}")
    else:
        cell = sheet.raster.bitmap(_pixel_counts(panel.pitch_nm, DRAWN_PIXELS).tolist())
    _check_size(cell.size * columns * rows)
    size_nm = panel.extent_nm / panel.copies
    dots_per_inch = tuple(_NM_PER_INCH * np.array(cell.shape[::-1]) / size_nm)
    Image.fromarray(np.tile(cell == 0, (rows, columns))).save(
        path, "PNG", dpi=dots_per_inch, pnginfo=notes, compress_level=3
    )


def _check_size(count: int) -> None:
    if count > MAX_PANEL_PIXELS:
        raise BadInput(
            f"The PNG would have {count:,} pixels, and the limit is {MAX_PANEL_PIXELS:,}. "
            "Take fewer cells, or export SVG."
        )


def _assembled(mosaic: Mosaic) -> Bits:
    """Exact if the cells' grids are even, and have a common one that is not too fine."""
    rasters, (rows, columns) = [cell.raster for cell in mosaic.cells], mosaic.grid.shape
    longest = min(DRAWN_PIXELS, _MOSAIC_SIDE // max(rows, columns))
    shapes = {raster.metal.shape[::-1] for raster in rasters}
    common = np.array(
        [min(math.lcm(*steps), MAX_PANEL_PIXELS) for steps in zip(*shapes, strict=True)]
    )
    if all(raster.is_even for raster in rasters) and common.max() <= DRAWN_PIXELS:
        counts = common * max(1, _LEAST_SIDE // (common * (columns, rows)).max())
    else:
        counts = _pixel_counts(mosaic.pitch_nm, longest)
    _check_size(int(counts.prod()) * rows * columns)
    pictures = np.array([raster.bitmap(counts.tolist()) for raster in rasters])
    return np.asarray(pictures[mosaic.grid].swapaxes(1, 2).reshape(counts[::-1] * (rows, columns)))


def _pixel_counts(pitch_nm: Points, longest: int) -> Points:
    return np.asarray(np.ceil(longest * pitch_nm / pitch_nm.max()), int)
