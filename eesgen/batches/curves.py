"""S-parameters with the setup that they are for, and where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.parts import Column, Computed, Part, Rows, Setups, row_numbers
from eesgen.errors import BadInput
from eesgen.records.reports import Findings
from eesgen.records.setup import MAX_FREQUENCIES, Setup, format_lattice
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Criteria, Margins, Outcome
from eesgen.units import format_length

# Frequencies this close are one, written with another unit or number of digits.
_SAME = 1e-7


class Origin(StrEnum):
    SIMULATED = "simulated"
    ATTACHED = "attached"


@final
@dataclass(frozen=True, eq=False)
class Verdict(Part):
    """`margin_db` (design,) is the worst to the criteria: negative for a miss, NaN if unchecked."""

    margin_db: Column
    criteria: Criteria | None = None
    outcome: Outcome | None = None
    nominal_margin_db: Column | None = None

    def margins_of(self, name: str, setup: Setup) -> Margins | None:
        """Of the design with this name and this setup of its own."""
        designs = self.outcome.designs if self.outcome else {}
        return next((designs[key] for key in _keys(name, setup)[::-1] if key in designs), None)


def design_keys(names: Sequence[str], setups: Sequence[Setup]) -> Sequence[str]:
    """Under which a verdict holds these designs: the shortest keys that tell them apart."""
    by_length = list(zip(*map(_keys, names, setups), strict=True))
    return next((keys for keys in by_length if len(set(keys)) == len(set(by_length[-1]))), ())


def _keys(name: str, setup: Setup) -> list[str]:
    """The name; and longer ones, for a pattern that a batch holds at several periods or sizes."""
    thicknesses_m, resistances_ohm = setup.stack.sizes
    resistances = (f"{ohm:g}ohm" for ohm in resistances_ohm if ohm)
    sizes = ", ".join([*map(format_length, thicknesses_m), *resistances])
    at_period = f"{name} at {format_length(setup.period_m)}"
    on_lattice = f"{name} at {format_lattice(setup.lattice_m)}"
    return [name, at_period, f"{at_period} with {sizes}", f"{on_lattice} with {sizes}"]


@final
@dataclass(frozen=True, eq=False)
class Resonances(Part):
    """Narrow ones between the sweep's points, padded with NaN.

    `frequency_hz` is (design, angle, resonance), and `s` (design, angle, resonance, out, in).
    """

    frequency_hz: Column
    s: Column


@final
@dataclass(frozen=True, eq=False)
class Curves(Part):
    """`s` is complex64 (design, angle, frequency, out, in), and NaN where there is no value.

    At fine accuracy, `refinement_change` (design,) is the largest change of S from the standard
    mesh, and `refinement_shift` the same as a relative shift of frequency.
    """

    s: Column
    setups: Setups
    origin: Origin
    refinement_change: Column | None = None
    refinement_shift: Column | None = None
    resonances: Resonances | None = None
    findings: Findings | None = None
    verdict: Verdict | None = None

    @property
    def setup(self) -> Setup:
        return self.setups.common

    @property
    def ports(self) -> int:
        return self.s.shape[-1]

    def at(self, incidences: Sequence[Incidence]) -> "Curves":
        """At some of its angles."""
        angles = [self.setups.shared.incidences.index(incidence) for incidence in incidences]
        setups = replace(self.setups, shared=self.setups.shared.stating(incidences=incidences))
        resonances = self.resonances and Resonances(
            _at_angles(self.resonances.frequency_hz, angles), _at_angles(self.resonances.s, angles)
        )
        return replace(self, s=_at_angles(self.s, angles), setups=setups, resonances=resonances)

    def on_grid_of(self, setup: Setup, ports: int) -> Column:
        """`s` among these angles, frequencies and ports, which include its own; NaN elsewhere."""
        own = self.setups.shared
        angles = np.array([setup.incidences.index(incidence) for incidence in own.incidences])
        same_sweep = setup.frequency_hz == own.frequency_hz
        points = (
            np.arange(len(own.sweep_hz)) if same_sweep else places(own.sweep_hz, setup.sweep_hz)
        )
        shape = (len(setup.incidences), len(setup.frequency_hz), ports, ports)
        count = self.s.shape[0]

        def place(rows: Rows) -> NDArray[np.complex64]:
            s = blank((len(row_numbers(rows, count)), *shape))
            s[:, angles[:, None], points] = self.with_ports(self.s[rows], ports)
            return s

        return Computed((count, *shape), place)

    def with_ports(self, s: NDArray[np.complex64], ports: int) -> NDArray[np.complex64]:
        """The solver leaves TM out only where it is the same as TE; others may just lack it."""
        if s.shape[-1] == ports:
            return s
        wider = blank((*s.shape[:-2], ports, ports))
        if self.origin == Origin.SIMULATED:
            wider[:] = 0 * s[..., :1, :1]
            wider[..., 2:, 2:] = s
        wider[..., :2, :2] = s
        return wider


def blank(shape: tuple[int, ...]) -> NDArray[np.complex64]:
    return np.full(shape, complex(np.nan, np.nan), np.complex64)


def all_frequencies(sweeps_hz: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    """Every frequency of every sweep, rising: nothing is interpolated or dropped."""
    every = np.unique(np.concatenate(sweeps_hz))
    distinct = every[np.diff(every, prepend=-1.0) > _SAME * every]
    check_frequency_count(len(distinct))
    return distinct


def check_frequency_count(count: int) -> None:
    if count > MAX_FREQUENCIES:
        raise BadInput(
            f"The results have {count:,} different frequencies, and the limit is "
            f"{MAX_FREQUENCIES:,}. Export fewer, and all on one sweep."
        )


def places(some_hz: NDArray[np.float64], all_hz: NDArray[np.float64]) -> NDArray[np.intp]:
    """Where a sweep lies among `all_frequencies`."""
    return np.searchsorted(all_hz, some_hz, side="right") - 1


def _at_angles(column: Column, angles: list[int]) -> Column:
    shape = (column.shape[0], len(angles), *column.shape[2:])
    return Computed(shape, partial(_take_angles, column, angles))


def _take_angles(column: Column, angles: list[int], rows: Rows) -> NDArray[Any]:
    return np.asarray(column[rows][:, angles])
