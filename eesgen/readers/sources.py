"""What a function's FILE argument may be, and how it becomes a batch."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.hdf5 import read_batch
from eesgen.batches.joining import join
from eesgen.batches.provenance import Provenance, SourceFile
from eesgen.batches.stacking import stacked
from eesgen.cells.names import CURVES_SUFFIX, INDEX_FILE, PANEL
from eesgen.errors import BadInput
from eesgen.readers.code_table import patterns_from_codes, read_index
from eesgen.readers.inputs import Designs, DesignsInput, Reading
from eesgen.readers.names import NAME, is_hash, is_typed_name, name_in, sheet_in
from eesgen.readers.pattern_array import Patterns, patterns_from_array
from eesgen.readers.pattern_files import DRAWING_SUFFIXES, HDF5_SUFFIXES, SUFFIXES, read_patterns
from eesgen.readers.text import NotPatterns, naming
from eesgen.records.physics import Physics, Structure
from eesgen.records.setup import NOTHING_STATED
from eesgen.records.spec import SpecOptions
from eesgen.records.stack import MAX_SHEETS

MAX_FILES = 1_000_000


class _Read(NamedTuple):
    path: Path | None
    patterns: Patterns


class _Loading(Structure, DesignsInput):
    pass


def load(designs: Designs | Sequence[Designs], **options: Any) -> Batch:
    """The designs in a file, a folder, an array or a list of codes; or in a file for each sheet.

    A large HDF5 batch stays on disk. The keywords are the options for reading patterns, such as
    `pixels`, and those for what is built, such as `period` and `corners`, which are then stored.
    """
    given = _Loading.of({"designs": designs, **options})
    batch = load_one(given)
    return batch.with_physics(given) if options.keys() & Structure.declared() else batch


def load_one(given: DesignsInput) -> Batch:
    if isinstance(given, Physics) and given.setup and given.setup.period_m:
        # The readers of drawings need these two.
        setup = given.setup
        period = setup.lattice_m if setup.period_y_m else setup.period_m
        given = given.replace(period=given.period or period, corners=given.corners or setup.corners)
    sources, structure = given.designs, given if isinstance(given, Structure) else None
    if not isinstance(sources, tuple):
        return _as_one(list(load_each([sources], given)), sources)
    # Codes and arrays are designs, unless the stack has a sheet for each.
    sheets = (
        len(structure.applied_to(NOTHING_STATED).stack.sheets)
        if structure and structure.names_layers
        else 1
    )
    if sheets != len(sources) and all(map(is_typed_name, sources)):
        return _as_one(list(load_each([np.array(sources)], given)), "The list")
    is_set = sheets == 1 and isinstance(given, SpecOptions) and given.states
    if is_set or (sheets != len(sources) and all(isinstance(s, np.ndarray) for s in sources)):
        return _as_one(list(load_each(sources, given)), "The list")
    if len(sources) > MAX_SHEETS:
        raise BadInput(
            f"Several files are the sheets of one stack, which has at most {MAX_SHEETS}. For "
            f"{len(sources):,} designs, name their folder."
        )
    return stacked([_as_one(list(load_each([one], given)), one) for one in sources], structure)


def _as_one(batches: list[Batch], source: object) -> Batch:
    name = source if isinstance(source, str | os.PathLike) else "The list"
    if not batches:
        raise BadInput(f"{name} holds no designs: no {', '.join(SUFFIXES)}, or drawing.")
    # Drawings have grids of their own, but among cells of pixels another size is a slip.
    has_drawings = any(map(_is_drawn, batches))
    batches = _under_one_rule(batches)
    kinds = {(batch.sheets if has_drawings else batch.kind, batch.corners) for batch in batches}
    if len(kinds) > 1:
        described = " and of ".join(sorted(set(map(_kind, batches))))
        raise BadInput(f"{name} mixes cells of {described}. Keep them apart.")
    return join(batches) if len(batches) > 1 else batches[0]


def _is_drawn(batch: Batch) -> bool:
    cells = batch.cells
    return (
        cells.grids is not None
        or cells.outlines is not None
        or any(map(_is_drawing, batch.provenance.paths[:1]))
    )


def _under_one_rule(batches: list[Batch]) -> list[Batch]:
    """Cells that have neither a corner rule nor contacts take the rule of the others."""
    rules = {batch.corners for batch in batches if batch.setups.shared.states("corners")}
    if len(rules) != 1:
        return batches
    stating = Structure(corners=rules.pop())
    return [
        batch
        if batch.setups.shared.states("corners") or batch.cells.contacts().any()
        else batch.with_physics(stating)
        for batch in batches
    ]


def _kind(batch: Batch) -> str:
    rule = batch.corners if batch.setups.shared.states("corners") else "no rule for"
    return f"{batch.kind} with {rule} corners"


def load_each(sources: Iterable[Designs], reading: Reading) -> Iterator[Batch]:
    """One batch or more for each source; their sizes may differ."""
    for source in sources:
        if isinstance(source, Batch):
            yield source
        elif isinstance(source, np.ndarray) and source.dtype.kind != "U":
            yield from _batches([_Read(None, patterns_from_array(source, reading))])
        elif isinstance(source, np.ndarray) or is_typed_name(source):
            found = patterns_from_codes("\n".join(["code", *np.asarray(source).ravel().tolist()]))
            yield from _batches(_Read(None, patterns) for patterns in found)
        elif Path(source).is_dir():
            yield from _read_folder(Path(source), reading)
        else:
            yield from read_files([Path(source)], reading)


def files_under(folder: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    """At any depth, with `cell2` before `cell10`; hidden files and unfinished work are left out."""

    def refuse(error: OSError) -> None:
        raise BadInput(f"Can't read the folder {error.filename}: {error.strerror}.")

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [n for n in folders if not n.startswith(".") and not n.endswith(".partial")]
        visible = (name for name in names if not name.startswith((".", "~$")))
        found += [Path(parent, name) for name in visible if name.lower().endswith(suffixes)]
        if len(found) > MAX_FILES:
            raise BadInput(f"{folder} is past the limit of {MAX_FILES:,} files. Split it.")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def holds_patterns(path: Path) -> bool:
    """By its name, in a folder. An export's index, curves and panel of several designs don't."""
    name = path.name
    is_exported = name == INDEX_FILE or name.endswith(CURVES_SUFFIX) or _is_panel(path)
    return name.lower().endswith(SUFFIXES) and not is_exported


def _is_panel(path: Path) -> bool:
    is_named_so = re.fullmatch(rf"{PANEL}(-map|-sheet\d)?", path.stem)
    return bool(is_named_so) and path.with_name(INDEX_FILE).exists()


def _pattern_files(folder: Path) -> list[Path]:
    paths = files_under(folder, (*SUFFIXES, *DRAWING_SUFFIXES))
    exports = {path.parent for path in paths if path.name == INDEX_FILE}
    found = [
        path
        for path in paths
        if holds_patterns(path) or (_is_drawing(path) and not _is_panel(path))
    ]
    for export in sorted(exports):
        own = [path for path in found if path.parent == export and NAME.search(path.name)]
        chosen = _one_format(own, export / INDEX_FILE)
        left_out = set(own).difference(chosen)
        found = [path for path in found if path not in left_out] + [*set(chosen).difference(own)]
    return found


def _one_format(paths: list[Path], index: Path) -> list[Path]:
    """An export may hold a design in several formats. Pixels and codes are exact, and quick."""
    if not any(map(holds_patterns, paths)) and not any(map(is_hash, read_index(index))):
        return [index]
    chosen: dict[str | None, Path] = {}
    for path in sorted(paths, key=lambda path: (_is_drawing(path), path.suffix)):
        chosen.setdefault(name_in(path.name), path)
    return [path for path in paths if path.suffix == chosen[name_in(path.name)].suffix] or [index]


def _is_drawing(path: Path) -> bool:
    return path.suffix.lower() in DRAWING_SUFFIXES


def _read_folder(folder: Path, reading: Reading) -> Iterator[Batch]:
    """An export of stacks has a file for each sheet of a design."""
    for stack, group in groupby(_pattern_files(folder), _stack_of):
        paths = list(group)
        if stack is None:
            yield from read_files(paths, reading, lenient=True)
        elif [sheet_in(path.stem) for path in paths] == list(range(1, len(paths) + 1)):
            sheets = [_as_one(list(read_files([path], reading)), path) for path in paths]
            rules = {sheet.corners if sheet.setup.states("corners") else None for sheet in sheets}
            yield stacked(sheets, Structure(corners=rules.pop() if len(rules) == 1 else None))
        else:
            raise BadInput(f"The sheets of {stack[1]} in {stack[0]} don't run 1, 2, 3… Mend that.")


def _stack_of(path: Path) -> tuple[Path, str] | None:
    name = sheet_in(path.stem) and name_in(path.name)
    return (path.parent, name) if name else None


def read_files(paths: Iterable[Path], reading: Reading, lenient: bool = False) -> Iterator[Batch]:
    """`lenient` passes over pictures from `show`. Like patterns in a row make one batch."""
    for (are_drawings, are_batches), group in groupby(paths, _kind_of_file):
        if are_drawings:
            from eesgen.readers.drawing import read_drawing

            yield from (read_drawing(path, reading) for path in group)
        elif are_batches:
            yield from map(read_batch, group)
        else:
            yield from _batches(_read_each(group, reading, lenient))


def _kind_of_file(path: Path) -> tuple[bool, bool]:
    return _is_drawing(path), not _is_drawing(path) and _is_batch(path)


def _is_batch(path: Path) -> bool:
    """A batch may have any name, since -o takes any. Its reader names a missing or bad file."""
    suffix = path.suffix.lower()
    if suffix in SUFFIXES and suffix not in HDF5_SUFFIXES:
        return False
    with suppress(OSError, ValueError, KeyError, RuntimeError), h5py.File(path) as file:
        return bool({"format", "format_version"} <= file.attrs.keys())
    return suffix in HDF5_SUFFIXES or not path.is_file() or not os.access(path, os.R_OK)


def _read_each(paths: Iterable[Path], reading: Reading, lenient: bool) -> Iterator[_Read]:
    """An exported table of pixels has its corner rule in the index beside it."""
    for folder, within in groupby(paths, lambda path: path.parent):
        index = folder / INDEX_FILE
        rules = read_index(index) if index.is_file() else {}
        for path in within:
            with suppress(*[NotPatterns] * lenient):
                for patterns in read_patterns(path, reading):
                    if rules and patterns.corners is None:
                        patterns = replace(patterns, corners=rules.get(name_in(path.name) or ""))
                    yield _Read(path, patterns)


def _batches(found: Iterable[_Read]) -> Iterator[Batch]:
    def kind(read: _Read) -> tuple[tuple[int, ...], str | None, object]:
        return read.patterns.pixels.shape[1:], read.patterns.corners, read.patterns.outline

    for (_, corners, _), group in groupby(found, kind):
        alike = list(group)
        if (outline := alike[0].patterns.outline) and alike[0].path:
            from eesgen.readers.drawing import drawn_batch

            with naming(alike[0].path):
                yield drawn_batch([outline], alike[0].path)
            continue
        pixels = np.concatenate([read.patterns.pixels for read in alike])
        files = (SourceFile(path.absolute(), len(of.pixels)) for path, of in alike if path)
        batch = Batch.from_patterns(pixels, corners=corners)
        yield replace(batch, provenance=Provenance(tuple(files)))
