"""A sheet's metal as square pixels, whatever its grid and its lattice."""

import base64
import io
import math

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


def metal_picture(metal: Bits) -> Image.Image:
    picture = Image.fromarray(metal)
    picture.putpalette(PALETTE)
    return picture


def png_address(picture: Image.Image) -> str:
    """The picture itself, as the `src` of an image in HTML."""
    file = io.BytesIO()
    picture.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
