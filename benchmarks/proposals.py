"""Proposals that meet held-out specs: `python benchmarks/proposals.py FOLDER [PART]...`.

FOLDER keeps each result as it finishes. The parts are the keys of `PARTS`, by default all. A
proposal counts only if it is distinct, and was not trained on. `python models/build.py` leaves the
codes of those that were in `solved/`; `--models` names another folder with both kinds of file.
"""

import argparse
import json
from functools import partial
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from design_cases import (
    MIRRORED_SPECS,
    RANDOM_CELLS,
    SPECS,
    brief_of,
    random_hits,
    space_of,
    which_hit,
)

from eesgen.cells.space import SYMMETRIES
from eesgen.cli.terminal import print_table
from eesgen.files import MODELS
from eesgen.generator.model import load_generator
from eesgen.options import Workers
from eesgen.search.ranking import Table
from eesgen.search.starts import KEPT, RANKED_DRAWS, generator_offers
from eesgen.simulation.workers import open_workers
from eesgen.surrogate.drawing import draw_for
from eesgen.surrogate.forward import axes_of, cell_weights
from eesgen.surrogate.host import Host
from eesgen.surrogate.targets import Target

PROPOSALS = 150
EXAMPLES, DRAWS = 48, 512
# A source that has no more new cells after so many lots counts the rest as misses.
MOST_LOTS = 40


def generator_of(space, models):
    """With the codes that it was trained on."""
    name = f"ees{space.size}{SYMMETRIES[space.symmetry]}-response"
    generator = load_generator((models or MODELS) / f"{name}.onnx")
    return generator, np.load((models or MODELS.parent / "solved") / f"{name}.npy")


def target_of(name):
    brief = brief_of(name)
    host = Host(brief.setup.stack, brief.setup.period_m)
    return Target.of_limits(host, brief.spec.requirements, axes_of(space_of(name)))


def raw(name, random, models):
    """The ONNX file's draws for the spec itself, in the order that they come."""
    generator, trained = generator_of(space_of(name), models)
    target = target_of(name)
    return (draw_for(generator, target, random, DRAWS, ranked=False) for _ in count()), trained


def ranked(name, random, models):
    """As the search of one plain sheet takes them; with two mirror planes, by their misfit."""
    space = space_of(name)
    generator, trained = generator_of(space, models)
    if goal := brief_of(name).as_goal():
        return (offer.codes for offer in generator_offers(goal, generator, random)), trained
    target = target_of(name)

    def best():
        codes = np.unique(draw_for(generator, target, random, RANKED_DRAWS, ranked=True))
        return codes[target.worst_misfits(cell_weights(codes, space)).argsort()[:KEPT]]

    return (best() for _ in count()), trained


def table(name, random, models):
    """The shipped table's best cells for the spec, each with one pixel flipped."""
    space = space_of(name)
    cells = Table.shipped(space)
    rows = chain.from_iterable(rows for rows, _ in cells.ranked(brief_of(name).as_goal()))
    best = space.bits(cells.codes[list(islice(rows, EXAMPLES))])
    flips = np.eye(space.bit_count, dtype=np.uint8)
    lots = (random.choice(best, DRAWS) ^ random.choice(flips, DRAWS) for _ in count())
    return map(space.key, lots), cells.codes


def share(source, name, folder, models):
    lots, trained = source(name, np.random.default_rng(0), models)
    new = {}
    for codes in islice(lots, MOST_LOTS):
        new |= dict.fromkeys(codes[~np.isin(codes, trained)].tolist())
        if len(new) >= PROPOSALS:
            break
    return sum(which_hit(name, list(new)[:PROPOSALS])) / PROPOSALS


PARTS = {
    "random": lambda name, folder, models: len(random_hits(name, folder)) / RANDOM_CELLS,
    "table": partial(share, table),
    "raw": partial(share, raw),
    "ranked": partial(share, ranked),
}


def measure(file, part, name, models):
    file.write_text(json.dumps(PARTS[part](name, file.parent, models)))


def print_shares(names, files):
    shares = {key: json.loads(file.read_text()) for key, file in files.items() if file.exists()}
    rows = {name: [shares.get((part, name), np.nan) for part in PARTS] for name in names}
    rows["all"] = np.mean(list(rows.values()), axis=0)
    texts = {n: ["-" if np.isnan(one) else f"{one:.2%}" for one in row] for n, row in rows.items()}
    print_table([("spec", *PARTS), *((name, *row) for name, row in texts.items())])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--only", default="", help="specs whose names hold this")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    files = {
        (part, name): given.folder.absolute() / f"{part}-{name}.json"
        for part in PARTS
        for name in (SPECS if part == "table" else SPECS | MIRRORED_SPECS)
    }
    jobs = [
        partial(measure, file, part, name, given.models)
        for (part, name), file in files.items()
        if part in given.parts and given.only in name and not file.exists()
    ]
    with open_workers(Workers(workers=given.workers)) as run:
        list(run(jobs))
    print_shares(SPECS, files)
    print_shares(MIRRORED_SPECS, files)


if __name__ == "__main__":
    main()
