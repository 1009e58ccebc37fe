"""The layers and patterned sheets of a surface, and the direction from which it is lit."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from msgspec import UNSET, UnsetType

from eesgen.errors import BadInput, check_range, choose
from eesgen.record import Record, from_json, to_json
from eesgen.records.materials import Bands, Material, find_material, labelled
from eesgen.units import format_length, parse_length, parse_number

MAX_LAYERS, MAX_SHEETS = 32, 8
MAX_THETA_DEG = 89
# In S/m, of the pure metal. None is a perfect conductor.
CONDUCTIVITIES = {"copper": 5.8e7, "aluminium": 3.8e7, "silver": 6.1e7, "gold": 4.1e7, "pec": None}

_LAYER_EXAMPLES = "RO4003C:0.203mm or 3.55,0.0027:0.203mm"
_DECIMAL_COMMA = re.compile(r"\s*(\d+),(\d*[1-9]\d*)\s*(,.*)?")
_OHMS = re.compile(r"(.*?)\s*(?:ohms?|ω)\s*(?:/\s*(?:sq|square|□))?\s*", re.IGNORECASE)
_NAMED_VALUES = re.compile(r"([^(]*[^(\s])\s*\(\s*(\d[^()]*)\)\s*")


class Layer(Record, frozen=True):
    """An isotropic, non-magnetic dielectric; `material` is its name, if it has one.

    The numbers always hold. A name like `glass at 28 GHz` says that they follow the band.
    """

    permittivity: float
    loss_tangent: float
    thickness_m: float
    material: str | None = None

    def __post_init__(self) -> None:
        check_range("A layer's relative permittivity", self.permittivity, 1, 1000)
        check_range("A layer's loss tangent", self.loss_tangent, 0, 10)
        check_range("A layer's thickness in metres", self.thickness_m, 1e-9, 1)

    @classmethod
    def parse(cls, spec: str) -> Self:
        """From `MATERIAL:THICKNESS`, `EPS[,TAN]:THICKNESS` or `NAME(EPS[,TAN]):THICKNESS`."""
        medium, colon, thickness = str(spec).rpartition(":")
        if not colon:
            raise BadInput(
                f"The layer '{spec}' needs a material and a thickness, like {_LAYER_EXAMPLES}."
            )
        thickness_m = parse_length(thickness, "thickness")
        named = _NAMED_VALUES.fullmatch(medium)
        name, values = (named[1].strip(), named[2]) if named else (None, medium)
        if parts := _DECIMAL_COMMA.fullmatch(values):
            raise BadInput(
                f"The comma in the layer '{spec}' may be a decimal sign. Write "
                f"{parts[1]}.{parts[2]} for that permittivity, or {parts[1]}.0,{parts[2]}.0 for a "
                f"loss tangent of {int(parts[2])}."
            )
        try:
            permittivity, *loss = map(float, values.split(",", 1))
        except ValueError:
            if re.search(r"[^\W\d]", values):
                return cls.of(find_material(medium), thickness_m)
            raise BadInput(
                f"Cannot read the layer '{spec}'. Write it like {_LAYER_EXAMPLES}, with decimal "
                "points, since the comma comes before the loss tangent."
            ) from None
        return cls(permittivity, loss[0] if loss else 0.0, thickness_m, name)

    @classmethod
    def of(cls, material: Material, thickness_m: float) -> Self:
        return cls(material.permittivity, material.loss_tangent, thickness_m, material.label)

    def in_bands(self, bands_hz: Bands) -> Self:
        """With its material's values there, if it follows the band; else as it is."""
        listed = self._listed()
        return self.of(listed.in_bands(bands_hz), self.thickness_m) if listed else self

    def _listed(self) -> Material | None:
        """Its row of the table, unless it has numbers of its own."""
        found = labelled(self.material)
        return found if found and self == self.of(found, self.thickness_m) else None

    def __str__(self) -> str:
        """Text that `parse` reads back. It has the numbers, unless the name alone gives them."""
        loss = f"{self.loss_tangent:g}"
        # With a point, so that it can't be taken for decimals after a comma.
        loss += ".0" * (loss.isdigit() and loss != "0")
        medium = f"{self.permittivity:g},{loss}"
        if (listed := self._listed()) and not listed.laws:
            medium = listed.name
        elif self.material:
            medium = f"{self.material} ({medium})"
        return f"{medium}:{format_length(self.thickness_m)}"


