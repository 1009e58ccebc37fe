"""Files of results, matched to a batch's designs and held to its settings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from eesgen.batches.batch import Batch
from eesgen.batches.curves import all_frequencies
from eesgen.batches.parts import Setups
from eesgen.batches.selection import rows_named
from eesgen.cells.names import INDEX_FILE
from eesgen.errors import BadInput, check_range
from eesgen.options import Progress
from eesgen.readers import touchstone
from eesgen.readers.names import Key, name_in, row_in
from eesgen.readers.overlay import KeptResult, by_place, laid_over
from eesgen.readers.result import SUFFIXES, Result, ResultOptions, read_results
from eesgen.readers.result_table import NotResults
from eesgen.readers.sources import files_under
from eesgen.records.reports import Matches
from eesgen.records.setup import MAX_INCIDENCES, Setup
from eesgen.records.stack import NORMAL

MAX_RESULT_BYTES = 2 * 10**9

# A file or a folder, or the file of each design.
Results = Path | Mapping[Key, Path]


def rows_of_keys(batch: Batch, keys: Iterable[Key]) -> dict[Key, list[int]]:
    """A row that the batch lacks shows that the numbers count from 1, or in another batch."""
    keys = list(keys)
    found: dict[Key, list[int]] = {key: [key] for key in keys if isinstance(key, int)}
    for (row,) in found.values():
        if not 0 <= row < len(batch):
            raise BadInput(
                f"There is no row {row}: the designs are numbered 0 to {len(batch) - 1}. "
                "Count from 0, or name them by code."
            )
    found.update(rows_named(batch, (key for key in keys if isinstance(key, str))).items())
    return found


def result_files(results: Results) -> list[Path]:
    if not isinstance(results, Path):
        return list(results.values())
    paths = files_under(results, SUFFIXES) if results.is_dir() else [results]
    if not results.exists() or not paths:
        raise BadInput(f"There are no Touchstone files (.s2p, .s4p) or tables in {results}.")
    return [path for path in paths if path.name != INDEX_FILE]


def with_results(
    batch: Batch, results: Results, options: ResultOptions, progress: Progress
) -> tuple[Batch, Matches]:
    """The batch's settings are those of the results, and hold for any that it has already."""
    paths_of = _paths_by_key(results, len(batch))
    rows_of = rows_of_keys(batch, filter(lambda key: key != "", paths_of))
    reader = _Reader(batch, options)
    for done, (key, rows) in enumerate(rows_of.items(), 1):
        reader.read_design(key, paths_of[key], rows)
        progress(done, len(rows_of), "")
    sweeps = reader.settled_sweeps()
    if not sweeps:
        raise BadInput(
            reader.unreadable[0]
            if reader.unreadable
            else "No result is named for a design of this batch, like 9_0x1a2b.s2p or row0.s2p."
        )
    curves, replaced, lacking = laid_over(batch.attached, sweeps, reader.setups(sweeps), len(batch))
    unmatched = [str(path) for key in paths_of if key not in rows_of for path in paths_of[key]]
    matched = len({row for sweep in sweeps for row in sweep.rows})
    matches = Matches(
        matched, replaced, lacking, unmatched, reader.unreadable, sorted(reader.remarks)
    )
    batch = batch.with_curves(curves)
    return batch.losing("the results that are replaced") if replaced else batch, matches


def _paths_by_key(results: Results, count: int) -> dict[Key, list[Path]]:
    """Under "" are the files whose names say nothing."""
    if not isinstance(results, Path):
        return {key: [path] for key, path in results.items()}
    paths_of: dict[Key, list[Path]] = defaultdict(list)
    for path in result_files(results):
        key = name_in(path.name) or row_in(path.name)
        is_the_only = count == 1 and path == results
        paths_of[(0 if is_the_only else "") if key is None else key].append(path)
    return paths_of


