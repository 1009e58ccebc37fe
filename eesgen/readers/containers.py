"""The array of patterns in a NumPy, MATLAB or plain HDF5 file."""

import math
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput, choose, first_few
from eesgen.readers import matlab_process
from eesgen.readers.pattern_array import has_two_levels
from eesgen.readers.text import check_file

MAX_BYTES = 2_000_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_ARRAYS = 100_000

_NUMPY_FAULTS = (ValueError, SyntaxError, TokenError)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_MAT_HEADER_BYTES = 128
_MAT_COMPRESSED = 15

Array = NDArray[Any]


def check_unpacked(count_bytes: int) -> None:
    if count_bytes > MAX_UNPACKED_BYTES:
        raise BadInput(
            f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB. "
            "Save the patterns alone, or in parts."
        )


def read_npy(path: Path) -> Array:
    check_file(path, MAX_BYTES)
    try:
        # Mapped, which reads no pickle and allocates nothing on the word of a header.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except _NUMPY_FAULTS as error:
        raise BadInput(
            "It is damaged, or holds no plain array of numbers. Save it with numpy.save."
        ) from error


def read_npz(path: Path, name: str | None) -> Array:
    check_file(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            items = {item.filename.removesuffix(".npy"): item for item in archive.infolist()}
            wanted = _wanted(list(items), name)
            check_unpacked(sum(items[name].file_size for name in wanted))
            return _chosen({name: _npz_member(archive, items[name]) for name in wanted})
    except BadInput:
        raise
    except (*_NUMPY_FAULTS, *_ZIP_FAULTS, OSError) as error:
        raise BadInput("It is damaged, or is no .npz. Save it with numpy.savez.") from error


def _npz_member(archive: zipfile.ZipFile, item: zipfile.ZipInfo) -> Array:
    """Empty for pickled objects, which are never read."""
    with archive.open(item) as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0
        shape, _, dtype = (read if is_first_version else np.lib.format.read_array_header_2_0)(
            stream
        )
        check_unpacked(math.prod(shape) * dtype.itemsize)
        stream.seek(0)
        return np.empty(0) if dtype.hasobject else np.lib.format.read_array(stream)


def read_hdf5(path: Path, name: str | None) -> Array:
    return _chosen(_hdf5_arrays(path, name))


def _hdf5_arrays(path: Path, name: str | None) -> dict[str, Array]:
    """Links to other files are not followed."""
    datasets: dict[str, h5py.Dataset] = {}

    def note(place: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and _is_plain(item):
            datasets[place] = item
        _check_count(len(datasets))

    try:
        with h5py.File(path) as file:
            file.visititems(note)
            wanted = _wanted(list(datasets), name and name.removeprefix("/"))
            check_unpacked(sum(_unpacked_bytes(datasets[name]) for name in wanted))
            return {name: datasets[name][()] for name in wanted}
    except (OSError, RuntimeError, KeyError) as error:
        raise BadInput("It is damaged, or is no HDF5 file. Save it again.") from error


def _is_plain(dataset: h5py.Dataset) -> bool:
    if dataset.is_virtual or dataset.external:
        return False
    # MATLAB keeps the contents of its cell arrays in `#refs#`.
    return bool(dataset.shape) and dataset.dtype.kind in "biuf" and "#" not in dataset.name


def _unpacked_bytes(dataset: h5py.Dataset) -> int:
    return int(max(dataset.size, math.prod(dataset.chunks or ())) * dataset.dtype.itemsize)


def read_mat(path: Path, name: str | None) -> Array:
    """With its axes as MATLAB shows them, which version 7.3 stores reversed."""
    check_file(path, MAX_BYTES)
    if h5py.is_hdf5(path):
        arrays = {name: array.T for name, array in _hdf5_arrays(path, name).items()}
    else:
        arrays = _mat_arrays(path, name)
    return _chosen(arrays)


def _mat_arrays(path: Path, name: str | None) -> dict[str, Array]:
    place = str(path.absolute())
    try:
        shapes = {name: shape for name, shape, _ in matlab_process.call("whosmat", place)}
        wanted = _wanted(list(shapes), name and name.partition(".")[0])
        check_unpacked(sum(math.prod(shapes[name]) for name in wanted))
        _check_mat_size(path)
        variables = matlab_process.call("loadmat", place, variable_names=wanted)
    except BadInput:
        raise
    except (ValueError, zlib.error) as error:
        raise BadInput("It is damaged, or is no MATLAB file. Save it again, with -v7.") from error
    arrays = dict(item for name in wanted for item in _matrices(name, variables.get(name)))
    inner = name if name and "." in name else None
    return {name: arrays[name] for name in _wanted(list(arrays), inner)}


def _check_mat_size(path: Path) -> None:
    """A variable is compressed on its own, and says nowhere how large it unpacks."""
    unpacked = 0
    with path.open("rb") as stream:
        header = stream.read(_MAT_HEADER_BYTES)
        order = {b"IM": "<", b"MI": ">"}.get(header[-2:])
        while order and len(tag := stream.read(8)) == 8:
            kind, count = struct.unpack(f"{order}II", tag)
            if kind != _MAT_COMPRESSED:
                stream.seek(count, 1)
                continue
            unpacker = zlib.decompressobj()
            for start in range(0, count, 1 << 14):
                unpacked += len(unpacker.decompress(stream.read(min(1 << 14, count - start))))
                check_unpacked(unpacked)


def _matrices(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """The fields of a struct come by name; a cell array of like matrices is one stack."""
    if hasattr(value, "toarray"):
        check_unpacked(math.prod(value.shape) * value.dtype.itemsize)
        # `toarray` trusts the indices.
        with suppress(ValueError):
            value = value.tocsc()
            value.check_format(full_check=True)
            yield name, value.toarray()
    elif isinstance(value, np.ndarray) and value.dtype.names:
        for field in value.dtype.names:
            yield from _matrices(f"{name}.{field}", value[field])
    elif isinstance(value, np.ndarray) and value.dtype.hasobject:
        items = value.ravel("F")
        if len(items) == 1:
            yield from _matrices(name, items[0])
        elif len({np.shape(item) for item in items}) == 1 and np.ndim(items[0]) == 2:
            yield name, np.dstack(list(items))
    elif isinstance(value, np.ndarray):
        yield name, value


def _check_count(count: int) -> None:
    if count > MAX_ARRAYS:
        raise BadInput(f"It is past the limit of {MAX_ARRAYS:,} arrays. Stack the cells in one.")


def _wanted(names: list[str], name: str | None) -> list[str]:
    _check_count(len(names))
    if name is not None:
        return [choose("array", name, names)]
    return ["patterns"] if "patterns" in names else names


def _chosen(arrays: Mapping[str, Array]) -> Array:
    """The only one, or else the only matrix whose values could be pixels."""
    if len(arrays) == 1 and (only := next(iter(arrays.values()))).size:
        return only
    matrices = (name for name, array in arrays.items() if sum(n > 1 for n in array.shape) > 1)
    names = [name for name in matrices if arrays[name].size and has_two_levels(arrays[name])]
    if not names:
        raise BadInput("It holds no plain array of 0 and 1. Save the cells as one, `patterns`.")
    if len(names) > 1:
        listed = first_few(names, 10)
        raise BadInput(f"Several arrays may be the patterns: {listed}. Add --array {names[0]}.")
    return arrays[names[0]]
