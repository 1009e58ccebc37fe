"""Which reader takes which file of patterns."""

from pathlib import Path

from eesgen.errors import BadInput
from eesgen.readers import containers
from eesgen.readers.inputs import Reading
from eesgen.readers.pattern_array import Patterns, patterns_from_array
from eesgen.readers.pattern_text import patterns_from_text
from eesgen.readers.text import TEXT_SUFFIXES, naming, read_table_text

HDF5_SUFFIXES = (".h5", ".hdf5")
DRAWING_SUFFIXES = (".dxf", ".gds", ".gds2", ".gdsii")

_PICTURES = (".png", ".bmp", ".tif", ".tiff", ".gif")
_TABLES = (*TEXT_SUFFIXES, ".xlsx")
_CONTAINERS = {
    ".npz": containers.read_npz,
    ".mat": containers.read_mat,
    **dict.fromkeys(HDF5_SUFFIXES, containers.read_hdf5),
}
_UNREAD_DRAWINGS = (".gbr", ".svg", ".stl")

SUFFIXES = (*_TABLES, ".npy", *_CONTAINERS, *_PICTURES)


def read_patterns(path: Path, reading: Reading) -> list[Patterns]:
    """The patterns in a file that is no eesgen batch."""
    suffix = path.suffix.lower()
    with naming(path):
        if suffix in _TABLES:
            return patterns_from_text(read_table_text(path, reading.array), reading)
        if suffix == ".npy":
            return [patterns_from_array(containers.read_npy(path), reading)]
        if suffix in _CONTAINERS:
            array = _CONTAINERS[suffix](path, reading.array)
            return [
                patterns_from_array(array, reading, axes="matlab" if suffix == ".mat" else "numpy")
            ]
        if suffix in _PICTURES:
            from eesgen.readers.picture import read_picture

            return read_picture(path, reading)
        if suffix in _UNREAD_DRAWINGS:
            raise BadInput(
                "Of drawings, only DXF and GDSII are read. Save it as one of those; for an export, "
                "name its folder."
            )
        raise BadInput(
            f"It is no eesgen batch. Save patterns as one of {', '.join(SUFFIXES)}, or a "
            "drawing as .dxf or .gds."
        )
