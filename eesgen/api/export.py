"""`export`: drawings for the board house, curves, and scripts for other solvers."""

import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eesgen import __version__
from eesgen.api import physics
from eesgen.api.inputs import Designs, load
from eesgen.api.selection import Selection, selected_rows
from eesgen.cells import rules
from eesgen.cells.classes import CLASS_NAMES
from eesgen.cells.geometry import STEPS_PER_PIXEL
from eesgen.errors import BadInput, check_range, choose
from eesgen.files import PathLike, atomic_folder, check_output
from eesgen.formats.curves_csv import write_curves
from eesgen.formats.names import CURVES_SUFFIX, INDEX_FILE, design_names, file_stem
from eesgen.formats.text import write_table
from eesgen.formats.touchstone import known_part, lighting, touchstone_text
from eesgen.records.batch import Batch
from eesgen.records.labels import label_texts
from eesgen.records.progress import Progress, silent
from eesgen.units import format_length, parse_length

if TYPE_CHECKING:
    from eesgen.formats.panel import Panel

DRAWINGS = {
    "dxf": ".dxf",
    "gds": ".gds",
    "gerber": ".gbr",
    "stl": ".stl",
    "svg": ".svg",
    "png": ".png",
}
CURVES = ("csv", "touchstone")
SCRIPTS = ("meep", "hfss")
FORMATS = (*DRAWINGS, *CURVES, *SCRIPTS)

MAX_DESIGNS = 100_000
MAX_TILES = 1000
MAX_FLAT_STEPS = 16_000_000
# Gerber has four digits before the point, and every format a grid of one nanometre.
MAX_PANEL_M, LEAST_STEP_M = 9.999, 50e-9
USUAL_THICKNESS = "35um"

_DESIGNS_AT_ONCE, _VALUES_AT_ONCE = 256, 1 << 20


@dataclass(frozen=True)
class Exported:
    """`table` is the index file's columns, with a row for each design; lengths are in mm.

    `contents` holds the files' bytes if there was no `output`. `results` is the folder that a
    script will fill.
    """

    path: Path | None
    files: list[str]
    table: dict[str, list[Any]]
    remarks: list[str]
    results: str | None = None
    contents: dict[str, bytes] = field(default_factory=dict, repr=False)


