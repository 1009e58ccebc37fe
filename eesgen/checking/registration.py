"""What it costs when the sheets of a stack are out of register."""

from collections.abc import Sequence

import numpy as np

from eesgen.cells.raster import Design
from eesgen.checking.sweeps import Sweep, band_points_hz, set_sweep, sweep_of, symmetry_name
from eesgen.records.setup import Setup
from eesgen.records.verdict import Criteria
from eesgen.solver.symmetry import shifted


def registration_costs_db(
    designs: Sequence[Design], setup: Setup, criteria: Criteria
) -> list[list[float]]:
    """For each design and requirement: the margin lost when every other sheet is off.

    It is off by the tolerance along x, and then along y, either way, and lit at the least angle.
    Both sides of the comparison are meshed as drawings, so that the mesh's error cancels.
    """
    requirements = criteria.requirements
    setup = setup.at(criteria.first_incidence)
    setup = setup.stating(frequency_hz=band_points_hz(requirements), accuracy="standard")

    def sweep(design: Design, x: float, y: float) -> Sweep:
        sheets = [sheet.merged() for sheet in design]
        sheets[1::2] = shifted(tuple(sheets[1::2]), x, y)
        return sweep_of(tuple(sheets), setup, requirements)

    def margins_db(x: float, y: float) -> list[list[float]]:
        sweeps = [sweep(design, x, y) for design in designs]
        together = set_sweep(sweeps)
        return [
            [(together if each.is_of_set else own).least(each).margin_db for each in requirements]
            for own in sweeps
        ]

    x, y = criteria.tolerances.registration_m / np.array(setup.lattice_m)
    # A wave that leans, or one polarisation alone, tells the two axes apart.
    symmetry = "none" if criteria.min_theta_deg else symmetry_name(designs, setup)
    is_new = {
        (x, 0): True,
        (-x, 0): symmetry in ("mirror y", "none"),
        (0, y): symmetry != "square" or any(each.polarisation for each in requirements),
        (0, -y): symmetry in ("mirror x", "none"),
    }
    off_db = np.min([margins_db(*offset) for offset in is_new if is_new[offset]], axis=0)
    return list(np.maximum(margins_db(0, 0) - off_db, 0).tolist())
