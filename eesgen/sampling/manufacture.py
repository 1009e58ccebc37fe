"""The rules of manufacture on codes: checks, and repairs where hardly any drawn cell passes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from eesgen.cells import rules
from eesgen.cells.conductors import endless_metal, label_conductors
from eesgen.cells.geometry import Bits, corner_contacts, in_chunks
from eesgen.cells.space import CellSpace, Codes
from eesgen.records.process import Manufacture
from eesgen.sampling.sampler import Check, Proposals, Proposer

# A larger cell has more contacts, and the last of them takes longer to go.
_OCTANT_PASSES, _PASSES = 12, 60
# In pixels: no contact that is cut or filled leaves a wider gap or line.
_CONTACT_FEATURE = 2**0.5 / 4


@dataclass(frozen=True)
class Rules:
    """The limits, for the cells of one space: one sheet, with as many rows as columns."""

    limits: Manufacture
    space: CellSpace

    def shortest_period_m(self, codes: Codes) -> NDArray[np.float64]:
        """(design,): the period at which the narrowest line or gap is just wide enough."""
        if not self.limits.min_feature_m:
            return np.zeros(len(codes))
        pixels = rules.smallest_feature(self.space.decode(codes), self.space.corners)
        # A feature of exactly the limit must not fail by rounding.
        return self.limits.min_feature_m * self.space.size / pixels * (1 - 1e-12)

    def checks(self, period_m: float | None = None) -> dict[str, Check]:
        """By reason for rejection, the cheapest first. Features need a period."""
        limits, corners = self.limits, self.space.corners

        def at_most(limit: float, measure: Callable[[Bits], NDArray[np.number]]) -> Check:
            return lambda codes: measure(self.space.decode(codes)) <= limit

        checks: dict[str, Check] = {}
        if not limits.corner_contacts:
            checks["with corner contacts"] = at_most(0, rules.contact_count)
        if limits.max_fill < 1:
            checks["too full"] = at_most(limits.max_fill, lambda p: rules.metal_fill(p, corners))
        if limits.min_fill > 0:
            checks["too empty"] = lambda codes: (
                rules.metal_fill(self.space.decode(codes), corners) >= limits.min_fill
            )
        if not limits.islands:
            checks["with islands"] = at_most(0, lambda p: rules.loose_islands(p, corners))
        if limits.min_feature_m and period_m is not None:
            checks["too fine"] = lambda codes: self.shortest_period_m(codes) <= period_m
        return checks

    def repair(self, random: np.random.Generator, codes: Codes) -> Codes:
        """Under 1 random 19×19 cell in 500 is free of contacts, or of islands."""
        if not self.limits.corner_contacts:
            codes = without_contacts(random, codes, self.space)
        return codes if self.limits.islands else without_islands(codes, self.space)

    def repairing(self, propose: Proposer, period_m: float | None) -> Proposer:
        """`propose`, with its cells repaired as far as the rules at this period demand."""
        pixels = self.limits.min_feature_m * self.space.size / period_m if period_m else 0.0
        may_touch = self.limits.corner_contacts and pixels <= _CONTACT_FEATURE
        needed = Rules(self.limits.replace(corner_contacts=may_touch), self.space)
        fills = self.limits.min_fill, self.limits.max_fill
        # So many cells pass such a limit unrepaired that they can stay an even draw.
        if self.space.is_octant and not self.limits.min_fill and self.limits.max_fill >= 0.5:
            fills = 0.0, 1.0

        def repaired(random: np.random.Generator, count: int) -> Proposals:
            drawn = propose(random, count)
            codes = refilled(random, drawn.codes, self.space, fills)
            # Runs of any length reach more of a small space than whole blocks do.
            if pixels > 1 and self.space.is_octant:
                codes = coarsened(random, codes, self.space)
            elif pixels > 1:
                codes = in_blocks(random, codes, self.space, math.ceil(pixels - 1e-9))
            return replace(drawn, codes=needed.repair(random, codes))

        return repaired


def refilled(
    random: np.random.Generator, codes: Codes, space: CellSpace, fills: tuple[float, float]
) -> Codes:
    """A cell whose share of metal is outside `fills` gains or loses pixels, to about within."""
    least, most = fills
    if least <= 0 and most >= 1:
        return codes
    bits = space.bits(codes)
    shares = bits.take(space.bit_of_pixel.ravel(), axis=1).mean(axis=1)
    inwards = random.uniform(0, (most - least) / 4, len(codes))
    for rows, value, target in (
        (shares < least, 1, least + inwards),
        (shares > most, 0, most - inwards),
    ):
        chances = (target - shares)[rows] / (value - shares[rows])
        draws = random.random((len(chances), space.bit_count), np.float32)
        bits[rows] = np.where(draws < chances[:, None], np.uint8(value), bits[rows])
    return space.key(bits)


def without_contacts(random: np.random.Generator, codes: Codes, space: CellSpace) -> Codes:
    """Flips one of the four pixels at each contact, a few times over. Some contacts may remain."""
    bits, table = space.bits(codes), _free_part(space)
    _part_contacts(random, bits, np.broadcast_to(table, (len(bits), *table.shape)), space)
    return space.key(bits)


def _part_contacts(
    random: np.random.Generator, bits: Bits, tables: NDArray[np.integer], space: CellSpace
) -> None:
    """In place. `tables` (design, row, column) have the bit of each pixel of the free part."""
    touching = np.arange(len(bits))
    for _ in range(_OCTANT_PASSES if space.is_octant else _PASSES):
        contacts = corner_contacts(bits[touching[:, None, None], tables[touching]])
        if space.symmetry != "none":
            # The seam and the middle are mirror planes, which no contact lies on.
            contacts[:, 0] = contacts[:, :, 0] = False
        if space.symmetry == "square":
            contacts = np.tril(contacts)
        place, row, column = np.nonzero(contacts)
        if not len(place):
            return
        down, right = random.integers(2, size=(2, len(place)))
        flipped = tables[touching[place], row - 1 + down, column - 1 + right]
        np.bitwise_xor.at(bits, (touching[place], flipped), np.uint8(1))
        touching = touching[contacts.any(axis=(1, 2))]


def without_islands(codes: Codes, space: CellSpace) -> Codes:
    """Keeps the metal without end, which by symmetry is the metal that spans the quadrant."""
    diagonals = space.corners == "joined"
    if space.symmetry == "none":
        return _codes(in_chunks(space.decode(codes), lambda p: endless_metal(p, diagonals)), space)
    numbers, _ = label_conductors(space.quadrants(codes), diagonals)
    along_y = np.intersect1d(numbers[:, 0], numbers[:, -1])
    along_x = np.intersect1d(numbers[:, :, 0], numbers[:, :, -1])
    return _codes(np.isin(numbers, np.r_[along_x, along_y]) & (numbers > 0), space)


def coarsened(random: np.random.Generator, codes: Codes, space: CellSpace) -> Codes:
    """Rows and columns repeat in random runs, which widens every line and gap."""
    tables = _run_tables(random, len(codes), space, 1)
    return _codes(space.bits(codes)[np.arange(len(codes))[:, None, None], tables], space)


def in_blocks(random: np.random.Generator, codes: Codes, space: CellSpace, least: int) -> Codes:
    """The same in runs of at least so many, and with whole blocks flipped at the contacts."""
    bits, tables = space.bits(codes), _run_tables(random, len(codes), space, least)
    _part_contacts(random, bits, tables, space)
    return _codes(bits[np.arange(len(codes))[:, None, None], tables], space)


def _run_tables(
    random: np.random.Generator, count: int, space: CellSpace, least: int
) -> NDArray[np.int16]:
    """(design, row, column) of the free part: the bit at which each pixel's runs start."""
    table = _free_part(space).astype(np.int16)
    # A run that ends in a mirror plane goes on beyond it.
    at_ends = least if space.symmetry == "none" else least // 2 + 1

    def runs(side: int) -> NDArray[np.intp]:
        starts = random.random((count, side)) < random.uniform(0.1, 0.6, (count, 1))
        starts[:, :at_ends] = starts[:, max(side - at_ends + 1, 0) :] = False
        for place in range(side):
            starts[starts[:, place], place + 1 : place + least] = False
        return np.maximum.accumulate(starts * np.arange(side), axis=1)

    rows = runs(table.shape[0])
    columns = rows if space.symmetry == "square" else runs(table.shape[1])
    return table[rows[:, :, None], columns[:, None]]


def _free_part(space: CellSpace) -> NDArray[np.intp]:
    """The bit of each pixel of the quadrant; with no symmetry, of the whole cell."""
    return space.bit_of_pixel if space.symmetry == "none" else space.bit_of_quadrant


def _codes(free_parts: Bits | NDArray[np.bool_], space: CellSpace) -> Codes:
    bits = np.empty((len(free_parts), space.bit_count), np.uint8)
    bits[:, _free_part(space)] = free_parts
    return space.key(bits)
