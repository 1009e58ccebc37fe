"""Every command, as a process and as a Python function: `python benchmarks/commands.py [WORD]...`.

Words choose the cases that contain one. The tables are those of docs/speed.md. Peak memory is the
main process's, on Linux.
"""

import compileall
import importlib.util
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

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
sys.exit(main(sys.argv[1:]))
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
PEERS = {
    "importing numpy, onnxruntime, h5py, click": ["import numpy, onnxruntime, h5py, click"],
    "plain script, 5,000 9×9 HP": [PLAIN_SCRIPT, "9", "5000"],
    "plain script, 10,000 19×19 HP": [PLAIN_SCRIPT, "19", "10000"],
}
JOB = """
stop = "17-18GHz:15dB"
pass = "26-27GHz:2dB"
substrate = "RO4350B:0.254mm"
seed = 1
"""
NAMES = {
    "SHEET": "--period 3.9mm --substrate RO4350B:0.254mm --freq 5-45GHz",
    "RING": "--period 8mm --substrate RO4350B:0.254mm --freq 6-16GHz",
    "PAIR": "--layer sheet --layer RO4350B:0.762mm --layer sheet",
    "BOARD": "--period 4.5mm --substrate FR4:0.8mm",
    "README": "--stop 27.5-28.5GHz:20dB --pass 37-40GHz:1.5dB --substrate RO4003C:0.203mm "
    "--min-feature 75um --seed 1",
    "FILTER": "--pass 13-14GHz:1dB --stop 22-23GHz:15dB",
    "ABSORBER": "--absorb 7-13GHz:10dB --layer sheet:20-300ohm --layer PET:0.125mm "
    "--layer foam:3-6mm --layer ground",
    "MIRROR": "--layer sheet --layer RO4350B:1.524mm --layer ground",
    "SEARCH": "--stretch --seed 1",
}
# Made when a case first names them. Other names with a number come from command_inputs.py.
RECIPES = {
    r"9x9-(\d+)\.h5": r"sample -n \1 --seed 1",
    r"19x19-(\d+)\.h5": r"sample --size 19 --model uniform --lean -n \1 --seed 1",
    r"curves-(\d+)\.h5": r"simulate 9x9-\1.h5 SHEET",
    r"(touchstone|csv)-(\d+)": r"export curves-\2.h5 --format \1",
    r"mirrors\.h5": r"simulate 9x9-10.h5 MIRROR --period 4.5mm --freq 19-21GHz",
    r"angles\.h5": r"simulate 9x9-1.h5 SHEET --theta 0-60:5",
}
# Braces hold a small job and one that is ten times as large.
CASES = [
    "sample --size 9 --class HP -n 5000",
    "sample --size 9 --class HP -n 5000 --model uniform",
    "sample --size 9 --class HP -n all",
    "sample --size 19 --class HP -n {10000,100000}",
    "sample --size 19 --class HP -n {100000,1000000} --lean",
    "sample --size 19 --class HP -n {100000,1000000} --lean --model uniform",
    "sample --size 31 --symmetry none --class HP -n {1000,10000} --lean",
    "sample --size 9 --class band-stop -n 5000",
    "sample --size 19 --class band-stop -n {10,100}",
    "sample --size 19 --class HP -n {1000,10000} --no-islands --no-corner-contacts",
    "sample --size 19 --class HP -n 5000 --known 19x19-{100000,1000000}.h5",
    "evaluate ees19-conditional",
    "show 19x19-{100000,1000000}.h5",
    "show curves-100.h5",
    "show angles.h5 --currents 28GHz",
    *(
        f"show cells-{{1000,10000}}{suffix} --select 0"
        for suffix in (".npy", ".npz", ".mat", ".h5", ".csv", ".txt", "")
    ),
    "show cells-{300,3000}.xlsx --select 0 --pixels 19",
    "show codes-{10000,100000}.txt --select 0",
    *(f"show rings-{{3,30}}{suffix} --select 0" for suffix in (".dxf", ".gds", ".png")),
    "simulate 9x9-{100,1000}.h5 SHEET",
    "simulate 9x9-1000.h5 SHEET --workers 1",
    "simulate 9x9-{100,1000}.h5 SHEET --process pcb",
    "simulate 19x19-{10,100}.h5 SHEET",
    "simulate 19x19-10.h5 SHEET --accuracy fine",
    "simulate 9x9-10.h5 SHEET --theta {0-60:30,0-58:2} --select 0-1",
    "simulate 9x9-{10,100}.h5 SHEET --theta 40 --phi 20 --superstrate PET:0.1mm",
    "simulate asymmetric-{3,30}.npy SHEET --corners open",
    "simulate mask-{12,38}.npy SHEET --corners open",
    "simulate 9x9-{10,100}.h5 9x9-{10,100}.h5 PAIR --period 3.9mm --freq 5-45GHz",
    "simulate rings-{1,10}.dxf RING",
    "simulate rings-1.gds RING",
    "simulate rings-1.png RING",
    "attach 9x9-{1000,10000}.h5 --labels labels-{1000,10000}.csv",
    "attach 9x9-{100,1000}.h5 --results touchstone-{100,1000}",
    "attach 9x9-{100,1000}.h5 --results csv-{100,1000}",
    "export 9x9-{100,1000}.h5 --format dxf BOARD",
    "export 9x9-{100,1000}.h5 --format gerber BOARD",
    "export 9x9-{100,1000}.h5 --format fab --tile 40x40 BOARD",
    "export curves-{100,1000}.h5 --format touchstone",
    "export rings-{3,30}.dxf --format gerber",
    "export 19x19-10.h5 --format gds --select 0 --tile {16x16,50x50} --flat BOARD",
    "export 9x9-10.h5 --format fab --layout layout-{32,100}.csv BOARD",
    "export 9x9-10.h5 --format dxf --layout layout-{32,100}.csv BOARD",
    "export mirrors.h5 --format gds --layout phases-{32,100}.csv --phases-at 20GHz --anyway",
    "export 19x19-1000000.h5 --format dxf --select 5,999990-999999 BOARD",
    "check 9x9-{1,10}.h5 job.toml --period 5mm",
    "check rings-1.dxf --stop 10-11GHz:10dB --substrate RO4350B:0.254mm",
    "check 9x9-1.h5 9x9-1.h5 FILTER PAIR --period 5mm",
    "check 9x9-1.h5 9x9-1.h5 FILTER PAIR --period 5mm --full-report",
    "design README",
    "design job.toml -n {1,10}",
    "design FILTER PAIR SEARCH",
    "design ABSORBER SEARCH",
    "design --phase 9.8-10.2GHz:0+-90deg MIRROR SEARCH",
    "design --convert 19-23GHz:0.5dB MIRROR SEARCH",
    "design --states 19.7-20.3GHz:4:30deg MIRROR SEARCH",
    "train --steps {100,1000}",
    "compare --data ring --method gan --method vargan --seeds 1 --steps 200",
]
# A quicker process is run several times. A slower function's process is not run again.
QUICK_S, QUICK_RUNS, SLOW_S = 0.5, 5, 3
INPUT_MAKER = Path(__file__).resolve().with_name("command_inputs.py")


