"""The verdict on phase, polarisation and sets: against random builds, and what its report costs.

python benchmarks/requirements.py builds    # each margin beside the least of real builds
python benchmarks/requirements.py report    # CPU time for a stack of three sheets
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import eesgen
from eesgen.checking.judgement import judge
from eesgen.checking.sweeps import band_points_hz, set_sweep, sweep_of
from eesgen.checking.variations import deviated, variations

BUILDS = 60


def block(rows, columns, of):
    return np.pad(np.ones((rows, columns), int), [((of - n) // 2,) * 2 for n in (rows, columns)])


def meander():
    cell = np.zeros((20, 10), int)
    cell[7, :3] = cell[7, 7:] = cell[7:13, [2, 7]] = cell[12, 2:8] = 1
    return cell


def grounded(layer, period):
    return {"layers": ["sheet", layer, "ground"], "period": period}


FOIL = ["sheet", "polyimide:25um", "foam:2.5mm"]
CASES = {
    "magnetic conductor": (
        block(18, 18, 20),
        grounded("FR4:1.6mm", "10.2mm") | {"phase": "5.725-5.875GHz:0+-90deg", "max_theta": 30},
    ),
    "converter": (
        block(2, 14, 16),
        grounded("RT5880:3mm", "7mm") | {"convert": "14-18GHz:1dB", "max_theta": 20},
    ),
    "meander polariser": (
        [meander()] * 3,
        {"layers": (FOIL * 3)[:-1], "period": "2.5x5mm", "circular": "19-23GHz:3dB"},
    ),
    "four patches": (
        np.array([block(side, side, 20) for side in (4, 18, 12, 10)]),
        grounded("RO4003C:0.813mm", "4mm")
        | {"states": "27.5-28.5GHz:4:45deg", "reflect": "27.5-28.5GHz:1dB"},
    ),
}
RADOME = {
    "layers": ["sheet", "RO4003C:1.524mm"] * 2 + ["sheet"],
    "period": "6mm",
    "passbands": "8.5-11.5GHz:1dB",
    "stopbands": ["6GHz:20dB", "15GHz:20dB"],
    "max_theta": 45,
}


def checked(designs, **options):
    try:
        return eesgen.check(designs, **options, workers=1)
    except eesgen.Unmet as unmet:
        return unmet.result


def least_of_builds_db(batch, random):
    """For each requirement. Half the builds are at corners of the tolerances, and half the angles
    are the steepest."""
    criteria, setup = batch.verdict.criteria, batch.setup
    names = [each.name for each in variations(setup.stack, criteria.tolerances)]
    setup = setup.stating(frequency_hz=band_points_hz(criteria.requirements), accuracy="standard")
    found_db = []
    for build in range(BUILDS):
        shares = random.uniform(-1, 1, len(names))
        shares = np.sign(shares) if build % 2 else shares
        theta_deg = criteria.max_theta_deg * (1 if build % 4 < 2 else random.uniform())
        built = replace(
            setup.at(eesgen.Incidence(theta_deg, random.uniform(0, 360))),
            stack=deviated(setup.stack, criteria.tolerances, dict(zip(names, shares, strict=True))),
        )
        sweeps = [sweep_of(design, built, criteria.requirements) for design in batch.designs]
        found_db.append(
            [
                min(
                    one.least(r).margin_db
                    for one in ([set_sweep(sweeps)] if r.is_of_set else sweeps)
                )
                for r in criteria.requirements
            ]
        )
    return np.min(found_db, axis=0)


def builds():
    random = np.random.default_rng(0)
    for name, (designs, options) in CASES.items():
        batch = checked(designs, **options)
        if faults := [f for each in batch.verdict.outcome.designs.values() for f in each.faults]:
            print(f"{name}: {faults[0]}")
            continue
        stated = [each.band_margins_db for each in batch.verdict.outcome.designs.values()]
        pairs = np.min(stated, axis=0), least_of_builds_db(batch, random)
        for requirement, stated_db, built_db in zip(
            batch.verdict.criteria.requirements, *pairs, strict=True
        ):
            print(f"{name}, {requirement}: verdict {stated_db:+.2f}, builds {built_db:+.2f} dB")


def report():
    sheets = [block(14, 14, 16), 1 - block(12, 12, 16), block(14, 14, 16)]

    def timed(what, call):
        start = time.process_time()
        result = call()
        print(f"{what}: {time.process_time() - start:.1f} s")
        return result

    batch = timed("check with no report", lambda: checked(sheets, **RADOME))
    timed("the verdict alone", lambda: judge(batch.designs[0], batch.setup, batch.verdict.criteria))
    with tempfile.TemporaryDirectory() as folder:
        for is_full in (False, True):
            page = {"report": Path(folder, f"{is_full}.html"), "full_report": is_full}
            what = "check with the full report" if is_full else "check with its report"
            timed(what, lambda page=page: checked(sheets, **RADOME, **page))


if __name__ == "__main__":
    {"builds": builds, "report": report}[sys.argv[1]]()
