"""Patterns from an array: cells, stacks of sheets, flattened cells, or rows of octant bits."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import check_cell_size, check_numbers, wrong_axes
from eesgen.cells.geometry import Bits
from eesgen.cells.space import OCTANT_SIZES, CellSpace
from eesgen.errors import BadInput
from eesgen.readers.inputs import Reading, format_pixels
from eesgen.records.stack import MAX_SHEETS

if TYPE_CHECKING:
    from eesgen.cells.outlines import Outline

# (bare, metal)
LEVELS = ((0, 1), (0, 255), (-1, 1))
# A code names a cell under this rule, unless a table says otherwise.
CORNERS_OF_CODES = "open"

_SIZE_OF_BITS = {CellSpace.octant(size).bit_count: size for size in OCTANT_SIZES}
# Other widths would pass a cell with a stray row or column off as a list of designs.
_USUAL_BITS = (15, 55)
# A table that is longer or wider than this is seldom one cell.
_LARGEST_ASPECT = 4
# Smaller cells are seldom flattened, and 9 or 16 columns are common in one cell.
_LEAST_FLAT_SIDE = 5

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Patterns:
    """`pixels` is (design, [sheet,] row, column). `corners` is None where no rule is stored.

    A smooth picture is its `outline`, which stands in place of the pixels.
    """

    pixels: Bits
    corners: str | None = None
    outline: "Outline | None" = None


def patterns_from_array(
    array: NDArray[Any], reading: Reading, holds_bits: bool | None = None, axes: str = "numpy"
) -> Patterns:
    """`holds_bits` says that rows are octant bits, or a cell's own; None leaves that to the shape.

    The `axes` of "matlab" are (row, column, [sheet,] design) as a rule, and those of "numpy" start
    with the design as a rule. "plain" ones always do.
    """
    check_numbers(array)
    if not array.size or array.ndim > 4 or (array.ndim < 2 and not reading.shape):
        cure = "If it is one flattened cell, add --pixels." if array.ndim == 1 else ""
        raise wrong_axes(array.shape, cure)
    if array.ndim == 2 and (_looks_like_bits(array, reading) if holds_bits is None else holds_bits):
        return _from_bits(array)
    if array.ndim == 2 and holds_bits is None and reading.shape is None:
        _refuse_other_readings(array, reading)
    cells = array if axes == "plain" else _by_design(array, reading.shape, axes == "matlab")
    if reading.shape not in (None, cells.shape[-2:]):
        raise BadInput(
            f"Its cells have {format_pixels(cells.shape[-2:])} pixels, and --pixels is "
            f"{format_pixels(reading.shape or ())}, which is x by y."
        )
    check_cell_size(cells.shape[-2:])
    pixels = _metal(cells)
    return Patterns(1 - pixels if reading.invert else pixels)


def may_be_lines_of_cells(width: int) -> bool:
    """Whether a line of this many values may be a whole cell, flattened or as octant bits."""
    side = math.isqrt(width)
    return width in _USUAL_BITS or (side * side == width and side >= _LEAST_FLAT_SIDE)


def has_two_levels(array: NDArray[Any]) -> bool:
    """Whether its values could be pixels."""
    return array.dtype.kind in "biuf" and _metal_level(array) is not None


def _metal_level(array: NDArray[Any]) -> int | None:
    lowest, highest = array.min(), array.max()
    for bare, metal in LEVELS:
        if {lowest, highest} <= {bare, metal} and np.all((array == bare) | (array == metal)):
            return metal
    return None


def _metal(array: NDArray[Any]) -> Bits:
    level = _metal_level(array)
    if level is None:
        stray = array[~np.isin(array, LEVELS)]
        found = stray[0] if len(stray) else f"a mix of {', '.join(map(str, np.unique(array)))}"
        raise BadInput(f"A pixel is 0 or 1 (metal), or else 0 or 255, or −1 or 1; not {found}.")
    return np.ascontiguousarray(array == level).view(np.uint8)


def _by_design(array: NDArray[Any], shape: Shape | None, is_matlab: bool) -> NDArray[Any]:
    """(design, row, column), or (design, sheet, row, column) for several sheets."""
    if array.ndim <= 2:
        if shape and _is_flat(array.shape, shape):
            return _unflattened(array, shape, is_matlab)
        if shape and array.shape[1:] == shape[1:] and len(array) % shape[0] == 0:
            return array.reshape(-1, *shape)
        return np.atleast_2d(array)[None]
    if array.ndim == 3:
        return np.moveaxis(array, 2, 0) if _designs_come_last(array, shape, is_matlab) else array
    if is_matlab and array.shape[2] <= MAX_SHEETS and shape in (None, array.shape[:2]):
        array = array.transpose(3, 2, 0, 1)
    elif array.shape[3] == 1 and shape != array.shape[2:]:
        return array[..., 0]
    if array.shape[1] > MAX_SHEETS:
        raise BadInput(
            f"Stacks are (designs, sheets, rows, columns), with at most {MAX_SHEETS} sheets; "
            f"this is {_words(array.shape)}."
        )
    return array[:, 0] if array.shape[1] == 1 else array


def _is_flat(table: Shape, cell: Shape) -> bool:
    return table[-1:] == (math.prod(cell),) or table == (math.prod(cell), 1)


def _unflattened(table: NDArray[Any], cell: Shape, is_matlab: bool) -> NDArray[Any]:
    """Row by row. MATLAB's own `M(:)` goes column by column, which would swap TE and TM."""
    cells = table.reshape(-1, *cell)
    if is_matlab and not np.array_equal(cells, table.reshape(-1, *cell[::-1]).mT):
        raise BadInput(
            "Its cells may be flattened row by row or, as by M(:), column by column. Save them as "
            f"(row, column, design); after M(:), that is reshape(X.', {cell[0]}, {cell[1]}, [])."
        )
    return cells


