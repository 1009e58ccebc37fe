"""The zip is read back by KLayout and gerbv, and compared with the stack that it came from."""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from klayout import db
from PIL import Image

import eesgen
from eesgen.cells.geometry import resolve_corners
from eesgen.records.stack import Layer
from tests.gerbers import klayout_gerber

CELL = np.array([[1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 1, 0], [0, 1, 0, 0]], np.uint8)
LAMINATE = "RO4003C:0.508mm"


def unpacked(**settings):
    """The note in one line, and the job. The files land here, each named `cell`."""
    usual = {"period": "4mm", "substrate": LAMINATE, "tile": "3x2"}
    exported = eesgen.export(CELL, format="fab", output="out", force=True, **usual | settings)
    (name,) = (name for name in exported.files if name.endswith(".zip"))
    with zipfile.ZipFile(Path("out", name)) as archive:
        job = json.loads(archive.read(name.replace(".zip", ".gbrjob")))
        for listed in job["FilesAttributes"]:
            text = archive.read(listed["Path"]).decode("ascii")
            assert f"%TF.FileFunction,{listed['FileFunction']}*%" in text
            assert f"%TF.FilePolarity,{listed['FilePolarity']}*%" in text
        for entry in archive.namelist():
            Path(entry).with_stem("cell").write_bytes(archive.read(entry))
    return " ".join(Path("cell.txt").read_text().split()), job


def image(path):
    """In micrometres."""
    layout = klayout_gerber(path)
    region = db.Region()
    for layer in layout.layer_indexes():
        region.insert(layout.top_cell().begin_shapes_rec(layer))
    return region.merged().transformed(db.ICplxTrans(layout.dbu))


def centres(region):
    return sorted((shape.bbox().center().x, shape.bbox().center().y) for shape in region.each())


def test_the_layers_register_with_each_other():
    note, job = unpacked(metal="copper:35um", border="8mm", holes="3mm")
    suffixes = {path.suffix for path in Path().glob("cell.*")}
    assert suffixes == {".gtl", ".gbl", ".gts", ".gbs", ".gko", ".drl", ".gbrjob", ".txt"}
    board, pattern = (
        db.Box(28_000, 24_000).moved(14_000, 12_000),
        db.Box(8000, 8000, 20_000, 16_000),
    )
    assert job["GeneralSpecs"]["Size"] == {"X": 28, "Y": 24}
    assert image("cell.gko").bbox() == board.enlarged(5)
    for mask in ("cell.gts", "cell.gbs"):
        assert (image(mask) ^ db.Region(board)).is_empty()
    expected = db.Region()
    for row, column in np.argwhere(np.tile(resolve_corners(CELL[None])[0], (2, 3))[::-1]).tolist():
        expected.insert(db.Box(0, 0, 250, 250).moved(8000 + 250 * column, 8000 + 250 * row))
    assert ((image("cell.gtl") & pattern) ^ expected).is_empty()
    fiducials = [(4000, 16_000), (8000, 4000), (20_000, 20_000)]
    assert centres(image("cell.gtl") - pattern) == centres(image("cell.gbl")) == fiducials
    holes = image("cell.drl")
    assert centres(holes) == [(4000, 4000), (4000, 20_000), (24_000, 4000), (24_000, 20_000)]
    assert [hole.bbox().width() for hole in holes.each()] == pytest.approx([3000] * 4, abs=10)
    for fact in (
        "NO SOLDER MASK",
        "0.508 mm of RO4003C",
        "35 um of copper",
        "Line 1 mm",
        "28 x 24",
    ):
        assert fact in note
    stackup = [(item["Type"], item["Thickness"]) for item in job["MaterialStackup"]]
    assert stackup == [("Copper", 0.035), ("Dielectric", 0.508), ("Copper", 0.035)]


