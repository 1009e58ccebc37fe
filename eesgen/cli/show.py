"""`eesgen show`."""

import shutil
import sys
from itertools import zip_longest

from eesgen.api.show import Shown, show
from eesgen.cells.raster import Design
from eesgen.cli.command import Command, input_stem
from eesgen.pictures.captions import captions

HELP = """Without --select it draws the first 100 cells, or the first 8 with curves.

\b
Examples:
  eesgen show designs.h5
  eesgen show simulated.h5 --select 3 --compare measured.s2p
  eesgen show simulated.h5 --select 3 --currents 28GHz
"""

_MOST_IN_TERMINAL = 8


def _print_summary(shown: Shown) -> None:
    _print_cells(shown)
    for remark in shown.remarks:
        print(remark)
    some = f"{len(shown.rows):,} of " * (len(shown.rows) < shown.total)
    print(f"Drew {some}{shown.total:,} design{'s' * (shown.total != 1)} in {shown.path}.")


def _print_cells(shown: Shown) -> None:
    """As many as fit side by side, two characters to a pixel so that they look square."""
    bare, metal = ("· ", "██") if sys.stdout.isatty() else (". ", "##")
    few = shown.designs[:_MOST_IN_TERMINAL]

    def drawn(design: Design) -> list[str]:
        """The sheets side by side. A drawing has no pixels to print."""
        if not all(sheet.is_even for sheet in design):
            return []
        sheets = [["".join(metal if p else bare for p in row) for row in s.metal] for s in design]
        return _side_by_side(sheets, " | ")

    blocks = [
        [*caption.split("\n"), *drawn(design)]
        for caption, design in zip(
            captions(few, shown.rows[: len(few)]), few.sheet_patterns, strict=True
        )
    ]
    width = max(len(line) for block in blocks for line in block)
    blocks = blocks[: (shutil.get_terminal_size().columns + 2) // (width + 2)]
    for line in _side_by_side([[line.ljust(width) for line in block] for block in blocks], "  "):
        print(line.rstrip())


def _side_by_side(blocks: list[list[str]], between: str) -> list[str]:
    """Each block's lines have one width."""
    widths = [len(block[0]) for block in blocks]
    return [
        between.join(map(str.ljust, parts, widths)) for parts in zip_longest(*blocks, fillvalue="")
    ]


COMMAND = Command(show, "Drawing", _print_summary, lambda given: f"{input_stem(given)}-show.png")