def export(
    designs: Designs,
    *,
    format: str,
    period: str | None = None,
    substrate: physics.Layers = None,
    superstrate: physics.Layers = None,
    ground: bool | None = None,
    sheet_resistance: float | None = None,
    corners: str | None = None,
    freq: str | None = None,
    points: int | None = None,
    theta: float | None = None,
    phi: float | None = None,
    select: Selection = None,
    tile: str | tuple[int, int] | None = None,
    flat: bool = False,
    thickness: str | None = None,
    invert: bool = False,
    output: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Exported:
    """A file for each design, named by its code, or one script for all, in the folder `output`.

    `tile` is (along x, along y), or text such as "20x20". `flat` merges a panel across its seams
    instead of using the format's arrays. `thickness` is the metal's in an STL. A setting left as
    None is the one stored in the batch; curves are solved anew unless those are the settings.
    """
    kind = choose("format", format, FORMATS)
    layout = _Layout.parse(kind, tile, flat, thickness)
    if output is not None:
        check_output(output, force, folder=True)
    stored, rows, remarks = _selected(load(designs, invert=invert), select, kind in CURVES)
    if kind not in CURVES:
        # Refuses designs that have no period.
        physics.resolve_geometry(stored, period)
    batch = physics.with_setup(
        stored, period, substrate, superstrate, ground, sheet_resistance, corners, theta, phi
    )
    if batch.corners != stored.corners:
        changed = physics.count_class_changes(stored, batch)
        remarks.append(f"With {batch.corners} corners, {changed:,} designs changed class.")
    if kind in SCRIPTS or freq is not None or points is not None:
        batch = replace(batch, frequency_hz=physics.resolve_frequencies(batch, freq, points))
    if kind in CURVES and _needs_solving(stored, batch, kind == "touchstone"):
        from eesgen.api.simulate import simulate

        batch = simulate(batch.without_columns("s_real", "s_imag"), progress=progress)
        remarks.append("The batch had no curves for these settings, so they were solved now.")
    if kind not in CURVES:
        layout.check(batch)
    table = _index(batch, rows, layout)

    def write(folder: Path) -> Exported:
        results = None
        if kind in SCRIPTS:
            from eesgen.formats.scripts import write_script

            panels = list(layout.panels(batch, progress))
            stack, incidence = physics.resolve_stack(batch), physics.resolve_incidence(batch)
            frequency_hz = physics.resolve_frequencies(batch)
            results = write_script(folder, kind, panels, stack, incidence, frequency_hz)
        elif kind in CURVES:
            remarks.extend(_write_tables(folder, batch, kind, progress))
        else:
            draw = getattr(import_module(f"eesgen.formats.{kind}"), f"write_{kind}")
            for panel in layout.panels(batch, progress):
                draw(folder / (file_stem(panel.name) + DRAWINGS[kind]), panel)
        write_table(folder / INDEX_FILE, [table, *zip(*table.values(), strict=True)])
        files = sorted(path.name for path in folder.iterdir())
        return Exported(None, files, table, remarks, results)

    return _delivered(write, output, force)


def _delivered(write: Callable[[Path], Exported], output: PathLike | None, force: bool) -> Exported:
    if output is not None:
        with atomic_folder(output, force) as folder:
            return replace(write(folder), path=Path(output))
    with tempfile.TemporaryDirectory() as scratch:
        exported = write(Path(scratch))
        contents = {name: Path(scratch, name).read_bytes() for name in exported.files}
    return replace(exported, contents=contents)


@dataclass(frozen=True)
class _Layout:
    columns: int
    rows: int
    flat: bool
    thickness_m: float

    @classmethod
    def parse(
        cls, kind: str, tile: str | tuple[int, int] | None, flat: bool, thickness: str | None
    ) -> "_Layout":
        if kind not in DRAWINGS and (tile is not None or flat):
            raise BadInput(f"--tile and --flat are for {', '.join(DRAWINGS)}, not for {kind}.")
        if kind != "stl" and thickness is not None:
            raise BadInput(f"Only an STL has a --thickness. Leave it out for {kind}.")
        text = "x".join(map(str, tile)) if isinstance(tile, tuple | list) else str(tile or "1x1")
        counts = re.fullmatch(r"\s*(\d{1,9})\s*[xX×*]\s*(\d{1,9})\s*", text)
        if not counts:
            raise BadInput(f"Can't read --tile {text!r}. Write cells along x and y, like 20x10.")
        for count in counts.groups():
            check_range("Each side of --tile", int(count), 1, MAX_TILES)
        thickness_m = parse_length(thickness or USUAL_THICKNESS, "thickness")
        check_range("The thickness in metres", thickness_m, LEAST_STEP_M, 1)
        # These two have no arrays to do without.
        return cls(int(counts[1]), int(counts[2]), flat and kind not in ("stl", "png"), thickness_m)

    def check(self, batch: Batch) -> None:
        periods_m, steps = batch.column("period_m"), STEPS_PER_PIXEL * batch.size
        longest_m = periods_m.max() * max(self.columns, self.rows)
        if not (periods_m.min() / steps >= LEAST_STEP_M and longest_m <= MAX_PANEL_M):
            raise BadInput(
                f"A quarter pixel must be at least {format_length(LEAST_STEP_M)}, and a panel at "
                f"most {MAX_PANEL_M} m a side. Check --period and --tile."
            )
        if self.flat and steps**2 * self.columns * self.rows > MAX_FLAT_STEPS:
            raise BadInput(
                f"--flat takes at most {MAX_FLAT_STEPS // steps**2:,} cells of this size. "
                "--tile fewer, or leave it out."
            )

    def panels(self, batch: Batch, progress: Progress) -> Iterator["Panel"]:
        from eesgen.formats.panel import Panel

        thickness_nm = round(self.thickness_m * 1e9)
        for piece in _in_pieces(batch.only("period_m"), progress):
            periods_nm = np.rint(piece.column("period_m") * 1e9).astype(int).tolist()
            names = design_names(piece.patterns)
            for name, metal, period_nm in zip(names, piece.geometry, periods_nm, strict=True):
                cell = Panel(name, metal, batch.size, batch.corners, period_nm)
                panel = replace(
                    cell, columns=self.columns, rows=self.rows, thickness_nm=thickness_nm
                )
                yield panel.flattened() if self.flat else panel


def _selected(
    batch: Batch, select: Selection, with_curves: bool
) -> tuple[Batch, NDArray[np.intp], list[str]]:
    """The designs to export, each once, with their rows."""
    if select is None and not 0 < len(batch) <= MAX_DESIGNS:
        raise BadInput(
            f"An export takes 1 to {MAX_DESIGNS:,} designs, not {len(batch):,}. "
            "--select some, like 0-9."
        )
    rows = selected_rows(select, len(batch))
    check_range("The number of designs in an export", len(rows), 1, MAX_DESIGNS)
    batch = batch if with_curves else batch.without_columns("s_real", "s_imag")
    small = batch.only("period_m")[rows]
    names = design_names(small.patterns)
    first = np.sort(np.unique(names, return_index=True)[1])
    periods = small.column("period_m").tolist() if "period_m" in small.columns else names
    if len(set(zip(names, periods, strict=True))) > len(first):
        raise BadInput(
            "A pattern is there twice with different periods, and its files would have one name. "
            "--select them for separate exports."
        )
    repeats = len(rows) - len(first)
    remarks = [f"Left out {repeats:,} repeats of a design."] if repeats else []
    return (
        batch if len(first) == len(batch) and select is None else batch[rows[first]],
        rows[first],
        remarks,
    )


def _needs_solving(stored: Batch, wanted: Batch, needs_curves: bool) -> bool:
    if "s_real" in stored.columns:
        had_hz, wanted_hz = map(physics.resolve_frequencies, (stored, wanted))
        return not np.array_equal(had_hz, wanted_hz) or physics.setup_of(
            stored
        ) != physics.setup_of(wanted)
    if needs_curves and wanted.frequency_hz is None:
        raise BadInput(
            "The designs have no curves. Run `eesgen simulate` first, or add --period and --freq."
        )
    return wanted.frequency_hz is not None


def _in_pieces(batch: Batch, progress: Progress) -> Iterator[Batch]:
    largest_row = max(int(np.prod(column.shape[1:])) for column in batch.columns.values())
    done = 0
    for piece in batch.chunks(min(_VALUES_AT_ONCE // largest_row + 1, _DESIGNS_AT_ONCE)):
        yield piece
        done += len(piece)
        progress(done, len(batch), "")


def _each_design(batch: Batch, progress: Progress) -> Iterator[tuple[str, Batch]]:
    for piece in _in_pieces(batch, progress):
        yield from zip(design_names(piece.patterns), piece.chunks(1), strict=True)


def _write_tables(folder: Path, batch: Batch, kind: str, progress: Progress) -> list[str]:
    theta_deg, ground = lighting(batch)
    setting = [f"Incidence: {physics.resolve_incidence(batch)}; corners {batch.corners}"]
    if "stack" in batch.attributes:
        setting.append(f"Stack: {physics.resolve_stack(batch)}")
    if ground:
        setting.append("The ground plane closes the back ports, so their entries are 0.")
    lacking = 0
    for name, design in _each_design(batch, progress):
        stem = file_stem(name)
        if kind == "csv":
            write_table(folder / f"{stem}.csv", _pattern_rows(design))
        if "s_real" not in design.columns or design.frequency_hz is None:
            continue
        frequency_hz, s, ports = known_part(design.frequency_hz, design.s[0])
        if not ports:
            lacking += 1
        elif kind == "csv":
            write_curves(folder / (stem + CURVES_SUFFIX), frequency_hz, s, ports)
        else:
            periods = design.column("period_m") if "period_m" in design.columns else ()
            title = [f"eesgen {__version__}, design {name}"]
            title += [f"Period: {format_length(period_m)}" for period_m in periods]
            text = touchstone_text(frequency_hz, s, ports, theta_deg, title + setting)
            (folder / f"{stem}.s{len(ports)}p").write_text(text, encoding="ascii")
    return [f"{lacking:,} designs have no attached result, and so no curves."] if lacking else []


def _pattern_rows(design: Batch) -> list[list[Any]]:
    # A bare grid of these sizes could be taken for rows of octant bits.
    title = [["pixels"]] if design.size in (15, 55) else []
    return [*title, *design.patterns[0].tolist()]


def _index(batch: Batch, rows: NDArray[np.intp], layout: _Layout) -> dict[str, list[Any]]:
    patterns, corners = batch.patterns, batch.corners
    unverified = batch.attributes.get("label_verified") == 0
    table: dict[str, list[Any]] = {
        "row": rows.tolist(),
        "code": design_names(patterns),
        "class": [CLASS_NAMES[index] for index in batch.classes],
        "corners": [corners] * len(batch),
        "label": [""] * len(batch) if unverified else label_texts(batch),
        "fill": rules.metal_fill(patterns, corners).round(4).tolist(),
    }
    if unverified:
        table["unverified_label"] = label_texts(batch)
    if "period_m" in batch.columns:
        period_mm = 1e3 * batch.column("period_m")
        lengths = {
            "period_mm": period_mm,
            "width_mm": period_mm * layout.columns,
            "height_mm": period_mm * layout.rows,
            "line_mm": period_mm / batch.size * rules.smallest_line(patterns, corners),
            "gap_mm": period_mm / batch.size * rules.smallest_gap(patterns, corners),
        }
        table |= {name: values.round(6).tolist() for name, values in lengths.items()}
    return table
