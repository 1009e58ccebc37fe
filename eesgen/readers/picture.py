"""A cell as a picture in two colours, which may be a plot of it."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageOps, ImageSequence

from eesgen.cells.geometry import Bits, corner_contacts, resolve_corners
from eesgen.cells.raster import Raster
from eesgen.errors import BadInput
from eesgen.readers import grid
from eesgen.readers.containers import MAX_BYTES
from eesgen.readers.inputs import Reading
from eesgen.readers.pattern_array import Patterns
from eesgen.readers.text import NotPatterns, check_file

MAX_SIDE = 8192
MAX_PAGES = 100_000
# An export's PNG holds "SIZE CORNERS" or "COLUMNSxROWS CORNERS" under this key.
CELL_KEY = "eesgen cell"
# Marks a picture from `show`, so that it is never taken for a pattern.
PICTURE_MARK = {"Software": "eesgen show"}

_FORMATS = ["PNG", "BMP", "TIFF", "GIF"]
_LEAST_CONTRAST = 32
_NEARLY_WHITE = 192
_BLACK, _WHITE = np.array([[0], [255]], np.int16)
_LUMINANCE = np.array([0.299, 0.587, 0.114])
_LEAST_PLOT_SIDE = 100
_LEAST_PLOT_PITCH = 5
_MOST_PARTS = 10_000
# A picture of curves with more pixels a side is traced, since it can't be solved pixel by pixel.
_MOST_AS_PIXELS = 256

# (row, column, channel), with one channel for grey and three for colours.
Levels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class _Tones:
    """The darker and the lighter colour of a picture, and where it has the darker."""

    dark: NDArray[np.int16]
    light: NDArray[np.int16]
    is_dark: NDArray[np.bool_]


def read_picture(path: Path, reading: Reading) -> list[Patterns]:
    """A cell for each page."""
    check_file(path, MAX_BYTES)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=_FORMATS) as image,
        ):
            if PICTURE_MARK.items() <= image.info.items():
                raise NotPatterns("It is a picture from `show`. Use `export --format png`.")
            area = 0
            cells: list[Patterns] = []
            for page in ImageSequence.Iterator(image):
                area += page.width * page.height
                if max(page.size) > MAX_SIDE or area > MAX_SIDE**2 or len(cells) >= MAX_PAGES:
                    raise Image.DecompressionBombError
                cells.append(_cell(_levels(ImageOps.exif_transpose(page)), image.info, reading))
            return cells
    except Image.DecompressionBombError:
        raise BadInput(
            f"It is past the limit of {MAX_SIDE} by {MAX_SIDE} image pixels in all, or of "
            f"{MAX_PAGES:,} pages. Shrink it."
        ) from None
    except BadInput:
        raise
    except (OSError, SyntaxError, ValueError, TypeError, EOFError, LookupError) as error:
        raise BadInput("It is damaged, or is no PNG, BMP or TIFF. Save it again.") from error


def _levels(image: Image.Image) -> Levels:
    if image.mode == "L" and "transparency" not in image.info:
        return np.asarray(image)[..., None]
    if image.mode[0] in "IF":
        # Few programs fill the whole range of 16 bits, and floats run from 0 to 1.
        values = np.nan_to_num(np.asarray(image, np.float32))
        brightest = float(values.max())
        is_unit = image.mode == "F" and brightest <= 1
        full = 1 if is_unit else max(255, brightest if values.min() < brightest else 65535)
        return np.asarray(np.clip(values * (255 / full), 0, 255)[..., None], np.uint8)
    if not image.has_transparency_data:
        is_grey = image.mode in ("1", "L")
        return np.atleast_3d(np.asarray(image.convert("L" if is_grey else "RGB")))
    pixels = np.array(image.convert("RGBA"))
    colours, clear = pixels[..., :3], pixels[..., 3] < 128
    if clear.any():
        # What is drawn shows against its opposite.
        is_light = not clear.all() and colours[~clear].min() >= _NEARLY_WHITE
        behind = Image.new("RGBA", image.size, "black" if is_light else "white")
        # Blending keeps the smoothing of edges, which may lie in the transparency alone.
        return np.asarray(Image.alpha_composite(behind, Image.fromarray(pixels)))[..., :3]
    return colours


def _cell(levels: Levels, notes: Mapping[Any, Any], reading: Reading) -> Patterns:
    tones = _two_tones(levels)
    if tones is None:
        if (cell := _plotted_cell(levels, reading)) is not None:
            return Patterns(cell[None])
        if smooth := _traced(_cover(levels, reading), notes, reading):
            return smooth
        raise BadInput(
            "It has shades between metal and bare, beyond a smoothing of its edges. Use two "
            "colours, with no grid, and crop any margin that has text in it."
        )
    metal = _metal(tones, reading)
    if exported := _exported_cell(metal, str(notes.get(CELL_KEY)), reading):
        return exported
    try:
        cell = grid.cell_in(metal, reading.shape)
    except BadInput:
        if (cell := _plotted_cell(levels, reading)) is None:
            if _has_curves(metal) and (smooth := _traced(metal, notes, reading)):
                return smooth
            raise
    side = len(metal)
    if reading.shape is None and side >= _LEAST_PLOT_SIDE and grid.has_plain_border(metal):
        # With so fine a grid, it is a finely drawn cell or a plot.
        is_fine = side < _LEAST_PLOT_PITCH * len(cell)
        if is_fine and (framed := _plotted_cell(levels, reading)) is not None:
            return Patterns(framed[None])
        if "matplotlib" in str(notes.get("Software")).lower() and (is_fine or side % len(cell)):
            raise grid.margin_refusal(cell.shape)
    if max(cell.shape) > _MOST_AS_PIXELS and _has_curves(metal):
        return _traced(metal, notes, reading) or Patterns(cell[None])
    return Patterns(cell[None])


def _has_curves(metal: Bits) -> bool:
    """Edges on many of its lines, but far fewer than a fine pattern of pixels has."""
    lines = max(Raster(metal).merged().metal.shape)
    edges = np.count_nonzero(np.diff(metal, axis=0)) + np.count_nonzero(np.diff(metal, axis=1))
    is_sparse = lines > _MOST_AS_PIXELS / 4 and edges < metal.size / 8
    return bool(is_sparse and not corner_contacts(metal).any())


def _cover(levels: Levels, reading: Reading) -> NDArray[np.float32]:
    """The share of metal in each pixel, from where it lies between the darkest and the lightest."""
    shades = np.einsum(
        "rck,k->rc", levels, _LUMINANCE[: levels.shape[2]], dtype="f4", casting="unsafe"
    )
    dark, light = (levels.reshape(shades.size, -1)[at] for at in (shades.argmin(), shades.argmax()))
    darkness = (shades.max() - shades) / max(np.ptp(shades), 1)
    tones = _Tones(dark.astype(np.int16), light.astype(np.int16), np.array([True, False]))
    return np.asarray(darkness if _metal(tones, reading)[0] else 1 - darkness, np.float32)


def _traced(cover: NDArray[Any], notes: Mapping[Any, Any], reading: Reading) -> Patterns | None:
    """The whole picture is the cell, which a plot's page is not."""
    from eesgen.readers.smooth import traced

    if reading.shape or "matplotlib" in str(notes.get("Software")).lower():
        return None
    outline = traced(cover.astype(np.float32, copy=False))
    return None if outline is None else Patterns(np.zeros((1, 0, 0), np.uint8), outline=outline)


