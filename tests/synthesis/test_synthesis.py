"""`design` for stacks, phases, polarisation and stretched cells, checked by solves of its own."""

from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest

import eesgen
from eesgen.api.design import DesignRequest
from eesgen.batches.batch import Source
from eesgen.cells import measures
from eesgen.cells.cell import Cell
from eesgen.surrogate.host import Host
from eesgen.synthesis import pool, rounds
from eesgen.synthesis.brief import Draft
from eesgen.synthesis.circuit import Case, Circuit
from eesgen.synthesis.correction import solved
from eesgen.synthesis.outlook import outlook
from eesgen.synthesis.suggestions import SheetTarget, Suggesters
from eesgen.synthesis.tuning import rounded, tuned

IDEAL = {"process": "ideal", "max_theta": 0}
QUICK = {"workers": 1, "seed": 1, "size": 5, "stretch": True}
ABSORBER = {"absorb": "8-14GHz:12dB", "layers": ["sheet:20-300ohm", "air:2-5mm", "ground"]}
CONDUCTOR = {"phase": "5.7-5.9GHz:0+-90deg", "substrate": "FR4:1.6mm", "ground": True}
PATCH = Cell(("00", "01"), "square", (0.03, 0.47), (0.03, 0.47))


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    monkeypatch.setattr(pool, "_POOL_SIZE", {"square": 120, "mirrors": 120, "none": 40})
    monkeypatch.setattr(rounds, "_EXPLORED", 4)
    pool._pool.cache_clear()


def brief_of(**options):
    return DesignRequest(**options).brief(None)


def swept(batch, freq, **changes):
    return eesgen.simulate(batch, freq=freq, points=61, workers=1, **changes)


def decibels(waves):
    return 20 * np.log10(abs(waves))


def test_an_absorber_gets_its_spacer_and_its_resistance(run, request):
    batch = eesgen.design(**ABSORBER, **IDEAL, **QUICK, output="a.h5")
    assert 2e-3 <= batch.column("thickness_m").item() <= 5e-3
    assert 20 <= batch.column("sheet_resistance_ohm").item() <= 300
    loaded = eesgen.load("a.h5")
    worst_db = decibels(swept(loaded, "8-14GHz").s[..., 0, 0]).max()
    assert -12 - worst_db == pytest.approx(batch.column("margin_db")[0], abs=0.2)
    assert worst_db < -12

    request.getfixturevalue("blank_report")
    assert run("design a-job.toml -o again.h5 --workers 1").status == 0
    assert eesgen.load("again.h5").names == batch.names
    assert run("check a.h5 --workers 1").status == 0


@pytest.mark.slow
def test_a_filter_on_two_faces_holds_at_every_corner_of_its_laminate():
    spec = {"passbands": "27-29GHz:1dB", "stopbands": "39-40GHz:15dB", "max_theta": 0}
    batch = eesgen.design(**spec, layers=["sheet", "RT5880:0.787/1.575mm", "sheet"], **QUICK)
    thickness_m = batch.column("thickness_m").item()
    assert thickness_m in (0.787e-3, 1.575e-3)
    lattice_m = batch.setup.lattice_m
    for sheet in batch.designs[0]:
        assert measures.smallest_line_m(sheet, lattice_m) >= 100e-6
        assert measures.smallest_gap_m(sheet, lattice_m) >= 100e-6
    for denser, thicker, etch in product((0.98, 1.02), (0.9, 1.1), (-15e-6, 15e-6)):
        core = eesgen.Layer(2.2 * denser, 0.0009, thickness_m * thicker)
        built = {"layers": ["sheet:copper:18um", core, "sheet:copper:18um"], "etch": etch}
        s21_db = decibels(swept(batch, ["27-29GHz", "39-40GHz"], **built).s[0, :, 1, 0])
        assert s21_db[:61].min() > -1
        assert s21_db[61:].max() < -15


def test_a_converter_takes_two_mirror_planes_by_itself():
    options = {"convert": "9-15GHz:0.3dB", "substrate": "2.65:2-4mm", "ground": True}
    s = swept(eesgen.design(**options, **IDEAL, **QUICK), "9-15GHz").s[0]
    assert decibels((s[:, 0, 0] - s[:, 2, 2]) / 2).min() > -0.3


