"""The circuits that steer a synthesis, against the solver and against each other."""

import numpy as np
import pytest

from eesgen.cells.cell import Cell
from eesgen.records.response import FREE_SPACE_OHM
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Incidence, Stack
from eesgen.solver.solve import solve_designs
from eesgen.surrogate.cascade import Cascade
from eesgen.surrogate.modes import modes_of
from eesgen.surrogate.multimode import Surroundings

PERIOD_M = 7e-3
BAND_HZ = tuple(np.linspace(2e9, 24e9, 23).tolist())

LOOP = Cell(("000", "011", "010"), "square", (0.02, 0.05, 0.43), (0.02, 0.05, 0.43))
SLOT = Cell(("111", "100", "101"), "square", (0.06, 0.04, 0.4), (0.06, 0.04, 0.4))
PIXELS = Cell(("00000", "00011", "00001", "01001", "01111"), "square")
BAR = Cell(("000", "010", "011"), "mirrors", (0.05, 0.1, 0.35), (0.2, 0.25, 0.05))
ELL = Cell(("00000", "01000", "01000", "01111", "00000"), "none")


def by_circuit(cells, stack, angle=NORMAL, grown=0.0):
    modes = [
        modes_of(cell, sheet.resistance_ohm / FREE_SPACE_OHM)
        for cell, sheet in zip(cells, stack.sheets, strict=True)
    ]
    moved = [each.moved(each.cell, grown) for each in modes]
    return Surroundings(stack, PERIOD_M, BAND_HZ, (angle,)).response(moved)[0]


def by_solver(cells, stack):
    design = tuple(cell.pattern.resolved("open") for cell in cells)
    return solve_designs([design], Setup(stack, PERIOD_M, BAND_HZ), ports=4).s[0]


def distance(first, second):
    return abs(first - second).max(axis=(-2, -1)).mean()


@pytest.mark.parametrize(
    ("cells", "layers"),
    [
        ([LOOP], ["sheet:copper:18um", "RO4003C:0.203mm"]),
        ([SLOT], ["PET:0.1mm", "sheet", "RT5880:0.254mm"]),
        ([PIXELS], ["sheet", "RO4003C:0.203mm"]),
        ([LOOP], ["sheet:30ohm", "air:4mm", "ground"]),
        ([BAR], ["sheet", "RT5880:1.575mm", "ground"]),
        ([ELL], ["sheet", "RO4003C:0.203mm"]),
        ([LOOP, SLOT], ["sheet", "foam:5mm", "film:900ohm", "foam:1mm", "sheet"]),
        ([LOOP, LOOP], ["sheet", "RT5880:0.5mm", "sheet"]),
    ],
)
def test_the_multimode_circuit_follows_the_solver(cells, layers):
    stack = Stack.parse(layers)
    assert distance(by_circuit(cells, stack), by_solver(cells, stack)) < 0.035


@pytest.mark.parametrize("cell", [LOOP, SLOT, BAR], ids=["loop", "slot", "bar"])
@pytest.mark.parametrize("angle", [Incidence(45, 0), Incidence(40, 30)], ids=str)
def test_the_currents_that_a_tilt_drives_mend_a_steep_angle(cell, angle):
    stack = Stack.parse(["sheet", "RO4003C:0.5mm"])
    exact = solve_designs([(cell.pattern,)], Setup(stack, PERIOD_M, BAND_HZ, (angle,))).s[0]
    around = Surroundings(stack, PERIOD_M, BAND_HZ, (angle,))
    plain, tilted = (around.response([modes_of(cell, tilted=each)])[0] for each in (False, True))
    assert distance(tilted, exact) < min(0.07, distance(plain, exact) / 2)


def test_close_sheets_couple_through_their_near_fields():
    stack = Stack.parse(["sheet", "RT5880:0.3mm", "sheet"])
    around, modes = Surroundings(stack, PERIOD_M, BAND_HZ, (NORMAL,)), modes_of(LOOP)
    alone = [around.shunts(sheet, modes.weights[None], modes.means[None]) for sheet in (0, 1)]
    cascade = Cascade(stack, np.array(BAND_HZ), [NORMAL], "square")
    exact = by_solver([LOOP, LOOP], stack)[:, :2, :1]
    assert distance(cascade.response(alone, stack.sizes[0])[0, 0], exact) > 0.1
    assert distance(by_circuit([LOOP, LOOP], stack)[:, :2, :1], exact) < 0.035


@pytest.mark.parametrize("cell", [SLOT, BAR, ELL], ids=lambda cell: cell.symmetry)
@pytest.mark.parametrize("angle", [Incidence(40, 0), Incidence(40, 90), Incidence(30, 20)], ids=str)
@pytest.mark.parametrize("last", [["film:500ohm"], ["ground"]])
def test_for_distant_sheets_the_two_circuits_agree(cell, angle, last):
    stack = Stack.parse(["FR4:0.4mm", "sheet", "air:14mm", "sheet", "RO4003C:0.8mm", *last])
    around, modes = Surroundings(stack, PERIOD_M, BAND_HZ, (angle,)), modes_of(cell)
    alone = [around.shunts(sheet, modes.weights[None], modes.means[None]) for sheet in (0, 1)]
    cascade = Cascade(stack, np.array(BAND_HZ), [angle], cell.symmetry)
    found = cascade.response(alone, stack.sizes[0])[0, 0]
    assert found[..., ::2] == pytest.approx(around.response([modes] * 2)[0, ..., ::2], abs=1e-4)


@pytest.mark.parametrize("cell", [LOOP, BAR, ELL], ids=lambda cell: cell.symmetry)
def test_a_lossless_stack_keeps_the_power(cell):
    s = by_circuit([cell] * 2, Stack.parse(["sheet", "3:0.7mm", "sheet"]), Incidence(25, 30))
    assert (abs(s) ** 2).sum(axis=1) == pytest.approx(1, abs=1e-6)


def test_moved_currents_give_the_derivative_by_a_width():
    around = Surroundings(Stack.parse(["sheet", "FR4:0.5mm"]), PERIOD_M, BAND_HZ, (NORMAL,))
    widths = (0.02, 0.0505, 0.4295)
    wider, modes = LOOP.replace(widths=widths, heights=widths), modes_of(LOOP)
    before = around.response([modes])
    anew = around.response([modes_of(wider, counts=modes.counts)]) - before
    assert distance(around.response([modes.moved(wider)]) - before, anew) < 0.05 * distance(anew, 0)


def test_an_etch_changes_the_circuit_as_it_does_the_solver():
    stack = Stack.parse(["sheet", "RO4003C:0.203mm"])
    etched = stack.with_sheets(lambda sheet: sheet.replace(etch_m=15e-6))
    exact = by_solver([LOOP], etched) - by_solver([LOOP], stack)
    found = by_circuit([LOOP], stack, grown=-15e-6 / PERIOD_M) - by_circuit([LOOP], stack)
    assert distance(found, exact) < 0.2 * distance(exact, 0)
