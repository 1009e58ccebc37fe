"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="An eesgen batch, or patterns as .csv, .txt, .npy or .png, or a folder.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Where to write. [default: a free name in this folder]"),
]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the output if it exists.")]
Resume = Annotated[bool, typer.Option("--resume", help="Carry on the unfinished work on -o.")]
Seed = Annotated[
    int | None, typer.Option(help="The same seed gives the same result. [default: a fresh one]")
]
Select = Annotated[
    str | None, typer.Option(metavar="0-9,42", help="Only these designs, counted from 0.")
]
Invert = Annotated[bool, typer.Option("--invert", help="In a PNG, light is metal.")]
Lean = Annotated[bool, typer.Option("--lean", help="Leave /geometry out of the batch.")]
Known = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE", help="Skip the designs in this file or folder, as for $EESGEN_KNOWN."
    ),
]
