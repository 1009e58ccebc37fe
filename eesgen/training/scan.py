"""A generator that draws a cell one bit at a time, each from its odds given those before it.

The bits run line by line: the columns of the octant, or with two mirror planes the rows of the
quadrant. A lane runs across the lines, with one bit in each.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad

from eesgen.cells.space import CellSpace
from eesgen.training.recipe import Recipe
from eesgen.training.task import Task

# A bit whose odds are under 5% is never drawn: that is mostly the network's doubt of a sure thing.
NOISE_LIMIT = 1.645
# Adam moves all weights alike. These let a step's own ones trail the shared, and the score lead.
_OWN_GAIN, _SCORE_GAIN = 0.3, 2.5


def lines_and_lanes(space: CellSpace) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """(bit,) each."""
    rows, columns = np.divmod(space.place_in_quadrant, space.bit_of_quadrant.shape[1])
    return (columns, rows) if space.symmetry == "square" else (rows, columns)


def fronts(lanes: NDArray[np.intp]) -> NDArray[np.intp]:
    """(bit, lane): each lane's latest bit before this one, or −1."""
    own = np.where(lanes[:, None] == np.unique(lanes), np.arange(len(lanes))[:, None], -1)
    return np.pad(np.maximum.accumulate(own)[:-1], ((1, 0), (0, 0)), constant_values=-1)


class Weights(NamedTuple):
    """Each is (bit, input, output). Known are a 1, each lane's latest bit, and the condition."""

    from_known: Tensor
    from_state: Tensor
    to_state: Tensor
    to_score: Tensor


class ScanNet(nn.Module):
    """At each bit, one hidden layer reads the state, adds to it, and scores the bit.

    The bit is metal if its score plus its noise is positive, so its odds are Φ(score).
    """

    fronts: Tensor
    offsets: Tensor

    def __init__(self, task: Task, recipe: Recipe) -> None:
        super().__init__()
        self.noise_width, self.condition_width = task.width, task.condition_width
        self.lanes = lines_and_lanes(task.metadata.space)[1]
        count, depth, width = int(self.lanes.max()) + 1, recipe.lane_state, recipe.scan_width
        self.lane_count, self.state_width = count, count * depth
        offsets = np.arange(count) - self.lanes[:, None] + count - 1
        self.register_buffer("offsets", torch.tensor(offsets), persistent=False)
        self.register_buffer("fronts", torch.tensor(fronts(self.lanes)), persistent=False)
        nearness = 1 / (1 + torch.arange(1 - count, count).abs()[:, None, None])

        def by_offset(rows: int, scale: float) -> Tensor:
            return scale * nearness * torch.randn(len(nearness), rows, width)

        def by_bit(rows: int, columns: int) -> Tensor:
            return 0.1 / math.sqrt(rows) * torch.randn(task.width, rows, columns)

        # Conduction is alike everywhere, so most is learnt once, by the distance between lanes.
        self.shared = nn.ParameterList(
            [
                by_offset(1, 0.5),
                by_offset(depth, 0.5 / depth**0.5),
                by_offset(depth, 0.3 / width**0.5),
            ]
        )
        self.own = nn.ParameterList(
            [
                by_bit(1 + count + self.condition_width, width),
                by_bit(self.state_width, width),
                by_bit(width, self.state_width),
                by_bit(width, 1),
            ]
        )

    def weights(self) -> Weights:
        from_front, from_state, to_state = (w[self.offsets].flatten(1, 2) for w in self.shared)
        return Weights(
            self.own[0] + pad(from_front, (0, 0, 1, self.condition_width)),
            _OWN_GAIN * self.own[1] + from_state,
            _OWN_GAIN * self.own[2] + to_state.mT,
            _SCORE_GAIN * self.own[3],
        )

    @torch.no_grad()
    def adopt(self, weights: Weights) -> None:
        for shared in self.shared:
            shared.zero_()
        gains = (1, _OWN_GAIN, _OWN_GAIN, _SCORE_GAIN)
        for own, given, gain in zip(self.own, weights, gains, strict=True):
            own.copy_(given / gain)

    def follow(self, cells: Tensor, condition: Tensor | None) -> tuple[Tensor, Tensor]:
        """For ±1 cells: the (batch, bit) scores, and the (bit, batch, lane, depth) states."""
        weights = self.weights()
        known = pad(pad(cells, (0, 1)).T[self.fronts].mT, (1, 0), value=1.0)
        if condition is not None:
            known = torch.cat([known, condition.expand(len(known), -1, -1)], 2)
        states, hidden = [cells.new_zeros(len(cells), self.state_width)], []
        steps = (known.bmm(weights.from_known), weights.from_state, weights.to_state)
        for start, from_state, to_state in zip(*(part.unbind() for part in steps), strict=True):
            hidden.append(torch.addmm(start, states[-1], from_state).relu_())
            states.append(torch.addmm(states[-1], hidden[-1], to_state))
        scores = torch.stack(hidden).bmm(weights.to_score)[..., 0].T
        return scores, torch.stack(states[1:]).unflatten(2, (self.lane_count, -1))

    def forward(self, noise: Tensor, condition: Tensor | None = None) -> Tensor:
        """(batch, bit) logits. Their gradient takes the earlier bits as given."""
        noise = noise.clamp(-NOISE_LIMIT, NOISE_LIMIT)
        logits = self._draw(noise, condition)
        if torch.is_grad_enabled() and self.own[0].requires_grad:
            return self.follow(logits.sign(), condition)[0] + noise
        return logits

    @torch.no_grad()
    def _draw(self, noise: Tensor, condition: Tensor | None) -> Tensor:
        known = pad(noise.new_zeros(len(noise), self.lane_count), (1, 0), value=1.0)
        known = known if condition is None else torch.cat([known, condition], 1)
        state, logits = noise.new_zeros(len(noise), self.state_width), []
        for bit, step in enumerate(map(Weights._make, zip(*self.weights(), strict=True))):
            hidden = torch.addmm(known @ step.from_known, state, step.from_state).relu_()
            state = torch.addmm(state, hidden, step.to_state)
            logits.append(torch.addmv(noise[:, bit], hidden, step.to_score[:, 0]))
            known[:, 1 + int(self.lanes[bit])] = logits[-1].sign()
        return torch.stack(logits, 1)

    def graph(self) -> onnx.GraphProto:
        """`forward` as one Scan, which loads in a fraction of the time of its unrolled steps."""
        arrays: dict[str, NDArray[Any]] = {
            **{name: part.detach().numpy() for name, part in self.weights()._asdict().items()},
            "places": 1 + self.lanes.astype(np.int64)[:, None, None],
            "lowest": np.array(-NOISE_LIMIT, np.float32),
            "highest": np.array(NOISE_LIMIT, np.float32),
            "second_axis": np.array([1]),
            "no_noise": np.zeros((1, self.noise_width), np.float32),
            "no_state": np.zeros((self.state_width, 1), np.float32),
            "no_bits": np.eye(1 + self.lane_count, 1, dtype=np.float32),
        }
        shape = f"float[batch, {self.noise_width}]"
        inputs, first_known = f"{shape} noise", _UNCONDITIONAL
        if self.condition_width:
            inputs += f", float[batch, {self.condition_width}] condition"
            first_known = _CONDITIONAL
        text = _GRAPH.format(inputs=inputs, output=shape, first_known=first_known)
        graph = onnx.parser.parse_graph(text)
        graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in arrays.items())
        return graph


