import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eesgen.errors import BadInput
from eesgen.record import from_json
from eesgen.records.materials import MATERIALS
from eesgen.records.physics import angles
from eesgen.records.stack import Incidence, Layer, Stack
from eesgen.units import format_frequency, format_length, parse_band, parse_length, parse_number


@pytest.mark.parametrize(
    "text",
    [
        "0.254mm",
        "254 um",
        "254µm",
        "254μm",
        "10MIL",
        ".01 in",
        "2.54e-4m",
        " 0.254 Mm ",
        "0,254mm",
        "10mils",
        "10 thou",
        "0.01inch",
        "0,01 inches",
        '0.01"',
        "254 microns",
        "254\N{NO-BREAK SPACE}um",
    ],
)
def test_every_spelling_of_a_length_is_the_same_float(text):
    assert parse_length(text) == 0.000254


@pytest.mark.parametrize(
    "text",
    [
        "0.5-2GHz",
        "500MHz-2GHz",
        "500 - 2000 mhz",
        "0.5–2 GHz",
        "5e-1-2GHz",
        "0.5 to 2GHz",
        "0,5-2,0GHz",
        "0,5 — 2 Ghz",
    ],
)
def test_bands(text):
    assert parse_band(text) == (0.5e9, 2e9)


def test_a_comma_that_can_only_be_a_decimal_sign():
    assert [parse_length(text) for text in ("4,5mm", "1,5240mm")] == [4.5e-3, 1.524e-3]
    assert parse_length("\N{MINUS SIGN}12,5um", signed=True) == -12.5e-6
    assert [parse_band(f"{n}GHz")[0] for n in ("2,4", "2,45", "24,15")] == [2.4e9, 2.45e9, 24.15e9]
    assert parse_band("24,25-27,5GHz") == (24.25e9, 27.5e9)
    assert parse_number("0,2", "resistance") == 0.2
    assert Layer.parse("4.4,0.02:1,6mm") == Layer(4.4, 0.02, 1.6e-3)


def test_one_frequency_is_a_band():
    assert parse_band("2.8e-2THz") == (28e9, 28e9)


@pytest.mark.parametrize(
    ("parse", "text", "cure"),
    [
        (parse_length, "4.5", "no unit.*4.5mm"),
        (parse_length, 0.0045, "no unit"),
        (parse_length, "4.5GHz", "unknown unit"),
        (parse_length, "1,000um", "1.000um or 1000um"),
        (parse_length, "1,524mm", "1.524mm or 1524mm"),
        (parse_length, "1,000.5um", "Cannot read"),
        (parse_length, "4,5,6mm", "Cannot read"),
        (parse_length, "4, 5mm", "Cannot read"),
        (parse_length, "5'", "Cannot read"),
        (parse_band, "2,450MHz", "2.450MHz or 2450MHz"),
        (parse_band, "900-1,800MHz", "decimals or thousands"),
        (parse_band, "28,39GHz", "28.39GHz, or repeat the option with 28GHz and 39GHz"),
        (parse_band, "5,10GHz", "one frequency or two"),
        (lambda text: parse_number(text, "resistance"), "1,000", "1.000 or 1000"),
        (Layer.parse, "4,4:1.6mm", "decimal sign.*4.4"),
        (Layer.parse, "4,4,0,02:1,6mm", "decimal sign"),
        (Layer.parse, "4.4,0,02:1,6mm", "decimal points"),
        (Layer.parse, "mine(4,4):1.6mm", "decimal sign"),
        (Layer.parse, "Rohacell:3mm", "Rohacell-31 or Rohacell-51 or Rohacell-71"),
        (Layer.parse, "Rogers:3mm", "eesgen materials"),
        (Layer.parse, "RT/duroid 5880LZ:1mm", "Unknown material"),
        (parse_length, "0mm", "above zero"),
        (parse_length, "1e999mm", "finite"),
        (parse_band, "1-50", "1-50GHz"),
        (parse_band, "50-1GHz", "1GHz-50GHz"),
        (parse_band, "0-50GHz", "above zero"),
        (Layer.parse, "FR4", "material and a thickness"),
        (Layer.parse, "FR4:-1mm", "above zero"),
        (Layer.parse, "RO4003:1mm", "Did you mean RO4003C"),
        (Layer.parse, "0.5:1mm", "permittivity must be from 1"),
        (Layer.parse, "nan:1mm", "permittivity"),
        (Layer.parse, "3,-0.01:1mm", "loss tangent"),
        (Stack.from_dict, {"substrate": 3}, "damaged"),
        (lambda stored: from_json(stored, Incidence, "incidence"), [30], "damaged"),
    ],
)
def test_bad_text_names_the_cure(parse, text, cure):
    with pytest.raises(BadInput, match=cure):
        parse(text)


@given(st.floats(1e-9, 1e3), st.floats(1, 1e15))
def test_formatted_quantities_read_back(length_m, frequency_hz):
    assert parse_length(format_length(length_m)) == pytest.approx(length_m, rel=1e-5)
    assert parse_length(f"{length_m!r}m") == length_m
    assert parse_band(format_frequency(frequency_hz))[0] == pytest.approx(frequency_hz, rel=1e-4)


@given(st.text("0123456789.e-+,: mGHzµFR٣", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        low, high = parse_band(text)
        assert 0 < low <= high
    except BadInput as error:
        assert "GHz" in str(error) or re.search("reversed|decimals or|or two", str(error))


def test_a_layer_is_named_or_given_by_its_numbers():
    assert Layer.parse("rogers ro4003c:8mil") == Layer(3.55, 0.0027, 203.2e-6, "RO4003C")
    assert Layer.parse("3.55, 0.0027:0.203mm") == Layer(3.55, 0.0027, 203e-6)
    assert Layer.parse("2:1mm") == Layer(2, 0, 1e-3)
    assert Layer.parse("RT/duroid 5880:1mm").material == "RT5880"


@pytest.mark.parametrize("material", MATERIALS, ids=lambda material: material.name)
def test_a_stack_survives_storage_and_printing(material):
    layers = (Layer.parse(f"{material.name}:50um"), Layer(2.5, 2.0, 1e-3, material.name))
    stack = Stack(layers, (Layer(2.5, 0.01, 1e-3),), ground=True, sheet_resistance_ohm=2)
    assert Stack.from_dict(stack.to_dict()) == stack
    assert tuple(Layer.parse(str(layer)) for layer in stack.layers) == stack.layers


def test_a_comma_between_angles_lists_them_unless_it_may_be_a_decimal_sign():
    assert [angles(text, "theta") for text in ("0,5", "45,0", "22.0,5")] == [
        (0, 5),
        (45, 0),
        (22, 5),
    ]
    with pytest.raises(BadInput, match=r"Write 22\.5"):
        angles("22,5", "theta")


def test_a_length_is_rounded_before_its_unit_is_chosen():
    lengths = [format_length(length_m, digits=2) for length_m in (0.1234, 4.56e-3, 99.9e-6)]
    assert lengths == ["120mm", "4.6mm", "0.1mm"]
