"""Every command, as a process and as a Python function: `python benchmarks/commands.py [WORD]...`.

Words choose the cases whose command contains one. Peak memory is the main process's, on Linux.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Times the command's own function alone, with the arguments that the command line gives it.
AS_FUNCTION = """
import functools, importlib, sys, time
from eesgen.cli.main import main
module = importlib.import_module("eesgen.api." + sys.argv[1])
function = getattr(module, sys.argv[1])
@functools.wraps(function)
def timed(*arguments, **options):
    start = time.perf_counter()
    try:
        return function(*arguments, **options)
    finally:
        open("seconds", "w").write(str(time.perf_counter() - start))
setattr(module, sys.argv[1], timed)
main(sys.argv[1:])
"""
# What an engineer would write without eesgen: random octants, scipy's labelling, a set, h5py.
PLAIN_SCRIPT = """
import sys, h5py, numpy as np
from scipy import ndimage
size, count = map(int, sys.argv[1:])
edge = np.minimum(np.arange(size), np.arange(size)[::-1])
k, m = np.maximum.outer(edge, edge), np.minimum.outer(edge, edge)
bit, found = k * (k + 1) // 2 + k - m, {}
while len(found) < count:
    for cell in np.random.default_rng().integers(2, size=(1000, bit.max() + 1), dtype="u1")[:, bit]:
        pieces = ndimage.label(cell)[0]
        if set(pieces[0].tolist()) & set(pieces[-1].tolist()) - {0}:
            found[cell.tobytes()] = None
cells = np.frombuffer(b"".join(found), "u1").reshape(-1, size, size)[:count]
with h5py.File("plain.h5", "w") as file:
    file.create_dataset("patterns", data=cells, compression=1)
"""
MASKS = """
import numpy as np
pixels = np.random.default_rng(12).random((10, 24, 24)) < 0.5
np.save("asymmetric.npy", pixels[:, :12, :12])
np.save("one-mirror.npy", np.dstack([pixels[:, :12, :6], pixels[:, :12, 5::-1]]))
np.save("mask24.npy", pixels[0])
np.save("mask48.npy", np.pad(pixels[0], (0, 24), "symmetric"))
for side in (32, 100):
    rows = np.random.default_rng(12).integers(4, size=(side, side))
    np.savetxt(f"map{side}.csv", rows, "%d", ",")
