"""Pictures of training runs: their figures against the step, and their samples."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

History = Sequence[Mapping[str, float]]


def plot_histories(runs: Mapping[str, Sequence[History]], names: Sequence[str], path: Path) -> None:
    """A panel for each named figure, and a colour for each label's runs."""
    figure = _panels(runs, names)
    if len(runs) > 1:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path, format="png", dpi=110)


def plot_run(
    history: History, names: Sequence[str], perfect: Mapping[str, float], path: Path
) -> None:
    """Each figure from its value before training, beside that of a perfect sampler."""
    figure = _panels({"this run": [history]}, names)
    for name, panel in zip(names, figure.axes, strict=True):
        if name in perfect:
            panel.axhline(perfect[name], color="black", linestyle="--", lw=1, label="perfect")
            panel.legend()
        if name in history[0] and not name.endswith("loss"):
            first, last = (_short(row[name]) for row in (history[0], history[-1]))
            panel.set_title(f"{name}: from {first} to {last}", parse_math=False)
    figure.savefig(path, format="png", dpi=110)


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _panels(runs: Mapping[str, Sequence[History]], names: Sequence[str]) -> "Figure":
    from matplotlib.figure import Figure

    columns = min(len(names), 3)
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(4 * columns, 3 * rows), layout="constrained")
    for place, name in enumerate(names, 1):
        panel = figure.add_subplot(rows, columns, place)
        for colour, (label, histories) in enumerate(runs.items()):
            for repeat, history in enumerate(histories):
                steps = [row["step"] for row in history]
                values = [row.get(name, math.nan) for row in history]
                panel.plot(steps, values, ".-", color=f"C{colour}", label=None if repeat else label)
        panel.set_title(name, parse_math=False)
        panel.set_xlabel("step")
        panel.grid(alpha=0.3)
    return figure


def plot_points(real: NDArray[np.float32], generated: NDArray[np.float32], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 5), layout="constrained")
    panel = figure.add_subplot(aspect="equal")
    for label, points in (("data", real), ("generated", generated)):
        panel.plot(*points.T, ".", markersize=2, label=label)
    figure.legend(loc="outside upper center", ncols=2, markerscale=4)
    figure.savefig(path, format="png", dpi=110)


def save_image_grid(images: NDArray[np.float32], path: Path) -> None:
    """A square number of (image, channel, row, column) from −1 to 1, as one square picture."""
    from PIL import Image

    across = math.isqrt(len(images))
    _, channels, side, _ = images.shape
    grid = images.reshape(across, across, channels, side, side).transpose(0, 3, 1, 4, 2)
    levels = np.rint(127.5 * (grid + 1)).astype(np.uint8).reshape(across * side, across * side, -1)
    Image.fromarray(levels.squeeze()).save(path, "PNG")
