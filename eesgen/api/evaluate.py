"""`evaluate`: a generator's raw output beside the paper's figures and a perfect sampler's."""

from typing import Any

from eesgen.api.protocols import cell_protocol
from eesgen.api.training_request import require_extra
from eesgen.errors import BadInput
from eesgen.evaluation.published import published_figures
from eesgen.files import PathLike
from eesgen.generator.metadata import CELL_OUTPUTS
from eesgen.generator.model import Generator, load_generator
from eesgen.records.progress import Progress, silent
from eesgen.records.seeds import resolve_seed


def evaluate(
    model: PathLike | Generator,
    *,
    data_dir: PathLike | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Figures by name under "measured", "paper" (its feed-forward VARGAN) and "perfect".

    A generator of images needs the `data_dir` that it was trained from.
    """
    generator = load_generator(model)
    metadata, seed = generator.metadata, resolve_seed(seed)
    progress(0, 1, "")
    if metadata.condition == "response":
        raise BadInput(f"{generator.name} has no classes to count. Try it in `design --model`.")
    if metadata.output in CELL_OUTPUTS:
        data = f"ees{metadata.size}"
        protocol = cell_protocol(metadata)
        measured, perfect = protocol.measure(generator, seed), protocol.perfect()
    else:
        require_extra("experiments", "Evaluating points or images")
        from eesgen.experiments.datasets import load_dataset

        data = str(metadata.recipe.get("data"))
        dataset = load_dataset(data, data_dir, metadata.size)
        measured, perfect = dataset.measure(generator, metadata, seed), dataset.perfect(seed)
    progress(1, 1, "")
    return {
        "model": generator.name,
        "seed": seed,
        "measured": measured,
        "paper": published_figures(data, metadata),
        "perfect": perfect,
    }
