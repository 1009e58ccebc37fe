"""A panel from a map, read back with other software and compared with the patterns side by side."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from klayout import db
from PIL import Image

import eesgen
from eesgen import BadInput, Batch, Stack
from eesgen.artwork.mosaic import Mosaic
from eesgen.batches.parts import Setups
from eesgen.cells.geometry import resolve_corners
from eesgen.cells.measures import smallest_gap_m, smallest_line_m
from eesgen.cells.raster import Raster
from eesgen.readers.layout_map import read_map
from eesgen.records.physics import Structure
from tests.artwork.read_back import assert_same_metal, klayout_shapes, shapes_of_sheet
from tests.gerbers import klayout_gerber

random = np.random.default_rng(3)
# (design, sheet, row, column): the back sheets are mostly metal, and so have holes.
PATTERNS = (random.random((3, 2, 4, 6)) < np.array([0.45, 0.7])[:, None, None]).astype(np.uint8)
MAP = [[0, 1, 2, None], [2, 2, 0, 1], [None, 1, 1, 0]]
BUILT = {"layers": ["sheet:copper:18um", "FR4:1mm", "sheet:copper:70um"], "period": "6x4mm"}
STEP_MM = 0.25


def stacks():
    return Batch.from_sheets([tuple(map(Raster, design)) for design in PATTERNS])


def expected(sheet, corners):
    """The corner rule on the whole panel's pixels, with nothing around it."""
    bare = np.zeros((4, 6), np.uint8)
    pixels = np.block([[bare if n is None else PATTERNS[n, sheet] for n in row] for row in MAP])
    return resolve_corners(np.pad(pixels, 1), corners)[4:-4, 4:-4]


@pytest.mark.parametrize("corners", ["open", "joined"])
@pytest.mark.parametrize("kind", ["dxf", "hatch", "gds", "gerber", "stl", "svg", "png"])
def test_the_panel_is_its_patterns_side_by_side_under_the_corner_rule(kind, corners):
    format = kind.replace("hatch", "dxf")
    exported = eesgen.export(
        stacks(), format=format, layout=MAP, corners=corners, output="out", **BUILT
    )
    for number in (1, 2):
        geometry = expected(number - 1, corners)
        if kind == "png":
            picture = Image.open(f"out/panel-sheet{number}.png")
            factor = picture.width // geometry.shape[1]
            assert np.array_equal(
                np.asarray(picture) == 0, np.kron(geometry, np.ones([factor] * 2))
            )
            assert picture.info["dpi"] == pytest.approx([25.4 * factor / STEP_MM] * 2, rel=1e-4)
        else:
            assert_same_metal(shapes_of_sheet(kind, "out/panel", number), geometry, STEP_MM)
    assert (exported.table["cells"], exported.table["width_mm"]) == ([3, 4, 3], [24] * 3)
    assert re.search(r"(cut|filled) \d+ contact", " ".join(exported.remarks))


def test_fab_has_the_panel_within_its_border(run):
    stacks().with_physics(Structure(**BUILT, corners="open")).save("set.h5")
    Path("map.csv").write_text("0,1,2,\n2,2,0,1\n,1,1,0\n")
    finished = run("export set.h5 --format fab --layout map.csv -o out")
    assert "a panel of 3 designs" in finished.out and "2 of them bare" in finished.out
    zipfile.ZipFile("out/panel.zip").extractall()
    for sheet, name in enumerate(["panel.gtl", "panel.gbl"]):
        shapes = klayout_shapes(klayout_gerber(name), lambda layer: True)
        inside = [each for each in shapes if shapely.box(9, 9, 35, 23).contains(each)]
        moved = shapely.transform(inside, lambda points: points - 10)
        assert_same_metal(moved, expected(sheet, "open"), STEP_MM)
    note = " ".join(Path("README.txt").read_text().split())
    assert "44 x 32 mm" in note and "4 x 3 cells of 6 x 4 mm" in note and "Gap 0.3536 mm" in note


def bar(top, bottom, left=0.0, right=1.0):
    """A drawing of one rectangle, in shares of the period from the top left."""
    x, y = np.unique([0, left, right, 1]), np.unique([0, top, bottom, 1])
    metal = np.outer((top <= y) & (y < bottom), (left <= x) & (x < right))[:-1, :-1]
    return (Raster(metal.astype(np.uint8), x, y),)


def panel_of(*designs, layout=((0, 1),), **options):
    options = {"format": "gds", "period": "10mm", "output": "out", "force": True} | options
    return eesgen.export(Batch.from_sheets(list(designs)), layout=layout, **options)


def written_shapes():
    """As they are in the file, with no merging."""
    layout = db.Layout()
    layout.read("out/panel.gds")
    return [shape.dpolygon for shape in layout.top_cell().shapes(layout.layer(1, 0)).each()]


