"""The solver's speed at 197 frequencies.

python benchmarks/solver_speed.py sweeps|ratios|corners|verdicts|dense|large
"""

import argparse
import time
import tracemalloc
from dataclasses import replace

import numpy as np
from scipy import linalg
from solver_cases import BAND_HZ, SEED, WINDOW, random_geometry, reference_s
from threadpoolctl import threadpool_limits

from eesgen.cells.geometry import resolve_corners
from eesgen.cells.raster import Raster
from eesgen.cells.space import CellSpace
from eesgen.checking.judgement import judge
from eesgen.records.process import PROCESSES, Manufacture
from eesgen.records.setup import Setup
from eesgen.records.spec import Requirement
from eesgen.records.stack import (
    NORMAL,
    REFERENCE_PERIOD_M,
    REFERENCE_STACK,
    Incidence,
    Layer,
    Metal,
    Sheet,
    Stack,
)
from eesgen.records.verdict import Criteria
from eesgen.solver.layers import sheet_impedances
from eesgen.solver.limits import demand_of
from eesgen.solver.meshing import mesh_pixels
from eesgen.solver.preconditioner import MatrixFiller
from eesgen.solver.problem import Problem, _recent_factor
from eesgen.solver.solve import solve, solve_setup


def cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def fresh_seconds(function, *arguments, **options):
    """Without the factors that an earlier call on the same designs has left."""
    _recent_factor.cache_clear()
    return cpu_seconds(function, *arguments, **options)[0]


def time_sweep(name, geometry, **options):
    """The least of three turns. The first call builds the kernel, which a batch pays for once."""
    reference_s(geometry[:1], **options)
    total_s = min(fresh_seconds(reference_s, geometry, **options) for _ in range(3))
    print(f"{name}: {total_s / len(geometry) * 1e3:.1f} ms a design over {len(geometry)}")


def time_new_kernels(size):
    cases = zip(random_geometry(size, 40), np.linspace(4e-3, 5e-3, 40), strict=True)
    seconds = [cpu_seconds(solve, g[None], REFERENCE_STACK, p, BAND_HZ)[0] for g, p in cases]
    print(f"{size}×{size}, each with its own period: {np.mean(seconds) * 1e3:.1f} ms a design")


def time_once(name, pattern):
    tracemalloc.start()
    geometry = resolve_corners(pattern[None])
    seconds, _ = cpu_seconds(reference_s, geometry)
    demand = demand_of(
        [(Raster(geometry[0]),)], Setup(REFERENCE_STACK, REFERENCE_PERIOD_M, BAND_HZ)
    )
    print(
        f"{name}: {seconds:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e9:.2f} GB "
        f"(estimated before: {demand.bytes / 1e9:.2f})"
    )
    tracemalloc.stop()


def exact_kernel(green, m, n, k0):
    is_incident = np.hypot(m, n[:, None]) == 0
    aliases = green.aliases(m, n, 0, is_incident)
    impedances = sheet_impedances(green.stack, np.array(1j * k0), aliases.squared)
    factors = green.factors(0, 0, m, n[:, None])[:, None, :, None]
    kernel, zero = aliases.fold(impedances * factors), np.zeros(1, int)
    kernel[..., is_incident] += green.principal(np.array([k0]), zero, zero)[0, 0, ..., None]
    return kernel


def dense_solves(geometry, mirrors):
    """TE S21 by one LU at each frequency, and its seconds a design with the kernels made before."""
    setup = Setup(REFERENCE_STACK, REFERENCE_PERIOD_M, BAND_HZ)
    problem = Problem(setup, mesh_pixels(geometry[0] == 1, 1, setup).mesh)
    (sector,) = problem.sectors((mirrors, mirrors))[0]
    m, n = sector.x.orders, sector.y.orders[:, None]

    def admittance(fillers, rooftops):
        component, row, column = rooftops.component, rooftops.row, rooftops.column
        real, imaginary = np.empty((2, len(row), len(row)))
        for filler, part in zip(fillers, (real, imaginary), strict=True):
            filler.fill(part, (component, row, column))
        matrix = np.triu(real).astype(complex)
        matrix.imag = np.triu(imaginary)
        matrix += np.triu(matrix, 1).T
        incident = sector.along_x[component, abs(m).argmin(), column] * (component == 0)
        incident *= sector.along_y[component, abs(n).argmin(), row]
        factors = linalg.lu_factor(matrix.T, overwrite_a=True, check_finite=False)
        return incident @ linalg.lu_solve(factors, incident, check_finite=False)

    designs = [sector.rooftops(metal.astype(bool)) for metal in geometry]
    results, seconds = np.empty((len(designs), len(BAND_HZ)), complex), 0
    for frequency, k0 in enumerate(problem.k0):
        kernel = exact_kernel(problem.green, m, n[:, 0], k0)
        fillers = [
            MatrixFiller(sector.along_x, sector.along_y, part)
            for part in (kernel.real, kernel.imag)
        ]
        for design, rooftops in enumerate(designs):
            spent, results[design, frequency] = cpu_seconds(admittance, fillers, rooftops)
            seconds += spent
    s = np.array([problem.ports.scattering(y[:, None, None] * np.eye(2), [0]) for y in results])
    return seconds / len(designs), s[:, :, :2, :2]


