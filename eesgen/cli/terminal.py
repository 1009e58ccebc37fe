"""The standard streams, and the progress bars, hints and tables on them."""

import errno
import io
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import eesgen
from eesgen.errors import Diverged, Unmet
from eesgen.files import Unwritten, partial_folder

if TYPE_CHECKING:
    from eesgen.options import Progress

TYPED_WORDS: ContextVar[Sequence[str]] = ContextVar("typed_words")
"""The command line of the running command, without the program."""


@contextmanager
def progress_bar(title: str) -> Iterator["Progress"]:
    """A callback that draws on standard error, and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total, status: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=12),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=None, status="")
        yield lambda done, total, status: bar.update(
            task, completed=done, total=total, status=status
        )


@contextmanager
def offering_resume(command: str, given: Mapping[str, Any]) -> Iterator[None]:
    """Says how to carry on, if Ctrl-C, a lost worker, or a full disk or memory leaves work."""
    try:
        yield
    except (KeyboardInterrupt, MemoryError, Unmet, Unwritten) as stop:
        output = given.get("output")
        resumes = "resume" in getattr(eesgen, command).request_type.declared()
        is_kept = output and os.path.isdir(partial_folder(output))  # noqa: PTH112, as it never raises
        if resumes and is_kept and not isinstance(stop, Diverged):
            # All that was typed stays, since a run doesn't store --force or --workers.
            words = list(TYPED_WORDS.get())
            added = [] if given.get("resume") else ["--resume"]
            # A typed name is text, and a default one a path.
            added += [f"--output={output}"] if isinstance(output, Path) else []
            after = words.index(command) + 1
            line = _command_line([*_program(), *words[:after], *added, *words[after:]])
            emit(sys.stderr, f"Finished work is kept. Carry on with: {line}\n")
        raise


def _program() -> list[str]:
    """As it was started, since `eesgen` need not be on the path."""
    started = Path(sys.argv[0])
    if started.name == "__main__.py":
        return [sys.executable, "-m", "eesgen"]
    found = shutil.which("eesgen")
    is_on_path = found is not None and Path(found).parent == started.parent
    return [str(started)] if started.stem == "eesgen" and not is_on_path else ["eesgen"]


def _command_line(words: Sequence[str]) -> str:
    if sys.platform != "win32":
        return shlex.join(words)
    # Double quotes are the only ones that both PowerShell and cmd know.
    return " ".join(word if re.fullmatch(r"[\w.:\\/=+-]+", word) else f'"{word}"' for word in words)


def prepare_streams() -> None:
    """So that no write fails for a stream that was closed, or for a letter that it lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # This also takes the free descriptor, which a result's file would get otherwise.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def emit(stream: TextIO, text: str) -> OSError | None:
    """Write at once, and return the failure, if any. A reader that has left is none."""
    if stream.closed:
        return None
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python would flush it again on the way out, and then exit with status 120.
        with suppress(OSError):
            stream.close()
        # Windows reports a closed pipe as EINVAL.
        return None if error.errno in (errno.EPIPE, errno.EINVAL) else error
    return None


def print_table(rows: Sequence[Sequence[object]], flush_left: int = 1) -> None:
    """Plain columns that survive a pipe: so many flush left, and the others flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.ljust(width) if place < flush_left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def figure_text(value: float | None) -> str:
    """A count in full, anything else to four decimals, and nothing for None."""
    if value is None:
        return ""
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.4f}"
