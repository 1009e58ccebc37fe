"""The default recipes over three seeds, and the GANs with and without VarNet, on the CPU.

`python benchmarks/generators.py FOLDER [CASE]...` keeps each run in FOLDER, and skips those there.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

import eesgen
from eesgen.cells.classes import CLASS_NAMES, classify_codes
from eesgen.generator.model import load_generator, logits_to_codes

CASES = {
    "9-conditional": {"size": 9},
    "9-unconditional": {"size": 9, "unconditional": True},
    "19-conditional": {"size": 19},
    "9-conditional-vargan": {"size": 9, "method": "vargan"},
    "19-conditional-vargan": {"size": 19, "method": "vargan"},
    "9-conditional-gan": {"size": 9, "method": "gan"},
    "19-conditional-gan": {"size": 19, "method": "gan"},
}
SEEDS = (0, 1, 2)
DRAWS = 20_000


def classifier_accuracy(generator, wanted):
    """How well a fresh network tells raw samples from even draws of the class; 0.5 is chance."""
    space, random = generator.metadata.space, np.random.default_rng(wanted)

    def of_class(codes):
        return codes[classify_codes(codes, space) == wanted]

    if generator.condition_width:
        logits = generator.draw(random, DRAWS, generator.one_hot(np.full(DRAWS, wanted)))
        made = logits_to_codes(logits, generator.metadata)[0]
    else:
        made = of_class(logits_to_codes(generator.draw(random, 5 * DRAWS), generator.metadata)[0])
    real = of_class(space.random(random, 10 * DRAWS))
    pairs = np.stack([made[:DRAWS], real[:DRAWS]], 1).ravel()
    bits, is_real = space.bits(pairs) * np.float32(2) - 1, np.arange(2 * DRAWS) % 2
    cut = len(bits) * 3 // 4
    network = MLPClassifier((128, 128), early_stopping=True, n_iter_no_change=4, random_state=0)
    return network.fit(bits[:cut], is_real[:cut]).score(bits[cut:], is_real[cut:])


def figures_of(run, arguments, seed):
    if not run.exists():
        eesgen.train(**arguments, seed=seed, device="cpu", output=run, force=True)
    generator = load_generator(run / "generator.onnx")
    figures = eesgen.evaluate(generator, seed=100 + seed)["measured"]
    for wanted, name in enumerate(CLASS_NAMES[:2]):
        figures[f"classifier {name}"] = classifier_accuracy(generator, wanted)
    return figures | {"seconds": json.loads((run / "run.json").read_text())["seconds"]}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for case in sys.argv[2:] or CASES:
        runs = [figures_of(folder / f"{case}-{seed}", CASES[case], seed) for seed in SEEDS]
        print(case)
        for name in runs[0]:
            values = [run[name] for run in runs]
            print(f"  {name:18} {np.mean(values):12.4f} ± {np.std(values):.4f}", flush=True)
