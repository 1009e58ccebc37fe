import pytest

from eesgen import BadInput
from eesgen.readers.layout_map import map_source


@pytest.mark.parametrize(
    "rows",
    [
        [[None, -4.5, 0, 4.5], [4.5, 10, 20, 10], [0, 20, 90, 20], [-4.5, 10, 20, 10]],
        [[0, 1, 2], [12.5, 90.0, 12.5], [33.0, 7.0, 33.0]],
    ],
    ids=["coordinates", "pandas without its index"],
)
def test_headings_are_not_taken_for_phases(rows):
    with pytest.raises(BadInput, match="headings"):
        map_source(rows, "layout")


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 1, 2], [1, 2, 0]],
        [[0.0, 30.0, 60.0, 90.0], [30.0, 60.0, 90.0, 120.0]],
        [[None, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]],
    ],
)
def test_entries_that_step_evenly_are_no_headings(rows):
    assert map_source(rows, "layout").shape == (len(rows), len(rows[0]))
