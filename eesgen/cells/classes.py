"""The exact class of a cell: whether its metal conducts without end."""

import numpy as np
from numpy.typing import NDArray

from eesgen.cells import octant
from eesgen.cells.geometry import corner_rule, resolve_corners
from eesgen.cells.octant import Bits, Codes

LP, HP, POLARISING = 0, 1, 2
CLASS_NAMES = ("LP", "HP", "polarising")

Classes = NDArray[np.uint8]


def classify_codes(codes: Codes, size: int, corners: str = "open") -> Classes:
    """(design,) LP or HP. By symmetry, metal spans the cell if it spans the quadrant."""
    # Packed along the designs, so that one operation floods a row of eight cells per byte.
    planes = np.packbits(np.ascontiguousarray(octant.codes_to_bits(codes, size).T), axis=1)
    metal = planes[octant.bit_of_quadrant(size)]
    reached = np.zeros_like(metal)
    reached[0] = metal[0]
    diagonals = corner_rule(corners) == "joined"
    while True:
        before = reached.copy()
        for quarter_turns in range(4):
            _flood_down(np.rot90(reached, quarter_turns), np.rot90(metal, quarter_turns), diagonals)
        if np.array_equal(before, reached):
            return np.unpackbits(np.bitwise_or.reduce(reached[-1]), count=len(codes))


def classify(patterns: Bits, corners: str = "open") -> Classes:
    """(design,) LP, HP or POLARISING, for square cells with or without symmetry."""
    codes, symmetric = octant.encode(patterns)
    classes = np.empty(len(patterns), np.uint8)
    if symmetric.any():
        classes[symmetric] = classify_codes(codes[symmetric], patterns.shape[-1], corners)
    for index in np.flatnonzero(~symmetric):
        classes[index] = _classify_tiled(resolve_corners(patterns[index, None], corners)[0])
    return classes


def _flood_down(reached: Bits, metal: Bits, diagonals: bool) -> None:
    for row in range(1, len(metal)):
        reached[row] |= reached[row - 1] & metal[row]
        if diagonals:
            reached[row, 1:] |= reached[row - 1, :-1] & metal[row, 1:]


def _classify_tiled(metal: Bits) -> int:
    """Count the independent directions in which metal leads to its own copy in another cell."""
    from scipy import ndimage

    pieces, _ = ndimage.label(metal)
    links: dict[int, list[tuple[int, complex]]] = {}
    for leaving, entering, shift in ((pieces[:, -1], pieces[:, 0], 1), (pieces[-1], pieces[0], 1j)):
        for piece, other in set(zip(leaving.tolist(), entering.tolist(), strict=True)):
            if piece and other:
                links.setdefault(piece, []).append((other, shift))
                links.setdefault(other, []).append((piece, -shift))

    cell_of: dict[int, complex] = {}
    windings: set[complex] = set()
    for start in links:
        pending = [] if start in cell_of else [(start, 0j)]
        while pending:
            piece, cell = pending.pop()
            if piece in cell_of:
                windings.add(cell - cell_of[piece])
            else:
                cell_of[piece] = cell
                pending += [(other, cell + step) for other, step in links[piece]]
    if any((one * other.conjugate()).imag for one in windings for other in windings):
        return HP
    return POLARISING if any(windings) else LP
