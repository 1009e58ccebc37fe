"""The solver's error at standard accuracy, against converged solutions and published results.

    python benchmarks/solver_accuracy.py [--mask hong2021_mask54.csv]

The mask is the 54×54 filter of Hong et al. (2021), from the documentation of PSSFSS.jl.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from scipy.signal import find_peaks
from solver_cases import BAND_HZ, WINDOW, random_geometry, reference_s

from eesgen.cells.geometry import resolve_corners
from eesgen.records.stack import NORMAL, REFERENCE_STACK, Incidence, Layer, Stack
from eesgen.solver.solve import solve

# Steps of 0.1%, a little past the band's ends.
DENSE_HZ = np.geomspace(0.98e9, 51e9, 4000)


def compare(name, geometry, split, incidence=NORMAL, stack=REFERENCE_STACK):
    """Mean error of the co-polar magnitudes: S21, or S11 over a ground plane."""
    out = 0 if stack.ground else 1
    standard, converged = (
        abs(reference_s(geometry, BAND_HZ, incidence, n, stack)) for n in (1, split)
    )
    error = np.diagonal(abs(standard - converged)[..., out::2, ::2], axis1=2, axis2=3)
    print(
        f"{name}: {len(geometry)} cells against a mesh {split} times finer, "
        f"mean error {error.mean():.4f}, of the worst cell {error.mean(axis=(1, 2)).max():.4f}"
    )


def worst_and_notches(name, geometry, split):
    """The mean error, the worst with 1% of slack in frequency, and how far deep notches move."""
    both_hz = np.concatenate([BAND_HZ, DENSE_HZ])
    standard, converged = (
        np.split(abs(reference_s(geometry, both_hz, split=n)[:, :, 1, 0]), [len(BAND_HZ)], axis=1)
        for n in (1, split)
    )
    nearby = abs(DENSE_HZ / BAND_HZ[:, None] - 1) <= 0.01
    worst, shifts = [], []
    for on_band, ours, theirs in zip(*standard, converged[1], strict=True):
        window = np.where(nearby, theirs, np.nan)
        outside = np.maximum(
            on_band - np.nanmax(window, axis=1), np.nanmin(window, axis=1) - on_band
        )
        worst.append(max(outside.max(), 0))
        dips_hz = DENSE_HZ[find_peaks(-ours)[0]]
        notches_hz = DENSE_HZ[find_peaks(-theirs, height=-0.3, prominence=0.1)[0]]
        shifts += [abs(dips_hz / f - 1).min(initial=1) for f in notches_hz if f < BAND_HZ[-1]]
    print(
        f"{name}: {len(geometry)} cells against a mesh {split} times finer, mean error "
        f"{abs(standard[0] - converged[0]).mean():.4f}, worst with 1% of slack {max(worst):.4f}; "
        f"{len(shifts)} notches move by {np.mean(shifts):.2%} on average, at most {max(shifts):.2%}"
    )


def against_the_separate_program(size):
    stored = np.load(Path(__file__).parents[1] / "tests" / "solver" / f"cells{size}.npz")
    geometry, theirs = resolve_corners(stored["patterns"]), abs(stored["s21"]).mean(axis=1)
    for split in (1, 4 if size == 9 else 2):
        error = abs(abs(reference_s(geometry, split=split)[:, :, 1, 0]) - theirs).mean()
        print(f"{size}×{size}, mesh split {split}, against the separate program: {error:.4f}")


def published():
    band_hz = np.linspace(14e9, 29.5e9, 1551)
    distance = abs(np.arange(64) - 31.5)
    arm, patch = (distance < 2)[:, None] & (distance < 22), np.pad(np.ones((16, 16)), 8)
    cases = [
        ("cross in air", arm | arm.T, Stack(), 20.65e9),
        ("cross on permittivity 2", arm | arm.T, Stack((Layer(2, 0, 3e-3),)), 16.82e9),
        ("patch", patch, Stack(), 27.42e9),
        ("patch of 100 ohm/sq", patch, Stack(sheet_resistance_ohm=100), 26e9),
    ]
    for name, geometry, stack, published_hz in cases:
        near_hz = band_hz[abs(band_hz / published_hz - 1) < 0.15]
        reflected = abs(solve(geometry[None], stack, 10e-3, near_hz).s[0, :, 0, 0])
        peak_hz = near_hz[reflected.argmax()]
        print(
            f"{name}: abs S11 peaks at {reflected.max():.3f}, {peak_hz / 1e9:.2f} GHz "
            f"({peak_hz / published_hz - 1:+.2%})"
        )


def pixel_filter(mask):
    geometry = resolve_corners(np.loadtxt(mask, delimiter=",").astype(np.uint8)[None], "joined")
    band_hz = np.linspace(22e9, 35e9, 1301)
    start = time.process_time()
    s = solve(geometry, Stack((Layer(3.28, 0.007, 50e-6),)), 5.4e-3, band_hz).s
    seconds, through = time.process_time() - start, abs(s[0, :, 1, 0])
    peak_hz, nulls_hz = band_hz[through.argmax()], band_hz[find_peaks(-through, height=-0.1)[0]]
    print(
        f"54×54 filter: peak {peak_hz / 1e9:.2f} GHz ({peak_hz / 27.35e9 - 1:+.2%} from HFSS), "
        f"nulls {np.round(nulls_hz / 1e9, 2)} GHz; {seconds:.1f} s, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mask", type=Path)
    if mask := parser.parse_args().mask:
        pixel_filter(mask)
    published()
    against_the_separate_program(9)
    against_the_separate_program(19)
    worst_and_notches("9×9", random_geometry(9, 100), 4)
    worst_and_notches("9×9, corners joined", random_geometry(9, 30, "joined"), 4)
    worst_and_notches("19×19", random_geometry(19, 12), 3)
    few = random_geometry(9, 10)
    compare("9×9 at 45°", few[:6], 3, Incidence(45))
    compare("9×9 on 25 um of polyimide", few, 4, stack=Stack((Layer.parse("polyimide:25um"),)))
    compare("9×9 on RO3010", few, 4, stack=Stack((Layer.parse("RO3010:0.254mm"),)))
    compare("9×9 on grounded FR4", few, 4, stack=Stack((Layer.parse("FR4:0.4mm"),), ground=True))
    compare("9×9 in ink on PET on glass", few, 3, stack=WINDOW)


if __name__ == "__main__":
    main()
