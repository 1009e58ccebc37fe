import os
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import eesgen
from eesgen.batches.batch import Batch
from eesgen.batches.parts import Setups
from eesgen.records.physics import Structure
from eesgen.records.stack import REFERENCE_STACK, Stack
from eesgen.solver.solve import solve

PHYSICS = {"period": "4.5mm", "substrate": "RO4003C:0.203mm", "freq": "1-50GHz"}
OPTIONS = "--period 4.5mm --substrate RO4003C:0.203mm --freq 1-50GHz"
KILLED_MIDWAY = f"""
import eesgen, psutil
from eesgen.simulation import plan
plan._PIECE_SECONDS = 0
def progress(done, total, status):
    if done:
        print(len(psutil.Process().children()), flush=True)
        psutil.Process().kill()
eesgen.simulate("cells.h5", **{PHYSICS}, workers=2, output="out.h5", progress=progress)
"""


def random_batch(count):
    return Batch.from_codes(np.random.default_rng(3).integers(0, 2**15, count, np.uint64), 9)


def names_here():
    return sorted(path.name for path in Path().iterdir())


@pytest.fixture
def cells():
    return random_batch(6).save("cells.h5")


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("eesgen.simulation.plan._PIECE_SECONDS", 0)


@pytest.fixture
def interrupted(cells, small_pieces):
    """`out.h5.partial` with three of the six designs done."""

    def stop(done, total, status):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        eesgen.simulate(
            cells, **PHYSICS, theta=0, phi=10, workers=1, output="out.h5", progress=stop
        )
    assert not Path("out.h5").exists()


def test_the_command_stores_the_solvers_result_with_the_designs(run, cells):
    finished = run(f"simulate cells.h5 {OPTIONS}")
    assert finished.status == 0 and "cells-simulated.h5" in finished.out and not finished.err
    assert "lobes" not in finished.out and "trapped" not in finished.out
    batch = eesgen.load("cells-simulated.h5")
    np.testing.assert_array_equal(batch.frequency_hz, np.linspace(1e9, 50e9, 197))
    expected = solve(cells.geometry, REFERENCE_STACK, 4.5e-3, batch.frequency_hz).s
    np.testing.assert_array_equal(batch.s, expected)
    np.testing.assert_array_equal(batch.codes, cells.codes)
    assert Stack.from_dict(batch.attributes["stack"]) == REFERENCE_STACK
    assert names_here() == ["cells-simulated.h5", "cells.h5"]


def test_the_users_own_datasets_survive_even_in_place(cells):
    with h5py.File("cells.h5", "r+") as file:
        file["mine/weights"] = np.arange(6)
        file["patterns"].attrs["drawn by"] = "me"
    eesgen.simulate("cells.h5", **PHYSICS, points=3, output="cells.h5", force=True)
    with h5py.File("cells.h5") as file:
        assert file["mine/weights"][:].tolist() == list(range(6))
        assert file["patterns"].attrs["drawn by"] == "me"


@pytest.mark.parametrize(
    "command", ["simulate cells.h5 " + OPTIONS, "attach cells.h5 --labels l.csv"]
)
def test_carrying_datasets_over_reads_no_other_file(cells, run, command):
    secret = b"confidential" * 4
    Path("secret.bin").write_bytes(secret)
    Path("l.csv").write_text(f"9:{cells.codes[0]:#x},good")
    with h5py.File("secret.h5", "w") as file:
        file["data"] = np.frombuffer(secret, np.uint8)
    with h5py.File("cells.h5", "r+") as file:
        file["linked"] = file.create_group("deep")["linked"] = h5py.ExternalLink(
            "secret.h5", "data"
        )
        file.create_dataset("stored", (48,), np.uint8, external=[("secret.bin", 0, 48)])
        layout = h5py.VirtualLayout((48,), np.uint8)
        layout[:] = h5py.VirtualSource("secret.h5", "data", (48,))
        file.create_virtual_dataset("virtual", layout)
    assert run(f"{command} -o out.h5").status == 0
    assert secret not in Path("out.h5").read_bytes()


def test_the_function_writes_nothing_unasked():
    batch = eesgen.simulate(np.eye(4), period="5mm", freq="28GHz", corners="open")
    assert batch.s.shape == (1, 1, 4, 4) and not names_here()


