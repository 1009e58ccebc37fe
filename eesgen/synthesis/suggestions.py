"""Cells for a sheet's target response: the nearest in the shipped table, and a generator's."""

from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from eesgen.batches.batch import Source
from eesgen.cells.cell import Cell, are_plain
from eesgen.cells.space import CellSpace, Codes
from eesgen.generator.model import Generator, open_generator
from eesgen.records.curve_table import REFERENCE_HZ
from eesgen.records.stack import NORMAL
from eesgen.sampling.manufacture import without_contacts
from eesgen.sampling.reference import TABLE_SIZES
from eesgen.search.ranking import Table
from eesgen.surrogate.cascade import Cascade, Values
from eesgen.surrogate.circuit import EquivalentCircuit, Reals, resample
from eesgen.surrogate.drawing import draw_for
from eesgen.surrogate.forward import axes_of, cell_weights
from eesgen.surrogate.host import Host
from eesgen.surrogate.targets import Target
from eesgen.synthesis.brief import Brief

_CELLS, _DRAWS = 8, 64


@dataclass(frozen=True)
class SheetTarget:
    """The `admittance` (axis, axis, frequency, 1) that the sheet of this `host` should have."""

    host: Host
    frequency_hz: Reals
    admittance: Values


@dataclass(frozen=True)
class Suggesters:
    """The table has only square symmetry. `model` is a generator's file, so that it travels."""

    use_table: bool = False
    model: bytes | None = field(default=None, repr=False)

    def cells(
        self, brief: Brief, target: SheetTarget, random: np.random.Generator
    ) -> dict[Cell, Source]:
        found: dict[Cell, Source] = {}
        if self.use_table and brief.symmetry == "square" and brief.size in TABLE_SIZES:
            table = _plain_table(CellSpace.odd(brief.size))
            found |= dict.fromkeys(_as_cells(brief, _nearest(table, target)), Source.LIST)
        if self.model:
            drawn = _drawn(_opened(self.model), brief, target, random)
            found |= dict.fromkeys(_as_cells(brief, drawn), Source.GENERATOR)
        return found


@cache
def _plain_table(space: CellSpace) -> Table:
    """With no corner contacts, the corner rule is of no account."""
    whole = Table.shipped(space)
    rows = np.flatnonzero(are_plain(space.quadrants(whole.codes), is_quadrant=True))
    return Table(space, whole.codes[rows], whole.gammas[:, rows])


def _nearest(table: Table, target: SheetTarget) -> Codes:
    stack, frequency_hz = target.host.stack, target.frequency_hz
    circuit = EquivalentCircuit(stack, target.host.period_m)
    cascade = Cascade(stack, frequency_hz, [NORMAL], "square")
    s = cascade.response([target.admittance], stack.sizes[0])[:, 0, :, 0, 0]
    theirs = resample(table.gammas, REFERENCE_HZ, circuit.scale * frequency_hz)
    distances = abs(theirs - circuit.gammas(s, 0, frequency_hz)).sum(axis=0)
    return np.asarray(table.codes[np.argsort(distances)[:_CELLS]])


def _drawn(
    generator: Generator, brief: Brief, target: SheetTarget, random: np.random.Generator
) -> Codes:
    """The best of its plain draws, by the forward model."""
    space, host = generator.metadata.space, target.host
    axes = np.arange(axes_of(space))
    y = target.admittance[axes, axes, :, 0].T * host.circuit.impedance
    gammas = np.asarray((2 - y) / (2 + y), np.complex64)
    wanted = Target.near(host, brief.spec.edges_hz, target.frequency_hz, gammas)
    drawn = draw_for(generator, wanted, random, _DRAWS, ranked=True)
    codes = np.unique(without_contacts(random, drawn, space))
    codes = codes[are_plain(space.quadrants(codes), is_quadrant=True)]
    return np.asarray(codes[wanted.worst_misfits(cell_weights(codes, space)).argsort()[:_CELLS]])


def _as_cells(brief: Brief, codes: Codes) -> list[Cell]:
    quadrants = CellSpace.odd(brief.size, brief.symmetry).quadrants(codes)
    cells = [Cell.even(quadrant, brief.symmetry) for quadrant in quadrants]
    return [cell.merged for cell in cells] if brief.stretch else cells


@lru_cache(maxsize=2)
def _opened(model: bytes) -> Generator:
    return open_generator(model, "The generator")
