"""The HDF5 batch, to and from a file."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from eesgen import __version__
from eesgen.batches import extras
from eesgen.batches.batch import MAX_CELL_SIZE, Batch, check_batch_name
from eesgen.batches.datasets import ColumnWriter, StoredColumn, held_within, identity_of, opened
from eesgen.batches.layout import (
    COLUMN_TYPES,
    GEOMETRY,
    GROUPS,
    SINCE_FORMAT,
    SIZES,
    SWEEP,
    FileLayout,
    decoded,
    encoded,
    stored_geometry,
)
from eesgen.batches.provenance import Provenance
from eesgen.cells.classes import CLASS_NAMES
from eesgen.errors import BadInput, check_version
from eesgen.files import PathLike, atomic_file
from eesgen.options import BatchOutput
from eesgen.records.stack import MAX_SHEETS

NEWEST_FORMAT = 3
MAX_DESIGNS = 1_000_000_000
MAX_STORED_FREQUENCIES = 1_000_000

_HEADER = {
    "format": "eesgen",
    "eesgen_version": __version__,
    "axes": "design, row, column; row 0 is the top, columns run along +x; 1 is metal",
}
_HIGHEST = {"patterns": 1, "class": len(CLASS_NAMES) - 1}
_VALUES_AT_ONCE = 1 << 21


def write_batches(batches: Iterable[Batch], output: BatchOutput) -> Batch:
    """Stream batches with the same parts into one file. All but the columns are the last one's."""
    assert output.output is not None
    # Through a Python file, since HDF5's own driver can't close cleanly on a full disk.
    with (
        atomic_file(check_batch_name(output.output), output.force) as scratch,
        scratch.open("rb+") as stream,
        h5py.File(stream, "w") as file,
    ):
        writers: dict[str, ColumnWriter] = {}
        for batch in batches:
            files = batch.provenance.files
            lean = output.lean or (bool(files) and all(source.is_lean for source in files))
            for chunk in batch.chunks(_VALUES_AT_ONCE) if len(batch) else [batch[:]]:
                _append(file, writers, chunk, lean)
        for writer in writers.values():
            writer.flush()
        _finish(file, batch)
    return read_batch(output.output)


def _append(file: h5py.File, writers: dict[str, ColumnWriter], chunk: Batch, lean: bool) -> None:
    arrays = {
        path: np.asarray(column[:], COLUMN_TYPES[path.rpartition("/")[2]])
        for path, column in FileLayout.of(chunk).columns.items()
    }
    if not lean:
        arrays[GEOMETRY] = stored_geometry(chunk)
    for path, array in arrays.items():
        if path not in writers:
            writers[path] = ColumnWriter(file, path, array)
        writers[path].append(array)


def _finish(file: h5py.File, batch: Batch) -> None:
    layout = FileLayout.of(batch)
    file.update(layout.sweeps)
    layout.attributes[""] |= {**_HEADER, "format_version": layout.format_version}
    if batch.sheets > 1:
        layout.attributes[""]["axes"] = _HEADER["axes"].replace("design,", "design, sheet,")
    for group, attributes in layout.attributes.items():
        file[f"/{group}"].attrs.update({name: encoded(v) for name, v in attributes.items()})
    reserved = [name for name, since in SINCE_FORMAT.items() if since <= layout.format_version]
    extras.carry_over(batch, file, reserved)


def read_batch(path: PathLike) -> Batch:
    """The batch in a file. Its columns stay on disk until they are sliced."""
    source = Path(path)
    with opened(source) as file:
        _check_header(source, {name: decoded(value) for name, value in file.attrs.items()})
        layout = _read_layout(source, file)
        try:
            batch = layout.to_batch()
        except BadInput as error:
            raise BadInput(f"{source} is damaged, or can't be read: {error}") from None
        own = FileLayout.of(batch)
        own.attributes[""] |= dict.fromkeys([*_HEADER, "format_version"])
        found = extras.survey(file, source.absolute(), own, batch)
    return replace(batch, provenance=Provenance((found,)), path=source)


def _check_header(path: Path, attributes: Mapping[str, Any]) -> None:
    version = attributes.get("format_version")
    if attributes.get("format") != "eesgen" or not isinstance(version, int | float):
        raise BadInput(f"{path} is an HDF5 file, but no eesgen batch.")
    check_version(path, version, NEWEST_FORMAT)


def _read_layout(path: Path, file: h5py.File) -> FileLayout:
    layout = FileLayout(format_version=decoded(file.attrs["format_version"]))
    identity = identity_of(path)
    for group_name in GROUPS:
        group = held_within(file, group_name) if group_name else file
        if not isinstance(group, h5py.Group):
            continue
        layout.attributes[group_name] = {n: decoded(value) for n, value in group.attrs.items()}
        users = tuple(name for name, since in SINCE_FORMAT.items() if layout.format_version < since)
        users += SIZES * ("layers_listed" not in group.attrs)
        for name in (*COLUMN_TYPES, SWEEP):
            if name in users:
                continue
            if (dataset := _numbers(path, group, name, required=not group_name)) is None:
                continue
            within = dataset.name.lstrip("/")
            if name != SWEEP:
                place = path.absolute(), identity, within
                kind = COLUMN_TYPES[name], _HIGHEST.get(name)
                layout.columns[within] = StoredColumn(*place, dataset.shape, *kind)
            elif dataset.size <= MAX_STORED_FREQUENCIES:
                layout.sweeps[within] = np.asarray(dataset[:], np.float64)
            else:
                raise BadInput(
                    f"{path} is past the limit of {MAX_STORED_FREQUENCIES:,} frequencies."
                )
    if "patterns" not in layout.columns:
        raise BadInput(f"{path} is damaged: it lacks /patterns.")
    shape = layout.columns["patterns"].shape
    limits = MAX_DESIGNS, *(MAX_SHEETS for _ in shape[1:-2]), MAX_CELL_SIZE, MAX_CELL_SIZE
    if 0 in shape[1:] or any(map(operator.gt, shape, limits)):
        raise BadInput(
            f"{path} is past the limits of {MAX_DESIGNS:,} designs, {MAX_SHEETS} sheets "
            f"and {MAX_CELL_SIZE} pixels a side."
        )
    return layout


def _numbers(path: Path, group: h5py.Group, name: str, required: bool) -> h5py.Dataset | None:
    """The array of this name, if there is one. Where `required`, nothing else may have the name."""
    item = held_within(group, name)
    if isinstance(item, h5py.Dataset) and item.dtype.kind in "uifb" and item.shape:
        return item
    if required and group.get(name, getlink=True) is not None:
        fault = "is not stored in the file itself" if item is None else "is no array of numbers"
        raise BadInput(f"{path} is damaged, or can't be read: /{name} {fault}.")
    return None
