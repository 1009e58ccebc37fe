"""A generator network to its ONNX file."""

import copy
import logging
import warnings

import numpy as np
import onnx
import torch
from torch import Tensor

from eesgen.errors import Unmet
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import Generator, open_generator
from eesgen.training.families import FamilyNet
from eesgen.training.networks import GeneratorNet
from eesgen.training.scan import ScanNet

Network = GeneratorNet | ScanNet | FamilyNet

OPSET, _IR_VERSION = 18, 8
_CHECKED_BATCHES = (1, 7, 256)


def export_generator(network: Network, metadata: Metadata) -> onnx.ModelProto:
    """A self-contained model whose output has been checked against torch's."""
    network = copy.deepcopy(network).cpu().eval()
    if isinstance(network, ScanNet):
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        model = onnx.helper.make_model(
            network.graph(), opset_imports=opsets, ir_version=_IR_VERSION
        )
    else:
        model = _traced(network)
    set_metadata(model, metadata)
    _check_against_torch(open_generator(model.SerializeToString(), "The export"), network)
    return model


def _traced(network: GeneratorNet | FamilyNet) -> onnx.ModelProto:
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
    return model


def set_metadata(model: onnx.ModelProto, metadata: Metadata) -> None:
    onnx.helper.set_model_props(model, metadata.to_text())


def _inputs(network: Network, count: int) -> dict[str, Tensor]:
    random = torch.Generator().manual_seed(count)
    inputs = {"noise": torch.randn(count, network.noise_width, generator=random)}
    if network.condition_width:
        inputs["condition"] = torch.rand(count, network.condition_width, generator=random)
    return inputs


def _check_against_torch(exported: Generator, network: Network) -> None:
    for count in _CHECKED_BATCHES:
        inputs = _inputs(network, count)
        expected = network(*inputs.values()).detach().numpy()
        found = exported.run(*(tensor.numpy() for tensor in inputs.values()))
        # Sums in another order differ by rounding, in proportion to the largest term.
        tolerance = 1e-4 * max(1.0, np.abs(expected).max())
        # Where rounding turns a bit of a scan, the rest of that cell rightly differs.
        sure = abs(expected.reshape(count, -1)).min(1) > 1e-5
        if found.shape != expected.shape or not np.allclose(
            found[sure], expected[sure], 0, tolerance
        ):
            raise Unmet(
                f"The ONNX export differs from torch at a batch of {count}. "
                "Upgrade torch, onnxscript and onnxruntime, and run again with --resume."
            )
