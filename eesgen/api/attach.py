"""`attach`: results from elsewhere, and the user's own labels, joined to a batch by code."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.api import physics
from eesgen.api.inputs import Designs, files_under, load
from eesgen.api.physics import Layers, count_class_changes
from eesgen.errors import BadInput, Unmet
from eesgen.files import PathLike, atomic_file, check_output
from eesgen.formats import touchstone
from eesgen.formats.hdf5 import has_geometry, read_batch, write_batch
from eesgen.formats.hdf5_extras import carry_over
from eesgen.formats.label_table import read_labels
from eesgen.formats.names import name_in, rows_named
from eesgen.records.batch import Batch, Column
from eesgen.records.labels import UNLABELLED
from eesgen.records.progress import Progress, silent
from eesgen.records.response import MAX_FREQUENCIES

MAX_RESULT_BYTES = 2 * 10**9
# Frequencies this close are one, written with another unit or number of digits.
_SAME = 1e-7

# eesgen's own estimates never share a column with what the user found: they move to a group.
_ESTIMATES = {
    "simulated": (
        *("frequency_hz", "s_real", "s_imag", "refinement_change", "margin_db"),
        *("accuracy", "simulation", "spec"),
    ),
    "unverified": ("label", "label_names", "label_verified"),
}
_SETUP = ("stack", "incidence", "corners", "period_m")

Report = dict[str, Any]


def attach(
    designs: Designs,
    *,
    results: PathLike | None = None,
    labels: PathLike | None = None,
    label_column: str | None = None,
    ports: str | None = None,
    period: str | None = None,
    substrate: Layers = None,
    superstrate: Layers = None,
    ground: bool | None = None,
    sheet_resistance: float | None = None,
    corners: str | None = None,
    theta: float | None = None,
    phi: float | None = None,
    invert: bool = False,
    output: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Batch:
    """Every design of the batch, with the Touchstone files under `results` and a CSV of labels.

    The physical settings record how the results were made, where the batch doesn't say.
    `attributes["attachment"]` of the result says what matched and what didn't. If some results
    can't be read, `Unmet` is raised, and its `result` holds the batch with the others.
    """
    if results is None and labels is None:
        raise BadInput("Nothing to attach. Add --results FOLDER, or --labels FILE.csv.")
    if output is not None:
        check_output(output, force)
    given = load(designs, invert=invert)
    batch = physics.with_setup(
        given, period, substrate, superstrate, ground, sheet_resistance, corners, theta, phi
    )
    keeps_curves = "s_real" in given.columns and (results is None or _holds_attached_results(given))
    if keeps_curves and physics.setup_of(batch) != physics.setup_of(given):
        raise BadInput(
            "The batch's curves are for other settings, and a batch has one set of them. "
            "Leave the settings out, or attach to the batch as it was sampled."
        )
    report: Report = {}
    if batch.corners != given.corners:
        report["class_changes"] = count_class_changes(given, batch)
    set_aside = []
    if labels is not None:
        if "label" in batch.columns and batch.attributes.get("label_verified") == 0:
            set_aside.append("unverified")
            batch = _without(batch, _ESTIMATES["unverified"])
        batch, report["labels"] = _with_labels(batch, Path(labels), label_column)
    if results is not None:
        if "s_real" in batch.columns and not keeps_curves:
            set_aside.append("simulated")
            batch = _without(batch, _ESTIMATES["simulated"])
        batch, report["results"] = _with_results(batch, Path(results), ports, progress)
    batch = batch.with_attributes(attachment=report | {"set_aside": set_aside})
    if output is not None:
        groups = {group: (*_ESTIMATES[group], *_SETUP) for group in set_aside}
        with atomic_file(output, force) as scratch, tempfile.TemporaryDirectory() as folder:
            lean = given.path is not None and not has_geometry(given.path)
            write_batch(batch, scratch, force=True, lean=lean)
            source = given.path or Path(folder, "given.h5")
            if given.path is None:
                write_batch(given, source, lean=True)
            carry_over(source, scratch, groups)
        batch = read_batch(output)
    if unreadable := report.get("results", {}).get("unreadable"):
        raise Unmet(f"{len(unreadable):,} result(s) could not be read, and were left out.", batch)
    return batch


def _holds_attached_results(batch: Batch) -> bool:
    return "results_attached" in batch.attributes


def _without(batch: Batch, names: tuple[str, ...]) -> Batch:
    attributes = {name: value for name, value in batch.attributes.items() if name not in names}
    return replace(batch.without_columns(*names), attributes=attributes)


def _with_labels(batch: Batch, path: Path, column: str | None) -> tuple[Batch, Report]:
    labels, skipped = read_labels(path, column)
    rows_of = rows_named(batch, labels)
    if not rows_of:
        raise BadInput(f"{path} labels no design of this batch. Check that they belong together.")
    had_labels = "label" in batch.columns
    before = batch.column("label") if had_labels else np.full(len(batch), UNLABELLED, np.uint8)
    names = list(map(str, batch.attributes.get("label_names", []))) if had_labels else []
    # A label that was stored without a name goes by its number.
    names += map(str, range(len(names), max(set(before.tolist()) - {UNLABELLED}, default=-1) + 1))
    index_of = {name.casefold(): index for index, name in enumerate(names)}
    for label in sorted((labels[name] for name in rows_of), key=str.casefold):
        if index_of.setdefault(label.casefold(), len(names)) == len(names):
            names.append(label)
    if len(names) > UNLABELLED:
        raise BadInput(
            f"That makes {len(names):,} different labels, and the limit is {UNLABELLED}. "
            "Group them into classes."
        )
    after = before.copy()
    for name, rows in rows_of.items():
        after[rows] = index_of[labels[name].casefold()]
    report = {
        "matched": sum(map(len, rows_of.values())),
        "replaced": int(np.sum((after != before) & (before != UNLABELLED))),
        "lacking": int(np.sum(after == UNLABELLED)),
        "unmatched": [name for name in labels if name not in rows_of] + skipped,
    }
    labelled = batch.with_columns({"label": after})
    return labelled.with_attributes(label_names=names, label_verified=1), report


def _with_results(
    batch: Batch, folder: Path, ports: str | None, progress: Progress
) -> tuple[Batch, Report]:
    results, report = _read_results(batch, folder, ports, progress)
    earlier_hz = batch.frequency_hz if "s_real" in batch.columns else None
    frequency_hz = _all_frequencies(
        earlier_hz, [result.frequency_hz for result in results.values()]
    )
    uses_tm = any(np.isfinite(result.s[:, 2:, 2:]).any() for result in results.values())
    port_count = (
        4 if uses_tm else batch.columns["s_real"].shape[-1] if earlier_hz is not None else 2
    )
    shape = (len(batch), len(frequency_hz), port_count, port_count)
    _, ground = touchstone.lighting(batch)
    new = {
        row: _placed(result, frequency_hz, port_count, ground) for row, result in results.items()
    }
    earlier_at = np.empty(0, np.intp) if earlier_hz is None else _places(earlier_hz, frequency_hz)
    columns = {
        name: _Overlay(shape, new, part, batch.columns.get(name), earlier_at)
        for name, part in (("s_real", "real"), ("s_imag", "imag"))
    }
    had = np.zeros(len(batch), bool)
    if earlier_hz is not None:
        pieces = batch.only("s_real").chunks(2**22 // len(earlier_hz) // port_count**2 + 1)
        had = np.concatenate([np.isfinite(p.column("s_real")).any(axis=(1, 2, 3)) for p in pieces])
    report |= {"matched": len(new), "replaced": int(had[list(new)].sum())}
    had[list(new)] = True
    report["lacking"] = int(np.sum(~had))
    attached = replace(batch.with_columns(columns), frequency_hz=frequency_hz)
    return attached.with_attributes(results_attached=1), report


def _read_results(
    batch: Batch, folder: Path, ports: str | None, progress: Progress
) -> tuple[dict[int, touchstone.Result], Report]:
    """The result of each row that has one."""
    paths = files_under(folder, touchstone.SUFFIXES) if folder.is_dir() else [folder]
    if not folder.exists() or not paths:
        raise BadInput(f"There are no Touchstone files (.s2p, .s4p) in {folder}.")
    paths_of: dict[str, list[Path]] = {}
    for path in paths:
        paths_of.setdefault(name_in(path.name) or "", []).append(path)
    rows_of = rows_named(batch, paths_of)
    results: dict[int, touchstone.Result] = {}
    unreadable, remarks = [], set()
    lighting, held_bytes = touchstone.lighting(batch), 0
    for done, (name, rows) in enumerate(rows_of.items(), 1):
        path, *others = paths_of[name]
        try:
            if others:
                raise BadInput(f"{path} and {others[0]} are for one design. Move one away.")
            result = touchstone.read_result(path, ports, *lighting)
        except BadInput as error:
            unreadable.append(str(error))
            continue
        held_bytes += result.s.nbytes
        if held_bytes > MAX_RESULT_BYTES:
            raise BadInput(
                f"The results are past {MAX_RESULT_BYTES / 1e9:g} GB. Attach them in parts."
            )
        results |= dict.fromkeys(rows, result)
        remarks.add(result.remark)
        progress(done, len(rows_of), "")
    if not results:
        raise BadInput(
            unreadable[0]
            if unreadable
            else f"No file in {folder} is named for a design of this batch, like 9_0x1a2b.s2p."
        )
    unmatched = [str(path) for name in paths_of if name not in rows_of for path in paths_of[name]]
    report = {"unmatched": unmatched, "unreadable": unreadable, "remarks": sorted(remarks - {""})}
    return results, report


def _all_frequencies(
    earlier_hz: NDArray[np.float64] | None, sweeps_hz: list[NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Every frequency of every sweep: nothing is interpolated or dropped."""
    every = np.unique(np.concatenate(sweeps_hz if earlier_hz is None else [earlier_hz, *sweeps_hz]))
    distinct = every[np.diff(every, prepend=-1.0) > _SAME * every]
    if len(distinct) > MAX_FREQUENCIES:
        raise BadInput(
            f"The results have {len(distinct):,} different frequencies, and the limit is "
            f"{MAX_FREQUENCIES:,}. Export them all on one sweep."
        )
    return distinct


