"""A response generator that learns from its own solved cells."""

import numpy as np
import pytest

import eesgen
from eesgen.batches.batch import Source
from eesgen.training import loop

OWN_STACK = {"period": "9mm", "substrate": "RO3003:0.5mm"}
SMALL = {"families": 64, "targets": 512, "solved_rounds": 3, "generator_widths": (64, 64)}
RUN = {"classes": "response", "size": 7, "symmetry": "mirrors", "freq": "10-25GHz", **OWN_STACK}
RUN |= {"steps": 200, "settings": SMALL, "seed": 0, "workers": 1}


@pytest.fixture(scope="module", autouse=True)
def short_exam():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("eesgen.training.response_task._HOSTS", 8)
        patch.setattr("eesgen.training.response_task._RANDOM_HITS", 30)
        yield


@pytest.fixture(scope="module")
def trained(short_exam):
    return eesgen.train(**RUN)


@pytest.mark.slow
def test_it_learns_to_meet_targets_that_few_random_cells_meet(trained):
    assert trained.history[0]["hit rate"] < 0.05
    assert trained.metadata.quality["hit rate"] > 0.15
    assert trained.metadata.quality["hit rate when solved"] > 0.1
    assert 500 < len(trained.solved) <= 3 * 64 * 16


@pytest.mark.slow
def test_it_proposes_cells_for_design(trained, monkeypatch):
    # With no other cells to choose from.
    monkeypatch.setattr("eesgen.synthesis.pool._MOST_DRAWS", 0)
    spec = {"stopbands": "20GHz:10dB:TE", "passbands": "20GHz:3dB:TM", "max_theta": 0}
    batch = eesgen.design(**spec, **OWN_STACK, model=trained, process="ideal", seed=0, workers=1)
    assert batch.attributes["model_sha256"] == trained.sha256
    assert batch.size == 7
    assert batch.column("source")[0] in (Source.GENERATOR, Source.SEARCH)


@pytest.mark.slow
def test_a_resumed_run_gives_the_same_generator(trained, monkeypatch):
    def stop(done, total, status):
        if done >= 80:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        eesgen.train(**RUN, output="run", progress=stop)
    with pytest.raises(eesgen.BadInput, match="other settings"):
        eesgen.train(output="run", resume=True, period="8mm")
    resumed = eesgen.train(output="run", resume=True, workers=1)
    assert resumed.content == trained.content
    assert np.array_equal(resumed.solved, trained.solved)


@pytest.mark.slow
def test_init_keeps_the_families(trained):
    settings = {"targets": 64, "solved_rounds": 1, "rate": 0}
    again = eesgen.train(**RUN | {"steps": 1, "settings": settings}, init=trained)
    assert again.metadata.quality == trained.metadata.quality


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("--classes response --symmetry none", "square or mirrors"),
        ("--classes response --size 8", "odd"),
        ("--classes response --substrate FR4:1mm", "--freq"),
        ("--classes response --period 4x5mm", "one --period"),
        ("--classes response --period 4mm --freq 1-2MHz", "units"),
        ("--classes response --set solved_rounds=0", "solved_rounds"),
        ("--classes response --arch families --data 9:0x1a2b", "no --data"),
        ("--period 4mm", "--classes response"),
        ("--data ring --freq 1-2GHz", "stack"),
    ],
)
def test_refusals(refused, words, cure):
    assert cure in refused(f"train {words}")
