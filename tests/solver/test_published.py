"""The solver against results from elsewhere.

The cross and the patch are Barlevy and Rahmat-Samii's (1997), as digitised in the documentation
of PSSFSS.jl, to 1 or 2% in frequency and 0.02 in level.

`cells9.npz` and `cells19.npz` hold random cells on the reference stack. Their `s21` is (design,
2, frequency), from a separate program with no edge correction on 16 and 8 steps a pixel: solved
for the current and for the aperture field, which err to opposite sides.
"""

from pathlib import Path

import numpy as np
import pytest

from eesgen.cells.geometry import resolve_corners
from eesgen.records.stack import REFERENCE_PERIOD_M, REFERENCE_STACK, Layer, Stack
from eesgen.solver.solve import solve

BAND = np.linspace(14e9, 29.5e9, 311)


@pytest.mark.parametrize(("permittivity", "resonance_hz"), [(1, 20.65e9), (2, 16.82e9)])
def test_cross_reflects_totally_at_its_published_frequency(s_of, permittivity, resonance_hz):
    distance = abs(np.arange(64) - 31.5)
    arm = (distance < 2)[:, None] & (distance < 22)
    stack = Stack((Layer(permittivity, 0, 3e-3),))
    reflected = abs(s_of(arm | arm.T, stack, BAND[:200], period_m=10e-3)[:, 0, 0])
    assert BAND[reflected.argmax()] == pytest.approx(resonance_hz, rel=0.01)
    assert reflected.max() > 0.999


def test_patch_has_its_published_peaks(s_of):
    patch = np.pad(np.ones((16, 16)), 8)
    metal, ink = (
        abs(s_of(patch, Stack(sheet_resistance_ohm=ohm), BAND, period_m=10e-3)[:, 0, 0])
        for ohm in (0, 100)
    )
    assert BAND[metal.argmax()] == pytest.approx(27.42e9, rel=0.01)
    assert metal.max() > 0.999
    assert ink.max() == pytest.approx(0.275, abs=0.02)


@pytest.mark.parametrize("size", [9, 19])
def test_random_cells_match_a_separate_program(size):
    stored = np.load(Path(__file__).with_name(f"cells{size}.npz"))
    geometry = resolve_corners(stored["patterns"])
    s = solve(geometry, REFERENCE_STACK, REFERENCE_PERIOD_M, stored["frequency_hz"]).s
    assert abs(abs(s[:, :, 1, 0]) - abs(stored["s21"]).mean(axis=1)).mean() < 0.003
    assert np.median(abs(s[:, :, 1, 0] - stored["s21"].mean(axis=1))) < 0.003
