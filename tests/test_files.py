"""Output where an old file can't be replaced, as on Windows while another program has it open."""

import errno
import os
from pathlib import Path

import pytest

import eesgen
from eesgen.files import atomic_file, atomic_folder, spare_inputs


@pytest.fixture
def hold_open(monkeypatch):
    """`hold_open(name)` makes replacing that file fail; with `late`, renaming it still works."""

    def hold_open(name, late=False):
        replace, held = os.replace, Path(name).resolve()

        def refusing(source, target):
            if Path(target).resolve() == held and not (late and source == target):
                raise PermissionError(errno.EACCES, "Access is denied")
            replace(source, target)

        monkeypatch.setattr(os, "replace", refusing)

    return hold_open


def texts(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def write_new(folder):
    with atomic_folder(folder, force=True) as scratch:
        (scratch / "inner").mkdir()
        for name in ("a", "b", "inner/c"):
            (scratch / name).write_text("new")


@pytest.fixture
def old_folder():
    Path("out/inner").mkdir(parents=True)
    for name in ("a", "inner/c", "mine"):
        Path("out", name).write_text("old")
    return texts("out")


def test_a_batch_is_kept_under_another_name(run, hold_open):
    Path("out.h5").write_text("old")
    hold_open("out.h5")
    finished = run("sample -n 7 -o out.h5 --force")
    assert finished.status == 1
    assert "in use by another program, so this result is in out-2.h5" in finished.err
    assert (Path("out.h5").read_text(), len(eesgen.load("out-2.h5"))) == ("old", 7)
    assert len(list(Path().iterdir())) == 2


def test_the_other_name_is_a_free_one(hold_open):
    for name in ("a.txt", "a-2.txt"):
        Path(name).write_text("old")
    hold_open("a.txt")
    with pytest.raises(eesgen.Unmet, match=r"a-3\.txt"), atomic_file("a.txt", True) as scratch:
        scratch.write_text("new")
    assert texts(".") == {"a.txt": "old", "a-2.txt": "old", "a-3.txt": "new"}


def test_a_folder_is_merged_if_nothing_is_open(old_folder):
    write_new("out")
    assert texts("out") == {"a": "new", "b": "new", "inner/c": "new", "mine": "old"}


def test_ctrl_c_does_not_leave_old_and_new_files_mixed(old_folder, monkeypatch):
    replace, moved = os.replace, []

    def interrupted(source, target):
        replace(source, target)
        if source != target:
            moved.append(Path(target).name)
            raise KeyboardInterrupt

    with atomic_folder("out", force=True) as scratch:
        for name in "xyz":
            (scratch / name).write_text("new")
        monkeypatch.setattr(os, "replace", interrupted)
    assert sorted(moved) == list("xyz")
    assert [Path("out", name).read_text() for name in "xyz"] == ["new"] * 3


def test_a_folder_with_an_open_file_stays_as_it_was(old_folder, hold_open):
    hold_open("out/inner/c")
    with pytest.raises(eesgen.Unmet, match="this result is in out-2"):
        write_new("out")
    assert texts("out") == old_folder
    assert texts("out-2") == dict.fromkeys(("a", "b", "inner/c"), "new")


def test_the_kept_folder_is_whole_if_a_file_is_opened_midway(old_folder, hold_open, monkeypatch):
    hold_open("out/inner/c", late=True)
    monkeypatch.chdir("out")
    with pytest.raises(eesgen.Unmet, match="out-2"):
        write_new(".")
    assert texts("../out-2") == dict.fromkeys(("a", "b", "inner/c"), "new")


def test_files_without_numbers_are_told_apart_by_their_paths(monkeypatch):
    for name in ("a", "b"):
        Path(name).touch()
    stat = Path.stat

    def unnumbered(path, **options):
        mode, _, *others = stat(path, **options)
        return os.stat_result((mode, 0, *others))

    monkeypatch.setattr(Path, "stat", unnumbered)
    spare_inputs(["a"], ["b"])
    with pytest.raises(eesgen.BadInput, match="also an input"):
        spare_inputs(["a"], [Path("a").absolute()])
