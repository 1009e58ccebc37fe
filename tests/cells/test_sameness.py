import numpy as np
import pytest

from eesgen import CellSpace
from eesgen.cells.raster import Raster
from eesgen.cells.sameness import canonical, fingerprint


def poses(cell):
    shifts = np.ndindex(cell.shape[-2:])
    return [np.roll(one, by, (-2, -1)) for by in shifts for one in (cell, cell[..., ::-1, ::-1])]


def stretched(metal, widths, heights):
    return Raster(metal, *(np.r_[0, np.cumsum(s)] / np.sum(s) for s in (widths, heights)))


@pytest.mark.parametrize("space", [CellSpace.odd(3, "none"), CellSpace.odd(5, "mirrors")], ids=str)
def test_cells_are_one_design_just_if_a_shift_or_half_turn_relates_them(space):
    cells = space.decode(space.all())
    least = [min(pose.tobytes() for pose in poses(cell)) for cell in cells]
    for keys in (
        canonical(space.all(), space).tolist(),
        [fingerprint((Raster(c),)) for c in cells],
    ):
        assert len(set(keys)) == len(set(least)) == len(set(zip(keys, least, strict=True)))


def test_every_pose_of_a_large_cell_has_one_code():
    space = CellSpace.odd(31, "none")
    cell = space.decode(space.random(np.random.default_rng(0), 1))[0]
    assert len(np.unique(canonical(space.encode(np.array(poses(cell)))[0], space))) == 1
    others = np.array([cell, np.rot90(cell), cell[::-1]])
    assert len(np.unique(canonical(space.encode(others)[0], space))) == 3


def test_a_stretched_stack_moves_as_one():
    random = np.random.default_rng(0)
    front, back = random.integers(2, size=(2, 5, 5), dtype=np.uint8)
    widths, heights = random.integers(1, 9, (2, 5))

    def moved(metal):
        return stretched(np.roll(metal, 2, 1)[::-1, ::-1], np.roll(widths, 2)[::-1], heights[::-1])

    design = stretched(front, widths, heights), stretched(back, widths, heights)
    assert fingerprint(design) == fingerprint((moved(front), moved(back)))
    others = [design, design[::-1], (design[0], moved(back)), (design[0], Raster(back))]
    assert len(set(map(fingerprint, others))) == 4


def test_the_grid_of_the_same_metal_does_not_count():
    cell = np.array([[0, 1, 0], [0, 1, 1], [0, 0, 0]], np.uint8)
    finer = np.kron(cell, np.ones((3, 2), np.uint8))
    assert fingerprint((Raster(cell),)) == fingerprint((Raster(finer),))
