import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eesgen.checking.criteria import CriteriaOptions
from eesgen.errors import BadInput
from eesgen.record import to_json
from eesgen.records.setup import Setup
from eesgen.records.spec import QUANTITIES, Requirement, Spec, SpecOptions, View
from eesgen.records.stack import Stack

# Edges on a coarse grid, so that bands often overlap or just touch.
edges = st.lists(st.integers(1, 8), min_size=2, max_size=2).map(sorted)
levels = st.sampled_from([0.5, 1.0, 2.0, 4.0, 8.0, 20.0])
bands = st.builds(
    lambda kind, ghz, level: Requirement(kind, ghz[0] * 1e9, ghz[1] * 1e9, level),
    st.sampled_from(["stop", "pass", "reflect", "absorb", "match"]),
    edges,
    levels,
)


@given(bands, st.sampled_from(["dB", " db", "DB "]))
def test_a_band_reads_back_what_it_prints(band, unit):
    option, text = str(band).split()
    assert Requirement.from_text(option.removeprefix("--"), text.replace("dB", unit)) == band


@given(
    st.sampled_from(list(QUANTITIES)), st.text("0123456789.+-:e GHzdBTE", max_size=16) | st.text()
)
def test_any_text_is_a_sound_band_or_a_refusal(kind, text):
    try:
        band = Requirement.from_text(kind, text)
    except BadInput as error:
        assert "like" in str(error) or "must be" in str(error) or "reversed" in str(error)
    else:
        assert 0 < band.lowest_hz <= band.highest_hz < np.inf
        assert band.limit_db > 0 or band.within_deg > 0


@given(st.lists(bands, min_size=1, max_size=4))
def test_a_spec_is_refused_just_when_no_passive_surface_could_meet_it(given_bands):
    # If any shares of power meet a spec, then ones that are 0 or just at a limit do.
    shares = np.array([0, *(10 ** (-band.limit_db / 10) for band in given_bands)])
    transmitted, reflected = np.meshgrid(shares, shares)
    s = np.sqrt(np.stack([reflected, transmitted], axis=-1))[..., None]

    def possible(frequency_hz):
        met = transmitted + reflected <= 1
        for band in given_bands:
            met &= (band.margin_db(s) > -1e-9) | ~band.covers(frequency_hz)
        return met.any()

    if all(map(possible, np.arange(1, 8.5, 0.5) * 1e9)):
        assert Spec(tuple(given_bands)).highest_hz == max(b.highest_hz for b in given_bands)
    else:
        with pytest.raises(BadInput, match="contradict"):
            Spec(tuple(given_bands))


@pytest.mark.parametrize(
    ("kind", "expected_db"), [("stop", 4), ("pass", -14), ("reflect", 4), ("absorb", -4.83)]
)
def test_the_margin_is_that_of_the_worse_polarisation(kind, expected_db):
    s = np.zeros((1, 4, 4))
    s[0, [1, 3, 0, 2], [0, 2, 0, 2]] = 10 ** (-np.array([20, 10, 2, 1.8]) / 20)
    assert Requirement(kind, 1, 2, 6).margin_db(s) == pytest.approx(expected_db, abs=0.02)


@pytest.mark.parametrize(
    ("kind", "power"), [("stop", 0.3), ("pass", 0.1), ("reflect", 0.04), ("absorb", 0.4)]
)
def test_upper_bounds_count_the_turned_wave_and_lower_bounds_do_not(kind, power):
    s = np.zeros((4, 4))
    s[:, 0] = s[[2, 3, 0, 1], 2] = np.sqrt([0.04, 0.1, 0.06, 0.2])
    found = dict(Requirement(kind, 1, 2, 6).powers(s, View()))
    assert [found["TE"], found["TM"]] == pytest.approx([power, power])


