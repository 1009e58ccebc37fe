"""The margin that is reported: at fine accuracy, on a sweep that resolves narrow spikes."""

import numpy as np
from numpy.typing import NDArray

from eesgen.records.stack import NORMAL, Incidence, Stack
from eesgen.search.goal import Goal
from eesgen.search.trial import Candidate
from eesgen.solver.solve import solve

# Of the spec's highest frequency.
STEP = 5e-4
# Off normal incidence a larger cell takes many seconds on the fine mesh, for each angle.
LARGEST_FINE_OBLIQUE = 11

# A resonance of width w at a distance d bends S by about w/d, so this finds one that is several
# hundred times narrower than the step.
_BEND = 3e-3
_ZOOMS, _ZOOM_POINTS, _MOST_BENDS = 3, 33, 40


def accuracy_at(goal: Goal, incidence: Incidence) -> str:
    return "fine" if incidence == NORMAL or goal.size <= LARGEST_FINE_OBLIQUE else "standard"


def band_margins_db(
    goal: Goal, candidate: Candidate, stack: Stack, incidence: Incidence
) -> list[float]:
    """For each band, the worst on the fine mesh, less how far that moved from the standard mesh."""
    bands, geometry = goal.spec.bands, goal.geometry(candidate.code)
    accuracy = accuracy_at(goal, incidence)
    sweeps_hz = [band.points(STEP * goal.spec.highest_hz) for band in bands]
    worst_db = np.full((2, len(bands)), np.inf)
    for _ in range(_ZOOMS + 1):
        all_hz = np.unique(np.concatenate(sweeps_hz))
        response = solve(geometry, stack, candidate.period_m, all_hz, incidence, accuracy)
        s = np.concatenate([response.s, response.s if accuracy != "fine" else response.standard_s])
        for number, band in enumerate(bands):
            inside = band.holds(all_hz)
            found_db = [band.worst_margin_db(mesh[inside]).min(initial=np.inf) for mesh in s]
            worst_db[:, number] = np.minimum(worst_db[:, number], found_db)
        sweeps_hz = _zoomed([(hz, s[:, all_hz.searchsorted(hz)]) for hz in sweeps_hz])
        if not sweeps_hz:
            break
    fine_db, standard_db = worst_db
    return list((fine_db - abs(fine_db - standard_db)).tolist())


def _zoomed(
    sweeps: list[tuple[NDArray[np.float64], NDArray[np.complex64]]],
) -> list[NDArray[np.float64]]:
    """Finer sweeps around the points where even sweeps of (mesh, frequency, out, in) bend most."""
    bends = [
        (bend, hz[middle - 1], hz[middle + 1])
        for hz, s in sweeps
        for middle, bend in enumerate(abs(np.diff(s, 2, axis=1)).max(axis=(0, 2, 3)), 1)
        if bend > _BEND
    ]
    return [np.linspace(low, high, _ZOOM_POINTS) for _, low, high in sorted(bends)[-_MOST_BENDS:]]
