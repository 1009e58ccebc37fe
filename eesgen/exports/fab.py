"""All that a board house needs for a board, in one zip: Gerbers, drills, a job file, a note."""

import json
import math
import textwrap
import uuid
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from eesgen import __version__
from eesgen.artwork import gerber
from eesgen.artwork.board import (
    BOTTOM,
    FIDUCIAL_NM,
    TOP,
    Board,
    Frame,
    Point,
    board_endings,
    boards_of,
)
from eesgen.artwork.panel import NM_PER_MM, Artwork, Panel, Tracing
from eesgen.cells.measures import smallest_gap_m, smallest_line_m
from eesgen.checking.variations import variations
from eesgen.exports.text import one_line
from eesgen.records.process import Tolerances
from eesgen.records.stack import Film, Layer, Sheet

_SIDES = {TOP: "top", BOTTOM: "bottom"}
_COPPER_FILES = {TOP: ".gtl", BOTTOM: ".gbl"}
_JOB_RULES = {"Line": "MinLineWidth", "Gap": "RegionToRegion"}
_NOTE_WIDTH, _NOTE_INDENT = 90, 14


@dataclass(frozen=True, eq=False)
class Order:
    """For `board`, which is one of the design's `boards`."""

    panel: Panel
    boards: list[Board]
    board: Board
    tolerances: Tolerances

    @cached_property
    def frame(self) -> Frame:
        return Frame.around(self.panel)

    @cached_property
    def sheets(self) -> dict[str, Artwork]:
        """By side."""
        return {side: self.panel.sheets[number] for side, number in self.board.sheets.items()}

    @cached_property
    def smallest_mm(self) -> dict[str, float]:
        """The line and the gap, where there is one."""
        lattice_m = self.panel.setup.lattice_m
        cells = (one if isinstance(one, Tracing) else one.cells[0] for one in self.sheets.values())
        rasters = [cell.raster for cell in cells]
        smallest_m = self.panel.smallest_m or {
            "line": min(smallest_line_m(raster, lattice_m) for raster in rasters),
            "gap": min(smallest_gap_m(raster, lattice_m) for raster in rasters),
        }
        return {name.capitalize(): _mm(m) for name, m in smallest_m.items() if math.isfinite(m)}

    def sheet_on(self, side: str) -> Sheet:
        """A ground or a bare face is of the same foil as the other side."""
        return self.sheets.get(side, next(iter(self.sheets.values()))).sheet


def write_fab(path: Path, panel: Panel, tolerances: Tolerances) -> None:
    """`path` gets a lone board, and several get names like it."""
    boards = boards_of(panel.setup.stack, len(panel.sheets))
    for board, ending in zip(boards, board_endings(boards), strict=True):
        _write_zip(path.with_stem(path.stem + ending), Order(panel, boards, board, tolerances))


def _write_zip(path: Path, order: Order) -> None:
    panel, board, frame, stem = order.panel, order.board, order.frame, path.stem
    layers = {
        f"{stem}.gtl": gerber.copper(panel, board, frame, TOP),
        f"{stem}.gbl": gerber.copper(panel, board, frame, BOTTOM),
        f"{stem}.gts": gerber.solder_mask(board, frame, TOP),
        f"{stem}.gbs": gerber.solder_mask(board, frame, BOTTOM),
        f"{stem}.gko": gerber.profile(frame),
    }
    texts = {name: layer.text(panel) for name, layer in layers.items()}
    if frame.holes:
        texts[f"{stem}.drl"] = _drills(frame)
    texts[f"{stem}.gbrjob"] = json.dumps(_job(order, stem, layers), indent=2) + "\n"
    texts["README.txt"] = _note(order, stem)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = f"eesgen {panel.name}".encode()
        for name, text in texts.items():
            entry = zipfile.ZipInfo(name, datetime.now().timetuple()[:6])
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, text.encode("ascii"), zipfile.ZIP_DEFLATED)


def _drills(frame: Frame) -> str:
    """Excellon, in its XNC subset: decimal points leave no doubt about the number format."""
    holes = "".join(f"X{x / NM_PER_MM:.4f}Y{y / NM_PER_MM:.4f}\n" for x, y in frame.holes)
    return (
        "M48\n; #@! TF.FileFunction,NonPlated,1,2,NPTH\nMETRIC\n"
        f"T01C{frame.hole / NM_PER_MM:.4f}\n%\nG05\nT01\n{holes}M30\n"
    )


