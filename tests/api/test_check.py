import html
import re
import shlex
from pathlib import Path

import ezdxf
import numpy as np
import pytest

import eesgen

BOARD = "--substrate RO4003C:0.203mm --workers 1"
SPEC = "--stop 27.5-28.5GHz:20dB --pass 37-40GHz:1.5dB"
FILTER = {"stopbands": "27.5-28.5GHz:20dB", "passbands": "37-40GHz:1.5dB", "workers": 1}
FILTER |= {"substrate": "RO4003C:0.203mm"}
IDEAL = {"process": "ideal", "max_theta": 0}


def checked(designs, **options):
    try:
        return eesgen.check(designs, **options)
    except eesgen.Unmet as unmet:
        return unmet.result


def margins_of(batch, row=0):
    return batch.verdict.margins_of(batch.names[row], batch[row].setup)


def test_a_design_for_an_ideal_sheet_misses_in_copper_until_its_period_changes():
    assert eesgen.check("9:0xdd8", period="5.23mm", **FILTER, **IDEAL).column("margin_db") > 1
    with pytest.raises(eesgen.Unmet, match="1 of 1 designs missed") as caught:
        eesgen.check("9:0xdd8", period="5.23mm", **FILTER)
    assert caught.value.result.column("margin_db") < -3
    assert not list(Path().iterdir())

    near = checked("9:0x4dd3", period="4.96mm", **FILTER)
    better_m = margins_of(near).better_period_m
    assert not margins_of(near).is_met
    assert margins_of(eesgen.check(near, period=better_m, workers=1)).is_met


@pytest.mark.slow
def test_the_command_labels_explains_and_can_be_repeated_from_its_report(run, request):
    Path("two.txt").write_text("9:0x4dd3\n9:0x22ae\n")
    finished = run(f"check two.txt {SPEC} {BOARD} --period 5.02mm -o out.h5 --report page.html")
    assert finished.status == 1 and "1 of 2 designs missed" in finished.err
    assert [line.split()[-1] for line in finished.out.splitlines()[1:3]] == ["met", "MISSED"]
    assert "Process pcb: substrate RO4003C:0.203mm, copper:18um" in finished.out
    assert re.search(r"#1 misses --stop .* GHz, .* with\s+etch", finished.out, re.DOTALL)
    batch = eesgen.load("out.h5")
    assert batch.labels.texts() == ["met", "missed"]
    assert np.all(batch.column("margin_db") < batch.column("nominal_margin_db"))

    text = re.sub("</?span>", "", Path("page.html").read_text())
    words = html.unescape(re.search(r">eesgen (check two.txt [^<]*)", text)[1])
    request.getfixturevalue("blank_report")
    assert run("", *shlex.split(words), "-o", "again.h5", "--workers", 1).status == 1
    assert np.array_equal(eesgen.load("again.h5").column("margin_db"), batch.column("margin_db"))


def test_the_stored_spec_and_process_are_the_defaults():
    first = checked("9:0x4dd3", period="5.02mm", **FILTER, max_theta=0, etch_tolerance="5um")
    again = eesgen.check(first, workers=1)
    assert again.verdict.criteria == first.verdict.criteria
    assert again.column("margin_db") == first.column("margin_db")
    ideal = checked(first, process="ideal", workers=1)
    assert str(ideal.setup.stack) == "substrate RO4003C:0.203mm"
    assert ideal.column("margin_db") == ideal.column("nominal_margin_db")
    other = checked(ideal, stopbands=FILTER["stopbands"], workers=1).verdict.outcome
    assert "so --pass 37-40GHz:1.5dB is not checked" in other.advice[0]