def test_stored_settings_are_the_defaults(cells):
    first = eesgen.simulate(
        cells[:2], **PHYSICS, points=5, theta=20, ground=True, lean=True, output="first.h5"
    )
    again = eesgen.simulate("first.h5", output="again.h5")
    np.testing.assert_array_equal(again.s, first.s)
    with h5py.File("again.h5") as file:
        assert "geometry" not in file
    bare = eesgen.simulate("first.h5", substrate="none", ground=False, theta=0)
    np.testing.assert_array_equal(
        bare.s, solve(first.geometry, Stack(), 4.5e-3, first.frequency_hz).s
    )


def test_each_design_keeps_its_own_period(cells):
    periods_m = np.array([4e-3, 5e-3, 4e-3])
    designed = cells[:3].with_setups(Setups(cells.setups.shared, periods_m))
    batch = eesgen.simulate(designed, freq="10-30GHz", points=3)
    for design, period_m in enumerate(periods_m):
        expected = solve(cells[design].geometry, Stack(), period_m, batch.frequency_hz).s
        np.testing.assert_array_equal(batch[design].s, expected)


def test_one_asymmetric_cell_gives_the_whole_batch_four_ports(cells, small_pieces):
    patterns = cells.patterns
    patterns[-1, 0, 1] ^= 1
    s = eesgen.simulate(patterns, **PHYSICS, corners="open", points=3, workers=1).s
    np.testing.assert_array_equal(s[:-1, :, 2:, 2:], s[:-1, :, :2, :2])
    assert abs(s[-1, :, 2:, 2:] - s[-1, :, :2, :2]).max() > 1e-3


def test_fine_accuracy_stores_and_reports_the_change(run, cells):
    finished = run(f"simulate cells.h5 {OPTIONS} --accuracy fine -o fine.h5")
    fine = eesgen.load("fine.h5")
    standard = eesgen.simulate(fine, accuracy="standard")
    change = abs(fine.s - standard.s).max(axis=(1, 2, 3))
    np.testing.assert_allclose(fine.column("refinement_change"), change, rtol=1e-6)
    assert f"at most {change.max():.4f} (design {change.argmax()})" in finished.out
    assert "refinement_change" not in standard.columns


def test_a_new_corner_rule_is_solved_classed_and_reported(run):
    Batch.from_patterns(np.indices((4, 4)).sum(axis=0) % 2, corners="open").save("chequer.h5")
    finished = run("simulate chequer.h5 --period 4.5mm --freq 1GHz --corners joined -o out.h5")
    batch = eesgen.load("out.h5")
    assert "changed the class of 1 " in finished.out
    assert batch.corners == "joined" and batch.classes[0] == 1 and abs(batch.s[0, 0, 1, 0]) < 0.05


