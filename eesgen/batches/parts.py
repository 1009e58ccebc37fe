"""The typed parts of a batch. Each holds columns, which may stay on disk until they are sliced."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar, final

import numpy as np
from numpy.typing import NDArray

from eesgen.cells.classes import class_of_stacks, classify
from eesgen.cells.geometry import corner_contacts
from eesgen.cells.raster import Contour, Design, Lines, Raster
from eesgen.errors import BadInput
from eesgen.records.physics import Structure
from eesgen.records.setup import NOTHING_STATED, Setup, describe

UNLABELLED = 255

Rows = slice | NDArray[np.intp]
AnyPart = TypeVar("AnyPart", bound="Part")


class Column(Protocol):
    """An array with a row for each design; one on disk reads only the rows asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class Computed:
    """A column that is worked out only where it is sliced."""

    shape: tuple[int, ...]
    compute: Callable[[Rows], NDArray[Any]]

    def __getitem__(self, rows: Rows) -> NDArray[Any]:
        return self.compute(rows)


def row_numbers(rows: Rows, count: int) -> NDArray[np.intp]:
    return np.arange(*rows.indices(count)) if isinstance(rows, slice) else rows


@dataclass(frozen=True, eq=False)
class Part:
    """Slices every field that is a column or another part."""

    def take(self, rows: Rows) -> Self:
        taken = {
            name: value.take(rows) if isinstance(value, Part) else value[rows]
            for name, value in self._by_design().items()
        }
        return replace(self, **taken)

    def columns_within(self) -> Iterator[Column]:
        for value in self._by_design().values():
            yield from value.columns_within() if isinstance(value, Part) else [value]

    def _by_design(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {n: v for n, v in values.items() if isinstance(v, Part) or hasattr(v, "shape")}


def concatenate(parts: Sequence[AnyPart]) -> AnyPart:
    """In memory, from parts that differ only in their designs. The last has the final say."""
    joined: dict[str, Any] = {}
    for name, last in parts[-1]._by_design().items():
        values = [getattr(part, name) for part in parts]
        is_part = isinstance(last, Part)
        joined[name] = concatenate(values) if is_part else np.concatenate([v[:] for v in values])
    return replace(parts[-1], **joined)


@final
@dataclass(frozen=True, eq=False)
class Labels(Part):
    """`indices` (design,) point into `names`, or are `UNLABELLED`."""

    indices: Column
    names: tuple[str, ...]

    def texts(self) -> list[str]:
        """Empty where a design has none. An index that has no name goes by its number."""
        names = dict(enumerate(self.names)) | {UNLABELLED: ""}
        return [names.get(index, str(index)) for index in self.indices[:].tolist()]

    @classmethod
    def from_texts(cls, texts: Sequence[str], first_names: Sequence[str] = ()) -> Self:
        """Labels that differ only in case are one. New names follow `first_names`, sorted."""
        names = list(first_names)
        index_of = {name.casefold(): index for index, name in enumerate(names)}
        for text in sorted(dict.fromkeys(filter(None, texts)), key=str.casefold):
            if index_of.setdefault(text.casefold(), len(names)) == len(names):
                names.append(text)
        if len(names) > UNLABELLED:
            raise BadInput(
                f"That makes {len(names):,} different labels, and the limit is {UNLABELLED}. "
                "Group them into classes."
            )
        indices = [index_of[text.casefold()] if text else UNLABELLED for text in texts]
        return cls(np.array(indices, np.uint8), tuple(names))


@final
@dataclass(frozen=True, eq=False)
class Grids(Part):
    """Of patterns whose grids differ or are uneven. Each fills the top left of its array.

    `shapes` (design, sheet, 2) are its rows and columns. `x_lines` and `y_lines` (design, sheet,
    line) are a `Raster`'s, and NaN past the last or where the steps are even. `contours`
    (design, sheet, point, xy) are the points of each `Contour`, and `contour_steps` (design, sheet,
    3) its steps and its shortest straight edge; both are NaN where there is none.
    """

    shapes: Column
    x_lines: Column | None = None
    y_lines: Column | None = None
    contours: Column | None = None
    contour_steps: Column | None = None

    def with_contours(self, designs: Sequence[Design]) -> Self:
        found = {(i, j): s.contour for i, d in enumerate(designs) for j, s in enumerate(d)}
        if not (most := max((len(each.points) for each in found.values() if each), default=0)):
            return self
        points, steps = (np.full((*self.shapes.shape[:2], *n), np.nan) for n in ((most, 2), (3,)))
        for place, contour in found.items():
            if contour:
                points[place][: len(contour.points)] = contour.points
                steps[place] = *contour.steps, contour.shortest_straight
        return replace(self, contours=points, contour_steps=steps)


@final
@dataclass(frozen=True, eq=False)
class Cells(Part):
    """`patterns` are before the corner rule, and `classes` hold under it.

    They are (design, row, column), or (design, sheet, row, column) for several sheets.
    `outlines` (design, sheet) hold the `Outline` of each curved sheet that was just read, and else
    None, so that a solve can refine its staircase. Only its contour is stored.
    """

    patterns: Column
    classes: Column
    codes: Column | None = None
    sources: Column | None = None
    categories: Labels | None = None
    grids: Grids | None = None
    outlines: Column | None = None

    @classmethod
    def of(cls, designs: Sequence[Design], corners: str) -> Self:
        """From the patterns of each design's sheets."""
        shapes = np.array([[sheet.metal.shape for sheet in one] for one in designs], np.uint16)
        rows, columns = shapes.max(axis=(0, 1)).tolist()
        pixels = np.zeros((*shapes.shape[:2], rows, columns), np.uint8)
        x, y = (np.full((*shapes.shape[:2], steps + 1), np.nan) for steps in (columns, rows))
        for place in np.ndindex(shapes.shape[:2]):
            sheet, (height, width) = designs[place[0]][place[1]], shapes[place]
            pixels[place][:height, :width] = sheet.metal
            if not sheet.is_even:
                x[place][: width + 1], y[place][: height + 1] = sheet.lines
        grids = Grids(shapes) if np.isnan(x).all() else Grids(shapes, x, y).with_contours(designs)
        is_plain = grids.x_lines is None and (shapes == shapes[0, 0]).all()
        patterns = pixels if pixels.shape[1] > 1 else pixels[:, 0]
        cells = cls(patterns, np.empty(0), grids=None if is_plain else grids)
        return replace(cells, classes=cells.classified(corners))

    @property
    def sheets(self) -> int:
        return self.patterns.shape[1] if len(self.patterns.shape) == 4 else 1

    def rasters(self) -> list[Design]:
        """The patterns of each design's sheets, each on its own grid."""
        stacks = np.reshape(self.patterns[:], (-1, self.sheets, *self.patterns.shape[-2:]))
        if (grids := self.grids) is None:
            return [tuple(map(Raster, sheets)) for sheets in stacks]
        even = np.full((*stacks.shape[:2], 1), np.nan)
        x, y = (even if lines is None else lines[:] for lines in (grids.x_lines, grids.y_lines))
        contours = (even if c is None else c[:] for c in (grids.contours, grids.contour_steps))
        by_design = zip(stacks, grids.shapes[:], x, y, *contours, strict=True)
        return [tuple(map(_raster, *columns)) for columns in by_design]

    def outlines_or_none(self) -> NDArray[np.object_]:
        if self.outlines is None:
            return np.full((self.patterns.shape[0], self.sheets), None)
        return np.asarray(self.outlines[:])

    def with_outlines(self, outlines: NDArray[np.object_]) -> Self:
        return replace(self, outlines=outlines if outlines.astype(bool).any() else None)

    def contacts(self) -> NDArray[np.intp]:
        """(design, sheet): the points in which metal meets at a corner alone."""
        if self.grids is None:
            counts = corner_contacts(self.patterns[:]).sum(axis=(-2, -1))
        else:
            counts = [[corner_contacts(s.metal).sum() for s in one] for one in self.rasters()]
        return np.reshape(counts, (-1, self.sheets))

    def classified(self, corners: str) -> NDArray[np.uint8]:
        if self.grids is None:
            return classify(self.patterns[:], corners)
        by_sheet = [[classify(s.metal[None], corners)[0] for s in one] for one in self.rasters()]
        return class_of_stacks(np.array(by_sheet, np.uint8).reshape(-1, self.sheets))


def _raster(
    padded: NDArray[np.uint8], shape: NDArray[Any], x: Lines, y: Lines, *contour: Lines
) -> Raster:
    rows, columns = shape.tolist()
    metal = np.ascontiguousarray(padded[:rows, :columns])
    if metal.shape != (rows, columns) or not metal.size:
        raise BadInput(f"The batch is damaged: a grid of {rows}×{columns} doesn't fit its pattern.")
    if np.isnan(x[0]) and np.isnan(y[0]):
        return Raster(metal)
    return checked_lines(Raster(metal, x[: columns + 1], y[: rows + 1], contour=_contour(*contour)))


def _contour(padded: Lines, steps: Lines) -> Contour | None:
    if np.isnan(steps[0]):
        return None
    from eesgen.cells.contours import checked

    count = np.flatnonzero(~np.isnan(padded[:, 0])).max(initial=0) + 2
    step_x, step_y, shortest = steps.tolist()
    return checked(Contour(padded[:count], (step_x, step_y), shortest))


def checked_lines(sheet: Raster) -> Raster:
    for lines, steps in zip(sheet.lines, sheet.metal.shape[::-1], strict=True):
        if (
            len(lines) != steps + 1
            or (lines[0], lines[-1]) != (0, 1)
            or not all(np.diff(lines) > 0)
        ):
            raise BadInput(
                f"A grid of {steps} steps needs {steps + 1} lines that rise from 0 to 1."
            )
    return sheet


@final
@dataclass(frozen=True, eq=False)
class Setups(Part):
    """The setup of each design: `shared`, but for the periods and the sizes of the stack.

    A period is NaN where it is unknown, and `periods_y_m` are there if a lattice is rectangular.
    `thicknesses_m` (design, layer) and `resistances_ohm` (design, sheet) are there after --layer;
    `shared` then has those of the first design.
    `variants` holds each file's setup, by its name, while the files of a folder disagree.
    """

    shared: Setup = NOTHING_STATED
    periods_m: Column | None = None
    variants: Mapping[str, Setup] = field(default_factory=dict)
    periods_y_m: Column | None = None
    thicknesses_m: Column | None = None
    resistances_ohm: Column | None = None

    @classmethod
    def of(cls, setups: Sequence[Setup]) -> Self:
        """From each design's. They may differ only in their periods and the stack's `sizes`."""
        x_m, y_m = np.array([setup.lattice_m for setup in setups]).T
        x_m, y_m = (np.where(periods_m > 0, periods_m, np.nan) for periods_m in (x_m, y_m))
        thicknesses, resistances = zip(*(setup.stack.sizes for setup in setups), strict=True)
        if len({(len(t), len(r)) for t, r in zip(thicknesses, resistances, strict=True)}) > 1:
            raise BadInput("The stacks of one batch have as many layers and sheets.")
        stacks = {setup.stack for setup in setups}
        is_listed = len(stacks) > 1 or not setups[0].stack.is_single
        return cls(
            _without_periods(setups[0]),
            None if np.isnan(x_m).all() else x_m,
            periods_y_m=y_m if any(setup.period_y_m for setup in setups) else None,
            thicknesses_m=np.array(thicknesses) if is_listed else None,
            resistances_ohm=np.array(resistances) if is_listed else None,
        )

    def on_lattice(self, lattice_m: tuple[float, float], count: int) -> Self:
        x_m, y_m = (np.broadcast_to(period_m, count) for period_m in lattice_m)
        return replace(self, periods_m=x_m, periods_y_m=y_m if len(set(lattice_m)) > 1 else None)

    def take(self, rows: Rows) -> Self:
        return super().take(rows).led_by_first()

    def led_by_first(self) -> Self:
        """With the sizes of the first design in the shared stack."""
        thicknesses_m, resistances_ohm = self.thicknesses_m, self.resistances_ohm
        if thicknesses_m is None or resistances_ohm is None or not resistances_ohm.shape[0]:
            return self
        sizes = thicknesses_m[:1][0].tolist(), resistances_ohm[:1][0].tolist()
        if sizes == self.shared.stack.sizes:
            return self
        return replace(self, shared=replace(self.shared, stack=self.shared.stack.sized(*sizes)))

    def listing_layers(self, count: int) -> Self:
        """With the stack's sizes as columns."""
        if self.resistances_ohm is not None:
            return self
        one, other = (np.broadcast_to(s, (count, len(s))) for s in self.shared.stack.sizes)
        return replace(self, thicknesses_m=one, resistances_ohm=other)

    @cached_property
    def sizes(self) -> NDArray[np.float64] | None:
        """(design, layer + sheet) of the stack, if they differ by design."""
        if self.thicknesses_m is None or self.resistances_ohm is None:
            return None
        sizes = np.hstack([self.thicknesses_m[:], self.resistances_ohm[:]])
        return sizes if (sizes != sizes[:1]).any() else None

    @cached_property
    def lattices_m(self) -> NDArray[np.float64] | None:
        """(design, 2): the periods along x and y."""
        if self.periods_m is None:
            return None
        x_m = self.periods_m[:]
        return np.stack([x_m, x_m if self.periods_y_m is None else self.periods_y_m[:]], axis=1)

    @cached_property
    def common(self) -> Setup:
        """With the periods too, if all designs have the same."""
        lattices_m = self.lattices_m
        if lattices_m is None or not len(lattices_m) or (lattices_m != lattices_m[0]).any():
            return self.shared
        return self._with(lattices_m[0].tolist())

    def each(self, count: int) -> list[Setup]:
        """The whole setup of each of its `count` designs. An unknown period is 0."""
        setups = [self.shared] * count
        for rows, setup in self._groups(count):
            for row in rows.tolist():
                setups[row] = setup
        return setups

    def by_period(self) -> Iterator[tuple[NDArray[np.intp], Setup]]:
        """The rows that have each lattice and stack, and their whole setup."""
        return self._groups(len(self.required_periods_m()))

    def _groups(self, count: int) -> Iterator[tuple[NDArray[np.intp], Setup]]:
        table = np.zeros((count, 2)) if self.lattices_m is None else np.nan_to_num(self.lattices_m)
        if self.sizes is not None:
            table = np.hstack([table, self.sizes])
        if count and (table == table[0]).all():
            yield np.arange(count), self._with(table[0].tolist())
            return
        distinct, which = np.unique(table, axis=0, return_inverse=True)
        for number, values in enumerate(distinct.tolist()):
            yield np.flatnonzero(which == number), self._with(values)

    def _with(self, values: list[float]) -> Setup:
        x_m, y_m, *sizes = values
        stack = self.shared.stack
        if sizes:
            stack = stack.sized(sizes[: len(stack.layers)], sizes[len(stack.layers) :])
        return replace(self.shared, stack=stack, period_m=x_m, period_y_m=y_m)

    def required_periods_m(self) -> NDArray[np.float64]:
        """Along x."""
        if (lattices_m := self.lattices_m) is None or not (lattices_m > 0).all():
            which = "The" if lattices_m is None else "Some of the"
            raise BadInput(f"{which} designs have no stored period. Give one, like --period 4.5mm.")
        return lattices_m[:, 0].copy()

    def overridden_by(self, physics: Structure, count: int) -> "Setups":
        variants = {name: physics.applied_to(setup) for name, setup in self.variants.items()}
        setups = list(variants.values()) or [physics.applied_to(self.shared)]
        first = setups[0]
        if all(setup == first for setup in setups):
            changed = Setups(_without_periods(first))
        else:
            variants = {name: _without_periods(setup) for name, setup in variants.items()}
            changed = Setups(_without_periods(physics.applied_to(self.shared)), variants=variants)
        changed = replace(changed, periods_m=self.periods_m, periods_y_m=self.periods_y_m)
        if first.period_m:
            changed = changed.on_lattice(first.lattice_m, count)
        if not physics.layers and self.resistances_ohm is None:
            return changed
        changed = changed.listing_layers(count)
        if physics.names_layers:
            return changed
        changed = replace(changed, thicknesses_m=self.thicknesses_m)
        if physics.sheet_resistance is None and first.stack.sizes == self.shared.stack.sizes:
            return replace(changed, resistances_ohm=self.resistances_ohm)
        return changed

    def require_agreement(self, *ignoring: str) -> None:
        """Refuse a folder whose files disagree on any setting but these."""
        files = list(self.variants)
        for other in files[1:]:
            differences = self.variants[files[0]].differences(self.variants[other])
            if found := {name: pair for name, pair in differences.items() if name not in ignoring}:
                raise BadInput(
                    f"{files[0]} and {other} differ ({describe(found)}), and a batch has one "
                    "setup. Give those settings as options, or take the files one by one."
                )

    def differences(self, other: "Setups") -> dict[str, tuple[str, str]]:
        """As `Setup.differences`, for the same designs."""
        found = self.shared.differences(other.shared)
        if not _same(self.sizes, other.sizes) and "stack" not in found:
            found["stack"] = ("each design's own stack", "other thicknesses or resistances")
        is_shared = self.periods_m is other.periods_m and self.periods_y_m is other.periods_y_m
        if is_shared or _same(self.lattices_m, other.lattices_m):
            return found
        periods = (setups.common.in_words()["period_m"] for setups in (self, other))
        return found | {"period_m": (next(periods), next(periods))}

    def conflicts(self, other: "Setups") -> dict[str, tuple[str, str]]:
        """As `Setup.conflicts`: only where both state a setting of the surface or incidence."""
        found = self.shared.conflicts(other.shared)
        states_stack = self.shared.states("stack") and other.shared.states("stack")
        if states_stack and not _same(self.sizes, other.sizes):
            found["stack"] = self.differences(other)["stack"]
        if self.lattices_m is None or other.lattices_m is None:
            return found
        if np.any(abs(self.lattices_m - other.lattices_m) > 0):
            found["period_m"] = self.differences(other)["period_m"]
        return found


def _without_periods(setup: Setup) -> Setup:
    return replace(setup, period_m=0.0, period_y_m=0.0)


def _same(ours: NDArray[Any] | None, theirs: NDArray[Any] | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    return np.array_equal(ours, theirs, equal_nan=True)
