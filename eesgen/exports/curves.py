"""Designs' curves as Touchstone files or tables, a file for each angle."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eesgen.artwork.layout import sheet_endings
from eesgen.cells.names import CURVES_SUFFIX, file_stem
from eesgen.cells.raster import Design
from eesgen.exports.designs import Outgoing
from eesgen.exports.text import write_table
from eesgen.exports.touchstone import Network, angle_endings, write_touchstone
from eesgen.readers.ports import move_planes
from eesgen.records import polarisation
from eesgen.records.quantities import HANDS, LINEAR

# A bare grid of these sizes, or one that is not square, could be taken for rows of octant bits.
_TITLED_SIZES = (15, 55)
_AXIAL_RATIOS: dict[str, str | float] = {"45": polarisation.SLANT, "RHCP": "RHCP", "LHCP": "LHCP"}
# A linear wave's axial ratio is infinite, which a spreadsheet doesn't take as a number.
_LINEAR_DB = 100

Columns = dict[str, NDArray[np.floating]]


def write_curves(
    folder: Path, designs: Iterator[Outgoing], kind: str, planes_m: tuple[float, float]
) -> list[str]:
    """With the pixels too for `csv`. Returns remarks on what could not be written."""
    lacking, partial, drawn = 0, 0, False
    for design in designs:
        stem = file_stem(design.name)
        if kind == "csv":
            drawn |= not _write_pixels(folder, stem, design.patterns)
        if design.s is None:
            continue
        networks = dict(_networks(design, design.s, planes_m))
        lacking += not networks
        if kind == "csv":
            for ending, network in networks.items():
                _write_csv(folder / (stem + ending + CURVES_SUFFIX), network)
        else:
            whole = [
                write_touchstone(folder, stem + ending, one) for ending, one in networks.items()
            ]
            partial += not all(whole)
    remarks = [f"Designs with no result, and so no curves: {lacking:,}."] if lacking else []
    if partial:
        remarks.append(
            f"Designs with S-parameters that were left out: {partial:,}. Touchstone needs whole "
            "matrices, and theirs have gaps. --format csv writes them all."
        )
    if drawn:
        remarks.append("A drawing has no table of pixels. For its shape, export DXF.")
    return remarks


def _write_pixels(folder: Path, stem: str, patterns: Design) -> bool:
    if not all(sheet.is_even for sheet in patterns):
        return False
    for ending, sheet in zip(sheet_endings(len(patterns)), patterns, strict=True):
        rows, columns = sheet.metal.shape
        title = [["pixels"]] if rows != columns or columns in _TITLED_SIZES else []
        write_table(folder / f"{stem}{ending}.csv", [*title, *sheet.metal.tolist()])
    return True


def _networks(
    design: Outgoing, s: NDArray[np.complex64], planes_m: tuple[float, float]
) -> Iterator[tuple[str, Network]]:
    """By the ending of their file names, for the angles that have a value."""
    setup = design.setup
    frequency_hz, order = np.unique(setup.sweep_hz, return_index=True)
    for ending, incidence, at_angle in zip(angle_endings(setup), setup.incidences, s, strict=True):
        rising = at_angle[order]
        if setup.stack.ground:
            # The back ports' zeros are known only where their front ports' values are.
            rising = np.kron(rising[:, ::2, ::2], [[1, 0], [0, 0]]) + 0.0
        if any(planes_m):
            rising = move_planes(rising, frequency_hz, incidence.theta_deg, planes_m)
        if np.isfinite(rising).any():
            lit = setup.at(incidence) if ending else setup
            about = planes_m, str(design.origin), str(design.standing)
            yield ending, Network(design.name, lit, frequency_hz, rising, *about)


def _write_csv(path: Path, network: Network) -> None:
    """With the ports counted from 1. An unknown value is an empty field."""
    s, ports = network.s, range(network.s.shape[-1])
    columns: Columns = {}
    for into, out in product(ports, ports):
        columns |= _in_db_and_degrees(f"S{out + 1}{into + 1}", s[:, out, into])
    if len(ports) == 4:
        columns |= _polarisation_columns(s, network.setup.stack.ground)
    known = {name: values for name, values in columns.items() if not np.isnan(values).all()}
    table = np.column_stack([network.frequency_hz / 1e9, *known.values()])
    table = table[~np.isnan(table[:, 1:]).all(axis=1)]
    record = ",".join(["%.12g", *("%.4f" if name.endswith("dB") else "%.3f" for name in known)])
    numbers = ((record + "\n") * len(table) % tuple(table.ravel().tolist())).replace("nan", "")
    path.write_text(f"{','.join(['frequency_GHz', *known])}\n{numbers}", encoding="ascii")


def _in_db_and_degrees(name: str, values: NDArray[np.complexfloating]) -> Columns:
    decibels = 20 * np.log10(np.maximum(abs(values), 1e-15))
    return {f"{name}_dB": decibels, f"{name}_deg": np.angle(values, deg=True)}


def _polarisation_columns(s: NDArray[np.complexfloating], ground: bool) -> Columns:
    """Of the transmitted and the reflected wave, lit from the front."""
    columns: Columns = {}
    circular = polarisation.circular(s)
    for wave, face in {"transmitted": 1, "reflected": 0}.items():
        if ground and face:
            continue
        for (into, sent), (out, seen) in product(enumerate(HANDS), repeat=2):
            entry = circular[:, 2 * out + face, 2 * into]
            columns |= _in_db_and_degrees(f"{wave}_{sent}_to_{seen}", entry)
        for name, sent_in in _AXIAL_RATIOS.items():
            ratio_db = polarisation.axial_ratio_db(s, sent_in, reflected=not face)
            columns[f"{wave}_axial_ratio_{name}_dB"] = np.minimum(ratio_db, _LINEAR_DB)
        te, tm = (polarisation.co_polar(s, kind, reflected=not face) for kind in LINEAR)
        columns[f"{wave}_TE_minus_TM_deg"] = np.angle(te * tm.conj(), deg=True)
    return columns
