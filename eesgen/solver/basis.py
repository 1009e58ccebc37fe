"""A growing basis of one design's currents, and the projection of Z(f)·J = E on it.

A Galerkin residual is orthogonal to the basis, so new vectors need no orthogonalisation. Each
vector lies on one group of close sheets, so that sheets far apart cost little more together than
each alone.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from eesgen.solver.arrays import Reals, Values
from eesgen.solver.kernel import BandKernel, GroupTerms, Samples
from eesgen.solver.mesh import consecutive, joined
from eesgen.solver.preconditioner import Preconditioner
from eesgen.solver.projection import PROBES, Projection
from eesgen.solver.unknowns import Unknowns

# Of the strongest residual's energy; weaker directions wait for a later round.
_LEAST_SHARE = 1e-6
# Larger temporaries go back to the system when freed, and cost page faults for every design.
_FIELD_ELEMENTS_AT_ONCE = 1 << 18
_FIRST_CAPACITY = 32


class _Group:
    """The vectors on one group of sheets, after the probes' parts on it. Currents are kept as their
    spectra, where Z(f) is a product order by order."""

    def __init__(self, whole: Unknowns, sheets: range, preconditioner: Preconditioner) -> None:
        self.unknowns = Unknowns(whole.sheets[sheets.start : sheets.stop], whole.diagonal)
        self.sheets, self.preconditioner = sheets, preconditioner
        self.orders = slice(whole.orders[sheets[0]].start, whole.orders[sheets[-1]].stop)
        self.tests = np.zeros(0, np.intp)
        """Where its spectra are among the tests of the projection."""
        self.spectra = self._store = np.zeros((0, 2, self.unknowns.orders[-1].stop))

    def append(self, currents: Values, first_test: int) -> None:
        new, old = self.unknowns.to_spectra(currents), len(self.tests)
        self.tests = np.concatenate([self.tests, np.arange(first_test, first_test + len(new))])
        if len(self.tests) > len(self._store):
            capacity = max(2 * len(self.tests), _FIRST_CAPACITY)
            self._store = np.empty((capacity, *new.shape[1:]), new.dtype)
            self._store[:old] = self.spectra
        self.spectra = self._store[: len(self.tests)]
        self.spectra[old:] = new

    def whitened(self, fields: Values) -> Values:
        """Of the spectra (row, component, order) of all the sheets."""
        return self.preconditioner.whiten(self.unknowns.from_spectra(fields[..., self.orders]))

    def spectra_of(self, weights: Values) -> Values:
        """(row, vector of the whole basis) -> (row, component, order)."""
        shape = self.spectra.shape[1:]
        own = weights.take(self.tests[PROBES:] - PROBES, axis=1)
        return (own @ self.spectra.reshape(len(self.tests), -1)[PROBES:]).reshape(-1, *shape)


class Basis:
    def __init__(
        self,
        unknowns: Unknowns,
        kernel: BandKernel,
        preconditioners: Sequence[tuple[range, Preconditioner]],
    ) -> None:
        """There is a preconditioner for each group of sheets."""
        self.unknowns, self.kernel = unknowns, kernel
        self._groups = [_Group(unknowns, *each) for each in preconditioners]
        self._terms = kernel.terms_by_group([group.sheets for group in self._groups])
        widths = consecutive([each.width for _, each in preconditioners])
        noise = _noise(1 << widths[-1].stop.bit_length())
        for group, width in zip(self._groups, widths, strict=True):
            group.append(group.preconditioner.to_currents(noise[:, width]), 0)
        self.dtype = self._groups[0].spectra.dtype
        no_terms = np.empty((PROBES, 0, len(kernel.terms.own)))
        self.projection = Projection(no_terms, no_terms, unknowns.drives)

        entries = kernel.near_entries[0, unknowns.drives]
        incident = np.zeros((len(entries), 2, unknowns.orders[-1].stop))
        incident.reshape(len(entries), -1)[np.arange(len(entries)), entries] = 1
        self.enrich(incident, 0)

    def __len__(self) -> int:
        return int(self.projection.terms.shape[1])

    def enrich(self, fields: Values, least_norm: float) -> None:
        """Add the currents of the leading directions among these spectra (row, component, order).

        The strongest is added however weak it is, or the sweep might never end.
        """
        old_tests, old, count = self.projection.terms.shape
        tests, starts = old_tests, [len(group.tests) for group in self._groups]
        whitened = [group.whitened(fields) for group in self._groups]
        principal = [np.linalg.eigh(rows.conj() @ rows.T) for rows in whitened]
        least = min(least_norm**2, max(energies[-1] for energies, _ in principal) / 2)
        for group, rows, (energies, mixtures) in zip(
            self._groups, whitened, principal, strict=True
        ):
            weak = energies.searchsorted(max(least, _LEAST_SHARE * energies[-1]), "right")
            if weak < len(energies):
                directions = (mixtures[:, weak:] / np.sqrt(energies[weak:])).T @ rows
                group.append(group.preconditioner.solve(directions), tests)
                tests += len(directions)
        terms = np.zeros((tests, tests - PROBES, count), self.dtype)
        terms[:old_tests, :old] = self.projection.terms
        self._project(self._terms, starts, terms)
        # Each term is Hermitian, so the new rows mirror the new columns.
        terms[old_tests:, :old] = terms[PROBES:old_tests, old:].swapaxes(0, 1).conj()
        self.projection = self._projection(self._terms, terms)

    def projection_of(self, kernel: BandKernel) -> Projection:
        """Of another kernel on the same orders."""
        terms = np.zeros((PROBES + len(self), len(self), len(kernel.terms.own)), self.dtype)
        by_group = kernel.terms_by_group([group.sheets for group in self._groups])
        self._project(by_group, [PROBES] * len(self._groups), terms)
        return self._projection(by_group, terms)

    def spectra(self, weights: Values) -> Values:
        """(row, vector) -> (row, component, order)."""
        return joined([group.spectra_of(weights) for group in self._groups])

    def residuals(self, samples: Samples, currents: Values, waves: Values) -> Values:
        """The spectra of Z·J − E, as (frequency · wave, component, order). A real basis gives only
        their real parts.

        `currents` (frequency, vector, drive) answer the drives, and `waves` (frequency, drive,
        wave) mix those.
        """
        weights = (currents @ waves).mT
        count, columns, vectors = weights.shape
        # Re(Z·J) = Re Z·Re J − Im Z·Im J, so real equations have two parts and complex ones one.
        parts = weights[..., None].view(self.dtype).mT
        coefficients = samples.coefficients.T.conj()[..., None].view(self.dtype).mT.conj()
        spectra = self.spectra(parts.reshape(-1, vectors)).reshape(*parts.shape[:3], 2, -1)
        fields = self.kernel.terms.sums_times(coefficients, spectra).reshape(count * columns, -1)

        amplitudes = self.projection.near[PROBES:]
        amplitudes = weights.reshape(-1, vectors) @ amplitudes.reshape(vectors, -1)
        amplitudes = amplitudes.reshape(count, columns, len(samples.near), -1)
        near = np.einsum("nabf,fwnb->fwna", samples.near, amplitudes)
        near[:, :, 0, self.projection.drives] -= waves.mT
        near = near.reshape(len(fields), -1)
        fields[:, self.kernel.near_entries.ravel()] += near if self.dtype == complex else near.real
        return fields.reshape(len(fields), 2, -1)

    def _project(self, by_group: list[GroupTerms], starts: list[int], terms: Values) -> None:
        """Fills the columns of (test, vector, term) for each group's spectra from its start on."""
        for group, (inner, outer, _), first in zip(self._groups, by_group, starts, strict=True):
            step = max(_FIELD_ELEMENTS_AT_ONCE // (terms.shape[2] * group.spectra[0].size), 1)
            for start in range(first, len(group.tests), step):
                conjugates = group.spectra[start : start + step].conj()
                columns = group.tests[start : start + step] - PROBES
                terms[group.tests[:, None], columns] = _tested(
                    group.spectra, inner.times(conjugates)
                )
                for number, link in outer:
                    other = self._groups[number]
                    terms[other.tests[:, None], columns] += _tested(
                        other.spectra[..., link.first], link.times(conjugates)
                    )

    def _projection(self, by_group: list[GroupTerms], terms: Values) -> Projection:
        """With the amplitudes of the near orders."""
        amplitudes = []
        for group, (_, _, entries) in zip(self._groups, by_group, strict=True):
            own = np.zeros((len(terms), *entries.shape), self.dtype)
            own[group.tests] = group.spectra.reshape(len(group.tests), -1).take(entries, axis=1)
            amplitudes.append(own)
        return Projection(terms, joined(amplitudes), self.unknowns.drives)


def _tested(spectra: Values, conjugate_fields: Values) -> Values:
    """(test, ...) and (vector, term, ...) -> (test, vector, term)."""
    flat = spectra.reshape(len(spectra), -1)
    products = flat @ conjugate_fields.reshape(-1, flat.shape[1]).T
    return np.asarray(products.conj().reshape(len(spectra), *conjugate_fields.shape[:2]))


@lru_cache(maxsize=8)
def _noise(length: int) -> Reals:
    """Seeded, so that a design's result never depends on what was solved before it."""
    return np.random.default_rng(0).normal(0, PROBES**-0.5, (length, PROBES)).T
