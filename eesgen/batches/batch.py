"""A batch of designs with everything known about them, in memory or on disk."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eesgen import options
from eesgen.batches.curves import Curves, Origin, Verdict
from eesgen.batches.parts import Cells, Column, Labels, Part, Rows, Setups, checked_lines
from eesgen.batches.provenance import Provenance
from eesgen.cells.classes import classify, classify_codes
from eesgen.cells.geometry import Bits, resolve_corners
from eesgen.cells.names import design_name, design_names, full_code, full_codes
from eesgen.cells.raster import Design, Raster
from eesgen.cells.space import CellSpace, Codes, octant_codes
from eesgen.errors import BadInput, check_range, counted
from eesgen.files import PathLike, check_output
from eesgen.records import polarisation
from eesgen.records.physics import Structure
from eesgen.records.polarisation import Polarisation
from eesgen.records.reports import Report
from eesgen.records.setup import NOTHING_STATED, Setup, describe
from eesgen.records.stack import MAX_SHEETS, Stack

MAX_CELL_SIZE = 1024

_OTHER_SUFFIX = re.compile(
    r"\.(csv|tsv|txt|json|toml|xlsx?|mat|np[yz]|png|jpe?g|bmp|tiff?|svg|pdf|html|dxf|gds|gbr|stl"
    r"|zip|ts|s\d+p|onnx|py)",
    re.IGNORECASE,
)


class Source(IntEnum):
    GENERATOR = 0
    LIST = 1
    IMPORTED = 2
    SEARCH = 3
    UNIFORM = 4


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Part):
    """Designs of as many sheets. `batch[10:20]`, `batch[[3, 1]]` and `batch[mask]` are batches too.

    eesgen's estimates never share a part with the user's findings: `simulated` curves stand
    beside `attached` ones, and the `asked_labels` of a generator beside true `labels`. `origin`
    says which curves are those of the batch's own `setups`. `path` is the file behind a batch that
    stays on disk.
    """

    cells: Cells
    setups: Setups = field(default_factory=Setups)
    simulated: Curves | None = None
    attached: Curves | None = None
    origin: Origin | None = None
    labels: Labels | None = None
    asked_labels: Labels | None = None
    report: Report = field(default_factory=Report)
    provenance: Provenance = field(default_factory=Provenance)
    path: Path | None = None

    @classmethod
    def from_codes(
        cls,
        codes: ArrayLike,
        size: int,
        source: Source = Source.IMPORTED,
        corners: str = "open",
        symmetry: str = "square",
    ) -> Self:
        """From the numbers in the codes of cells of this size and symmetry."""
        size, corners = options.whole(size, "size"), options.text(corners, "corners")
        space = CellSpace.odd(size, options.text(symmetry, "symmetry"), corners)
        checked = space.checked(codes)
        sources = np.full(len(checked), source, np.uint8)
        classes, stored = classify_codes(checked, space), checked if space.is_octant else None
        cells = Cells(space.decode(checked), classes, stored, sources)
        return cls(cells, Setups(NOTHING_STATED.stating(corners=corners)))

    @classmethod
    def from_patterns(
        cls, patterns: ArrayLike, source: Source = Source.IMPORTED, corners: str | None = None
    ) -> Self:
        """Of 0 and 1: one cell, (design, row, column), or (design, sheet, row, column)."""
        pixels, setup = checked_patterns(patterns), NOTHING_STATED.stating(corners=corners)
        codes, symmetric = octant_codes(pixels)
        sources = np.full(len(pixels), source, np.uint8)
        classes = classify(pixels, setup.corners)
        return cls(
            Cells(pixels, classes, codes if symmetric.all() else None, sources), Setups(setup)
        )

    @classmethod
    def from_sheets(
        cls, designs: Sequence[Design], source: Source = Source.IMPORTED, corners: str | None = None
    ) -> Self:
        """From a `Raster` for each sheet of each design, before the corner rule, on any grids."""
        counts = {len(sheets) for sheets in designs}
        if len(counts) != 1:
            raise BadInput("A batch needs a design, and all its designs have as many sheets.")
        check_range("The number of patterned sheets", counts.pop(), 1, MAX_SHEETS)
        setup = NOTHING_STATED.stating(corners=corners)
        cells = Cells.of([tuple(map(_checked_sheet, one)) for one in designs], setup.corners)
        if cells.grids is None:
            return cls.from_patterns(cells.patterns[:], source, corners)
        return cls(replace(cells, sources=np.full(len(designs), source, np.uint8)), Setups(setup))

    @classmethod
    def from_designs(
        cls, designs: Sequence[Design], setups: Sequence[Setup], sources: Sequence[Source]
    ) -> Self:
        """As `from_sheets`, ready to solve: each design has its own setup and source.

        The setups may differ in their periods, thicknesses and sheet resistances.
        """
        if not 0 < len(designs) == len(setups) == len(sources):
            raise BadInput("A batch needs a design, and a setup and a source for each.")
        stated = Setups.of([s.stating(corners=s.corners, stack=s.stack) for s in setups])
        cells = cls.from_sheets(designs, corners=stated.shared.corners).cells
        batch = cls(replace(cells, sources=np.array(sources, np.uint8)), stated)
        for setup, held in zip(setups, stated.each(len(batch)), strict=True):
            if found := held.differences(setup):
                raise BadInput(
                    f"The setups differ ({describe(found)}), and in one batch only periods, "
                    "thicknesses and sheet resistances may."
                )
        batch.require_sheets(stated.shared.stack)
        return batch

    def __len__(self) -> int:
        return self.cells.patterns.shape[0]

    def __repr__(self) -> str:
        designs = counted(len(self), f"{self.kind} design")
        return f"<Batch of {designs}: {', '.join(self.columns)}>"

    def _repr_html_(self) -> str:
        from eesgen.pictures.notebook import batch_html

        return batch_html(self)

    def __getitem__(self, rows: Any) -> Self:
        return self.take(rows if isinstance(rows, slice) else _row_numbers(rows, len(self)))

    def take(self, rows: Rows) -> Self:
        return replace(super().take(rows), provenance=self.provenance.take(rows), path=None)

    def chunks(self, values: int = 1 << 22) -> Iterator[Self]:
        """A few designs at a time, with about this many numbers in all. Each is read when due."""
        step = values // sum(math.prod(column.shape[1:]) for column in self.columns_within()) + 1
        return (self[start : start + step] for start in range(0, len(self), step))

    @property
    def sheets(self) -> int:
        """How many patterned sheets each design has."""
        return self.cells.sheets

    @property
    def is_square_pixels(self) -> bool:
        """One sheet of as many even rows as columns."""
        shape = self.cells.patterns.shape
        return self.cells.grids is None and shape[1:-1] == shape[-1:]

    @property
    def size(self) -> int:
        """Pixels along a side, if it `is_square_pixels`."""
        if not self.is_square_pixels:
            raise BadInput(
                f"{self.title} holds {self.kind} designs, and this takes square cells of pixels "
                "on one sheet."
            )
        return self.cells.patterns.shape[-1]

    @property
    def kind(self) -> str:
        """To go before "designs": `9×9`, `6×4` (x by y), `drawn`, or `2-sheet 9×9`."""
        rows, columns = self.cells.patterns.shape[-2:]
        grid = f"{columns}×{rows}"
        if grids := self.cells.grids:
            grid = "mixed-grid" if grids.x_lines is None else "drawn"
        return f"{self.sheets}-sheet {grid}" if self.sheets > 1 else grid

    @property
    def corners(self) -> str:
        return self.setups.shared.corners

    @property
    def setup(self) -> Setup:
        """The stored settings. Its period is 0 unless all designs have the same."""
        return self.setups.common

    @property
    def patterns(self) -> Bits:
        """(design, row, column) or (design, sheet, row, column), before the corner rule."""
        return np.asarray(self.cells.patterns[:])

    @property
    def geometry(self) -> Bits:
        """The metal to simulate or make: `patterns` in four times the rows and columns."""
        if self.cells.grids is not None:
            raise BadInput(f"{self.title} holds {self.kind} designs, which only `designs` gives.")
        return resolve_corners(self.patterns, self.corners)

    @property
    def sheet_patterns(self) -> list[Design]:
        """For each design, a `Raster` for each sheet, before the corner rule."""
        return self.cells.rasters()

    @property
    def designs(self) -> list[Design]:
        """For each design, a `Raster` for each sheet: the metal to simulate, draw or make."""
        if self.cells.grids is None:
            return Cells(self.geometry, self.cells.classes).rasters()
        return [tuple(s.resolved(self.corners) for s in one) for one in self.sheet_patterns]

    @property
    def codes(self) -> Codes:
        if self.cells.codes is None:
            raise BadInput(
                f"{self.title} has no /codes: not all its cells have 8-fold symmetry and an odd "
                "size up to 19. `full_codes` has the codes of any cells as text."
            )
        return np.asarray(self.cells.codes[:])

    @property
    def names(self) -> list[str]:
        """Each design's octant code as text, like `9:0x1a2b`, or else a hash of its pixels."""
        if self.cells.grids is None:
            return design_names(self.patterns)
        return list(map(design_name, self.sheet_patterns))

    @property
    def full_codes(self) -> list[str]:
        """Text that holds all of a design's pixels, like `9m:0x1a2b3c`; empty if it has none."""
        if self.cells.grids is None:
            return full_codes(self.patterns)
        return list(map(full_code, self.sheet_patterns))

    @property
    def classes(self) -> NDArray[np.uint8]:
        return np.asarray(self.cells.classes[:])

    @property
    def curves(self) -> Curves | None:
        """Those of the batch's own setup."""
        return None if self.origin is None else self.curves_from(self.origin)

    def curves_from(self, origin: Origin) -> Curves | None:
        return self.simulated if origin == Origin.SIMULATED else self.attached

    @property
    def verdict(self) -> Verdict | None:
        """It holds for `simulated.setups`, and for no other."""
        return self.simulated.verdict if self.simulated else None

    @property
    def s(self) -> NDArray[np.complex64]:
        """(design, frequency, out, in), at the first angle."""
        if self.curves is None:
            raise BadInput(f"{self.title} has no curves. Run `eesgen simulate` first.")
        return np.ascontiguousarray(self.curves.s[:][:, 0])

    @property
    def s_circular(self) -> polarisation.Values:
        """As `s`, with the ports front RHCP, back RHCP, front LHCP and back LHCP."""
        return polarisation.circular(self._four_ports)

    def axial_ratio_db(
        self, incident: Polarisation = polarisation.SLANT, reflected: bool | None = None
    ) -> polarisation.Reals:
        """(design, frequency), of the transmitted wave or, over a ground, the reflected one.

        `incident` is "TE", "TM", "RHCP", "LHCP", or linear at so many degrees from TM towards TE.
        """
        return polarisation.axial_ratio_db(self._four_ports, incident, self._reflects(reflected))

    def phase_deg(
        self, incident: Polarisation = "TE", reflected: bool | None = None
    ) -> polarisation.Reals:
        """(design, frequency), of the co-polar part of the same wave, between the outer faces."""
        return polarisation.phase_deg(self._four_ports, incident, self._reflects(reflected))

    @property
    def _four_ports(self) -> NDArray[np.complex64]:
        s = self.s
        return self.curves.with_ports(s, 4) if self.curves else s

    def _reflects(self, given: bool | None) -> bool:
        return (
            self.setups.shared.stack.ground if given is None else options.flag(given, "reflected")
        )

    @property
    def frequency_hz(self) -> NDArray[np.float64] | None:
        return self.setups.shared.sweep_hz.copy() if self.setups.shared.frequency_hz else None

    @property
    def title(self) -> str:
        """For the start of a message."""
        return str(self.path or "The batch")

    def at(self, theta: float | None = None, phi: float | None = None) -> Self:
        """The batch at those of its angles that have this theta, this phi, or both."""
        wanted = {"theta_deg": theta, "phi_deg": phi}
        given = {n: options.number(v, n) for n, v in wanted.items() if v is not None}
        stored = self.setups.shared
        found = [
            incidence
            for incidence in stored.incidences
            if all(math.isclose(getattr(incidence, name), v) for name, v in given.items())
        ]
        if self.curves is None or not found:
            held = stored.in_words()["incidences"] if self.curves else "no curves"
            raise BadInput(f"{self.title} has {held}, and so none at that angle.")
        narrowed = self.with_curves(self.curves.at(found))
        return narrowed.losing("its other angles") if len(found) < len(stored.incidences) else self

    def with_curves(self, curves: Curves) -> Self:
        """These in place of any of the same origin, and their setup as the batch's."""
        parts: dict[str, Any] = {str(curves.origin): curves}
        return replace(self.with_setups(curves.setups), origin=curves.origin, path=None, **parts)

    def showing(self, origin: Origin | None) -> Self:
        """With the curves of this origin as its own; None changes nothing."""
        if origin is None or origin == self.origin:
            return self
        if (curves := self.curves_from(origin)) is None:
            raise BadInput(f"{self.title} has no {origin} curves.")
        return self.with_curves(curves)

    def without_curves(self, *origins: Origin) -> Self:
        """Without those of these origins; by default, of both."""
        gone = origins or tuple(Origin)
        parts: dict[str, Any] = dict.fromkeys(map(str, gone))
        unjoined = {n: why for n, why in self.provenance.unjoined.items() if n not in gone}
        lost = [f"its {origin} curves" for origin in gone if self.curves_from(origin)]
        provenance = replace(self.provenance.losing(*lost), unjoined=unjoined)
        origin = None if self.origin in gone else self.origin
        return replace(self, origin=origin, provenance=provenance, **parts)

    def with_physics(self, physics: Structure) -> Self:
        """With the settings that are given. Curves for other settings are kept, but set aside."""
        setups = self.setups.overridden_by(physics, len(self))
        if setups.shared.states("stack"):
            self.require_sheets(setups.shared.stack)
        # Curves keep the settings that they are for.
        replaced = () if self.curves else self.setups.conflicts(setups).values()
        return self.with_setups(setups).losing(*(f"its {stored}" for stored, _ in replaced))

    def require_sheets(self, stack: Stack) -> None:
        """Refuse a stack that doesn't have a sheet for each pattern of a design."""
        held, listed = self.sheets, len(stack.sheets)
        if held > listed:
            raise BadInput(
                f"Each design has {held} patterns, but the stack has {counted(listed, 'sheet')}. "
                "List a --layer sheet for each, with the dielectrics between: --layer sheet "
                "--layer RO4003C:1.524mm --layer sheet. To take files as separate designs, put "
                "them in a folder and name that."
            )
        if held < listed:
            raise BadInput(
                f"The stack has {listed} sheets, but each design has {counted(held, 'pattern')}. "
                "Give a file for each sheet, from the lit side; the same file may come twice."
            )

    def with_setups(self, setups: Setups) -> Self:
        cells, rule = self.cells, setups.shared.corners
        if rule != self.corners:
            classes = [chunk.cells.classified(rule) for chunk in self.only_cells().chunks()]
            # A category describes the response of the other geometry.
            cells = replace(
                cells, classes=np.concatenate([self.cells.classes[:0], *classes]), categories=None
            )
        still_hold = self.curves is not None and not self.curves.setups.differences(setups)
        return replace(self, cells=cells, setups=setups, origin=self.origin if still_hold else None)

    def only_cells(self) -> "Batch":
        """With the patterns, classes and setups alone, so that its slices read no more."""
        cells = replace(self.cells, codes=None, sources=None, categories=None)
        return Batch(cells, self.setups)

    def losing(self, *what: str) -> Self:
        """Noting that it no longer has this of its files, which it may then not replace."""
        return replace(self, provenance=self.provenance.losing(*what))

    def check_saving(self, path: PathLike, force: bool, inputs: Iterable[Path] = ()) -> None:
        """Refuse what `save` would, and a path that is among the other `inputs`."""
        self.setups.require_agreement("frequency_hz", "accuracy")
        for refusal in self.provenance.unjoined.values():
            raise BadInput(refusal)
        self.provenance.spare(check_batch_name(check_output(path, force)), inputs)

    def save(self, path: PathLike, *, force: bool = False, lean: bool = False) -> "Batch":
        """Write it as an HDF5 batch, whole or not at all, and return it as it stands on disk."""
        output = options.path(path, "path")
        return self.delivered(options.BatchOutput(output=output, force=force, lean=lean))

    def delivered(self, where: options.BatchOutput) -> "Batch":
        """As a command returns it: saved if there is an output, and else in memory."""
        from eesgen.batches.hdf5 import write_batches

        if where.output is None:
            return self[:]
        self.check_saving(where.output, where.force)
        return write_batches([self], where)

    @property
    def columns(self) -> Mapping[str, Column]:
        """The arrays that have a row for each design, under their names in the HDF5 file."""
        from eesgen.batches.layout import FileLayout

        return FileLayout.of(self).columns

    def column(self, name: str) -> NDArray[Any]:
        """One of `columns`, read into memory."""
        if name not in (columns := self.columns):
            raise BadInput(f"{self.title} has no /{name}.")
        return np.asarray(columns[name][:])

    @property
    def attributes(self) -> Mapping[str, Any]:
        """Those of the HDF5 file, with the JSON ones decoded."""
        from eesgen.batches.extras import users_attributes
        from eesgen.batches.layout import FileLayout, decoded

        users = {name: decoded(value) for name, value in users_attributes(self.provenance).items()}
        return users | FileLayout.of(self).attributes[""]


