"""A pool of cells with their modes, from which each sheet takes the one that serves it best."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.cell import Cell, Shares, are_plain
from eesgen.cells.geometry import Bits
from eesgen.surrogate.modes import modes_of
from eesgen.synthesis.brief import Brief

# So many cells of a quadrant of 5×5, and fewer of those that take longer.
_POOL_SIZE = {"square": 1200, "mirrors": 1000, "none": 600}
_LEAST_POOL, _MOST_DRAWS = 100, 30


class Pool:
    """The arrays have a row for each cell."""

    def __init__(self, cells: Sequence[Cell], resistance: float) -> None:
        self.cells = list(cells)
        modes = (modes_of(cell, resistance) for cell in cells)
        found = [(each.weights, each.means) for each in modes]
        self.weights, self.means = (np.array([each[n] for each in found]) for n in (0, 1))
        self.narrowest = np.array([cell.narrowest for cell in cells])
        self._holding: dict[int, NDArray[np.bool_]] = {}

    def fitting(self, brief: Brief, sheet: int, period_m: float) -> NDArray[np.intp]:
        """The rows of those that can be made in this place."""
        if sheet not in self._holding:
            self._holding[sheet] = np.array([brief.holds(c, sheet) for c in self.cells], bool)
        is_wide = self.narrowest >= brief.finest_share(period_m) * (1 - 1e-9)
        return np.flatnonzero(is_wide & self._holding[sheet])


def pool_for(brief: Brief, sheet: int, seed: int) -> Pool:
    """Each process makes its own, and all are the same."""
    # Sheets of about one resistance share it.
    octaves = np.round(np.log2(brief.resistance(sheet) + 1e-2) / 2) * 2
    return _pool(brief, float(2**octaves) * (octaves > -6), seed)


@lru_cache(maxsize=4)
def _pool(brief: Brief, resistance: float, seed: int) -> Pool:
    random, size = np.random.default_rng(seed), _POOL_SIZE[brief.symmetry]
    if not brief.stretch:
        size = max(int(size * min((9 / brief.size) ** 3, 1)), _LEAST_POOL)
    cells: dict[Cell, None] = {}
    for _, cell in zip(range(_MOST_DRAWS * size), _drawn(brief, random), strict=False):
        if len(cells) == size:
            break
        if cell is not None and brief.fits(cell, brief.period_m.most):
            cells[cell] = None
    return Pool(list(cells), resistance)


def _drawn(brief: Brief, random: np.random.Generator) -> Iterator[Cell | None]:
    """Without end; None for a draw that is no plain cell. Few rows are likelier than many."""
    is_square, is_quadrant = brief.symmetry == "square", brief.symmetry != "none"
    least, most = 1 + is_square, min(brief.side, 5 if brief.stretch and is_quadrant else 9)
    while True:
        if is_wire := not is_quadrant and most >= 4 and random.random() < 0.6:
            pixels = _wire(random, int(random.integers(2, min(most // 2, 3) + 1)))
        else:
            sides = random.triangular(least - 0.4, min(3.8, most), most + 0.4, 2)
            shape = sides.round().astype(int)
            pixels = _pixels(random, shape[[0, 0]] if is_square else shape, brief.symmetry)
        if not are_plain(pixels[None], is_quadrant)[0]:
            yield None
        elif brief.stretch:
            sizes = [_sizes(brief, random, count, is_wire) for count in pixels.shape[::-1]]
            yield Cell.stretched(pixels, brief.symmetry, sizes[0], sizes[not is_square])
        else:
            runs = [_runs(random, count, brief.side) for count in pixels.shape]
            yield Cell.even(pixels[runs[0]][:, runs[not is_square]], brief.symmetry)


def _wire(random: np.random.Generator, nodes: int) -> Bits:
    """An endless one on so many nodes a side: a meander along an axis, or steps on a diagonal."""
    right, down = (0, 1), (1, 0)
    moves = [right, down] * nodes if random.random() < 0.5 else [right, down, right, (-1, 0)]
    moves += [right] * (nodes - moves.count(right))
    path = np.repeat(moves, 2, axis=0).cumsum(axis=0) + 2 * random.integers(nodes, size=2)
    pixels = np.zeros((2 * nodes, 2 * nodes), np.uint8)
    pixels[tuple(path.T % len(pixels))] = 1
    pixels = np.roll(pixels[::-1], 1, axis=0) if random.random() < 0.5 else pixels
    return pixels.T.copy() if random.random() < 0.5 else pixels


def _pixels(random: np.random.Generator, shape: NDArray[np.intp], symmetry: str) -> Bits:
    """Rectangles of metal and of gap, painted over each other: few of them touch in a corner.

    Half start as loops within loops, from which most known elements are a cut or a bridge away.
    """
    pixels, strokes = np.full(shape, random.integers(2), np.uint8), random.integers(1, shape.sum())
    if random.random() < 0.5:
        rows, columns = np.indices(pixels.shape, np.uint8)
        if symmetry == "none":
            rows, columns = np.minimum(rows, rows[::-1]), np.minimum(columns, columns[:, ::-1])
        pixels ^= np.sort([rows, columns], axis=0)[random.integers(2)] % 2
        strokes = random.choice([0, 0, 1, 1, 2])
    for _ in range(strokes):
        (top, bottom), (left, right) = np.sort(random.integers(shape[:, None], size=(2, 2)))
        pixels[top : bottom + 1, left : right + 1] = 1 - pixels[top, left]
    return np.tril(pixels) | np.tril(pixels).T if symmetry == "square" else pixels


def _sizes(brief: Brief, random: np.random.Generator, count: int, is_wire: bool) -> Shares:
    """Lines and gaps are often as fine as they can be, since those make small cells resonate."""
    finest = brief.finest_share(brief.period_m.most) * random.uniform(1.02, 2)
    total = 1.0 if brief.symmetry == "none" else 0.5
    finest, shares = min(finest, total / count), np.exp(random.uniform(0, 4.5, count))
    if is_wire:
        wire_and_gap = np.tile([random.uniform(0, 0.7) ** 2, 1], count // 2)
        shares = wire_and_gap * random.uniform(0.5, 1, count)
    return np.asarray(finest + (total - count * finest) * shares / shares.sum())


def _runs(random: np.random.Generator, count: int, side: int) -> NDArray[np.intp]:
    """For each of `side` rows, which of so many it repeats."""
    starts = random.choice(np.arange(1, side), count - 1, replace=False)
    return np.asarray(np.isin(np.arange(side), starts).cumsum())
