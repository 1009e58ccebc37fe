"""Drawings on uneven grids, thin lines, and the symmetries of a design."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import shapely

from eesgen.cells.outlines import rasterise
from eesgen.cells.raster import Raster
from eesgen.errors import BadInput
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Incidence, Layer, Metal, Sheet, Stack
from eesgen.solver import meshing
from eesgen.solver.faults import design_faults
from eesgen.solver.limits import demand_of
from eesgen.solver.meshing import mesh_design, prepared
from eesgen.solver.onsets import first_lobe_hz, grating_lobe_hz, trapped_order
from eesgen.solver.solve import ports_of, solve_designs, solve_setup
from eesgen.solver.symmetry import shifted, symmetry_of

C, PERIOD_M = 299_792_458.0, 10e-3
BAND = np.linspace(2e9, 14e9, 7)
BOARD = Layer(3.5, 0.003, 0.5e-3)
SETUP = Setup(Stack((BOARD,)), PERIOD_M, BAND)
CELL = shapely.box(0, 0, 10, 10)


def drawn(metal, step=0.2, lattice=(10, 10)):
    """From outlines in millimetres."""
    return rasterise(metal, lattice, step).raster


def bar(width, height, x=5, y=5):
    return shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def s_of(raster, setup=SETUP):
    return solve_designs([(raster,)], setup, 4).s[0]


@pytest.mark.parametrize("width_mm", [0.025, 0.3])
@pytest.mark.parametrize("theta", [0, 50])
def test_thin_wires_and_slits_match_their_closed_form(width_mm, theta):
    setup = Setup(Stack(), PERIOD_M, [1e9, 9e9, 15e9], Incidence(theta))
    # The current in a thin wire along y, under E along it.
    u, sine = setup.sweep_hz[:, None] * PERIOD_M / C, np.sin(np.radians(theta))
    orders = np.r_[-4000:0, 1:4001]
    dynamic = (((orders + u * sine) ** 2 - u**2) ** -0.5 - 1 / abs(orders)).sum(axis=1) / 2
    reactance = (
        u[:, 0] * np.cos(np.radians(theta)) * (dynamic - np.log(np.sin(np.pi * width_mm / 20)))
    )
    reflection = -1 / (1 + 2j * reactance)
    wires, slits = drawn(bar(width_mm, 10)), drawn(CELL - bar(width_mm, 10))
    np.testing.assert_allclose(s_of(wires, setup)[:, 0, 0], reflection, atol=2e-3)
    np.testing.assert_allclose(s_of(slits, setup)[:, 3, 2], -reflection, atol=2e-3)


def test_a_copper_grid_of_a_400th_of_the_period_is_converged_and_small():
    glass = Stack((Layer(6.3, 0.02, 4e-3),)).with_sheet(Sheet(Metal.parse("copper:5um")))
    design = (drawn(bar(0.025, 10) | bar(10, 0.025)),)
    setup = Setup(glass, PERIOD_M, np.linspace(1e9, 6e9, 101), accuracy="fine")
    assert solve_designs([design], setup).refinement_change[0] < 2e-3
    assert demand_of([design], setup).bytes < 50e6


@pytest.mark.parametrize(
    "sheet",
    [Sheet(), Sheet(resistance_ohm=30), Sheet(Metal.parse("copper:35um")), Sheet(etch_m=7e-5)],
    ids=str,
)
def test_a_drawing_agrees_with_a_fine_even_mesh(sheet, incidence):
    tee = np.zeros((10, 10), np.uint8)
    tee[1:3, 1:9] = tee[3:8, 4:6] = 1
    setup = Setup(Stack((BOARD,)).with_sheet(sheet), PERIOD_M, BAND[::2], incidence)
    even = solve_setup(np.kron(tee, np.ones((8, 8)))[None], setup).s[0]
    np.testing.assert_allclose(s_of(Raster(tee).merged(), setup), even, atol=0.01)


@pytest.mark.parametrize("metal", ["pec", "copper:35um"])
@pytest.mark.parametrize("angle", [NORMAL, Incidence(30, 40)], ids=str)
def test_apertures_and_currents_give_the_same_filter(monkeypatch, metal, angle):
    sheet, slot = Sheet(Metal.parse(metal)), drawn(CELL - bar(7, 0.6))
    # The spacer is half a wavelength at the last frequency.
    band = np.append(np.linspace(8e9, 18e9, 21), C / 16e-3)
    setup = Setup(Stack(items=(sheet, Layer(1, 0, 8e-3), sheet)), PERIOD_M, band, angle)
    results = []
    for ratio in (0, np.inf):
        monkeypatch.setattr(meshing, "_APERTURE_RATIO", ratio)
        assert mesh_design(prepared((slot, slot), setup), setup).mesh.in_apertures == (ratio == 0)
        results.append(solve_designs([(slot, slot)], setup).s[0])
    np.testing.assert_allclose(*results, atol=0.02)
    absorbed = [1 - (abs(s[:10, :, 0]) ** 2).sum(axis=1) for s in results]
    np.testing.assert_allclose(*absorbed, rtol=0.15, atol=1e-5)


def test_an_etch_moves_a_drawings_edges_exactly():
    for etch_mm in (0.04, -0.04):
        stack = SETUP.stack.with_sheet(Sheet(etch_m=etch_mm * 1e-3))
        cross = bar(8, 0.3) | bar(0.3, 8)
        moved = drawn(cross.buffer(-etch_mm, join_style="mitre"))
        etched = s_of(drawn(cross), replace(SETUP, stack=stack))
        np.testing.assert_allclose(etched, s_of(moved), atol=1e-3)
        assert abs(etched - s_of(drawn(cross))).max() > 0.02


def test_an_etched_staircase_lies_between_its_neighbours():
    disc, band = drawn(shapely.Point(5, 5).buffer(4)), [12e9]
    levels = [
        abs(s_of(disc, Setup(Stack().with_sheet(Sheet(etch_m=e)), PERIOD_M, band))[0, 0, 0])
        for e in np.linspace(-2e-4, 2e-4, 7)
    ]
    np.testing.assert_allclose(np.diff(levels), np.diff(levels).mean(), rtol=0.4)


def test_diagonal_strips_approach_weinsteins_series():
    strips = shapely.LineString([(-5, -5), (15, 15)]).buffer(10 / 32**0.5)
    corners = [[(0, 10), (2.5, 10), (0, 7.5)], [(10, 0), (7.5, 0), (10, 2.5)]]
    metal = (strips & CELL) | shapely.MultiPolygon(map(shapely.Polygon, corners))
    # Half a wavelength across the strips, which fill half of their own period.
    setup, across = Setup(Stack(), PERIOD_M, C / PERIOD_M / 2**0.5, Incidence(0, 45)), 0.35980
    exact = across * np.exp(np.radians(-111.088) * 1j)
    coarse, fine = (abs(s_of(drawn(metal, step), setup)[0, 0, 0] - exact) for step in (0.4, 0.2))
    assert fine < 0.6 * coarse < 0.03


def test_a_staircase_keeps_its_own_steps():
    ring = shapely.Point(5, 5).buffer(4) - shapely.Point(5, 5).buffer(3.6)
    raster = drawn(ring, 0.1)
    meshed = mesh_design(prepared((raster,), SETUP), SETUP)
    assert meshed.is_square
    assert len(meshed.metal[0]) < 100
    assert meshed.mesh.rulings[0][0].edge_step == pytest.approx(0.01, rel=0.05)
    assert meshed.fills[0] == pytest.approx(ring.area / 100, rel=0.02)


def test_a_drawing_of_pixels_is_solved_as_those_pixels(symmetric):
    np.testing.assert_array_equal(s_of(Raster(symmetric).merged()), s_of(Raster(symmetric)))


def test_a_large_picture_of_few_edges_is_solved_as_a_drawing():
    picture = np.zeros((800, 800), np.uint8)
    picture[398:402] = picture[:, 398:402] = 1
    expected = s_of(drawn(bar(0.05, 10) | bar(10, 0.05)))
    np.testing.assert_allclose(s_of(Raster(picture)), expected, atol=1e-4)


def test_mirror_planes_are_found_wherever_they_lie():
    cross, tee = drawn(bar(8, 1) | bar(1, 8)), drawn(bar(8, 1, y=8) | bar(1, 7))
    for move in ((0, 0), (0.123, 0.456), (0.5, 0)):
        assert symmetry_of(shifted((cross,), *move), SETUP) == (True, True, True)
        assert symmetry_of(shifted((cross, tee), *move), SETUP) == (True, False, False)
    assert symmetry_of((cross, *shifted((cross,), 0, 0.01)), SETUP) == (True, False, False)
    assert symmetry_of((cross, *shifted((cross,), 0.5, 0.5)), SETUP) == (True, True, True)
    stretched = replace(SETUP, period_y_m=12e-3)
    assert symmetry_of((cross,), stretched) == (True, True, False)
    assert [ports_of([(cross,)], setup) for setup in (SETUP, stretched)] == [2, 4]


def test_a_shift_changes_no_result(incidence):
    tee, setup = drawn(bar(8, 1, y=8) | bar(1, 7)), SETUP.at(incidence)
    np.testing.assert_allclose(
        s_of(*shifted((tee,), 0.31, 0.77), setup), s_of(tee, setup), atol=3e-3
    )


def test_a_triangular_lattice_has_its_own_first_lobe():
    height = 10 * 3**0.5
    pair = drawn(bar(6, 6, 0, 0) | bar(6, 6, 5, height / 2), lattice=(10, height))
    setup = Setup(Stack(), PERIOD_M, 30e9, period_y_m=height * 1e-3)
    onset_hz = 2 / 3**0.5 * C / PERIOD_M
    assert first_lobe_hz((pair,), setup) == pytest.approx(onset_hz)
    assert first_lobe_hz(None, setup) == pytest.approx(C / height * 1e3)
    assert first_lobe_hz((drawn(bar(6, 6), lattice=(10, height)),), setup) < 0.6 * onset_hz
    tilted = setup.at(Incidence(30, 20))
    for each in (setup, tilted):
        band = first_lobe_hz((pair,), each) * np.array([0.99, 1.03])
        kept = (abs(s_of(pair, replace(each, frequency_hz=band))) ** 2).sum(axis=1).min(axis=1)
        assert kept[0] > 0.999 > 0.98 > kept[1]


def test_a_rectangular_lattice_has_an_onset_along_each_axis():
    lattice_m, slab = (10e-3, 8e-3), Layer(4, 0, 5e-3)
    assert grating_lobe_hz(lattice_m, Incidence(30, 90)) == pytest.approx(C / 8e-3 / 1.5)
    assert grating_lobe_hz(lattice_m, Incidence(5, 90)) == pytest.approx(C / 10e-3, rel=0.005)
    assert trapped_order(Stack((slab,)), lattice_m, NORMAL, 40e9) == (
        pytest.approx(C / 20e-3),
        slab,
    )


@pytest.mark.parametrize(
    ("width_mm", "sheet", "message"),
    [
        (0.005, Sheet(), "a line or gap of 5um, and the least on this period is 10um"),
        (0.025, Sheet(Metal.parse("copper:35um")), "a line narrower than 35um.*draw it wider"),
        (0.025, Sheet(etch_m=15e-6), "cuts a line"),
        (9.975, Sheet(etch_m=-11e-6), "takes over 75% of this design's narrowest gap"),
    ],
)
def test_a_line_that_is_too_fine_is_refused(width_mm, sheet, message):
    with pytest.raises(BadInput, match=message):
        s_of(drawn(bar(width_mm, 10)), replace(SETUP, stack=Stack().with_sheet(sheet)))


def test_the_tips_of_a_staircase_are_no_fault():
    diamond = drawn(shapely.Point(5, 5).buffer(4, quad_segs=1), 0.05)
    sheet = Sheet(Metal.parse("copper:105um"), etch_m=6e-5)
    assert design_faults([(diamond,)], replace(SETUP, stack=Stack().with_sheet(sheet))) == [None]


def test_a_drawing_that_is_too_large_is_refused_with_advice_that_applies():
    disc = drawn(shapely.Point(5, 5).buffer(4), 0.012)
    with pytest.raises(BadInput, match=r"Too large.*Use a drawing with fewer edges[^,]*\.$"):
        solve_designs([(disc,)], SETUP)


@pytest.mark.slow
@pytest.mark.parametrize("angle", [NORMAL, Incidence(30, 20)], ids=str)
def test_the_estimate_of_memory_is_an_upper_one(angle):
    ring = drawn(shapely.Point(5, 5).buffer(4) - shapely.Point(5, 5.2).buffer(3.2), 0.4)
    design, stack = (ring, drawn(bar(8, 0.2))), Stack(items=(Sheet(), BOARD, BOARD, Sheet()))
    setup = Setup(stack, PERIOD_M, BAND[2:5], angle)
    tracemalloc.start()
    solve_designs([design], setup)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < demand_of([design], setup).bytes < 6 * peak
