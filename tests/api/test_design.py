import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import eesgen
from eesgen.cells import rules
from eesgen.files import MODELS
from eesgen.generator.model import load_generator
from eesgen.search import loop
from eesgen.search.trial import attempt

BOARD = {"substrate": "RO4003C:0.203mm"}
FILTER = {"stopbands": "27.5-28.5GHz:20dB", "passbands": "37-40GHz:1.5dB", **BOARD}
QUICK = {"workers": 1, "seed": 1, "process": "ideal", "max_theta": 0}
IDEAL = "--process ideal --max-theta 0"
WORDS = "design --stop 27.5-28.5GHz:20dB --pass 37-40GHz:1.5dB --substrate RO4003C:0.203mm"


@pytest.fixture(autouse=True)
def no_spare_finalists(monkeypatch):
    """The fine mesh is most of these tests' time."""
    monkeypatch.setattr("eesgen.search.finalists._SPARE", 0)


def loss_db(batch, freq, out=1, into=0, accuracy="fine", **changes):
    """(design, frequency), from `simulate` on a sweep of its own."""
    s = eesgen.simulate(batch, freq=freq, points=301, accuracy=accuracy, workers=1, **changes).s
    return -20 * np.log10(abs(s[:, :, out, into]))


def filter_margin_db(batch, **changes):
    stop, passing = (loss_db(batch, band, **changes) for band in ("27.5-28.5GHz", "37-40GHz"))
    return np.minimum(stop.min(1) - 20, 1.5 - passing.max(1))


def finest_m(batch):
    cells = batch.patterns, batch.corners
    pixels = np.minimum(rules.smallest_line(*cells), rules.smallest_gap(*cells))
    return pixels * batch.column("period_m") / batch.size


def test_an_ideal_sheet_at_the_normal_is_judged_on_the_fine_mesh(run):
    finished = run(f"{WORDS} {IDEAL} --min-feature 75um --budget 64 --seed 3 --workers 1")
    assert (finished.status, finished.err) == (0, "")
    batch = eesgen.load("design.h5")
    margins_db = batch.column("margin_db")
    assert len(set(batch.codes)) == 5
    assert list(margins_db) == sorted(margins_db, reverse=True)
    assert margins_db.min() > 0
    assert batch.column("period_m").max() < 299_792_458 / 40e9
    assert finest_m(batch).min() >= 75e-6

    # Two sweeps differ by the solver's tolerance, which is 0.01 dB in a null of 20 dB.
    assert np.all(margins_db <= filter_margin_db(batch) + 0.02)
    assert np.all(margins_db <= filter_margin_db(batch, accuracy="standard") + 0.02)
    assert batch.column("nominal_margin_db") == pytest.approx(margins_db)

    rows = finished.out.splitlines()[1:6]
    assert [row.split()[3] for row in rows] == [f"{margin:+.2f}" for margin in margins_db]
    assert "design-plot.png" in finished.out
    assert Image.open("design-plot.png").width > 700
    with h5py.File("design.h5") as file:
        assert file["s_real"].shape == (5, len(file["frequency_hz"]), 2, 2)
        assert len(json.loads(file.attrs["spec"])["bands"]) == 2
        assert (file.attrs["seed"], file.attrs["format_version"]) == (3, 1)
    assert run("export design.h5 --format svg -o drawings").status == 0


@pytest.mark.slow
def test_by_default_a_design_holds_in_copper_at_every_corner_and_angle():
    batch = eesgen.design(**FILTER, n=np.int64(1), budget=250, seed=1, workers=1, output="out.h5")
    margin_db = batch.column("margin_db")[0]
    assert 0 <= margin_db < batch.column("nominal_margin_db")[0]
    assert str(batch.setup.stack.sheet.metal) == "copper:18um"
    assert finest_m(batch) >= 100e-6
    assert batch.verdict.margins_of(batch.names[0], batch[0].setup).lobe_free_deg > 10
    spec, built_db = batch.verdict.criteria.spec, []
    for etch, denser, thicker in product((-15e-6, 15e-6), (0.98, 1.02), (0.9, 1.1)):
        board = eesgen.Layer(3.55 * denser, 0.0027, 0.203e-3 * thicker)
        built = {"substrate": board, "etch": etch, "theta": [0, 10], "phi": [0, 45], "points": 16}
        curves = eesgen.simulate(batch, **built, freq=spec.edges_hz, workers=1).curves
        for each in spec.requirements:
            built_db.append(
                each.margin_db(curves.s[:, :, each.covers(curves.setup.sweep_hz)]).min()
            )
    assert margin_db - 0.05 <= min(built_db) < margin_db + 0.5
    page = Path("out-report.html").read_text().replace("<span>", "").replace("</span>", "")
    assert "eesgen design --stop 27.5-28.5GHz:20dB" in page


