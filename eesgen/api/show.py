"""`show`: a contact sheet of cells, or cells beside their curves and currents."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Origin
from eesgen.batches.selection import ChoosingOrigin, Selecting, rows_named
from eesgen.errors import BadInput, check_range
from eesgen.files import atomic_file
from eesgen.options import Output, command, flag, number, option, path, several
from eesgen.pictures.contact_sheet import contact_sheet, most_cells, save_picture
from eesgen.pictures.overlays import agreeing, attached_overlays, result_overlays
from eesgen.readers.inputs import DesignsInput
from eesgen.readers.result import Result, ResultOptions, read_results
from eesgen.readers.sources import load_one
from eesgen.records.physics import band, period
from eesgen.records.setup import Setup, describe

USUAL_CELLS, MAX_CELLS = 100, 2500
USUAL_CURVES, MAX_CURVES = 8, 48
MAX_CURRENTS = 8


def _frequency(value: Any, name: str) -> float:
    lowest_hz, highest_hz = band(value, "frequency of the currents")
    if lowest_hz != highest_hz:
        raise BadInput("--currents takes one frequency, like 28GHz. Repeat it for several.")
    return lowest_hz


class ShowRequest(Output, ResultOptions, ChoosingOrigin, Selecting, DesignsInput):
    compare: tuple[Path, ...] = option(
        several(path),
        "Lay this Touchstone file or table over the design's curves. Repeat it for several.",
        default=(),
        metavar="FILE.s2p",
        repeatable=True,
    )
    curves: bool = option(flag, "Leave out the curves of a simulated batch.", default=True)
    circular: bool = option(flag, "Add the circular waves and the axial ratio.", default=False)
    currents: tuple[float, ...] = option(
        several(_frequency),
        "Solve and draw the currents at this frequency. Repeat it for several.",
        default=(),
        metavar="28GHz",
        repeatable=True,
    )
    period: float | tuple[float, float] | None = option(
        period, "The cell of a drawing that has no outline of it.", metavar="10mm|10x12mm"
    )
    theta: float | None = option(number, "Only the batch's angles of this theta.", metavar="DEG")
    phi: float | None = option(number, "Only those of this phi.", metavar="DEG")


@dataclass(frozen=True)
class Shown:
    """The picture, the designs in it with their rows in a batch of `total`, and any remarks."""

    image: Image.Image
    designs: Batch
    rows: list[int]
    total: int
    remarks: list[str]
    path: Path | None

    def _repr_png_(self) -> bytes | None:
        return self.image._repr_png_()


@command(ShowRequest)
def show(request: ShowRequest) -> Shown:
    """Draw the selected designs (by default the first few), with curves if the batch has any.

    Each file of `compare` is laid over the design that it names, or else over the only design
    shown. `currents` are frequencies, in hertz or as text like "28GHz".
    """
    if request.output is not None and request.output.suffix.lower() != ".png":
        raise BadInput(f"The picture is a PNG, so end -o in .png, not {request.output.name}.")
    check_range("The number of --currents", len(request.currents), 0, MAX_CURRENTS)
    request.check_output()
    stored = load_one(request)
    request.check_output([*stored.provenance.paths, *request.compare])
    batch, remarks = _with_chosen_curves(stored, request)
    results = [r for file in request.compare for r in read_results(file, request, batch.setup)]
    rows = _rows_to_show(batch, request, results)
    request.progress(0, 1, "")
    designs = batch[rows]
    _check_period(designs, request.given_lattice_m)
    if designs.curves or request.currents:
        image, more = _plotted(designs, rows, request, results)
        remarks += more
    else:
        image = contact_sheet(designs, rows)
    if request.output is not None:
        with atomic_file(request.output, request.force) as scratch:
            save_picture(image, scratch)
    request.progress(1, 1, "")
    return Shown(image, designs, rows, len(batch), remarks, request.output)


def _with_chosen_curves(stored: Batch, request: ShowRequest) -> tuple[Batch, list[str]]:
    """With the curves to draw as lines as its own, if any; and what to say of the others."""
    remarks = list(stored.provenance.unjoined.values()) if request.curves else []
    origin = request.origin or stored.origin
    simulated, attached = stored.simulated, stored.attached
    if request.curves and simulated and attached and request.origin is None:
        origin = Origin.SIMULATED if agreeing(simulated, attached) else origin or Origin.ATTACHED
        if not agreeing(simulated, attached):
            ours, theirs = simulated.setups, attached.setups
            differences = ours.conflicts(theirs) or ours.differences(theirs)
            remarks.append(
                f"Drew the {origin} curves alone, since the simulated and the attached differ "
                f"({describe(differences)}). Choose with --origin."
            )
    batch = stored.showing(origin or next((c.origin for c in (simulated, attached) if c), None))
    if not request.curves:
        batch = replace(batch, origin=None)
    if batch.curves is None and (request.compare or request.circular):
        cure = "Run `eesgen simulate` first." if request.curves else "Drop --no-curves."
        raise BadInput(
            f"--{'compare' if request.compare else 'circular'} needs the design's own curve. {cure}"
        )
    has_angle = request.theta is not None or request.phi is not None
    if has_angle and (batch.curves or not request.currents):
        batch = batch.at(request.theta, request.phi)
    return batch, remarks


def _rows_to_show(batch: Batch, request: ShowRequest, results: list[Result]) -> list[int]:
    if not len(batch):
        raise BadInput(f"{batch.title} holds no designs.")
    is_plot = bool(batch.curves or request.currents)
    usual, most = (USUAL_CURVES, MAX_CURVES) if is_plot else (USUAL_CELLS, MAX_CELLS)
    most = min(max(1, most // max(1, len(request.currents) * batch.sheets)), most_cells(batch))
    if request.select is not None:
        rows = request.selected_rows(len(batch))
    else:
        named = rows_named(batch, filter(None, (result.header.design for result in results)))
        rows = [found[0] for found in named.values()] or range(min(len(batch), usual, most))  # type: ignore[assignment]
    if len(rows) > most:
        raise BadInput(
            f"A picture holds at most {most:,} such designs, not {len(rows):,}. --select fewer"
            + (", or add --no-curves." if batch.curves and not request.currents else ".")
        )
    return list(map(int, rows))


def _check_period(designs: Batch, given_m: tuple[float, float] | None) -> None:
    """Only the reader of a drawing takes it."""
    found_m = designs.setups.lattices_m
    if given_m and (found_m is None or not np.allclose(found_m, given_m, rtol=1e-3, atol=0)):
        raise BadInput(
            "In show, --period only gives the cell of a drawing. Leave it out, or run "
            "`eesgen simulate` with it first."
        )


def _plotted(
    designs: Batch, rows: list[int], request: ShowRequest, results: list[Result]
) -> tuple[Image.Image, list[str]]:
    from eesgen.pictures.plots import Plots

    overlays, remarks = result_overlays(designs, results)
    if request.origin is None:
        overlays = [
            ours + more for ours, more in zip(attached_overlays(designs), overlays, strict=True)
        ]
    plots = Plots(designs, rows, designs.curves, overlays, with_circular=request.circular)
    if request.currents:
        from eesgen.solver.currents import design_currents

        setups = _current_setups(designs, request)
        currents = map(design_currents, designs.designs, setups)
        plots = replace(plots, currents=list(zip(currents, setups, strict=True)))
    return plots.picture(), remarks + plots.remarks


def _current_setups(designs: Batch, request: ShowRequest) -> list[Setup]:
    """One for each design, at the first of its angles or, without curves, at any."""
    designs.setups.require_agreement("frequency_hz", "accuracy")
    own = designs.setups.each(len(designs))
    if not all(setup.states("period_m") and setup.states("stack") for setup in own):
        raise BadInput(
            "--currents needs the designs' period and stack. "
            "Run `eesgen simulate` first, which stores them."
        )
    angles = {"theta_deg": request.theta, "phi_deg": request.phi}
    incidence = own[0].incidence.replace(**{n: a for n, a in angles.items() if a is not None})
    return [replace(setup.at(incidence), frequency_hz=request.currents) for setup in own]
