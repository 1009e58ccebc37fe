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

from eesgen.errors import BadInput, Unmet
from eesgen.files import atomic_file
from eesgen.records.progress import Progress
from eesgen.training.device import tuned_for
from eesgen.training.loop import Run
from eesgen.training.recipe import Recipe
from eesgen.training.task import TrainingSet
from eesgen.training.trainer import Trainer

Outcome = dict[str, Any]

_MEASUREMENTS = 10


@dataclass(frozen=True)
class Entry:
    label: str
    recipe: Recipe
    seed: int


def run_entries(
    entries: Sequence[Entry],
    data: TrainingSet,
    device: torch.device,
    together: int,
    folder: Path | None,
    progress: Progress,
) -> list[Outcome]:
    """Each entry's history, in order. One small network leaves most of a GPU idle."""
    outcomes: dict[int, Outcome] = {}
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
                except Unmet as diverged:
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
                progress(sum(steps_done), total, status)
    return [outcomes[number] for number in range(len(entries))]


def summarise(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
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


def _keep_outcome(entry: Entry, run: Run, failure: str | None, path: Path | None) -> Outcome:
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


def _read_outcome(path: Path) -> Outcome:
    try:
        outcome: Mapping[str, Any] = json.loads(path.read_bytes())
        return dict(outcome)
    except (ValueError, TypeError):
        raise BadInput(f"{path} is damaged. Delete it, and --resume runs it again.") from None
