"""The cells of one shape and symmetry, and the codes that stand for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import Bits, corner_rule, resolve_corners
from eesgen.errors import BadInput, check_range, choose

Codes = NDArray[Any]
"""(design,): a cell's free bits, as uint64 up to 64 of them and as raw bytes above."""

# What each symmetry adds to the size in a design's name.
SYMMETRIES = {"square": "", "mirrors": "m", "none": "n"}
ODD_SIZES = range(3, 32, 2)
# The square symmetry of these leaves at most 64 bits.
OCTANT_SIZES = range(3, 20, 2)
LARGEST_CODED = 64
# Such as `9:0x1a2b`, `8x5n:0x1f` or `9ms2:0x3c`: the grid, symmetry, sheets and number.
_CODE = re.compile(r"(\d{1,4}(?:x\d{1,4}(?=[mn]))?)([mn]?)(?:s([2-8]))?:0x([0-9a-f]+)")
# 11×11 has two million cells, and 13×13 has 268 million.
LARGEST_LISTED = 11


@dataclass(frozen=True)
class CellSpace:
    """`shape` is (rows, columns). "square" symmetry is 8-fold, and "mirrors" has two planes.

    Patterns are (design, row, column), or (design, sheet, row, column) for several sheets.
    """

    shape: tuple[int, int]
    symmetry: str = "square"
    sheets: int = 1
    corners: str = "open"

    def __post_init__(self) -> None:
        object.__setattr__(self, "symmetry", choose("symmetry", self.symmetry, SYMMETRIES))
        object.__setattr__(self, "corners", corner_rule(self.corners))
        if self.symmetry == "square" and self.shape[0] != self.shape[1]:
            raise BadInput(f"Square symmetry needs as many rows as columns, not {self.shape}.")

    @classmethod
    @cache
    def octant(cls, size: int, corners: str = "open") -> Self:
        """The 8-fold symmetric cells whose codes fit in 64 bits."""
        if size not in OCTANT_SIZES:
            raise BadInput(f"A generated cell's size is odd, from 3 to 19, not {size}.")
        return cls((int(size), int(size)), corners=corners)

    @classmethod
    @cache
    def odd(cls, size: int, symmetry: str = "square", corners: str = "open") -> Self:
        """The cells that are sampled and searched."""
        if size not in ODD_SIZES:
            raise BadInput(f"A cell's size is odd, from 3 to {ODD_SIZES[-1]}, not {size}.")
        return cls((int(size), int(size)), symmetry, corners=corners)

    @classmethod
    @cache
    def of_shape(cls, shape: tuple[int, int], sheets: int) -> list[Self]:
        """The spaces that give such patterns a code, from the most symmetric."""
        if max(shape) > LARGEST_CODED:
            return []
        may_be_square = shape[0] == shape[1] and shape[0] in ODD_SIZES
        return [cls(shape, one, sheets) for one in SYMMETRIES if may_be_square or one != "square"]

    @classmethod
    def parse(cls, name: str) -> tuple[Self, int]:
        """`9:0x1a2b`, or whatever else `name` gives -> the space and the code's number."""
        if not (match := _CODE.fullmatch(name.strip().lower())):
            raise BadInput(f"{name[:40]!r} is no code. Write it like 9:0x1a2b or 9m:0x1a2b3c.")
        grid, mark, sheets, digits = match.groups()
        space, number = cls._marked(grid, mark, int(sheets or 1)), int(digits, 16)
        if number >= space.count:
            raise BadInput(
                f"{name[:40]!r} has more than the {space.bit_count} bits of a cell of that size."
            )
        return space, number

    @classmethod
    @cache
    def _marked(cls, grid: str, mark: str, sheets: int) -> Self:
        sides = [int(side) for side in grid.split("x")]
        if not mark:
            cls.odd(sides[0])
        for side in sides:
            check_range("The size in a code", side, 1, LARGEST_CODED)
        symmetry = next(name for name, its_mark in SYMMETRIES.items() if its_mark == mark)
        return cls((sides[-1], sides[0]), symmetry, sheets)

    @property
    def is_octant(self) -> bool:
        """Whether batches store the codes of its cells."""
        return self.symmetry == "square" and self.sheets == 1 and self.size in OCTANT_SIZES

    @property
    def size(self) -> int:
        """Pixels along x."""
        return self.shape[1]

    @property
    def grid(self) -> str:
        """Such as `9×9`, or `6×4` (x by y)."""
        return f"{self.shape[1]}×{self.shape[0]}"

    @cached_property
    def bit_of_pixel(self) -> NDArray[np.intp]:
        """The bit that fixes each pixel of a pattern."""
        row, column = np.indices(self.shape)
        if self.symmetry != "none":
            row, column = np.minimum(row, row[::-1]), np.minimum(column, column[:, ::-1])
        if self.symmetry == "square":
            # The VARGAN authors' order: ring by ring from the edge, each from its corner.
            ring = np.maximum(row, column)
            bits = ring * (ring + 1) // 2 + ring - np.minimum(row, column)
        else:
            bits = row * (column.max() + 1) + column
        if self.sheets > 1:
            bits = bits + (bits.max() + 1) * np.arange(self.sheets)[:, None, None]
        bits.flags.writeable = False
        return np.asarray(bits, np.intp)

    @property
    def bit_of_quadrant(self) -> NDArray[np.intp]:
        """The same for the top left quadrant, which includes a middle row and column."""
        return self.bit_of_pixel[..., : (self.shape[0] + 1) // 2, : (self.shape[1] + 1) // 2]

    @cached_property
    def place_in_quadrant(self) -> NDArray[np.intp]:
        """(bit,): the first of its pixels in the flattened quadrant."""
        return np.unique(self.bit_of_quadrant, return_index=True)[1]

    @cached_property
    def bit_count(self) -> int:
        return int(self.bit_of_pixel.max()) + 1

    @property
    def count(self) -> int:
        """How many cells there are."""
        return 1 << self.bit_count

    @property
    def can_be_listed(self) -> bool:
        return self.bit_count <= self.octant(LARGEST_LISTED).bit_count

    def key(self, bits: Bits | NDArray[np.bool_]) -> Codes:
        """(design, bit) -> codes, which can be sorted and compared."""
        words = -(-self.bit_count // 64)
        padded = np.zeros((len(bits), 64 * words), np.uint8)
        padded[:, : self.bit_count] = bits
        return np.packbits(padded, bitorder="little").view("<u8" if words == 1 else f"V{8 * words}")

    def bits(self, codes: Codes) -> Bits:
        """Codes -> (design, bit)."""
        packed = np.ascontiguousarray(codes, "<u8" if self.bit_count <= 64 else None)
        as_bytes = packed.view(np.uint8).reshape(-1, packed.itemsize)
        return np.unpackbits(as_bytes, axis=1, count=self.bit_count, bitorder="little")

    def decode(self, codes: Codes) -> Bits:
        return self.bits(codes).take(self.bit_of_pixel, axis=1)

    def quadrants(self, codes: Codes) -> Bits:
        return self.bits(codes).take(self.bit_of_quadrant, axis=1)

    def geometry(self, codes: Codes) -> Bits:
        """The metal to simulate or make, with the corners resolved."""
        return resolve_corners(self.decode(codes), self.corners)

    def encode(self, patterns: Bits) -> tuple[Codes, NDArray[np.bool_]]:
        """The codes, and which patterns have the symmetry; the others' codes are 0."""
        table = self.bit_of_pixel.ravel()
        pixels = patterns.reshape(len(patterns), len(table))
        bits = pixels.take(np.unique(table, return_index=True)[1], axis=1)
        belongs = np.all(bits.take(table, axis=1) == pixels, axis=1)
        return self.key(bits * belongs[:, None]), belongs

    def checked(self, codes: object) -> Codes:
        """Whole numbers as codes, or a refusal of one that is no cell of this space."""
        is_long = self.bit_count > 64
        if is_long and isinstance(codes, np.ndarray) and codes.dtype == self.of_numbers([]).dtype:
            return codes
        # NumPy would make floats of a list with numbers on both sides of 2⁶³.
        is_listed = isinstance(codes, list | tuple) and all(type(code) is int for code in codes)
        numbers = np.atleast_1d(np.asarray(codes, object if is_listed else None))
        if numbers.ndim != 1 or not (is_listed or not numbers.size or numbers.dtype.kind in "iu"):
            raise BadInput("Codes are a list of whole numbers, like [0x1a2b, 0x42].")
        if numbers.size and not 0 <= int(numbers.min()) <= int(numbers.max()) < self.count:
            raise BadInput(
                f"The code of a cell of size {self.size} has {self.bit_count} bits, but these run "
                f"from {int(numbers.min()):#x} to {int(numbers.max()):#x}. Check the size."
            )
        if is_long:
            return self.of_numbers(numbers.tolist())
        return numbers.astype(np.uint64, copy=False)

    def of_numbers(self, numbers: Sequence[int]) -> Codes:
        """Python's integers, which have any length, as codes."""
        if self.bit_count <= 64:
            return np.array(numbers, np.uint64)
        length = 8 * -(-self.bit_count // 64)
        return np.array([number.to_bytes(length, "little") for number in numbers], f"V{length}")

    def numbers(self, codes: Codes) -> list[int]:
        """The way back."""
        return list(map(_number, codes.tolist()))

    def name(self, code: Any) -> str:
        """Of a code or its number, such as `9:0x1a2b`: text, since spreadsheets round numbers."""
        grid = "x".join(map(str, dict.fromkeys(self.shape[::-1])))
        sheets = f"s{self.sheets}" if self.sheets > 1 else ""
        return f"{grid}{SYMMETRIES[self.symmetry]}{sheets}:{_number(code):#x}"

    def random(self, random: np.random.Generator, count: int) -> Codes:
        """Drawn evenly."""
        if self.bit_count <= 64:
            return random.integers(self.count, size=count, dtype=np.uint64)
        return self.key(random.integers(2, size=(count, self.bit_count), dtype=np.bool_))

    def all(self) -> Codes:
        return np.arange(self.count, dtype=np.uint64)


def _number(code: Any) -> int:
    value: Any = code.item() if isinstance(code, np.void) else code
    return int.from_bytes(value, "little") if isinstance(value, bytes) else int(value)


def octant_codes(patterns: Bits) -> tuple[Codes, NDArray[np.bool_]]:
    """`CellSpace.encode` for patterns of any shape, most of which have no octant code."""
    if patterns.shape[-1] in OCTANT_SIZES and patterns.shape[1:-1] == patterns.shape[-1:]:
        return CellSpace.octant(patterns.shape[-1]).encode(patterns)
    return np.zeros(len(patterns), np.uint64), np.zeros(len(patterns), np.bool_)
