import io
import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import eesgen
from eesgen.readers import containers

STACK = np.random.default_rng(1).integers(2, size=(5, 5, 5), dtype=np.uint8)


def write_npz(stack):
    np.savez_compressed("cells.npz", cells=stack, period=4.5, curves=np.full((3, 4), 0.3))
    return "cells.npz"


def write_mat(stack):
    scipy.io.savemat("cells.mat", {"M": np.dstack(stack), "note": "text"}, do_compression=True)
    return "cells.mat"


def write_mat_73(stack):
    with h5py.File("cells73.mat", "w", userblock_size=512) as file:
        file["M"] = np.dstack(stack).T
    with Path("cells73.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")
    return "cells73.mat"


def write_hdf5(stack):
    with h5py.File("cells.h5", "w") as file:
        file.create_dataset("run/cells", data=stack, compression="gzip")
        file["run/hz"] = [1e9, 2e9]
    return "cells.h5"


def write_xlsx(stack):
    book = openpyxl.Workbook()
    book.active.append(["Cells, of week 3"])
    for cell in stack.tolist():
        for row in [[], *([None, *row] for row in cell)]:
            book.active.append(row)
    book.create_sheet("empty")
    book.save("cells.xlsx")
    return "cells.xlsx"


def write_text(stack):
    Path("cells.txt").write_text(str(stack.tolist()), encoding="utf-16")
    return "cells.txt"


def write_tiff(stack):
    pages = [Image.fromarray(cell != stack.max()) for cell in stack]
    pages[0].save("cells.tif", save_all=True, append_images=pages[1:])
    return "cells.tif"


WRITERS = [write_npz, write_mat, write_mat_73, write_hdf5, write_xlsx, write_text]


@pytest.mark.parametrize("write", WRITERS)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, 6),
    size=st.integers(3, 16),
    levels=st.sampled_from([(0, 1), (0.0, 255.0), (-1, 1), (False, True)]),
)
def test_any_stack_comes_back(write, seed, count, size, levels):
    stack = np.random.default_rng(seed).integers(2, size=(count, size, size))
    path = write(np.array(levels)[stack])
    assert np.array_equal(eesgen.load(path, pixels=size).patterns, stack)


@pytest.mark.parametrize("write", [*WRITERS, write_tiff])
def test_a_file_that_is_cut_short_is_refused_or_read_rightly(write):
    path = Path(write(STACK))
    whole = path.read_bytes()
    assert np.array_equal(eesgen.load(path).patterns, STACK)
    for length in np.random.default_rng(0).integers(
        len(whole), size=3 if path.suffix == ".mat" else 25
    ):
        path.write_bytes(whole[:length])
        with suppress(eesgen.BadInput):
            assert np.array_equal(eesgen.load(path).patterns, STACK)


def test_a_matlab_file_that_crashes_scipy_is_refused():
    scipy.io.savemat("good.mat", {"M": STACK[0]})
    damaged = bytearray(Path("good.mat").read_bytes())
    # The type of the matrix's data, which SciPy looks up in a table unchecked.
    damaged[176] = 0
    Path("bad.mat").write_bytes(damaged)
    with pytest.raises(eesgen.BadInput, match="damaged"):
        eesgen.load("bad.mat")
    assert np.array_equal(eesgen.load("good.mat").patterns, STACK[:1])


def test_matlab_structs_cell_arrays_and_sparse_matrices():
    listed = np.empty(5, object)
    listed[:] = list(STACK)
    for variables, cells in (
        ({"design": {"period": 4.5, "mask": STACK[0]}}, STACK[:1]),
        ({"cells": listed}, STACK),
        ({"mask": scipy.sparse.csc_array(STACK[0] * 1.0)}, STACK[:1]),
        ({"fromPython": STACK[[0] * 21]}, STACK[[0] * 21]),
    ):
        scipy.io.savemat("cells.mat", variables)
        assert np.array_equal(eesgen.load("cells.mat").patterns, cells)


def test_of_several_arrays_or_sheets_none_is_guessed():
    arrays = {"top": STACK[0], "bottom": STACK[1]}
    np.savez("two.npz", **arrays)
    scipy.io.savemat("two.mat", arrays)
    with h5py.File("two.h5", "w") as file:
        file.update(arrays)
    book = openpyxl.Workbook(write_only=True)
    for name, cell in arrays.items():
        sheet = book.create_sheet(name)
        for row in cell.tolist():
            sheet.append(row)
    book.save("two.xlsx")
    for path in ("two.npz", "two.mat", "two.h5", "two.xlsx"):
        with pytest.raises(eesgen.BadInput, match="--array"):
            eesgen.load(path)
        assert np.array_equal(eesgen.load(path, array="bottom").patterns, STACK[1:2])
        with pytest.raises(eesgen.BadInput, match="Choose from"):
            eesgen.load(path, array="middle")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_no_pickle_is_run_and_no_link_is_followed():
    np.savez("cells.npz", notes=np.array([Trap()]), cells=STACK)
    assert len(eesgen.load("cells.npz")) == 5
    assert not Path("ran").exists()
    with h5py.File("link.h5", "w") as file:
        file["patterns"] = h5py.ExternalLink(write_hdf5(STACK), "run/cells")
    with pytest.raises(eesgen.BadInput, match="no plain array"):
        eesgen.load("link.h5")


@pytest.mark.parametrize("write", [write_npz, write_mat, write_mat_73, write_hdf5, write_xlsx])
def test_a_file_that_unpacks_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(containers, "MAX_UNPACKED_BYTES", 20_000)
    with pytest.raises(eesgen.BadInput, match="unpacks to more"):
        eesgen.load(write(np.zeros((10, 20, 20))))


def test_a_small_file_that_claims_a_huge_array_is_refused():
    header = io.BytesIO()
    shape = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 1000, 1000)}
    np.lib.format.write_array_header_1_0(header, shape)
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("cells.npy", header.getvalue())
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset("cells", shape["shape"], np.uint8, chunks=True)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("huge.xlsx")
    for path in ("huge.npz", "huge.h5", "huge.xlsx"):
        with pytest.raises(eesgen.BadInput, match="limit"):
            eesgen.load(path)


def test_flattened_cells_from_matlab_are_read_only_if_their_order_is_of_no_account():
    symmetric = STACK | STACK.mT
    scipy.io.savemat("flat.mat", {"X": symmetric.reshape(5, 25), "Y": STACK.reshape(5, 25)})
    assert np.array_equal(eesgen.load("flat.mat", array="X", pixels=5).patterns, symmetric)
    with pytest.raises(eesgen.BadInput, match="column by column"):
        eesgen.load("flat.mat", array="Y", pixels=5)


def test_a_sheet_of_notes_in_a_workbook_is_passed_over():
    book = openpyxl.Workbook()
    book.active.append(["Measured on 4 May, at 28 GHz"])
    cell = book.create_sheet()
    for row in STACK[0].tolist():
        cell.append(row)
    book.save("cell.xlsx")
    assert np.array_equal(eesgen.load("cell.xlsx").patterns, STACK[:1])
