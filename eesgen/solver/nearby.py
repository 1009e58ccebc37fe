"""S on stacks that differ a little from one, from the currents that it has already.

The projected equations are stationary (eq. 12), so an error of first order in the currents is of
second order in S.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eesgen.cells.raster import Design
from eesgen.records.setup import Setup
from eesgen.records.stack import Stack
from eesgen.solver.arrays import Values
from eesgen.solver.solution import Solution
from eesgen.solver.solve import checked_meshes, numerics, ports_of, problems_for


def solve_nearby(
    design: Design, setup: Setup, stacks: Sequence[Stack], slack: float = 1.0
) -> Values:
    """(stack, frequency, out, in): on the setup's own stack, and then on each of these.

    They have the same kinds of item. One whose etch changes the mesh is solved anew.
    """
    setup, ports = replace(setup, accuracy="standard"), ports_of([design], setup)
    distinct, position = np.unique(setup.sweep_hz, return_inverse=True)
    with numerics():
        (meshed,) = checked_meshes([design], setup)[1]
        problems = problems_for(meshed.mesh, setup, distinct)
        known = [Solution(problem, meshed, slack=slack) for problem in problems]
        found = [np.concatenate([span.s for span in known])]
        for stack in stacks:
            other = replace(setup, stack=stack)
            (meshed,) = checked_meshes([design], other)[1]
            spans = zip(known, problems_for(meshed.mesh, other, distinct), strict=True)
            found.append(np.concatenate([span.s_nearby(p, meshed) for span, p in spans]))
    return np.array(found, np.complex64)[:, position, :ports, :ports]
