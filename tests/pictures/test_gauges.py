"""What is drawn for a requirement must agree with its margin."""

import numpy as np
import pytest

from eesgen import Incidence, Requirement, View
from eesgen.pictures.gauges import gauges_of
from eesgen.pictures.traces import make_trace
from eesgen.records.spec import QUANTITIES

NOISE = np.random.default_rng(0).normal(size=(4, 9, 4, 4, 2)).view(complex)[..., 0]
S = np.kron(np.eye(2), [[0.3, 0.7], [0.7, 0.3]]) + 0.1 * NOISE


@pytest.mark.parametrize("polarisation", [None, "TM"])
@pytest.mark.parametrize("kind", QUANTITIES)
def test_the_worst_line_lies_at_the_margin_from_the_limit(kind, polarisation):
    asked = Requirement.from_text(kind, QUANTITIES[kind].example.split()[0])
    asked, view = asked.replace(polarisation=polarisation), View(False, 30)
    s = S if asked.is_of_set else S[0]
    name, margins_db = min(asked.parts(s, view), key=lambda part: part[1].min())
    readings = {gauge: gauge.value_at(margins_db.min(), name) for gauge in gauges_of(asked)}
    ((gauge, worst),) = (each for each in readings.items() if each[1] is not None)
    lines = np.array([values for _, values in gauge.lines(s, view)])
    least, most = gauge.allowed
    assert lines.flat[np.minimum(lines - least, most - lines).argmin()] == pytest.approx(worst)


@pytest.mark.parametrize(
    ("kind", "limits", "drawn"),
    [("phase", "0+-90deg", ["TE"]), ("pass", "1dB", ["TE"]), ("convert", "1dB", [])],
)
def test_a_measurement_of_te_alone_draws_only_what_it_tells(kind, limits, drawn):
    s = np.full_like(S[0], np.nan)
    s[:, :2, 0] = S[0, :, :2, 0]
    trace = make_trace(np.linspace(9e9, 11e9, 9), s, Incidence(), source="measured")
    (gauge,) = gauges_of(Requirement.from_text(kind, f"9-11GHz:{limits}"))
    assert [name for name, _ in gauge.lines_of(trace, reflected=False)] == drawn
