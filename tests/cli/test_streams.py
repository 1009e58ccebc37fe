"""Standard streams that are closed, full or narrow, and the hint after Ctrl-C."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen.cli import terminal
from eesgen.cli.main import COMMANDS

PROGRAM = [sys.executable, "-m", "eesgen"]
SAMPLE = "sample --model uniform -n 3 -o out.h5"
SIMULATE = "simulate cells.h5 --period 4mm --freq 1-50GHz"
HINT = "Finished work is kept. Carry on with: "
# `python -m eesgen`, with Ctrl-C after the first finished design.
INTERRUPTED = """
import contextlib, runpy, signal
from eesgen.cli import command
from eesgen.simulation import plan
plan._PIECE_SECONDS = 0
signal.signal(signal.SIGINT, signal.default_int_handler)
def progress(done, total, status):
    if done:
        signal.raise_signal(signal.SIGINT)
command.progress_bar = lambda title: contextlib.nullcontext(progress)
runpy.run_module("eesgen", run_name="__main__", alter_sys=True)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full and a POSIX shell")


def in_shell(line, **environment):
    return subprocess.run(
        f"{shlex.join(PROGRAM)} {line}",
        shell=True,
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8:strict"])
def test_letters_that_the_stream_lacks_are_escaped(encoding):
    name = "设计\udcff.h5"
    finished = subprocess.run(
        [*PROGRAM, "sample", "-n", "3", "-o", name],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": encoding},
    )
    assert (finished.returncode, finished.stderr) == (0, b"")
    assert b"Wrote 3 distinct" in finished.stdout
    assert len(eesgen.load(name)) == 3


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    ("words", "status"), [(SAMPLE, 0), ("materials", 2), ("--version", 2), ("sample --help", 2)]
)
def test_a_full_output_fails_only_a_command_that_has_no_other_result(words, status, unbuffered):
    finished = in_shell(f"{words} > /dev/full", PYTHONUNBUFFERED=unbuffered)
    assert finished.returncode == status
    assert finished.stderr == "eesgen: Can't write to standard output: No space left on device.\n"
    assert Path("out.h5").exists() == (status == 0)


@pytest.mark.parametrize("streams", [">&-", "2>&-", "<&- >&- 2>&-", "> /dev/full 2>&1"])
def test_the_status_is_right_whatever_the_streams(streams):
    assert in_shell(f"{SAMPLE} {streams}").returncode == 0
    assert len(eesgen.load("out.h5")) == 3
    assert in_shell(f"{SAMPLE} {streams}").returncode == 2


@pytest.mark.slow
def test_workers_start_without_streams():
    eesgen.sample(n=6, seed=0, output="cells.h5")
    assert in_shell(f"{SIMULATE} --workers 2 -o out.h5 <&- >&- 2>&-").returncode == 0
    assert np.isfinite(eesgen.load("out.h5").s).all()


@pytest.mark.parametrize("words", [SAMPLE, "materials"])
def test_a_reader_that_has_left_is_no_failure(words):
    reading, writing = os.pipe()
    os.close(reading)
    finished = subprocess.run([*PROGRAM, *words.split()], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (finished.returncode, finished.stderr) == (0, b"")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_prints_on_a_narrow_stream(command, run, monkeypatch):
    with Path("help.txt").open("w", encoding="ascii") as narrow, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", narrow)
        assert run(f"{command} --help").status == 0
    assert "Example" in Path("help.txt").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "output"),
    [("", "cells-simulated.h5"), ("--force -o 'my curves.h5' --select 1-8", "my curves.h5")],
)
def test_the_hint_after_ctrl_c_works_as_printed(more, output):
    eesgen.sample(n=9, seed=0, output="cells.h5")
    Path("my curves.h5").write_text("old")
    words = shlex.split(f"{SIMULATE} --workers 1 {more}")
    finished = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, *words], capture_output=True, text=True
    )
    hint, farewell = finished.stderr.splitlines()
    assert (finished.returncode, Path("my curves.h5").read_text()) == (130, "old")
    assert hint.startswith(HINT)
    assert "Interrupted" in farewell
    assert "--workers 1" in hint
    subprocess.run(hint.removeprefix(HINT), shell=True, check=True)
    assert len(eesgen.load(output).s) == (8 if more else 9)
    assert not Path(f"{output}.partial").exists()


@pytest.mark.slow
def test_the_hint_of_a_resumed_training_works_too(run, monkeypatch):
    from eesgen.training import loop

    def interrupt(self):
        raise KeyboardInterrupt

    words = shlex.split("train --size 5 --steps 30 --set batch=16 --force -o 'a run'")
    Path("a run").mkdir()
    monkeypatch.setattr(sys, "argv", ["pytest"])
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(loop.Run, "status", interrupt)
        for _ in range(2):
            hint = run("", *words).err.splitlines()[0]
            program, *words = shlex.split(hint.removeprefix(HINT))
    assert (program, run("", *words).status) == ("eesgen", 0)
    assert Path("a run/generator.onnx").exists()


def test_a_command_that_cannot_resume_offers_nothing(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("out.h5.partial").mkdir()
    monkeypatch.setattr("eesgen.api.sample.SampleRun", interrupt)
    assert run(SAMPLE).err == "eesgen: Interrupted. No existing file was changed.\n"


def test_the_hint_on_windows_has_double_quotes_where_they_are_needed(monkeypatch):
    words = ["eesgen", r"C:\work\a.h5", "-o", r"my work\b.h5", "--phi", "0,45"]
    monkeypatch.setattr(sys, "platform", "win32")
    assert terminal._command_line(words) == r'eesgen C:\work\a.h5 -o "my work\b.h5" --phi "0,45"'
