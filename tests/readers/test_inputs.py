"""One small file of each kind that is easy to misread, with its right value."""

from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen.readers.result import ResultOptions, read_results
from eesgen.records.setup import NOTHING_STATED

INPUTS = Path(__file__).parent / "inputs"
A, B = (np.loadtxt(INPUTS / f"cell_{name}.csv", delimiter=",") for name in "AB")
SHEET = 0.5 - 0.5j


def attach(kind, **options):
    (path,) = INPUTS.glob(f"{kind}_9_0x7001.*")
    return eesgen.attach(INPUTS / "design.txt", results=path, **options)


@pytest.mark.parametrize(
    ("name", "reading", "cells"),
    [
        ("mat_one_cell.mat", {}, [A]),
        ("npz_one_cell.npz", {}, [A]),
        ("image_cell_A.bmp", {}, [A]),
        ("excel_unicode.txt", {}, [A]),
        ("text_matlab_assignment.txt", {}, [A]),
        ("png_one_short_100x99.png", {}, [A]),
        ("text_matlab_semicolons.txt", {}, [B]),
        ("values_0_255.csv", {}, [B]),
        ("values_plus_minus_1.csv", {}, [B]),
        ("png_8x8_at_100.png", {}, [B]),
        ("png_16_bit.png", {}, [B]),
        ("png_plot_with_margin.png", {"pixels": 8}, [B]),
        ("png_imsave_colours.png", {"metal_colour": "light"}, [B]),
        ("mat_stack_last_axis.mat", {}, [B, B.T, 1 - B]),
        ("flat_3_cells_of_8x8.csv", {"pixels": 8}, [B, B.T, 1 - B]),
        ("rect_4x6.csv", {}, [A[:4]]),
        ("patterns_only.h5", {}, [B, B.T]),
    ],
)
def test_patterns(name, reading, cells):
    batch = eesgen.load(INPUTS / name, **reading)
    assert np.array_equal(batch.patterns, cells)
    assert not batch.setup.states("corners")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("png_plot_with_margin.png", "margin.*--pixels"),
        ("png_imsave_colours.png", "Which of its colours is metal.*--metal-colour"),
        ("flat_3_cells_of_8x8.csv", "--pixels 8"),
        ("cell_10x15.csv", "one 10×15 cell, or 10 rows of octant bits.*--pixels 9"),
    ],
)
def test_refused_patterns(name, cause):
    with pytest.raises(eesgen.BadInput, match=f"{name}: .*{cause}"):
        eesgen.load(INPUTS / name)


def test_ten_rows_of_fifteen_are_either_thing_once_told():
    assert eesgen.load(INPUTS / "cell_10x15.csv", pixels="15x10").patterns.shape == (1, 10, 15)
    assert eesgen.load(INPUTS / "cell_10x15.csv", pixels=9).patterns.shape == (10, 9, 9)


def test_a_code_in_a_note_is_no_design():
    assert eesgen.load(INPUTS / "codes_with_note.csv").names == ["9:0x476c"]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("labels_parent_first.csv", ["good", "", ""]),
        ("labels_commented_out.csv", ["good", "", ""]),
        ("labels_cp1252.csv", ["rejeté", "größer", ""]),
    ],
)
def test_labels(name, labels):
    assert eesgen.attach(INPUTS / "three_codes.txt", labels=INPUTS / name).labels.texts() == labels


@pytest.mark.parametrize(
    ("kind", "options", "entries"),
    [
        ("cst_two_modes_one_side", {}, {(0, 0): 0.6, (2, 0): 0.8j, (1, 0): np.nan}),
        ("cst_zmin_first", {}, {(0, 0): 0.7, (1, 1): 0.1}),
        ("cst_renorm_sheet", {"impedance": "real"}, {(1, 0): SHEET}),
        ("cst_renorm_sheet", {"impedance": "nominal"}, {(1, 0): 0.98269 - 0.13042j}),
        ("cst_four_ports", {}, {(1, 0): SHEET, (3, 2): 1}),
        ("table_hfss_report", {}, {(1, 0): SHEET, (0, 0): np.nan}),
        ("table_plain", {}, {(1, 0): SHEET, (0, 0): SHEET - 1}),
        ("noise_block", {}, {(1, 0): SHEET}),
        ("plane_6mm_away", {"planes": "6mm"}, {(0, 0): -1}),
    ],
)
def test_results(kind, options, entries):
    batch = attach(kind, **options)
    assert batch.frequency_hz.tolist() == [10e9, 11e9, 12e9]
    for (out, into), value in entries.items():
        assert np.allclose(batch.s[0, :, out, into], value, atol=1e-4, equal_nan=True)


def test_an_impedance_that_may_be_real_is_asked_about():
    with pytest.raises(eesgen.BadInput, match=r"--impedance real.*--impedance nominal"):
        attach("cst_renorm_sheet")


def test_magnitudes_alone_are_read_but_not_attached():
    path = INPUTS / "table_cst_trace_9_0x7001.txt"
    (result,) = read_results(path, ResultOptions(), NOTHING_STATED)
    assert result.magnitude[:, 1, 0] == pytest.approx([0.1, 0.5, 1], rel=1e-5)
    assert np.isnan(result.s).all()
    with pytest.raises(eesgen.BadInput, match=r"no phase.*show --compare"):
        attach("table_cst_trace")


def test_corner_contacts_need_a_rule_and_the_refusal_shows_both(refused):
    path = INPUTS / "corners_x.csv"
    message = refused("simulate --period 10mm --freq 2GHz", path)
    assert "--corners joined" in message and "--corners open" in message
    assert message.index("reflects low") < message.index("--corners open") < message.index("passes")
    joined, cut = (
        abs(
            eesgen.simulate(path, period="10mm", freq="2GHz", corners=rule, workers=1).s[0, 0, 1, 0]
        )
        for rule in ("joined", "open")
    )
    assert joined < 0.2 and cut > 0.9


@pytest.mark.slow
def test_a_thin_ring_keeps_its_notch_once_joined():
    setup = {"period": "10mm", "substrate": "RO4003C:0.508mm", "freq": "8.5-10.5GHz", "points": 21}
    with pytest.raises(eesgen.BadInput, match=r"--corners joined fills them.* 1 conductor "):
        eesgen.simulate(INPUTS / "thin_ring.png", **setup)
    ring = eesgen.simulate(INPUTS / "thin_ring.png", corners="joined", workers=1, **setup)
    through = abs(ring.s[0, :, 1, 0])
    assert through.min() < 0.1
    assert ring.frequency_hz[through.argmin()] == pytest.approx(9.4e9, abs=0.15e9)


def test_a_column_of_parents_is_not_taken_for_labels():
    Path("labels.csv").write_text("parent,code\n9:0x1e85,9:0x476c\n")
    with pytest.raises(eesgen.BadInput, match="which column has the labels"):
        eesgen.attach(INPUTS / "three_codes.txt", labels="labels.csv")
