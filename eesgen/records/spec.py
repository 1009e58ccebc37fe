"""Requirements together: whether any surface could meet them, and with which symmetry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from eesgen.errors import BadInput, check_range
from eesgen.options import Options, Reader, is_number, listed, number, option, whole, wrong_type
from eesgen.records.physics import band, record
from eesgen.records.quantities import HANDS, LINEAR, Reals, View, Waves
from eesgen.records.requirement import QUANTITIES, SLANT_INPUT, Requirement
from eesgen.records.stack import Film, Layer, Stack
from eesgen.units import format_frequency

__all__ = ["QUANTITIES", "Reals", "Requirement", "Spec", "SpecOptions", "View", "Waves"]

MAX_BANDS = 8

# A wave that is this far down counts as stopped.
_STOPPED_DB = 10


@dataclass(frozen=True)
class Spec:
    """Requirements that don't contradict each other."""

    requirements: tuple[Requirement, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "requirements", tuple(listed(self.requirements)))
        if not self.requirements:
            raise BadInput("Give at least one band, like --stop 27.5-28.5GHz:20dB.")
        if not all(isinstance(each, Requirement) for each in self.requirements):
            raise wrong_type("spec", "made of Requirement records", self.requirements)
        check_range("The number of bands", len(self.requirements), 1, MAX_BANDS)
        if len({each.states for each in self.requirements if each.is_of_set}) > 1:
            raise BadInput("One set has one number of cells. Give every --states the same number.")
        self._refuse_contradictions((False, True))

    @property
    def lowest_hz(self) -> float:
        return min(each.lowest_hz for each in self.requirements)

    @property
    def highest_hz(self) -> float:
        return max(each.highest_hz for each in self.requirements)

    @property
    def edges_hz(self) -> list[tuple[float, float]]:
        return [(each.lowest_hz, each.highest_hz) for each in self.requirements]

    @property
    def states(self) -> int:
        """How many designs meet it together: 1, unless it has --states."""
        return max(each.states or 1 for each in self.requirements)

    def check_stack(self, stack: Stack) -> None:
        """Refuse what no pattern on this stack could change."""
        kinds = {each.kind for each in self.requirements}
        if stack.ground and ("pass" in kinds or kinds == {"stop"}):
            raise BadInput(
                "Nothing passes a ground plane, whatever the pattern. "
                "Drop --ground, or ask for --reflect or --absorb."
            )
        is_lossy = any(
            item.loss_tangent
            if isinstance(item, Layer)
            else isinstance(item, Film) or item.is_resistive
            for item in stack.items
        )
        if not is_lossy and ("absorb" in kinds or (stack.ground and "match" in kinds)):
            raise BadInput(
                "A lossless stack can't absorb. Add --sheet-resistance or a lossy layer."
            )
        self._refuse_contradictions((stack.ground,))
        for frequency_hz, together in self._overlaps():
            for phase, other in _without_wave(together, stack.ground):
                wave = "reflected" if stack.ground else "transmitted"
                raise BadInput(
                    f"{phase} asks for the phase of the {wave} wave at "
                    f"{format_frequency(frequency_hz)}, which {other} takes away. Move one of the "
                    "bands" + ("." if stack.ground else ", or add a ground for a reflected phase.")
                )

    def beyond_symmetry(self, symmetry: str, ground: bool, normal: bool = True) -> str | None:
        """Why no cell of this symmetry can meet it, if that is so. `normal` is whether the angles
        include the normal; they include the planes φ = 0 and, for a square cell, 45°."""
        if symmetry == "none":
            return None
        is_isotropic = symmetry == "square" and normal
        for each in self.requirements:
            if each.turns and each.polarisation in LINEAR:
                return f"a wave along a mirror plane stays as it is, against {each}"
            if each.turns and symmetry == "square":
                return f"it treats both axes alike, and so can't turn a wave for {each}"
            is_reflected = each.kind == "reflect" or (ground and each.is_of_phase)
            if is_isotropic and is_reflected and each.polarisation in HANDS:
                return f"it reflects each hand as the other, against {each}"
        alike: dict[Any, str | None]
        alike = dict.fromkeys((*LINEAR, *HANDS)) if is_isotropic else {"LHCP": "RHCP"}
        for _, together in self._overlaps():
            merged = [
                each.replace(polarisation=alike[each.polarisation])
                if each.polarisation in alike and each.kind != "circular"
                else each
                for each in together
            ]
            if not _is_possible(merged, ground) or any(_without_wave(merged, ground)):
                which = "all polarisations" if is_isotropic else "both hands"
                return f"it treats {which} alike, against {' and '.join(map(str, together))}"
        return None

    def _overlaps(self) -> Iterator[tuple[float, list[Requirement]]]:
        # Wherever bands overlap, one of them begins.
        for frequency_hz in (each.lowest_hz for each in self.requirements):
            yield frequency_hz, [each for each in self.requirements if each.covers(frequency_hz)]

    def _refuse_contradictions(self, grounds: Sequence[bool]) -> None:
        for frequency_hz, together in self._overlaps():
            if not any(_is_possible(together, ground) for ground in grounds):
                raise BadInput(
                    f"{' and '.join(map(str, together))} contradict each other at "
                    f"{format_frequency(frequency_hz)}. Leave room between the bands, or give "
                    "each its polarisation, like :TE and :TM."
                )


