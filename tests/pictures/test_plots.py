from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.quiver import Quiver

import eesgen
from eesgen import Batch, Curves, Incidence, Layer, Metal, Requirement, Setup, Sheet, Stack
from eesgen.batches.curves import Origin, Resonances, Verdict
from eesgen.batches.parts import Computed, Labels, Setups
from eesgen.cells.raster import Raster
from eesgen.pictures import layout
from eesgen.pictures.plots import verdict_picture
from eesgen.records.physics import Structure
from eesgen.records.process import PROCESSES, Manufacture
from eesgen.records.verdict import Criteria, Margins, Outcome, WorstCase

SWEEP_HZ = np.linspace(1e9, 50e9, 50)
STACK = Stack([Layer.parse("RO4003C:0.203mm")]).with_sheet(Sheet(Metal.parse("copper:18um")))
SPEC = Requirement("stop", 27e9, 29e9, 15), Requirement("pass", 37e9, 40e9, 1)


def with_curves(batch=None, origin=Origin.SIMULATED, through=0.1, period_m=4e-3, **settings):
    """Flat curves, of which TM passes half as much as TE and has the opposite phase."""
    batch = Batch.from_codes([0x1800], 9) if batch is None else batch
    setup = Setup(**{"stack": STACK, "frequency_hz": SWEEP_HZ} | settings)
    s = np.zeros((len(batch), len(setup.incidences), len(setup.sweep_hz), 4, 4), np.complex64)
    s[..., 1, 0], s[..., 3, 2], s[..., 0, 0], s[..., 2, 2] = 1j * through, -0.5j * through, 0.5, 0.5
    return batch.with_curves(Curves(s, Setups(setup, np.full(len(batch), period_m)), origin))


def with_verdict(batch, margin_db, faults=(), process="pcb"):
    criteria = Criteria(SPEC, 10, (), Manufacture(), PROCESSES["pcb"].tolerances, process)
    cases = [WorstCase(hz, 10, 0, "TE", {}) for hz in (28e9, 37e9)]
    margins = Margins([2.0, margin_db], margin_db, worst_cases=cases, faults=list(faults))
    outcome = Outcome({} if np.isnan(margin_db) else {batch.names[0]: margins})
    verdict = Verdict(np.full(len(batch), margin_db), criteria, outcome)
    return batch.with_curves(replace(batch.simulated, verdict=verdict))


@pytest.fixture
def drawn(monkeypatch):
    """The figures that were rendered."""
    figures, render = [], layout.render
    monkeypatch.setattr(layout, "render", lambda figure: figures.append(figure) or render(figure))
    return figures


def panel(figure, title):
    (found,) = (axes for axes in figure.axes if axes.get_title("left").startswith(title))
    return found


def curves_in(axes):
    return [line for line in axes.lines if not line.get_label().startswith("_")]


def first_values(axes):
    return {line.get_label(): line.get_ydata()[0] for line in curves_in(axes)}


def words_of(figure):
    return " ".join(text.get_text() for text in [*figure.texts, *figure.legends[0].texts])


def test_a_result_is_laid_over_the_design_whose_code_it_bears(drawn):
    Path("9_0x1800 $x^$.s2p").write_text("# GHz S DB R 50\n10 -3 0 -7 0 -9 0 -4 0\n")
    batch = with_curves(Batch.from_codes(np.arange(6000, 6300), 9))
    shown = eesgen.show(batch, compare="9_0x1800 $x^$.s2p")
    assert shown.rows == [0x1800 - 6000]
    assert "50 ohm" in shown.remarks[0]
    assert first_values(panel(drawn[0], "magnitude")) == pytest.approx(
        {
            "transmission TE": -20,
            "transmission TM": -26.0206,
            "reflection TE": -6.0206,
            "reflection TM": -6.0206,
            "transmission TE 9_0x1800 $x^$.s2p": -7,
            "reflection TE 9_0x1800 $x^$.s2p": -3,
        },
        abs=1e-4,
    )


def test_a_table_of_magnitudes_is_drawn_against_the_spec_and_has_no_phase(drawn):
    Path("bench.csv").write_text("Freq [GHz],S21 [dB]\n27,-17\n28,-18\n29,-19\n")
    eesgen.show(with_verdict(with_curves(), 0.5), compare="bench.csv")
    for title in ("magnitude", "stop"):
        levels = first_values(panel(drawn[0], title))
        assert levels["transmission TE bench.csv"] == pytest.approx(-17)
        assert sum("bench" in label for label in levels) == 1
    assert not any("bench" in label for label in first_values(panel(drawn[0], "phase")))


