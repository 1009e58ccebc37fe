"""The CUDA path. These skip on a machine without a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import eesgen
from eesgen.experiments.catalogue import training_set
from eesgen.training import loop
from eesgen.training.device import Stepper
from eesgen.training.losses import LOSSES
from eesgen.training.methods import METHODS
from eesgen.training.request import DataOptions
from eesgen.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def weights_after(steps, capture, **settings):
    data = training_set(DataOptions())
    recipe = data.recipe({"steps": steps, "encoder_steps": 10, **settings})
    trainer = Trainer(data.task(recipe), recipe, 1, torch.device("cuda"))
    for penalty in trainer.penalties:
        penalty.prepare(trainer.stored)
    stepper = Stepper(trainer.step, trainer.random, capture)
    stepper.advance(steps)
    return torch.nn.utils.parameters_to_vector(trainer.generator.parameters()), stepper.captured


@pytest.mark.parametrize(
    "settings",
    [{"method": name} for name, row in METHODS.items() if row.capturable]
    + [{"loss": name} for name in LOSSES]
    + [{"preset": "paper", "batch": 64}],
    ids=str,
)
def test_captured_step_trains_as_the_eager_one(settings):
    replayed, captured = weights_after(12, True, **settings)
    assert captured
    # The same kernels run on the same random numbers; a step moves a weight by about 1e-3.
    torch.testing.assert_close(replayed, weights_after(12, False, **settings)[0], rtol=0, atol=2e-5)


def test_training_resumes_and_exports(monkeypatch):
    def stop(done, total, status):
        if done >= 50:
            raise KeyboardInterrupt

    whole = eesgen.train(steps=100, seed=1)
    assert "CUDA graph" in whole.device
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        eesgen.train(steps=100, seed=1, output="run", progress=stop)
    resumed = eesgen.train(output="run", resume=True)
    noise, condition = np.ones((2, 15), np.float32), np.eye(2, dtype=np.float32)
    assert np.allclose(resumed.run(noise, condition), whole.run(noise, condition), atol=1e-4)


def test_a_response_generator_learns_in_a_captured_step():
    settings = {"families": 128, "targets": 1024, "solved_rounds": 4}
    trained = eesgen.train(classes="response", size=9, steps=400, settings=settings, seed=1)
    assert "CUDA graph" in trained.device
    assert trained.metadata.quality["hit rate"] > 0.1 > trained.history[0]["hit rate"]


def test_runs_side_by_side_equal_runs_alone():
    def histories(together):
        methods = ["gan", "vargan", "pacgan"]
        report = eesgen.compare(method=methods, seeds=2, steps=100, seed=1, together=together)
        return [run["history"] for run in report["runs"]]

    assert histories(6) == histories(1)


def test_step_that_cannot_be_captured_still_trains(monkeypatch):
    def waiting(real, fake):
        return -fake.mean() * (fake.isfinite().all().item())

    monkeypatch.setitem(LOSSES, "waiting", replace(LOSSES["standard"], generator=waiting))
    fallen_back, captured = weights_after(12, True, loss="waiting")
    assert not captured
    assert torch.allclose(fallen_back, weights_after(12, False, loss="waiting")[0], atol=2e-5)
    assert weights_after(12, True)[1]


def test_gdpp_trains_uncaptured():
    assert eesgen.train(method="gdpp", steps=10).device.endswith(")")