class Metal(Record, frozen=True):
    """What a pattern is made of. A conductivity of None is a perfect conductor's."""

    conductivity_s_m: float | None = None
    thickness_m: float = 0.0
    material: str | None = None

    def __post_init__(self) -> None:
        check_range("The metal's thickness in metres", self.thickness_m, 0, 1)
        if self.conductivity_s_m is not None:
            check_range("The metal's conductivity in S/m", self.conductivity_s_m, 1, 10**9)
            if not self.thickness_m:
                raise BadInput("A real metal needs its thickness. Write it like copper:18um.")

    @classmethod
    def parse(cls, spec: str) -> Self:
        """From `copper:18um`, `1.5e6:8um` with the conductivity in S/m, `pec` or `pec:35um`."""
        name, colon, thickness = str(spec).partition(":")
        thickness_m = parse_length(thickness, "metal's thickness") if colon else 0.0
        try:
            conductivity_s_m = float(name)
        except ValueError:
            name = choose("metal", name.casefold().replace("aluminum", "aluminium"), CONDUCTIVITIES)
            return cls(CONDUCTIVITIES[name], thickness_m, None if name == "pec" else name)
        return cls(conductivity_s_m, thickness_m)

    def __str__(self) -> str:
        name = self.material or (f"{self.conductivity_s_m:g}" if self.conductivity_s_m else "pec")
        return f"{name}:{format_length(self.thickness_m)}" if self.thickness_m else name


PEC = Metal()


class Sheet(Record, frozen=True):
    """The patterned conductor: a metal, or else a resistance per square with no thickness.

    Each edge of the pattern lies `etch_m` back from where it is drawn; a negative etch grows it.
    """

    metal: Metal = PEC
    resistance_ohm: float = 0.0
    etch_m: float = 0.0

    def __post_init__(self) -> None:
        check_range("The sheet resistance in ohms per square", self.resistance_ohm, 0, 10**6)
        check_range("The etch in metres", self.etch_m, -1, 1)
        if self.resistance_ohm and self.metal != PEC:
            raise BadInput(
                "A pattern has a --metal or a --sheet-resistance, not both. For a film of known "
                "thickness give its conductivity, like --metal 1.5e6:8um."
            )

    @property
    def is_ideal(self) -> bool:
        """A perfect conductor with no thickness and no etch."""
        return self == Sheet()

    @property
    def is_resistive(self) -> bool:
        """Ink, or a film of metal that has over 0.01 ohm per square."""
        siemens = (self.metal.conductivity_s_m or math.inf) * (self.metal.thickness_m or 1)
        return self.resistance_ohm > 0 or siemens < 100

    def __str__(self) -> str:
        made_of = f"{self.resistance_ohm:g} ohm/sq" if self.resistance_ohm else str(self.metal)
        if not self.etch_m:
            return made_of
        change = "etched" if self.etch_m > 0 else "grown"
        return f"{made_of} {change} by {format_length(abs(self.etch_m))}"


class Film(Record, frozen=True):
    """An unpatterned conductor of no thickness, by its resistance per square."""

    resistance_ohm: float

    def __post_init__(self) -> None:
        check_range("A film's resistance in ohms per square", self.resistance_ohm, 1e-6, 10**6)

    def __str__(self) -> str:
        return f"film:{self.resistance_ohm:g}ohm"


Item = Layer | Sheet | Film


