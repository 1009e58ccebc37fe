"""Several batches as one. What differs by design is kept; what can't be is named."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Batch, Source
from eesgen.batches.curves import Curves, Origin, Resonances, Verdict, all_frequencies, design_keys
from eesgen.batches.parts import UNLABELLED, Cells, Column, Labels, Setups
from eesgen.batches.provenance import Provenance
from eesgen.errors import BadInput
from eesgen.records.reports import Findings, Report
from eesgen.records.setup import NOTHING_STATED, Setup, describe
from eesgen.records.stack import Stack
from eesgen.records.verdict import Margins, Outcome

Value = TypeVar("Value")

_NO_VALUE = complex(np.nan, np.nan)


def join(batches: Sequence[Batch]) -> Batch:
    """Of as many sheets and one corner rule, in memory.

    Setups that disagree are kept as variants, which options may settle. Curves that don't fit
    together are left out, and whatever would lose them is refused.
    """
    joiner, unjoined = _Joiner(batches), {}
    joiner.require_same_sheets()
    curves: dict[Origin, Curves | None] = {}
    for each in Origin:
        try:
            curves[each] = joiner.curves(each)
        except BadInput as error:
            curves[each], unjoined[str(each)] = None, str(error)
    files = tuple(file for batch in batches for file in batch.provenance.files)
    joined = Batch(
        joiner.cells(),
        joiner.setups(),
        curves[Origin.SIMULATED],
        curves[Origin.ATTACHED],
        labels=joiner.labels([batch.labels for batch in batches]),
        asked_labels=joiner.labels([batch.asked_labels for batch in batches]),
        report=_agreed([batch.report for batch in batches]) or Report(),
        provenance=Provenance(files, unjoined=unjoined),
    )
    origins = {batch.origin for batch in batches}
    shown = curves[Origin.ATTACHED if Origin.ATTACHED in origins else Origin.SIMULATED]
    variants = joined.setups.variants
    if shown is None or any(
        _surface(setup) != _surface(shown.setups.shared) for setup in variants.values()
    ):
        return joined
    if shown.setups.conflicts(joined.setups) or origins == {None}:
        return joined
    # Designs without these curves keep their periods too.
    setups = replace(joined.setups, shared=shown.setups.shared)
    return joined.with_curves(replace(shown, setups=setups))


class _Joiner:
    def __init__(self, batches: Sequence[Batch]) -> None:
        self._batches = batches
        self._names = [
            str(batch.provenance.paths[0]) if batch.provenance.files else f"batch {number}"
            for number, batch in enumerate(batches)
        ]

    def column(self, columns: Sequence[Column | None], filling: Any) -> NDArray[Any] | None:
        """`filling` stands for the designs of a batch that lacks the column."""
        held = [None if column is None else np.asarray(column[:]) for column in columns]
        if (example := next((array for array in held if array is not None), None)) is None:
            return None
        filled = [
            np.full((len(batch), *example.shape[1:]), filling, example.dtype) if a is None else a
            for a, batch in zip(held, self._batches, strict=True)
        ]
        return np.concatenate(filled)

    def of_each(self, parts: Sequence[Value | None], get: Callable[[Value], Any]) -> Any:
        """A column of numbers from each part, and NaN where there is none."""
        return self.column([None if part is None else get(part) for part in parts], np.nan)

    def require_same_sheets(self) -> None:
        for name, batch in zip(self._names, self._batches, strict=True):
            if batch.sheets != (first := self._batches[0].sheets):
                raise _apart(self._names[0], name, f"designs of {first} and {batch.sheets} sheets")

    def cells(self) -> Cells:
        cells, batches = [batch.cells for batch in self._batches], self._batches
        if len({part.patterns.shape[1:] for part in cells}) > 1 or any(c.grids for c in cells):
            sheets = [design for batch in batches for design in batch.sheet_patterns]
            outlines = np.concatenate([part.outlines_or_none() for part in cells])
            joined = Cells.of(sheets, batches[0].corners).with_outlines(outlines)
        else:
            has_codes = all(part.codes is not None for part in cells)
            joined = Cells(
                np.concatenate([batch.patterns for batch in batches]),
                np.concatenate([batch.classes for batch in batches]),
                self.column([part.codes for part in cells], 0) if has_codes else None,
            )
        sources = self.column([part.sources for part in cells], Source.IMPORTED)
        categories = self.labels([part.categories for part in cells])
        return replace(joined, sources=sources, categories=categories)

    def by_design(self, parts: Sequence[Setups | None]) -> Setups:
        """The columns of these setups. The stack's sizes are joined if the rest of it agrees."""
        joined = Setups(periods_m=self.of_each(parts, lambda part: part.periods_m))
        present = list(filter(None, parts))
        if any(part.periods_y_m is not None for part in present):
            y_m = self.of_each(
                parts, lambda p: None if p.lattices_m is None else p.lattices_m[:, 1]
            )
            joined = replace(joined, periods_y_m=y_m)
        if all(part.resistances_ohm is None for part in present):
            return joined
        if not _agreed([setup.stack for setup in _resized(present)]):
            if any(part.sizes is not None for part in present):
                raise _apart(self._names[0], "another file", "stacks of other materials")
            return joined
        listed = [
            (part or Setups(present[0].shared)).listing_layers(len(batch))
            for part, batch in zip(parts, self._batches, strict=True)
        ]
        return replace(
            joined,
            thicknesses_m=self.of_each(listed, lambda part: part.thicknesses_m),
            resistances_ohm=self.of_each(listed, lambda part: part.resistances_ohm),
        )

    def labels(self, parts: Sequence[Labels | None]) -> Labels | None:
        if not (present := list(filter(None, parts))):
            return None
        if names := _agreed([part.names for part in present]):
            indices = self.column([part and part.indices for part in parts], UNLABELLED)
            assert indices is not None
            return Labels(indices, names)
        texts = [
            text
            for part, batch in zip(parts, self._batches, strict=True)
            for text in (part.texts() if part else [""] * len(batch))
        ]
        return Labels.from_texts(texts, present[0].names)

    def setups(self) -> Setups:
        parts = [batch.setups for batch in self._batches]
        shared, columns = _resized(parts), self.by_design(parts)
        unstated = frozenset[str]().union(*(setup.unstated for setup in shared))
        if all(setup == shared[0] for setup in shared):
            return replace(columns, shared=replace(shared[0], unstated=unstated))
        agreed = {
            name: _agreed([getattr(setup, name) for setup in shared])
            for name in shared[0].in_words().keys() - unstated
        }
        distinct = dict(reversed(list(zip(shared, self._names, strict=True))))
        variants = {name: setup for setup, name in reversed(distinct.items())}
        return replace(columns, shared=NOTHING_STATED.stating(**agreed), variants=variants)

    def curves(self, origin: Origin) -> Curves | None:
        parts = [batch.curves_from(origin) for batch in self._batches]
        present = {name: part for name, part in zip(self._names, parts, strict=True) if part}
        if not present:
            return None
        setup = _common_grid(present)
        ports = max(part.ports for part in present.values())
        s = self.column([part and part.on_grid_of(setup, ports) for part in parts], _NO_VALUE)
        assert s is not None
        by_design = self.by_design([part and part.setups for part in parts])
        setups = replace(by_design, shared=setup).led_by_first()
        return Curves(
            s,
            setups,
            origin,
            self.of_each(parts, lambda part: part.refinement_change),
            self.of_each(parts, lambda part: part.refinement_shift),
            self._resonances(parts, ports),
            _findings([part.findings for part in present.values() if part.findings]),
            self._verdict([part and part.verdict for part in parts], setups),
        )

    def _resonances(self, parts: Sequence[Curves | None], ports: int) -> Resonances | None:
        waves = [p and p.resonances and p.with_ports(p.resonances.s[:], ports) for p in parts]
        s = self.column(waves, _NO_VALUE)
        frequency_hz = self.of_each([p and p.resonances for p in parts], lambda r: r.frequency_hz)
        return None if s is None else Resonances(frequency_hz, s)

    def _verdict(self, parts: Sequence[Verdict | None], setups: Setups) -> Verdict | None:
        present = {name: part for name, part in zip(self._names, parts, strict=True) if part}
        if not present:
            return None
        (name, first), *others = present.items()
        for other_name, other in others:
            if other.criteria != first.criteria:
                raise _apart(name, other_name, "margins to different specs")
        return Verdict(
            self.of_each(parts, lambda part: part.margin_db),
            first.criteria,
            Outcome(self._margins(setups)),
            self.of_each(parts, lambda part: part.nominal_margin_db),
        )

    def _margins(self, setups: Setups) -> dict[str, Margins]:
        """Under new keys, since two files may hold one pattern at different periods or sizes."""
        names = [name for batch in self._batches for name in batch.names]
        found = [margins for batch in self._batches for margins in _margins_by_row(batch)]
        keys = design_keys(names, setups.each(len(names)))
        return {key: margins for key, margins in zip(keys, found, strict=True) if margins}


