"""The inverse G·Gᵀ of P, which is Z at an imaginary frequency and normal incidence.

P is real, positive definite and block diagonal, and it has the same large spread between charges
and loops as Z(f). Vectors are rows.
"""

from collections.abc import Mapping
from itertools import pairwise, product
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack

from eesgen.solver.arrays import Indices, Values
from eesgen.solver.mesh import Places, consecutive

# The routine for many rows first copies the whole factor.
_FEW_ROWS = 4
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
        ends = np.bincount(test_line).cumsum().tolist()
        # Complex numbers seen as pairs of reals give Re(conj(a)·b) in one real product.
        rows = test_y.view(self.dtype)
        for line, (start, stop) in enumerate(pairwise([0, *ends])):
            if start == stop:
                continue
            first = 0 if sources else start
            wanted = source_line[first:]
            if self._table:
                fields = self._table[line].take(wanted, axis=0)
            else:
                out, column = divmod(line, self._columns)
                (sums,) = self._sums(out, slice(column, column + 1), wanted[0])
                fields = sums.take(wanted - wanted[0], axis=0)
            fields *= source_y[first:]
            np.matmul(rows[start:stop], fields.view(self.dtype).T, out=matrix[start:stop, first:])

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
    """G = L⁻ᵀ for the factor L of one block of P, on real rows. Where single precision can hold P,
    that is enough, as G only proposes vectors."""

    def __init__(self, factor: Values) -> None:
        self._factor, self.width = factor, len(factor)

    def whiten(self, fields: Values) -> Values:
        return self._substitute(fields, forwards=True)

    def to_currents(self, whitened: Values) -> Values:
        return self._substitute(whitened, forwards=False)

    solve = to_currents

    def _substitute(self, rows: Values, forwards: bool) -> Values:
        factor, is_single = self._factor, self._factor.dtype == np.float32
        if not self.width:
            return rows
        if len(rows) <= _FEW_ROWS:
            one_row = blas.strsv if is_single else blas.dtrsv
            rows = rows.astype(factor.dtype, order="C")
            for row in rows:
                one_row(factor, row, lower=1, trans=not forwards, overwrite_x=1)
            return rows
        # Solving from the right is the quicker of the two equivalent BLAS calls.
        many = blas.strsm if is_single else blas.dtrsm
        return np.asarray(many(1, factor, rows, side=1, lower=1, trans_a=forwards))


class Block(NamedTuple):
    preconditioner: Preconditioner
    places: Indices | slice
    """Of its unknowns."""
    weight: float = 1.0
    """√2 if it also stands for its mirror image, whose unknowns are then left at zero."""


class Blocks:
    """The whole of G, on real or complex rows."""

    def __init__(self, blocks: list[Block], unknowns: int) -> None:
        widths = consecutive([block.preconditioner.width for block in blocks])
        self._blocks, self._unknowns = list(zip(blocks, widths, strict=True)), unknowns
        self.width = widths[-1].stop

    def whiten(self, fields: Values) -> Values:
        rows = _parts(fields)
        whitened = np.empty((len(rows), self.width))
        for (each, places, weight), own in self._blocks:
            whitened[:, own] = weight * each.whiten(rows[:, places])
        return _rejoined(whitened, fields)

    def to_currents(self, whitened: Values) -> Values:
        return self._currents(whitened, is_solved=False)

    def solve(self, whitened: Values) -> Values:
        return self._currents(whitened, is_solved=True)

    def _currents(self, whitened: Values, is_solved: bool) -> Values:
        rows = _parts(whitened)
        currents = np.zeros((len(rows), self._unknowns))
        for (each, places, weight), own in self._blocks:
            to_currents = each.solve if is_solved else each.to_currents
            currents[:, places] = weight * to_currents(rows[:, own])
        return _rejoined(currents, whitened)


def _parts(rows: Values) -> Values:
    """A real map takes complex rows as twice as many real ones."""
    return np.vstack([rows.real, rows.imag]) if rows.dtype.kind == "c" else rows


def _rejoined(parts: Values, like: Values) -> Values:
    return parts[: len(like)] + 1j * parts[len(like) :] if like.dtype.kind == "c" else parts