class Run(NamedTuple):
    seconds: float
    megabytes: float
    inside: float = 0.0
    missed: bool = False


def python_once(*words):
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    Path("seconds").write_text("0")
    start = time.perf_counter()
    with Path("errors").open("w") as errors:
        child = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL, stderr=errors)
    _, status, usage = os.wait4(child.pid, 0)
    seconds, status = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    # Status 1 is a missed spec, which is work done all the same.
    is_judged = {"check", "design"} & {*words} and Path("out/result").exists()
    if status and not (status == 1 and is_judged):
        raise ChildProcessError(f"status {status}, {Path('errors').read_text()[-200:]!r}")
    return Run(seconds, usage.ru_maxrss / 1024, float(Path("seconds").read_text()), status == 1)


def python(*words):
    runs = [python_once(*words)]
    if runs[0].seconds < QUICK_S:
        runs += [python_once(*words) for _ in range(QUICK_RUNS - 1)]
    return Run(*map(statistics.median_low, zip(*runs, strict=True)))


def spelled_out(command):
    """Its words, with the inputs that they name made."""
    words = " ".join(NAMES.get(word, word) for word in command.split()).split()
    for name in words:
        if Path(name).exists():
            continue
        matches = ((re.fullmatch(pattern, name), recipe) for pattern, recipe in RECIPES.items())
        if recipe := next((match.expand(recipe) for match, recipe in matches if match), None):
            python_once("-m", "eesgen", *spelled_out(recipe), "-o", name)
        elif re.fullmatch(r"[a-z]+-\d+(\.\w+)?", name):
            python_once(INPUT_MAKER, name)
    return words


def timed(command):
    words = spelled_out(command)
    if words[0] != "evaluate":
        words += ["-o", f"out/result{'.png' * (words[0] == 'show')}"]
    function = python_once("-c", AS_FUNCTION, *words)
    if function.inside > SLOW_S:
        return function
    return python("-m", "eesgen", *words)._replace(inside=function.inside)


def row(case):
    both = (re.sub(r"\{(.*?),(.*?)\}", group, case) for group in (r"\1", r"\2"))
    try:
        runs = list(map(timed, dict.fromkeys(both)))
    except ChildProcessError as failure:
        return f"| `{case}` | FAILED: {failure} | | |"
    columns = [
        "; ".join(f"{getattr(run, name):{style}}" for run in runs)
        for name, style in (("seconds", ".2f"), ("inside", ".2f"), ("megabytes", ".0f"))
    ]
    missed = ", missed" * (case.startswith("design") and any(run.missed for run in runs))
    return f"| `{case}`{missed} | {' | '.join(columns)} |"


def is_chosen(case):
    return any(word in case for word in sys.argv[1:] or [""])


if __name__ == "__main__":
    # As an installed wheel is.
    compileall.compile_dir(Path(importlib.util.find_spec("eesgen").origin).parent, quiet=1)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("job.toml").write_text(JOB)
        print("| case | process, s | function, s | peak MB |\n|---|---|---|---|")
        for name in filter(is_chosen, PEERS):
            run = python("-c", *PEERS[name])
            print(f"| {name} | {run.seconds:.2f} | | {run.megabytes:.0f} |", flush=True)
        for case in filter(is_chosen, CASES):
            print(row(case), flush=True)
    print("\n| name | stands for |\n|---|---|")
    used = " ".join(filter(is_chosen, CASES)).split()
    print(*(f"| `{name}` | `{words}` |" for name, words in NAMES.items() if name in used), sep="\n")