def test_a_result_for_another_angle_is_drawn_with_a_remark(drawn):
    Path("run_theta30_phi0.s2p").write_text("# GHz S DB R 435\n10 -3 0 -7 0 -9 0 -4 0\n")
    shown = eesgen.show(with_curves(), compare="run_theta30_phi0.s2p")
    assert "states theta 30 deg, phi 0 deg, not normal incidence" in shown.remarks[-1]
    assert "transmission, θ 30°, φ 0°" in words_of(drawn[0])


def test_a_label_is_drawn_as_it_was_written(drawn):
    eesgen.show(replace(with_curves(), asked_labels=Labels.from_texts([r"$\bad$"])))
    assert r"$\bad$ (unverified)" in words_of(drawn[0])


def test_a_plot_names_its_setup_and_marks_the_grating_lobe(drawn):
    eesgen.show(with_curves(period_m=5e-3, incidences=Incidence(30)))
    for words in ("RO4003C:0.203mm", "copper:18um", "θ 30°, φ 0°", "5mm", "lobes from 40 GHz"):
        assert words in words_of(drawn[0])
    onset = panel(drawn[0], "magnitude").lines[-1].get_xdata()
    assert onset == pytest.approx([299.792458 / 5 / 1.5] * 2)


def test_each_polarisation_has_its_own_phase(drawn):
    eesgen.show(with_curves())
    phases = first_values(panel(drawn[0], "phase"))
    assert (phases["transmission TE"], phases["transmission TM"]) == pytest.approx((90, -90))


def test_no_line_crosses_the_gap_between_bands_stored_in_any_order(drawn):
    sweep_hz = np.random.default_rng(0).permutation([*range(2, 7), *range(27, 30), 60]) * 1e9
    eesgen.show(with_curves(frequency_hz=sweep_hz))
    line = curves_in(panel(drawn[0], "magnitude"))[0]
    np.testing.assert_equal(line.get_xdata(), [2, 3, 4, 5, 6, np.nan, 27, 28, 29, np.nan, 60])
    assert line.get_markevery()[-1]


def test_a_resonance_between_the_points_is_on_the_curve(drawn):
    batch = with_curves()
    s = batch.curves.s[:, :, :2].copy()
    s[..., 1, 0] = 0.01
    found = Resonances(np.array([[[20.4e9, np.nan]]]), s)
    eesgen.show(batch.with_curves(replace(batch.curves, resonances=found)))
    x, y = curves_in(panel(drawn[0], "magnitude"))[0].get_data()
    assert np.isfinite(y).all()
    assert (x[y.argmin()], y.min()) == pytest.approx((20.4, -40))
    assert "resonance between the points" in words_of(drawn[0])


def test_a_design_with_no_values_is_still_drawn(drawn):
    batch = with_curves(incidences=[Incidence(theta) for theta in range(0, 50, 10)])
    batch.curves.s[:] = np.nan
    eesgen.show(batch)
    assert panel(drawn[0], "magnitude").texts[0].get_text() == "no curves"


def test_a_sweep_of_angles_is_mapped_and_can_be_picked_from(drawn):
    angles = [Incidence(theta, phi) for theta in (40, 0, 20) for phi in (0, 20, 45)]
    batch = with_curves(incidences=angles)
    for index, incidence in enumerate(angles):
        batch.curves.s[0, index, :, 3, 2] = 10 ** (-(1 + incidence.theta_deg) / 20)
    assert "Drew 6 of 9 angles" in eesgen.show(batch).remarks[0]
    strips = panel(drawn[0], "TM transmission, φ 45°").collections
    assert [strip.get_array()[0, 0] for strip in strips] == pytest.approx([-1, -21, -41], abs=1e-4)
    assert not eesgen.show(batch, theta=20, phi="45").remarks
    assert first_values(panel(drawn[1], "magnitude"))["transmission TM"] == pytest.approx(-21)


