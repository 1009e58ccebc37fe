"""The manufacture options of `sample` and `design`."""

from typing import Annotated

import typer

MinFeature = Annotated[
    str | None, typer.Option(metavar="75um", help="The narrowest line or gap that can be made.")
]
MaxFill = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The most metal, from 0.01 to 1 of the area.")
]
NoIslands = Annotated[
    bool, typer.Option("--no-islands", help="No loose pieces of metal, as for a stencil.")
]
NoCornerContacts = Annotated[
    bool, typer.Option("--no-corner-contacts", help="No pixels that touch only at a corner.")
]
