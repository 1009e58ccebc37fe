"""Each method is a row over shared parts."""

from collections.abc import Mapping
from dataclasses import dataclass

from eesgen.errors import choose
from eesgen.training.diversity import GdppPenalty, ModeSeekingPenalty
from eesgen.training.manifold import AnchorPenalty
from eesgen.training.recipe import Recipe
from eesgen.training.task import PenaltyMaker
from eesgen.training.varnet import VarNetPenalty


@dataclass(frozen=True)
class Method:
    penalties: tuple[PenaltyMaker, ...] = ()
    packing: int = 1
    generators: int = 1
    minibatch: bool = False
    capturable: bool = True
    conditional_only: bool = False
    adversarial: bool = True


METHODS: Mapping[str, Method] = {
    "gan": Method(),
    "minibatch": Method(minibatch=True),
    "pacgan": Method(packing=4),
    "madgan": Method(generators=4),
    # The eigensolver waits for the device, which a CUDA graph can't record.
    "gdpp": Method(penalties=(GdppPenalty,), capturable=False),
    "msgan": Method(penalties=(ModeSeekingPenalty,), conditional_only=True),
    "vargan": Method(penalties=(VarNetPenalty,)),
    "pacvargan": Method(packing=4, penalties=(VarNetPenalty,)),
    "mmcgan": Method(penalties=(AnchorPenalty,)),
    "likelihood": Method(adversarial=False),
}

PRIOR_PENALTIES: Mapping[str, tuple[PenaltyMaker, ...]] = {"none": (), "mmc": (AnchorPenalty,)}


def method_of(recipe: Recipe) -> Method:
    return METHODS[choose("method", recipe.method, METHODS)]
