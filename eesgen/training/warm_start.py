"""`--init`: a run that starts where an earlier generator ended."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from eesgen.errors import BadInput
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Generator
from eesgen.training.onnx_file import Network
from eesgen.training.recipe import Recipe
from eesgen.training.scan import ScanNet, Weights

_SHAPING_SETTINGS = (
    *("arch", "latent", "generator_widths", "skip", "signs", "mirror"),
    *("batch_norm", "padding", "quadrant", "lane_state", "scan_width", "families"),
)
_CONDITION, _CODEBOOK, _KNOWN = "from_condition.weight", "codebook.entries", "from_known"


def inherited_settings(earlier: Generator) -> dict[str, Any]:
    """What makes the network's shape. A run may add a codebook, as an empty one changes nothing."""
    recipe = earlier.metadata.recipe
    settings = {name: recipe.get(name, getattr(Recipe, name)) for name in _SHAPING_SETTINGS}
    return settings | {"codebook_bits": recipe.get("codebook_bits") or None}


def start_from(network: Network, classes: tuple[str, ...], earlier: Generator) -> None:
    """Give `network` an earlier generator's weights. A new class starts between the old ones."""
    weights, old_classes = _weights(earlier), earlier.metadata.classes

    def by_class(old: Tensor) -> Tensor:
        """(old class, ...) -> (class, ...); a generator with no classes has one row."""
        rows = [old[old_classes.index(c)] if c in old_classes else old.mean(0) for c in classes]
        return torch.stack(rows or [old.mean(0)])

    if isinstance(network, ScanNet):
        wanted = network.weights()._asdict()
        if _KNOWN in weights and earlier.metadata.condition != "response":
            known = weights[_KNOWN].transpose(0, 1)
            common, old = known.tensor_split([len(known) - len(old_classes)])
            old = old if old_classes else torch.zeros_like(common[:1])
            new = by_class(old)[: len(classes)]
            weights[_KNOWN] = torch.cat([common, new]).transpose(0, 1)
        network.adopt(Weights(**_fitting(weights, wanted, earlier)))
        return
    wanted = network.state_dict()
    # Batch norm's count of batches is of no use to a graph, so the file may lack it.
    weights |= {key: count for key, count in wanted.items() if key.endswith("num_batches_tracked")}
    if classes:
        weights[_CONDITION] = by_class(weights.get(_CONDITION, 0 * wanted[_CONDITION]).T).T
    if _CODEBOOK in weights:
        pages = weights[_CODEBOOK].unflatten(0, (max(len(old_classes), 1), -1))
        weights[_CODEBOOK] = by_class(pages).flatten(0, 1)
    elif _CODEBOOK in wanted:
        weights[_CODEBOOK] = wanted[_CODEBOOK]
    network.load_state_dict(_fitting(weights, wanted, earlier))


def _fitting(
    weights: dict[str, Tensor], wanted: dict[str, Tensor], earlier: Generator
) -> dict[str, Tensor]:
    if (_CODEBOOK in weights) != (_CODEBOOK in wanted) or any(
        key not in weights or weights[key].shape != wanted[key].shape for key in wanted
    ):
        raise _misfit(earlier)
    return {key: weights[key] for key in wanted}


def _misfit(earlier: Generator) -> BadInput:
    return BadInput(
        f"{earlier.name} has another network than this run. Give --init a generator from "
        "`eesgen train` of the same size and symmetry, and leave the architecture as it is."
    )


def with_earlier_codes(metadata: Metadata, generator: Generator) -> Metadata:
    """The weights have also seen the earlier training set, so its designs aren't novel either."""
    earlier = generator.metadata
    if any(getattr(earlier, n) != getattr(metadata, n) for n in ("size", "rows", "symmetry")):
        raise _misfit(generator)
    if metadata.training_codes is None or earlier.training_codes is None:
        return metadata
    codes = np.union1d(metadata.training_codes, earlier.training_codes)
    # Release 0.2.0 didn't mark a user's designs, so any beyond this run's own count as private.
    adds_designs = earlier.lacks_codes or not np.isin(codes, metadata.training_codes).all()
    private = metadata.private or adds_designs
    return replace(metadata, training_codes=codes, private=private, lacks_codes=earlier.lacks_codes)


def _weights(generator: Generator) -> dict[str, Tensor]:
    stored = onnx.load_model_from_string(generator.content).graph.initializer
    # onnxruntime passes over a tensor that no node uses, and onnx would read its file.
    if any(map(onnx.external_data_helper.uses_external_data, stored)):
        raise BadInput(f"{generator.name} is no self-contained ONNX file. Use a whole copy.")
    return {entry.name: torch.tensor(onnx.numpy_helper.to_array(entry)) for entry in stored}
