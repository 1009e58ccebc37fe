"""The manual's examples run, and its options and links exist.

A page's `sh` and `python` blocks run in their order. Any other command is one that takes long:
it is read up to the point where its work would begin.
"""

import inspect
import re
import shlex
from functools import cache
from pathlib import Path

import ezdxf
import numpy as np
import pytest
from PIL import Image

import eesgen
from eesgen.api.design import DesignRequest
from eesgen.cli.main import COMMANDS, build_app

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
JOBS = sorted(ROOT.glob("examples/*.toml"))
PROGRAM = build_app()
BOARD = {"period": "5.02mm", "substrate": "RO4003C:0.203mm", "workers": 1}
CELLS = ["9:0x1a2b", "9:0x7001", "9:0x4dd3", "9:0x49db"]
PATCH = np.pad(np.ones((5, 5), np.uint8), 2)


def text_of(page):
    return page.read_text(encoding="utf-8")


def commands_in(text):
    lines = re.findall(r"^ *eesgen (\w.*)$", text.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if line.split()[0] in COMMANDS]


def examples_in(page):
    """Each block's language and text."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def options_of(command):
    parameters = [
        each for each in PROGRAM.commands[command].params if not getattr(each, "hidden", False)
    ]
    return {name for option in parameters for name in (*option.opts, *option.secondary_opts)}


def parses(words):
    return PROGRAM.commands[words[0]].make_context(words[0], words[1:]) is not None


def save_listed_files(page):
    for name, text in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", text_of(page), re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")


@cache
def simulated():
    return eesgen.simulate(CELLS, freq="20-40GHz", points=21, **BOARD)


def save_ring(name):
    drawing = ezdxf.new(units=ezdxf.units.MM)
    for radius_mm in (3.2, 4):
        drawing.modelspace().add_circle((0, 0), radius_mm)
    drawing.saveas(name)


def save_checked(name):
    eesgen.check("9:0x4dd3", passbands="38GHz:1.5dB", max_theta=0, **BOARD).save(name)


def save_states(name):
    eesgen.simulate(CELLS, freq="28GHz", ground=True, **BOARD).save(name)


# What a page takes its reader to have already.
READERS_FILES = {
    "designs.h5": lambda name: eesgen.load(CELLS).save(name),
    "simulated.h5": lambda name: simulated().save(name),
    "checked.h5": save_checked,
    "states.h5": save_states,
    "measured/": lambda name: eesgen.export(simulated(), format="touchstone", output=name),
    "phases.csv": lambda name: Path(name).write_text("0,90\n180,270\n"),
    "front.csv": lambda name: np.savetxt(name, PATCH, "%d", ","),
    "back.png": lambda name: Image.fromarray(255 * PATCH).save(name),
    "ring.dxf": save_ring,
}


def save_readers_files(page):
    examples = "".join(text for _, text in examples_in(page))
    for name, save in READERS_FILES.items():
        if name in examples and f"-o {name}" not in examples:
            save(name)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, run):
    save_listed_files(page)
    save_readers_files(page)
    names = {}
    in_readme = [] if page.name == "README.md" else examples_in(ROOT / "README.md")
    for language, text in examples_in(page):
        if (language, text) in in_readme:
            continue
        if language == "python":
            exec(text, names)
        else:
            assert commands_in(text)
            for words in commands_in(text):
                finished = run("", *words)
                assert finished.status == 0, (words, finished.err)


@pytest.fixture
def request_of(run, monkeypatch):
    """A command's request, with every value read and any search set up."""

    class Read(Exception):
        pass

    def stop(cls, given):
        raise Read(cls(**given))

    def request_of(words):
        with monkeypatch.context() as patch, pytest.raises(Read) as read:
            patch.setattr(getattr(eesgen, words[0]).request_type, "of", classmethod(stop))
            pytest.fail(f"{words}: {run('', *words).err}")
        request = read.value.args[0]
        if isinstance(request, DesignRequest) and not request.resume:
            request.search(request.brief(None)).check(1)
        return request

    return request_of


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_is_understood(page, request_of):
    save_listed_files(page)
    for words in commands_in(text_of(page)):
        request_of([ROOT / word if word.startswith("examples/") else word for word in words])


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = text_of(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_command_has_an_example_a_function_and_documented_options(command, run):
    examples = commands_in(run(f"{command} --help").out.partition("Example")[2])
    assert examples
    assert all(map(parses, examples))
    assert callable(getattr(eesgen, command))
    manual = set(re.findall(r"--[\w-]+", " ".join(map(text_of, PAGES))))
    assert {name for name in options_of(command) if name.startswith("--")} - manual <= {"--output"}


@pytest.mark.parametrize("command", COMMANDS)
def test_options_are_lower_case(command):
    assert all(name.islower() for name in options_of(command) if name.startswith("-"))


def reference_rows(heading):
    """Each row of that section's table: its first name, and the words of its second column."""
    section = text_of(ROOT / "docs/reference.md").split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split(" | ") for line in section.splitlines() if re.match(r"\| [\[`*]", line)]
    return [(re.search(r"\w+", row[0])[0], row[1]) for row in rows]


def names_in(words):
    return set(re.findall(r"`(\w+)`", words))


def test_the_reference_lists_every_option_of_every_function():
    groups = {name: names_in(words) for name, words in reference_rows("Groups of options")}
    functions = dict(reference_rows("Functions"))
    assert functions.keys() == {name for name in eesgen.__all__ if name.islower()}
    for name, words in functions.items():
        listed = names_in(words).union(*map(groups.get, re.findall(r"\*\*(\w+)", words)))
        if name == "load":
            assert eesgen.load(**dict.fromkeys(listed) | {"designs": "9:0x1"}).names == ["9:0x1"]
        else:
            assert listed == inspect.signature(getattr(eesgen, name)).parameters.keys(), name


def test_the_reference_lists_every_class_and_only_members_that_exist():
    rows = reference_rows("Records") + reference_rows("Batch")
    errors = names_in(text_of(ROOT / "docs/reference.md").split("## Errors")[1])
    assert {name for name in eesgen.__all__ if not name.islower()} <= dict(rows).keys() | errors
    for name, words in rows:
        kind = getattr(eesgen, name)
        assert names_in(words) <= {*dir(kind), *inspect.signature(kind).parameters}, name


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_each_example_job_is_the_command_that_the_manual_gives_for_it(job, request_of):
    _, named, after = text_of(ROOT / "docs/examples.md").partition(f"`examples/{job.name}`")
    assert named
    assert request_of(commands_in(after)[0]).to_json() == request_of(["design", job]).to_json()
