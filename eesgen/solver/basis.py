"""The Galerkin projection of one design's equations Z(f)·J = E on a growing basis of currents.

The equations are tested with a few random probes as well as with the basis. The probes estimate
the norm of the whitened residual at any frequency for next to nothing (eq. 13). A Galerkin
residual is orthogonal to the basis, so new vectors need no orthogonalisation.

Each vector lies on one group of close sheets, so that sheets far apart cost little more together
than each alone.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from eesgen.solver.arrays import Reals, Values
from eesgen.solver.kernel import BandKernel, GroupTerms, Kernel, Samples
from eesgen.solver.mesh import consecutive
from eesgen.solver.preconditioner import Preconditioner
from eesgen.solver.unknowns import Unknowns

# Eight Gaussian probes underrate a norm threefold once in 1,000 times, tenfold once in 10⁷.
_PROBES = 8
# Of the strongest residual's energy; weaker directions wait for a later round. A stack's rounds
# cost more.
_LEAST_SHARE, _LEAST_SHARE_IN_STACKS = 1e-3, 1e-4
# Of the strongest direction's energy, among the currents that a basis is condensed to.
_LEAST_CONDENSED_SHARE = 1e-9
# Larger temporaries go back to the system when freed, and cost page faults for every design.
_MATRIX_ELEMENTS_AT_ONCE = 1 << 14
_FIELD_ELEMENTS_AT_ONCE = 1 << 18
_FIRST_CAPACITY = 32


class Solved(NamedTuple):
    currents: Values
    """(frequency, drive or wave, vector): the weights of the basis vectors."""
    admittance: Values
    """(frequency, drive, drive): the mean current that a unit incident field drives."""
    misses: Values
    """(frequency, probe, drive or wave): the residuals, as the probes see them."""

    @property
    def residuals(self) -> Reals:
        """(frequency,): their estimated norms."""
        flat = self.misses.reshape(-1, _PROBES * self.misses.shape[2])
        return np.asarray(np.sqrt(np.vecdot(flat, flat).real))


class Projection(NamedTuple):
    """The equations on a basis (eq. 12). The tests are the probes, and then the basis."""

    terms: Values
    """(test, vector, term)."""
    near: Values
    """(near order · sheet · 2, test): the (x, y) amplitudes of the orders near cut-off."""
    drives: list[int]

    def solve(self, samples: Samples) -> Solved:
        incident, count = self.near[self.drives].conj().T, len(samples.k0)
        tests, vectors, _ = self.terms.shape
        currents = np.empty((count, vectors, len(self.drives)), complex)
        misses = np.empty((count, _PROBES, len(self.drives)), complex)
        step = _MATRIX_ELEMENTS_AT_ONCE // tests**2 + 8
        for start in range(0, count, step):
            part = slice(start, start + step)
            matrices = self._matrices(samples.take(part))
            currents[part] = np.linalg.solve(matrices[:, _PROBES:], incident[_PROBES:])
            misses[part] = matrices[:, :_PROBES] @ currents[part] - incident[:_PROBES]
        admittance = self.near[self.drives, _PROBES:] @ currents
        if samples.waves is not None:
            currents, misses = currents @ samples.waves, misses @ samples.waves
        return Solved(currents.mT, admittance, misses)

    def condensed(self, currents: Values) -> "Projection":
        """On the span of these currents (..., vector) alone, which serves between them."""
        rows = _as_rows(currents, self.terms.dtype)
        energies, directions = np.linalg.eigh(rows.T @ rows.conj())
        kept = directions[:, energies > _LEAST_CONDENSED_SHARE * energies[-1]]
        terms = kept.T @ self.terms
        tested = np.tensordot(kept.conj().T, terms[_PROBES:], 1)
        near = np.hstack([self.near[:, :_PROBES], self.near[:, _PROBES:] @ kept])
        return Projection(np.concatenate([terms[:_PROBES], tested]), near, self.drives)

    def _matrices(self, samples: Samples) -> Values:
        """(frequency, test, vector)."""
        tests, vectors, count = self.terms.shape
        # With the frequencies last, a few large products do the work of many small ones.
        amplitudes = self.near[:, _PROBES:].reshape(-1, 1, samples.near.shape[-1], vectors).mT
        fields = _times(amplitudes, samples.near.transpose(1, 2, 3, 0))
        matrices = _times(self.terms.reshape(-1, count), samples.coefficients.T)
        near = _times(self.near.conj().T, fields.reshape(len(self.near), -1))
        matrices += near.reshape(matrices.shape)
        return matrices.reshape(tests, vectors, -1).transpose(2, 0, 1)


class _Group:
    """The vectors on one group of sheets, after the probes' parts on it. Currents are kept as their
    spectra, where Z(f) is a product order by order."""

    def __init__(self, whole: Unknowns, sheets: range, preconditioner: Preconditioner) -> None:
        self.unknowns = Unknowns(whole.sheets[sheets.start : sheets.stop], whole.diagonal)
        self.sheets, self.preconditioner = sheets, preconditioner
        self.orders = slice(whole.orders[sheets[0]].start, whole.orders[sheets[-1]].stop)
        self.tests = np.zeros(0, np.intp)
        """Where its spectra are among the tests of the projection."""
        self._store: Values = np.zeros(0)

    @property
    def spectra(self) -> Values:
        return self._store[: len(self.tests)]

    def append(self, currents: Values, first_test: int) -> None:
        new, old = self.unknowns.to_spectra(currents), self.spectra
        self.tests = np.append(self.tests, first_test + np.arange(len(new)))
        if len(self.tests) > len(self._store):
            capacity = max(2 * len(self.tests), _FIRST_CAPACITY)
            self._store = np.empty((capacity, *new.shape[1:]), new.dtype)
            self._store[: len(old)].reshape(old.shape)[:] = old
        self.spectra[len(old) :] = new

    def leading(self, whitened: Values, least_norm: float) -> Values:
        """The leading directions among these rows."""
        energies, mixtures = np.linalg.eigh(whitened.conj() @ whitened.T)
        share = _LEAST_SHARE if len(self.unknowns.sheets) == 1 else _LEAST_SHARE_IN_STACKS
        wanted = energies > max(least_norm**2, share * energies[-1])
        return np.asarray((mixtures[:, wanted] / np.sqrt(energies[wanted])).T @ whitened)

    def whitened(self, fields: Values) -> Values:
        """Of the spectra (row, component, order) of all the sheets."""
        return self.preconditioner.whiten(self.unknowns.from_spectra(fields[..., self.orders]))


class Basis:
    def __init__(
        self,
        unknowns: Unknowns,
        kernel: BandKernel,
        preconditioners: Sequence[tuple[range, Preconditioner]],
    ) -> None:
        """There is a preconditioner for each group of sheets."""
        self.unknowns, self.kernel, self.drives = unknowns, kernel, unknowns.drives
        self._groups = [_Group(unknowns, *each) for each in preconditioners]
        self._terms = kernel.terms_by_group([group.sheets for group in self._groups])
        widths = consecutive([each.width for _, each in preconditioners])
        noise = _noise(1 << widths[-1].stop.bit_length())
        for group, width in zip(self._groups, widths, strict=True):
            group.append(group.preconditioner.to_currents(noise[:, width]), 0)
        near = self._near_amplitudes(kernel, _PROBES)
        no_terms = np.empty((_PROBES, 0, len(kernel.terms.own)), near.dtype)
        self.projection = Projection(no_terms, near, self.drives)

        # The component and the order that each drive has in a spectrum.
        self._incident = [(drive % 2, kernel.near_places[0, drive // 2]) for drive in self.drives]
        incident = np.zeros((len(self.drives), 2, unknowns.orders[-1].stop))
        for spectrum, place in zip(incident, self._incident, strict=True):
            spectrum[place] = 1
        self.enrich([group.whitened(incident) for group in self._groups], 0)

    def __len__(self) -> int:
        return int(self.projection.terms.shape[1])

    def enrich(self, whitened: Sequence[Values], least_norm: float) -> None:
        """Add the leading directions among each group's whitened residuals, which are rows."""
        old_tests, old, count = self.projection.terms.shape
        tests, starts = old_tests, [len(group.tests) for group in self._groups]
        for group, rows in zip(self._groups, whitened, strict=True):
            if len(directions := group.leading(rows, least_norm)):
                group.append(group.preconditioner.solve(directions), tests)
                tests += len(directions)
        if tests == old_tests:
            return
        terms = np.zeros((tests, tests - _PROBES, count), self.projection.terms.dtype)
        terms[:old_tests, :old] = self.projection.terms
        self._project(self._terms, starts, terms)
        # Each term is Hermitian, so the new rows mirror the new columns.
        terms[old_tests:, :old] = terms[_PROBES:old_tests, old:].swapaxes(0, 1).conj()
        self.projection = Projection(terms, self._near_amplitudes(self.kernel, tests), self.drives)

    def projection_of(self, kernel: BandKernel) -> Projection:
        """Of another kernel on the same orders."""
        tests, vectors, _ = self.projection.terms.shape
        terms = np.zeros((tests, vectors, len(kernel.terms.own)), self.projection.terms.dtype)
        by_group = kernel.terms_by_group([group.sheets for group in self._groups])
        self._project(by_group, [_PROBES] * len(self._groups), terms)
        return Projection(terms, self._near_amplitudes(kernel, tests), self.drives)

    def spectra(self, currents: Values) -> Values:
        """(..., vector) -> (..., component, order)."""
        rows = currents.reshape(-1, len(self))
        spectra = np.empty((len(rows), 2, self.unknowns.orders[-1].stop), complex)
        for group in self._groups:
            own, basis = rows[:, group.tests[_PROBES:] - _PROBES], group.spectra[_PROBES:]
            place = spectra[..., group.orders]
            flat = basis.reshape(len(basis), place[0].size)
            if np.isrealobj(flat):
                parts = np.vstack([own.real, own.imag]) @ flat
                place.real, place.imag = parts.reshape(2, *place.shape)
            else:
                place[:] = (own @ flat).reshape(place.shape)
        return spectra.reshape(*currents.shape[:-1], 2, -1)

    def misses(self, currents: Values, kernels: Kernel, waves: Values | None = None) -> Values:
        """The spectra of Z·J − E, for `currents` (frequency, drive or wave, vector)."""
        fields = kernels.each_times(self.spectra(currents))
        for drive, (component, order) in enumerate(self._incident):
            if waves is None:
                fields[:, drive, component, order] -= 1
            else:
                fields[:, :, component, order] -= waves[:, drive]
        return fields

    def whitened_residuals(
        self, currents: Values, kernels: Kernel, waves: Values | None
    ) -> list[Values]:
        """Of `currents` (frequency, drive, vector), under the whole kernels at those frequencies.

        Each group's are (frequency, row, unknown). Real equations have rows for the real and the
        imaginary part of each drive's residual.
        """
        fields = self.misses(currents, kernels, waves)
        if np.isrealobj(self.projection.terms):
            fields = np.concatenate([fields.real, fields.imag], axis=1)
        rows = fields.reshape(-1, *fields.shape[2:])
        return [g.whitened(rows).reshape(*fields.shape[:2], -1) for g in self._groups]

    def _project(self, by_group: list[GroupTerms], starts: list[int], terms: Values) -> None:
        """Fills the columns of (test, vector, term) for each group's spectra from its start on."""
        for group, (inner, outer), first in zip(self._groups, by_group, starts, strict=True):
            step = max(_FIELD_ELEMENTS_AT_ONCE // (terms.shape[2] * group.spectra[0].size), 1)
            for start in range(first, len(group.tests), step):
                conjugates = group.spectra[start : start + step].conj()
                columns = group.tests[start : start + step] - _PROBES
                terms[group.tests[:, None], columns] = _tested(
                    group.spectra, inner.times(conjugates)
                )
                for number, link in outer:
                    other = self._groups[number]
                    terms[other.tests[:, None], columns] += _tested(
                        other.spectra[..., link.first], link.times(conjugates)
                    )

    def _near_amplitudes(self, kernel: BandKernel, tests: int) -> Values:
        """(near order · sheet · 2, test)."""
        amplitudes = np.zeros((*kernel.near_places.shape, 2, tests), self._groups[0].spectra.dtype)
        for group in self._groups:
            sheets = slice(group.sheets.start, group.sheets.stop)
            own = group.spectra[:, :, kernel.near_places[:, sheets] - group.orders.start]
            amplitudes[:, sheets, :, group.tests] = own.transpose(2, 3, 1, 0)
        return amplitudes.reshape(-1, tests)


def _tested(spectra: Values, conjugate_fields: Values) -> Values:
    """(test, ...) and (vector, term, ...) -> (test, vector, term)."""
    flat = spectra.reshape(len(spectra), -1)
    products = flat @ conjugate_fields.reshape(-1, flat.shape[1]).T
    return np.asarray(products.conj().reshape(len(spectra), *conjugate_fields.shape[:2]))


def _times(matrix: Values, columns: Values) -> Values:
    """A real matrix takes complex columns as pairs of reals, at half the cost."""
    return (matrix @ np.ascontiguousarray(columns).view(matrix.dtype)).view(complex)


def _as_rows(currents: Values, dtype: np.dtype) -> Values:
    rows = currents.reshape(-1, currents.shape[-1])
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
    return rows if dtype.kind == "c" else np.vstack([rows.real, rows.imag])


@lru_cache(maxsize=8)
def _noise(length: int) -> Reals:
    """Seeded, so that a design's result never depends on what was solved before it."""
    return np.random.default_rng(0).normal(0, _PROBES**-0.5, (length, _PROBES)).T
