"""Several sheets, films and rectangular lattices."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from eesgen.cells.geometry import resolve_corners
from eesgen.cells.raster import Raster
from eesgen.errors import BadInput
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Film, Incidence, Layer, Metal, Sheet, Stack
from eesgen.solver import two_level
from eesgen.solver.currents import design_currents
from eesgen.solver.faults import design_faults
from eesgen.solver.layers import bare_stack, wavenumber
from eesgen.solver.limits import demand_of
from eesgen.solver.meshing import mesh_design, prepared
from eesgen.solver.solve import ports_of, solve_designs, solve_setup

HERE = Path(__file__).parent
extrapolated = runpy.run_path(HERE.parents[1] / "benchmarks" / "dense_solver.py")["extrapolated"]

PERIOD_M, BAND = 4.5e-3, np.linspace(4e9, 32e9, 8)
BOARD, FOAM = Layer(3.5, 0, 0.2e-3), Layer(1.1, 0, 2e-3)
COPPER = Sheet(Metal.parse("copper:35um"))
STRIPS = np.array([[1, 1, 0, 0]] * 4, np.uint8)


def pixels(*rows):
    return np.array([list(map(int, row)) for row in rows], np.uint8)


# Without a mirror plane or a corner contact, and with metal across the seam.
ELL = pixels("110001", "110001", "010000", "011100", "000000", "000000")
FLAG = pixels("000000", "001110", "001110", "001000", "001000", "000000")


def s_of(masks, items, incidence=NORMAL, band=BAND, ground=False, **settings):
    setup = Setup(Stack(items=items, ground=ground), PERIOD_M, band, incidence, **settings)
    design = tuple(mask if isinstance(mask, Raster) else Raster(mask) for mask in masks)
    return solve_designs([design], setup, 4).s[0]


@pytest.mark.parametrize("sheet", [Sheet(), Sheet(resistance_ohm=20)], ids=str)
def test_two_sheets_merge_into_one(hook, sheet):
    angle, twice = NORMAL, sheet.replace(resistance_ohm=2 * sheet.resistance_ohm)
    # Sheets this close get half the step.
    pair = s_of([hook, hook], (twice, Layer(1, 0, 1e-7), twice, BOARD), angle)
    np.testing.assert_allclose(
        pair, s_of([hook], (sheet, BOARD), angle, accuracy="fine"), atol=2e-3
    )


@pytest.mark.parametrize("angle", [NORMAL, Incidence(20, 35)], ids=str)
def test_a_far_pair_is_the_cascade_of_its_sheets(hook, one_mirror, angle):
    air = Layer(1, 0, 12e-3)
    a, b = s_of([hook], (Sheet(), BOARD, air), angle), s_of([one_mirror], (COPPER, BOARD), angle)
    pair = s_of([hook, one_mirror], (Sheet(), BOARD, air, COPPER, BOARD), angle)
    inside = np.linalg.solve(np.eye(2) - a[:, 1::2, 1::2] @ b[:, ::2, ::2], a[:, 1::2, ::2])
    np.testing.assert_allclose(pair[:, 1::2, ::2], b[:, 1::2, ::2] @ inside, atol=1e-3)
    returned = a[:, ::2, ::2] + a[:, ::2, 1::2] @ b[:, ::2, ::2] @ inside
    np.testing.assert_allclose(pair[:, ::2, ::2], returned, atol=1e-3)


def test_an_empty_sheet_changes_nothing(hook, incidence):
    pair = s_of([0 * hook, hook], (Sheet(), BOARD, Sheet(), FOAM), incidence)
    np.testing.assert_allclose(pair, s_of([hook], (BOARD, Sheet(), FOAM), incidence), atol=5e-4)


def test_a_solid_sheet_is_a_ground_plane(symmetric):
    spacer, angle = Layer(3.5, 0.01, 0.8e-3), Incidence(35)
    pair = s_of([symmetric, symmetric | 1], (COPPER, spacer, Sheet()), angle)
    grounded = s_of([symmetric], (COPPER, spacer), angle, ground=True)
    # A ground plane enters the edge correction, and another sheet doesn't.
    np.testing.assert_allclose(pair[:, ::2, ::2], grounded[:, ::2, ::2], atol=0.01)
    assert abs(pair[:, 1::2, ::2]).max() < 1e-3


@pytest.mark.parametrize("ohm", [3, 377, 5000])
def test_a_film_is_a_solid_resistive_sheet(symmetric, ohm):
    band = np.geomspace(1e9, 40e9, 25)
    film = s_of([symmetric], (Sheet(), BOARD, Film(ohm)), band=band)
    solid = s_of([symmetric, symmetric | 1], (Sheet(), BOARD, Sheet(resistance_ohm=ohm)), band=band)
    np.testing.assert_allclose(film, solid, atol=0.01)
    for place in (0, 7, 16, 22):
        alone = s_of([symmetric], (Sheet(), BOARD, Film(ohm)), band=band[place])
        np.testing.assert_allclose(film[place], alone[0], atol=5e-4)


def test_a_salisbury_screen_absorbs_all_at_a_quarter_wave():
    screen = Stack(
        items=(Film(376.73), Layer(1, 0, 5e-3), Sheet(), Layer(1, 0, 2.5e-3)), ground=True
    )
    s = bare_stack(screen, wavenumber(np.array([299_792_458 / 30e-3])), 0.0).s
    assert abs(s).max() < 1e-5


def test_the_reversed_stack_exchanges_its_ports(hook, one_mirror):
    items, angle = (COPPER, BOARD, Sheet(resistance_ohm=5), FOAM, Film(300)), Incidence(40, 25)
    band = BAND[4::3]
    forwards, backwards = (
        s_of([hook, one_mirror], items, angle, band),
        s_of([one_mirror, hook], items[::-1], angle, band),
    )
    np.testing.assert_allclose(forwards, backwards[:, [1, 0, 3, 2]][..., [1, 0, 3, 2]], atol=5e-4)


@pytest.mark.parametrize("angle", [NORMAL, Incidence(25, 60)], ids=str)
def test_a_cell_doubled_along_x_is_the_same_surface(hook, one_mirror, angle):
    items, band = (COPPER, BOARD, Sheet()), BAND[::3]
    doubled = [Raster(np.tile(mask, (1, 2))) for mask in (hook, one_mirror)]
    setup = Setup(Stack(items=items), 2 * PERIOD_M, band, angle, period_y_m=PERIOD_M)
    s = solve_designs([tuple(doubled)], setup).s[0]
    # The metal's faces share its current as at the first order, which the period sets.
    np.testing.assert_allclose(s, s_of([hook, one_mirror], items, angle, band), atol=2e-3)


@pytest.mark.parametrize("drawn", [False, True])
def test_power_and_reciprocity(drawn):
    sheets = [Raster(mask).merged() if drawn else mask for mask in (ELL, FLAG, STRIPS)]
    items = (Sheet(Metal(None, 18e-6)), FOAM, Sheet(), BOARD, Sheet(), Layer(4, 0, 1e-4))
    s, back = (s_of(sheets, items, Incidence(30, phi), BAND[3::4]) for phi in (25, 205))
    np.testing.assert_allclose(s.conj().mT @ s - np.eye(4), 0, atol=1e-4)
    np.testing.assert_allclose(s, back.mT, atol=1e-3)
    assert abs(s - s.mT).max() > 0.01


def test_eight_sheets_conserve_power(symmetric):
    s = s_of([symmetric, 1 - symmetric] * 4, (Sheet(), BOARD, Sheet(), FOAM) * 4)
    np.testing.assert_allclose(s.conj().mT @ s - np.eye(4), 0, atol=1e-4)


@pytest.mark.parametrize("drawn", [False, True])
def test_two_gratings_match_edge_singular_bases(drawn):
    rows = np.genfromtxt(HERE / "two_gratings.csv", delimiter=",", names=True, dtype=None)
    cases = rows[["spacing_mm", "shift_mm", "eps_spacer", "theta_deg", "E"]]
    assert len(rows) == 110
    for spacing_mm, shift_mm, permittivity, theta, field in (case := np.unique(cases)).tolist():
        these = rows[
            cases == np.array((spacing_mm, shift_mm, permittivity, theta, field), case.dtype)
        ]
        stack = Stack(items=(Sheet(), Layer(permittivity, 0, spacing_mm * 1e-3), Sheet()))
        design = Raster(STRIPS), Raster(np.roll(STRIPS, round(shift_mm / 2.5), axis=1))
        design = tuple(map(Raster.merged, design)) if drawn else design
        s = solve_designs([design], Setup(stack, 10e-3, these["GHz"] * 1e9, Incidence(theta))).s[0]
        port = 0 if field == "along" else 2
        for out, name in enumerate(("S11", "S21"), port):
            wanted = 10 ** (these[f"{name}_dB"] / 20) * np.exp(
                1j * np.radians(these[f"{name}_deg"])
            )
            np.testing.assert_allclose(s[:, out, port], wanted, atol=0.003)


@pytest.mark.parametrize(
    ("masks", "stack", "period_y_m", "angles"),
    [
        ([ELL, FLAG], Stack(items=(Sheet(), Layer(3.5, 0.02, 0.25e-3), Sheet())), 0, (40, 25)),
        (
            [ELL, FLAG],
            Stack(items=(BOARD, Sheet(), FOAM, Sheet(), BOARD), ground=True),
            3e-3,
            (55, 160),
        ),
        ([1 - ELL, 1 - FLAG], Stack(items=(Sheet(), Layer(2.2, 0, 0.6e-3), Sheet())), 0, (30, -70)),
        (
            [FLAG, ELL, FLAG.T],
            Stack(items=(Film(600), BOARD, Sheet(resistance_ohm=8), FOAM, Sheet(), BOARD, Sheet())),
            6e-3,
            (35, 50),
        ),
    ],
    ids=["close", "grounded and rectangular", "slots", "three and a film"],
)
def test_stacks_match_the_dense_solver(masks, stack, period_y_m, angles):
    setup = Setup(stack, PERIOD_M, 21e9, Incidence(*angles), period_y_m=period_y_m)
    splits = (2, 4, 6) if np.mean(masks) < 0.5 else (2, 3, 4)
    expected = extrapolated(masks, splits, stack, setup.lattice_m, 21e9, setup.incidence)
    assert abs(expected[2:, :2]).max() > 0.02
    even = tuple(map(Raster, masks))
    # A drawing's graded mesh is the finer one at the edges.
    for design, tolerance in ((even, 0.015), (tuple(map(Raster.merged, even)), 0.005)):
        np.testing.assert_allclose(solve_designs([design], setup).s[0, 0], expected, atol=tolerance)


def test_an_oblique_cell_on_a_dielectric_matches_meep():
    """`python benchmarks/solver_meep.py oblique --save FILE` made the table."""
    cell = pixels("000000", "011111", "011111", "011000", "011000", "011100")
    items = (Sheet(), Layer.parse("RO4003C:0.203mm"))
    misses = []
    for ghz, theta, *wanted in np.loadtxt(HERE / "meep_oblique.csv", delimiter=",", skiprows=1):
        s = s_of([cell], items, Incidence(theta, 25), ghz * 1e9)[0]
        misses.append(abs(s[[1, 3, 3, 1], [0, 0, 2, 2]]) - wanted)
    assert np.abs(misses).mean(axis=0).max() < 0.01
    assert np.abs(misses).max() < 0.03


@pytest.mark.parametrize("spacer", [BOARD, FOAM], ids=["close", "far"])
def test_each_sheet_has_its_own_grid(spacer):
    items, band = (Sheet(), spacer, Sheet()), BAND[:4]
    thirds, fifths = np.pad([[1]], 1), np.pad(np.ones((3, 1), int), ((1, 1), (2, 2)))
    own = [np.kron(thirds, np.ones((12, 12), int)), np.kron(fifths, np.ones((8, 8), int))]
    common = [np.kron(thirds, np.ones((20, 20), int)), np.kron(fifths, np.ones((12, 12), int))]
    setup = Setup(Stack(items=items), PERIOD_M, band)
    assert not mesh_design(prepared(tuple(map(Raster, own)), setup), setup).mesh.is_even
    np.testing.assert_allclose(
        s_of(own, items, band=band), s_of(common, items, band=band), atol=2e-3
    )


def test_each_sheet_has_its_own_etch():
    patch, smaller = (
        np.pad(np.ones((side, side), np.uint8), (36 - side) // 2) for side in (24, 22)
    )
    etched = s_of([patch, patch], (Sheet(), FOAM, Sheet(etch_m=PERIOD_M / 36)))
    np.testing.assert_allclose(etched, s_of([patch, smaller], (Sheet(), FOAM, Sheet())), atol=1e-5)


def test_far_sheets_may_each_be_factored_on_two_levels(monkeypatch, symmetric):
    masks, items = (
        [symmetric, symmetric.T[::-1] | np.roll(symmetric, 18, (0, 1))],
        (Sheet(), FOAM, Sheet()),
    )
    whole = s_of(masks, items)
    monkeypatch.setattr(two_level, "_LEAST_UNKNOWNS", 0)
    assert 0 < abs(s_of(masks, items) - whole).max() < 6e-4


def test_one_even_sheet_is_solved_as_an_array_is(symmetric):
    setup = Setup(Stack((BOARD,)), PERIOD_M, BAND)
    expected = solve_setup(symmetric[None], setup).s
    np.testing.assert_array_equal(solve_designs([(Raster(symmetric),)], setup).s, expected)
    moved = [(Raster(np.roll(symmetric, (5, 11), (0, 1))),)]
    assert ports_of(moved, setup) == 2
    assert demand_of(moved, setup) == demand_of([(Raster(symmetric),)], setup)
    np.testing.assert_allclose(solve_designs(moved, setup).s, expected, atol=5e-4)


def test_a_stack_gives_its_resonances_and_its_fine_mesh(symmetric):
    design = (Raster(symmetric), Raster(symmetric))
    stack = Stack(items=(Sheet(), Layer(3.5, 0, 0.3e-3), Sheet()))
    setup = Setup(stack, PERIOD_M, np.linspace(5e9, 50e9, 10))
    found = solve_designs([design], replace(setup, accuracy="fine"), resonances=True)
    assert 0 < found.refinement_change[0] < 0.2
    hertz = found.resonance_hz[0, 0]
    there = solve_designs([design], replace(setup, frequency_hz=hertz, accuracy="fine")).s
    np.testing.assert_allclose(found.resonance_s[0, 0], there[0, 0], atol=5e-3)


@pytest.mark.parametrize("kind", ["pixels", "drawn", "apertures"])
def test_the_sheets_currents_radiate_the_reflected_wave(incidence, kind):
    patch = np.roll(pixels("00000", "01110", "00100", "00100", "00000"), 1, axis=1)
    design = tuple(
        Raster(m if kind != "apertures" else 1 - m) for m in (patch, patch & patch[::-1])
    )
    design = design if kind == "pixels" else tuple(map(Raster.merged, design))
    gap_m, k0 = 1.5e-3, wavenumber(np.array(25e9))
    setup = Setup(Stack(items=(Sheet(), Layer(1, 0, gap_m), Sheet())), PERIOD_M, 25e9, incidence)
    phi, cosine = np.radians(incidence.phi_deg), np.cos(np.radians(incidence.theta_deg))
    mean = 0
    for depth_m, (currents, mesh) in zip((0, gap_m), design_currents(design, setup), strict=True):
        assert not currents[..., mesh.metal == 0].any()
        x, y = ((lines[:-1] + lines[1:] - 1) / 2 * PERIOD_M for lines in mesh.lines)
        path_m = incidence.tilt[0] * x - incidence.tilt[1] * y[:, None] - cosine * depth_m
        mean += (
            np.diff(mesh.lines[1])
            @ (currents[0] * np.exp(1j * k0 * path_m))
            @ np.diff(mesh.lines[0])
        )
    s = solve_designs([design], setup, 4).s[0, 0]
    tolerance = {"pixels": 2e-3, "drawn": 0.02, "apertures": 0.1}[kind]
    te, tm = mean @ [-np.sin(phi), np.cos(phi)], mean @ [np.cos(phi), np.sin(phi)]
    np.testing.assert_allclose([-te / cosine / 2, -tm / 2], s[::2, ::2], atol=tolerance)


def test_what_a_stack_cannot_take_is_refused(symmetric):
    one, pair = Raster(symmetric), Setup(Stack(items=(Sheet(), BOARD, Sheet())), PERIOD_M, BAND)
    with pytest.raises(BadInput, match="2 patterned sheets, and a design has 3"):
        solve_designs([(one,) * 3], pair)
    with pytest.raises(BadInput, match="An array is one sheet"):
        solve_setup(symmetric[None], pair)
    # Each sheet would fit in the glue alone.
    glued = Stack(items=(BOARD, COPPER, Layer(2, 0, 60e-6), COPPER, BOARD))
    with pytest.raises(BadInput, match="70um doesn't fit in the layer"):
        solve_designs([(one, one)], replace(pair, stack=glued))
    cut = replace(pair, stack=Stack(items=(Sheet(), BOARD, Sheet(etch_m=0.3e-3))))
    assert design_faults([(one, one)], cut)[0].startswith("Sheet 2: An etch of")
    noise = np.random.default_rng(0).integers(0, 2, (1, 64, 64), np.uint8)
    with pytest.raises(BadInput, match=r"Too large.*more space between the closest sheets"):
        demand_of([(Raster(resolve_corners(noise)[0]),) * 2], pair)
