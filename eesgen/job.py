"""Jobs: a command's options in a TOML file (docs/jobs.md), and the job that repeats a request.

A value in the file is the command line's text, so each option's own reader is the only grammar.
"""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import Any

from eesgen import __version__
from eesgen.batches.batch import Batch
from eesgen.errors import BadInput
from eesgen.options import Option, Options, flag, listed, option, path
from eesgen.readers.text import check_file, read_text

SUFFIX = ".toml"
MAX_BYTES = 1_000_000

# Before the JSON of a value from Python that no text of the command line gives exactly.
_EXACT = "json:"
_RANGE = (
    "A range or a stock is only for `design`. Give one size; or leave the job out, since a "
    "designed batch stores its spec, period and stack."
)
_SINGLE_QUOTES = "Put a path in single quotes, like 'runs\\old.h5', or write it with /."


class JobOptions(Options):
    job: Path | None = option(
        path,
        "A file of options, which those given here override.",
        metavar="[JOB.toml]",
        store=None,
        kw_only=False,
    )

    @classmethod
    def passed_over(cls) -> Mapping[str, Option]:
        """Options of another command, which a job for both may hold."""
        return {}

    @classmethod
    def expanded(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        found = _with_job_apart(given)
        if "job" not in found:
            return found
        file = path(found["job"], "job")
        if not _is_job(file):
            raise BadInput(f"{file} is no job file, whose name ends in {SUFFIX}. See --help.")
        options = _read_options(file, cls, overridden=found) | found
        if "designs" in cls.declared() and "designs" not in options:
            raise BadInput(f"{file} names no designs. Give their file before it.")
        return options


def _is_job(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and Path(value).suffix.lower() == SUFFIX


def _with_job_apart(given: Mapping[str, Any]) -> dict[str, Any]:
    """A job may stand anywhere among the files of designs."""
    found = dict(given)
    files = found.get("designs")
    files = files if isinstance(files, list | tuple) else [files]
    if jobs := list(filter(_is_job, files)):
        if len(jobs) + ("job" in found) > 1:
            raise BadInput("A run takes one job file. Put the options of both in one.")
        found |= {"job": jobs[0], "designs": [each for each in files if not _is_job(each)]}
        if not found["designs"]:
            del found["designs"]
    return found


def _key_of(name: str, declared: Option) -> str:
    return (*declared.flags, name)[0].lstrip("-").replace("_", "-")


def _names_by_key(options: Mapping[str, Option]) -> dict[str, str]:
    """The command line's names, and Python's."""
    return {
        key.lstrip("-").replace("_", "-"): name
        for name, declared in options.items()
        if declared.help and name != "job"
        for key in (name, *declared.flags, *[f"no-{name}"] * (declared.read is flag))
    }


def _names_files(declared: Option) -> bool:
    return declared.read is path or "FILE" in (declared.metavar or "")


def _read_options(
    file: Path, request_type: type[JobOptions], overridden: Collection[str]
) -> dict[str, Any]:
    declared = request_type.declared()
    names = _names_by_key(declared)
    options: dict[str, Any] = {}
    keys: dict[str, str] = {}
    is_for_another = False
    for written, value in _read_table(file).items():
        key = written.lstrip("-").replace("_", "-")
        if any(isinstance(each, dict) for each in listed(value)):
            raise BadInput(
                f"{file} has the section or table [{written}], and a job has none. "
                'Write each option on a line of its own, like period = "8mm".'
            )
        if key not in names:
            if key not in _names_by_key(request_type.passed_over()):
                raise _unknown(file, written, {_key_of(n, declared[n]) for n in names.values()})
            is_for_another = True
            continue
        name = names[key]
        if keys.setdefault(name, written) != written:
            raise BadInput(f"{file} has both {keys[name]} and {written}, one option. Keep one.")
        if name not in overridden:
            try:
                options[name] = _read_value(value, name, declared[name], file.parent)
            except BadInput as error:
                cause = _RANGE if _is_for_another(value, name, request_type) else error
                raise BadInput(f"{file}, {written}: {cause}") from None
            if key == f"no-{_key_of(name, declared[name])}":
                options[name] = not options[name]
    if is_for_another:
        # Those files are the other command's results.
        return {n: v for n, v in options.items() if n not in ("output", "report", "force")}
    return options


def _is_for_another(value: Any, name: str, request_type: type[JobOptions]) -> bool:
    with suppress(BadInput, KeyError):
        _read_value(value, name, request_type.passed_over()[name], Path())
        return True
    return False


def _unknown(file: Path, key: str, keys: Collection[str]) -> BadInput:
    from difflib import get_close_matches

    nearest = get_close_matches(key[:100].lower().replace("_", "-"), sorted(keys), 1, cutoff=0.5)
    cure = f"Did you mean {nearest[0]}?" if nearest else "The keys are the options in --help."
    return BadInput(f"{file} has the unknown key {key[:100]!r}. {cure}")


def _read_table(file: Path) -> dict[str, Any]:
    import tomllib

    check_file(file, MAX_BYTES)
    text = read_text(file)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadInput(f"{file} has lists within lists. Write each as one plain list.") from None
    except ValueError as error:
        lines = text.rstrip("\n").split("\n")
        place = re.search(r"at line (\d+)", str(error))
        number = min(int(place[1]), len(lines)) if place else len(lines)
        cure = _cure(lines[number - 1].strip(" \t"), str(error).partition(" (at ")[0])
        raise BadInput(f"{file}, line {number}: {cure}") from None


def _cure(line: str, cause: str) -> str:
    """For a line that is not TOML, from the slips that people make."""
    key, equals, value = (part.strip() for part in line[:200].partition("#")[0].partition("="))
    if "overwrite" in cause:
        return f'{key} is given twice. Give several values as one list: {key} = ["…", "…"].'
    if re.search("[“”„‘’]", line):
        return 'The quotes are curly. Use straight ones, like "8mm".'
    if odd := re.search(r"[^\S \t]", line):
        return f"It has a special space (U+{ord(odd[0]):04X}). Type a plain one."
    if re.search(r'"[^"]*\\', line):
        return f"Between double quotes, a backslash begins an escape. {_SINGLE_QUOTES}"
    if value.lower() in ("true", "false"):
        return f"Write {key} = {value.lower()}, in lower case."
    if equals and value and not re.search("[\"']", value):
        items = re.split(r",\s+", value.strip("[]"))
        quoted = ", ".join(f"'{item}'" if "\\" in item else f'"{item}"' for item in items)
        is_list = len(items) > 1 or value.startswith("[")
        return f"Text needs quotes. Write {key} = {f'[{quoted}]' if is_list else quoted}."
    return (
        f"Can't read {line[:60]!r} ({cause}). "
        'Write lines like period = "8mm" or layer = ["sheet", "FR4:1.6mm"].'
    )


def _read_value(value: Any, name: str, declared: Option, folder: Path) -> Any:
    """As the command line would pass it on. A bare 8 is thus refused, and not taken for metres."""
    if declared.read is flag:
        if not isinstance(value, bool):
            raise BadInput("Write true or false, with no quotes.")
        return value
    if isinstance(value, str) and value.startswith(_EXACT):
        try:
            return declared.read(json.loads(value.removeprefix(_EXACT)), name)
        except (ValueError, TypeError, RecursionError):
            raise BadInput("Its JSON is damaged. Write it as on the command line.") from None
    values = value if isinstance(value, list) else [value]
    if not values or any(isinstance(each, bool | list) for each in values):
        raise BadInput("Give text in quotes, a number, or a list of those; or leave the key out.")
    try:
        texts = list(map(str, values))
    except ValueError:
        raise BadInput("The number is too long.") from None
    if any(re.search(r"[\0-\x1f]", text) for text in texts):
        raise BadInput(f"The text has an escape such as \\n or \\t in it. {_SINGLE_QUOTES}")
    if _names_files(declared):
        texts = [_located(text, folder, always=declared.read is path) for text in texts]
    given = texts if declared.repeatable or isinstance(value, list) else texts[0]
    declared.read(given, name.replace("_", " "))
    return given


def _located(text: str, folder: Path, always: bool) -> str:
    """A code, or a word such as `uniform`, is no path."""
    written = text.replace("\\", "/")
    located = str(folder / os.path.expanduser(written))  # noqa: PTH111, as it never raises
    is_path = re.search("[./~]", written) or any(map(os.path.exists, (located, written)))
    return located if always or is_path else text


@dataclass(frozen=True)
class Job:
    """What repeats `request`, wherever it runs and writes."""

    command: str
    request: Options

    def toml(self, folder: Path) -> str:
        """For a file in this folder."""
        import tomli_w

        options, in_memory = self._options(folder)
        notes = [f"Run this with `eesgen {self.command} JOB.toml`. From eesgen {__version__}."]
        notes += [f"Give `{key}` again: it came from Python, not a file." for key in in_memory]
        if "known" in self.request.declared() and os.environ.get("EESGEN_KNOWN"):
            notes.append("The designs in $EESGEN_KNOWN were skipped too.")
        plain = {
            key: v[0] if isinstance(v, list) and len(v) == 1 else v for key, v in options.items()
        }
        # A file's name may hold bytes that are no text.
        table = tomli_w.dumps(plain).encode(errors="replace").decode()
        return "".join(f"# {note}\n" for note in notes) + table

    def command_line(self) -> str:
        """For the working folder."""
        options, in_memory = self._options(Path())
        words = ["eesgen", self.command]
        words += options.pop("designs", ["FILE"] * ("designs" in in_memory))
        options |= {key: "FILE" for key in in_memory if key != "designs"}
        parameters = {_key_of(n, each): n for n, each in self.request.declared().items()}
        for key, value in options.items():
            if str(value).startswith(_EXACT):
                return f"eesgen {self.command} JOB.toml"
            if not isinstance(value, bool):
                dashed = f"-{key}" if len(key) == 1 else f"--{key}"
                words += [word for each in listed(value) for word in (dashed, str(each))]
            elif value != getattr(type(self.request), parameters[key]):
                words.append(f"--{key}" if value else f"--no-{key}")
        return shlex.join(words)

    def _options(self, folder: Path) -> tuple[dict[str, Any], list[str]]:
        """By key, and the keys of those that no file holds."""
        options: dict[str, Any] = {}
        in_memory = []
        for name, declared in self.request.declared().items():
            value, key = getattr(self.request, name), _key_of(name, declared)
            is_kept = declared.help and (declared.store or name == "designs")
            if not is_kept or value is None or (isinstance(value, tuple) and not value):
                continue
            if declared.read is flag:
                # Most switches are off, and say nothing.
                if value or getattr(type(self.request), name) is not False:
                    options[key] = value
            elif not _names_files(declared):
                options[key] = _typed(value, name, declared)
            elif all(files := [_relative(each, folder) for each in _each(value)]):
                options[key] = files if declared.repeatable else files[0]
            else:
                in_memory.append(key)
        return options, in_memory


def _each(value: object) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _relative(source: object, folder: Path) -> str | None:
    """None for what is only in memory. A generator knows its file; a batch may have changed."""
    if isinstance(source, Batch):
        return None
    file = source if isinstance(source, str | os.PathLike) else getattr(source, "path", None)
    if file is None or not os.path.exists(file):  # noqa: PTH110, as a code may be long
        return None if file is None else str(file)
    whole = Path(file).absolute().parent.resolve() / Path(file).name
    # On Windows, no relative path leads to another drive.
    with suppress(ValueError):
        return Path(os.path.relpath(whole, folder.resolve())).as_posix()
    return whole.as_posix()


def _typed(value: Any, name: str, declared: Option) -> Any:
    """The first spelling that the option reads back as this very value."""
    assert declared.store
    stored = declared.store(value)
    for spelling in _spellings(value, declared.repeatable):
        with suppress(BadInput):
            if declared.store(declared.read(spelling, name)) == stored:
                is_number = isinstance(value, int | float) and spelling == _text(value, False, "")
                return json.loads(str(spelling)) if is_number else spelling
    return _EXACT + json.dumps(stored)


def _spellings(value: Any, repeatable: bool) -> Iterator[str | list[str]]:
    """A record gives its own as `typed`; a bare number may be a length, and a tuple a pair."""
    value = getattr(value, "typed", value)
    for is_length, joint in product((False, True), "x,-"):
        if repeatable:
            yield [_text(each, is_length, joint) for each in listed(value)]
        else:
            yield _text(value, is_length, joint)


def _text(value: Any, is_length: bool, joint: str) -> str:
    value = getattr(value, "typed", value)
    if isinstance(value, tuple):
        return joint.join(_text(each, is_length, joint) for each in value)
    if not isinstance(value, float):
        return str(value)
    power, unit = (0, "") if not is_length else (3, "mm") if abs(value) >= 1e-4 else (6, "um")
    return f"{Decimal(repr(value)).scaleb(power).normalize():f}{unit}"