def test_each_limit_can_be_read_at_every_checked_angle(drawn):
    angles = Incidence(), Incidence(10), Incidence(10, 45)
    verdict_picture(with_verdict(with_curves(through=0.95, incidences=angles), -0.25))
    stop, passing = panel(drawn[0], "stop"), panel(drawn[0], "pass")
    # At each angle: TE, TM and, as these curves have a cross-polar part, the worst mix.
    assert len(curves_in(passing)) == 9
    assert stop.patches[0].get_facecolor() != passing.patches[0].get_facecolor()
    assert stop.patches[1].get_hatch() != passing.patches[1].get_hatch()
    assert stop.patches[0].get_y() == -15 and stop.patches[0].get_height() > 0
    assert passing.patches[0].get_y() == -1 and passing.patches[0].get_height() < 0
    assert passing.get_ylim()[0] > -8
    crosses = [
        line.get_xydata()
        for axes in (stop, passing)
        for line in axes.lines
        if line.get_marker() == "X"
    ]
    np.testing.assert_allclose(crosses, [[[28, -17]], [[37, -1.25]]])


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        ((0.5,), "met, margin +0.50 dB"),
        ((-0.25,), "MISSED, margin -0.25 dB"),
        ((0.5, ["Its gap is too narrow."]), "MISSED (breaks a rule), margin +0.50 dB"),
        ((0.5, [], None), "met, nominal margin +0.50 dB"),
        ((np.nan,), "not checked"),
    ],
)
def test_a_caption_gives_the_verdict(run, verdict, words):
    with_verdict(with_curves(), *verdict).save("checked.h5")
    assert f"\n{words}\n" in run("show checked.h5 --no-curves").out


def test_attached_curves_lie_over_simulated_ones_of_the_same_surface(drawn):
    batch = with_curves(with_curves(), Origin.ATTACHED, 0.01, frequency_hz=SWEEP_HZ[::2])
    assert not eesgen.show(batch).remarks
    levels = first_values(panel(drawn[0], "magnitude"))
    assert (levels["transmission TE"], levels["transmission TE attached"]) == pytest.approx(
        (-20, -40)
    )
    for origin, level in (("attached", -40), ("simulated", -20)):
        eesgen.show(batch, origin=origin)
        levels = first_values(panel(drawn[-1], "magnitude"))
        assert len(levels) == 4 and levels["transmission TE"] == pytest.approx(level)
        assert f"{origin.capitalize()} curves" in words_of(drawn[-1])


def test_attached_curves_of_another_surface_get_neither_overlay_nor_verdict(drawn):
    batch = with_curves(with_verdict(with_curves(), 0.5), Origin.ATTACHED, 0.01, 5e-3)
    assert "period 4mm against period 5mm" in eesgen.show(batch).remarks[0]
    assert len(curves_in(panel(drawn[0], "magnitude"))) == 4
    assert "Attached curves" in words_of(drawn[0]) and "met," not in words_of(drawn[0])


