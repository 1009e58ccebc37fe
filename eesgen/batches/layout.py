"""The names in an HDF5 batch (docs/hdf5.md), and the way between them and a batch's parts."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Curves, Origin, Resonances, Verdict
from eesgen.batches.parts import Cells, Column, Computed, Grids, Labels, Rows, Setups
from eesgen.cells.geometry import STEPS_PER_PIXEL, Bits, resolve_corners
from eesgen.cells.space import OCTANT_SIZES
from eesgen.errors import BadInput
from eesgen.record import from_json, to_json
from eesgen.records.reports import Findings, Report
from eesgen.records.setup import NOTHING_STATED
from eesgen.records.stack import PEC, Incidence, Stack
from eesgen.records.verdict import Criteria, Outcome

# By the last part of a dataset's path.
COLUMN_TYPES: Mapping[str, type[np.generic]] = {
    "patterns": np.uint8,
    "codes": np.uint64,
    "class": np.uint8,
    "source": np.uint8,
    "category": np.uint8,
    "label": np.uint8,
    "grid": np.uint16,
    "x_lines": np.float64,
    "y_lines": np.float64,
    "contour": np.float64,
    "contour_step": np.float64,
    "period_m": np.float64,
    "period_y_m": np.float64,
    "thickness_m": np.float64,
    "sheet_resistance_ohm": np.float64,
    "s_real": np.float32,
    "s_imag": np.float32,
    "further_s_real": np.float32,
    "further_s_imag": np.float32,
    "between_hz": np.float64,
    "between_s_real": np.float32,
    "between_s_imag": np.float32,
    "refinement_change": np.float32,
    "refinement_shift": np.float32,
    "margin_db": np.float32,
    "nominal_margin_db": np.float32,
}
SWEEP, GEOMETRY = "frequency_hz", "geometry"
SINCE_FORMAT = {
    "grid": 2,
    "x_lines": 2,
    "y_lines": 2,
    "period_y_m": 2,
    "contour": 3,
    "contour_step": 3,
}
"""In earlier formats these names are free for users."""
SIZES = ("thickness_m", "sheet_resistance_ohm")
"""These are eesgen's only beside the attribute `layers_listed`."""
UNVERIFIED = "unverified"
GROUPS = ("", *Origin, UNVERIFIED)
"""The top of the file, and the groups that hold what is set aside, under the same names."""


