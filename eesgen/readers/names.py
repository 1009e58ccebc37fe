"""What a file's name or a table's field says: a design, a row of a batch, or angles."""

import re
from contextlib import suppress

from eesgen.cells.names import name_of_code
from eesgen.errors import BadInput

# A hash has all its 16 digits, so that the `2_h508` of `run2_h508_9_0x1a2b` is none.
NAME = re.compile(
    r"(?<![0-9])(\d{1,4})"
    r"(?:((?:(?:x\d{1,4})?[mn])?(?:s\d)?)[:_]0x([0-9a-f]++)|[:_]h([0-9a-f]{16}))(?![0-9a-z])",
    re.IGNORECASE,
)
_ROW = re.compile(r"(?<![a-z])row[ _-]?(\d{1,10})(?![0-9])", re.IGNORECASE)
_ANGLE = re.compile(r"(?<![a-z])(theta|phi)[ _=]?(-?\d+(?:[.,p]\d+)?)", re.IGNORECASE)
_DEGREES = re.compile(r"(\d{1,3}(?:[.,p]\d+)?) ?(?:deg(?:rees?)?(?![a-z])|°)", re.IGNORECASE)

# A design's name, or its row in a batch.
Key = str | int


def mentions_in(text: str) -> set[str]:
    """The codes and hashes in the text, each in its usual spelling."""
    return {
        f"{int(size)}{marks.lower()}:{int(code, 16):#x}"
        if code
        else f"{int(size)}:h{digest.lower()}"
        for size, marks, code, digest in NAME.findall(text)
    }


def mention_in(text: str) -> str | None:
    """The one that it has. Beside a design's name, its code counts."""
    found = sorted(mentions_in(text), key=lambda mention: (is_hash(mention), mention))
    if len(found) > 1 and len(names := sorted(set(map(_name, found)))) > 1:
        raise BadInput(f"{text[:80]!r} names {' and '.join(names[:2])}. Keep one of them.")
    return found[0] if found else None


def name_in(text: str) -> str | None:
    """The name of the one design that the text mentions, as `design_names` gives it."""
    mention = mention_in(text)
    return mention and _name(mention)


def _name(mention: str) -> str:
    """A code of no cell stays as it is, and so matches nothing."""
    with suppress(BadInput):
        return name_of_code(mention)
    return mention


def is_typed_name(source: object) -> bool:
    """Rather than a path. A code may be too long to look for on disk."""
    return isinstance(source, str) and ":" in source and bool(NAME.fullmatch(source))


def is_hash(name: str) -> bool:
    """A cell without an octant code goes by a hash, from which its pixels can't be told."""
    return ":h" in name


def row_in(file_name: str) -> int | None:
    """From a name like `row12.s2p`. A bare number may count runs, or from 1."""
    found = _ROW.search(file_name)
    return int(found[1]) if found else None


def sheet_in(stem: str) -> int | None:
    """Counted from 1, from a name like `9_h0123456789abcdef-sheet2`."""
    found = re.search(r"[-_.]sheet(\d)$", stem)
    return int(found[1]) if found else None


def says_tm(file_name: str) -> bool:
    """Like `9_0x1a2b_TM.s2p`."""
    return bool(re.search(r"(?<![A-Za-z])TM(?![A-Za-z])", file_name.upper()))


def angles_in(file_name: str) -> dict[str, float]:
    """`theta_deg` and `phi_deg`, from a name like `9_0x1a2b_theta22.5_phi-45.s4p`."""
    found = _ANGLE.findall(file_name.lower())
    return {f"{angle}_deg": _decimal(value) for angle, value in found}


def degrees_in(file_name: str) -> list[float]:
    """From a name like `9_0x1a2b_45deg.s2p`, which doesn't say what the angle is of."""
    return list(map(_decimal, _DEGREES.findall(NAME.sub("", file_name.lower()))))


def _decimal(number: str) -> float:
    return float(re.sub("[,p]", ".", number))
