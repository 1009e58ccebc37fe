"""The octant code of an 8-fold symmetric cell, and its bits, quadrant and image."""

import re
from functools import cache

import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput

Bits = NDArray[np.uint8]
Codes = NDArray[np.uint64]

SIZES = range(3, 20, 2)


def check_size(size: int) -> None:
    if size not in SIZES:
        raise BadInput(f"A generated cell's size is odd, from 3 to 19, not {size}.")


def quadrant_side(size: int) -> int:
    """The quadrant includes the middle row and column."""
    return (size + 1) // 2


def bit_count(size: int) -> int:
    side = quadrant_side(size)
    return side * (side + 1) // 2


def edge_distances(size: int) -> NDArray[np.intp]:
    """(row,) the quadrant's row that each row of the image mirrors."""
    return np.minimum(np.arange(size), np.arange(size)[::-1])


@cache
def bit_of_pixel(size: int) -> NDArray[np.intp]:
    """(row, column): the bit that fixes each pixel."""
    check_size(size)
    distance = edge_distances(size)
    larger = np.maximum.outer(distance, distance)
    bits: NDArray[np.intp] = (
        larger * (larger + 1) // 2 + larger - np.minimum.outer(distance, distance)
    )
    bits.flags.writeable = False
    return bits


def bit_of_quadrant(size: int) -> NDArray[np.intp]:
    """(row, column) of the top left quadrant."""
    side = quadrant_side(size)
    return bit_of_pixel(size)[:side, :side]


def codes_to_bits(codes: Codes, size: int) -> Bits:
    """(design,) -> (design, bit)."""
    as_bytes = np.ascontiguousarray(codes, "<u8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(as_bytes, axis=1, count=bit_count(size), bitorder="little")


def bits_to_codes(bits: Bits | NDArray[np.bool_]) -> Codes:
    """(design, bit) -> (design,)."""
    padded = np.zeros((len(bits), 64), np.uint8)
    padded[:, : bits.shape[1]] = bits
    return np.packbits(padded, bitorder="little").view("<u8")


def codes_to_quadrants(codes: Codes, size: int) -> Bits:
    """(design,) -> (design, row, column) of the top left quadrant."""
    return codes_to_bits(codes, size).take(bit_of_quadrant(size), axis=1)


def decode(codes: Codes, size: int) -> Bits:
    """(design,) -> (design, row, column)."""
    return codes_to_bits(codes, size).take(bit_of_pixel(size), axis=1)


def encode(patterns: Bits) -> tuple[Codes, NDArray[np.bool_]]:
    """(design, row, column) -> the codes, and which cells have one; the others' codes are 0."""
    size = patterns.shape[-1]
    if size not in SIZES:
        return np.zeros(len(patterns), np.uint64), np.zeros(len(patterns), np.bool_)
    _, first_pixel = np.unique(bit_of_pixel(size), return_index=True)
    pixels = patterns.reshape(len(patterns), size * size)
    bits = pixels.take(first_pixel, axis=1)
    symmetric = np.all(bits.take(bit_of_pixel(size).ravel(), axis=1) == pixels, axis=1)
    return bits_to_codes(bits) * symmetric, symmetric


def code_to_text(code: int | np.integer, size: int) -> str:
    """Such as `9:0x1a2b`: text, since spreadsheets round long numbers."""
    return f"{size}:{int(code):#x}"


def text_to_code(text: str) -> tuple[int, int]:
    """`9:0x1a2b` -> (code, size)."""
    match = re.fullmatch(r"(\d{1,2}):0x([0-9a-f]{1,16})", text.strip(), re.IGNORECASE)
    if not match:
        raise BadInput(f"{text!r} is no octant code. Write it like 9:0x1a2b.")
    size, code = int(match[1]), int(match[2], 16)
    check_size(size)
    if code >> bit_count(size):
        raise BadInput(f"{text!r} has more than the {bit_count(size)} bits of a cell of that size.")
    return code, size
