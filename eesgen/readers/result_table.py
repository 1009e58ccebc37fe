"""Tables of S over frequency, from CST, HFSS, an analyser, a spreadsheet or eesgen."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.curves import check_frequency_count
from eesgen.cells.names import CURVES_SUFFIX
from eesgen.errors import BadInput
from eesgen.readers.header import Header, angle_variables
from eesgen.readers.headings import Entry, Heading, entry_in, read_heading, split_headings
from eesgen.readers.network import Network
from eesgen.readers.ports import PORT_NAMES
from eesgen.readers.text import (
    COMMENT,
    TEXT_SUFFIXES,
    number_in,
    read_table_text,
    separator_of,
    split_fields,
)
from eesgen.records.setup import MAX_INCIDENCES
from eesgen.units import HERTZ_IN

SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".tab", ".dat")
MAX_LINES = 1_000_000
MAX_PORTS = 16

_EXAMPLE = "frequency_GHz,S11_dB,S11_deg,S21_dB,S21_deg"
_OWN_HEADINGS = re.compile(r"frequency_GHz(\WS\d\d_dB\WS\d\d_deg){4}")
# A sweep that starts here is in hertz, since in MHz it would be infrared.
_LEAST_PLAIN_HZ = 1e7
_MOST_HZ = 1e15
# A passive surface gives at most 1, and a poor calibration somewhat more.
_LARGEST_MAGNITUDE = 2
_TITLES_TRIED = 8

Values = NDArray[np.complex128]


class NotResults(BadInput):
    """A table of something else."""


@dataclass
class _Block:
    """The rows under one line of headings; CST writes a block for each curve."""

    names: list[str]
    headings: list[Heading | None]
    separator: str | None
    angles: Header
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Trace:
    """One form of one entry of S, such as S21 in dB, at one angle."""

    name: str
    angles: Header
    entry: Entry
    form: str
    frequency_hz: NDArray[np.float64]
    values: Values


def read_result_table(path: Path) -> list[Network]:
    """A network for each angle in the table."""
    text = read_table_text(path)
    if text.count("\n") > MAX_LINES:
        raise BadInput(f"It is past the limit of {MAX_LINES:,} lines. Split it.")
    blocks = _blocks(text)
    traces_at = defaultdict(list)
    for block in blocks:
        for trace in _traces(block, entry_in(path.stem)):
            traces_at[trace.angles].append(trace)
    if not traces_at:
        raise NotResults(f"It has no rows under headings of frequency and S, like {_EXAMPLE}.")
    is_own = path.name.endswith(CURVES_SUFFIX) or bool(_OWN_HEADINGS.match(text))
    networks = [_network(traces, is_own) for traces in traces_at.values()]
    return [_with_reference(network, blocks[0]) for network in networks]


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    titles: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip(" \t,;"):
            continue
        separator = separator_of(line) if titles or not blocks else blocks[-1].separator
        fields = [] if COMMENT.match(line) else split_fields(line, separator)
        if not _is_row(fields):
            titles.append(line)
            continue
        if titles and (block := _block_under(titles, fields, separator)):
            blocks.append(block)
        elif not blocks:
            continue
        titles = []
        blocks[-1].rows.append(split_fields(line, blocks[-1].separator))
        blocks[-1].lines.append(number)
    return blocks


def _is_row(fields: list[str]) -> bool:
    filled = [value for value in fields if value.strip()]
    if filled and number_in(filled[0]) is not None:
        return True
    return sum(number_in(value) is not None for value in filled) > 1


def _block_under(titles: list[str], row: list[str], separator: str | None) -> _Block | None:
    """By the last title that heads a frequency and S, with any units in the line below it."""
    filled = max(index for index, value in enumerate(row) if value.strip()) + 1
    below: list[str] | None = None
    unnamed = None
    for title in titles[: -_TITLES_TRIED - 1 : -1]:
        splits = (split_headings(title, separator, count) for count in (filled, len(row)))
        names = next(filter(None, splits), None)
        if names and below and len(below) == len(names):
            names = [f"{name} {unit}" for name, unit in zip(names, below, strict=True)]
        headings = [read_heading(name) for name in names or ()]
        if names and {"frequency", "s"} <= {heading.holds for heading in headings if heading}:
            above = "\n".join(line for line in titles if line != title)
            block = _Block(names, headings, separator, angle_variables(above))
            if any(heading and heading.entry for heading in headings):
                return block
            unnamed = unnamed or block
        if not (names or unnamed) and entry_in(title) and "freq" in title.lower():
            raise BadInput(
                f"The headings “{title.strip()[:60]}” don't match the {filled} values below them."
            )
        below = names
    return unnamed


def _column(block: _Block, at: int) -> Values:
    """NaN where a field is empty."""
    texts = [row[at].strip() for row in block.rows]
    if any("," in text for text in texts) and any("." in text for text in texts):
        raise BadInput(f"“{block.names[at]}” has points and commas. Use one, as the decimal sign.")
    values = np.full(len(texts), np.nan, complex)
    for index, text in enumerate(texts):
        number = number_in(text or "nan")
        value = _complex_in(text) if number is None else number
        if value is None:
            raise BadInput(
                f"Line {block.lines[index]} has {text[:20]!r} under “{block.names[at]}”. "
                "Write a number, or nothing."
            )
        values[index] = value
    return values


def _complex_in(text: str) -> complex | None:
    """HFSS writes one like `0.5 - 0.5i`, and NumPy like `(0.5-0.5j)`."""
    if found := re.fullmatch(r"\(?([-+\d.eE]+)[ij]\)?", text.replace(" ", "")):
        with suppress(ValueError):
            return complex(f"{found[1]}j")
    return None


def _traces(block: _Block, entry: Entry | None) -> Iterator[_Trace]:
    """`entry` is the one in the file's name, for columns that name none."""
    width = len(block.names)
    for line, row in zip(block.lines, block.rows, strict=True):
        if len(row) < width or "".join(row[width:]).strip():
            raise BadInput(f"Line {line} has {len(row)} values under {width} headings. Mend it.")
    holds = [heading and heading.holds for heading in block.headings]
    frequency_hz = _frequencies(block, holds.index("frequency"))
    rows_at = _rows_by_angle(block)
    for at, heading in enumerate(block.headings):
        if heading and heading.holds == "frequency":
            frequency_hz = _frequencies(block, at)
        if heading is None and entry_in(block.names[at]):
            entry = None
        if heading and heading.holds == "s" and (entry := heading.entry or entry):
            name, values = block.names[at], _column(block, at)
            given = ~np.isnan(values)
            if not np.all(frequency_hz[given] >= 0):
                line = np.array(block.lines)[given & ~(frequency_hz >= 0)][0]
                raise BadInput(f"Line {line} has no frequency. Write one, or delete the line.")
            form, values = _in_plain_form(name, heading.form, values)
            for angles, rows in rows_at.items():
                stated = angles.filled_from(angle_variables(name)).filled_from(block.angles)
                if len(kept := rows[given[rows]]):
                    yield _Trace(name, stated, entry, form, frequency_hz[kept], values[kept])