def _parse_item(text: str) -> Item:
    kind, colon, made_of = (part.strip() for part in text.partition(":"))
    if kind.casefold() not in ("sheet", "film"):
        if not colon:
            raise BadInput(
                f"Cannot read '{text}' as a layer. Write sheet, sheet:copper:35um, sheet:50ohm, "
                f"film:377ohm, ground, or a dielectric like {_LAYER_EXAMPLES}."
            )
        return Layer.parse(text)
    ohms = _OHMS.fullmatch(made_of)
    resistance_ohm = parse_number(ohms[1], "resistance") if ohms else None
    if kind.casefold() == "film":
        if resistance_ohm is None:
            raise BadInput(f"'{text}' needs its resistance per square, like film:377ohm.")
        return Film(resistance_ohm)
    if resistance_ohm is not None:
        return Sheet(resistance_ohm=resistance_ohm)
    if re.fullmatch(r"[\d.,]+", made_of):
        raise BadInput(f"'{text}' has no unit. Write sheet:{made_of}ohm, or sheet:copper:35um.")
    return Sheet(Metal.parse(made_of)) if colon else Sheet()


def _is_word(item: object, word: str) -> bool:
    return isinstance(item, str) and item.strip().casefold() == word


@dataclass(frozen=True, init=False)
class Stack:
    """`items` are the layers, sheets and films from the lit (front) side, with air beyond them.

    `ground` puts a perfect conductor behind the last. `substrate` and `superstrate` are the short
    way to write a stack of one sheet: the layers behind and before it, from the sheet outwards.
    `own_metal` numbers the sheets that name their metal, which --metal and --process leave alone.
    """

    items: tuple[Item, ...]
    ground: bool
    own_metal: tuple[int, ...] = field(default=(), compare=False, repr=False)

    def __init__(
        self,
        substrate: Iterable[Layer] = (),
        superstrate: Iterable[Layer] = (),
        ground: bool = False,
        sheet_resistance_ohm: float = 0.0,
        *,
        items: Iterable[Item] | None = None,
        own_metal: Iterable[int] = (),
    ) -> None:
        if items is not None and (substrate or superstrate or sheet_resistance_ohm):
            raise BadInput("Give a stack's items, or its substrate and superstrate, not both.")
        try:
            short = (*reversed(tuple(superstrate)), Sheet(PEC, sheet_resistance_ohm), *substrate)
            object.__setattr__(self, "items", short if items is None else tuple(items))
        except TypeError:
            raise BadInput("A stack takes its layers in tuples, like (Layer(...),).") from None
        object.__setattr__(self, "ground", bool(ground))
        object.__setattr__(self, "own_metal", tuple(own_metal))
        self._check()

    @classmethod
    def parse(cls, listed: Sequence[Item | str]) -> "Stack":
        """From the items of --layer, as text or records; the last may be `ground`."""
        ground = bool(listed) and _is_word(listed[-1], "ground")
        given = listed[: len(listed) - ground]
        if any(_is_word(item, "ground") for item in given):
            raise BadInput(
                "No wave passes a ground, so it must be the last --layer. List the layers from "
                "the lit side; a ground with slots in it is a sheet."
            )
        items = [_parse_item(item) if isinstance(item, str) else item for item in given]
        sheets = [one for one, item in zip(given, items, strict=True) if isinstance(item, Sheet)]
        if not sheets:
            raise BadInput("The stack has no pattern. Put --layer sheet where it lies.")
        own = [n for n, one in enumerate(sheets) if one != Sheet() and not _is_word(one, "sheet")]
        return cls(items=items, ground=ground, own_metal=own)

    def _check(self) -> None:
        if not all(isinstance(item, Item) for item in self.items):
            raise BadInput("A stack holds Layer, Sheet and Film records, like Layer.parse(...).")
        check_range("The number of patterned sheets", len(self.sheets), 1, MAX_SHEETS)
        check_range("The number of layers", len(self.layers), 0, MAX_LAYERS)
        conducts = [not isinstance(item, Layer) for item in self.items]
        if any(first and second for first, second in pairwise(conducts)):
            raise BadInput(
                "Two sheets or films touch, and so are one conductor. Put a dielectric between "
                "them, like --layer air:0.1mm, or draw them as one sheet."
            )
        if self.ground and conducts[-1]:
            raise BadInput(
                "A ground plane with no substrate would short the pattern. "
                "Add a spacer before it, like --substrate RO4003C:0.508mm or --layer air:1mm."
            )

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """Every dielectric, from the front face to the back face."""
        return tuple(item for item in self.items if isinstance(item, Layer))

    @cached_property
    def sheets(self) -> tuple[Sheet, ...]:
        return tuple(item for item in self.items if isinstance(item, Sheet))

    @property
    def is_single(self) -> bool:
        """One sheet and no film, as the short way writes it."""
        return len(self.items) == len(self.layers) + 1

    @property
    def is_ideal(self) -> bool:
        return all(sheet.is_ideal for sheet in self.sheets)

    @cached_property
    def sheet(self) -> Sheet:
        """Of a single stack; `substrate` and `superstrate` likewise."""
        if not self.is_single:
            raise BadInput(f"This takes one sheet and no film, and the stack is {self}.")
        return self.sheets[0]

    @cached_property
    def superstrate(self) -> tuple[Layer, ...]:
        return self.layers[: self.items.index(self.sheet)][::-1]

    @cached_property
    def substrate(self) -> tuple[Layer, ...]:
        return self.layers[len(self.superstrate) :]

    @property
    def sheet_resistance_ohm(self) -> float:
        return self.sheet.resistance_ohm

    @property
    def highest_index(self) -> float:
        """The refractive index of the densest layer."""
        return math.sqrt(max((layer.permittivity for layer in self.layers), default=1))

    def neighbours(self, sheet: int) -> tuple[Layer | None, Layer | None]:
        """The layers before and behind the sheet of this number; None is the air outside."""
        padded = (None, *self.items, None)
        place = [at for at, item in enumerate(padded) if isinstance(item, Sheet)][sheet]
        before, behind = padded[place - 1], padded[place + 1]
        assert isinstance(before, Layer | None) and isinstance(behind, Layer | None)
        return before, behind

    def with_sheet(self, sheet: Sheet) -> "Stack":
        return self.with_sheets(lambda _: sheet)

    def with_sheets(self, change: Callable[[Sheet], Sheet]) -> "Stack":
        items = (change(item) if isinstance(item, Sheet) else item for item in self.items)
        return Stack(items=items, ground=self.ground, own_metal=self.own_metal)

    def with_layers(self, change: Callable[[Layer], Layer]) -> "Stack":
        items = (change(item) if isinstance(item, Layer) else item for item in self.items)
        return Stack(items=items, ground=self.ground, own_metal=self.own_metal)

    @property
    def sizes(self) -> tuple[list[float], list[float]]:
        """What may differ by design: each layer's thickness, and each sheet's resistance."""
        return [one.thickness_m for one in self.layers], [s.resistance_ohm for s in self.sheets]

    def sized(self, thicknesses_m: Iterable[float], resistances_ohm: Iterable[float]) -> "Stack":
        """With these as its `sizes`."""
        thickness, resistance = iter(thicknesses_m), iter(resistances_ohm)
        layered = self.with_layers(lambda layer: layer.replace(thickness_m=next(thickness)))
        return layered.with_sheets(lambda sheet: sheet.replace(resistance_ohm=next(resistance)))

    def in_bands(self, bands_hz: Bands) -> "Stack":
        """With the layers that follow the band, such as glass, at their values for these."""
        bands = list(bands_hz)
        return self.with_layers(lambda layer: layer.in_bands(bands))

    def is_outside(self, edges_hz: Sequence[tuple[float, float]]) -> bool:
        """Whether such a layer has its values for a frequency below or above all these bands."""
        listed = filter(None, (layer._listed() for layer in self.layers))
        held_hz = [material.frequency_hz or 0 for material in listed if material.laws]
        return bool(edges_hz) and not all(edges_hz[0][0] <= hz <= edges_hz[-1][1] for hz in held_hz)

    @property
    def typed(self) -> list[str]:
        """As --layer takes it, but for the etch."""
        texts, numbers = [], iter(range(len(self.sheets)))
        for item in self.items:
            if not isinstance(item, Sheet):
                texts.append(str(item))
            elif next(numbers) in self.own_metal or item != Sheet():
                ohms = item.resistance_ohm
                texts.append(f"sheet:{ohms:.12g}ohm" if ohms else f"sheet:{item.metal}")
            else:
                texts.append("sheet")
        return texts + ["ground"] * self.ground

    def to_dict(self) -> dict[str, Any]:
        """JSON values: the `stack` attribute of a batch."""
        return dict(to_json(StoredStack.of(self) if self.is_single else StoredItems.of(self)))

    @classmethod
    def from_dict(cls, stored: object) -> "Stack":
        if isinstance(stored, Mapping) and "items" in stored:
            return from_json(stored, StoredItems, "stack").stack
        return from_json(stored, StoredStack, "stack").stack

    def __str__(self) -> str:
        if not self.is_single:
            words = [f"sheet ({i})" if isinstance(i, Sheet) else str(i) for i in self.items]
            return " + ".join(words + ["ground"] * self.ground)
        parts = [
            f"{side} {' + '.join(map(str, layers))}"
            for side, layers in (("superstrate", self.superstrate), ("substrate", self.substrate))
            if layers
        ] or ["free-standing"]
        if self.ground:
            parts.append("ground plane")
        if self.sheet != Sheet():
            parts.append(str(self.sheet))
        return ", ".join(parts)


