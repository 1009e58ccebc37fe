import base64
import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import eesgen
from eesgen.cells.classes import classify
from eesgen.cells.space import CellSpace
from eesgen.files import DATA, MODELS
from eesgen.generator.model import load_generator
from eesgen.sampling.code_set import CodeSet
from eesgen.training.standard_cells import build_standard_codes, standard_codes


def linear_model(path, weights, size, **metadata):
    """An unconditional generator as another program might write it: logits = noise @ weights."""
    latent, width = weights.shape
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["noise", "weights"], ["logits"])],
        "linear",
        [helper.make_tensor_value_info("noise", TensorProto.FLOAT, ["batch", latent])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", width])],
        [numpy_helper.from_array(weights.astype(np.float32), "weights")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    header = {"format_version": "1", "size": str(size), "output": "octant", "condition": "none"}
    helper.set_model_props(model, {k: v for k, v in (header | metadata).items() if v})
    onnx.save(model, path)
    return model


def test_main_job(run):
    finished = run("sample --size 9 --class hp -n 5000")
    assert (finished.status, finished.err) == (0, "")
    assert "5,000 distinct 9×9 HP designs to designs.h5" in finished.out
    assert "0 known, 5,000 delivered, 5,051 left" in finished.out
    assert "whole space" in finished.out
    with h5py.File("designs.h5") as file:
        patterns = file["patterns"][:]
        assert file["geometry"].shape == (5000, 36, 36)
        assert not file["source"][:].any()
        assert file.attrs["model_sha256"] == load_generator(MODELS / "ees9-conditional.onnx").sha256
        assert f"seed {file.attrs['seed']}" in finished.out
        counts = json.loads(file.attrs["sampling"])
    assert counts["drawn"] == 5000 + sum(counts["rejected"].values())
    assert len(np.unique(patterns, axis=0)) == 5000
    assert classify(np.roll(patterns[:300], 1, axis=1)).tolist() == [1] * 300
    assert "designs-2.h5" in run("sample -n 1").out


def test_start_up_loads_no_heavy_library():
    program = (
        "import sys; from eesgen.cli.main import main;"
        "main(['--help']); main('sample --class HP -n 5'.split());"
        "print(sorted({'torch', 'scipy', 'matplotlib', 'onnx', 'rich'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "Wrote 5" in printed
    assert printed.endswith("[]\n")


@pytest.mark.parametrize("request_", [{"size": 9}, {"size": 19}, {"model": "uniform"}], ids=str)
def test_short_run_is_the_start_of_a_long_one(request_):
    long = eesgen.sample(**request_, cell_class="HP", n=9000, seed=3).codes
    assert np.array_equal(
        eesgen.sample(**request_, cell_class="HP", n=100, seed=3).codes, long[:100]
    )
    assert not np.array_equal(
        eesgen.sample(**request_, cell_class="HP", n=100, seed=4).codes, long[:100]
    )


@pytest.mark.parametrize("n", ["all", 10051])
def test_every_high_pass_design_can_be_had(n):
    batch = eesgen.sample(cell_class="HP", n=n, seed=0)
    assert len(np.unique(batch.codes)) == 10051
    assert batch.classes.all()
    assert batch.attributes["sampling"]["from_list"] == np.sum(batch.column("source") == 1)


@pytest.mark.parametrize("size", [9, 19])
def test_without_a_class_both_come(size):
    assert set(eesgen.sample(size=size, n=100, seed=0).classes) == {0, 1}


def test_known_designs_are_skipped_and_counted(monkeypatch, refused):
    Path("seen").mkdir()
    first = eesgen.sample(cell_class="HP", n=6000, output="seen/first.h5")
    eesgen.sample(size=19, n=5, output="seen/other size.h5")
    monkeypatch.setenv("EESGEN_KNOWN", "seen")
    second = eesgen.sample(cell_class="HP", n=4000, output="second.h5")
    assert "Only 51 9×9 HP designs are left" in refused("sample --class HP -n 52 --known second.h5")
    rest = eesgen.sample(cell_class="HP", n="all", known=second.patterns)
    assert len(np.unique(np.concatenate([first.codes, second.codes, rest.codes]))) == 10051
    monkeypatch.setenv("EESGEN_KNOWN", "misspelt")
    assert "EESGEN_KNOWN" in refused("sample")


def test_training_set_is_never_delivered():
    # The model makes just the 8 cells of bits 0 to 2, and was trained on half of them.
    trained_on = base64.b64encode(np.arange(4, dtype="<u8").tobytes()).decode()
    linear_model("few.onnx", np.eye(3, 55), 19, training_codes=trained_on)
    assert sorted(eesgen.sample(model="few.onnx", n=4).codes) == [4, 5, 6, 7]
    shipped = load_generator(MODELS / "ees19-conditional.onnx").metadata.training_codes
    assert np.array_equal(shipped, standard_codes(CellSpace.octant(19)))


def test_collapsed_model_ends_with_what_it_found(run):
    linear_model("collapsed.onnx", np.eye(3, 55), 19)
    finished = run("sample --model collapsed.onnx -n 100 -o some.h5")
    assert finished.status == 1
    assert "stopped finding new designs at 8 of 100" in finished.err
    assert eesgen.load("some.h5").attributes["sampling"]["requested"] == 100
    assert run("sample --model collapsed.onnx --class HP -o none.h5").status == 1
    assert sorted(path.name for path in Path().iterdir()) == ["collapsed.onnx", "some.h5"]


def test_list_supplies_what_a_collapsed_9x9_model_cannot(run):
    linear_model("collapsed.onnx", np.eye(3, 15), 9)
    assert "the list supplied 92" in run("sample --model collapsed.onnx -n 100").out
    assert eesgen.load("designs.h5").column("source").tolist() == [0] * 8 + [1] * 92


def test_joined_corners_are_checked_under_that_rule():
    batch = eesgen.sample(cell_class="LP", corners="joined", n="all")
    assert len(batch) == 22_717 - 12_666
    assert not classify(batch.patterns, "joined").any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--class HP -n 10052", "Only 10,051"),
        ("--class XP", "Unknown class 'XP'"),
        ("--size 33", "from 3 to 31"),
        ("--symmetry round", "Unknown symmetry"),
        ("--class polarising", "Add --symmetry mirrors"),
        ("--symmetry none --class band-stop", "needs --symmetry square"),
        ("--symmetry none --model ees9-conditional", "Leave out --model"),
        ("--symmetry mirrors -n all", "at most 7×7"),
        ("--symmetry mirrors --known 9n:0xb", "with two mirror planes"),
        ("--size 10", "odd"),
        ("-n 0", "from 1 to 100,000,000"),
        ("--size 19 -n 100000001", "from 1 to 100,000,000"),
        ("-n many", "whole number"),
        ("--size 19 -n all", "Give a number"),
        ("--seed -1", "--seed"),
        ("--model nothing.onnx", "no model file"),
        ("--known nothing.h5", "nothing.h5"),
        ("-o no/folder/x.h5", "no folder"),
        ("-o .", "not a plain file"),
        ("--colour", "No such option"),
    ],
)
def test_bad_requests_leave_nothing(refused, words, cause):
    assert cause in refused(f"sample {words}")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"format_version": ""}, "no eesgen generator"),
        ({"format_version": "3"}, "format version 3"),
        ({"size": "nine"}, "damaged"),
        ({"size": "19"}, "doesn't fit 19×19"),
        ({"condition": "classes", "classes": '["LP", "HP"]'}, "inputs don't match"),
    ],
)
def test_foreign_models_are_named(refused, metadata, cause):
    linear_model("model.onnx", np.eye(15), **{"size": 9, **metadata})
    assert cause in refused("sample --model model.onnx")
    assert cause in refused("evaluate model.onnx")


