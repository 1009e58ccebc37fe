"""The ways in which a built surface strays from its drawing, each within its tolerance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from eesgen.records.process import Tolerances
from eesgen.records.stack import Film, Item, Layer, Sheet, Stack
from eesgen.units import format_length

# A thick layer holds its thickness to this, whatever the percentage.
_THICK_M, _THICK_TOLERANCE_M = 2e-3, 0.2e-3
# Foam is mostly air, so its permittivity strays by no more than this percentage.
_DENSEST_FOAM, _FOAM_PERCENT = 1.2, 1.0

Deviations = Mapping[str, float]
"""By the name of a variation: how far it is off, as a share of its tolerance from −1 to 1."""


@dataclass(frozen=True)
class Variation:
    """`change` gives the stack's item at the index `item` for a share of the tolerance."""

    name: str
    kind: str
    tolerance: str
    """In words, without a sign: `2%` or `15um`."""
    item: int
    change: Callable[..., Item]

    @property
    def option(self) -> str:
        return f"--{self.kind}-tolerance"


def variations(stack: Stack, tolerances: Tolerances) -> list[Variation]:
    """Each layer, sheet and film varies on its own. Those of no tolerance are left out."""
    found = []
    for index, (item, name) in enumerate(zip(stack.items, item_names(stack), strict=True)):
        for kind, size in _sizes(item, tolerances).items():
            words = format_length(size) if kind == "etch" else f"{size:.3g}%"
            title = f"{kind} of {name}" if name else kind
            if size > 0:
                found.append(Variation(title, kind, words, index, partial(_CHANGES[kind], size)))
    return found


def _sizes(item: Item, tolerances: Tolerances) -> dict[str, float]:
    if isinstance(item, Layer):
        return {
            "permittivity": _permittivity_percent(item, tolerances),
            "thickness": _thickness_percent(item, tolerances),
        }
    if isinstance(item, Film):
        return {"resistance": tolerances.resistance}
    return {"etch": tolerances.etch_m, "resistance": tolerances.resistance * item.is_resistive}


def deviated(stack: Stack, tolerances: Tolerances, deviations: Deviations) -> Stack:
    items = list(stack.items)
    for variation in variations(stack, tolerances):
        if share := deviations.get(variation.name):
            items[variation.item] = variation.change(items[variation.item], float(share))
    return Stack(items=items, ground=stack.ground, own_metal=stack.own_metal)


def in_words(stack: Stack, tolerances: Tolerances, deviations: Deviations) -> str:
    """Such as `etch +15um, thickness of RO4003C −10%`."""
    parts = [
        f"{variation.name} {'+' if share > 0 else '-'}{variation.tolerance}"
        + (f" × {abs(share):.2g}" if abs(share) != 1 else "")
        for variation in variations(stack, tolerances)
        if (share := deviations.get(variation.name))
    ]
    return ", ".join(parts) or "nominal values"


def item_names(stack: Stack) -> list[str]:
    """A layer's material where that tells, and else an item's place among those of its kind."""
    kinds = [type(item).__name__.lower() for item in stack.items]
    materials = [(getattr(item, "material", "") or "").partition(" at ")[0] for item in stack.items]
    names = [
        material
        if material and materials.count(material) == 1
        else f"{kind} {kinds[:end].count(kind)}"
        for end, (kind, material) in enumerate(zip(kinds, materials, strict=True), 1)
    ]
    return ["" if stack.is_single and name == "sheet 1" else name for name in names]


def _permittivity_percent(layer: Layer, tolerances: Tolerances) -> float:
    if layer.permittivity == 1:
        return 0.0
    is_foam = layer.permittivity <= _DENSEST_FOAM
    return min(tolerances.permittivity, _FOAM_PERCENT) if is_foam else tolerances.permittivity


def _thickness_percent(layer: Layer, tolerances: Tolerances) -> float:
    if layer.thickness_m <= _THICK_M:
        return tolerances.thickness
    return min(tolerances.thickness, 100 * _THICK_TOLERANCE_M / layer.thickness_m)


def _denser(percent: float, layer: Layer, share: float) -> Layer:
    return layer.replace(permittivity=max(layer.permittivity * (1 + share * percent / 100), 1.0))


def _thicker(percent: float, layer: Layer, share: float) -> Layer:
    return layer.replace(thickness_m=layer.thickness_m * (1 + share * percent / 100))


def _etched(etch_m: float, sheet: Sheet, share: float) -> Sheet:
    return sheet.replace(etch_m=sheet.etch_m + share * etch_m)


def _more_resistive(percent: float, item: Sheet | Film, share: float) -> Sheet | Film:
    factor = 1 + share * percent / 100
    if isinstance(item, Sheet) and (conductivity := item.metal.conductivity_s_m):
        return item.replace(metal=item.metal.replace(conductivity_s_m=conductivity / factor))
    return item.replace(resistance_ohm=item.resistance_ohm * factor)


_CHANGES: Mapping[str, Callable[..., Item]] = {
    "permittivity": _denser,
    "thickness": _thicker,
    "etch": _etched,
    "resistance": _more_resistive,
}
