import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.image import imsave
from PIL import Image

import eesgen

# No mirror or turn maps it onto itself.
CELL = np.random.default_rng(5).integers(2, size=(9, 9), dtype=np.uint8)
ISLAND = np.pad(CELL, 1)


def refusal(source, **reading):
    with pytest.raises(eesgen.BadInput) as caught:
        eesgen.load(source, **reading)
    return str(caught.value)


def picture(bare, metal, dtype=np.uint8, cell=CELL):
    return Image.fromarray(np.array([bare, metal], dtype)[cell])


PICTURES = {
    "1-bit": picture(True, False, bool),
    "grey": picture(230, 40),
    "16-bit": picture(60000, 3000, np.uint16),
    "8 bits in 16": picture(255, 0, np.uint16),
    "12 bits in 16": picture(4095, 0, np.uint16),
    "RGB": picture((240, 240, 200), (184, 115, 51)),
    "palette": picture((255, 255, 255), (0, 0, 160)).quantize(2),
    "opaque alpha": picture((255, 255, 255, 255), (0, 0, 0, 255)),
    "black on clear": picture((0, 0, 0, 0), (0, 0, 0, 255)),
    "palette on clear": picture((0, 0, 0, 0), (0, 0, 0, 255)).quantize(2),
    "grey on clear": picture((0, 0), (140, 255)),
}


@pytest.mark.parametrize("side", [9, 18, 63, 100])
@pytest.mark.parametrize("kind", PICTURES)
def test_png_of_any_kind_and_enlargement_gives_the_same_cell(kind, side):
    PICTURES[kind].resize((side, side), Image.Resampling.NEAREST).save("cell.PNG", "PNG")
    assert np.array_equal(eesgen.load("cell.PNG").patterns, [CELL])
    assert np.array_equal(eesgen.load("cell.PNG", invert=True).patterns, [1 - CELL])


def test_a_png_of_large_blocks_keeps_a_sensible_grid():
    patch = np.pad(np.ones((8, 8), np.uint8), 4)
    for cell, factor in ((patch, 1), (np.pad(np.ones((3, 3), np.uint8), 3), 10), (0 * CELL, 2)):
        picture(255, 0, cell=cell.repeat(factor, 0).repeat(factor, 1)).save("cell.png")
        assert np.array_equal(eesgen.load("cell.png").patterns, [cell])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (picture(255, 0).resize((90, 90), Image.Resampling.BILINEAR), "smoothing"),
        (picture(255, 0, cell=np.pad(np.ones((37, 61), int), 101)), "Crop"),
        (picture(0, 1), "too close"),
        (picture(255, 0, cell=np.eye(3, dtype=int).repeat(9, 0).repeat(9, 1)), "how many pixels"),
        (Image.new("1", (8200, 8200)), "8192"),
    ],
)
def test_bad_png_is_refused_with_its_cause(image, cause):
    image.save("cell.png")
    assert cause in refusal("cell.png")


@pytest.mark.parametrize("suffix", ["bmp", "tif", "gif"])
def test_other_formats_give_the_same_cell(suffix):
    picture(255, 0).resize((45, 45), Image.Resampling.NEAREST).save(f"cell.{suffix}")
    assert np.array_equal(eesgen.load(f"cell.{suffix}").patterns, [CELL])


def test_the_pages_of_a_tiff_are_a_stack():
    pages = [picture(1.0, 0.0, np.float32, cell) for cell in (CELL, CELL.T)]
    pages[0].save("cells.tiff", save_all=True, append_images=pages[1:])
    assert np.array_equal(eesgen.load("cells.tiff").patterns, [CELL, CELL.T])


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(8, 32), st.floats(1, 30), st.booleans())
def test_a_cell_enlarged_by_any_factor_comes_back(seed, size, factor, rounds_down):
    cell = np.random.default_rng(seed).integers(2, size=(size, size), dtype=np.uint8)
    side = round(size * factor)
    # OpenCV rounds down, and Pillow takes the middle of each pixel.
    source = ((np.arange(side) + 0.5 * (not rounds_down)) * size / side).astype(int)
    picture(255, 0, cell=cell[np.ix_(source, source)]).save("cell.png")
    assert np.array_equal(eesgen.load("cell.png", pixels=size).patterns, [cell])
    if factor > 4:
        assert np.array_equal(eesgen.load("cell.png").patterns, [cell])


def test_a_fine_drawing_keeps_its_own_pixels():
    y, x = abs(np.mgrid[:151, :151] - 75)
    for drawing in ((x < 62) & (y < 8) | (y < 62) & (x < 8), abs(np.hypot(x, y) - 60) < 4):
        picture(255, 0, cell=drawing.astype(int)).save("cell.png")
        assert np.array_equal(eesgen.load("cell.png").patterns, [drawing])


def test_a_colour_map_is_not_guessed():
    imsave("cell.png", CELL)
    assert "#440154 or #fde724" in refusal("cell.png")
    for colour, cell in (("light", CELL), ("Yellow", CELL), ("dark", 1 - CELL), ("#405", 1 - CELL)):
        assert np.array_equal(eesgen.load("cell.png", metal_colour=colour).patterns, [cell])
    assert "dark, light or a colour" in refusal("cell.png", metal_colour="copper")
    assert "leave --invert out" in refusal("cell.png", metal_colour="dark", invert=True)


def plot(cell, colours, axes, **saving):
    figure = Figure(figsize=(4, 3))
    panel = figure.subplots()
    drawn = panel.imshow(cell, cmap=colours)
    if axes == "labelled":
        panel.set_title("Cell 3")
        figure.colorbar(drawn)
    elif axes == "frame":
        panel.set(xticks=[], yticks=[])
    else:
        panel.set_axis_off()
    figure.savefig("cell.png", **saving)


@pytest.mark.parametrize("cell", [CELL, ISLAND, 1 - ISLAND], ids=["any", "island", "grid"])
@pytest.mark.parametrize(
    ("colours", "axes"), [("binary", "labelled"), ("viridis", "labelled"), ("viridis", "none")]
)
def test_a_plot_that_shows_its_edge_is_read(cell, colours, axes):
    plot(cell, colours, axes, dpi=150)
    metal = "yellow" if colours == "viridis" else None
    assert np.array_equal(eesgen.load("cell.png", metal_colour=metal).patterns, [cell])


def test_a_thin_frame_is_no_ring():
    plot(ISLAND, "binary", "frame", bbox_inches="tight")
    assert np.array_equal(eesgen.load("cell.png").patterns, [ISLAND])


@pytest.mark.parametrize("saving", [{}, {"bbox_inches": "tight"}])
def test_a_margin_in_the_colour_of_the_cell_needs_its_pixels(saving):
    plot(ISLAND, "binary", "none", **saving)
    assert "margin" in refusal("cell.png")
    assert np.array_equal(eesgen.load("cell.png", pixels=11).patterns, [ISLAND])
    assert "don't fit one grid of 7" in refusal("cell.png", pixels=7)


def test_edges_that_may_fit_a_usual_grid_by_chance_are_not_moved_unasked():
    patch = np.pad(np.ones((78, 78), int), 11)
    picture(255, 0, cell=patch).save("cell.png")
    assert "100 pixels, or an enlarged one of 9" in refusal("cell.png")
    assert np.array_equal(eesgen.load("cell.png", pixels=100).patterns, [patch])
    assert eesgen.load("cell.png", pixels=9).patterns.sum() == 49