def check_batch_name(path: Path) -> Path:
    """Any name will do, but for one that says the file is something else."""
    if _OTHER_SUFFIX.fullmatch(path.suffix):
        raise BadInput(
            f"A batch is HDF5, so {path.name} would mislead. Name it {path.stem}.h5; "
            "`eesgen export` writes other formats."
        )
    return path


def checked_patterns(patterns: Any) -> Bits:
    """uint8 from one cell, several, or several stacks; or an error that names the fault."""
    try:
        cells = np.asarray(patterns)
    except ValueError:
        raise BadInput("The rows of a cell must all have the same length.") from None
    check_numbers(cells)
    if cells.ndim == 2:
        cells = cells[None]
    if cells.ndim == 4 and cells.shape[1] == 1:
        cells = cells[:, 0]
    if cells.ndim not in (3, 4) or not cells.size:
        raise wrong_axes(np.shape(patterns))
    if cells.ndim == 4:
        check_range("The number of sheets, which is the second axis,", len(cells[0]), 1, MAX_SHEETS)
    check_cell_size(cells.shape[-2:])
    stray = (cells != 0) & (cells != 1)
    if stray.any():
        raise BadInput(f"A pixel is 0 or 1 (metal), not {cells[stray][0]}.")
    return np.ascontiguousarray(cells, np.uint8)


