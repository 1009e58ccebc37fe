"""What goes to the board house is what was checked."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen.batches.curves import Verdict
from eesgen.exports.request import FORMATS
from eesgen.records.process import Manufacture, Tolerances
from eesgen.records.spec import Requirement
from eesgen.records.stack import Layer, Metal, Sheet, Stack
from eesgen.records.verdict import Criteria, Margins, Outcome

STACK = Stack(items=[Sheet(Metal.parse("copper:18um")), Layer(3, 0.01, 1e-3, "1%*<b>\n")])
CRITERIA = Criteria(
    (Requirement.from_text("stop", "28GHz:20dB"),),
    max_theta_deg=10,
    checked_at=(),
    manufacture=Manufacture(),
    tolerances=Tolerances(1.5, 7, 0, 12e-6),
    process="pcb",
)


@pytest.fixture
def checked(with_curves):
    """One design met its spec, and one missed it."""
    verdict = Verdict(np.array([0.42, -1.3], np.float32), CRITERIA)
    return with_curves(codes=[5, 6], stack=STACK, verdict=verdict).save("checked.h5")


def said_in(exported):
    """The text of the files but for the index and the tables of numbers."""
    for name, content in exported.contents.items():
        if name.endswith(".zip"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            yield from (archive.read(n) for n in archive.namelist() if not n.endswith(".drl"))
        elif not name.endswith(".csv"):
            yield content


@pytest.mark.parametrize("kind", FORMATS)
def test_every_export_carries_the_verdict(checked, kind):
    anyway = {"anyway": True, "tile": "1x1"} if kind == "fab" else {}
    for change, status, words in [
        ({"select": 0}, "met", b"met, worst margin +0.42 dB"),
        ({"select": 1}, "missed", b"MISSED, worst margin -1.30 dB"),
        ({"select": 0, "period": "4mm", "freq": "9GHz"}, "void", b"VOID"),
    ]:
        exported = eesgen.export(checked, format=kind, **change, **anyway)
        assert exported.table["verdict"] == [status]
        assert f",{status},".encode() in exported.contents["eesgen-index.csv"]
        texts = list(said_in(exported))
        assert all(words in text for text in texts) and (texts or kind == "csv")


@pytest.mark.parametrize(
    ("words", "change"),
    [
        ("--period 4.6mm", "checked: period 4.5mm. Now: period 4.6mm"),
        ("--substrate FR4:1mm", "FR4:1mm"),
        ("--superstrate 3.6:20um", "superstrate"),
        ("--ground", "ground plane"),
        ("--metal copper:35um", "copper:35um"),
        ("--etch 10um", "etched by 10um"),
        ("--corners joined", "corners joined"),
    ],
)
def test_changed_settings_void_it_aloud(checked, run, refused, words, change):
    said = run(f"export checked.h5 --select 0 --format dxf {words}").out
    assert "VOID" in said and change in said and " met" not in said
    message = refused(f"export checked.h5 --select 0 --format fab {words}")
    assert change in message and "--anyway" in message


def test_the_same_settings_and_other_curves_leave_it_standing(checked):
    same = {"period": "4500um", "metal": "copper:18um", "process": "pcb", "corners": "open"}
    exported = eesgen.export(checked, format="touchstone", theta=5, freq="9GHz", **same)
    assert exported.table["verdict"] == ["met", "missed"]
    assert exported.table["margin_db"] == [0.42, -1.3]


def test_fab_refuses_a_missed_design_without_anyway(checked, run, refused):
    assert "#1 9:0x6 missed its spec" in refused("export checked.h5 --format fab")
    assert not Path("checked-fab").exists()
    said = run("export checked.h5 --format fab --tile 2x2 --anyway").out
    assert "1 met, 1 missed" in said and "copper:18um" in said
    note = " ".join(zipfile.Path("checked-fab/9_0x5.zip", "README.txt").read_text().split())
    assert "--stop 28GHz:20dB, in copper:18um, process pcb, at any angle up to 10 deg" in note
    assert re.search(r"etch \+/-12um, permittivity of .* \+/-1.5%, thickness of .* \+/-7%", note)


def test_fab_refuses_a_design_that_was_met_in_ideal_metal_alone(with_curves, run, refused):
    verdict = Verdict(np.array([1.3], np.float32), CRITERIA.replace(process=None))
    with_curves(verdict=verdict).save("ideal.h5")
    assert "met in ideal metal" in refused("export ideal.h5 --format fab")
    assert run("export ideal.h5 --format fab --tile 2x2 --anyway").status == 0


def test_fab_says_aloud_that_a_design_was_never_checked(run):
    eesgen.Batch.from_codes([5], 9).save("cell.h5")
    order = "export cell.h5 --format fab --tile 2x2 --period 4mm --substrate FR4:1mm"
    said = run(f"{order} -o out").out
    assert "For the board house: 9_0x5.zip." in said and "resistive" not in said
    assert "resistive pattern is on a copper layer" in run(f"{order} --sheet-resistance 50").out
    odd = run(order.replace("FR4:1mm", "RT5880:1.95mm")).out
    assert "RT5880:1.95mm is no thickness" in odd and "stock" not in said
    assert "NOT CHECKED" in said and "Metal: ideal" in said


def test_a_users_text_in_a_verdict_stays_text(checked):
    from xml.etree import ElementTree

    void = {"select": 0, "substrate": "FR4:1mm"}
    svg = eesgen.export(checked, format="svg", **void).contents["9_0x5.svg"]
    assert "1%*<b>\\n" in ElementTree.fromstring(svg).find("{*}desc").text
    comment = eesgen.export(checked, format="gerber", **void).contents["9_0x5.gbr"].splitlines()[1]
    assert b"1\\u0025\\u002A<b>" in comment and comment.count(b"*") == 1 and b"%" not in comment


@pytest.mark.parametrize(("margin_db", "said"), [(0.5, "+0.50 dB"), (np.nan, "not solved")])
def test_a_fault_is_a_miss_whatever_the_margin(with_curves, margin_db, said):
    outcome = Outcome({"9:0x5": Margins([], 0.0, faults=["loose metal"])})
    verdict = Verdict(np.array([margin_db, np.nan]), CRITERIA, outcome)
    batch = with_curves(codes=[5, 6], stack=STACK, verdict=verdict)
    assert eesgen.export(batch, format="svg").table["verdict"] == ["missed", "not checked"]
    with pytest.raises(eesgen.BadInput, match=re.escape(said)):
        eesgen.export(batch, format="fab")
