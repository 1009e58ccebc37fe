"""The exact class of a cell: whether its metal conducts without end."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.conductors import tiled_conductors
from eesgen.cells.geometry import Bits, corner_rule, in_chunks
from eesgen.cells.space import ODD_SIZES, CellSpace, Codes

LP, HP, POLARISING = 0, 1, 2
CLASS_NAMES = ("LP", "HP", "polarising")

Classes = NDArray[np.uint8]


def classify_codes(codes: Codes, space: CellSpace) -> Classes:
    """(design,) LP, HP or POLARISING. Mirrored metal spans the cell if it spans the quadrant."""
    if space.symmetry == "none" or space.sheets > 1:
        return classify(space.decode(codes), space.corners)
    # Packed along the designs, so that one operation floods a row of eight cells per byte.
    planes = np.packbits(np.ascontiguousarray(space.bits(codes).T), axis=1)
    metal, diagonals = planes[space.bit_of_quadrant], space.corners == "joined"
    along_y = np.unpackbits(_spans_down(metal, diagonals), count=len(codes))
    if space.symmetry == "square":
        return along_y
    along_x = np.unpackbits(_spans_down(metal.swapaxes(0, 1), diagonals), count=len(codes))
    return np.where(along_x == along_y, along_y, np.uint8(POLARISING))


def classify(patterns: Bits, corners: str = "open") -> Classes:
    """(design,) LP, HP or POLARISING, for any cells; (design, sheet, row, column) are stacks."""
    if patterns.ndim == 4:
        by_sheet = classify(patterns.reshape(-1, *patterns.shape[2:]), corners)
        return class_of_stacks(by_sheet.reshape(patterns.shape[:2]))
    rows, columns = patterns.shape[1:]
    classes, is_left = np.empty(len(patterns), np.uint8), np.ones(len(patterns), np.bool_)
    if max(rows, columns) <= ODD_SIZES[-1]:
        space = _mirrored((rows, columns), corner_rule(corners))
        codes, symmetric = space.encode(patterns)
        if symmetric.any():
            classes[symmetric], is_left = classify_codes(codes[symmetric], space), ~symmetric
    if is_left.any():
        diagonals = corner_rule(corners) == "joined"
        classes[is_left] = in_chunks(
            patterns[is_left], lambda part: _by_conductors(part, diagonals)
        )
    return classes


@cache
def _mirrored(shape: tuple[int, int], corners: str) -> CellSpace:
    return CellSpace(shape, "mirrors", corners=corners)


def class_of_stacks(by_sheet: Classes) -> Classes:
    """From (design, sheet): the class of the sheet that is endless in the most directions."""
    return np.where((by_sheet == HP).any(axis=1), np.uint8(HP), by_sheet.max(axis=1))


def _by_conductors(patterns: Bits, diagonals: bool) -> Classes:
    classes = np.full(len(patterns), LP, np.uint8)
    designs, directions = tiled_conductors(patterns, diagonals)
    classes[designs[directions == 1]] = POLARISING
    classes[designs[directions == 2]] = HP
    return classes


def _spans_down(metal: Bits, diagonals: bool) -> Bits:
    """Of (row, column, packed designs): whether metal leads from the top row to the bottom."""
    reached = np.zeros_like(metal)
    reached[0] = metal[0]
    views = [(np.rot90(reached, turns), np.rot90(metal, turns)) for turns in range(4)]
    while True:
        before = reached.copy()
        for view in views:
            _flood_down(*view, diagonals)
        if np.array_equal(before, reached):
            return np.asarray(np.bitwise_or.reduce(reached[-1]))


def _flood_down(reached: Bits, metal: Bits, diagonals: bool) -> None:
    for row in range(1, len(metal)):
        reached[row] |= reached[row - 1] & metal[row]
        if diagonals:
            reached[row, 1:] |= reached[row - 1, :-1] & metal[row, 1:]
