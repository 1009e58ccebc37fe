"""Every command under a full disk, with no network, and beside a second run on its output."""

import json
from pathlib import Path

import pytest

import eesgen
from eesgen.cli.main import COMMANDS
from eesgen.files import MODELS
from tests.cli.commands import (
    AT_ONCE,
    EXPORTS,
    RESUMABLE,
    SMALL_ROUNDS,
    contents,
    in_child,
    restore,
    results,
    save_inputs,
    save_precious,
)

WRITING = RESUMABLE | AT_ONCE
# Each folder's commands run with so much room for a file. It prints their statuses and messages.
ON_SMALL_DISKS = """
import io, resource
from contextlib import redirect_stderr, redirect_stdout
def watch(event, arguments):
    if event.startswith("socket.") and event not in ("socket.__new__", "socket.gethostname"):
        print("NETWORK", event, arguments, file=sys.__stderr__)
sys.addaudithook(watch)
def outcome(words):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        return main(words.split()), errors.getvalue()
most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
for folder, room_bytes, commands in given:
    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes or most, most))
    print(json.dumps(dict(zip(commands, map(outcome, commands)))))
# The hook sees Python's sockets only, so onnxruntime's switch is checked by itself.
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""


@pytest.fixture(autouse=True)
def inputs(empty_folder, monkeypatch):
    save_inputs()
    for name, value in SMALL_ROUNDS.items():
        monkeypatch.setattr(name, value)


def on_small_disks(*disks):
    finished = in_child(ON_SMALL_DISKS, [(str(Path(d).absolute()), *rest) for d, *rest in disks])
    assert finished.returncode == 0, finished.stderr
    assert "NETWORK" not in finished.stderr
    return list(map(json.loads, finished.stdout.splitlines()))


def test_a_disk_that_fills_midway_is_named_in_one_line_and_nothing_is_left():
    restore({Path("mine.h5"): b"precious"}, "disk")
    words = "sample --model uniform -n 20000 -o mine.h5 --force"
    status, message = on_small_disks(("disk", 100_000, [words]))[0][words]
    assert status == 2
    assert message.startswith("eesgen: Can't write mine.h5: File too large")
    assert len(message.splitlines()) == 1
    assert [path.read_text() for path in Path("disk").iterdir()] == ["precious"]


@pytest.mark.slow
def test_a_full_disk_damages_nothing_and_no_command_touches_the_network():
    """In one process, since most of the time goes to its imports."""
    # Its first import writes a cache, which must not be cut short.
    import matplotlib.font_manager  # noqa: F401

    plain = contents()
    save_precious()
    before = contents()
    restore(before, "full")
    restore(before, "nearly full")
    restore(plain, "roomy")
    writing = [f"{words} --force" for words in WRITING.values()]
    exports = [f"{words} --force" for words in EXPORTS.values()]
    printing = [f"evaluate {MODELS / 'ees9-conditional.onnx'}", "materials"]
    assert {words.split()[0] for words in writing + exports + printing} == set(COMMANDS)

    full, nearly_full, roomy = on_small_disks(
        ("full", 300, writing + exports),
        # Runs get past their settings here, and a drawing would fit.
        ("nearly full", 6000, writing),
        ("roomy", None, writing + exports + printing),
    )
    for words, (status, message) in (*full.items(), *nearly_full.items()):
        assert (status, message.count("eesgen: Can't write out")) == (2, 1), (words, message)
    assert results(contents("full")) == results(contents("nearly full")) == before
    assert "Finished work is kept" in nearly_full[f"{WRITING['simulate a stack']} --force"][1]
    assert {words: outcome for words, outcome in roomy.items() if outcome[0]} == {}


@pytest.mark.parametrize("command", [*WRITING, "gds", "fab panel"])
@pytest.mark.usefixtures("blank_report")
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
    if command in RESUMABLE:
        assert (outer.status, inner[0].status) == (0, 2)
        assert "Another run is writing" in inner[0].err
    else:
        beside = output.with_stem("out-2")
        assert (outer.status, inner[0].status) == (1, 0)
        assert f"this result is in {beside}" in outer.err
        assert beside.exists()
    assert output.exists()
    assert not [*Path().glob(".*"), *Path().glob("*.partial")]