def check_numbers(pixels: NDArray[Any]) -> None:
    if pixels.dtype.kind not in "biuf":
        raise BadInput(f"A pixel is the number 0 or 1, not a value of type {pixels.dtype}.")


def check_cell_size(shape: tuple[int, ...]) -> None:
    if max(shape) > MAX_CELL_SIZE:
        raise BadInput(f"A cell has at most {MAX_CELL_SIZE} pixels a side, not {max(shape)}.")


def wrong_axes(shape: tuple[int, ...], cure: str = "") -> BadInput:
    found = "×".join(map(str, shape)) or "one number"
    return BadInput(
        "A cell is (rows, columns), several are (designs, rows, columns), and stacks are "
        f"(designs, sheets, rows, columns); this is {found}. {cure}".strip()
    )


def _checked_sheet(sheet: Raster) -> Raster:
    if not isinstance(sheet, Raster) or np.ndim(sheet.metal) != 2:
        raise options.wrong_type("pattern of a sheet", "a Raster of rows and columns", sheet)
    return checked_lines(replace(sheet, metal=checked_patterns(sheet.metal)[0]))


def _row_numbers(rows: Any, count: int) -> NDArray[np.intp]:
    numbers = np.atleast_1d(rows)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "biu"):
        raise options.wrong_type("rows of a batch", "whole numbers, a slice or a mask", rows)
    if numbers.dtype == np.bool_:
        if len(numbers) != count:
            raise IndexError(f"a mask of {len(numbers)} for a batch of {count} designs")
        return np.flatnonzero(numbers)
    numbers = numbers.astype(np.intp)
    if np.any((numbers < -count) | (numbers >= count)):
        raise IndexError(f"the batch has {count} designs")
    return np.where(numbers < 0, numbers + count, numbers)
