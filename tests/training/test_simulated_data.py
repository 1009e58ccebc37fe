import pytest

import eesgen
from eesgen.cells.space import CellSpace
from eesgen.records.categories import CATEGORY_NAMES
from eesgen.records.curve_table import REFERENCE_HZ
from eesgen.sampling.reference import shipped_curves
from eesgen.surrogate.circuit import gammas_of, resample
from eesgen.surrogate.gamma_condition import TARGET_HZ
from eesgen.training.solved_cells import simulated_gammas

SMALL = {"batch": 64, "generator_widths": (64, 64), "critic_widths": (8,)}
OWN_STACK = {"period": "9mm", "substrate": "RO3003:0.5mm"}


@pytest.fixture(scope="module")
def simulated():
    cells = eesgen.sample(size=9, model="uniform", n=300, seed=0)
    return eesgen.simulate(cells, **OWN_STACK, freq="5-20GHz", points=41, workers=1)


def test_own_curves_are_carried_to_the_reference_stack(simulated):
    codes, gammas = simulated_gammas([simulated], CellSpace.octant(9))
    expected = resample(gammas_of(shipped_curves(9)[codes]), REFERENCE_HZ, TARGET_HZ)
    known = gammas.any(axis=1)
    # Twice the period, on much the same permittivity, stands for twice the frequency.
    assert TARGET_HZ[known][[0, -1]] == pytest.approx([10e9, 40e9], abs=1.5e9)
    assert abs(gammas - expected)[known].mean() < 0.05


@pytest.mark.slow
def test_a_response_generator_learns_own_curves_and_serves_design(simulated, monkeypatch):
    generator = eesgen.train(
        classes="response", data=simulated, steps=400, settings=SMALL, seed=0, output="own"
    )
    # An untrained generator's cells are 1.4 away from the target.
    assert generator.metadata.quality["response error"] < 0.8
    request = {"stopbands": "14GHz:10dB", **OWN_STACK, "n": 1, "budget": 16, "workers": 1}
    request |= {"process": "ideal", "max_theta": 0}
    # Simplifying a finalist would hide where it came from.
    monkeypatch.setattr(
        "eesgen.search.finalists.simplified", lambda goal, trial, *_: trial.candidate
    )
    batch = eesgen.design(**request, model="own/generator.onnx", seed=0)
    assert batch.attributes["model_sha256"] == generator.sha256
    assert not set(batch.codes) & set(simulated.codes)
    assert not batch.column("source").any()


@pytest.mark.slow
def test_categories_of_a_whole_space_are_learnt():
    generator = eesgen.train(size=5, classes=8, steps=200, settings=SMALL, seed=0, output="five")
    assert set(generator.metadata.classes) < set(CATEGORY_NAMES)
    assert generator.metadata.quality["accuracy"] > 0.9
    batch = eesgen.sample(model="five/generator.onnx", cell_class="band-stop", n=2, seed=0)
    assert batch.cells.categories.texts() == ["band-stop"] * 2


def test_refusals(refused, simulated):
    assert "--data" in refused("train --classes 8 --size 13")
    assert "--data" in refused("train --classes response --size 7 --arch compact")
    assert "--unconditional" in refused("train --classes 8 --unconditional")
    eesgen.sample(n=20, output="bare.h5")
    assert "eesgen simulate" in refused("train --classes response --data bare.h5")
    tilted = eesgen.simulate(simulated[:16], theta=30, points=3, workers=1)
    with pytest.raises(eesgen.BadInput, match="--theta 0"):
        eesgen.train(classes="response", data=tilted)
