"""`sample` for cells with two mirror planes or no symmetry, and for sizes up to 31."""

from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen.cells import measures
from eesgen.cells.classes import CLASS_NAMES
from eesgen.cells.conductors import tiled_conductors
from eesgen.cells.raster import Raster
from eesgen.cells.sameness import fingerprint


def designs_in(batch):
    return set(map(fingerprint, batch.sheet_patterns))


@pytest.mark.parametrize(
    ("size", "symmetry", "wanted", "corners"),
    [
        (31, "square", "HP", "open"),
        (9, "mirrors", "polarising", "open"),
        (31, "mirrors", "HP", "joined"),
        (5, "none", "polarising", "joined"),
        (31, "none", "HP", "open"),
        (21, "none", "LP", "joined"),
    ],
)
def test_the_metal_has_the_symmetry_and_the_class(size, symmetry, wanted, corners):
    asked = {"size": size, "symmetry": symmetry, "cell_class": wanted, "corners": corners}
    batch = eesgen.sample(**asked, n=60, seed=1, output="cells.h5")
    assert batch.patterns.shape == (60, size, size) and len(designs_in(batch)) == 60
    assert np.array_equal(batch.patterns, batch.patterns[:, ::-1]) == (symmetry != "none")
    assert np.array_equal(batch.patterns, batch.patterns.mT) == (symmetry == "square")
    designs, directions = tiled_conductors(batch.geometry, diagonals=False)
    endless = {directions[designs == row].max() for row in range(60)}
    assert endless == {("LP", "polarising", "HP").index(wanted)}
    assert set(batch.classes) == {CLASS_NAMES.index(wanted)}
    assert np.array_equal(eesgen.sample(**asked, n=5, seed=1).patterns, batch.patterns[:5])


def test_the_summary_says_where_the_cells_come_from(run):
    printed = run("sample --size 11 --symmetry mirrors --class HP -n 5").out
    assert "5 distinct 11×11 HP designs" in printed and "random bits" in printed
    assert "random bits" not in run("sample --size 11 --model uniform -n 5").out


def test_shifted_and_half_turned_cells_come_once():
    # By Burnside's lemma: (512 + 8 · 8 + 9 · 32) / 18.
    every = eesgen.sample(size=3, symmetry="none", n="all", seed=0)
    assert len(every) == len(designs_in(every)) == 48
    moved = np.roll(every.patterns[:40], 1, axis=2)[:, ::-1, ::-1]
    rest = eesgen.sample(size=3, symmetry="none", n="all", known=moved)
    assert designs_in(rest) == designs_in(every[40:])


def test_a_turned_cell_with_two_mirror_planes_is_another_design():
    strips = np.array([[0, 1, 0]] * 3)
    rest = eesgen.sample(size=3, symmetry="mirrors", n="all", known=strips).patterns.tolist()
    assert len(rest) == 15 and strips.T.tolist() in rest and strips.tolist() not in rest


@pytest.mark.parametrize(("size", "symmetry"), [(9, "mirrors"), (23, "square"), (9, "none")])
def test_known_designs_come_from_batches_codes_indexes_and_names_of_files(size, symmetry):
    asked = {"size": size, "symmetry": symmetry, "seed": 2}
    first = eesgen.sample(**asked, n=6)
    first[:3].save("first.h5")
    Path("codes.txt").write_text("\n".join(first[:3].full_codes))
    eesgen.export(first[:3], format="gerber", period="10mm", output="out")
    Path("index").mkdir()
    Path("out/eesgen-index.csv").rename("index/eesgen-index.csv")
    for known in ("first.h5", "codes.txt", "index", "out", first[:3].full_codes):
        assert eesgen.sample(**asked, n=3, known=known).names == first[3:].names


@pytest.mark.parametrize(
    ("size", "symmetry", "fills"),
    [(19, "square", (0.85, 1)), (15, "mirrors", (0.7, 0.8)), (13, "none", (0, 0.25))],
)
def test_the_share_of_metal_may_be_far_from_a_half(size, symmetry, fills):
    limits = {"min_fill": fills[0], "max_fill": fills[1]}
    shares = eesgen.sample(size=size, symmetry=symmetry, **limits, seed=0).geometry.mean((1, 2))
    assert len(shares) == 100 and fills[0] <= shares.min() <= shares.max() <= fills[1]


@pytest.mark.parametrize("symmetry", ["mirrors", "none"])
def test_the_rules_hold_along_x_and_y(symmetry):
    rules = {"min_feature": "1.5mm", "period": "13mm", "islands": False}
    for metal in eesgen.sample(size=13, symmetry=symmetry, **rules, n=30, seed=0).geometry:
        sheet, lattice_m = Raster(metal), (0.013, 0.013)
        assert measures.smallest_line_m(sheet, lattice_m) >= 0.0015
        assert measures.smallest_gap_m(sheet, lattice_m) >= 0.0015
        assert measures.loose_islands(sheet) == 0


def test_a_seed_gives_the_repaired_cells_that_release_0_3_gave():
    rules = {"islands": False, "max_fill": 0.6, "min_feature": "1.5mm", "period": "15mm"}
    batch = eesgen.sample(size=15, model="uniform", **rules, n=3, seed=1)
    assert batch.names == ["15:0x0", "15:0x808104225", "15:0xfcfc38c40"]
