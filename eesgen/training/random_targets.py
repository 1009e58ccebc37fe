"""The hosts and targets on which a response generator is trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput
from eesgen.generator.model import Floats
from eesgen.records.requirement import Requirement
from eesgen.records.setup import Setup
from eesgen.records.stack import Layer, Stack
from eesgen.solver.layers import each_alone
from eesgen.solver.onsets import grating_lobe_hz
from eesgen.surrogate.circuit import Gammas
from eesgen.surrogate.host import Host
from eesgen.surrogate.targets import (
    GRID_HZ,
    band_points,
    disc_forms,
    grid_hz,
    limit_forms,
    power_forms,
)
from eesgen.training.request import OwnStack

_BANDS, _LEVELS = 3, 8
# By kind of requirement, the loosest and the strictest level in dB.
_LEVELS_DB = {
    "stop": (4, 28),
    "pass": (4, 0.3),
    "reflect": (3, 0.3),
    "match": (8, 22),
    "absorb": (5, 22),
}
_STOP, _PASS, _REFLECT, _MATCH, _ABSORB = range(len(_LEVELS_DB))
# Of targets that are a cell's own response, as the sheets of a stack get them.
_LIKE_SHARE, _LIKE_RADII = 0.15, (0.15, 0.6)
# Few cells resonate below this on the reference stack, so few bands are centred there.
_RESONANT_HZ = 18e9
# Only the layers' thicknesses over it matter.
_PERIOD_M = 0.01
_LOBE_SHARE = 0.95


class Scene(NamedTuple):
    """A host, and the points of the grid at which it may be asked for anything."""

    host: Host
    points: slice


@dataclass(frozen=True)
class Scope:
    """A user's own `scenes`; with none, any stack of the usual materials."""

    scenes: Sequence[Scene] = ()

    @classmethod
    def of(cls, own: OwnStack) -> Self:
        """Each sheet of the stack, near the period, or at all that `design` might choose."""
        if not own.given:
            return cls()
        setup = own.applied_to(Setup())
        if setup.period_y_m or not (own.freq or setup.period_m):
            raise BadInput("Your own stack needs --freq, or one --period, or both.")
        lowest_hz, highest_hz = own.freq or (0.0, _LOBE_SHARE * grating_lobe_hz(setup.period_m))
        if setup.period_m:
            periods_m = setup.period_m * np.linspace(0.95, 1.05, 3)
        else:
            periods_m = _LOBE_SHARE * grating_lobe_hz(1.0) / highest_hz * np.geomspace(0.2, 1, 16)
        stacks = each_alone(setup.stack.in_bands([(lowest_hz or highest_hz, highest_hz)]))
        hosts = [Host(stack, float(period_m)) for stack in stacks for period_m in periods_m]
        scenes = [
            Scene(host, band_points(host, lowest_hz, highest_hz))
            for host in hosts
            if lowest_hz < grid_hz(host)[-1] and grid_hz(host)[0] < highest_hz
        ]
        if not scenes:
            raise BadInput(
                "--freq is outside a generator's range, which is a period of about 0.02 to 0.9 "
                "wavelengths. Check the units, or leave out --period."
            )
        return cls(scenes)

    def draw(self, random: np.random.Generator) -> Scene:
        if self.scenes:
            return self.scenes[int(random.integers(len(self.scenes)))]
        host = Host(_random_stack(random), _PERIOD_M)
        # Where an order is trapped, a thick layer has resonances of its own.
        index = np.sqrt(host.circuit.medium[0])
        highest_hz = min(_LOBE_SHARE, 1.05 / index) * grating_lobe_hz(_PERIOD_M)
        return Scene(host, band_points(host, 0, highest_hz))


def _random_stack(random: np.random.Generator) -> Stack:
    def between(least: float, most: float) -> float:
        return float(least * (most / least) ** random.random())

    def layer(thinnest: float, thickest: float) -> Layer:
        permittivity = between(2, 4.6 if random.random() < 0.6 else 10.5)
        return Layer(permittivity, between(5e-4, 0.03), _PERIOD_M * between(thinnest, thickest))

    ground = random.random() < 0.25
    behind = [layer(0.05, 0.35) if ground else layer(0.01, 0.9)]
    if random.random() < 0.25:
        behind.insert(0, layer(0.005, 0.05))
    if ground and random.random() < 0.4:
        behind = [layer(0.005, 0.05), Layer(1.05, 0.001, _PERIOD_M * between(0.08, 0.5))]
    elif not ground and random.random() < 0.05:
        behind = []
    before = [layer(0.005, 0.3)] if random.random() < 0.2 else []
    is_ink = random.random() < (0.8 if ground else 0.25)
    ohms = between(*((1, 200) if ground else (0.1, 30))) if is_ink else 0.0
    return Stack(behind, before, ground, ohms)


