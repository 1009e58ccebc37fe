"""Cells for a sheet's target response: the nearest in the shipped table, and a generator's."""

from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from eesgen.batches.batch import Source
from eesgen.cells.cell import Cell, are_plain
from eesgen.cells.space import CellSpace, Codes
from eesgen.generator.model import Generator, logits_to_codes, open_generator
from eesgen.records.curve_table import REFERENCE_HZ
from eesgen.records.stack import NORMAL, Stack
from eesgen.sampling.manufacture import without_contacts
from eesgen.sampling.reference import TABLE_SIZES
from eesgen.search.ranking import Library
from eesgen.surrogate.cascade import Cascade, Values
from eesgen.surrogate.circuit import EquivalentCircuit, Gammas, Reals, resample
from eesgen.surrogate.targets import TARGET_HZ, as_condition, within
from eesgen.synthesis.brief import Brief

_CELLS = 8


@dataclass(frozen=True)
class Target:
    """The `admittance` that the sheet of this single `stack` should have."""

    stack: Stack
    period_m: float
    frequency_hz: Reals
    admittance: Values


@dataclass(frozen=True)
class Suggesters:
    """Both know only square symmetry. `model` is a generator's file, so that it travels."""

    use_table: bool = False
    model: bytes | None = field(default=None, repr=False)

    def cells(
        self, brief: Brief, target: Target, random: np.random.Generator
    ) -> dict[Cell, Source]:
        found: dict[Cell, Source] = {}
        if brief.symmetry != "square":
            return found
        circuit = EquivalentCircuit(target.stack, target.period_m)
        cascade = Cascade(target.stack, target.frequency_hz, [NORMAL], "square")
        s = cascade.response([target.admittance], target.stack.sizes[0])[:, 0, :, 0, 0]
        gammas, scaled_hz = (
            circuit.gammas(s, 0, target.frequency_hz),
            circuit.scale * target.frequency_hz,
        )
        space = CellSpace.odd(brief.size)
        if self.use_table and brief.size in TABLE_SIZES:
            nearest = _nearest(_plain_library(space), gammas, scaled_hz)
            found |= dict.fromkeys(_as_cells(brief, space, nearest), Source.LIST)
        if self.model:
            drawn = _drawn(_opened(self.model), gammas, scaled_hz, random)
            found |= dict.fromkeys(_as_cells(brief, space, drawn), Source.GENERATOR)
        return found


@cache
def _plain_library(space: CellSpace) -> Library:
    """With no corner contacts, the corner rule is of no account."""
    whole = Library.shipped(space)
    rows = np.flatnonzero(are_plain(space.quadrants(whole.codes), is_quadrant=True))
    return Library(space, whole.codes[rows], whole.gammas[:, rows])


def _nearest(library: Library, gammas: Gammas, scaled_hz: Reals) -> Codes:
    distances = abs(resample(library.gammas, REFERENCE_HZ, scaled_hz) - gammas).sum(axis=0)
    return np.asarray(library.codes[np.argsort(distances)[:_CELLS]])


def _drawn(
    generator: Generator, gammas: Gammas, scaled_hz: Reals, random: np.random.Generator
) -> Codes:
    points_hz = scaled_hz.clip(TARGET_HZ[0], TARGET_HZ[-1])[:, None]
    condition = as_condition(resample(gammas, scaled_hz, TARGET_HZ), within(points_hz, points_hz))
    logits = generator.draw(random, _CELLS, condition.repeat(_CELLS, axis=0))
    codes, symmetric = logits_to_codes(logits, generator.metadata)
    return without_contacts(random, codes[symmetric], CellSpace.odd(generator.metadata.size))


def _as_cells(brief: Brief, space: CellSpace, codes: Codes) -> list[Cell]:
    quadrants = space.quadrants(codes)
    cells = [Cell.even(one, "square") for one in quadrants[are_plain(quadrants, is_quadrant=True)]]
    return [cell.merged for cell in cells] if brief.stretch else cells


@lru_cache(maxsize=2)
def _opened(model: bytes) -> Generator:
    return open_generator(model, "The generator")
