"""`eesgen show`."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eesgen.cli import options
from eesgen.files import free_name

if TYPE_CHECKING:
    from eesgen.api.show import Shown

_MOST_IN_TERMINAL = 8

Ports = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES",
        help="What a Touchstone file's ports are, if it doesn't say: such as "
        "front-TE,front-TM,back-TE,back-TM.",
    ),
]


def show(
    file: options.File,
    select: options.Select = None,
    compare: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.s2p", help="Lay this Touchstone file over the design's curve."),
    ] = None,
    ports: Ports = None,
    no_curves: Annotated[
        bool, typer.Option("--no-curves", help="Only the cells, even of a simulated batch.")
    ] = False,
    invert: options.Invert = False,
    output: options.Output = None,
    force: options.Force = False,
) -> None:
    """Draw designs as a PNG, beside their curves if they have any.

    Without --select it draws the first 100 cells, or the first 8 with curves.

    \b
    Examples:
      eesgen show designs.h5
      eesgen show simulated.h5 --select 3 --compare measured.s2p
    """
    from eesgen.api.show import show

    shown = show(
        file,
        select=select,
        compare=compare or (),
        ports=ports,
        curves=not no_curves,
        invert=invert,
        output=output or free_name(f"{file.resolve().stem}-show.png"),
        force=force,
    )
    _print_cells(shown)
    for remark in shown.remarks:
        print(remark)
    print(f"Drew {len(shown.rows):,} of {shown.total:,} designs in {shown.path}.")


def _print_cells(shown: "Shown") -> None:
    """As many as fit side by side, two characters to a pixel so that they look square."""
    from eesgen.api.show import captions

    bare, metal = ("· ", "██") if sys.stdout.isatty() else (". ", "##")
    few = shown.designs.without_columns("s_real", "s_imag")[:_MOST_IN_TERMINAL]
    blocks = [
        [
            *caption.split("\n"),
            *("".join(metal if pixel else bare for pixel in row) for row in cell),
        ]
        for caption, cell in zip(captions(few, shown.rows[: len(few)]), few.patterns, strict=True)
    ]
    width = max(len(line) for block in blocks for line in block)
    blocks = blocks[: (shutil.get_terminal_size().columns + 2) // (width + 2)]
    for parts in zip(*blocks, strict=True):
        print("  ".join(part.ljust(width) for part in parts).rstrip())
