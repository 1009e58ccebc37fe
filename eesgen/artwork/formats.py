"""The drawing formats. Each loads its library on first use."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from eesgen.artwork.layout import MAX_32_BIT_PANEL_M, MAX_PANEL_M

if TYPE_CHECKING:
    from eesgen.artwork.panel import Panel


@dataclass(frozen=True)
class Drawing:
    """`has_arrays`: the format can repeat a cell by reference, which --flat does without.

    Those that can't have no layers either, and take a file for each sheet.
    """

    name: str
    suffix: str
    longest_m: float = MAX_PANEL_M
    has_arrays: bool = True

    def writer(self) -> AbstractContextManager[Callable[[Path, "Panel"], None]]:
        """For one export. A format that keeps something between its files has a context."""
        module = vars(import_module(f"eesgen.artwork.{self.name}"))
        context = module.get(f"{self.name}_writer")
        return context() if context else nullcontext(module[f"write_{self.name}"])


DRAWINGS = {
    drawing.name: drawing
    for drawing in (
        Drawing("dxf", ".dxf"),
        Drawing("gds", ".gds", MAX_32_BIT_PANEL_M),
        Drawing("gerber", ".gbr", MAX_32_BIT_PANEL_M),
        Drawing("stl", ".stl", has_arrays=False),
        Drawing("svg", ".svg"),
        Drawing("png", ".png", has_arrays=False),
    )
}