def random_forms(random: np.random.Generator, scene: Scene, cells: Gammas, count: int) -> Floats:
    """(target, axis, point, coefficient): limits in up to three bands, or near some cell's Γ.

    `cells` is (cell, axis, point). Many of the targets are more than any cell can meet.
    """
    axes = cells.shape[1]
    bands = _bands(random, scene, count * axes).reshape(count, axes, -1)
    # A polariser asks different things of the two axes in the same bands.
    bands = np.where(random.random((count, 1, 1)) < 0.7, bands[:, :1], bands)
    kinds = _kinds(random, scene.host.stack, (count, axes))
    rows = 1 + kinds * _LEVELS + random.integers(_LEVELS, size=kinds.shape)
    rows = np.take_along_axis(np.pad(rows, [(0, 0), (0, 0), (1, 0)]), bands, axis=2)
    forms = _limits(random, scene.host)[rows, np.arange(len(GRID_HZ))]

    is_metal_mirror = scene.host.stack.ground and not scene.host.stack.sheet.is_resistive
    like = np.flatnonzero(random.random(count) < (1 if is_metal_mirror else _LIKE_SHARE))
    radii = np.geomspace(*_LIKE_RADII)[random.integers(50, size=(len(like), axes, 1))]
    discs = disc_forms(cells[random.integers(len(cells), size=len(like))], radii)
    forms[like] = discs * (bands[like, ..., None] > 0)
    return np.asarray(forms)


def _bands(random: np.random.Generator, scene: Scene, count: int) -> NDArray[np.intp]:
    """(target, point): the number of the band that each point is in, from 1; 0 outside them."""
    points = np.arange(len(GRID_HZ))[scene.points]
    likings = np.minimum(GRID_HZ[points], _RESONANT_HZ) ** 1.5
    centres = np.sort(random.choice(points, (_BANDS, count), p=likings / likings.sum()), axis=0)
    reaches = 0.5 + random.exponential(np.where(random.random(centres.shape) < 0.15, 20, 5))
    # Most targets have two bands.
    used = random.choice([1, 2, 3], count, p=[0.15, 0.6, 0.25])
    ranks = random.random(centres.shape).argsort(axis=0)
    found, number = np.zeros((count, len(GRID_HZ)), np.intp), np.zeros(count, np.intp)
    for centre, reach, is_used in zip(centres, reaches, ranks < used, strict=True):
        number += is_used
        inside = is_used[:, None] & (abs(points - centre[:, None]) <= reach[:, None])
        found[:, points] = np.where(inside, number[:, None], found[:, points])
    return found


def _kinds(random: np.random.Generator, stack: Stack, shape: tuple[int, int]) -> NDArray[np.intp]:
    """(..., band). Mostly a band that is let in alternates with one that is turned back."""
    lets_in = (np.arange(_BANDS) + random.integers(2, size=(*shape, 1))) % 2 == 1
    chances = random.random(lets_in.shape)
    lets_in ^= random.random(lets_in.shape) < 0.1
    if stack.ground:
        return np.where(lets_in | (chances < 0.5), _ABSORB, _REFLECT)
    through = np.where(chances < 0.85, _PASS, _MATCH)
    return np.where(lets_in, through, np.where(chances < 0.85, _STOP, _REFLECT))


def _limits(random: np.random.Generator, host: Host) -> Floats:
    """(row, point, coefficient): nothing, and then each kind of limit at some levels."""
    rows = [np.zeros((len(GRID_HZ), 4), np.float32)]
    for kind, (loosest, strictest) in _LEVELS_DB.items():
        shares = (np.arange(_LEVELS) + random.random()) / _LEVELS
        limits = [Requirement(kind, 1, 1, loosest * (strictest / loosest) ** s) for s in shares]
        powers = power_forms(host, limits[0], grid_hz(host))
        rows += [limit_forms(powers, each) for each in limits]
    return np.array(rows)
