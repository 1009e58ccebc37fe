"""Output that appears whole or not at all and overwrites nothing unasked."""

import errno
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from eesgen.errors import BadInput, Unmet

PathLike = str | os.PathLike[str]

SCRATCH = ".eesgen-{}.tmp"

_TAKEN = "Something else wrote {} meanwhile"
_OPEN = "{} is read-only, or in use by another program"

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds models/ and data/ inside the package; a checkout holds them beside it.
_SHIPPED = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent
MODELS, DATA = _SHIPPED / "models", _SHIPPED / "data"


class Unwritten(BadInput):
    """The system refused a write, as on a full disk."""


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
    with naming_failures(path):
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


def spare_inputs(
    outputs: Iterable[PathLike], inputs: Iterable[PathLike], lost: str = "what it holds"
) -> None:
    """Refuse to replace a file that was read, by any name or link. `lost` is what would go."""
    replaced = {_identity(output): output for output in outputs if Path(output).exists()}
    for source in inputs if replaced else ():
        if Path(source).exists() and (output := replaced.get(_identity(source))):
            raise BadInput(
                f"{output} is also an input, and replacing it would lose {lost}, even with "
                "--force. Name another -o."
            )


def _identity(path: PathLike) -> tuple[int, int] | Path:
    status = Path(path).stat()
    # On some of Windows' network drives, every file has the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else Path(path).resolve()


@contextmanager
def atomic_file(output: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `output` if the block ends well."""
    path = check_output(output, force)
    # Resolved, so that overwriting a link replaces the file behind it.
    target = path.resolve()
    scratch = target.with_name(_scratch_name())
    with naming_failures(path):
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
                    raise _keep_beside(scratch, path, _TAKEN)
            elif target.exists():
                shutil.copymode(target, scratch)
            try:
                scratch.replace(target)
            except PermissionError:
                raise _keep_beside(scratch, path, _OPEN) from None
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(
    output: PathLike, force: bool = False, inputs: Iterable[PathLike] = ()
) -> Iterator[Path]:
    """Yield a scratch folder that becomes `output` if the block ends well.

    With `force`, files of the same name are replaced and the folder's other files stay. None
    of `inputs` is ever replaced.
    """
    path = check_output(output, force, folder=True)
    scratch = (path if path.is_dir() else path.absolute().parent) / _scratch_name()
    with naming_failures(path):
        scratch.mkdir()
        try:
            yield scratch
            if not path.exists():
                scratch.rename(path)
            elif force:
                _merge(scratch, path, inputs)
            else:
                raise _keep_beside(scratch, path, _TAKEN)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _merge(scratch: Path, folder: Path, inputs: Iterable[PathLike]) -> None:
    """Move the new files in, or keep them all beside it if an old one is open elsewhere."""
    moves = {new: folder / new.relative_to(scratch) for new in scratch.rglob("*") if new.is_file()}
    replaced = [old for old in moves.values() if old.is_file()]
    spare_inputs(replaced, inputs)
    try:
        # Windows refuses even this for an open file, so old and new files don't get mixed.
        for old in replaced:
            old.replace(old)
        _move_all(moves)
    except PermissionError:
        for new, old in moves.items():
            if not new.exists():
                shutil.copy(old, new)
        raise _keep_beside(scratch, folder, f"A file in {_OPEN}") from None


def _move_all(moves: Mapping[Path, Path]) -> None:
    """Ctrl-C comes too late here, since it would leave old and new files mixed."""
    while True:
        with suppress(KeyboardInterrupt):
            for new in filter(Path.exists, moves):
                moves[new].parent.mkdir(parents=True, exist_ok=True)
                new.replace(moves[new])
            return


def _scratch_name() -> str:
    return SCRATCH.format(os.urandom(6).hex())


def _keep_beside(scratch: Path, wanted: Path, cause: str) -> Unmet:
    # A folder such as "." has no name to count on from.
    other = free_name(wanted.resolve() if wanted.name in ("", "..") else wanted)
    shutil.move(scratch, other)
    return Unmet(f"{cause.format(wanted)}, so this result is in {other}.")


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "Make room, or name another place" if is_full else "Name another place"
        raise Unwritten(f"Can't write {path}: {cause}. {cure} with -o.") from error
