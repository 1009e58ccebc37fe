"""DXF, GDSII and smooth pictures as designs."""

from pathlib import Path

import ezdxf
import gdstk
import numpy as np
import pytest
import shapely
from PIL import ExifTags, Image, ImageDraw
from shapely import affinity, box

import eesgen
from eesgen import BadInput
from eesgen.api.design import DesignRequest
from eesgen.sampling.known import read_known

CELL = box(0, 0, 10, 10)
ELL = box(1, 1, 1.7, 4.1) | box(1, 1, 3.3, 1.5)


def corners(shape):
    return list(shape.exterior.coords)[:-1]


def metal_mm(batch, sheet=0):
    raster, (x_m, y_m) = batch.designs[0][sheet], batch.setup.lattice_m
    x, y = 1e3 * x_m * raster.lines[0], 1e3 * y_m * (1 - raster.lines[1])
    row, column = np.nonzero(raster.metal)
    return shapely.union_all(box(x[column], y[row + 1], x[column + 1], y[row]))


def assert_is(batch, expected, sheet=0):
    assert (metal_mm(batch, sheet) ^ expected).area < 1e-4


def assert_is_close(batch, expected):
    found = metal_mm(batch)
    assert found.area == pytest.approx(expected.area, rel=0.015)
    assert found.within(expected.buffer(0.12)) and expected.within(found.buffer(0.12))


class Dxf:
    def __init__(self, folder):
        self.path, self.document = folder / "cell.dxf", ezdxf.new(units=ezdxf.units.MM)
        self.model = self.document.modelspace()

    def add(self, shape, layer="0", to=None):
        space = self.model if to is None else to
        space.add_lwpolyline(corners(shape), close=True, dxfattribs={"layer": layer})
        return self

    def load(self, **options):
        self.document.saveas(self.path)
        return eesgen.load(self.path, **options)


@pytest.fixture
def bare(tmp_path):
    return Dxf(tmp_path)


@pytest.fixture
def dxf(bare):
    return bare.add(CELL, "Outline")


def test_squares_on_a_grid_are_that_cell_of_pixels():
    inputs = Path(__file__).parent / "inputs"
    batch = eesgen.load(inputs / "drawing_cell_A.dxf")
    assert batch.names == eesgen.load(inputs / "cell_A.csv").names
    assert batch.setup.period_m == 6e-3 and not batch.setup.states("corners")


@pytest.mark.parametrize("tile", ["1x1", "30x20"])
@pytest.mark.parametrize(("kind", "rule"), [("dxf", "open"), ("gds", "joined")])
def test_exports_come_back_as_the_same_designs(tmp_path, kind, tile, rule):
    batch = eesgen.Batch.from_codes([0, 0x7FFF, 0x1A2B, 0x476C], 9, corners=rule)
    eesgen.export(batch, format=kind, period="10mm", tile=tile, output=tmp_path / "out")
    for name, geometry in zip(batch.names, batch.geometry, strict=True):
        found = eesgen.load(tmp_path / "out" / f"{name.replace(':', '_')}.{kind}")
        assert found.names == [name] and found.setup.period_m == 0.01
        assert np.array_equal(found.geometry[0], geometry)


def test_a_thin_line_stays_as_it_is_drawn(dxf):
    grid = box(0, 4.9875, 10, 5.0125), box(4.9875, 0, 5.0125, 10)
    batch = dxf.add(grid[0]).add(grid[1]).load()
    assert batch.designs[0][0].metal.shape == (3, 3)
    assert_is(batch, grid[0] | grid[1])


def test_a_drawing_with_no_outline_is_centred(bare):
    batch = bare.add(affinity.translate(ELL, 500, -70)).load(period="8x6mm")
    assert_is(batch, affinity.translate(ELL, 4 - 2.15, 3 - 2.55))


@pytest.mark.parametrize(
    ("code", "unit", "scale"), [(1, None, 1 / 25.4), (13, None, 1e3), (0, "cm", 0.1), (6, "mm", 1)]
)
def test_units(bare, code, unit, scale):
    bare.document.header["$INSUNITS"] = code
    for shape, layer in ((ELL, "0"), (CELL, "OUTLINE")):
        bare.add(affinity.scale(shape, scale, scale, origin=(0, 0)), layer)
    assert_is(bare.load(unit=unit), ELL)


