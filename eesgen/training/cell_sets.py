"""Training sets of cells: what `--data`, `--size` and `--classes` ask for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Batch
from eesgen.batches.parts import UNLABELLED
from eesgen.cells.classes import CLASS_NAMES, classify_codes
from eesgen.cells.names import design_names
from eesgen.cells.space import LARGEST_CODED, ODD_SIZES, SYMMETRIES, CellSpace, Codes
from eesgen.errors import BadInput, check_range, choose
from eesgen.evaluation.likeness import Likeness
from eesgen.evaluation.protocols import cell_protocol, rule_classes
from eesgen.generator.metadata import Metadata
from eesgen.options import Workers
from eesgen.readers.sources import load_each
from eesgen.record import to_json
from eesgen.records.categories import CATEGORY_NAMES, categorise
from eesgen.surrogate.targets import RESPONSE_CONDITION
from eesgen.training.cell_task import cell_task, with_output
from eesgen.training.recipe import Recipe
from eesgen.training.request import DataOptions
from eesgen.training.response_task import response_task
from eesgen.training.solved_cells import reference_curves, simulated_gammas
from eesgen.training.solved_guide import SolvedGuide
from eesgen.training.spanning import SpanningGuide
from eesgen.training.standard_cells import standard_codes
from eesgen.training.task import Task, TrainingSet

MAX_ROWS = 10_000_000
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
_RESPONSES = _GUIDED | {
    "steps": 16_000,
    "generator_widths": (256, 256, 256),
    "critic_widths": (64, 64),
    "guide_margin": 0.8,
}


@dataclass(frozen=True)
class TrainingCells:
    """The user's batches, each with codes; none means the standard set of that size."""

    batches: Sequence[Batch]
    space: CellSpace
    conditional: bool
    where: Workers

    def codes(self) -> Codes:
        if not self.batches:
            return standard_codes(self.space)
        return np.unique(np.concatenate([_codes(batch, self.space) for batch in self.batches]))


def cell_training_set(request: DataOptions) -> TrainingSet:
    batches = [batch for batch in load_each(request.data, request) if len(batch)]
    if request.data and not batches:
        raise BadInput("--data holds no designs.")
    shape = _shape_of(batches, request.size)
    if sum(map(len, batches)) > MAX_ROWS:
        raise BadInput(f"--data is past the limit of {MAX_ROWS:,} designs. Give fewer.")
    rules = {batch.corners for batch in batches} or {"open"}
    if request.corners is None and len(rules) > 1:
        raise BadInput("--data mixes open and joined corners. Choose one with --corners.")
    space = _space_of(batches, shape, request.symmetry, request.corners or rules.pop())
    classes = choose("--classes", request.classes or "2", CLASS_SETS)
    if classes != "2" and request.unconditional:
        raise BadInput(f"--classes {classes} is conditional. Leave out --unconditional.")
    if classes in ("8", "response") and not space.is_octant:
        raise BadInput(
            f"--classes {classes} needs cells with square symmetry, of an odd size up to 19."
        )
    found = CLASS_SETS[classes](TrainingCells(batches, space, not request.unconditional, request))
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
        for code, text in zip(cells.space.numbers(_codes(batch, cells.space)), texts, strict=True):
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


def _by_response(cells: TrainingCells) -> TrainingSet:
    codes, gammas = simulated_gammas(cells.batches, cells.space)
    metadata = _metadata(cells, codes, condition="response", response=to_json(RESPONSE_CONDITION))

    def task(recipe: Recipe) -> Task:
        return response_task(codes, gammas, with_output(metadata, recipe), recipe)

    return _training_set(cells, (codes, gammas), task, _RESPONSES)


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


def _shape_of(batches: Sequence[Batch], size: int | None) -> tuple[int, int]:
    """The rows and columns of all the cells."""
    if not batches:
        size = 9 if size is None else size
        check_range("Without --data, --size", size, ODD_SIZES[0], ODD_SIZES[-1])
    shapes = set() if size is None else {(size, size)}
    for batch in batches:
        rows, columns = batch.cells.patterns.shape[-2:]
        if batch.sheets > 1 or batch.cells.grids or max(rows, columns) > LARGEST_CODED:
            raise BadInput(
                f"A generator can't learn the {batch.kind} designs of {batch.path or '--data'}. "
                f"It takes one sheet of equal pixels, up to {LARGEST_CODED} each way."
            )
        shapes.add((rows, columns))
    if len(shapes) > 1:
        grids = " and ".join(CellSpace(shape, "none").grid for shape in sorted(shapes))
        raise BadInput(f"A generator makes one size, but this asks for {grids}. Use one size.")
    return shapes.pop()


def _space_of(
    batches: Sequence[Batch], shape: tuple[int, int], symmetry: str | None, corners: str
) -> CellSpace:
    """Of the symmetry asked for, or else the highest that all the cells have."""
    possible = [name for name in SYMMETRIES if name != "square" or shape[0] == shape[1]]
    for name in [symmetry] if symmetry else possible:
        space = CellSpace(shape, name, corners=corners)
        if space.is_octant and all(batch.cells.codes is not None for batch in batches):
            return space
        chunks = (chunk for batch in batches for chunk in batch.only_cells().chunks())
        if all(space.encode(chunk.patterns)[1].all() for chunk in chunks):
            return space
    raise BadInput(f"Not all the cells of --data have the symmetry {symmetry}. Choose a lower one.")


def _codes(batch: Batch, space: CellSpace) -> Codes:
    if space.is_octant and batch.cells.codes is not None:
        return batch.codes
    return np.concatenate([space.encode(part.patterns)[0] for part in batch.only_cells().chunks()])
