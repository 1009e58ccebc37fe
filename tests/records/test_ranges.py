import pytest

from eesgen.errors import BadInput
from eesgen.records.ranges import Choice, OpenStructure
from eesgen.records.setup import Setup


def test_each_range_and_stock_goes_to_its_own_size():
    layers = ["sheet:20-300ohm", "foam:3-8mm", "sheet", "RO4003C:0.813/0.203/0.508mm", "PET:50um"]
    choices = OpenStructure(layers=layers, period="8-14mm").choices()
    assert choices.period_m == Choice(8e-3, 14e-3)
    assert choices.resistances_ohm == (Choice(20, 300), Choice(0, 0))
    stock = (0.203e-3, 0.508e-3, 0.813e-3)
    assert choices.thicknesses_m == (
        Choice(3e-3, 8e-3),
        Choice(stock[0], stock[-1], stock),
        Choice(50e-6, 50e-6),
    )


def test_the_short_way_takes_ranges_too():
    given = {"superstrate": ["FR4:1-2mm", "air:3mm"], "substrate": "3.55,0.0027:0.5/1mm"}
    choices = OpenStructure(**given, sheet_resistance="5-50").choices()
    assert [(each.least, each.most) for each in choices.thicknesses_m] == [
        (3e-3, 3e-3),
        (1e-3, 2e-3),
        (0.5e-3, 1e-3),
    ]
    assert choices.resistances_ohm == (Choice(5, 50),)
    assert choices.period_m is None


@pytest.mark.parametrize(
    "typed",
    [
        "foam:0.5-2mm",
        "foam:500um-2mm",
        "foam: 0,5 \N{EN DASH} 2 mm",
        "foam:0.5to2mm",
        "foam:.5mm to 2mm",
    ],
)
def test_a_range_is_read_as_people_write_it(typed):
    assert OpenStructure(substrate=typed).choices().thicknesses_m == (Choice(0.5e-3, 2e-3),)


@pytest.mark.parametrize("typed", ["RF-35:1e-1mm", "Rohacell-51:0.1mm", "3,1e-3:0.1mm"])
def test_other_dashes_make_no_range(typed):
    structure = OpenStructure(substrate=typed, period="5e-3m")
    assert not structure.choices().are_open
    assert structure.applied_to(Setup()).stack.sizes[0] == [pytest.approx(1e-4)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"substrate": "foam:8-3mm"}, "thickness is reversed"),
        ({"period": "14-8mm"}, "period is reversed"),
        ({"layers": ["sheet:300-20ohm"]}, "resistance is reversed"),
        ({"layers": ["sheet:0-20ohm"]}, "above zero"),
        ({"substrate": "foam:3-8"}, "no unit"),
        ({"layers": ["sheet", "air:1mm", "film:100-400ohm"]}, "one value for a film"),
        ({"layers": ["sheet:copper:9-35um"]}, "a metal's thickness"),
        ({"layers": ["sheet:copper:18/35um"]}, "a metal's thickness"),
        ({"layers": ["sheet", "air:1mm", "film:100/400ohm"]}, "one value for a film"),
        ({"substrate": "FR4:" + "1/" * 16 + "2mm"}, "number of"),
    ],
)
def test_a_bad_range_is_refused_with_the_cure(given, message):
    with pytest.raises(BadInput, match=message):
        OpenStructure(**given).choices()


def test_ranges_survive_being_stored():
    structure = OpenStructure(layers=["sheet", "foam:3-8mm", "ground"], period="8-14mm")
    stored = {
        name: structure.declared()[name].store(getattr(structure, name))
        for name in ("layers", "period")
    }
    assert OpenStructure(**stored).choices() == structure.choices()