def _share_input(first: Requirement, second: Requirement) -> bool:
    inputs = first.input, second.input
    return None in inputs or inputs[0] == inputs[1]


def _without_wave(
    together: Sequence[Requirement], ground: bool
) -> Iterator[tuple[Requirement, Requirement]]:
    """Each phase with a requirement that leaves next to nothing of its wave."""
    stopping = ("match" if ground else "stop", "absorb")
    for phase in (each for each in together if each.is_of_phase):
        for other in (each for each in together if _share_input(phase, each)):
            if other.kind == "convert" or (
                other.kind in stopping and other.limit_db >= _STOPPED_DB
            ):
                yield phase, other


def _is_possible(together: Sequence[Requirement], ground: bool) -> bool:
    """False only where no passive surface could meet these at one frequency."""
    if any(_exclude(*pair) for pair in combinations(together, 2) if _share_input(*pair)):
        return False
    shares = {
        name: _shares([each for each in together if each.input in (None, name)], ground)
        for name in (*LINEAR, *HANDS, SLANT_INPUT)
    }
    # The power of two orthogonal inputs together is the same, whichever two they are.
    least, most = np.array(
        [shares[one] + shares[other] for one, other in (LINEAR, HANDS)]
    ).swapaxes(0, 1)
    is_conserved = (least.max(axis=0) <= most.min(axis=0)).all()
    return bool(is_conserved) and all((low <= high).all() for low, high in shares.values())


def _shares(together: Sequence[Requirement], ground: bool) -> Reals:
    """(least or most, 3): of one input's power that is transmitted, reflected, or either."""

    def of(kind: str) -> list[float]:
        return [10 ** (-each.limit_db / 10) for each in together if each.kind == kind]

    least = [max(of("pass"), default=0), max(of("reflect"), default=0)]
    co_polar, cross_polar = least[ground], max(of("convert"), default=0)
    least[ground] = max([co_polar + cross_polar, *of("circular")])
    most = [min(of(kind), default=1) for kind in ("stop", "match", "absorb")]
    for each in (one for one in together if one.kind == "circular"):
        least[ground] = max(least[ground], max(co_polar, cross_polar) / each.long_axis_share)
    return np.array([[*least, sum(least)], most])


def _exclude(first: Requirement, second: Requirement) -> bool:
    """Whether two phases, or two senses, rule each other out."""
    kinds = {first.kind, second.kind}
    both_deg = first.within_deg + second.within_deg
    if kinds == {"phase"}:
        return abs((first.phase_deg - second.phase_deg + 180) % 360 - 180) > both_deg
    if kinds == {"phase", "states"}:
        return both_deg < 180 - 180 / (first.states + second.states)
    return kinds == {"circular"} and {first.polarisation, second.polarisation} == set(HANDS)


