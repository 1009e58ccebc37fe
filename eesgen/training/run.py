"""One generator from its request to its files."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from eesgen.files import atomic_folder, spare_inputs
from eesgen.generator.metadata import Metadata
from eesgen.generator.model import PRIVATE_SUFFIX, Generator, open_generator, save_generator
from eesgen.pictures.training_plot import plot_run
from eesgen.records.reports import report_text
from eesgen.resume import resumable
from eesgen.training import onnx_file, warm_start
from eesgen.training.device import describe, pick_device, tuned_for
from eesgen.training.loop import CHECKPOINT_VERSION, Run
from eesgen.training.recipe import Recipe
from eesgen.training.request import GENERATOR_FILE, TrainedGenerator, TrainRequest
from eesgen.training.task import Task, TrainingSet
from eesgen.training.trainer import Trainer

_REPORT, _PLOT, _SAMPLES = "run.json", "training.png", "samples.png"
_WRITTEN = (GENERATOR_FILE, Path(GENERATOR_FILE).stem + PRIVATE_SUFFIX, _REPORT, _PLOT, _SAMPLES)


def train_generator(
    request: TrainRequest, data: TrainingSet, earlier: Generator | None
) -> TrainedGenerator:
    """`earlier` is the generator of `init`."""
    if request.output is not None:
        inputs = [*data.files, *(earlier.files if earlier else ())]
        spare_inputs([request.output / name for name in _WRITTEN], inputs)
    inherited = warm_start.inherited_settings(earlier) if earlier else {}

    def recipe_of(given: TrainRequest) -> Recipe:
        # A run that an earlier release began did without the settings that came later.
        unstored = asdict(Recipe()) if given.resume else {}
        return data.recipe(unstored | inherited | given.recipe_settings("method"))

    recipe, device = recipe_of(request), pick_device(request.device)
    task = data.task(recipe)
    trainer = Trainer(task, recipe, request.seed, device)
    metadata = warm_start.with_earlier_codes(task.metadata, earlier) if earlier else task.metadata
    facts = {
        "data": data.name,
        "data_sha256": data.fingerprint(),
        "init_sha256": earlier and earlier.sha256,
    }

    def record_of(given: TrainRequest) -> dict[str, Any]:
        where = {"seed": given.seed, "device": pick_device(given.device).type}
        return recipe_of(given).record() | facts | where

    def settings_of(given: TrainRequest) -> dict[str, Any]:
        return record_of(given) | {"condition": metadata.condition}

    # The whole recipe is stored, so that a run outlives a change of the defaults.
    whole = request.replace(settings=asdict(recipe))
    with (
        resumable(whole, settings_of, CHECKPOINT_VERSION) as folder,
        tuned_for(device, data.is_small(recipe)),
    ):
        run = Run(trainer, folder and folder / "checkpoint.pt")
        if earlier:
            run.start = partial(_start_from, trainer, earlier)
        for _ in run.bursts():
            request.progress(run.step, recipe.steps, f"{device.type}  {run.status()}")
        file = request.output and request.output / GENERATOR_FILE
        exported = _exported(run, replace(metadata, recipe=record_of(request)), file)
        trained = TrainedGenerator(
            **vars(exported),
            history=run.history,
            device=describe(device) + (", in a CUDA graph" if run.captured else ""),
            seconds=run.seconds,
            solved=trainer.tutor.solved_codes if trainer.tutor else None,
        )
        if request.output is not None:
            with atomic_folder(request.output, request.force) as scratch:
                _write(trained, task, scratch)
    return trained


def _start_from(trainer: Trainer, earlier: Generator) -> None:
    warm_start.start_from(trainer.generator, trainer.task.metadata.classes, earlier)
    trainer.averaged.load_state_dict(trainer.generator.state_dict())


def _exported(run: Run, metadata: Metadata, file: Path | None) -> Generator:
    """With its measured quality, and with the training codes that its file may leave out."""
    model = onnx_file.export_generator(run.trainer.averaged, metadata)
    quality = dict(
        run.trainer.task.measure(open_generator(model.SerializeToString(), "The export"))
    )
    onnx_file.set_metadata(model, replace(metadata, quality=quality))
    generator = open_generator(model.SerializeToString(), str(file or "The trained generator"))
    codes: dict[str, Any] = {n: getattr(metadata, n) for n in ("training_codes", "lacks_codes")}
    return replace(generator, metadata=replace(generator.metadata, **codes), path=file)


def _write(trained: TrainedGenerator, task: Task, folder: Path) -> None:
    report = {
        "recipe": trained.metadata.recipe,
        "quality": trained.metadata.quality,
        "device": trained.device,
        "seconds": trained.seconds,
        "history": trained.history,
    }
    figures = (*task.live, "critic loss", "generator loss")
    plotted = [name for name in figures if name in trained.history[-1]]
    save_generator(trained, folder / GENERATOR_FILE)
    (folder / _REPORT).write_text(report_text(report), encoding="utf-8")
    plot_run(trained.history, plotted, task.perfect(), folder / _PLOT)
    if task.picture:
        task.picture(trained, folder / _SAMPLES)
