import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from eesgen import BadInput
from eesgen.cells.classes import HP, LP, POLARISING, classify, classify_codes
from eesgen.cells.geometry import corner_contacts, resolve_corners
from eesgen.cells.space import OCTANT_SIZES, CellSpace, octant_codes

ALL_9 = np.arange(2**15, dtype=np.uint64)


@st.composite
def sized_codes(draw):
    size = draw(st.sampled_from(OCTANT_SIZES))
    return draw(st.integers(0, 2 ** CellSpace.octant(size).bit_count - 1)), size


def spans_by_labelling(cells, structure=None):
    def spans(cell):
        pieces, _ = ndimage.label(cell, structure)
        return bool((set(pieces[0]) & set(pieces[-1])) - {0})

    return np.array([spans(cell) for cell in cells])


def picture(*rows):
    return np.array([[[mark == "#" for mark in row] for row in rows]], np.uint8)


def test_bit_order_is_the_published_one():
    assert CellSpace.octant(9).bit_of_pixel[:5].tolist() == [
        [0, 2, 5, 9, 14, 9, 5, 2, 0],
        [2, 1, 4, 8, 13, 8, 4, 1, 2],
        [5, 4, 3, 7, 12, 7, 3, 4, 5],
        [9, 8, 7, 6, 11, 6, 7, 8, 9],
        [14, 13, 12, 11, 10, 11, 12, 13, 14],
    ]
    assert np.flatnonzero(CellSpace.octant(9).decode(np.array([1], np.uint64))).tolist() == [
        0,
        8,
        72,
        80,
    ]


@given(sized_codes())
def test_code_survives_image_and_text(code_and_size):
    code, size = code_and_size
    cell = CellSpace.octant(size).decode(np.array([code], np.uint64))
    assert np.array_equal(cell[0], cell[0].T)
    assert np.array_equal(cell[0], cell[0, ::-1])
    codes, symmetric = octant_codes(cell)
    assert (codes.tolist(), symmetric.tolist()) == ([code], [True])
    assert CellSpace.parse(CellSpace.octant(size).name(code)) == (CellSpace.octant(size), code)


@pytest.mark.parametrize("text", ["9:0x8000", "8:0x1", "33:0x1", "0x1a", "9:12"])
def test_impossible_codes_are_refused(text):
    with pytest.raises(BadInput):
        CellSpace.parse(text)


def test_asymmetric_cell_has_no_code():
    assert not octant_codes(picture("#..", "...", "..."))[1][0]


def test_whole_9x9_space_agrees_with_labelling():
    classes = classify_codes(ALL_9, CellSpace.octant(9))
    assert np.array_equal(classes, spans_by_labelling(CellSpace.octant(9).decode(ALL_9)))
    assert np.bincount(classes).tolist() == [22_717, 10_051]
    assert np.sum(classify_codes(ALL_9, CellSpace.octant(9, "joined")) != classes) == 12_666


@pytest.mark.parametrize("size", [3, 5, 11, 15, 19])
@pytest.mark.parametrize("corners", ["open", "joined"])
def test_class_is_that_of_the_resolved_geometry(size, corners):
    codes = np.random.default_rng(size).integers(
        2 ** CellSpace.octant(size).bit_count, size=701, dtype="u8"
    )
    cells = CellSpace.octant(size).decode(codes)
    classes = classify_codes(codes, CellSpace.octant(size, corners))
    assert np.array_equal(classes, spans_by_labelling(resolve_corners(cells, corners)))
    # A shifted cell is the same surface, and takes the path for asymmetric cells.
    assert np.array_equal(classify(np.roll(cells, (1, 2), (1, 2)), corners), classes)


@pytest.mark.parametrize(
    ("rows", "open_class", "joined_class"),
    [
        (("....", "####", "....", "...."), POLARISING, POLARISING),
        ((".#..", "####", ".#..", ".#.."), HP, HP),
        (("#.", ".#"), LP, HP),
        (("##..", ".##.", "..##", "#..#"), POLARISING, POLARISING),
        # It touches both edges, but its ends don't meet across the seam.
        ((".....", "###..", "..#..", "..###", "....."), LP, LP),
        (("#",), HP, HP),
    ],
)
def test_imported_cells_are_classed_by_their_tiling(rows, open_class, joined_class):
    assert classify(picture(*rows), "open")[0] == open_class
    assert classify(picture(*rows), "joined")[0] == joined_class


@pytest.mark.parametrize(("corners", "fill"), [("open", 0), ("joined", 1)])
def test_each_contact_gets_a_half_pixel_square(corners, fill):
    cells = np.random.default_rng(0).integers(2, size=(50, 6, 6), dtype=np.uint8)
    expected = cells.repeat(4, 1).repeat(4, 2)
    for design, row, column in np.ndindex(cells.shape):
        block = cells[design][np.ix_([row - 1, row], [column - 1, column])].tolist()
        if block in ([[1, 0], [0, 1]], [[0, 1], [1, 0]]):
            expected[design][np.ix_([4 * row - 1, 4 * row], [4 * column - 1, 4 * column])] = fill
    geometry = resolve_corners(cells, corners)
    assert np.array_equal(geometry, expected)
    assert not corner_contacts(geometry).any()