"""
JOB = """
stop = "17-18GHz:15dB"
pass = "26-27GHz:2dB"
substrate = "RO4350B:0.254mm"
seed = 1
"""
PANEL = "--period 4.5mm --substrate FR4:0.8mm"
STACK = "--period 3.9mm --substrate RO4350B:0.254mm --freq 5-45GHz"
SPEC = "--stop 17-18GHz:15dB --pass 26-27GHz:2dB --substrate RO4350B:0.254mm --seed 1"
README_SPEC = (
    "--stop 27.5-28.5GHz:20dB --pass 37-40GHz:1.5dB --substrate RO4003C:0.203mm --min-feature 75um"
)

# Made when a case first names them.
INPUTS = {
    "ten.h5": "sample -n 10",
    "hundred.h5": "sample -n 100",
    "thousand.h5": "sample -n 1000",
    "ten-thousand.h5": "sample -n 10000",
    "ten19.h5": "sample --size 19 -n 10",
    "hundred19.h5": "sample --size 19 -n 100",
    "hundred13.h5": "sample --size 13 --model uniform -n 100",
    "million.h5": "sample --size 19 --model uniform -n 1000000 --lean",
    "ten-million.h5": "sample --size 19 --model uniform -n 10000000 --lean",
    "curves.h5": f"simulate thousand.h5 {STACK}",
    "results": "export curves.h5 --format touchstone",
}
CASES = [
    "sample --size 9 --class HP -n 5000",
    "sample --size 9 --class HP -n 5000 --model uniform",
    "sample --size 9 --class HP -n all",
    "sample --size 19 --class HP -n 100000 --lean",
    "sample --size 19 --class HP -n 1000000 --lean",
    "sample --size 19 --class HP -n 1000000 --lean --model uniform",
    "sample --size 19 --class HP -n 100000",
    "sample --size 15 --class LP -n 100000 --lean --model uniform",
    "sample --size 31 --class HP -n 100000 --lean",
    "sample --size 19 --symmetry mirrors --class HP -n 100000 --lean",
    "sample --size 31 --symmetry none --class HP -n 10000 --lean",
    "sample --size 9 --class band-stop -n 5000",
    "sample --size 19 --class band-stop -n 100",
    "sample --size 19 --class HP -n 10000 --no-islands --no-corner-contacts",
    "sample --size 19 --class HP -n 5000 --known million.h5",
    "sample --size 19 --class HP -n 5000 --known ten-million.h5",
    "evaluate ees19-conditional",
    "show ten.h5",
    "show million.h5",
    "show curves.h5",
    f"simulate ten.h5 {STACK}",
    f"simulate thousand.h5 {STACK}",
    f"simulate thousand.h5 {STACK} --workers 1",
    f"simulate ten-thousand.h5 {STACK}",
    f"simulate hundred13.h5 {STACK}",
    f"simulate hundred19.h5 {STACK}",
    f"simulate ten19.h5 {STACK} --accuracy fine",
    f"simulate ten.h5 {STACK} --theta 40 --phi 20 --superstrate PET:0.1mm",
    f"simulate asymmetric.npy {STACK} --corners open",
    f"simulate one-mirror.npy {STACK} --corners open",
    f"simulate mask24.npy {STACK} --corners open",
    f"simulate mask48.npy {STACK} --corners open",
    f"simulate thousand.h5 {STACK} --process pcb",
    "simulate hundred.h5 hundred.h5 --period 3.9mm --freq 5-45GHz "
    "--layer sheet --layer RO4350B:0.762mm --layer sheet",
    "export ten.h5 --format gerber --period 3.9mm",
    "export thousand.h5 --format gerber --period 3.9mm",
    "export ten-thousand.h5 --format gerber --period 3.9mm",
    "export curves.h5 --format touchstone",
    "export ten.h5 --format fab --select 0 --tile 40x40 --period 3.9mm --substrate FR4:0.8mm",
    "export ten19.h5 --format gds --period 3.9mm --select 0 --tile 50x50 --flat",
    f"export ten.h5 --format fab --layout map32.csv {PANEL}",
    f"export ten.h5 --format fab --layout map100.csv {PANEL}",
    f"export ten.h5 --format dxf --layout map100.csv {PANEL}",
    "export million.h5 --format dxf --period 3.9mm --select 5,999990-999999",
    "attach thousand.h5 --labels labels.csv",
    "attach thousand.h5 --results results",
    f"design {README_SPEC} --seed 1",
    f"design {README_SPEC} --seed 1 --size 19",
    f"design {SPEC}",
    "design job.toml",
    f"design {SPEC} --max-theta 30",
    f"design {SPEC} --process ideal --max-theta 0",
    f"check 9:0x4dd3 --period 5.02mm {README_SPEC}",
    f"check ten.h5 --period 5.02mm {README_SPEC}",
    "check ten.h5 job.toml --period 5.02mm",
    "train --steps 1000",
    "train",
    "compare --data ring --method gan --method vargan --seeds 1 --steps 200",
]


def python(*words):
    """Seconds and peak MB of a Python process; the median of 15 runs if it is quick."""
    runs = []
    while not runs or (runs[0] < 0.5 and len(runs) < 15):
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        runs.append(time.perf_counter() - start)
        # Status 1 is a missed spec, which is work done all the same.
        assert os.waitstatus_to_exitcode(status) <= ("check" in words or "design" in words), words
    return statistics.median(runs), usage.ru_maxrss / 1024


def make_inputs(words):
    for name in set(words) & set(INPUTS):
        if not Path(name).exists():
            recipe = INPUTS[name].split() + ["--seed=1"] * INPUTS[name].startswith("sample")
            make_inputs(recipe)
            python("-m", "eesgen", *recipe, "--force", "-o", name)


def time_case(case):
    words = shlex.split(case)
    make_inputs(words)
    if words[0] == "attach":
        Path("labels.csv").write_text("".join(f"9:{n:#x},{'ab'[n % 2]}\n" for n in range(2**15)))
    if words[0] != "evaluate":
        words += ["-o", f"out/result{'.png' * (words[0] == 'show')}"]
    seconds, megabytes = python("-m", "eesgen", *words)
    python("-c", AS_FUNCTION, *words)
    inside = float(Path("seconds").read_text())
    shown = case.replace(STACK, "STACK").replace(SPEC, "SPEC").replace(README_SPEC, "README")
    print(f"| `{shown}` | {seconds:.2f} | {inside:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    chosen = [case for case in CASES if any(word in case for word in sys.argv[1:] or [""])]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        python("-c", MASKS)
        Path("job.toml").write_text(JOB)
        print("| case | process, s | function, s | peak MB |\n|---|---|---|---|")
        for name, words in {
            "importing numpy, onnxruntime, h5py, click": ["import numpy, onnxruntime, h5py, click"],
            "plain script, 5,000 9×9 HP": [PLAIN_SCRIPT, "9", "5000"],
            "plain script, 100,000 19×19 HP": [PLAIN_SCRIPT, "19", "100000"],
        }.items():
            print("| {} | {:.2f} | | {:.0f} |".format(name, *python("-c", *words)), flush=True)
        for case in chosen:
            time_case(case)
