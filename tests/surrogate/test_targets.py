"""The forward model against the solver, and targets against the margins that they stand for."""

import numpy as np
import pytest

from eesgen.cells.space import CellSpace
from eesgen.records.requirement import Requirement
from eesgen.records.stack import Stack
from eesgen.sampling.manufacture import without_contacts
from eesgen.solver.solve import solve
from eesgen.surrogate.forward import cell_weights
from eesgen.surrogate.host import Host, gammas_in
from eesgen.surrogate.targets import Target, grid_hz, misfits

HOSTS = {
    "thin": Host(Stack.parse(["sheet", "RO3003:0.25mm"]), 0.008),
    "covered": Host(Stack.parse(["FR4:0.5mm", "sheet", "6.5,0.01:2mm"]), 0.01),
    "absorber": Host(Stack.parse(["sheet:10ohm", "RO4003C:1.5mm", "ground"]), 0.009),
}


def estimated(codes, space, host, frequency_hz):
    return gammas_in(cell_weights(codes, space), host.terms(frequency_hz))


@pytest.mark.parametrize("name", HOSTS)
def test_the_forward_model_gives_each_axis_its_response_in_any_host(name):
    host, space, random = HOSTS[name], CellSpace.odd(9, "mirrors"), np.random.default_rng(0)
    codes, frequency_hz = without_contacts(random, space.random(random, 12), space), grid_hz(host)
    frequency_hz = frequency_hz[20:190:6]
    s = solve(space.geometry(codes), host.stack, host.period_m, frequency_hz).s
    along_x, along_y = (host.circuit.gammas(s[:, :, p, p], 0, frequency_hz).T for p in (2, 0))
    found = estimated(codes, space, host, frequency_hz)
    assert abs(found[:, 0] - along_x).mean() < 0.07 > abs(found[:, 1] - along_y).mean()
    assert abs(found[:, 0] - along_y).mean() > 0.3


def test_an_empty_cell_is_transparent_and_a_solid_one_a_short():
    space, host = CellSpace.odd(7), HOSTS["thin"]
    found = estimated(space.of_numbers([0, space.count - 1]), space, host, grid_hz(host)[::20])
    assert abs(found[:, 0] - [[1], [-1]]).max() < 0.01


@pytest.mark.parametrize(
    ("name", "kind", "limit_db"),
    [
        ("thin", "stop", 12),
        ("covered", "pass", 2),
        ("covered", "reflect", 1),
        ("thin", "match", 10),
        ("thin", "absorb", 2),
        ("absorber", "absorb", 8),
    ],
)
def test_a_misfit_is_under_one_just_where_the_limit_is_met(name, kind, limit_db):
    host, limit = HOSTS[name], Requirement(kind, 9e9, 11e9, limit_db)
    target, random = Target.of_limits(host, [limit], axes=1), np.random.default_rng(0)
    shape = (len(target.points), 2000)
    gammas = np.sqrt(random.random(shape)) * np.exp(2j * np.pi * random.random(shape))
    margins_db = limit.margin_db(host.circuit.waves(gammas, grid_hz(host)[target.points]))
    found = misfits(target.forms[0, target.points], gammas.T).T
    clear = abs(margins_db) > 0.01
    assert np.array_equal((found <= 1)[clear], (margins_db >= 0)[clear])
    assert 0.01 < (found <= 1).mean() < 0.9
    assert -1e-4 < found.min() < 0.1


def test_a_polarisation_limits_only_the_axis_of_its_field():
    limits = [Requirement("stop", 9e9, 9e9, 10, "TE"), Requirement("pass", 15e9, 15e9, 1, "TM")]
    host = HOSTS["thin"]
    along_x, along_y = Target.of_limits(host, limits, axes=2).forms.any(axis=2)
    assert grid_hz(host)[along_x] == pytest.approx([15e9], rel=0.01)
    assert grid_hz(host)[along_y] == pytest.approx([9e9], rel=0.01)
