"""The fast sweep: a small basis of currents that serves a whole band.

The basis grows from the preconditioned residuals at a few frequencies. It is accepted only when
the residual is small at every frequency of the band, so a narrow resonance can't slip through.
"""

from functools import lru_cache

import numpy as np

from eesgen.errors import Unmet
from eesgen.solver.arrays import Indices, Reals, Values
from eesgen.solver.system import Preconditioner, System

# The error of S is of second order in the residual.
TOLERANCE = 1e-2
MAX_VECTORS = 800

_FIRST_FREQUENCIES = 10
_PROBES = 8
_LEAST_SHARE = 1e-5
_MATRIX_ELEMENTS = 1 << 20


def sweep(system: System, preconditioner: Preconditioner, weights: Reals) -> Values:
    """(frequency, drive, drive): the mean current that a unit incident field drives.

    `weights` (frequency,) scale the residual so that its square bounds the error of S.
    """
    basis = _Basis(system, preconditioner)
    everywhere = np.arange(len(weights))
    watched = np.unique(np.linspace(0, len(weights) - 1, _FIRST_FREQUENCIES).astype(np.intp))
    basis.enrich(preconditioner.whiten(basis.incident), 0)
    while True:
        _converge(basis, preconditioner, watched, weights)
        currents, residuals = basis.solve(everywhere)
        residuals *= weights
        watched = _peaks(residuals)
        if not len(watched):
            return np.asarray(currents @ basis.near[system.drives].T).mT


def _converge(
    basis: "_Basis", preconditioner: Preconditioner, watched: Indices, weights: Reals
) -> None:
    """Enrich until the residuals at the watched frequencies are well within the tolerance."""
    threshold = TOLERANCE / 2
    # The first pass always adds a vector, or a pessimistic estimate could recur without end.
    least_norm = 0.0
    while len(watched):
        residuals = basis.residuals(watched, basis.solve(watched)[0]) * weights[watched, None, None]
        whitened = preconditioner.whiten(residuals.reshape(-1, residuals.shape[-1]))
        basis.enrich(whitened, least_norm)
        least_norm = threshold / 2
        sizes = np.linalg.norm(whitened.reshape(len(watched), -1), axis=1)
        watched = watched[sizes > threshold]


def _peaks(residuals: Reals) -> Indices:
    """The local maxima that are above the tolerance."""
    padded = np.pad(residuals, 1)
    return np.flatnonzero(
        (residuals >= np.maximum(padded[:-2], padded[2:])) & (residuals > TOLERANCE)
    )


@lru_cache(maxsize=8)
def _noise(length: int) -> Reals:
    return np.random.default_rng(0).normal(0, _PROBES**-0.5, (length, _PROBES)).T


class _Basis:
    """The Galerkin projection of a system, tested also with a few random probes.

    The probes estimate the norm of the whitened residual at any frequency for next to nothing.
    A Galerkin residual is orthogonal to the basis, so new vectors need no orthogonalisation.
    """

    def __init__(self, system: System, preconditioner: Preconditioner) -> None:
        self._system, self._preconditioner = system, preconditioner
        count = system.near.shape[1]
        self.incident = system.near[system.drives].conj()
        self._tests = preconditioner.to_currents(_noise(1 << count.bit_length())[:, :count])
        self._near_tests = system.near @ self._tests.T
        self._products: list[Values] = []
        self._terms = np.empty((len(system.kernel.terms), _PROBES, 0), system.near.dtype)

    @property
    def near(self) -> Values:
        """(near order · 2, vector)."""
        return np.asarray(self._near_tests[:, _PROBES:])

    def enrich(self, whitened: Values, least_norm: float) -> None:
        """Add the leading directions among these whitened residuals."""
        energies, mixtures = np.linalg.eigh(whitened.conj() @ whitened.T)
        wanted = energies > max(least_norm**2, _LEAST_SHARE * energies[-1])
        if not wanted.any():
            return
        directions = (mixtures[:, wanted] / np.sqrt(energies[wanted])).T @ whitened
        vectors = self._preconditioner.to_currents(directions)
        products = self._system.multiply(vectors)
        self._products.append(products.reshape(-1, products.shape[-1]))
        self._tests = np.vstack([self._tests, vectors])
        self._near_tests = np.hstack([self._near_tests, self._system.near @ vectors.T])

        count, old_tests, old = self._terms.shape
        if old > MAX_VECTORS:
            raise Unmet("The sweep did not converge on so wide a band. Simulate it in parts.")
        columns = (self._products[-1] @ self._tests.conj().T).reshape(len(vectors), count, -1)
        terms = np.empty((count, len(self._tests), old + len(vectors)), self._terms.dtype)
        terms[:, :old_tests, :old] = self._terms
        terms[:, :, old:] = columns.transpose(1, 2, 0)
        terms[:, old_tests:, :old] = columns[:, :, _PROBES:old_tests].transpose(1, 0, 2).conj()
        self._terms = terms

    def solve(self, frequencies: Indices) -> tuple[Values, Reals]:
        """Currents (frequency, drive, vector), and the estimated norm of each residual."""
        pieces = len(frequencies) * self._terms[0].size // _MATRIX_ELEMENTS + 1
        if pieces > 1 and len(frequencies) > 1:
            currents, sizes = zip(*map(self.solve, np.array_split(frequencies, 2)), strict=True)
            return np.concatenate(currents), np.concatenate(sizes)
        kernel = self._system.kernel
        count, tests, vectors = self._terms.shape
        matrices = kernel.coefficients[frequencies] @ self._terms.reshape(count, -1)
        matrices = matrices.reshape(-1, tests, vectors)
        near_fields = kernel.near[frequencies] @ self.near.reshape(-1, 2, vectors)
        matrices += self._near_tests.conj().T @ near_fields.reshape(len(frequencies), -1, vectors)
        incident = self._near_tests[self._system.drives].conj().T
        solved = np.linalg.solve(matrices[:, _PROBES:], incident[_PROBES:])
        misses = matrices[:, :_PROBES] @ solved - incident[:_PROBES]
        return solved.mT, np.linalg.norm(misses, axis=(1, 2))

    def residuals(self, frequencies: Indices, currents: Values) -> Values:
        """(frequency, row, unknown). A real system has rows for real and imaginary parts."""
        system, kernel = self._system, self._system.kernel
        shape = (*currents.shape[:2], -1)
        amplitudes = (currents @ self.near.T).reshape(*shape, 2, 1)
        near = (kernel.near[frequencies, None] @ amplitudes).reshape(shape)
        near[:, np.arange(len(system.drives)), system.drives] -= 1
        smooth = (currents[..., None] * kernel.coefficients[frequencies, None, None]).reshape(shape)
        mixture = np.concatenate([near, smooth], axis=2)
        if np.isrealobj(system.near):
            mixture = np.concatenate([mixture.real, mixture.imag], axis=1)
        mixture = mixture.reshape(-1, mixture.shape[-1])
        start = len(system.near)
        total = mixture[:, :start] @ system.near.conj()
        for products in self._products:
            total += mixture[:, start : start + len(products)] @ products
            start += len(products)
        return np.asarray(total).reshape(len(frequencies), -1, total.shape[-1])
