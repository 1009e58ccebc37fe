"""Options, each declared once for the command line and Python, and the requests made of them.

An option is a field of a frozen dataclass. A group of options is such a class, and a command's
request inherits the groups that it takes. Text, numbers and records are read into one form as the
request is built.
"""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from functools import wraps
from numbers import Real
from os import urandom
from pathlib import Path
from typing import Any, Self, TypeVar, dataclass_transform

import numpy as np

from eesgen.cells.space import SYMMETRIES
from eesgen.errors import BadInput, check_range, choose
from eesgen.files import check_output, spare_inputs
from eesgen.record import to_json
from eesgen.units import parse_length, parse_number

MAX_SEED = 2**63 - 1
MAX_WORKERS = 4096

Reader = Callable[[Any, str], Any]
"""From a value as given and the option's name to its one form, which it must take unchanged."""
Progress = Callable[[int, int, str], object]
"""Called as `progress(done, total, status)`; the status is a short text, often empty."""

Group = TypeVar("Group", bound="Options")
Result = TypeVar("Result")


def silent(done: int, total: int, status: str) -> None:
    """The callback for callers who want no progress."""


@dataclass(frozen=True)
class Option:
    """Without `help`, only Python has it. `store` gives its JSON for a resume, if it is kept."""

    read: Reader
    help: str | None
    flags: tuple[str, ...]
    metavar: str | None
    repeatable: bool
    store: Callable[[Any], Any] | None


def option(
    read: Reader,
    help: str | None = None,
    *flags: str,
    default: Any = None,
    factory: Any = MISSING,
    metavar: str | None = None,
    repeatable: bool = False,
    store: Callable[[Any], Any] | None = to_json,
    kw_only: bool = True,
) -> Any:
    """A default of MISSING makes it required; one that is not `kw_only` is an argument."""
    return field(
        default=default if factory is MISSING else MISSING,
        default_factory=factory,
        kw_only=kw_only,
        metadata={"option": Option(read, help, flags, metavar, repeatable, store)},
    )


def symmetry_option(help: str) -> Any:
    def read(value: Any, name: str) -> str:
        return choose(name, text(value, name), SYMMETRIES)

    return option(read, help, metavar="|".join(SYMMETRIES))


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """Subclasses become frozen dataclasses."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, declared.read(value, name.replace("_", " ")))

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls)}  # type: ignore[arg-type]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls(**given)

    @classmethod
    def expanded(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """With the options of any file that they name."""
        return dict(given)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{name: getattr(self, name) for name in self.declared()} | changes)


def command(
    request_type: type[Group],
) -> Callable[[Callable[[Group], Result]], Callable[..., Result]]:
    """Turns a function of a request into one of its options, where None means not given."""
    signature = inspect.signature(request_type)

    def decorate(run: Callable[[Group], Result]) -> Callable[..., Result]:
        @wraps(run)
        def function(*arguments: Any, **keywords: Any) -> Result:
            bound = signature.bind_partial(*arguments, **keywords).arguments
            given = request_type.expanded({n: v for n, v in bound.items() if v is not None})
            signature.bind(**{**bound, **given})
            if lacking := [n for n in bound.keys() - given if _is_required(signature, n)]:
                raise BadInput(f"{run.__name__} needs its {lacking[0]}, which can't be None.")
            return run(request_type.of(given))

        vars(function).update(
            request_type=request_type,
            __signature__=signature.replace(return_annotation=run.__annotations__["return"]),
        )
        return function

    return decorate


def _is_required(signature: inspect.Signature, name: str) -> bool:
    return signature.parameters[name].default is inspect.Parameter.empty


def wrong_type(name: str, wanted: str, value: object) -> BadInput:
    return BadInput(f"The {name} must be {wanted}, not {' '.join(repr(value).split())[:60]}.")


def scalar(value: Any) -> Any:
    """A NumPy number or string as Python's own."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value


def is_number(value: object) -> bool:
    return isinstance(scalar(value), Real) and not isinstance(scalar(value), bool)


