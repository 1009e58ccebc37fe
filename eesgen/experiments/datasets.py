"""The papers' data sets by name."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from eesgen.errors import BadInput, choose
from eesgen.experiments import images, points
from eesgen.experiments.dataset import Dataset
from eesgen.files import PathLike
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


def experiment_set(
    name: str, folder: PathLike | None, size: int | None, conditional: bool
) -> TrainingSet:
    dataset = load_dataset(name, folder, size)
    arrays = (dataset.rows, dataset.labels)
    return TrainingSet(
        name,
        dataset.output,
        arrays,
        lambda recipe: dataset.task(conditional),
        _DEFAULTS.get(name, {}),
    )
