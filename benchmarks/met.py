"""Does "met" hold when built? `python benchmarks/met.py FOLDER [--stacks] [--points 50]`.

Each spec's designs are solved again at random points within their tolerances and angles, on an
even sweep of their own. FOLDER keeps each result as it finishes, and those that are there are not
run again.
"""

import argparse
import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import eesgen
from eesgen.checking.variations import deviated, variations
from eesgen.cli.terminal import print_table
from eesgen.options import Workers
from eesgen.simulation.workers import open_workers
from eesgen.solver.solve import solve_designs
from eesgen.solver.symmetry import shifted

POINTS_IN_A_BAND = 121
ALLOWED_DB = {False: 0.1, True: 0.5}

SPECS = {
    "ka-notch": "stop 26-27GHz:15dB; pass 35-38GHz:1.5dB; substrate RO4350B:0.254mm",
    "ku-notch": "stop 14-14.5GHz:15dB; pass 10.7-11.7GHz:2.5dB; substrate RO3003:0.508mm",
    "x-stop": "stop 9.5-10.5GHz:15dB; substrate RT5880:0.787mm",
    "x-pass": "pass 9-10GHz:1dB; stop 3-4GHz:6dB; substrate RO4003C:0.508mm",
    "wifi-2": "stop 2.4-2.5GHz:15dB; pass 0.7-0.96GHz:1.5dB; substrate FR4:0.8mm",
    "wifi-5": "stop 5.15-5.85GHz:10dB; pass 2.4-2.5GHz:1.5dB; substrate FR4:1.6mm",
    "n78": "stop 3.4-3.8GHz:12dB; substrate polyimide:50um",
    "dichroic": "reflect 19.7-20.2GHz:0.7dB; pass 29.5-30GHz:1dB; substrate RO3003:0.254mm",
    "dichroic-30": "reflect 11.7-12.2GHz:1dB; pass 4-6GHz:1.5dB; "
    "substrate RT5880:0.508mm; max_theta 30",
    "radar-24": "pass 24-24.25GHz:1dB; stop 8-12GHz:6dB; substrate RO4350B:0.168mm; max_theta 20",
    "radar-77": "pass 76-81GHz:1.5dB; stop 24GHz:8dB; substrate RO3003:0.127mm",
    "one-line": "stop 17GHz:22dB; pass 24GHz:1dB; substrate RO4003C:0.305mm",
    "coated": "stop 21-22GHz:15dB; pass 30-32GHz:2dB; "
    "substrate RO4350B:0.254mm; superstrate polyimide:50um",
    "heavy-copper": "stop 12-12.7GHz:15dB; pass 17.3-17.8GHz:1.5dB; "
    "substrate RO4003C:0.813mm; metal copper:35um",
    "joined": "pass 19-21GHz:1dB; stop 5-8GHz:6dB; substrate RT5870:0.254mm; corners joined",
    "window": "reflect 24.25-25.25GHz:2.5dB; pass 1-3GHz:3dB; "
    "substrate PET:0.1mm; substrate glass:3mm; sheet_resistance 0.5",
    "printed": "stop 5.7-5.9GHz:12dB; pass 1.8-2.1GHz:1.5dB; "
    "substrate PET:0.125mm; sheet_resistance 0.1",
    "absorber": "absorb 9.7-10.3GHz:5dB; substrate FR4:2mm; ground 1; sheet_resistance 10",
    "d-band": "stop 138-142GHz:12dB; pass 60-70GHz:2dB; substrate 3.78,0.0001:0.1mm",
    "stencil": "pass 27-29GHz:1dB; stop 5-10GHz:6dB",
}
STACKS = {
    "two-faces": "pass 27-29GHz:1dB; stop 39-40GHz:15dB; "
    "layers sheet; layers RT5880:0.787/1.575mm; layers sheet; stretch 1; size 5",
    "close-pair": "stop 9.5-10.5GHz:20dB; pass 2-3GHz:1.5dB; "
    "layers sheet; layers RO4003C:0.203/0.508mm; layers sheet; stretch 1; size 5",
    "one-film": "stop 19-21GHz:15dB; pass 5GHz:2dB; "
    "layers sheet; layers polyimide:50um; layers sheet; period 4mm; stretch 1; size 5",
    "three-sheets": "pass 9-11GHz:1dB; stop 20GHz:15dB; layers sheet; layers RO4003C:1.524mm; "
    "layers sheet; layers RO4003C:1.524mm; layers sheet; stretch 1; size 3; max_theta 15",
    "ink-on-foam": "absorb 8-14GHz:10dB; "
    "layers sheet:20-300ohm; layers PET:0.125mm; layers foam:3-5mm; layers ground; "
    "stretch 1; size 5",
}
KEYWORDS = {"stop": "stopbands", "pass": "passbands"}
LISTS = ("stopbands", "passbands", "reflect", "absorb", "substrate", "superstrate", "layers")


def arguments_of(name):
    arguments = {}
    for key, value in map(str.split, (SPECS | STACKS)[name].split("; ")):
        key = KEYWORDS.get(key, key)
        if key in LISTS:
            arguments.setdefault(key, []).append(value)
        else:
            arguments[key] = True if key in ("ground", "stretch") else value
    return arguments


