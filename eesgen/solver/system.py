"""One design's equations Z(f)·J = E, as products and a preconditioner."""

from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import blas, lapack

from eesgen.solver.arrays import Values
from eesgen.solver.kernel import BandKernel
from eesgen.solver.matrix import MatrixFiller
from eesgen.solver.mesh import Sector, Unknowns


class System:
    """Z(f) on the rooftops of one design. Vectors are rows."""

    def __init__(self, sector: Sector, kernel: BandKernel, unknowns: Unknowns) -> None:
        self.kernel = kernel
        self.drives = list(sector.drives)
        self._x, self._y = sector.along_x, sector.along_y
        component, row, column, _ = unknowns
        self._grid = (2, self._y.shape[-1], self._x.shape[-1])
        self._places = np.ravel_multi_index((component, row, column), self._grid)
        amplitudes = (
            sector.along_x[component, kernel.near_x[:, None], column]
            * sector.along_y[component, kernel.near_y[:, None], row]
        )
        self.near = (amplitudes[:, None] * (component == [[0], [1]])).reshape(-1, len(component))
        """(near order · 2, unknown): takes currents to the (x, y) amplitudes of those orders."""

    def multiply(self, vectors: Values) -> Values:
        """(vector, unknown) -> (vector, term, unknown): the product with each smooth term."""
        x, y, terms = self._x, self._y, self.kernel.terms
        currents = np.zeros((len(vectors), *self._grid), vectors.dtype)
        currents.reshape(len(vectors), -1)[:, self._places] = vectors
        products = np.empty((len(vectors), len(terms), len(self._places)), self.near.dtype)
        back_x, back_y = x.conj(), y.conj().mT
        # One vector at a time stays in the cache.
        for spectrum, product in zip(y @ currents @ x.mT, products, strict=True):
            fields = back_y @ np.einsum("tabnm,bnm->tanm", terms, spectrum) @ back_x
            fields.reshape(len(terms), -1).take(self._places, axis=1, out=product, mode="clip")
        return products


class Preconditioner:
    """The Cholesky factor L of Z at an imaginary frequency and normal incidence.

    That matrix is real, positive definite and block diagonal, and it has the same large spread
    between charges and loops as Z(f). Single precision is enough, as it only proposes vectors.
    """

    def __init__(self, filler: MatrixFiller, unknowns: Unknowns) -> None:
        self._blocks = []
        for start, stop in pairwise(accumulate(unknowns.block_sizes, initial=0)):
            if stop > start:
                block = slice(start, stop)
                matrix = filler.upper_triangle(
                    unknowns.component[block], unknowns.row[block], unknowns.column[block]
                )
                factor, failed = lapack.spotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
                if failed:
                    raise np.linalg.LinAlgError("the preconditioner is not positive definite")
                self._blocks.append((block, factor))

    def whiten(self, fields: Values) -> Values:
        """L⁻¹ on each row, whose plain norm then measures energy."""
        return self._solve(fields, transpose=False)

    def to_currents(self, whitened: Values) -> Values:
        """L⁻ᵀ on each row."""
        return self._solve(whitened, transpose=True)

    def _solve(self, rows: Values, transpose: bool) -> Values:
        if np.iscomplexobj(rows):
            real, imaginary = np.split(self._solve(np.vstack([rows.real, rows.imag]), transpose), 2)
            return np.asarray(real + 1j * imaginary)
        solved = np.empty(rows.shape)
        for block, factor in self._blocks:
            # Solving from the right is the quicker of the two equivalent BLAS calls.
            solved[:, block] = blas.strsm(
                1, factor, rows[:, block], side=1, lower=1, trans_a=not transpose
            )
        return solved
