"""The report's yield against real solves of the same builds: `python benchmarks/yields.py`.

Each case is a random 9×9 cell with one band, whose limit is put between its nominal and its worst
level, so that the yield is neither nothing nor all. Real solves include narrow resonances.
"""

import sys

import numpy as np

import eesgen
from eesgen import Requirement
from eesgen.checking.sweeps import sweep_of
from eesgen.report import study, yields
from eesgen.report.study import Subject

BUILDS = 100
STACKS = (
    {"period": "5mm", "substrate": "RO4003C:0.203mm"},
    {"period": "4mm", "substrate": "FR4:0.8mm", "superstrate": "polyimide:50um"},
)


def in_turn(calls):
    return (call() for call in calls)


def checked(cell, requirement):
    try:
        batch = eesgen.check(cell, spec=requirement, min_feature=0, workers=1)
    except eesgen.Unmet as unmet:
        batch = unmet.result
    margins = batch.verdict.margins_of(batch.names[0], batch.setup)
    return Subject(batch.designs[0], batch.setup, batch.verdict.criteria, margins)


def marginal_case(random, kind, stack):
    """A band beside the cell's first deep null, or beside its best transmission above 20 GHz."""
    while True:
        cell = eesgen.Batch.from_codes(random.integers(1 << 15, size=1), 9)
        cell = eesgen.simulate(cell, **stack, process="pcb", freq="20-42GHz", workers=1)
        level = abs(cell.s[0, :, 1, 0])
        at = level.argmin() if kind == "stop" else level.argmax()
        if 0 < at < len(level) - 1 and (level[at] < 0.05 if kind == "stop" else level[at] > 0.8):
            break
    band_hz = (cell.frequency_hz[at] * np.array([0.985, 1.02])).round(-7)
    first = checked(cell, Requirement(kind, *band_hz, 10)).margins
    margin_db = 0.8 * first.nominal_margins_db[0] + 0.2 * first.band_margins_db[0]
    limit_db = 10 + margin_db if kind == "stop" else 10 - margin_db
    return cell.names[0], checked(
        cell, Requirement(kind, *band_hz, np.clip(limit_db, 0.01, 80).round(2))
    )


def real_margins_db(subject, shares):
    """With the verdict's allowance for the mesh, which is what its nominal margin lacks."""
    (requirement,) = subject.criteria.requirements

    def least_db(point):
        setup = subject.at(tuple(point))
        sweeps = (sweep_of(subject.design, setup.at(angle)) for angle in setup.incidences)
        return min(sweep.least(requirement).margin_db for sweep in sweeps)

    allowance_db = least_db(subject.nominal) - subject.margins.nominal_margins_db[0]
    return np.array(list(map(least_db, shares))) - allowance_db


def main(cases=10, seed=1):
    print("| design | requirement | deviations | estimated | solved | judged alike | rough |")
    print("|---|---|---|---|---|---|---|")
    for number in range(cases):
        random = np.random.default_rng([seed, number])
        name, subject = marginal_case(random, ("stop", "pass")[number % 2], STACKS[number // 2 % 2])
        (solved,) = study.study_extremes([subject], in_turn)
        study.study_tolerances(solved, in_turn)
        rough = "yes" if yields.estimate_yields(solved).is_rough else ""
        for kind, shares in yields.draws(len(subject.variations)).items():
            estimated = yields.margins_db(solved, shares[:BUILDS])[:, 0] >= 0
            real = real_margins_db(subject, shares[:BUILDS]) >= 0
            shown = (f"{np.mean(each):.0%}" for each in (estimated, real, estimated == real))
            requirement = subject.criteria.requirements[0]
            print(
                f"| {name} | {requirement} | {kind} | {' | '.join(shown)} | {rough} |", flush=True
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
