from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from eesgen.api.design import DesignRequest
from eesgen.cells.raster import Raster
from eesgen.checking.judgement import judge
from eesgen.checking.variations import deviated
from eesgen.solver.solve import solve_designs
from eesgen.solver.symmetry import shifted


def loop(outer, inner):
    lines = np.array([0, outer, inner, 1 - inner, 1 - outer, 1])
    return Raster(np.pad(np.pad(np.zeros((1, 1), np.uint8), 1, constant_values=1), 1), lines, lines)


def test_registration_is_charged_together_with_the_other_tolerances():
    """Two loops on a film. With both etched, being out of line costs more than it does as drawn."""
    brief = DesignRequest(
        stopbands="19-21GHz:15dB",
        layers=["sheet", "polyimide:50um", "sheet"],
        max_theta=0,
        permittivity_tolerance=0,
        thickness_tolerance=0,
    ).brief(None)
    front, back = loop(0.04075, 0.10325), loop(0.03775, 0.1045)
    setup = brief.setup.stating(period_m=4e-3, frequency_hz=np.linspace(19e9, 21e9, 11))
    built, built_db = (front, *shifted((back,), 50e-6 / 4e-3, 0)), []
    for first, second in product((-1, 1), repeat=2):
        etches = {"etch of sheet 1": first, "etch of sheet 2": second}
        stack = deviated(setup.stack, brief.criteria.tolerances, etches)
        s = solve_designs([built], replace(setup, stack=stack)).s[0]
        built_db.append(brief.spec.requirements[0].margin_db(s).min())
    (stated_db,) = judge((front, back), setup, brief.criteria).band_margins_db
    assert stated_db == pytest.approx(min(built_db), abs=0.05)