def test_even_pixels_stay_even_and_have_a_code():
    batch = eesgen.design(**CONDUCTOR, **IDEAL, workers=1, seed=1, n=2)
    assert batch.patterns.shape == (2, 9, 9)
    assert len(set(batch.codes)) == 2
    assert abs(np.angle(swept(batch, "5.7-5.9GHz").s[..., 0, 0], deg=True)).max() < 90

    other = eesgen.design(**CONDUCTOR, **IDEAL, workers=1, seed=1, known=batch)
    assert other.codes[0] not in batch.codes


def test_a_set_steps_through_the_circle_on_one_period():
    options = {"states": "27.8-28.2GHz:4:20deg", "substrate": "RO4003C:0.813mm", "ground": True}
    batch = eesgen.design(**options, **IDEAL, **QUICK)
    assert len(batch) == 4
    assert len(set(batch.column("period_m"))) == 1
    waves = swept(batch, "27.8-28.2GHz").s[..., 0, 0]
    assert np.angle(waves[1:] / waves[:-1], deg=True) == pytest.approx(90, abs=40)


def test_coated_glass_keeps_its_coating():
    options = {"passbands": "1-3GHz:3dB", "layers": ["glass:4mm", "sheet:3ohm"], "min_fill": 0.9}
    batch = eesgen.design(**options, min_feature="25um", **IDEAL, **QUICK)
    assert measures.metal_fill(batch.designs[0][0]) >= 0.9
    assert decibels(swept(batch, "1-3GHz").s[..., 1, 0]).min() > -3


def test_free_standing_sheets_have_no_loose_metal():
    options = {"passbands": "9.8-10.2GHz:1dB", "stopbands": "4GHz:15dB", "max_theta": 0}
    batch = eesgen.design(**options, layers=["sheet", "air:7mm", "sheet"], **QUICK)
    assert [measures.loose_islands(sheet) for sheet in batch.designs[0]] == [0, 0]


