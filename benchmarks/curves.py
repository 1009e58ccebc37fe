"""Curves and slanted edges against answers that have no staircase in them.

Rings are compared with ring_solver.py. Straight elements are turned on a lattice that turns with
them, and compared with the same surface unturned at fine accuracy. Each is solved as `simulate`
does by default, and then as its plain staircase.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from ring_solver import Ring, Rings
from shapely import affinity

import eesgen
from eesgen.cells.outlines import Outline
from eesgen.readers.drawing import drawn_batch
from eesgen.records.setup import Setup
from eesgen.records.stack import Layer, Stack
from eesgen.solver.solve import solve_designs

PERIOD = 8
# Lengths in millimetres: the ring, whether it is a slot, the layer, and a band in GHz.
RINGS = [
    (Ring(2.6, 2.9), False, "1:1mm", (14, 21)),
    (Ring(3.3, 3.8), False, "10.2:0.254mm", (6, 10)),
    (Ring(1.8, 3.4), False, "4.4:0.8mm", (14, 22)),
    (Ring(2.5, 2.9, 0.4), False, "4.4:0.8mm", (8, 14)),
    (Ring(2.9, 3.2), True, "2.2:1.575mm", (9, 15)),
    (Ring(3.5, 3.7), True, "3.55:0.203mm", (8, 14)),
    (Ring(2.5, 3.1, 0.5), True, "3.55:0.508mm", (4.5, 9)),
]
CROSS = shapely.box(-3.4, -0.35, 3.4, 0.35) | shapely.box(-0.35, -3.4, 0.35, 3.4)
LOOP = shapely.box(-3.3, -3.3, 3.3, 3.3) - shapely.box(-2.8, -2.8, 2.8, 2.8)
# The element, whether it is a slot, the tangent (rise, run) of its turn, the layer and the band.
TURNED = {
    "cross": (CROSS, False, (1, 1), "3.55:0.508mm", (13, 19)),
    "square loop": (LOOP, False, (1, 1), "2.2:0.787mm", (9, 14)),
    "square slot": (LOOP, True, (1, 1), "4.4:0.8mm", (7, 12)),
    "cross slot": (CROSS, True, (1, 2), "3.55:0.508mm", (13, 16)),
}


def null_of(ghz, values):
    """Where a ratio of two lines through the three least values is least."""
    middle = np.clip(abs(values).argmin(), 1, len(ghz) - 2)
    x, y = ghz[middle - 1 : middle + 2], values[middle - 1 : middle + 2].astype(complex)
    a, b, c = np.linalg.solve(np.column_stack([x**0, x, -x * y]), y)
    between = np.linspace(2 * x[0] - x[1], 2 * x[2] - x[1], 4001)
    return between[abs((a + b * between) / (1 + c * between)).argmin()]


def null_near(response, guess_ghz):
    """Of a function of the frequency in hertz, within 2% of the guess."""
    for spread in (0.01, 0.002):
        ghz = guess_ghz * (1 + spread * np.arange(-1, 2))
        guess_ghz = null_of(ghz, np.array([response(1e9 * each) for each in ghz]))
    return guess_ghz


def nulls(shape, is_slot, period, layer, band, accuracy="standard"):
    """By default and on the plain staircase, with a line about the first."""
    cell, ghz = shapely.box(0, 0, period, period), np.linspace(*band, 101)
    centred = affinity.translate(shape, period / 2, period / 2)
    outline = Outline(cell - centred if is_slot else cell & centred, (period, period))
    start = time.process_time()
    physics = {"period": period * 1e-3, "substrate": layer, "accuracy": accuracy}
    drawn = drawn_batch([outline], Path("drawing"))
    batch = eesgen.simulate(drawn, freq=1e9 * ghz, workers=1, **physics)
    seconds, out = time.process_time() - start, int(not is_slot)
    if not (found := batch.curves.findings.staircases):
        return null_of(ghz, batch.s[0, :, out, 0])
    plain = replace(batch.designs[0][0], contour=None)
    setup = Setup(Stack((Layer.parse(layer),)), period * 1e-3, 1e9 * ghz)
    both = batch.s[0], solve_designs([(plain,)], setup).s[0]
    remark = f"steps of {1e3 * found.step_m:.3f} mm, {seconds:.1f} s"
    return [null_of(ghz, s[:, out, 0]) for s in both], remark + ", NOT settled" * len(
        found.unsettled
    )


def report(name, wanted, found, remark):
    ours, plain = 100 * (np.array(found) / wanted - 1)
    print(f"{name}: {wanted:.3f} GHz, {ours:+.2f}% ({plain:+.2f}% uncorrected); {remark}")


def rings():
    for ring, is_slot, layer, band in RINGS:
        centre = shapely.Point(0, 0)
        shape = centre.buffer(ring.outer, 128) - centre.buffer(ring.inner, 128)
        shape -= shapely.box(-ring.cut / 2, 0, ring.cut / 2, PERIOD)
        found, remark = nulls(shape, is_slot, PERIOD, layer, band)
        exact = Rings([Ring(*np.divide(ring, PERIOD))], is_slot, 120, 4, 12 if ring.cut else 4)
        reflection = partial(exact.reflection, Stack((Layer.parse(layer),)), PERIOD * 1e-3)
        # Where nothing passes a sheet on the front, the reflection is −1.
        wanted = null_near(lambda hz: reflection(hz) + (not is_slot), found[0])  # noqa: B023
        report(f"{'slot' if is_slot else 'strip'} {ring} on {layer}", wanted, found, remark)


def turned():
    for name, (element, is_slot, (rise, run), layer, band) in TURNED.items():
        wanted = nulls(element, is_slot, PERIOD, layer, band, "fine")
        places = PERIOD * (np.indices((5, 5)).reshape(2, -1).T - 2)
        sheet = shapely.union_all([affinity.translate(element, *place) for place in places])
        degrees = np.degrees(np.arctan2(rise, run))
        period = float(PERIOD * np.hypot(rise, run))
        found = nulls(affinity.rotate(sheet, degrees, (0, 0)), is_slot, period, layer, band)
        report(f"{name} turned by {degrees:.1f}° on {layer}", wanted, *found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["rings", "turned"])
    for part in parser.parse_args().parts:
        {"rings": rings, "turned": turned}[part]()