def _exported_cell(metal: Bits, note: str, reading: Reading) -> Patterns | None:
    """Its corners are already resolved, and the middles of its pixels are the pattern."""
    found = re.fullmatch(r"([1-9]\d{0,3})(?:x([1-9]\d{0,3}))? (open|joined)", note)
    if not found:
        return None
    shape, corners = (int(found[2] or found[1]), int(found[1])), found[3]
    if reading.shape not in (None, shape) or np.any(np.greater(shape, metal.shape)):
        return None
    pixels = _resized(metal, shape)[None]
    is_whole = np.array_equal(_resized(resolve_corners(pixels, corners)[0], metal.shape), metal)
    return Patterns(pixels, corners) if is_whole else None


def _resized(metal: Bits, shape: tuple[int, ...]) -> Bits:
    return np.asarray(Image.fromarray(metal).resize((shape[1], shape[0]), Image.Resampling.NEAREST))


def _distance(levels: Levels, colour: NDArray[np.int16]) -> NDArray[np.uint8]:
    """(row, column): the largest difference in any channel."""
    distance = np.zeros(levels.shape[:2], np.uint8)
    for channel, level in enumerate(colour.tolist()):
        plane = levels[..., channel]
        np.maximum(distance, np.maximum(plane, level) - np.minimum(plane, level), out=distance)
    return distance


