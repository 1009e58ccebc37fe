"""Requests past a stated limit are refused before they take memory."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np

import eesgen

PHYSICS = "--period 4mm --freq 1-50GHz"
SPEC = "--stop 28GHz:20dB"
TOO_LARGE = [
    "sample --size 19 -n 10000000000",
    "sample --size 1001 --model uniform",
    "sample --size 19 --class band-stop -n 1000000",
    "sample --known vast.h5",
    "sample --known billion.h5",
    "show vast.h5",
    "show one-chunk.h5",
    "attach billion.h5 --labels labels.csv",
    f"simulate billion.h5 {PHYSICS} --points 20000",
    f"simulate past-the-cap.npy {PHYSICS} --corners open",
    "export billion.h5 --period 4mm --format dxf --select 0-999999999",
    "show few.h5 --select 0-99999999999",
    f"simulate few.h5 {PHYSICS} --points 1000000000",
    "simulate few.h5 --period 1000mm --freq 1-50THz",
    f"simulate wide.npy {PHYSICS} --corners open",
    f"design {SPEC} --budget 10000000000",
    f"design {SPEC} -n 1000000",
    "export few.h5 --period 4mm --format gerber --tile 1000000x1000000",
    "export few.h5 --period 4mm --format stl --tile 1000x1000",
    "export few.h5 --period 4mm --format png --tile 1000x1000",
    "export few.h5 --period 4mm --format svg --tile 1000x1000 --flat",
]
PROGRAM = """
import json, sys
from eesgen.cli.main import main
print(json.dumps({words: main(words.split()) for words in sys.argv[1:]}))
"""


def claim(name, count, chunk):
    """A small file that says that it holds many designs."""
    with h5py.File(name, "w") as file:
        file.attrs.update(format="eesgen", format_version=1)
        for column, row in (("patterns", (9, 9)), ("class", ())):
            file.create_dataset(column, (count, *row), np.uint8, chunks=(chunk, *row))


def test_each_limit_holds_under_a_memory_cap():
    eesgen.sample(n=3, seed=0, output="few.h5")
    pixels = np.random.default_rng(0).integers(2, size=(200, 200), dtype=np.uint8)
    np.save("wide.npy", pixels)
    np.save("past-the-cap.npy", pixels[:64, :64])
    Path("labels.csv").write_text("9:0x0,empty")
    claim("vast.h5", 10**12, chunk=1)
    claim("billion.h5", 10**9, chunk=1)
    claim("one-chunk.h5", 4 * 10**7, chunk=4 * 10**7)
    finished = subprocess.run(
        [sys.executable, "-c", PROGRAM, *TOO_LARGE],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert json.loads(finished.stdout) == dict.fromkeys(TOO_LARGE, 2), finished.stderr
    assert len(finished.stderr.splitlines()) == len(TOO_LARGE)
