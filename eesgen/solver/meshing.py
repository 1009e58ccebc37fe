"""The mesh that a design gets: even for pixels, and graded for drawings."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from eesgen.cells.raster import Design, Raster
from eesgen.records.response import FREE_SPACE_OHM
from eesgen.records.setup import Setup
from eesgen.records.stack import Sheet, Stack
from eesgen.solver.arrays import Indices, Mask, Values
from eesgen.solver.grading import LEAST_STEPS, eroded, features_of, graded
from eesgen.solver.layers import SPEED_OF_LIGHT_M_S, each_alone, wavenumber
from eesgen.solver.mesh import Mesh, Meshed, Ruling
from eesgen.solver.metal import gaps_m, touching_permittivities
from eesgen.solver.raster import (
    etched,
    has_line_within,
    has_square_symmetry,
    mirror_planes,
    resampled,
    subdivided,
)
from eesgen.solver.slopes import Stairs
from eesgen.solver.symmetry import Centred, Symmetry, centred

MAX_STEPS = 1024
# Where all are factored, since LAPACK's 32-bit indices end at 46,340; and where a quarter are.
MAX_UNKNOWNS, MAX_UNKNOWNS_TWO_LEVEL = 46_000, 132_000

_LEAST_EVEN_STEPS = 32
_STEPS_PER_WAVELENGTH, _UNEVEN_STEPS_PER_WAVELENGTH = 16, 24
_MOST_ASPECT = 1.5
# Within so many steps of a ground plane, features of up to so many steps get a finer mesh.
_NEAR_GROUND_STEPS, _NARROW_STEPS = 5, 4
_DELICATE_ETCHED_SHARE = 0.3
# Close sheets have no coarse grid, and get a finer mesh only up to so many unknowns together.
_MOST_REFINED = 16_000
# Sheets on one grid may be factored together up to this share of the period apart.
_COUPLED_SHARE = 0.25
# Sheets share an even mesh that has at most so many times the steps that the finest needs.
_MOST_EXCESS = 1.5
# A drawing is pixels if its lines lie on an even grid of at most so many steps, and so many a line.
_MOST_PIXEL_STEPS, _MOST_STEPS_A_LINE = 80, 3
# An even raster of more steps may be a picture, and is one if it has so many for each of its edges.
_MOST_PLAIN_STEPS, _STEPS_A_SPARSE_LINE = 256, 16
# The apertures hold the unknowns where the metal has so many times their cells, and is so many
# skin depths thick.
_APERTURE_RATIO, _OPAQUE_DEPTHS = 1.5, 4


@lru_cache(maxsize=64)
def close_groups(
    stack: Stack, lattice_m: tuple[float, float], share: float = 1 / LEAST_STEPS
) -> tuple[range, ...]:
    """Runs of sheets that feel each other's edges, and so share a grid and a preconditioner."""
    breaks = np.flatnonzero(np.array(gaps_m(stack)) >= share * max(lattice_m)) + 1
    return tuple(range(*ends) for ends in pairwise([0, *breaks.tolist(), len(stack.sheets)]))


def coupled_groups(
    stack: Stack, lattice_m: tuple[float, float], is_even: bool
) -> tuple[range, ...]:
    """The widest runs of sheets that may share a preconditioner: more, if all have one grid."""
    return close_groups(stack, lattice_m, _COUPLED_SHARE if is_even else 1 / LEAST_STEPS)


def prepared(design: Design, setup: Setup) -> Centred:
    """On its mirror planes, with a drawing of pixels as those, and a picture as a drawing."""

    def tidied(raster: Raster) -> Raster:
        if not raster.is_even:
            return raster.merged() if raster.contour else _pixels(raster)
        return raster.merged() if is_picture(raster, setup) else raster

    return centred(tuple(map(tidied, design)), setup)


