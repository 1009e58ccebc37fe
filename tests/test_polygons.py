"""For any cell, the polygons are its geometry: no more, no less, and no point contacts."""

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from eesgen.cells.geometry import CORNER_RULES, resolve_corners
from eesgen.cells.polygons import merged_polygons, periodic_triangles, without_holes


@st.composite
def geometries(draw):
    size = draw(st.integers(1, 10))
    pixels = arrays(np.uint8, (1, size, size), elements=st.integers(0, 1), fill=st.nothing())
    return resolve_corners(draw(pixels), draw(st.sampled_from(CORNER_RULES)))[0]


def assert_tile(shapes, metal):
    """Valid shapes that cover the metal once, and nothing else."""
    assert all(shapely.is_valid(shapes))
    assert sum(shapely.area(shapes)) == metal.sum()
    rows, columns = np.indices(metal.shape)
    covered = shapely.contains_xy(shapely.union_all(shapes), columns + 0.5, len(metal) - rows - 0.5)
    assert np.array_equal(covered, metal)


@given(geometries())
def test_each_piece_of_metal_is_one_polygon(metal):
    shapes = [shapely.Polygon(rings[0], rings[1:]) for rings in merged_polygons(metal)]
    assert_tile(shapes, metal)
    assert len(shapes) == ndimage.label(metal)[1]
    assert all(shapely.intersects(one, shapes).sum() == 1 for one in shapes)


@given(geometries())
def test_outlines_without_holes_and_triangles_cover_the_same_metal(metal):
    assert_tile([shapely.Polygon(ring) for ring in without_holes(merged_polygons(metal))], metal)
    assert_tile([shapely.Polygon(corners) for corners in periodic_triangles(metal)], metal)
