"""A round's lessons: which of the solved cells serve each of many random targets.

The cells are (family, member): a family's leader, then its own draws, and then varied ones.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eesgen.generator.model import Floats
from eesgen.solver.solve import numerics
from eesgen.surrogate.host import Weights, gammas_in
from eesgen.surrogate.targets import conditions, grid_hz, misfits
from eesgen.training.random_targets import Scene, Scope, random_forms

MEMBERS, OWN = 16, 10
# For each target: the families that are tried, those whose pixels are taught, and the real rows.
SHORTLIST, TAUGHT, EXAMPLES = 12, 4, 4

_TARGETS_FOR_A_HOST = 256
# Of a target's bands, for each axis.
_POINTS = 12
# A target teaches little if every leader's mean misfit is over the first, or this share meets it.
_HOPELESS, _TOO_EASY = 0.85, 0.1
# A cell serves a target if its misfit is under the first, or within the second times a good one's.
_ENOUGH, _SLACK, _SOFTNESS = 0.6, 1.4, 0.15
# A family's odds go with this power of the share of its draws that serve.
_FAVOUR = 3


class Lessons(NamedTuple):
    """By target: the `families` that came nearest, and their `odds`, the likeliest first.

    `pixels` is the mean of the cells that served, in each of the first few of them.
    """

    conditions: Tensor
    families: Tensor
    odds: Tensor
    pixels: Tensor
    examples: Tensor


class Standing(NamedTuple):
    """By family: how many targets it `served`, and its members that did most.

    The leader served most. The heir beat all families by most, in the sum of its `gains`.
    """

    served: Tensor
    leaders: Tensor
    heirs: Tensor
    gains: Tensor


class Solved(NamedTuple):
    """Each (family, member, ...): the bits, the forward model's weights, and which are plain."""

    cells: Tensor
    weights: Weights
    plain: Tensor


def make_lessons(
    random: np.random.Generator, scope: Scope, solved: Solved, count: int
) -> tuple[Lessons, Standing]:
    parts: list[tuple[NDArray[Any], ...]] = []
    while (lacking := count - sum(len(part[0]) for part in parts)) > 0:
        wanted = min(lacking, _TARGETS_FOR_A_HOST)
        with numerics():
            parts.append(_try_targets(random, scope.draw(random), solved.weights, wanted))
    asked, tried, worst = (torch.tensor(np.concatenate(each)) for each in zip(*parts, strict=True))

    costs = worst.clamp_min(0.7 * _ENOUGH).log().where(solved.plain[tried], math.inf)
    # That of a draw in the best quarter of the best family's.
    good = costs[..., :OWN].kthvalue(OWN // 4, 2).values.amin(1).nan_to_num(posinf=0)[:, None, None]
    limits = (good + math.log(_SLACK)).clamp_min(math.log(_ENOUGH))
    rewards = ((limits - costs) / _SOFTNESS).sigmoid() + 1e-9

    worths = rewards[..., :OWN].mean(2) ** _FAVOUR
    odds, order = (worths / worths.sum(1, keepdim=True)).sort(1, descending=True)
    families = tried.gather(1, order)
    shares = rewards.take_along_dim(order[:, :TAUGHT, None], 1)
    shares /= shares.sum(2, keepdim=True)
    pixels = torch.einsum("tfm,tfmb->tfb", shares, solved.cells[families[:, :TAUGHT]].float())
    # Drawn by their rewards, with no repeats.
    noise = torch.from_numpy(random.standard_exponential(rewards.shape, np.float32))
    chosen = (rewards / noise).flatten(1).topk(EXAMPLES).indices
    examples = solved.cells[tried.gather(1, chosen // MEMBERS), chosen % MEMBERS]

    def by_family(values: Tensor, of: Tensor) -> Tensor:
        totals = values.new_zeros(len(solved.cells), *values.shape[2:])
        return totals.index_add(0, of.flatten(), values.flatten(0, 1))

    everyone = torch.arange(len(solved.cells))
    leaders = by_family(rewards / rewards.sum((1, 2), keepdim=True), tried).argmax(1)
    gains, heirs = by_family((good - costs).clamp_min(0), tried)[:, 1:].max(1)
    leader_cells, heir_cells = solved.cells[everyone, leaders], solved.cells[everyone, 1 + heirs]
    return (
        Lessons(asked, families, odds, pixels, examples),
        Standing(by_family(odds, families), leader_cells, heir_cells, gains),
    )


def _try_targets(
    random: np.random.Generator, scene: Scene, weights: Weights, count: int
) -> tuple[NDArray[Any], ...]:
    """Up to so many: their conditions, their nearest families, and the members' worst misfits."""
    terms = scene.host.terms(grid_hz(scene.host))
    leaders = np.zeros((len(weights), weights.shape[2], terms.shape[1]), np.complex64)
    leaders[..., scene.points] = gammas_in(weights[:, 0], terms[:, scene.points])
    forms = random_forms(random, scene, leaders, 2 * count)

    # A form is linear in these, so one product gives each leader's mean misfit for each target.
    moments = np.stack([abs(leaders) ** 2, -2 * leaders.real, -2 * leaders.imag], axis=3)
    totals = forms[..., :3].reshape(len(forms), -1) @ moments.reshape(len(leaders), -1).T
    means = (totals + forms[..., 3].sum((1, 2))[:, None]) / forms.any(3).sum((1, 2))[:, None]
    teaches = (means.min(1) < _HOPELESS) & ((means < _ENOUGH).mean(1) <= _TOO_EASY)
    # Some are kept even so, or a round on a hopeless band would never end.
    teaches[: count // 16 + 1] |= not teaches.any()
    rows = np.flatnonzero(teaches)[:count]

    forms, families = forms[rows], means[rows].argpartition(SHORTLIST)[:, :SHORTLIST]
    points = _spread_points(forms)
    at_points = np.take_along_axis(forms, points[..., None], 2)[:, :, None, None]
    worst = [
        misfits(limits, gammas_in(np.moveaxis(weights[tried], 2, 0), terms.T[where].mT)).max((0, 3))
        for tried, where, limits in zip(families, points, at_points, strict=True)
    ]
    features = np.tile(scene.host.features, (len(rows), 1))
    return conditions(forms, features), families, np.array(worst)


def _spread_points(forms: Floats) -> NDArray[np.intp]:
    """(target, axis, some points): each band's edges, and others evenly between them."""
    inside = np.asarray(forms.any(3))
    is_edge = ~(np.roll(inside, 1, -1) & np.roll(inside, -1, -1))
    steps = inside.cumsum(-1) * (_POINTS / 2) / inside.sum(-1, keepdims=True)
    ranks = inside * (1 + 2 * is_edge + steps % 1)
    return np.asarray(ranks.argpartition(-_POINTS)[..., -_POINTS:])
