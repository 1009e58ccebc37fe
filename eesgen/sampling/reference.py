"""Cells on the reference stack: the shipped tables of their curves, and the solver for the rest."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.space import CellSpace, Codes
from eesgen.files import DATA, atomic_file
from eesgen.options import Workers
from eesgen.records.categories import categorise
from eesgen.records.curve_table import REFERENCE_HZ, CurveTable, join_curves
from eesgen.records.stack import REFERENCE_PERIOD_M, REFERENCE_STACK

TABLE_SIZES = (9, 19)
# About a tenth of a second of solving.
_PIXELS_FOR_A_TASK = 1500


def table_file(size: int) -> Path:
    return DATA / f"curves{size}.npz"


@cache
def shipped_curves(size: int) -> CurveTable:
    """With open corners. The 9×9 table holds every cell, in the order of their codes."""
    return load_curves(table_file(size))


def save_curves(curves: CurveTable, path: Path) -> None:
    # Differences along the band wrap within a byte, and compress to half the size.
    steps = np.diff([curves.loss, curves.phase], prepend=np.uint8(0))
    with atomic_file(path, force=True) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, codes=curves.codes, loss_steps=steps[0], phase_steps=steps[1])


def load_curves(path: Path) -> CurveTable:
    with np.load(path) as stored:
        loss, phase = (stored[name].cumsum(1, np.uint8) for name in ("loss_steps", "phase_steps"))
        return CurveTable(stored["codes"], loss, phase)


def solve_curves(codes: Codes, space: CellSpace) -> CurveTable:
    """On the standard mesh, in this process."""
    from eesgen.solver.solve import solve

    response = solve(space.geometry(codes), REFERENCE_STACK, REFERENCE_PERIOD_M, REFERENCE_HZ)
    return CurveTable.from_s21(codes, response.s[:, :, 1, 0])


def is_tabled(space: CellSpace) -> bool:
    """Whether the shipped table holds every such cell."""
    return space == CellSpace.octant(9)


def curves_of(codes: Codes, space: CellSpace, where: Workers) -> CurveTable:
    """From the 9×9 table, or else from the solver."""
    if is_tabled(space):
        return shipped_curves(space.size)[codes]
    from eesgen.simulation.workers import open_workers, run_keyed

    step = max(_PIXELS_FOR_A_TASK // space.size**2, 1)
    starts = range(0, len(codes), step)
    tasks = ((start, partial(solve_curves, codes[start : start + step], space)) for start in starts)
    with open_workers(where, most=len(starts) // 2) as run:
        solved = dict(run_keyed(run, tasks))
    return join_curves([solved[start] for start in starts])


def categories_of(
    codes: Codes, space: CellSpace, where: Workers | None = None
) -> NDArray[np.uint8]:
    """(design,). Those that need solving go to all cores, unless `where` says otherwise."""
    if is_tabled(space):
        return _tabled_categories()[codes]
    if not len(codes):
        return np.empty(0, np.uint8)
    return categorise(curves_of(codes, space, where or Workers()))


@cache
def _tabled_categories() -> NDArray[np.uint8]:
    return categorise(shipped_curves(9))
