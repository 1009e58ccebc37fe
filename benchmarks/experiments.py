"""The papers' comparisons: `python benchmarks/experiments.py FOLDER [NAME]...`.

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
CONV = f"{PLAIN} --arch conv --seeds 1 " + settings(
    generator_widths="16,16,16",
    critic_widths="8,16,16",
    batch=64,
    critic_rate=2e-3,
    guide_weight=0,
    mirror="false",
)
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
PAPER = "--preset paper --seeds 1"
# The preset at sizes that a processor with bfloat16 trains in minutes.
NARROW = f"{PAPER} {settings(bfloat16='true')}"
QUARTER_FF = f"{NARROW} " + settings(generator_widths="128,256,512", critic_widths="512,256,128")
SHORT_FF = f"{QUARTER_FF} --steps 8000 --method vargan {settings(batch=128)}"
SHORT_CONV = f"{NARROW} --arch conv --steps 6000 --method vargan {settings(batch=64)}"

SMALL = {
    **{f"best-{data}": f"--data {data} --method vargan" for data in MIXTURES},
    **{f"table2-{data}": f"--data {data} {POINTS} {methods(*SEVEN)}" for data in MIXTURES},
    "table3": f"--data stacked-mnist {folder('MNIST')} {DENSE_IMAGES} {methods(*SEVEN)}",
    **{
        f"table4-{size}": f"--size {size} --unconditional {CELLS} {methods(*SEVEN, 'mmcgan')} "
        + settings(encoder_steps=630)
        for size in (9, 19)
    },
    "table4-conv": f"--unconditional {CONV} {methods(*SEVEN)}",
    **{
        f"table5-{size}": f"--size {size} {CELLS} {methods('gan', 'gdpp', 'msgan', 'vargan')}"
        for size in (9, 19)
    },
    "table5-conv": f"{CONV} {methods('pacgan', 'msgan', 'vargan', 'pacvargan')}",
    "table6": f"--classes 8 {CELLS} {settings(codebook_bits=0)} "
    + methods("gan", "pacgan", "msgan", "vargan"),
    "narrow4-9": f"--unconditional {QUARTER_FF} {methods('gan', 'vargan')}",
    "narrow4-conv": f"--unconditional {SHORT_CONV}",
    "narrow5-9": SHORT_FF,
    "narrow5-conv": SHORT_CONV,
    "appendix": f"--data grid36 {POINTS} {settings(varnet='packed', varnet_weight=1)} "
    + methods(*(f"vargan:mcr={formula}" for formula in ("linear", "early", "late"))),
    **{f"mmc-{data}": f"--data {data} {MMC_POINTS}" for data in ("swissroll", "sparse25")},
    "mmc-mnist": f"--data mnist {folder('MNIST')} {MMC_IMAGES}",
    "mmc-cifar": f"--data images {folder('PICTURES')} {MMC_IMAGES}",
}
# These want a GPU, and run only when named.
FULL_SIZE = {
    **{
        f"paper-{data}": f"--data {data} {PAPER} {methods('gan', 'pacgan', 'vargan')}"
        for data in MIXTURES
    },
    "paper9": f"--unconditional {PAPER} {methods('gan', 'pacgan', 'vargan')}",
}
EXPERIMENTS = SMALL | FULL_SIZE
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
    for name in sys.argv[2:] or SMALL:
        output = Path(sys.argv[1], name)
        if not output.exists():
            words = ["compare", *shlex.split(EXPERIMENTS[name]), "--seed", "0", "-o", str(output)]
            if status := main(words + ["--resume"] * partial_folder(output).exists()):
                sys.exit(status)
        print(f"\n{name}: eesgen compare {EXPERIMENTS[name]}\n")
        print_markdown(json.loads((output / "results.json").read_text()))
