"""The true edges of curved sheets: what is measured on them, and how they are stored."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import shapely
from shapely import affinity

import eesgen
from eesgen.cells import contours
from eesgen.cells.measures import metal_fill, smallest_gap_m, smallest_line_m
from eesgen.cells.outlines import rasterise
from eesgen.cells.raster import Raster

STORED = Path(__file__).parents[1] / "stored" / "v3" / "contours.h5"
CELL, CENTRE = shapely.box(0, 0, 10, 10), shapely.Point(5, 5)
RING = CENTRE.buffer(4.8, 64) - CENTRE.buffer(4.65, 50)
DIPOLE = affinity.rotate(shapely.box(1, 4.85, 9, 5.15), 30)
DIAMOND = shapely.Polygon([(5, 0.1), (9.9, 5), (5, 9.9), (0.1, 5)])
WEDGE = shapely.Polygon([(2, 2), (8, 3), (2, 4)])


def drawn(metal):
    return rasterise(metal, (10, 10), 0.1).raster


@pytest.mark.parametrize(
    ("metal", "line_mm", "gap_mm"),
    [
        (RING, 0.15, 0.4),
        (affinity.translate(RING, 3, 4), 0.15, 0.4),
        (CELL - RING, 0.4, 0.15),
        (DIAMOND, 6.93, 0.2),
        (DIPOLE, 0.3, 4.746),
        (WEDGE, np.inf, 4),
    ],
)
def test_lines_gaps_and_fill_are_those_of_the_contour(metal, line_mm, gap_mm):
    sheet, lattice_m = drawn(metal), (0.01, 0.01)
    assert 1e3 * smallest_line_m(sheet, lattice_m) == pytest.approx(line_mm, abs=1e-3)
    assert 1e3 * smallest_gap_m(sheet, lattice_m) == pytest.approx(gap_mm, abs=1e-3)
    assert metal_fill(sheet) == pytest.approx(metal.area / 100, rel=1e-5)


def test_a_picture_of_a_contour_has_row_0_at_the_top():
    metal = contours.sampled(drawn(WEDGE).contour, 200, 100)
    rows, columns = np.nonzero(metal)
    assert ((columns.mean() + 0.5) / 20, 10 - (rows.mean() + 0.5) / 10) == pytest.approx(
        (4, 3), 0.01
    )


def test_drawings_with_the_same_steps_and_other_curves_have_other_names():
    discs = [drawn(CENTRE.buffer(radius, 64)) for radius in (4, 4.00005)]
    assert np.array_equal(discs[0].metal, discs[1].metal)
    assert len(set(eesgen.Batch.from_sheets([(disc,) for disc in discs]).names)) == 2


def test_only_a_batch_with_contours_is_of_format_3():
    square = Raster(np.eye(1, 2, dtype=np.uint8))
    designs = [(drawn(RING), square), (square, drawn(WEDGE))]
    batch = eesgen.Batch.from_sheets(designs).save("curved.h5")
    with h5py.File(batch.path) as curved:
        assert curved.attrs["format_version"] == 3
    assert batch.names == eesgen.Batch.from_sheets(designs).names
    (ring, plain), (_, wedge) = batch.designs
    assert plain.contour is None and ring.contour.steps == designs[0][0].contour.steps
    assert contours.polygons_of(wedge.contour, 10).hausdorff_distance(WEDGE) < 1e-6
    with h5py.File(eesgen.Batch.from_sheets([(square,)]).save("plain.h5").path) as plain:
        assert plain.attrs["format_version"] == 2


def test_a_stored_batch_of_format_3_opens_and_means_the_same():
    batch = eesgen.load(STORED)
    assert smallest_line_m(batch.designs[0][0], batch.setup.lattice_m) == pytest.approx(0.8e-3)
    assert np.allclose(eesgen.simulate(batch).s, batch.s, atol=0.02)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("contour", (0, 0, 5), 0.5),
        ("contour", (0, 0, 1), np.nan),
        ("contour", (0, 0, 5, 1), np.nan),
        ("contour", (0, 0, 5), np.inf),
        ("contour", (0, 0), np.nan),
        ("contour_step", (0, 0, 1), 0),
    ],
)
def test_a_damaged_contour_is_refused(name, place, value):
    with h5py.File(shutil.copy(STORED, "damaged.h5"), "a") as file:
        file[name][place] = value
    with pytest.raises(eesgen.BadInput, match="damaged"):
        eesgen.simulate("damaged.h5")
