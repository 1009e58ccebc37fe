"""Files of format version 1, which every later release must open whole. Never rewrite them."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import eesgen
from eesgen.batches.layout import decoded
from eesgen.generator.model import load_generator

STORED = Path(__file__).parent / "stored" / "v1"


def test_batch():
    batch = eesgen.load(STORED / "batch.h5")
    with h5py.File(STORED / "batch.h5") as file:
        assert set(file) == {*batch.columns, "geometry", "frequency_hz"}
        assert all(np.array_equal(batch.column(name), file[name]) for name in batch.columns)
        assert np.array_equal(batch.geometry, file["geometry"])
    with h5py.File(STORED / "batch.h5") as old, h5py.File(batch.save("copy.h5").path) as new:
        assert set(old) == set(new) and set(old.attrs) <= set(new.attrs)
        for name in old.attrs.keys() - {"eesgen_version"}:
            assert decoded(old.attrs[name]) == decoded(new.attrs[name])
    assert batch.codes.tolist() == [22205, 32713, 16246]
    assert batch.labels.texts() == ["µ-wave", "", "good"]
    assert batch.s[0, 1, 1, 0] == pytest.approx(0.011437255 + 0.07536528j)
    # Its stored stack, angle and band still mean the same, to the solver's accuracy.
    assert np.allclose(eesgen.simulate(batch[0], accuracy="standard").s, batch[0].s, atol=0.02)


def test_design():
    batch = eesgen.load(STORED / "design.h5").save("copy.h5")
    margins = batch.verdict.margins_of("9:0x2be4", batch.setup)
    assert margins.band_margins_db == pytest.approx([44.234], abs=1e-3)
    # The table's RO3010 has changed since.
    assert batch.setup.stack.layers[0].permittivity == 10.2
    with h5py.File(STORED / "design.h5") as old:
        assert set(old) == {*batch.columns, "geometry", "frequency_hz"}
        assert all(
            decoded(old.attrs[name]) == batch.attributes[name] for name in ("spec", "search")
        )


def test_generator():
    generator = load_generator(STORED / "generator.onnx")
    logits = generator.run(np.ones((1, 6), np.float32), generator.one_hot(np.array([1])))
    assert logits[0, :3] == pytest.approx([1.1227452, 1.2559361, 0.68028474], rel=1e-5)
    assert len(generator.metadata.training_codes) == 40
    assert len(eesgen.sample(model=generator, n="all")) == 64 - 40
    assert eesgen.train(init=generator, steps=1).metadata.size == 5


def test_checkpoint():
    shutil.copytree(STORED / "unfinished-training", "run.partial")
    steps = []
    eesgen.train(output="run", resume=True, progress=lambda done, *_: steps.append(done))
    assert steps == [30, 40]


def test_newer_checkpoint_is_refused_by_name(refused):
    shutil.copytree(STORED / "unfinished-training", "run.partial")
    torch.save({"format_version": 2}, "run.partial/checkpoint.pt")
    assert "format version 2" in refused("train --resume -o run")


def test_unfinished_simulation():
    shutil.copytree(STORED / "unfinished-simulation", "out.h5.partial")
    done = []
    resumed = eesgen.simulate(
        STORED / "batch.h5", output="out.h5", resume=True, progress=lambda n, *_: done.append(n)
    )
    # Its request stands, but its results are of an earlier solver.
    assert done[0] == 0
    assert (resumed.setup.incidence.theta_deg, len(resumed.frequency_hz)) == (10, 4)
    assert np.array_equal(resumed.s, eesgen.simulate(resumed).s)


def test_unfinished_simulation_refuses_other_settings_and_takes_its_own(run, refused):
    shutil.copytree(STORED / "unfinished-simulation", "out.h5.partial")
    words = f"simulate {STORED / 'batch.h5'} --resume -o out.h5"
    assert "other settings (period_m)" in refused(f"{words} --period 5mm")
    assert run(f"{words} --freq 10-40GHz --points 4 --substrate RO4003C:0.203mm").status == 0
