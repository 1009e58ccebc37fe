"""Of the narrow resonances that a sweep's points miss, the one that they hide the most of."""

from typing import NamedTuple

import numpy as np

from eesgen.batches.curves import Curves
from eesgen.solver.resonances import searched_entries

_DESIGNS_AT_ONCE = 1000
_FLOOR = 1e-6


class Hidden(NamedTuple):
    """`designs` counts all that have one. Levels are of the co-polar wave that leaves the stack."""

    designs: int
    row: int
    frequency_hz: float
    level_db: float
    beside_db: float


def deepest_resonance(curves: Curves) -> Hidden | None:
    if curves.resonances is None:
        return None
    setup, count = curves.setups.shared, curves.s.shape[0]
    out, into = searched_entries(curves.ports, setup.stack)
    designs, found = 0, []
    for start in range(0, count, step := _DESIGNS_AT_ONCE // len(setup.incidences)):
        some = slice(start, start + step)
        frequency_hz = curves.resonances.frequency_hz[some]
        rows, angles, _ = places = np.nonzero(np.isfinite(frequency_hz))
        if not len(rows):
            continue
        designs += len(np.unique(rows))
        order = np.argsort(setup.sweep_hz)
        middles_hz = (setup.sweep_hz[order[1:]] + setup.sweep_hz[order[:-1]]) / 2
        nearest = order[np.searchsorted(middles_hz, frequency_hz[places])]
        pair = curves.resonances.s[some][places], curves.s[some][rows, angles, nearest]
        own_db, beside_db = 20 * np.log10(np.maximum(abs(np.array(pair)[..., out, into]), _FLOOR))
        worst = np.unravel_index(abs(own_db - beside_db).argmax(), own_db.shape)
        place = start + int(rows[worst[0]]), float(frequency_hz[places][worst[0]])
        found.append(Hidden(0, *place, float(own_db[worst]), float(beside_db[worst])))
    deepest = max(found, key=lambda each: abs(each.level_db - each.beside_db), default=None)
    return deepest and deepest._replace(designs=designs)