def find_designs(name, folder, count):
    started = time.process_time()
    try:
        batch = eesgen.design(**arguments_of(name), n=count, seed=1, workers=1)
    except eesgen.Unmet as unmet:
        batch = unmet.result
    batch.save(folder / f"{name}.h5")
    (folder / f"{name}.seconds").write_text(f"{time.process_time() - started:.1f}")


def met_rows(batch):
    margins = map(batch.verdict.margins_of, batch.names, batch.setups.each(len(batch)))
    return [row for row, each in enumerate(margins) if each.is_met]


def misregistered(sheets, setup, tolerance_m, random, is_corner):
    """Each sheet is off from the one before in any direction, by up to the tolerance."""
    if len(sheets) == 1:
        return sheets
    lengths_m = tolerance_m * (1 if is_corner else random.uniform(size=len(sheets) - 1))
    steps_m = lengths_m * np.exp(2j * np.pi * random.uniform(size=len(sheets) - 1))
    offsets = np.cumsum([0, *steps_m]) / setup.period_m
    moved = zip(sheets, offsets, strict=True)
    return tuple(shifted((sheet.merged(),), at.real, at.imag)[0] for sheet, at in moved)


def build(name, row, folder, points):
    """The least margin to each requirement. Every other point is on a corner of the tolerances."""
    design = eesgen.load(folder / f"{name}.h5")[row]
    criteria, random = design.verdict.criteria, np.random.default_rng([row, *name.encode()])
    names = [each.name for each in variations(design.setup.stack, criteria.tolerances)]
    sweep_hz = np.unique(
        [np.linspace(*edges, POINTS_IN_A_BAND) for edges in criteria.spec.edges_hz]
    )
    least_db = np.full(len(criteria.requirements), np.inf)
    for point in range(points):
        shares = random.uniform(-1, 1, len(names))
        deviations = dict(zip(names, np.sign(shares) if point % 2 else shares, strict=True))
        angle = eesgen.Incidence(random.uniform(0, criteria.max_theta_deg), random.uniform(0, 360))
        stack = deviated(design.setup.stack, criteria.tolerances, deviations)
        setup = replace(design.setup.at(angle), stack=stack, frequency_hz=sweep_hz)
        off_m = criteria.tolerances.registration_m
        sheets = misregistered(design.designs[0], setup, off_m, random, is_corner=point % 2)
        response = solve_designs([sheets], setup, resonances=True)
        all_hz = np.append(sweep_hz, response.resonance_hz[0])
        s = np.concatenate([response.s[0], response.resonance_s[0]])
        found = [each.margin_db(s[each.covers(all_hz)]).min() for each in criteria.requirements]
        least_db = np.minimum(least_db, found)
    (folder / f"{name}-{row}.json").write_text(json.dumps(least_db.tolist()))


def summary(name, folder):
    batch = eesgen.load(folder / f"{name}.h5")
    rows, requirements = met_rows(batch), batch.verdict.criteria.requirements
    built_db = np.reshape(
        [json.loads((folder / f"{name}-{row}.json").read_text()) for row in rows],
        (len(rows), len(requirements)),
    )
    stated = [
        batch.verdict.margins_of(batch.names[row], batch[row].setup).band_margins_db for row in rows
    ]
    allowed_db = [ALLOWED_DB[each.quantity.is_upper_bound] for each in requirements]
    return {
        "met": len(rows),
        "fail when built": int((built_db < np.negative(allowed_db)).any(axis=1).sum()),
        "least margin built": round(built_db.min(initial=np.inf), 2),
        "most below stated": round(
            np.max(np.reshape(stated, built_db.shape) - built_db, initial=0), 2
        ),
        "core-seconds to design": float((folder / f"{name}.seconds").read_text()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stacks", action="store_true", help="the synthesis's specs instead")
    parser.add_argument("--designs", type=int, help="for each spec; 11, or 1 with --stacks")
    parser.add_argument("--points", type=int, default=50)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    folder = given.folder.absolute()
    folder.mkdir(exist_ok=True)
    specs, count = (STACKS, 1) if given.stacks else (SPECS, 11)
    with open_workers(Workers(workers=given.workers)) as run:
        lacking = [name for name in specs if not (folder / f"{name}.seconds").exists()]
        list(run(partial(find_designs, name, folder, given.designs or count) for name in lacking))
        designs = [(n, row) for n in specs for row in met_rows(eesgen.load(folder / f"{n}.h5"))]
        left = [
            (name, row) for name, row in designs if not (folder / f"{name}-{row}.json").exists()
        ]
        list(run(partial(build, name, row, folder, given.points) for name, row in left))
    rows = {name: summary(name, folder) for name in specs}
    print_table(
        [
            ("spec", *next(iter(rows.values()))),
            *((name, *row.values()) for name, row in rows.items()),
        ]
    )
    totals = (sum(row[column] for row in rows.values()) for column in ("met", "fail when built"))
    print("{} designs met, and {} of them fail when built.".format(*totals))


if __name__ == "__main__":
    main()
