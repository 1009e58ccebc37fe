"""Each margin against a plain search over polarisations, or against a textbook surface."""

import numpy as np
import pytest

from eesgen.errors import BadInput
from eesgen.records.polarisation import axial_ratio_db, circular
from eesgen.records.spec import QUANTITIES, Requirement, View

RANDOM = np.random.default_rng(0)
THROUGH, BACK_AGAIN = View(), View(reflected=True)


def asked(kind, limits):
    return Requirement.from_text(kind, f"10GHz:{limits}")


def example(kind):
    return Requirement.from_text(kind, QUANTITIES[kind].example.split()[0])


def surface(jones, reflected=False):
    jones = np.asarray(jones, complex)
    s = np.zeros((*jones.shape[:-2], 4, 4), complex)
    s[..., (not reflected) :: 2, ::2] = jones
    return s


def noise(*shape):
    return RANDOM.normal(size=(*shape, 2)).view(complex)[..., 0]


def jones_matrices():
    """From nearly isotropic to wild, with diagonal ones, whose ellipse is a line."""
    found = 0.7 * np.eye(2) + noise(120, 2, 2) * np.geomspace(1e-3, 0.5, 120)[:, None, None]
    found[::3] *= np.eye(2)
    return found * np.exp(1j * RANDOM.uniform(-1, 1, (120, 1, 1)))


def every_polarisation():
    mix, lag = np.meshgrid(np.linspace(0, np.pi / 2, 151), np.linspace(0, 2 * np.pi, 120))
    return np.array([np.cos(mix), np.sin(mix) * np.exp(1j * lag)]).reshape(2, -1)


def co_polar(jones):
    states = every_polarisation()
    return (states.conj() * (jones @ states)).sum(axis=1)


@pytest.mark.parametrize(
    ("kind", "rows"), [("stop", [1, 3, 5]), ("match", [0, 2, 4]), ("absorb", range(6))]
)
def test_all_power_counts_the_worst_polarisation_and_the_lobes(kind, rows):
    s = noise(50, 6, 4) / 5
    largest = np.linalg.svd(s[:, rows, ::2], compute_uv=False)[:, 0]
    assert asked(kind, "6dB").margin_db(s) == pytest.approx(-20 * np.log10(largest) - 6)


@pytest.mark.parametrize("kind", ["pass", "reflect"])
@pytest.mark.parametrize("precision", [np.complex64, complex])
def test_a_loss_is_that_of_the_worst_polarisation(kind, precision):
    jones = jones_matrices()
    margins_db = asked(kind, "1dB").margin_db(surface(jones, kind == "reflect").astype(precision))
    least, searched = 10 ** ((margins_db - 1) / 20), abs(co_polar(jones)).min(axis=1)
    assert (least <= searched + 1e-6).all()
    assert least == pytest.approx(searched, abs=0.015)
    assert least[searched > 0.2] == pytest.approx(searched[searched > 0.2], abs=5e-4)


@pytest.mark.parametrize("precision", [np.complex64, complex])
def test_a_phase_is_that_of_the_worst_polarisation(precision):
    jones = jones_matrices()
    searched = abs(np.angle(co_polar(jones) * np.exp(-0.5j), deg=True)).max(axis=1)
    phase = Requirement("phase", 1, 1, phase_deg=np.degrees(0.5), within_deg=30)
    found = 30 - 10 * phase.margin_db(surface(jones).astype(precision), THROUGH)
    assert found == pytest.approx(searched, abs=1.5)
    assert found[searched < 90] == pytest.approx(searched[searched < 90], abs=0.1)


@pytest.mark.parametrize(
    "requirement", [asked("pass", "1dB"), asked("phase", "20+-60deg")], ids=str
)
def test_the_short_way_for_a_mirror_plane_agrees(requirement):
    s = surface(jones_matrices())
    among_others = requirement.margins_db(s, THROUGH)[::3]
    assert requirement.margins_db(s[::3], THROUGH) == pytest.approx(among_others, abs=1e-3)


def test_a_wire_grid_at_45_degrees_stops_neither_te_nor_tm_as_well_as_it_seems():
    grid = surface(np.full((2, 2), 0.5))
    assert asked("stop", "3dB:TE").margin_db(grid) > 0 > asked("stop", "3dB").margin_db(grid)
    assert asked("stop", "3dB").margin_db(grid) == pytest.approx(-3)