def _job(order: Order, stem: str, layers: dict[str, gerber.GerberLayer]) -> dict[str, Any]:
    """The Gerber job file, in millimetres."""
    frame, stackup = order.frame, _stackup(order)
    identity = sha256(f"{stem} {order.panel.pitch_nm}".encode()).digest()[:16]
    rules = {_JOB_RULES[name]: mm for name, mm in order.smallest_mm.items()}
    return {
        "Header": {
            "GenerationSoftware": {
                "Vendor": "eesgen",
                "Application": "eesgen",
                "Version": __version__,
            },
            "CreationDate": datetime.now(UTC).isoformat(timespec="seconds"),
            "Comment": f"Verdict: {order.panel.verdict}",
        },
        "GeneralSpecs": {
            "ProjectId": {
                "Name": stem,
                "GUID": str(uuid.UUID(bytes=identity, version=4)),
                "Revision": "1",
            },
            "Size": {"X": frame.width / NM_PER_MM, "Y": frame.height / NM_PER_MM},
            "LayerNumber": 2,
            "BoardThickness": round(sum(item.get("Thickness", 0) for item in stackup), 6),
            "Finish": "None",
            "Notes": f"{_mask_rule(order.board)} See README.txt.",
        },
        "DesignRules": [{"Layers": "Outer"} | rules],
        "FilesAttributes": [
            {"Path": name, "FileFunction": layer.function, "FilePolarity": layer.polarity}
            for name, layer in layers.items()
        ],
        "MaterialStackup": stackup,
    }


def _stackup(order: Order) -> list[dict[str, Any]]:
    """From the top."""

    def copper(side: str) -> dict[str, Any]:
        item = {"Type": "Copper", "Name": _SIDES[side], "Notes": _face(order, side)}
        thickness_m = order.sheet_on(side).metal.thickness_m
        return item | {"Thickness": _mm(thickness_m)} if thickness_m else item

    def insulator(kind: str, layer: Layer) -> dict[str, Any]:
        return {
            "Type": kind,
            **({"Material": layer.material} if layer.material else {}),
            "Thickness": _mm(layer.thickness_m),
            "DielectricConstant": layer.permittivity,
            "LossTangent": layer.loss_tangent,
        }

    masks = order.board.masks
    top, bottom = ([insulator("SolderMask", masks[s])] if s in masks else [] for s in _SIDES)
    laminates = [insulator("Dielectric", layer) for layer in order.board.laminates]
    return [*top, copper(TOP), *laminates, copper(BOTTOM), *bottom]


def _note(order: Order, stem: str) -> str:
    board, frame, layout = order.board, order.frame, order.panel.layout
    top, bottom = (f"{_face(order, side)} ({stem}{_COPPER_FILES[side]})" for side in _SIDES)
    laminate = " bonded to ".join(map(_layer, board.laminates))
    border = f", in a border of {frame.border / NM_PER_MM:g} mm" if frame.border else ""
    cell = " x ".join(dict.fromkeys(f"{nm / NM_PER_MM:g}" for nm in order.panel.pitch_nm))
    paragraphs = {
        "Design": f"{order.panel.name}, from eesgen {__version__}. A frequency selective surface: "
        "every layer and edge below is part of its circuit.",
        "Verdict": order.panel.verdict,
        "Solder mask": _mask_rule(board),
        "Size": f"{frame.width / NM_PER_MM:g} x {frame.height / NM_PER_MM:g} mm ({stem}.gko): "
        f"{layout.columns} x {layout.rows} cells of {cell} mm"
        f"{border}. All files are seen from the top, which is the lit side.",
        "Top": top,
        "Laminate": f"{laminate}. Thicknesses are without copper. No substitutes.",
        "Bottom": bottom,
        "Copper": _by_side(order, _copper),
        "Etch": f"The artwork has no etch compensation. {_by_side(order, _etch)} "
        "The etch tolerance is for each edge.",
        "Tolerances": _tolerances(order, on_board=True)
        or "None was checked. Hold the tightest that you offer.",
        "Smallest": _smallest_features(order),
        "Finish": "Bare copper. No plating or solder (ENIG, HASL): neither was simulated.",
        "Add nothing": "No silkscreen, thieving, logo or order number within the pattern.",
        "Holes": frame.holes
        and f"{frame.hole / NM_PER_MM:g} mm, not plated ({stem}.drl), at {_places(frame.holes)}.",
        "Fiducials": frame.fiducials
        and f"{FIDUCIAL_NM / NM_PER_MM:g} mm copper dots at {_places(frame.fiducials)}.",
        "Assembly": "\n".join(_assembly(order)),
    }
    return "".join(_paragraph(title, text) for title, text in paragraphs.items() if text)


def _paragraph(title: str, text: str) -> str:
    width = _NOTE_WIDTH - _NOTE_INDENT
    parts = (textwrap.wrap(part, width, break_on_hyphens=False) for part in text.split("\n"))
    lines = (line for part in parts for line in part)
    return f"{title}:".ljust(_NOTE_INDENT) + f"\n{' ' * _NOTE_INDENT}".join(lines) + "\n"


def _mask_rule(board: Board) -> str:
    if not board.masks:
        return "NO SOLDER MASK on either side: the mask files are open over the whole board."
    return " ".join(
        f"On the {name}: {_layer(board.masks[side])}, over all of it."
        if side in board.masks
        else f"NO SOLDER MASK on the {name}."
        for side, name in _SIDES.items()
    )


def _face(order: Order, side: str) -> str:
    if side in order.board.sheets:
        is_alone = len(order.panel.sheets) == 1
        return "The pattern" if is_alone else f"The pattern of sheet {order.board.sheets[side] + 1}"
    if order.board.ground:
        return "A solid ground plane"
    return "No copper but the fiducials" if order.frame.fiducials else "No copper"