class _Reader:
    """Reads each design's files, holds them to the batch's settings, and fills in what it lacks."""

    def __init__(self, batch: Batch, options: ResultOptions) -> None:
        self.unreadable: list[str] = []
        self.remarks: set[str] = set()
        self._batch, self._options = batch, options
        self._setup = batch.setups.shared
        if batch.attached:
            self._setup = self._setup.stating(incidences=self._setup.incidences)
        stored = batch.setups.take(slice(None))
        self._stored = replace(stored, shared=replace(stored.shared, frequency_hz=()))
        self._stated_m: dict[int, tuple[float, float]] = {}
        self._sweeps: list[KeptResult] = []
        self._held_bytes = 0

    def read_design(self, key: Key, paths: list[Path], rows: list[int]) -> None:
        """Beside a Touchstone file, a table is a log or a part of the same."""
        chosen = [path for path in paths if path.suffix.lower() in touchstone.SUFFIXES] or paths
        if len(chosen) < len(paths):
            self.remarks.add("tables are passed over where a design has a Touchstone file")
        sweeps: list[KeptResult] = []
        other_tables = []
        for path in chosen:
            try:
                results = read_results(path, self._options, self._setup)
                sweeps += [self._sweep(result, key, rows) for result in results]
            except NotResults as error:
                is_exported_pattern = (path.parent / INDEX_FILE).exists()
                other_tables += [] if is_exported_pattern else [str(error)]
            except BadInput as error:
                self.unreadable.append(str(error))
        self.unreadable += [] if sweeps else other_tables
        self._sweeps += sweeps
        self._held_bytes += sum(sweep.s.nbytes for sweep in sweeps)
        if self._held_bytes > MAX_RESULT_BYTES:
            raise BadInput(
                f"The results are past {MAX_RESULT_BYTES / 1e9:g} GB. Attach them in parts."
            )

    def _sweep(self, result: Result, key: Key, rows: list[int]) -> KeptResult:
        path, header = result.path, result.header
        if np.isnan(result.s).all():
            raise BadInput(
                f"{path} has magnitudes but no phase, and a batch holds both. Export both, or lay "
                "it over the design with `show --compare`."
            )
        if header.design not in (None, key) and header.design != self._name(rows[0]):
            raise BadInput(f"{path} is for the design {header.design}, not {self._name(rows[0])}.")
        rows = self._fitting_rows(result, rows)
        if header.stack and len(header.stack.sheets) != self._batch.sheets:
            raise BadInput(f"{path} states the stack “{header.stack}”, which has other sheets.")
        self._setup = self._setup.stating(
            stack=None if self._setup.states("stack") else header.stack, corners=header.corners
        )
        if header.lattice_m:
            lacking = [row for row in rows if not self._setup_of(row).period_m]
            self._stated_m |= dict.fromkeys(lacking, header.lattice_m)
        self.remarks.update(result.remarks)
        if np.any(np.isnan(result.s) & ~np.isnan(result.magnitude)):
            self.remarks.add("columns that have no phase are left out")
        s = result.s.astype(np.complex64)
        return KeptResult(path, rows, header, result.incidence, result.frequency_hz, s)

    def _name(self, row: int) -> str:
        return self._batch.only_cells()[row].names[0]

    def _setup_of(self, row: int) -> Setup:
        """The periods and the sizes of a stack may differ by design."""
        own = self._stored.take(np.array([row])).each(1)[0]
        x_m, y_m = self._stated_m.get(row, own.lattice_m)
        stack = own.stack if own.states("stack") else self._setup.stack
        return replace(self._setup, stack=stack, period_m=x_m, period_y_m=y_m, frequency_hz=())

    def _fitting_rows(self, result: Result, rows: list[int]) -> list[int]:
        """A batch may hold one pattern at several periods."""
        setup = self._setup
        conflicts = {row: result.header.conflicts(self._setup_of(row)) for row in rows}
        if setup.states("incidences") and result.incidence not in setup.incidences:
            for found in conflicts.values():
                found.append(f"{result.incidence}, not {setup.in_words()['incidences']}")
        if all(conflicts.values()):
            raise BadInput(
                f"{result.path} states {'; '.join(conflicts[rows[0]])}. Attach it to a batch that "
                "has those settings, or give them as options."
            )
        return [row for row in rows if not conflicts[row]]

    def settled_sweeps(self) -> list[KeptResult]:
        """Without files whose angle stays unclear, and those that give one thing twice."""
        faults = {}
        is_open = not self._setup.states("incidences")
        if is_open and any(sweep.incidence != NORMAL for sweep in self._sweeps):
            faults = {
                sweep.path: f"{sweep.path} states no angle, and other results do. Put it in its "
                "name, like 9_0x1a2b_theta0_phi0.s2p."
                for sweep in self._sweeps
                if not sweep.header.states_angle
            }
        left_out = set(faults)
        for sweeps in by_place(self._sweeps).values():
            for one, other in combinations(sweeps, 2):
                paths = {one.path, other.path}
                if not paths & faults.keys() and one.overlaps(other.frequency_hz, other.s):
                    left_out |= paths
                    faults[other.path] = (
                        f"{one.path} and {other.path} are for one design, angle and band. "
                        "Move one away."
                    )
        self.unreadable += faults.values()
        return [sweep for sweep in self._sweeps if sweep.path not in left_out]

    def setups(self, sweeps: list[KeptResult]) -> Setups:
        setup, earlier = self._setup, self._batch.attached
        says_angle = any(sweep.header.states_angle for sweep in sweeps)
        if says_angle and not setup.states("incidences"):
            found = {sweep.incidence for sweep in sweeps}
            check_range("The number of angles of the results", len(found), 1, MAX_INCIDENCES)
            setup = setup.stating(incidences=sorted(found, key=lambda i: (i.theta_deg, i.phi_deg)))
        elif not self._batch.setups.shared.states("incidences"):
            setup = replace(setup, unstated=setup.unstated | {"incidences"})
        earlier_hz = [earlier.setups.shared.sweep_hz] if earlier else []
        frequency_hz = all_frequencies([*earlier_hz, *(sweep.frequency_hz for sweep in sweeps)])
        shared = setup.stating(frequency_hz=frequency_hz, accuracy="standard")
        setups = replace(self._batch.setups, shared=shared, variants={})
        if not self._stated_m:
            return setups
        stored_m = setups.lattices_m
        lattices_m = np.full((len(self._batch), 2), np.nan if stored_m is None else stored_m)
        lattices_m[list(self._stated_m)] = list(self._stated_m.values())
        x_m, y_m = lattices_m.T
        return replace(setups, periods_m=x_m, periods_y_m=y_m if any(abs(x_m - y_m) > 0) else None)
