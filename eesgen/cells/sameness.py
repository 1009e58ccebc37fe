"""When two patterns are one design: a shift or a half turn changes no wave's response.

A quarter turn swaps TE and TM, and a mirror swaps the two hands of circular polarisation, so
those make another design. The sheets of a stack move together.
"""

import hashlib
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import Bits, in_chunks
from eesgen.cells.raster import Design, Lines
from eesgen.cells.space import CellSpace, Codes

# Widths are compared in these parts of the period. With a power of two, no whole number of even
# pixels lies halfway between two of them.
_PARTS = 1 << 14


def canonical(codes: Codes, space: CellSpace) -> Codes:
    """For each cell, the one code that stands for all of its design."""
    if space.symmetry != "none":
        return _least_shifted(codes, space)
    patterns = space.decode(codes).reshape(len(codes), space.sheets, *space.shape)
    posed = in_chunks(patterns, lambda part: _posed(part).reshape(len(part), space.bit_count))
    return space.key(posed)


def _least_shifted(codes: Codes, space: CellSpace) -> Codes:
    """Mirror planes lie half a period apart, so an even side can also centre on the other one.

    The period may itself be a half or a quarter of the side.
    """
    halvings = (
        [0, *(side >> k for k in range(1, side.bit_length()) if side % 2**k == 0)]
        for side in space.shape
    )
    shifts = list(product(*halvings))[1:]
    if not shifts:
        return codes
    patterns, found = space.decode(codes), [codes]
    for shift in shifts:
        shifted, belongs = space.encode(np.roll(patterns, shift, (-2, -1)))
        found.append(np.where(belongs, shifted, codes))
    return np.asarray(np.sort(np.stack(found), axis=0)[0])


def centred(patterns: Bits) -> Bits:
    """Each cell shifted so that any mirror plane runs through its middle."""
    patterns = patterns.copy()
    for axis in (-2, -1):
        # A symmetric count of metal along the axis is rare, and far quicker to test.
        counts = patterns.swapaxes(axis, -1).sum(axis=tuple(range(1, patterns.ndim - 1)))
        is_left = np.ones(len(patterns), np.bool_)
        for shift in range(patterns.shape[axis]):
            rows = np.flatnonzero(is_left & _is_mirrored(np.roll(counts, shift, -1), -1))
            shifted = np.roll(patterns[rows], shift, axis)
            fits = _is_mirrored(shifted, axis)
            patterns[rows[fits]], is_left[rows[fits]] = shifted[fits], False
    return patterns


def _is_mirrored(cells: NDArray[Any], axis: int) -> NDArray[np.bool_]:
    return np.asarray((cells == np.flip(cells, axis)).all(axis=tuple(range(1, cells.ndim))))


def fingerprint(design: Design) -> bytes:
    """Equal for patterns that are one design, whatever their grids."""
    (x_edges, widths), (y_edges, heights) = (_steps(design, axis) for axis in (0, 1))
    planes: list[NDArray[Any]] = list(np.meshgrid(widths, heights))
    for sheet in design:
        columns, rows = (
            np.searchsorted(lines, edges + 0.5 / _PARTS) - 1
            for lines, edges in zip(sheet.lines, (x_edges, y_edges), strict=True)
        )
        planes.append(sheet.metal[np.ix_(rows, columns)])
    posed = _posed(np.array([planes], np.int32))
    return hashlib.sha256(repr(posed.shape).encode() + posed.tobytes()).digest()


def _steps(design: Design, axis: int) -> tuple[Lines, Lines]:
    """Along x or y: where any sheet has an edge, and the `_PARTS` from each to the next."""
    found = []
    for sheet in design:
        metal = sheet.metal if axis == 0 else sheet.metal.T
        found.append(sheet.lines[axis][:-1][(metal != np.roll(metal, 1, axis=1)).any(axis=0)])
    edges = np.sort(np.concatenate(found))
    if not len(edges):
        edges = np.zeros(1)
    parts = np.rint(_PARTS * np.diff(edges, append=edges[0] + 1))
    return edges[parts > 0], parts[parts > 0]


def _posed(cells: NDArray[Any]) -> NDArray[Any]:
    """(design, plane, row, column), each shifted and turned to fit a fixed noise best."""
    count, planes, rows, columns = cells.shape
    spectra = np.fft.rfft2(cells)
    both = np.stack([spectra, spectra.conj()], axis=1)
    fits = np.fft.irfft2((both * _noise(planes, rows, columns)).sum(axis=2), (rows, columns))
    best = fits.reshape(count, 2 * rows * columns).argmax(axis=1)
    turned, down, across = (at[:, None] for at in np.unravel_index(best, fits.shape[1:]))
    # A conjugate spectrum is that of the cell read backwards.
    row = (1 - 2 * turned) * (down + np.arange(rows)) % rows
    column = (1 - 2 * turned) * (across + np.arange(columns)) % columns
    posed = cells[np.arange(count)[:, None, None], :, row[:, :, None], column[:, None]]
    return np.moveaxis(posed, -1, 1)


@lru_cache(maxsize=64)
def _noise(*shape: int) -> NDArray[np.complex128]:
    """Its conjugate spectrum, a product with which is a correlation."""
    return np.fft.rfft2(np.random.default_rng(0).random(shape)).conj()
