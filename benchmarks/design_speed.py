"""Wall-clock seconds for the manual's first design, as a command and as a function."""

import subprocess
import sys
import time
from contextlib import chdir
from tempfile import TemporaryDirectory

import eesgen

WORDS = "--stop 27.5-28.5GHz:20dB --pass 37-40GHz:1.5dB --substrate RO4003C:0.203mm"
WORDS += " --min-feature 75um"
ARGUMENTS = {
    "stopbands": "27.5-28.5GHz:20dB",
    "passbands": "37-40GHz:1.5dB",
    "substrate": "RO4003C:0.203mm",
    "min_feature": "75um",
}


def command(size, seed):
    words = f"design {WORDS} --size {size} --seed {seed} -o design.h5".split()
    subprocess.run([sys.executable, "-m", "eesgen", *words], check=True, stdout=subprocess.DEVNULL)
    return eesgen.load("design.h5")


def function(size, seed):
    return eesgen.design(**ARGUMENTS, size=size, seed=seed)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (9, 19)):
        for seed, way in enumerate((command, function)):
            with TemporaryDirectory() as folder, chdir(folder):
                started = time.perf_counter()
                margins_db = way(size, seed).column("margin_db")
                seconds = time.perf_counter() - started
            print(
                f"{size}×{size} {way.__name__}: {seconds:.1f} s, margins {margins_db.round(2)} dB"
            )
