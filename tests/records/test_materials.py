"""The table of materials, its page, and the layers that follow the band."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen import Batch, Layer, Setup, Stack
from eesgen.records.materials import MATERIALS, find_material
from eesgen.records.stack import CONDUCTIVITIES
from eesgen.units import format_frequency

PAGE = Path(__file__).parents[2] / "docs" / "materials.md"
BARE = Batch.from_codes([0], 3)
GLASS = {"period": "1mm", "substrate": "glass:4mm", "points": 3, "workers": 1}


def table_under(heading):
    section = PAGE.read_text(encoding="utf-8").partition(f"## {heading}")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `.*", section, re.MULTILINE)
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows]


def layer_of(batch):
    return batch.setup.stack.layers[-1]


def test_the_page_has_the_table():
    assert table_under("Dielectrics") == [
        [
            row.name,
            f"{row.permittivity:g}",
            f"{row.loss_tangent:g}",
            format_frequency(row.frequency_hz) if row.frequency_hz else "",
            row.source,
            ", ".join(f"{mm:g}" for mm in row.stock_mm),
            ", ".join(row.other_names),
        ]
        for row in MATERIALS
    ]
    assert table_under("Glass") == [
        [
            row.name,
            f"{law.lowest_hz / 1e9:g} to {law.highest_hz / 1e9:g} GHz",
            f"{law.permittivity:g}",
            f"{law.siemens_m:g}" + (f" f^{law.exponent:g}" if law.exponent else ""),
        ]
        for row in MATERIALS
        for law in row.laws
    ]
    metals = {name: None if s == "perfect" else float(s) for name, s in table_under("Metals")}
    assert metals == CONDUCTIVITIES


def test_no_name_hides_another_and_each_law_gives_its_row():
    for row in MATERIALS:
        assert all(find_material(name) is row for name in (row.name, *row.other_names))
        assert row.at(10e9) == row


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Rogers 4003C", "RO4003C"),
        ("4350b", "RO4350B"),
        ("Rogers RO3003 (tm)", "RO3003"),
        ("Duroid 5880", "RT5880"),
        ("Rogers RT/duroid® 5880", "RT5880"),
        ("RO5880", "RT5880"),
        ("DuPont Kapton HN", "Kapton"),
        ("FR4_epoxy", "FR4"),
        ("Taconic TLY5", "TLY-5"),
        ("Rogers 2929 bondply", "Rogers-2929"),
        ("ROHACELL 51 HF", "Rohacell-51"),
        ("Solder mask", "solder-mask"),
        ("teflon", "PTFE"),
    ],
)
def test_names_as_engineers_type_them(typed, name):
    assert Layer.parse(f"{typed}:1mm").material == name


def test_the_command_lists_every_material(run):
    out = run("materials --freq 27-29GHz").out
    assert {row.name for row in MATERIALS} | set(CONDUCTIVITIES) <= set(out.split())
    assert re.search(r"^glass +6.31 +0.0318 +28 GHz", out, re.MULTILINE)
    assert re.search(r"^RO3010 +11.2 .* 0.635 1.27$", out, re.MULTILINE)
    table = eesgen.materials()
    assert (table.dielectrics["glass"].loss_tangent, table.metals["copper"]) == (0.0224, 5.8e7)


@pytest.mark.parametrize("ghz", [0.9, 2.4, 28, 77])
def test_glass_and_silicon_have_the_loss_of_their_conductivity(ghz):
    stack = Stack([Layer.parse("glass:4mm"), Layer.parse("Si:525um")]).in_bands([[ghz * 1e9]])
    # Equation 9b of ITU-R P.2040: the imaginary permittivity is 17.98 σ / f, with f in GHz.
    expected = [17.98 * 0.0036 * ghz**1.3394 / ghz / 6.31, 17.98 * 0.01 / ghz / 11.7]
    assert [layer.loss_tangent for layer in stack.layers] == pytest.approx(expected, rel=5e-3)
    assert [Layer.parse(str(layer)) for layer in stack.layers] == list(stack.layers)


def test_glass_beyond_its_range_is_as_at_the_end():
    glass = Layer.parse("glass:1mm")
    assert str(glass.in_bands([[2e12]])).startswith("glass at 450 GHz (5.79,")
    assert glass.in_bands([[1e6]]).material == "glass at 100 MHz"


def test_named_glass_meets_the_band_and_follows_a_new_one(run):
    BARE.save("bare.h5")
    words = "simulate bare.h5 --period 1mm --substrate glass:4mm --freq 27-29GHz --points 3"
    assert "glass at 28 GHz (6.31,0.0318):4mm" in run(f"{words} -o high.h5").out
    high = eesgen.load("high.h5")
    typed = eesgen.simulate(high, substrate="6.31,0.0318:4mm")
    assert np.array_equal(high.s, typed.s)
    assert layer_of(eesgen.simulate(high, freq="2.4GHz")).material == "glass at 2.4 GHz"


def test_stored_values_hold_while_the_band_does():
    for_spec = Stack([Layer.parse("glass:4mm")]).in_bands([(27e9, 29e9)])
    setup = Setup(for_spec, 1e-3, (20e9, 30e9, 40e9))
    stored = eesgen.simulate(BARE, setup=setup, workers=1)
    assert stored.setup.stack == for_spec
    for change in ({}, {"theta": 30}, {"points": 5}, {"freq": "20-40GHz"}):
        assert eesgen.simulate(stored, **change).setup.stack == for_spec
    assert layer_of(eesgen.simulate(stored, substrate="glass:4mm")).material == "glass at 30 GHz"


@pytest.mark.parametrize(
    "layer", [Layer(6.31, 0.0224, 4e-3, "glass"), Layer(10.2, 0.0022, 1e-3, "RO3010")], ids=str
)
def test_a_layer_of_release_0_2_keeps_its_numbers_and_shows_them(layer):
    stored = eesgen.simulate(BARE, **GLASS | {"substrate": layer}, freq="9-11GHz", output="old.h5")
    assert layer_of(eesgen.simulate("old.h5", freq="28GHz")) == layer
    assert f"({layer.permittivity},{layer.loss_tangent})" in str(stored.setup.stack)


def test_a_stored_layer_has_only_the_fields_that_release_0_2_reads():
    stack = eesgen.simulate(BARE, **GLASS, freq="27-29GHz").attributes["stack"]
    assert stack["substrate"] == [
        {
            "permittivity": 6.31,
            "loss_tangent": 0.0318,
            "thickness_m": 4e-3,
            "material": "glass at 28 GHz",
        }
    ]


def test_of_bands_far_apart_the_highest_counts_at_little_cost_to_the_lower():
    both = eesgen.simulate(BARE, **GLASS | {"points": 11}, freq=["1-6GHz", "27.5-28.5GHz"])
    assert layer_of(both).material == "glass at 28 GHz"
    errors_db = [
        20 * math.log10(abs(eesgen.simulate(both, freq=hz).s[0, 0, 1, 0] / both.s[0, place, 1, 0]))
        for place, hz in enumerate(both.frequency_hz[:11])
    ]
    assert 0 < min(errors_db) < max(errors_db) < 0.075


def test_glass_in_a_whole_setup_follows_a_band_that_it_is_not_in():
    setup = Setup(Stack.parse(["sheet", "glass:4mm"]), 1e-3, (27e9, 28e9, 29e9))
    assert layer_of(eesgen.simulate(BARE, setup=setup, workers=1)).material == "glass at 28 GHz"
