"""Every drawing is read back by other software than wrote it, and compared step for step."""

import re
import shutil
import subprocess
from pathlib import Path

import ezdxf
import gdstk
import numpy as np
import pytest
import shapely
from klayout import db
from PIL import Image

import eesgen
from eesgen.artwork import polygons
from eesgen.cells.geometry import resolve_corners
from eesgen.cells.raster import Raster
from tests.artwork.read_back import assert_same_metal, klayout_shapes, shapes_of_sheet, svg_shapes
from tests.gerbers import klayout_gerber

PERIOD_MM = 4.7  # A ninth of it is no round number.


def nested_rings():
    distance = np.maximum.outer(*[abs(np.arange(13) - 6)] * 2)
    return distance % 2 == 1


def seam_contacts():
    cell = np.zeros((5, 5), np.uint8)
    cell[[0, 4, 1, 2, 0], [0, 4, 4, 0, 2]] = 1
    return cell


random = np.random.default_rng(7)
CELLS = {
    "random 9": eesgen.Batch.from_codes([0x5AB3], 9).patterns[0],
    "random 19": eesgen.Batch.from_codes(
        random.integers(2**55, size=1, dtype=np.uint64), 19
    ).patterns[0],
    "asymmetric": (random.random((11, 11)) < 0.65).astype(np.uint8),
    "nested rings": nested_rings().astype(np.uint8),
    "seam contacts": seam_contacts(),
    "full": np.ones((3, 3), np.uint8),
    "empty": np.zeros((3, 3), np.uint8),
}


@pytest.fixture(params=[("open", (1, 1), False), ("joined", (3, 2), False), ("open", (2, 3), True)])
def layout(request):
    return request.param


@pytest.fixture(params=CELLS)
def drawn(request, layout):
    """`drawn(format)` gives the file, the solver's geometry tiled, and a step's length in mm."""
    cell, (corners, tile, flat) = CELLS[request.param], layout

    def drawn(kind):
        exported = eesgen.export(
            cell[None],
            format=kind,
            period=f"{PERIOD_MM}mm",
            corners=corners,
            tile=tile,
            flat=flat,
            output="out",
        )
        name = min((n for n in exported.files if not n.endswith(".csv")), key=len)
        geometry = np.tile(resolve_corners(cell[None], corners)[0], tile[::-1])
        return Path("out", name), geometry, PERIOD_MM / len(cell) / 4

    return drawn


def assert_outline(shapes, geometry, step_mm):
    assert_same_metal(shapes, np.ones_like(geometry), step_mm)


def test_dxf_in_klayout(drawn):
    path, geometry, step_mm = drawn("dxf")
    document = ezdxf.readfile(path)
    audit = document.audit()
    assert not audit.errors and not audit.fixes
    (handle_seed,) = re.findall(r"\$HANDSEED\s+5\s+(\w+)", path.read_text())
    handles = (entity.dxf.handle for block in document.blocks for entity in block)
    assert all(int(handle, 16) < int(handle_seed, 16) for handle in handles)
    assert len(set(numbers := re.findall(r"\n  5\n(\w+)\n", path.read_text()))) == len(numbers)
    assert b"\r" not in path.read_bytes()
    assert document.units == ezdxf.units.MM
    options = db.LoadLayoutOptions()
    # Mode 2 fills every closed polyline, as the importers of field solvers do.
    options.dxf_unit, options.dxf_polyline_mode = 1000, 2
    layout = db.Layout()
    layout.read(str(path), options)
    for name in ("METAL", "METAL_HATCH"):
        shapes = klayout_shapes(layout, lambda layer, name=name: layer.name == name)
        assert_same_metal(shapes, geometry, step_mm)
    assert_outline(klayout_shapes(layout, lambda layer: layer.name == "OUTLINE"), geometry, step_mm)


def test_gds_in_klayout(drawn):
    path, geometry, step_mm = drawn("gds")
    layout = db.Layout()
    layout.read(str(path))
    assert_same_metal(klayout_shapes(layout, lambda layer: layer.layer == 1), geometry, step_mm)
    assert_outline(klayout_shapes(layout, lambda layer: layer.layer == 2), geometry, step_mm)


