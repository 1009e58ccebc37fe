"""How far notches lie from converged ones at standard accuracy, and what real metal does to that.

    python benchmarks/solver_notches.py meshes|etch|gratings|resonances

A notch is a dip of |S21| below 0.3, or of |S11| below 0.7 over a ground plane. The height under
which a ground plane gets a finer mesh was raised after the case of 0.4 mm of FR4 missed 0.3%.
Nothing else was tuned on these cells.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import find_peaks
from solver_cases import random_geometry

from eesgen.cells.raster import Raster
from eesgen.errors import BadInput
from eesgen.records.setup import Setup
from eesgen.records.stack import (
    REFERENCE_PERIOD_M,
    REFERENCE_STACK,
    Incidence,
    Layer,
    Metal,
    Sheet,
    Stack,
)
from eesgen.solver.faults import design_faults
from eesgen.solver.raster import etched, subdivided
from eesgen.solver.solve import solve, solve_setup

BAND_HZ = np.geomspace(8e9, 52e9, 700)
TABLES = Path(__file__).parents[1] / "tests" / "solver"


def on(layer, ground=False):
    return Stack((Layer.parse(layer),), ground=ground)


def dips(curve, below, prominence=None):
    """ln f of each minimum, from the circle through the three points around it."""
    lowest = find_peaks(-abs(curve), height=-below, prominence=prominence)[0]
    before, at, after = (curve[lowest + step][:, None] for step in (-1, 0, 1))
    bend, x = (2 * at - before - after) / (after - before), np.linspace(-1, 1, 401)
    levels = abs(at + (after - at) * (1 + bend) * x / (1 + bend * x))
    return np.log(BAND_HZ[lowest]) + x[levels.argmin(axis=1)] * np.log(BAND_HZ[1] / BAND_HZ[0])


def curves(geometry, stack):
    return solve(geometry, stack, REFERENCE_PERIOD_M, BAND_HZ).s[:, :, int(not stack.ground), 0]


def report(name, found, converged, ground=False):
    errors = [
        abs(dips(ours, 0.99) - notch).min(initial=1)
        for ours, theirs in zip(found, converged, strict=True)
        for notch in dips(theirs, 0.7 if ground else 0.3, prominence=0.02)
        if notch < np.log(50e9)
    ]
    print(
        f"{name}: {len(found)} cells, {len(errors)} notches, off by {np.mean(errors):.2%} on "
        f"average and {max(errors):.2%} at most; {sum(e > 0.0015 for e in errors)} by over 0.15%",
        flush=True,
    )


def meshes():
    copper = Sheet(Metal.parse("copper:18um"))
    cases = [
        (9, 60, "open", REFERENCE_STACK, 4),
        (9, 40, "joined", REFERENCE_STACK, 6),
        (9, 20, "joined", on("RO3010:0.254mm"), 6),
        (9, 20, "open", on("polyimide:25um", True), 6),
        (9, 20, "open", on("PET:40um", True), 6),
        (9, 20, "open", on("polyimide:50um", True), 6),
        (9, 20, "joined", on("polyimide:25um", True), 6),
        (9, 20, "open", on("polyimide:50um", True).with_sheet(copper), 6),
        (9, 20, "open", on("FR4:0.4mm", True), 4),
        (9, 20, "open", on("RO4350B:0.635mm", True), 4),
        (9, 20, "open", on("FR4:0.8mm", True), 4),
        (19, 6, "joined", REFERENCE_STACK, 4),
        (19, 3, "open", on("polyimide:25um", True), 5),
    ]
    for size, count, corners, stack, finer in cases:
        geometry = random_geometry(size, count, corners)
        converged = curves(subdivided(geometry, finer), stack)
        name = f"{size}×{size}, {corners}, {stack}, against {finer} times finer"
        report(name, curves(geometry, stack), converged, stack.ground)


def etch():
    """The finer raster loses one whole step of its own, and is solved with no etch."""
    cases = [
        (9, 14, REFERENCE_STACK, 8),
        (9, 24, on("RT5880:0.127mm"), 4),
        (9, 12, on("RO3006:0.254mm"), 6),
        (19, 6, REFERENCE_STACK, 4),
    ]
    for size, count, stack, finer in cases:
        for sign in (1, -1):
            geometry = random_geometry(size, 100 + count)[100:].view(bool)
            etch_m = sign * REFERENCE_PERIOD_M / (4 * size * finer)
            ours = stack.with_sheet(Sheet(etch_m=etch_m))
            designs = [(Raster(metal),) for metal in geometry]
            assert not any(design_faults(designs, Setup(ours, REFERENCE_PERIOD_M, BAND_HZ)))
            eroded = curves(etched(subdivided(geometry, finer), sign), stack)
            report(f"{size}×{size}, {ours}", curves(geometry, ours), eroded)


def bars(row, metal):
    """S of the bars of a table's row, which lie along x. TM has E along them."""
    geometry = (np.arange(40) < 4 * float(row["width_mm"]))[:, None] & np.ones(40, bool)
    stack = Stack().with_sheet(Sheet(Metal.parse(f"{metal}:{row['thickness_mm']}mm")))
    return solve(geometry[None], stack, 0.01, float(row["GHz"]) * 1e9).s[0, 0].astype(complex)


