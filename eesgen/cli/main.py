"""The `eesgen` program: finds the command, and turns errors into messages and exit statuses."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout
from importlib import import_module

import click

from eesgen import __version__
from eesgen.cli import terminal
from eesgen.errors import BadInput, EesgenError

COMMANDS = {
    "sample": "Write novel, distinct designs of a class to an HDF5 batch.",
    "simulate": "Compute each design's S-parameters with the full-wave solver.",
    "design": "Find designs that meet a spec as they will be built.",
    "check": "Tell whether designs meet a spec as they will be built.",
    "show": "Draw designs as a PNG, beside their curves if they have any.",
    "export": "Write a folder of drawings, curves, or a MEEP or HFSS script.",
    "attach": "Join outside results, or your own labels, to a copy of a batch.",
    "materials": "List the dielectrics and metals that a stack can name.",
    "train": "Train a generator, and write it to DIR/generator.onnx.",
    "evaluate": "Measure a generator's raw output by the VARGAN paper's protocol.",
    "compare": "Train several methods on one data set, and tabulate them.",
}
INTERRUPTED = 130

_ONLY_PRINTING = {"evaluate", "materials"}
_HELP = """Design, simulate and export pixelated frequency selective surfaces.

\b
Example:
  eesgen sample --size 9 --class HP -n 5000
"""


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of their use, and not of the alphabet."""
        return list(self.commands)


def build_app(loaded: Collection[str] = COMMANDS) -> click.Group:
    """The commands that aren't `loaded` are only listed, which keeps start-up short."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    app = _Program("eesgen", help=_HELP, context_settings=settings, no_args_is_help=False)
    click.version_option(__version__, message="eesgen %(version)s", help="Print the version.")(app)
    for name, summary in COMMANDS.items():
        if name in loaded:
            module = import_module(f"eesgen.cli.{name}")
            app.add_command(module.COMMAND.built(name, f"{summary}\n\n{module.HELP}"))
        else:
            app.add_command(click.Command(name, short_help=summary))
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    named = [word for word in words if word in COMMANDS][:1]
    # A scheduler's polite kill cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    terminal.prepare_streams()
    terminal.TYPED_WORDS.set(words)
    # Held back to the end, so that a failure to print can't cut the work short.
    with redirect_stdout(io.StringIO()) as printed:
        status, messages = _run(words, named)
    if failure := terminal.emit(sys.stdout, printed.getvalue()):
        messages = [f"Can't write to standard output: {failure.strerror}.", *messages]
        # Where the result is in a file or in the status, only a summary is lost.
        if not named or {*named} & _ONLY_PRINTING or {*words} & {"-h", "--help"}:
            status = status or BadInput.exit_status
    terminal.emit(sys.stderr, "".join(f"eesgen: {message}\n" for message in messages))
    return status


def _run(words: list[str], named: list[str]) -> tuple[int, list[str]]:
    """The exit status, and the message that goes with it, if any."""
    try:
        app = build_app(named)
        # Click's own main function would print on Ctrl-C.
        with app.make_context("eesgen", list(words)) as context:
            app.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code, []
    except EesgenError as error:
        return error.exit_status, [str(error)]
    except click.ClickException as error:
        cause = error.format_message()
        if isinstance(error, click.MissingParameter) and isinstance(error.param, click.Option):
            cause = f"{cause.removesuffix('.')}: {error.param.help}"
        return BadInput.exit_status, [f"{cause} See `{' '.join(['eesgen', *named])} --help`."]
    except MemoryError:
        return 1, ["Out of memory. Ask for less at once."]
    except KeyboardInterrupt:
        return INTERRUPTED, ["Interrupted. No existing file was changed."]
    return 0, []


def run_and_exit() -> None:
    # At the usual 700, the collector scans the libraries' objects again and again as they load.
    gc.set_threshold(100_000)
    # An idle BLAS thread spins for 2ⁿ cycles before it sleeps: by default, for up to 0.1 s a core.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    statuses: list[int] = []
    # Before any library's own handler, so that it runs after them all.
    atexit.register(_leave, statuses)
    statuses.append(main())
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """Taking every library apart on the way out would be a tenth of a short command's time."""
    for status in statuses:
        for stream in (sys.stdout, sys.stderr):
            terminal.emit(stream, "")
        os._exit(status)
