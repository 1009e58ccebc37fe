"""Retrains shipped generators: `python models/build.py [NAME]...`, by default all of them."""

import sys
from typing import Any

import numpy as np

import eesgen
from eesgen.files import MODELS

# For benchmarks/proposals.py, which counts no cell that a generator has learnt from.
SOLVED = MODELS.parent / "solved"
# Arguments of `eesgen train`. Each file also records its whole recipe.
GENERATORS: dict[str, dict[str, Any]] = {
    "ees9-conditional": {"size": 9},
    "ees9-unconditional": {"size": 9, "unconditional": True},
    "ees19-conditional": {"size": 19},
    "ees19-unconditional": {"size": 19, "unconditional": True},
    "ees9-categories": {"size": 9, "classes": 8},
    "ees19-categories": {"size": 19, "classes": 8},
    "ees19-response": {
        "size": 19,
        "classes": "response",
        "steps": 14_000,
        "settings": {
            "families": 2048,
            "generator_widths": (384, 384, 384),
            "solved_rounds": 28,
            "targets": 16_384,
        },
    },
    "ees9m-response": {
        "size": 9,
        "symmetry": "mirrors",
        "classes": "response",
        "steps": 6000,
        "settings": {
            "families": 3072,
            "generator_widths": (192, 192, 192),
            "solved_rounds": 12,
            "targets": 24_576,
        },
    },
}

for name in sys.argv[1:] or GENERATORS:
    generator = eesgen.train(**GENERATORS[name], seed=0)
    (MODELS / f"{name}.onnx").write_bytes(generator.content)
    if generator.solved is not None:
        SOLVED.mkdir(exist_ok=True)
        np.save(SOLVED / f"{name}.npy", generator.solved)
    print(name, f"{generator.seconds:.0f} s on {generator.device}", generator.metadata.quality)