def test_gerber_in_klayout(drawn):
    path, geometry, step_mm = drawn("gerber")
    layout = klayout_gerber(path)
    assert_same_metal(klayout_shapes(layout, lambda layer: True), geometry, step_mm)
    outline = klayout_gerber(path.with_stem(f"{path.stem}-outline"))
    box = outline.top_cell().dbbox()
    # The line is 10 um wide.
    expected_um = np.array(geometry.shape) * step_mm * 1e3 + 10
    assert (box.height(), box.width()) == pytest.approx(expected_um, abs=0.1)


@pytest.mark.skipif(not shutil.which("gerbv"), reason="needs gerbv")
def test_gerber_in_gerbv(drawn):
    path, geometry, step_mm = drawn("gerber")
    height, width = geometry.shape
    # gerbv takes whole dots per inch, so each step's middle is looked up.
    dots = round(6 * 25.4 / step_mm)
    inches = f"{width * step_mm / 25.4:.5f}x{height * step_mm / 25.4:.5f}"
    options = f"-x png -D {dots} -B 0 -O 0.0x0.0 -W {inches} -b #000000 -f #ffffffff -o seen.png"
    finished = subprocess.run(["gerbv", *options.split(), path], capture_output=True, text=True)
    # gerbv 2.9 predates X2, and says so of each attribute.
    said = re.sub(r".*Unknown RS-274X extension found %T[FAD]%.*", "", finished.stderr)
    if geometry.any():
        assert "CRITICAL" not in said and "WARNING" not in said
    seen = np.asarray(Image.open("seen.png").convert("L"))[::-1] > 128
    rows, columns = ((np.indices(geometry.shape) + 0.5) * step_mm / 25.4 * dots).astype(int)
    assert np.array_equal(seen[rows, columns][::-1], geometry)


def test_svg_in_svgelements(drawn):
    path, geometry, step_mm = drawn("svg")
    assert_same_metal(svg_shapes(path, "cell"), geometry, step_mm)


def test_stl_in_trimesh(drawn):
    import trimesh

    path, geometry, step_mm = drawn("stl")
    if not geometry.any():
        assert path.read_bytes()[80:] == bytes(4)
        return
    mesh = trimesh.load_mesh(path)
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.nondegenerate_faces().all()
    assert mesh.volume == pytest.approx(geometry.sum() * step_mm**2 * 0.035, rel=1e-4)
    tops = mesh.triangles[mesh.face_normals[:, 2] > 0.5]
    assert_same_metal(shapely.polygons(tops[..., :2]), geometry, step_mm)
    stored = np.frombuffer(path.read_bytes()[84:], [("normal", "<f4", 3), ("rest", "V38")])
    assert np.allclose(stored["normal"], trimesh.triangles.normals(mesh.triangles)[0])


def test_png_in_pypng(drawn):
    import png

    path, geometry, step_mm = drawn("png")
    width, _, rows, details = png.Reader(bytes=path.read_bytes()).read()
    factor = width // geometry.shape[1]
    assert np.array_equal(1 - np.array(list(rows)), geometry.repeat(factor, 0).repeat(factor, 1))
    assert details["physical"].x == round(factor / step_mm * 1e3)


@pytest.mark.parametrize("corners", ["open", "joined"])
def test_rings_touch_nowhere_and_cuts_leave_no_crack(corners):
    cells = (np.random.default_rng(1).random((40, 10, 10)) < 0.6).astype(np.uint8)
    for geometry in resolve_corners(cells, corners):
        merged = polygons.merged(geometry)
        assert shapely.is_simple(shapely.multilinestrings(shapely.get_rings(merged)))
        cut_up = shapely.get_exterior_ring(polygons.without_holes(merged)[0])
        assert_same_metal(shapely.polygons(cut_up), geometry, 1)