_record = record(Requirement, 'a Requirement, text like "28GHz:20dB", or (lowest, highest, dB)')


_NUMBERS = {
    "circular": ("axial_ratio_db", "limit_db"),
    "phase": ("phase_deg", "within_deg"),
    "states": ("states", "within_deg"),
}


def _from_numbers(kind: str, values: list[Any], name: str) -> Requirement:
    """The band, then the numbers in the order in which they are typed, then any polarisation."""
    fields = _NUMBERS.get(kind, ("limit_db",))
    given: dict[str, Any] = {}
    if isinstance(values[-1], str) and values[-1].isalpha():
        given["polarisation"] = values.pop().upper()
    edges, limits = values[: -len(fields)], values[-len(fields) :]
    if len(edges) not in (1, 2):
        raise wrong_type(name, f"text like {QUANTITIES[kind].example}, or its numbers", values)
    for field, value in zip(fields, limits, strict=True):
        size = (whole if field == "states" else number)(value, f"level of the {name}")
        given[field] = size if field == "phase_deg" else abs(size)
    return Requirement(kind, *band(edges[0] if len(edges) == 1 else edges, name), **given)


def _requirements(kind: str) -> Reader:
    def read_one(value: Any, name: str) -> Requirement:
        if isinstance(value, str):
            return Requirement.from_text(kind, value)
        if isinstance(value, list | tuple | np.ndarray) and len(value) > 1:
            return _from_numbers(kind, list(value), name)
        found: Requirement = _record(value, name)
        if found.kind != kind:
            raise wrong_type(name, f"a requirement of the kind {kind!r}", found)
        return found

    def read(value: Any, name: str) -> tuple[Requirement, ...]:
        values = listed(value)
        is_one = any(map(is_number, values[1:]))
        return tuple(read_one(each, name) for each in ([values] if is_one else values))

    return read


def _spec(value: Any, name: str) -> tuple[Requirement, ...]:
    values = value.requirements if isinstance(value, Spec) else listed(value)
    return tuple(_record(each, name) for each in values)


def _band_option(kind: str, help: str, metavar: str = "BAND:dB") -> Any:
    return option(
        _requirements(kind), help, f"--{kind}", default=(), metavar=metavar, repeatable=True
    )


class SpecOptions(Options):
    stopbands: tuple[Requirement, ...] = _band_option(
        "stop",
        "Transmission is at least this far down. Any band may end in :TE, :TM, :RHCP or :LHCP.",
    )
    passbands: tuple[Requirement, ...] = _band_option("pass", "Transmission loses at most this.")
    reflect: tuple[Requirement, ...] = _band_option("reflect", "Reflection loses at most this.")
    absorb: tuple[Requirement, ...] = _band_option(
        "absorb", "Reflected plus transmitted power is at least this far down."
    )
    match: tuple[Requirement, ...] = _band_option("match", "Reflection is at least this far down.")
    phase: tuple[Requirement, ...] = _band_option(
        "phase",
        "The phase of the wave: reflected over a ground, and else transmitted.",
        "BAND:0+-90deg",
    )
    convert: tuple[Requirement, ...] = _band_option(
        "convert", "Linear at 45° to the axes is turned by 90°, and loses at most this."
    )
    circular: tuple[Requirement, ...] = _band_option(
        "circular",
        "Linear at 45° comes out with at most this axial ratio and loss. [default loss: 1dB]",
        "BAND:dB[:dB]",
    )
    states: tuple[Requirement, ...] = _band_option(
        "states", "A set of N cells whose phases step evenly through 360°.", "BAND:N:15deg"
    )
    spec: tuple[Requirement, ...] = option(_spec, default=())

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """Each once, from the lowest band up."""
        powers = (*self.stopbands, *self.reflect, *self.absorb, *self.passbands, *self.match)
        given = (*self.spec, *self.phase, *self.states, *self.convert, *self.circular, *powers)
        return tuple(sorted(dict.fromkeys(given), key=lambda each: each.lowest_hz))
