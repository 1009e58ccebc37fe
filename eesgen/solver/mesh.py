"""Rooftop currents on a grid, and their Floquet spectrum with mirror planes folded in.

Here y runs up the rows. An x-rooftop sits on the grid line between two metal cells that are side
by side, a y-rooftop between two that are one above the other. A leading axis of two is (x, y).
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np

from eesgen.solver.arrays import Indices, Mask, Reals, Values
from eesgen.solver.slopes import Stairs

EVEN, ODD, NO_MIRROR = 1, -1, 0

Places = tuple[Indices, Indices, Indices]
"""The component, row and column of each of some rooftops."""


class Ruling(NamedTuple):
    """One sheet's grid along one axis. Lengths are shares of the period."""

    steps: int
    edge_step: float
    """Of the cells at the metal's edges."""
    etch: float = 0.0
    """In edge steps: the part that the mesh's metal has not lost already."""
    lines: tuple[float, ...] = ()
    """From 0 to 1. An even mesh has none."""
    stairs: Stairs | None = None
    """Where the metal's steps stand for a smooth contour. Both axes have the same."""

    @property
    def all_lines(self) -> Reals:
        """From 0 to 1, even or not."""
        return np.array(self.lines) if self.lines else np.linspace(0, 1, self.steps + 1)


class Mesh(NamedTuple):
    """The (x, y) rulings of each sheet. In an even mesh all sheets have the same steps."""

    rulings: tuple[tuple[Ruling, Ruling], ...]
    in_apertures: bool = False
    """Whether the unknown is the field in the apertures, in place of the current on the metal."""

    @property
    def is_even(self) -> bool:
        return not self.rulings[0][0].lines


class Meshed(NamedTuple):
    """One design on its mesh."""

    mesh: Mesh
    metal: tuple[Mask, ...]
    """(row, column) for each sheet."""
    mirrors: tuple[bool, ...]
    """Whether x → −x, and y → −y, leave all the sheets as they are."""
    is_square: bool
    """Whether they have all eight symmetries of the square."""

    @property
    def fills(self) -> list[float]:
        """The share of each sheet that is metal."""
        if self.mesh.is_even:
            return [np.count_nonzero(metal) / metal.size for metal in self.metal]
        pairs = zip(self.metal, self.mesh.rulings, strict=True)
        return [np.diff(y.lines) @ metal @ np.diff(x.lines) for metal, (x, y) in pairs]

    @property
    def supports(self) -> tuple[Mask, ...]:
        """The cells that hold unknowns."""
        return tuple(~metal for metal in self.metal) if self.mesh.in_apertures else self.metal