@pytest.mark.parametrize("kind", ["dxf", "gds", "gerber", "svg"])
def test_a_panel_is_an_array_of_one_cell(kind):
    def size(tile):
        exported = eesgen.export(
            CELLS["random 9"], format=kind, period="4.5mm", corners="open", tile=tile
        )
        return sum(map(len, exported.contents.values()))

    assert size("100x100") < size("1x1") + 10_000
    assert not list(Path().iterdir())


@pytest.mark.parametrize("kind", ["png", "csv"])
@pytest.mark.parametrize("size", [9, 15])
def test_exported_patterns_come_back_as_they_were(kind, size):
    cells = np.random.default_rng(2).integers(2, size=(4, size, size))
    eesgen.export(cells, format=kind, period="4.5mm", corners="joined", output="out")
    assert sorted(eesgen.load("out").patterns.tolist()) == sorted(cells.tolist())


def test_gds_goes_to_a_folder_whose_name_is_not_ascii(monkeypatch):
    class AsOnWindows:
        def __init__(self, *arguments, library=gdstk.Library, **options):
            self.library = library(*arguments, **options)
            self.new_cell = self.library.new_cell

        def write_gds(self, path, **options):
            str(path).encode("ascii")
            self.library.write_gds(path, **options)

    monkeypatch.setattr(gdstk, "Library", AsOnWindows)
    home = Path("Müller 设计").absolute()
    home.mkdir()
    started_in = Path.cwd()
    eesgen.export(
        CELLS["random 9"], format="gds", period="4mm", corners="open", output=home / "out"
    )
    assert gdstk.read_gds(home / "out/9_0x5ab3.gds").cells[0].polygons
    assert Path.cwd() == started_in


def test_a_dxf_holds_nothing_of_the_design_before_it():
    def entities(codes):
        eesgen.export(eesgen.Batch.from_codes(codes, 9), **settings)
        drawing = ezdxf.readfile("out/9_0x42.dxf")
        return [[entity.dxftype() for entity in block] for block in drawing.blocks]

    settings = {"format": "dxf", "period": "4mm", "tile": "2x2", "output": "out", "force": True}
    alone = entities([0x42])
    assert entities([0x1A2B, 0x42]) == alone
    assert alone[0] == ["INSERT", "LWPOLYLINE"]


@pytest.mark.parametrize("kind", ["dxf", "png", "fab", "hfss"])
def test_corner_contacts_need_a_rule_before_they_are_drawn(kind):
    settings = {"format": kind, "period": "4mm", "substrate": "FR4:1mm", "freq": "9GHz"}
    with pytest.raises(eesgen.BadInput, match="--corners joined"):
        eesgen.export(np.eye(3), **settings)
    assert eesgen.export(
        np.eye(3), tile="2x2" if kind == "fab" else None, corners="joined", **settings
    ).table["corners"] == ["joined"]


def test_pixels_go_out_without_a_corner_rule_that_nobody_gave():
    eesgen.export(np.eye(3), format="csv", output="out")
    assert not eesgen.load("out").setup.states("corners")


def test_the_summary_gives_size_line_and_gap(run):
    np.save("cell.npy", np.eye(4)[[0, 1, 3, 2]] * [1, 1, 0, 0])
    finished = run("export cell.npy --format DXF --period 4mm --tile 20x10 --corners open")
    assert finished.out.splitlines()[-1].split()[-6:] == [
        "80",
        "×",
        "40",
        "mm",
        "0.75mm",
        "0.3536mm",
    ]
    assert len(list(Path("cell-dxf").glob("4_h*.dxf"))) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("dxf", "--period 4.5mm"),
        ("dwg --period 4mm", "Choose from: dxf"),
        ("dxf --period 4", "no unit"),
        ("dxf --period 4mm --tile 20", "like 20x10"),
        ("dxf --period 4mm --tile 0x5", "from 1 to 1,000"),
        ("dxf --period 40mm --tile 500x1", "9.999 m"),
        ("dxf --period 1um", "quarter pixel"),
        ("dxf --period 4mm --tile 200x200 --flat", "--flat takes at most"),
        ("gds --period 4mm --tile 600x1", "2.147 m"),
        ("gerber --period 4mm --tile 1x600", "2.147 m"),
        ("stl --period 4mm --tile 1000x1000", "triangles"),
        ("png --period 4mm --tile 1000x1000", "pixels"),
        ("meep --period 4mm --tile 2x2", "not for meep"),
        ("svg --period 4mm --thickness 1mm", "Only an STL"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(refused, words, cause):
    np.save("cell.npy", CELLS["random 9"])
    assert cause in refused(f"export cell.npy --corners open --format {words}")
    assert [path.name for path in Path().iterdir()] == ["cell.npy"]


# An L with a hole, whose edges lie on a grid of 0.1 mm in a cell of 5 by 3 mm.
DRAWN = Raster(
    np.array([[1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0]], np.uint8),
    np.array([0, 3, 20, 21, 50]) / 50,
    np.array([0, 1, 12, 19, 30]) / 30,
)
PIXELS = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 0, 1], [0, 0, 0, 0, 1]], np.uint8)
STACKED = [
    DRAWN.metal.repeat([1, 11, 7, 11], axis=0).repeat([3, 17, 1, 29], axis=1),
    PIXELS.repeat(10, axis=0).repeat(10, axis=1),
]


