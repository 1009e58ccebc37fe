"""The code and docs/theory.md agree on the equations' numbers."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_cited_equation_exists_and_every_equation_is_cited():
    page = (ROOT / "docs" / "theory.md").read_text()
    numbered = [int(n) for n in re.findall(r"^    .*\((\d+)\)$", page, re.MULTILINE)]
    assert numbered == list(range(1, len(numbered) + 1))
    files = [*ROOT.glob("eesgen/solver/*.py"), *ROOT.glob("eesgen/surrogate/*.py")]
    code = " ".join(path.read_text() for path in files)
    assert {int(n) for n in re.findall(r"\beq\.\s+(\d+)", code)} == set(numbered)
