"""A full code stands for its design wherever a name does."""

from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen import BadInput, Batch, CellSpace
from eesgen.cells.raster import Raster

TOUCHSTONE = "# GHz S RI R 377\n10 0.5 0 0.5 0 0.5 0 0.5 0\n"
SPACES = [
    CellSpace.odd(9, "mirrors"),
    CellSpace.odd(31),
    CellSpace.odd(31, "none"),
    CellSpace((5, 8), "none"),
    CellSpace((9, 9), sheets=3),
    CellSpace((31, 31), "none", sheets=2),
]


@pytest.fixture(params=SPACES, ids=lambda space: space.name(0))
def batch(request):
    space = request.param
    codes = space.random(np.random.default_rng(0), 3)
    made = Batch.from_patterns(space.decode(codes), corners="open")
    assert made.full_codes == list(map(space.name, codes))
    return made


def test_codes_give_their_pixels_back(batch):
    codes = batch.full_codes
    Path("table.csv").write_text("note;code\n" + "".join(f"a, b;{c.upper()}\n" for c in codes))
    for source in (codes, "table.csv"):
        assert np.array_equal(eesgen.load(source).patterns, batch.patterns)


def test_a_code_on_the_command_line_gives_a_short_file_name(batch, run):
    assert run(f"show {batch.full_codes[0]}").status == 0
    (picture,) = Path().iterdir()
    assert picture.name.startswith(batch.names[0].replace(":", "_")) and len(picture.name) < 40


def test_an_export_keeps_short_names_and_its_index_has_the_codes(batch):
    layers = ["sheet", *["FR4:1mm", "sheet"] * (batch.sheets - 1)]
    eesgen.export(batch, format="svg", period="30mm", layers=layers, output="out")
    assert max(len(path.name) for path in Path("out").iterdir()) < 40
    assert np.array_equal(eesgen.load("out/eesgen-index.csv").patterns, batch.patterns)


def test_results_and_labels_find_their_design_by_code_or_name(batch):
    codes, names = batch.full_codes, batch.names
    Path("labels.csv").write_text(f"{codes[2]},good\n{names[0]},bad\n")
    Path("lab").mkdir()
    stem = codes[1] if len(codes[1]) < 100 else names[1]
    Path("lab", f"run2_{stem.replace(':', '_')}_TE.s2p").write_text(TOUCHSTONE)
    attached = eesgen.attach(batch, labels="labels.csv", results="lab")
    assert attached.labels.texts() == ["bad", "", "good"]
    assert np.isfinite(attached.s[:, 0, 1, 0]).tolist() == [False, True, False]
    assert eesgen.attach(batch, labels={codes[1]: "x"}).labels.texts() == ["", "x", ""]


def test_a_list_may_mix_symmetries_and_keeps_its_order():
    codes = ["9n:0x1", "9:0x1", "9m:0x2", "9:0x3"]
    assert eesgen.load(codes).full_codes == codes


def test_a_cell_has_one_name_whichever_code_gave_it():
    assert eesgen.load(["3:0x2", "3m:0x8", "3n:0x10"]).names == ["3:0x2"] * 3
    assert eesgen.attach("3:0x2", labels={"3n:0x10": "patch"}).labels.texts() == ["patch"]


def test_uneven_or_mixed_grids_have_no_code():
    patch, lines = np.pad([[1]], 1), np.array([0, 0.2, 0.8, 1])
    designs = [(Raster(patch, lines, lines),), (Raster(patch),), (Raster(np.ones((65, 1))),)]
    assert Batch.from_sheets(designs).full_codes == ["", "3:0x2", ""]


@pytest.mark.parametrize("code", ["9m:0x2000000", "9q:0x1", "9ms9:0x1", "9x6:0x1", "9m:0x1g"])
def test_a_slip_in_a_code_is_refused(code):
    Path("codes.txt").write_text(f"9m:0x1\n{code}\n")
    with pytest.raises(BadInput, match="Line 2"):
        eesgen.load("codes.txt")


def test_a_cell_keeps_the_name_that_release_0_3_gave_it():
    assert eesgen.load("3m:0xa").names == ["3:he12ccd302b621265"]