def _frequencies(block: _Block, at: int) -> NDArray[np.float64]:
    heading, values = block.headings[at], _column(block, at).real
    values[np.isinf(values)] = np.nan
    if np.any(abs(values) > _MOST_HZ / HERTZ_IN.get(heading.form if heading else "", 1)):
        raise BadInput(f"“{block.names[at]}” goes past 1,000 THz. Check its unit.")
    if heading and heading.form:
        return values * HERTZ_IN[heading.form]
    if np.any(values < _LEAST_PLAIN_HZ):
        raise BadInput(f"“{block.names[at]}” has no unit. Head it like frequency_GHz.")
    return values


def _rows_by_angle(block: _Block) -> dict[Header, NDArray[np.intp]]:
    columns = {}
    for at, heading in enumerate(block.headings):
        if heading and heading.holds in ("theta", "phi"):
            angles = _column(block, at).real
            if not np.isfinite(angles).all():
                raise BadInput(f"“{block.names[at]}” lacks a value. Give every row its angle.")
            columns[heading.holds] = np.degrees(angles) if heading.form == "rad" else angles
    thetas, phis = (
        columns[name].tolist() if name in columns else [None] * len(block.rows)
        for name in ("theta", "phi")
    )
    rows_at = defaultdict(list)
    for row, pair in enumerate(zip(thetas, phis, strict=True)):
        rows_at[pair].append(row)
    if len(rows_at) > MAX_INCIDENCES:
        raise BadInput(f"It is past the limit of {MAX_INCIDENCES:,} angles. Export fewer.")
    return {Header(theta_deg=t, phi_deg=p): np.array(rows) for (t, p), rows in rows_at.items()}


