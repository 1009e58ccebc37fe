"""One design's equations on a small basis of currents, at any frequencies (eq. 12).

They are tested with a few random probes as well as with the basis. The probes estimate the norm of
the whitened residual for next to nothing (eq. 13).
"""

from typing import NamedTuple

import numpy as np

from eesgen.solver.arrays import Values
from eesgen.solver.kernel import Samples

# Eight Gaussian probes underrate a norm threefold once in 1,000 times, tenfold once in 10⁷.
PROBES = 8

# Of the strongest direction's energy, among the currents that a basis is condensed to.
_LEAST_CONDENSED_SHARE = 1e-9
# The matrices of more frequencies would not stay in the cache.
_MATRIX_ELEMENTS_AT_ONCE = 1 << 17


class Solved(NamedTuple):
    currents: Values
    """(frequency, vector, drive): the weights of the basis vectors."""
    misses: Values
    """(frequency, probe, drive): the residuals, as the probes see them."""


class Projection(NamedTuple):
    """The tests are the probes, and then the basis."""

    terms: Values
    """(test, vector, term)."""
    near: Values
    """(test, near order, 2·sheet): the (x, y) amplitudes of the orders near cut-off."""
    drives: slice
    """Among the incident order's amplitudes."""

    def solve(self, samples: Samples) -> Solved:
        count, step = samples.near.shape[-1], _MATRIX_ELEMENTS_AT_ONCE // len(self.terms) ** 2 + 8
        if count > step:
            starts = range(0, count, step)
            parts = [self.solve(samples.take(slice(start, start + step))) for start in starts]
            return Solved(*map(np.concatenate, zip(*parts, strict=True)))
        matrices, incident = self._matrices(samples), self.near[:, 0, self.drives].conj()
        currents = np.linalg.solve(matrices[:, PROBES:], incident[PROBES:])
        return Solved(currents, matrices[:, :PROBES] @ currents - incident[:PROBES])

    def admittance(self, currents: Values) -> Values:
        """(frequency, drive, drive): the mean current that a unit incident field drives."""
        return np.asarray(self.near[PROBES:, 0, self.drives].T @ currents)

    def condensed(self, currents: Values) -> "Projection":
        """On the span of these currents (frequency, vector, any) alone, which serves between."""
        rows = currents.mT.reshape(-1, currents.shape[1])
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
        gram = rows.T @ rows.conj()
        energies, directions = np.linalg.eigh(gram.real if np.isrealobj(self.terms) else gram)
        kept = directions[:, energies > _LEAST_CONDENSED_SHARE * energies[-1]].T

        def on_kept(by_test: Values, mixtures: Values) -> Values:
            return np.concatenate([by_test[:PROBES], np.tensordot(mixtures, by_test[PROBES:], 1)])

        terms = on_kept(kept @ self.terms, kept.conj())
        return Projection(terms, on_kept(self.near, kept), self.drives)

    def _matrices(self, samples: Samples) -> Values:
        """(frequency, test, vector)."""
        tests, vectors, count = self.terms.shape
        # With the frequencies last, a few large products do the work of many small ones.
        fields = _times(self.near[PROBES:].swapaxes(0, 1)[:, None], samples.near)
        near = self.near.reshape(tests, -1).conj()
        matrices = _times(near, fields.reshape(near.shape[1], -1))
        matrices += _times(self.terms.reshape(-1, count), samples.coefficients).reshape(tests, -1)
        return matrices.reshape(tests, vectors, -1).transpose(2, 0, 1)


def _times(matrix: Values, columns: Values) -> Values:
    """A real matrix takes complex columns as pairs of reals, at half the cost."""
    return (matrix @ columns.view(matrix.dtype)).view(complex)
