"""The one panel of `--layout`, and what its seams do to the rules of manufacture."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eesgen.artwork.layout import Layout
from eesgen.artwork.mosaic import Mosaic
from eesgen.artwork.panel import Panel, in_nanometres, sheets_of
from eesgen.artwork.seams import Feature, narrowest
from eesgen.batches.batch import Batch
from eesgen.cells.names import PANEL
from eesgen.cells.raster import Design
from eesgen.cells.rules import corner_count
from eesgen.errors import BadInput
from eesgen.exports.index import Table, smallest_features_m
from eesgen.exports.placement import BARE, Placement
from eesgen.exports.verdicts import Standing
from eesgen.records.process import Manufacture
from eesgen.records.verdict import Status
from eesgen.units import format_length

MAX_CORNERS = 5_000_000

# Edges are rounded to a nanometre, here and not in the designs' own measures.
_ROUNDING_NM = 3


@dataclass(frozen=True, eq=False)
class MappedPanel:
    """`batch` has the designs that are placed, and `table` is their index."""

    batch: Batch
    placement: Placement
    table: Table
    limits: Manufacture

    def panel(self, layout: Layout, standings: list[Standing]) -> Panel:
        tally = Counter(each.status for each in standings)
        verdict = ", ".join(f"{tally[status]} {status}" for status in Status if tally[status])
        verdict = f"of its designs, {verdict}; the panel as a whole was not simulated"
        smallest_m = smallest_features_m(self.table)
        for feature in self._finest:
            smallest_m[feature.kind] = min(smallest_m[feature.kind], feature.size_nm / 1e9)
        setup, flat = self.batch.setups.each(len(self.batch))[0], replace(layout, flat=True)
        return Panel(PANEL, self._mosaics, setup, flat, verdict, smallest_m)

    def check(self, anyway: bool) -> None:
        corners = (sum(int(corner_count(s.metal[None])[0]) for s in one) for one in self._patterns)
        if (count := int(np.dot(list(corners), self.placement.counts))) > MAX_CORNERS:
            raise BadInput(
                f"The panel's metal would have {count:,} corners, and the limit is "
                f"{MAX_CORNERS:,}. Split the map into several panels."
            )
        if self._contacts and not self.batch.setups.shared.states("corners"):
            raise BadInput(
                f"Neighbouring cells touch at {self._contacts:,} corner(s) alone, and no rule for "
                "that is stored. Add --corners open to cut them, or --corners joined to fill them."
            )
        if not anyway and (fault := next(self._faults(), None)):
            raise BadInput(f"{fault} Place other designs side by side, or add --anyway.")

    def remarks(self) -> Iterator[str]:
        grid = self.placement.grid
        yield (
            f"The panel has {grid.shape[1]} × {grid.shape[0]} cells, "
            f"{np.count_nonzero(grid == BARE):,} of them bare. Each design was solved only among "
            "its like, so unlike neighbours shift its response."
        )
        for side, lines in (("row", grid == BARE), ("column", grid.T == BARE)):
            if lines[-1].all() and not lines[0].all():
                yield f"The map's last {side} is all bare. If stray commas made it, delete them."
        yield from self.placement.remarks
        if self._contacts:
            done = "filled" if self.batch.corners == "joined" else "cut"
            yield f"The corner rule {done} {self._contacts:,} contact(s) between unlike cells."
        yield from self._faults()
        for feature in self._finest:
            if not self._is_too_fine(feature):
                yield f"{self._in_words(feature)}, finer than within any design."

    def _faults(self) -> Iterator[str]:
        least = format_length(self.limits.min_feature_m)
        for feature in filter(self._is_too_fine, self._finest):
            yield f"{self._in_words(feature)}, and the smallest feature allowed is {least}."
        if self._contacts and not self.limits.corner_contacts:
            yield "Unlike cells touch at a corner alone, which --no-corner-contacts ruled out."
        if not self.limits.islands and any(len(each.rings.counts) > 1 for each in self._mosaics):
            yield "The panel's metal falls into several parts, which --no-islands ruled out."

    def _is_too_fine(self, feature: Feature) -> bool:
        return feature.size_nm < max(1e9 * self.limits.min_feature_m - _ROUNDING_NM, _ROUNDING_NM)

    def _in_words(self, feature: Feature) -> str:
        across, up = (np.array(feature.place_nm) // self._mosaics[0].pitch_nm).astype(int)
        size = format_length(float(f"{feature.size_nm / 1e9:.4g}"))
        return (
            f"Beside row {len(self.placement.grid) - up}, column {across + 1} of the map, two "
            f"cells leave a {feature.kind} of {size}"
        )

    @cached_property
    def _patterns(self) -> list[Design]:
        return self.batch.sheet_patterns

    @cached_property
    def _mosaics(self) -> tuple[Mosaic, ...]:
        setup = self.batch.setups.each(len(self.batch))[0]
        by_sheet = zip(*self._patterns, strict=True)
        sheets = zip(by_sheet, sheets_of(setup, self.batch.sheets), strict=True)
        grid, pitch_nm = self.placement.grid, in_nanometres(setup)
        return tuple(Mosaic.of(own, grid, sheet, pitch_nm, setup.corners) for own, sheet in sheets)

    @property
    def _contacts(self) -> int:
        return sum(each.contacts for each in self._mosaics)

    @cached_property
    def _finest(self) -> list[Feature]:
        """The line and the gap on the seams, where they are finer than any of the designs' own."""
        own_nm = 1e9 * min(smallest_features_m(self.table).values())
        below_nm = min(own_nm - _ROUNDING_NM, self._mosaics[0].pitch_nm.min())
        found = (feature for each in self._mosaics for feature in each.finest_on_seams(below_nm))
        return narrowest(found)
