"""Thickness, conductivity and etch.

The two tables are of bars on a period of 10 mm in air, from a separate mode-matching program. The
loss follows from it by the rule of incremental inductance.
"""

import csv
from pathlib import Path

import numpy as np
import pytest

from eesgen.cells.geometry import resolve_corners
from eesgen.cells.raster import Raster
from eesgen.cells.space import CellSpace
from eesgen.errors import BadInput
from eesgen.records.setup import Setup
from eesgen.records.stack import REFERENCE_STACK, Incidence, Layer, Metal, Sheet, Stack
from eesgen.solver.faults import design_faults
from eesgen.solver.raster import etched, subdivided
from eesgen.solver.solve import solve_setup

C, MU0, OHM = 299_792_458.0, 4e-7 * np.pi, 376.730313
BAND = np.linspace(2e9, 32e9, 16)
EMPTY, FULL = np.zeros((36, 36), bool), np.ones((36, 36), bool)


def table(name):
    with Path(__file__).with_name(name).open() as file:
        return [
            {key: value if key == "E" else float(value) for key, value in row.items()}
            for row in csv.DictReader(file)
        ]


def bars_along_x(width_mm):
    return (np.arange(40) < 4 * width_mm)[:, None] & np.ones(40, bool)


def made_of(metal, stack=None, etch_m=0.0):
    return (stack or Stack()).with_sheet(Sheet(Metal.parse(metal), etch_m=etch_m))


def cell(code, corners="open", size=9):
    return resolve_corners(CellSpace.octant(size).decode(np.array([code], np.uint64)), corners)[
        0
    ].view(bool)


def null_hz(s_of, geometry, stack, period_m=5.23e-3):
    band = np.linspace(27e9, 29.5e9, 501)
    return band[abs(s_of(geometry, stack, band, period_m=period_m)[:, 1, 0]).argmin()]


@pytest.mark.parametrize("thickness_mm", [0.035, 0.1])
def test_thick_bars_match_mode_matching(s_of, thickness_mm):
    rows = [row for row in table("thick_grating.csv") if row["thickness_mm"] == thickness_mm]
    assert len(rows) == 18
    for row in rows:
        stack, port = made_of(f"pec:{thickness_mm}mm"), 2 * (row["E"] == "along")
        s = s_of(bars_along_x(row["width_mm"]), stack, row["GHz"] * 1e9, period_m=0.01)[0]
        # The table refers to the front face, which stands before the port's plane.
        turn = np.exp(-2j * np.pi * row["GHz"] * 1e6 * thickness_mm / C)
        for name, found in (("S11", s[port, port] * turn**2), ("S21", s[port + 1, port] * turn)):
            wanted = 10 ** (row[f"{name}_dB"] / 20) * np.exp(1j * np.radians(row[f"{name}_deg"]))
            assert found == pytest.approx(wanted, abs=1.5e-3), row


def test_copper_bars_absorb_by_incremental_inductance(s_of):
    for row in table("copper_loss.csv"):
        stack = made_of(f"copper:{row['thickness_mm']}mm")
        s = s_of(bars_along_x(row["width_mm"]), stack, row["GHz"] * 1e9, period_m=0.01)[0]
        assert 1 - np.sum(abs(s[:, 2]) ** 2) == pytest.approx(row["absorbed_reference"], rel=0.04)


