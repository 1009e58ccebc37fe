"""The jobs in examples/, through the command line: `python benchmarks/jobs.py FOLDER [NAME]...`.

FOLDER keeps each job's files, and a job that is there is not run again. The time is the whole
command's, with its report.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import eesgen
from eesgen.cli.terminal import print_table
from eesgen.units import format_length

EXAMPLES = Path(__file__).parent.parent / "examples"


def row(folder, name, more):
    output, timing = folder / f"{name}.h5", folder / f"{name}.json"
    if not timing.exists():
        started = time.perf_counter()
        words = ["design", EXAMPLES / f"{name}.toml", "-o", output, "--force", *more]
        finished = subprocess.run([sys.executable, "-m", "eesgen", *words], capture_output=True)
        timing.write_text(json.dumps(time.perf_counter() - started))
        output.with_suffix(".txt").write_bytes(finished.stdout + finished.stderr)
    batch = eesgen.load(output)
    outcome, setup = batch.verdict.outcome, next(iter(batch.setups.each(len(batch))))
    return [
        name,
        "met" if outcome.met == len(batch) else "MISSED",
        f"{batch.column('margin_db').min():+.2f}",
        format_length(setup.period_m),
        outcome.solves,
        f"{json.loads(timing.read_text()):.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    given, more = parser.parse_known_args()
    given.folder.mkdir(exist_ok=True)
    names = given.names or sorted(file.stem for file in EXAMPLES.glob("*.toml"))
    rows = [row(given.folder, name, more) for name in names]
    print_table([["job", "spec", "margin, dB", "period", "solves", "seconds"], *rows])


if __name__ == "__main__":
    main()