def gratings():
    errors = {}
    for row in csv.DictReader((TABLES / "thick_grating.csv").read_text().splitlines()):
        port, found = 2 * (row["E"] == "along"), errors.setdefault(row["thickness_mm"], [])
        try:
            s = abs(bars(row, "pec")[port : port + 2, port])
        except BadInput:
            continue
        found.append(abs(s - [10 ** (float(row[f"S{n}1_dB"]) / 20) for n in (1, 2)]).max())
    for thickness_mm, found in errors.items():
        print(
            f"bars {thickness_mm} mm thick: {len(found)} of 18 solved, "
            f"abs S off by {max(found, default=np.nan):.4f} at most"
        )
    shares = [
        (1 - np.sum(abs(bars(row, "copper")[:, 2]) ** 2)) / float(row["absorbed_reference"]) - 1
        for row in csv.DictReader((TABLES / "copper_loss.csv").read_text().splitlines())
    ]
    print(f"{len(shares)} copper gratings absorb {min(shares):+.1%} to {max(shares):+.1%} more")


def hidden_and_missed(geometry, setup):
    """The peaks and dips that pass both neighbouring points by 0.05 in a dense sweep, and those
    of them that the reported resonances miss by over 0.03."""
    band_hz, response = setup.sweep_hz, solve_setup(geometry, setup, resonances=True)
    between = 6000 // len(band_hz)
    dense_hz = np.linspace(band_hz[0], band_hz[-1], (len(band_hz) - 1) * between + 1)
    dense = solve_setup(geometry, replace(setup, frequency_hz=dense_hz)).s
    hidden = missed = 0
    for design, port in np.ndindex(len(geometry), dense.shape[-1] // 2):
        entry = 2 * port + (not setup.stack.ground), 2 * port
        steps = np.searchsorted(band_hz, response.resonance_hz[design]) - 1
        for step, sign in np.ndindex(len(band_hz) - 1, 2):
            true = (-1) ** sign * abs(dense[design, step * between :][: between + 1, *entry])
            found = (-1) ** sign * abs(response.resonance_s[design, steps == step, *entry])
            shown = true[[0, -1]].max()
            if true.max() > shown + 0.05:
                hidden += 1
                missed += true.max() > found.max(initial=shown) + 0.03
    return hidden, missed


def resonances():
    wide_hz = np.linspace(1e9, 50e9, 197)
    cases = [
        (20, on("polyimide:50um", True), wide_hz, Incidence()),
        (30, REFERENCE_STACK, wide_hz, Incidence()),
        (12, REFERENCE_STACK, np.linspace(30e9, 50e9, 21), Incidence(10, 45)),
        (12, on("RO4003C:1.524mm"), np.linspace(36e9, 48e9, 13), Incidence(10)),
    ]
    for count, stack, band_hz, incidence in cases:
        setup = Setup(stack, REFERENCE_PERIOD_M, band_hz, incidence)
        hidden, missed = hidden_and_missed(random_geometry(9, count), setup)
        print(
            f"{stack}, {incidence}, {len(band_hz)} points: {missed} of {hidden} missed", flush=True
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (meshes, etch, gratings, resonances)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