def test_the_summary_names_the_onsets(run, cells):
    finished = run(
        "simulate cells.h5 --select 0 --period 5mm --substrate 6.25,0.02:4mm --theta 30 "
        "--freq 39-41GHz --points 3"
    )
    # c / (P·(n + sin θ)) in air and in the layer.
    assert "Grating lobes begin at 39.972 GHz" in finished.out
    assert "From 19.986 GHz higher orders can be trapped in 6.25,0.02:4mm" in finished.out


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ("--freq 1-50GHz", "--period 4.5mm"),
        ("--period 4.5mm", "--freq 1-50GHz"),
        ("--period 4.5 --freq 1-50GHz", "no unit"),
        ("--period 4.5mm --freq 50-1GHz", "lower frequency first"),
        ("--period 4.5mm --freq 1-50THz", "check the units"),
        ("--period 4.5mm --freq 1-50MHz", "from 6.6621 MHz"),
        ("--period 4.5mm --freq 1-50GHz --ground", "Add a spacer"),
        (f"{OPTIONS} --superstrate FR4:-1mm", "above zero"),
        (f"{OPTIONS} --substrate cheese:1mm", "`eesgen materials` lists them"),
        (f"{OPTIONS} --theta 90", "from 0 to 89"),
        (f"{OPTIONS} --sheet-resistance -1", "from 0 to"),
        (f"{OPTIONS} --points 1", "from 2 to 20,001"),
        (f"{OPTIONS} --points 1000000000", "from 2 to 20,001"),
        (f"{OPTIONS} --accuracy best", "standard, fine"),
        (f"{OPTIONS} --workers 0", "from 1 to"),
        (f"{OPTIONS} --resume", "needs the -o"),
        (f"{OPTIONS} --resume -o new.h5", "Nothing to resume"),
        (f"{OPTIONS} -o cells.h5", "--force"),
        (f"{OPTIONS} -o out.csv", "Name it out.h5"),
        (f"{OPTIONS} --superstrate 4,4:1.6mm", "Write 4.4"),
        (f"{OPTIONS} --theta 10 --theta 20", "--theta is given 2 times"),
        (f"{OPTIONS} --ground --no-ground", "given 2 times"),
        (f"{OPTIONS} --theta 60-0:5", "empty"),
        (f"{OPTIONS} --theta 0-60:0", "empty"),
        (f"{OPTIONS} --theta 0-60", "with a step"),
        (f"{OPTIONS} --theta 0-89:0.0001", "from 1 to 1,000"),
        (f"{OPTIONS} --metal tin:18um", "copper, aluminium"),
        (f"{OPTIONS} --metal copper", "like copper:18um"),
        (f"{OPTIONS} --metal copper:18um --sheet-resistance 2", "not both"),
        (f"{OPTIONS} --process laser", "pcb, print"),
        (f"{OPTIONS} --process print", "--sheet-resistance"),
        (f"{OPTIONS} --etch 400um", "etch"),
    ],
)
def test_bad_input_names_the_cure_and_leaves_nothing(refused, cells, options, cure):
    assert cure in refused(f"simulate cells.h5 {options}")
    assert names_here() == ["cells.h5"]


def test_too_large_a_cell_is_refused_with_the_estimate():
    with pytest.raises(eesgen.BadInput, match=r"need about [\d,.]+ GB"):
        eesgen.simulate(
            np.random.default_rng(0).integers(0, 2, (128, 128)), corners="open", **PHYSICS
        )


def test_results_too_large_for_memory_need_a_file():
    with pytest.raises(eesgen.BadInput, match="Give output="):
        eesgen.simulate(random_batch(4000), **PHYSICS, points=20_001)


def test_resume_solves_only_what_is_missing_or_damaged(cells, interrupted):
    piece = Path("out.h5.partial/from-1.npz")
    piece.write_bytes(piece.read_bytes()[:-100])
    seen = []
    resumed = eesgen.simulate(
        "cells.h5", resume=True, output="out.h5", workers=1, progress=lambda n, *_: seen.append(n)
    )
    assert seen == [2, 3, 4, 5, 6] and not Path("out.h5.partial").exists()
    eesgen.simulate(cells, **PHYSICS, phi=10, workers=1, output="whole.h5")
    assert resumed.attributes == eesgen.load("whole.h5").attributes
    np.testing.assert_array_equal(resumed.s, eesgen.load("whole.h5").s)


@pytest.mark.parametrize(
    "change",
    [
        "--period 5mm",
        "--substrate FR4:1mm",
        "--points 9",
        "--phi 0",
        "--corners joined",
        "--select 1-5",
    ],
)
def test_resume_refuses_changed_settings(refused, interrupted, change):
    assert "other settings" in refused(f"simulate cells.h5 --resume -o out.h5 {change}")
    assert len(list(Path("out.h5.partial").glob("*.npz"))) == 3


def test_unfinished_work_is_not_overwritten(refused, interrupted):
    assert "--resume" in refused(f"simulate cells.h5 {OPTIONS} -o out.h5")


def test_a_killed_run_on_two_workers_resumes_to_the_same_result(small_pieces):
    cells = random_batch(40).save("cells.h5")
    # The pipes close, and so the call returns, only once the workers have gone too.
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_MIDWAY],
        env={**os.environ, "PYTHONPATH": str(Path(eesgen.__file__).parents[1])},
        capture_output=True,
        timeout=300,
    )
    assert killed.returncode == -signal.SIGKILL and not Path("out.h5").exists()
    assert int(killed.stdout) >= 2
    seen = []
    resumed = eesgen.simulate(
        cells, resume=True, output="out.h5", workers=1, progress=lambda n, *_: seen.append(n)
    )
    assert 0 < seen[0] < len(cells)
    expected = solve(cells[::9].geometry, REFERENCE_STACK, 4.5e-3, resumed.frequency_hz).s
    np.testing.assert_array_equal(resumed[::9].s, expected)


