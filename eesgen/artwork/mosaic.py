"""One sheet of a panel of unlike cells, as for a reflectarray, with its metal merged."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.artwork import seams
from eesgen.artwork.panel import Tracing
from eesgen.artwork.polygons import Points
from eesgen.artwork.rings import Counts, Rings, firsts, runs
from eesgen.artwork.seams import Grid
from eesgen.cells.geometry import STEPS_PER_PIXEL, corner_contacts
from eesgen.cells.raster import Raster, quartered
from eesgen.records.stack import Sheet

Vertex = tuple[int, int]
"""(row, column) among a pattern's grid lines, from the top left."""

_BARE = Raster(np.zeros((1, 1), np.uint8))


@dataclass(frozen=True, eq=False)
class Mosaic:
    """`grid` is (row, column) from the top left, and numbers the `cells`.

    A design makes several cells, since the corner rule acts at its edges where its metal meets
    that of its real neighbours. `contacts` counts those points between unlike cells.
    """

    cells: tuple[Tracing, ...]
    grid: Grid
    contacts: int

    @classmethod
    def of(
        cls, patterns: Sequence[Raster], grid: Grid, sheet: Sheet, pitch_nm: Points, corners: str
    ) -> Self:
        """`grid` numbers the `patterns`, which are before the corner rule; −1 is a bare cell."""
        traced = [Tracing.of(pattern, sheet, pitch_nm) for pattern in (*patterns, _BARE)]
        grid = grid % len(traced)
        vertices, unlike = _contacts(traced, grid)
        numbers: dict[tuple[int, frozenset[Vertex]], int] = {}
        kinds = (
            (design, frozenset(vertices.get(place, ())))
            for place, design in zip(np.ndindex(grid.shape), grid.ravel().tolist(), strict=True)
        )
        places = [numbers.setdefault(kind, len(numbers)) for kind in kinds]
        rasters = (_resolved(traced[design].raster, at, corners) for design, at in numbers)
        cells = tuple(Tracing.of(raster, sheet, pitch_nm) for raster in rasters)
        return cls(cells, np.reshape(places, grid.shape), unlike)

    @property
    def sheet(self) -> Sheet:
        return self.cells[0].sheet

    @property
    def pitch_nm(self) -> Points:
        return self.cells[0].pitch_nm

    @property
    def rings(self) -> Rings:
        """As a `Tracing` has them; `outlines` likewise."""
        return self._united[0]

    @cached_property
    def outlines(self) -> Rings:
        """A conductor with holes is cut at the seams too, which takes no search."""
        merged, conductors = self._united
        has_holes = merged.counts > 1
        if not has_holes.any():
            return merged
        cut = self._placed([cell.outlines for cell in self.cells], has_holes[conductors])
        return Rings.joined([merged.taken(np.flatnonzero(~has_holes)), cut])

    def finest_on_seams(self, below_nm: float) -> list[seams.Feature]:
        extent_nm = self.pitch_nm * self.grid.shape[::-1]
        return seams.finest_on_seams(self.rings, self.pitch_nm, extent_nm, below_nm)

    def tiles(self) -> Rings:
        """Every cell's polygons in their places, meeting vertex to vertex on the seams."""
        own = [Rings.of(shapely.orient_polygons(cell.in_nanometres())) for cell in self.cells]
        return seams.noded(self._placed(own), self.pitch_nm)

    @cached_property
    def _united(self) -> tuple[Rings, Counts]:
        return seams.united(self.tiles(), self.pitch_nm)

    def _placed(
        self, by_cell: list[Rings], chosen: NDArray[np.bool_] | slice = slice(None)
    ) -> Rings:
        """The conductors of each place from the bottom left, or the chosen ones among them."""
        counts = np.array([len(each.counts) for each in by_cell])
        kinds = self.grid[::-1].ravel()
        conductors = runs(firsts(counts)[kinds], counts[kinds])
        corners_nm = np.indices(self.grid.shape).reshape(2, -1).T[:, ::-1] * self.pitch_nm
        shifts_nm = corners_nm.repeat(counts[kinds], axis=0)
        return Rings.joined(by_cell).taken(conductors[chosen]).moved(shifts_nm[chosen])


def _contacts(traced: list[Tracing], grid: Grid) -> tuple[dict[Vertex, set[Vertex]], int]:
    """The contacts on each place's edges, and how many of them all lie between unlike cells."""
    metals = [each.raster.metal for each in traced]
    xs, ys = [each.x_nm for each in traced], [each.y_nm[-1] - each.y_nm[::-1] for each in traced]
    width, height = int(xs[0][-1]), int(ys[0][-1])
    beside = seams.contacts_between_columns(grid, metals, ys)
    below = seams.contacts_between_columns(grid.T, [metal.T for metal in metals], xs)
    points = {(column * width, y) for column, y in beside} | {(x, row * height) for row, x in below}
    x_lines, y_lines = ([{nm: n for n, nm in enumerate(e.tolist())} for e in of] for of in (xs, ys))
    designs, vertices, unlike = grid.tolist(), defaultdict(set), 0
    for x, y in points:
        rows, columns = {(y - 1) // height, y // height}, {(x - 1) // width, x // width}
        around = {(row, column): designs[row][column] for row in rows for column in columns}
        unlike += len(set(around.values())) > 1
        for (row, column), design in around.items():
            vertex = y_lines[design][y - row * height], x_lines[design][x - column * width]
            vertices[row, column].add(vertex)
    return vertices, unlike


def _resolved(pattern: Raster, on_edges: frozenset[Vertex], corners: str) -> Raster:
    """The corner rule, with these contacts in place of those that the cell has with its like."""
    contacts: NDArray[np.bool_] = np.pad(corner_contacts(pattern.metal)[1:, 1:], 1)
    for vertex in on_edges:
        contacts[vertex] = True
    # Where a curve's steps meet its neighbour's in a point, the curves themselves need not.
    if not contacts.any() or pattern.contour:
        return pattern
    steps = pattern.metal.repeat(STEPS_PER_PIXEL, axis=0).repeat(STEPS_PER_PIXEL, axis=1)
    around = np.pad(steps, 1)
    for row, column in (STEPS_PER_PIXEL * np.argwhere(contacts)).tolist():
        around[row : row + 2, column : column + 2] = corners == "joined"
    if pattern.is_even:
        return Raster(around[1:-1, 1:-1])
    return Raster(around[1:-1, 1:-1], *map(quartered, pattern.lines)).merged()
