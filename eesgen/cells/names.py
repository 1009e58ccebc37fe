"""A design's name, by which its files go out and its results find the way back.

A design has one name, which is short. Its full code holds its pixels, and may stand for the name.
"""

import hashlib

import numpy as np

from eesgen.cells.geometry import Bits
from eesgen.cells.raster import Design, Raster
from eesgen.cells.space import CellSpace, octant_codes

INDEX_FILE = "eesgen-index.csv"
FULL_CODE_COLUMN = "full_code"
PANEL = "panel"
"""In place of a design's name, for the files of a panel of several."""
CURVES_SUFFIX = ".curves.csv"


def design_names(patterns: Bits) -> list[str]:
    """The octant code, such as `9:0x1a2b`; for other cells, a hash of the pixels: `54:h3fa9…`."""
    size = patterns.shape[-1]
    if patterns.shape[1:] != (size, size):
        stacks = patterns if patterns.ndim == 4 else patterns[:, None]
        return [design_name(tuple(map(Raster, sheets))) for sheets in stacks]
    codes, symmetric = octant_codes(patterns)
    return [
        CellSpace.octant(size).name(code)
        if has_code
        else f"{size}:h{hashlib.sha256(np.packbits(cell).tobytes()).hexdigest()[:16]}"
        for cell, code, has_code in zip(patterns, codes.tolist(), symmetric.tolist(), strict=True)
    ]


def design_name(patterns: Design) -> str:
    """The same for any sheets: the first one's columns, and a hash of all their grids and metal."""
    first = patterns[0]
    rows, columns = first.metal.shape
    if len(patterns) == 1 and first.is_even and rows == columns:
        return design_names(first.metal[None])[0]
    digest = hashlib.sha256()
    for sheet in patterns:
        millionths = () if sheet.is_even else np.rint(1e6 * np.concatenate(sheet.lines))
        digest.update(np.array([*sheet.metal.shape, *millionths], "<i4").tobytes())
        digest.update(np.packbits(sheet.metal).tobytes())
        if sheet.contour:
            corners = np.rint(1e6 * np.nan_to_num(sheet.contour.points))
            digest.update(corners.astype("<i4").tobytes())
    return f"{columns}:h{digest.hexdigest()[:16]}"


def full_codes(patterns: Bits) -> list[str]:
    """Each in the most symmetric space that has it, such as `9m:0x1a2b3c`; empty if too large."""
    sheets = patterns.shape[1] if patterns.ndim == 4 else 1
    found, left = [""] * len(patterns), np.arange(len(patterns))
    for space in CellSpace.of_shape(patterns.shape[-2:], sheets):
        codes, belongs = space.encode(patterns[left])
        for row, code in zip(left[belongs].tolist(), codes[belongs].tolist(), strict=True):
            found[row] = space.name(code)
        left = left[~belongs]
    return found


def full_code(patterns: Design) -> str:
    """The same for any sheets; empty unless they have one even grid."""
    pixels = even_pixels(patterns)
    return "" if pixels is None else full_codes(pixels[None])[0]


def even_pixels(patterns: Design) -> Bits | None:
    """(sheet, row, column), if all the sheets have one even grid."""
    if len({sheet.metal.shape for sheet in patterns}) > 1 or not all(s.is_even for s in patterns):
        return None
    return np.array([sheet.metal for sheet in patterns], np.uint8)


def name_of_code(code: str) -> str:
    space, number = CellSpace.parse(code)
    if space.is_octant:
        return space.name(number)
    return design_names(space.decode(space.of_numbers([number])))[0]


def file_stem(name: str) -> str:
    """Windows allows no colon in a file name."""
    return name.replace(":", "_")
