"""Every command under a full disk, beside a second run on its output, and with no network."""

import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import eesgen
from eesgen.artwork.formats import DRAWINGS
from eesgen.cli.main import COMMANDS
from eesgen.exports.request import FORMATS
from eesgen.files import MODELS

SPEC = "--stop 5GHz:0.01dB --substrate FR4:1mm --process ideal --max-theta 0"
TINY = "--size 5 --steps 2 --set batch=16"
WRITING = {
    "sample": "sample --model uniform -n 2000 -o out.h5",
    "simulate": "simulate given.h5 --points 99 -o out.h5",
    "design": f"design {SPEC} --size 5 -n 1 --budget 16 --workers 1 -o out.h5",
    "check": f"check given.h5 {SPEC} --select 0 --workers 1 -o out.h5",
    "design by a job": "design job.toml -o out.h5",
    "check by a job": "check given.h5 job.toml --select 0 -o out.h5",
    "attach": "attach given.h5 --labels labels.csv -o out.h5",
    "show": "show given.h5 -o out.png",
    "train": f"train {TINY} -o out",
    "compare": f"compare {TINY} --method gan --seeds 1 -o out",
}
EXPORTS = {kind: f"export given.h5 --format {kind} -o out" for kind in FORMATS}
EXPORTS["fab"] += " --tile 2x2"
EXPORTS |= {
    f"{kind} panel": f"export given.h5 --format {kind} --layout map.csv -o out"
    for kind in (*DRAWINGS, "fab")
}
JOB = """
stop = "5GHz:0.01dB"
substrate = "FR4:1mm"
process = "ideal"
max-theta = 0
size = 5
n = 1
budget = 16
workers = 1
"""
PROGRAM = """
import json, sys
from eesgen.cli.main import main
statuses = {words: main(words.split()) for words in sys.argv[1:]}
print(json.dumps(statuses))
"""
WATCHING_SOCKETS = """
import sys
def watch(event, arguments):
    if event.startswith("socket.") and event not in ("socket.__new__", "socket.gethostname"):
        print("NETWORK", event, arguments, file=sys.stderr)
sys.addaudithook(watch)
"""


@pytest.fixture(autouse=True)
def given(empty_folder):
    cells = eesgen.sample(size=13, model="uniform", n=2, seed=0)
    board = {"period": "4mm", "substrate": "FR4:0.5mm", "freq": "10-20GHz", "points": 20}
    eesgen.simulate(cells, **board, workers=1, output="given.h5")
    Path("labels.csv").write_text(f"13:{cells.codes[0]:#x},good")
    Path("job.toml").write_text(JOB)
    Path("map.csv").write_text("0,1,\n1,0,1\n")


def run_all(program, commands, **options):
    finished = subprocess.run(
        [sys.executable, "-B", "-c", program, *commands], capture_output=True, text=True, **options
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout.splitlines()[-1]), finished.stderr


def contents(folder=Path()):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.parent.suffix != ".partial"}


def limit_files(room_bytes):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))


def test_a_disk_that_fills_midway_is_named_in_one_line_and_nothing_is_left():
    Path("disk").mkdir()
    Path("disk/mine.h5").write_text("precious")
    words = "-B -m eesgen sample --model uniform -n 20000 -o mine.h5 --force"
    finished = subprocess.run(
        [sys.executable, *words.split()],
        cwd="disk",
        preexec_fn=lambda: limit_files(100_000),
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 2
    assert finished.stderr.startswith("eesgen: Can't write mine.h5: File too large")
    assert len(finished.stderr.splitlines()) == 1
    assert [path.read_text() for path in Path("disk").iterdir()] == ["precious"]


@pytest.mark.parametrize("room_bytes", [300, 6000])
def test_a_full_disk_gets_a_message_and_damages_nothing(room_bytes):
    # Its first import writes a cache, which must not be cut short.
    import matplotlib.font_manager  # noqa: F401

    Path("out").mkdir()
    for name in (
        "out.h5",
        "out-job.toml",
        "out-plot.png",
        "out-report.html",
        "out.png",
        "out/generator.onnx",
    ):
        Path(name).write_text("precious")
    Path("out/eesgen-index.csv").write_text("code,label\n9:0x1,precious\n")
    before = contents()
    # A drawing fits in the larger room, in which runs get past their settings.
    commands = [*WRITING.values(), *(EXPORTS.values() if room_bytes < 1000 else ())]
    commands = [f"{words} --force" for words in commands]
    statuses, errors = run_all(PROGRAM, commands, preexec_fn=lambda: limit_files(room_bytes))
    assert statuses == dict.fromkeys(commands, 2), errors
    assert errors.count("eesgen: Can't write out") == len(commands), errors
    assert contents() == before


@pytest.mark.parametrize("command", [*WRITING, "gds", "fab panel"])
def test_a_second_run_on_one_output_is_refused_or_kept_beside_it(command, run, monkeypatch):
    words = (WRITING | EXPORTS)[command]
    output, inner = Path(words.split()[-1]), []
    make_scratch = eesgen.files._scratch_name

    def interrupted_by_a_second_run():
        monkeypatch.setattr("eesgen.files._scratch_name", make_scratch)
        inner.append(run(words))
        return make_scratch()

    monkeypatch.setattr("eesgen.files._scratch_name", interrupted_by_a_second_run)
    outer = run(words)
    if words.split()[0] in ("simulate", "design", "check", "train", "compare"):
        assert (outer.status, inner[0].status) == (0, 2)
        assert "Another run is writing" in inner[0].err
    else:
        beside = output.with_stem("out-2")
        assert (outer.status, inner[0].status) == (1, 0)
        assert f"this result is in {beside}" in outer.err
        assert beside.exists()
    assert output.exists()
    assert not [*Path().glob(".*"), *Path().glob("*.partial")]


def test_no_command_touches_the_network():
    commands = [f"{words} --force" for words in (*WRITING.values(), *EXPORTS.values())]
    commands += [f"evaluate {MODELS / 'ees9-conditional.onnx'}", "materials"]
    assert {words.split()[0] for words in commands} == set(COMMANDS)
    # The hook sees Python's sockets only, so onnxruntime's switch is checked by itself.
    telemetry_is_off = "import os; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    statuses, errors = run_all(WATCHING_SOCKETS + PROGRAM + telemetry_is_off, commands)
    assert statuses == dict.fromkeys(commands, 0), errors
    assert "NETWORK" not in errors