def _in_plain_form(name: str, form: str, values: Values) -> tuple[str, Values]:
    """As "complex", "real", "imag", "magnitude", or "phase" in radians."""
    given = values[~np.isnan(values)].real
    if np.any(values.imag[~np.isnan(values)]):
        form = "complex"
    elif form == "magnitude" and np.any(given < 0):
        # CST heads a plot in dB this way too.
        form = "db"
    elif not form and np.any(given < -_LARGEST_MAGNITUDE):
        form = "db"
    elif form == "phase" and np.any(abs(np.diff(given, prepend=0)) > 2 * math.pi):
        form = "deg"
    if form in ("", "phase") and len(given):
        example = "S21_deg or S21_rad" if form else "S21_dB, S21_mag or S21_re"
        raise BadInput(f"Can't tell the unit of “{name}”. Head it like {example}.")
    if form in ("deg", "rad"):
        if np.isinf(given).any():
            raise BadInput(f"“{name}” has an infinite phase. Export it again.")
        return "phase", values * (math.pi / 180 if form == "deg" else 1)
    if form in ("db", "db10"):
        decibels = np.minimum(values.real, 100)
        values = np.asarray(10 ** (decibels / (10 if form == "db10" else 20)), complex)
    if np.any(abs(values) > _LARGEST_MAGNITUDE) or (form == "linear" and np.any(given < 0)):
        raise BadInput(
            f"“{name}” has values that no passive surface gives. Check its unit; "
            "in dB, a loss is negative."
        )
    return form if form in ("complex", "real", "imag") else "magnitude", values


def _network(traces: list[_Trace], is_own: bool) -> Network:
    named = list(dict.fromkeys(port for trace in traces for port in trace.entry[::-1]))
    is_numbered = all(port.face.isdigit() and port.mode is None for port in named)
    if is_numbered:
        index_of = {port: int(port.face) - 1 for port in named}
    else:
        faces = [port.face for port in named]
        named.sort(key=lambda port: (faces.index(port.face), port.as_mode().number))
        index_of = {port: index for index, port in enumerate(named)}
    count = max(index_of.values()) + 1
    if count > MAX_PORTS or min(index_of.values()) < 0:
        raise BadInput(f"A table's ports count from 1 to at most {MAX_PORTS}. Export fewer modes.")
    frequency_hz = np.unique(np.concatenate([trace.frequency_hz for trace in traces]))
    check_frequency_count(len(frequency_hz))
    s = np.full((len(frequency_hz), count, count), complex(np.nan, np.nan))
    has_phase = np.ones((count, count), bool)
    for entry in dict.fromkeys(trace.entry for trace in traces):
        out, into = (index_of[port] for port in entry)
        own = [trace for trace in traces if trace.entry == entry]
        s[:, out, into], has_phase[out, into] = _combined(own, frequency_hz)
    is_own = is_own and is_numbered and count <= len(PORT_NAMES)
    modes = None if is_numbered else [port.as_mode() for port in named]
    own_ports = range(count) if is_own else None
    return Network(frequency_hz, s, has_phase, traces[0].angles, own_ports, modes)


def _combined(traces: list[_Trace], frequency_hz: NDArray[np.float64]) -> tuple[Values, bool]:
    """One entry from its forms, and whether they give its phase."""
    forms: dict[str, Values] = {}
    for trace in traces:
        column = forms.setdefault(trace.form, np.full(len(frequency_hz), np.nan, complex))
        at = np.searchsorted(frequency_hz, trace.frequency_hz)
        earlier = column[at]
        column[at] = trace.values
        # Rounded columns in dB and in linear terms may both be there.
        if np.any(abs(np.array([earlier, column[at]]) - trace.values) > 2e-3):
            raise BadInput(
                f"It has several values of “{trace.name}” at one frequency, as a sweep of a "
                "parameter has. Export one run to a file."
            )
    if "complex" in forms:
        return forms["complex"], True
    if {"real", "imag"} <= forms.keys():
        return forms["real"] + 1j * forms["imag"], True
    if {"magnitude", "phase"} <= forms.keys():
        return forms["magnitude"] * np.exp(1j * forms["phase"]), True
    if "magnitude" in forms:
        return forms["magnitude"], False
    raise BadInput(
        f"“{traces[0].name}” is only part of S. Export magnitude and phase, or real and imaginary "
        "parts, in one table."
    )


def _with_reference(network: Network, block: _Block) -> Network:
    """CST lists the impedance that its S-parameters refer to."""
    if Heading("reference") not in block.headings:
        return network
    ohm = _column(block, block.headings.index(Heading("reference")))[0]
    return replace(network, reference_ohm=np.full(network.s.shape[:2], ohm), impedance="real")