def test_an_outline_within_another_is_a_hole_and_a_copy_changes_nothing(dxf):
    outer, hole, island = box(1.1, 1, 9, 9), box(2, 2.3, 8, 8), box(4, 4, 5.7, 6)
    for shape in (hole, island, outer, outer, hole):
        dxf.add(shape)
    assert_is(dxf.load(), (outer - hole) | island)
    assert_is(dxf.load(invert=True), CELL - ((outer - hole) | island))


def test_a_hatch_with_its_outlines_and_notes_beside_it(dxf):
    outer, hole = box(1.1, 1, 9, 9), box(2, 2.3, 8, 8)
    hatch = dxf.model.add_hatch()
    for shape in (outer, hole):
        hatch.paths.add_polyline_path(corners(shape))
    dxf.model.add_text("rev B")
    dxf.model.add_linear_dim((0, 12), (0, 10), (10, 10)).render()
    dxf.document.layers.add("draft").off()
    assert_is(dxf.add(outer).add(ELL, "draft").load(), outer - hole)


def test_circles(dxf):
    for radius in (4, 3.4):
        dxf.model.add_circle((5, 5), radius)
    batch = dxf.load()
    middle = shapely.Point(5, 5)
    assert_is_close(batch, middle.buffer(4, 64) - middle.buffer(3.4, 64))
    metal = batch.designs[0][0].metal
    assert np.array_equal(metal, metal.T) and np.array_equal(metal, metal[::-1])


@pytest.mark.parametrize("drawn_as", ["lines and arcs", "bulges", "mirrored arcs"])
def test_a_slot_with_round_ends(dxf, drawn_as):
    if drawn_as == "bulges":
        dxf.model.add_lwpolyline([(3, 4, 0), (6, 4, 1), (6, 6, 0), (3, 6, 1)], "xyb", close=True)
    else:
        dxf.model.add_line((3, 4), (6, 4.00001))
        dxf.model.add_line((3, 6), (6, 6))
        dxf.model.add_arc((6, 5), 1, -90, 90)
        if drawn_as == "mirrored arcs":
            dxf.model.add_arc((-3, 5), 1, -90, 90, dxfattribs={"extrusion": (0, 0, -1)})
        else:
            dxf.model.add_arc((3, 5), 1, 90, 270)
    batch = dxf.load()
    assert_is_close(batch, shapely.LineString([(3, 5), (6, 5)]).buffer(1, 64))
    assert metal_mm(batch).bounds[1::2] == pytest.approx((4, 6), abs=1e-4)


def test_a_polyline_with_a_width_is_a_track(dxf):
    track = [(0, 3), (4.3, 3), (4.3, 7), (10, 7)]
    dxf.model.add_lwpolyline(track, dxfattribs={"const_width": 0.3})
    assert_is(
        dxf.load(), shapely.LineString(track).buffer(0.15, cap_style="flat", join_style="mitre")
    )


def test_blocks_turn_mirror_nest_and_repeat_as_ezdxf_places_them(dxf):
    inner, outer = dxf.document.blocks.new("A", base_point=(1, 1)), dxf.document.blocks.new("B")
    dxf.add(ELL, to=inner)
    outer.add_blockref("A", (0.2, 0), dxfattribs={"xscale": -0.5, "yscale": 0.4})
    placed = dxf.model.add_blockref("B", (8, 2), dxfattribs={"rotation": 90, "layer": "copper"})
    placed.set_scale(1.2).grid((2, 3), (3.1, 2.5))
    flat = [
        e
        for one in placed.multi_insert()
        for i in one.virtual_entities()
        for e in i.virtual_entities()
    ]
    expected = [shapely.Polygon([p.vec2 for p in entity.vertices_in_wcs()]) for entity in flat]
    assert len(expected) == 6
    assert_is(dxf.load(drawing_layer="Copper"), shapely.union_all(expected))


def test_layers_are_chosen_joined_or_stacked(dxf):
    bar = box(0, 7, 10, 7.3)
    dxf.add(ELL, "top").add(bar, "bottom")
    with pytest.raises(BadInput, match=r"layers BOTTOM, TOP.*--drawing-layer"):
        dxf.load()
    assert_is(dxf.load(drawing_layer="top+bottom"), ELL | bar)
    stack = dxf.load(drawing_layer=["top", "bottom"])
    assert_is(stack, ELL, 0)
    assert_is(stack, bar, 1)


