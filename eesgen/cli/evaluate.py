"""`eesgen evaluate`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from eesgen.cli import options, training_options
from eesgen.cli.terminal import figure_text, print_table

_COLUMNS = {"measured": "this model", "paper": "paper's VARGAN", "perfect": "perfect sampler"}


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="A generator file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    data_dir: training_options.DataDir = None,
    seed: options.Seed = None,
) -> None:
    """Measure a generator's raw output by the VARGAN paper's protocol.

    \b
    Example:
      eesgen evaluate my-generator/generator.onnx
    """
    from eesgen.api.evaluate import evaluate

    report = evaluate(model, data_dir=data_dir, seed=seed)
    if as_json:
        # JSON has no NaN or infinity.
        for column in _COLUMNS:
            report[column] = {k: v if math.isfinite(v) else None for k, v in report[column].items()}
        print(json.dumps(report, indent=1))
        return
    print(f"Raw output of {report['model']}, before any check (seed {report['seed']}).")
    rows = [
        (name, *(figure_text(report[column].get(name)) for column in _COLUMNS))
        for name in report["measured"]
    ]
    print_table([("", *_COLUMNS.values()), *rows])
