"""Which steps of a grid are metal, from the share of each that outlines cover."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import corner_contacts
from eesgen.cells.raster import Raster

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
Edges = Values
"""(edge, end, xy), with the metal on the left of each."""

# In this order, each mean keeps the symmetries of those before it.
_SYMMETRIES: tuple[Callable[[Values], Values], ...] = (
    np.fliplr,
    np.flipud,
    np.flip,
    np.rot90,
    np.transpose,
    lambda values: np.flip(values).T,
    lambda values: np.roll(values, np.floor_divide(values.shape, 2), (0, 1)),
)
# Chords in place of an arc change the cover of a step by less than this.
_SAME_COVER = 0.05
_MOST_IN_A_CRUMB, _MOST_REPAIRS = 4, 8
# In steps: where the metal is looked for, across an edge.
_ACROSS = (np.arange(16) - 7.5) / 8


@dataclass(frozen=True, eq=False)
class Grid:
    """`metal` is (y, x), with y upwards, between the lines along `x` and `y`."""

    metal: Mask
    x: Values
    y: Values

    @property
    def area(self) -> float:
        return float(np.diff(self.y) @ self.metal @ np.diff(self.x))

    def edges(self) -> Edges:
        """In no direction, and with a seam only where the metal ends at it."""
        found = []
        for axis, (up, across) in enumerate(((0, 1), (1, 0))):
            row, column = np.nonzero(self.metal != np.roll(self.metal, 1, axis))
            ends = [[self.x[column], self.y[row]], [self.x[column + across], self.y[row + up]]]
            found.append(np.transpose(ends, (2, 0, 1)))
        return np.concatenate(found)

    def drift(self, rims: Sequence[Values], step: float, reach: float) -> float:
        """The rms distance of its edges from these, each taken as its mean over `reach` of them.

        A rim is (point, xy), closed, evenly spaced, and with the metal on its left.
        """
        from scipy import ndimage

        means = []
        for rim in rims:
            along = np.roll(rim, -1, axis=0) - rim
            spacing = np.hypot(*along.T).mean()
            across = step * _ACROSS[:, None, None] * along[:, ::-1] * (1, -1) / spacing
            x, y = np.moveaxis((rim + along / 2 + across) % (self.x[-1], self.y[-1]), -1, 0)
            is_metal = self.metal[self.y[1:-1].searchsorted(y), self.x[1:-1].searchsorted(x)]
            # On a seam there is metal to both sides, and no edge.
            is_edge = is_metal[0] != is_metal[-1]
            shifts = (2 * is_metal.mean(axis=0) - 1) * step * is_edge
            window = min(max(round(reach / spacing), 1), len(rim))
            means.append(ndimage.uniform_filter1d(shifts, window, mode="wrap")[is_edge])
        every = np.concatenate(means)
        return float(np.sqrt(every @ every / max(len(every), 1)))

    def raster(self) -> Raster:
        metal = self.metal[::-1].astype(np.uint8)
        return Raster(metal, self.x / self.x[-1], 1 - self.y[::-1] / self.y[-1]).merged()


def staircase(edges: Edges, lines: Sequence[Values], parts: tuple[int, int]) -> tuple[Grid, bool]:
    """The grid, and whether it has these numbers of conductors and gaps, and no point contact."""
    x, y = lines
    areas = np.outer(np.diff(y), np.diff(x))
    cover = _symmetric(covered(edges, x, y), areas)
    metal = cover > _level(cover, areas)
    for _ in range(_MOST_REPAIRS):
        if not (contacts := corner_contacts(metal[None].view(np.uint8))[0]).any():
            break
        metal = _repaired(metal, cover, contacts)
    metal, conductors = _without_crumbs(metal, cover, parts[0])
    air, gaps = _without_crumbs(~metal, 1 - cover, parts[1])
    has_contacts = corner_contacts(air[None].view(np.uint8)).any()
    return Grid(~air, x, y), (conductors, gaps) == parts and not has_contacts


def count_parts(links: NDArray[np.intp], count: int) -> tuple[int, NDArray[np.int32]]:
    """How many wholes `count` things make when these pairs are joined, and the whole of each."""
    from scipy import sparse

    graph = sparse.coo_array((np.ones(links.shape[1], bool), links), shape=(count, count))
    wholes, numbers = sparse.csgraph.connected_components(graph, directed=False)
    return int(wholes), numbers


def covered(edges: Edges, x: Values, y: Values) -> Values:
    """The exact share of each step: a falling edge adds all to its right, and a rising takes it."""
    every = np.arange(len(edges))
    owners, shares = [every, every], [np.zeros(len(edges)), np.ones(len(edges))]
    for axis, lines in enumerate((x, y)):
        start, end = edges[:, :, axis].T
        first = np.searchsorted(lines, np.minimum(start, end), "right")
        counts = (np.searchsorted(lines, np.maximum(start, end)) - first).clip(0)
        owner = every.repeat(counts)
        crossed = lines[first[owner] + np.arange(len(owner)) - (counts.cumsum() - counts)[owner]]
        owners.append(owner)
        shares.append((crossed - start[owner]) / (end - start)[owner])
    owner, share = np.concatenate(owners), np.concatenate(shares)
    order = np.lexsort((share, owner))
    owner, share = owner[order], share[order, None]
    points = edges[owner, 0] + share * (edges[owner, 1] - edges[owner, 0])
    is_one_edge = owner[1:] == owner[:-1]
    middle = ((points[1:] + points[:-1]) / 2)[is_one_edge]
    fall = -np.diff(points[:, 1])[is_one_edge]
    column, row = np.searchsorted(x[1:-1], middle[:, 0]), np.searchsorted(y[1:-1], middle[:, 1])
    falls, left_out = np.zeros((2, len(y) - 1, len(x) - 1))
    np.add.at(falls, (row, column), fall)
    np.add.at(left_out, (row, column), fall * (middle[:, 0] - x[column]))
    return np.asarray((falls.cumsum(axis=1) - left_out / np.diff(x)) / np.diff(y)[:, None])


def _symmetric(cover: Values, areas: Values) -> Values:
    """With each symmetry that it nearly has made exact."""
    for turn in _SYMMETRIES:
        keeps_grid = turn(areas).shape == areas.shape and np.allclose(turn(areas), areas, 1e-3)
        if keeps_grid and abs(turn(cover) - cover).max() < _SAME_COVER:
            cover = (cover + turn(cover)) / 2
    return cover


def _level(cover: Values, areas: Values) -> float:
    """The cover near a half above which the steps add up to the drawn area."""
    is_doubtful = abs(cover - 0.5) < 0.2
    order = np.argsort(cover[is_doubtful])
    rising = np.concatenate([[0.3], cover[is_doubtful][order], [0.7]])
    left_out = np.concatenate([[0], areas[is_doubtful][order].cumsum()])
    excess = areas[cover > 0.3].sum() - left_out - (cover * areas).sum()
    # Steps with the same cover go together, so that a slanted edge stays straight.
    best = np.argmin(np.where(np.diff(rising) > 1e-5, abs(excess), np.inf))
    return float(rising[best : best + 2].mean())


def _repaired(metal: Mask, cover: Values, contacts: Mask) -> Mask:
    """Of the four steps around each contact, those whose cover is most in doubt change."""
    rows, columns = np.nonzero(contacts)
    around = np.subtract.outer(rows, [0, 0, 1, 1]), np.subtract.outer(columns, [0, 1, 0, 1])
    joins = cover[around].mean(axis=1, keepdims=True) > 0.5
    doubt = np.where(metal[around] != joins, abs(cover[around] - joins), np.inf)
    changes = doubt <= doubt.min(axis=1, keepdims=True) + 1e-5
    flipped = np.zeros_like(metal)
    flipped[around[0][changes], around[1][changes]] = True
    return metal ^ flipped


def _without_crumbs(solid: Mask, cover: Values, wanted: int) -> tuple[Mask, int]:
    """Less the loose steps that a sharp tip leaves, if it has too many parts; and their number."""
    from scipy import ndimage

    numbers, count = ndimage.label(solid)
    seams = np.hstack([numbers[[0, -1]], numbers.T[[0, -1]]])
    wholes, whole_of = count_parts(seams[:, seams.all(axis=0)], count + 1)
    if wholes - 1 <= wanted:
        return solid, wholes - 1
    numbers = whole_of[numbers]
    is_crumb = np.bincount(numbers[solid], minlength=wholes) <= _MOST_IN_A_CRUMB
    is_crumb[numbers[~solid | (cover > 0.99)]] = False
    return solid & ~is_crumb[numbers], wholes - 1 - int(is_crumb.sum())
