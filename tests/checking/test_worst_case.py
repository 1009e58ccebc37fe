"""The verdict on curves that are made up, so that the right answer is known."""

from itertools import product

import numpy as np
import pytest

from eesgen import Layer, Requirement, Setup, Stack
from eesgen.cells.raster import Raster
from eesgen.checking import sweeps, worst_case
from eesgen.checking.variations import deviated, variations
from eesgen.records.process import PROCESSES, Manufacture, Tolerances
from eesgen.records.response import Response
from eesgen.records.verdict import Criteria

SETUP = Setup(Stack((Layer(3, 0, 1e-3),)), 4e-3)
PATCH = (Raster(np.pad(np.ones((4, 4), np.uint8), 2)),)


def margins_if(monkeypatch, requirement, s21, tolerances=None, max_theta=0, fine_factor=1):
    """`s21(hz, setup)` is the transmission on the standard mesh."""

    def made_up(designs, setup, resonances=False, slack=1):
        s = np.zeros((1, len(setup.sweep_hz), 2, 2), np.complex64)
        s[0, :, 1, 0] = s21(setup.sweep_hz, setup)
        none = {"resonance_hz": np.full((1, 1), np.nan), "resonance_s": s[:, :1]}
        if setup.accuracy == "fine":
            return Response(setup.sweep_hz, s * fine_factor, s)
        return Response(setup.sweep_hz, s, **none)

    def nearby(design, setup, stacks, slack):
        setups = [setup, *(setup.stating(stack=each) for each in stacks)]
        return np.concatenate([made_up([design], each).s for each in setups])

    monkeypatch.setattr(sweeps, "solve_nearby", nearby)
    monkeypatch.setattr(sweeps, "solve_designs", made_up)
    monkeypatch.setattr(worst_case, "solve_designs", made_up)
    criteria = Criteria(
        (requirement,), max_theta, (), Manufacture(), tolerances or Tolerances(0, 0)
    )
    return worst_case.worst_margins([PATCH], SETUP, criteria)[0]


def notch(hz, centre_hz, width=0.002):
    detuning = 1j * (hz / centre_hz - 1) / width
    return (0.1 + detuning) / (1 + detuning)


@pytest.mark.parametrize(("standard_db", "reported_db"), [(24, 2), (22, 2), (27, -1)])
def test_the_margin_loses_what_the_mesh_moved_it(monkeypatch, standard_db, reported_db):
    found = margins_if(
        monkeypatch,
        Requirement("stop", 27e9, 29e9, 20),
        lambda hz, setup: 10 ** (-standard_db / 20),
        fine_factor=10 ** ((standard_db - 23) / 20),
    )
    assert found.band_margins_db == pytest.approx([reported_db], abs=1e-4)


def test_the_worst_corner_may_have_tolerances_of_opposite_signs(monkeypatch):
    def s21(hz, setup):
        (layer,) = setup.stack.layers
        return 0.05 + 0.1 * (layer.permittivity / 3 - 1) - 0.1 * (layer.thickness_m / 1e-3 - 1)

    found = margins_if(monkeypatch, Requirement("stop", 27e9, 29e9, 20), s21, Tolerances(2, 10))
    assert found.band_margins_db == pytest.approx([-20 * np.log10(0.062) - 20], abs=1e-4)
    assert found.nominal_margins_db == pytest.approx([6.0206], abs=1e-3)
    assert list(found.worst_cases[0].deviations.values()) == [1, -1]
    assert max(found.costs_db[0], key=found.costs_db[0].get) == "thickness of layer 1"


def test_a_converter_meets_its_worst_corner_at_the_end_that_is_nominally_the_better():
    bar = (Raster(np.pad(np.ones((4, 28), np.uint8), ((14, 14), (2, 2)))),)
    setup = Setup(Stack.parse(["sheet:copper:18um", "RT5880:3mm", "ground"]), 7e-3)
    band, tolerances = Requirement("convert", 14e9, 18e9, 1), PROCESSES["pcb"].tolerances
    criteria = Criteria((band,), 0, (), Manufacture(), tolerances)
    (case,) = worst_case.worst_margins([bar], setup, criteria)[0].worst_cases

    def least(shares):
        stack = deviated(setup.stack, tolerances, dict(zip(case.deviations, shares, strict=True)))
        return sweeps.sweep_of(bar, setup.stating(stack=stack, frequency_hz=(14e9, 18e9))).least(
            band
        )

    assert tuple(case.deviations.values()) == min(product((-1, 1), repeat=3), key=least)


