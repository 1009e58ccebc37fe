"""A command that is stopped midway damages nothing, and leaves nothing that passes for whole.

Every stop comes at a counted step of the work, and never by the clock.
"""

import json
import os
import shutil
import signal
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import eesgen
from tests.cli.commands import (
    AT_ONCE,
    EXPORTS,
    RESUMABLE,
    SMALL_ROUNDS,
    SPEC,
    contents,
    in_child,
    restore,
    results,
    save_inputs,
    save_precious,
)

SIGNALLED = {
    "sample": "sample --size 19 -n 50000000 -o out.h5",
    "design": RESUMABLE["design"],
    "design a stack by a job": RESUMABLE["design a stretched stack with a range"],
    "check on two workers": f"check cells.h5 {SPEC.replace('workers 1', 'workers 2')} -o out.h5",
    "export a panel": EXPORTS["dxf panel"],
}
# In a folder for each signal, which comes as soon as some of the work is done.
SIGNALLING = """
from contextlib import nullcontext
from eesgen.cli import command
from eesgen.simulation import journal
signal.signal(signal.SIGINT, signal.default_int_handler)
def progress(done, total, status):
    if done:
        os.kill(os.getpid(), stop)
command.progress_bar = lambda title: nullcontext(progress)
# A panel reports no progress, so it is stopped once it is drawn.
patch("eesgen.files._merge", lambda *_: progress(1, 1, "")).start()
home = os.getcwd()
for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
    os.chdir(os.path.join(home, stop.name))
    journal.SAVE_SECONDS = 0 if stop == signal.SIGKILL else float("inf")
    print(main(given), flush=True)
    print(stop.name, file=sys.stderr, flush=True)
"""
LONGER = {
    "simulate": "simulate cells.h5 --freq 1-50GHz --workers 1 -o out.h5",
    "design": RESUMABLE["design"].replace("--budget 16", "--budget 40"),
    "check": f"check cells.h5 {SPEC} -o out.h5",
    "train": "train --size 5 --steps 100 --set batch=16 --seed 1 -o out",
    "compare": "compare --size 5 --steps 40 --set batch=16 --method gan --seeds 2 --seed 1 -o out",
}


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def inputs(empty_folder, monkeypatch):
    save_inputs()
    eesgen.sample(n=8, seed=0, period="4.5mm", output="cells.h5")
    for name, value in SMALL_ROUNDS.items():
        monkeypatch.setattr(name, value)


def visible(files):
    return {path: data for path, data in results(files).items() if "/." not in f"/{path}"}


@contextmanager
def at_each_step(call):
    """Before each step by which a file reaches the disk, or takes its name."""

    def watched(step):
        return lambda *arguments, **options: (call(), step(*arguments, **options))[1]

    with pytest.MonkeyPatch.context() as patch:
        for name in ("fsync", "link", "rename", "replace"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


def is_killed_at(step, run, words):
    """If the run gets that far, the folder is left as it then stood, with nothing cleaned up."""
    steps, left = count(1), {}

    def kill():
        if next(steps) == step:
            left.update(contents())
            raise Killed

    with suppress(Killed), at_each_step(kill):
        finished = run(words)
        assert finished.status == 0, finished.err
        return False
    for path in list(Path().iterdir()):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    restore(left)
    return True


def outcome(command, output):
    if command == "train":
        return Path(output, "generator.onnx").read_bytes()
    if command == "compare":
        report = json.loads(Path(output, "results.json").read_text())
        return [run["history"] for run in report["runs"]]
    batch = eesgen.load(output)
    return batch.names, {name: batch.column(name) for name in batch.columns}


@pytest.mark.parametrize("command", SIGNALLED)
def test_a_signal_changes_nothing(command, run, monkeypatch):
    save_precious()
    before, words = contents(), [*SIGNALLED[command].split(), "--force"]
    for name in ("SIGINT", "SIGTERM", "SIGKILL"):
        restore(before, name)
    finished = in_child(SIGNALLING, words)
    assert (finished.returncode, finished.stdout.split()) == (-signal.SIGKILL, ["130", "130"])
    farewell = "eesgen: Interrupted. No existing file was changed.\n"
    assert finished.stderr.startswith(f"{farewell}SIGINT\n{farewell}SIGTERM\n")
    assert contents("SIGINT") == contents("SIGTERM") == visible(contents("SIGKILL")) == before
    assert not [*Path().glob("SIG[IT]*/*.partial"), *Path().glob("SIG[IT]*/**/.*")]
    if words[0] != "design":
        return

    def first_round(runner, tasks):
        assert not list(tasks), "The killed process had finished these."
        raise KeyboardInterrupt

    monkeypatch.chdir("SIGKILL")
    monkeypatch.setattr("eesgen.simulation.journal.run_keyed", first_round)
    assert run("design --resume --force -o out.h5").status == 130


@pytest.mark.parametrize("command", [*AT_ONCE, "gds", "fab panel"])
def test_at_every_step_each_file_is_the_old_one_or_the_whole_new_one(command, run):
    save_precious()
    states = [visible(contents())]
    with at_each_step(lambda: states.append(visible(contents()))):
        assert run(f"{(AT_ONCE | EXPORTS)[command]} --force").status == 0
    old, new = states[0], contents()
    assert old == states[1] != new
    for state in states:
        assert state.keys() >= old.keys()
        assert all(data in (old.get(path), new[path]) for path, data in state.items())


@pytest.mark.slow
@pytest.mark.parametrize("command", RESUMABLE)
@pytest.mark.usefixtures("blank_report")
def test_kills_at_step_after_step_end_in_the_uninterrupted_result(command, run, monkeypatch):
    *words, output = (RESUMABLE | LONGER)[command].split()
    monkeypatch.setattr("eesgen.simulation.journal.SAVE_SECONDS", 0)
    monkeypatch.setattr("eesgen.simulation.plan._PIECE_SECONDS", 0)
    if command in ("train", "compare"):
        monkeypatch.setattr("eesgen.training.loop.CHECKPOINT_SECONDS", 0)
    steps = count()
    with at_each_step(steps.__next__):
        assert run("", *words, "whole").status == 0

    # Each attempt gets a step further than the one before.
    kills = 0
    while not Path(output).exists():
        resume = "--resume" * Path(f"{output}.partial/settings.json").exists()
        kills += is_killed_at(kills + 1, run, " ".join([*words, output, resume]))
    assert kills > 2
    # Without the earlier attempts' work, there would be a kill for nearly every step.
    assert command not in LONGER or kills < next(steps) / 2
    np.testing.assert_equal(outcome(command, output), outcome(command, "whole"))
