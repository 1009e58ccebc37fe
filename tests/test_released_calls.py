"""The calls below `eesgen` itself that the manuals of releases 0.2 and 0.3 show."""

import numpy as np

from eesgen.cells.geometry import resolve_corners
from eesgen.cells.raster import Raster
from eesgen.records.categories import CATEGORY_NAMES, categorise
from eesgen.records.setup import Setup
from eesgen.records.stack import Incidence, Layer, Metal, Sheet, Stack
from eesgen.sampling.reference import shipped_curves
from eesgen.solver.currents import design_currents, surface_currents
from eesgen.solver.solve import solve, solve_designs, solve_setup

PATCH = resolve_corners(np.pad(np.ones((1, 4, 4), np.uint8), ((0, 0), (2, 2), (2, 2))))
STACK = Stack(substrate=(Layer.parse("RO4003C:0.203mm"),))


def test_categories():
    curves = shipped_curves(9)
    assert (curves.codes.shape, curves.s21.shape) == ((32768,), (32768, 99))
    assert CATEGORY_NAMES[categorise(curves)[0]] == "low-pass"


def test_one_sheet():
    response = solve(PATCH, STACK, 4.5e-3, [24e9, 28e9], Incidence(theta_deg=30))
    assert response.s.shape == (1, 2, 4, 4)
    copper = STACK.with_sheet(Sheet(Metal.parse("copper:18um"), etch_m=10e-6))
    setup = Setup(copper, 4.5e-3, np.linspace(40e9, 60e9, 3))
    assert solve_setup(PATCH, setup, resonances=True).resonance_hz.shape == (1, 8)
    assert surface_currents(PATCH[0], setup).shape == (3, 2, 2, 32, 32)


def test_two_sheets():
    lines = np.array([0, 0.495, 0.505, 1])
    design = Raster(PATCH[0]), Raster(np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]]), lines, lines)
    pair = Stack(items=(Sheet(), Layer.parse("RO4003C:0.508mm"), Sheet()))
    setup = Setup(pair, 4.5e-3, [24e9, 28e9], period_y_m=5e-3)
    assert solve_designs([design], setup).s.shape == (1, 2, 4, 4)
    currents, mesh = design_currents(design, setup)[1]
    assert currents.shape[-2:] == tuple(len(along) - 1 for along in mesh.lines[::-1])
