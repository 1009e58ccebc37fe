"""Batches of format version 2, which every later release must open whole. Never rewrite them."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import eesgen
from eesgen import BadInput, Incidence, Metal, Sheet, Stack
from eesgen.batches.layout import decoded
from eesgen.cells.measures import metal_fill

STORED = Path(__file__).parent / "stored" / "v2"


@pytest.mark.parametrize("name", ["angles.h5", "stack.h5"])
def test_a_copy_holds_everything_and_the_settings_mean_the_same(name):
    batch = eesgen.load(STORED / name)
    with h5py.File(STORED / name) as old, h5py.File(batch.save("copy.h5").path) as new:
        assert set(old) == set(new) == {*batch.columns, "geometry", "frequency_hz"}
        for dataset in old:
            np.testing.assert_array_equal(old[dataset], new[dataset])
        for attribute in old.attrs.keys() - {"eesgen_version"}:
            assert decoded(old.attrs[attribute]) == decoded(new.attrs[attribute])
    again = eesgen.simulate(batch[1], accuracy="standard")
    assert np.allclose(again.curves.s[:], batch[1].curves.s[:], atol=0.02)


def test_real_metal_at_several_angles():
    batch = eesgen.load(STORED / "angles.h5")
    assert batch.names == ["9:0x1a2b", "9:0x7001"] and batch.setup.accuracy == "fine"
    assert batch.setup.stack.sheet == Sheet(Metal.parse("copper:18um"), etch_m=10e-6)
    assert batch.setup.incidences == tuple(Incidence(t, p) for t in (0, 30) for p in (0, 45))
    assert batch.at(theta=30, phi=45).s[1, 1, 1, 0] == pytest.approx(0.6760609 - 0.5110649j)


def test_stacks_with_differing_grids_and_sizes():
    batch = eesgen.load(STORED / "stack.h5")
    front = ["film:900ohm", "air:1mm", "sheet:copper:35um"]
    backs = (["RO4003C:0.508mm", "sheet:50ohm"], ["RO4003C:0.813mm", "sheet:75ohm"])
    for setup, back in zip(batch.setups.each(2), backs, strict=True):
        assert setup.stack == Stack.parse([*front, *back, "air:3mm", "ground"])
        assert setup.lattice_m == (0.008, 0.01)
    disc, pixels = batch.sheet_patterns[1]
    assert metal_fill(disc) == pytest.approx(np.pi * 2.5**2 / 80, rel=0.01) and not disc.is_even
    assert pixels.metal.tolist() == [[1, 1, 0, 0, 0], [1, 0, 0, 1, 0], [0, 0, 0, 1, 1]]
    assert batch.names == ["21:h25dd29090fca7172"] * 2
    assert batch.s[1, 1, 0, 0] == pytest.approx(-0.1603642 - 0.1713913j)


def test_the_verdicts_of_one_pattern_at_two_periods():
    batch = eesgen.load(STORED / "checked.h5").save("copy.h5")
    wide, fine = map(batch.verdict.margins_of, batch.names, batch.setups.each(2))
    assert wide.band_margins_db == pytest.approx([-14.0632], abs=1e-4) and not wide.faults
    assert "39.3um" in fine.faults[0]
    assert batch.verdict.criteria.process == "pcb"
    with h5py.File(STORED / "checked.h5") as old:
        assert set(old) == {*batch.columns, "geometry", "frequency_hz"}
        assert all(
            decoded(old.attrs[name]) == batch.attributes[name] for name in ("spec", "search")
        )


def with_unknown_physics(file):
    stack = json.loads(file.attrs["stack"])
    stack["items"][1]["layer"]["permeability"] = 2
    file.attrs["stack"] = json.dumps(stack)


def setting(name, place, value):
    return lambda file: file[name].__setitem__(place, value)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (with_unknown_physics, "later eesgen"),
        (lambda file: file.attrs.modify("format_version", 4), "Upgrade"),
        (lambda file: file.attrs.modify("format_version", 1), "needs format 2"),
        (lambda file: file.pop("y_lines"), "lacks /y_lines"),
        (lambda file: file.pop("thickness_m"), "lacks /thickness_m"),
        (setting("grid", (1, 0, 0), 500), "doesn't fit"),
        (setting("x_lines", (1, 0, 3), 0.99), "rise from 0 to 1"),
        (setting("thickness_m", (1, 0), -1), "thickness"),
        (setting("period_y_m", 1, np.nan), "no stored period"),
    ],
)
def test_what_is_unknown_or_damaged_is_refused(damage, cause):
    with h5py.File(shutil.copy(STORED / "stack.h5", "stack.h5"), "a") as file:
        damage(file)
    with pytest.raises(BadInput, match=cause):
        eesgen.simulate("stack.h5")