def beside_dense(geometry, mirrors):
    dense_s, dense = dense_solves(geometry, mirrors)
    sweep_s, swept = min((cpu_seconds(reference_s, geometry) for _ in range(3)), key=lambda r: r[0])
    print(
        f"{geometry.shape[1] // 4} pixels, dense, {'with' if mirrors else 'without'} the mirror "
        f"planes: {dense_s:.2f} s a design "
        f"over {len(geometry)}, {dense_s * len(geometry) / sweep_s:.0f} times the sweep's; "
        f"S differs by at most {abs(dense - swept).max():.0e}"
    )


def dense():
    with threadpool_limits(1):
        beside_dense(random_geometry(9, 20), mirrors=True)
        beside_dense(random_geometry(9, 2), mirrors=False)
        beside_dense(random_geometry(19, 1), mirrors=True)


def sweeps():
    time_sweep("9×9", random_geometry(9, 1000))
    time_sweep("19×19", random_geometry(19, 200))
    time_new_kernels(9)
    time_new_kernels(19)
    time_sweep("13×13", random_geometry(13, 100))
    time_sweep("9×9, fine mesh", random_geometry(9, 50), split=2)
    time_sweep("19×19, fine mesh", random_geometry(19, 5), split=2)
    for angles in [(30, 0), (45, 45), (80, 0)]:
        time_sweep(f"9×9 at {angles}", random_geometry(9, 10), incidence=Incidence(*angles))
    time_sweep("19×19 at (30, 0)", random_geometry(19, 5), incidence=Incidence(30))
    time_sweep("9×9 in ink on PET on glass", random_geometry(9, 20), stack=WINDOW)
    time_sweep("the same at (45, 0)", random_geometry(9, 3), stack=WINDOW, incidence=Incidence(45))
    thick = Stack((Layer(10, 0, 4e-3),))
    grazing = {"stack": thick, "incidence": Incidence(80, 30)}
    time_sweep("9×9 on 4 mm of permittivity 10 at (80, 30)", random_geometry(9, 3), **grazing)
    pixels = np.random.default_rng(SEED).integers(0, 2, (20, 9, 9), np.uint8)
    time_sweep("9×9 without symmetry", resolve_corners(pixels))
    pixels[:, :, 5:] = pixels[:, :, 3::-1]
    time_sweep("9×9 with one mirror plane", resolve_corners(pixels))
    pixels[:, 5:] = pixels[:, 3::-1]
    time_sweep("9×9 with two mirror planes", resolve_corners(pixels))
    quadrants = np.random.default_rng(SEED).integers(0, 2, (20, 10, 10), np.uint8)
    pixels = np.pad(quadrants, ((0, 0), (0, 9), (0, 9)), "reflect")
    time_sweep("19×19 with two mirror planes", resolve_corners(pixels))


def ratios():
    """Beside an ideal solve at the normal, on the same cells and in turns: the median of seven."""
    geometry, ideal = random_geometry(9, 12), Setup(REFERENCE_STACK, REFERENCE_PERIOD_M, BAND_HZ)
    cases = {
        "ideal, at the normal": (ideal, False),
        "with its resonances": (ideal, True),
        "18 um of copper, etched by 15 um": (replace(ideal, stack=etched_copper(15e-6)), False),
        "at (30, 0)": (ideal.at(Incidence(30)), False),
        "at (30, 45)": (ideal.at(Incidence(30, 45)), False),
    }
    seconds = np.array(
        [
            [
                fresh_seconds(solve_setup, geometry, setup, None, more)
                for setup, more in cases.values()
            ]
            for _ in range(8)
        ]
    )[1:]
    for name, spent in zip(cases, seconds.T, strict=True):
        print(
            f"{name}: {np.median(spent) / len(geometry) * 1e3:.1f} ms a design, "
            f"{np.median(spent / seconds[:, 0]):.2f} times"
        )


