"""Fits the four empirical constants of eesgen/solver/edges.py, beside the shipped ones.

    python benchmarks/fit_edges.py

It matches S21 of random 9×9 cells on three stacks to that on a mesh four times finer. No other
benchmark or test uses these cells.
"""

import numpy as np
from scipy.optimize import least_squares

from eesgen.cells.geometry import resolve_corners
from eesgen.cells.space import CellSpace
from eesgen.records.setup import Setup
from eesgen.records.stack import REFERENCE_STACK, Layer, Stack
from eesgen.solver import edges, problem
from eesgen.solver.meshing import mesh_pixels
from eesgen.solver.solution import Solution

SEED = 11
BAND_HZ = np.linspace(10e9, 50e9, 81)
STACKS = [REFERENCE_STACK, Stack(), Stack((Layer(4.4, 0.02, 0.3e-3),))]
CODES = np.random.default_rng(SEED).integers(0, 2**15, (len(STACKS), 30), np.uint64)


def s21(split):
    curves = []
    for stack, codes in zip(STACKS, CODES, strict=True):
        setup = Setup(stack, 4.5e-3, BAND_HZ)
        cells = resolve_corners(CellSpace.octant(9).decode(codes)).view(bool)
        designs = [mesh_pixels(cell, split, setup) for cell in cells]
        prepared = problem.Problem(setup, designs[0].mesh)
        curves += [Solution(prepared, design).s[:, 1, 0] for design in designs]
    return np.ravel(curves)


def main():
    shipped, wanted = np.ravel(edges.FITTED), s21(4)

    def errors(constants):
        edges.FITTED = edges.Fitted(*np.split(constants, 2))
        edges._shifts.cache_clear()
        problem._unlit.cache_clear()
        problem._recent_factor.cache_clear()
        return (s21(1) - wanted).view(float)

    # A robust loss, or a few sharp resonances would decide.
    options = {"loss": "soft_l1", "f_scale": 0.002, "diff_step": 0.01, "ftol": 1e-3}
    fitted = least_squares(errors, shipped, **options).x
    print("          curvature TE, TM; corner TE, TM")
    for name, constants in (("none", 0 * shipped), ("shipped", shipped), ("fitted", fitted)):
        error = abs(errors(constants).view(complex)).mean()
        print(f"{name:9} {constants.round(2)}: mean error {error:.4f}")


if __name__ == "__main__":
    main()
