"""Quantities as users write them, such as ``0.203mm`` or ``1-50 GHz``, to and from SI."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal

from eesgen.errors import BadInput

# Decimal factors make 0.203mm and 203um the same float, so that stored settings compare equal.
METRES = {
    "mm": Decimal("1e-3"),
    "um": Decimal("1e-6"),
    "mil": Decimal("25.4e-6"),
    "in": Decimal("25.4e-3"),
    "cm": Decimal("1e-2"),
    "m": Decimal(1),
    "nm": Decimal("1e-9"),
}
HERTZ = {
    "GHz": Decimal("1e9"),
    "MHz": Decimal("1e6"),
    "THz": Decimal("1e12"),
    "kHz": Decimal("1e3"),
    "Hz": Decimal(1),
}
HERTZ_IN = {unit.lower(): float(factor) for unit, factor in HERTZ.items()}
"""By the unit in lower case, for the readers of files."""

# Other ways to write a unit, in lower case.
_SPELLINGS = {
    **dict.fromkeys(("mils", "thou"), "mil"),
    **dict.fromkeys(("inch", "inches", '"', "\N{DOUBLE PRIME}"), "in"),
    **dict.fromkeys(("\N{GREEK SMALL LETTER MU}m", "micron", "microns"), "um"),
}

_NUMBER = r"[+\-\N{MINUS SIGN}]?(?:\d+(?:,\d+|\.\d*)?|\.\d+)(?:e[+-]?\d{1,3})?"
_QUANTITY = re.compile(rf'\s*({_NUMBER})\s*([^\W\d]*|["\N{{DOUBLE PRIME}}])\s*', re.IGNORECASE)
DASH = r"(?:[-\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}]|to)"
_BAND = re.compile(
    rf"\s*({_NUMBER})\s*([a-z]*)\s*{DASH}\s*({_NUMBER})\s*([a-z]*)\s*", re.IGNORECASE
)
_THOUSANDS = re.compile(r"\D?[1-9]\d{0,2},\d{3}")
_PAIR = re.compile(r"\s*([1-9]\d*),([1-9]\d+)\s*([a-z]+)\s*", re.IGNORECASE)


def parse_number(text: str, name: str) -> float:
    is_number = re.fullmatch(_NUMBER, text.strip(), re.IGNORECASE)
    if not is_number or not math.isfinite(value := float(_decimal(text.strip(), "", name))):
        raise BadInput(f"Cannot read '{text}' as the {name}. Write a number, like 2.5.")
    return value


def parse_length(text: str, name: str = "length", signed: bool = False) -> float:
    """Metres, above zero unless `signed`. `name` says in an error what it was meant to be."""
    if signed and str(text).strip() == "0":
        return 0.0
    return _parse(text, name, METRES, "15um" if signed else "4.5mm", signed)


def parse_band(text: str, name: str = "band") -> tuple[float, float]:
    """(lowest, highest) in hertz, from ``1-50GHz``, ``500MHz-2GHz`` or a single ``28GHz``."""
    match = _BAND.fullmatch(str(text))
    if match is None or _QUANTITY.fullmatch(str(text)):
        frequency_hz = _parse(text, name, HERTZ, "1-50GHz")
        _refuse_list(str(text), name)
        return frequency_hz, frequency_hz
    low, low_unit, high, high_unit = match.groups()
    if not high_unit:
        raise BadInput(f"The {name} '{text}' has no unit. Write it like {low}-{high}GHz.")
    low_unit = low_unit or high_unit
    low_hz = _parse(low + low_unit, f"start of the {name}", HERTZ, "1-50GHz")
    high_hz = _parse(high + high_unit, f"end of the {name}", HERTZ, "1-50GHz")
    if low_hz > high_hz:
        raise BadInput(
            f"The {name} '{text}' is reversed. "
            f"Put the lower frequency first: {high}{high_unit}-{low}{low_unit}."
        )
    return low_hz, high_hz


def format_length(length_m: float, digits: int = 6) -> str:
    """Text for people, to at most six digits, which ``parse_length`` reads back."""
    if digits < 6:
        length_m = float(f"{length_m:.{digits}g}")
    return f"{length_m * 1e3:g}mm" if length_m >= 1e-4 else f"{length_m * 1e6:g}um"


def format_frequency(frequency_hz: float) -> str:
    """Text for people, to five digits, which ``parse_band`` reads back."""
    unit = next((unit for unit in ("THz", "GHz", "MHz") if frequency_hz >= HERTZ[unit]), "kHz")
    return f"{frequency_hz / float(HERTZ[unit]):.5g} {unit}"


def _parse(
    text: str, name: str, units: Mapping[str, Decimal], example: str, signed: bool = False
) -> float:
    match = _QUANTITY.fullmatch(str(text))
    if match is None:
        raise BadInput(f"Cannot read '{text}' as the {name}. Write it like {example}.")
    number, unit = match.groups()
    factors = {known.casefold(): factor for known, factor in units.items()}
    factor = factors.get(_SPELLINGS.get(unit.casefold(), unit.casefold()))
    if factor is None:
        fault = f"the unknown unit '{unit}'" if unit else "no unit"
        raise BadInput(
            f"The {name} '{text}' has {fault}. Write it like {example}, in {', '.join(units)}."
        )
    value = float(_decimal(number, unit, name) * factor)
    if not math.isfinite(value) or (value <= 0 and not signed):
        raise BadInput(f"The {name} '{text}' must be finite and above zero, like {example}.")
    return value


def _decimal(number: str, unit: str, name: str) -> Decimal:
    """A comma is a decimal sign, unless it may as well set off thousands."""
    if _THOUSANDS.fullmatch(number):
        raise BadInput(
            f"The comma in the {name} '{number}{unit}' may mark decimals or thousands. "
            f"Write {number.replace(',', '.')}{unit} or {number.replace(',', '')}{unit}."
        )
    return Decimal(number.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def _refuse_list(text: str, name: str) -> None:
    """`2,45GHz` is one frequency, but `28,39GHz` and `5,10GHz` may well be two."""
    if pair := _PAIR.fullmatch(text):
        first, second, unit = pair.groups()
        if float(first) < float(second) and (len(first) > 1 or second.endswith("0")):
            raise BadInput(
                f"The {name} '{text}' may be one frequency or two. Write {first}.{second}{unit}, "
                f"or repeat the option with {first}{unit} and {second}{unit}."
            )
