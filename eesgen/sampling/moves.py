"""Small changes to good cells: at random, and toward simpler ones."""

import numpy as np
from numpy.typing import NDArray

from eesgen.cells import rules
from eesgen.cells.conductors import label_conductors
from eesgen.cells.geometry import Bits
from eesgen.cells.space import CellSpace, Codes

_FLIP, _PAINT, _CROSS = 0.6, 0.25, 0.15
_LONGEST_STROKE = 3


def vary(random: np.random.Generator, parents: Codes, space: CellSpace) -> Codes:
    """A child of each: a few pixels flipped, a small block painted, or a mate's inner rings."""
    bits = space.bits(parents)
    children = [move(random, bits, space) for move in (_flipped, _painted, _crossed)]
    chosen = random.choice(3, (len(bits), 1), p=[_FLIP, _PAINT, _CROSS])
    return space.key(np.choose(chosen, children))


def simpler(code: int, space: CellSpace) -> Codes:
    """The cell less one island, hole, notch or bump, with its images; the simplest first."""
    codes = np.array([code], np.uint64)
    quadrant, features = space.quadrants(codes), list(np.eye(space.bit_count, dtype=np.uint8))
    for region in (quadrant, 1 - quadrant):
        numbers, count = label_conductors(region, diagonals=False)
        for number in range(1, count + 1):
            bits_of_region = space.bit_of_quadrant[numbers[0] == number]
            features.append(np.isin(np.arange(space.bit_count), bits_of_region).view(np.uint8))
    changed = np.unique(space.key(space.bits(codes) ^ np.array(features)))
    corners = complexity(changed, space)
    fewer = np.flatnonzero(corners < complexity(codes, space))
    return np.asarray(changed[fewer[np.argsort(corners[fewer], kind="stable")]])


def complexity(codes: Codes, space: CellSpace) -> NDArray[np.intp]:
    """(design,): the corners of the metal's outlines in a cell."""
    return rules.corner_count(space.decode(codes))


def unlike_first(bits: Bits, count: int, near: int) -> list[int]:
    """The first so many rows, but those within `near` bits of an earlier one come last."""
    apart: list[int] = []
    copies: list[int] = []
    is_copy = np.zeros(len(bits), bool)
    for row in range(len(bits)):
        if len(apart) == count:
            break
        (copies if is_copy[row] else apart).append(row)
        if not is_copy[row]:
            is_copy |= (bits != bits[row]).sum(axis=1) <= near
    return (apart + copies)[:count]


def _flipped(random: np.random.Generator, bits: Bits, space: CellSpace) -> Bits:
    flips = random.random(bits.shape) < 0.02
    flips[np.arange(len(bits)), random.integers(space.bit_count, size=len(bits))] = True
    return np.asarray(bits ^ flips)


def _painted(random: np.random.Generator, bits: Bits, space: CellSpace) -> Bits:
    """Unlike a flip, this can move an edge and keep features that are wider than a pixel."""
    side = len(space.bit_of_quadrant)
    starts = random.integers(-1, side, (2, len(bits), 1))
    offsets = np.arange(side) - starts
    lengths = random.integers(_LONGEST_STROKE + 1, size=starts.shape)
    rows, columns = (offsets >= 0) & (offsets <= lengths)
    design, row, column = np.nonzero(rows[:, :, None] & columns[:, None])
    painted = bits.copy()
    painted[design, space.bit_of_quadrant[row, column]] = (random.random(len(bits)) < 0.5)[design]
    return painted


def _crossed(random: np.random.Generator, bits: Bits, space: CellSpace) -> Bits:
    ring_of_bit = np.empty(space.bit_count, np.intp)
    ring_of_bit[space.bit_of_quadrant] = np.indices(space.bit_of_quadrant.shape).max(axis=0)
    first_inner = random.integers(1, len(space.bit_of_quadrant), (len(bits), 1))
    return np.where(ring_of_bit < first_inner, bits, random.permutation(bits))
