import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest

import eesgen
from eesgen import Batch
from eesgen.batches.parts import Labels
from eesgen.experiments.catalogue import training_set
from eesgen.files import MODELS
from eesgen.generator.model import Generator, load_generator
from eesgen.training import loop
from eesgen.training.device import pick_device
from eesgen.training.methods import METHODS
from eesgen.training.request import TrainingOptions
from eesgen.training.trainer import Trainer

GANS = [name for name, row in METHODS.items() if row.adversarial]
TINY = {"batch": 16, "generator_widths": (8, 8), "critic_widths": (8, 8), "encoder_steps": 3}
TINY_OPTIONS = "--size 5 --set batch=16 --set generator_widths=8,8 --set critic_widths=8,8"


def same_outputs(one, other):
    return np.array_equal(
        *(g.draw(np.random.default_rng(0), 8, g.one_hot(np.arange(8) % 2)) for g in (one, other))
    )


def stop_at(step):
    def progress(done, total, status):
        if done >= step:
            raise KeyboardInterrupt

    return progress


def labelled(codes, names=("light", "heavy")):
    heavy = np.bitwise_count(codes) > 7
    index = np.where(heavy, names.index("heavy"), names.index("light")).astype(np.uint8)
    return replace(Batch.from_codes(codes, 9), labels=Labels(index, names))


def renamed(batch, *names):
    return replace(batch, labels=Labels(batch.labels.indices, names))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["", "--method vargan"])
def test_training_from_nothing_learns_the_classes(run, method):
    finished = run(f"train --steps 500 --seed 1 --device cpu {method}")
    assert finished.status == 0
    assert "on cpu" in finished.out
    assert sorted(path.name for path in Path().rglob("*")) == [
        "generator",
        "generator.onnx",
        "run.json",
        "training.png",
    ]
    measured = eesgen.evaluate("generator/generator.onnx", seed=1)["measured"]
    # Untrained, 31% of the cells asked for as HP are HP.
    assert measured["accuracy HP"] > 0.8
    assert measured["accuracy LP"] > 0.9
    assert measured["coverage"] > 0.75
    report = json.loads(Path("generator/run.json").read_text())
    assert report["recipe"]["seed"] == 1
    before, after = report["history"][0], report["history"][-1]
    assert before["step"] == 0
    assert before["coverage"] < after["coverage"]
    content = Path("generator/generator.onnx").read_bytes()
    assert b".py" not in content
    assert os.fsencode(Path.cwd()) not in content
    onnx.checker.check_model(onnx.load_from_string(content), full_check=True)


@pytest.mark.slow
@pytest.mark.parametrize("method", GANS)
@pytest.mark.parametrize(("arch", "size"), [("ff", 19), ("conv", 5)])
def test_every_method_trains_exports_and_samples(method, arch, size):
    # `train` itself refuses an export that differs from torch.
    unconditional = (list(METHODS).index(method) % 2 == 0) == (arch == "ff") and method != "msgan"
    generator = eesgen.train(
        method=method,
        arch=arch,
        size=size,
        unconditional=unconditional,
        steps=3,
        settings=TINY | {"skip": True, "varnet": "packed"},
        seed=1,
    )
    assert generator.metadata.recipe["method"] == method
    assert eesgen.evaluate(generator)["measured"]["distinct"] > 10
    assert eesgen.sample(model=generator, cell_class="HP", n=5).classes.tolist() == [1] * 5
    assert not list(Path().iterdir())


@pytest.mark.parametrize("mirror", [True, False])
def test_quadrants_are_symmetric_only_if_mirrored(mirror):
    settings = TINY | {"mirror": mirror, "skip": True}
    quality = eesgen.train(arch="conv", steps=1, settings=settings).metadata.quality
    # By chance, ten pairs of pixels agree once in 1,024 draws.
    assert quality["symmetric"] == pytest.approx(1 if mirror else 0, abs=0.01)
    # The paper's modes read every quadrant by one triangle. Even draws would find 23,101.
    assert quality["modes"] > 20_000
    assert (quality["distinct"] > 100) == mirror


def test_export_that_differs_from_torch_is_refused(monkeypatch):
    run = Generator.run
    monkeypatch.setattr(Generator, "run", lambda *a: run(*a) + 0.01)
    with pytest.raises(eesgen.Unmet, match="differs from torch"):
        eesgen.train(size=5, steps=1, settings=TINY)