@pytest.mark.parametrize(("hand", "port"), [("RHCP", 0), ("LHCP", 2)])
def test_a_hand_is_that_of_the_circular_ports(hand, port):
    s = noise(20, 4, 4) / 4
    power = abs(circular(s)[:, :, port]) ** 2
    for kind, share in [("reflect", power[:, port]), ("pass", power[:, port + 1])]:
        assert asked(kind, f"1dB:{hand}").margin_db(s) == pytest.approx(10 * np.log10(share) + 1)
    passed = power[:, 1::2].sum(axis=1)
    assert asked("stop", f"1dB:{hand}").margin_db(s) == pytest.approx(-10 * np.log10(passed) - 1)


def test_a_metal_plate_reflects_every_polarisation_but_keeps_no_hand():
    for plate in (surface(-np.eye(2), True), np.array([[-1 + 0j], [0]])):
        assert asked("reflect", "1dB").margin_db(plate) == pytest.approx(1, abs=1e-4)
        assert asked("reflect", "1dB:RHCP").margin_db(plate) < -100
        assert asked("phase", "-170+-30deg").margin_db(plate, BACK_AGAIN) == pytest.approx(2)


@pytest.mark.parametrize("phi", [0, 30, 45, 90, 200])
@pytest.mark.parametrize("reflected", [False, True])
def test_wave_plates_along_the_axes_convert_in_any_plane(phi, reflected):
    cosine, sine = np.cos(np.radians(phi)), np.sin(np.radians(phi))
    ports = np.array([[-sine, cosine], [cosine, sine]])
    view = View(reflected, phi)

    def plate(lag_deg):
        along_axes = 0.9 * np.diag([1, np.exp(-1j * np.radians(lag_deg))])
        return surface(ports @ along_axes @ ports.T, reflected)

    loss_db = -20 * np.log10(0.9)
    assert asked("convert", "1dB").margin_db(plate(180), view) == pytest.approx(1 - loss_db)
    assert asked("convert", "1dB").margin_db(plate(90), view) == pytest.approx(
        -2.01 - loss_db, 1e-3
    )
    ratio_db = axial_ratio_db(plate(70), 45 - phi, reflected)
    expected = [3 - ratio_db] * 2 + [2 - loss_db] * 2
    assert asked("circular", "3dB:2dB").margins_db(plate(70), view) == pytest.approx(expected, 1e-4)
    # y lags x, so the field turns from x to y: anticlockwise from the front, which is left-handed
    # on its way to the back.
    hands = [
        asked("circular", f"3dB:{hand}").margin_db(plate(90), view) for hand in ("RHCP", "LHCP")
    ]
    assert [each > 0 for each in hands] == [reflected, not reflected]


def test_the_axial_ratio_leads_all_the_way_from_the_wrong_hand():
    lags = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 181))
    s = surface([np.diag([lag, 1]) for lag in lags])
    steps_db = np.diff(asked("circular", "3dB:RHCP").margins_db(s, THROUGH)[:, 0])
    assert ((steps_db > 0) & (steps_db < 1)).all()


@pytest.mark.parametrize("ports", [2, 4])
def test_states_share_a_phase_that_is_free_at_each_frequency(ports):
    errors = np.array([[0, 0, 0], [10, 0, 0], [0, -40, 0], [-6, 0, 0]])
    degrees = errors + [170, -20, 95] + 90 * np.arange(4)[:, None]
    s = surface(np.exp(1j * np.radians(degrees))[..., None, None] * np.eye(2))[..., :ports, :ports]
    states = asked("states", "4:15deg")
    assert states.margin_db(s, THROUGH) == pytest.approx([0.7, -0.5, 1.5])
    assert (states.margin_db(s[::-1], THROUGH) < -7).all()
    with pytest.raises(BadInput, match="takes S as"):
        states.margin_db(s[:3], THROUGH)


@pytest.mark.parametrize("kind", QUANTITIES)
@pytest.mark.parametrize("shape", [(2, 1), (2, 2), (4, 4)])
def test_margins_are_finite_and_keep_single_precision(kind, shape):
    s = noise(4, 3, 5, *shape).astype(np.complex64)
    s[:, 0], s[:, 1, :, :, 0] = 0, 1
    for polarisation in (None, "TE", "TM", "LHCP")[: 3 + (kind != "convert")]:
        requirement = example(kind).replace(polarisation=polarisation)
        margins_db = requirement.margins_db(s, View(False, 45))
        assert margins_db.shape[:-1] == s.shape[requirement.is_of_set : -2]
        assert margins_db.dtype == np.float32
        assert np.isfinite(margins_db).all()


@pytest.mark.parametrize("kind", QUANTITIES)
def test_two_ports_mean_what_four_do_where_tm_is_as_te(kind):
    two = noise(4, 5, 2, 2) / 2
    four = np.kron(np.eye(2), two)
    expected = example(kind).margin_db(four, BACK_AGAIN)
    assert example(kind).margin_db(two, BACK_AGAIN) == pytest.approx(expected, abs=1e-3)
