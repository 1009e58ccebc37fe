"""`eesgen train`."""

from pathlib import Path
from typing import Annotated

import typer

from eesgen.cli import options, training_options
from eesgen.cli.terminal import figure_text, offering_resume, print_table, progress_bar
from eesgen.files import free_name


def train(
    size: training_options.Size = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="gan, minibatch, pacgan, madgan, gdpp, msgan, vargan, pacvargan or mmcgan. "
            "[default: vargan]"
        ),
    ] = None,
    arch: training_options.Arch = None,
    unconditional: training_options.Unconditional = False,
    classes: training_options.Classes = None,
    data: training_options.Data = None,
    data_dir: training_options.DataDir = None,
    invert: options.Invert = False,
    corners: Annotated[
        str | None,
        typer.Option(metavar="open|joined", help="The corner rule. [default: the data's, or open]"),
    ] = None,
    init: Annotated[
        Path | None, typer.Option(metavar="MODEL.onnx", help="Start from this generator.")
    ] = None,
    loss: training_options.Loss = None,
    prior: training_options.Prior = None,
    preset: training_options.Preset = None,
    steps: training_options.Steps = None,
    settings: training_options.Settings = None,
    device: training_options.Device = None,
    seed: options.Seed = None,
    output: options.Output = None,
    force: options.Force = False,
    resume: options.Resume = False,
) -> None:
    """Train a generator, and write it to DIR/generator.onnx.

    \b
    Example:
      eesgen train --size 9 -o my-generator
    """
    from eesgen.api.train import train
    from eesgen.api.training_request import parse_settings

    output = output or (None if resume else free_name("generator"))
    with offering_resume(output), progress_bar("Training") as progress:
        trained = train(
            size=size,
            method=method,
            arch=arch,
            unconditional=unconditional,
            classes=classes,
            data=data or (),
            data_dir=data_dir,
            invert=invert,
            corners=corners,
            init=init,
            loss=loss,
            prior=prior,
            preset=preset,
            steps=steps,
            settings=parse_settings(settings),
            device=device,
            seed=seed,
            output=output,
            force=force,
            resume=resume,
            progress=progress,
        )
    recipe = trained.metadata.recipe
    print(
        f"Trained {recipe['method']} ({recipe['arch']}) for {recipe['steps']:,} steps in "
        f"{trained.seconds:,.0f} s on {trained.device}, with seed {recipe['seed']}."
    )
    print_table([(name, figure_text(value)) for name, value in trained.metadata.quality.items()])
    print(f"Wrote {trained.name}, with run.json and training.png beside it.")
