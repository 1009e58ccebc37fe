"""What a batch's file holds beside the columns that eesgen reads."""

from collections.abc import Mapping
from pathlib import Path

import h5py

from eesgen.errors import BadInput
from eesgen.records.batch import COLUMN_TYPES

_OWN = {*COLUMN_TYPES, "frequency_hz", "geometry"}


def carry_over(source: Path, target: Path, set_aside: Mapping[str, tuple[str, ...]]) -> None:
    """Copy the source's other datasets and groups, and the attributes of its columns.

    `set_aside` maps a new group to the source's datasets and attributes that move into it.
    """
    with source.open("rb") as stream, h5py.File(stream, "r") as old, h5py.File(target, "r+") as new:
        for name in old:
            link = old.get(name, getlink=True)
            if not isinstance(link, h5py.HardLink):
                if name not in new:
                    new[name] = link
            elif name not in _OWN:
                old.copy(name, new)
            elif name in new:
                new[name].attrs.update(old[name].attrs)
        for group_name, names in set_aside.items():
            if group_name in new:
                raise BadInput(f"{source} already has /{group_name}. Rename or remove that group.")
            group = new.create_group(group_name)
            for name in names:
                if name in old:
                    old.copy(name, group)
                elif name in old.attrs:
                    group.attrs[name] = old.attrs[name]
