"""The picture that `design` writes."""

from PIL import Image

from eesgen.batches.batch import Batch
from eesgen.pictures.plots import Plots

MOST_DESIGNS = 8


def verdict_picture(batch: Batch) -> Image.Image:
    """The first few designs beside their simulated curves, with the spec's masks."""
    criteria = batch.verdict.criteria if batch.verdict else None
    first = batch[: max(MOST_DESIGNS, criteria.spec.states if criteria else 1)]
    assert first.simulated is not None
    # Over a ground plane nearly all is reflected, and the phase is what a design changes.
    with_phase = first.simulated.setup.stack.ground
    return Plots(first, range(len(first)), first.simulated, with_phase=with_phase).picture()
