"""A contact sheet of cells, drawn with Pillow alone."""

import math
import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from eesgen.batches.batch import Batch
from eesgen.cells.geometry import Bits
from eesgen.cells.raster import Design
from eesgen.pictures.bitmaps import PALETTE, Lattice, extent
from eesgen.pictures.captions import captions

# Marks a picture, so that it is never taken for a pattern.
PICTURE_MARK = {"Software": "eesgen show"}

_MOST_PIXELS, _LEAST_PIXELS_EACH = 1 << 22, 40**2
_MARGIN, _LINE_HEIGHT, _LETTER_WIDTH, _BETWEEN_SHEETS = 12, 14, 6, 3
_LEAST_SIDE, _LEAST_DRAWN_SIDE, _WHITE = 140, 400, 255


def most_cells(batch: Batch) -> int:
    """How many of its designs one picture can hold. A drawing takes the room of 100×100 pixels."""
    pixels = math.prod(batch.cells.patterns.shape[-2:])
    grids = batch.cells.grids
    least = (
        (_LEAST_DRAWN_SIDE // 4) ** 2 if grids and grids.x_lines is not None else _LEAST_PIXELS_EACH
    )
    return max(1, _MOST_PIXELS // (batch.sheets * max(pixels, least)))


def contact_sheet(batch: Batch, rows: Iterable[int], across: int | None = None) -> Image.Image:
    """Each design with its caption, in which `rows` are the numbers."""
    lattices_m = (setup.lattice_m for setup in batch.setups.each(len(batch)))
    tiles, texts = list(map(_side_by_side, batch.designs, lattices_m)), captions(batch, rows)
    tall, wide = np.max([tile.shape for tile in tiles], axis=0).tolist()
    wide = max(wide, _LEAST_SIDE)
    wrapped = [
        [part for line in text.split("\n") for part in textwrap.wrap(line, wide // _LETTER_WIDTH)]
        for text in texts
    ]
    lines = max(map(len, wrapped))
    width, height = wide + _MARGIN, tall + _MARGIN + lines * _LINE_HEIGHT
    across = min(across or math.ceil(math.sqrt(len(tiles) / batch.sheets)), len(tiles))
    size = (across * width + _MARGIN, math.ceil(len(tiles) / across) * height + _MARGIN)
    # A palette image saves several times as fast as RGB: two colours, then greys for the text.
    pixels = np.full(size[::-1], _WHITE, np.uint8)
    font = _font("".join(texts))
    for index, (tile, caption) in enumerate(zip(tiles, wrapped, strict=True)):
        top, left = _MARGIN + index // across * height, _MARGIN + index % across * width
        cell = pixels[top : top + height - _MARGIN, left : left + wide]
        cell[tall - len(tile) : tall, : tile.shape[1]] = tile
        text = Image.new("L", (wide, lines * _LINE_HEIGHT), _WHITE)
        for number, line in enumerate(caption):
            ImageDraw.Draw(text).text((0, 1 + number * _LINE_HEIGHT), line, fill=2, font=font)
        cell[tall:] = np.asarray(text)
    picture = Image.fromarray(pixels)
    picture.putpalette(PALETTE + np.arange(2, 256, dtype=np.uint8).repeat(3).tobytes())
    return picture


def _side_by_side(design: Design, lattice_m: Lattice) -> Bits:
    """The sheets from the lit side, left to right."""
    least = _LEAST_SIDE if all(sheet.is_even for sheet in design) else _LEAST_DRAWN_SIDE
    size = max(extent(sheet, lattice_m, least) for sheet in design)
    gap = np.full((size[1], _BETWEEN_SHEETS), _WHITE, np.uint8)
    return np.hstack([part for sheet in design for part in (gap, sheet.bitmap(size))][1:])


def _font(text: str) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has only ASCII, and matplotlib's takes a while to find."""
    if text.isascii():
        return ImageFont.load_default(11)
    from matplotlib import font_manager

    return ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 10)


def save_picture(picture: Image.Image, path: Path) -> None:
    marks = PngImagePlugin.PngInfo()
    for key, value in PICTURE_MARK.items():
        marks.add_text(key, value)
    picture.save(path, "PNG", pnginfo=marks, compress_level=3)
