"""Each way of saving work gives the result of the plain way."""

from dataclasses import replace

import numpy as np
import pytest

from eesgen.cells.geometry import resolve_corners
from eesgen.cells.raster import Raster
from eesgen.errors import BadInput
from eesgen.records.setup import Setup
from eesgen.records.stack import REFERENCE_STACK, Incidence, Stack
from eesgen.solver import problem, sweep, two_level
from eesgen.solver.basis import Basis
from eesgen.solver.nearby import solve_nearby
from eesgen.solver.raster import has_pixel_grid
from eesgen.solver.solve import solve_designs

BAND = np.linspace(6e9, 16e9, 12)
WALL = ["sheet:copper:18um", "RO4003C:0.203mm", "foam:3mm", "sheet:copper:18um", "RO4003C:0.203mm"]
RING = np.pad(np.pad(np.zeros((4, 4), np.uint8), 1, constant_values=1), 1)
LINES = np.array([0, 0.06, 0.13, 0.87, 0.94, 1])
SLOT = Raster(1 - RING[[0, 1, 2, 6, 7]][:, [0, 1, 2, 6, 7]], LINES, LINES)
DESIGNS = {
    "pixels": (Raster(RING), Raster(1 - RING)),
    "apertures": (SLOT, SLOT),
    "mixed": (replace(SLOT, metal=1 - SLOT.metal), Raster(RING)),
}


def s_of(design, incidence, items=WALL, **options):
    setup = Setup(Stack.parse(items), 8e-3, BAND, incidence)
    return solve_designs([design], setup, **options).s[0]


@pytest.mark.parametrize("name", DESIGNS)
def test_the_diagonal_mirror_changes_nothing(name):
    # The next diagonal is the same by symmetry, and is solved whole.
    halved, whole = (s_of(DESIGNS[name], Incidence(40, phi)) for phi in (45, 135))
    np.testing.assert_allclose(halved, whole, atol=1e-4)
    assert abs(halved[:, :2, 2:]).max() < 1e-7 < abs(halved[:, 0, 0] - halved[:, 2, 2]).min()


def test_sheets_with_vectors_of_their_own_give_the_coupled_result(monkeypatch):
    items = ["sheet", "RO4003C:0.6mm", "sheet", "RO4003C:0.6mm", "sheet"]
    design = (*DESIGNS["pixels"], Raster(np.roll(RING, 1, axis=1)))
    coupled = s_of(design, Incidence(), items)
    monkeypatch.setattr(problem, "_FEW_UNKNOWNS", 0)
    assert 0 < abs(s_of(design, Incidence(), items) - coupled).max() < 1e-4


def test_slack_costs_its_square():
    exact = s_of(DESIGNS["pixels"], Incidence(40), slack=0.1)
    tight, loose = (
        abs(s_of(DESIGNS["pixels"], Incidence(40), slack=slack) - exact).max() for slack in (1, 10)
    )
    assert tight < 5e-5 < loose < 5e-3
    with pytest.raises(BadInput, match="slack"):
        s_of(DESIGNS["pixels"], Incidence(), slack=0)


def test_a_sweep_ends_even_if_no_single_direction_of_a_residual_is_strong(monkeypatch):
    expected, enrich, rounds = s_of(DESIGNS["pixels"], Incidence()), Basis.enrich, iter(range(200))

    def choosy(basis, residuals, least_norm):
        next(rounds)
        enrich(basis, residuals, least_norm / sweep.TOLERANCE)

    monkeypatch.setattr(Basis, "enrich", choosy)
    np.testing.assert_allclose(s_of(DESIGNS["pixels"], Incidence()), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["pixels", "apertures"])
@pytest.mark.parametrize("phi", [0, 45])
def test_the_currents_at_hand_give_the_change_on_a_nearby_stack(name, phi):
    stack = Stack.parse(WALL)
    setup = Setup(stack, 8e-3, BAND[::-1], Incidence(40, phi))
    others = [
        stack.with_layers(lambda layer: layer.replace(thickness_m=1.03 * layer.thickness_m)),
        stack.with_sheets(lambda sheet: sheet.replace(etch_m=10e-6)),
    ]
    found = solve_nearby(DESIGNS[name], setup, others)
    nominal, *exact = (
        solve_designs([DESIGNS[name]], replace(setup, stack=each)).s[0] for each in (stack, *others)
    )
    np.testing.assert_array_equal(found[0], nominal)
    for ours, theirs in zip(found[1:], exact, strict=True):
        assert abs(ours - theirs).max() < 0.1 * abs(theirs - nominal).max()


def test_the_grid_of_pixels_is_used_only_if_it_keeps_every_path(hook):
    chequer = (np.indices((4, 4)).sum(axis=0) % 2).astype(np.uint8)
    assert has_pixel_grid(hook == 1) and has_pixel_grid(resolve_corners(chequer) == 1)
    assert not has_pixel_grid(resolve_corners(chequer, "joined") == 1)
    assert not has_pixel_grid(np.roll(hook, 1, axis=0) == 1)


@pytest.mark.parametrize("angles", [(0, 0), (40, 45)], ids=str)
def test_factoring_only_the_grid_of_pixels_gives_the_same_result(monkeypatch, angles):
    pixels = np.random.default_rng(5).integers(0, 2, (5, 5), np.uint8)
    pixels = np.pad(pixels & pixels.T | np.eye(5, dtype=np.uint8), (0, 5), "symmetric")
    design = (Raster(resolve_corners(pixels)),)
    setup = Setup(REFERENCE_STACK, 4.5e-3, np.linspace(1e9, 50e9, 50), Incidence(*angles))
    whole = solve_designs([design], setup).s
    monkeypatch.setattr(two_level, "_LEAST_UNKNOWNS", 0)
    monkeypatch.delitem(two_level._PROFILES, 2)
    assert 0 < abs(solve_designs([design], setup).s - whole).max() < 3e-4


def test_a_grown_etch_on_fine_steps_can_be_factored():
    meander = np.zeros((20, 10), np.uint8)
    meander[7, :3] = meander[7, 7:] = meander[7:13, [2, 7]] = meander[12, 2:8] = 1
    stack = Stack.parse(["sheet:copper:18um", "polyimide:22.5um"])
    grown = stack.with_sheets(lambda sheet: sheet.replace(etch_m=-15e-6))
    setup = Setup(grown, 2.5e-3, [19e9, 23e9], accuracy="fine", period_y_m=5e-3)
    response = solve_designs([(Raster(meander).resolved("open"),)], setup)
    np.testing.assert_allclose(response.s, response.standard_s, atol=0.01)
