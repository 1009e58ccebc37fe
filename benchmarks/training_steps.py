"""Training steps a second, eager and as a CUDA graph: `python benchmarks/training_steps.py`."""

import statistics
import time

from eesgen.experiments.catalogue import training_set
from eesgen.training.device import Stepper, describe, pick_device, tuned_for
from eesgen.training.request import DataOptions
from eesgen.training.trainer import Trainer

CASES = {
    "9×9 default": (9, {}),
    "19×19 default": (19, {}),
    "9×9 --method vargan": (9, {"method": "vargan"}),
    "19×19 --method vargan": (19, {"method": "vargan"}),
    "9×9 --arch ff": (9, {"arch": "ff"}),
    "9×9 --arch conv": (9, {"arch": "conv"}),
    "9×9 --preset paper": (9, {"preset": "paper"}),
}


def steps_a_second(size, settings, device, capture):
    data = training_set(DataOptions(size=size))
    recipe = data.recipe(settings)
    trainer = Trainer(data.task(recipe), recipe, 0, device)
    stepper = Stepper(trainer.step, trainer.random, capture)
    steps = 50 if device.type == "cuda" or data.is_small(recipe) else 2

    def timed():
        start = time.perf_counter()
        stepper.advance(steps)
        trainer.losses.tolist()
        return steps / (time.perf_counter() - start)

    with tuned_for(device, data.is_small(recipe)):
        timed()
        assert stepper.captured == capture
        return statistics.median(timed() for _ in range(5))


if __name__ == "__main__":
    device = pick_device("auto")
    print(describe(device))
    for name, case in CASES.items():
        eager = steps_a_second(*case, device, capture=False)
        line = f"{name:20} eager {eager:8.1f}"
        if device.type == "cuda":
            graph = steps_a_second(*case, device, capture=True)
            line += f"  graph {graph:8.1f}  {graph / eager:.1f}×"
        print(line, flush=True)
