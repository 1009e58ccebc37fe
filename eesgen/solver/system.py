"""One design's equations Z(f)·J = E, as products."""

import numpy as np

from eesgen.solver.arrays import Values
from eesgen.solver.kernel import BandKernel
from eesgen.solver.mesh import Rooftops


class System:
    """Z(f) on the rooftops of one design. Vectors are rows."""

    def __init__(self, rooftops: Rooftops, kernel: BandKernel) -> None:
        self.rooftops, self.kernel = rooftops, kernel
        sector, component = rooftops.sector, rooftops.component
        self.drives = list(sector.drives)
        amplitudes = (
            sector.along_x[component, kernel.near_x[:, None], rooftops.column]
            * sector.along_y[component, kernel.near_y[:, None], rooftops.row]
        )
        self.near = (amplitudes[:, None] * (component == [[0], [1]])).reshape(-1, len(component))
        """(near order · 2, unknown): takes currents to the (x, y) amplitudes of those orders."""


def multiply(rooftops: Rooftops, terms: Values, vectors: Values) -> Values:
    """(vector, unknown) -> (vector, term, unknown), for (term, 2, 2, order y, order x) kernels."""
    x, y = rooftops.sector.along_x, rooftops.sector.along_y
    products = np.empty((len(vectors), len(terms), len(rooftops)), np.result_type(x, y))
    back_x, back_y = x.conj(), y.conj().mT
    # One vector at a time stays in the cache.
    for spectrum, product in zip(y @ rooftops.to_grid(vectors) @ x.mT, products, strict=True):
        product[:] = rooftops.from_grid(
            back_y @ np.einsum("tabnm,bnm->tanm", terms, spectrum) @ back_x
        )
    return products