class StoredStack(Record, frozen=True):
    """A single stack in a file. `metal` and `etch_m` are there only if the sheet is not ideal."""

    substrate: tuple[Layer, ...]
    superstrate: tuple[Layer, ...]
    ground: bool
    sheet_resistance_ohm: float
    metal: Metal | UnsetType = UNSET
    etch_m: float | UnsetType = UNSET
    own_metal: tuple[int, ...] | UnsetType = UNSET

    @classmethod
    def of(cls, stack: Stack) -> Self:
        sheet = stack.sheet
        metal = UNSET if sheet.metal == PEC else sheet.metal
        sides = stack.substrate, stack.superstrate
        own = stack.own_metal if stack.own_metal and metal else UNSET
        return cls(*sides, stack.ground, sheet.resistance_ohm, metal, sheet.etch_m or UNSET, own)

    @property
    def stack(self) -> Stack:
        sheet = Sheet(self.metal or PEC, self.sheet_resistance_ohm, self.etch_m or 0.0)
        bare = Stack(self.substrate, self.superstrate, self.ground, own_metal=self.own_metal or ())
        return bare.with_sheet(sheet)


class StoredItem(Record, frozen=True, omit_defaults=True):
    """One of the three."""

    layer: Layer | None = None
    sheet: Sheet | None = None
    film: Film | None = None


