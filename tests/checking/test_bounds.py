"""A bound must be broken by what theory rules out, and never by what a real surface does."""

import re

import numpy as np
import pytest

from eesgen import Setup, Stack
from eesgen.cells.raster import Raster
from eesgen.checking.bounds import broken_bounds
from eesgen.checking.criteria import CriteriaOptions
from eesgen.records.spec import Requirement, View
from eesgen.solver.solve import solve_designs

C = 299_792_458


def broken(layers, **options):
    options = {"max_theta": None if "theta" in options else 0} | options
    criteria = CriteriaOptions(layers=layers, **options).criteria(Setup())
    return " ".join(broken_bounds(Stack.parse(layers), criteria))


def least_mm(**options):
    words = broken(["sheet:100ohm", "air:0.1mm", "ground"], **options)
    return float(re.search(r"at least ([\d.]+)mm", words)[1])


SPAN_MM = 1e3 * C * (1 / 2e9 - 1 / 20e9)


def test_an_absorber_of_10_db_takes_a_17th_of_its_span_of_wavelengths():
    assert least_mm(absorb="2-20GHz:10dB") == pytest.approx(SPAN_MM / 17.15, rel=0.003)
    assert least_mm(match=["2-20GHz:5dB", "2-4GHz:10dB", "4-20GHz:10dB"]) == 7.87
    assert least_mm(convert="2-20GHz:0.4576dB") == 7.87
    assert least_mm(absorb="2-20GHz:10dB", max_theta=60) == 15.7
    assert least_mm(absorb="2-20GHz:10dB:TM", theta=60) == 3.93


def test_the_level_and_the_band_that_it_offers_lie_on_the_bound():
    layers = ["sheet:100ohm", "air:4mm", "ground"]
    words = broken(layers, absorb="2-20GHz:10dB")
    assert "begin at 3.587 GHz, or the level 5.1 dB" in words
    assert not broken(layers, absorb="3.59-20GHz:10dB") + broken(layers, absorb="2-20GHz:5dB")
    assert broken(layers, absorb="3.58-20GHz:10dB") and broken(layers, absorb="2-20GHz:5.1dB")


def test_a_magnetic_conductor_has_half_the_band_without_loss():
    lossy = least_mm(phase="2-20GHz:0+-90deg")
    assert lossy == pytest.approx(SPAN_MM / (4 * np.pi), rel=0.01)
    lossless = least_mm(phase="2-20GHz:0+-45deg", reflect="2-20GHz:0.01dB")
    assert lossless == pytest.approx(SPAN_MM / (2 * np.pi * np.tan(np.pi / 8)), rel=0.07)
    assert not broken(["sheet", "air:0.1mm", "ground"], phase="2-20GHz:170+-20deg")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"absorb": "10GHz:4dB"}, "3.0 dB at most"),
        ({"convert": "10GHz:5dB"}, "at least 6.0 dB"),
        ({"circular": "10GHz:0.01dB:2dB"}, "at least 3.0 dB"),
        ({"states": "10GHz:4:25deg", "passbands": "10GHz:3.01dB"}, "spans 90 deg at most"),
        ({"phase": "10GHz:60+-10deg", "passbands": "10GHz:1dB"}, "0±27 deg"),
    ],
)
def test_what_a_free_sheet_cannot_do(options, words):
    assert words in broken(["sheet:1ohm"], **options)
    assert not broken(["sheet:1ohm", "air:5mm", "sheet"], **options)


def test_a_quarter_wave_substrate_lets_one_sheet_absorb_more():
    assert not broken(["sheet:100ohm", "9:2.5mm"], absorb="10GHz:0.4dB")
    assert "0.5 dB at most" in broken(["sheet:100ohm", "9:2.5mm"], absorb="10GHz:3dB")
    assert not broken(["9:2.5mm", "sheet:100ohm"], absorb="10GHz:9.9dB")


@pytest.mark.parametrize(
    "layers",
    [
        ["sheet", "FR4:1.6mm", "ground"],
        ["sheet:60ohm", "air:3mm", "ground"],
        ["sheet", "FR4:1.6mm"],
        ["6:2mm", "sheet:30ohm"],
    ],
    ids=" ".join,
)
def test_no_solved_surface_breaks_a_bound_with_what_it_does(layers):
    setup = Setup(Stack.parse(layers), 10e-3, np.linspace(3e9, 16e9, 53))
    cells = [np.pad(np.ones((14, 14)), 1), np.pad(np.ones((14, 4)), ((1, 1), (6, 6)))]
    view, tried = View.of(setup), 0
    loss = "reflect" if view.reflected else "pass"
    for s in solve_designs([(Raster(cell.astype(np.uint8)),) for cell in cells], setup).s:
        for first in range(0, 48, 4):
            band, inside = setup.sweep_hz[[first, first + 4]], s[first : first + 5]
            phase = np.angle(inside[2, int(not view.reflected), 0], deg=True)
            error = 1 - 10 * Requirement("phase", *band, 0, "TE", 0, phase, 1).margin_db(
                inside, view
            )
            met = [
                Requirement("phase", *band, 0, "TE", 0, float(phase), min(float(error.max()), 179))
            ]
            for kind, polarisation in [("absorb", None), ("convert", None), (loss, "TE")]:
                asked = Requirement(kind, *band, 1, polarisation)
                margin_db = float(asked.margin_db(inside, view).min())
                limit_db = 1 + margin_db if kind == "absorb" else 1 - margin_db
                met += [asked.replace(limit_db=limit_db)] if 0.01 < limit_db < 80 else []
            for spec in ([met[0], met[-1]], *([each] for each in met)):
                assert not broken(layers, spec=spec)
                tried += 1
    assert tried > 90
