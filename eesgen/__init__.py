"""Design, simulate and export pixelated electromagnetic engineered surfaces.

Every command is a function here. Each loads on first use, so that importing eesgen is quick.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from eesgen.errors import BadInput, EesgenError, Unmet

__version__ = "0.4.0"

# Designs are confidential, and onnxruntime reads this once, when anything first imports it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from eesgen.api.attach import attach
    from eesgen.api.check import check
    from eesgen.api.compare import compare
    from eesgen.api.design import design
    from eesgen.api.evaluate import evaluate
    from eesgen.api.export import export
    from eesgen.api.materials import materials
    from eesgen.api.sample import sample
    from eesgen.api.show import show
    from eesgen.api.simulate import simulate
    from eesgen.api.train import train
    from eesgen.batches.batch import Batch
    from eesgen.batches.curves import Curves
    from eesgen.cells.space import CellSpace
    from eesgen.readers.sources import load
    from eesgen.records.setup import Setup
    from eesgen.records.spec import Requirement, Spec, View
    from eesgen.records.stack import Incidence, Layer, Metal, Sheet, Stack

__all__ = [
    "BadInput",
    "Batch",
    "CellSpace",
    "Curves",
    "EesgenError",
    "Incidence",
    "Layer",
    "Metal",
    "Requirement",
    "Setup",
    "Sheet",
    "Spec",
    "Stack",
    "Unmet",
    "View",
    "attach",
    "check",
    "compare",
    "design",
    "evaluate",
    "export",
    "load",
    "materials",
    "sample",
    "show",
    "simulate",
    "train",
]

_HOMES = {
    "Batch": "eesgen.batches.batch",
    "CellSpace": "eesgen.cells.space",
    "Curves": "eesgen.batches.curves",
    "Requirement": "eesgen.records.spec",
    "Setup": "eesgen.records.setup",
    "Spec": "eesgen.records.spec",
    "View": "eesgen.records.spec",
    "load": "eesgen.readers.sources",
    **dict.fromkeys(("Incidence", "Layer", "Metal", "Sheet", "Stack"), "eesgen.records.stack"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'eesgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, f"eesgen.api.{name}")), name)


def __dir__() -> list[str]:
    return __all__
