"""One solve of one design in and beside a spec's bands, with the resonances between its points."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.raster import Design
from eesgen.records.setup import Setup
from eesgen.records.spec import Reals, Requirement, View, Waves
from eesgen.solver.lobes import lobe_waves
from eesgen.solver.nearby import solve_nearby
from eesgen.solver.onsets import first_lobe_hz
from eesgen.solver.solve import solve_designs
from eesgen.solver.symmetry import symmetry_of

STRETCHES = np.linspace(0.96, 1.04, 81)

# Of a band's highest frequency. The solver itself finds the resonances between the points.
_STEP, _MOST_POINTS = 2e-3, 250
# How far beyond a band resonances are watched.
_WATCHED = 0.08
_ROUNDING_DB = 1e-3
_MOST_SLACK = 3


@dataclass(frozen=True, order=True)
class Point:
    """`part` names the polarisation, and whatever else tells the requirement's parts apart."""

    margin_db: float
    frequency_hz: float
    part: str


@dataclass(frozen=True, eq=False)
class Sweep:
    """`s` is at the common points. `all_hz` has the resonances among them, and `all_s` their S.

    S is (frequency, out, in), and that of a set has the state before those.
    """

    s: Waves
    all_hz: Reals
    all_s: Waves
    view: View

    def margin_db(self, requirement: Requirement, s: Waves) -> Reals:
        """(..., frequency): of an S like this one's, with any further axes in front."""
        return requirement.margin_db(
            np.moveaxis(s, -4, 0) if requirement.is_of_set else s, self.view
        )

    def least(self, requirement: Requirement, beyond: float = 0.0) -> Point:
        """In the band, widened by this share."""
        inside = np.flatnonzero(distance(requirement, self.all_hz) <= beyond)
        names, margins_db = self._parts(requirement)
        at = inside[margins_db[inside].min(axis=1).argmin()]
        return Point(
            float(margins_db[at].min()), float(self.all_hz[at]), _name(names, margins_db[at])
        )

    def stretched_db(self, requirement: Requirement) -> Reals:
        """(stretch,): the least margin with a longer period, which lowers the curve in step."""
        margins_db = self._parts(requirement)[1].min(axis=1)
        edges_hz = np.outer([requirement.lowest_hz, requirement.highest_hz], STRETCHES)
        is_inside = (edges_hz[0, :, None] <= self.all_hz) & (self.all_hz <= edges_hz[1, :, None])
        inside_db = np.where(is_inside, margins_db, np.inf).min(axis=1)
        at_edges_db = np.interp(edges_hz, self.all_hz, margins_db).min(axis=0)
        return np.asarray(np.minimum(inside_db, at_edges_db))

    def dips(self, requirement: Requirement, below_db: float) -> list[Point]:
        """The margin's local minima that lie beside the band, and under this level.

        A power is followed in each polarisation. The sides of a phase window are not, since one
        rises wherever the other falls.
        """
        names, parts_db = self._parts(requirement)
        margins_db = parts_db.min(axis=1, keepdims=True) if requirement.needs_view else parts_db
        middle = margins_db[1:-1]
        is_dip = (middle < margins_db[:-2]) & (middle <= margins_db[2:]) & (middle < below_db)
        distances = distance(requirement, self.all_hz)
        is_watched = (distances[:-2] <= _WATCHED) & (distances[2:] <= _WATCHED)
        found = np.flatnonzero(is_dip.any(axis=1) & is_watched & (distances[1:-1] > 0)) + 1
        return [
            Point(
                float(margins_db[at, is_dip[at - 1]].min()),
                float(self.all_hz[at]),
                _name(names, parts_db[at]),
            )
            for at in found
        ]

    def _parts(self, requirement: Requirement) -> tuple[tuple[str, ...], Reals]:
        """Their names, and their margins (frequency, part)."""
        if requirement not in self._known:
            names, margins_db = zip(*requirement.parts(self.all_s, self.view), strict=True)
            self._known[requirement] = names, np.transpose(margins_db)
        return self._known[requirement]

    @cached_property
    def _known(self) -> dict[Requirement, tuple[tuple[str, ...], Reals]]:
        return {}


def _name(names: Sequence[str], margins_db: Reals) -> str:
    """The worst part's; TE or TM, if a mix of them is worse by no more than rounding."""
    return names[int((margins_db <= margins_db.min() + _ROUNDING_DB).argmax())]


def sweep_of(design: Design, setup: Setup, requirements: Sequence[Requirement] = ()) -> Sweep:
    """The `setup` has rising frequencies. S has the grating lobes that these requirements count."""
    response = solve_designs([design], setup, resonances=True, slack=_slack(setup, requirements))
    assert response.resonance_hz is not None and response.resonance_s is not None
    found = np.isfinite(response.resonance_hz[0])
    all_hz = np.concatenate([setup.sweep_hz, response.resonance_hz[0, found]])
    all_s = np.concatenate([response.s[0], response.resonance_s[0, found]])
    all_s = with_lobes(all_s, design, setup.stating(frequency_hz=all_hz), requirements)
    order = np.argsort(all_hz)
    return Sweep(all_s[: len(setup.sweep_hz)], all_hz[order], all_s[order], View.of(setup))