def test_metal_that_nothing_holds_is_never_delivered():
    for stack in ({}, {"substrate": "air:1mm"}):
        batch = eesgen.design(stopbands="28GHz:10dB", **stack, **QUICK, n=3, budget=16)
        assert not rules.loose_islands(batch.patterns).any()


@pytest.mark.parametrize(
    ("band", "remark"),
    [("--pass 10GHz:3dB", "The bare stack, with no metal, meets"), ("--stop 10GHz:9dB", "Solid")],
)
@pytest.mark.usefixtures("blank_report")
def test_it_says_when_no_pattern_is_needed(run, band, remark):
    finished = run(f"design {band} --substrate FR4:1mm {IDEAL} -n 1 --budget 4 --workers 1")
    assert remark in finished.out and finished.out.count("meets this spec") == 1


@pytest.mark.usefixtures("blank_report")
def test_a_search_of_release_0_2_resumes_from_its_request(run, refused):
    Path("out.h5.partial").mkdir()
    request = {"stopbands": ["28GHz:10dB"], "passbands": [], "period": "4.5mm", "ground": None}
    request |= {"substrate": ["FR4:0.2mm"], "max_theta": 0.0, "thickness_tolerance": 10.0}
    request |= {"known": [], "model": None, "n": 1, "budget": 16, "seed": 5, "islands": True}
    Path("out.h5.partial/settings.json").write_text(json.dumps({"budget": 16, "request": request}))
    Path("out.h5.partial/solves-0.json").write_text("{}")
    assert "other settings (n)" in refused("design --resume -o out.h5 -n 2")
    assert run("design --resume -o out.h5 --workers 1").status == 0
    batch = eesgen.load("out.h5")
    assert (batch.report.seed, batch.verdict.criteria.process, len(batch)) == (5, "ideal", 1)


def test_misses_are_delivered_and_marked(run):
    Path("out-plot.png").write_text("the user's")
    hopeless = "design --stop 20-30GHz:60dB --pass 31-40GHz:0.1dB --period 4mm"
    finished = run(f"{hopeless} {IDEAL} -n 2 --budget 20 --workers 1 -o out.h5")
    assert finished.status == 1
    assert "No design met the spec" in finished.err
    assert finished.out.count("MISSED") == 2
    assert eesgen.load("out.h5").column("margin_db").max() < 0
    assert Path("out-plot.png").read_text() == "the user's"
    assert "out-plot-2.png" in finished.out
    assert "#0 misses --stop 20-30GHz:60dB by" in finished.out


def test_a_seed_fixes_the_designs_on_any_workers_and_known_ones_are_skipped():
    request = {**FILTER, **QUICK, "period": "4.5mm", "n": 2, "budget": 40}
    seen = []
    first = eesgen.design(**request, progress=lambda *report: seen.append(report))
    again = eesgen.design(**request | {"workers": 2})
    assert list(first.codes) == list(again.codes)
    assert np.array_equal(first.column("margin_db"), again.column("margin_db"))
    assert set(first.column("period_m")) == {4.5e-3}
    assert first.attributes["search"]["solves"] == 40
    assert (40, 40) in [report[:2] for report in seen]
    assert not set(first.codes) & set(eesgen.design(**request, known=first).codes)
    assert not list(Path().iterdir())


