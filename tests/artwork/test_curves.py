"""Curved sheets go out as they were drawn, and other software reads them so."""

from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from shapely import affinity

import eesgen
from eesgen.artwork.panel import Tracing
from eesgen.cells.outlines import rasterise
from eesgen.records.stack import Sheet
from tests.artwork.read_back import shapes_of_sheet

CELL = shapely.box(0, 0, 10, 10)
RING = shapely.Point(4.5, 5.3).buffer(4, 32) - shapely.Point(5, 5).buffer(2.5, 32)
# Metal across both seams, one of which cuts a round hole.
HOLES = CELL - shapely.union_all(
    [shapely.Point(x, y).buffer(2, 32) for x, y in ((0, 3), (10, 3), (5, 6))]
)
BATCH = eesgen.Batch.from_sheets([[rasterise(m, (10, 10), 0.2).raster for m in (RING, HOLES)]])
BUILT = {"period": "10mm", "layers": ["sheet:copper:18um", "FR4:1mm", "sheet:copper:70um"]}


@pytest.mark.parametrize(
    "layout",
    [{}, {"tile": (3, 2)}, {"tile": (3, 2), "flat": True}, {"layout": [[0] * 3] * 2}],
    ids=str,
)
@pytest.mark.parametrize("kind", ["dxf", "gds", "gerber", "stl"])
def test_artwork_holds_the_curves(kind, layout):
    files = eesgen.export(BATCH, format=kind, output="out", **BUILT, **layout).files
    name = next(name for name in files if not name.endswith(".csv"))
    stem = Path("out", Path(name).stem.split("-")[0])
    for number, cell in enumerate((RING, HOLES), 1):
        places = 10 * np.argwhere(np.ones((3, 2) if layout else (1, 1)))
        wanted = shapely.union_all([affinity.translate(cell, *place) for place in places])
        found = shapely.union_all(shapes_of_sheet(kind, stem, number))
        # A staircase of the same area would be a quarter longer.
        assert found.length == pytest.approx(wanted.length, rel=1e-4)
        assert (found ^ wanted).area < 1e-4 * wanted.area


def test_a_picture_holds_the_curves():
    eesgen.export(BATCH, format="png", output="out", **BUILT)
    metal = ~np.asarray(Image.open(next(Path("out").glob("*sheet1.png"))))[::7, ::7]
    rows, columns = (7 * np.indices(metal.shape) + 0.5) / 200
    assert np.mean(metal != shapely.contains_xy(RING, columns, 10 - rows)) < 1e-4


def test_an_etch_moves_a_curve_along_its_normal():
    tracing = Tracing.of(BATCH.designs[0][1], Sheet(etch_m=0.1e-3), np.array([10**7] * 2))
    area_mm = shapely.area(tracing.etched()).sum() / 1e12
    assert area_mm == pytest.approx(100 - 2 * np.pi * 2.1**2, rel=1e-3)