def test_the_ground_covers_the_pattern_and_clears_the_edge_and_holes():
    note, _ = unpacked(ground=True)
    ground = image("cell.gbl")
    assert (db.Region(db.Box(9000, 9000, 23_000, 19_000)) - ground).is_empty()
    assert ground.bbox() == db.Box(300, 300, 31_700, 27_700)
    assert (image("cell.drl").sized(250) & ground).is_empty()
    assert "solid ground plane" in note and "Assembly" not in note


def test_layers_beyond_a_spacer_are_not_on_the_board():
    stack = {"substrate": [LAMINATE, "air:3mm"], "superstrate": "2.5:1mm", "ground": True}
    note, job = unpacked(**stack)
    assert image("cell.gbl").count() == 3
    assert job["GeneralSpecs"]["BoardThickness"] == 0.508
    assert re.search("1. 1 mm .* 2. this board, top .* 3. 3 mm of air .* 4. a ground plane", note)
    exported = eesgen.export(CELL, format="gerber", period="4mm", **stack)
    assert not any("ground" in name for name in exported.files)
    assert "behind a spacer" in exported.remarks[0]


def test_a_pattern_under_its_laminate_is_the_bottom_copper_and_is_not_mirrored():
    unpacked()
    on_top = image("cell.gtl")
    unpacked(substrate="none", superstrate=LAMINATE)
    assert (image("cell.gbl") ^ on_top).is_empty()
    assert image("cell.gtl").count() == 3


def test_solder_mask_that_was_simulated_is_ordered():
    note, job = unpacked(superstrate="solder mask:20um")
    assert image("cell.gts").count() == 3
    assert image("cell.gbs").area() == 32_000 * 28_000
    assert "On the top: 0.02 mm of solder-mask" in note and "NO SOLDER MASK on the bottom" in note
    assert job["MaterialStackup"][0]["Type"] == "SolderMask"


def test_the_etch_is_in_the_note_and_not_in_the_artwork():
    unpacked()
    as_drawn = image("cell.gtl")
    note, _ = unpacked(etch="20um", process="pcb")
    assert (image("cell.gtl") ^ as_drawn).is_empty()
    assert "20 um inside its drawn place" in note and "etch +/-15um" in note


def test_with_no_border_there_are_no_holes_or_fiducials():
    note, job = unpacked(border=0)
    assert job["GeneralSpecs"]["Size"] == {"X": 12, "Y": 8}
    assert not Path("cell.drl").exists() and "Holes" not in note and "Fiducials" not in note


def test_a_materials_name_stays_text():
    name = 'µ"*%\nSolder mask:  green'
    _, job = unpacked(substrate=Layer(3, 0, 1e-3, name))
    assert job["MaterialStackup"][1]["Material"] == name
    assert len(re.findall("^Solder mask:", Path("cell.txt").read_text(), re.MULTILINE)) == 1


def test_gerber_has_open_masks_and_the_ground_only_while_the_stack_has_one():
    settings = {"format": "gerber", "period": "4mm", "substrate": LAMINATE, "tile": "2x1"}
    eesgen.export(CELL, ground=True, output="out", **settings)
    for layer, function in [
        ("mask-top", "Soldermask,Top"),
        ("mask-bottom", "Soldermask,Bot"),
        ("ground", "Copper,L2,Bot"),
    ]:
        (path,) = Path("out").glob(f"*-{layer}.gbr")
        assert (image(path) ^ db.Region(db.Box(0, 0, 8000, 4000))).is_empty()
        assert f"%TF.FileFunction,{function}*%" in path.read_text()
    eesgen.export(CELL, output="out", force=True, **settings)
    assert not path.exists()


