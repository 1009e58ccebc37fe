"""Every command that writes, in each kind of run, at a size that takes about a second."""

import json
import os
import subprocess
import sys
from pathlib import Path

import eesgen
from eesgen.artwork.formats import DRAWINGS
from eesgen.exports.request import FORMATS

IDEAL = "--process ideal --max-theta 0 --workers 1"
SPEC = f"--stop 5GHz:0.01dB --substrate FR4:1mm {IDEAL}"
SET = f"--states 28GHz:2:45deg --substrate RO4003C:0.813mm --ground {IDEAL}"
TWO_SHEETS = "--layer sheet --layer FR4:1mm --layer sheet --period 4mm --freq 9GHz"
TINY = "--size 5 --steps 2 --set batch=16"
RESUMABLE = {
    "simulate": "simulate given.h5 --points 99 --workers 1 -o out.h5",
    "simulate a stack": f"simulate 3:0x1 3:0x4 {TWO_SHEETS} --workers 1 -o out.h5",
    "design": f"design {SPEC} --size 5 -n 1 --budget 16 --seed 1 -o out.h5",
    "design a stretched stack with a range": "design stack.toml -o out.h5",
    "design a set": f"design {SET} --size 5 --seed 1 -o out.h5",
    "check": f"check given.h5 {SPEC} --select 0 -o out.h5",
    "check a set by a job": "check set.toml -o out.h5",
    "train": f"train {TINY} --seed 1 -o out",
    "compare": f"compare {TINY} --method gan --seeds 1 --seed 1 -o out",
}
AT_ONCE = {
    "sample": "sample --model uniform -n 2000 --seed 1 -o out.h5",
    "attach": "attach given.h5 --labels labels.csv -o out.h5",
    "show": "show given.h5 -o out.png",
}
EXPORTS = {kind: f"export given.h5 --format {kind} -o out" for kind in FORMATS}
EXPORTS["fab"] += " --tile 2x2"
EXPORTS |= {
    f"{kind} panel": f"export given.h5 --format {kind} --layout map.csv -o out"
    for kind in (*DRAWINGS, "fab")
}
SMALL_ROUNDS = {
    "eesgen.synthesis.pool._POOL_SIZE": {"square": 60},
    "eesgen.synthesis.rounds._EXPLORED": 2,
}
PRECIOUS = ["out.h5", "out-job.toml", "out-plot.png", "out-report.html", "out.png"]
PRECIOUS += ["out/generator.onnx", "out/results.json", "out/panel.dxf"]

_IDEAL_JOB = 'process = "ideal"\nmax-theta = 0\nworkers = 1\n'
_STACK_JOB = """
pass = "9-11GHz:2dB"
stop = "20GHz:6dB"
layer = ["sheet", "RT5880:1-3mm", "sheet"]
stretch = true
size = 3
seed = 1
"""
_SET_JOB = """
designs = "states.txt"
states = "28GHz:2:45deg"
layer = ["sheet", "RO4003C:0.813mm", "ground"]
period = "2.247mm"
"""
_PROLOGUE = f"""
import json, os, signal, sys
from unittest.mock import patch
from eesgen.cli.main import main
for name, value in {SMALL_ROUNDS}.items():
    patch(name, value).start()
given = json.loads(sys.argv[1])
"""


def save_inputs():
    cells = eesgen.sample(size=13, model="uniform", n=2, seed=0)
    board = {"period": "4mm", "substrate": "FR4:0.5mm", "freq": "10-20GHz", "points": 20}
    eesgen.simulate(cells, **board, workers=1, output="given.h5")
    Path("labels.csv").write_text(f"13:{cells.codes[0]:#x},good")
    Path("map.csv").write_text("0,1,\n1,0,1\n")
    Path("states.txt").write_text("5:0xd\n5:0x37\n")
    Path("stack.toml").write_text(_IDEAL_JOB + _STACK_JOB)
    Path("set.toml").write_text(_IDEAL_JOB + _SET_JOB)


def save_precious():
    """Earlier results, under the names that the commands write."""
    Path("out").mkdir()
    for name in PRECIOUS:
        Path(name).write_text("precious")
    Path("out/eesgen-index.csv").write_text("code,label\n9:0x1,precious\n")


def contents(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def results(files):
    """Without unfinished work."""
    return {path: data for path, data in files.items() if not path.parts[0].endswith(".partial")}


def restore(files, folder="."):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def in_child(program, given):
    """It ends when its pipes close, and so only once the child's workers have gone too."""
    return subprocess.run(
        [sys.executable, "-B", "-c", _PROLOGUE + program, json.dumps(given)],
        env=os.environ | {"PYTHONPATH": str(Path(eesgen.__file__).parents[1])},
        capture_output=True,
        text=True,
        timeout=300,
    )
