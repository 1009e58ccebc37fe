"""The papers' comparisons: `python benchmarks/experiments.py FOLDER [NAME]...`.

A name may be a group: `small` (the default), `narrow`, or `full`, which wants a GPU.
Each is one `eesgen compare`, kept in FOLDER; finished ones are only printed, as Markdown tables.
$MNIST names the folder of IDX files, and $PICTURES one of images in class folders.
"""

import json
import os
import shlex
import sys
from pathlib import Path

import numpy as np

from eesgen.cli.main import main
from eesgen.files import partial_folder


def methods(*names):
    return " ".join(f"--method {name}" for name in names)


def folder(variable):
    return f"--data-dir {shlex.quote(os.environ.get(variable, variable))}"


def settings(**values):
    return " ".join(f"--set {name}={value}" for name, value in values.items())


MIXTURES = ("ring", "grid25", "grid36")
SEVEN = ("gan", "minibatch:group_rows=16", "pacgan", "madgan", "gdpp", "vargan", "pacvargan")
LOSSES = ("standard", "wgan-gp", "spectral", "hinge")
# Without most of the tuned recipes' aids, which would hide what each method does.
PLAIN = "--steps 3000 --loss standard " + settings(beta1=0.5, rate=1e-3)
POINTS = f"{PLAIN} {settings(signs='false', critic_rate=2e-3)}"
CELLS = f"{PLAIN} {settings(skip='false', guide_weight=0, mean_weight=0, batch=128)}"
DENSE_IMAGES = "--steps 3000 --arch ff --seeds 1 " + settings(
    generator_widths="256,512", critic_widths="512,256", dropout=0, batch=64
)
MMC_POINTS = f"{POINTS} {settings(latent=2, batch=64, encoder_steps=1270)} " + methods(
    *(f"{method}:loss={loss}" for loss in LOSSES for method in ("gan", "mmcgan"))
)
MMC_IMAGES = f"--steps 3000 --arch conv --loss spectral --seeds 1 {methods('gan', 'mmcgan')} "
MMC_IMAGES += settings(
    generator_widths="128,64,32", critic_widths="32,64,128", rate=1e-3, critic_rate=1e-3
)

SMALL = {
    **{f"best-{data}": f"--data {data} --method vargan" for data in MIXTURES},
    **{f"table2-{data}": f"--data {data} {POINTS} {methods(*SEVEN)}" for data in MIXTURES},
    "table3": f"--data stacked-mnist {folder('MNIST')} {DENSE_IMAGES} {methods(*SEVEN)}",
    **{
        f"table4-{size}": f"--size {size} --unconditional {CELLS} {methods(*SEVEN, 'mmcgan')} "
        + settings(encoder_steps=630)
        for size in (9, 19)
    },
    **{
        f"table5-{size}": f"--size {size} {CELLS} {methods('gan', 'gdpp', 'msgan', 'vargan')}"
        for size in (9, 19)
    },
    "table6": f"--classes 8 {CELLS} {settings(codebook_bits=0)} "
    + methods("gan", "pacgan", "msgan", "vargan"),
    "appendix": f"--data grid36 {POINTS} {settings(varnet='packed', varnet_weight=1)} "
    + methods(*(f"vargan:mcr={formula}" for formula in ("linear", "early", "late"))),
    **{f"mmc-{data}": f"--data {data} {MMC_POINTS}" for data in ("swissroll", "sparse25")},
    "mmc-mnist": f"--data mnist {folder('MNIST')} {MMC_IMAGES}",
    "mmc-cifar": f"--data images {folder('PICTURES')} {MMC_IMAGES}",
}

# The paper's tables: the data, and the methods that it compares there.
CONDITIONED = ("pacgan", "msgan", "vargan", "pacvargan")
UNCONDITIONED = ("gan", "minibatch", "pacgan", "madgan", "gdpp", "vargan", "pacvargan")
TABLES = {
    **{f"2-{data}": (f"--data {data}", UNCONDITIONED) for data in MIXTURES},
    **{
        f"4-{size}-{arch}": (f"--size {size} --arch {arch} --unconditional", UNCONDITIONED)
        for size in (9, 19)
        for arch in ("ff", "conv")
    },
    "5-9-ff": ("--size 9 --arch ff", ("gdpp", "msgan", "vargan")),
    "5-9-conv": ("--size 9 --arch conv", CONDITIONED),
    "5-19-ff": ("--size 19 --arch ff", ("gan", "msgan", "vargan")),
    "5-19-conv": ("--size 19 --arch conv", CONDITIONED),
    "6-9-conv": ("--classes 8 --arch conv", ("gan", "pacgan", "msgan", "vargan")),
}
FULL = {
    **{
        f"full{name}": f"{data} --preset paper --seeds 5 {methods(*compared)}"
        for name, (data, compared) in TABLES.items()
    },
    "full-categories": f"--size 19 --classes 8 {methods('gan', 'vargan')}",
    "full-responses": f"--size 19 --classes response {methods('gan', 'vargan')}",
}


def narrow(table, compared, widths, **budget):
    """A table with fewer methods and smaller networks, for a processor with bfloat16."""
    sizes = settings(generator_widths=widths[0], critic_widths=widths[1], **budget)
    words = f"{TABLES[table][0]} --preset paper {methods(*compared)} {sizes}"
    return {f"narrow{table}": f"{words} {settings(bfloat16='true')}"}


EIGHTH_FF, HALF_CONV = ("64,128,256", "256,128,64"), ("64,32", "32,64")
NARROW = {
    **narrow("4-9-ff", ["gan", "vargan"], EIGHTH_FF),
    **narrow("5-9-conv", ["vargan"], HALF_CONV, steps=4000, batch=64),
}
GROUPS = {"small": SMALL, "narrow": NARROW, "full": FULL}
EXPERIMENTS = SMALL | NARROW | FULL
COLUMNS = (
    *("modes", "high quality", "accuracy", "accuracy HP", "accuracy LP", "symmetric"),
    *("distinct", "KL", "inception score"),
)


def print_markdown(report):
    rows = report["summary"]
    names = [n for n in COLUMNS if any(n in row["figures"] for row in rows.values())]
    print("| method |", " | ".join(names), "|\n|" + "---|" * (len(names) + 1))
    for label, row in rows.items():
        cells = []
        for name in names:
            mean, spread = np.array(row["figures"].get(name, (None, None)), float)
            digits = {"distinct": 0, "modes": 1}.get(name, 3)
            spread_text = f" ± {spread:,.{digits}f}" if report["seeds"] > 1 else ""
            cells.append(f"{mean:,.{digits}f}{spread_text}")
        diverged = f" ({row['diverged']} diverged)" if row["diverged"] else ""
        print(f"| `{label}`{diverged} |", " | ".join(cells), "|")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    for name in (one for given in sys.argv[2:] or ["small"] for one in GROUPS.get(given, [given])):
        output = Path(sys.argv[1], name)
        if not output.exists():
            words = ["compare", *shlex.split(EXPERIMENTS[name]), "--seed", "0", "-o", str(output)]
            if status := main(words + ["--resume"] * partial_folder(output).exists()):
                sys.exit(status)
        print(f"\n{name}: eesgen compare {EXPERIMENTS[name]}\n")
        print_markdown(json.loads((output / "results.json").read_text()))
