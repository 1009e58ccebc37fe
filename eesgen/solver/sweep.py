"""The fast sweep: a small basis of currents that serves a whole band, or a part of a busy one.

The basis grows from the preconditioned residuals at a few frequencies. Each frequency of the band
is accepted only once its own residual is small, so a narrow resonance can't slip through.
"""

import numpy as np

from eesgen.errors import Unmet
from eesgen.solver.arrays import Indices, Reals, Values
from eesgen.solver.basis import Basis
from eesgen.solver.kernel import Samples
from eesgen.solver.projection import Projection

# The error of S is of second order in the residual.
TOLERANCE = 1e-2
MAX_VECTORS = 1500

_FIRST_FREQUENCIES = 10
# Exact residuals are taken at so many of the watched frequencies in a round: the worst.
_RESIDUALS_AT_ONCE = 5
# |Σr²| over Σ|r|², which is 1 for a real residual times any phase.
_NEARLY_REAL = 0.9
# A basis of more vectors is condensed for each of a few runs of frequencies, from so many of them.
_CONDENSED_PAST, _RUNS, _SNAPSHOTS = 20, 3, 9


def sweep(basis: Basis, samples: Samples, waves: Values, is_new: bool = True) -> Values:
    """(frequency, drive, drive): the mean current that a unit incident field drives.

    The frequencies rise. `waves` (frequency, drive, wave) are the mixtures of the drives that must
    converge, weighted so that a residual's square is on the scale of S (eq. 13). A basis that is
    not new has served the frequencies around these already.
    """
    pending, drives = np.arange(len(waves)), waves.shape[1]
    admittance = np.empty((len(waves), drives, drives), complex)
    watched = _spread(pending, _FIRST_FREQUENCIES if is_new else 0)
    while True:
        if len(watched):
            _converge(basis, samples.take(watched), waves[watched])
        admittance[pending], residuals = _solve(basis, samples.take(pending), waves[pending])
        failed = residuals > TOLERANCE
        if not failed.any():
            return admittance
        watched, pending = pending[failed & _is_peak(residuals)], pending[failed]


def _converge(basis: Basis, samples: Samples, waves: Values) -> None:
    """Enrich until the residuals at these frequencies are well within tolerance."""
    # A stricter first round gets the small loss of a plain cell right. With no threshold at all it
    # would add rounding noise, and make the basis of a speck of metal singular.
    threshold = TOLERANCE / 10
    while len(basis) <= MAX_VECTORS:
        currents, misses = basis.projection.solve(samples)
        misses = misses @ waves
        estimates = _norms(misses)
        still_open = (-estimates).argsort()[: np.count_nonzero(~(estimates < threshold))]
        if not len(still_open):
            return
        worst = still_open[:_RESIDUALS_AT_ONCE]
        mixtures = waves.take(worst, 0)
        if basis.dtype == float:
            mixtures = _for_real_parts(mixtures, misses.take(worst, 0))
        residuals = basis.residuals(samples.take(worst), currents.take(worst, 0), mixtures)
        basis.enrich(residuals, threshold / 2)
        threshold = TOLERANCE / 2
        if len(still_open) < len(waves):
            samples, waves = samples.take(still_open), waves.take(still_open, 0)
    raise Unmet("The sweep did not converge. Simulate a narrower band or a smaller angle.")


def _for_real_parts(waves: Values, misses: Values) -> Values:
    """The waves at the phases whose residuals a real basis needs the real parts of.

    With little loss a residual is nearly real once its phase is turned back, so one phase serves.
    """
    squares = (misses * misses).sum(axis=1)
    has_room = 2 * len(waves) <= _RESIDUALS_AT_ONCE
    if has_room or abs(squares).sum() < _NEARLY_REAL * np.vdot(misses, misses).real:
        return np.concatenate([waves, 1j * waves], axis=2)
    return np.asarray(waves * np.sqrt(np.sign(squares.conj()))[:, None])


def _solve(basis: Basis, samples: Samples, waves: Values) -> tuple[Values, Reals]:
    """The admittances, and the estimates of their residuals."""

    def on(projection: Projection, these: Indices | slice) -> tuple[Values, Reals]:
        currents, misses = projection.solve(samples.take(these))
        return projection.admittance(currents), _norms(misses @ waves[these])

    whole = basis.projection
    if len(basis) <= _CONDENSED_PAST or len(waves) < 3 * _RUNS * _SNAPSHOTS:
        return on(whole, slice(None))
    runs = []
    for run in np.array_split(np.arange(len(waves)), _RUNS):
        some = _spread(run, _SNAPSHOTS)
        snapshots = whole.solve(samples.take(some)).currents @ waves[some]
        runs.append(on(whole.condensed(snapshots), run))
    admittance, residuals = map(np.concatenate, zip(*runs, strict=True))
    if len(failed := np.flatnonzero(residuals > TOLERANCE)):
        admittance[failed], residuals[failed] = on(whole, failed)
    return admittance, residuals


def _norms(misses: Values) -> Reals:
    """(frequency,): of the whitened residuals, from what the probes see of them (eq. 13)."""
    flat = misses.reshape(len(misses), -1).view(float)
    return np.asarray(np.sqrt(np.vecdot(flat, flat)))


def _spread(indices: Indices, count: int) -> Indices:
    """So many of these indices, evenly and with both ends."""
    count = min(count, len(indices))
    return indices[np.arange(count) * (len(indices) - 1) // max(count - 1, 1)]


def _is_peak(values: Reals) -> Values:
    padded = np.concatenate([[0], values, [0]])
    return np.asarray(values >= np.maximum(padded[:-2], padded[2:]))