def etched_copper(etch_m):
    return REFERENCE_STACK.with_sheet(Sheet(Metal.parse("copper:18um"), etch_m=etch_m))


def corners():
    """As a check of tolerances solves: a new stack each time, two narrow bands, three angles."""
    band_hz = np.r_[np.linspace(27.5e9, 28.5e9, 9), np.linspace(37e9, 40e9, 13)]
    angles = [NORMAL, Incidence(10), Incidence(10, 45)]
    for accuracy, count in (("standard", 20), ("fine", 5)):
        seconds = []
        for cell, etch_m in zip(
            random_geometry(9, count), np.linspace(-1e-5, 1e-5, count), strict=True
        ):
            setup = Setup(etched_copper(etch_m), REFERENCE_PERIOD_M, band_hz, accuracy=accuracy)
            seconds.append(
                [
                    cpu_seconds(solve_setup, cell[None], setup.at(each), None, True)[0]
                    for each in angles
                ]
            )
        for incidence, spent in zip(angles, np.mean(seconds, axis=0), strict=True):
            print(f"{accuracy} accuracy, {incidence}: {spent * 1e3:.1f} ms")


def square_slot(rim, width):
    """Both are shares of the period."""
    metal = np.pad(np.pad(np.ones((1, 1), np.uint8), 1), 1, constant_values=1)
    lines = np.array([0, rim, rim + width, 1 - width - rim, 1 - rim, 1])
    return Raster(metal, lines, lines)


def stretched_cell(seed):
    random, space = np.random.default_rng([SEED, seed]), CellSpace.octant(7)
    (pattern,) = space.decode(random.integers(0, 2**space.bit_count, 1, np.uint64))
    widths = random.uniform(0.6, 2, 7)
    lines = np.append(0, np.cumsum(widths + widths[::-1]))
    return Raster(pattern, lines / lines[-1], lines / lines[-1]).resolved("open")


def verdicts():
    """With the pcb process's copper and tolerances."""

    def criteria(max_theta_deg, *bands):
        requirements = tuple(Requirement.from_text(*band.split()) for band in bands)
        return Criteria(requirements, max_theta_deg, (), Manufacture(), PROCESSES["pcb"].tolerances)

    board = ["sheet:copper:18um", "RO4003C:0.203mm"]
    one, wall = Stack.parse(board), Stack.parse([*board, "foam:6mm"] * 2 + board)
    notch = criteria(10, "stop 27.5-28.5GHz:20dB", "pass 37-40GHz:1.5dB")
    radome = criteria(45, "stop 6GHz:20dB", "pass 8.5-11.5GHz:1dB", "stop 15GHz:20dB")
    slots = square_slot(0.06, 0.06), square_slot(0.05, 0.04), square_slot(0.06, 0.06)
    cases = {
        "9×9": (tuple(map(Raster, random_geometry(9, 1))), Setup(one, 5e-3), notch),
        "19×19": (tuple(map(Raster, random_geometry(19, 1))), Setup(one, 5e-3), notch),
        "radome of 9×9 cells": (
            tuple(map(Raster, random_geometry(9, 3))),
            Setup(wall, 9e-3),
            radome,
        ),
        "radome of square slots": (slots, Setup(wall, 8e-3), radome),
        "radome of stretched 7×7 cells": (
            tuple(map(stretched_cell, range(3))),
            Setup(wall, 9e-3),
            radome,
        ),
    }
    for name, case in cases.items():
        seconds, margins = cpu_seconds(judge, *case)
        print(f"{name}: {seconds:.1f} s, margins {np.round(margins.band_margins_db, 2)} dB")


def large():
    pixels = np.random.default_rng(SEED).integers(0, 2, (2, 32, 32), np.uint8)
    time_once("32×32 without symmetry", pixels[0])
    time_once("64×64 with two mirror planes", np.pad(pixels[1], (0, 32), "symmetric"))
    time_once("64×64 without symmetry", np.random.default_rng(SEED).integers(0, 2, (64, 64), "u1"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweeps, ratios, corners, verdicts, dense, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
