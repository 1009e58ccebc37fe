"""The rooftops of several sheets as one vector, and the spectra in which a basis keeps it."""

from functools import lru_cache

import numpy as np

from eesgen.solver.arrays import Indices, Reals, Values
from eesgen.solver.mesh import NO_MIRROR, Rooftops, consecutive, joined


class Unknowns:
    """The rooftops of some sheets, one sheet after another.

    A spectrum is (component, order), where the orders too come sheet by sheet, and then row by row.
    `diagonal` is the currents' parity under x ↔ y. If they have one, J_y(m, n) = ±J_x(n, m), and
    the orders with n ≤ m stand for all.
    """

    def __init__(self, sheets: list[Rooftops], diagonal: int = NO_MIRROR) -> None:
        self.sheets, self.diagonal = sheets, diagonal
        self.places = consecutive([len(sheet) for sheet in sheets])
        self._shapes = [(len(each.sector.y.orders), len(each.sector.x.orders)) for each in sheets]
        self.orders = consecutive(
            [rows * (rows + 1) // 2 if diagonal else rows * width for rows, width in self._shapes]
        )
        own = (0,) if diagonal else sheets[0].sector.drives
        self.drives = slice(own[0], None, 2 // len(own))
        """Among the (x, y) fields on the first sheet, then those on the second, and so on."""

    def to_spectra(self, vectors: Values) -> Values:
        """(vector, unknown) -> (vector, component, order)."""
        spectra = []
        for sheet, place in zip(self.sheets, self.places, strict=True):
            if self.diagonal:
                spectra.append(_to_halves(sheet, vectors[:, place], self.diagonal))
            else:
                spectra.append(sheet.to_spectra(vectors[:, place]).reshape(len(vectors), 2, -1))
        return joined(spectra)

    def from_spectra(self, spectra: Values) -> Values:
        """The adjoint of `to_spectra`."""
        vectors = []
        for sheet, orders, shape in zip(self.sheets, self.orders, self._shapes, strict=True):
            if self.diagonal:
                vectors.append(_from_halves(sheet, spectra[..., orders], self.diagonal))
            else:
                vectors.append(sheet.from_spectra(spectra[..., orders].reshape(-1, 2, *shape)))
        return joined(vectors)


def _to_halves(sheet: Rooftops, vectors: Values, parity: int) -> Values:
    """Of the part of these currents that has this parity."""
    grids, x, y = sheet.to_grid(vectors), sheet.sector.along_x[0], sheet.sector.along_y[0]
    along_x = y @ (grids[:, 0] + parity * _mirrored(grids[:, 1])) @ x.T
    places, weights, _ = _triangle(len(x), parity)
    return np.asarray(along_x.reshape(len(vectors), -1).take(places, axis=1) * weights)


def _from_halves(sheet: Rooftops, spectra: Values, parity: int) -> Values:
    x, y = sheet.sector.along_x[0], sheet.sector.along_y[0]
    places, weights, sources = _triangle(len(x), parity)
    weighted = spectra * weights
    on_diagonal = np.flatnonzero(places[0] == places[1])
    weighted[:, 0, on_diagonal] += weighted[:, 1, on_diagonal]
    fields = weighted.reshape(len(spectra), -1).take(sources, axis=1).reshape(-1, len(x), len(x))
    tested = y.T @ fields @ x
    return sheet.from_grid(np.stack([tested, parity * _mirrored(tested)], axis=1))


def _mirrored(grids: Values) -> Values:
    """Under x ↔ y, for functions of both parities, which J_x and J_y have in opposite order."""
    half = grids.shape[-1] // 2
    return np.roll(grids.mT, (half, half), axis=(-2, -1))


@lru_cache(maxsize=32)
def _triangle(count: int, parity: int) -> tuple[Indices, Reals, Indices]:
    """For (component, order with n ≤ m): its place among all the orders of J_x, and its weight.
    And for each of those places, where it is among the first."""
    rows, columns = np.triu_indices(count)
    places = np.array([rows * count + columns, columns * count + rows])
    weights = np.outer([1, parity], np.where(rows == columns, 0.5, 0.5**0.5))
    return places, weights, np.unique(places, return_index=True)[1]
