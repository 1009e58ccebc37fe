"""Several training runs on one data set: each kept when it ends, and side by side on a GPU."""

import json
import statistics
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from eesgen.errors import BadInput, Diverged, check_range
from eesgen.files import atomic_file, atomic_folder, spare_inputs
from eesgen.pictures.training_plot import plot_histories
from eesgen.records.reports import report_text
from eesgen.resume import resumable
from eesgen.training.device import describe, pick_device, tuned_for
from eesgen.training.loop import CHECKPOINT_VERSION, Run
from eesgen.training.methods import METHODS
from eesgen.training.recipe import Recipe
from eesgen.training.request import CompareRequest, read_settings
from eesgen.training.task import Task, TrainingSet
from eesgen.training.trainer import Trainer

RunRecord = dict[str, Any]

MAX_SEEDS = 100
# torch hands out 32 CUDA streams before it repeats one.
MAX_TOGETHER = 24

_MEASUREMENTS = 10
_REPORT, _PLOT = "results.json", "convergence.png"


@dataclass(frozen=True)
class Entry:
    label: str
    recipe: Recipe
    seed: int


def compare_methods(request: CompareRequest, data: TrainingSet) -> dict[str, Any]:
    check_range("--seeds", request.seeds, 1, MAX_SEEDS)
    if request.output is not None:
        spare_inputs([request.output / _REPORT, request.output / _PLOT], data.files)
    device, common = pick_device(request.device), data.recipe(request.recipe_settings())
    task = data.task(common)
    entries = [
        Entry(label, recipe, request.seed + repeat)
        for label, recipe in _recipes(request, data, task).items()
        for repeat in range(request.seeds)
    ]
    if request.together is None:
        request = request.replace(
            together=12 if device.type == "cuda" and data.is_small(common) else 1
        )
    check_range("--together", request.together or 0, 1, MAX_TOGETHER)
    facts = {"data": data.name, "data_sha256": data.fingerprint()}

    def settings_of(given: CompareRequest) -> dict[str, Any]:
        return facts | {
            "condition": task.metadata.condition,
            "seed": given.seed,
            "seeds": given.seeds,
            "recipes": {label: one.record() for label, one in _recipes(given, data, task).items()},
            "device": pick_device(given.device).type,
        }

    with resumable(request, settings_of, CHECKPOINT_VERSION) as folder:
        runs = _run_entries(entries, data, request, folder)
        summary = summarise(runs)
        measured = {name for row in summary.values() for name in row["figures"]}
        report = settings_of(request) | {
            "device": describe(device),
            "together": request.together,
            "headline": [name for name in task.live if name in measured],
            "summary": summary,
            "runs": runs,
        }
        if request.output is not None:
            with atomic_folder(request.output, request.force) as scratch:
                _write(report, scratch)
    return report | {"output": request.output and str(request.output)}


def _recipes(request: CompareRequest, data: TrainingSet, task: Task) -> dict[str, Recipe]:
    gans = {name: row for name, row in METHODS.items() if row.adversarial}
    fitting = (n for n, row in gans.items() if task.condition_width or not row.conditional_only)
    recipes = {}
    for label in request.method or fitting:
        method, *pairs = label.split(":")
        own = {"method": method, **read_settings(pairs)}
        recipes[label] = data.recipe(request.recipe_settings() | own)
        Trainer.check(task, recipes[label])
    return recipes


def _write(report: Mapping[str, Any], folder: Path) -> None:
    histories = {
        label: [run["history"] for run in report["runs"] if run["method"] == label]
        for label in report["summary"]
    }
    (folder / _REPORT).write_text(report_text(report), encoding="utf-8")
    plot_histories(histories, report["headline"] or ["critic loss"], folder / _PLOT)


def _run_entries(
    entries: Sequence[Entry], data: TrainingSet, request: CompareRequest, folder: Path | None
) -> list[RunRecord]:
    """Each entry's history, in order. One small network leaves most of a GPU idle."""
    device, together = pick_device(request.device), request.together or 1
    outcomes: dict[int, RunRecord] = {}
    steps_done = [0] * len(entries)
    total = sum(entry.recipe.steps for entry in entries)
    waiting = deque(enumerate(entries))

    def lane() -> Iterator[str]:
        while waiting:
            number, entry = waiting.popleft()
            kept = folder and folder / f"run-{number}.json"
            if kept and kept.exists():
                outcomes[number] = _read_outcome(kept)
            else:
                trainer = Trainer(data.task(entry.recipe), entry.recipe, entry.seed, device)
                run = Run(trainer, kept and kept.with_suffix(".pt"), _MEASUREMENTS)
                failure = None
                try:
                    for _ in run.bursts():
                        steps_done[number] = run.step
                        yield f"{entry.label}  {run.status()}"
                except Diverged as diverged:
                    failure = str(diverged)
                outcomes[number] = _keep_outcome(entry, run, failure, kept)
                del trainer, run
            steps_done[number] = entry.recipe.steps

    streams = [torch.cuda.Stream() if device.type == "cuda" else None for _ in range(together)]
    lanes = deque((lane(), stream) for stream in streams)
    with tuned_for(device, data.is_small(entries[0].recipe)):
        while lanes:
            turns, stream = lanes.popleft()
            with stream or nullcontext():
                status = next(turns, None)
            if status is not None:
                lanes.append((turns, stream))
                request.progress(sum(steps_done), total, status)
    return [outcomes[number] for number in range(len(entries))]


def summarise(outcomes: Sequence[RunRecord]) -> dict[str, dict[str, Any]]:
    """For each method, how many runs diverged and the others' final figures as [mean, spread]."""
    summary: dict[str, dict[str, Any]] = {}
    for label in dict.fromkeys(outcome["method"] for outcome in outcomes):
        runs = [outcome for outcome in outcomes if outcome["method"] == label]
        finals = [
            run["history"][-1] | {"seconds": run["seconds"]} for run in runs if not run["failure"]
        ]
        names = dict.fromkeys(
            name for final in finals for name in final if not name.endswith("loss")
        )
        figures = {name: _mean_and_spread([f[name] for f in finals if name in f]) for name in names}
        figures.pop("step", None)
        summary[label] = {
            "runs": len(runs),
            "diverged": len(runs) - len(finals),
            "figures": figures,
        }
    return summary


def _mean_and_spread(values: Sequence[float]) -> list[float]:
    mean = statistics.fmean(values)
    return [mean, statistics.fmean((value - mean) ** 2 for value in values) ** 0.5]


def _keep_outcome(entry: Entry, run: Run, failure: str | None, path: Path | None) -> RunRecord:
    outcome = {
        "method": entry.label,
        "seed": entry.seed,
        "seconds": run.seconds,
        "captured": run.captured,
        "failure": failure,
        "history": run.history,
    }
    if path:
        with atomic_file(path) as scratch:
            scratch.write_text(json.dumps(outcome), encoding="utf-8")
        path.with_suffix(".pt").unlink(missing_ok=True)
    return outcome


def _read_outcome(path: Path) -> RunRecord:
    try:
        outcome: Mapping[str, Any] = json.loads(path.read_bytes())
        return dict(outcome)
    except (ValueError, TypeError):
        raise BadInput(f"{path} is damaged. Delete it, and --resume runs it again.") from None
