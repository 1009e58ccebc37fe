import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import ezdxf
import numpy as np
import pytest
from PIL import Image

import eesgen
from eesgen.batches.batch import Batch
from eesgen.batches.parts import Labels

RESULT = "# GHz S RI R 377\n10 0 0 1 0 1 0 0 0\n"


@pytest.fixture
def batch():
    return Batch.from_codes(np.arange(6000, 6300), 9)


def test_the_sheet_and_the_terminal_show_the_cell_the_right_way_up(run):
    cell = np.array([[1, 1, 0], [0, 0, 1], [0, 0, 0]])
    stored = Batch.from_patterns(cell, corners="open").save("cell.h5")
    finished = run("show cell.h5")
    assert "####.\n. . ##\n. . .\n" in finished.out
    assert "Drew 1 design in cell-show.png" in finished.out
    darkness = np.asarray(Image.open("cell-show.png").convert("L"))[12:156, 12:156]
    assert np.array_equal(darkness[6::12, 6::12] < 128, stored.geometry[0])


def test_the_first_designs_are_shown_unless_others_are_selected(batch):
    assert eesgen.show(batch).rows == list(range(100))
    assert eesgen.show(batch, select="250,3").designs.codes.tolist() == [6250, 6003]
    assert not list(Path().iterdir())


def test_a_sheet_tells_apart_labels_outside_ascii(batch):
    first, second = (
        eesgen.show(replace(batch[:1], labels=Labels.from_texts([name]))) for name in "öж"
    )
    assert first.image.tobytes() != second.image.tobytes()


def test_a_label_sends_no_control_code_to_the_terminal(batch, run):
    replace(batch[:1], labels=Labels.from_texts(["a\x1b[2Jb"])).save("batch.h5")
    assert "a [2Jb" in run("show batch.h5").out


def test_a_plain_sheet_loads_no_plotting_library(batch):
    batch.save("batch.h5")
    script = "import eesgen, sys; eesgen.show('batch.h5'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "PIL" in loaded.split()
    assert not {"matplotlib", "scipy", "skrf"} & set(loaded.split())


@pytest.mark.parametrize("source", ["cell.png", "."])
def test_force_never_replaces_the_picture_that_was_read(refused, source):
    Image.fromarray(np.kron([[0, 255, 0], [0, 0, 0], [0, 255, 0]], np.ones((8, 8))) > 0).save(
        "cell.png"
    )
    before = Path("cell.png").read_bytes()
    assert "also an input" in refused(f"show {source} --pixels 3 -o cell.png --force")
    assert Path("cell.png").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("plain.h5 --compare a.s2p", "simulate"),
        ("curves.h5 --compare a.s2p --no-curves", "Drop --no-curves"),
        ("curves.h5 --compare a.s2p", "--select that one"),
        ("curves.h5 --select 0 --compare 9_0x1780.s2p", "named for the design 9:0x1780"),
        ("curves.h5 --select 0 --compare none.s2p", "no file none.s2p"),
        ("curves.h5 --select 0-49", "at most 48"),
        ("curves.h5 --theta 30", "has normal incidence"),
        ("curves.h5 --origin attached", "no attached curves"),
        ("curves.h5 --currents 20-30GHz", "one frequency"),
        ("curves.h5 --currents 28", "no unit"),
        ("plain.h5 --currents 28GHz", "period and stack"),
        ("plain.h5 -o sheet.pdf", ".png"),
    ],
)
def test_refusals_name_the_cause(batch, refused, words, cause):
    batch.save("plain.h5")
    eesgen.simulate(batch[:50], period="4mm", freq="10GHz", workers=1, output="curves.h5")
    for name in ("a.s2p", "9_0x1780.s2p"):
        Path(name).write_text(RESULT)
    assert cause in refused(f"show {words}")
    assert not list(Path().glob("*.png"))


def test_a_drawing_with_no_outline_takes_the_period_that_its_refusal_asks_for(run, refused):
    drawing = ezdxf.new(units=ezdxf.units.MM)
    drawing.modelspace().add_lwpolyline([(-2, -1), (2, -1), (2, 1), (-2, 1)], close=True)
    drawing.saveas("bar.dxf")
    assert "--period" in refused("show bar.dxf")
    assert run("show bar.dxf --period 5x3mm").status == 0
    assert "only gives the cell of a drawing" in refused("show 9:0x1 --period 5mm")
