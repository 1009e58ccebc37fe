"""What `export` is asked for."""

import re
from dataclasses import MISSING
from pathlib import Path
from typing import Any

from eesgen.artwork.formats import DRAWINGS
from eesgen.artwork.layout import (
    USUAL_BORDER_M,
    USUAL_HOLE_M,
    Layout,
    holes_fit,
)
from eesgen.batches.selection import ChoosingOrigin, Selecting
from eesgen.errors import BadInput, choose
from eesgen.options import Output, flag, length, listed, option, signed_length, text, whole
from eesgen.readers.inputs import DesignsInput
from eesgen.readers.layout_map import Entries, map_source
from eesgen.readers.ports import parse_planes
from eesgen.records.physics import Physics, band
from eesgen.records.quantities import HANDS, LINEAR

ARTWORK = (*DRAWINGS, "fab")
CURVES = ("csv", "touchstone")
SCRIPTS = ("meep", "hfss")
FORMATS = (*ARTWORK, *CURVES, *SCRIPTS)

# The formats that each option is for.
_ONLY_FOR = {
    "tile": ARTWORK,
    "flat": ARTWORK,
    "layout": ARTWORK,
    "border": ("fab",),
    "holes": ("fab",),
    "anyway": ("fab",),
    "origin": CURVES,
    "planes": CURVES,
}


def _tile(value: Any, name: str) -> tuple[int, ...]:
    counts = re.split(r"[xX×*]", value) if isinstance(value, str) else listed(value)
    if len(counts) != 2:
        raise BadInput(f"Can't read --tile {value!r}. Write cells along x and y, like 20x10.")
    return tuple(whole(count, name) for count in counts)


def _phases_at(value: Any, name: str) -> tuple[float, str | None]:
    """Hertz, and the polarisation if one is named."""
    given = value.split(":") if isinstance(value, str) else listed(value)
    lowest_hz, highest_hz = band(given[0], "frequency") if len(given) in (1, 2) else (0, 1)
    if lowest_hz != highest_hz:
        raise BadInput("--phases-at takes one frequency, like 28GHz or 28GHz:TM.")
    if len(given) == 1 or given[1] is None:
        return lowest_hz, None
    return lowest_hz, choose("polarisation", text(given[1], name), (*LINEAR, *HANDS))


class ExportRequest(Output, ChoosingOrigin, Selecting, Physics, DesignsInput):
    format: str = option(
        lambda value, name: choose(name, text(value, name), FORMATS),
        f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}.",
        default=MISSING,
        metavar="FORMAT",
    )
    tile: tuple[int, int] | None = option(
        _tile, "A panel of this many cells along x and y.", metavar="20x20"
    )
    layout: Path | Entries | None = option(
        map_source,
        "One panel from this table of designs, by row number or name; empty is a bare cell.",
        metavar="MAP.csv",
    )
    phases_at: tuple[float, str | None] | None = option(
        _phases_at,
        "The map holds phases in degrees: take the nearest design at this frequency.",
        metavar="28GHz[:TE]",
    )
    flat: bool = option(flag, "Merge a panel across its seams; use no arrays.", default=False)
    thickness: float | None = option(
        length, "Of an STL. [default: the metal's, or 35um]", metavar="35um"
    )
    border: float | None = option(
        signed_length, "For fab: bare laminate around the pattern. [default: 10mm]", metavar="10mm"
    )
    holes: float | None = option(
        signed_length,
        "For fab: the diameter of a hole in each corner; 0 for none. [default: 3.2mm, if it fits]",
        metavar="3.2mm",
    )
    anyway: bool = option(
        flag,
        "For fab: take designs that missed, or whose verdict is void. "
        "For --layout: take seams that break the rules of manufacture.",
        default=False,
    )
    planes: tuple[float, float] | None = option(
        parse_planes,
        "Move the reference planes this far out from the stack's faces; negative is inwards.",
        metavar="6mm[,-2mm]",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, formats in _ONLY_FOR.items():
            value = getattr(self, name)
            if name == "anyway" and self.layout is not None:
                continue
            if self.format not in formats and value is not None and value is not False:
                raise BadInput(f"--{name} is for {', '.join(formats)}, not for {self.format}.")
        if self.format != "stl" and self.thickness is not None:
            raise BadInput(f"Only an STL has a --thickness. For {self.format}, give --metal.")
        self._check_layout()

    def _check_layout(self) -> None:
        if self.layout is None:
            if self.phases_at:
                raise BadInput("--phases-at says how to read a map. Add --layout MAP.csv.")
        elif self.tile:
            raise BadInput("The map of --layout gives the panel's size, so leave --tile out.")
        elif self.select is not None and not self.phases_at:
            raise BadInput("The map of --layout names the designs, so leave --select out.")

    def laid_out(self, mapped: tuple[int, int] | None) -> Layout:
        """`mapped` are the columns and rows of the map, if there is one."""
        border_m = hole_m = 0.0
        if self.format == "fab":
            border_m = USUAL_BORDER_M if self.border is None else self.border
            usual_hole_m = USUAL_HOLE_M if holes_fit(USUAL_HOLE_M, border_m) else 0.0
            hole_m = usual_hole_m if self.holes is None else self.holes
        has_arrays = self.format not in DRAWINGS or DRAWINGS[self.format].has_arrays
        return Layout(
            *(mapped or self.tile or (1, 1)),
            self.flat and has_arrays and not mapped,
            self.thickness or 0.0,
            border_m,
            hole_m,
        )
