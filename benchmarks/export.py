"""Time `export` in each format, beside short scripts on the usual libraries.

    python benchmarks/export.py [batches] [panels] [flat_panels] [maps] [peers] [design_rules]

Times are CPU seconds. Needs the `dev` extra; the Gerber peer also needs gerber-writer.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely

import eesgen
from eesgen.artwork.formats import DRAWINGS
from eesgen.batches.curves import Curves, Origin
from eesgen.batches.parts import Setups
from eesgen.cells import rules
from eesgen.cells.classes import CLASS_NAMES
from eesgen.exports.request import ARTWORK, FORMATS
from eesgen.records.setup import Setup
from eesgen.records.stack import REFERENCE_STACK

PERIOD_MM = 4.5


def designs(count, size):
    """Random cells. The curves are noise, which takes as long to write as real ones."""
    batch = eesgen.sample(size=size, model="uniform", n=count, seed=11)
    real, imaginary = np.random.default_rng(0).uniform(-0.7, 0.7, (2, count, 1, 197, 2, 2))
    setup = Setup(REFERENCE_STACK, frequency_hz=np.linspace(1e9, 50e9, 197))
    setups = Setups(setup, np.full(count, PERIOD_MM / 1e3))
    return batch.with_curves(Curves((real + 1j * imaginary).astype("c8"), setups, Origin.SIMULATED))


def seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def command_seconds(*words):
    with tempfile.TemporaryDirectory() as folder:
        before = sum(os.times()[2:4])
        command = [sys.executable, "-m", "eesgen", *map(str, words)]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return sum(os.times()[2:4]) - before


def function_seconds(batch, kind, **options):
    eesgen.export(batch[:1], format=kind, tile="1x1" if kind == "fab" else None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "out")
        taken = seconds(eesgen.export, batch, format=kind, output=folder, **options)
        return taken, sum(path.stat().st_size for path in folder.iterdir())


def batches(folder):
    few, many = (designs(n, 9).save(folder / f"{n}.h5") for n in (10, 5000))
    print("format | 10 designs | 5,000")
    for kind in FORMATS:
        words = ["--format", kind, *["--tile=20x20"] * (kind == "fab")]
        times = (command_seconds("export", batch.path, *words) for batch in (few, many))
        print(kind, *(f"{taken:.2f}" for taken in times), sep=" | ", flush=True)


def panels(_):
    print("100×100 panel | 9×9: s, MB | 19×19: s, MB")
    for kind in ARTWORK:
        runs = (function_seconds(designs(1, size), kind, tile="100x100") for size in (9, 19))
        print(kind, *(f"{taken:.2f}, {size / 1e6:.3g}" for taken, size in runs), sep=" | ")


def flat_panels(_):
    print("100×100 panel, --flat | 9×9, islands: s | 9×9, a mesh with holes: s")
    batch = designs(200, 9)
    islands, mesh = (
        batch[int(np.argmax(batch.classes == CLASS_NAMES.index(n)))] for n in ("LP", "HP")
    )
    for kind in ("dxf", "gds", "gerber", "svg"):
        runs = (function_seconds(cell, kind, tile="100x100", flat=True) for cell in (islands, mesh))
        print(kind, *(f"{taken:.1f}" for taken, _ in runs), sep=" | ", flush=True)


def maps(_):
    print("100×100 map of four 9×9 designs | s")
    batch, layout = designs(4, 9), np.random.default_rng(0).integers(4, size=(100, 100))
    for kind in ARTWORK:
        print(kind, f"{function_seconds(batch, kind, layout=layout)[0]:.1f}", sep=" | ", flush=True)


def runs_of(metal):
    """(left, bottom, right, top) of each run of metal in a row."""
    rows, columns = np.nonzero(np.diff(metal[::-1], prepend=0, append=0))
    return np.column_stack([columns[::2], rows[::2], columns[1::2], rows[::2] + 1])


def shapely_polygons(design):
    metal = design.geometry[0]
    merged = shapely.union_all(shapely.box(*runs_of(metal).T)).simplify(0)
    return shapely.get_parts(shapely.transform(merged, lambda xy: xy * PERIOD_MM / len(metal)))


def with_klayout(design, path):
    from klayout import db

    metal, layout, region = design.geometry[0], db.Layout(), db.Region()
    for box in (runs_of(metal) * PERIOD_MM * 1e6 / len(metal)).round().astype(int).tolist():
        region.insert(db.Box(*box))
    layout.create_cell("cell").shapes(layout.layer(1, 0)).insert(region.merged())
    layout.write(str(path))


def with_ezdxf(design, path):
    import ezdxf

    drawing = ezdxf.new("R2000", units=4)
    for ring in shapely.get_rings(shapely_polygons(design)):
        drawing.modelspace().add_lwpolyline(ring.coords[:-1], close=True)
    drawing.saveas(path)


def with_gdstk(design, path):
    import gdstk

    metal, library = design.geometry[0], gdstk.Library(unit=1e-3)
    boxes = (runs_of(metal) * PERIOD_MM / len(metal)).reshape(-1, 2, 2).tolist()
    merged = gdstk.boolean([gdstk.rectangle(*box) for box in boxes], [], "or", precision=1e-6)
    library.new_cell("cell").add(*merged)
    library.write_gds(path)


def with_gerber_writer(design, path):
    import gerber_writer

    layer = gerber_writer.DataLayer("Copper,L1,Top")
    for polygon in shapely_polygons(design):
        for index, ring in enumerate(shapely.get_rings(polygon)):
            contour = gerber_writer.Path()
            contour.moveto(ring.coords[0])
            for point in ring.coords[1:]:
                contour.lineto(point)
            layer.add_region(contour, "Conductor", negative=index > 0)
    path.write_text(layer.dumps_gerber())


def with_trimesh(design, path):
    import trimesh

    solids = [trimesh.creation.extrude_polygon(shape, 0.035) for shape in shapely_polygons(design)]
    trimesh.util.concatenate(solids).export(path)


def with_shapely(design, path):
    path.write_text(shapely.MultiPolygon(list(shapely_polygons(design)))._repr_svg_())


def with_skrf(design, path):
    import skrf

    skrf.Network(f=design.frequency_hz, s=design.s[0], z0=376.73, f_unit="Hz").write_touchstone(
        path
    )


PEERS = [
    ("dxf", with_ezdxf, "ezdxf"),
    ("dxf", with_klayout, "klayout"),
    ("gds", with_gdstk, "gdstk"),
    ("gds", with_klayout, "klayout"),
    ("gerber", with_gerber_writer, "gerber_writer"),
    ("stl", with_trimesh, "manifold3d"),
    ("svg", with_shapely, "shapely"),
    ("touchstone", with_skrf, "skrf"),
]


def peer_seconds(peer, batch, suffix):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}{suffix}") for number in range(len(batch))]
        return seconds(list, map(peer, (batch[row] for row in range(len(batch))), paths))


def peers(folder):
    print("ms a design | peer | 9×9: eesgen, peer | 19×19: eesgen, peer")
    samples = [designs(300, 9), designs(80, 19)]
    for kind, peer, needs in PEERS:
        if not importlib.util.find_spec(needs):
            continue
        cells, suffix = [], DRAWINGS[kind].suffix if kind in DRAWINGS else ".s2p"
        for batch in samples:
            peer(batch[0], folder / f"warm{suffix}")
            # The least of three turns each, as the time to make a file varies widely.
            turns = [
                (function_seconds(batch, kind)[0], peer_seconds(peer, batch, suffix))
                for _ in range(3)
            ]
            ours, theirs = np.min(turns, axis=0)
            cells.append(f"{1e3 * ours / len(batch):.2f}, {1e3 * theirs / len(batch):.2f}")
        print(kind, peer.__name__.removeprefix("with_"), *cells, sep=" | ", flush=True)


def design_rules(_):
    print("µs a cell | 9×9 | 19×19")
    stacks = [eesgen.sample(size=n, model="uniform", n=10_000, seed=1).patterns for n in (9, 19)]
    for rule in (rules.smallest_line, rules.smallest_gap, rules.loose_islands, rules.metal_fill):
        rule(stacks[0][:1])
        times = (f"{100 * seconds(rule, patterns):.1f}" for patterns in stacks)
        print(rule.__name__, *times, sep=" | ")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (batches, panels, flat_panels, maps, peers, design_rules)
    }
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
