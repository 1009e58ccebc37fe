"""Dense impedance matrices, from a kernel in the Floquet domain."""

from itertools import pairwise

import numpy as np

from eesgen.solver.arrays import Indices, Values


class MatrixFiller:
    """Sums over the orders along x once, which leaves a small product for each design."""

    def __init__(self, along_x: Values, along_y: Values, kernel: Values) -> None:
        """From the (component, order, function) spectra along each axis.

        `kernel` is real, (2, 2, order y, order x), in the precision wanted of the matrices.
        """
        is_real = np.isrealobj(along_x) and np.isrealobj(along_y)
        dtype = kernel.dtype if is_real else np.result_type(kernel, np.complex64)
        along_x, along_y = along_x.astype(dtype), along_y.astype(dtype)
        _, self._orders, self._rows = along_y.shape
        self._columns = along_x.shape[2]
        self._along_y = np.ascontiguousarray(along_y.mT).reshape(-1, self._orders)
        # (component, column, component, column, order y)
        table = np.empty((2, self._columns) * 2 + (self._orders,), dtype)
        for out, into in np.ndindex(2, 2):
            for column, weights in enumerate(along_x[out].T.conj()):
                table[out, column, into] = (along_x[into].T * weights) @ kernel[out, into].T
        self._table = table.reshape(2 * self._columns, 2 * self._columns, self._orders)

    def upper_triangle(self, component: Indices, row: Indices, column: Indices) -> Values:
        """The real part of the matrix of these sorted unknowns, not set below the diagonal."""
        line = component * self._columns + column
        along_y = self._along_y[component * self._rows + row]
        matrix = np.empty((len(line), len(line)), self._table.real.dtype)
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(line)) + 1, len(line)]):
            sources = self._table[line[start]].take(line[start:], axis=0)
            sources *= along_y[start:]
            # Complex numbers seen as pairs of reals give Re(conj(a)·b) in one real product.
            tests = along_y[start:stop].view(matrix.dtype)
            np.matmul(tests, sources.view(matrix.dtype).T, out=matrix[start:stop, start:])
        return matrix
