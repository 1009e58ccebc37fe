"""A few currents that stand for a cell at any period and in any stack (docs/theory.md, eq. 31).

They come from one solve at an imaginary frequency, on rooftops of a coarse mesh. What is kept of
them is how much of their current and charge lies in Floquet orders of each length.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrsv

from eesgen.cells.cell import Cell

Reals = NDArray[np.float64]

RINGS = np.sqrt([1, 2, 4, 5, 9, 20, 50, 150, 600, 3600, 4e4, 1e6])
"""Lengths of Floquet orders, in units of 2π / period, between which kernels are interpolated."""

_LOW = np.arange(-2, 3)
LOW_ORDERS = np.stack(np.meshgrid(_LOW, _LOW), axis=-1).reshape(-1, 2)
"""(order, axis): those that lean with a tilted wave. The incident order is the middle one."""

# In a sector; for a tilted wave; and without mirror planes.
_CURRENTS, _TILTED_CURRENTS, _ASYMMETRIC_CURRENTS = 5, 7, 10
# The orders along one axis between which kernels are interpolated.
_KNOTS = np.array([0, 1, 2, 3, 5, 8, 14, 28, 80, 600])
# The imaginary frequency, times the period.
KAPPA = 2.0
_LONGEST_EDGE_STEP, _GROWTH, _LONG_SIDE = 1 / 18, 5.0, 0.15
# Rooftops make an edge act as if it lay a tenth of a step back, which this cancels (eq. 15).
_EDGE_STRENGTH = 0.36
_COSINE, _SINE, _BOTH = range(1), range(1, 2), range(2)
# By sector: whether the current along x is odd in x, and in y.
_SECTORS = (False, False), (True, True), (True, False), (False, True)

Counts = tuple[tuple[int, ...], tuple[int, ...]]
"""Along x and y: the steps on each side of each edge."""


class Fields(NamedTuple):
    """One array for each of the current along x, that along y, and the charge."""

    x: Reals
    y: Reals
    charge: Reals


@dataclass(frozen=True, eq=False)
class Modes:
    """`currents` has those of each sector: a set that couples at normal incidence.

    They are those that a field along x drives; those for y, which square symmetry can do without;
    and the two sets that only a tilted wave drives. Without mirror planes there is one sector.
    `grown` is how far each edge of the metal has moved out, as a share of the period.
    """

    cell: Cell
    counts: Counts
    currents: tuple[Fields, ...]
    """Each (current, row, column) on the mesh."""
    grown: float = 0.0

    def moved(self, cell: Cell, grown: float = 0.0) -> "Modes":
        """The same currents on slightly other widths. The error is of second order."""
        return Modes(cell.merged, self.counts, self.currents, grown)

    @cached_property
    def weights(self) -> Reals:
        """(sector, term, current, current): the current in each ring, the charge in each ring, and
        the whole current's square, each to be multiplied by its impedance."""
        return mutual_weights(self, self)

    @cached_property
    def means(self) -> Reals:
        """(sector, current, axis): the incident order's part of the current."""
        return np.ascontiguousarray(self.spectra[:, :, len(LOW_ORDERS) // 2].real)

    @cached_property
    def spectra(self) -> NDArray[np.complex128]:
        """(sector, current, order, axis): the current in each of the `LOW_ORDERS`."""
        found = []
        for grid, currents in zip(self.grids, self.currents, strict=True):
            # Rows run down, and y runs up.
            along_x = grid.x[1].low[::-1] @ currents.x @ grid.x[0].low.T
            along_y = -grid.y[1].low[::-1] @ currents.y @ grid.y[0].low.T
            found.append(np.stack([along_x, along_y], axis=-1).reshape(len(along_x), -1, 2))
        return np.array(found)

    @cached_property
    def grids(self) -> list["_Grid"]:
        return _grids(self.cell, self.counts, self.grown, len(self.currents))


def modes_of(
    cell: Cell, resistance: float = 0.0, counts: Counts | None = None, tilted: bool = False
) -> Modes:
    """`resistance` is per square, relative to free space's impedance, and need only be rough."""
    cell = cell.merged
    if counts is None:
        counts = _counts(cell, cell.widths, tilted), _counts(cell, cell.heights, tilted)
    per_pixel = [_per_pixel(each, cell.is_quadrant) for each in counts]
    metal = cell.pixels.repeat(per_pixel[0], axis=1).repeat(per_pixel[1], axis=0).view(bool)
    sectors = 4 if tilted and cell.is_quadrant else 1 + (cell.symmetry == "mirrors")
    grids = _grids(cell, counts, 0.0, sectors)
    count = _TILTED_CURRENTS if tilted else _CURRENTS
    count = count if cell.is_quadrant else _ASYMMETRIC_CURRENTS
    return Modes(cell, counts, tuple(_currents(grid, metal, resistance, count) for grid in grids))


def rooftops_of(size: int) -> tuple[Reals, Reals, NDArray[np.bool_]]:
    """The rooftops that a field along x drives on an even quadrant, with one step to a pixel.

    Their `Modes.weights` (term, rooftop, rooftop), their means, and the pixels (rooftop, row,
    column) that each lies on.
    """
    side = (size + 1) // 2
    axis = _Axis(np.r_[np.ones(side - 1), 0.5] / size, 1 / size, 0.0, is_half=True)
    grid, slopes = _grid(axis, axis, *_SECTORS[0]), _slopes(side, is_half=True)
    # The current along y is odd in y, so it has none on the mirror planes.
    along_x, along_y = side * (side + 1), side * (side - 1)
    units = np.eye(along_x + along_y)
    x = units[:, :along_x].reshape(-1, side, side + 1)
    y = np.pad(units[:, along_x:].reshape(-1, side - 1, side), [(0, 0), (1, 1), (0, 0)])
    fields = Fields(x, y, x @ slopes.T + slopes @ y)
    means = x @ grid.x[0].lowest @ grid.x[1].lowest
    return _sector_weights(fields, fields, grid, grid), means, fields.charge != 0


def mutual_weights(first: Modes, second: Modes) -> Reals:
    """As `Modes.weights`, between the currents of two sheets."""
    sectors = first.currents, second.currents, first.grids, second.grids
    return np.array(
        [_sector_weights(*each, first is second) for each in zip(*sectors, strict=True)]
    )


def _sector_weights(
    tested: Fields, source: Fields, ours: "_Grid", theirs: "_Grid", is_own: bool = True
) -> Reals:
    x, y, charge = map(_by_knots, tested, source, ours, theirs)
    squares = map(_square, tested[:2], ours) if is_own else [0 * x[0]]
    terms = _ring_shares() @ (x + y), _ring_shares() @ charge, sum(squares)
    return np.vstack(terms).reshape(-1, len(tested.x), len(source.x))


def tilt_weights(first: Modes, second: Modes) -> Reals:
    """(field, field, ring, sector · current, sector · current), for fields as in `Fields`.

    Under a tilt the current itself carries charge, so each field meets those of its parity.
    """
    count = len(first.currents[0].x)
    found = np.zeros((3, 3, len(RINGS), 4, count, 4, count))
    for (ours, a), (theirs, b) in product(product(range(4), range(3)), repeat=2):
        grids = first.grids[ours][a], second.grids[theirs][b]
        is_alike = all(one.parts == other.parts for one, other in zip(*grids, strict=True))
        if not is_alike or a == b == 2:
            continue
        if first is second and (theirs, b) < (ours, a):
            found[a, b, :, ours, :, theirs] = found[b, a, :, theirs, :, ours].mT
        else:
            products = _by_knots(first.currents[ours][a], second.currents[theirs][b], *grids)
            found[a, b, :, ours, :, theirs] = (_ring_shares() @ products).reshape(-1, count, count)
    return found.reshape(3, 3, len(RINGS), 4 * count, -1)


class _Functions:
    """The pulses or the triangles along one axis, by their `spectra` (order, part, function).

    The parts are the cosines and sines that the symmetry leaves.
    """

    def __init__(self, spectra: Reals, sharpening: Reals, parts: range) -> None:
        self._spectra, self._sharpened = spectra, spectra * sharpening[:, None, None]
        self.parts, self.is_odd = parts, parts == _SINE

    @property
    def lowest(self) -> Reals:
        """(function,): the lowest order that they have."""
        return np.asarray(self._spectra[int(self.is_odd), 0])

    @cached_property
    def low(self) -> NDArray[np.complex128]:
        """(order, function): whole spectra, for the low orders of both signs."""
        turns = (1j * np.sign(_LOW)[:, None]) ** np.array(self.parts)
        return np.asarray((turns[:, None] @ self._sharpened[abs(_LOW)])[:, 0])

    @property
    def sums(self) -> Reals:
        return _sums(self, self)

    def sums_with(self, other: "_Functions") -> Reals:
        """(knot, function, function): the spectra's products, summed near each knot."""
        last = min(len(self._spectra), len(other._spectra))
        products = np.einsum("mpi,mpj->mij", self._sharpened[:last], other._sharpened[:last])
        sums = _knot_shares()[:, :last] @ products.reshape(last, -1)
        return np.asarray(sums.reshape(-1, *products.shape[1:]))

    @cached_property
    def overlaps(self) -> Reals:
        """(function, function): the integral of their product, by Parseval's theorem."""
        flat, means = self._spectra.reshape(-1, self._spectra.shape[2]), self._spectra[0, 0]
        return np.asarray(2 * flat.T @ flat - np.outer(means, means))


_sums = lru_cache(maxsize=256)(_Functions.sums_with)
_Pair = tuple[_Functions, _Functions]


class _Grid(NamedTuple):
    """The functions along (x, y) of each field."""

    x: _Pair
    y: _Pair
    charge: _Pair


class _Axis:
    """Pulses of unit area and triangles of unit height, on a half period or a whole one."""

    def __init__(self, steps: Reals, edge_step: float, grown: float, is_half: bool) -> None:
        last = min(max(int(1.5 / edge_step), 40), _KNOTS[-1])
        orders = np.arange(last + 1)[:, None]
        turns = np.exp(2j * np.pi * np.append(0, np.cumsum(steps)))
        waves = np.cumprod(np.where(orders, turns, 1), axis=0)
        per_rate = 0.5j / np.pi / orders.clip(1)
        pulses = np.diff(waves) * per_rate / -steps
        pulses[0] = 1
        slopes = _slopes(len(steps), is_half)
        triangles = pulses @ slopes * per_rate
        triangles[0] = steps @ abs(slopes) / 2
        z = np.sin(np.pi * edge_step * orders) ** 2
        etching = np.exp(-2 * grown / edge_step * z)
        self._spectra, self._is_half = (pulses * etching, triangles * etching), is_half
        self._sharpening = np.sqrt(1 - _EDGE_STRENGTH * z[:, 0])
        self._made: dict[tuple[bool, range], _Functions] = {}

    def functions(self, are_triangles: bool, is_odd: bool) -> _Functions:
        parts = (_SINE if is_odd else _COSINE) if self._is_half else _BOTH
        if (are_triangles, parts) not in self._made:
            spectra = self._spectra[are_triangles]
            cosine_and_sine = spectra.view(float).reshape(*spectra.shape, 2).mT
            found = _Functions(
                cosine_and_sine[:, parts.start : parts.stop], self._sharpening, parts
            )
            self._made[are_triangles, parts] = found
        return self._made[are_triangles, parts]


@lru_cache(maxsize=64)
def _grids(cell: Cell, counts: Counts, grown: float, sectors: int) -> list[_Grid]:
    edge_step = _edge_step(cell)

    def axis(sizes: tuple[float, ...], count: tuple[int, ...]) -> _Axis:
        return _Axis(_steps(cell, sizes, count, edge_step), edge_step, grown, cell.is_quadrant)

    x = axis(cell.widths, counts[0])
    y = x if cell.symmetry == "square" else axis(cell.heights, counts[1])
    return [_grid(x, y, *sector) for sector in _SECTORS[:sectors]]


def _grid(x: _Axis, y: _Axis, odd_x: bool, odd_y: bool) -> _Grid:
    return _Grid(
        (x.functions(True, odd_x), y.functions(False, odd_y)),
        (x.functions(False, not odd_x), y.functions(True, not odd_y)),
        (x.functions(False, not odd_x), y.functions(False, odd_y)),
    )


def _currents(grid: _Grid, metal: NDArray[np.bool_], resistance: float, count: int) -> Fields:
    """The first vectors of the Krylov space, which matches the response's derivatives by s."""
    rows, columns = metal.shape
    is_half = grid.x[0].parts != _BOTH
    x_slopes, y_slopes = _slopes(columns, is_half), _slopes(rows, is_half)
    has_x, has_y = ~metal @ abs(x_slopes) == 0, abs(y_slopes).T @ ~metal == 0
    has_x[:, [0, -1]] &= not grid.x[0].is_odd
    has_y[[0, -1]] &= not grid.y[1].is_odd
    on_x, on_y, split = np.nonzero(has_x), np.nonzero(has_y), has_x.sum()

    lengths = 2 * np.pi * np.hypot(_KNOTS, _KNOTS[:, None]).clip(1)
    magnetic = KAPPA / 2 / lengths + resistance
    inductive = np.zeros(2 * (split + has_y.sum(),))
    inductive[:split, :split] = _filled(grid.x[0].sums, grid.x[1].sums, magnetic, on_x, on_x)
    inductive[split:, split:] = _filled(grid.y[0].sums, grid.y[1].sums, magnetic, on_y, on_y)
    (x, y), electric = (each.sums for each in grid.charge), 1 / (2 * KAPPA * lengths)
    # Only the lower triangle is read.
    whole = inductive.copy()
    whole[:split, :split] += _filled(x_slopes.T @ x @ x_slopes, y, electric, on_x, on_x)
    whole[split:, split:] += _filled(x, y_slopes.T @ y @ y_slopes, electric, on_y, on_y)
    whole[split:, :split] = _filled(x @ x_slopes, y_slopes.T @ y, electric, on_y, on_x)

    drives = np.zeros((len(whole), 2))
    drives[:split, 0] = np.outer(grid.x[1].lowest, grid.x[0].lowest)[on_x]
    drives[split:, 1] = np.outer(grid.y[1].lowest, grid.y[0].lowest)[on_y]
    # A field that is odd both ways is of too high an order to drive much.
    is_driven = [not (x.is_odd and y.is_odd) for x, y in (grid.x, grid.y)]
    basis = krylov_currents(whole, inductive, drives[:, is_driven], count).T
    along_x, along_y = np.zeros((len(basis), *has_x.shape)), np.zeros((len(basis), *has_y.shape))
    along_x[:, has_x], along_y[:, has_y] = basis[:, :split], basis[:, split:]
    return Fields(along_x, along_y, along_x @ x_slopes.T + y_slopes @ along_y)


def krylov_currents(whole: Reals, inductive: Reals, drives: Reals, count: int) -> Reals:
    """(rooftop, current), orthonormal in the energy; zeros where the mesh has too few."""
    basis = np.zeros((len(whole), count))
    if not len(whole):
        return basis
    factor = cholesky(whole, lower=True, overwrite_a=True, check_finite=False)
    whitened, sources = basis.copy(), list(drives.T)
    for column in range(min(basis.shape)):
        vector = dtrsv(factor, sources[column], lower=True)
        for _ in range(2):
            vector -= whitened @ (vector @ whitened)
        whitened[:, column] = vector = vector / max(math.sqrt(vector @ vector), 1e-300)
        basis[:, column] = dtrsv(factor, vector, lower=True, trans=1)
        sources.append(inductive @ basis[:, column])
    return basis


Places = tuple[NDArray[np.intp], ...]


def _filled(x: Reals, y: Reals, kernel: Reals, tested: Places, sources: Places) -> Reals:
    """Σ kernel[a, b] · x[a] ⊗ y[b], between the functions at these (rows, columns)."""
    products = y.reshape(len(y), -1).T @ (kernel @ x.reshape(len(x), -1))
    row = tested[0] * y.shape[2] * x[0].size + tested[1] * x.shape[2]
    return np.asarray(products.take(row[:, None] + (sources[0] * x[0].size + sources[1])))


def _by_knots(ours: Reals, theirs: Reals, our_grid: _Pair, their_grid: _Pair) -> Reals:
    """(knot · knot, current · current): the products of two sheets' fields near each two knots."""
    x, y = map(_sums, our_grid, their_grid)
    count, knots = len(ours), len(_KNOTS)
    along_x, along_y = ours @ x[:, None], y[:, None] @ theirs
    products = along_x.reshape(knots * count, -1) @ along_y.reshape(knots * count, -1).T
    return products.reshape(knots, count, knots, count).swapaxes(1, 2).reshape(knots**2, -1)


def _square(currents: Reals, grid: _Pair) -> Reals:
    """(current · current,): the integral of their product."""
    along_x, along_y = currents @ grid[0].overlaps, grid[1].overlaps @ currents
    return np.asarray(np.einsum("aij,bij->ab", along_x, along_y).ravel())


def _edge_step(cell: Cell) -> float:
    return min(*_sides(cell, cell.widths), *_sides(cell, cell.heights), _LONGEST_EDGE_STEP)


def _sides(cell: Cell, sizes: tuple[float, ...]) -> list[float]:
    """From each edge to the middle of the pixel before it, and of the one after."""
    halves = [size / 2 for size in sizes for _ in range(2)]
    if cell.is_quadrant and len(sizes) > 1:
        return [sizes[0], *halves[2:-2], sizes[-1]]
    return halves


def _counts(cell: Cell, sizes: tuple[float, ...], tilted: bool) -> tuple[int, ...]:
    """A long side takes more, above all for the standing waves that a tilt drives."""
    if len(sizes) == 1:
        return 1, 1
    edge_step, more = _edge_step(cell), 3 if tilted else 1
    return tuple(
        1 + math.ceil(math.log(side / edge_step / 1.4, _GROWTH)) + more * (side > _LONG_SIDE)
        for side in _sides(cell, sizes)
    )


def _per_pixel(counts: tuple[int, ...], is_half: bool) -> NDArray[np.intp]:
    padded = (0, *counts, 0) if is_half and counts != (1, 1) else counts
    return np.asarray(np.reshape(padded, (-1, 2)).sum(axis=1))


def _steps(cell: Cell, sizes: tuple[float, ...], counts: tuple[int, ...], first: float) -> Reals:
    """They grow away from each edge."""
    steps: list[float] = []
    for number, (side, count) in enumerate(zip(_sides(cell, sizes), counts, strict=True)):
        ratio = max(side / first, count)
        lines = [0, *(side / ratio ** (1 - n / (count - 1)) for n in range(count - 1)), side]
        outwards = [lines[n + 1] - lines[n] for n in range(count)]
        steps += outwards[::-1] if (number + cell.is_quadrant) % 2 else outwards
    return np.array(steps)


@cache
def _slopes(steps: int, is_half: bool) -> Reals:
    """(step, line): the charge that each line's triangle leaves on each step."""
    slopes = np.eye(steps, steps + 1, 1) - np.eye(steps, steps + 1)
    if not is_half:
        slopes[:, 0] += slopes[:, -1]
    return slopes[:, : steps + is_half]


def hats(places: Reals, nodes: Reals) -> Reals:
    """(node, place): the weights of linear interpolation."""
    return np.array([np.interp(places, nodes, unit) for unit in np.eye(len(nodes))])


@cache
def _knot_shares() -> Reals:
    """(knot, order), exact for 1/m. Every order but 0 stands for both signs."""
    orders = np.arange(_KNOTS[-1] + 1)
    shares = hats(-1 / (orders + 1e-9), -1 / (_KNOTS + 1e-9))
    return np.asarray(shares * np.minimum(orders + 1, 2))


@cache
def low_ring_shares() -> Reals:
    """(ring, order): how `Modes.weights` holds each of the `LOW_ORDERS`."""
    along_x, along_y = abs(LOW_ORDERS.T)
    return _ring_shares()[:, along_x * len(_KNOTS) + along_y]


@cache
def _ring_shares() -> Reals:
    """(ring, knot · knot), exact for 1/k. The incident order is in none."""
    lengths = np.hypot(_KNOTS, _KNOTS[:, None]).ravel()
    outside = lengths.clip(1)
    return np.asarray(hats(np.log(outside), np.log(RINGS)) * RINGS[:, None] * lengths / outside**2)
