"""Reading artwork back with other software than wrote it."""

import numpy as np
import pytest
import shapely
from klayout import db

from tests.gerbers import klayout_gerber


def assert_same_metal(shapes, geometry, step_mm):
    """At each step's middle; and by perimeter, which a sliver or a crack would lengthen."""
    metal = shapely.union_all(shapes)
    rows, columns = np.indices(geometry.shape) + 0.5
    inside = shapely.contains_xy(metal, columns * step_mm, (len(geometry) - rows) * step_mm)
    assert np.array_equal(inside, geometry)
    edges = sum(np.count_nonzero(np.diff(np.pad(geometry, 1), axis=axis)) for axis in (0, 1))
    assert metal.length == pytest.approx(edges * step_mm, rel=1e-4)
    assert metal.area == pytest.approx(geometry.sum() * step_mm**2, rel=1e-4)


def klayout_shapes(layout, is_wanted):
    """In millimetres. KLayout flattens the arrays and merges."""
    region = db.Region()
    for layer in layout.layer_indexes():
        if is_wanted(layout.get_info(layer)):
            region.insert(layout.top_cell().begin_shapes_rec(layer))

    def ring(points):
        return [(point.x * layout.dbu / 1e3, point.y * layout.dbu / 1e3) for point in points]

    return [
        shapely.Polygon(
            ring(polygon.each_point_hull()),
            [ring(polygon.each_point_hole(hole)) for hole in range(polygon.holes())],
        )
        for polygon in region.merged().each()
    ]


def svg_shapes(path, name):
    import svgelements

    picture = svgelements.SVG.parse(str(path), ppi=25.4)
    shapes = []
    for element in picture.elements():
        if isinstance(element, svgelements.Path) and element.id == name:
            rings = [
                shapely.Polygon([(s.end.x, picture.height - s.end.y) for s in subpath])
                for subpath in element.as_subpaths()
            ]
            even_odd = shapely.Polygon()
            for ring in rings:
                even_odd ^= shapely.set_precision(ring, 1e-5)
            shapes.append(even_odd)
    return shapes


def shapes_of_sheet(kind, stem, number):
    layout = db.Layout()
    if kind == "gerber":
        layout = klayout_gerber(f"{stem}-sheet{number}.gbr")
        return klayout_shapes(layout, lambda layer: True)
    if kind == "gds":
        layout.read(f"{stem}.gds")
        return klayout_shapes(layout, lambda layer: layer.layer == 10 + number)
    if kind == "stl":
        import trimesh

        mesh = trimesh.load_mesh(f"{stem}-sheet{number}.stl")
        assert mesh.is_watertight and mesh.extents[2] == pytest.approx([0.018, 0.07][number - 1])
        return shapely.polygons(mesh.triangles[mesh.face_normals[:, 2] > 0.5][..., :2])
    if kind == "svg":
        return svg_shapes(f"{stem}.svg", f"cell_{number}")
    options = db.LoadLayoutOptions()
    options.dxf_unit, options.dxf_polyline_mode = 1000, 2
    layout.read(f"{stem}.dxf", options)
    name = f"METAL_{number}" + "_HATCH" * (kind == "hatch")
    return klayout_shapes(layout, lambda layer: layer.name == name)
