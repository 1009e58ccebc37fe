import numpy as np
import pytest

import eesgen
from eesgen import CellSpace
from eesgen.cells import rules
from eesgen.cells.conductors import endless_metal
from eesgen.sampling.manufacture import coarsened, in_blocks, without_contacts, without_islands

SPACES = [
    CellSpace.odd(size, symmetry, corners)
    for size, corners in [(7, "open"), (9, "joined"), (31, "open")]
    for symmetry in ("square", "mirrors", "none")
]


@pytest.mark.parametrize("space", SPACES, ids=lambda space: space.name(0) + space.corners)
def test_repairs_hold_under_each_symmetry(space):
    random = np.random.default_rng(0)
    codes = space.key(random.random((100, space.bit_count)) < 0.6)
    cells = space.decode(codes)
    assert (
        np.mean(rules.contact_count(space.decode(without_contacts(random, codes, space))) == 0)
        > 0.9
    )
    kept = space.decode(without_islands(codes, space))
    assert np.array_equal(kept, endless_metal(cells, space.corners == "joined"))
    assert (
        kept.any() and np.all(kept <= cells) and not rules.loose_islands(kept, space.corners).any()
    )
    coarse = space.decode(coarsened(random, codes, space))
    assert rules.corner_count(coarse).mean() < rules.corner_count(cells).mean() / 2


@pytest.mark.parametrize("least", [2, 3, 40])
@pytest.mark.parametrize("symmetry", ["square", "mirrors", "none"])
def test_blocks_leave_no_narrow_line_or_gap(symmetry, least):
    space, random = CellSpace.odd(21, symmetry), np.random.default_rng(0)
    cells = space.decode(in_blocks(random, space.random(random, 50), space, least))
    assert rules.smallest_feature(cells).min() == (least if least < 21 else np.inf)


def test_cells_with_little_metal_are_found_at_19x19():
    batch = eesgen.sample(size=19, model="uniform", max_fill=0.15, n=50, seed=0)
    assert rules.metal_fill(batch.patterns).max() <= 0.15
