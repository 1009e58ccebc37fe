"""Conductors: the connected stretches of metal in a cell, and in the endless sheet."""

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.geometry import Bits

Indices = NDArray[np.intp]


def label_conductors(cells: Bits, diagonals: bool) -> tuple[NDArray[np.int32], int]:
    """Numbers the conductors through a whole stack, joining none across designs."""
    from scipy import ndimage

    neighbours = np.zeros((3, 3, 3), bool)
    neighbours[1] = ndimage.generate_binary_structure(2, 1 + diagonals)
    numbers, count = ndimage.label(cells, neighbours)
    return numbers, count


def tiled_conductors(patterns: Bits, diagonals: bool) -> tuple[Indices, Indices]:
    """For each conductor of the tiled metal: its design, and its number of endless directions."""
    numbers, wholes = _on_torus(patterns, diagonals)
    design_of = np.zeros(len(wholes) + 1, np.intp)
    design_of[numbers] = np.arange(len(patterns))[:, None, None]
    _, one_of_each = np.unique(wholes.min(axis=1), return_index=True)
    return design_of[1:][one_of_each], _endless_directions(wholes)[one_of_each]


def endless_metal(patterns: Bits, diagonals: bool) -> NDArray[np.bool_]:
    """The patterns without their islands."""
    numbers, wholes = _on_torus(patterns, diagonals)
    return np.asarray(np.r_[False, _endless_directions(wholes) > 0][numbers[:, :-1, :-1]])


def _endless_directions(wholes: Indices) -> Indices:
    """A conductor is joined to 1, 2 or 4 copies of itself for 0, 1 or 2."""
    return np.asarray((wholes == wholes[:, :1]).sum(axis=1) // 2)


def _on_torus(patterns: Bits, diagonals: bool) -> tuple[NDArray[np.int32], Indices]:
    """The numbered conductors, and for each the wholes that its copies in 2×2 cells are in."""
    from scipy import sparse

    overlapping = np.pad(patterns, ((0, 0), (0, 1), (0, 1)), mode="wrap")
    numbers, count = label_conductors(overlapping, diagonals)
    copies = np.arange(4)
    seams = ((numbers[:, :, -1], numbers[:, :, 0], 1), (numbers[:, -1], numbers[:, 0], 2))
    links = np.hstack(
        [
            np.reshape(
                [4 * last[last > 0, None] + copies, 4 * first[last > 0, None] + (copies ^ crossed)],
                (2, -1),
            )
            for last, first, crossed in seams
        ]
    )
    graph = sparse.coo_array((np.ones(links.shape[1], bool), links), shape=(4 * count + 4,) * 2)
    return numbers, sparse.csgraph.connected_components(graph, directed=False)[1].reshape(-1, 4)[1:]
