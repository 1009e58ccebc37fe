"""What the solver says of training cells: their curves, or their responses as Γ."""

from collections.abc import Sequence

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.cells.space import CellSpace, Codes
from eesgen.errors import BadInput, check_range
from eesgen.options import Workers
from eesgen.records.curve_table import REFERENCE_HZ, CurveTable
from eesgen.sampling import reference
from eesgen.surrogate.circuit import EquivalentCircuit, Gammas, gammas_of, resample
from eesgen.surrogate.gamma_condition import TARGET_HZ

MAX_SOLVED = 2**15
MIN_SIMULATED, MAX_SIMULATED = 16, 500_000


def reference_curves(batches: Sequence[Batch], space: CellSpace, where: Workers) -> CurveTable:
    """Of the batches' cells; with no batch, the shipped table's or those of a small space."""
    if batches:
        codes = np.unique(np.concatenate([batch.codes for batch in batches]))
        check_range("With --classes 8, the number of cells to solve", len(codes), 1, MAX_SOLVED)
        return reference.curves_of(codes, space, where)
    if space.count <= MAX_SOLVED:
        return reference.curves_of(space.all(), space, where)
    return _shipped_table(space, "cells")


def simulated_gammas(batches: Sequence[Batch], space: CellSpace) -> tuple[Codes, Gammas]:
    """At `TARGET_HZ`, and 0 where a batch's band doesn't reach. No batch is the shipped table."""
    if not batches:
        curves = _shipped_table(space, "a batch from `eesgen simulate`")
        return curves.codes, resample(gammas_of(curves), REFERENCE_HZ, TARGET_HZ)
    count = sum(map(len, batches))
    check_range("The number of simulated designs", count, MIN_SIMULATED, MAX_SIMULATED)
    codes = np.concatenate([batch.codes for batch in batches])
    gammas = np.hstack([_gammas_of_batch(batch, space.corners) for batch in batches])
    known = (gammas != 0).any(0)
    if known.sum() < MIN_SIMULATED:
        raise BadInput(
            "--data has too few curves within the generator's range, which is a period of about "
            "0.02 to 0.9 wavelengths. Simulate it over a wider band."
        )
    return codes[known], gammas[:, known]


def _gammas_of_batch(batch: Batch, corners: str) -> Gammas:
    setup = batch.setups.shared
    if batch.curves is None or batch.setups.periods_m is None:
        raise BadInput(
            f"{batch.path or '--data'} has no curves. Run `eesgen simulate` on it first."
        )
    if all(incidence.theta_deg for incidence in setup.incidences) or batch.corners != corners:
        raise BadInput(
            f"{batch.path or '--data'} must be simulated at --theta 0 with --corners {corners}."
        )
    order, out = np.argsort(setup.sweep_hz), 0 if setup.stack.ground else 1
    frequency_hz, chunks = setup.sweep_hz[order], []
    for chunk in batch.at(theta=0).chunks():
        s = chunk.s[:, order, out, 0]
        gammas = np.zeros((len(TARGET_HZ), len(chunk)), np.complex64)
        for rows, own in chunk.setups.by_period():
            circuit = EquivalentCircuit(own.stack, own.period_m)
            given_hz = circuit.scale * frequency_hz
            found = resample(circuit.gammas(s[rows], out, frequency_hz), given_hz, TARGET_HZ)
            inside = TARGET_HZ.clip(given_hz[0], given_hz[-1]) == TARGET_HZ
            # Attached results are NaN where a design has none.
            gammas[:, rows] = np.where(inside[:, None] & np.isfinite(found), found, 0)
        chunks.append(gammas)
    return np.hstack(chunks)


def _shipped_table(space: CellSpace, otherwise: str) -> CurveTable:
    if space.size not in reference.TABLE_SIZES or space.corners != "open":
        raise BadInput(
            f"No curves ship for size {space.size} with {space.corners} corners, only for 9 and 19 "
            f"with open ones. Give {otherwise} with --data."
        )
    return reference.shipped_curves(space.size)
