"""GDSII in micrometres, on a grid of one nanometre."""

import errno
from contextlib import chdir
from itertools import count
from pathlib import Path

import gdstk

from eesgen.artwork.panel import VIEW, Panel

METAL_LAYER, OUTLINE_LAYER, TEXT_LAYER = 1, 2, 3
FIRST_OF_SEVERAL = 11
_END_OF_LIBRARY = bytes([0, 4, 4, 0])
# The most that fits a record whose length is read as a signed number.
_MAX_POINTS = 4000
_MAX_LETTERS = 512


def write_gds(path: Path, panel: Panel) -> None:
    library = gdstk.Library("eesgen", unit=1e-6, precision=1e-9)
    top = library.new_cell(path.stem)
    cell = library.new_cell(f"{top.name}_cell") if panel.is_array else top
    layers = count(FIRST_OF_SEVERAL) if len(panel.sheets) > 1 else [METAL_LAYER]
    for sheet, layer in zip(panel.sheets, layers, strict=False):
        # gdstk reads a list of complex numbers quickest.
        points = (sheet.outlines.points / 1e3).view(complex).ravel()
        cell.add(*[gdstk.Polygon(points[span].tolist(), layer) for span in sheet.outlines.spans()])
    if panel.is_array:
        (columns, rows), spacing = panel.copies, (panel.pitch_nm / 1e3).tolist()
        top.add(gdstk.Reference(cell, columns=columns, rows=rows, spacing=spacing))
    corner = (panel.extent_nm / 1e3).tolist()
    top.add(gdstk.rectangle((0, 0), corner, OUTLINE_LAYER))
    top.add(
        gdstk.Label(
            f"{VIEW} Verdict: {panel.verdict}"[:_MAX_LETTERS], (0, 0), "nw", layer=TEXT_LAYER
        )
    )
    if str(path).isascii():
        library.write_gds(path, max_points=_MAX_POINTS)
    else:
        # On Windows gdstk opens only ASCII paths. The file's own name is one.
        with chdir(path.parent):
            library.write_gds(path.name, max_points=_MAX_POINTS)
    # gdstk doesn't notice a write that fails.
    if not path.read_bytes().endswith(_END_OF_LIBRARY):
        raise OSError(errno.ENOSPC, "cut short")