def is_picture(even: Raster, setup: Setup) -> bool:
    """Whether its many pixels only trace a few lines or smooth shapes."""
    if (side := max(even.metal.shape)) <= _MOST_PLAIN_STEPS:
        return False
    drawing = even.merged()
    if (lines := max(drawing.metal.shape)) <= side / _STEPS_A_SPARSE_LINE:
        return True
    features = features_of(drawing, setup.lattice_m)
    return lines < side / 2 and min(features.line_m, features.gap_m) > 1.9 * features.tread_m


def finest_refinement(setup: Setup) -> int:
    return 2 if setup.accuracy == "fine" else 1


def mesh_design(design: Centred, setup: Setup, refinement: int = 1) -> Meshed:
    """`refinement` divides each step of the standard mesh."""
    rasters, (*mirrors, is_square), _ = design
    sheets = _on_one_even_grid(rasters, setup, refinement)
    in_apertures = False
    if sheets is None:
        sheets = []
        for group in close_groups(setup.stack, setup.lattice_m):
            own = rasters[group.start : group.stop]
            if even := _on_one_even_grid(own, setup, refinement, group):
                sheets += [(metal, (_with_lines(x), _with_lines(y))) for metal, (x, y) in even]
            else:
                sheets += _on_graded_grid(own, setup, refinement, group, design.symmetry)
        cells = sum(metal.size for metal, _ in sheets)
        open_cells = cells - sum(np.count_nonzero(metal) for metal, _ in sheets)
        is_opaque = all(_is_opaque(sheet, setup) for sheet in setup.stack.sheets)
        in_apertures = is_opaque and (1 + _APERTURE_RATIO) * open_cells < cells
    metal, rulings = zip(*sheets, strict=True)
    return Meshed(Mesh(rulings, bool(in_apertures)), metal, tuple(mirrors), is_square)


def mesh_pixels(metal: Mask, split: int, setup: Setup) -> Meshed:
    """One even sheet (row, column) as it lies, with each step split so many times."""
    mesh, rulings = _even_sheet(metal, (split, split), setup.stack.sheets[0], setup)
    mirrors = tuple(map(bool, mirror_planes(mesh)))
    return Meshed(Mesh((rulings,)), (mesh,), mirrors, bool(has_square_symmetry(mesh)))


def choose_splits(geometry: Values, setup: Setup, sheet: int = 0) -> Indices:
    """(design, x or y): the standard mesh's steps for each step of an even raster."""
    metal, single = np.asarray(geometry, bool), each_alone(setup.stack)[sheet]
    sides, lattice_m = np.array(metal.shape[:0:-1]), np.array(setup.lattice_m)
    per_wavelength = _STEPS_PER_WAVELENGTH * lattice_m / _wavelength_m(single, setup)
    own = np.ceil(np.maximum(_LEAST_EVEN_STEPS, per_wavelength) / sides)
    steps_m = lattice_m / sides
    own = np.maximum(own, np.ceil(steps_m / (_MOST_ASPECT * (steps_m / own).min())))
    splits = np.tile(own.astype(np.intp), (len(metal), 1))
    if own.min() > 1:
        return splits

    # The edge correction is poor in a neck of one step, at corners close to another conductor,
    # and where the etch takes much of a line or gap.
    is_delicate = has_line_within(metal, 1)
    height_m = sum(layer.thickness_m for layer in single.substrate)
    is_near_ground = single.ground and height_m < _NEAR_GROUND_STEPS * steps_m.min()
    nearest_m = min(gaps_m(setup.stack)[max(sheet - 1, 0) : sheet + 1], default=math.inf)
    if is_near_ground or nearest_m < steps_m.min():
        is_delicate |= has_line_within(metal, _NARROW_STEPS)
        is_delicate |= has_line_within(~metal, _NARROW_STEPS)
    etch_steps = single.sheet.etch_m / steps_m.min()
    narrowed = metal if etch_steps > 0 else ~metal
    is_delicate |= has_line_within(narrowed, int(2 * abs(etch_steps) / _DELICATE_ETCHED_SHARE))
    if is_delicate.any():
        # The largest masks keep the mesh that they can be solved on.
        finest = 2 * finest_refinement(setup) * int(own.max())
        coupled = count_rooftops(metal, finest) / 2 ** np.sum(mirror_planes(metal), axis=0)
        (group,) = (each for each in close_groups(setup.stack, setup.lattice_m) if sheet in each)
        most = MAX_UNKNOWNS_TWO_LEVEL if len(group) == 1 else _MOST_REFINED / len(group)
        fits = (coupled <= most) & (finest * sides.max() <= MAX_STEPS)
        splits[is_delicate & fits] *= 2
    return splits


