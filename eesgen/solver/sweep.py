"""The fast sweep: a small basis of currents that serves a whole band, or a part of a busy one.

The basis grows from the preconditioned residuals at a few frequencies. Each frequency of the band
is accepted only once its own residual is small, so a narrow resonance can't slip through.
"""

import numpy as np

from eesgen.errors import Unmet
from eesgen.solver.arrays import Indices, Reals, Values
from eesgen.solver.basis import Basis
from eesgen.solver.kernel import Samples

# The error of S is of second order in the residual.
TOLERANCE = 1e-2
MAX_VECTORS = 1500

_FIRST_FREQUENCIES = 8
# Exact residuals are taken at so many of the watched frequencies in a round: the worst.
_RESIDUALS_AT_ONCE = 4
# A basis of more vectors is condensed for each of a few runs of frequencies, from so many of them.
_CONDENSED_PAST, _RUNS, _SNAPSHOTS = 20, 3, 9


def sweep(basis: Basis, samples: Samples, weights: Reals, is_new: bool = True) -> Values:
    """(frequency, drive, drive): the mean current that a unit incident field drives.

    The frequencies rise. `weights` (frequency,) put the residual's square on the scale of S. A
    basis that is not new has served the frequencies around these already.
    """
    count = len(samples.k0)
    admittance = np.empty((count, len(basis.drives), len(basis.drives)), complex)
    pending = np.arange(count)
    watched = _spread(pending, _FIRST_FREQUENCIES if is_new else 0)
    while len(pending):
        if len(watched):
            _converge(basis, samples.take(watched), weights[watched])
        admittance[pending], residuals = _solve(basis, samples.take(pending), weights[pending])
        failed = residuals > TOLERANCE
        watched, pending = pending[failed & _is_peak(residuals)], pending[failed]
    return admittance


def _converge(basis: Basis, watched: Samples, weights: Reals) -> None:
    """Enrich until the residuals at the watched frequencies are well within tolerance."""
    threshold = TOLERANCE / 2
    kernels, open_ones = basis.kernel.whole(watched), np.arange(len(weights))
    # The first pass always adds a vector, or a pessimistic estimate could recur without end.
    least_norm = 0.0
    while len(open_ones):
        if len(basis) > MAX_VECTORS:
            raise Unmet("The sweep did not converge. Simulate a narrower band or a smaller angle.")
        solved = basis.projection.solve(watched.take(open_ones))
        estimates = solved.residuals * weights[open_ones]
        if least_norm and estimates.max() < threshold:
            return
        worst = np.argsort(-estimates)[:_RESIDUALS_AT_ONCE]
        chosen = open_ones[worst]
        waves = None if watched.waves is None else watched.waves[chosen]
        residuals = basis.whitened_residuals(solved.currents[worst], kernels.take(chosen), waves)
        for each in residuals:
            each *= weights[chosen, None, None]
        vectors = len(basis)
        basis.enrich(
            [each.reshape(len(each) * each.shape[1], -1) for each in residuals], least_norm
        )
        estimates[worst] = np.sqrt(sum(np.vecdot(r, r).real.sum(axis=1) for r in residuals))
        open_ones = open_ones[estimates > threshold]
        # A residual may be spread so thinly that none of its directions is strong enough.
        is_stuck = len(basis) == vectors and estimates[worst].max() > threshold
        least_norm = 0.0 if is_stuck else threshold / 2


def _solve(basis: Basis, samples: Samples, weights: Reals) -> tuple[Values, Reals]:
    """The admittances, and the weighted estimates of their residuals."""
    whole, count = basis.projection, len(weights)
    if len(basis) <= _CONDENSED_PAST or count < 3 * _RUNS * _SNAPSHOTS:
        solved = whole.solve(samples)
        return solved.admittance, solved.residuals * weights
    runs = []
    for run in np.array_split(np.arange(count), _RUNS):
        snapshots = whole.solve(samples.take(_spread(run, _SNAPSHOTS))).currents
        runs.append(whole.condensed(snapshots).solve(samples.take(run)))
    admittance = np.concatenate([run.admittance for run in runs])
    residuals = np.concatenate([run.residuals for run in runs]) * weights
    failed = np.flatnonzero(residuals > TOLERANCE)
    again = whole.solve(samples.take(failed))
    admittance[failed], residuals[failed] = again.admittance, again.residuals * weights[failed]
    return admittance, residuals


def _spread(indices: Indices, count: int) -> Indices:
    """So many of these consecutive indices, evenly and with both ends."""
    return np.unique(np.linspace(indices[0], indices[-1], count).astype(np.intp))


def _is_peak(values: Reals) -> Values:
    padded = np.concatenate([[0], values, [0]])
    return np.asarray(values >= np.maximum(padded[:-2], padded[2:]))