@pytest.mark.parametrize("settings", [{"dropout": 0.3}, {"prior": "mmc", "loss": "hinge"}])
def test_resumed_run_equals_the_uninterrupted_one(settings, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    request = {"size": 5, "steps": 40, "settings": TINY | settings, "device": "cpu"}
    with pytest.raises(KeyboardInterrupt):
        eesgen.train(**request, output="run", progress=stop_at(20))
    assert not Path("run").exists()
    with pytest.raises(eesgen.BadInput, match="--resume"):
        eesgen.train(**request, output="run")
    with pytest.raises(eesgen.BadInput, match=r"other settings \(steps\)"):
        eesgen.train(steps=50, output="run", resume=True)
    seen = []
    resumed = eesgen.train(output="run", resume=True, progress=lambda done, *_: seen.append(done))
    assert seen == [30, 40]
    assert same_outputs(resumed, eesgen.train(**request, seed=resumed.metadata.recipe["seed"]))
    assert not Path("run.partial").exists()


@pytest.mark.slow
def test_killed_run_resumes_and_a_live_one_is_left_alone(run, refused):
    program = (
        "from eesgen.training import loop; loop.CHECKPOINT_SECONDS = 0;"
        "from eesgen.cli.main import main; main()"
    )
    words = f"train {TINY_OPTIONS} --steps 200 -o run".split()
    with subprocess.Popen([sys.executable, "-c", program, *words]) as process:
        while not Path("run.partial/checkpoint.pt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        try:
            # Stopped, it keeps its lock and can't finish meanwhile.
            psutil.Process(process.pid).suspend()
            message = refused("train --resume -o run")
        finally:
            process.kill()
    assert "Another run" in message
    assert "200 steps" in run("train --resume -o run").out


def test_damaged_checkpoint_is_named(monkeypatch, refused):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        eesgen.train(size=5, settings=TINY, output="run", progress=stop_at(10))
    checkpoint = Path("run.partial/checkpoint.pt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    assert "checkpoint.pt is damaged" in refused("train --resume -o run")


def test_divergence_stops_with_a_message(run, broken_loss):
    finished = run("train --data ring --steps 100 --loss broken")
    assert finished.status == 1
    assert "diverged" in finished.err
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_own_labels_from_several_batches_starting_from_a_shipped_generator(run):
    codes = np.random.default_rng(0).choice(2**15, 400, replace=False).astype(np.uint64)
    labelled(codes[:200]).save("week1.h5")
    labelled(codes[200:], ("heavy", "light")).save("week2.h5")
    finished = run(
        "train --classes labels --data week1.h5 --data week2.h5 --seed 1 -o own "
        "--init ees9-conditional"
    )
    assert "repeats training" in finished.out
    assert "accuracy" not in finished.out
    before, *_, after = json.loads(Path("own/run.json").read_text())["history"]
    assert before["nearest has the label"] < 0.55 < 0.7 < after["nearest has the label"]
    assert after["bits from nearest design"] < before["bits from nearest design"]
    assert (
        "unverified" in run("sample --model own/generator.onnx --class HEAVY -n 300 --seed 1").out
    )
    batch = eesgen.load("designs.h5")
    assert batch.attributes["label_verified"] == 0
    assert not np.isin(batch.codes, codes).any()
    # Half of all cells are heavy.
    assert np.mean(np.bitwise_count(batch.codes) > 7) > 0.8
    assert "only what a generator was asked" in run("train --classes labels --data designs.h5").err


def test_init_starts_where_the_earlier_generator_ended():
    first = eesgen.train(size=5, steps=2, settings=TINY)
    again = eesgen.train(init=first, steps=1, settings={"rate": 0, "codebook_bits": 2})
    assert same_outputs(again, first)


def test_init_starts_where_a_scan_ended():
    first = load_generator("ees9-conditional")
    again = eesgen.train(init=first, steps=1, settings={"rate": 0})
    logits = [g.draw(np.random.default_rng(0), 8, g.one_hot([0, 1] * 4)) for g in (first, again)]
    assert np.allclose(*logits, atol=1e-4)


def test_init_keeps_the_codebook_of_each_class(refused):
    earlier = load_generator(MODELS / "ees9-categories.onnx")
    batch = labelled(np.array([1, 2**15 - 1], np.uint64))
    batch = renamed(batch, "band-pass", "mine")
    again = eesgen.train(init=earlier, classes="labels", data=batch, steps=1, settings={"rate": 0})
    logits = [
        g.draw(np.random.default_rng(0), 8, g.one_hot([g.metadata.classes.index("band-pass")] * 8))
        for g in (earlier, again)
    ]
    assert np.allclose(*logits, atol=1e-4)
    assert "another network" in refused("train --set codebook_bits=0 --init", earlier.name)


@pytest.mark.slow
def test_init_keeps_the_mirror_and_the_earlier_training_set():
    weeks = [Batch.from_codes(np.arange(30, dtype=np.uint64) + first, 5) for first in (0, 30)]
    settings = TINY | {"mirror": False}
    first = eesgen.train(data=weeks[0], arch="conv", unconditional=True, steps=1, settings=settings)
    second = eesgen.train(data=weeks[1], init=first, unconditional=True, steps=1)
    assert second.metadata.recipe["mirror"] is False
    assert sorted(eesgen.sample(model=second, n="all").codes) == [60, 61, 62, 63]


def test_init_reads_no_other_file(refused):
    model = onnx.load(MODELS / "ees9-unconditional.onnx")
    unused = model.graph.initializer.add(name="codebook.entries", dims=[4, 15], data_type=1)
    unused.data_location = onnx.TensorProto.EXTERNAL
    unused.external_data.add(key="location", value="secret")
    Path("secret").write_bytes(bytes(240))
    Path("model.onnx").write_bytes(model.SerializeToString())
    assert "self-contained" in refused("train --init model.onnx --set codebook_bits=1 --steps 1")


def test_labels_that_differ_only_in_case_are_one():
    batch = labelled(np.array([1, 2**15 - 1], np.uint64))
    shouted = renamed(batch, "LIGHT", "Heavy")
    task = (data := training_set(TrainingOptions(data=[batch, shouted], classes="labels"))).task
    assert task(data.recipe({})).metadata.classes == ("heavy", "light")


def test_conflicting_labels_are_refused():
    batch = labelled(np.array([1, 2**15 - 1], np.uint64))
    swapped = renamed(batch, "heavy", "light")
    with pytest.raises(eesgen.BadInput, match="9:0x1 is labelled both"):
        eesgen.train(classes="labels", data=[batch, swapped])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--size 32", "from 3 to 31"),
        ("--method vagran", "Choose from: gan"),
        ("--method msgan --unconditional", "conditional only"),
        ("--loss l2", "Unknown loss"),
        ("--steps 0", "steps must be from 1"),
        ("--set batch=100000", "batch must be from"),
        ("--arch conv --set generator_widths=8192,8192,8192", "past the limit"),
        ("--set rate=fast", "like rate=0.001"),
        ("--set rate=NaN", "rate"),
        ("--set rte=1", "Unknown setting"),
        ("--set rate", "like rate=1e-4"),
        ("--classes labels", "attach"),
        ("--data nothing.h5", "no file"),
        ("--data mnist", "--data-dir"),
        ("--data ring --arch conv", "no tuned conv network"),
        ("--init nothing.onnx", "no model file"),
        ("--resume", "needs the -o"),
        ("--resume -o run", "Nothing to resume"),
        ("-o no/such/folder", "no folder"),
    ],
)
def test_bad_requests_are_refused(refused, words, cause):
    assert cause in refused(f"train {words}")
    assert not list(Path().iterdir())


def test_paper_preset_has_the_published_budget():
    recipe = training_set(TrainingOptions()).recipe({"preset": "paper"})
    assert (recipe.steps, recipe.batch, recipe.latent, recipe.rate) == (400 * 64, 512, 100, 2e-4)
    assert (recipe.critic_rate, recipe.guide_weight, recipe.sharpness) == (2e-4, 0, 0)
    assert (recipe.generator_widths, recipe.varnet) == ((512, 1024, 2048), "packed")
    assert (recipe.batch_norm, recipe.unit_pixels, recipe.beta1) == (True, True, 0.9)
    assert training_set(TrainingOptions()).task(recipe).shape == (5, 5)


@pytest.mark.parametrize("fresh", [True, False])
def test_the_generator_steps_on_new_noise_only_if_asked(fresh, monkeypatch):
    data = training_set(TrainingOptions(size=5))
    recipe = data.recipe(TINY | {"fresh_noise": fresh})
    trainer, noises = Trainer(data.task(recipe), recipe, 0, pick_device("cpu")), []
    for name in ("critic_loss", "generator_loss"):
        loss = getattr(trainer, name)
        monkeypatch.setattr(trainer, name, lambda b, loss=loss: noises.append(b.noise) or loss(b))
    trainer.step()
    assert noises[0].equal(noises[1]) != fresh


@pytest.mark.slow
def test_paper_preset_collapses_only_without_batch_norm():
    narrow = {"generator_widths": (64, 128, 256), "critic_widths": (128, 64), "batch": 32}
    request = {"preset": "paper", "unconditional": True, "steps": 600, "seed": 0, "seeds": 1}
    # An octant, since so short a run doesn't learn a quadrant's symmetry.
    settings, methods = narrow | {"quadrant": False}, ["gan", "gan:batch_norm=false"]
    runs = eesgen.compare(**request, settings=settings, method=methods)["runs"]
    with_it, without = (run["history"][-1]["distinct"] for run in runs)
    assert without < 30 < 200 < with_it


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "size"), [("ff", 5), ("conv", 5), ("conv", 19)])
def test_batch_norm_is_exported_with_its_statistics(arch, size):
    request = {"preset": "paper", "size": size, "steps": 3}
    first = eesgen.train(**request, arch=arch, settings=TINY | {"bfloat16": True})
    assert b"running_mean" in first.content
    again = eesgen.train(**request, init=first, settings={"batch": 16, "critic_widths": (8,)})
    assert again.history[0]["distinct"] == first.history[-1]["distinct"]


def test_missing_torch_names_the_install_command(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[train]"' in refused("train")
