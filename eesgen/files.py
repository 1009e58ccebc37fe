"""Output that appears whole or not at all, overwrites nothing unasked, and can be resumed."""

import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from eesgen.errors import BadInput, Unmet

PathLike = str | os.PathLike[str]

SETTINGS_FILE = "settings.json"
_SCRATCH = ".eesgen-{}.tmp"


def partial_folder(output: PathLike) -> Path:
    """Where long work on `output` keeps its finished pieces."""
    return Path(f"{Path(output)}.partial")


def free_name(wanted: PathLike) -> Path:
    """`wanted`, or the first of `name-2.ext`, `name-3.ext`... that no result or run has."""
    first = Path(wanted)
    others = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
    return next(
        path
        for path in itertools.chain([first], others)
        if not os.path.lexists(path) and not partial_folder(path).exists()
    )


def check_output(output: PathLike, force: bool = False, *, folder: bool = False) -> Path:
    """Refuse, before any work, an output that could not or may not be written."""
    path = Path(output)
    with _naming_failures(path):
        if not path.absolute().parent.is_dir():
            raise BadInput(f"Can't write {path}: there is no folder {path.parent}. Make it first.")
        if not os.path.lexists(path):
            return path
        if not (path.is_dir() if folder else path.is_file()):
            kind = "folder" if folder else "plain file"
            raise BadInput(f"Can't write {path}: it exists and is not a {kind}. Name another -o.")
    if not force:
        raise BadInput(f"{path} exists. Name another -o, or add --force to overwrite it.")
    return path


@contextmanager
def atomic_file(output: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `output` if the block ends well."""
    path = check_output(output, force)
    # Resolved, so that overwriting a link replaces the file behind it.
    target = path.resolve()
    scratch = target.with_name(_scratch_name())
    with _naming_failures(path):
        scratch.touch(exist_ok=False)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            if not force:
                # A link takes the name only if it is free, but not every file system has links.
                with suppress(OSError):
                    target.hardlink_to(scratch)
                    return
                if os.path.lexists(target):
                    raise _keep_beside(scratch, path)
            elif target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(output: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a scratch folder that becomes `output` if the block ends well.

    With `force`, files of the same name are replaced and the folder's other files stay.
    """
    path = check_output(output, force, folder=True)
    scratch = (path if path.is_dir() else path.absolute().parent) / _scratch_name()
    with _naming_failures(path):
        scratch.mkdir()
        try:
            yield scratch
            if not path.exists():
                scratch.rename(path)
            elif force:
                shutil.copytree(scratch, path, dirs_exist_ok=True, copy_function=os.replace)
            else:
                raise _keep_beside(scratch, path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def stored_settings(output: PathLike | None) -> dict[str, Any]:
    """The settings with which the unfinished work on `output` began."""
    if output is None:
        raise BadInput("--resume needs the -o of the unfinished run.")
    file = partial_folder(output) / SETTINGS_FILE
    if not file.is_file():
        raise BadInput(f"Nothing to resume: there is no {file}. Run without --resume.")
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError, OSError):
        raise BadInput(f"{file} is damaged. Delete its folder and start again.") from None


def stored_request(output: PathLike | None, work: str, names: Iterable[str]) -> dict[str, Any]:
    """The arguments that began the unfinished work, which must be among `names`."""
    request = stored_settings(output).get("request")
    if not isinstance(request, dict) or request.keys() - names:
        raise other_work(output, work)
    return request


def other_work(output: PathLike | None, work: str) -> BadInput:
    return BadInput(f"The unfinished work on {output} is no {work}. Check -o.")


@contextmanager
def resumable(
    output: PathLike | None, settings: Mapping[str, Any], resume: bool = False, force: bool = False
) -> Iterator[Path | None]:
    """Yield `OUTPUT.partial/`, held by this process alone, and remove it if the block ends well.

    `settings` (JSON values) must equal the stored ones on `resume`. `force` discards earlier work.
    With no output there is no folder.
    """
    if output is None:
        yield None
        return
    from filelock import FileLock, Timeout

    folder = partial_folder(output)
    settings_file = folder / SETTINGS_FILE
    if resume:
        _refuse_changes(stored_settings(output), json.loads(json.dumps(dict(settings))), folder)
    with _naming_failures(folder):
        folder.mkdir(exist_ok=True)
        lock = FileLock(folder / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise BadInput(f"Another run is writing {output}. Wait, or name another -o.") from None

    def pieces() -> list[Path]:
        # A scratch file that a kill left behind is no finished work.
        others = {folder / "lock", settings_file, *folder.glob(_SCRATCH.format("*"))}
        return [path for path in folder.iterdir() if path not in others]

    finished = False
    try:
        if not resume:
            _start_afresh(folder, pieces(), settings_file.exists() and force)
            with atomic_file(settings_file, force=True) as scratch:
                scratch.write_text(json.dumps(dict(settings), indent=1), encoding="utf-8")
        yield folder
        finished = True
    finally:
        lock.release()
        if finished or not pieces():
            shutil.rmtree(folder, ignore_errors=True)


def _start_afresh(folder: Path, pieces: list[Path], may_discard: bool) -> None:
    if pieces and not may_discard:
        raise BadInput(
            f"{folder} holds unfinished work. Add --resume to carry on, or delete it to start anew."
        )
    for piece in pieces:
        if piece.is_dir():
            shutil.rmtree(piece)
        else:
            piece.unlink()


def _refuse_changes(stored: Mapping[str, Any], given: Mapping[str, Any], folder: Path) -> None:
    # A setting that only a later release has can't have been changed.
    changed = sorted(name for name in stored if stored[name] != given.get(name))
    if changed:
        raise BadInput(
            f"Can't resume with other settings ({', '.join(changed)}). "
            f"Use those in {folder / SETTINGS_FILE}, or name another -o."
        )


def _scratch_name() -> str:
    return _SCRATCH.format(os.urandom(6).hex())


def _keep_beside(scratch: Path, taken: Path) -> Unmet:
    other = free_name(taken)
    scratch.rename(other)
    return Unmet(f"Something else wrote {taken} meanwhile, so this result is in {other}.")


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise BadInput(f"Can't write {path}: {cause}. Name another place with -o.") from error
