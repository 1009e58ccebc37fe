"""`eesgen design` on held-out specs: `python benchmarks/design.py FOLDER [PART]...`.

FOLDER keeps each result as it finishes, and those that are there are not run again. The parts are
the keys of `PARTS`, by default all. The baselines need the extra `benchmarks`.
"""

import argparse
import json
import time
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from design_baselines import calls_to_first_hit, genetic_algorithm, particle_swarm
from design_cases import RANDOM_CELLS, SIZE, SPECS, SURFACES, arguments_of, goal_of, random_cells

import eesgen
from eesgen.batches.batch import Source
from eesgen.cli.terminal import print_table
from eesgen.files import MODELS
from eesgen.generator.model import load_generator
from eesgen.options import Workers, silent
from eesgen.sampling.known import Known
from eesgen.search.effort import Effort
from eesgen.search.run import start_search
from eesgen.search.trial import Candidate, attempt
from eesgen.simulation.journal import Journal
from eesgen.simulation.workers import open_workers

BUDGET = 500
SEEDS = range(3)
PROPOSALS = 150
STARTS = ("uniform", "table", "generator", "both")


def random_hits(name, seed, folder):
    """The rows of the random cells that meet the spec. The shared sweep only rules cells out."""
    goal = goal_of(name)
    codes, frequency_hz, s = random_cells(SPECS[name][0], folder)
    near = [
        row
        for row, curve in enumerate(s)
        if all(
            each.margin_db(curve[each.covers(frequency_hz)]).min() > -0.05
            for each in goal.spec.requirements
        )
    ]
    candidates = {
        row: Candidate(int(codes[row]), goal.setup.period_m, Source.UNIFORM) for row in near
    }
    return [row for row in near if attempt(goal, candidates[row]).score >= 0]


def baseline(optimiser, name, seed, folder):
    return calls_to_first_hit(optimiser, goal_of(name), seed, BUDGET)


def search_from(start, name, seed):
    """From "both" generator and table, as by default; from either alone; or from "uniform" bits."""
    generator = None if start == "uniform" else load_generator(MODELS / f"ees{SIZE}-response.onnx")
    goal = goal_of(name)
    known = Known(goal.space)
    if generator:
        known.codes.add(generator.metadata.training_codes)
    effort = Effort(5, BUDGET, seed, generator, start != "generator", known, silent)
    search = start_search(goal, effort)
    if start == "table":
        del search.sources[0][0]
    return search


def proposal_hits(start, name, seed, folder):
    """Among the first proposals that are distinct and outside the training set."""
    search = search_from(start, name, seed)
    proposals = list(islice(search.proposals(), PROPOSALS))
    assert Source.UNIFORM not in {proposal.source for proposal in proposals}
    return sum(attempt(search.goal, proposal).score >= 0 for proposal in proposals)


def first_hit(start, name, seed, folder):
    """No cell of a round depends on another's result, so they count one by one."""
    rounds = search_from(start, name, seed).rounds(
        Journal(lambda tasks: [t() for t in tasks]), BUDGET
    )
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
    "random": (random_hits, [0]),
    "genetic": (partial(baseline, genetic_algorithm), SEEDS),
    "swarm": (partial(baseline, particle_swarm), SEEDS),
    "share-generator": (partial(proposal_hits, "generator"), [0]),
    "share-table": (partial(proposal_hits, "table"), [0]),
    **{start: (partial(first_hit, start), SEEDS) for start in STARTS},
    "met-both": (partial(designs_met, {"size": SIZE}), [0]),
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
    rows, runs = np.array(stored(folder, part, name)[0], int), range(RANDOM_CELLS // BUDGET)
    return [min(rows[rows // BUDGET == seed] % BUDGET + 1, default=np.inf) for seed in runs]


def summary(folder, names):
    """A row of the report, pooled over these specs."""

    def pooled(read, part):
        return [value for name in names for value in read(folder, part, name)]

    row = {
        "random": f"{np.mean([len(rows) for rows in pooled(stored, 'random')]) / RANDOM_CELLS:.2%}"
    }
    for part in ("share-generator", "share-table"):
        hits = pooled(stored, part)
        row[part] = f"{np.mean(hits) / PROPOSALS:.1%}" if hits else "-"
    for part in ("random", "genetic", "swarm", *STARTS):
        calls = pooled(first_hits, part)
        row[f"calls {part}"] = f"{np.median(calls):g}" if calls else "-"
    for part in ("met-uniform", "met-both", "met-9"):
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
        for part in dict.fromkeys(["random", *given.parts])
        for seed in PARTS[part][1]
        for name in SPECS
    ]
    for surface in SURFACES:
        random_cells(surface, folder)
    with open_workers(Workers(workers=given.workers)) as run:
        list(run(partial(measure, *job) for job in jobs if not result_file(*job).exists()))
    rows = {name: summary(folder, [name]) for name in SPECS} | {"all": summary(folder, SPECS)}
    print_table([("spec", *rows["all"]), *((name, *row.values()) for name, row in rows.items())])


if __name__ == "__main__":
    main()