@pytest.mark.parametrize(
    ("options", "process", "made_of"),
    [
        ({}, "pcb", "copper:18um"),
        ({"metal": "copper:35um"}, "pcb", "copper:35um"),
        ({"sheet_resistance": 2}, "print", "2 ohm/sq"),
        ({"passbands": "140GHz:3dB", "period": "0.5mm"}, "thin-film", "gold:0.5um"),
    ],
    ids=str,
)
def test_the_default_process_follows_the_sheet_and_the_band(options, process, made_of):
    given = {"passbands": "5GHz:3dB", "period": "5mm", "substrate": "FR4:0.1mm"} | options
    batch = checked("3:0x4", **given, max_theta=0, workers=1)
    assert (batch.verdict.criteria.process, str(batch.setup.stack.sheet)) == (process, made_of)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"substrate": "none"}, "loose metal, which nothing holds"),
        ({"min_feature": "2mm"}, "under the --min-feature"),
        ({"max_fill": 0.05}, "over the --max-fill"),
        ({"min_fill": 0.5}, "under the --min-fill"),
        ({"etch_tolerance": "0.9mm"}, "etch"),
    ],
    ids=str,
)
def test_a_design_that_breaks_a_rule_is_missed_whatever_its_margin(options, fault):
    given = {"passbands": "2GHz:3dB", "period": "5mm", "substrate": "FR4:0.1mm"} | options
    batch = checked("3:0x4", **given, max_theta=0, workers=1)
    assert batch.labels.texts() == ["missed"]
    assert fault in " ".join(margins_of(batch).faults)


def test_a_cell_without_square_symmetry_is_tried_in_both_planes():
    dipole = np.zeros((8, 8), np.uint8)
    dipole[1:7, 3:5] = 1
    common = {"period": "6mm", "substrate": "FR4:0.2mm", "passbands": "15-16GHz:1dB", "workers": 1}
    both = [checked(cell, **common, process="ideal", max_theta=40) for cell in (dipole, dipole.T)]
    assert both[0].column("margin_db") == pytest.approx(both[1].column("margin_db"), abs=0.01)


def test_simulating_again_drops_the_verdict_and_never_in_place(refused):
    eesgen.check("9:0xdd8", period="5.23mm", **FILTER, **IDEAL).save("met.h5")
    assert eesgen.simulate("met.h5", points=3).verdict is None
    assert "its simulated curves" in refused("simulate met.h5 -o met.h5 --force")


def test_refusals(refused):
    assert "no stored spec" in refused("check 9:0x1 --period 4mm")
    assert "--period" in refused("check 9:0x1 --stop 9GHz:9dB")
    Path("mine.html").write_text("mine")
    assert "--force" in refused("check 9:0x1 --period 4mm --stop 9GHz:9dB --report mine.html")
    assert [path.name for path in Path().iterdir()] == ["mine.html"]


PATCH = np.pad(np.ones((4, 4), int), 1)


@pytest.mark.slow
def test_a_stack_pays_for_its_registration():
    """Patches that are out of line come nearer to their neighbours, and so pass less."""
    sheets = [PATCH, PATCH]
    wall = {"layers": ["sheet", "polyimide:0.1mm", "sheet"], "period": "3mm", "max_theta": 0}
    wall |= {"passbands": "6GHz:20dB", "workers": 1}
    exact, usual, loose = (
        margins_of(checked(sheets, **wall, registration_tolerance=size))
        for size in (0, None, "150um")
    )
    assert exact.registration_costs_db is None
    assert 0 < usual.registration_costs_db[0] < loose.registration_costs_db[0]
    assert exact.band_margins_db[0] - loose.band_margins_db[0] == pytest.approx(
        loose.registration_costs_db[0]
    )
    assert {"etch of sheet 1", "etch of sheet 2"} < exact.costs_db[0].keys()


def test_a_film_absorbs_though_the_sheet_and_the_layers_are_lossless():
    screen = ["film:377ohm", "air:7.5mm", "sheet", "air:1mm", "ground"]
    batch = eesgen.check(
        np.ones((4, 4), int), layers=screen, period="5mm", absorb="10GHz:30dB", **IDEAL
    )
    assert margins_of(batch).is_met