def test_a_triangular_lattice_drawn_with_whole_elements(bare):
    cell, elements = box(0, 0, 10, 17.32), []
    for x, y in (*corners(cell), (5, 8.66)):
        elements.append(box(x - 2.1, y - 2.1, x + 2.1, y + 2.1))
        bare.add(elements[-1])
    assert_is(bare.add(cell, "unit cell").load(), shapely.union_all(elements) & cell)


@pytest.mark.parametrize(
    ("draw", "options", "cure"),
    [
        (lambda d: d.add(ELL).document.header.__setitem__("$INSUNITS", 0), {}, "--unit mm"),
        (lambda d: d.add(ELL), {}, "--period 10mm.*OUTLINE"),
        (lambda d: d.add(ELL), {"period": "3mm"}, "2.3mm x 3.1mm.*larger than the period"),
        (lambda d: d.add(CELL, "OUTLINE").add(box(0, 4, 13, 5) | box(12, 4, 13, 7)), {}, "larger"),
        (lambda d: d.add(CELL, "OUTLINE").add(ELL), {"period": "8mm"}, "Leave --period out"),
        (lambda d: d.add(ELL, "OUTLINE"), {}, "one upright rectangle"),
        (
            lambda d: d.model.add_lwpolyline([(1, 2), (5, 2), (5, 5)]),
            {},
            r"ends at \(1, 2\). Close",
        ),
        (lambda d: d.model.add_text("empty"), {}, "no shapes"),
        (lambda d: d.model.add_polymesh((2, 2)), {}, "Explode"),
        (lambda d: d.add(ELL), {"drawing_layer": "top"}, "Choose from: 0"),
        (lambda d: d.model.add_circle((np.inf, 0), 1), {}, "finite|damaged"),
    ],
)
def test_bad_drawings_get_their_cure(bare, draw, options, cure):
    draw(bare)
    with pytest.raises(BadInput, match=f"cell.dxf: .*({cure})"):
        bare.load(**options)


@pytest.mark.parametrize(
    ("depth", "copies", "limit"), [(17, 1, "16 deep"), (6, 30, "100,000 points")]
)
def test_nesting_is_limited(dxf, depth, copies, limit):
    dxf.add(ELL, to=dxf.document.blocks.new("0"))
    for level in range(1, depth + 1):
        block = dxf.document.blocks.new(str(level))
        block.add_blockref(str(level - 1), (0, 0)).grid((copies, 1), (1, 1))
    dxf.model.add_blockref(str(depth), (0, 0))
    with pytest.raises(BadInput, match=limit):
        dxf.load()


def test_a_block_that_holds_itself(dxf):
    dxf.document.blocks.new("A").add_blockref("A", (1, 1))
    dxf.model.add_blockref("A", (0, 0))
    with pytest.raises(BadInput, match="holds itself"):
        dxf.load()


def test_edges_that_cross_without_end(dxf):
    dxf.model.add_lwpolyline(10 * np.random.default_rng(0).random((5000, 2)), close=True)
    with pytest.raises(BadInput, match="cross or overlap"):
        dxf.load()


@pytest.fixture
def gds(tmp_path):
    """In nanometres: a mirrored and turned array, a frame with a hole, a path and the outline."""
    library = gdstk.Library(unit=1e-9, precision=1e-9)
    element = library.new_cell("element").add(gdstk.Polygon(1e6 * np.array(corners(ELL)), 5))
    top = library.new_cell("top").add(
        gdstk.Reference(element, (1e6, 0), np.pi / 2, 0.5, True, 2, 1, (2.5e6, 0)),
        *gdstk.boolean(
            gdstk.rectangle((5e6, 1e6), (9e6, 5e6)),
            gdstk.rectangle((6e6, 2e6), (8.3e6, 4e6)),
            "not",
            layer=5,
        ),
        gdstk.FlexPath([(0, 8e6), (1e7, 8e6)], 25e3, simple_path=True, layer=5),
    )
    expected = [shapely.make_valid(shapely.Polygon(p.points / 1e6)) for p in top.get_polygons()]
    top.add(gdstk.rectangle((0, 0), (1e7, 1e7), 2))
    library.write_gds(tmp_path / "cell.gds")
    return tmp_path / "cell.gds", shapely.union_all(expected)


