"""Touchstone files: scikit-rf reads the numbers, and the comments say what they mean."""

import io
import math
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eesgen.errors import BadInput
from eesgen.readers.header import Header, read_header
from eesgen.readers.network import Network
from eesgen.readers.ports import PORT_NAMES, Mode
from eesgen.readers.text import read_text
from eesgen.records.response import FREE_SPACE_OHM
from eesgen.units import HERTZ_IN

MAX_PORTS = 99
SUFFIXES = (".ts", *(f".s{ports}p" for ports in range(1, MAX_PORTS + 1)))

_LINES = re.IGNORECASE | re.MULTILINE
_OPTION_LINE = re.compile(r"^[ \t]*#([^!\n]*)", _LINES)
_FIRST_NUMBERS = re.compile(r"^[ \t]*[-+.\d]", _LINES)
_INFORMATION = re.compile(r"^[ \t]*\[Begin Information\][^\0]*?\[End Information\]", _LINES)
_PORT_COUNT = re.compile(r"^[ \t]*\[Number of Ports\]\s*(\d+)", _LINES)
_PORT = re.compile(r"^[ \t]*!\s*Port\[(\d+)\]\s*=\s*(.*?)\s*$", _LINES)
_CST_PORT = re.compile(
    r'Touchstone port\s*(\d+)\s*=\s*CST[\w ]*? port\s*(\S+\s*(?:\(".*"\))?)(?:\s*mode\s*(\d+))?',
    _LINES,
)
_NOISE_COLUMNS = 5


def read_touchstone(path: Path) -> Network:
    text = _INFORMATION.sub("", read_text(path), count=1)
    first_numbers = _FIRST_NUMBERS.search(text)
    head = text[: first_numbers.start()] if first_numbers else text
    file, unit_hz = _parsed(text, path.suffix.lower())
    frequency_hz, s = file.get_sparameter_arrays()
    if not len(s) or not np.isfinite(s).all() or not np.all(np.diff(frequency_hz, prepend=-1) > 0):
        raise BadInput("It must hold finite numbers at rising frequencies. Export it again.")
    # In version 1 a falling frequency starts the noise block.
    is_noise = file.noise is None or file.noise.shape[-1] == _NOISE_COLUMNS
    if file.frequency_nb not in (None, len(s)) or not is_noise or file.z0.shape != s.shape[:2]:
        raise BadInput("It is cut short, or its frequencies don't rise. Export it again.")
    names = [name for _, name in sorted((int(n), name) for n, name in _PORT.findall(head))]
    is_own = len(names) == file.rank and set(names) <= set(PORT_NAMES)
    network = Network(
        np.asarray(frequency_hz * unit_hz, np.float64),
        s,
        np.ones(s.shape[1:], bool),
        read_header(head),
        own_ports=[PORT_NAMES.index(name) for name in names] if is_own else None,
        modes=_cst_modes(head) or _hfss_modes(names) or None,
        reference_ohm=file.z0,
        impedance=_impedance(head.lower()),
    )
    return replace(network, header=network.header.filled_from(_angle_of_impedances(network)))


def _parsed(text: str, suffix: str) -> tuple[Any, float]:
    """scikit-rf's reading, and the unit of its frequencies."""
    # Not Network(path), which would try to unpickle the file.
    from skrf.io.touchstone import Touchstone

    options = _OPTION_LINE.search(text)
    if not options:
        raise BadInput("It is no Touchstone file: it has no line like “# GHz S RI R 50”.")
    if any(int(count[:9]) > MAX_PORTS for count in _PORT_COUNT.findall(text)):
        raise BadInput(f"It is past the limit of {MAX_PORTS} ports. Export fewer modes.")
    if re.search(r"^[ \t]*\[Mixed-Mode Order\]", text, _LINES):
        raise BadInput("Its ports are mixed-mode. Export single-ended S-parameters.")
    if re.search(r"^[ \t]*\[Matrix Format\]\s*(lower|upper)", text, _LINES):
        # Half a matrix has no order, and scikit-rf fills in the wrong half after transposing.
        text = text.replace("21_12", "12_21")
    line, unit_hz = _in_usual_order(options[1])
    stream = io.StringIO(text[: options.start()] + line + text[options.end() :])
    stream.name = f"result{suffix}"
    try:
        with warnings.catch_warnings(action="ignore"):
            return Touchstone(stream), unit_hz
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = " ".join(str(error).split())[:80]
        raise BadInput(f"It is cut short or is no Touchstone file ({cause}).") from error


def _in_usual_order(options: str) -> tuple[str, float]:
    """The format allows the options in any order and CST writes THz; scikit-rf takes neither."""
    unit_hz, form, ohms = HERTZ_IN["ghz"], "ma", []
    for word in options.lower().split():
        if word in HERTZ_IN:
            unit_hz = HERTZ_IN[word]
        elif word in ("db", "ma", "ri"):
            form = word
        elif word in ("y", "z", "g", "h"):
            raise BadInput(f"It holds {word.upper()}-parameters. Export S-parameters.")
        elif word not in ("s", "r"):
            ohms.append(word)
    return f"# hz s {form} r {' '.join(ohms) or 50} ", unit_hz


def _cst_modes(head: str) -> list[Mode]:
    """From `Touchstone port 1 = CST MWS port Zmax ("") mode 1`."""
    ports = sorted((int(number), face, mode) for number, face, mode in _CST_PORT.findall(head))
    return [Mode(re.sub(r'\s*\(""\)', "", face).strip(), int(mode or 1)) for _, face, mode in ports]


def _hfss_modes(names: list[str]) -> list[Mode]:
    """From `FloquetPort1:2`."""
    found = [re.fullmatch(r"(.+):(\d{1,4})", name) for name in names]
    return [Mode(mode[1], int(mode[2])) for mode in found if mode] if all(found) else []


def _impedance(head: str) -> str | None:
    if re.search("not renormali[sz]ed", head):
        return "nominal"
    if re.search("exported from (ansys|ansoft|hfss)", head):
        return "real"
    return "unknown" if re.search("generated by cst|= cst ", head) else None


def _angle_of_impedances(network: Network) -> Header:
    """HFSS lists each mode's own impedance, and Z_TM / Z_TE = cos² θ."""
    numbers = [mode.number for mode in network.modes or ()]
    if network.reference_ohm is None or len(numbers) != network.port_count:
        return Header()
    if network.impedance != "nominal" or not {1, 2} <= set(numbers):
        return Header()
    te_ohm, tm_ohm = network.reference_ohm[-1, [numbers.index(1), numbers.index(2)]].real
    if not math.isclose(te_ohm * tm_ohm, FREE_SPACE_OHM**2, rel_tol=1e-3):
        return Header()
    if math.isclose(te_ohm, tm_ohm, rel_tol=1e-5):
        return Header(theta_deg=0.0)
    if tm_ohm > te_ohm:
        raise BadInput("By its impedances, its first mode is TM. Export it with TE as mode 1.")
    return Header(theta_deg=round(math.degrees(math.acos(math.sqrt(tm_ohm / te_ohm))), 2))