@dataclass
class FileLayout:
    """`columns` and `sweeps` go by their path in the file, and `attributes` by their group."""

    columns: dict[str, Column] = field(default_factory=dict)
    sweeps: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    attributes: dict[str, dict[str, Any]] = field(default_factory=lambda: {"": {}})
    format_version: int = 1

    @classmethod
    def of(cls, batch: Batch) -> Self:
        layout = cls()
        top, cells = _Group(layout, ""), batch.cells
        top.put(patterns=cells.patterns, codes=cells.codes, source=cells.sources)
        top.put(**{"class": cells.classes})
        if grids := cells.grids:
            top.put(grid=grids.shapes, x_lines=grids.x_lines, y_lines=grids.y_lines)
            top.put(contour=grids.contours, contour_step=grids.contour_steps)
        if not batch.is_square_pixels:
            layout.format_version = 2
        top.put_labels("category", cells.categories)
        top.put_setups(batch.setups)
        for curves in filter(None, (batch.simulated, batch.attached)):
            _Group(layout, "" if curves.origin == batch.origin else curves.origin).put_curves(
                curves
            )
        if batch.labels:
            top.put_labels("label", batch.labels, label_verified=1)
        if batch.asked_labels:
            group = _Group(layout, UNVERIFIED if batch.labels else "")
            group.put_labels("label", batch.asked_labels, label_verified=0)
        top.note(**to_json(batch.report))
        if "contour" in layout.columns:
            layout.format_version = 3
        return layout

    def to_batch(self) -> Batch:
        """Refuses shapes that don't fit together, and physics that this release doesn't know."""
        top = _Group(self, "")
        patterns, classes = self.columns["patterns"], top.required("class")
        if len(patterns.shape) != 3 and not (len(patterns.shape) == 4 and patterns.shape[1] > 1):
            raise BadInput(f"/patterns has the shape {patterns.shape}")
        cells = Cells(
            patterns, classes, top.get("codes"), top.get("source"), top.labels("category")
        )
        cells = replace(cells, grids=top.grids(cells))
        is_square = Batch(cells).is_square_pixels
        if self.format_version < 2 and not is_square:
            raise BadInput(f"/patterns has the shape {patterns.shape}, which needs format 2")
        if cells.codes is not None and not (is_square and patterns.shape[-1] in OCTANT_SIZES):
            raise BadInput(f"/codes has the shape {cells.codes.shape}")
        is_attached = "results_attached" in top.attributes
        origin = Origin.ATTACHED if is_attached else Origin.SIMULATED
        groups = {each: _Group(self, each) for each in Origin}
        if top.has_curves:
            groups[origin] = top
        setups = top.setups()
        if setups.shared.states("stack") and len(setups.shared.stack.sheets) != cells.sheets:
            raise BadInput(f"/patterns has the shape {patterns.shape}, which doesn't fit the stack")
        curves = {
            each: group.curves(each, setups if group is top else group.setups())
            for each, group in groups.items()
            if group.has_curves
        }
        is_asked = top.attributes.get("label_verified") == 0
        stored = {n: top.attributes[n] for n in Report.__struct_fields__ if n in top.attributes}
        return Batch(
            cells,
            setups,
            curves.get(Origin.SIMULATED),
            curves.get(Origin.ATTACHED),
            origin if top.has_curves else None,
            None if is_asked else top.labels("label"),
            (top if is_asked else _Group(self, UNVERIFIED)).labels("label"),
            from_json(stored, Report, "report"),
        )


