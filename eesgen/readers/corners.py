"""Patterns from elsewhere store no corner rule, and the two rules give different surfaces."""

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.cells.classes import classify
from eesgen.cells.conductors import tiled_conductors
from eesgen.cells.geometry import Bits
from eesgen.errors import BadInput, counted

# In the order of the classes.
_AT_LOW_FREQUENCY = ("passes low frequencies", "reflects low frequencies", "is a polariser")


def require_corner_rule(batch: Batch) -> None:
    """Refuse to solve or draw cells with corner contacts, unless their rule is stored or given.

    Every contact decides what is connected: filled, it joins two conductors or closes a loop,
    and cut, it joins the two apertures beside it.
    """
    if batch.setups.shared.states("corners"):
        return
    first_row = 0
    for chunk in batch.only_cells().chunks():
        counts = chunk.cells.contacts()
        if counts.any():
            row, sheet = divmod(int(counts.argmax()), batch.sheets)
            cell = chunk[row].sheet_patterns[0][sheet].metal[None]
            which = "the cell" if len(batch) == 1 else f"design {first_row + row}"
            which = f"sheet {sheet + 1} of {which}" if batch.sheets > 1 else which
            raise BadInput(
                f"{which.capitalize()} has {counted(int(counts.max()), 'point')} where metal "
                "pixels touch only at a corner, and no rule for them is stored. Choose one.\n"
                f"--corners joined fills them, as in most drawings: {_effect(cell, 'joined')}. "
                f"--corners open cuts them: {_effect(cell, 'open')}."
            )
        first_row += len(chunk)


def _effect(cell: Bits, corners: str) -> str:
    is_joined = corners == "joined"
    conductors = len(tiled_conductors(cell, is_joined)[0])
    apertures = len(tiled_conductors(np.asarray(1 - cell, np.uint8), not is_joined)[0])
    return (
        f"{counted(conductors, 'conductor')} and {counted(apertures, 'aperture')}, and it "
        + _AT_LOW_FREQUENCY[classify(cell, corners)[0]]
    )
