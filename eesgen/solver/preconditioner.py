"""The inverse G·Gᵀ of P, which is Z at an imaginary frequency and normal incidence.

P is real, positive definite and block diagonal, and it has the same large spread between charges
and loops as Z(f). Vectors are rows.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from itertools import pairwise, product
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg import blas, lapack

from eesgen.solver.arrays import Indices, Values
from eesgen.solver.mesh import Places, consecutive

Owner = TypeVar("Owner")

# The routine for many rows first copies the whole factor.
_FEW_ROWS = 3
_SUMS_AT_ONCE = 1 << 15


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


class MatrixFiller:
    """Sums over the orders along x once, which leaves a small product for each design."""

    def __init__(self, along_x: Values, along_y: Values, kernel: Values, keep: bool = True) -> None:
        """From the (component, order, function) spectra along each axis.

        `kernel` is real, (2, 2, order y, order x), in the precision wanted of the matrices. For a
        mesh that only one design has, it saves memory not to `keep` the sums.
        """
        is_real = np.isrealobj(along_x) and np.isrealobj(along_y)
        dtype = kernel.dtype if is_real else np.result_type(kernel, np.complex64)
        self.dtype, self._kernel = kernel.dtype, kernel
        self._along_x = np.ascontiguousarray(along_x.mT, dtype)
        _, orders, self._rows = along_y.shape
        self._columns = along_x.shape[2]
        self._along_y = np.ascontiguousarray(along_y.mT, dtype).reshape(-1, orders)
        self._table: list[Values] = []
        step = max(_SUMS_AT_ONCE // self._along_x[0].size, 1)
        for out, start in product(range(2 * keep), range(0, self._columns, step)):
            self._table.extend(self._sums(out, slice(start, start + step), 0))

    def fill(self, matrix: Values, tests: Places, sources: Places | None = None) -> None:
        """The real part of the matrix between these sorted unknowns.

        Without `sources` it is that of the tests themselves, and is not set below the diagonal.
        """
        test_line, test_y = self._lines(tests)
        source_line, source_y = self._lines(sources) if sources else (test_line, test_y)
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(test_line)) + 1, len(test_line)]):
            first = 0 if sources else start
            line, wanted = test_line[start], source_line[first:]
            if self._table:
                fields = self._table[line].take(wanted, axis=0)
            else:
                out, column = divmod(line, self._columns)
                (sums,) = self._sums(out, slice(column, column + 1), wanted[0])
                fields = sums.take(wanted - wanted[0], axis=0)
            fields *= source_y[first:]
            # Complex numbers seen as pairs of reals give Re(conj(a)·b) in one real product.
            rows = test_y[start:stop].view(self.dtype)
            np.matmul(rows, fields.view(self.dtype).T, out=matrix[start:stop, first:])

    def _lines(self, unknowns: Places) -> tuple[Indices, Values]:
        """For each, its place among the columns of both components, and its spectrum along y."""
        component, row, column = unknowns
        return component * self._columns + column, self._along_y[component * self._rows + row]

    def _sums(self, out: int, columns: slice, first: int) -> Values:
        """(column, line from `first` on, order y): between some lines of a component and others."""
        weights = self._along_x[out, columns, None].conj()
        sources = self._along_x[0, first:], self._along_x[1, max(first - self._columns, 0) :]
        return np.hstack([(x * weights) @ self._kernel[out, b].T for b, x in enumerate(sources)])


def factorise(fillers: Mapping[tuple[int, int], MatrixFiller], sheets: list[Places]) -> Values:
    """The lower Cholesky factor for the unknowns of one block, on sheets that share a grid."""
    places = consecutive([len(component) for component, _, _ in sheets])
    matrix = np.empty((places[-1].stop,) * 2, fillers[0, 0].dtype)
    for (first, second), filler in fillers.items():
        if (part := matrix[places[first], places[second]]).size:
            filler.fill(part, sheets[first], None if first == second else sheets[second])
    if not matrix.size:
        return matrix
    routine = lapack.spotrf if matrix.dtype == np.float32 else lapack.dpotrf
    factor, failed = routine(matrix.T, lower=1, clean=0, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the preconditioner is not positive definite")
    return np.asarray(factor)


class Cholesky:
    """G = L⁻ᵀ for the factor L of P. Where single precision can hold P, that is enough, as G only
    proposes vectors."""

    def __init__(self, factors: list[Values], places: list[Indices] | None = None) -> None:
        """`places` are those of each block's unknowns, unless the blocks follow one another."""
        sizes = [len(factor) for factor in factors]
        self.width = sum(sizes)
        where: Sequence[Indices | slice] = places or consecutive(sizes)
        blocks = zip(where, factors, strict=True)
        self._blocks = [(block, factor) for block, factor in blocks if len(factor)]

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
            is_single = factor.dtype == np.float32
            if len(rows) <= _FEW_ROWS:
                one_row = blas.strsv if is_single else blas.dtrsv
                for row, result in zip(rows[:, block], solved, strict=True):
                    result[block] = one_row(factor, row, lower=1, trans=not forwards)
            else:
                # Solving from the right is the quicker of the two equivalent BLAS calls.
                many = blas.strsm if is_single else blas.dtrsm
                solved[:, block] = many(
                    1, factor, rows[:, block], side=1, lower=1, trans_a=forwards
                )
        return solved