def etched_mesh(
    metal: Mask, splits: Sequence[int], sheet: Sheet, setup: Setup
) -> tuple[Mask, list[float]]:
    """The metal on the mesh, less the whole steps of the etch; and the (x, y) steps that remain."""
    mesh = subdivided(metal, *splits)
    sides = zip(setup.lattice_m, mesh.shape[::-1], strict=False)
    etch = [sheet.etch_m / period_m * steps for period_m, steps in sides]
    whole = [round(steps) for steps in etch]
    return (etched(mesh, *whole) if any(whole) else mesh), [steps - round(steps) for steps in etch]


def count_rooftops(geometry: Values, split: int = 1) -> Values:
    """(design,): inside each metal square of the raster, and across the sides that they share."""
    shared = sum(
        np.count_nonzero(geometry & np.roll(geometry, 1, axis), axis=(1, 2)) for axis in (1, 2)
    )
    inside = 2 * split * (split - 1) * np.count_nonzero(geometry, axis=(1, 2))
    return np.asarray(inside + split * shared, float)


_SheetMesh = tuple[Mask, tuple[Ruling, Ruling]]


def _on_one_even_grid(
    rasters: Design, setup: Setup, refinement: int, numbers: range | None = None
) -> list[_SheetMesh] | None:
    """None unless all these sheets are even, and fit one mesh."""
    if not all(raster.is_even for raster in rasters):
        return None
    masks = dict(zip(numbers or range(len(rasters)), (r.metal != 0 for r in rasters), strict=True))
    sides = np.array([metal.shape[::-1] for metal in masks.values()])
    splits = [choose_splits(metal[None], setup, number)[0] for number, metal in masks.items()]
    wanted, common = (sides * splits).max(axis=0), np.lcm.reduce(sides)
    if (common > _MOST_EXCESS * wanted).any():
        return None
    # A mirror plane lies on a line.
    common *= 1 + common % 2
    steps = -(-wanted // common) * common * refinement
    return [
        _even_sheet(metal, (steps // side).tolist(), setup.stack.sheets[number], setup)
        for (number, metal), side in zip(masks.items(), sides, strict=True)
    ]


def _even_sheet(metal: Mask, splits: Sequence[int], sheet: Sheet, setup: Setup) -> _SheetMesh:
    # Row 0 is the top, and the solver's rows run along +y.
    mesh, (etch_x, etch_y) = etched_mesh(metal[::-1], splits, sheet, setup)
    rows, columns = mesh.shape
    return mesh, (Ruling(columns, 1 / columns, etch_x), Ruling(rows, 1 / rows, etch_y))


def _with_lines(even: Ruling) -> Ruling:
    return even._replace(lines=tuple(even.all_lines.tolist()))


def _on_graded_grid(
    rasters: Design, setup: Setup, refinement: int, numbers: range, symmetry: Symmetry
) -> list[_SheetMesh]:
    lattice_m, singles = setup.lattice_m, each_alone(setup.stack)[numbers.start : numbers.stop]
    etches_m = (single.sheet.etch_m for single in singles)
    sheets = zip(map(Raster.merged, rasters), etches_m, strict=True)
    drawn, remains_m = zip(
        *(_to_mesh(*each, lattice_m, refinement) for each in sheets), strict=True
    )
    longest_m = min(_wavelength_m(each, setup) for each in singles) / _UNEVEN_STEPS_PER_WAVELENGTH
    if any(raster.contour for raster in drawn):
        x, y = graded(drawn, lattice_m, symmetry[:2], longest_m, refinement)
    else:
        x, y = (_divided(r, refinement) for r in graded(drawn, lattice_m, symmetry[:2], longest_m))
    upwards = y._replace(lines=tuple(1 - line for line in y.lines[::-1]))
    if symmetry.square:
        # The diagonal mirror must hold to the last digit.
        y = upwards = x
    found = []
    for raster, remain_m in zip(drawn, remains_m, strict=True):
        metal = resampled(raster, x.all_lines, y.all_lines)[::-1] != 0
        etch = remain_m / (x.edge_step * lattice_m[0])
        stairs = None
        if raster.contour:
            metal = _made_symmetric(metal, symmetry)
        if raster.contour and (tread_m := features_of(raster, lattice_m).tread_m) < math.inf:
            stairs = Stairs.of(raster.contour, round(tread_m / (x.edge_step * lattice_m[0]), 6))
        across, up = (each._replace(etch=etch, stairs=stairs) for each in (x, upwards))
        found.append((metal, (across, up)))
    return found


def _to_mesh(
    raster: Raster, etch_m: float, lattice_m: tuple[float, float], refinement: int
) -> tuple[Raster, float]:
    """The drawing less its etch, and the part of that which is left to the edge correction."""
    tread_m = features_of(raster, lattice_m).tread_m if etch_m else math.inf
    if raster.contour:
        from eesgen.cells.contours import redrawn

        # A new staircase has errors of its own, which would hide the effect of a small etch.
        moved_m = 0.0 if abs(etch_m) <= tread_m / refinement / 2 < math.inf else etch_m
        if moved_m or refinement > 1:
            raster = redrawn(raster.contour, lattice_m, refinement, moved_m)
        return raster, etch_m - moved_m
    # A staircase loses whole treads only, or it would double its lines.
    moved_m = round(etch_m / tread_m) * tread_m if tread_m < math.inf else etch_m
    return eroded(raster, [moved_m / p for p in lattice_m]) if moved_m else raster, etch_m - moved_m


def _made_symmetric(metal: Mask, symmetry: Symmetry) -> Mask:
    """A staircase that is drawn anew may lack, in a few steps, a symmetry that the first had."""
    metal = metal & metal[:, ::-1] if symmetry.mirror_x else metal
    metal = metal & metal[::-1] if symmetry.mirror_y else metal
    return metal & metal.T if symmetry.square else metal


def _divided(ruling: Ruling, parts: int) -> Ruling:
    steps = ruling.steps * parts
    lines = np.interp(np.arange(steps + 1) / parts, np.arange(ruling.steps + 1), ruling.lines)
    return Ruling(steps, ruling.edge_step / parts, lines=tuple(lines.tolist()))


def _pixels(drawing: Raster) -> Raster:
    """The even raster that it was traced from, if it has about as many lines as that; or itself."""
    drawing, even = drawing.merged(), []
    for lines in drawing.lines:
        counts = np.arange(1, min(_MOST_PIXEL_STEPS, _MOST_STEPS_A_LINE * len(lines)) + 1)
        places = np.outer(counts, lines)
        fitting = counts[abs(places - places.round()).max(axis=1) < 1e-3]
        if not len(fitting) or len(lines) <= LEAST_STEPS / 2:
            return drawing
        even.append(np.linspace(0, 1, fitting[0] + 1))
    return Raster(resampled(drawing, *even))


def _wavelength_m(single: Stack, setup: Setup) -> float:
    """The shortest along the sheet."""
    touching = sum(touching_permittivities(single))
    return float(SPEED_OF_LIGHT_M_S / setup.sweep_hz.max() / math.sqrt(touching / 2))


def _is_opaque(sheet: Sheet, setup: Setup) -> bool:
    if (conductivity_s_m := sheet.metal.conductivity_s_m) is None:
        return not sheet.resistance_ohm
    depth_m = (wavenumber(setup.sweep_hz).min() * FREE_SPACE_OHM * conductivity_s_m / 2) ** -0.5
    return bool(sheet.metal.thickness_m > _OPAQUE_DEPTHS * depth_m)
