"""Stacks, drawings and thin lines: accuracy against outside results, and CPU time on one core.

The published cases need a folder with one folder for each, which holds its `geometry.json` and its
curves. docs/accuracy.md names their sources. The other parts need no files.
"""

import argparse
import json
import time
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from curves import null_near
from dense_solver import scattering
from ring_solver import Ring, Rings
from shapely import affinity

import eesgen
from eesgen.cells.geometry import resolve_corners
from eesgen.cells.outlines import Outline, rasterise
from eesgen.cells.raster import Raster
from eesgen.cells.space import CellSpace
from eesgen.readers.drawing import drawn_batch
from eesgen.records.polarisation import axial_ratio_db, co_polar
from eesgen.records.setup import Setup
from eesgen.records.stack import REFERENCE_STACK, Incidence, Layer, Metal, Sheet, Stack
from eesgen.simulation.settling import staircases_in_words
from eesgen.solver.limits import demand_of
from eesgen.solver.solve import solve_designs

SEED = 14
CST_NULLS_GHZ = np.array([2.44, 3.25, 4.51, 8.76, 10.07, 11.85])
GRATINGS = Path(__file__).parents[1] / "tests" / "solver" / "two_gratings.csv"


def read_table(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def decibels(s):
    return 20 * np.log10(abs(s))


def timed(designs, setup):
    start = time.process_time()
    s = solve_designs(designs, setup).s
    return s, time.process_time() - start


def read_case(folder, band_ghz, step_mm=0.1):
    """The design, from its exact outlines, and its setup. Curves get staircases of `step_mm`."""
    outlines, setup = read_outlines(folder, band_ghz)
    return tuple(rasterise(each.metal, each.lattice, step_mm).raster for each in outlines), setup


def read_outlines(folder, band_ghz):
    case = json.loads((folder / "geometry.json").read_text())
    items, sheets = [], []
    for item in case["stack_from_lit_side"]:
        if "sheet" not in item:
            items.append(Layer(item["eps"], item["tan_delta"], item["thickness_mm"] * 1e-3))
            continue
        sheet = case["sheets"][item["sheet"]]
        metal = Metal(sheet.get("conductivity_S_per_m"), sheet.get("thickness_mm", 0) * 1e-3)
        items.append(Sheet(metal))
        x, y = np.diag(sheet["lattice_mm"]).tolist()
        outlines, holes = (
            shapely.union_all([shapely.Polygon(), *map(shapely.Polygon, sheet[name])])
            for name in ("polygons_mm", "holes_mm")
        )
        drawn = affinity.translate(outlines - holes, x / 2, y / 2)
        if sheet["drawn"] == "aperture":
            drawn = shapely.box(0, 0, x, y) - drawn
        sheets.append(Outline(drawn, (x, y)))
    return sheets, Setup(Stack(items=items), x * 1e-3, band_ghz * 1e9, period_y_m=y * 1e-3)


def solve_case(folder, band_ghz, options, step_mm=0.1):
    design, setup = read_case(folder, band_ghz, options.step or step_mm)
    s, seconds = timed([design], replace(setup, accuracy=options.accuracy))
    print(f"{folder.name}: {seconds:.2f} s for {len(band_ghz)} frequencies")
    return s[0]


def band_edges(ghz, levels):
    """Where the first pass band crosses −3 dB."""
    below = np.flatnonzero(np.diff(levels > -3))[:2]
    return ghz[below] + np.diff(ghz)[below] * (-3 - levels[below]) / np.diff(levels)[below]


def two_sheet_filter(options):
    folder = options.references / "loaded_cross_bpf"
    hfss = read_table(folder / "hfss.csv")
    ghz, theirs = hfss["GHz"], hfss["S21_dB"]
    ours = decibels(solve_case(folder, ghz, options)[:, 1, 0])
    edges, wanted = band_edges(ghz, ours), band_edges(ghz, theirs)
    print(f"  band edges {edges.round(3)} GHz, {(100 * (edges / wanted - 1)).round(2)}% from HFSS")
    misses = abs(ours - theirs) * (theirs > -45)
    print(f"  down to −45 dB, at most {misses.max():.2f} dB apart, at {ghz[misses.argmax()]} GHz")
    print(f"  over 2 dB apart at {ghz[misses > 2]} GHz")


def circular_selector(options):
    folder, ghz = options.references / "cpss_meander_strip", np.linspace(10, 20, 101)
    s, inside = solve_case(folder, ghz, options, 0.075), (ghz >= 12) & (ghz <= 18)
    curves = {
        "return_loss_LHCP": -decibels(co_polar(s, "LHCP", reflected=True)),
        "insertion_loss_RHCP": -decibels(co_polar(s, "RHCP")),
        "axial_ratio_reflected_LHCP": axial_ratio_db(s, "LHCP", reflected=True),
        "axial_ratio_transmitted_RHCP": axial_ratio_db(s, "RHCP"),
    }
    for name, ours in curves.items():
        theirs = np.interp(
            ghz, *np.loadtxt(folder / f"cst_{name}.csv", delimiter=",", skiprows=1).T
        )
        print(f"  {name}: within {abs(ours - theirs)[inside].max():.3f} dB of CST over 12–18 GHz")


def meander_polariser(options):
    folder = options.references / "meanderline_polariser"
    theirs = read_table(folder / "pssfss.csv")
    ours = axial_ratio_db(solve_case(folder, theirs["GHz"], options))
    misses = abs(ours - theirs["axial_ratio_dB"])
    worst_ghz = theirs["GHz"][misses.argmax()]
    print(f"  axial ratio within {misses.max():.3f} dB of PSSFSS, worst at {worst_ghz} GHz")
    measured = read_table(folder / "measured.csv")
    for name, curve in (("eesgen", ours), ("PSSFSS", theirs["axial_ratio_dB"])):
        misses = np.interp(measured["GHz"], theirs["GHz"], curve) - measured["axial_ratio_dB"]
        print(f"  {name} from the measurement: {np.sqrt(np.mean(misses**2)):.2f} dB rms")


def meander_by_plain_solver(options):
    """How much of that difference a mesh of three cells across a line accounts for."""
    folder = options.references / "meanderline_polariser"
    setup = read_case(folder, np.array([3.0]))[1]
    outer, inner = (
        np.loadtxt(folder / f"{n}_80x40.csv", np.uint8, delimiter=",") for n in ("outer", "inner")
    )
    masks, problem = [outer, inner, inner, outer], (setup.stack, setup.lattice_m, 3e9, Incidence())
    coarse, fine = (scattering(np.kron(masks, np.ones((n, n))), *problem) for n in (1, 2))
    ours = solve_designs([tuple(Raster(mask).merged() for mask in masks)], setup).s[0, 0]
    results = {"2 to 3 cells across": coarse, "4 to 6": fine, "extrapolated": 2 * fine - coarse}
    for name, s in (results | {"eesgen": ours}).items():
        print(f"axial ratio at 3 GHz on the 80×40 masks, {name}: {axial_ratio_db(s):.2f} dB")


def ring_nulls(ghz, reflection):
    """The six, each from a parabola through the power around its dip."""
    power = abs(reflection) ** 2
    before, at, after = power[:-2], power[1:-1], power[2:]
    dips = np.flatnonzero((at < before) & (at < after) & (at < 0.9))
    offsets = (before - after)[dips] / (before - 2 * at + after)[dips] / 2
    nulls = ghz[dips + 1] + offsets * (ghz[1] - ghz[0])
    return nulls[abs(nulls - CST_NULLS_GHZ[:, None]).argmin(axis=1)]


def print_nulls(name, nulls):
    print(f"{name}: {nulls.round(3)} GHz, {(100 * (nulls / CST_NULLS_GHZ - 1)).round(1)}% from CST")


def split_rings(options):
    """As `simulate` solves the drawing, with its refinement; or on the one `--step`."""
    folder, ghz = options.references / "split_ring_slots", np.linspace(1, 14, 651)
    if options.step:
        s = solve_case(folder, ghz, options)
    else:
        outlines, setup = read_outlines(folder, ghz)
        start, setup = time.process_time(), replace(setup, accuracy=options.accuracy)
        batch = eesgen.simulate(drawn_batch(outlines, folder), setup=setup, workers=1)
        print(f"{folder.name}: {time.process_time() - start:.2f} s for {len(ghz)} frequencies")
        print(*staircases_in_words(batch.curves.findings.staircases), sep="\n")
        s = batch.s[0]
    # E is along y, which is TE.
    print_nulls("  nulls", ring_nulls(ghz, s[:, 0, 0]))


def split_rings_on_circles(options):
    """The same by a solver that has no grid. It takes half a minute."""
    setup = read_outlines(options.references / "split_ring_slots", np.ones(1))[1]
    slots = (3.7, 0.3), (4.25, -0.3), (4.8, 0.3)
    rings = [Ring((r - 0.15) / 10.8, (r + 0.15) / 10.8, cut / 10.8) for r, cut in slots]
    reflection = partial(Rings(rings, True, 160, 3, 14).reflection, setup.stack, setup.period_m)
    print_nulls(
        "on the true circles", np.array([null_near(reflection, 0.99 * g) for g in CST_NULLS_GHZ])
    )


def gratings(options):
    strips = Raster(np.array([[1, 1, 0, 0]] * 4, np.uint8))
    for name, drawn in (("pixels", lambda raster: raster), ("drawings", Raster.merged)):
        worst = 0
        for row in read_table(GRATINGS):
            spacer = Layer(float(row["eps_spacer"]), 0, row["spacing_mm"] * 1e-3)
            stack, angle = (
                Stack(items=(Sheet(), spacer, Sheet())),
                Incidence(float(row["theta_deg"])),
            )
            setup = Setup(stack, 10e-3, row["GHz"] * 1e9, angle, accuracy=options.accuracy)
            second = Raster(np.roll(strips.metal, round(row["shift_mm"] / 2.5), axis=1))
            s = solve_designs([(drawn(strips), drawn(second))], setup, 4).s[0, 0]
            port = 0 if row["E"] == "along" else 2
            for out, key in enumerate(("S11", "S21")):
                wanted = 10 ** (row[f"{key}_dB"] / 20) * np.exp(1j * np.radians(row[f"{key}_deg"]))
                worst = max(worst, abs(s[port + out, port] - wanted))
        print(f"two gratings as {name}: complex S within {worst:.4f}")


def thin_grid(options):
    lines = np.array([0, 0.5 - 1 / 800, 0.5 + 1 / 800, 1])
    grid = Raster(np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8), lines, lines)
    glass = Stack((Layer(6.3, 0.02, 4e-3),))
    for stack in (glass, glass.with_sheet(Sheet(Metal.parse("copper:5um")))):
        for angle in (Incidence(), Incidence(45, 30)):
            setup = Setup(stack, 10e-3, np.linspace(1e9, 10e9, 201), angle)
            s, seconds = timed([(grid,)], setup)
            tracemalloc.start()
            solve_designs([(grid,)], setup)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            fine = solve_designs([(grid,)], replace(setup, accuracy="fine")).s
            change = abs(fine - s).max(axis=(0, 2, 3))
            print(
                f"25 µm grid of {stack.sheet}, {angle}: {seconds:.2f} s, {peak / 1e6:.0f} MB "
                f"(estimated {demand_of([(grid,)], setup).bytes / 1e6:.0f}); "
                f"the fine mesh changes S by {np.median(change):.4f}, at most {change.max():.4f}"
            )