@pytest.mark.parametrize(
    "given",
    [
        "27.5-28.5GHz:20dB",
        ["27.5-28.5GHz:-20dB"],
        (27.5e9, 28.5e9, 20),
        [[27.5e9, 28.5e9, -20]],
        np.array([[27.5e9, 28.5e9, 20]]),
        ((27.5e9, 28.5e9), 20),
        Requirement("stop", 27.5e9, 28.5e9, 20),
    ],
    ids=str,
)
def test_every_way_to_give_a_band(given):
    assert SpecOptions(stopbands=given).requirements == (Requirement("stop", 27.5e9, 28.5e9, 20),)


@pytest.mark.parametrize(
    ("option", "typed", "forms"),
    [
        ("match", "9-11GHz:15dB:TM", ["9-11GHz : -15 dB : tm", (9e9, 11e9, 15, "TM")]),
        ("phase", "5GHz:-30+-90deg", ["5GHz:−30°±90°", "5GHz:-30+/-90 deg", (5e9, -30, 90)]),
        ("convert", "8-18GHz:0.5dB", [((8e9, 18e9), 0.5)]),
        ("circular", "20-30GHz:3dB:1dB:LHCP", ["20-30GHz:3dB:lhcp", (20e9, 30e9, 3, 1, "LHCP")]),
        ("states", "28GHz:4:15deg", ["28GHz:4:+-15°", np.array([28e9, 28e9, 4, 15])]),
    ],
)
def test_every_kind_reads_back_what_it_prints(option, typed, forms):
    (requirement,) = SpecOptions(**{option: typed}).requirements
    assert requirement.typed == typed
    for form in (*forms, to_json([requirement])):
        assert SpecOptions(**{option: form}).requirements == (requirement,)


BOARD = ("sheet", "FR4:1mm")
GROUNDED = (*BOARD, "ground")


def criteria_for(layers=BOARD, **options):
    criteria = CriteriaOptions(**options, layers=layers).criteria(Setup())
    criteria.spec.check_stack(Stack.parse(layers))
    return criteria


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"phase": "6-5GHz:0+-90deg"}, "reversed"),
        ({"phase": "5GHz:90deg"}, "0\\+-90deg"),
        ({"phase": "5GHz:0+-180deg"}, "from 0.1 to 179"),
        ({"states": "5GHz:1:5deg"}, "from 2 to 16"),
        ({"states": "5GHz:8:30deg"}, "to 22.5"),
        ({"states": ["5GHz:4:10deg", "9GHz:2:10deg"]}, "same number"),
        ({"match": "5GHz:9dB:X"}, "TE, TM, RHCP, LHCP"),
        ({"convert": "5GHz:1dB:RHCP"}, "--reflect with :RHCP"),
        ({"phase": "5GHz:0+-9deg", "stopbands": "4-6GHz:20dB"}, "takes away"),
        ({"states": "5GHz:4:9deg", "match": "5GHz:20dB", "layers": GROUNDED}, "takes away"),
        ({"phase": "5GHz:0+-9deg", "convert": "5GHz:1dB"}, "takes away"),
        ({"phase": ["5GHz:170+-9deg", "5GHz:-170+-9deg:TE"]}, "contradict"),
        ({"phase": "5GHz:0+-90deg", "states": "5GHz:4:10deg"}, "contradict"),
        ({"match": "5GHz:10dB", "reflect": "5GHz:1dB:LHCP"}, "contradict"),
        ({"convert": "5GHz:1dB", "stopbands": "5GHz:9dB"}, "contradict"),
        ({"convert": "5GHz:1dB", "reflect": "5GHz:1dB", "layers": GROUNDED}, "contradict"),
        ({"convert": "5GHz:1dB", "circular": "5GHz:3dB"}, "contradict"),
        ({"circular": "5GHz:3dB", "passbands": "5GHz:1dB"}, "contradict"),
        ({"circular": ["5GHz:3dB:RHCP", "5GHz:3dB:LHCP"]}, "contradict"),
        ({"passbands": ["5GHz:1dB:TE", "5GHz:1dB:TM"], "stopbands": "5GHz:9dB:RHCP"}, "contradict"),
        ({"match": "5GHz:9dB", "layers": ("sheet", "air:1mm", "ground")}, "can't absorb"),
        ({"match": "5GHz:9dB", "theta": "50-40"}, "Write 40-50"),
        ({"match": "5GHz:9dB", "theta": "40-50", "max_theta": 30}, "disagree"),
        ({"match": "5GHz:9dB", "theta": "0-60:5"}, "like 45 or 40-50"),
        ({"match": "5GHz:9dB", "min_fill": 0.9, "max_fill": 0.5}, "Swap"),
        ({"match": "5GHz:9dB", "min_fill": 90}, "from 0 to 1"),
    ],
)
def test_what_cannot_be_meant_or_met_is_refused_with_the_cure(options, words):
    with pytest.raises(BadInput, match=words):
        criteria_for(**options)


