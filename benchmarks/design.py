"""`eesgen design` on held-out specs: `python benchmarks/design.py FOLDER [PART]...`.

FOLDER keeps each result as it finishes, and those that are there are not run again. The parts are
the keys of `PARTS`, by default all. The baselines need the extra `benchmarks`.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from design_baselines import calls_to_first_hit, genetic_algorithm, particle_swarm
from design_cases import RANDOM_CELLS, SIZE, SPECS, arguments_of, brief_of, random_hits

import eesgen
from eesgen.cli.terminal import print_table
from eesgen.options import Workers, silent
from eesgen.sampling.known import Known
from eesgen.search.effort import Effort
from eesgen.search.run import shipped_generator, start_search
from eesgen.simulation.journal import Journal
from eesgen.simulation.workers import open_workers

BUDGET = 500
SEEDS = range(3)
STARTS = ("uniform", "generator")


def baseline(optimiser, name, seed, folder):
    return calls_to_first_hit(optimiser, brief_of(name).as_goal(), seed, BUDGET)


def first_hit(start, name, seed, folder):
    """No cell of a round depends on another's result, so they count one by one."""
    goal = brief_of(name).as_goal()
    generator = None if start == "uniform" else shipped_generator(goal.space)
    search = start_search(
        goal, Effort(5, BUDGET, seed, generator, False, Known(goal.space), silent)
    )
    rounds = search.rounds(Journal(lambda tasks: [task() for task in tasks]), BUDGET)
    trials = (trial for finished in rounds for trial in finished)
    return next((calls for calls, trial in enumerate(trials, 1) if trial.score >= 0), None)


def designs_met(options, name, seed, folder):
    """The whole command, with its checks on the fine mesh, on one core."""
    started = time.process_time()
    try:
        batch = eesgen.design(**arguments_of(name), **options, seed=seed, workers=1)
    except eesgen.Unmet as unmet:
        batch = unmet.result
    margins_db = batch.column("margin_db").tolist()
    return {"margins_db": margins_db, "seconds": time.process_time() - started}


PARTS = {
    "random": (lambda name, seed, folder: random_hits(name, folder), [0]),
    "genetic": (partial(baseline, genetic_algorithm), SEEDS),
    "swarm": (partial(baseline, particle_swarm), SEEDS),
    **{start: (partial(first_hit, start), SEEDS) for start in STARTS},
    "met-generator": (partial(designs_met, {"size": SIZE}), [0]),
    "met-uniform": (partial(designs_met, {"size": SIZE, "model": "uniform"}), [0]),
    "met-9": (partial(designs_met, {"size": 9}), [0]),
}


def result_file(folder, part, name, seed):
    return folder / f"{part}-{name}-{seed}.json"


def measure(folder, part, name, seed):
    result = PARTS[part][0](name, seed, folder)
    result_file(folder, part, name, seed).write_text(json.dumps(result))


def stored(folder, part, name):
    files = (result_file(folder, part, name, seed) for seed in PARTS[part][1])
    return [json.loads(file.read_text()) for file in files if file.exists()]


def first_hits(folder, part, name):
    """Calls for each seed; inf without a hit. Random search takes each 500 cells as one run."""
    if part != "random":
        return [calls or np.inf for calls in stored(folder, part, name)]
    return [
        min((row % BUDGET + 1 for row in rows if row // BUDGET == run), default=np.inf)
        for rows in stored(folder, part, name)
        for run in range(RANDOM_CELLS // BUDGET)
    ]


def summary(folder, names):
    """A row of the report, pooled over these specs."""

    def pooled(read, part):
        return [value for name in names for value in read(folder, part, name)]

    row = {}
    for part in ("random", "genetic", "swarm", *STARTS):
        calls = pooled(first_hits, part)
        row[f"calls {part}"] = f"{np.median(calls):g}" if calls else "-"
    for part in ("met-uniform", "met-generator", "met-9"):
        margins_db = np.array([result["margins_db"] for result in pooled(stored, part)], ndmin=2)
        if len(names) == 1 and margins_db.size:
            row[part] = f"{np.sum(margins_db >= 0)} ({margins_db.max():+.2f})"
        else:
            row[part] = (
                f"{np.sum((margins_db >= 0).any(1))}/{len(margins_db)}" if margins_db.size else "-"
            )
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    folder = given.folder.absolute()
    folder.mkdir(exist_ok=True)
    jobs = [
        (folder, part, name, seed)
        for part in given.parts
        for seed in PARTS[part][1]
        for name in SPECS
    ]
    with open_workers(Workers(workers=given.workers)) as run:
        list(run(partial(measure, *job) for job in jobs if not result_file(*job).exists()))
    rows = {name: summary(folder, [name]) for name in SPECS} | {"all": summary(folder, SPECS)}
    print_table([("spec", *rows["all"]), *((name, *row.values()) for name, row in rows.items())])


if __name__ == "__main__":
    main()
