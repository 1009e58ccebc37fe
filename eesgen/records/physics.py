"""The physical options, and how each changes a setup. One that isn't given leaves it as it is."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from eesgen.errors import BadInput, check_range, choose
from eesgen.options import (
    Options,
    flag,
    instance,
    is_number,
    length,
    listed,
    number,
    option,
    several,
    signed_length,
    text,
    whole,
    wrong_type,
)
from eesgen.record import Record, from_json, to_json
from eesgen.records.process import PROCESSES
from eesgen.records.setup import MAX_FREQUENCIES, MAX_INCIDENCES, Setup
from eesgen.records.stack import PEC, Incidence, Layer, Metal, Sheet, Stack, StoredItems
from eesgen.units import parse_band

DEFAULT_POINTS = 197

_ANGLE = r"\s*([+-]?[\d.]+)\s*(?:°|deg)?\s*"
_ANGLE_SWEEP = re.compile(rf"{_ANGLE}(?:(?:-|\N{{EN DASH}}|to){_ANGLE}(?::{_ANGLE})?)?")
_ANGLE_PAIR = re.compile(r"\s*(\d+),([1-9])\s*(?:°|deg)?\s*")


def record(kind: type[Record], example: str) -> Any:
    """The reader of a record that may come as itself, as its text, or as stored."""

    def read(value: Any, name: str) -> Record:
        if isinstance(value, str) and hasattr(kind, "parse"):
            return kind.parse(value)  # type: ignore[no-any-return]
        if isinstance(value, Mapping):
            return from_json(value, kind, name)
        if not isinstance(value, kind):
            raise wrong_type(name, example, value)
        return value

    return read


def _layers(value: Any, name: str) -> tuple[Layer, ...]:
    read = record(Layer, 'a Layer, or text like "RO4003C:0.203mm"')
    return tuple(read(each, name) for each in listed(value) if str(each).casefold() != "none")


def _stack(value: Any, name: str) -> Any:
    return Stack.from_dict(value) if isinstance(value, Mapping) else instance(Stack)(value, name)


def _items(value: Any, name: str) -> Any:
    return _stack(value, name) if isinstance(value, Stack | Mapping) else Stack.parse(listed(value))


def period(value: Any, name: str) -> float | tuple[float, float]:
    """Metres; a pair, x by y, only for a rectangular lattice, as from `10x12mm`."""
    sides = re.split(r"\s*[x×]\s*", value, flags=re.IGNORECASE) if isinstance(value, str) else None
    if sides and len(sides) == 2 and re.fullmatch(r"\s*[\d.,e+-]+", sides[0]):
        sides[0] += re.sub(r"^[\d.,e+-]*", "", sides[1])
    sides = sides or listed(value)
    if not 0 < len(sides) <= 2 or not all(map(str, sides)):
        raise wrong_type(name, 'metres, a pair of them, or text like "4.5mm" or "10x12mm"', value)
    x_m, y_m = length(sides[0], name), length(sides[-1], name)
    return x_m if x_m == y_m else (x_m, y_m)


def lattice_of(given: float | tuple[float, float]) -> tuple[float, float]:
    """A `period` as the periods along x and y."""
    return given if isinstance(given, tuple) else (given, given)


def angles(value: Any, name: str) -> tuple[float, ...]:
    """Degrees, from numbers or from text like `30`, `0,45` or `0-60:5`."""
    found: list[float] = []
    for given in listed(value):
        _refuse_decimal_comma(str(given), name)
        parts = given.split(",") if isinstance(given, str) else ()
        found += [a for part in parts for a in _swept(part, name)] or [number(given, name)]
    if not found:
        raise BadInput(f"The sweep of {name} is empty. Give an angle, or a sweep like 0-60:5.")
    return tuple(dict.fromkeys(found))


def _refuse_decimal_comma(given: str, name: str) -> None:
    """`5,20` is a list, but `22,5` may well be one angle."""
    if (pair := _ANGLE_PAIR.fullmatch(given)) and float(pair[1]) > float(pair[2]):
        first, digit = pair.groups()
        raise BadInput(
            f"The {name} '{given}' may be one angle or two. "
            f"Write {first}.{digit}, or {first}.0,{digit}."
        )


def _swept(part: str, name: str) -> list[float]:
    match = _ANGLE_SWEEP.fullmatch(part)
    if match is None or (match[2] and not match[3]):
        raise BadInput(
            f"Can't read {part!r} as {name}. Write degrees like 30, 0,45 or, with a step, 0-60:5."
        )
    if not match[2]:
        return [number(match[1], name)]
    first, last, step = (number(group, name) for group in match.groups())
    if first > last or step <= 0:
        raise BadInput(f"The sweep {part!r} of {name} is empty. Let it rise, like 0-60:5.")
    check_range(f"The number of angles in {part!r}", (last - first) // step + 1, 1, MAX_INCIDENCES)
    # The end always belongs to the sweep.
    return [*np.arange(first, last - 1e-9, step).round(9).tolist(), last]


def band(value: Any, name: str) -> tuple[float, float]:
    """(lowest, highest) in hertz, from text, one number or a pair."""
    if isinstance(value, str):
        return parse_band(value, name)
    edges = listed(value)
    if not 0 < len(edges) <= 2 or not all(map(is_number, edges)) or not 0 < edges[0] <= edges[-1]:
        raise wrong_type(name, 'hertz, a rising pair of them, or text like "1-50GHz"', value)
    return number(edges[0], name), number(edges[-1], name)


class Structure(Options):
    """What is built: the stack, its metal, the lattice and the corner rule."""

    period: float | tuple[float, float] | None = option(
        period, "The side of a cell, or x by y, in mm, um, mil or in.", metavar="4.5mm|10x12mm"
    )
    layers: Stack | None = option(
        _items,
        "Repeat it for the whole stack, from the lit side: sheet, sheet:copper:35um, sheet:50ohm, "
        "film:377ohm, a dielectric like RO4003C:0.203mm, and last ground.",
        "--layer",
        metavar="ITEM",
        repeatable=True,
        store=lambda stack: to_json(StoredItems.of(stack)),
    )
    substrate: tuple[Layer, ...] | None = option(
        _layers,
        "A layer behind the metal: MATERIAL:THICKNESS or EPS[,TAN_DELTA]:THICKNESS, like "
        "RO4003C:0.203mm. Repeat it from the metal outwards; `none` drops the stored layers.",
        metavar="SPEC",
        repeatable=True,
    )
    superstrate: tuple[Layer, ...] | None = option(
        _layers,
        "A layer on the lit side, written like --substrate.",
        metavar="SPEC",
        repeatable=True,
    )
    ground: bool | None = option(flag, "A ground plane behind the substrate.")
    metal: Metal | None = option(
        record(Metal, 'a Metal, or text like "copper:18um"'),
        "copper, aluminium, silver, gold or S/m, with the thickness; or pec. "
        "[default: as stored, or the process's]",
        metavar="copper:18um",
    )
    sheet_resistance: float | None = option(
        number, "The pattern's ohms per square, in place of a metal.", metavar="OHMS"
    )
    etch: float | None = option(
        signed_length,
        "How far each edge of the metal moves back; negative grows it.",
        metavar="15um",
    )
    process: str | None = option(
        lambda value, name: choose(name, text(value, name), PROCESSES),
        "How it is made, which sets the default metal, smallest feature and tolerances.",
        metavar="|".join(PROCESSES),
    )
    corners: str | None = option(
        text, "Cut or fill corner contacts. [default: as stored, or open]", metavar="open|joined"
    )
    stack: Stack | None = option(_stack, store=Stack.to_dict)

    @property
    def names_layers(self) -> bool:
        """Whether it gives dielectrics in place of the stored ones."""
        given = (self.layers, self.stack, self.substrate, self.superstrate)
        return any(value is not None for value in given)

    def applied_to(self, setup: Setup) -> Setup:
        changed = self._made_of(self._layered(setup.stack))
        is_given = self.names_layers or (self.ground, self.sheet_resistance) != (None, None)
        x_m, y_m = lattice_of(self.period) if self.period else (None, None)
        stack = changed if is_given or changed != setup.stack else None
        return setup.stating(stack=stack, period_m=x_m, period_y_m=y_m, corners=self.corners)

    def _layered(self, stored: Stack) -> Stack:
        stack = self.layers or self.stack or stored
        short = ("substrate", "superstrate", "ground", "sheet_resistance", "stack")
        given = [name for name in short if getattr(self, name) is not None]
        if not given or (given == ["stack"] and not self.layers):
            return stack
        if self.layers or not stack.is_single:
            has = "--layer gives the whole stack" if self.layers else f"The stack is {stack}"
            raise BadInput(
                f"{has}, and --{given[0].replace('_', '-')} is the short way to write one of a "
                "single sheet. Use --layer alone, like --layer sheet:50ohm --layer air:5mm "
                "--layer ground."
            )
        return Stack(
            stack.substrate if self.substrate is None else self.substrate,
            stack.superstrate if self.superstrate is None else self.superstrate,
            stack.ground if self.ground is None else self.ground,
            own_metal=stack.own_metal if self.sheet_resistance is None else (),
        ).with_sheet(stack.sheet)

    def _made_of(self, stack: Stack) -> Stack:
        """Among several sheets, one with a resistance keeps it."""
        own, numbers = set(stack.own_metal), iter(range(len(stack.sheets)))
        if not stack.is_single:
            own |= {number for number, sheet in enumerate(stack.sheets) if sheet.resistance_ohm}
        if self.metal and len(own) == len(stack.sheets):
            raise BadInput(
                "--metal would change nothing, since every sheet has a metal or resistance of "
                "its own. Leave it out, or give the stack with a plain --layer sheet."
            )
        stack = stack.with_sheets(lambda one: one if next(numbers) in own else self._sheet(one))
        if self.etch is None:
            return stack
        return stack.with_sheets(lambda sheet: sheet.replace(etch_m=self.etch))

    def _sheet(self, stored: Sheet) -> Sheet:
        """A metal and a resistance each take the place of a stored other."""
        metal, resistance_ohm = self.metal, self.sheet_resistance
        if resistance_ohm is None:
            resistance_ohm = stored.resistance_ohm if metal in (None, PEC) else 0.0
        if metal is None and not resistance_ohm:
            metal = stored.metal if self.process is None else _metal_in(self.process, stored.metal)
        return Sheet(metal or PEC, resistance_ohm, stored.etch_m)


def _metal_in(process: str, stored: Metal) -> Metal:
    """The process's own, unless the stored one is of the same kind."""
    usual = PROCESSES[process].metal
    if usual is None and stored == PEC:
        raise BadInput(
            f"--process {process} needs the ink. Add it, like --sheet-resistance 0.2 or "
            "--layer sheet:0.2ohm."
        )
    return (
        stored if usual is None or (usual.material and usual.material == stored.material) else usual
    )


