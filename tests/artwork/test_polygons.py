"""For any cell, the polygons are its geometry: no more, no less, and no point contacts."""

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from shapely import affinity

from eesgen.artwork import polygons
from eesgen.artwork.mosaic import Mosaic
from eesgen.artwork.panel import Tracing
from eesgen.cells.geometry import CORNER_RULES, resolve_corners
from eesgen.cells.raster import Raster
from eesgen.records.stack import Sheet


@st.composite
def stacks(draw):
    """Random rather than drawn pixel by pixel, since few small cells have holes."""
    size, fill = draw(st.integers(1, 14)), draw(st.sampled_from([0, 0.3, 0.5, 0.7, 0.85, 1]))
    pixels = np.random.default_rng(draw(st.integers(0))).random((3, size, size)) < fill
    return resolve_corners(pixels.astype(np.uint8), draw(st.sampled_from(CORNER_RULES)))


def assert_tile(shapes, metal):
    """Valid shapes that cover the metal once, and nothing else."""
    assert all(shapely.is_valid(shapes))
    assert sum(shapely.area(shapes)) == metal.sum()
    rows, columns = np.indices(metal.shape)
    covered = shapely.contains_xy(shapely.union_all(shapes), columns + 0.5, len(metal) - rows - 0.5)
    assert np.array_equal(covered, metal)


@given(stacks())
def test_each_piece_of_metal_is_one_polygon(stack):
    for metal in stack:
        shapes = polygons.merged(metal)
        assert_tile(shapes, metal)
        assert len(shapes) == ndimage.label(metal)[1]
        assert all(shapely.intersects(one, shapes).sum() == 1 for one in shapes)


@given(stacks())
def test_outlines_without_holes_cover_the_same_metal_with_true_corners(stack):
    for metal in stack:
        outlines = Tracing.of(Raster(metal), Sheet(), metal.shape).outlines
        rings = [outlines.points[span] for span in outlines.spans()]
        assert_tile(list(map(shapely.Polygon, rings)), metal)
        for ring in rings:
            moves = ring != np.roll(ring, 1, axis=0)
            assert (moves.sum(1) == 1).all() and (moves != np.roll(moves, 1, axis=0)).all()


@given(st.integers(0), st.sampled_from([0, 0.4, 0.6, 0.8, 1]), st.sampled_from(CORNER_RULES))
def test_a_mosaic_is_the_union_of_its_cells_on_any_grids(seed, fill, corners):
    random, pitch = np.random.default_rng(seed), np.array([240, 480])
    patterns = [(random.random(random.integers(1, 7, 2)) < fill).astype(np.uint8) for _ in range(3)]
    grid = random.integers(-1, 3, random.integers(1, 5, 2))
    mosaic = Mosaic.of(list(map(Raster, patterns)), grid, Sheet(), pitch, corners)
    wanted = shapely.union_all(
        [
            affinity.translate(shape, *pitch * (column, row))
            for (row, column), cell in np.ndenumerate(mosaic.grid[::-1])
            for shape in mosaic.cells[cell].in_nanometres()
        ]
    ).simplify(0)
    merged = mosaic.rings.polygons()
    assert shapely.is_valid(merged).all() and shapely.MultiPolygon(list(merged)).equals(wanted)
    assert len(mosaic.rings.points) == shapely.get_num_coordinates(wanted)
    parts = [shapely.Polygon(mosaic.outlines.points[span]) for span in mosaic.outlines.spans()]
    assert shapely.union_all(parts).equals(wanted) and sum(shapely.area(parts)) == wanted.area


@given(stacks())
def test_triangles_cover_the_same_metal(stack):
    for metal in stack:
        assert_tile(
            list(
                map(shapely.Polygon, polygons.triangles(polygons.merged(metal), metal.shape[::-1]))
            ),
            metal,
        )


@given(stacks(), st.sampled_from([-0.25, 0.25]))
def test_etch_moves_every_edge_but_not_the_seams(stack, etch_steps):
    fine = stack[0].repeat(4, axis=0).repeat(4, axis=1)
    change = ndimage.minimum_filter if etch_steps > 0 else ndimage.maximum_filter
    sheet = Tracing.of(Raster(stack[0]), Sheet(etch_m=4e-9 * etch_steps), fine.shape)
    shapes = sheet.etched()
    assert_tile(shapes, change(fine, 3, mode="wrap"))