@dataclass(frozen=True)
class _Group:
    layout: FileLayout
    name: str

    @property
    def attributes(self) -> dict[str, Any]:
        return self.layout.attributes.get(self.name, {})

    def path(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name

    def put(self, **columns: Column | None) -> None:
        self.layout.columns |= {self.path(n): c for n, c in columns.items() if c is not None}

    def note(self, **attributes: Any) -> None:
        stored = {name: to_json(value) for name, value in attributes.items() if value is not None}
        self.layout.attributes.setdefault(str(self.name), {}).update(stored)

    def put_labels(self, name: str, labels: Labels | None, **attributes: Any) -> None:
        if labels:
            self.put(**{name: labels.indices})
            self.note(**{f"{name}_names": labels.names}, **attributes)

    def put_setups(self, setups: Setups) -> None:
        setup = setups.shared
        self.put(period_m=setups.periods_m, period_y_m=setups.periods_y_m)
        if not setup.stack.is_single:
            setups = setups.listing_layers(self.layout.columns["patterns"].shape[0])
        if setups.resistances_ohm is not None:
            self.put(thickness_m=setups.thicknesses_m if setup.stack.layers else None)
            self.put(sheet_resistance_ohm=setups.resistances_ohm)
            self.note(layers_listed=1)
        if setup.frequency_hz:
            self.layout.sweeps[self.path(SWEEP)] = setup.sweep_hz
        self.note(
            corners=setup.corners if setup.states("corners") else None,
            stack=setup.stack.to_dict() if setup.states("stack") else None,
            incidence=setup.incidence if setup.states("incidences") else None,
            incidences=setup.incidences if len(setup.incidences) > 1 else None,
        )
        sheet = setup.stack.sheets[0]
        is_ideal = setup.stack.is_single and sheet.metal == PEC and not sheet.etch_m
        has_more = setups.periods_y_m is not None or setups.sizes is not None
        if len(setup.incidences) > 1 or not is_ideal or has_more:
            self.layout.format_version = 2

    def put_curves(self, curves: Curves) -> None:
        self.put_setups(curves.setups)
        self._put_complex("s", curves.s, 0)
        if curves.s.shape[1] > 1:
            self._put_complex("further_s", curves.s, slice(1, None))
        if curves.resonances:
            self.put(between_hz=curves.resonances.frequency_hz)
            self._put_complex("between_s", curves.resonances.s, slice(None))
        self.put(
            refinement_change=curves.refinement_change, refinement_shift=curves.refinement_shift
        )
        if curves.origin == Origin.ATTACHED:
            self.note(results_attached=1)
        else:
            self.note(accuracy=curves.setups.shared.accuracy, simulation=curves.findings)
        if verdict := curves.verdict:
            self.put(margin_db=verdict.margin_db, nominal_margin_db=verdict.nominal_margin_db)
            self.note(spec=verdict.criteria, search=verdict.outcome)

    def _put_complex(self, name: str, s: Column, angles: int | slice) -> None:
        shape = (s.shape[0], *np.broadcast_to(0, s.shape[1:])[angles].shape)
        for part in (np.real, np.imag):
            column = Computed(shape, partial(_one_part, s, angles, part))
            self.put(**{f"{name}_{part.__name__}": column})

    @property
    def has_curves(self) -> bool:
        """A user's own group may have the name of one of eesgen's."""
        is_ours = self.name != Origin.ATTACHED or "results_attached" in self.attributes
        return (
            is_ours
            and self.path("s_real") in self.layout.columns
            and (not self.name or self.path(SWEEP) in self.layout.sweeps)
        )

    def get(self, name: str, *row: int) -> Column | None:
        column = self.layout.columns.get(self.path(name))
        if column is not None and column.shape != (self.layout.columns["patterns"].shape[0], *row):
            raise BadInput(f"/{self.path(name)} has the shape {column.shape}")
        return column

    def required(self, name: str, *row: int) -> Column:
        if (column := self.get(name, *row)) is None:
            raise BadInput(f"it lacks /{self.path(name)}")
        return column

    def record(self, name: str, kind: Any) -> Any:
        stored = self.attributes.get(name)
        return None if stored is None else from_json(stored, kind, name)

    def labels(self, name: str) -> Labels | None:
        indices, names = self.get(name), self.attributes.get(f"{name}_names")
        if indices is None:
            return None
        return Labels(indices, tuple(map(str, names if isinstance(names, list) else ())))

    def grids(self, cells: Cells) -> Grids | None:
        rows, columns = cells.patterns.shape[-2:]
        if not any(name in self.layout.columns for name in ("grid", "x_lines", "y_lines")):
            return None
        shapes = self.required("grid", cells.sheets, 2)
        if "x_lines" not in self.layout.columns and "y_lines" not in self.layout.columns:
            return Grids(shapes)
        x_lines = self.required("x_lines", cells.sheets, columns + 1)
        grids = Grids(shapes, x_lines, self.required("y_lines", cells.sheets, rows + 1))
        if (contours := self.layout.columns.get("contour")) is None:
            return grids
        contours = self.required("contour", cells.sheets, *contours.shape[2:3], 2)
        steps = self.required("contour_step", cells.sheets, 3)
        return replace(grids, contours=contours, contour_steps=steps)

    def setups(self) -> Setups:
        stack = self.attributes.get("stack")
        shared = NOTHING_STATED.stating(
            stack=None if stack is None else Stack.from_dict(stack),
            incidences=self.record("incidences", tuple[Incidence, ...])
            or self.record("incidence", Incidence),
            corners=self.attributes.get("corners"),
            accuracy=self.attributes.get("accuracy"),
            frequency_hz=self.layout.sweeps.get(self.path(SWEEP)),
        )
        setups = Setups(shared, self.get("period_m"), periods_y_m=self.get("period_y_m"))
        if "layers_listed" not in self.attributes:
            return setups
        setups = setups.listing_layers(self.layout.columns["patterns"].shape[0])
        # Release 0.2 may have changed the stack, and copied these as they were.
        if self.layout.format_version < 2:
            return setups
        if layers := len(shared.stack.layers):
            setups = replace(setups, thicknesses_m=self.required("thickness_m", layers))
        resistances_ohm = self.required("sheet_resistance_ohm", len(shared.stack.sheets))
        return replace(setups, resistances_ohm=resistances_ohm).led_by_first()

    def curves(self, origin: Origin, setups: Setups) -> Curves:
        angles = len(setups.shared.incidences)
        ports = 4 if self.layout.columns[self.path("s_real")].shape[-1] == 4 else 2
        row = (len(setups.shared.frequency_hz), ports, ports)
        first = self._complex("s", *row)
        further = self._complex("further_s", angles - 1, *row) if angles > 1 else None
        s = Computed((first.shape[0], angles, *row), partial(_all_angles, first, further))
        findings: Findings | None = self.record("simulation", Findings)
        # Release 0.2 copies what it doesn't know, so beside its curves these would be stale.
        is_recent = findings is not None and findings.solver_revision > 1
        resonances = None
        if is_recent and (between := self.layout.columns.get(self.path("between_hz"))):
            slots = (angles, between.shape[-1])
            between_s = self._complex("between_s", *slots, ports, ports)
            resonances = Resonances(self.required("between_hz", *slots), between_s)
        verdict = None
        if (margin_db := self.get("margin_db")) is not None:
            reports = self.record("spec", Criteria), self.record("search", Outcome)
            nominal = self.get("nominal_margin_db") if is_recent else None
            verdict = Verdict(margin_db, *reports, nominal)
        shift = self.get("refinement_shift") if is_recent else None
        change = self.get("refinement_change")
        return Curves(s, setups, origin, change, shift, resonances, findings, verdict)

    def _complex(self, name: str, *row: int) -> Column:
        real, imaginary = (self.required(f"{name}_{part}", *row) for part in ("real", "imag"))
        return Computed(real.shape, partial(_both_parts, real, imaginary))


def stored_geometry(batch: Batch) -> Bits:
    """Each step of each pattern in four, and in the top left of its array as the pattern is."""
    if batch.cells.grids is None:
        return batch.geometry
    *cells, rows, columns = batch.cells.patterns.shape
    stacks = np.zeros(
        (len(batch), batch.sheets, *STEPS_PER_PIXEL * np.array([rows, columns])), "u1"
    )
    for stack, sheets in zip(stacks, batch.sheet_patterns, strict=True):
        for padded, sheet in zip(stack, sheets, strict=True):
            metal = resolve_corners(sheet.metal, batch.corners)
            padded[: metal.shape[0], : metal.shape[1]] = metal
    return stacks.reshape(*cells, *stacks.shape[2:])


def _one_part(s: Column, angles: int | slice, part: Callable[[Any], Any], rows: Rows) -> Any:
    return part(s[rows][:, angles])


def _both_parts(real: Column, imaginary: Column, rows: Rows) -> NDArray[np.complex64]:
    values: NDArray[np.complex64] = real[rows].astype(np.complex64)
    values.imag = imaginary[rows]
    return values


def _all_angles(first: Column, further: Column | None, rows: Rows) -> NDArray[np.complex64]:
    s: NDArray[np.complex64] = first[rows][:, None]
    return s if further is None else np.concatenate([s, further[rows]], axis=1)


def encoded(value: Any) -> Any:
    """One of eesgen's attributes, as it is stored."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value


def decoded(value: Any) -> Any:
    # MATLAB stores a number as an array of one, and text as bytes.
    if isinstance(value, np.generic | np.ndarray):
        value = value.item() if value.size == 1 else value.tolist()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value
