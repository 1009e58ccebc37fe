import numpy as np
import pytest

from eesgen import BadInput, Batch, CellSpace
from eesgen.cells.classes import HP, LP, POLARISING, classify_codes
from eesgen.cells.conductors import tiled_conductors
from eesgen.sampling.code_set import CodeSet, repeats

SPACES = [
    (CellSpace((9, 9)), 15, "9:"),
    (CellSpace((31, 31)), 136, "31:"),
    (CellSpace((9, 6), "mirrors"), 15, "6x9m:"),
    (CellSpace((8, 8), "none"), 64, "8n:"),
    (CellSpace((9, 9), "mirrors", sheets=3), 75, "9ms3:"),
]


@pytest.mark.parametrize(("space", "bits", "prefix"), SPACES, ids=lambda value: str(value)[:40])
def test_a_code_stands_for_one_cell_with_the_symmetry(space, bits, prefix):
    codes = space.random(np.random.default_rng(0), 50)
    cells = space.decode(codes)
    assert (space.bit_count, codes.dtype == np.uint64) == (bits, bits <= 64)
    assert cells.shape[-2:] == space.shape
    assert np.array_equal(cells, cells[..., ::-1]) == (space.symmetry != "none")
    again, belongs = space.encode(cells)
    assert np.array_equal(again, codes) and belongs.all()
    number = sum(int(bit) << place for place, bit in enumerate(space.bits(codes)[0]))
    assert space.name(codes[0]) == f"{prefix}{number:#x}"
    assert space.geometry(codes).shape[-2:] == (4 * space.shape[0], 4 * space.shape[1])


def test_long_codes_can_be_known_and_told_apart():
    codes = CellSpace((31, 31)).random(np.random.default_rng(0), 20)
    known = CodeSet()
    known.add(codes[:5])
    assert known.holds(codes).tolist() == [True] * 5 + [False] * 15
    assert repeats(codes[[0, 1, 0]]).tolist() == [False, False, True]


@pytest.mark.parametrize("codes", [[0x8000], [-1], [1.5], ["9"], [[1]], [2**70]], ids=str)
def test_a_number_that_is_no_code_of_the_size_is_refused(codes):
    with pytest.raises(BadInput):
        Batch.from_codes(codes, 9)


@pytest.mark.parametrize("symmetry", ["square", "mirrors", "none"])
@pytest.mark.parametrize("size", [3, 9, 15, 21, 31])
def test_a_code_is_read_back_from_its_name(size, symmetry):
    space = CellSpace.odd(size, symmetry)
    codes = space.random(np.random.default_rng(size), 4)
    spaces, numbers = zip(*map(CellSpace.parse, map(space.name, codes)), strict=True)
    assert set(spaces) == {space} and list(numbers) == space.numbers(codes)
    assert np.array_equal(space.of_numbers(numbers), codes)
    batch = Batch.from_codes(numbers, size, symmetry=symmetry)
    assert np.array_equal(batch.patterns, space.decode(codes))


@pytest.mark.parametrize(("space", "bits", "prefix"), SPACES, ids=lambda value: str(value)[:40])
def test_every_space_reads_its_own_names(space, bits, prefix):
    assert CellSpace.parse(space.name(space.count - 1).upper()) == (space, 2**bits - 1)
    with pytest.raises(BadInput, match=f"more than the {bits} bits"):
        CellSpace.parse(space.name(space.count))


@pytest.mark.parametrize("name", ["8:0x1", "33:0x1", "9x6:0x1", "0n:0x1", "999n:0x1", "9ms9:0x1"])
def test_a_code_of_no_space_is_refused(name):
    with pytest.raises(BadInput):
        CellSpace.parse(name)


@pytest.mark.parametrize("corners", ["open", "joined"])
@pytest.mark.parametrize("shape", [(7, 7), (4, 9), (1, 5), (2, 2)])
def test_the_quadrant_of_a_mirrored_cell_tells_its_class(shape, corners):
    space = CellSpace(shape, "mirrors", corners=corners)
    codes = space.random(np.random.default_rng(1), 400)
    designs, directions = tiled_conductors(space.decode(codes), corners == "joined")
    most = np.zeros(len(codes), int)
    np.maximum.at(most, designs, directions)
    assert np.array_equal(classify_codes(codes, space), np.choose(most, [LP, POLARISING, HP]))
