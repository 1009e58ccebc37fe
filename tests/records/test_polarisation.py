import numpy as np
import pytest

import eesgen
from eesgen.errors import BadInput
from eesgen.records.polarisation import axial_ratio_db, circular, co_polar, outgoing, phase_deg

MIRROR = -np.eye(2, dtype=complex)
AIR = np.array([[0, 1], [1, 0]], complex)


def plate(delay_te_deg, gain_te=1.0):
    """It reflects nothing, and delays TE against TM."""
    s = np.zeros((4, 4), complex)
    s[:2, :2], s[2:, 2:] = AIR * gain_te * np.exp(-1j * np.radians(delay_te_deg)), AIR
    return s


def turning_about_z(wave):
    """Of the field in time, where z = x × y points at a viewer in front. TM is x, and TE y."""
    now, later = (np.real(wave[::-1] * np.exp(1j * phase)) for phase in (0, 0.1))
    return np.sign(now[0] * later[1] - now[1] * later[0])


def test_a_right_hand_wave_turns_about_its_way_as_a_right_hand_does():
    # It travels along -z.
    assert turning_about_z(outgoing(AIR, "RHCP")) == -1
    assert turning_about_z(outgoing(AIR, "LHCP")) == 1


def test_air_keeps_the_sense_and_a_mirror_reverses_it():
    assert np.allclose(circular(AIR), np.kron(np.eye(2), AIR))
    assert np.allclose(circular(MIRROR), np.kron(AIR, MIRROR))
    assert co_polar(MIRROR, "RHCP", reflected=True) == pytest.approx(0)


def test_a_half_wave_mirror_keeps_the_sense():
    s = np.diag([1, 0, -1, 0]).astype(complex)
    assert abs(co_polar(s, "LHCP", reflected=True)) == pytest.approx(1)
    assert abs(circular(s)[0, 0]) == pytest.approx(1)


def test_a_quarter_wave_plate_makes_a_circle_that_turns_towards_the_delayed_axis():
    wave = outgoing(plate(90), 45)
    assert turning_about_z(wave) == 1
    assert abs(np.vdot(outgoing(AIR, "LHCP"), wave)) == pytest.approx(1)
    assert axial_ratio_db(plate(90)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("delay", "gain"), [(60, 1), (90, 0.5), (-130, 0.8)])
def test_the_axial_ratio_is_that_of_the_ellipse_which_the_field_draws(delay, gain):
    wave = outgoing(plate(delay, gain), 45)
    radii = np.linalg.norm(np.real(np.outer(np.exp(1j * np.linspace(0, 7, 20_000)), wave)), axis=1)
    expected = 20 * np.log10(radii.max() / radii.min())
    assert axial_ratio_db(plate(delay, gain)) == pytest.approx(expected, abs=1e-4)


def test_a_linear_wave_and_no_wave():
    assert axial_ratio_db(AIR, "TE") == np.inf
    assert np.isnan(axial_ratio_db(MIRROR))


def test_circular_ports_keep_power_and_reciprocity():
    random = np.random.default_rng(1).normal(size=(4, 4))
    values, vectors = np.linalg.eigh(random + random.T)
    s = circular(vectors * np.exp(1j * values) @ vectors.T)
    assert np.allclose(s.conj().T @ s, np.eye(4)) and np.allclose(s, s.T)


def test_a_delay_is_a_negative_phase_and_needs_only_its_own_entry():
    s = np.full((4, 4), np.nan, complex)
    s[1, 0] = plate(70)[1, 0]
    assert phase_deg(s, "te") == pytest.approx(-70)
    with pytest.raises(BadInput, match="TE, TM, RHCP, LHCP"):
        phase_deg(s, "circular")


def test_a_batch_of_solid_metal_reflects_each_hand_as_the_other():
    solid = eesgen.simulate(np.ones((3, 3), int), period="4mm", freq="10GHz", workers=1)
    assert abs(solid.s_circular[0, 0, :, 0]) == pytest.approx([0, 0, 1, 0], abs=1e-5)
