"""`eesgen export`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from eesgen.cli import options, physics
from eesgen.cli.terminal import print_table, progress_bar
from eesgen.files import free_name
from eesgen.units import format_length

if TYPE_CHECKING:
    from eesgen.api.export import Exported

_LISTED = 10


def export(
    file: options.File,
    format: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="dxf, gds, gerber, stl, svg, png, csv, touchstone, meep or hfss.",
        ),
    ],
    period: physics.Period = None,
    substrate: physics.Substrate = None,
    superstrate: physics.Superstrate = None,
    ground: physics.Ground = None,
    sheet_resistance: physics.SheetResistance = None,
    corners: physics.Corners = None,
    freq: physics.Freq = None,
    points: physics.Points = None,
    theta: physics.Theta = None,
    phi: physics.Phi = None,
    select: options.Select = None,
    tile: Annotated[
        str | None, typer.Option(metavar="20x20", help="A panel of this many cells along x and y.")
    ] = None,
    flat: Annotated[
        bool, typer.Option("--flat", help="Merge a panel across its seams; use no arrays.")
    ] = False,
    thickness: Annotated[
        str | None, typer.Option(metavar="35um", help="The metal's, in an STL. [default: 35um]")
    ] = None,
    invert: options.Invert = False,
    output: options.Output = None,
    force: options.Force = False,
) -> None:
    """Write a folder of drawings, curves, or a MEEP or HFSS script.

    \b
    Examples:
      eesgen export designs.h5 --format gerber --period 4.5mm --select 0 --tile 20x20
      eesgen export simulated.h5 --format touchstone
    """
    from eesgen.api.export import FORMATS, export
    from eesgen.errors import choose

    kind = choose("format", format, FORMATS)
    with progress_bar("Exporting") as progress:
        exported = export(
            file,
            format=kind,
            period=period,
            substrate=substrate,
            superstrate=superstrate,
            ground=ground,
            sheet_resistance=sheet_resistance,
            corners=corners,
            freq=freq,
            points=points,
            theta=theta,
            phi=phi,
            select=select,
            tile=tile,
            flat=flat,
            thickness=thickness,
            invert=invert,
            output=output or free_name(f"{file.resolve().stem.replace('.', '-')}-{kind}"),
            force=force,
            progress=progress,
        )
    _print_summary(exported, kind)


def _print_summary(exported: "Exported", kind: str) -> None:
    table = exported.table
    count = len(table["row"])
    print(f"Wrote {count:,} design{'s' * (count != 1)} as {kind} to {exported.path}.")
    if "period_mm" in table:
        rows = [
            [
                f"#{table['row'][index]} {table['code'][index]}",
                table["class"][index],
                f"{table['width_mm'][index]:g} × {table['height_mm'][index]:g} mm",
                _length(table["line_mm"][index]),
                _length(table["gap_mm"][index]),
            ]
            for index in range(min(count, _LISTED))
        ]
        if count > _LISTED:
            least = (_length(min(table[name])) for name in ("line_mm", "gap_mm"))
            rows.append([f"all {count:,}", "", "", *least])
        print_table([["design", "class", "size", "smallest line", "smallest gap"], *rows])
    for remark in exported.remarks:
        print(remark)
    if exported.results and exported.path:
        script, results = exported.path / f"run_{kind}.py", exported.path / exported.results
        print(f"Run {script} in a Python that has {'MEEP' if kind == 'meep' else 'PyAEDT'}.")
        print(f"Its Touchstone files will be in {results}.")


def _length(millimetres: float) -> str:
    return (
        format_length(float(f"{millimetres:.4g}") / 1e3) if math.isfinite(millimetres) else "none"
    )
