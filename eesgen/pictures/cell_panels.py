"""Panels of a design's sheets: their metal, and the currents on it."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, PowerNorm

from eesgen.cells.raster import Design, Raster
from eesgen.pictures.bitmaps import Lattice, extent, metal_picture
from eesgen.pictures.layout import Keys, Panel, Style, colour_bar
from eesgen.pictures.traces import Waves
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL
from eesgen.units import format_frequency

if TYPE_CHECKING:
    from eesgen.solver.currents import SheetCurrents

_CELL_INCHES, _CURRENT_INCHES, _ARROWS_ACROSS, _LEAST_SIDE = 1.9, 2.6, 12, 400
# Short of the scale's palest end, which would pass for bare board.
_HOT = ListedColormap(colormaps["inferno"](np.linspace(0, 0.88))).with_extremes(bad="#e3e9ef")
_ARROWS: Style = {"scale": 1.5 * _ARROWS_ACROSS, "width": 0.006, "headwidth": 4, "linewidth": 0.3}


def sheet_panels(design: Design, lattice_m: Lattice) -> list[Panel]:
    size = max(extent(sheet, lattice_m, _LEAST_SIDE) for sheet in design)

    def draw(number: int, axes: Axes) -> Keys:
        axes.imshow(metal_picture(design[number].bitmap(size)).convert("RGB"))
        axes.set_title(f"sheet {number + 1}" * (len(design) > 1))
        axes.set_axis_off()
        return {}

    return [Panel(partial(draw, n), _CELL_INCHES, 0.15, 0.0) for n in range(len(design))]


def current_panels(sheets: Sequence["SheetCurrents"], setup: Setup) -> dict[str, list[Panel]]:
    """TE beside TM for each frequency and sheet, by what they show. A frequency has one scale."""
    fields = (" (E along y)", " (E along x)") if setup.incidence == NORMAL else ("", "")
    pairs = {}
    for index, frequency in enumerate(map(format_frequency, setup.frequency_hz)):
        strengths = np.hstack([np.linalg.norm(s.currents[index], axis=1).ravel() for s in sheets])
        # The current at an edge grows as the mesh shrinks, so its peak would set no useful scale.
        highest = np.percentile(strengths[strengths > 0], 99) if strengths.any() else 1
        colours = ScalarMappable(PowerNorm(0.7, 0, highest), _HOT)
        # The mean of (Re J·e^{jα})² over all sheets is greatest at α = −½ arg Σ J².
        squares = sum(np.sum(sheet.currents[index] ** 2, axis=(1, 2, 3)) for sheet in sheets)
        to_peak = np.exp(-0.5j * np.angle(squares))
        for number, (currents, mesh) in enumerate(sheets, 1):
            where = frequency + f", sheet {number}" * (len(sheets) > 1)
            draw = partial(_draw_current, mesh, setup.lattice_m, colours)
            te = partial(draw, currents[index, 0] * to_peak[0], f"TE{fields[0]}, {where}", False)
            tm = partial(draw, currents[index, 1] * to_peak[1], f"TM{fields[1]}, {where}", True)
            pairs[f"TE and TM currents at {where}"] = [
                Panel(te, _CURRENT_INCHES, 0.15, 0.0, _CURRENT_INCHES),
                Panel(tm, _CURRENT_INCHES, 0.15, 0.8, _CURRENT_INCHES),
            ]
    return pairs


def _draw_current(
    mesh: Raster,
    lattice_m: Lattice,
    colours: ScalarMappable,
    current: Waves,
    title: str,
    with_scale: bool,
    axes: Axes,
) -> Keys:
    """`current` is (component, row, column), and the arrows show its real part."""
    size = extent(mesh, lattice_m, _LEAST_SIDE)
    strength = mesh.sampled(np.linalg.norm(current, axis=0), size)
    axes.imshow(np.ma.array(strength, mask=mesh.bitmap(size) == 0), colours.cmap, colours.norm)  # type: ignore[arg-type]
    flow = current.real * mesh.metal
    _draw_arrows(axes, mesh.sampled(flow, size))
    axes.set_title(title)
    axes.set_axis_off()
    if with_scale:
        colour_bar(axes, colours, "|J| / |H| incident")
    return {}


def _draw_arrows(axes: Axes, flow: np.typing.NDArray[np.floating]) -> None:
    """One for each block that carries much, at the centre of its current."""
    speed = np.hypot(*flow)
    counts = (max(1, round(_ARROWS_ACROSS * side / max(speed.shape))) for side in speed.shape)
    rows, columns = (
        np.linspace(0, side, n + 1).round().astype(int)
        for side, n in zip(speed.shape, counts, strict=True)
    )
    least = 0.15 * np.percentile(speed[speed > 0], 99) if speed.any() else 0
    arrows = []
    for top, bottom in pairwise(rows):
        for left, right in pairwise(columns):
            block = np.s_[top:bottom, left:right]
            if speed[block].max() > least:
                place = np.mgrid[block].reshape(2, -1) @ speed[block].ravel() / speed[block].sum()
                arrows.append((*place[::-1], *flow[:, *block].sum(axis=(1, 2))))
    if arrows:
        x, y, u, v = np.transpose(arrows)
        length = np.maximum(np.hypot(u, v), 1e-30)
        axes.quiver(x, y, u / length, v / length, pivot="mid", color="w", edgecolor="k", **_ARROWS)
