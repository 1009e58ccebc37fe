"""The processor time of the first `sample`, beside that of importing its libraries.

python benchmarks/start_up.py
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import eesgen

IMPORTS = ["-c", "import numpy, onnxruntime, h5py, click"]
SAMPLE = ["-m", "eesgen", "sample", "--size", "9", "--class", "HP", "-n", "5000"]


def seconds(words, folder):
    child = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert not status, words
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    # As an installed wheel is.
    compileall.compile_dir(Path(eesgen.__file__).parent, quiet=1)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        pairs = [(seconds(IMPORTS, folder), seconds(SAMPLE, folder)) for _ in range(25)]
    imports, sample = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(whole / part for part, whole in pairs)
    print(f"imports {imports:.3f} s, sample {sample:.3f} s: {ratio:.2f} times")
