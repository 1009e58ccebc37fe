"""Many polygons as three arrays, which a panel of millions of corners can afford."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.artwork.polygons import Points, Polygons

Counts = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Rings:
    """`points` are (vertex, xy), ring after ring, and each ring ends with its first point again.

    `sizes` are the points of each ring, and `counts` the rings of each conductor: its outline and
    then its holes, or else the parts into which it is cut.
    """

    points: Points
    sizes: Counts
    counts: Counts

    @classmethod
    def of(cls, polygons: Polygons) -> Self:
        """With their points rounded."""
        rings = shapely.get_rings(polygons)
        points = np.rint(shapely.get_coordinates(rings)).astype(np.int64)
        counts = shapely.get_num_interior_rings(polygons) + 1
        return cls(points, shapely.get_num_coordinates(rings), counts)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*((each.points, each.sizes, each.counts) for each in parts), strict=True)
        return cls(*map(np.concatenate, arrays))

    def polygons(self) -> Polygons:
        """Of rings that are outlines and holes."""
        if not len(self.points):
            return np.empty(0, object)
        offsets = [np.append(0, np.cumsum(each)) for each in (self.sizes, self.counts)]
        kind = shapely.GeometryType.POLYGON
        return np.asarray(shapely.from_ragged_array(kind, self.points.astype(float), offsets))

    def spans(self) -> Iterator[slice]:
        """Where each ring lies among the points, without its last."""
        ends = accumulate(self.sizes.tolist(), initial=0)
        return (slice(start, end - 1) for start, end in pairwise(ends))

    @property
    def is_edge(self) -> NDArray[np.bool_]:
        """(vertex,): whether the next point is of the same ring."""
        found = np.ones(len(self.points), bool)
        found[np.cumsum(self.sizes) - 1] = False
        return found

    def taken(self, conductors: Counts) -> Self:
        rings = runs(firsts(self.counts)[conductors], self.counts[conductors])
        points = self.points.take(runs(firsts(self.sizes)[rings], self.sizes[rings]), axis=0)
        return type(self)(points, self.sizes[rings], self.counts[conductors])

    def moved(self, shifts: Points) -> Self:
        """By (conductor, xy)."""
        points = shifts.repeat(self.counts, axis=0).repeat(self.sizes, axis=0)
        points += self.points
        return replace(self, points=points)


def firsts(counts: Counts) -> Counts:
    """Where groups of these sizes begin: (2, 3, 1) gives 0, 2, 5."""
    return np.cumsum(counts) - counts


def runs(starts: Counts, counts: Counts) -> Counts:
    """So many numbers upwards from each start: (10, 20) and (2, 3) give 10, 11, 20, 21, 22."""
    numbers = (starts - firsts(counts)).repeat(counts)
    numbers += np.arange(len(numbers))
    return numbers