def nearby_s(
    design: Design, setups: Sequence[Setup], requirements: Sequence[Requirement]
) -> list[Waves]:
    """In the first setup, and to first order in the others, whose stacks differ a little."""
    stacks, slack = [each.stack for each in setups[1:]], _slack(setups[0], requirements)
    found = zip(solve_nearby(design, setups[0], stacks, slack), setups, strict=True)
    return [with_lobes(s, design, setup, requirements) for s, setup in found]


def _slack(setup: Setup, requirements: Sequence[Requirement]) -> float:
    """As much as keeps the sweep's error to about 0.01 dB at the deepest level.

    Perfect metal gets none, since its resonances may be of any narrowness.
    """
    is_lossy = all(s.resistance_ohm or s.metal.conductivity_s_m for s in setup.stack.sheets)
    if not requirements or not is_lossy:
        return 1.0
    deepest_db = max(each.limit_db for each in requirements)
    return float(np.clip(10 ** (1 - deepest_db / 40), 1, _MOST_SLACK))


def set_sweep(states: Sequence[Sweep]) -> Sweep:
    """Of designs at the same points. At one's resonance, the others' S is interpolated."""
    if len(states) == 1:
        return states[0]
    all_hz = np.unique(np.concatenate([each.all_hz for each in states]))
    all_s: list[Any] = [
        np.apply_along_axis(partial(np.interp, all_hz, each.all_hz), 0, each.all_s[:, :4])
        for each in states
    ]
    return Sweep(as_set([each.s for each in states]), all_hz, as_set(all_s), states[0].view)


def as_set(states: Sequence[Waves]) -> Waves:
    """(state, frequency, out, in), with four ports if any has them, and with no lobes."""
    are_two = all(each.shape[-1] == 2 for each in states)
    return np.array([each if are_two else four_ports(each) for each in states])


def with_lobes(
    s: Waves, design: Design, setup: Setup, requirements: Iterable[Requirement]
) -> Waves:
    """S at the setup's frequencies, with rows for the grating lobes if a requirement counts any."""
    counting = [each for each in requirements if each.quantity.is_upper_bound]
    # The lattice's onset is quick to find, and no design's is lower.
    if all(each.highest_hz < first_lobe_hz(None, setup) for each in counting):
        return s
    onset_hz = first_lobe_hz(design, setup)
    bands = [distance(each, setup.sweep_hz) for each in counting if each.highest_hz >= onset_hz]
    is_lit = (np.min(bands, axis=0, initial=np.inf) <= _WATCHED) & (setup.sweep_hz >= onset_hz)
    if not is_lit.any():
        return s
    waves = lobe_waves(design, setup.stating(frequency_hz=setup.sweep_hz[is_lit]))
    lobes = np.zeros((len(s), *waves.shape[1:]), s.dtype)
    lobes[is_lit] = waves
    return np.concatenate([four_ports(s), lobes], axis=1)


def four_ports(s: Waves) -> Waves:
    """With TE and TM both, and with no lobes."""
    return np.kron(np.eye(2, dtype=s.dtype), s) if s.shape[-1] == 2 else s[..., :4, :]


def symmetry_name(designs: Iterable[Design], setup: Setup) -> str:
    """Of what all these designs have, as `Criteria.incidences` takes it."""
    in_x, in_y, is_square = np.all([symmetry_of(design, setup) for design in designs], axis=0)
    if in_x and in_y:
        return "square" if is_square else "mirrors"
    return "mirror x" if in_x else "mirror y" if in_y else "none"


def distance(requirement: Requirement, frequency_hz: Reals | float) -> Reals:
    """From the band, as a share of the frequency; 0 inside it."""
    below, above = requirement.lowest_hz / frequency_hz, frequency_hz / requirement.highest_hz
    return np.asarray(np.maximum(np.maximum(below, above) - 1, 0))


def band_points_hz(requirements: Iterable[Requirement], watch: bool = False) -> NDArray[np.float64]:
    """Through the bands, and to `watch` for resonances some way beside them."""
    points, beyond = [], np.arange(1 + 2 * _STEP, 1 + _WATCHED * watch, 2 * _STEP)
    for each in requirements:
        step_hz = max(_STEP * each.highest_hz, (each.highest_hz - each.lowest_hz) / _MOST_POINTS)
        points += [each.lowest_hz / beyond, each.points(step_hz), each.highest_hz * beyond]
    return np.unique(np.concatenate(points))


def round_period(period_m: float) -> float:
    """To a number that is easy to write down, in steps of a third of a percent at most."""
    return round(float(period_m), -math.floor(math.log10(period_m / 300)))
