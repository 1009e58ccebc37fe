"""From a Python function and its request's options to a command of the program."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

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

    def built(self, word: str, help: str) -> click.Command:
        """Only the options that were typed reach the function."""

        def call(**values: Any) -> None:
            switches = {name: values.pop(name) for name in self.switches}
            source_of = click.get_current_context().get_parameter_source
            given = {
                name: list(value) if isinstance(value, tuple) else value
                for name, value in values.items()
                if source_of(name) == ParameterSource.COMMANDLINE and value not in (None, ())
            }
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
            opposite = _OPPOSITE + name, _switch(name, python[name].default)
            parameters.append(click.Option(opposite, is_flag=True, hidden=True))
        # Few users need to say how a file is read, so the help has that last.
        parameters.sort(key=lambda parameter: parameter.name in Reading.declared())
        parameters += [
            click.Option([name, flag], is_flag=True, help=meaning)
            for name, (flag, meaning) in self.switches.items()
        ]
        return _EachOptionOnce(word, callback=call, params=parameters, help=help)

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


def _parameter(python: inspect.Parameter, declared: options.Option) -> click.Parameter:
    """Every value goes on as text, since the option's own reader takes that."""
    name, default = python.name, python.default
    required = default is python.empty
    if python.kind != python.KEYWORD_ONLY:
        count = -1 if declared.repeatable else 1
        return click.Argument(
            [name], required, declared.help, metavar=declared.metavar, nargs=count
        )
    if declared.read is options.flag:
        on, off = _switch(name, True), _switch(name, False)
        flags = {False: on, True: off, None: f"{on}/{off}"}
        return click.Option([name, flags[default]], is_flag=True, help=declared.help)
    shown = f"  [default: {default}]" if isinstance(default, int | float | str) else ""
    return click.Option(
        [name, *(declared.flags or [f"--{name.replace('_', '-')}"])],
        help=f"{declared.help}{shown}",
        metavar=declared.metavar or _METAVARS.get(declared.read, "VALUE"),
        multiple=declared.repeatable,
        required=required,
    )


def _switch(name: str, on: bool) -> str:
    return f"--{'' if on else 'no-'}{name.replace('_', '-')}"


class _EachOptionOnce(click.Command):
    """The parser by itself would keep the last of two values without a word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        *_, in_order = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(in_order).items():
            if count > 1 and not parameter.multiple:
                flag = (*parameter.opts, *parameter.secondary_opts)[0]
                raise BadInput(f"{flag} is given {count} times, and takes one value. Keep one.")
        return super().parse_args(ctx, args)