def test_a_cluster_does_the_solving_and_gives_the_local_result():
    distributed = pytest.importorskip("distributed")
    request = {**FILTER, **QUICK, "period": "4.5mm", "n": 1, "budget": 20}
    on_loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, **on_loopback
    ) as cluster:
        remote = eesgen.design(**request, scheduler=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 20
    local = eesgen.design(**request)
    assert list(remote.codes) == list(local.codes)
    assert np.array_equal(remote.column("margin_db"), local.column("margin_db"))


def test_the_margin_is_the_worst_over_angles_and_polarisations():
    batch = eesgen.design(
        stopbands="28GHz:15dB", **BOARD, **QUICK | {"max_theta": 20}, n=1, budget=30
    )
    angles = [(one["theta_deg"], one["phi_deg"]) for one in batch.attributes["spec"]["checked_at"]]
    assert angles == [(0, 0), (10, 0), (10, 45), (20, 0), (20, 45)]
    assert batch.column("period_m")[0] < 299_792_458 / 28e9 / (1 + np.sin(np.radians(20)))
    margin_db = batch.column("margin_db")[0]
    for phi in (0, 45):
        for out, into in ((1, 0), (3, 2)):
            assert 0 < margin_db <= loss_db(batch, "28GHz", out, into, theta=20, phi=phi) - 14.95


def test_a_reflector_in_ink_on_glass_keeps_the_window_clear():
    window = {"substrate": ["PET:0.125mm", "glass:4mm"], "sheet_resistance": 0.2}
    bands = {"reflect": "27.5-28.5GHz:2dB", "passbands": "1-6GHz:4dB"}
    batch = eesgen.design(**bands, **window, **QUICK, max_fill=0.4, n=1, budget=48)
    assert batch.geometry.mean() <= 0.4
    assert loss_db(batch, "27.5-28.5GHz", out=0).max() < 2
    assert loss_db(batch, "1-6GHz").max() < 4


def test_an_absorber_over_a_ground_plane():
    backed = {"substrate": "FR4:2.4mm", "ground": True, "sheet_resistance": 20}
    batch = eesgen.design(absorb="9.5-10.5GHz:10dB", **backed, **QUICK, n=1, budget=48)
    assert loss_db(batch, "9.5-10.5GHz", out=0).min() > 10


def test_the_table_promises_no_gain_over_a_ground_plane():
    backed = {"substrate": "FR4:1mm", "ground": True}
    batch = eesgen.design(reflect="9-11GHz:0.1dB", **backed, **QUICK, n=1, budget=4)
    assert loss_db(batch, "9-11GHz", out=0).max() < 0.1


@pytest.mark.parametrize("corners", ["open", "joined"])
def test_the_generator_gives_large_cells_that_meet_the_spec(corners):
    batch = eesgen.design(**FILTER, **QUICK, size=19, corners=corners, n=1, budget=32)
    generator = load_generator(MODELS / "ees19-response.onnx")
    assert batch.attributes["model_sha256"] == generator.sha256
    assert (batch.size, batch.corners) == (19, corners)
    assert filter_margin_db(batch, accuracy="standard") > 0


def test_a_stencil_with_wide_features():
    stencil = {"islands": False, "corner_contacts": False, "min_feature": "0.6mm"}
    batch = eesgen.design(passbands="28GHz:1dB", **stencil, **QUICK, size=13, n=2, budget=32)
    assert not rules.loose_islands(batch.patterns).any()
    assert not rules.contact_count(batch.patterns).any()
    assert finest_m(batch).min() >= 0.6e-3


def test_a_small_space_is_exhausted():
    with pytest.raises(eesgen.Unmet) as caught:
        eesgen.design(stopbands="10GHz:1dB", period="9mm", **BOARD, **QUICK, size=3, n=10)
    # No metal, and all metal, are no designs.
    assert sorted(caught.value.result.codes) == list(range(1, 7))


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("", "at least one band"),
        ("--stop 28GHz", "like 27.5-28.5GHz:20dB"),
        ("--stop 28GHz:20", "level in dB"),
        ("--stop 27-28:20dB", "no unit"),
        ("--pass 28GHz:-81dB", "from 0.01 to 80"),
        ("--stop 28GHz:9dB --process laser", "pcb, print, thin-film, ideal"),
        ("--stop 28GHz:9dB --metal copper:3mm --substrate FR4:1mm", "thick"),
        ("--stop 28GHz:9dB --etch-tolerance -1um", "--etch-tolerance"),
        ("--stop 28GHz:9dB --report page.pdf", ".html"),
        ("--stop 28GHz:9dB -o out.png", "HDF5"),
        ("--stop 27-29GHz:20dB --pass 29-31GHz:1dB", "contradict each other at 29 GHz"),
        ("--reflect 27-29GHz:1dB --pass 28GHz:1dB", "contradict"),
        ("--pass 28GHz:1dB --substrate FR4:1mm --ground", "Nothing passes a ground plane"),
        ("--absorb 28GHz:10dB", "lossless"),
        ("--stop 28GHz:9dB --period 8mm --max-theta 45", "grating lobes begin"),
        ("--stop 28GHz:9dB --max-theta 90", "from 0 to 89"),
        ("--stop 28GHz:9dB --min-feature 9mm", "Lower --min-feature"),
        ("--stop 28GHz:9dB --max-fill 40", "--max-fill"),
        ("--stop 28GHz:9dB --budget 100001", "100,000"),
        ("--stop 28GHz:9dB --budget 3", "--budget for 5 designs"),
        ("--stop 28GHz:9dB -n 101", "from 1 to 100"),
        ("--stop 28GHz:9dB --size 0", "odd"),
        ("--stop 28GHz:9dB --thickness-tolerance 80", "from 0 to 50"),
        ("--stop 28GHz:9dB --pass 1kHz:1dB", "can be solved from"),
        (f"--stop 28GHz:9dB --model {MODELS / 'ees9-conditional.onnx'}", "--classes response"),
        (f"--stop 28GHz:9dB --model {MODELS / 'ees19-response.onnx'} --size 9", "19×19 cells"),
    ],
)
def test_refusals(refused, words, cure):
    assert cure in refused(f"design {words}")
    assert not list(Path().iterdir())


