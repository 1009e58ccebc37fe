"""The fast sweep against dense solves, and the entry point's promises."""

from types import SimpleNamespace

import numpy as np
import pytest

from eesgen.cells.geometry import resolve_corners
from eesgen.cells.space import CellSpace
from eesgen.errors import BadInput, Unmet
from eesgen.records.response import FREE_SPACE_OHM
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, REFERENCE_STACK, Incidence, Layer, Stack
from eesgen.solver import sweep, two_level
from eesgen.solver.basis import Basis
from eesgen.solver.layers import sheet_impedances
from eesgen.solver.limits import plain_demand
from eesgen.solver.meshing import mesh_pixels
from eesgen.solver.problem import Problem
from eesgen.solver.raster import has_coarse_grid
from eesgen.solver.solution import Solution
from eesgen.solver.solve import solve

BAND = np.linspace(1e9, 50e9, 197)


def dense(geometry, stack, frequency_hz, incidence):
    """Every rooftop, the exact kernel at each frequency, and no symmetry or interpolation."""
    metal, steps = geometry[::-1].astype(bool), len(geometry)
    setup = Setup(stack, 4.5e-3, frequency_hz, incidence)
    problem = Problem(setup, mesh_pixels(metal, 1, setup).mesh)
    component, row, column = np.nonzero([metal & np.roll(metal, 1, axis) for axis in (1, 0)])
    # Positions in half steps.
    x, y = 2 * column + component, 2 * row + 1 - component
    orders = np.arange(-steps // 2, steps // 2 + 1)
    phases = np.exp(-1j * np.pi / steps * np.outer(np.arange(2 * steps), orders)) / steps
    phases[:, [0, -1]] /= 2
    incident = (component[:, None] == [0, 1]) / steps
    admittances = []
    green = problem.green
    factors = green.factors(0, 0, orders, orders[:, None])[:, None, :, None]
    is_incident = np.hypot(orders, orders[:, None]) == 0
    for k0 in problem.k0:
        aliases = green.aliases(orders, orders, k0, is_incident)
        impedances = sheet_impedances(stack, np.array(1j * k0), aliases.squared)
        spectrum = aliases.fold(impedances * factors)
        zero = np.zeros(1, int)
        spectrum[..., steps // 2, steps // 2] += green.principal(np.array([k0]), zero, zero)[0, 0]
        spectrum += stack.sheet_resistance_ohm / FREE_SPACE_OHM * green.overlap(0, orders, orders)
        kernel = phases @ spectrum @ phases.T
        matrix = kernel[component[:, None], component, y[:, None] - y, x[:, None] - x]
        admittances.append(incident.T @ np.linalg.solve(matrix, incident))
    return problem.ports.scattering(np.array(admittances), [metal.mean()])


@pytest.mark.parametrize(
    ("cell", "stack", "angles"),
    [
        ("symmetric", REFERENCE_STACK, (0, 0)),
        ("symmetric", REFERENCE_STACK, (30, 0)),
        ("symmetric", Stack(REFERENCE_STACK.substrate, ground=True), (45, 45)),
        ("symmetric", Stack((Layer(6.3, 0.02, 4e-3),), sheet_resistance_ohm=3), (0, 0)),
        ("one_mirror", REFERENCE_STACK, (0, 0)),
        ("one_mirror", REFERENCE_STACK, (30, 45)),
        ("hook", Stack(), (0, 0)),
        ("hook", REFERENCE_STACK, (60, 200)),
    ],
    ids=str,
)
def test_sweep_matches_dense_solves(request, cell, stack, angles):
    geometry, incidence = request.getfixturevalue(cell), Incidence(*angles)
    setup = Setup(stack, 4.5e-3, BAND, incidence)
    design = mesh_pixels(geometry == 1, 1, setup)
    s = Solution(Problem(setup, design.mesh), design).s
    sharpest = abs(np.diff(s, 2, axis=0)).max(axis=(1, 2)).argmax() + 1
    checked = [1, 50, 140, sharpest]
    np.testing.assert_allclose(
        s[checked], dense(geometry, stack, BAND[checked], incidence), atol=3e-4
    )


@pytest.fixture
def basis_sizes(monkeypatch):
    """Of each basis, at its last use."""
    sizes, enrich = {}, Basis.enrich

    def recording(basis, *arguments):
        enrich(basis, *arguments)
        sizes[basis] = len(basis)

    monkeypatch.setattr(Basis, "enrich", recording)
    return sizes


@pytest.mark.parametrize("angles", [(0, 0), (30, 0), (30, 90)], ids=str)
def test_a_mirror_plane_never_costs_basis_vectors(s_of, one_mirror, basis_sizes, angles):
    # A preconditioner that can't tell loops from charges needs several times as many.
    s_of(one_mirror, REFERENCE_STACK, BAND, Incidence(*angles))
    with_mirror = max(basis_sizes.values())
    basis_sizes.clear()
    s_of(np.roll(one_mirror, 3, axis=1), REFERENCE_STACK, BAND, Incidence(*angles))
    assert with_mirror <= 1.1 * max(basis_sizes.values())


@pytest.mark.parametrize(
    ("cell", "split", "stack", "angles"),
    [
        ("symmetric", 2, REFERENCE_STACK, (0, 0)),
        ("symmetric", 1, Stack(REFERENCE_STACK.substrate, ground=True), (40, 30)),
        ("one_mirror", 1, Stack(REFERENCE_STACK.substrate, sheet_resistance_ohm=30), (30, 0)),
        ("hook", 1, Stack(), (0, 0)),
        ("hook", 1, REFERENCE_STACK, (30, 200)),
        # A thin, dense film changes the impedance of short waves the most.
        ("symmetric", 2, Stack((Layer(50, 0, 9e-6),)), (0, 0)),
        ("chequer", 1, REFERENCE_STACK, (0, 0)),
    ],
    ids=str,
)
def test_factoring_only_the_coarser_mesh_gives_the_same_result(
    request, monkeypatch, s_of, basis_sizes, cell, split, stack, angles
):
    geometry = request.getfixturevalue(cell).repeat(split, 0).repeat(split, 1)
    whole = s_of(geometry, stack, BAND, Incidence(*angles))
    vectors = max(basis_sizes.values())
    monkeypatch.setattr(two_level, "_LEAST_UNKNOWNS", 0)
    two_levels = s_of(geometry, stack, BAND, Incidence(*angles))
    # Twice the error of one sweep.
    assert 0 < abs(two_levels - whole).max() < 6e-4
    assert max(basis_sizes.values()) < 2 * vectors + 4


def test_the_coarse_grid_is_used_only_if_it_keeps_every_path():
    chequer = (np.indices((1, 4, 4)).sum(axis=0) % 2).astype(np.uint8)
    opened, joined = (resolve_corners(chequer, rule).view(bool) for rule in ("open", "joined"))
    assert has_coarse_grid(np.vstack([opened, joined])).tolist() == [True, False]
    assert has_coarse_grid(joined.repeat(2, 1).repeat(2, 2)).all()


def test_sweep_misses_no_sharp_resonance_of_lossless_cells(monkeypatch):
    codes = np.random.default_rng(4).integers(0, 2**55, 8, np.uint64)
    geometry, stack = (
        resolve_corners(CellSpace.octant(19).decode(codes)),
        Stack((Layer(10.2, 0, 0.2e-3),)),
    )
    band = np.linspace(1e9, 50e9, 2001)
    s = solve(geometry, stack, 4.5e-3, band).s
    assert abs(np.diff(s, axis=1)).max() > 0.5
    monkeypatch.setattr(sweep, "TOLERANCE", sweep.TOLERANCE / 100)
    np.testing.assert_allclose(s, solve(geometry, stack, 4.5e-3, band).s, atol=2e-3)


@pytest.mark.parametrize("theta", [0, 40])
def test_a_band_of_four_decades_in_any_order_equals_single_frequencies(s_of, symmetric, theta):
    band = np.array([50e9, 7e6, 1e9, 3e7, 1e9, 6e8, 20e9])
    singles = [s_of(symmetric, REFERENCE_STACK, f, Incidence(theta))[0] for f in band]
    np.testing.assert_allclose(
        s_of(symmetric, REFERENCE_STACK, band, Incidence(theta)), singles, atol=5e-4
    )


def test_a_design_does_not_depend_on_its_batch(symmetric):
    # The joined corners of the second get a finer mesh.
    joined = resolve_corners(np.eye(9, dtype=np.uint8) | np.eye(9, dtype=np.uint8)[::-1], "joined")
    cells = np.stack([1 - symmetric, joined, symmetric])
    alone = [solve(cell[None], REFERENCE_STACK, 4.5e-3, BAND).s[0] for cell in cells]
    np.testing.assert_array_equal(solve(cells, REFERENCE_STACK, 4.5e-3, BAND).s, alone)


@pytest.mark.parametrize("theta", [0, 40])
def test_a_speck_with_fewer_unknowns_than_a_basis_is_solved(s_of, theta):
    speck = np.pad(np.ones((2, 2), np.uint8), 15)
    band, incidence = BAND[::49], Incidence(theta)
    expected = dense(speck, REFERENCE_STACK, band, incidence)
    np.testing.assert_allclose(s_of(speck, REFERENCE_STACK, band, incidence), expected, atol=1e-6)


def test_two_ports_only_where_tm_is_the_same(symmetric, hook):
    def ports(geometry, incidence=NORMAL):
        return solve(geometry[None], Stack(), 4.5e-3, 1e10, incidence).s.shape[-1]

    stretched = symmetric.copy()
    stretched[[0, -1]] = 1 - stretched[[0, -1]]
    assert [ports(symmetric), ports(symmetric, Incidence(1)), ports(hook)] == [2, 4, 4]
    assert ports(stretched) == 4


def test_fine_accuracy_halves_the_step(symmetric):
    fine = solve(symmetric[None], REFERENCE_STACK, 4.5e-3, BAND, accuracy="fine")
    doubled = symmetric.repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(fine.s, solve(doubled[None], REFERENCE_STACK, 4.5e-3, BAND).s)
    standard = solve(symmetric[None], REFERENCE_STACK, 4.5e-3, BAND)
    assert standard.refinement_change is None
    assert fine.refinement_change[0] == abs(fine.s - standard.s).max() > 0


@pytest.mark.parametrize(
    ("pixels", "mirrored", "corners"),
    [(64, False, "open"), (128, True, "open"), (32, False, "joined"), (64, True, "joined")],
)
def test_the_promised_sizes_are_within_the_limits(pixels, mirrored, corners):
    pattern = np.ones((1, pixels, pixels), np.uint8)
    pattern[0, [1, 2], [2, 3]] = 0
    if mirrored:
        pattern &= pattern[:, ::-1]
        pattern &= pattern[:, :, ::-1]
    geometry = resolve_corners(pattern, corners).view(bool)
    demand = plain_demand(geometry, Setup(REFERENCE_STACK, 4.5e-3, BAND))
    # Mirror planes make two sets of equations, whose factors are both kept.
    assert 4e9 < demand.bytes < (11e9 if mirrored else 8e9)


def test_a_problem_that_outgrows_the_free_memory_is_refused(monkeypatch, symmetric):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(BadInput, match=r"needs about \d\.\d GB.*0\.1 GB are free"):
        solve(np.ones((1, 400, 400)), Stack(), 4.5e-3, BAND)
    assert np.isfinite(solve(symmetric[None], Stack(), 4.5e-3, BAND).s).all()


@pytest.mark.parametrize("fault", ["singular", "nan"])
def test_a_numerical_failure_is_unmet(monkeypatch, symmetric, fault):
    def broken(matrices, right):
        if fault == "singular":
            raise np.linalg.LinAlgError("Singular matrix")
        return np.full((*matrices.shape[:-1], right.shape[-1]), np.nan)

    monkeypatch.setattr(np.linalg, "solve", broken)
    with pytest.raises(Unmet, match="solver failed on this design"):
        solve(symmetric[None], REFERENCE_STACK, 4.5e-3, BAND)