@pytest.mark.slow
def test_a_drawing_is_judged_as_the_steps_that_settled_and_says_so():
    drawing = ezdxf.new(units=ezdxf.units.MM)
    for radius_mm in (3.2, 4):
        drawing.modelspace().add_circle((0, 0), radius_mm)
    drawing.saveas("ring.dxf")
    batch = checked("ring.dxf", period="10mm", substrate="FR4:1mm", stopbands="9GHz:5dB", **IDEAL)
    setup = batch.setup.stating(accuracy="standard")
    assert batch.names == eesgen.simulate("ring.dxf", setup=setup).names
    assert "stray from them by at most" in batch.verdict.outcome.advice[0]


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report")
def test_a_drawing_settles_once_and_a_resume_finds_that_done(monkeypatch):
    drawing = ezdxf.new(units=ezdxf.units.MM)
    drawing.modelspace().add_circle((0, 0), 4)
    drawing.saveas("disc.dxf")
    request = {"period": "10mm", "substrate": "FR4:1mm", "passbands": "2GHz:1dB", "workers": 1}
    request |= {"process": "ideal", "max_theta": 10, "output": "disc.h5"}

    def interrupt(done, *_):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        eesgen.check("disc.dxf", progress=interrupt, **request)
    monkeypatch.delattr("eesgen.simulation.pieces.solve_piece")
    batch = checked("disc.dxf", resume=True, **request)
    assert batch.curves.findings.staircases and batch.designs[0][0].contour
    assert np.isfinite(batch.curves.s[:]).all()


