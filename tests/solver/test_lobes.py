import numpy as np
import pytest

from eesgen import Incidence, Setup, Stack
from eesgen.cells.raster import Raster
from eesgen.solver.lobes import lobe_waves
from eesgen.solver.solve import solve_designs

HOOK = np.zeros((32, 32), np.uint8)
HOOK[4:28, 4:12] = HOOK[20:28, 4:24] = 1
PATCH = np.pad(np.ones((20, 20), np.uint8), 6)
LINES = np.array([0, 0.21, 0.263, 0.737, 0.79, 1])
SLOT = np.pad(np.pad([[1]], 1), 1, constant_values=1).astype(np.uint8)


@pytest.mark.parametrize("incidence", [Incidence(), Incidence(35, 20)], ids=str)
@pytest.mark.parametrize(
    ("design", "layers", "period_y_m", "error"),
    [
        ([Raster(HOOK)], ["sheet"], 0, 0.003),
        ([Raster(HOOK), Raster(1 - PATCH)], ["3:1mm", "sheet", "2:2mm", "sheet"], 8e-3, 0.003),
        ([Raster(PATCH)], ["sheet:pec:35um", "3:1mm", "ground"], 0, 0.02),
        ([Raster(1 - SLOT, LINES, LINES)], ["sheet", "3:1mm"], 0, 0.01),
        ([Raster(SLOT, LINES, LINES)], ["sheet", "3:1mm"], 0, 0.02),
    ],
    ids=["hook", "two sheets", "thick metal", "drawn loop", "drawn slot"],
)
def test_with_its_lobes_a_lossless_surface_conserves_the_power_of_any_polarisation(
    design, layers, period_y_m, error, incidence
):
    setup = Setup(Stack.parse(layers), 10e-3, (31e9, 33e9, 34e9), incidence, period_y_m=period_y_m)
    lobes = lobe_waves(tuple(design), setup)
    leaving = np.hstack([solve_designs([tuple(design)], setup, 4).s[0], lobes])[..., ::2]
    assert (abs(lobes) ** 2).sum(axis=1).max() > 0.05
    assert abs(leaving.conj().mT @ leaving - np.eye(2)).max() < error


def test_there_is_no_lobe_below_the_onset():
    setup = Setup(Stack(), 10e-3, (29e9, 31e9))
    assert not lobe_waves((Raster(HOOK),), setup)[0].any()
    assert lobe_waves((Raster(HOOK),), setup.stating(frequency_hz=29e9)).shape == (1, 0, 4)
