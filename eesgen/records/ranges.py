"""What `design` may choose: ranges such as `foam:3-8mm`, and stock such as `FR4:0.8/1.6mm`."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from eesgen.errors import BadInput, check_range
from eesgen.options import listed, option
from eesgen.records.physics import Structure
from eesgen.records.setup import Setup
from eesgen.units import DASH

MAX_STOCK = 16

_SIZE = r"(?:\d+(?:[.,]\d*)?|\.\d+)"
# A lone e begins an exponent.
_UNIT = r"(?!e\b)[^\W\d]*"
_RANGE = re.compile(
    rf"(.*:)?\s*({_SIZE})\s*({_UNIT}?)\s*{DASH}\s*({_SIZE})\s*({_UNIT}(?:/\D+)?)\s*", re.IGNORECASE
)
_STOCK = re.compile(rf"(.*:)\s*((?:{_SIZE}\s*/\s*)+{_SIZE})\s*({_UNIT})\s*")
_OPEN = ("period", "layers", "substrate", "superstrate", "sheet_resistance")


@dataclass(frozen=True)
class Choice:
    """Of one size, in SI units: anything from `least` to `most`, or one of the `stock`."""

    least: float
    most: float
    stock: tuple[float, ...] = ()

    @classmethod
    def fixed(cls, size: float) -> Self:
        return cls(size, size)

    @property
    def is_range(self) -> bool:
        return self.least < self.most and not self.stock

    def at(self, share: float) -> float:
        """From 0 up to 1, in even ratios or through the stock."""
        if self.stock:
            return self.stock[math.floor(share * len(self.stock))]
        return (
            float(self.least * (self.most / self.least) ** share) if self.is_range else self.least
        )


@dataclass(frozen=True)
class Choices:
    """Of the period, unless it is left open; each layer's thickness; each sheet's resistance."""

    period_m: Choice | None
    thicknesses_m: tuple[Choice, ...]
    resistances_ohm: tuple[Choice, ...]

    @property
    def are_open(self) -> bool:
        """Whether any size of the stack is."""
        return any(each.least < each.most for each in self.thicknesses_m + self.resistances_ohm)


class Open(tuple[Any, ...]):
    """The values of an option as they were typed, of which some hold a range or a stock."""

    @property
    def typed(self) -> Any:
        return list(self) if len(self) > 1 else self[0]

    def taking(self, end: int, stock: int) -> Any:
        """With that end of each range, and that item of each stock or else its last."""
        return Open(_taking(value, end, stock) for value in self).typed


def _taking(value: Any, end: int, stock: int) -> Any:
    if isinstance(value, str) and (found := _RANGE.fullmatch(value)):
        before, least, its_unit, most, unit = found.groups("")
        return before + (least + (its_unit or unit), most + unit)[end]
    if isinstance(value, str) and (found := _STOCK.fullmatch(value)):
        sizes = found[2].split("/")
        check_range(f"The number of sizes in '{value}'", len(sizes), 1, MAX_STOCK)
        return f"{found[1]}{sizes[min(stock, len(sizes) - 1)].strip()}{found[3]}"
    return value


def _or_open(name: str, more_help: str) -> Any:
    """`Structure`'s option, which also takes ranges."""
    plain = Structure.declared()[name]

    def read(value: Any, title: str) -> Any:
        is_text = isinstance(value, str | list | tuple)
        if not is_text or all(_taking(each, 0, 0) is each for each in listed(value)):
            return plain.read(value, title)
        given = Open(listed(value))
        if not all(isinstance(each, str) for each in given):
            raise BadInput(f"Beside a range, give all the {title} as text, like 'FR4:1.6mm'.")
        for end, stock in ((0, 0), *((1, number) for number in range(MAX_STOCK))):
            plain.read(given.taking(end, stock), title)
        return given

    def store(value: Any) -> Any:
        assert plain.store
        return value.typed if isinstance(value, Open) else plain.store(value)

    help = f"{plain.help} {more_help}"
    return option(
        read, help, *plain.flags, metavar=plain.metavar, repeatable=plain.repeatable, store=store
    )


class OpenStructure(Structure):
    """A structure of which some sizes may be left to the search. `closed` has none such."""

    period: Any = _or_open("period", "Or a range, like 8-14mm. [default: the search's choice]")
    layers: Any = _or_open("layers", "Ranges, like foam:3-8mm and sheet:20-300ohm, are searched.")
    substrate: Any = _or_open("substrate", "A range, or a stock like FR4:0.8/1.6mm, is searched.")
    superstrate: Any = _or_open("superstrate", "")
    sheet_resistance: Any = _or_open("sheet_resistance", "Or a range.")

    def closed(self, end: int = 0, stock: int = 0) -> Self:
        """At the low end of each range, and the first of each stock, unless told otherwise."""
        given = {name: getattr(self, name) for name in _OPEN}
        taken = {name: v.taking(end, stock) for name, v in given.items() if isinstance(v, Open)}
        return self.replace(**taken) if taken else self

    def choices(self) -> Choices:
        least, most = (self.closed(end).applied_to(Setup()) for end in (0, 1))
        stocks = [self.closed(0, number).applied_to(Setup()) for number in range(MAX_STOCK)]
        if any(least.stack.sized(*each.stack.sizes) != each.stack for each in (most, *stocks)):
            raise BadInput(
                "Only the period, a dielectric's thickness and a sheet's resistance can be a "
                "range. Give one value for a film and for a metal's thickness."
            )

        def of(what: str, sizes: Callable[[Setup], Sequence[float]]) -> tuple[Choice, ...]:
            each = zip(sizes(least), sizes(most), *map(sizes, stocks), strict=True)
            return tuple(_choice(what, low, high, sorted({*stock})) for low, high, *stock in each)

        return Choices(
            of("period", lambda setup: [setup.period_m])[0] if least.period_m else None,
            of("thickness", lambda setup: setup.stack.sizes[0]),
            of("resistance", lambda setup: setup.stack.sizes[1]),
        )


def _choice(what: str, least: float, most: float, stock: list[float]) -> Choice:
    if least > most:
        raise BadInput(f"A range of {what} is reversed. Put the smaller first, like 3-8mm.")
    if not least and most:
        raise BadInput("A range of resistance begins above zero, like sheet:20-300ohm.")
    return Choice(stock[0], stock[-1], tuple(stock)) if len(stock) > 1 else Choice(least, most)