def _places(some_hz: NDArray[np.float64], all_hz: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.searchsorted(all_hz, some_hz, side="right") - 1


def _placed(
    result: touchstone.Result, frequency_hz: NDArray[np.float64], ports: int, ground: bool
) -> tuple[NDArray[np.intp], NDArray[np.complex128]]:
    s = result.s[:, :ports, :ports]
    if ground:
        s[:, 1::2] = s[:, :, 1::2] = 0
    return _places(result.frequency_hz, frequency_hz), s


@dataclass(frozen=True)
class _Overlay:
    """A column of S: new results over earlier ones over NaN, made only where it is sliced."""

    shape: tuple[int, ...]
    new: Mapping[int, tuple[NDArray[np.intp], NDArray[np.complex128]]]
    part: str
    earlier: Column | None
    earlier_at: NDArray[np.intp]

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        numbers = range(self.shape[0])[rows] if isinstance(rows, slice) else list(rows)
        values = np.full((len(numbers), *self.shape[1:]), np.nan, np.float32)
        if self.earlier is not None:
            ports = self.earlier.shape[-1]
            values[:, self.earlier_at, :ports, :ports] = self.earlier[rows]
        for index, row in enumerate(numbers):
            if row in self.new:
                at, s = self.new[row]
                values[index] = np.nan
                values[index, at] = getattr(s, self.part)
        return values