def test_metal_on_unlike_grids_becomes_one_outline():
    exported = panel_of(bar(0.2, 0.5), bar(0.3, 0.65), layout=[[0, 0, 1]])
    (outline,) = written_shapes()
    assert (outline.num_points(), outline.area()) == (8, pytest.approx(95e6))
    assert "line of 2mm, finer than" in exported.remarks[-1]


@pytest.mark.parametrize(("corners", "parts"), [("open", 2), ("joined", 1)])
@pytest.mark.parametrize("turned", [False, True])
def test_a_new_contact_needs_a_rule_and_follows_it(corners, parts, turned):
    designs, layout = [bar(0.2, 0.4), bar(0.4, 0.7)], [[0, 1]]
    if turned:
        designs, layout = [bar(0, 1, 0.2, 0.4), bar(0, 1, 0.4, 0.7)], [[0], [1]]
    with pytest.raises(BadInput, match=r"1 corner.*--corners open"):
        panel_of(*designs, layout=layout)
    panel_of(*designs, layout=layout, corners=corners)
    shapes = written_shapes()
    assert len(shapes) == parts
    assert db.Region([each.to_itype(1e-3) for each in shapes]).space_check(400_000).is_empty()


@pytest.mark.parametrize(
    ("other", "feature"),
    [
        (bar(0.405, 0.7), "gap of 50um"),
        (bar(0.396, 0.7), "line of 40um"),
        (bar(0.1, 0.5, 0.003, 0.5), "gap of 30um"),
        (bar(0.404, 0.7, 0.003, 0.5), "gap of 50um"),
    ],
)
def test_a_feature_too_fine_is_refused_or_stated(other, feature):
    designs = bar(0.2, 0.4), other
    with pytest.raises(BadInput, match=f"row 2, column [12] .* {feature}.* 0.1mm"):
        panel_of(*designs, layout=[[None, None], [0, 1]])
    assert not list(Path().iterdir())
    for allowing in ({"anyway": True}, {"process": "thin-film"}):
        assert feature in panel_of(*designs, **allowing).remarks[-1]
    panel_of(*designs, anyway=True, format="fab", substrate="FR4:1mm")
    kind, _, size = feature.split()
    note = zipfile.ZipFile("out/panel.zip").read("README.txt").decode()
    assert f"{kind.capitalize()} {int(size[:-2]) / 1e3} mm" in note


@pytest.mark.parametrize("seed", range(8))
def test_the_finest_feature_of_stretched_cells_is_that_of_the_whole_panel(seed):
    """Measured again on one raster of the panel, at 5 µm, by the rules for a single cell."""
    chance = np.random.default_rng(seed)

    def lines():
        return np.r_[0, np.array([20, 50, 80]) + 4 * chance.integers(-2, 3, 3), 100] / 100

    patterns = [
        Raster(chance.integers(2, size=(4, 4), dtype="u1"), lines(), lines()) for _ in "abc"
    ]
    grid = np.pad(chance.integers(3, size=(3, 3)), 1, constant_values=-1)
    mosaic = Mosaic.of(patterns, grid, eesgen.Sheet(), np.array([10**6] * 2), "open")
    middles = (np.arange(200) + 0.5) / 200
    cells = [
        cell.raster.metal[
            np.ix_(*(np.searchsorted(e, middles) - 1 for e in cell.raster.lines[::-1]))
        ]
        for cell in mosaic.cells
    ]
    whole = Raster(np.block([[cells[n] for n in row] for row in mosaic.grid]))
    finest_m = min(measure(whole, (5e-3, 5e-3)) for measure in (smallest_line_m, smallest_gap_m))
    own_m = min(
        measure(pattern.resolved("open"), (1e-3, 1e-3))
        for pattern in patterns
        for measure in (smallest_line_m, smallest_gap_m)
    )
    found_m = [each.size_nm / 1e9 for each in mosaic.finest_on_seams(1e9 * own_m)]
    assert min([own_m, *found_m]) == pytest.approx(min(own_m, finest_m), abs=2e-9)


def test_a_bare_side_that_may_be_a_slip_is_named():
    assert "last column is all bare" in panel_of(bar(0.2, 0.5), layout=[[0, None]]).remarks[-1]


def test_names_and_numbers_make_the_same_panel():
    batch = Batch.from_codes([0x1A2B, 0x42, 0x5AB3], 9)
    maps = [[2, 0]], [["9:0x5ab3", "9_0X1A2B"]], [["#2", "0.0"]], np.array([[2.0, 0]])
    files = [eesgen.export(batch, format="svg", period="4mm", layout=m).contents for m in maps]
    assert all(each == files[0] for each in files) and "panel.svg" in files[0]