@pytest.mark.parametrize(
    ("options", "symmetry"),
    [
        ({"phase": "5GHz:0+-90deg", "match": "5GHz:20dB"}, "square"),
        ({"passbands": "5GHz:1dB:TE", "stopbands": "9GHz:20dB:TM"}, "square"),
        ({"passbands": "5GHz:1dB:TE", "stopbands": "5GHz:20dB:TM", "theta": 60}, "square"),
        ({"passbands": "5GHz:1dB:TE", "stopbands": "5GHz:20dB:TM"}, "mirrors"),
        ({"phase": "5GHz:0+-9deg:TE", "stopbands": "5GHz:20dB:TM"}, "mirrors"),
        ({"phase": ["5GHz:0+-9deg:TE", "5GHz:90+-9deg:TM"]}, "mirrors"),
        ({"convert": "5GHz:1dB", "layers": GROUNDED}, "mirrors"),
        ({"circular": ["5GHz:3dB:RHCP", "9GHz:3dB:LHCP"]}, "mirrors"),
        ({"reflect": "5GHz:1dB:RHCP", "layers": GROUNDED}, "mirrors"),
        ({"convert": "5GHz:1dB:TE", "layers": GROUNDED}, "none"),
        ({"passbands": "5GHz:1dB:LHCP", "reflect": "5GHz:1dB:RHCP"}, "none"),
    ],
)
def test_the_highest_symmetry_is_allowed_and_a_higher_one_refused(options, symmetry):
    criteria, stack = criteria_for(**options), Stack.parse(options.get("layers", BOARD))
    assert criteria.highest_symmetry(stack) == symmetry
    criteria.check_symmetry(symmetry, stack)
    if symmetry != "square":
        with pytest.raises(BadInput, match=f"Give --symmetry {symmetry}"):
            criteria.check_symmetry("square", stack)


@pytest.mark.parametrize(
    ("options", "symmetry", "thetas", "phis"),
    [
        ({"match": "5GHz:9dB"}, "square", [0, 10], [0, 45]),
        ({"match": "5GHz:9dB", "theta": "35-50"}, "mirrors", [35, 42.5, 50], [0, 45, 90]),
        ({"match": "5GHz:9dB", "theta": 45, "phi": "90"}, "none", [45], [90]),
        ({"match": "5GHz:9dB:TE"}, "mirrors", [0, 10], [0]),
        ({"match": "5GHz:9dB:RHCP"}, "mirrors", [0, 10], [0, 45, 90, 135]),
        ({"match": "5GHz:9dB", "max_theta": 0}, "none", [0], [0]),
    ],
)
def test_the_angles_follow_the_symmetry(options, symmetry, thetas, phis):
    angles = criteria_for(**options).incidences(symmetry)
    assert sorted({each.theta_deg for each in angles}) == thetas
    assert sorted({each.phi_deg for each in angles}) == phis


def test_criteria_that_use_nothing_new_are_stored_as_before():
    stored = to_json(criteria_for(stopbands="5GHz:9dB"))
    assert stored["bands"][0].keys() == {"kind", "lowest_hz", "highest_hz", "limit_db"}
    assert stored["manufacture"].keys() == {
        "min_feature_m",
        "max_fill",
        "islands",
        "corner_contacts",
    }
    assert not stored.keys() & {"min_theta_deg", "planes_deg"}