def _designs_come_last(array: NDArray[Any], shape: Shape | None, is_matlab: bool) -> bool:
    """In the order of the file's own program, unless only the other order gives square cells."""
    cells = {False: array.shape[1:], True: array.shape[:2]}
    usual, other = cells[is_matlab], cells[not is_matlab]
    if shape is not None:
        return is_matlab != (usual != shape == other)
    if usual[0] == usual[1] or other[0] != other[1] or other == (1, 1):
        return is_matlab
    if array.shape[2] in (3, 4) and not is_matlab and array.max() > 1:
        raise BadInput(
            f"This may be one picture in colour, or {array.shape[2]} cells. Save it as a PNG, or "
            "with the values 0 and 1."
        )
    if min(usual) > 1 and _is_compact(usual):
        raise BadInput(
            f"The designs may run along the first or the last axis of {_words(array.shape)}. "
            f"Add --pixels {format_pixels(usual)} or --pixels {format_pixels(other)}."
        )
    return not is_matlab


def _refuse_other_readings(table: NDArray[Any], reading: Reading) -> None:
    """A table that isn't square may be one rectangular cell, or several square ones."""
    rows, columns = shape = table.shape
    if rows == columns:
        return
    length = rows if columns == 1 else columns
    side = math.isqrt(length)
    if side * side == length and side >= (_LEAST_FLAT_SIDE if _is_compact(shape) else 3):
        other = f"cells flattened row by row (--pixels {side})"
    elif columns > 2 and rows % columns == 0 and _suggests_squares(table, reading):
        other = f"{rows // columns:,} cells one below the other (--pixels {columns})"
    elif rows > _LARGEST_ASPECT * columns > 8:
        other = "a flattened cell on each line (--pixels, with its grid)"
    else:
        return
    raise BadInput(
        f"This table of {rows:,} rows and {columns:,} columns may be one cell "
        f"(--pixels {format_pixels(shape)}), or {other}. Say which."
    )


def _suggests_squares(table: NDArray[Any], reading: Reading) -> bool:
    """By its length, by a square lattice, or by blocks that differ and are each symmetric."""
    blocks = table.reshape(-1, table.shape[1], table.shape[1])
    are_designs = np.array_equal(blocks, blocks.mT) and bool(np.any(blocks != blocks[0]))
    has_one_period = len(set(reading.given_lattice_m or ())) == 1
    return are_designs or has_one_period or not _is_compact(table.shape)


def _is_compact(shape: Shape) -> bool:
    return max(shape) <= _LARGEST_ASPECT * min(shape)


def _words(shape: Shape) -> str:
    return "×".join(map(str, shape))


def _looks_like_bits(table: NDArray[Any], reading: Reading) -> bool:
    rows, width = table.shape
    side = _SIZE_OF_BITS.get(width)
    if reading.shape is not None:
        return reading.shape == (side, side) and side != width
    if width not in _USUAL_BITS or (rows > 2 and np.array_equal(table, table[:, ::-1])):
        return False
    if _is_compact(table.shape):
        raise BadInput(
            f"This may be one {rows}×{width} cell, or {rows} rows of octant bits of {side}×{side} "
            f"cells. Add --pixels {format_pixels(table.shape)} or --pixels {side}, or put "
            "“pixels” or “bits” in a first line."
        )
    return True


def _from_bits(table: NDArray[Any]) -> Patterns:
    if table.shape[-1] not in _SIZE_OF_BITS:
        widths = ", ".join(map(str, _SIZE_OF_BITS))
        raise BadInput(f"A row of octant bits has one of {widths} values, not {table.shape[-1]}.")
    space = CellSpace.octant(_SIZE_OF_BITS[table.shape[-1]])
    return Patterns(space.decode(space.key(_metal(table))), CORNERS_OF_CODES)
