import os
import random
from dataclasses import dataclass

import pytest
from hypothesis import settings
from PIL import Image

from eesgen.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The tests run side by side, one to a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with no known designs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EESGEN_KNOWN", raising=False)


@pytest.fixture(autouse=True)
def repeatable_seeds(monkeypatch):
    """Runs with no seed still differ from each other, but no test passes by luck."""
    monkeypatch.setattr("eesgen.options.urandom", random.Random(0).randbytes)


@pytest.fixture
def blank_report(monkeypatch):
    """For a test that reads neither a verdict's page nor its plot, which take seconds to draw."""
    monkeypatch.setattr("eesgen.report.page.report_html", lambda *_: "")
    monkeypatch.setattr("eesgen.pictures.plots.verdict_picture", lambda _: Image.new("L", (1, 1)))


@pytest.fixture
def run(capsys):
    """`run("sample -n 5", path)` runs the command line in this process."""

    def run(words, *more):
        status = main([*words.split(), *map(str, more)])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture
def refused(run):
    """Runs a command that must be refused as bad input, and returns its message."""

    def refused(words, *more):
        finished = run(words, *more)
        assert finished.status == 2, finished
        assert 1 <= len(finished.err.splitlines()) <= 2
        return finished.err

    return refused