@pytest.mark.parametrize("kind", ["dxf", "hatch", "gds", "gerber", "stl", "svg"])
@pytest.mark.parametrize("flat", [False, True])
def test_each_sheet_of_a_stack_has_its_layer_and_none_is_mirrored(kind, flat):
    exported = eesgen.export(
        eesgen.Batch.from_sheets([(DRAWN, Raster(PIXELS))]),
        format=kind.replace("hatch", "dxf"),
        layers=["sheet:copper:18um", "FR4:1mm", "sheet:copper:70um"],
        period="5x3mm",
        tile="2x3",
        flat=flat,
        output="out",
    )
    stem = "out/" + exported.table["code"][0].replace(":", "_")
    for number, geometry in enumerate(STACKED, 1):
        assert_same_metal(shapes_of_sheet(kind, stem, number), np.tile(geometry, (3, 2)), 0.1)
    sizes = [exported.table[name] for name in ("width_mm", "height_mm", "line_mm")]
    assert sizes == [[10], [9], [0.1]]
    assert "seen from there" in exported.remarks[0]


def test_a_drawn_sheet_is_sampled_for_a_png_and_has_no_table_of_pixels():
    drawn = eesgen.Batch.from_sheets([(DRAWN,)])
    exported = eesgen.export(drawn, format="png", period="5x3mm", output="out")
    picture = Image.open(next(Path("out").glob("*.png")))
    assert np.array_equal(np.asarray(picture) == 0, STACKED[0].repeat(40, 0).repeat(40, 1))
    assert picture.info["dpi"] == pytest.approx([25.4 * 400] * 2, rel=1e-5)
    assert "moves the edges" in exported.remarks[0]
    exported = eesgen.export(drawn, format="csv")
    assert exported.files == ["eesgen-index.csv"] and "no table of pixels" in exported.remarks[0]


@pytest.mark.parametrize("kind", ["png", "csv"])
def test_a_stack_of_rectangular_cells_comes_back_as_it_was(kind):
    stack = eesgen.Batch.from_sheets([(Raster(PIXELS), Raster(np.eye(4, 2, dtype=np.uint8)))])
    eesgen.export(stack, format=kind, period="5x3mm", corners="joined", output="out")
    back = eesgen.load("out")
    assert (back.names, back.corners) == (stack.names, "joined")


def test_a_curved_drawing_that_was_never_solved_goes_out_as_drawn():
    drawing = ezdxf.new(units=ezdxf.units.MM)
    drawing.modelspace().add_circle((0, 0), 3)
    drawing.saveas("disc.dxf")
    said = " ".join(eesgen.export("disc.dxf", format="gds", period="8mm", output="out").remarks)
    (top,) = gdstk.read_gds(next(Path("out").glob("*.gds"))).top_level()
    (disc,) = top.get_polygons(layer=1, datatype=0)
    assert np.hypot(*(disc.points - 4000).T) == pytest.approx(3000, abs=1)
    assert "centred in the period" in said
