"""Training sets of cells: what each kind of `--classes` learns."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.parts import UNLABELLED
from eesgen.cells.classes import CLASS_NAMES, classify_codes
from eesgen.cells.names import design_names
from eesgen.cells.space import ODD_SIZES, CellSpace, Codes
from eesgen.errors import BadInput, choose
from eesgen.evaluation.likeness import Likeness
from eesgen.evaluation.protocols import cell_protocol, rule_classes
from eesgen.generator.metadata import Metadata
from eesgen.record import to_json
from eesgen.records.categories import CATEGORY_NAMES, categorise
from eesgen.surrogate.drawing import GAMMA_CONDITION, LIMITS_CONDITION
from eesgen.training.cell_data import TrainingCells, codes_of, read_cells
from eesgen.training.cell_task import cell_task, with_output
from eesgen.training.curve_task import curve_task
from eesgen.training.random_targets import Scope
from eesgen.training.recipe import Recipe
from eesgen.training.request import DataOptions, OwnStack
from eesgen.training.response_task import response_task
from eesgen.training.solved_cells import reference_curves, simulated_gammas
from eesgen.training.solved_guide import SolvedGuide
from eesgen.training.spanning import SpanningGuide
from eesgen.training.task import Task, TrainingSet
from eesgen.training.tutor import Course

# Past some hundred passes over a small set, a generator only learns it by heart.
_ROWS_PER_STEP, _FEWEST_STEPS = 2.5, 500

_LIVE_FOR_OWN_DESIGNS = (
    "accuracy",
    "nearest has the label",
    "bits from nearest design",
    "repeats training",
)
_SMALL_RULE_SETS = {"guide_weight": 2.0, "sharpness": 2.0, "critic_rate": 4e-3}
# Where the guide knows right answers it leads, and does best with a higher rate and more momentum.
_GUIDED = {"rate": 3e-3, "beta1": 0.9, "guide_weight": 2.0, "mean_weight": 0.0}
_WHOLE_SPACE_CATEGORIES = _GUIDED | {
    "generator_widths": (64, 64),
    "critic_widths": (64, 64),
    "codebook_bits": 12,
    "beta2": 0.999,
    "guide_margin": 0.2,
}
_SAMPLED_CATEGORIES = {
    "steps": 10_000,
    "guide_weight": 2.0,
    "mean_weight": 0.0,
    "wrong_label_weight": 0.5,
}
_TABLED_CATEGORIES = {
    "steps": 6000,
    "critic_widths": (64, 64),
    "critic_rate": 3e-3,
    "beta1": 0.9,
    "guide_weight": 20.0,
    "varnet_weight": 3.0,
    "mean_weight": 0.0,
    "solved_rounds": 12,
}
_CURVES = _GUIDED | {
    "steps": 16_000,
    "generator_widths": (256, 256, 256),
    "critic_widths": (64, 64),
    "guide_margin": 0.8,
}


def cell_training_set(request: DataOptions) -> TrainingSet:
    cells = read_cells(request)
    batches, space = cells.batches, cells.space
    classes = choose("--classes", request.classes or "2", CLASS_SETS)
    if classes != "2" and request.unconditional:
        raise BadInput(f"--classes {classes} is conditional. Leave out --unconditional.")
    own = request if isinstance(request, OwnStack) else OwnStack()
    if classes == "response" and not batches and request.named_arch in (None, "families"):
        return _by_target(space, Course(Scope.of(own), request))
    if classes == "response" and request.named_arch == "families":
        raise BadInput(
            "A network of families learns from its own cells, and takes no --data. Give the stack "
            "with --substrate and --freq, or leave out --arch and --init."
        )
    if own.given:
        raise BadInput(
            f"--{own.given[0].replace('_', '-')} is for --classes response with no --data, "
            "where the generator solves cells of its own. Leave one of them out."
        )
    if classes in ("8", "response") and not space.is_octant:
        raise BadInput(
            f"--classes {classes} needs cells with square symmetry, of an odd size up to 19."
        )
    found = CLASS_SETS[classes](cells)
    return replace(found, files=tuple(path for batch in batches for path in batch.provenance.paths))


def _by_rule(cells: TrainingCells) -> TrainingSet:
    codes = cells.codes()
    classes = classify_codes(codes, cells.space)
    if cells.conditional and classes.min() == classes.max():
        raise BadInput(f"--data holds only {CLASS_NAMES[classes[0]]} cells. Add --unconditional.")
    defaults: dict[str, Any] = (
        _SMALL_RULE_SETS if cells.conditional and cells.space.can_be_listed else {}
    )
    names = rule_classes(cells.space)
    if cells.conditional:
        present = np.unique(classes)
        names = tuple(names[one] for one in present)
        classes = present.searchsorted(classes).astype(np.uint8)
    if cells.conditional and not cells.batches and cells.space.symmetry != "none":
        defaults = {**defaults, "arch": "scan"}
    return _classed_set(cells, codes, classes, names, "rule", defaults)


def _by_label(cells: TrainingCells) -> TrainingSet:
    label_of: dict[int, str] = {}
    spellings: dict[str, str] = {}
    for batch in cells.batches:
        if batch.asked_labels and not batch.labels:
            raise BadInput(
                f"The labels of {batch.path or 'a batch'} are only what a generator was asked for. "
                "Add the true ones with `eesgen attach --labels`."
            )
        texts = batch.labels.texts() if batch.labels else [""] * len(batch)
        for code, text in zip(
            cells.space.numbers(codes_of(batch, cells.space)), texts, strict=True
        ):
            # As in `attach`, labels that differ only in case are one.
            label = spellings.setdefault(text.casefold(), text)
            if label and label_of.setdefault(code, label) != label:
                (name,) = design_names(cells.space.decode(cells.space.of_numbers([code])))
                raise BadInput(
                    f"{name} is labelled both {label_of[code]!r} and {label!r}. "
                    "Attach one of them to both batches."
                )
    codes = cells.space.of_numbers(sorted(label_of))
    names, classes = np.unique([label_of[code] for code in sorted(label_of)], return_inverse=True)
    if not 2 <= len(names) <= UNLABELLED:
        raise BadInput(
            f"--classes labels needs --data with 2 to {UNLABELLED} labels, and this has "
            f"{len(names)}. Add them with `eesgen attach FILE --labels FILE.csv`."
        )
    defaults = {"wrong_label_weight": 0.5}
    return _classed_set(cells, codes, classes, tuple(names.tolist()), "labels", defaults)


def _by_category(cells: TrainingCells) -> TrainingSet:
    curves = reference_curves(cells.batches, cells.space, cells.where)
    present, classes = np.unique(categorise(curves), return_inverse=True)
    names = tuple(CATEGORY_NAMES[index] for index in present)
    if len(names) < 2:
        raise BadInput(f"--data holds only {names[0]} cells. Use --classes 2 --unconditional.")
    whole_space = len(curves) == cells.space.count
    defaults = _WHOLE_SPACE_CATEGORIES if whole_space else _SAMPLED_CATEGORIES
    if not whole_space and not cells.batches:
        defaults = _TABLED_CATEGORIES
    found = _classed_set(cells, curves.codes, classes, names, "categories", defaults)

    def task(recipe: Recipe) -> Task:
        if not recipe.solved_rounds:
            return found.task(recipe)
        guide = partial(SolvedGuide, curves=curves, where=cells.where)
        return replace(found.task(recipe), guides=(guide, SpanningGuide))

    return replace(found, task=task)


def _by_target(space: CellSpace, course: Course) -> TrainingSet:
    if space.symmetry == "none" or space.size not in ODD_SIZES:
        raise BadInput(
            "--classes response needs an odd --size, and --symmetry square or mirrors, as the "
            "cells of `design` have."
        )
    metadata = Metadata(
        space.size,
        "octant",
        "response",
        corners=space.corners,
        response=to_json(LIMITS_CONDITION),
        symmetry=space.symmetry,
    )

    def task(recipe: Recipe) -> Task:
        return response_task(course, with_output(metadata, recipe), recipe)

    identity = np.array([repr(space), repr(course.scope)])
    return TrainingSet(f"ees{space.size}", "targets", (identity,), task, {"arch": "families"})


def _by_response(cells: TrainingCells) -> TrainingSet:
    codes, gammas = simulated_gammas(cells.batches, cells.space)
    metadata = _metadata(cells, codes, condition="response", response=to_json(GAMMA_CONDITION))

    def task(recipe: Recipe) -> Task:
        return curve_task(codes, gammas, with_output(metadata, recipe), recipe)

    return _training_set(cells, (codes, gammas), task, _CURVES)


CLASS_SETS: Mapping[str, Callable[[TrainingCells], TrainingSet]] = {
    "2": _by_rule,
    "8": _by_category,
    "labels": _by_label,
    "response": _by_response,
}


def _classed_set(
    cells: TrainingCells,
    codes: Codes,
    classes: NDArray[Any],
    names: tuple[str, ...],
    scheme: str,
    defaults: Mapping[str, Any],
) -> TrainingSet:
    metadata = _metadata(
        cells,
        codes,
        condition="classes" if cells.conditional else "none",
        classes=names if cells.conditional else (),
        scheme=scheme,
        class_shares=tuple(np.bincount(classes, minlength=len(names)) / len(classes)),
    )

    def task(recipe: Recipe) -> Task:
        described = with_output(metadata, recipe)
        protocol = cell_protocol(described, cells.where)
        found = cell_task(codes, classes, described, recipe, protocol.measure)
        if not described.private:
            return replace(found, perfect=protocol.perfect)
        # Coverage is of the whole space, and rightly falls as a generator narrows to the designs.
        likeness = Likeness(described, codes, classes)
        return replace(
            found,
            measure=lambda source: protocol.measure(source) | likeness.measure(source),
            live=_LIVE_FOR_OWN_DESIGNS,
        )

    return _training_set(cells, (codes, classes, np.array(names)), task, defaults)


def _metadata(cells: TrainingCells, codes: Codes, **condition: Any) -> Metadata:
    listed = None if len(np.unique(codes)) == cells.space.count else codes
    private = bool(cells.batches) and listed is not None
    rows, columns = cells.space.shape
    return Metadata(
        size=columns,
        rows=None if rows == columns else rows,
        output="octant",
        symmetry=cells.space.symmetry,
        corners=cells.space.corners,
        training_codes=listed,
        private=private,
        **condition,
    )


def _training_set(
    cells: TrainingCells,
    arrays: tuple[NDArray[Any], ...],
    task: Callable[[Recipe], Task],
    defaults: Mapping[str, Any],
) -> TrainingSet:
    kind = "small cells" if cells.space.can_be_listed else "large cells"
    name = "own" if cells.batches else f"ees{cells.space.size}"
    found = TrainingSet(name, kind, arrays, task, defaults)
    if not cells.batches:
        return found
    enough = max(_FEWEST_STEPS, round(len(arrays[0]) / _ROWS_PER_STEP))
    steps = min(found.recipe({}).steps, enough)
    # At its usual rate, a scan learns a small set by heart within those steps.
    return replace(
        found, defaults={**defaults, "steps": steps, "scan": {"steps": steps, "rate": 1.5e-3}}
    )