def test_cut_or_nan_model_is_refused(refused):
    Path("cut.onnx").write_bytes((MODELS / "ees9-conditional.onnx").read_bytes()[:9000])
    assert "damaged" in refused("sample --model cut.onnx")
    linear_model("nan.onnx", np.full((15, 15), np.nan), 9)
    assert "damaged" in refused("sample --model nan.onnx")


def test_model_cannot_read_another_file(refused):
    model = linear_model("model.onnx", np.eye(15), 9)
    onnx.save(model, "model.onnx", save_as_external_data=True, location="other", size_threshold=0)
    assert Path("other").exists()
    assert "self-contained" in refused("sample --model model.onnx")


def test_interrupt_leaves_the_earlier_file_as_it_was(refused):
    def interrupt(done, total, status):
        if done > 5000:
            raise KeyboardInterrupt

    Path("mine.h5").write_text("precious")
    assert "--force" in refused("sample -o mine.h5")
    with pytest.raises(KeyboardInterrupt):
        eesgen.sample(size=19, n=50_000, output="mine.h5", force=True, progress=interrupt)
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]


def test_code_set_agrees_with_a_plain_set():
    random, codes, plain = np.random.default_rng(0), CodeSet(), set()
    for count in random.integers(0, 200, 40):
        added = random.integers(5000, size=count, dtype=np.uint64)
        assert codes.holds(added).tolist() == [code in plain for code in added.tolist()]
        codes.add(added)
        plain.update(added.tolist())


@pytest.mark.parametrize(("size", "counts"), [(9, [22_717, 10_051]), (19, [50_000, 50_000])])
def test_shipped_cells_are_what_their_command_builds(size, counts):
    with np.load(DATA / f"ees{size}.npz") as stored:
        assert np.array_equal(
            stored["codes"], np.unique(build_standard_codes(CellSpace.octant(size)))
        )
        assert np.bincount(stored["classes"]).tolist() == counts


def test_evaluate_matches_theory_for_a_perfect_sampler(run):
    linear_model("perfect.onnx", np.eye(15), 9)
    report = json.loads(run("evaluate perfect.onnx --json --seed 1").out)
    assert round(report["perfect"]["distinct"]) == 23_101
    assert round(report["perfect"]["distinct HP"]) == 7_086
    assert report["paper"]["distinct"] == 21_181
    # The count's standard deviation is about 55.
    assert report["measured"]["distinct"] == pytest.approx(23_101, abs=220)
    assert report["measured"]["KL"] < 1e-4
    assert report["measured"]["bit gap HP"] < 0.02


def test_evaluate_sees_a_stuck_bit(run):
    linear_model("stuck.onnx", np.diag([0] + [1] * 14), 9)
    measured = eesgen.evaluate("stuck.onnx")["measured"]
    assert measured["bit gap LP"] > 0.4
    assert measured["distinct"] <= 2**14
    assert "perfect sampler" in run("evaluate stuck.onnx").out


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("ees9-conditional", {"accuracy HP": 0.99, "accuracy LP": 0.99}),
        ("ees9-conditional", {"distinct HP": 7400, "distinct LP": 12_350}),
        ("ees9-unconditional", {"distinct": 22_500}),
        ("ees19-conditional", {"distinct HP": 19_000, "distinct LP": 19_000}),
        ("ees19-unconditional", {"distinct": 39_900}),
    ],
)
def test_shipped_generators_keep_their_quality(name, least):
    measured = eesgen.evaluate(MODELS / f"{name}.onnx", seed=1)["measured"]
    assert {key: min(measured[key], floor) for key, floor in least.items()} == least
    assert max(measured["bit gap HP"], measured["bit gap LP"]) < 0.05
