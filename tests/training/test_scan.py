"""The scan, what teaches it, and the other cells that can be trained."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage

import eesgen
from eesgen import Batch
from eesgen.batches.parts import Labels
from eesgen.cells.classes import classify_codes
from eesgen.cells.raster import Raster
from eesgen.cells.sameness import canonical, fingerprint
from eesgen.cells.space import CellSpace
from eesgen.experiments.catalogue import training_set
from eesgen.generator.model import load_generator
from eesgen.training import loop
from eesgen.training.request import DataOptions
from eesgen.training.scan import NOISE_LIMIT, ScanNet, fronts, lines_and_lanes
from eesgen.training.teacher import even_odds, links

TINY = {"batch": 16, "generator_widths": (8, 8), "critic_widths": (8, 8)}


@pytest.mark.parametrize(
    ("options", "settings", "expected"),
    [
        ({}, {"steps": 9, "rate": 0.1}, ("scan", "likelihood")),
        ({"symmetry": "mirrors", "size": 5}, {}, ("scan", "likelihood")),
        ({"unconditional": True}, {"method": "likelihood"}, ("scan", "likelihood")),
        ({}, {"method": "vargan"}, ("compact", "vargan")),
        ({}, {"guide_weight": 1}, ("compact", "vargan")),
        ({"unconditional": True}, {}, ("compact", "vargan")),
    ],
)
def test_a_setting_of_a_gan_asks_for_one(options, settings, expected):
    recipe = training_set(DataOptions(**options)).recipe(settings)
    assert (recipe.arch, recipe.method) == expected


def test_lines_and_lanes_of_a_rectangle_are_its_rows_and_columns():
    lines, lanes = lines_and_lanes(CellSpace((4, 6), "mirrors"))
    assert (lines.tolist(), lanes.tolist()) == ([0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2])


def test_scores_of_a_given_cell_are_those_that_draw_it():
    data = training_set(DataOptions(size=7))
    network = ScanNet(data.task(recipe := data.recipe({})), recipe)
    noise, condition = torch.randn(32, 10), torch.eye(2).repeat(16, 1)
    with torch.no_grad():
        logits = network(noise, condition)
        scores = network.follow(logits.sign(), condition)[0]
    assert torch.allclose(scores + noise.clamp(-NOISE_LIMIT, NOISE_LIMIT), logits, atol=1e-5)


def test_even_odds_have_the_mean_of_the_bit_given_those_before():
    space = CellSpace.octant(7)
    codes = space.all()[classify_codes(space.all(), space) == 1]
    bits = space.bits(codes)
    odds = even_odds(bits, space).astype(float)
    assert (odds == 0.5).mean() > 0.6
    for bit in range(10):
        before = (codes % 2**bit).astype(int)
        assert np.array_equal(np.bincount(before, odds[:, bit]), np.bincount(before, bits[:, bit]))


@pytest.mark.parametrize("corners", ["open", "joined"])
@pytest.mark.parametrize("symmetry", ["square", "mirrors"])
def test_links_are_the_conductors_of_the_bits_so_far(symmetry, corners):
    space = CellSpace.odd(11, symmetry, corners)
    bits = space.bits(space.random(np.random.default_rng(0), 12))
    found = np.unpackbits(links(bits, space), axis=0, count=12, bitorder="little")
    lines, lanes = lines_and_lanes(space)
    for design, bit in np.ndindex(bits.shape):
        metal = np.zeros((6, 6))
        metal[lines[:bit], lanes[:bit]] = bits[design, :bit]
        parts = ndimage.label(metal, np.ones((3, 3)) if corners == "joined" else None)[0]
        others = [parts.diagonal()] if symmetry == "square" else [parts[:, -1], parts[0]]
        latest = np.append(parts[lines, lanes], 0)[fronts(lanes)[bit]]
        expected = [np.isin(latest, edge) & (latest > 0) for edge in [parts[:, 0], *others]]
        assert np.array_equal(found[design, bit].T, expected)


def test_resumed_scan_equals_the_uninterrupted_one(monkeypatch):
    def stop(done, *_):
        if done >= 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        eesgen.train(size=5, steps=20, seed=0, output="run", progress=stop)
    resumed, whole = eesgen.train(output="run", resume=True), eesgen.train(size=5, steps=20, seed=0)
    assert resumed.metadata.recipe["arch"] == "scan"
    assert resumed.history == whole.history


def test_a_scan_also_trains_against_an_adversary():
    request = {"size": 5, "arch": "scan", "steps": 10, "seed": 0}
    alone, beside = eesgen.train(**request), eesgen.train(**request, method="vargan")
    assert "critic loss" not in alone.history[-1]
    assert beside.history[-1]["critic loss"] > 0
    assert alone.history[0] == beside.history[0]
    assert alone.history[-1]["generator loss"] < beside.history[-1]["generator loss"]


@pytest.mark.slow
def test_two_mirror_cells_are_learnt_in_three_classes(refused):
    generator = eesgen.train(size=5, symmetry="mirrors", steps=300, seed=0, output="two")
    assert generator.metadata.classes == ("LP", "HP", "polarising")
    assert generator.history[0]["accuracy"] < 0.4 < 0.9 < generator.metadata.quality["accuracy"]
    batch = eesgen.sample(model="two/generator.onnx", cell_class="polarising", n=20, seed=0)
    assert batch.classes.tolist() == [2] * 20
    assert "mirrors symmetry" in refused("sample --model two/generator.onnx --symmetry square")
    assert "another network" in refused("train --init two/generator.onnx --symmetry square")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "symmetry"),
    [((21, 21), "square"), ((12, 12), "square"), ((7, 6), "mirrors"), ((10, 15), "none")],
)
def test_own_cells_of_any_space_train_and_stay_excluded(shape, symmetry, run):
    space = CellSpace(shape, symmetry)
    codes = np.unique(space.random(np.random.default_rng(0), 80))[:64]
    cells = Batch.from_patterns(space.decode(codes))
    cells = replace(cells, labels=Labels(np.arange(64, dtype=np.uint8) % 2, ("a", "b")))
    eesgen.train(data=cells, classes="labels", steps=2, settings=TINY, output="own")
    generator = load_generator("own/generator.onnx")
    assert generator.metadata.space == space
    assert generator.session.get_modelmeta().custom_metadata_map["format_version"] == "2"
    assert sorted(space.numbers(generator.metadata.training_codes)) == sorted(space.numbers(codes))
    printed = run("sample --model own/generator.onnx --class a -n 50 --seed 0 --no-corner-contacts")
    assert f"50 distinct {shape[1]}×{shape[0]} a designs" in printed.out
    drawn = eesgen.load("designs.h5")
    assert space.encode(drawn.patterns)[1].all()
    assert len(set(drawn.full_codes) - set(cells.full_codes)) == 50


@pytest.mark.parametrize(
    "space", [CellSpace((8, 8)), CellSpace((4, 6), "mirrors"), CellSpace((2, 3), "none")], ids=str
)
def test_a_shifted_cell_of_an_even_grid_is_the_same_design(space):
    designs = [fingerprint((Raster(cell),)) for cell in space.decode(space.all())]
    codes = canonical(space.all(), space).tolist()
    assert len(set(designs)) == len(set(codes)) == len(set(zip(designs, codes, strict=True)))


@pytest.mark.slow
def test_a_scan_learns_the_classes_of_rectangular_cells(refused):
    space = CellSpace((4, 7), "mirrors")
    cells = Batch.from_patterns(space.decode(space.all()))
    eesgen.train(data=cells, arch="scan", steps=150, settings={"rate": 0.01}, seed=0, output="wide")
    assert eesgen.evaluate("wide/generator.onnx", seed=0)["measured"]["accuracy"] > 0.9
    model = "--model wide/generator.onnx"
    assert "makes 7×4 cells" in refused(f"sample {model} --size 7")
    assert "square cells" in refused(f"sample {model} --period 7mm --min-feature 0.1mm")
    assert "another network" in refused("train --init wide/generator.onnx")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--method likelihood --arch ff", "needs --arch scan"),
        ("--arch scan --method madgan", "one generator"),
        ("--arch scan --data ring", "no tuned scan network"),
        ("--size 3 --symmetry none --arch scan", "--arch compact"),
        ("--size 3 --symmetry mirrors --arch conv", "--arch compact"),
        ("--symmetry mirrors --classes 8", "square symmetry"),
        ("--size 13 --preset paper --arch conv", "padding=true"),
    ],
)
def test_refusals(refused, words, cause):
    assert cause in refused(f"train {words}")
    assert not list(Path().iterdir())


def test_cells_that_no_generator_can_learn_are_refused():
    for shape in [(1, 2, 4, 4), (1, 65, 4)]:
        with pytest.raises(eesgen.BadInput, match="one sheet of equal pixels, up to 64"):
            eesgen.train(data=Batch.from_patterns(np.ones(shape, np.uint8)))
    with pytest.raises(eesgen.BadInput, match="4×4 and 6×4"):
        eesgen.train(data=Batch.from_patterns(np.ones((1, 4, 6), np.uint8)), size=4)
    lopsided = Batch.from_patterns(np.tri(5, dtype=np.uint8)[None])
    with pytest.raises(eesgen.BadInput, match="lower one"):
        eesgen.train(data=lopsided, symmetry="mirrors")
