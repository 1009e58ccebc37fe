"""A sheet's metal as square pixels, whatever its grid and its lattice."""

import base64
import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from eesgen.cells.geometry import Bits
from eesgen.cells.raster import Raster

METAL_COLOUR, BARE_COLOUR = "#7a3b12", "#f3ead7"
PALETTE = bytes.fromhex(BARE_COLOUR[1:] + METAL_COLOUR[1:])

Lattice = tuple[float, float]


def extent(sheet: Raster, lattice_m: Lattice, least_side: int) -> tuple[int, int]:
    """Pixels across and down. With no period, a pixel cell's steps are square, as a drawing is."""
    rows, columns = sheet.metal.shape
    x, y = lattice_m if all(lattice_m) else (columns, rows) if sheet.is_even else (1, 1)
    steps = (columns if x >= y else rows) if sheet.is_even else 1
    side = steps * math.ceil(least_side / steps)
    return max(1, round(side * x / max(x, y))), max(1, round(side * y / max(x, y)))


def sampled(values: NDArray[Any], sheet: Raster, size: tuple[int, int]) -> NDArray[Any]:
    """(..., down, across), from values (..., row, column) on the sheet's grid."""
    columns, rows = (
        np.searchsorted(lines, (np.arange(count) + 0.5) / count) - 1
        for lines, count in zip(sheet.lines, size, strict=True)
    )
    return np.asarray(values.take(rows, axis=-2).take(columns, axis=-1))


def bitmap(sheet: Raster, size: tuple[int, int]) -> Bits:
    if sheet.contour:
        from eesgen.cells import contours

        return contours.sampled(sheet.contour, *size)
    return sampled(sheet.metal.astype(np.uint8), sheet, size)


def metal_picture(metal: Bits) -> Image.Image:
    picture = Image.fromarray(metal)
    picture.putpalette(PALETTE)
    return picture


def png_address(picture: Image.Image) -> str:
    """The picture itself, as the `src` of an image in HTML."""
    file = io.BytesIO()
    picture.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