@pytest.mark.skipif(not shutil.which("gerbv"), reason="needs gerbv")
def test_gerbv_sees_the_drills_within_the_grounds_clearances():
    unpacked(ground=True)

    def seen(name):
        options = "-x png -D 254 -B 0 -O 0.0x0.0 -W 1.26x1.103 -b #000000 -f #ffffffff -o seen.png"
        subprocess.run(["gerbv", *options.split(), name], check=True, capture_output=True)
        return np.asarray(Image.open("seen.png").convert("L")) > 128

    ground, drills = seen("cell.gbl"), seen("cell.drl")
    # Ten dots to a millimetre.
    assert drills.sum() == pytest.approx(4 * np.pi * 16**2, rel=0.08)
    assert ground.sum() == pytest.approx(314 * 274 - 4 * np.pi * 19**2, rel=0.01)
    assert not (ground & drills).any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fab", "no laminate"),
        ("fab --substrate FR4:1mm", "like --tile 20x20"),
        ("fab --substrate air:1mm --ground", "no laminate"),
        ("fab --substrate FR4:1mm --border 5mm --holes 3mm", "--border of at least 6mm"),
        ("fab --substrate FR4:1mm --border -1mm", "--border"),
        ("fab --substrate FR4:1mm --tile 534x1", "2.147 m"),
        ("fab --substrate FR4:1mm --etch 0.5mm", "a line of 1mm"),
        ("hfss --freq 9GHz --etch -0.5mm", "a gap of 1mm"),
        ("dxf --border 0", "--border is for fab"),
    ],
)
def test_refusals(refused, words, cause):
    np.save("cell.npy", CELL)
    assert cause in refused(f"export cell.npy --period 4mm --format {words}")
    assert [path.name for path in Path().iterdir()] == ["cell.npy"]


def test_a_stack_is_a_board_for_each_laminate_with_the_order_of_assembly():
    cells = np.array([[CELL, CELL.T, CELL[::-1]]])
    layers = ["sheet:copper:35um", LAMINATE, "sheet", "foam:3mm", "film:377ohm", "FR4:1mm", "sheet"]
    settings = {
        "format": "fab",
        "period": "4x8mm",
        "process": "pcb",
        "output": "out",
        "tile": "1x1",
    }
    eesgen.export(cells, layers=layers, **settings)
    first, second = map(zipfile.ZipFile, sorted(Path("out").glob("*-board?.zip")))
    faces = [(first, ".gtl"), (first, ".gbl"), (second, ".gbl")]
    for cell, (archive, suffix) in zip(cells[0], faces, strict=True):
        (name,) = (name for name in archive.namelist() if name.endswith(suffix))
        expected = db.Region()
        for row, column in np.argwhere(cell[::-1]).tolist():
            expected.insert(
                db.Box(0, 0, 1000, 2000).moved(10_000 + 1000 * column, 10_000 + 2000 * row)
            )
        pattern = image(Path(archive.extract(name)).name) & db.Box(10_000, 10_000, 14_000, 18_000)
        assert (pattern ^ expected).is_empty()
    notes = [" ".join(archive.read("README.txt").decode().split()) for archive in (first, second)]
    assert "On the top: 35 um of copper" in notes[0] and "On the bottom: 18 um" in notes[0]
    assert "cells of 4 x 8 mm" in notes[0] and "FR4" not in notes[0]
    assert "Top: No copper but the fiducials" in notes[1] and "pattern of sheet 3" in notes[1]
    order = r"1. another board .* 2. 3 mm of .* 3. a film of 377 ohm .* 4. this board \(board 2\)"
    assert re.search(order, notes[1])
    bonded = [LAMINATE, "sheet", "RO4450F:0.1mm", "sheet", "foam:1mm", "sheet", LAMINATE]
    with pytest.raises(eesgen.BadInput, match="Sheet 2 lies on no laminate"):
        eesgen.export(cells, layers=bonded, force=True, **settings)


def test_boards_of_an_earlier_stack_do_not_stay_beside_the_new_one():
    def zips(*layers):
        settings = {"format": "fab", "period": "4mm", "output": "out", "force": True, "tile": "1x1"}
        eesgen.export(np.array([[CELL, CELL]]), layers=["sheet", *layers, "sheet"], **settings)
        return sorted(Path("out").glob("*.zip"))

    first, _ = zips(LAMINATE, "foam:1mm", LAMINATE)
    shutil.copy(first, first.with_stem(f"{first.stem}-sent"))
    assert [path.stem.partition("-")[2] for path in zips(LAMINATE)] == ["board1-sent", ""]
