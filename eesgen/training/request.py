"""What `train` and `compare` are asked, and what `train` gives. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eesgen.cells.space import Codes
from eesgen.errors import BadInput
from eesgen.generator.model import Generator, model_option
from eesgen.options import (
    Seeded,
    Workers,
    flag,
    is_number,
    listed,
    option,
    path,
    several,
    stored_path,
    stored_paths,
    symmetry_option,
    text,
    whole,
)
from eesgen.readers.inputs import Designs, Reading, several_sources
from eesgen.records.physics import Structure, band
from eesgen.resume import Resumable

GENERATOR_FILE = "generator.onnx"

_MODULES_OF_EXTRA = {"train": ("torch", "onnx", "onnxscript"), "experiments": ("torch", "sklearn")}


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _MODULES_OF_EXTRA[extra])):
        raise BadInput(
            f"{purpose} needs PyTorch and the rest of the extra `{extra}`. "
            f'In the eesgen checkout, run: pip install ".[{extra}]"'
        )


def read_settings(value: Any, name: str = "settings") -> dict[str, Any]:
    """From a mapping, or from `["rate=1e-4"]`."""
    if isinstance(value, Mapping):
        return {text(key, "name of a setting"): each for key, each in value.items()}
    settings: dict[str, Any] = {}
    for pair in listed(value):
        key, equals, given = text(pair, name).partition("=")
        if not equals:
            raise BadInput(f"Can't read the setting {pair!r}. Write it like rate=1e-4.")
        if settings.setdefault(key, given) != given:
            raise BadInput(f"The setting {key} is given twice. Keep one.")
    return settings


def data_dir_option() -> Any:
    help = "The folder with MNIST's IDX files, or with the images."
    return option(path, help, metavar="DIR", store=stored_path)


class DataOptions(Workers, Reading):
    size: int | None = option(whole, "Pixels a side. [default: 9, or the data's]")
    symmetry: str | None = symmetry_option("That of the cells. [default: the data's, or square]")
    unconditional: bool = option(
        flag, "Learn all classes together, with no condition.", default=False
    )
    classes: str | None = option(
        lambda value, name: str(whole(value, name)) if is_number(value) else text(value, name),
        "HP and LP, the eight categories, the data's labels, or a target response. [default: 2]",
        metavar="2|8|labels|response",
    )
    data: tuple[Designs, ...] = option(
        several_sources,
        "Your designs, or ring, grid25, grid36, swissroll, sparse25, mnist, stacked-mnist or "
        "images. [default: the standard cells of the size]",
        default=(),
        metavar="FILE|NAME",
        repeatable=True,
        store=stored_paths,
    )
    data_dir: Path | None = data_dir_option()
    corners: str | None = option(
        text, "The corner rule. [default: the data's, or open]", metavar="open|joined"
    )

    @property
    def named_arch(self) -> str | None:
        """The networks that were asked for, which decide what a response generator learns from."""
        return None


class TrainingOptions(Resumable, Seeded, DataOptions):
    arch: str | None = option(
        text,
        "The networks. [default: scan for HP and LP, families for responses, or compact]",
        metavar="scan|compact|families|ff|conv",
    )
    loss: str | None = option(text, "standard, wgan-gp, spectral, hinge or r3gan.")
    prior: str | None = option(text, "Start from manifold codes.", metavar="mmc")
    preset: str | None = option(text, "The published widths, rates and epochs.", metavar="paper")
    steps: int | None = option(whole, "Training steps. [default: the recipe's]")
    settings: Mapping[str, Any] = option(
        read_settings,
        "Any setting of the recipe, such as rate=1e-4.",
        "--set",
        factory=dict,
        metavar="NAME=VALUE",
        repeatable=True,
    )
    device: str = option(
        text, "auto is CUDA if there is one.", default="auto", metavar="auto|cpu|cuda"
    )

    @property
    def named_arch(self) -> str | None:
        named = self.recipe_settings().get("arch", "ff" if self.preset == "paper" else None)
        return named and str(named).lower()

    def recipe_settings(self, *more: str) -> dict[str, Any]:
        """`settings`, under those fields of the recipe that have options of their own."""
        names = ("arch", "loss", "prior", "preset", "steps", *more)
        named = {name: value for name in names if (value := getattr(self, name)) is not None}
        return {**self.settings, **named}


class OwnStack(Structure):
    """Where the cells of a response generator will be used. By default, anywhere."""

    freq: tuple[float, float] | None = option(
        band, "For --classes response: the band that its specs will lie in.", metavar="3-25GHz"
    )

    @property
    def given(self) -> list[str]:
        """The names of those that are given, but for the corner rule, which all cells have."""
        names = OwnStack.declared().keys() - {"corners"}
        return sorted(name for name in names if getattr(self, name) is not None)


class TrainRequest(OwnStack, TrainingOptions):
    WORK = "training"

    method: str | None = option(
        text,
        "gan, minibatch, pacgan, madgan, gdpp, msgan, vargan, pacvargan, mmcgan or likelihood. "
        "[default: vargan, or likelihood for a scan]",
    )
    init: Generator | Path | str | None = option(
        model_option,
        "Start from this generator, or from a shipped one such as ees9-conditional.",
        metavar="FILE.onnx|NAME",
        store=stored_path,
    )


class CompareRequest(TrainingOptions):
    WORK = "comparison"

    method: tuple[str, ...] = option(
        several(text),
        "A method of `train`, with any settings of its own, as in gan:loss=hinge. "
        "[default: all the GANs that fit]",
        default=(),
        repeatable=True,
    )
    seeds: int = option(whole, "Runs of each method.", default=3)
    together: int | None = option(
        whole, "Runs side by side. [default: 12 small ones on a GPU, otherwise 1]", store=None
    )


@dataclass(frozen=True, eq=False)
class TrainedGenerator(Generator):
    """A generator that `sample` and `evaluate` take as `model`, with the story of its run.

    `solved` has the codes of its own draws that a response generator learnt from.
    """

    history: list[dict[str, float]] = field(repr=False)
    device: str
    seconds: float
    solved: Codes | None = field(repr=False)
