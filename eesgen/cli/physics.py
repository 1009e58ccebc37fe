"""The PHYSICS options, for every command that takes them. Each defaults to None: as stored."""

from typing import Annotated

import typer

Period = Annotated[
    str | None, typer.Option(metavar="4.5mm", help="The side of a cell, in mm, um, mil or in.")
]
Substrate = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SPEC",
        help="A layer behind the metal: MATERIAL:THICKNESS or EPS[,TAN_DELTA]:THICKNESS, like "
        "RO4003C:0.203mm. Repeat it from the metal outwards; `none` drops the stored layers.",
    ),
]
Superstrate = Annotated[
    list[str] | None,
    typer.Option(metavar="SPEC", help="A layer on the lit side, written like --substrate."),
]
Ground = Annotated[
    bool | None,
    typer.Option("--ground/--no-ground", help="A ground plane behind the substrate."),
]
SheetResistance = Annotated[
    float | None,
    typer.Option(metavar="OHMS", help="The pattern's ohms per square. [default: 0, or as stored]"),
]
Corners = Annotated[
    str | None,
    typer.Option(
        metavar="open|joined", help="Cut or fill corner contacts. [default: open, or as stored]"
    ),
]
Freq = Annotated[str | None, typer.Option(metavar="1-50GHz", help="The band, or one frequency.")]
Points = Annotated[
    int | None, typer.Option(help="Frequencies in the band. [default: 197, or as stored]")
]
Theta = Annotated[
    float | None,
    typer.Option(metavar="DEG", help="Angle from the normal, 0 to 89. [default: 0, or as stored]"),
]
Phi = Annotated[
    float | None,
    typer.Option(metavar="DEG", help="Plane of incidence, from +x. [default: 0, or as stored]"),
]
Workers = Annotated[int | None, typer.Option(help="Processes to solve in. [default: all cores]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Solve on the Dask cluster at this address.")
]
