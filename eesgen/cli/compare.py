"""`eesgen compare`."""

from typing import Annotated

import typer

from eesgen.cli import options, training_options
from eesgen.cli.terminal import figure_text, offering_resume, print_table, progress_bar
from eesgen.files import free_name


def compare(
    data: training_options.Data = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="A method of `train`, with any settings of its own, as in gan:loss=hinge. "
            "[default: all that fit]"
        ),
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="Runs of each method. [default: 3]")] = None,
    size: training_options.Size = None,
    arch: training_options.Arch = None,
    unconditional: training_options.Unconditional = False,
    classes: training_options.Classes = None,
    data_dir: training_options.DataDir = None,
    loss: training_options.Loss = None,
    prior: training_options.Prior = None,
    preset: training_options.Preset = None,
    steps: training_options.Steps = None,
    settings: training_options.Settings = None,
    device: training_options.Device = None,
    together: Annotated[
        int | None,
        typer.Option(help="Runs side by side. [default: 12 small ones on a GPU, otherwise 1]"),
    ] = None,
    seed: options.Seed = None,
    output: options.Output = None,
    force: options.Force = False,
    resume: options.Resume = False,
) -> None:
    """Train several methods on one data set, and tabulate them.

    \b
    Example:
      eesgen compare --data ring --method gan --method vargan --seeds 3
    """
    from eesgen.api.compare import compare
    from eesgen.api.training_request import parse_settings

    output = output or (None if resume else free_name("comparison"))
    with offering_resume(output), progress_bar("Comparing") as progress:
        report = compare(
            data=data or (),
            method=method or (),
            seeds=seeds,
            size=size,
            arch=arch,
            unconditional=unconditional,
            classes=classes,
            data_dir=data_dir,
            loss=loss,
            prior=prior,
            preset=preset,
            steps=steps,
            settings=parse_settings(settings),
            device=device,
            together=together,
            seed=seed,
            output=output,
            force=force,
            resume=resume,
            progress=progress,
        )
    print(
        f"Mean ± standard deviation of {report['seeds']} runs from seed {report['seed']}, "
        f"on {report['device']}."
    )
    names = [*report["headline"], "seconds"]
    rows = [
        (
            label,
            *(" ± ".join(map(figure_text, row["figures"].get(name, ()))) for name in names),
            row["diverged"],
        )
        for label, row in report["summary"].items()
    ]
    print_table([("method", *names, "diverged"), *rows])
    print(f"Wrote results.json, with every figure, and convergence.png to {output}.")