@pytest.mark.usefixtures("blank_report")
def test_an_interrupted_run_resumes_to_the_same_design(monkeypatch):
    options = {**ABSORBER, **IDEAL, **QUICK}
    whole, correct, explore = eesgen.design(**options), rounds.correct, rounds.explore
    monkeypatch.setattr("eesgen.simulation.journal.SAVE_SECONDS", 0)
    monkeypatch.setattr(rounds, "correct", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        eesgen.design(**options, output="a.h5")
    with pytest.raises(eesgen.BadInput, match="ranges"):
        eesgen.design(resume=True, output="a.h5", layers=["sheet:20-300ohm", "air:2-6mm", "ground"])

    parents = []
    monkeypatch.setattr(rounds, "correct", correct)
    monkeypatch.setattr(rounds, "explore", lambda *given: parents.append(given) or explore(*given))
    assert eesgen.design(resume=True, output="a.h5", workers=1).names == whole.names
    assert not parents


def test_a_miss_names_the_bound_that_it_breaks():
    thin = {"absorb": "2-18GHz:20dB", "layers": ["sheet:20-300ohm", "air:1-2mm", "ground"]}
    with pytest.raises(eesgen.Unmet, match="No design") as unmet:
        eesgen.design(**thin, **IDEAL, **QUICK, budget=1)
    advice = " ".join(unmet.value.result.verdict.outcome.advice)
    assert "Rozanov" in advice
    assert "it would meet a level of" in advice or "misses --absorb" in advice


def test_the_ideal_circuit_says_when_another_sheet_is_needed():
    wide = {"absorb": "3-20GHz:13dB", "layers": ["sheet:20-600ohm", "air:7mm", "ground"]}
    assert "Another sheet may be needed" in outlook(brief_of(**wide, **IDEAL), -3)[0]
    assert "--stretch" in outlook(brief_of(**ABSORBER, **IDEAL), -3)[0]


def test_after_a_miss_a_splitter_is_told_to_lower_its_symmetry():
    splitter = {"passbands": "9-10GHz:1dB:TM", "reflect": "9-10GHz:1dB:TE", "theta": 45}
    assert "--symmetry mirrors" in outlook(brief_of(**splitter), -1)[0]


def test_tuning_finds_the_period_and_keeps_to_the_smallest_gap():
    brief = brief_of(**CONDUCTOR, **IDEAL, stretch=True, min_feature="0.5mm", period="9-11mm")
    circuit = Circuit(brief, (Case(eesgen.Incidence(), ()),), 0.03)
    small = PATCH.replace(widths=(0.15, 0.35), heights=(0.15, 0.35))
    start = Draft(((small,),), 9e-3, (1.6e-3,), (0.0,))
    draft, score = tuned(circuit, start, 2.5, 30)
    assert circuit.scores([start])[0] < 0 < score
    draft = rounded(brief, draft)
    assert 9e-3 <= draft.period_m <= 11e-3
    assert draft.cells[0].narrowest * draft.period_m >= 0.5e-3


def test_a_corrected_circuit_has_the_verdicts_margin():
    brief = brief_of(**CONDUCTOR, stretch=True, max_theta=40)
    draft = Draft(((PATCH,),), 10.8e-3, (1.6e-3,), (0.0,))
    designs = eesgen.Batch.from_designs(draft.patterns, [brief.setup_of(draft)], [Source.SEARCH])
    try:
        checked = eesgen.check(designs, phase=CONDUCTOR["phase"], max_theta=40, workers=1)
    except eesgen.Unmet as unmet:
        checked = unmet.result
    assert solved(brief, draft, brief.extremes).score == pytest.approx(
        checked.column("margin_db")[0], abs=0.3
    )


@pytest.mark.parametrize(("size", "source"), [(9, Source.LIST), (19, Source.GENERATOR)])
def test_suggested_cells_stop_what_the_target_stops(size, source):
    brief = brief_of(stopbands="28GHz:20dB", substrate="RO4003C:0.203mm", size=size, **IDEAL)
    model = (eesgen.files.MODELS / "ees19-response.onnx").read_bytes() if size == 19 else None
    frequency_hz = np.linspace(24e9, 32e9, 8)
    admittance = 1 / (0.6j * (frequency_hz / 28e9 - 28e9 / frequency_hz))
    target = SheetTarget(
        Host(brief.setup.stack, 4.5e-3), frequency_hz, admittance[None, None, :, None]
    )
    cells = Suggesters(size == 9, model).cells(brief, target, np.random.default_rng(0))
    assert set(cells.values()) == {source}
    patterns = np.array([cell.pattern.metal for cell in cells])
    solved_cells = eesgen.simulate(
        patterns, period=4.5e-3, stack=target.host.stack, freq=28e9, workers=1
    )
    assert np.median(decibels(solved_cells.s[:, 0, 1, 0])) < -10


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--absorb 8-12GHz:10dB --layer sheet:50ohm --layer foam:8-3mm --layer ground", "reversed"),
        ("--convert 8-12GHz:1dB --substrate FR4:3mm --ground --symmetry square", "mirrors"),
        ("--convert 8-12GHz:1dB --substrate FR4:3mm --ground --model ees19-response", "--model"),
        ("--phase 10GHz:0+-20deg --stop 9-11GHz:20dB", "takes away"),
        ("--states 28GHz:4:20deg --substrate FR4:1mm --ground -n 2", "one set"),
        ("--stop 28GHz:20dB --stretch --period 5-20mm", "grating lobes"),
        ("--stop 28GHz:20dB --stretch --period 4x5mm", "square lattices"),
        ("--stop 28GHz:20dB --stretch --size 31", "at most 19 rows"),
        ("--stop 28GHz:20dB --size 33", "31"),
        ("--stop 28GHz:20dB --stretch --budget 2", "--budget"),
    ],
)
def test_bad_input_is_refused_with_the_cure(refused, words, message):
    assert message in refused(f"design {words}")


def test_at_a_steep_angle_a_single_frequency_is_corrected_with_its_surroundings():
    brief = brief_of(stopbands="15GHz:3dB", substrate="FR4:0.4mm", stretch=True, max_theta=45)
    found = solved(brief, Draft(((PATCH,),), 9e-3, (0.4e-3,), (0.0,)), brief.first_plane)
    assert found.circuit.scorer.sweep_hz[0] < 14.7e9 < 15.3e9 < found.circuit.scorer.sweep_hz[-1]
    assert found.score > 0
