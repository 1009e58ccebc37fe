"""What a scan learns from: the likelihood of real cells, and which of their pixels conduct."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.special import log_ndtr

from eesgen.cells.classes import classify_codes
from eesgen.cells.geometry import Bits
from eesgen.cells.space import CellSpace
from eesgen.training.recipe import Recipe
from eesgen.training.scan import ScanNet, fronts, lines_and_lanes
from eesgen.training.task import Task


class Teacher(nn.Module):
    """None of this is exported."""

    odds: Tensor
    links: Tensor
    powers: Tensor

    def __init__(self, task: Task, recipe: Recipe) -> None:
        super().__init__()
        metadata, bits = task.metadata, task.stored.numpy()
        self.link_weight = recipe.link_weight
        is_even = (metadata.scheme, metadata.condition) == (
            "rule",
            "classes",
        ) and not metadata.private
        odds = even_odds(bits, metadata.space) if is_even else bits
        self.register_buffer("odds", torch.tensor(odds, dtype=torch.float16), persistent=False)
        self.register_buffer("links", torch.tensor(links(bits, metadata.space)), persistent=False)
        powers = 2 ** torch.arange(8, dtype=torch.uint8)
        self.register_buffer("powers", powers, persistent=False)

    def loss(
        self, network: nn.Module, rows: Tensor, real: Tensor, condition: Tensor | None
    ) -> Tensor:
        """In nats for each cell. The likelihood alone is far too slow to teach conduction."""
        assert isinstance(network, ScanNet)
        scores, states = network.follow(real, condition)
        odds = self.odds[rows].float()
        surprise = -(odds * log_ndtr(scores) + (1 - odds) * log_ndtr(-scores)).sum()
        linked = self.links[rows // 8] & self.powers[rows % 8, None, None, None] != 0
        misfit = (states[..., : linked.shape[-1]] - linked.transpose(0, 1).float()).square().sum()
        return torch.div(surprise + self.link_weight * misfit, len(rows))


def even_odds(bits: Bits, space: CellSpace) -> NDArray[np.float16]:
    """(design, bit): the odds of metal, given the cell's class and all its other bits.

    Among even draws from a class, these have the bits' own mean and little of their noise.
    """
    classes, odds = classify_codes(space.key(bits), space), bits.astype(np.float16)
    for bit, flip in enumerate(np.eye(space.bit_count, dtype=np.uint8)):
        odds[classify_codes(space.key(bits ^ flip), space) == classes, bit] = 0.5
    return odds


def _on_edges(space: CellSpace) -> NDArray[np.bool_]:
    """(bit, edge), of the octant or the quadrant, but for its last line."""
    lines, lanes = lines_and_lanes(space)
    if space.symmetry == "square":
        return np.stack([lanes == 0, lanes == lines], 1)
    return np.stack([lanes == 0, lanes == lanes.max(), lines == 0], 1)


def links(bits: Bits, space: CellSpace) -> Bits:
    """(design, bit, lane, edge), with eight designs to a byte.

    Says whether the bits before this one join the lane's latest to the edge.
    """
    (lines, lanes), on_edges = lines_and_lanes(space), _on_edges(space)
    across, along = abs(lines - lines[:, None]), abs(lanes - lanes[:, None])
    touching = (np.maximum(across, along) if space.corners == "joined" else across + along) == 1
    neighbours = [np.flatnonzero(row) for row in touching]
    metal = np.packbits(bits.T, axis=1, bitorder="little")
    # The spare last row stays empty, for a lane that has no bit yet.
    reached = np.zeros((len(metal) + 1, on_edges.shape[1], metal.shape[1]), np.uint8)
    found = []
    for bit, front in enumerate(fronts(lanes)):
        found.append(reached[front])
        reached[bit, on_edges[bit]] = metal[bit]
        waiting = {other for other in (bit, *neighbours[bit]) if other <= bit}
        while waiting:
            one = waiting.pop()
            gained = np.bitwise_or.reduce(reached[neighbours[one]]) & metal[one] & ~reached[one]
            if gained.any():
                reached[one] |= gained
                waiting.update(other for other in neighbours[one] if other <= bit)
    return np.ascontiguousarray(np.moveaxis(np.array(found), -1, 0))
