"""What users add to a batch's file, and how it follows the designs into a new one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Batch
from eesgen.batches.datasets import held_within, identity_of, opened, read_rows
from eesgen.batches.layout import GEOMETRY, FileLayout
from eesgen.batches.provenance import Provenance, SourceFile

BY_FILE = "by_file"
"""The group for what can't stand at its own path: it differs by file, or the name is taken."""


def survey(file: h5py.File, path: Path, own: FileLayout, batch: Batch) -> SourceFile:
    """All that a file holds beside `own`, which is what its batch would write."""
    datasets = {*own.columns, *own.sweeps, GEOMETRY}
    extras, attributes = [], {}
    for group_name, names in own.attributes.items():
        group = file[f"/{group_name}"]
        attributes[group_name] = {n: group.attrs[n] for n in group.attrs if n not in names}
        for name in group:
            within = f"{group_name}/{name}".lstrip("/")
            if within not in datasets and within not in own.attributes:
                extras.append(within)
            elif within in datasets and (dataset := held_within(group, name)) is not None:
                attributes[_with_origin(within, batch)] = dict(dataset.attrs)
    is_lean = file.get(GEOMETRY, getlink=True) is None
    noted = {name: found for name, found in attributes.items() if found}
    return SourceFile(path, len(batch), identity_of(path), is_lean, tuple(extras), noted)


def _with_origin(path: str, batch: Batch) -> str:
    """A note on curves follows them, whether they are at the top or set aside."""
    return f"{batch.origin}/{path}" if batch.origin and path in ("s_real", "s_imag") else path


def users_attributes(provenance: Provenance, of: str = "") -> dict[str, Any]:
    """Those on which all the files agree."""
    first, *others = [file.attributes.get(of, {}) for file in provenance.files] or [{}]
    return {
        name: value
        for name, value in first.items()
        if all(name in other and _same(value, other[name]) for other in others)
    }


def carry_over(batch: Batch, new: h5py.File, reserved: Sequence[str]) -> None:
    """A user's dataset with a `reserved` name would be taken for eesgen's, and so is moved."""
    provenance = batch.provenance
    homes = [f"{BY_FILE}/{name}" for name in _distinct_names(provenance.paths)]
    for owner in {owner for file in provenance.files for owner in file.attributes}:
        path = next((p for p in ("s_real", "s_imag") if _with_origin(p, batch) == owner), owner)
        target = new.get(f"/{path}")
        agreed = users_attributes(provenance, owner) if target is not None else {}
        agreed = {name: value for name, value in agreed.items() if name not in target.attrs}
        for name, value in agreed.items():
            target.attrs[name] = value
        for file, home in zip(provenance.files, homes, strict=True):
            for name, value in file.attributes.get(owner, {}).items():
                if name not in agreed:
                    new.require_group(home).attrs[f"{owner}/{name}".lstrip("/")] = value
    if any(file.extras for file in provenance.files):
        with ExitStack() as stack:
            olds = [
                stack.enter_context(opened(file.path, file.identity)) if file.extras else None
                for file in provenance.files
            ]
            _Carrier(provenance, olds, homes, new).carry_all(reserved)