@pytest.mark.parametrize("metal", ["gold:10nm", "gold:0.5um", "1e4:20um", "copper:18um"])
@pytest.mark.parametrize("behind", [(), (Layer(6, 0.01, 0.4e-3),)])
def test_a_solid_sheet_is_a_conducting_slab(s_of, metal, behind):
    stack = made_of(metal, Stack(behind))
    conductivity, thickness_m = stack.sheet.metal.conductivity_s_m, stack.sheet.metal.thickness_m
    s = s_of(FULL, stack, BAND)
    k0 = 2 * np.pi * BAND / C
    slabs = [(np.sqrt(1 - 1j * conductivity * OHM / k0), thickness_m)]
    slabs += [(np.sqrt(6 - 0.06j), layer.thickness_m) for layer in behind]
    e = h = np.ones(len(BAND))
    for index, depth_m in reversed(slabs):
        cos, sin = np.cos(k0 * index * depth_m), np.sin(k0 * index * depth_m)
        e, h = e * cos + 1j * h * sin / index, h * cos + 1j * e * sin * index
    np.testing.assert_allclose(abs(s[:, 1, 0]), abs(2 / (e + h)), rtol=0.01, atol=1e-6)
    np.testing.assert_allclose(1 - abs(s[:, 0, 0]), 1 - abs((e - h) / (e + h)), rtol=0.01)


def test_a_thin_film_is_a_sheet_resistance(s_of, symmetric):
    film = s_of(symmetric, made_of("2e5:100nm", REFERENCE_STACK), BAND)
    sheet = s_of(symmetric, REFERENCE_STACK.with_sheet(Sheet(resistance_ohm=50)), BAND)
    np.testing.assert_allclose(film, sheet, atol=1e-3)


@pytest.mark.parametrize("ground", [False, True])
def test_thick_metal_adds_nothing_to_the_stack(s_of, sandwich, incidence, ground):
    for stack in (Stack(sandwich.substrate, sandwich.superstrate, ground), REFERENCE_STACK):
        thick = s_of(EMPTY, made_of("copper:70um", stack), BAND, incidence)
        np.testing.assert_allclose(thick, s_of(EMPTY, stack, BAND, incidence), atol=1e-6)


def test_thick_perfect_metal_conserves_power_and_is_reciprocal(s_of, hook, sandwich, incidence):
    stack = made_of("pec:35um", sandwich, etch_m=10e-6)
    s = s_of(hook, stack, BAND, incidence)
    np.testing.assert_allclose(s.conj().mT @ s - np.eye(4), 0, atol=1e-6)
    back = s_of(hook, stack, BAND, incidence.replace(phi_deg=incidence.phi_deg + 180))
    np.testing.assert_allclose(s, back.mT, atol=5e-4)


def test_turning_thick_metal_over_swaps_the_sides(s_of, hook):
    s = s_of(hook, made_of("copper:35um", REFERENCE_STACK), BAND)
    turned = s_of(hook, made_of("copper:35um", Stack((), REFERENCE_STACK.substrate)), BAND)
    swap = [1, 0, 3, 2]
    np.testing.assert_allclose(turned[:, swap][:, :, swap], s, atol=5e-4)


@pytest.mark.parametrize("metal", ["copper:35um", "gold:0.5um", "1.5e6:8um", "100:20um"])
def test_real_metal_never_adds_power(s_of, hook, metal):
    for stack in (Stack(), Stack((Layer(3.4, 0, 50e-6),), ground=True)):
        s = s_of(hook, made_of(metal, stack), BAND, Incidence(30, 10))
        assert np.linalg.svd(s, compute_uv=False).max() < 1 + 1e-6


@pytest.mark.parametrize(("metal", "wanted_hz"), [("pec:17um", 28.46e9), ("pec:35um", 28.77e9)])
def test_thickness_moves_a_null_as_in_finite_elements(s_of, metal, wanted_hz):
    # NGSolve at the third degree, which gives 28.06 GHz for metal of no thickness.
    thin, thick = (
        null_hz(s_of, cell(0xDD8), stack)
        for stack in (REFERENCE_STACK, made_of(metal, REFERENCE_STACK))
    )
    assert thick / thin == pytest.approx(wanted_hz / 28.06e9, abs=1e-3)


