import numpy as np
import pytest
import shapely
from scipy import ndimage

from eesgen.cells import rules
from eesgen.cells.geometry import resolve_corners

RULES = ("open", "joined")


def cell(*rows):
    return np.array([[[int(pixel == "#") for pixel in row] for row in rows]], np.uint8)


def random_cells(count, size, grain=1, seed=0):
    """Coarse grains, shifted apart, give wide features that pass each other diagonally."""
    random = np.random.default_rng(seed)
    layers = random.random((2, count, size, size)) < random.uniform(0.1, 0.6, (count, 1, 1))
    first, second = layers.repeat(grain, axis=2).repeat(grain, axis=3)
    return (first | np.roll(second, (grain // 2, grain // 3), axis=(1, 2))).astype(np.uint8)


def klayout_minimum(geometry, check):
    """KLayout's Euclidean width or space check, in pixels, around the middle of 3×3 cells."""
    from klayout import db

    side, scale = len(geometry), 1000
    metal = db.Region()
    changes = np.diff(np.tile(geometry, (3, 3)), prepend=0, append=0)
    for row, start, _, stop in np.argwhere(changes).reshape(-1, 4).tolist():
        metal.insert(db.Box(start, row, stop, row + 1) * scale)
    middle = db.Box(side, side, 2 * side, 2 * side) * scale
    pairs = getattr(metal.merged(), check)(side * scale)
    inner = db.Box(1, 1, 3 * side * scale - 1, 3 * side * scale - 1)
    ends = [
        [(edge.x1, edge.y1, edge.x2, edge.y2) for edge in edges]
        for edges in ((pair.first, pair.second) for pair in pairs.each())
        if all(inner.touches(edge.bbox()) for edge in edges) and middle.touches(edges[0].bbox())
    ]
    first, second = shapely.linestrings(np.reshape(ends, (-1, 2, 2, 2)).astype(float)).T
    return shapely.distance(first, second).min(initial=np.inf) / scale / 4


@pytest.mark.parametrize("corners", RULES)
@pytest.mark.parametrize(("size", "grain"), [(4, 1), (2, 4)])
def test_lines_and_gaps_are_those_that_klayout_measures(size, grain, corners):
    cells = random_cells(15, size, grain)
    geometry = resolve_corners(cells, corners)
    for rule, check in ((rules.smallest_gap, "space_check"), (rules.smallest_line, "width_check")):
        expected = [klayout_minimum(one, check) for one in geometry]
        assert rule(cells, corners) == pytest.approx(expected)


def test_a_contact_across_the_seam_leaves_a_diagonal_gap_or_neck():
    seam = cell("#...", "....", "....", "...#")
    assert rules.contact_count(seam) == 1
    assert rules.smallest_gap(seam, "open") == pytest.approx(2**0.5 / 4)
    assert rules.smallest_line(seam, "joined") == pytest.approx(2**0.5 / 4)
    assert (rules.loose_islands(seam, "open"), rules.loose_islands(seam, "joined")) == (2, 1)


def test_a_gap_is_measured_from_corner_to_corner():
    squares = np.zeros((1, 20, 20), np.uint8)
    squares[0, :2, :2] = squares[0, 5:7, 6:8] = 1
    assert rules.smallest_gap(squares) == rules.smallest_gap(squares[:, ::-1]) == 5
    assert rules.smallest_line(1 - squares) == 5


def test_the_empty_and_the_full_cell_have_no_line_or_gap():
    cells = np.stack([np.zeros((3, 3), np.uint8), np.ones((3, 3), np.uint8)])
    assert np.isinf([rules.smallest_gap(cells), rules.smallest_line(cells)]).all()
    assert rules.loose_islands(cells).tolist() == [0, 0]
    assert rules.smallest_gap(cells[:0]).shape == rules.loose_islands(cells[:0]).shape == (0,)


@pytest.mark.parametrize("corners", RULES)
def test_no_rule_depends_on_where_the_cell_is_cut_or_on_its_batch(corners):
    cells = random_cells(1500, 7)
    moved = np.roll(cells, (2, 3), axis=(1, 2)).transpose(0, 2, 1)[::-1]
    for rule in (rules.smallest_gap, rules.smallest_line, rules.loose_islands):
        assert np.array_equal(rule(cells, corners), rule(moved, corners)[::-1])
    assert rules.metal_fill(cells, corners) == pytest.approx(
        resolve_corners(cells, corners).mean(axis=(1, 2))
    )


@pytest.mark.parametrize("corners", RULES)
def test_islands_are_the_pieces_that_never_reach_the_edge_of_a_large_panel(corners):
    cells = random_cells(60, 5, seed=1)
    expected = []
    for geometry in resolve_corners(cells, corners):
        pieces, _ = ndimage.label(np.tile(geometry, (9, 9)))
        boxes = ndimage.find_objects(pieces)
        expected.append(
            sum(all(80 <= span.start < 100 and span.stop < 180 for span in box) for box in boxes)
        )
    assert rules.loose_islands(cells, corners).tolist() == expected