def batches(options):
    codes = np.random.default_rng(SEED).integers(0, 2**15, 3 * 60, np.uint64)
    cells = [Raster(metal) for metal in resolve_corners(CellSpace.octant(9).decode(codes))]
    board = REFERENCE_STACK.layers[0]
    between = {"0.203 mm": (board,), "0.5 mm": (Layer(3.55, 0.0027, 0.5e-3),)}
    between["5 mm"] = (board, Layer(1.05, 0.001, 5e-3))

    def seconds(sheets, layers):
        stack = Stack(items=(*(Sheet(), *layers) * (sheets - 1), Sheet(), board))
        setup = Setup(stack, 4.5e-3, np.linspace(1e9, 50e9, 197))
        designs = [tuple(cells[3 * n : 3 * n + sheets]) for n in range(60)]
        solve_designs(designs[:1], setup)
        return timed(designs, setup)[1] / len(designs)

    for name, layers in between.items():
        one, two, three = np.min([[seconds(n, layers) for n in (1, 2, 3)] for _ in range(3)], 0)
        print(
            f"9×9, {name} apart: one sheet {one * 1e3:.1f} ms, "
            f"two {two / one:.1f} times that, three {three / one:.1f} times"
        )


def pixels(options):
    setup, before = Setup(REFERENCE_STACK, 4.5e-3, np.linspace(1e9, 50e9, 197)), None
    for side in (16, 32, 64):
        pattern = np.random.default_rng(SEED).integers(0, 2, (1, side, side), np.uint8)
        seconds = timed([(Raster(resolve_corners(pattern)[0]),)], setup)[1]
        growth = f", {seconds / before:.1f} times the last" if before else ""
        print(f"{side}×{side} without symmetry: {seconds:.2f} s{growth}")
        before = seconds


PUBLISHED = two_sheet_filter, circular_selector, meander_polariser, split_rings
WITH_FILES = *PUBLISHED, meander_by_plain_solver, split_rings_on_circles
PARTS = {part.__name__: part for part in (*WITH_FILES, gratings, thin_grid, batches, pixels)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*PARTS, "published"])
    parser.add_argument("--references", type=Path, help="the folder of the published cases")
    parser.add_argument("--accuracy", choices=["standard", "fine"], default="standard")
    parser.add_argument("--step", type=float, help="of the staircases, in mm")
    options = parser.parse_args()
    for name in options.parts:
        for part in PUBLISHED if name == "published" else [PARTS[name]]:
            if part in WITH_FILES and not options.references:
                parser.error(f"{name} needs --references")
            part(options)
