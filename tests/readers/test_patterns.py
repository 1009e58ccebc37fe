import json
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

import eesgen
from eesgen.batches.batch import Batch
from eesgen.cells.space import CellSpace
from eesgen.readers.inputs import Reading
from eesgen.readers.picture import PICTURE_MARK
from eesgen.readers.sources import load_each

# No mirror or turn maps it onto itself.
CELL = np.random.default_rng(5).integers(2, size=(9, 9), dtype=np.uint8)
CODES = np.array([0x1A2B, 0x7001, 0x42], np.uint64)
SPACE = CellSpace.octant(9)


def table(rows=CELL, separator=",", values=("0", "1"), end="\n"):
    return "".join(separator.join(values[pixel] for pixel in row) + end for row in rows)


def read(text, name="cell.csv", encoding="utf-8", **reading):
    Path(name).write_bytes(text.encode(encoding))
    return eesgen.load(name, **reading)


def refusal(source):
    with pytest.raises(eesgen.BadInput) as caught:
        eesgen.load(source)
    return str(caught.value)


NUMBERED = "".join(f"{row},{line}\n" for row, line in enumerate(table().split()))
SPELLINGS = {
    "commas": table(),
    "semicolons": table(separator=";"),
    "tabs": table(separator="\t"),
    "spaces": table(separator="  "),
    "packed": table(separator=""),
    "spaces after commas": table(separator=", "),
    "byte-order mark and CRLF": "\ufeff" + table(end="\r\n"),
    "CR": table(end="\r"),
    "blank lines": "\n" + table(end="\n\n"),
    "trailing separators": table(end=",\n") + ",,,,\n",
    "empty first column": "," + table(end="\n,"),
    "title and header": "Design 1,,\nsep=,\na,b,c,d,e,f,g,h,i\n" + table(),
    "a code in the title": "like 9:0x1a2b\n" + table(),
    "comments": "# 9 9\n" + table() + "% 0 1\n",
    "floats": table(values=("0.000000000000000000e+00", "1.0")),
    "decimal commas": table(separator=";", values=("0,0", "1,0")),
    "words": table(values=("FALSE", "True")),
    "quotes": table(values=('"0"', '"1"')),
    "pandas": ",0,1,2,3,4,5,6,7,8\n" + NUMBERED,
    "numpy's print": str(CELL),
    "MATLAB": "[" + table(separator=" ", end=";\n") + "];",
    "MATLAB on one line": "M = logical([" + table(separator=" ", end="; ")[:-2] + "]);",
    "MATLAB with notes": "M = [ ... % top\n" + table(separator=" ", end=" % a row\n") + "];",
    "MATLAB's display": "M =\n\n  9×9 logical array\n\n" + table(separator="   "),
    "numpy's repr": "cell = " + repr(CELL),
    "numpy's wrapped floats": np.array2string(CELL * 1.0, max_line_width=20),
    "numpy's booleans": repr(CELL > 0),
    "a list on one line": str(CELL.tolist()),
    "indented JSON": json.dumps(CELL.tolist(), indent=1),
    "a list a line": "\n".join(map(str, CELL.tolist())),
    "0 and 255": table(values=("0", "255")),
    "plus and minus 1": table(separator=" ", values=("-1", "+1")),
    "spaced decimal commas": table(separator=" ", values=("0,0", "1,0")),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_as_people_save_it_gives_the_same_cell(spelling):
    assert np.array_equal(read(SPELLINGS[spelling]).patterns, [CELL])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_title_in_another_encoding_does_no_harm(encoding):
    assert np.array_equal(read("Größe µm\n" + table(), encoding=encoding).patterns, [CELL])


@pytest.mark.parametrize("printed", [str, repr, lambda stack: str(stack.tolist())])
def test_a_printed_stack_is_a_stack(printed):
    stack = np.array([CELL, CELL.T])
    assert np.array_equal(read(printed(stack)).patterns, stack)


def test_matlab_displays_a_stack_page_by_page():
    pages = (f"M(:,:,{n}) =\n\n{table(cell, '  ')}\n" for n, cell in ((1, CELL), (2, CELL.T)))
    assert np.array_equal(read("".join(pages)).patterns, [CELL, CELL.T])


def test_flattened_rows_need_their_size_and_may_have_other_columns():
    flat = np.array([CELL.ravel(), CELL.T.ravel()])
    with pytest.raises(eesgen.BadInput, match="--pixels 9"):
        read(table(flat))
    headed = "id," + "".join(f"p{n}," for n in range(81)) + "gain\n"
    headed += "".join(f"run{n},{line},2.5\n" for n, line in enumerate(table(flat).split()))
    for text in (table(flat), table(flat, ""), headed, table() + table(CELL.T)):
        assert np.array_equal(read(text, pixels=9).patterns, [CELL, CELL.T])
    assert np.array_equal(eesgen.load(flat[0], pixels="9x9").patterns, [CELL])
    with pytest.raises(eesgen.BadInput, match="--pixels is 8"):
        read(table(), pixels=8)


def test_invert_swaps_the_pixels_of_a_table_but_not_a_code():
    assert np.array_equal(read(table(), invert=True).patterns, [1 - CELL])
    assert read("9:0x42", invert=True).codes == [0x42]


def test_cells_one_below_the_other_are_a_stack():
    text = f"first\n{table()}\nsecond\n{table(CELL.T)}"
    assert np.array_equal(read(text).patterns, [CELL, CELL.T])


@pytest.mark.parametrize(
    "text",
    [
        "9:0x1a2b\n9:0X7001\n\n9:0x0042\n",
        "9:0x1a2b, 9:0x7001, 9:0x42",
        'row;code;gain\n0;"9:0x1a2b";1,5\n1;9:0x7001;2\n# 9:0x1\n2;9:0x42;3\n',
        "parent,code\n9:0x1,9:0x1a2b\n9:0x1,9:0x7001\n,9:0x42\n",
        "Variants of 9:0x1\n9:0x1a2b like 9:0x2\n9:0x7001 # was 9:0x3\n9:0x42\n",
        "9:0x1a2b,like 9:0x2\n9:0x7001,\n9:0x42,best\n",
        "9_0x1a2b.s2p\nrun2_h508_9_0x7001.s2p\nweek3/9_0x42.gbr\n",
        table(SPACE.bits(CODES)),
        "".join(f"b{bit}," for bit in reversed(range(15)))
        + "class\n"
        + table(SPACE.bits(CODES)[:, ::-1], end=",HP\n"),
    ],
)
def test_codes_and_octant_bits_give_their_cells(text):
    assert np.array_equal(read(text).patterns, SPACE.decode(CODES))


def test_fifteen_rows_of_fifteen_are_not_guessed():
    square = np.random.default_rng(0).integers(2, size=(15, 15))
    with pytest.raises(eesgen.BadInput, match="one 15×15 cell, or 15 rows of octant bits"):
        read(table(square))
    assert read("pixels\n" + table(square)).patterns.shape == (1, 15, 15)
    assert read("bits\n" + table(square)).patterns.shape == (15, 9, 9)
    assert read(table(square), pixels=15).patterns.shape == (1, 15, 15)
    assert read(table(square), pixels=9).patterns.shape == (15, 9, 9)
    assert read(table(CellSpace.octant(15).decode(CODES)[0])).codes == CODES[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,0,1\n0,1\n1,1,0\n", "ragged: line 1 has 3 values, and line 2 has 2"),
        ("1,0,1\n0,2,0\n1,1,0\n", "Line 2, column 2 is '2'"),
        ("1,0,1\n0,,0\n1,1,0\n", "Line 2, column 2 is empty"),
        (",0,1\n,1,0\n,1,1\n", "Line 1, column 1 is empty"),
        ("1,O,1\n0,1,0\n1,1,0\n", "Line 1, column 2 is 'O'"),
        ("1,0,1\nNA,NA,NA\n1,1,0\n", "Line 2, column 1 is 'NA'"),
        ("#DIV/0!" + table(SPACE.bits(CODES))[1:], "column 1 is '#DIV/0!'"),
        (table() + "\n" + table(CELL[:8]), "line 1 has 9 rows, and the one at line 11 has 8"),
        (table(np.vstack(SPACE.decode(CODES))), "3 cells one below the other (--pixels 9)"),
        (table(np.ones((100, 64), int)), "flattened row by row (--pixels 8)"),
        (table(np.ones((101, 12), int)), "a flattened cell on each line"),
        ("6699\n28673\n", "like 9:0x1a2b"),
        ("9:0x1a2b\n9:1a2c\n", "Line 2"),
        ("9:0x1a2b\n6699\n", "Line 2"),
        ("9:0x1a2b\n9:0xffff\n", "Line 2: '9:0xffff' has more than the 15 bits"),
        ("9:0x1a2b\n19:0x1a2b\n", "mixes cells"),
        ("parent,child\n9:0x1,9:0x2\n", "Head the designs' own column `code`"),
        ("6:h0123456789abcdef\n", "lacks the cell's pixels"),
        ("0,1,255\n0,1,0\n1,1,0\n", "a mix of 0, 1, 255"),
        (str(np.ones((40, 40), int)), "left values out"),
        ("  Columns 1 through 3\n1 0 1\n", "blocks of columns"),
        ("", "no rows of 0 and 1"),
    ],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    Path("cell.csv").write_text(text)
    message = refusal("cell.csv")
    assert cause in message
    assert "cell.csv" in message


@pytest.mark.parametrize("dtype", [bool, np.int64, ">f4"])
def test_npy_holds_a_cell_or_a_stack(dtype):
    stack = np.array([CELL, CELL.T], dtype)
    for array in (np.asfortranarray(stack[0]), stack, stack[:, None], stack[..., None]):
        np.save("cells.npy", array)
        assert np.array_equal(eesgen.load("cells.npy").patterns, array.reshape(-1, 9, 9))


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_npy_runs_no_code_and_names_its_faults():
    np.save("objects.npy", np.array([Trap()]))
    Path("pickle.npy").write_bytes(pickle.dumps(Trap()))
    np.save("scaled.npy", CELL * 7)
    Path("short.npy").write_bytes(Path("scaled.npy").read_bytes()[:-5])
    Path("header.npy").write_bytes(Path("scaled.npy").read_bytes().replace(b")", b" "))
    for name in ("objects.npy", "pickle.npy", "short.npy", "header.npy"):
        assert "no plain array" in refusal(name)
    assert "not 7" in refusal("scaled.npy")
    assert not Path("ran").exists()


def test_a_folder_gives_its_pattern_files_in_natural_order_and_nothing_else():
    for folder in ("in/week", "in/run.h5.partial", "in/.git"):
        Path(folder).mkdir(parents=True)
    for name in ("._cell2.csv", "run.h5.partial/0.npy", ".git/a.txt", "notes.md"):
        Path("in", name).write_text("no pattern")
    read(table(), "in/cell10.csv")
    np.save("in/cell2.npy", CELL.T)
    Batch.from_codes(CODES, 9).save("in/week/batch.h5")
    notes = PngImagePlugin.PngInfo()
    notes.add_text(*next(iter(PICTURE_MARK.items())))
    Image.new("RGB", (30, 20)).save("in/sheet.png", pnginfo=notes)
    assert np.array_equal(eesgen.load("in").patterns, [CELL.T, CELL, *SPACE.decode(CODES)])
    read("19:0x1", "in/other.txt")
    assert "mixes cells" in refusal("in")
    assert [(b.size, len(b)) for b in load_each(["in"], Reading())] == [(9, 2), (19, 1), (9, 3)]


def test_joined_batches_keep_what_each_label_means():
    Path("in").mkdir()
    for name in ("bad", "good"):
        eesgen.attach(Batch.from_codes(CODES, 9), labels=[name] * 3, output=f"in/{name}.h5")
    assert eesgen.load("in").labels.texts() == ["bad"] * 3 + ["good"] * 3


def test_known_designs_come_through_the_same_readers():
    Path("known.txt").write_text("".join(f"3:{code:#x}\n" for code in range(7)))
    assert eesgen.sample(size=3, model="uniform", n="all", known="known.txt").codes == [7]


def test_other_files_are_refused_by_name():
    Path("cell.jpg").write_text("no picture")
    Path("cell.xlsx").write_text("PK")
    Path("cell.txt").write_text(table(), encoding="utf-32")
    assert ".csv" in refusal("cell.jpg")
    assert "no .xlsx" in refusal("cell.xlsx")
    assert "UTF-8" in refusal("cell.txt")
    assert "no file none.csv" in refusal("none.csv")


@settings(max_examples=200)
@given(st.data())
def test_damaged_text_is_refused_or_read_and_never_crashes(data):
    listed = "row,code,corners\n0,9:0x1a2b,open\n1,9:0x42,open\n"
    text = data.draw(st.sampled_from([*SPELLINGS.values(), listed]))
    start = data.draw(st.integers(0, len(text)))
    stray = data.draw(st.text('012 ,;."\t\n#[]:x', max_size=4))
    with suppress(eesgen.BadInput):
        found = read(text[:start] + stray + text[start + data.draw(st.integers(0, 30)) :])
        assert found.patterns.max() <= 1


def test_an_export_as_csv_comes_back_with_its_corner_rule():
    joined = eesgen.sample(n=30, cell_class="HP", model="uniform", corners="joined", seed=0)
    eesgen.export(joined, format="csv", output="out")
    assert not Batch.from_codes(joined.codes, 9).classes.all()
    for source in ("out", "out/eesgen-index.csv", f"out/9_{joined.codes[0]:#x}.csv"):
        back = eesgen.load(source)
        assert back.corners == "joined" and back.setup.states("corners")
        assert back.classes.all() and set(back.codes) <= set(joined.codes)


def test_an_export_of_drawings_is_read_from_its_index():
    joined = Batch.from_codes(CODES, 9, corners="joined")
    eesgen.export(joined, format="svg", period="5mm", output="out")
    back = eesgen.load("out")
    assert (back.names, back.corners) == (joined.names, "joined")


def test_python_takes_codes_as_text():
    names = ["9:0x1a2b", "9:0x7001", "9:0x42"]
    assert eesgen.load(names).names == names
    assert eesgen.load(names[0]).codes == CODES[0]
    assert "more than the 15 bits" in refusal(["9:0x1a2b", "9:0xffff"])


@pytest.mark.parametrize(("short", "pixels"), [(CELL[1:], "9x8"), (CELL[:, 1:], "8x9")])
def test_a_square_table_that_lacks_a_line_is_no_rectangular_cell_unasked(short, pixels):
    for reading in ({}, {"period": "5mm"}):
        with pytest.raises(eesgen.BadInput, match=f"a line is missing.*--pixels {pixels}"):
            read(table(short), **reading)
    for reading in ({"pixels": pixels}, {"period": f"{pixels}mm"}):
        assert np.array_equal(read(table(short), **reading).patterns, [short])
    assert np.array_equal(read("pixels\n" + table(short)).patterns, [short])