def test_nothing_is_overwritten(refused):
    Path("mine.h5").write_text("mine")
    assert "--force" in refused(f"{WORDS} -o mine.h5")
    assert Path("mine.h5").read_text() == "mine"


def test_design_needs_no_torch():
    program = (
        "import sys, eesgen;"
        "eesgen.design(passbands='5GHz:3dB', substrate='FR4:1mm', n=1, budget=9, workers=1,"
        " seed=1);"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.fixture
def interrupted(monkeypatch):
    """The arguments of a search that has stopped halfway, in `out.h5.partial`."""

    def stop(done, total, status):
        if done >= 48:
            raise KeyboardInterrupt

    monkeypatch.setattr("eesgen.simulation.journal.SAVE_SECONDS", 0)
    eesgen.sample(n=20_000, seed=0, output="known.h5")
    request = {"stopbands": "28GHz:10dB", "substrate": ["FR4:0.2mm"], "max_fill": 0.6, "n": 2}
    request |= {"budget": 96, "known": Path("known.h5"), **QUICK}
    with pytest.raises(KeyboardInterrupt):
        eesgen.design(**request, output="out.h5", progress=stop)
    return request


@pytest.mark.usefixtures("blank_report")
def test_a_resumed_search_solves_only_the_rest_and_ends_alike(interrupted, run, monkeypatch):
    damaged = next(Path("out.h5.partial").glob("solves-*"))
    damaged.write_bytes(damaged.read_bytes()[:-5])
    attempts = []
    monkeypatch.setattr(loop, "attempt", lambda *a: attempts.append(a) or attempt(*a))
    assert run("design --resume -o out.h5 --workers 1").status == 0
    assert len(attempts) == 96 - 48 + 1 and not Path("out.h5.partial").exists()
    resumed = eesgen.load("out.h5")
    whole = eesgen.design(**interrupted)
    assert all(np.array_equal(resumed.column(n), whole.column(n), True) for n in whole.columns)


def test_an_unfinished_search_is_neither_changed_nor_overwritten(interrupted, refused):
    for change in ("--stop 28GHz:11dB", "--budget 97", "--substrate FR4:1mm", "--no-islands"):
        assert "other settings" in refused(f"design --resume -o out.h5 {change}")
    # These two are the defaults, and not what the run began with.
    for change in ("--budget 500", "-n 5", "--max-theta 10", "--process pcb"):
        assert "other settings" in refused(f"design --resume -o out.h5 {change}")
    assert "--resume" in refused("design --stop 28GHz:10dB -o out.h5")
    assert "no training" in refused("train --resume -o out.h5")
    assert "no simulation" in refused("simulate known.h5 --resume -o out.h5")