def flag(value: Any, name: str) -> bool:
    if not isinstance(scalar(value), int) or value not in (0, 1):
        raise wrong_type(f"option {name}", "True or False", value)
    return bool(value)


def text(value: Any, name: str) -> str:
    if not isinstance(scalar(value), str):
        raise wrong_type(name, "text", value)
    return str(value)


def number(value: Any, name: str) -> float:
    if isinstance(value, str):
        return parse_number(value, name)
    if not is_number(value) or not math.isfinite(value):
        raise wrong_type(name, "a number", value)
    return float(value)


def whole(value: Any, name: str) -> int:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) or (is_number(value) and int(value) == value):
            return int(value)
    raise wrong_type(f"option {name}", "a whole number", value)


def signed_length(value: Any, name: str) -> float:
    """Metres, from a number of them or from text with a unit."""
    return parse_length(value, name, signed=True) if isinstance(value, str) else number(value, name)


def length(value: Any, name: str) -> float:
    if isinstance(value, str):
        return parse_length(value, name)
    if not is_number(value) or not 0 < value < math.inf:
        raise wrong_type(name, 'metres above zero, or text like "4.5mm"', value)
    return float(value)


def path(value: Any, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, "a path", value)
    return Path(value)


def instance(kind: type) -> Reader:
    def read(value: Any, name: str) -> Any:
        if not isinstance(value, kind):
            raise wrong_type(name, f"a {kind.__name__}", value)
        return value

    return read


def listed(value: Any) -> list[Any]:
    """One value or several, as a list."""
    is_one = isinstance(scalar(value), str | bytes | Mapping) or is_number(value)
    return [scalar(value)] if is_one or not isinstance(value, Iterable) else list(value)


def several(read: Reader) -> Reader:
    return lambda value, name: tuple(read(each, name) for each in listed(value))


def stored_path(source: object) -> str | None:
    """Absolute, so that a run resumes from any folder. None for what is in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    # `Path.exists` fails on a code that is too long for a file's name.
    return str(Path(source).absolute() if os.path.exists(source) else source)  # noqa: PTH110


def stored_paths(sources: Iterable[object]) -> list[str]:
    return list(filter(None, map(stored_path, sources)))


def _callback(value: Any, name: str) -> Any:
    if not callable(value):
        raise wrong_type(name, "a function of (done, total, status)", value)
    return value


def _seed(value: Any, name: str) -> int:
    seed = whole(value, name)
    check_range("--seed", seed, 0, MAX_SEED)
    return seed


def _workers(value: Any, name: str) -> int:
    count = whole(value, "number of workers")
    check_range("--workers", count, 1, MAX_WORKERS)
    return count


class Watched(Options):
    progress: Progress = option(_callback, default=silent, store=None)


class Output(Watched):
    output: Path | None = option(
        path, "Where to write. [default: a free name in this folder]", "--output", "-o", store=None
    )
    force: bool = option(flag, "Overwrite the output if it exists.", default=False, store=None)

    def check_output(self, inputs: Iterable[Path] = (), *, folder: bool = False) -> None:
        """Refuse, before any work, an output that may not be written or is among the inputs."""
        if self.output is not None:
            spare_inputs([check_output(self.output, self.force, folder=folder)], inputs)


class BatchOutput(Output):
    lean: bool = option(flag, "Leave /geometry out of the batch.", default=False)


class Seeded(Options):
    # Four bytes are short enough to type, and exact in a MATLAB double.
    seed: int = option(
        _seed,
        "The same seed gives the same result. [default: a fresh one]",
        metavar="N",
        factory=lambda: int.from_bytes(urandom(4), "little"),
    )


class Workers(Options):
    workers: int | None = option(
        _workers, "Processes to solve in. [default: all cores]", metavar="N", store=None
    )
    scheduler: str | None = option(
        text, "Solve on the Dask cluster at this address.", metavar="ADDRESS", store=None
    )
