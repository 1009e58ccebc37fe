"""Gerber X2 in millimetres, to one nanometre. Every layer is seen from the top, the lit side."""

import re
from dataclasses import dataclass
from pathlib import Path

from eesgen import __version__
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
from eesgen.artwork.layout import sheet_endings
from eesgen.artwork.panel import NM_PER_MM, VIEW, Artwork, Panel

# A router tears copper that reaches the board's edge or a hole.
CLEARANCE_NM = 300_000
_OUTLINE_NM = 10_000


@dataclass(frozen=True)
class GerberLayer:
    """`function` and `polarity` are the attributes .FileFunction and .FilePolarity."""

    function: str
    body: str
    polarity: str = "Positive"

    def text(self, panel: Panel) -> str:
        return (
            f"G04 eesgen {panel.name}*\n"
            f"G04 Verdict: {_escaped(panel.verdict)}*\n"
            f"G04 {VIEW}*\n"
            f"%TF.GenerationSoftware,eesgen,eesgen,{__version__}*%\n"
            "%TF.Part,Single*%\n"
            f"%TF.FileFunction,{self.function}*%\n"
            f"%TF.FilePolarity,{self.polarity}*%\n"
            "%TF.SameCoordinates,Original*%\n"
            "%FSLAX46Y46*%\n%MOMM*%\n%LPD*%\nG01*\n"
            f"{self.body}M02*\n"
        )


def write_gerber(path: Path, panel: Panel) -> None:
    """`path` gets a lone sheet, and the other layers get names like it."""
    boards, frame = boards_of(panel.setup.stack, len(panel.sheets)), Frame.around(panel)
    layers, sheets = {"-outline": profile(frame)}, sheet_endings(len(panel.sheets))
    for board, ending in zip(boards, board_endings(boards), strict=True):
        for side, number in board.sheets.items():
            layers[ending + sheets[number]] = copper(panel, board, frame, side)
        layers[f"{ending}-mask-top"] = solder_mask(board, frame, TOP)
        layers[f"{ending}-mask-bottom"] = solder_mask(board, frame, BOTTOM)
        if board.ground:
            layers[f"{ending}-ground"] = copper(panel, board, frame, BOTTOM)
    for ending, layer in layers.items():
        path.with_stem(path.stem + ending).write_bytes(layer.text(panel).encode("ascii"))


def copper(panel: Panel, board: Board, frame: Frame, side: str) -> GerberLayer:
    fiducials = _dots(11, FIDUCIAL_NM, "FiducialPad,Global", frame.fiducials)
    if side in board.sheets:
        body = _pattern(panel, panel.sheets[board.sheets[side]], frame.border) + fiducials
    else:
        body = _ground(frame) if board.ground else fiducials
    return GerberLayer("Copper,L1,Top" if side == TOP else "Copper,L2,Bot", body)


def solder_mask(board: Board, frame: Frame, side: str) -> GerberLayer:
    """The image is where the mask is absent: everywhere, unless the stack was solved with it."""
    if side in board.masks:
        openings = _dots(11, 2 * FIDUCIAL_NM, "Material", frame.fiducials)
    else:
        openings = _regions("Material", _region(5) % _rectangle(frame))
    return GerberLayer(f"Soldermask,{side}", openings, "Negative")


def profile(frame: Frame) -> GerberLayer:
    pen = _aperture(10, _OUTLINE_NM, "Profile")
    return GerberLayer("Profile,NP", pen + _contour(5) % _rectangle(frame))


def _pattern(panel: Panel, sheet: Artwork, offset: int) -> str:
    """Dark regions only: a clear one would depend on the order of drawing."""
    form = "".join(map(_region, sheet.outlines.sizes.tolist()))
    regions = form % tuple((sheet.outlines.points + offset).ravel().tolist())
    if panel.is_array:
        across, up = panel.pitch_nm / NM_PER_MM
        repeat = f"X{panel.layout.columns}Y{panel.layout.rows}I{across:.6f}J{up:.6f}"
        regions = f"%SR{repeat}*%\n{regions}%SR*%\n"
    return _regions("Conductor", regions)


def _ground(frame: Frame) -> str:
    plane = _regions("Conductor", _region(5) % _rectangle(frame, min(frame.border, CLEARANCE_NM)))
    if not frame.holes:
        return plane
    return plane + "%LPC*%\n" + _dots(11, frame.hole + 2 * CLEARANCE_NM, "AntiPad", frame.holes)


def _rectangle(frame: Frame, inset: int = 0) -> tuple[int, ...]:
    """x and y of five points, of which the last is the first."""
    right, top = frame.width - inset, frame.height - inset
    return inset, inset, right, inset, right, top, inset, top, inset, inset


def _contour(points: int) -> str:
    """With a place for x and y of each point; `_region` likewise."""
    return "X%dY%dD02*\n" + "X%dY%dD01*\n" * (points - 1)


def _region(points: int) -> str:
    return f"G36*\n{_contour(points)}G37*\n"


def _regions(function: str, regions: str) -> str:
    # A region needs no aperture, but gerbv takes a file that has none for the obsolete RS-274D.
    return f"%ADD10C,0.010000*%\nD10*\n%TA.AperFunction,{function}*%\n{regions}%TD*%\n"


def _aperture(number: int, diameter: int, function: str) -> str:
    shape = f"%ADD{number}C,{diameter / NM_PER_MM:.6f}*%"
    return f"%TA.AperFunction,{function}*%\n{shape}\n%TD*%\nD{number}*\n"


def _dots(number: int, diameter: int, function: str, centres: list[Point]) -> str:
    flashes = "".join(f"X{x}Y{y}D03*\n" for x, y in centres)
    return _aperture(number, diameter, function) + flashes if centres else ""


def _escaped(text: str) -> str:
    """The format's own escape for the signs that would end a comment."""
    return re.sub(r"[%*\\]", lambda sign: f"\\u{ord(sign[0]):04X}", text)
