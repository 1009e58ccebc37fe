import numpy as np
import pytest

from eesgen.cells import measures
from eesgen.cells.cell import Cell, are_plain
from eesgen.cells.geometry import corner_contacts
from eesgen.cells.space import CellSpace


@pytest.mark.parametrize("symmetry", ["square", "mirrors", "none"])
def test_a_cell_has_the_measures_of_its_pattern(symmetry):
    random, space = np.random.default_rng(0), CellSpace.odd(5, symmetry)
    codes = space.random(random, 200)
    patterns = space.decode(codes)
    pixels = patterns if symmetry == "none" else space.quadrants(codes)
    plain = are_plain(pixels, symmetry != "none")
    is_blank = np.ptp(patterns, axis=(1, 2)) == 0
    assert list(plain) == list(~corner_contacts(patterns).any(axis=(1, 2)) & ~is_blank)

    for one, pattern in zip(pixels[plain], patterns[plain], strict=True):
        even = Cell.even(one, symmetry)
        assert np.array_equal(even.pattern.metal, pattern)
        sizes = [shares * random.uniform(0.2, 1, len(shares)) for shares in even.sizes]
        sizes = [shares * even.sizes[0].sum() / shares.sum() for shares in sizes]
        for cell in (even, even.merged, Cell.stretched(one, symmetry, *sizes)):
            both = measures.smallest_line_m, measures.smallest_gap_m
            assert cell.fill == pytest.approx(measures.metal_fill(cell.pattern))
            assert cell.narrowest <= min(of(cell.pattern, (1, 1)) for of in both) + 1e-12


def test_a_line_on_a_mirror_plane_is_twice_what_the_quadrant_shows():
    grid = Cell(("11", "10"), "square", (0.01, 0.49), (0.01, 0.49))
    assert grid.pattern.metal.tolist() == [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
    assert grid.pattern.x_lines == pytest.approx([0, 0.01, 0.99, 1])
    assert grid.narrowest == pytest.approx(0.02)
