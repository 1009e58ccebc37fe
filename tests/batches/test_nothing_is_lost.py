"""Measurements, labels and users' own data follow their designs, or the command is refused."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import eesgen
from eesgen import BadInput, Batch
from eesgen.batches.curves import Curves, Origin
from eesgen.batches.parts import Labels, Setups

BOARD = {"period": "4.5mm", "substrate": "RO4003C:0.203mm", "freq": [10e9, 20e9], "workers": 1}


def cells(*codes):
    return Batch.from_codes(codes, 9)


def measured(batch, value=0.25j, ghz=(12,), period_m=4.5e-3, **settings):
    s = np.full((len(batch), 1, len(ghz), 2, 2), value, np.complex64)
    setup = batch.setups.shared.stating(frequency_hz=np.multiply(ghz, 1e9), **settings)
    setups = Setups(setup, np.full(len(batch), period_m))
    return batch.with_curves(Curves(s, setups, Origin.ATTACHED))


def with_own_data(batch, path, first=0):
    batch.save(path)
    with h5py.File(path, "r+") as file:
        file["lab/mass"] = first + np.arange(len(batch), dtype=np.int16)
        file["lab/mass"].attrs["unit"] = "g"
        file["from_matlab"] = first + np.arange(len(batch))[None]
        file["operators"] = np.array(["Ada", "Bo", "Cy", "Di"][: len(batch)], h5py.string_dtype())
        file["calibration"] = np.arange(7.0)
        file.attrs["offsets"] = np.array([1.5, 2.5], np.float32)
        file.attrs["remark"] = "[1, 2] as typed"
        file.attrs["one"] = np.array([3])
    return path


def test_simulating_keeps_measurements_with_their_own_settings():
    measured(cells(1, 2, 3)).save("m.h5")
    with h5py.File("m.h5", "r+") as file:
        file["s_real"].attrs["instrument"] = "analyser"
    both = eesgen.simulate("m.h5", **BOARD | {"period": "5mm"}, select="2,0", output="both.h5")
    assert (both.curves.origin, both.setup.period_m, both.s.shape) == (
        "simulated",
        5e-3,
        (2, 2, 2, 2),
    )
    assert (both.attached.setup.period_m, both.attached.setup.frequency_hz) == (4.5e-3, (12e9,))
    assert np.all(both.showing(Origin.ATTACHED).s == 0.25j)
    with h5py.File("both.h5") as file:
        assert file["attached/s_real"].attrs["instrument"] == "analyser"
        assert not file["s_real"].attrs


@pytest.mark.parametrize("select", [None, "3,1"])
def test_own_data_follows_the_designs(select):
    with_own_data(cells(1, 2, 3, 4), "in.h5")
    eesgen.simulate("in.h5", **BOARD, select=select, output="out.h5")
    rows = [3, 1] if select else [0, 1, 2, 3]
    with h5py.File("out.h5") as file:
        assert (file["lab/mass"][:].tolist(), file["lab/mass"].dtype) == (rows, np.int16)
        assert file["lab/mass"].attrs["unit"] == "g"
        assert file["from_matlab"][:].tolist() == [rows]
        assert file["operators"].asstr()[1] == "Bo"
        assert file["calibration"].shape == (7,)
        assert (file.attrs["offsets"].tolist(), file.attrs["offsets"].dtype) == ([1.5, 2.5], "f4")
        assert (file.attrs["remark"], file.attrs["one"].shape) == ("[1, 2] as typed", (1,))


def test_any_slice_can_be_saved_with_its_own_data():
    stored = eesgen.load(with_own_data(cells(1, 2, 3, 4), "in.h5"))
    saved = eesgen.simulate(stored[::-1], **BOARD)[[0, 2]].save("out.h5")
    assert saved.codes.tolist() == [4, 2] and saved.s.shape == (2, 2, 2, 2)
    with h5py.File("out.h5") as file:
        assert file["lab/mass"][:].tolist() == [3, 1]
    assert len(stored[:0].save("none.h5")) == 0


def test_a_users_dataset_keeps_clear_of_a_name_that_eesgen_needs():
    measured(cells(1)).save("in.h5")
    with h5py.File("in.h5", "r+") as file:
        file["attached/photo"] = np.arange(5)
    eesgen.simulate("in.h5", **BOARD, output="out.h5")
    with h5py.File("out.h5") as file:
        assert file["by_file/in.h5/attached/photo"][:].tolist() == list(range(5))
        assert "s_real" in file["attached"]


@pytest.fixture
def weeks():
    Path("weeks").mkdir()
    return Path("weeks")


def test_a_folder_keeps_simulated_and_measured_curves_apart(weeks):
    solved = eesgen.simulate(cells(1, 2), **BOARD, output=weeks / "a.h5")
    measured(cells(3), stack=solved.setup.stack, period_m=5e-3).save(weeks / "b.h5")
    joined = eesgen.load(weeks).save("all.h5")
    assert joined.curves.origin == "attached"
    assert np.isnan(joined.s[:2]).all() and np.all(joined.s[2] == 0.25j)
    assert np.array_equal(joined.simulated.s[:][:2, 0], solved.s)
    assert np.isnan(joined.simulated.s[:][2]).all()
    assert joined.column("period_m").tolist() == [4.5e-3, 4.5e-3, 5e-3]


def test_a_folder_joins_sweeps_labels_and_own_data(weeks):
    first = replace(measured(cells(1, 2)), labels=Labels.from_texts(["wide", ""]))
    second = replace(measured(cells(3), 0.5, (12, 14)), labels=Labels.from_texts(["narrow"]))
    with_own_data(first, weeks / "a.h5")
    with_own_data(second, weeks / "b.h5", first=10)
    with h5py.File(weeks / "b.h5", "r+") as file:
        file["only_here"] = [8, 9]
        file.attrs["remark"] = "other"
    joined = eesgen.load(weeks).save("all.h5")
    assert joined.labels.texts() == ["wide", "", "narrow"]
    assert np.array_equal(joined.s[:, :, 1, 0].real, [[0, np.nan], [0, np.nan], [0.5, 0.5]], True)
    with h5py.File("all.h5") as file:
        assert file["lab/mass"][:].tolist() == [0, 1, 10]
        assert file["calibration"].shape == (7,)
        assert file["by_file/b.h5/only_here"][:].tolist() == [8, 9]
        assert file["by_file/b.h5"].attrs["remark"] == "other"


def test_batches_on_different_stacks_need_the_stack_given(weeks, refused):
    eesgen.simulate(cells(1), **BOARD, output=weeks / "a.h5")
    eesgen.simulate(cells(2), **BOARD | {"substrate": "FR4:1mm"}, output=weeks / "b.h5")
    for changes in ("", "--freq 5GHz", "--superstrate PET:1mm"):
        assert "RO4003C:0.203mm against" in refused(f"simulate weeks {changes}")
    with pytest.raises(BadInput, match="FR4:1mm"):
        eesgen.load(weeks).save("all.h5")
    settled = eesgen.simulate(eesgen.load(weeks), substrate="PET:1mm", output="out.h5")
    assert str(settled.setup.stack) == "substrate PET:1mm"


def test_a_design_with_no_period_is_not_given_its_neighbours(weeks, refused):
    eesgen.sample(n=2, period="4mm", output=weeks / "a.h5")
    eesgen.sample(n=2, output=weeks / "b.h5")
    assert "Some of the designs have no stored period" in refused("simulate weeks --freq 5GHz")


@pytest.mark.parametrize(
    ("words", "lost"),
    [
        ("simulate cell.txt --period 4mm --freq 5GHz -o cell.txt", "HDF5"),
        ("simulate cell.txt --period 4mm --freq 5GHz -o link.h5", "what it holds"),
        ("sample --known curves.h5 -o curves.h5", "what it holds"),
        ("sample --known . -o curves.h5", "what it holds"),
        ("simulate curves.h5 --select 0 -o curves.h5", "the designs that are left out"),
        ("simulate curves.h5 --theta 30 -o curves.h5", "its simulated curves"),
    ],
)
def test_force_never_destroys_an_input(refused, words, lost):
    Path("cell.txt").write_text("9:0x1\n")
    Path("link.h5").symlink_to("cell.txt")
    eesgen.simulate(cells(1, 2), **BOARD, output="curves.h5")
    if "--known ." in words:
        Path("link.h5").unlink()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert lost in refused(f"{words} --force")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_input_is_replaced_by_a_result_that_holds_all_of_it():
    with_own_data(measured(cells(1, 2)), "m.h5")
    for _ in range(2):
        both = eesgen.simulate("m.h5", **BOARD, output="m.h5", force=True)
    assert both.attached and both.simulated and "offsets" in both.attributes
    with pytest.raises(BadInput, match="left out"):
        both[:1].save("m.h5", force=True)


@pytest.mark.parametrize("periods", [("4mm", "1mm"), ("4x4mm", "4x1mm")])
def test_one_pattern_in_two_files_keeps_the_verdict_of_each(periods):
    spec = {"passbands": "1GHz:3dB", "process": "ideal", "max_theta": 0, "min_feature": "0.6mm"}
    patch = np.pad(np.ones((2, 2), int), 1)
    Path("runs").mkdir()
    for number, period in enumerate(periods):
        try:
            checked = eesgen.check(patch, period=period, **spec, workers=1)
        except eesgen.Unmet as unmet:
            checked = unmet.result
        checked.save(f"runs/{number}.h5")
    both = eesgen.load("runs").save("both.h5")
    found = map(both.verdict.margins_of, both.names, both.setups.each(2))
    assert [margins.is_met for margins in found] == [True, False]