def test_angles_and_bands_share_one_file(run, cells):
    words = "--period 4.5mm --freq 2-6GHz --freq 27-29GHz --points 5 --theta 0-25:10 --phi 0,45"
    assert "8 angles" in run(f"simulate cells.h5 --select 0-1 {words} -o out.h5").out
    batch = eesgen.load("out.h5")
    assert batch.frequency_hz / 1e9 == pytest.approx([2, 3, 4, 5, 6, 27, 27.5, 28, 28.5, 29])
    for theta, phi in ((0, 0), (10, 45), (25, 0)):
        incidence = eesgen.Incidence(theta, phi)
        expected = solve(batch.geometry, Stack(), 4.5e-3, batch.frequency_hz, incidence, ports=4).s
        np.testing.assert_array_equal(batch.at(theta=theta, phi=phi).s, expected)
    np.testing.assert_array_equal(batch.s, batch.at(theta=0, phi=0).s)
    assert len(batch.at(phi=45).setup.incidences) == 4
    with pytest.raises(eesgen.BadInput, match="none at that angle"):
        batch.at(theta=15)
    assert len(eesgen.simulate(batch[0], theta=0, phi=0, points=3).frequency_hz) == 6


@pytest.mark.parametrize(
    ("physics", "version"),
    [
        ({}, 1),
        ({"theta": 30, "sheet_resistance": 5}, 1),
        ({"theta": [0, 30]}, 2),
        ({"process": "pcb"}, 2),
        ({"etch": "5um"}, 2),
    ],
    ids=str,
)
def test_the_format_is_2_just_where_a_reader_of_1_would_be_misled(cells, physics, version):
    written = eesgen.simulate(cells[0], **PHYSICS, **physics, points=2, output="out.h5")
    with h5py.File("out.h5") as file:
        assert file.attrs["format_version"] == version
    assert written.setup == eesgen.simulate(cells[0], **PHYSICS, **physics, points=2).setup


def test_a_design_that_fails_is_named_and_the_others_are_kept(run, cells, monkeypatch):
    from eesgen.solver import preconditioner, problem

    factor, fewest = preconditioner.lapack.spotrf, []

    def fail_on_one(matrix, **options):
        fewest.append(fewest[0] if fewest else len(matrix))
        return factor(matrix, **options)[0], len(matrix) == fewest[0]

    whole = eesgen.simulate(cells, **PHYSICS, workers=1)
    problem._recent_factor.cache_clear()
    monkeypatch.setattr(preconditioner.lapack, "spotrf", fail_on_one)
    finished = run(f"simulate cells.h5 {OPTIONS} --workers 1 -o out.h5")
    assert finished.status == 1
    assert f"Could not solve design #0 {cells.names[0]}," in finished.err
    s = eesgen.load("out.h5").s
    assert np.isnan(s[0]).all()
    np.testing.assert_array_equal(s[1:], whole.s[1:])


def test_resume_takes_a_setting_that_only_spells_out_the_first_run(run, interrupted):
    words = f"{OPTIONS} --points 197 --accuracy standard --no-ground --metal pec"
    assert run(f"simulate cells.h5 --resume -o out.h5 {words} --workers 1").status == 0


def test_resume_sees_that_the_input_has_other_stored_settings(refused, cells, interrupted):
    cells.with_physics(Structure(metal="copper:35um")).save("other.h5")
    assert "other settings (stack)" in refused("simulate other.h5 --resume -o out.h5")


def test_results_of_another_solver_revision_are_solved_again(interrupted, monkeypatch):
    monkeypatch.setattr("eesgen.api.simulate.REVISION", 1000)
    seen = []
    eesgen.simulate(
        "cells.h5", resume=True, output="out.h5", workers=1, progress=lambda n, *_: seen.append(n)
    )
    assert seen == list(range(7))
