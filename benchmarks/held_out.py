"""`design` beside a genetic algorithm and CMA-ES: `python benchmarks/held_out.py FOLDER [PART]`.

FOLDER keeps each result as it finishes, and those that are there are not run again. The parts are
the keys of `PARTS`, by default all. The other optimisers need the extra `benchmarks`.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from held_out_cases import HELD_OUT, TUNING
from stack_baselines import SETTINGS, first_hit

import eesgen
from eesgen.api.design import DesignRequest
from eesgen.cli.terminal import print_table
from eesgen.options import Workers
from eesgen.simulation.workers import open_workers

EXAMPLES = Path(__file__).parent.parent / "examples"
TUNING_CALLS, CALLS = 400, 1200
SEED = 1
GENERATED = "x-reflector", "printed-absorber", "ism-conductor"


def brief_of(options):
    return DesignRequest(**DesignRequest.expanded(options)).brief(None)


def designed(name, **options):
    started = time.process_time()
    try:
        batch = eesgen.design(**HELD_OUT[name], **options, seed=SEED, workers=1)
    except eesgen.Unmet as unmet:
        batch = unmet.result
    outcome, margin_db = batch.verdict.outcome, float(batch.column("margin_db").min())
    calls = outcome.solves if outcome.met == len(batch) else None
    return {"calls": calls, "score": margin_db, "seconds": time.process_time() - started}


def tuning_runs(folder):
    for optimiser, settings in SETTINGS.items():
        for number, setting in enumerate(settings):
            for name in TUNING:
                brief = brief_of({"job": EXAMPLES / f"{name}.toml"})
                run = partial(first_hit, optimiser, setting, brief, SEED, TUNING_CALLS)
                yield f"tuning-{optimiser}{number}-{name}", run


def tuned_setting(folder, optimiser):
    """That with the fewest calls in all, and of equals that with the best scores."""

    def cost(number):
        results = [stored(folder, f"tuning-{optimiser}{number}-{name}") for name in TUNING]
        calls = sum(each["calls"] or TUNING_CALLS for each in results)
        return calls, -sum(min(each["score"], 0) for each in results)

    return SETTINGS[optimiser][min(range(len(SETTINGS[optimiser])), key=cost)]


def baseline_runs(optimiser, folder):
    for name, options in HELD_OUT.items():
        brief, setting = brief_of(options | {"stretch": True}), tuned_setting(folder, optimiser)
        yield f"{optimiser}-{name}", partial(first_hit, optimiser, setting, brief, SEED, CALLS)


def design_runs(part, names, options, folder):
    for name in names:
        yield f"{part}-{name}", partial(designed, name, **options)


_DESIGNS = {
    "eesgen": (HELD_OUT, {"stretch": True}),
    "generator": (GENERATED, {"size": 19, "n": 1}),
    "no-generator": (GENERATED, {"size": 19, "n": 1, "model": "uniform"}),
}
PARTS = {
    "tuning": tuning_runs,
    **{part: partial(design_runs, part, *given) for part, given in _DESIGNS.items()},
    **{optimiser: partial(baseline_runs, optimiser) for optimiser in SETTINGS},
}


def stored(folder, key):
    file = folder / f"{key}.json"
    return json.loads(file.read_text()) if file.exists() else None


def measure(folder, key, run):
    (folder / f"{key}.json").write_text(json.dumps(run()))


def in_words(result):
    if result is None:
        return "-"
    return f"{result['calls'] or 'missed'} ({result['seconds']:.0f} s)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    folder = given.folder
    folder.mkdir(exist_ok=True)
    with open_workers(Workers(workers=given.workers)) as run:
        for part in given.parts:
            runs = [each for each in PARTS[part](folder) if not stored(folder, each[0])]
            list(run(partial(measure, folder, *each) for each in runs))
    parts = list(PARTS)[1:]
    results = {name: [stored(folder, f"{part}-{name}") for part in parts] for name in HELD_OUT}
    print_table([["spec", *parts], *([name, *map(in_words, row)] for name, row in results.items())])
    for part, column in zip(parts, zip(*results.values(), strict=True), strict=True):
        if calls := [each["calls"] or np.inf for each in column if each]:
            met = np.isfinite(calls).sum()
            print(f"{part}: {met} of {len(calls)} met, median calls {np.median(calls):g}")


if __name__ == "__main__":
    main()
