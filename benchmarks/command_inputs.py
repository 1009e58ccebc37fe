"""The files that `commands.py` reads and eesgen didn't write: `command_inputs.py NAME`.

A name is a kind, a number and perhaps a suffix, like `cells-1000.mat`. The contents are random.
"""

import re
import sys
from pathlib import Path

import numpy as np

RANDOM = np.random.default_rng(12)


def cells(path, count):
    """Of 19×19 pixels, in the format of the suffix. With none, a folder of pictures."""
    import h5py
    import openpyxl
    import scipy.io
    from PIL import Image

    stack = RANDOM.integers(2, size=(count, 19, 19), dtype=np.uint8)
    match path.suffix:
        case ".npy":
            np.save(path, stack)
        case ".npz":
            np.savez_compressed(path, stack)
        case ".mat":
            scipy.io.savemat(path, {"cells": np.dstack(stack) * 1.0}, do_compression=True)
        case ".h5":
            with h5py.File(path, "w") as file:
                file.create_dataset("cells", data=stack, compression="gzip")
        case ".csv":
            grids = ("\n".join(",".join(map(str, row)) for row in cell) for cell in stack.tolist())
            path.write_text("\n\n".join(grids))
        case ".txt":
            path.write_text(str(stack.tolist()))
        case ".xlsx":
            book = openpyxl.Workbook(write_only=True)
            sheet = book.create_sheet()
            for row in stack.reshape(count, -1).tolist():
                sheet.append(row)
            book.save(path)
        case "":
            path.mkdir()
            for number, cell in enumerate(stack):
                Image.fromarray(255 - 255 * cell).save(path / f"{number}.png")


def codes(path, count):
    path.write_text("".join(f"19:{code:#x}\n" for code in RANDOM.integers(2**55, size=count)))


def labels(path, count):
    rows = (f"{row},{'ab'[row % 2]}\n" for row in range(count))
    path.write_text("row,label\n" + "".join(rows))


def asymmetric(path, count):
    np.save(path, RANDOM.random((count, 12, 12)) < 0.5)


def mask(path, side):
    np.save(path, RANDOM.random((side, side)) < 0.5)


def layout(path, side):
    np.savetxt(path, RANDOM.integers(4, size=(side, side)), "%d", ",")


def phases(path, side):
    np.savetxt(path, RANDOM.uniform(-180, 180, (side, side)), "%.1f", ",")


def rings(path, count):
    """A folder of drawings of one ring each, in a cell of 8 mm, as DXF, GDSII or a picture."""
    path.mkdir()
    write = {".dxf": _ring_dxf, ".gds": _ring_gds, ".png": _ring_png}[path.suffix]
    for number, (outer, width) in enumerate(RANDOM.uniform((2.8, 0.5), (3.6, 1.0), (count, 2))):
        write(path / f"{number}{path.suffix}", outer, outer - width)


def _ring_dxf(path, outer, inner):
    import ezdxf

    drawing = ezdxf.new(units=ezdxf.units.MM)
    for radius in (outer, inner):
        drawing.modelspace().add_circle((0, 0), radius)
    cell = [(-4, -4), (4, -4), (4, 4), (-4, 4)]
    drawing.modelspace().add_lwpolyline(cell, close=True, dxfattribs={"layer": "OUTLINE"})
    drawing.saveas(path)


def _ring_gds(path, outer, inner):
    import gdstk

    library = gdstk.Library(unit=1e-3)
    ring = gdstk.ellipse((0, 0), outer, inner_radius=inner, tolerance=1e-3)
    library.new_cell("ring").add(ring, gdstk.rectangle((-4, -4), (4, 4), layer=2))
    library.write_gds(path, max_points=4000)


def _ring_png(path, outer, inner):
    from PIL import Image

    radius = np.hypot(*np.meshgrid(*[np.linspace(-4, 4, 1600)] * 2))
    Image.fromarray((radius > outer) | (radius < inner)).convert("L").reduce(4).save(path)


if __name__ == "__main__":
    kind, number = re.match(r"([a-z]+)-(\d+)", sys.argv[1]).groups()
    globals()[kind](Path(sys.argv[1]), int(number))
