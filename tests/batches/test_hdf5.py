"""The batch, its HDF5 file, and output that loses nothing."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import eesgen
from eesgen import BadInput, Batch, Unmet
from eesgen.batches.curves import Curves, Origin
from eesgen.batches.hdf5 import read_batch
from eesgen.batches.parts import Setups
from eesgen.batches.selection import Selecting
from eesgen.files import atomic_file, atomic_folder
from eesgen.records.reports import Report


@pytest.fixture
def batch():
    random = np.random.default_rng(0)
    cells = Batch.from_codes(random.integers(2**55, size=2000, dtype=np.uint64), 19)
    s = random.random((2000, 1, 3, 2, 4), np.float32).view(np.complex64)
    stack = eesgen.Stack((eesgen.Layer(3, 0, 1e-3, "µ"),))
    setups = Setups(cells.setup.stating(frequency_hz=[1e9, 2e9, 3e9], stack=stack))
    return replace(cells, report=Report(seed=7)).with_curves(Curves(s, setups, Origin.SIMULATED))


def names_here():
    return sorted(path.name for path in Path().iterdir())


def test_file_has_the_documented_layout(batch):
    batch.save("a.h5")
    with h5py.File("a.h5") as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("eesgen", 1)
        assert '"material": "µ"' in file.attrs["stack"]
        assert np.array_equal(file["geometry"], batch.geometry)
        for name, column in batch.columns.items():
            assert np.array_equal(file[name], column[:])
            assert (file[name].compression, file[name].compression_opts) == ("gzip", 1)
            assert file[name].chunks[1:] == column.shape[1:]
    assert read_batch("a.h5").attributes == batch.attributes
    batch.save("lean.h5", lean=True)
    with h5py.File("lean.h5") as file:
        assert "geometry" not in file


@pytest.mark.parametrize(
    "rows",
    [
        5,
        -1,
        slice(700, 1500),
        slice(None, None, -300),
        [1999, 3, 3, 800],
        [],
        np.arange(2000) % 7 == 0,
    ],
    ids=lambda rows: str(rows)[:20],
)
def test_slices_on_disk_equal_those_in_memory(batch, rows):
    stored = batch.save("a.h5", lean=True)
    assert np.array_equal(stored[rows].codes, np.atleast_1d(batch.codes[rows]))
    assert np.array_equal(stored[rows].s, batch[rows].s)


def test_batch_can_replace_its_own_file_and_the_old_view_says_so(batch):
    stored = batch.save("a.h5")
    again = replace(stored, report=Report(seed=8)).save("a.h5", force=True)
    assert np.array_equal(again.s, batch.s)
    with pytest.raises(BadInput, match="changed since"):
        stored[0]


def link_out(file):
    del file["patterns"]
    file["patterns"] = h5py.ExternalLink("other.h5", "patterns")


def add_to(file, attribute, entry, after="{"):
    file.attrs[attribute] = file.attrs[attribute].replace(after, f"{after}{entry}, ", 1)


def store_outside(file):
    del file["class"]
    file.create_dataset("class", (2000,), np.uint8, external=[("other.bin", 0, 2000)])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.attrs.modify("format_version", 4), "format version 4"),
        (lambda file: file.attrs.pop("format"), "no eesgen batch"),
        (lambda file: file["codes"].resize((5,)), "/codes has the shape"),
        (lambda file: file["patterns"].__setitem__((3, 0, 0), 2), "from 0 to 1"),
        (lambda file: file.attrs.modify("corners", "round"), "corner rule"),
        (lambda file: add_to(file, "stack", '"vias": true'), "unknown field `vias`"),
        (lambda file: add_to(file, "stack", '"roughness": 1', "[{"), "unknown field `roughness`"),
        (link_out, "not stored in the file itself"),
        (store_outside, "not stored in the file itself"),
    ],
)
def test_unsound_files_are_refused_by_cause(batch, change, cause):
    batch.save("a.h5", lean=True)
    with h5py.File("a.h5", "r+") as file:
        change(file)
    with pytest.raises(BadInput, match=cause):
        read_batch("a.h5")[:]


def test_unknown_names_are_ignored(batch):
    batch.save("a.h5", lean=True)
    with h5py.File("a.h5", "r+") as file:
        file["notes/of/mine"] = "text"
    assert np.array_equal(eesgen.load("a.h5").patterns, batch.patterns)


def test_cut_or_corrupt_file_is_refused(batch):
    batch.save("a.h5", lean=True)
    with h5py.File("a.h5") as file:
        inside_chunk = file["patterns"].id.get_chunk_info(0).byte_offset + 500
    content = bytearray(Path("a.h5").read_bytes())
    Path("cut.h5").write_bytes(content[:-100])
    content[inside_chunk] ^= 0x10
    Path("corrupt.h5").write_bytes(content)
    for name in ("cut.h5", "corrupt.h5"):
        with pytest.raises(BadInput, match="damaged"):
            read_batch(name)[:]


def test_two_writers_of_one_name_both_keep_their_result():
    with pytest.raises(Unmet, match=r"out-2\.txt"), atomic_file("out.txt") as slow:
        slow.write_text("slow")
        with atomic_file("out.txt") as quick:
            quick.write_text("quick")
    assert [Path(name).read_text() for name in names_here()] == ["slow", "quick"]


def test_a_file_system_without_links_serves_as_well(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    test_two_writers_of_one_name_both_keep_their_result()


def test_forcing_a_folder_keeps_its_other_files():
    Path("out").mkdir()
    for name in ("mine", "result"):
        Path("out", name).write_text("old")
    with atomic_folder("out", force=True) as folder:
        (folder / "result").write_text("new")
    assert {p.name: p.read_text() for p in Path("out").iterdir()} == {
        "mine": "old",
        "result": "new",
    }


def test_foreign_partial_folder_is_never_emptied():
    Path("out.partial").mkdir()
    Path("out.partial/mine").touch()
    with pytest.raises(BadInput, match="unfinished"):
        eesgen.simulate([[1]], period=4e-3, freq=1e9, output="out", force=True)
    assert Path("out.partial/mine").exists()


def test_selection():
    assert Selecting(select="7, 0-2,1").selected_rows(10).tolist() == [7, 0, 1, 2]
    for text in ("3-1", "a", "", "0-10", "-1"):
        with pytest.raises(BadInput):
            Selecting(select=text).selected_rows(10)
