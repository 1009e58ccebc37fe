"""A response generator's draws for a target, whichever of the two conditions it takes."""

import numpy as np

from eesgen.cells.space import Codes
from eesgen.generator.metadata import CELL_OUTPUTS, Metadata
from eesgen.generator.model import Floats, Generator, logits_to_codes
from eesgen.record import Record, from_json
from eesgen.records.stack import StoredStack
from eesgen.surrogate.circuit import REFERENCE, resample
from eesgen.surrogate.gamma_condition import TARGET_HZ, as_condition, within
from eesgen.surrogate.targets import GRID_HZ, Target

_MOST_NOISE = 2.0


class ResponseCondition(Record, frozen=True):
    """What the inputs of a response generator mean: the `response` of its metadata."""

    frequency_hz: tuple[float, ...]
    stack: StoredStack
    period_m: float
    scaling: str


GAMMA_CONDITION = ResponseCondition(
    tuple(TARGET_HZ.tolist()),
    StoredStack.of(REFERENCE.stack),
    REFERENCE.period_m,
    "real parts, then imaginary parts, of (2z - 1)/(2z + 1); 0 where any will do",
)
LIMITS_CONDITION = GAMMA_CONDITION.replace(
    frequency_hz=tuple(GRID_HZ[[0, -1]].round().tolist()),
    scaling="limits on (2z - 1)/(2z + 1) for each axis, in bins; then the host's features",
)


def takes_targets(metadata: Metadata) -> bool:
    is_of_cells = metadata.condition == "response" and metadata.output in CELL_OUTPUTS
    return is_of_cells and _condition_of(metadata) in (GAMMA_CONDITION, LIMITS_CONDITION)


def draw_for(
    generator: Generator, target: Target, random: np.random.Generator, count: int, ranked: bool
) -> Codes:
    """Its draws, with any repeats. An asymmetric quadrant is left out.

    Those that will be `ranked` get more noise on their pixels, so that more of them differ.
    """
    takes_limits = _condition_of(generator.metadata) == LIMITS_CONDITION
    condition = target.condition if takes_limits else _best_gammas(target)
    noise = random.standard_normal((count, generator.latent), np.float32)
    if ranked:
        noise[:, : generator.metadata.space.bit_count] *= random.uniform(1, _MOST_NOISE, (count, 1))
    logits = generator.run(noise, np.tile(condition, (count, 1)))
    codes, symmetric = logits_to_codes(logits, generator.metadata)
    return np.asarray(codes[symmetric])


def _condition_of(metadata: Metadata) -> ResponseCondition:
    """As a record, so that a field which is added later counts at its default."""
    stored = from_json(metadata.response, ResponseCondition, "response of the generator")
    return stored.replace(stack=StoredStack.of(stored.stack.stack))


def _best_gammas(target: Target) -> Floats:
    """For a generator that learnt from curves: the passive Γ of least misfit."""
    alpha, real, imaginary, _ = target.forms[0, target.points].T
    best = (real + 1j * imaginary) / np.maximum(alpha, np.hypot(real, imaginary)).clip(1e-9)
    points_hz = GRID_HZ[target.points, None]
    gammas = resample(best[:, None], points_hz[:, 0], TARGET_HZ)
    return np.asarray(as_condition(gammas, within(points_hz, points_hz))[0])
