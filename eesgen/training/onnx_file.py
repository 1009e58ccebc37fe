"""A generator network to its ONNX file, and back."""

import copy
import logging
import warnings

import numpy as np
import onnx
import torch
from torch import Tensor

from eesgen.errors import BadInput, Unmet
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Generator, open_generator
from eesgen.training.networks import GeneratorNet

OPSET = 18
_CHECKED_BATCHES = (1, 7, 256)


def export_generator(network: GeneratorNet, metadata: Metadata) -> onnx.ModelProto:
    """A self-contained model whose output has been checked against torch's."""
    network = copy.deepcopy(network).cpu().eval()
    example = _inputs(network, 2)
    exporter_log = logging.getLogger("torch.onnx")
    level = exporter_log.level
    exporter_log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            batch = torch.export.Dim("batch")
            program = torch.onnx.export(
                network,
                tuple(example.values()),
                input_names=list(example),
                output_names=["logits"],
                dynamic_shapes=[{0: batch} for _ in example],
                opset_version=OPSET,
                external_data=False,
                # The optimiser renames and merges weights, which `--init` finds by name.
                optimize=False,
                verbose=False,
            )
    finally:
        exporter_log.setLevel(level)
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    set_metadata(model, metadata)
    _check_against_torch(open_generator(model.SerializeToString(), "The export"), network)
    return model


def set_metadata(model: onnx.ModelProto, metadata: Metadata) -> None:
    onnx.helper.set_model_props(model, metadata.to_text())


def start_from(network: GeneratorNet, classes: tuple[str, ...], earlier: Generator) -> None:
    """Give `network` an earlier generator's weights. A new class starts between the old ones."""
    stored = onnx.load_model_from_string(earlier.content).graph.initializer
    weights = {entry.name: torch.tensor(onnx.numpy_helper.to_array(entry)) for entry in stored}
    wanted = network.state_dict()
    name, old_classes = "from_condition.weight", earlier.metadata.classes
    if classes:
        old = weights.get(name, 0 * wanted[name])
        columns = [
            old[:, old_classes.index(label)] if label in old_classes else old.mean(1)
            for label in classes
        ]
        weights[name] = torch.stack(columns, 1)
    if any(key not in weights or weights[key].shape != wanted[key].shape for key in wanted):
        raise BadInput(
            f"{earlier.name} has another network than this run. Give --init a generator from "
            "`eesgen train` of the same size, and leave the architecture as it is."
        )
    network.load_state_dict({key: weights[key] for key in wanted})


def _inputs(network: GeneratorNet, count: int) -> dict[str, Tensor]:
    random = torch.Generator().manual_seed(count)
    inputs = {"noise": torch.randn(count, network.noise_width, generator=random)}
    if network.condition_width:
        inputs["condition"] = torch.rand(count, network.condition_width, generator=random)
    return inputs


def _check_against_torch(exported: Generator, network: GeneratorNet) -> None:
    for count in _CHECKED_BATCHES:
        inputs = _inputs(network, count)
        expected = network(*inputs.values()).detach().numpy()
        found = exported.run(*(tensor.numpy() for tensor in inputs.values()))
        # Sums in another order differ by rounding, in proportion to the largest term.
        tolerance = 1e-4 * max(1.0, np.abs(expected).max())
        if found.shape != expected.shape or not np.allclose(found, expected, 0, tolerance):
            raise Unmet(
                f"The ONNX export differs from torch at a batch of {count}. "
                "Upgrade torch, onnxscript and onnxruntime, and run again with --resume."
            )