# The batch is the last axis throughout, so that joining values or setting a bit copies whole rows.
_GRAPH = """
scan ({inputs}) => ({output} logits) {{
    clipped = Clip(noise, lowest, highest)
    by_bit = Transpose(clipped)
    noises = Unsqueeze(by_bit, second_axis)
    zeros = MatMul(no_noise, by_bit)
    first_state = Add(no_state, zeros)
    blank = Add(no_bits, zeros)
    {first_known}
    from_both = Concat <axis = 1> (from_state, from_known)
    boths_in = Transpose <perm = [0, 2, 1]> (from_both)
    states_out = Transpose <perm = [0, 2, 1]> (to_state)
    scores_out = Transpose <perm = [0, 2, 1]> (to_score)
    last_state, last_known, drawn = Scan <
        num_scan_inputs = 5,
        body = step (state, known, own_noise, both_in, state_out, score_out, place)
            => (next_state, next_known, logit) {{
            both = Concat <axis = 0> (state, known)
            total = Gemm(both_in, both)
            hidden = Relu(total)
            next_state = Gemm(state_out, hidden, state)
            logit = Gemm(score_out, hidden, own_noise)
            bit = Sign(logit)
            next_known = ScatterND(known, place, bit)
        }}
    > (first_state, first_known, noises, boths_in, states_out, scores_out, places)
    rows = Squeeze(drawn, second_axis)
    logits = Transpose(rows)
}}
"""
_UNCONDITIONAL = "first_known = Identity(blank)"
_CONDITIONAL = "asked = Transpose(condition) first_known = Concat <axis = 0> (blank, asked)"
