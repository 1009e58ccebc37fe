"""Factors on the kernel that make a staircase act as the smooth edge that it stands for.

A staircase is longer than its curve. Its charge stands out beyond the curve and its current runs
within, by shares of a step that depend on the slope. An edge feels the kernel only along its own
normal, so a factor that depends on the direction of k can cancel both (eq. 29 and 30). It is 1
along the axes, and so leaves straight edges where they are.

z is sin²(θ/2) of an order whose phase advances by θ in a step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eesgen.cells.raster import Contour
from eesgen.solver.arrays import Reals

NODE_STRETCH = 0.706
"""On even steps, the Gauss rule's node for a phase θ has (kh)² = 4z / (1 − this·z)."""

# The normals (p, q) at which the shift is taken: first an axis, and then up to the diagonal.
_NORMALS = np.array([(1, 0), (12, 1), (6, 1), (3, 1), (2, 1), (3, 2), (9, 7), (9, 8), (1, 1)])
_LENGTHS = np.hypot(*_NORMALS.T)
_U = np.pi * (np.arange(384) + 0.5) / 384

# Of the phases θ (x or y, normal, point): 2·|sin(θ/2)|, and the Gauss rule's node, which stands
# for an order and all its aliases (eq. 27).
_PHASES = _NORMALS.T[..., None] * _U % (2 * np.pi) + 1e-9
_JUMPS = 2 * abs(np.sin(_PHASES / 2))
_ALIASED = np.add.outer(2 * np.pi * np.arange(-12, 12), _PHASES)
_NODES = 1 / (_JUMPS**2 / abs(_ALIASED) ** 3).sum(axis=0)

SHORTNESS = np.minimum(_NODES**2 / (4 + NODE_STRETCH * _NODES**2), 1)
"""(x or y, normal, point): the z of the orders that an edge with each normal feels."""


class Stairs(NamedTuple):
    """One sheet's staircases. `tread` is their step, over that of the mesh at a straight edge."""

    tread: float
    lengths: tuple[float, ...]
    """How much of the contour has each of the normals."""

    @classmethod
    def of(cls, contour: Contour, tread: float) -> "Stairs":
        edges = abs(np.diff(contour.points, axis=0)) / contour.steps
        short, long = np.sort(edges[edges.sum(axis=1) > 0]).T
        slopes = _NORMALS[:, 1] / _NORMALS[:, 0]
        shares = [np.interp(short / long, slopes, one) for one in np.eye(len(slopes))]
        return cls(tread, tuple((shares @ np.hypot(short, long)).tolist()))

    def cancelling(self, shifts: Reals) -> Reals:
        """(...): the weight of `shape` that undoes these shifts (..., normal) in the mean along
        the slanted edges. To first order, that mean is what moves a resonance."""
        slanted = np.array(self.lengths[1:])
        own = shifts_of(shape(*SHORTNESS))[1:] @ slanted
        return np.asarray(-shifts[..., 1:] @ slanted / min(own, -1e-30))


def rescaled(z: Reals, ratio: float) -> Reals:
    """The z of the same orders on steps `ratio` times as long."""
    return np.minimum(ratio**2 * z / (1 + NODE_STRETCH * (ratio**2 - 1) * z), 1)


def shifts_of(logarithms: Reals) -> Reals:
    """(..., normal): the outward shift of an edge, from a factor's logarithm at `SHORTNESS`."""
    return np.asarray(-(logarithms / (2 * np.sin(_U / 2)) ** 2).mean(axis=-1) / _LENGTHS)


def mesh_shifts(static: Callable[[Reals], Reals]) -> Reals:
    """(2, normal): how far rooftops on a staircase move its edge outwards, in steps (eq. 29).

    `static` takes |k|h to the kernels (2, ...) of the loops of current and of the charge.
    """
    on_grid = static(np.hypot(*_NODES))
    on_grid[0] *= (_JUMPS / _NODES).prod(axis=0) ** 2
    # As in eq. 14, the part from π to infinity is mapped onto the same points.
    below_pi, above_pi = (np.log(static(_LENGTHS[:, None] * u)) for u in (_U, np.pi**2 / _U))
    smooth = (below_pi / _U**2 + above_pi / np.pi**2).mean(axis=-1) / _LENGTHS
    # A loop needs metal in all four squares around its centre.
    inset = np.outer([1, 0], _NORMALS.sum(axis=1) / (2 * _LENGTHS))
    return np.asarray(shifts_of(np.log(on_grid)) + smooth - inset)


def shape(z_x: Reals, z_y: Reals) -> Reals:
    """Of the factor's logarithm (eq. 30)."""
    return z_x * z_y / np.maximum(z_x + z_y, 1e-30)