def _margins_by_row(batch: Batch) -> list[Margins | None]:
    if batch.simulated is None or batch.verdict is None:
        return [None] * len(batch)
    return list(map(batch.verdict.margins_of, batch.names, batch.simulated.setups.each(len(batch))))


def _findings(parts: Sequence[Findings]) -> Findings | None:
    if not parts:
        return None
    # The longest period has the lowest onsets.
    longest = max(parts, key=lambda part: part.periods_m[1])
    return longest.replace(
        periods_m=(min(part.periods_m[0] for part in parts), longest.periods_m[1]),
        # With the first revision, the file's resonances and nominal margins would not be read.
        solver_revision=max(part.solver_revision for part in parts),
        failed={name: why for part in parts for name, why in part.failed.items()},
    )


def _common_grid(parts: dict[str, Curves]) -> Setup:
    """Any sweeps go together, but no two stacks, angles or meshes."""
    shared = _resized([part.setups for part in parts.values()])
    (name, first), *others = zip(parts, shared, strict=True)
    for other_name, other in others:
        found = replace(first, frequency_hz=()).differences(replace(other, frequency_hz=()))
        if found:
            origin = parts[name].origin
            raise _apart(
                name, other_name, f"{origin} curves for other settings ({describe(found)})"
            )
    if all(other.frequency_hz == first.frequency_hz for _, other in others):
        return first
    sweeps_hz = [part.setups.shared.sweep_hz for part in parts.values()]
    return first.stating(frequency_hz=all_frequencies(sweeps_hz))


def _resized(parts: Sequence[Setups]) -> list[Setup]:
    """Their shared setups; with one stack, if all list layers that differ only in their sizes."""
    shared = [part.shared for part in parts]
    if any(part.resistances_ohm is None for part in parts):
        return shared
    if not _agreed([_unsized(setup.stack) for setup in shared]):
        return shared
    return [replace(setup, stack=shared[0].stack) for setup in shared]


def _unsized(stack: Stack) -> Stack:
    thicknesses_m, resistances_ohm = stack.sizes
    return stack.sized([1.0] * len(thicknesses_m), [float(ohm > 0) for ohm in resistances_ohm])


def _surface(setup: Setup) -> object:
    return setup.stack, setup.incidences, setup.corners


def _apart(first: str, second: str, what: str) -> BadInput:
    return BadInput(
        f"{first} and {second} hold {what}, which one batch can't. Take the files one by one."
    )


def _agreed(values: Sequence[Value]) -> Value | None:
    return values[0] if all(value == values[0] for value in values) else None
