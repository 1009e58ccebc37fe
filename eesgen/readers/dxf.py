"""The shapes of a DXF file, by ezdxf."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from ezdxf import path as paths
from ezdxf.filemanagement import readfile
from ezdxf.render.trace import TraceBuilder

from eesgen.errors import BadInput
from eesgen.readers.shapes import (
    Block,
    Drawing,
    Kind,
    Points,
    check_nesting,
    check_points,
    odd_parts,
)

# By the number in $INSUNITS.
_METRES = {1: 0.0254, 2: 0.3048, 4: 1e-3, 5: 1e-2, 6: 1.0, 8: 2.54e-8, 9: 2.54e-5, 12: 1e-9}
_METRES |= {13: 1e-6, 14: 0.1}
_CURVES = ("LINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "LWPOLYLINE", "POLYLINE")
_FACES = ("SOLID", "TRACE", "3DFACE")
_UNREAD = ("REGION", "3DSOLID", "BODY", "MESH", "SURFACE", "PLANESURFACE", "MLINE")
# How far a chord may lie from its curve, as a share of the curve's size.
_SAG = 5e-5
_CHORDS_IN_A_CIRCLE = 256
_MOST_SPLINE_POINTS = 1000
_OWN_ARRAY = "CELL"


def read_dxf(path: Path, one_cell: bool) -> Drawing:
    """Of an array that eesgen wrote, only `one_cell` if that is asked for."""
    with _refusing_damage():
        document = readfile(path)
        reader, unit_m = _Reader(document), _METRES.get(document.header.get("$INSUNITS", 0))
        inserts = list(document.modelspace().query("INSERT"))
        is_own = len(inserts) == 1 and inserts[0].dxf.name == _OWN_ARRAY and inserts[0].mcount > 1
        if one_cell and is_own and len(document.modelspace()) == 2:
            pitch = inserts[0].dxf.column_spacing, inserts[0].dxf.row_spacing
            if min(pitch) > 0:
                return Drawing(reader.block(document.blocks[_OWN_ARRAY], 0), unit_m, pitch)
        return Drawing(reader.block(document.modelspace(), 0), unit_m)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """ezdxf logs what it skips, and raises errors of every kind on a damaged file."""
    logger = logging.getLogger("ezdxf")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    except (BadInput, MemoryError):
        raise
    except Exception as error:
        raise BadInput(
            "It is damaged, or breaks the rules of DXF. Save it again with plain polylines (from "
            "KLayout, not LWPOLYLINE or HATCH), or as GDSII."
        ) from error
    finally:
        logger.setLevel(level)


class _Reader:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._blocks: dict[str, Block] = {}
        hidden = (layer for layer in document.layers if layer.is_off() or layer.is_frozen())
        self._hidden = {"DEFPOINTS", *(layer.dxf.name.upper() for layer in hidden)}

    def block(self, entities: Iterable[Any], depth: int) -> Block:
        """Text, dimensions, points and hidden layers are left out."""
        check_nesting(depth)
        block = Block()
        for entity in entities:
            if not entity.dxf.is_supported("layer") or entity.dxf.get("invisible"):
                continue
            name = entity.dxf.layer.upper()
            if name in self._hidden and not (depth and name == "0"):
                continue
            layer = None if depth and name == "0" else name
            if entity.dxftype() == "INSERT":
                self._insert(block, entity, layer, depth)
            else:
                for kind, shape in _shapes(entity):
                    block.add(layer, kind, shape)
        return block

    def _insert(self, block: Block, insert: Any, layer: str | None, depth: int) -> None:
        definition = self._document.blocks[insert.dxf.name]
        if definition.block.is_xref:
            block.add(layer, Kind.UNREAD, shapely.Point(0, 0))
            return
        if definition.name not in self._blocks:
            self._blocks[definition.name] = self.block(definition, depth + 1)
        given, matrix = insert.dxf, np.array(list(insert.matrix44().rows()))
        columns = given.column_count if given.column_spacing else 1
        rows = given.row_count if given.row_spacing else 1
        check_points(columns * rows)
        # An array turns with its block, but isn't scaled with it.
        axes = matrix[:2, :2] / [[given.xscale], [given.yscale]]
        steps = np.indices((columns, rows)).reshape(2, -1).T
        places = matrix[3, :2] + steps * (given.column_spacing, given.row_spacing) @ axes
        block.insert(self._blocks[definition.name], layer, matrix[:2, :2], places)


def _shapes(entity: Any) -> Iterator[tuple[Kind, object]]:
    kind = entity.dxftype()
    is_mesh = kind == "POLYLINE" and (entity.is_polygon_mesh or entity.is_poly_face_mesh)
    if kind in _UNREAD or is_mesh:
        yield Kind.UNREAD, shapely.Point(0, 0)
    elif kind in ("HATCH", "MPOLYGON"):
        yield Kind.AREA, odd_parts(_rings(paths.from_hatch(entity)))
    elif getattr(entity, "has_width", False):
        corners = (
            [v.format("b") for v in entity.vertices]
            if kind == "POLYLINE"
            else entity.get_points("b")
        )
        # A bulge is the tangent of a quarter of its arc, and each chord becomes a quadrangle.
        circles = np.arctan(np.abs(corners)).sum() * 2 / np.pi
        check_points(int(5 * (len(corners) + circles * _CHORDS_IN_A_CIRCLE)))
        trace = TraceBuilder.from_polyline(entity, segments=_CHORDS_IN_A_CIRCLE)
        faces = [[tuple(point)[:2] for point in face] for face in trace.faces_wcs(entity.ocs(), 0)]
        yield Kind.AREA, shapely.polygons(np.reshape(faces, (-1, 4, 2)))
    elif kind in _CURVES or kind in _FACES:
        if kind == "SPLINE" and entity.fit_point_count() > _MOST_SPLINE_POINTS:
            raise BadInput(f"A spline has over {_MOST_SPLINE_POINTS:,} points. Save a polyline.")
        curve = paths.make_path(entity)
        points = _flattened(curve)
        if len(points) > 3 and (curve.is_closed or kind in _FACES):
            yield Kind.AREA if kind in _FACES else Kind.LOOP, shapely.Polygon(points)
        elif len(points) > 1 and np.ptp(points, axis=0).any():
            yield Kind.LINE, shapely.LineString(points)


def _rings(curves: Iterable[Any]) -> Iterator[Points]:
    count = 0
    for points in map(_flattened, curves):
        check_points(count := count + len(points))
        yield points


def _flattened(curve: Any) -> Points:
    corners = np.reshape([point.xyz for point in curve.control_vertices()], (-1, 3))
    if not np.isfinite(corners).all():
        raise BadInput("It has a point that is no finite number. Save it again.")
    if not curve.has_curves or not (size := np.ptp(corners, axis=0).max()):
        return corners[:, :2]
    points = []
    for point in curve.flattening(_SAG * size):
        points.append((point.x, point.y))
        check_points(len(points))
    return np.array(points)