def patch(side, of=16):
    return np.pad(np.ones((side, side), int), (of - side) // 2)


REFLECTARRAY = {"layers": ["sheet", "RO4003C:0.813mm", "ground"], "period": "4mm", "workers": 1}


def test_a_set_is_put_in_order_of_phase_and_shares_its_margin():
    cells = np.array([patch(2), patch(8), patch(14), patch(10)])
    batch = checked(cells, **REFLECTARRAY, **IDEAL, states="28GHz:4:45deg", reflect="28GHz:1dB")
    assert [int(cell.sum()) for cell in batch.patterns] == [4, 196, 100, 64]
    assert "they were 0, 2, 3, 1" in " ".join(batch.verdict.outcome.advice)
    waves = batch.s[:, batch.frequency_hz == 28e9, 0, 0][:, 0] * (-1j) ** np.arange(4)
    error_deg = np.ptp(np.angle(waves / waves[0], deg=True)) / 2
    found = np.array([margins_of(batch, row).band_margins_db for row in range(4)])
    assert found[:, 0] == pytest.approx((45 - error_deg) / 10, abs=0.1)
    assert np.ptp(found[:, 0]) == 0 < np.ptp(found[:, 1])


def test_a_set_has_its_number_of_designs_on_one_period():
    with pytest.raises(eesgen.BadInput, match="--select"):
        eesgen.check([patch(2)], **REFLECTARRAY, states="28GHz:2:20deg")


def test_a_design_is_not_given_the_verdicts_of_two_sets():
    cells = np.array([patch(2), patch(14), patch(2), patch(4)])
    with pytest.raises(eesgen.BadInput, match="#0 and #2 are one design in two sets"):
        eesgen.check(cells, **REFLECTARRAY, states="28GHz:2:45deg")


def test_power_in_grating_lobes_is_not_absorbed():
    """The patches scatter most of the wave away from the specular direction."""
    given = {"layers": ["sheet", "3,0.001:1mm", "ground"], "period": "10mm", "workers": 1} | IDEAL
    batch = checked(patch(10), **given, absorb="38GHz:1dB")
    assert abs(batch.s[0, batch.frequency_hz == 38e9, 0, 0]) < 0.85
    assert batch.column("margin_db") == pytest.approx(-1, abs=0.1)
    assert not margins_of(batch).faults


STRIPS = np.tile([1, 1, 0, 0], (4, 1))


def test_te_and_tm_name_the_field_of_a_wire_grid_throughout_the_cone():
    given = {"period": "1mm", "substrate": "polyimide:25um", "process": "ideal", "workers": 1}
    polariser = eesgen.check(STRIPS, **given, stopbands="10GHz:20dB:TE", passbands="10GHz:1dB:TM")
    assert margins_of(polariser).is_met
    both = margins_of(checked(STRIPS, **given, stopbands="10GHz:20dB"))
    assert both.band_margins_db[0] == pytest.approx(-20, abs=0.1)


def test_a_brewster_window_is_judged_only_at_its_angles():
    given = {"period": "3mm", "substrate": "3:4mm", "process": "ideal", "match": "10GHz:20dB:TM"}
    bare = np.zeros((4, 4), int)
    tilted = eesgen.check(bare, **given, theta="58-62", workers=1)
    assert {each.theta_deg for each in tilted.setup.incidences} == {58, 62}
    assert eesgen.check(tilted, workers=1).verdict.criteria == tilted.verdict.criteria
    assert not margins_of(checked(tilted, max_theta=62, workers=1)).is_met


def test_strips_a_quarter_wave_over_a_ground_convert_in_every_plane():
    given = {"layers": ["sheet", "air:7.5mm", "ground"], "period": "1mm", "process": "ideal"}
    batch = eesgen.check(STRIPS, **given, convert="10GHz:0.1dB", workers=1)
    assert [each.phi_deg for each in batch.setup.incidences] == [0, 0, 45, 90]
    assert not margins_of(checked(STRIPS, **given, convert="15GHz:0.1dB", workers=1)).is_met
    assert margins_of(checked(STRIPS, **given, circular="5GHz:1dB", workers=1)).is_met


def test_one_pattern_on_two_spacers_has_a_verdict_for_each(run):
    Path("screens").mkdir()
    for spacer in ("7.5mm", "1mm"):
        layers = ["sheet:377ohm", f"air:{spacer}", "ground"]
        eesgen.simulate(
            np.ones((4, 4), int),
            layers=layers,
            period="5mm",
            freq=1e9,
            output=f"screens/{spacer}.h5",
        )
    said = run("check screens --absorb 6-14GHz:9dB --process ideal --max-theta 0 --workers 1").out
    heading, thin, thick = (line.split() for line in said.splitlines()[:3])
    assert (heading[3], thin[3], thick[3]) == ("air", "1mm", "7.5mm")
    assert (thin[-1], thick[-1]) == ("MISSED", "met")
    assert "by Rozanov's bound that takes at least 1.5mm" in " ".join(said.split())


@pytest.mark.slow
def test_the_files_of_a_set_give_its_page_its_picture_and_its_exports(run, request):
    for side in (2, 4, 6, 8):
        np.savetxt(f"{side}.csv", patch(side, of=10), "%d", ",")
    board = "--period 4mm --substrate RO4003C:0.813mm --ground --theta 5 --phi 0 --workers 1"
    run(f"check 2.csv 4.csv 6.csv 8.csv {board} --states 28GHz:4:45deg:TE -o set.h5")
    page = html.unescape(Path("set-report.html").read_text())
    assert "4 states 28 GHz, TE: phase error ≤ 45°" in page and "builds of the whole set" in page
    assert "when lit 5° from the normal with φ 0°" in " ".join(page.split())
    assert run("show set.h5 -o set.png").status == 0
    assert run("export set.h5 --format touchstone -o out").status == 0
    text = next(Path("out").glob("*.s?p")).read_text()
    assert "--states 28GHz:4:45deg:TE" in text and "at theta 5 deg with phi 0 deg" in text
    request.getfixturevalue("blank_report")
    assert run("check set-job.toml -o again.h5 --workers 1").status in (0, 1)
    assert eesgen.load("again.h5").verdict.criteria == eesgen.load("set.h5").verdict.criteria


@pytest.mark.slow
def test_the_page_of_a_stack_has_the_verdicts_costs_and_the_rest_on_request():
    wall = {"layers": ["sheet", "FR4:1mm", "sheet"], "period": "3mm", "max_theta": 0, "workers": 1}
    wall |= {"phase": "6GHz:-40+-40deg", "registration_tolerance": 0}
    checked([PATCH, PATCH], **wall, report="brief.html")
    checked([PATCH, PATCH], **wall, report="full.html", full_report=True)
    brief, full = (Path(f"{name}.html").read_text() for name in ("brief", "full"))
    assert "What each tolerance costs" in brief and "--full-report" in brief
    assert "Estimated yield" not in brief and "Estimated yield" in full


def test_the_page_gives_the_widths_of_a_drawing():
    drawing = ezdxf.new(units=ezdxf.units.MM)
    drawing.modelspace().add_lwpolyline([(-2, -1), (2, -1), (2, 1), (-2, 1)], close=True)
    drawing.saveas("bar.dxf")
    layers = ["sheet", "FR4:1mm", "sheet"]
    checked(
        ["bar.dxf"] * 2, layers=layers, period="5mm", match="2GHz:3dB", report="p.html", **IDEAL
    )
    assert (
        "0.5, 4, 0.5 mm wide; and rows, from the top, 1.5, 2, 1.5 mm" in Path("p.html").read_text()
    )
