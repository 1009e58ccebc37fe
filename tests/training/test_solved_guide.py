import numpy as np
import pytest
import torch

import eesgen
from eesgen.evaluation import protocols
from eesgen.experiments.catalogue import training_set
from eesgen.records.categories import CATEGORY_NAMES
from eesgen.sampling.reference import categories_of
from eesgen.simulation import workers
from eesgen.training import loop
from eesgen.training.request import DataOptions
from eesgen.training.trainer import Trainer

SMALL = {"batch": 16, "generator_widths": (8,), "critic_widths": (8,), "codebook_bits": 0}
ROUNDS = SMALL | {"solved_rounds": 2, "solved_draws": 40}


def test_rounds_add_the_generators_cells_under_their_true_categories():
    data = training_set(DataOptions(classes=8))
    recipe = data.recipe(ROUNDS | {"steps": 40})
    trainer = Trainer(data.task(recipe), recipe, 0, torch.device("cpu"))
    guide, spanning = trainer.penalties[1:]
    solved = [int(guide.solved) for _ in loop.Run(trainer).bursts()]
    assert solved == [0, 0, 40, 80]
    space = trainer.task.metadata.space
    codes = space.key(guide.cells[2**15 :].numpy())
    assert len(np.unique(codes)) > 70
    assert guide.classes[2**15 :].tolist() == categories_of(codes, space).tolist()
    assert trainer.task.metadata.classes == CATEGORY_NAMES
    assert spanning.signs.tolist() == [-1] * 3 + [1] * 5


@pytest.mark.slow
def test_a_resumed_run_keeps_what_it_solved(monkeypatch):
    def stop(done, *_):
        if done >= 30:
            raise KeyboardInterrupt

    def opened(where, most):
        asked.add(where.workers)
        return open_workers(where, most=most)

    asked, open_workers = set(), workers.open_workers
    monkeypatch.setattr(workers, "open_workers", opened)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(protocols, "FINAL_DRAWS", protocols.LIVE_DRAWS)
    request = {"size": 5, "classes": 8, "steps": 40, "settings": ROUNDS, "seed": 0, "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        eesgen.train(**request, output="run", progress=stop)
    resumed = eesgen.train(output="run", resume=True, workers=1)
    assert resumed.history == eesgen.train(**request).history
    # The measurements keep to `workers` too.
    assert asked == {1}