def test_gdsii_is_placed_as_gdstk_flattens_it(gds):
    assert_is(eesgen.load(gds[0]), gds[1])


def test_a_cell_may_be_named_in_any_encoding(gds):
    gds[0].write_bytes(gds[0].read_bytes().replace(b"top\0", "töp\0".encode("cp1252")))
    assert_is(eesgen.load(gds[0]), gds[1])


def test_files_that_are_cut_short(gds, dxf):
    dxf.add(ELL).load()
    for path in (gds[0], dxf.path):
        path.write_bytes(path.read_bytes()[:300])
        with pytest.raises(BadInput, match="damaged"):
            eesgen.load(path)


def picture(path, draw, side, smoothing):
    image = Image.new("L", (side * smoothing,) * 2, 255)
    draw(ImageDraw.Draw(image), side * smoothing / 10)
    image.reduce(smoothing).save(path)
    return path


@pytest.mark.parametrize(("side", "smoothing"), [(200, 8), (1500, 1)])
def test_a_smooth_picture_of_a_ring(tmp_path, side, smoothing):
    def ring(pen, mm):
        pen.ellipse([mm, mm, 8 * mm - 1, 8 * mm - 1], 0)
        pen.ellipse([2 * mm, 2 * mm, 7 * mm - 1, 7 * mm - 1], 255)

    batch = eesgen.load(picture(tmp_path / "ring.png", ring, side, smoothing), period="10mm")
    middle = shapely.Point(4.5, 5.5)
    assert_is_close(batch, middle.buffer(3.5, 64) - middle.buffer(2.5, 64))
    assert max(batch.designs[0][0].metal.shape) < 130


def test_a_smoothed_straight_edge_is_found_between_the_pixels(tmp_path):
    def patch(pen, mm):
        pen.rectangle([1.23 * mm, 2.16 * mm, 7.74 * mm - 1, 8.05 * mm - 1], 0)

    batch = eesgen.load(picture(tmp_path / "patch.png", patch, 100, 10), period="10mm")
    assert batch.designs[0][0].metal.shape == (3, 3)
    assert metal_mm(batch).bounds == pytest.approx((1.23, 1.95, 7.74, 7.84), abs=0.01)


def test_arcs_whose_ends_were_rounded_to_a_micrometre_meet(dxf):
    for start in (0, 180):
        dxf.model.add_arc((5, 5), 4, start + 0.01, start + 180)
    assert_is_close(dxf.load(), shapely.Point(5, 5).buffer(4, 64))


@pytest.mark.parametrize("saved", ["in its transparency", "turned, with a note of that"])
def test_a_smooth_picture_as_other_programs_save_it(tmp_path, saved):
    plain = picture(
        tmp_path / "a.png", lambda pen, mm: pen.ellipse([mm, mm, 5 * mm, 7 * mm], 0), 100, 10
    )
    grey = Image.open(plain).convert("L")
    if saved == "in its transparency":
        Image.merge("LA", [grey.point(lambda _: 0), grey.point(lambda v: 255 - v)]).save("b.png")
    else:
        notes = Image.Exif()
        notes[ExifTags.Base.Orientation] = 6
        grey.transpose(Image.Transpose.ROTATE_90).save("b.png", exif=notes)
    assert eesgen.load("b.png").names == eesgen.load(plain).names


def test_sheets_with_no_outline_are_not_moved_against_each_other(tmp_path):
    def stack_of(*shapes):
        for number, shape in enumerate(shapes):
            Dxf(tmp_path).add(shape).document.saveas(f"{number}.dxf")
        return eesgen.load(["0.dxf", "1.dxf"], period="10mm")

    assert_is(stack_of(box(-1, -3, 1, 3), box(-2, -1, 2, 1)), box(3, 4, 7, 6), sheet=1)
    with pytest.raises(BadInput, match="lie 2mm apart"):
        stack_of(box(-1, -3, 1, 3), box(0, -1, 4, 1))


def test_a_range_of_periods_does_not_size_a_known_drawing(dxf):
    dxf.add(ELL).load()
    asked = DesignRequest.of({"period": "8-14mm", "stopbands": "9GHz:9dB", "known": dxf.path})
    assert read_known(asked, eesgen.CellSpace.odd(9), sheets=1).files == [dxf.path]
