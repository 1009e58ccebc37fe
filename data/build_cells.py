"""Rebuilds ees9.npz and ees19.npz: `python data/build_cells.py`."""

import numpy as np

from eesgen.cells.classes import classify_codes
from eesgen.cells.space import CellSpace
from eesgen.training.standard_cells import build_standard_codes, standard_file

for size in (9, 19):
    codes = build_standard_codes(CellSpace.octant(size))
    classes = classify_codes(codes, CellSpace.octant(size))
    np.savez_compressed(standard_file(size), codes=codes, classes=classes)