def _layer(layer: Layer) -> str:
    values = f"permittivity {layer.permittivity:g}, loss tangent {layer.loss_tangent:g}"
    medium = (
        f"{one_line(layer.material)} ({values})" if layer.material else f"a material of {values}"
    )
    return f"{_mm(layer.thickness_m):g} mm of {medium}"


def _by_side(order: Order, describe: Callable[[Sheet], str]) -> str:
    texts = {_SIDES[side]: describe(tracing.sheet) for side, tracing in order.sheets.items()}
    if len(set(texts.values())) == 1:
        return next(iter(texts.values()))
    return " ".join(f"On the {side}: {text}" for side, text in texts.items())


def _copper(sheet: Sheet) -> str:
    metal = sheet.metal
    if sheet.resistance_ohm:
        return f"The pattern is not copper, but a film of {sheet.resistance_ohm:g} ohm per square."
    if not metal.thickness_m:
        return "Not specified: it was simulated with no thickness. Use the thinnest foil."
    conductor = f"a conductor of {metal.conductivity_s_m:g} S/m" if metal.conductivity_s_m else None
    made_of = one_line(metal.material or conductor or "copper")
    return f"{metal.thickness_m * 1e6:g} um of {made_of}, finished. Do not plate it up."


def _etch(sheet: Sheet) -> str:
    etch_um, way = abs(sheet.etch_m) * 1e6, "inside" if sheet.etch_m > 0 else "outside"
    where = f"{etch_um:g} um {way} its drawn place" if etch_um else "where it is drawn"
    return f"Each finished edge of the metal must lie {where}."


def _tolerances(order: Order, on_board: bool) -> str:
    """Those of this board, or those of what lies between the boards."""
    on_boards = {place for board in order.boards for place in board.places}
    varied = [
        each
        for each in variations(order.panel.setup.stack, order.tolerances)
        if (each.item in order.board.places if on_board else each.item not in on_boards)
    ]
    limits = one_line(", ".join(f"{each.name} +/-{each.tolerance}" for each in varied))
    return f"At most: {limits}." if limits else ""


def _smallest_features(order: Order) -> str:
    sentences = [f"{name} {mm:.4g} mm." for name, mm in order.smallest_mm.items()]
    cut_mm = min(map(_narrowest_cut_nm, order.sheets.values())) / NM_PER_MM
    if cut_mm < order.smallest_mm.get("Line", math.inf) - 1e-5:
        sentences.append(f"The pattern's outer edge cuts lines to {cut_mm:.4g} mm; these may go.")
    return " ".join(sentences)


def _narrowest_cut_nm(sheet: Artwork) -> float:
    """The least that the metal reaches in from any side, along a row or a column."""
    if isinstance(sheet, Tracing):
        return min(_cuts_nm(sheet))
    sides = sheet.grid[:, 0], sheet.grid[:, -1], sheet.grid[-1], sheet.grid[0]
    return min(_cuts_nm(sheet.cells[n])[side] for side, of in enumerate(sides) for n in set(of))


def _cuts_nm(cell: Tracing) -> list[float]:
    """From the left, the right, the bottom and the top."""
    upright, depths = cell.raster.metal[::-1], []
    for metal, lines in ((upright, cell.x_nm), (upright.T, cell.y_nm)):
        depths += [
            lines[metal.argmin(axis=1)],
            lines[-1] - lines[::-1][metal[:, ::-1].argmin(axis=1)],
        ]
    return [min(each[each > 0].tolist(), default=math.inf) for each in depths]


def _assembly(order: Order) -> list[str]:
    """Every part from the lit side, unless the board is all there is."""
    stack, parts = order.panel.setup.stack, []
    for place, item in enumerate(stack.items):
        owners = [number for number, board in enumerate(order.boards) if place in board.places]
        if not owners:
            film = (
                f"a film of {item.resistance_ohm:g} ohm per square"
                if isinstance(item, Film)
                else ""
            )
            parts.append(_layer(item) if isinstance(item, Layer) else film)
        elif (board := order.boards[owners[0]]).places.start == place:
            name = "this board" if board is order.board else "another board"
            number = f" (board {owners[0] + 1})" if len(order.boards) > 1 else ""
            parts.append(f"{name}{number}, top side first")
    parts += ["a ground plane"] * (stack.ground and not order.boards[-1].ground)
    if len(parts) == 1:
        return []
    steps = [f"{number}. {part}" for number, part in enumerate(parts, 1)]
    lining_up = "Line up the boards' holes and fiducials: none is turned or flipped."
    return [
        "Done later, and no part of this order. From the lit side:",
        *steps,
        *[lining_up] * (len(order.boards) > 1),
        *filter(None, [_tolerances(order, on_board=False)]),
    ]


def _places(points: list[Point]) -> str:
    return ", ".join(f"({x / NM_PER_MM:g}, {y / NM_PER_MM:g})" for x, y in points) + " mm"


def _mm(length_m: float) -> float:
    return round(1e3 * length_m, 6)
