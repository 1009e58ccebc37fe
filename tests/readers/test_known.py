from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen.cells.raster import Raster
from eesgen.sampling.known import KnownOptions, read_known


def unknown(**options):
    return eesgen.sample(size=3, model="uniform", n="all", **options)


@pytest.mark.parametrize("kind", ["gerber", "gds", "png", "hfss"])
def test_an_export_in_any_format_counts(kind):
    made = eesgen.sample(size=3, model="uniform", n=5, seed=0)
    eesgen.export(
        made, format=kind, period="5mm", freq="10GHz" if kind == "hfss" else None, output="out"
    )
    assert sorted([*unknown(known="out").codes, *made.codes]) == list(range(8))


def test_names_of_files_count_and_other_files_are_counted():
    Path("lab").mkdir()
    for name in ("3_0x1.gbr", "run2_3_0x2.s2p", "3_0x3.csv", "9_0x4.gbr", "photo.jpg", "notes.md"):
        Path("lab", name).write_text("no pattern")
    batch = unknown(known="lab")
    assert sorted(batch.codes) == [0, 4, 5, 6, 7]
    assert batch.report.remarks == [
        "Left out 1 known design(s) that are no symmetric 3×3 cell.",
        "Skipped 2 file(s) that name no design: notes.md, photo.jpg.",
    ]


def test_a_source_that_yields_nothing_is_refused(monkeypatch):
    Path("lab").mkdir()
    Path("lab/board.gbr").write_text("")
    Path("other.txt").write_text("9:0x1\n")
    with pytest.raises(eesgen.BadInput, match="--known lab names no design"):
        unknown(known=["3:0x1", "lab"])
    with pytest.raises(eesgen.BadInput, match="None of the 1 designs of --known"):
        unknown(known="other.txt")
    assert len(unknown(known=["other.txt", "3:0x1"])) == 7
    monkeypatch.setenv("EESGEN_KNOWN", "other.txt")
    assert len(unknown()) == 8


def test_the_options_for_reading_reach_known_designs():
    np.savetxt("flat.csv", np.zeros((2, 9)))
    assert 7 not in unknown(known="flat.csv", pixels=3, invert=True).codes


def known_of(sources, space, sheets=None):
    return read_known(KnownOptions.of({"known": sources}), space, sheets)


def test_a_known_stack_is_told_on_any_grids():
    front, back = np.random.default_rng(0).integers(2, size=(2, 5, 5), dtype=np.uint8)
    lines = np.array([0, 0.1, 0.3, 0.7, 0.9, 1])
    even, stretched = (Raster(front), Raster(back)), (Raster(front, lines, lines), Raster(back))
    eesgen.Batch.from_sheets([even]).save("even.h5")
    eesgen.Batch.from_sheets([stretched]).save("stretched.h5")
    space = eesgen.CellSpace.odd(9, "mirrors")
    known = known_of(["even.h5", "stretched.h5"], space, sheets=2)
    assert even in known and stretched in known and not known.remarks
    assert tuple(Raster(np.roll(sheet.metal, 2, 0)) for sheet in even) in known
    assert even[::-1] not in known and even[:1] not in known
    fewer = known_of("even.h5", space, sheets=2)
    assert stretched not in fewer and fewer.sha256() != known.sha256()
    with pytest.raises(eesgen.BadInput, match="is a design of 3 sheets"):
        known_of("even.h5", space, sheets=3)


def test_a_known_cell_is_told_by_its_code_its_pixels_or_the_name_of_its_file():
    space = eesgen.CellSpace.odd(9, "none")
    codes = space.random(np.random.default_rng(0), 3)
    cells = space.decode(codes)
    Path("lab").mkdir()
    Path("lab", eesgen.load(cells[1]).names[0].replace(":", "_") + ".gbr").write_text("")
    known = known_of([np.roll(cells[0], 3, 1)[::-1, ::-1], "lab"], space)
    assert known.holds(codes).tolist() == [True, True, False]
    assert [(Raster(cell),) in known for cell in cells] == [True, True, False]


@pytest.mark.parametrize(("size", "symmetry"), [(3, "square"), (9, "square"), (13, "mirrors")])
def test_a_known_cell_counts_wherever_its_centre_lies(size, symmetry):
    asked = {"size": size, "symmetry": symmetry, "model": "uniform", "seed": 0}
    made = eesgen.sample(**asked, n=8)
    shifted = [np.roll(cell, (row, 1), (0, 1)) for row, cell in enumerate(made.patterns[:5])]
    rest = eesgen.sample(**asked, n=3, known=np.array(shifted))
    assert rest.names == made[5:].names and not rest.report.remarks
