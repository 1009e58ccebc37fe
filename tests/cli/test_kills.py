"""A command that is stopped midway damages nothing, and leaves nothing that passes for whole."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import eesgen

LONG_COMMANDS = {
    "sample": "--size 19 -n 50000000",
    "design": "--size 19 --stop 5-45GHz:60dB --period 3mm --budget 100000",
    "design by a job": "long.toml",
    "export of a panel": "cells.h5 --format dxf --layout map.csv",
}
# Says when the imports are over, after which a signal is the command's to handle.
PROGRAM = """
import sys
from eesgen.cli.main import main
__import__("eesgen.api." + sys.argv[1])
print(flush=True)
sys.exit(main())
"""


@pytest.mark.parametrize("command", LONG_COMMANDS)
@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_stopped_command_changes_nothing(command, stop):
    program = command.split()[0]
    precious = Path("mine.h5/panel.dxf" if program == "export" else "mine.h5")
    precious.parent.mkdir(exist_ok=True)
    precious.write_text("precious")
    job = 'size = 19\nstop = "5-45GHz:60dB"\nperiod = "3mm"\nbudget = 100000'
    Path("long.toml").write_text(job)
    np.savetxt("map.csv", np.indices((100, 100)).prod(axis=0) % 3, "%d", ",")
    eesgen.sample(model="uniform", n=3, seed=0, period="4.5mm", output="cells.h5")
    before = set(Path().rglob("*"))
    words = [program, *LONG_COMMANDS[command].split(), "-o", "mine.h5", "--force"]
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        time.sleep(random.Random(f"{command}{stop}").uniform(0.5, 1.5))
        process.send_signal(stop)
        try:
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    work_to_resume = {Path("mine.h5.partial")} if program == "design" else set()
    visible = {*Path().glob("[!.]*"), *Path().glob("mine.h5/[!.]*")} - work_to_resume
    assert (visible, precious.read_text()) == (before, "precious")
    if stop == signal.SIGKILL:
        assert process.returncode == -stop
    else:
        assert (process.returncode, set(Path().rglob("*"))) == (130, before)
        assert errors == "eesgen: Interrupted. No existing file was changed.\n"


SPEC = "--stop 28GHz:10dB --period 4.5mm --substrate FR4:0.2mm --process ideal --max-theta 0"
SPEC += " --workers 1"
RESUMABLE_COMMANDS = {
    "simulate": "cells.h5 --period 4mm --freq 1-50GHz --workers 1",
    "design": f"{SPEC} --size 7 -n 1 --budget 200 --seed 1",
    "check": f"cells.h5 --select 0-19 {SPEC.replace('28GHz:10', '28GHz:0.01')}",
    "check by a job": "job.toml",
    "train": "--size 5 --steps 300 --set batch=16 --seed 1",
}
JOB = """
designs = "cells.h5"
select = "0-19"
stop = "28GHz:0.01dB"
period = "4.5mm"
substrate = "FR4:0.2mm"
process = "ideal"
max-theta = 0
workers = 1
"""
# Each attempt is forked after a whole run, so that it is killed at work and not while importing.
KILLING = """
import gc, os, random, signal, sys, time
from eesgen.cli.main import main
from eesgen.simulation import journal, plan
journal.SAVE_SECONDS = plan._PIECE_SECONDS = 0
if sys.argv[1] == "train":
    from eesgen.training import loop
    loop.CHECKPOINT_SECONDS = 0
assert main([*sys.argv[1:], "-o", "whole"]) == 0
# A child that collected a dead ONNX session would wait for ever on threads that it doesn't have.
gc.collect()
moments, longest_s, kills = random.Random(0), 0.02, 0
while not os.path.exists("resumed"):
    resume = ["--resume"] * os.path.exists("resumed.partial/settings.json")
    if not (child := os.fork()):
        os._exit(main([*sys.argv[1:], "-o", "resumed", *resume]))
    time.sleep(moments.uniform(0, longest_s := 1.4 * longest_s))
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    kills += status < 0
assert kills > 2
"""


@pytest.mark.parametrize("command", RESUMABLE_COMMANDS)
def test_kills_at_random_moments_end_in_the_uninterrupted_result(command):
    eesgen.sample(n=100, seed=0, output="cells.h5")
    Path("job.toml").write_text(JOB)
    words = [command.split()[0], *RESUMABLE_COMMANDS[command].split()]
    subprocess.run([sys.executable, "-c", KILLING, *words], check=True, timeout=300)
    if command == "train":
        whole, resumed = (Path(name, "generator.onnx") for name in ("whole", "resumed"))
        assert resumed.read_bytes() == whole.read_bytes()
    else:
        whole, resumed = eesgen.load("whole"), eesgen.load("resumed")
        assert all(np.array_equal(resumed.column(n), whole.column(n), True) for n in whole.columns)
