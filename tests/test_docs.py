"""The manual's examples run, and its options and links exist."""

import inspect
import re
import shlex
from pathlib import Path

import pytest

import eesgen
from eesgen.api.design import DesignRequest
from eesgen.cli.main import COMMANDS, build_app

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
PROGRAM = build_app()


def commands_in(text):
    lines = re.findall(r"^ *eesgen (\w.*)$", text.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if line.split()[0] in COMMANDS]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def options_of(command):
    parameters = [
        each for each in PROGRAM.commands[command].params if not getattr(each, "hidden", False)
    ]
    return {name for option in parameters for name in (*option.opts, *option.secondary_opts)}


def parses(words):
    return PROGRAM.commands[words[0]].make_context(words[0], words[1:]) is not None


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_examples_run(page, run):
    eesgen.sample(n=12, seed=0, output="designs.h5")
    for block in blocks(page, "sh"):
        for words in commands_in(block):
            finished = run("", *words)
            assert finished.status == 0, (words, finished.err)
    names = {"eesgen": eesgen}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_parse_and_links_lead_somewhere(page):
    assert all(map(parses, commands_in(page.read_text())))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("command", COMMANDS)
def test_command_has_an_example_a_function_and_documented_options(command, run):
    examples = commands_in(run(f"{command} --help").out.partition("Example")[2])
    assert examples
    assert all(map(parses, examples))
    assert callable(getattr(eesgen, command))
    manual = set(re.findall(r"--[\w-]+", " ".join(page.read_text() for page in PAGES)))
    assert {name for name in options_of(command) if name.startswith("--")} - manual <= {"--output"}


@pytest.mark.parametrize("command", COMMANDS)
def test_options_are_lower_case(command):
    assert all(name.islower() for name in options_of(command) if name.startswith("-"))


def reference_rows(heading):
    """Each row of that section's table: its first name, and the words of its second column."""
    section = (ROOT / "docs/reference.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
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
    errors = names_in((ROOT / "docs/reference.md").read_text().split("## Errors")[1])
    assert {name for name in eesgen.__all__ if not name.islower()} <= dict(rows).keys() | errors
    for name, words in rows:
        kind = getattr(eesgen, name)
        assert names_in(words) <= {*dir(kind), *inspect.signature(kind).parameters}, name


@pytest.mark.parametrize("job", sorted(ROOT.glob("examples/*.toml")), ids=lambda job: job.stem)
def test_each_example_is_a_job_that_the_manual_shows(job):
    request = DesignRequest.of(DesignRequest.expanded({"job": job}))
    request.search(request.brief(None)).check(1)
    assert f"examples/{job.name}" in (ROOT / "docs/examples.md").read_text()
