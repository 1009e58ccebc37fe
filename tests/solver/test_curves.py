"""A staircase must act as the smooth contour that it stands for."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from shapely import affinity

from eesgen.cells.outlines import rasterise
from eesgen.records.setup import Setup
from eesgen.records.stack import Layer, Metal, Sheet, Stack
from eesgen.solver.solve import solve_designs

C = 299_792_458.0
BOARD = Stack((Layer(3.55, 0, 0.5e-3),))
CENTRE = shapely.Point(5, 5)
RING = CENTRE.buffer(4.3, 128) - CENTRE.buffer(3.9, 128)


def null_ghz(raster, near_ghz, stack=BOARD, out=1, accuracy="standard"):
    ghz = near_ghz * np.linspace(0.97, 1.03, 301)
    setup = Setup(stack, 10e-3, 1e9 * ghz, accuracy=accuracy)
    return ghz[abs(solve_designs([(raster,)], setup).s[0, :, out, 0]).argmin()]


def turned_strips(width, rise, run, step):
    """A grating of pitch 8 in a cell that it fits, and that cell's side."""
    side = float(8 * np.hypot(rise, run))
    strips = [shapely.box(-30, y - width / 2, 30, y + width / 2) for y in range(-24, 25, 8)]
    turned = affinity.rotate(shapely.union_all(strips), np.arctan2(rise, run), (0, 0), True)
    metal = affinity.translate(turned, side / 2, side / 2) & shapely.box(0, 0, side, side)
    return rasterise(metal, (side, side), step * 1.0001).raster, side


# The nulls are those of benchmarks/ring_solver.py, which solves the true circles.
@pytest.mark.parametrize(("etch_mm", "ghz"), [(0, 9.648), (0.05, 9.487), (-0.04, 9.759)])
def test_a_ring_resonates_where_its_circles_do(etch_mm, ghz):
    raster, stack = (
        rasterise(RING, (10, 10), 0.12).raster,
        BOARD.with_sheet(Sheet(etch_m=etch_mm / 1e3)),
    )
    assert null_ghz(raster, ghz, stack) == pytest.approx(ghz, rel=0.004)


def test_a_staircase_with_no_contour_is_solved_as_steps_and_resonates_lower():
    steps = replace(rasterise(RING, (10, 10), 0.12).raster, contour=None)
    assert null_ghz(steps, 9.648) < 0.995 * 9.648


def test_a_deep_etch_and_fine_accuracy_draw_the_steps_anew():
    wide = rasterise(CENTRE.buffer(4.5, 128) - CENTRE.buffer(3.7, 128), (10, 10), 0.12).raster
    etched = BOARD.with_sheet(Sheet(etch_m=0.2e-3))
    assert null_ghz(wide, 9.648, etched) == pytest.approx(9.648, rel=0.005)
    assert null_ghz(wide, 9.648, etched, accuracy="fine") == pytest.approx(9.648, rel=0.002)


def test_a_ring_slot_is_the_complement_of_its_strip():
    slot, strip = (
        rasterise(m, (10, 10), 0.12).raster for m in (shapely.box(0, 0, 10, 10) - RING, RING)
    )
    stopped = null_ghz(strip, 12.6, Stack())
    assert abs(stopped / 12.6 - 1) < 0.029
    assert null_ghz(slot, 12.6, Stack(), out=0) == pytest.approx(stopped, rel=0.003)


@pytest.mark.parametrize(("rise", "run", "steps", "rows"), [(1, 1, 64, 9), (1, 2, 100, 14)])
def test_slanted_strips_have_their_width_for_current_and_for_charge(rise, run, steps, rows):
    step = 8 * np.hypot(rise, run) / steps
    width = rows * step / np.hypot(rise, run)
    raster, side = turned_strips(width, rise, run, step)
    s = solve_designs([(raster,)], Setup(Stack(), side * 1e-3, 3e8), 4).s[0, 0].astype(complex)
    along, across = 2 / np.array(sorted(np.linalg.eigvals(s[1::2, ::2]), key=abs)) - 2
    # Lamb's grating: X = (P/λ)·ln csc(πw/2P) with E along, and B = 4(P/λ)·ln sec(πw/2P) across.
    wavelengths = 8e-3 * 3e8 / C
    for_current = np.arcsin(np.exp(-(1 / along).imag / wavelengths))
    for_charge = np.arccos(np.exp(-across.imag / wavelengths / 4))
    widths = 16 / np.pi * np.array([for_current, for_charge])
    assert widths == pytest.approx(width, abs=0.035 * step)


@pytest.mark.parametrize(
    "sheet", [Sheet(resistance_ohm=20), Sheet(Metal.parse("copper:18um"))], ids=str
)
def test_slanted_strips_lose_what_straight_ones_do(sheet):
    step = 8 * 2**0.5 / 64
    width = 7 * step / 2**0.5

    def lost(raster, side):
        s = solve_designs([(raster,)], Setup(BOARD.with_sheet(sheet), side * 1e-3, 5e9), 4).s[0, 0]
        return 2 - (abs(s[:, ::2].astype(complex)) ** 2).sum()

    straight = rasterise(shapely.box(0, 0, 8, width), (8, 8), step).raster
    assert lost(*turned_strips(width, 1, 1, step)) == pytest.approx(lost(straight, 8), rel=0.03)