def _two_tones(levels: Levels) -> _Tones | None:
    """None if a pixel is far from both of the two colours that differ most."""

    def farthest_from(colour: NDArray[np.int16]) -> tuple[NDArray[np.int16], NDArray[np.uint8]]:
        distance = _distance(levels, colour)
        return levels[divmod(int(distance.argmax()), levels.shape[1])].astype(np.int16), distance

    is_black = levels[..., 0] == 0
    if levels.shape[-1] == 1 and np.all(is_black | (levels[..., 0] == 255)) and is_black.any():
        return _Tones(_BLACK, _WHITE, is_black)
    one, _ = farthest_from(levels[0, 0].astype(np.int16))
    other, from_one = farthest_from(one)
    contrast = int(from_one.max())
    if contrast == 0:
        is_dark = np.full(levels.shape[:2], _luminance(one) < 128)
        return _Tones(one, one, is_dark)
    if contrast < _LEAST_CONTRAST:
        raise BadInput(
            f"Its shades ({min(one.min(), other.min())} to {max(one.max(), other.max())} of 255) "
            "are too close. Draw metal black on white."
        )
    is_one = from_one <= contrast // 4
    if not np.all(is_one | (_distance(levels, other) <= contrast // 4)):
        return None
    if _luminance(one) < _luminance(other):
        return _Tones(one, other, is_one)
    return _Tones(other, one, ~is_one)


def _luminance(colour: NDArray[np.int16]) -> float:
    return float(colour @ _LUMINANCE if len(colour) == 3 else colour[0])


def _metal(tones: _Tones, reading: Reading) -> Bits:
    """Ink on paper is metal. A colour map may run either way."""
    wanted = "light" if reading.invert else reading.metal_colour
    is_grey = len(tones.dark) == 1 or np.ptp([tones.dark, tones.light], 1).max() < _LEAST_CONTRAST
    if wanted is None and not is_grey and tones.light.min() < _NEARLY_WHITE:
        dark, light = (bytes(tone.tolist()).hex() for tone in (tones.dark, tones.light))
        raise BadInput(
            f"Which of its colours is metal, #{dark} or #{light}? Add --metal-colour dark or "
            "--metal-colour light. In a colour map like viridis or parula, 1 is the light one."
        )
    is_dark_metal = _names_the_dark(wanted or "dark", tones)
    return np.asarray(tones.is_dark == is_dark_metal, np.uint8)


def _names_the_dark(name: str, tones: _Tones) -> bool:
    if name in ("dark", "light"):
        return name == "dark"
    try:
        colour = np.array(ImageColor.getrgb(name)[:3])
    except ValueError:
        raise BadInput(f"--metal-colour is dark, light or a colour, not {name!r}.") from None
    to_dark, to_light = (np.linalg.norm(colour - tone) for tone in (tones.dark, tones.light))
    if to_dark == to_light:
        # A picture of one colour is solid or empty.
        return bool((to_dark < 128) == tones.is_dark.all())
    if min(to_dark, to_light) > 0.6 * max(to_dark, to_light):
        raise BadInput(f"Neither of its colours is {name}. Write --metal-colour dark, or light.")
    return bool(to_dark < to_light)


def _plotted_cell(levels: Levels, reading: Reading) -> Bits | None:
    """The cell inside a frame, or on paper of a third colour. Ticks and titles are left out."""
    from scipy import ndimage

    paper = levels[0, 0].astype(np.int16)
    parts, count = ndimage.label(_distance(levels, paper) > _LEAST_CONTRAST)
    if not 0 < count <= _MOST_PARTS:
        return None
    boxes = ndimage.find_objects(parts)
    largest = int(np.argmax([parts[box].size for box in boxes]))
    drawn = parts[boxes[largest]] == largest + 1
    # Ticks are short, so they fill no row or column.
    rows, columns = (np.flatnonzero(drawn.mean(axis=axis) > 0.85) for axis in (1, 0))
    if min(len(rows), len(columns)) < 2:
        return None
    inside = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    area, ink = levels[boxes[largest]][inside], drawn[inside]
    beyond = drawn.size - ink.size
    if grid.rim(ink).mean() < 0.99 or drawn.sum() - ink.sum() > beyond / 5:
        return None
    for share in (0.005, 0.01, 0.02):
        hidden = 1 + math.ceil(share * max(ink.shape))
        within = (slice(hidden, -hidden),) * 2
        if min(ink.shape) < 8 * hidden or (tones := _two_tones(area[within])) is None:
            continue
        # With no ticks, no third colour and no thin line, the frame may be the cell's own ring.
        if beyond or ink.all() or not grid.rim(ink[within]).all():
            metal = np.pad(_metal(tones, reading), hidden, mode="edge")
            if (cell := grid.cell_in_frame(metal, reading.shape, hidden)) is not None:
                return cell
    return None