class LitStructure(Structure):
    """The same with the angles of incidence."""

    theta: tuple[float, ...] | None = option(
        angles,
        "Angle from the normal, 0 to 89; or a list, or a sweep. [default: 0, or as stored]",
        metavar="30|0,45|0-60:5",
    )
    phi: tuple[float, ...] | None = option(
        angles, "Plane of incidence, from +x, likewise. [default: 0, or as stored]", metavar="DEG"
    )
    incidence: tuple[Incidence, ...] | None = option(several(record(Incidence, "an Incidence")))

    def applied_to(self, setup: Setup) -> Setup:
        setup = super().applied_to(setup).stating(incidences=self.incidence)
        if self.theta is None and self.phi is None:
            return setup
        thetas = self.theta or dict.fromkeys(one.theta_deg for one in setup.incidences)
        phis = self.phi or dict.fromkeys(one.phi_deg for one in setup.incidences)
        check_range("The number of angles", len(thetas) * len(phis), 1, MAX_INCIDENCES)
        return setup.stating(incidences=[Incidence(*pair) for pair in product(thetas, phis)])


class Physics(LitStructure):
    """All of a setup."""

    freq: tuple[tuple[float, float], ...] | None = option(
        several(lambda value, name: band(value, "band")),
        "A band, or one frequency. Repeat it for several.",
        metavar="1-50GHz",
        repeatable=True,
    )
    points: int | None = option(whole, "Frequencies in each band. [default: 197, or as stored]")
    accuracy: str | None = option(
        text,
        "Fine halves the mesh step, and reports how far the results moved. "
        "[default: standard, or as stored]",
        metavar="standard|fine",
    )
    setup: Setup | None = option(instance(Setup), store=None)

    @property
    def names_layers(self) -> bool:
        return super().names_layers or self.setup is not None

    def applied_to(self, setup: Setup) -> Setup:
        """Glass and silicon follow the band if either is new; else the stored numbers hold.

        In a whole `setup` they hold if they are for a frequency within its sweep.
        """
        before = self.setup or setup
        setup = replace(before, frequency_hz=before.frequency_hz or setup.frequency_hz)
        setup = super().applied_to(setup)
        setup = setup.stating(frequency_hz=self._frequencies(setup), accuracy=self.accuracy)
        names_layers = self.substrate or self.superstrate or self.stack or self.layers
        edges, earlier = ([(b[0], b[-1]) for b in one.bands_hz] for one in (setup, before))
        if names_layers or edges != earlier or (self.setup and setup.stack.is_outside(edges)):
            return replace(setup, stack=setup.stack.in_bands(edges))
        return setup

    def _frequencies(self, stored: Setup) -> Any:
        """Single frequencies stay in the order given; with a band among them, all rise."""
        if self.freq is None and (self.points is None or not stored.frequency_hz):
            return None
        stored_bands = [(found[0], found[-1]) for found in stored.bands_hz]
        bands = stored_bands if self.freq is None else self.freq
        check_range("The number of bands or frequencies", len(bands), 1, MAX_FREQUENCIES)
        if all(lowest == highest for lowest, highest in bands):
            if self.points is not None and len(bands) > 1:
                raise BadInput(
                    "Points are for a band, and this is a list of frequencies. Leave them out, or "
                    'give a band like "1-50GHz" or [(1e9, 50e9)].'
                )
            return [lowest for lowest, _ in bands]
        points = self.points
        if points is None:
            as_stored = max(map(len, stored.bands_hz), default=0)
            points = as_stored if as_stored > 1 else DEFAULT_POINTS
        check_range("--points for a band", points, 2, MAX_FREQUENCIES // len(bands))
        return np.unique([np.linspace(low, high, points) for low, high in bands])
