"""The inverse G·Gᵀ of P, which is Z at an imaginary frequency and normal incidence.

P is real, positive definite and block diagonal, and it has the same large spread between charges
and loops as Z(f). Vectors are rows.
"""

from collections.abc import Callable
from functools import wraps
from itertools import accumulate, pairwise
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg import blas, lapack

from eesgen.solver.arrays import Values
from eesgen.solver.matrix import MatrixFiller
from eesgen.solver.mesh import Rooftops

Owner = TypeVar("Owner")

# The routine for many rows first copies the whole factor.
_FEW_ROWS = 3


class Preconditioner(Protocol):
    width: int
    """Of a whitened vector."""

    def whiten(self, fields: Values, /) -> Values:
        """Gᵀ on each row, whose plain norm then measures energy."""

    def to_currents(self, whitened: Values, /) -> Values:
        """G on each row."""

    def solve(self, whitened: Values, /) -> Values:
        """P⁻¹ on the fields that these rows were whitened from: closer than G, if G is rough."""


def by_parts(method: Callable[[Owner, Values], Values]) -> Callable[[Owner, Values], Values]:
    """A real map takes complex rows as twice as many real ones."""

    @wraps(method)
    def on_any_rows(self: Owner, rows: Values) -> Values:
        if np.isrealobj(rows):
            return method(self, rows)
        real, imaginary = np.split(method(self, np.vstack([rows.real, rows.imag])), 2)
        return np.asarray(real + 1j * imaginary)

    return on_any_rows


class Cholesky:
    """G = L⁻ᵀ for the factor L of P. Single precision is enough, as it only proposes vectors."""

    def __init__(self, filler: MatrixFiller, rooftops: Rooftops) -> None:
        self.width = len(rooftops)
        self._blocks = []
        for start, stop in pairwise(accumulate(rooftops.block_sizes, initial=0)):
            if stop > start:
                block = slice(start, stop)
                matrix = filler.upper_triangle(
                    rooftops.component[block], rooftops.row[block], rooftops.column[block]
                )
                factor, failed = lapack.spotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
                if failed:
                    raise np.linalg.LinAlgError("the preconditioner is not positive definite")
                self._blocks.append((block, factor))

    @by_parts
    def whiten(self, fields: Values) -> Values:
        return self._substitute(fields, forwards=True)

    @by_parts
    def to_currents(self, whitened: Values) -> Values:
        return self._substitute(whitened, forwards=False)

    solve = to_currents

    def _substitute(self, rows: Values, forwards: bool) -> Values:
        solved = np.empty(rows.shape)
        for block, factor in self._blocks:
            if len(rows) <= _FEW_ROWS:
                for row, result in zip(rows[:, block], solved[:, block], strict=True):
                    result[:] = blas.strsv(factor, row, lower=1, trans=not forwards)
            else:
                # Solving from the right is the quicker of the two equivalent BLAS calls.
                solved[:, block] = blas.strsm(
                    1, factor, rows[:, block], side=1, lower=1, trans_a=forwards
                )
        return solved