@pytest.mark.parametrize("steps", [-1, 1])
def test_etch_moves_a_null_like_a_finer_raster_that_is_really_eroded(s_of, steps):
    geometry, stack = cell(0xDD8), made_of("pec", REFERENCE_STACK, steps * 5.23e-3 / 36 / 4)
    finer = subdivided(geometry, 4)
    wanted = null_hz(s_of, etched(finer, steps), REFERENCE_STACK) / null_hz(
        s_of, finer, REFERENCE_STACK
    )
    found = null_hz(s_of, geometry, stack) / null_hz(s_of, geometry, REFERENCE_STACK)
    assert abs(wanted - 1) > 0.01
    assert found == pytest.approx(wanted, abs=1.5e-3)


@pytest.mark.parametrize("etch_mm", [-0.3, -0.1, 0.06, 0.2, 0.45])
def test_etch_narrows_a_resistive_strip_by_ohms_law(s_of, etch_mm):
    stack = Stack().with_sheet(Sheet(resistance_ohm=50, etch_m=etch_mm * 1e-3))
    through = s_of(bars_along_x(2.5), stack, 1e7, period_m=0.01)[0, 3, 2].real
    shunt_ohm = OHM / 2 * through / (1 - through)
    assert shunt_ohm == pytest.approx(50 * 10 / (2.5 - 2 * etch_mm), rel=0.01)


def faults(geometry, stack, period_m=3.6e-3):
    return design_faults([(Raster(metal),) for metal in geometry], Setup(stack, period_m, BAND))


def test_an_etch_that_closes_a_gap_or_cuts_a_line_is_refused():
    # Steps of 100 µm: an open corner's gap and a joined one's neck are one step, and a pixel four.
    designs = [cell(0xDD8), cell(0x7889), cell(0x7889, "joined")]
    plain, opened, joined = faults(designs, made_of("pec", etch_m=-50e-6))
    assert plain is None and "closes a gap" in opened and joined is None
    plain, opened, joined = faults(designs, made_of("pec", etch_m=50e-6))
    assert plain is None and opened is None and "cuts a line" in joined
    assert "past what the model holds" in faults(designs, made_of("pec", etch_m=-45e-6))[1]
    assert all("cuts a line" in fault for fault in faults(designs, made_of("pec", etch_m=0.5)))
    with pytest.raises(BadInput, match=r"closes a gap.*Use less etch"):
        solve_setup(designs, Setup(made_of("pec", etch_m=-50e-6), 3.6e-3, BAND))
    assert faults([EMPTY, FULL], made_of("copper:35um", etch_m=1e-3)) == [None, None]


def test_metal_too_thick_for_the_model_is_refused():
    plain, opened = faults([cell(0xDD8), cell(0x7889)], made_of("copper:140um"))
    assert plain is None and "too thick" in opened
    assert "5% of the period" in faults([FULL], made_of("copper:200um", etch_m=np.float64(0)))[0]
    with pytest.raises(BadInput, match=r"too thick for the model at 32 ?GHz"):
        faults([FULL], made_of("copper:1mm"))
    with pytest.raises(BadInput, match="doesn't fit in the layer"):
        faults([FULL], made_of("copper:35um", Stack((Layer(4, 0, 1e-3),), (Layer(3, 0, 2e-5),))))


@pytest.mark.parametrize("size", [9, 19])
@pytest.mark.parametrize("metal", ["copper:18um", "copper:35um", "gold:0.5um"])
@pytest.mark.parametrize("etch_m", [-15e-6, 15e-6])
def test_ordinary_boards_are_solvable(size, metal, etch_m):
    # The narrowest feature is 100 µm: a pixel, or else the gap at an open corner.
    ring = np.pad(np.pad(np.zeros((size - 5,) * 2, np.uint8), 1, constant_values=1), (1, 2))
    stack, band = made_of(metal, REFERENCE_STACK, etch_m), np.linspace(1e9, 110e9, 23)
    for geometry, pixel_m in (
        (resolve_corners(ring[None]), 100e-6),
        (cell(0x7889, size=size)[None], 283e-6),
    ):
        s = solve_setup(geometry, Setup(stack, size * pixel_m, band)).s
        assert 0.9 < np.linalg.svd(s, compute_uv=False).max() < 1 + 1e-6
