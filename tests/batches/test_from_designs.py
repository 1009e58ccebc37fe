from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import eesgen
from eesgen import BadInput, Batch
from eesgen.batches.batch import Source
from eesgen.cells.raster import Raster

PATCH = np.pad(np.ones((1, 1), np.uint8), 1)
CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)


def format_of(batch):
    with h5py.File(batch.path) as file:
        return file.attrs["format_version"]


def stretched(metal, x, y):
    return Raster(metal, np.array([0, x, 1 - x, 1]), np.array([0, y, 1 - y, 1]))


def setup_of(period, thickness, ohm, material="FR4"):
    layers = [f"sheet:{ohm}ohm", f"{material}:{thickness}mm", "sheet"]
    stated = eesgen.load(np.zeros((1, 2, 3, 3)), layers=layers, period=period).setup
    return stated.stating(frequency_hz=[4e9, 5e9])


DESIGNS = [
    (stretched(PATCH, 0.2, 0.25), Raster(np.pad(CROSS, 1))),
    (stretched(PATCH, 0.25, 0.3), stretched(CROSS, 0.4, 0.3)),
]


def test_designs_with_their_own_grids_and_setups_go_through_every_command():
    setups = [setup_of("8mm", 1.5, 50), setup_of("9mm", 2, 80)]
    saved = Batch.from_designs(DESIGNS, setups, [Source.SEARCH, Source.LIST]).save("found.h5")
    assert format_of(saved) == 2
    assert saved.setups.each(2) == setups and saved.column("source").tolist() == [3, 1]
    assert saved[1:].setup == setups[1]
    assert np.array_equal(saved[1:].sheet_patterns[0][1].x_lines, DESIGNS[1][1].x_lines)
    solved = eesgen.simulate(saved, workers=1)
    alone = Batch.from_designs(DESIGNS[1:], setups[1:], [Source.LIST])
    assert np.allclose(solved.s[1], eesgen.simulate(alone, workers=1).s[0], atol=1e-5)
    eesgen.show(solved, output="found.png")
    eesgen.export(solved, format="dxf", output="out")
    assert len(list(Path("out").glob("*.dxf"))) >= 2
    checked = eesgen.check(saved, passbands="4.5GHz:30dB", process="ideal", max_theta=0, workers=1)
    assert checked.setups.lattices_m[:, 0].tolist() == [0.008, 0.009]
    assert np.all(checked.verdict.margin_db[:] > 0)


def test_plain_cells_stay_format_1_with_their_codes():
    setup = eesgen.load(PATCH, period="5mm").setup
    setups = [setup, replace(setup, period_m=0.006)]
    batch = Batch.from_designs([(Raster(PATCH),), (Raster(CROSS),)], setups, [Source.SEARCH] * 2)
    saved = batch.save("plain.h5")
    assert format_of(saved) == 1 and saved.codes.tolist() == [2, 6]


def test_setups_that_one_batch_cannot_hold_are_refused():
    setups = [setup_of("8mm", 1.5, 50), setup_of("8mm", 1.5, 50, "RO4003C")]
    with pytest.raises(BadInput, match="setups differ"):
        Batch.from_designs(DESIGNS, setups, [Source.SEARCH] * 2)
    with pytest.raises(BadInput, match="each design has 1 pattern"):
        Batch.from_designs([(Raster(PATCH),)], setups[:1], [Source.SEARCH])
