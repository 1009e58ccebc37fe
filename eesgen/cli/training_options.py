"""The options that `train` and `compare` share."""

from pathlib import Path
from typing import Annotated

import typer

Size = Annotated[int | None, typer.Option(help="Pixels a side. [default: 9, or the data's]")]
Arch = Annotated[
    str | None, typer.Option(metavar="compact|ff|conv", help="The networks. [default: compact]")
]
Unconditional = Annotated[
    bool, typer.Option("--unconditional", help="Learn all classes together, with no condition.")
]
Classes = Annotated[
    str | None,
    typer.Option(
        metavar="2|8|labels|response",
        help="HP and LP, the eight categories, the data's labels, or its curves. [default: 2]",
    ),
]
Data = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE|NAME",
        help="Your designs, or ring, grid25, grid36, swissroll, sparse25, mnist, stacked-mnist "
        "or images. [default: the standard cells of the size]",
    ),
]
DataDir = Annotated[
    Path | None, typer.Option(help="The folder with MNIST's IDX files, or with the images.")
]
Loss = Annotated[str | None, typer.Option(help="standard, wgan-gp, spectral, hinge or r3gan.")]
Prior = Annotated[str | None, typer.Option(metavar="mmc", help="Start from manifold codes.")]
Preset = Annotated[
    str | None, typer.Option(metavar="paper", help="The published widths, rates and epochs.")
]
Steps = Annotated[int | None, typer.Option(help="Training steps. [default: the recipe's]")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Any setting of the recipe, such as rate=1e-4."
    ),
]
Device = Annotated[
    str | None, typer.Option(metavar="auto|cpu|cuda", help="[default: auto, CUDA if there is one]")
]
