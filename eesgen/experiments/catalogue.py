"""The papers' data sets by name."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from eesgen.errors import BadInput, choose
from eesgen.experiments import images, points
from eesgen.experiments.dataset import Dataset
from eesgen.files import PathLike
from eesgen.training.cell_sets import cell_training_set
from eesgen.training.request import DataOptions, OwnStack
from eesgen.training.task import TrainingSet

_USUAL_SIDE = 32

POINT_SETS: Mapping[str, Callable[[], Dataset]] = {
    "ring": points.ring,
    "grid25": partial(points.grid, 5),
    "grid36": partial(points.grid, 6),
    "swissroll": points.swiss_roll,
    "sparse25": points.sparse_grid,
}
_IMAGE_SETS: Mapping[str, Callable[[Path, int], Dataset]] = {
    "mnist": lambda folder, side: images.mnist(folder),
    "stacked-mnist": lambda folder, side: images.stacked_mnist(folder),
    "images": images.picture_folder,
}
# The ring's modes are 76σ apart: a critic that sees fine structure gives no slope between them.
_DEFAULTS = {"ring": {"wavenumber": 0.0, "varnet_weight": 0.005}}
DATASETS = (*POINT_SETS, *_IMAGE_SETS)


def load_dataset(name: str, folder: PathLike | None, size: int | None) -> Dataset:
    name = choose("data set", name, DATASETS)
    if name in POINT_SETS:
        dataset = POINT_SETS[name]()
    elif folder is None or not Path(folder).is_dir():
        raise BadInput(f"The data set {name} needs --data-dir, naming the folder with its files.")
    else:
        dataset = _IMAGE_SETS[name](Path(folder), _USUAL_SIDE if size is None else size)
    if size not in (None, dataset.rows.shape[-1]):
        raise BadInput(f"The data set {name} has a fixed size. Leave out --size.")
    return dataset


def training_set(request: DataOptions) -> TrainingSet:
    """One of the papers' data sets if `--data` names it, and else cells."""
    named = [source for source in request.data if isinstance(source, str) and source in DATASETS]
    if not named:
        return cell_training_set(request)
    name = named[0]
    has_stack = isinstance(request, OwnStack) and request.given
    of_cells = request.corners or request.symmetry or has_stack
    if len(request.data) > 1 or of_cells or request.classes not in (None, "labels"):
        raise BadInput(
            f"--data {name} takes no other data, stack, corners, symmetry or classes but labels."
        )
    conditional = request.classes == "labels" and not request.unconditional
    dataset = load_dataset(name, request.data_dir, request.size)
    return TrainingSet(
        name,
        dataset.output,
        (dataset.rows, dataset.labels),
        lambda recipe: dataset.task(conditional),
        _DEFAULTS.get(name, {}),
    )
