"""What it costs when the sheets of a stack are out of register."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eesgen.cells.raster import Design
from eesgen.checking.sweeps import band_points_hz, set_sweep, sweep_of, symmetry_name
from eesgen.checking.variations import Deviations, deviated
from eesgen.records.setup import Setup
from eesgen.records.spec import Requirement
from eesgen.records.verdict import Criteria, Margins
from eesgen.solver.symmetry import shifted


def misregistered(
    designs: Sequence[Design], setup: Setup, criteria: Criteria, found: Sequence[Margins]
) -> list[Margins]:
    """The worst margins of one design or of a set's states, less what the registration costs."""
    costs_db = np.empty((len(designs), len(criteria.requirements)))
    for number, requirement in enumerate(criteria.requirements):
        step = len(designs) if requirement.is_of_set else 1
        for first in range(0, len(designs), step):
            rows, cases = slice(first, first + step), found[first].worst_cases
            assert cases is not None
            worst = cases[number].deviations
            costs_db[rows, number] = _cost_db(designs[rows], setup, criteria, requirement, worst)
    return list(map(_charged, found, costs_db.tolist()))


def _charged(margins: Margins, costs_db: list[float]) -> Margins:
    assert margins.normal_margins_db is not None
    worst_db = np.subtract(margins.band_margins_db, costs_db).tolist()
    return margins.replace(
        band_margins_db=worst_db,
        tolerance_margin_db=min(worst_db),
        normal_margins_db=np.subtract(margins.normal_margins_db, costs_db).tolist(),
        registration_costs_db=costs_db,
    )


def _cost_db(
    designs: Sequence[Design],
    setup: Setup,
    criteria: Criteria,
    requirement: Requirement,
    worst: Deviations,
) -> float:
    """The margin lost at the least angle, in the band's `worst` corner, when every other sheet is
    off. That may move the curve towards the band's other edge, so the opposite corner counts too.

    Both sides of the comparison are meshed as drawings, so that the mesh's error cancels.
    """
    setup = setup.at(criteria.first_incidence)
    setup = setup.stating(frequency_hz=band_points_hz([requirement]), accuracy="standard")
    offsets = [(0.0, 0.0), *_offsets(designs, setup, criteria, requirement)]
    corners = [worst, {name: -share for name, share in worst.items()}] if worst else [worst]

    def margin_db(corner: Deviations, offset: tuple[float, float]) -> float:
        built = replace(setup, stack=deviated(setup.stack, criteria.tolerances, corner))
        sweeps = [sweep_of(_moved(design, *offset), built, [requirement]) for design in designs]
        return set_sweep(sweeps).least(requirement).margin_db

    margins_db = np.array([[margin_db(corner, each) for each in offsets] for corner in corners])
    aligned_db, least_db = margins_db[:, 0], margins_db.min(axis=1)
    return float(max(aligned_db[0] - least_db[0], aligned_db.min() - least_db.min()))


def _moved(design: Design, x: float, y: float) -> Design:
    sheets = [sheet.merged() for sheet in design]
    sheets[1::2] = shifted(tuple(sheets[1::2]), x, y)
    return tuple(sheets)


def _offsets(
    designs: Sequence[Design], setup: Setup, criteria: Criteria, requirement: Requirement
) -> list[tuple[float, float]]:
    """As shares of the cell: either way along x and y, but for those that a symmetry repeats."""
    x, y = criteria.tolerances.registration_m / np.array(setup.lattice_m)
    # A wave that leans, or one polarisation alone, tells the two axes apart.
    symmetry = "none" if criteria.min_theta_deg else symmetry_name(designs, setup)
    is_new = {
        (x, 0): True,
        (-x, 0): symmetry in ("mirror y", "none"),
        (0, y): symmetry != "square" or requirement.polarisation is not None,
        (0, -y): symmetry in ("mirror x", "none"),
    }
    return [offset for offset in is_new if is_new[offset]]