def test_a_dip_that_crosses_a_narrow_band_between_two_corners_counts(monkeypatch):
    def s21(hz, setup):
        return notch(hz, 30.3e9 * (3 / setup.stack.layers[0].permittivity))

    found = margins_if(monkeypatch, Requirement("pass", 30e9, 30e9, 1), s21, Tolerances(3, 0))
    assert found.nominal_margins_db[0] > 0 and found.band_margins_db[0] < -3
    assert found.worst_cases[0].deviations["permittivity of layer 1"] == pytest.approx(
        0.34, abs=0.1
    )


def test_a_dip_that_the_angle_carries_through_a_band_counts(monkeypatch):
    def s21(hz, setup):
        return notch(hz, 30.4e9 * (1 - 0.005 * setup.incidence.theta_deg))

    found = margins_if(monkeypatch, Requirement("pass", 30e9, 30e9, 1), s21, max_theta=10)
    assert found.band_margins_db[0] < -3 < 0 < found.normal_margins_db[0]
    assert found.worst_cases[0].theta_deg == pytest.approx(2.6, abs=0.6)


def test_two_dips_that_stay_on_either_side_do_not(monkeypatch):
    def s21(hz, setup):
        scale = 3 / setup.stack.layers[0].permittivity
        return notch(hz, 29e9 * scale) * notch(hz, 31e9 * scale)

    found = margins_if(monkeypatch, Requirement("pass", 30e9, 30e9, 1), s21, Tolerances(1, 0))
    assert found.band_margins_db[0] > 0.5


def test_each_item_varies_on_its_own_within_what_its_kind_allows():
    items = ["sheet", "foam:5mm", "sheet:50ohm", "air:1mm", "film:377ohm", "FR4:1.6mm"]
    stack, tolerances = Stack.parse(items), PROCESSES["pcb"].tolerances
    assert {each.name: each.tolerance for each in variations(stack, tolerances)} == {
        "etch of sheet 1": "15um",
        "permittivity of foam": "1%",
        "thickness of foam": "4%",
        "etch of sheet 2": "15um",
        "resistance of sheet 2": "10%",
        "thickness of air": "10%",
        "resistance of film 1": "10%",
        "permittivity of FR4": "2%",
        "thickness of FR4": "10%",
    }
    off = deviated(stack, tolerances, {"thickness of foam": -1, "etch of sheet 2": 0.5})
    assert off.layers[0].thickness_m == pytest.approx(4.8e-3)
    assert [sheet.etch_m for sheet in off.sheets] == [0, 7.5e-6]
    assert off.layers[1:] == stack.layers[1:]


def test_a_pass_band_meets_the_corner_in_which_all_shifts_add_up(monkeypatch):
    def peak(hz, setup):
        layer, sheet = setup.stack.layers[0], setup.stack.sheet
        shift = (
            600 * sheet.etch_m - (layer.permittivity / 3 - 1) / 2 - (layer.thickness_m - 1e-3) * 100
        )
        return 1 / (1 + 10j * (hz / (10e9 * (1 + shift)) - 1))

    band = Requirement("pass", 9.99e9, 10.01e9, 1)
    margins = margins_if(monkeypatch, band, peak, PROCESSES["pcb"].tolerances)
    assert (
        margins.worst_cases[0].deviations["etch"]
        == -margins.worst_cases[0].deviations["thickness of layer 1"]
    )
    assert margins.band_margins_db[0] == pytest.approx(1 - 10 * np.log10(1 + 0.31**2), abs=0.01)


def test_the_corners_off_the_normal_follow_what_the_tolerances_do_there(monkeypatch):
    def s21(hz, setup):
        (layer,), theta = setup.stack.layers, setup.incidence.theta_deg
        denser, thicker = layer.permittivity / 3 - 1, layer.thickness_m / 1e-3 - 1
        # The thickness harms one way at the normal, and the other way at 40 degrees.
        return 0.01 + theta / 1000 + 0.1 * denser + 0.02 * thicker * (1 - theta / 10)

    band = Requirement("stop", 27e9, 29e9, 20)
    found = margins_if(monkeypatch, band, s21, Tolerances(2, 10), max_theta=40)
    assert found.band_margins_db == pytest.approx([-20 * np.log10(0.058) - 20], abs=1e-4)
