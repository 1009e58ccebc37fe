"""The measures from which the page draws a stack's section, and a cell among its neighbours."""

from dataclasses import dataclass

import numpy as np

from eesgen.cells.raster import Design, Raster
from eesgen.pictures.bitmaps import Lattice, extent, metal_picture, png_address
from eesgen.records.stack import Film, Layer, Sheet, Stack
from eesgen.units import format_length

NEIGHBOURS = 0.25
"""How much of the next cells shows on each side, as a share of the period."""

# In the drawing's own units, of which a line of text takes 13.
_METAL, _THINNEST, _THICKEST = 7, 38, 70
_THUMBNAIL, _LEAST_SIDE = 130, 600
_MOST_WIDTHS = 32


@dataclass(frozen=True)
class Slab:
    """`kind` is dielectric, air, sheet, film or ground. `spans` are (start, length) in periods."""

    kind: str
    top: float
    height: float
    name: str
    details: str = ""
    thickness: str = ""
    spans: tuple[tuple[float, float], ...] = ((0.0, 1.0),)


def slabs(stack: Stack, design: Design) -> list[Slab]:
    """From the lit side. Thicker layers are drawn thicker, but not to scale."""
    thickest_m = max((layer.thickness_m for layer in stack.layers), default=1.0)
    found, top, sheets = [], 0.0, enumerate(design, 1)
    for item in stack.items:
        if isinstance(item, Sheet):
            number, sheet = next(sheets)
            name = f"sheet {number}" if len(design) > 1 else "pattern"
            found.append(Slab("sheet", top, _METAL, f"{name}: {_made_of(item)}", spans=_cut(sheet)))
        elif isinstance(item, Film):
            found.append(Slab("film", top, _METAL, f"film: {item.resistance_ohm:g} ohm/sq"))
        else:
            height = _THINNEST + (_THICKEST - _THINNEST) * item.thickness_m / thickest_m
            found.append(_dielectric(item, top, height))
        top += found[-1].height
    return found + [Slab("ground", top, _METAL, "ground plane")] * stack.ground


def _dielectric(layer: Layer, top: float, height: float) -> Slab:
    kind = "air" if layer.permittivity == 1 else "dielectric"
    details = f"εr {layer.permittivity:g}, tan δ {layer.loss_tangent:g}"
    name = (layer.material or kind)[:32]
    return Slab(kind, top, height, name, details, format_length(layer.thickness_m))


def _made_of(sheet: Sheet) -> str:
    return "ideal metal" if sheet.is_ideal else str(sheet)


def _cut(sheet: Raster) -> tuple[tuple[float, float], ...]:
    """The metal along the row that crosses the most edges."""
    steps = np.diff(np.pad(sheet.metal.astype(int), ((0, 0), (1, 1))))
    edges = sheet.lines[0][np.flatnonzero(steps[np.count_nonzero(steps, axis=1).argmax()])]
    return tuple((start, end - start) for start, end in edges.reshape(-1, 2).tolist())


def widths_mm(pattern: Raster, lattice_m: Lattice) -> list[str]:
    """Of its columns from the left and its rows from the top, if they are uneven and few."""
    if pattern.is_even or pattern.contour or max(pattern.metal.shape) > _MOST_WIDTHS:
        return []
    return [
        ", ".join(f"{1e3 * period_m * width:.4g}" for width in np.diff(lines))
        for lines, period_m in zip(pattern.lines, lattice_m, strict=True)
    ]


def cell_address(sheet: Raster, lattice_m: Lattice) -> str:
    return png_address(metal_picture(sheet.bitmap(extent(sheet, lattice_m, _THUMBNAIL))))


def tiled_address(sheet: Raster, lattice_m: Lattice) -> str:
    metal = sheet.bitmap(extent(sheet, lattice_m, _LEAST_SIDE))
    rims = [(round(NEIGHBOURS * side),) * 2 for side in metal.shape]
    return png_address(metal_picture(np.pad(metal, rims, "wrap")))
