"""Path lengths of MMC and classical embeddings: `python benchmarks/embeddings.py PICTURE.png`."""

import sys
from pathlib import Path

import numpy as np

from eesgen.experiments.embeddings import embedding_paths, path_length, plot_paths

STEPS = 5110
SEEDS = (0, 1, 2)

pictured = {}
for name in ("swissroll", "sparse25"):
    runs = [embedding_paths(name, seed, STEPS) for seed in SEEDS]
    pictured[name] = runs[0]
    for method in runs[0]:
        lengths = [path_length(run[method]) for run in runs]
        print(f"{name:10} {method:7} {np.mean(lengths):6.1f} ± {np.std(lengths):.1f}")
plot_paths(pictured, Path(sys.argv[1]))