class _Carrier:
    """A dataset with an axis as long as its file's list of designs has a value for each."""

    def __init__(
        self, provenance: Provenance, olds: Sequence[Any], homes: Sequence[str], new: h5py.File
    ) -> None:
        self._files, self._rows = provenance.files, provenance.rows
        self._olds, self._homes, self._new = olds, homes, new
        self._is_plain_copy = len(olds) == 1 and self._rows is None

    def carry_all(self, reserved: Sequence[str]) -> None:
        for path in dict.fromkeys(path for file in self._files for path in file.extras):
            holders = [number for number, file in enumerate(self._files) if path in file.extras]
            is_taken = self._new.get(path, getlink=True) is not None
            self._carry(path, holders, not is_taken and path.rpartition("/")[2] not in reserved)

    def _carry(self, path: str, holders: list[int], is_free: bool) -> None:
        items = [held_within(self._olds[number], path) for number in holders]
        is_everywhere = is_free and len(holders) == len(self._files)
        if is_everywhere and self._is_plain_copy:
            _copy(self._olds[0], path, self._new, path)
        elif all(isinstance(item, h5py.Group) for item in items):
            self._carry_group(path, holders, items, is_everywhere)
        elif is_everywhere and (axis := self._shared_axis(items)) is not None:
            self._write_by_design(path, items, axis)
        elif is_everywhere and None not in items and self._are_alike(items):
            _copy(self._olds[0], path, self._new, path)
        else:
            for number in holders:
                _copy(self._olds[number], path, self._new, f"{self._homes[number]}/{path}")

    def _carry_group(self, path: str, holders: list[int], groups: list[Any], at_home: bool) -> None:
        for number, group in zip(holders, groups, strict=True):
            agrees = at_home and _same_attributes(group, groups[0])
            place = path if agrees else f"{self._homes[number]}/{path}"
            self._new.require_group(place).attrs.update(group.attrs)
        # A group that holds itself has no end.
        if path.count("/") > 32:
            return
        for name in dict.fromkeys(name for group in groups for name in group):
            inner = [n for n, group in zip(holders, groups, strict=True) if name in list(group)]
            self._carry(f"{path}/{name}", inner, at_home)

    def _shared_axis(self, items: list[Any]) -> int | None:
        """The first axis that runs along the designs in every file."""
        if not all(isinstance(item, h5py.Dataset) and item.shape for item in items):
            return None
        for axis in range(items[0].ndim):
            before, after = items[0].shape[:axis], items[0].shape[axis + 1 :]
            if all(
                (item.shape, item.dtype) == ((*before, file.count, *after), items[0].dtype)
                and _same_attributes(item, items[0])
                for item, file in zip(items, self._files, strict=True)
            ):
                return axis
        return None

    def _write_by_design(self, path: str, items: list[Any], axis: int) -> None:
        rows = None if self._rows is None else np.asarray(self._rows, np.intp)
        if len(items) == 1 and axis == 0 and rows is not None:
            values = read_rows(items[0], rows, f"/{path}")
        else:
            values = np.concatenate(list(_whole(items, path)), axis)
            values = values if rows is None else values.take(rows, axis)
        dataset = self._new.create_dataset(path, data=values, dtype=items[0].dtype)
        dataset.attrs.update(items[0].attrs)

    def _are_alike(self, items: list[Any]) -> bool:
        first, *others = items
        return all(
            isinstance(item, h5py.Dataset)
            and isinstance(first, h5py.Dataset)
            and _same_attributes(item, first)
            and _same(*_whole([item, first], item.name))
            for item in others
        )


def _whole(datasets: list[Any], path: str) -> Iterator[NDArray[Any]]:
    return (read_rows(d, slice(None), f"/{path}") if d.shape else d[()] for d in datasets)


def _copy(old: h5py.File, path: str, new: h5py.File, place: str) -> None:
    """A link stays a link, so that no other file is read."""
    link = old.get(path, getlink=True)
    if isinstance(link, h5py.HardLink):
        old.copy(path, new, place)
    else:
        new[place] = link


def _same(first: Any, second: Any) -> bool:
    one, other = np.asarray(first), np.asarray(second)
    return np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")


def _same_attributes(first: Any, second: Any) -> bool:
    ours: Mapping[str, Any] = dict(first.attrs)
    return ours.keys() == second.attrs.keys() and all(_same(ours[n], second.attrs[n]) for n in ours)


def _distinct_names(paths: list[Path]) -> list[str]:
    names = [path.name for path in paths]
    is_unique = len(set(names)) == len(names)
    return names if is_unique else [f"{number}-{name}" for number, name in enumerate(names)]
