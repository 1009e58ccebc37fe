"""Specs and stacks that no model or setting was trained or tuned on, and random cells on them."""

import numpy as np

from eesgen import Batch, CellSpace, simulate
from eesgen.api.design import DesignRequest
from eesgen.batches.batch import Source
from eesgen.cells.raster import Raster
from eesgen.checking.sweeps import band_points_hz, sweep_of
from eesgen.files import atomic_file
from eesgen.search.trial import Candidate, attempt
from eesgen.units import parse_band

SIZE, MIRRORED_SIZE = 19, 9
RANDOM_CELLS = 2500

# The stack, the period, and the band over which random cells are solved.
SURFACES = {
    "ptfe": ({"substrate": "RT5880:0.787mm"}, "12mm", "5-18GHz"),
    "fr4": ({"substrate": "FR4:1.6mm"}, "24mm", "1.5-7.5GHz"),
    "coated": (
        {"substrate": "RO4350B:0.254mm", "superstrate": "polyimide:50um"},
        "3.8mm",
        "17-50GHz",
    ),
    "window": (
        {"substrate": ["PET:0.1mm", "glass(6.31,0.0224):2.5mm"], "sheet_resistance": 0.5},
        "3.6mm",
        "2-32GHz",
    ),
    "absorber": (
        {"substrate": "FR4:2mm", "ground": True, "sheet_resistance": 4},
        "11mm",
        "5-14GHz",
    ),
}

# In each spec one level is the strictest round one that at least six of the random cells meet.
SPECS = {
    "ptfe-notch": ("ptfe", "stop 9.5-10.5GHz:15dB", "pass 13-14.5GHz:1.5dB"),
    "ptfe-radome": ("ptfe", "pass 8-9GHz:1dB", "stop 12-14GHz:10dB"),
    "ptfe-window": ("ptfe", "stop 7-8GHz:5dB", "pass 11-12GHz:1.5dB", "stop 15-16GHz:5dB"),
    "fr4-wifi-5": ("fr4", "pass 2.4-2.5GHz:1dB", "stop 5.15-5.85GHz:7dB"),
    "fr4-wifi-2": ("fr4", "stop 2.4-2.5GHz:10dB", "pass 5.15-5.85GHz:1.5dB"),
    "fr4-cellular": ("fr4", "stop 3.4-3.8GHz:16dB", "pass 5.15-5.35GHz:1.5dB"),
    "coated-n258": ("coated", "pass 24.25-27.5GHz:1.5dB", "stop 37-40GHz:13dB"),
    "coated-n260": ("coated", "stop 24.25-27.5GHz:17dB", "pass 38-40GHz:2dB"),
    "coated-dual": ("coated", "stop 29-31GHz:11dB", "stop 43.5-45.5GHz:11dB", "pass 36-37GHz:3dB"),
    "window-reflector": ("window", "pass 2-4GHz:2.2dB", "reflect 24.25-27.5GHz:0.6dB"),
    "window-opening": ("window", "stop 3.3-3.8GHz:10dB", "pass 26.5-29.5GHz:1.7dB"),
    "window-notch": ("window", "stop 17.7-19.7GHz:16dB", "pass 27.5-28.5GHz:3dB"),
    "absorber-x": ("absorber", "absorb 9-11GHz:9dB"),
    "absorber-split": ("absorber", "reflect 5.5-6.5GHz:1dB", "absorb 11.5-12.5GHz:14dB"),
}

# For cells with two mirror planes. The last level of each was set in the same way.
MIRRORED_SPECS = {
    "m-ptfe-splitter": ("ptfe", "pass 11-13GHz:0.5dB:TE", "stop 11-13GHz:7dB:TM"),
    "m-ptfe-notches": ("ptfe", "stop 10.5-11.5GHz:12dB:TE", "stop 14-15GHz:18dB:TM"),
    "m-fr4-wifi": (
        "fr4",
        "stop 5.15-5.85GHz:8dB:TE",
        "pass 5.15-5.85GHz:2dB:TM",
        "stop 2.4-2.5GHz:9dB:TM",
    ),
    "m-coated-crossed": (
        "coated",
        "pass 26.5-29.5GHz:1.5dB:TE",
        "pass 37-40GHz:1.5dB:TM",
        "stop 37-40GHz:3dB:TE",
    ),
    "m-window-splitter": ("window", "pass 24.25-27.5GHz:2dB:TE", "stop 24.25-27.5GHz:9dB:TM"),
    "m-absorber-one": ("absorber", "reflect 9-11GHz:1.5dB:TM", "absorb 9.5-10.5GHz:8dB:TE"),
    "m-absorber-two": ("absorber", "absorb 8.8-9.2GHz:6dB:TE", "absorb 12-12.5GHz:9dB:TM"),
}

ARGUMENT_OF_KIND = {"stop": "stopbands", "pass": "passbands"}


def space_of(name):
    return CellSpace.octant(SIZE) if name in SPECS else CellSpace.odd(MIRRORED_SIZE, "mirrors")


def brief_of(name):
    return DesignRequest(**arguments_of(name), size=space_of(name).size).brief(None)


def arguments_of(name):
    """Those of `eesgen.design`, for an ideal sheet at the normal: one solve judges a cell."""
    surface, *bands = (SPECS | MIRRORED_SPECS)[name]
    stack, period, _ = SURFACES[surface]
    arguments = {**stack, "period": period, "process": "ideal", "max_theta": 0}
    for kind, band in map(str.split, bands):
        arguments.setdefault(ARGUMENT_OF_KIND.get(kind, kind), []).append(band)
    return arguments


def which_hit(name, codes):
    """Whether each meets the spec on the standard mesh, with any resonance between the points."""
    brief = brief_of(name)
    if goal := brief.as_goal():
        candidates = (Candidate(code, goal.setup.period_m, Source.SEARCH) for code in codes)
        return [attempt(goal, candidate).score >= 0 for candidate in candidates]
    requirements = brief.spec.requirements
    setup = brief.setup.stating(frequency_hz=band_points_hz(requirements))
    geometry = space_of(name).geometry(np.array(codes, np.uint64))
    sweeps = (sweep_of((Raster(metal),), setup) for metal in geometry)
    return [all(sweep.least(each).margin_db >= 0 for each in requirements) for sweep in sweeps]


def random_cells(surface, space, folder):
    """(codes, frequencies, S), solved once for all the specs on a surface."""
    stack, period, band = SURFACES[surface]
    file = folder / f"random-{surface}-{space.symmetry}.npy"
    codes = space.random(np.random.default_rng(list(surface.encode())), RANDOM_CELLS)
    if not file.exists():
        cells = Batch.from_codes(codes, space.size, symmetry=space.symmetry)
        solved = simulate(cells, **stack, period=period, freq=band, points=121, workers=1)
        with atomic_file(file, force=True) as scratch, scratch.open("wb") as stream:
            np.save(stream, solved.s)
    return codes, np.linspace(*parse_band(band), 121), np.load(file)


def random_hits(name, folder):
    """The rows of the random cells that meet the spec. The shared sweep only rules cells out."""
    surface = (SPECS | MIRRORED_SPECS)[name][0]
    codes, frequency_hz, s = random_cells(surface, space_of(name), folder)
    margins_db = [
        each.margin_db(s[:, each.covers(frequency_hz)]).min(axis=1)
        for each in brief_of(name).spec.requirements
    ]
    near = np.flatnonzero(np.min(margins_db, axis=0) > -0.05)
    return near[which_hit(name, codes[near].tolist())].tolist()
