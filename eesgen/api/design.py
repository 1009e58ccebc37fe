"""`design`: from a frequency spec to designs that the solver has checked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.api import physics
from eesgen.api.inputs import Designs
from eesgen.api.known import known_codes
from eesgen.api.simulate import simulate
from eesgen.cells import octant
from eesgen.cells.geometry import corner_rule
from eesgen.cells.space import space_size
from eesgen.errors import BadInput, Unmet, check_range
from eesgen.files import PathLike, atomic_file, check_output, free_name
from eesgen.formats.hdf5 import write_batch
from eesgen.generator.metadata import CELL_OUTPUTS
from eesgen.generator.model import Generator, load_generator
from eesgen.records.batch import Batch
from eesgen.records.progress import Progress, silent
from eesgen.records.seeds import resolve_seed
from eesgen.records.shipped import MODELS
from eesgen.records.spec import Band, Spec
from eesgen.records.stack import NORMAL
from eesgen.sampling.manufacture import Manufacture
from eesgen.sampling.wishes import RESPONSE_METADATA
from eesgen.search import proposers
from eesgen.search.finalists import Finalist, Tolerances, choose_finalists, worst_margins_db
from eesgen.search.goal import Goal
from eesgen.search.loop import Search, round_size
from eesgen.search.margins import accuracy_at
from eesgen.search.trial import most_solves
from eesgen.simulation.workers import open_workers
from eesgen.solver.limits import Demand, estimate_demand, require_memory
from eesgen.units import parse_length

MAX_DESIGNS = 100
MAX_BUDGET = 100_000
MOST_DRAWN = 8

Bands = str | Iterable[str]


def design(
    *,
    stopbands: Bands = (),
    passbands: Bands = (),
    reflect: Bands = (),
    absorb: Bands = (),
    period: str | None = None,
    substrate: physics.Layers = None,
    superstrate: physics.Layers = None,
    ground: bool | None = None,
    sheet_resistance: float | None = None,
    corners: str | None = None,
    size: int | None = None,
    max_theta: float = 0.0,
    min_feature: str | None = None,
    max_fill: float | None = None,
    islands: bool = True,
    corner_contacts: bool = True,
    permittivity_tolerance: float = 2.0,
    thickness_tolerance: float = 10.0,
    known: Designs | Iterable[Designs] = (),
    model: PathLike | None = None,
    n: int = 5,
    budget: int = 500,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    lean: bool = False,
    output: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Batch:
    """`n` distinct designs that meet the spec, best first, with their curves and `margin_db`.

    Bands are text such as `stopbands="27.5-28.5GHz:20dB"`, or lists of it. Tolerances are in
    percent. `attributes["search"]["designs"]` of the result has each design's margin in every
    band and at the tolerances. With `output`, a plot is written beside it. If fewer than `n` meet
    the spec, `Unmet` is raised, and its `result` holds them followed by the closest misses.
    """
    if output is not None:
        check_output(output, force)
    check_range("-n", n, 1, MAX_DESIGNS)
    seed, tolerances = resolve_seed(seed), Tolerances(permittivity_tolerance, thickness_tolerance)
    spec = _spec(stop=stopbands, reflect=reflect, absorb=absorb, **{"pass": passbands})
    generator = _generator(model, size)
    goal = Goal(
        spec,
        physics.resolve_stack(
            substrate=substrate,
            superstrate=superstrate,
            ground=ground,
            sheet_resistance=sheet_resistance,
        ),
        generator.metadata.size if generator else size or 9,
        None if period is None else parse_length(period, "period"),
        corner_rule(corners or "open"),
        float(max_theta),
        Manufacture.parse(min_feature, max_fill, islands, corner_contacts),
    )
    goal.check()
    check_range(f"--budget for {n} designs", budget, n * most_solves(goal), MAX_BUDGET)
    extremes, demand = tolerances.extremes(goal.stack), _demand(goal)
    if scheduler is None:
        require_memory(demand)
    search = start_search(goal, generator, model is None, known, seed, n)

    with open_workers(workers, scheduler, demand.bytes, most=round_size(goal, budget)) as run:
        progress(0, budget, "")
        for _ in search.rounds(run, budget):
            hits = sum(trial.score >= 0 for trial in search.best.values())
            progress(search.solves, budget, f"{hits} promising")
        if not search.best:
            raise Unmet(
                "Found no cell that is new and can be made. "
                "Relax --min-feature or the other rules, or try another --size."
            )
        finalists, checked = choose_finalists(goal, search.best.values(), n, run, progress)
        progress(0, len(finalists), "checking the tolerances")
        at_extremes_db = worst_margins_db(goal, [f.candidate for f in finalists], extremes, run)

    met = sum(finalist.margin_db >= 0 for finalist in finalists)
    counts = {"requested": n, "met": met, "solves": search.solves, "checked": checked}
    batch = _with_curves(goal, finalists, workers, scheduler).with_attributes(
        seed=seed,
        spec=_stored_spec(goal, tolerances),
        search={**counts, "designs": _details(goal, finalists, at_extremes_db)},
        **({"model_sha256": generator.sha256} if generator else {}),
    )
    if output is not None:
        batch = _write(batch, spec, Path(output), force, lean)
    if met < n:
        raise Unmet(
            f"{f'Only {met} of the {n} designs' if met else 'No design'} met the spec; a negative "
            "margin marks a miss. Try a larger --budget or --size, or relax the spec.",
            batch,
        )
    return batch


def start_search(
    goal: Goal,
    generator: Generator | None,
    use_table: bool,
    known: Designs | Iterable[Designs],
    seed: int,
    wanted: int,
) -> Search:
    """Random cells follow the generator and the table, should those run dry."""
    random, excluded = np.random.default_rng(seed), known_codes(known, goal.size)
    first: list[Iterator[proposers.Offer]] = []
    if generator is not None:
        examples = proposers.best_examples(goal)
        first.append(proposers.generator_offers(goal, examples, generator, random))
        if use_table:
            first.append(proposers.neighbour_offers(goal, examples, random))
        if generator.metadata.training_codes is not None:
            excluded.add(generator.metadata.training_codes)
    elif use_table and goal.size == 9:
        first.append(proposers.table_offers(goal))
    later = [[proposers.random_offers(goal, random, coarse)] for coarse in (False, True)]
    return Search(goal, [first, *later], excluded, random, wanted)


def _spec(**texts: Bands) -> Spec:
    bands = [
        Band.parse(kind, text)
        for kind, given in texts.items()
        for text in ([given] if isinstance(given, str) else given)
    ]
    return Spec(tuple(sorted(dict.fromkeys(bands), key=lambda band: band.lowest_hz)))


def _generator(model: PathLike | None, size: int | None) -> Generator | None:
    if size is not None:
        octant.check_size(size)
    if model == "uniform" or (model is None and size != 19):
        return None
    generator = load_generator(model or MODELS / "ees19-response.onnx")
    metadata = generator.metadata
    if metadata.response != RESPONSE_METADATA or metadata.output not in CELL_OUTPUTS:
        raise BadInput(
            f"{model} is not conditioned on a response. Leave out --model, or make one with "
            "`eesgen train --classes response --data SIMULATED.h5`."
        )
    if size not in (None, metadata.size):
        raise BadInput(f"{model} makes cells of size {metadata.size}. Leave out --size {size}.")
    return generator


def _demand(goal: Goal) -> Demand:
    """Of the fullest cell, in the hardest case that is checked."""
    solid = goal.geometry(space_size(goal.size) - 1)
    return max(
        estimate_demand(
            solid, goal.stack, goal.period_range_m[1], goal.shown_hz, one, accuracy_at(goal, one)
        )
        for one in (NORMAL, goal.incidences[-1])
    )


def _with_curves(
    goal: Goal, finalists: Sequence[Finalist], workers: int | None, scheduler: str | None
) -> Batch:
    candidates = [finalist.candidate for finalist in finalists]
    codes = np.array([candidate.code for candidate in candidates], np.uint64)
    batch = Batch.from_codes(codes, goal.size, corners=goal.corners).with_columns(
        {
            "source": np.array([candidate.source for candidate in candidates], np.uint8),
            "period_m": np.array([candidate.period_m for candidate in candidates]),
        }
    )
    batch = replace(batch, frequency_hz=goal.shown_hz).with_attributes(stack=goal.stack.to_dict())
    margins_db = np.array([finalist.margin_db for finalist in finalists], np.float32)
    simulated = simulate(batch, accuracy="fine", workers=workers, scheduler=scheduler)
    return simulated.with_columns({"margin_db": margins_db})


def _details(
    goal: Goal, finalists: Sequence[Finalist], at_extremes_db: NDArray[np.float64]
) -> dict[str, Any]:
    """By code, so that they still fit a slice of the batch."""
    return {
        octant.code_to_text(finalist.candidate.code, goal.size): {
            "band_margins_db": finalist.band_margins_db.tolist(),
            "tolerance_margin_db": min(finalist.margin_db, float(margins_db.min())),
        }
        for finalist, margins_db in zip(finalists, at_extremes_db, strict=True)
    }


def _stored_spec(goal: Goal, tolerances: Tolerances) -> dict[str, Any]:
    return {
        "bands": [asdict(band) for band in goal.spec.bands],
        "max_theta_deg": goal.max_theta_deg,
        "checked_at": [
            {**incidence.to_dict(), "accuracy": accuracy_at(goal, incidence)}
            for incidence in goal.incidences
        ],
        "manufacture": asdict(goal.manufacture),
        "tolerances_percent": asdict(tolerances),
    }


def _write(batch: Batch, spec: Spec, output: Path, force: bool, lean: bool) -> Batch:
    from eesgen.api.show import captions
    from eesgen.formats.sheet import save_picture
    from eesgen.formats.spec_plot import spec_picture

    plot = output.with_name(f"{output.stem}-plot.png")
    plot = plot if force else free_name(plot)
    named = batch.with_attributes(search={**batch.attributes["search"], "plot": plot.name})
    written, shown = write_batch(named, output, force, lean), batch[:MOST_DRAWN]
    titles = [
        caption.partition("\n")[0] + ("  MISSED" if margin_db < 0 else "")
        for caption, margin_db in zip(
            captions(shown, range(len(shown))), shown.column("margin_db"), strict=True
        )
    ]
    with atomic_file(plot, force) as scratch:
        save_picture(spec_picture(shown, titles, spec), scratch)
    return written