class StoredItems(Record, frozen=True):
    """Any other stack in a file."""

    items: tuple[StoredItem, ...]
    ground: bool
    own_metal: tuple[int, ...] = ()

    @classmethod
    def of(cls, stack: Stack) -> Self:
        named: list[dict[str, Any]] = [{type(item).__name__.lower(): item} for item in stack.items]
        return cls(tuple(StoredItem(**item) for item in named), stack.ground, stack.own_metal)

    @property
    def stack(self) -> Stack:
        held = ((stored.layer, stored.sheet, stored.film) for stored in self.items)
        items = [item for three in held for item in three if item is not None]
        return Stack(items=items, ground=self.ground, own_metal=self.own_metal)


class Incidence(Record, frozen=True):
    """`theta_deg` from the normal; the wave travels along `phi_deg`, from +x towards +y."""

    theta_deg: float = 0.0
    phi_deg: float = 0.0

    def __post_init__(self) -> None:
        check_range("Theta, in degrees from the normal,", self.theta_deg, 0, MAX_THETA_DEG)
        check_range("Phi, in degrees,", self.phi_deg, -360, 360)

    @property
    def tilt(self) -> tuple[float, float]:
        """(kx, ky) / k0 of the incident wave, rounded so that cos 90° is exactly zero."""
        sine, phi = math.sin(math.radians(self.theta_deg)), math.radians(self.phi_deg)
        return round(sine * math.cos(phi), 14), round(sine * math.sin(phi), 14)

    def __str__(self) -> str:
        if self.theta_deg == self.phi_deg == 0:
            return "normal incidence"
        return f"theta {self.theta_deg:g} deg, phi {self.phi_deg:g} deg"


NORMAL = Incidence()

# The shipped data and categories are computed on this stack and period.
REFERENCE_STACK = Stack(substrate=(Layer.parse("RO4003C:0.203mm"),))
REFERENCE_PERIOD_M = 4.5e-3
