"""What DXF and GDSII have in common: shapes on layers, blocks of them, and the limits on both."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.errors import BadInput

MAX_BYTES = 20_000_000
MAX_POINTS = 100_000
MAX_NESTING = 16
GDS_OUTLINE = "2"

# Ends this close, as a share of the size of what is drawn, meet.
_SAME = 2e-5
# Those that meet none may be so many times further apart: files round their arcs to a micrometre.
_ROUNDED = 10
_MOST_OVERLAPS = 50_000
_CURE = "Draw one cell, not the whole array."

Points = NDArray[np.float64]
Shapes = NDArray[np.object_]


class Kind(Enum):
    AREA = "filled"
    LOOP = "closed, but not filled"
    LINE = "open"
    UNREAD = "of a type that can't be read"


@dataclass
class Block:
    """Shapely geometries by layer and kind. Those on the layer None take that of their insert."""

    shapes: dict[tuple[str | None, Kind], list[Shapes]] = field(
        default_factory=lambda: defaultdict(list)
    )
    points: int = 0
    depth: int = 0

    def add(self, layer: str | None, kind: Kind, shapes: object) -> None:
        array = np.atleast_1d(np.asarray(shapes, object))
        self.make_room(int(shapely.get_num_coordinates(array).sum()))
        self.shapes[layer, kind].append(array)

    def make_room(self, points: int) -> None:
        self.points += points
        check_points(self.points)

    def insert(self, block: "Block", layer: str | None, matrix: Points, places: Points) -> None:
        """A copy at each of (place, xy), after its points are multiplied by the 2×2 matrix."""
        self.depth = max(self.depth, block.depth + 1)
        check_nesting(self.depth)
        self.make_room(max(block.points, 1) * len(places))
        for (own_layer, kind), arrays in block.shapes.items():
            one = np.concatenate(arrays)
            points = shapely.get_coordinates(one) @ matrix + places[:, None]
            copies = shapely.set_coordinates(np.tile(one, len(places)), points.reshape(-1, 2))
            self.shapes[layer if own_layer is None else own_layer, kind].append(copies)

    def on(self, layer: str, kind: Kind) -> Shapes:
        return np.concatenate([np.empty(0, object), *self.shapes.get((layer, kind), ())])

    @property
    def layers(self) -> list[str]:
        return sorted({layer for layer, _ in self.shapes if layer is not None})


class Drawing(NamedTuple):
    """`unit_m` is None if the file states none. `pitch` is that of an array that eesgen wrote,
    of which `block` is then one cell."""

    block: Block
    unit_m: float | None
    pitch: tuple[float, float] | None = None


def check_points(count: int) -> None:
    if count > MAX_POINTS:
        raise BadInput(
            f"With its blocks and arrays, it is past the limit of {MAX_POINTS:,} points. {_CURE}"
        )


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise BadInput(
            f"Its blocks are nested more than {MAX_NESTING} deep, or one holds itself. "
            "Explode or flatten them."
        )


def area_of(block: Block, layer: str) -> shapely.Geometry:
    """What is filled, and what is enclosed. An outline within another is a hole in it."""
    if len(unread := block.on(layer, Kind.UNREAD)):
        raise BadInput(
            f"The layer {layer} has {len(unread):,} regions, solids, meshes or outside references, "
            "which can't be read. Explode them into lines and arcs, or save polylines."
        )
    every = np.concatenate([block.on(layer, kind) for kind in Kind])
    if not (abs(shapely.get_coordinates(every)) < 1e15).all():
        raise BadInput(f"The layer {layer} has a point that is no finite number. Save it again.")
    lowest, highest = shapely.total_bounds(every).reshape(2, 2)
    near = _SAME * float((highest - lowest).max())
    _check_overlaps(every)
    filled = shapely.disjoint_subset_union_all(_valid(block.on(layer, Kind.AREA)))
    loops = _valid([*block.on(layer, Kind.LOOP), *_closed(block.on(layer, Kind.LINE), layer, near)])
    if len(loops) and not filled.is_empty:
        # The outline of a hatch says nothing new.
        rim = shapely.buffer(filled.boundary, 20 * near, quad_segs=1)
        shapely.prepare(rim)
        loops = loops[~shapely.covers(rim, shapely.boundary(loops))]
        if shapely.covers(shapely.buffer(loops, near, quad_segs=1), filled).any():
            raise BadInput(
                f"On the layer {layer}, an outline that isn't filled lies around all that is. "
                "If it is the cell's, put it on a layer named OUTLINE."
            )
    return shapely.union(filled, _nested(loops))


def _check_overlaps(shapes: Shapes) -> None:
    """The time to join them grows with the crossings, and those with the edges squared."""
    points, owners = shapely.get_coordinates(_outlines(shapes), return_index=True)
    edges = np.stack([points[:-1], points[1:]], axis=1)[owners[:-1] == owners[1:]]
    lines = shapely.linestrings(edges)
    tree, overlaps = shapely.STRtree(lines), 0
    for start in range(0, len(lines), 50):
        some = lines[start : start + 50]
        # An edge meets itself and its neighbours, and those of the shapes that abut.
        overlaps += tree.query(some, "intersects").shape[1] - 16 * len(some)
        # Slanted edges that only pass close by cost a little too.
        overlaps += tree.query(some).shape[1] // 100
        if overlaps > _MOST_OVERLAPS:
            raise BadInput(
                f"Its edges cross or overlap in more than {_MOST_OVERLAPS:,} places, which is the "
                "limit. Merge the shapes, and delete the copies."
            )


def _outlines(shapes: Shapes) -> Shapes:
    parts = shapely.get_parts(shapes)
    return np.concatenate([shapely.get_rings(parts), parts[shapely.get_dimensions(parts) == 1]])


def _valid(polygons: object) -> Shapes:
    valid = shapely.make_valid(np.asarray(polygons, object), method="structure")
    return np.asarray(valid[shapely.area(valid) > 0])


def odd_parts(rings: Iterable[Points]) -> shapely.Geometry:
    """What lies within an odd number of these rings, as a hatch fills it."""
    polygons = np.array([shapely.Polygon(ring) for ring in rings if len(ring) > 2], object)
    check_points(int(shapely.get_num_coordinates(polygons).sum()))
    _check_overlaps(polygons)
    return _nested(_valid(polygons))


def _nested(loops: Shapes) -> shapely.Geometry:
    """Outlines that cross are joined, and a copy of one changes nothing."""
    areas = shapely.area(loops)
    tree, depths = shapely.STRtree(loops), np.zeros(len(loops), int)
    for number in np.argsort(-areas):
        around = tree.query(loops[number], "covered_by")
        around = around[areas[around] > areas[number] * (1 + 1e-6)]
        depths[number] = depths[around].max(initial=-1) + 1
        if depths[number] > 8 * MAX_NESTING:
            raise BadInput(f"Its outlines lie over {8 * MAX_NESTING} deep in each other. {_CURE}")
    area = shapely.Polygon()
    for depth in np.unique(depths).tolist():
        change: Callable[..., shapely.Geometry] = shapely.difference if depth % 2 else shapely.union
        area = change(area, shapely.disjoint_subset_union_all(loops[depths == depth]))
    return area


def _closed(lines: Shapes, layer: str, near: float) -> Shapes:
    """The loops that lines and arcs make, end to end."""
    if not len(lines):
        return lines
    from scipy.spatial import KDTree

    points, counts = shapely.get_coordinates(lines), shapely.get_num_coordinates(lines)
    ends = np.concatenate([counts.cumsum() - counts, counts.cumsum() - 1])
    loose = ends
    for reach in (near, _ROUNDED * near):
        distances, nearest = KDTree(points[loose]).query(
            points[loose], 8, distance_upper_bound=reach
        )
        points[loose] = points[loose[np.where(distances <= reach, nearest, len(loose)).min(axis=1)]]
        loose = loose[distances[:, 1] > reach]
    joined = shapely.union_all(shapely.set_coordinates(lines.copy(), points))
    faces, *stray = shapely.polygonize_full(shapely.get_parts(joined))
    if len(unused := shapely.get_parts(stray)):
        place = (*np.unique(points[loose], axis=0), shapely.get_coordinates(unused)[0])[0]
        x, y = np.where(abs(place) < near, 0, place)
        raise BadInput(
            f"The layer {layer} has an open outline, which ends at ({x:g}, {y:g}). Close it, give "
            "the line a width, or move it to a layer that --drawing-layer doesn't name."
        )
    return np.asarray(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(faces))))
