"""The options that name designs to read, and say how to read them."""

import os
import re
from dataclasses import MISSING
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import MAX_CELL_SIZE, Batch, checked_patterns
from eesgen.errors import BadInput, check_range, choose
from eesgen.files import PathLike
from eesgen.options import (
    Options,
    flag,
    is_number,
    listed,
    option,
    several,
    text,
    whole,
    wrong_type,
)
from eesgen.records.physics import lattice_of
from eesgen.units import METRES

Designs = PathLike | Batch | NDArray[Any]


def one_source(value: Any, name: str) -> Designs:
    if isinstance(value, str | os.PathLike | Batch | np.ndarray):
        return value
    if not isinstance(value, list | tuple):
        raise wrong_type(name, "a path, a Batch, or an array or nested list of pixels", value)
    try:
        return np.array(value)
    except ValueError:
        return checked_patterns(value)


def several_sources(value: Any, name: str) -> tuple[Designs, ...]:
    """A nested list of numbers is one source, as an array is."""
    if isinstance(value, Batch | np.ndarray):
        return (value,)
    values = listed(value)
    is_nested = bool(values) and all(isinstance(each, list | tuple) for each in values)
    return tuple(one_source(each, name) for each in ([values] if is_nested else values))


def _sources(value: Any, name: str) -> Designs | tuple[Designs, ...]:
    """A list of files, batches, codes or whole arrays stays a list; nested numbers are an array."""
    if isinstance(value, list | tuple) and value and all(map(_is_source, value)):
        return value[0] if len(value) == 1 else tuple(value)
    return one_source(value, name)


def _is_source(value: object) -> bool:
    is_array = isinstance(value, np.ndarray) and value.ndim > 1
    return is_array or isinstance(value, str | os.PathLike | Batch)


def _pixels(value: Any, name: str) -> tuple[int, int]:
    sides = re.split("[x×]", value.lower()) if isinstance(value, str) else listed(value)
    if len(sides) not in (1, 2):
        raise wrong_type(name, "one number, or columns by rows like 8x5", value)
    columns, rows = whole(sides[0], name), whole(sides[-1], name)
    for count in (columns, rows):
        check_range("--pixels", count, 1, MAX_CELL_SIZE)
    return columns, rows


def format_pixels(shape: tuple[int, ...]) -> str:
    """(rows, columns) as --pixels takes it."""
    return "x".join(map(str, dict.fromkeys(shape[::-1])))


class Reading(Options):
    """What a file of patterns or a drawing may not say of itself."""

    unit: str | None = option(
        lambda value, name: choose(name, text(value, name), METRES),
        "A drawing's unit, if it states none or a wrong one.",
        metavar="mm|um|mil|in",
    )
    drawing_layer: tuple[str, ...] | None = option(
        several(
            lambda value, name: str(whole(value, name)) if is_number(value) else text(value, name)
        ),
        "The layer of a drawing that is the metal; A+B joins two. Repeat it for each sheet.",
        metavar="NAME",
        repeatable=True,
    )
    invert: bool = option(
        flag,
        "Metal is light in a picture, 0 in a table, or what a drawing leaves bare.",
        default=False,
    )
    metal_colour: str | None = option(
        lambda value, name: text(value, name).strip().lower(),
        "Which of a picture's two colours is metal.",
        metavar="dark|light|COLOUR",
    )
    pixels: tuple[int, int] | None = option(
        _pixels,
        "A cell's grid, x by y, for flattened rows or a picture that doesn't show it.",
        metavar="8|8x5",
    )
    array: str | None = option(
        text, "The variable, dataset or worksheet that holds the patterns.", metavar="NAME"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.invert and self.metal_colour is not None:
            raise BadInput("--metal-colour says which is metal, so leave --invert out.")

    @property
    def shape(self) -> tuple[int, int] | None:
        """`pixels` as (rows, columns)."""
        return self.pixels and (self.pixels[1], self.pixels[0])

    @property
    def given_lattice_m(self) -> tuple[float, float] | None:
        """That of --period, where the command has the option and it is no range."""
        period = getattr(self, "period", None)
        return lattice_of(period) if period and all(map(is_number, listed(period))) else None


class DesignsInput(Reading):
    designs: Designs | tuple[Designs, ...] = option(
        _sources,
        "An eesgen batch, a file of patterns, a drawing, or a folder of them. For a stack, one "
        "for each sheet, from the lit side.",
        default=MISSING,
        metavar="FILE...",
        repeatable=True,
        store=None,
        kw_only=False,
    )
