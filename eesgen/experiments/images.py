"""Image data: MNIST from its IDX files, stacked MNIST, and a folder of pictures."""

import gzip
import math
import struct
import zlib
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from eesgen.errors import BadInput, check_range
from eesgen.evaluation.divergence import kl_divergence
from eesgen.experiments.classifier import Classifier, inception_score
from eesgen.experiments.dataset import Dataset

MAX_BYTES = 1 << 31
_STACKS, _STACK_DEPTH = 100_000, 3
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")


def score_images(
    samples: Tensor, classifier: Classifier, depth: int, shares: NDArray[np.float64]
) -> dict[str, float]:
    """A sample is `depth` images stacked as channels, and its mode is their classes together."""
    probabilities = classifier.probabilities(samples.unflatten(1, (depth, -1)).flatten(0, 1))
    classes = probabilities.argmax(1).view(-1, depth).numpy()
    modes = np.ravel_multi_index(tuple(classes.T), (probabilities.shape[1],) * depth)
    counts = np.bincount(modes, minlength=len(shares))
    return {
        "modes": int(np.count_nonzero(counts)),
        "KL": kl_divergence(counts, shares),
        "inception score": inception_score(probabilities),
        "classifier accuracy": classifier.accuracy,
    }


def mnist(folder: Path) -> Dataset:
    images = _read_idx(folder, "images", 3)[:, None]
    labels = _read_idx(folder, "labels", 1).astype(np.intp)
    if len(images) != len(labels) or images.shape[-1] != images.shape[-2] or len(labels) < 10:
        raise BadInput(f"The images and labels in {folder} don't match. Use MNIST's own files.")
    return _classed(images, labels, tuple(map(str, range(labels.max() + 1))))


def stacked_mnist(folder: Path) -> Dataset:
    """Three random digits as the three channels. KL is against even modes, as in the papers."""
    digits = mnist(folder)
    count = len(digits.names)
    stacks = min(_STACKS, 2 * len(digits.rows))
    chosen = np.random.default_rng(0).integers(len(digits.rows), size=(stacks, _STACK_DEPTH))
    labels = np.ravel_multi_index(tuple(digits.labels[chosen].T), (count,) * _STACK_DEPTH)
    modes = count**_STACK_DEPTH
    score = partial(
        score_images,
        classifier=Classifier(digits.rows, digits.labels),
        depth=_STACK_DEPTH,
        shares=np.full(modes, 1 / modes),
    )
    return Dataset(digits.rows[chosen, 0], labels, tuple(f"{m:03}" for m in range(modes)), score)


def picture_folder(folder: Path, side: int) -> Dataset:
    """Each picture cropped to a square and scaled; the folder that holds it names its class."""
    check_range("--size", side, 8, 128)
    paths = sorted(
        path
        for path in folder.rglob("[!.]*")
        if path.suffix.lower() in _PICTURE_SUFFIXES and path.is_file()
    )
    check_range(f"The number of pictures in {folder}", len(paths), 10, MAX_BYTES // (3 * side**2))
    images = np.stack([_read_picture(path, side) for path in paths]).transpose(0, 3, 1, 2)
    names, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
    return _classed(np.ascontiguousarray(images), labels, tuple(names.tolist()))


def _classed(
    images: NDArray[np.uint8], labels: NDArray[np.intp], names: tuple[str, ...]
) -> Dataset:
    if len(names) == 1:
        spread = float(images.std(0).mean()) / 127.5 + 1e-9
        return Dataset(images, labels, names, lambda x: {"spread": float(x.std(0).mean()) / spread})
    shares = np.bincount(labels) / len(labels)
    score = partial(score_images, classifier=Classifier(images, labels), depth=1, shares=shares)
    return Dataset(images, labels, names, score)


def _read_picture(path: Path, side: int) -> NDArray[np.uint8]:
    try:
        with Image.open(path, formats=["PNG", "JPEG", "BMP", "WEBP"]) as picture:
            upright = ImageOps.exif_transpose(picture).convert("RGB")
            return np.asarray(ImageOps.fit(upright, (side, side)))
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise BadInput(f"{path} is damaged, too large, or no picture. Move it away.") from None


def _read_idx(folder: Path, content: str, dimensions: int) -> NDArray[np.uint8]:
    """Two zero bytes, 8 for unsigned bytes, the number of axes, their big-endian lengths, data."""
    name = f"train-{content}?idx{dimensions}-ubyte"
    path = next((path for path in sorted(folder.glob(f"{name}*")) if path.is_file()), None)
    if path is None:
        raise BadInput(f"{folder} has no {name.replace('?', '-')}(.gz). Name MNIST's folder.")
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            magic, *shape = struct.unpack(f">{dimensions + 1}I", file.read(4 * dimensions + 4))
            if magic != 0x800 + dimensions or math.prod(shape) > MAX_BYTES:
                raise ValueError
            return np.frombuffer(file.read(math.prod(shape) + 1), np.uint8).reshape(shape).copy()
    except (OSError, EOFError, ValueError, struct.error, zlib.error):
        raise BadInput(f"{path} is damaged, or is no IDX file. Use a whole copy.") from None