def test_the_current_runs_along_a_strip_that_lies_along_the_field(drawn):
    cell = np.zeros((5, 5), np.uint8)
    cell[1] = 1
    eesgen.show(with_curves(Batch.from_patterns(cell)), curves=False, currents=10e9)
    across, along = panel(drawn[0], "TE (E along y), 10 GHz"), panel(drawn[0], "TM (E along x)")
    strength = along.images[0].get_array()
    assert np.array_equal(~strength.mask[:: len(strength) // 5, 0], cell[:, 0])
    assert strength.mean() > 5 * across.images[0].get_array().mean()
    (arrows,) = (each for each in along.collections if isinstance(each, Quiver))
    assert abs(arrows.U).min() > 0.99


def test_a_notebook_reads_only_the_first_designs_and_keeps_labels_as_text():
    count, asked = 10**8, []

    def column(row):
        def read(rows):
            asked.append(len(range(count)[rows]))
            return np.array([row] * asked[-1], np.uint8)

        return Computed((count, *np.shape(row)), read)

    cells = eesgen.batches.parts.Cells(column(np.eye(3)), column(0))
    html = Batch(cells, labels=Labels(column(0), ('"><script>',)))._repr_html_()
    assert "100,000,000 3×3 designs" in html and "data:image/png" in html
    assert "<script>" not in html and "&quot;&gt;&lt;script&gt;" in html
    assert max(asked) <= 16


def test_a_notebook_shows_curves_and_an_empty_batch(drawn):
    assert "data:image/png" in with_curves()._repr_html_()
    assert curves_in(panel(drawn[0], "magnitude"))
    assert "Batch of 0" in with_curves()[:0]._repr_html_()
    assert eesgen.show(with_curves())._repr_png_().startswith(b"\x89PNG")


def test_a_stack_shows_each_sheet_in_the_proportions_of_its_lattice(drawn, run):
    strip = Raster(np.array([[1], [0]], np.uint8))
    line = Raster(np.array([[0, 1, 0]], np.uint8), np.array([0, 0.1, 0.2, 1]), np.array([0.0, 1]))
    layers = ["sheet", "air:6mm", "sheet"]
    cells = Batch.from_sheets([(strip, line)], corners="open")
    batch = cells.with_physics(Structure(period="4x8mm", layers=layers))
    metal = np.asarray(eesgen.show(batch).image)[12:412, 12:415] == 1
    assert metal[:200, :200].all() and not metal[200:, :200].any()
    assert np.flatnonzero(metal[0, 203:]).tolist() == list(range(20, 40))
    eesgen.show(batch, currents="5GHz")
    strength = {
        (field, sheet): panel(drawn[0], f"{field}, 5 GHz, sheet {sheet}").images[0].get_array()
        for field in ("TE (E along y)", "TM (E along x)")
        for sheet in (1, 2)
    }
    along_x, along_y = strength["TM (E along x)", 1], strength["TE (E along y)", 2]
    assert along_x.shape[0] == 2 * along_x.shape[1]
    assert along_x.mean() > 3 * strength["TE (E along y)", 1].mean()
    assert along_y.mean() > 3 * strength["TM (E along x)", 2].mean()
    Batch.from_patterns(np.array([[[[1, 1, 0]], [[0, 0, 1]]]])).save("stack.h5")
    assert "####.  | . . ##" in run("show stack.h5").out


def test_a_rectangular_lattice_has_the_lobe_of_its_longer_side(drawn):
    batch = with_curves()
    setups = replace(batch.setups, periods_y_m=np.array([10e-3]))
    eesgen.show(batch.with_curves(replace(batch.curves, setups=setups)))
    assert "4mm x 10mm" in words_of(drawn[0]) and "lobes from 30 GHz" in words_of(drawn[0])


def test_a_quarter_wave_plate_makes_a_circular_wave_of_a_slanted_one(drawn):
    batch = with_curves(through=1)
    batch.curves.s[..., 3, 2] = 10 ** (-2 / 20)
    eesgen.show(batch, circular=True)
    assert first_values(panel(drawn[0], "axial ratio, lit by linear")) == {
        "transmission": pytest.approx(2, abs=1e-4)
    }
    assert first_values(panel(drawn[0], "axial ratio, lit by RHCP"))["transmission"] > 40
    levels = first_values(panel(drawn[0], "circular"))
    half_db = 10 * np.log10((1 + 10**-0.2) / 4)
    for name in ("RHCP", "LHCP", "RHCP to LHCP", "LHCP to RHCP"):
        assert levels[f"transmission {name}"] == pytest.approx(half_db, abs=1e-4)
    # A mirror turns the sense.
    assert levels["reflection RHCP to LHCP"] == pytest.approx(-6.0206)
    assert levels.get("reflection RHCP", -200) < -100


def test_a_phase_that_wraps_leaves_by_one_edge_and_returns_by_the_other(drawn):
    batch = with_curves(frequency_hz=(1e9, 2e9))
    batch.curves.s[0, 0, :, 1, 0] = np.exp(1j * np.radians([-150, 160]))
    eesgen.show(batch)
    points = curves_in(panel(drawn[0], "phase"))[0].get_xydata()
    expected = [[1, -150], [2, -200], [np.nan, np.nan], [1, 210], [2, 160]]
    np.testing.assert_allclose(points, expected, atol=1e-3)


def test_a_sweep_of_angles_at_one_frequency_is_a_curve_against_the_angle(drawn):
    eesgen.show(with_curves(frequency_hz=28e9, incidences=[Incidence(10 * n) for n in range(5)]))
    te, tm = panel(drawn[0], "transmission, φ 0°").lines
    assert te.get_xdata().tolist() == [0, 10, 20, 30, 40]
    np.testing.assert_allclose(
        [te.get_ydata(), tm.get_ydata()], [[-20] * 5, [-26.02] * 5], atol=0.01
    )
