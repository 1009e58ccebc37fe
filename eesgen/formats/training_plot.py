"""Pictures of training runs: each figure against the step."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

History = Sequence[Mapping[str, float]]


def plot_histories(runs: Mapping[str, Sequence[History]], names: Sequence[str], path: Path) -> None:
    """A panel for each named figure, and a colour for each label's runs."""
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
    if len(runs) > 1:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path, format="png", dpi=110)
