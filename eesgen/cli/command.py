"""From a Python function and its request's options to a command of the program."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from eesgen import options
from eesgen.cells.names import file_stem
from eesgen.cli.terminal import offering_resume, progress_bar
from eesgen.errors import BadInput, Unmet
from eesgen.files import free_name
from eesgen.readers.inputs import Reading
from eesgen.readers.names import is_typed_name, name_in

_METAVARS: Mapping[options.Reader, str] = {options.whole: "N", options.path: "PATH"}
_OPPOSITE = "opposite_of_"


@dataclass(frozen=True)
class Command:
    """`output` gives the default name from the options; `report` prints the function's result.

    `switches` are flags for `report` alone: its keyword, then the flag and its help.
    """

    function: Any
    title: str
    report: Callable[..., None]
    output: Callable[[Mapping[str, Any]], str] | None = None
    switches: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    def callback(self) -> Callable[..., None]:
        """What Typer inspects and calls. Only the options that were typed reach the function."""

        def call(**typed: Any) -> None:
            switches = {name: typed.pop(name) for name in self.switches}
            given = {name: v for name, v in typed.items() if v is not None and v != []}
            # What is on by default is typed as --no-….
            given |= {n: False for n in given if n in python and python[n].default is True}
            for name in undone:
                if given.pop(_OPPOSITE + name, None):
                    if name in given:
                        both = " and ".join(_switch(name, on) for on in (True, False))
                        raise BadInput(f"{both} are both given. Keep one.")
                    given[name] = python[name].default
            self._run(self.function.request_type.expanded(given), switches)

        python = inspect.signature(self.function).parameters
        declared: Mapping[str, options.Option] = self.function.request_type.declared()
        # Beside files of designs, a job is told from them by its name.
        among_designs = {"job"} if "designs" in declared else set()
        parameters = [
            _parameter(parameter, declared[name])
            for name, parameter in python.items()
            if declared[name].help is not None and name not in among_designs
        ]
        # A switch that a job has set can be set back.
        undone = [n for n in python if "job" in python and isinstance(python[n].default, bool)]
        for name in undone:
            opposite = typer.Option(_switch(name, python[name].default), hidden=True)
            parameters.append(_keyword(_OPPOSITE + name, Annotated[bool | None, opposite], None))
        # Few users need to say how a file is read, so the help has that last.
        parameters.sort(key=lambda parameter: parameter.name in Reading.declared())
        parameters += [
            _keyword(name, Annotated[bool, typer.Option(flag, help=help)], False)
            for name, (flag, help) in self.switches.items()
        ]
        vars(call)["__signature__"] = inspect.Signature(parameters)
        return call

    def _run(self, given: dict[str, Any], switches: Mapping[str, bool]) -> None:
        if self.output and "output" not in given and "resume" not in given:
            given["output"] = free_name(self.output(given))
        try:
            with offering_resume(self.function.__name__, given), progress_bar(self.title) as bar:
                result = self.function(**given, progress=bar)
        except Unmet as unmet:
            # What was found is reported before the error.
            if unmet.result is not None:
                self.report(unmet.result, **switches)
            raise
        self.report(result, **switches)


def input_stem(given: Mapping[str, Any]) -> str:
    """Of the first FILE argument, for the default name of an output."""
    first = given["designs"][0]
    stem = name_in(first) if is_typed_name(first) else Path(first).resolve().stem
    return file_stem(stem or "designs")


def _parameter(python: inspect.Parameter, declared: options.Option) -> inspect.Parameter:
    """Every value goes on as text, since the option's own reader takes that."""
    name, default = python.name, python.default
    if python.kind != python.KEYWORD_ONLY:
        argument = typer.Argument(metavar=declared.metavar, help=declared.help)
        kind: Any = list[str] if declared.repeatable else str | None
        return _keyword(name, Annotated[kind, argument], default)
    long = name.replace("_", "-")
    if declared.read is options.flag:
        on, off = _switch(name, True), _switch(name, False)
        flags = {False: on, True: off, None: f"{on}/{off}"}
        switch = typer.Option(flags[default], help=declared.help, show_default=False)
        return _keyword(name, Annotated[bool | None, switch], None)
    shown = f"  [default: {default}]" if isinstance(default, int | float | str) else ""
    valued = typer.Option(
        *declared.flags or [f"--{long}"],
        help=f"{declared.help}{shown}",
        metavar=declared.metavar or _METAVARS.get(declared.read, "VALUE"),
    )
    kind = list[str] | None if declared.repeatable else str | None
    required = python.empty if default is python.empty else None
    return _keyword(name, Annotated[kind, valued], required)


def _switch(name: str, on: bool) -> str:
    return f"--{'' if on else 'no-'}{name.replace('_', '-')}"


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


class EachOptionOnce(TyperCommand):
    """The parser by itself would keep the last of two values without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, in_order = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(in_order).items():
            if count > 1 and not parameter.multiple:
                flag = (*parameter.opts, *parameter.secondary_opts)[0]
                raise BadInput(f"{flag} is given {count} times, and takes one value. Keep one.")
        return super().parse_args(ctx, args)