@dataclass(frozen=True)
class Axis:
    """The functions of one coordinate that currents are built from.

    `parities` are those of the x-current about the mirror plane; the y-current has the opposite.
    A tilted wave couples both. With one parity, negative orders repeat the positive ones.
    """

    steps: int
    parities: tuple[int, ...] = (NO_MIRROR,)
    tilted: bool = False
    """Whether the wave leans, along this axis or the other."""
    in_apertures: bool = False
    """As for a mesh, and only on uneven steps."""

    def under(self, parities: tuple[int, ...], tilted: bool = False, leans: bool = False) -> "Axis":
        """The same grid for other currents. `leans` is whether the wave leans along this axis."""
        return replace(self, parities=parities, tilted=tilted)

    @cached_property
    def orders(self) -> Values:
        folded = self.parities in ((EVEN,), (ODD,))
        return np.arange(0 if folded else -self.steps // 2, self.steps // 2 + 1)

    @cached_property
    def cells(self) -> Indices:
        """The grid line, or the cell just after it, that each function stands on."""
        count = self.steps if self.parities == (NO_MIRROR,) else self.steps // 2 + 1
        return np.tile(np.arange(count), len(self.parities))

    def transform(self, component: int, on_lines: bool) -> Values:
        """(order, function), with orthonormal columns; zero where symmetry forbids a function."""
        half = self.steps // 2
        positions = np.split(self.cells + (0 if on_lines else 0.5), len(self.parities))[0]
        phase = 2 * np.pi / self.steps * np.outer(self.orders, positions)
        # Orders ±steps/2 are one and the same on the grid, so each counts half.
        copies = np.where(abs(self.orders) == half, 0.5, 1.0)
        if self.orders[0] == 0:
            copies[1:] *= 2
        scale = np.sqrt(copies / self.steps)[:, None]
        if self.parities == (NO_MIRROR,):
            if self.tilted:
                # The factor j keeps the coupling of Jx to Jy real, as cosines and sines do.
                return np.asarray(scale * np.exp(1j * phase) * (1 if on_lines else 1j))
            # Hartley's transform is real, and serves where the kernel is even or odd in the order.
            return np.asarray(scale * (np.cos(phase) + (1 if on_lines else -1) * np.sin(phase)))
        images = np.select([positions > half, positions % half == 0], [0, 1], 2)
        even = scale * np.sqrt(images) * np.cos(phase)
        odd = scale * np.sqrt(2) * (images == 2) * np.sin(phase)
        sign = -1 if component else 1
        return np.hstack([even if sign * parity == EVEN else odd for parity in self.parities])

    def unfolding(self, component: int, on_lines: bool) -> Values:
        """(step, function): the values of the same functions over the whole period."""
        if self.parities == (NO_MIRROR,):
            return np.eye(self.steps)
        own = np.eye(self.steps, self.steps // 2 + 1)
        images = np.roll(own[::-1], on_lines, axis=0) * (-1 if component else 1)
        functions = np.hstack([own + parity * images for parity in self.parities])
        functions *= self.cells + (not on_lines) <= self.steps // 2
        return np.asarray(functions / np.maximum(np.linalg.norm(functions, axis=0), 1))

    def phases(self, component: int, on_lines: bool) -> Values:
        """(function,): the factors that `transform` leaves out of the currents to stay real."""
        if self.parities == (NO_MIRROR,):
            return np.full(self.steps, 1 if on_lines else 1j)
        is_even = np.array(self.parities) * (-1 if component else 1) == EVEN
        return np.where(is_even, 1, -1j).repeat(self.steps // 2 + 1)


@dataclass(frozen=True)
class Sector:
    """The currents of one symmetry, and the components of the incident E that drive them."""

    x: Axis
    y: Axis
    drives: tuple[int, ...]

    @cached_property
    def along_x(self) -> Values:
        """(component, order, column)."""
        return np.stack([self.x.transform(0, on_lines=True), self.x.transform(1, on_lines=False)])

    @cached_property
    def along_y(self) -> Values:
        """(component, order, row)."""
        return np.stack([self.y.transform(0, on_lines=False), self.y.transform(1, on_lines=True)])

    @cached_property
    def blocks(self) -> tuple["Sector", ...]:
        """Its parts with one parity along each axis, as at normal incidence, which parts them."""
        pairs = product(self.x.parities, self.y.parities)
        return tuple(_block(self.x.under((x,)), self.y.under((y,))) for x, y in pairs)

    @property
    def orders(self) -> tuple[Values, Values]:
        return self.x.orders, self.y.orders

    @cached_property
    def _candidates(self) -> "_Candidates":
        columns, rows = np.asarray(self.along_x.any(axis=1)), np.asarray(self.along_y.any(axis=1))
        blocks_x, blocks_y = len(self.x.parities), len(self.y.parities)
        width, height = columns.shape[1] // blocks_x, rows.shape[1] // blocks_y
        allowed = columns.reshape(2, blocks_x, 1, width, 1) & rows.reshape(
            2, 1, blocks_y, 1, height
        )
        left, bottom, component, column, row = np.nonzero(np.moveaxis(allowed, 0, 2))
        row, column = row + bottom * height, column + left * width
        # A field runs along the line between two cells, where a current crosses it.
        down = component ^ self.x.in_apertures
        y, x = self.y.cells[row], self.x.cells[column]
        shape = self.y.steps, self.x.steps
        cells = np.ravel_multi_index(([y, y - down], [x, x - 1 + down]), shape, mode="wrap")
        ends = np.bincount(left * blocks_y + bottom, minlength=blocks_x * blocks_y).cumsum()
        return _Candidates(np.array([component, row, column]), cells, ends)

    def rooftops(self, metal: Mask) -> "Rooftops":
        """A block has one parity along each axis; blocks don't couple at normal incidence."""
        places, cells, ends = self._candidates
        after, before = metal.take(cells)
        (present,) = (after & before).nonzero()
        component, row, column = places.take(present, axis=1)
        sizes = [
            stop - start for start, stop in pairwise([0, *present.searchsorted(ends).tolist()])
        ]
        return Rooftops(self, component, row, column, sizes)


class _Candidates(NamedTuple):
    """All the rooftops that a sector's symmetry allows, in the order of `Rooftops`."""

    places: Indices
    """(component, row or column; rooftop)."""
    cells: Indices
    """(2, rooftop): the two that it stands on, in the flattened metal."""
    block_ends: Indices


@dataclass(frozen=True, eq=False)
class Rooftops:
    """The unknowns of one design in one sector, sorted by block, then component, then column."""

    sector: Sector
    component: Indices
    row: Indices
    column: Indices
    block_sizes: list[int]

    def __len__(self) -> int:
        return len(self.component)

    def blocks(self) -> list[Places]:
        parts = consecutive(self.block_sizes)
        return [(self.component[part], self.row[part], self.column[part]) for part in parts]

    def to_grid(self, vectors: Values) -> Values:
        """(vector, unknown) -> (vector, component, row, column), and 0 off the metal."""
        grids = np.zeros((len(vectors), *self._shape), vectors.dtype)
        grids.reshape(len(vectors), -1)[:, self._places] = vectors
        return grids

    def from_grid(self, grids: Values) -> Values:
        return grids.reshape(len(grids), -1).take(self._places, axis=1)

    def unfold(self, vectors: Values, drive: int) -> Values:
        """The rooftops' weights over the whole period, from solutions for the component `drive`.

        (vector, unknown) -> (vector, component, row, column), on the grid line before each square.
        """
        x, y, grids = self.sector.x, self.sector.y, self.to_grid(vectors)
        currents = []
        for component in (0, 1):
            along_x, along_y = (
                axis.unfolding(component, along != axis.in_apertures)
                * axis.phases(component, along)
                for axis, along in ((x, not component), (y, bool(component)))
            )
            currents.append(along_y @ grids[:, component] @ along_x.T)
        # Hartley's transform leaves its factor out of the incident field as well.
        across = x if drive else y
        is_hartley = across.parities == (NO_MIRROR,) and not across.tilted
        return np.asarray(np.stack(currents, axis=1) / (1j if is_hartley else 1))

    def to_spectra(self, vectors: Values) -> Values:
        """(vector, unknown) -> (vector, component, order y, order x) (eq. 4)."""
        return np.asarray(self.sector.along_y @ self.to_grid(vectors) @ self.sector.along_x.mT)

    def from_spectra(self, spectra: Values) -> Values:
        """The adjoint of `to_spectra`: it tests fields with the rooftops."""
        x, y = self.sector.along_x, self.sector.along_y
        return self.from_grid(y.conj().mT @ spectra @ x.conj())

    @cached_property
    def _shape(self) -> tuple[int, int, int]:
        return 2, len(self.sector.y.cells), len(self.sector.x.cells)

    @cached_property
    def _places(self) -> Indices:
        return np.asarray(
            np.ravel_multi_index((self.component, self.row, self.column), self._shape)
        )


def consecutive(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def joined(parts: list[Values]) -> Values:
    """Along the last axis, and without a copy of a lone part."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


@lru_cache(maxsize=32)
def _block(x: Axis, y: Axis) -> Sector:
    return Sector(x, y, drives=())


@lru_cache(maxsize=16)
def split_by_symmetry(
    grid: tuple[Axis, Axis], mirrors: tuple[bool, ...], tilt: tuple[bool, ...]
) -> tuple[Sector, ...]:
    """A sector for each drive if a mirror plane contains the wave vector; else one for both.

    `mirrors` and `tilt` say, for (x, y), whether the cell is symmetric and the wave leans.
    """

    def axes(parity: int) -> tuple[Axis, Axis]:
        x, y = (
            axis.under(
                ((EVEN, ODD) if lean else (parity,)) if mirror else (NO_MIRROR,), any(tilt), lean
            )
            for axis, mirror, lean in zip(grid, mirrors, tilt, strict=True)
        )
        return x, y

    if axes(EVEN) == axes(ODD):
        return (Sector(*axes(EVEN), drives=(0, 1)),)
    return Sector(*axes(EVEN), drives=(0,)), Sector(*axes(ODD), drives=(1,))
