"""The share of builds that meet the spec, from a model of S in the deviations.

    S(f · (1 + Σ δᵢxᵢ)) = S₀(f) + Σ aᵢ(f) xᵢ + Σ bᵢ(f) xᵢ² + Σ cᵢⱼ(f) xᵢxⱼ

passes through the solves with one and two variations off. The complex S is smooth where a level in
dB is not, as at a null; and the shifts δ follow a sharp resonance, as no polynomial could.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eesgen.pictures.traces import Reals, Waves
from eesgen.records.spec import Requirement, View
from eesgen.report.study import BESIDE, Point, Study, each_alone, window_hz

DRAWS = 2000
SIGMAS = 3

# A model that errs by this share of the range of the margins, and by this much, is only rough.
_ROUGH_SHARE, _ROUGH_DB = 0.15, 0.05
# The second difference of S from point to point.
_ROUGH_BEND = 0.05


@dataclass(frozen=True)
class Yields:
    """With each deviation normal and its tolerance at `SIGMAS`; and with each uniform within it.

    `error_db` is the model's largest at the solves that it was not fitted to, if there are any.
    """

    normal: float
    uniform: float
    error_db: float | None
    is_rough: bool


def estimate_yields(study: Study) -> Yields:
    """The study has each variation alone."""
    builds = draws(len(study.subject.variations))
    normal, uniform = (
        float((margins_db(study, builds[kind]) >= 0).all(axis=1).mean())
        for kind in ("normal", "uniform")
    )
    unfitted = [point for point in study.s if point not in _fitted_points(study)]
    if not unfitted:
        return Yields(normal, uniform, None, _is_too_sharp(study))
    errors_db = abs(_modelled_db(study, np.array(unfitted)) - study.margins_db(unfitted))
    ranges_db = np.ptp(study.margins_db(list(study.s)), axis=0)
    errs = np.any(errors_db > np.maximum(_ROUGH_SHARE * ranges_db, _ROUGH_DB))
    return Yields(normal, uniform, float(errors_db.max()), bool(errs) or _is_too_sharp(study))


def _is_too_sharp(study: Study) -> bool:
    """Whether S in a band, at any solve, bends too sharply to be interpolated."""
    s, sweep_hz = np.concatenate(list(study.s.values())), study.subject.near_spec.sweep_hz
    bands = (s[:, each.covers(sweep_hz)] for each in study.subject.criteria.requirements)
    return any(np.any(abs(np.diff(band, 2, axis=1)) > _ROUGH_BEND) for band in bands)


def draws(variations: int) -> dict[str, Reals]:
    """(build, variation) for each distribution. They are fixed, so that a page can be repeated."""
    random, shape = np.random.default_rng(0), (DRAWS, variations)
    return {"normal": random.normal(0, 1 / SIGMAS, shape), "uniform": random.uniform(-1, 1, shape)}


def margins_db(study: Study, shares: Reals) -> Reals:
    """(build, requirement), from (build, variation).

    The verdict allows for the mesh and for resonances between the points, so the model's margins
    are moved to agree with it at the nominal point and at the worst. Every build of a stack pays
    the whole cost of its registration.
    """
    subject, found_db = study.subject, _modelled_db(study, shares)
    stated = subject.margins
    if stated is None or stated.nominal_margins_db is None:
        return found_db
    for index, worst in enumerate(subject.worst_points):
        verdict_db = np.array([stated.band_margins_db[index], stated.nominal_margins_db[index]])
        verdict_db[1] -= stated.registration_costs_db[index] if stated.registration_costs_db else 0
        own_db = study.margins_db(
            [worst if worst in study.s else subject.nominal, subject.nominal]
        )[:, index]
        own_db[0] = min(own_db)
        found_db[:, index] += np.interp(found_db[:, index], own_db, verdict_db - own_db)
    return found_db


def _pairs(study: Study) -> list[tuple[int, int]]:
    every = combinations(range(len(study.subject.variations)), 2)
    return [pair for pair in every if study.subject.off(1, *pair) in study.s]


def _fitted_points(study: Study) -> list[Point]:
    return each_alone(study.subject) + [study.subject.off(1, *pair) for pair in _pairs(study)]


def _modelled_db(study: Study, shares: Reals) -> Reals:
    """(build, requirement): the least in the band, at any angle."""
    points, pairs = _fitted_points(study), _pairs(study)
    fitted, sweep_hz = np.array(points), study.subject.near_spec.sweep_hz

    def terms(x: Reals) -> Reals:
        return np.column_stack([np.ones(len(x)), x, x**2, *(x[:, i] * x[:, j] for i, j in pairs)])

    weights = (terms(shares) @ np.linalg.inv(terms(fitted))).astype(np.float32)

    def at_one_angle(requirement: Requirement, s: Waves, view: View) -> Reals:
        lowest_hz, highest_hz = window_hz(requirement)
        is_near = (sweep_hz >= lowest_hz) & (sweep_hz <= highest_hz)
        s, near_hz = s[:, is_near], sweep_hz[is_near]
        shifts = _shifts(s[1 : 1 + 2 * shares.shape[1]], near_hz)
        unshifted = _resampled(s, near_hz, np.outer(1 + fitted @ shifts, near_hz))
        band_hz = near_hz[requirement.covers(near_hz)] / (1 + shares @ shifts)[:, None]
        built = _resampled(np.tensordot(weights, unshifted, 1), near_hz, band_hz)
        return np.asarray(study.subject.margin_db(requirement, built, view).min(axis=1))

    by_angle = np.stack([study.s[point] for point in points], axis=1)
    found_db = [
        np.min([at_one_angle(r, by_angle[at], view) for at, view in study.subject.views(r)], axis=0)
        for r in study.subject.criteria.requirements
    ]
    return np.asarray(np.transpose(found_db), float)


def _shifts(ends: Waves, sweep_hz: Reals) -> Reals:
    """For each variation, the relative shift that best lays the curves of its two ends together."""
    most = BESIDE / 3
    tried = np.linspace(-most, most, 101)
    inner_hz = sweep_hz[
        (sweep_hz > sweep_hz[0] * (1 + most)) & (sweep_hz < sweep_hz[-1] * (1 - most))
    ]
    shifts = []
    for upper, lower in zip(ends[::2, None], ends[1::2, None], strict=True):
        apart = _resampled(upper, sweep_hz, np.outer(1 + tried, inner_hz))
        apart -= _resampled(lower, sweep_hz, np.outer(1 - tried, inner_hz))
        shifts.append(tried[(abs(apart) ** 2).sum(axis=(1, 2, 3)).argmin()])
    # Together they must leave the band within the frequencies that were solved.
    return np.asarray(shifts / np.maximum(1, np.abs(shifts).sum() / (2 * most)))


def _resampled(s: Waves, sweep_hz: Reals, wanted_hz: Reals) -> Waves:
    """(curve, wanted, out, in), from (curve, frequency, out, in) and (curve, wanted)."""
    place = np.interp(wanted_hz, sweep_hz, np.arange(len(sweep_hz)))
    below = np.minimum(place.astype(int), len(sweep_hz) - 2)
    share, curve = (place - below).astype(np.float32)[..., None, None], np.arange(len(s))[:, None]
    return np.asarray(s[curve, below] * (1 - share) + s[curve, below + 1] * share)
