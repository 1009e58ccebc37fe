"""The errors that users see. Each message names the cause and the cure."""

from collections.abc import Iterable, Sequence
from numbers import Real


class EesgenError(Exception):
    """Base of every error that eesgen raises on purpose."""

    exit_status = 1


class BadInput(EesgenError, ValueError):
    """An argument or a file can't be used."""

    exit_status = 2


class Unmet(EesgenError):
    """The request was valid but could not be met. `result` holds what was found, if anything."""

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


class Diverged(Unmet):
    """Training ran into NaN, which a resume would do again."""


def counted(count: int, thing: str) -> str:
    """Such as `1 sheet` or `1,200 points`."""
    return f"{count:,} {thing}{'s' * (count != 1)}"


def first_few(names: Sequence[object], most: int) -> str:
    """Such as `a, b, …`."""
    return ", ".join(map(str, names[:most])) + ", …" * (len(names) > most)


def choose(what: str, given: str, choices: Iterable[str]) -> str:
    """The choice that `given` names, in any case."""
    names = list(choices)
    matches = [name for name in names if name == given] or [
        name for name in names if name.casefold() == str(given).strip().casefold()
    ]
    if len(matches) != 1:
        raise BadInput(f"Unknown {what} {given!r}. Choose from: {', '.join(names)}.")
    return matches[0]


def check_version(file: object, version: float, newest: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if version > newest:
        raise BadInput(
            f"{file} has format version {version}, and this eesgen reads up to {newest}. "
            "Upgrade eesgen."
        )


def check_range(what: str, value: float, lowest: float, highest: float) -> None:
    """Refuse a number outside its stated limits, or one that is not a number."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise BadInput(f"{what} must be a number, not {value!r}.")
    if not lowest <= float(value) <= highest:
        raise BadInput(f"{what} must be from {lowest:,} to {highest:,}, not {value:,}.")