@pytest.mark.parametrize(
    "text",
    [
        "0,,2\n,,\n1,1,\n",
        "0,,2\r\r\n,,\r\r\n1,1,\r\r\n",
        "\ufeffsep=;\r\n0;;2\r\n;;\r\n1;1;\r\n\r\n",
        "# A comment\n\n0\t\t2\n\t\t\n1\t1\t\n",
        '"0", ,"2"\n"","",""\n1, 1,NaN',
        "0 nan 2\nnan nan nan\n  1  1 nan",
    ],
)
def test_maps_as_people_save_them(text):
    Path("map.csv").write_bytes(text.encode())
    assert read_map(Path("map.csv")).tolist() == [["0", "", "2"], ["", "", ""], ["1", "1", ""]]


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        ("0,1\n1,3", "", "Row 2, column 2 of the map: '3' is none of the designs"),
        ("0,1.5", "", "--phases-at"),
        ("0,-1", "", "numbered 0 to 2"),
        ("0,#N/A", "", "'#N/A'"),
        ("0,9:0x77", "", "has no design 9:0x77"),
        ("9:0x42999999999999999999", "", "has no design"),
        ("0,1\n1", "", "Row 2 of the map has 1 entries"),
        ("0,1\n\n1,1\n0,0", "", "Row 2 of the map is a blank line"),
        (",\n,", "", "empty"),
        (",0,1\n0,1,1\n1,0,0", "", "headings"),
        ("0," * 1001, "", "at most 1,000"),
        ("0,2", "", "#0 and #2 differ: period 4mm against period 5mm"),
        ("0,1", "--tile 2x2", "leave --tile out"),
        ("0,1", "--select 0", "leave --select out"),
        ("0,1", "--phases-at 28GHz --select 0-1", "no curves at 28 GHz"),
        ("0,1", "--phases-at 1-2GHz", "one frequency"),
        pytest.param(("0," * 399 + "0\n") * 400, "", "corners, and the limit", id="large"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(refused, text, words, cause):
    batch = Batch.from_codes([0x1A2B, 0x42, 0x5AB3], 9)
    batch.with_setups(Setups(batch.setups.shared, np.array([4e-3, 4e-3, 5e-3]))).save("set.h5")
    Path("map.csv").write_text(text)
    assert cause in refused(f"export set.h5 --format gds --layout map.csv {words}")
    assert {path.name for path in Path().iterdir()} == {"set.h5", "map.csv"}


@pytest.fixture
def states(with_curves):
    """Four cells over a ground, at 45°, 135°… in TE and in the reverse order in TM."""
    stack = Stack.parse(["sheet", "FR4:1mm", "ground"])
    batch = with_curves(4, frequency_hz=(27e9, 29e9), codes=(1, 3, 7, 15), stack=stack)
    s = np.zeros_like(batch.curves.s)
    s[:, 0, :, 0, 0] = np.exp(1j * np.radians(np.add.outer([44, 136, 224, 316], [10, -10])))
    s[..., 2, 2] = s[::-1, ..., 0, 0]
    return batch.with_curves(replace(batch.curves, s=s))


def test_phases_are_shifted_to_fit_the_set_and_each_gets_its_own_state(states):
    wanted = [["0", "90°", "180 deg", "-90"], [None, 360, 85.5, 635]]
    exported = eesgen.export(states, format="svg", layout=wanted, phases_at="28GHz:TE", output="a")
    chosen = read_map(Path("a/panel-map.csv"))
    first = int(chosen[0, 0])
    steps = [[0, 1, 2, 3], [None, 0, 1, 3]]
    assert chosen.tolist() == [
        ["" if n is None else str((first + n) % 4) for n in r] for r in steps
    ]
    assert re.search(r"reflected phase .* at most [3-6]\.\d deg", exported.remarks[1])
    again = eesgen.export(states, format="svg", layout="a/panel-map.csv")
    assert again.contents["panel.svg"] == Path("a/panel.svg").read_bytes()
    with pytest.raises(BadInput, match="also an input"):
        eesgen.export(
            states,
            format="svg",
            layout="a/panel-map.csv",
            phases_at=(28e9, "TM"),
            output="a",
            force=True,
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"phases_at": "28GHz"}, "differ between TE and TM"),
        ({"phases_at": "30GHz:TE"}, "no curves at 30 GHz"),
        ({"phases_at": "28GHz:TE", "period": "5mm"}, "another period"),
    ],
)
def test_phases_that_are_in_doubt_are_refused(states, options, cause):
    with pytest.raises(BadInput, match=cause):
        eesgen.export(states, format="svg", layout=[[0, 90]], **options)


@pytest.mark.parametrize("kind", ["png", "dxf"])
def test_a_panels_folder_gives_back_its_designs_and_not_the_panel(states, kind):
    eesgen.export(states, format=kind, layout=[[0, 90, 180]], phases_at="28GHz:TE", output="out")
    assert len(eesgen.load("out")) == 3
    assert len(eesgen.sample(n=2, known="out")) == 2
