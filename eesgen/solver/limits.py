"""The memory and time that a problem needs, and the refusal of what can't be done."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from eesgen.cells.raster import Design
from eesgen.errors import BadInput, check_range, counted
from eesgen.memory import require_memory
from eesgen.records.setup import MAX_FREQUENCIES, Setup
from eesgen.records.stack import Layer
from eesgen.solver.arrays import Mask, Values
from eesgen.solver.kernel import exact_orders, near_wavenumber, spans_of
from eesgen.solver.layers import SPEED_OF_LIGHT_M_S, wavenumber
from eesgen.solver.mesh import Meshed
from eesgen.solver.meshing import (
    MAX_STEPS,
    MAX_UNKNOWNS,
    MAX_UNKNOWNS_TWO_LEVEL,
    choose_splits,
    close_groups,
    count_rooftops,
    coupled_groups,
    etched_mesh,
    finest_refinement,
    is_picture,
    mesh_design,
    prepared,
)
from eesgen.solver.metal import find_host, hosted_metal
from eesgen.solver.raster import (
    has_coarse_grid,
    has_square_symmetry,
    mirror_planes,
)
from eesgen.solver.two_level import coarse_grid_pays, takes_two_levels
from eesgen.units import format_frequency, format_length

# In the densest layer at the highest frequency, and in air at the lowest.
MAX_WAVELENGTHS, MIN_WAVELENGTHS = 8, 1e-4
# The metal's thickness: over its host layer's, and in wavelengths there.
MAX_HOST_SHARE, MAX_THICKNESS_WAVELENGTHS = 0.95, 0.05

_CURE = "Use standard accuracy, fewer pixels, or a cell with two mirror planes."


class Demand(NamedTuple):
    """What one design asks of one core: an upper estimate of memory, a rough one of time."""

    bytes: int
    seconds: float
    cure: str = _CURE
    """What would make it less."""


class _Sizes(NamedTuple):
    """Of designs on like meshes. Each array's first axis is the design."""

    rooftops: Values
    """(design, group of close sheets), before any symmetry."""
    has_coarse_grid: Callable[[], Mask]
    mirrors: Mask
    """(design, x or y)."""
    is_square: Mask
    steps: int
    """The most along any axis."""
    orders: float
    """Of all the sheets, before any symmetry."""
    is_even: bool = True
    in_apertures: bool = False


def check_band(setup: Setup) -> None:
    """Refuse a period or frequencies that the solver can't take on this stack."""
    stack, period_m, frequency_hz = setup.stack, max(setup.lattice_m), setup.sweep_hz
    check_range("The number of frequencies", len(frequency_hz), 1, MAX_FREQUENCIES)
    check_range("The period in metres", min(setup.lattice_m), 1e-7, 100)
    one_wavelength_hz = SPEED_OF_LIGHT_M_S / period_m
    lowest_hz = MIN_WAVELENGTHS * one_wavelength_hz
    highest_hz = MAX_WAVELENGTHS * one_wavelength_hz / stack.highest_index
    if not lowest_hz <= frequency_hz.min() <= frequency_hz.max() <= highest_hz:
        raise BadInput(
            f"A period of {format_length(period_m)} on this stack can be solved from "
            f"{format_frequency(lowest_hz)} to {format_frequency(highest_hz)}. "
            "Keep the band within that, and check the units of both."
        )


def plain_geometry(designs: Sequence[Design], setup: Setup) -> Mask | None:
    """(design, row, column) on their mirror planes, if they are all one even sheet of the same
    square grid on a square lattice. Such designs are sized up together."""
    sheets = len(setup.stack.sheets)
    if wrong := {len(design) for design in designs} - {sheets}:
        raise BadInput(
            f"The stack has {counted(sheets, 'patterned sheet')}, and a design has "
            f"{min(wrong)}. Give a pattern for each sheet."
        )
    if not designs:
        raise BadInput("There are no designs to solve.")
    side = len(designs[0][0].metal)
    if not setup.stack.is_single or setup.period_y_m or side % 2:
        return None
    if not all(raster.is_even and raster.metal.shape == (side, side) for (raster,) in designs):
        return None
    if any(is_picture(raster, setup) for (raster,) in designs):
        return None
    geometry = np.array([raster.metal for (raster,) in designs], bool)
    for place in np.flatnonzero(~has_square_symmetry(geometry)).tolist():
        geometry[place] = prepared(designs[place], setup).design[0].metal
    return geometry


def check_metal(setup: Setup) -> None:
    stack = setup.stack
    for place, thickness_m in hosted_metal(stack).items():
        layer = stack.items[place]
        if isinstance(layer, Layer) and thickness_m > MAX_HOST_SHARE * layer.thickness_m:
            raise BadInput(
                f"Metal of {format_length(thickness_m)} doesn't fit in the layer {layer}: it "
                "stands in the neighbour of lower permittivity. Use thinner metal, or count the "
                "metal's thickness into that layer's."
            )
    for number, sheet in enumerate(stack.sheets):
        thickness_m = sheet.metal.thickness_m
        index = abs(find_host(stack, number).permittivity) ** 0.5
        most_m = MAX_THICKNESS_WAVELENGTHS * SPEED_OF_LIGHT_M_S / setup.sweep_hz.max() / index
        if thickness_m > most_m:
            raise BadInput(
                f"Metal of {format_length(thickness_m)} is too thick for the model at "
                f"{format_frequency(setup.sweep_hz.max())}. Keep it under "
                f"{format_length(most_m, digits=2)}, or lower the band."
            )


def demand_of(designs: Sequence[Design], setup: Setup) -> Demand:
    """For the hardest of these designs at `setup.incidence`. Refuses what is past the limits."""
    if (geometry := plain_geometry(designs, setup)) is not None:
        return plain_demand(geometry, setup)
    check_band(setup)
    check_metal(setup)
    refinement = finest_refinement(setup)
    meshed = (mesh_design(prepared(design, setup), setup, refinement) for design in designs)
    return demand_on_meshes(meshed, setup)


def demand_on_meshes(designs: Iterable[Meshed], setup: Setup) -> Demand:
    """As `demand_of`, for designs on their finest meshes."""
    return _hardest([_demand(_sizes(design, setup), setup) for design in designs])


def plain_demand(geometry: Values, setup: Setup) -> Demand:
    """As `demand_of`, for one even sheet (design, row, column) as it lies."""
    check_band(setup)
    metal = np.asarray(geometry, bool)
    splits = choose_splits(metal, setup)[:, 0] * finest_refinement(setup)

    def sizes(split: int) -> _Sizes:
        these, steps = metal[splits == split], split * metal.shape[-1]

        def coarse_grids() -> Mask:
            mesh, _ = etched_mesh(these, (split,), setup.stack.sheet, setup)
            return has_coarse_grid(mesh)[:, None]

        return _Sizes(
            count_rooftops(these, split)[:, None],
            coarse_grids,
            np.stack(mirror_planes(these), axis=1),
            has_square_symmetry(these),
            steps,
            steps**2,
        )

    return _hardest([_demand(sizes(split), setup) for split in set(splits.tolist())])


def check_demand(demand: Demand) -> None:
    require_memory(demand.bytes, "one design", demand.cure)


def _hardest(demands: list[Demand]) -> Demand:
    return max(demands)._replace(seconds=max(demand.seconds for demand in demands))


def _sizes(design: Meshed, setup: Setup) -> _Sizes:
    mesh, supports = design.mesh, design.supports
    groups = close_groups(setup.stack, setup.lattice_m)
    rooftops = [sum(count_rooftops(supports[i][None])[0] for i in group) for group in groups]
    steps = np.array([metal.shape[::-1] for metal in design.metal])

    def coarse_grids() -> Mask:
        by_group = (supports[group.start : group.stop] for group in groups)
        return np.array([[takes_two_levels(mesh, setup.lattice_m, each) for each in by_group]])

    orders = steps
    if not mesh.is_even:
        leans = np.array(setup.incidence.tilt) != 0
        orders = steps * (1 + leans) + 2 * np.array(exact_orders(setup, mesh.in_apertures))
    return _Sizes(
        np.array([rooftops]),
        coarse_grids,
        np.array([design.mirrors]),
        np.array([design.is_square]),
        int(steps.max()),
        float(orders.prod(axis=1).sum()),
        mesh.is_even,
        mesh.in_apertures,
    )


def _demand(sizes: _Sizes, setup: Setup) -> Demand:
    stack, incidence, frequency_hz = setup.stack, setup.incidence, setup.sweep_hz
    mirrors, sheets = sizes.mirrors, len(stack.sheets)
    # The share of the grid that a sector spans along (x, y).
    share = np.where(mirrors & (np.array(incidence.tilt) == 0), 0.5, 1.0)
    area = share.prod(axis=1)
    block = sizes.rooftops / 2 ** mirrors.sum(axis=1, keepdims=True)
    unknowns, orders = sizes.rooftops * area[:, None], sizes.orders * area
    real_or_complex = np.where(mirrors.all(axis=1) | (incidence.theta_deg == 0), 1, 2)
    two_levels = coarse_grid_pays(block)
    if two_levels.any():
        two_levels &= sizes.has_coarse_grid()
    factored = np.where(two_levels, 0.25, 1.0)
    terms, least_vectors = (14, 100) if incidence.theta_deg else (11, 30)
    # The factors and bases of all the spans are kept.
    spans = len(spans_of(np.unique(frequency_hz), stack))
    top_k0 = wavenumber(frequency_hz).max()
    near_k = near_wavenumber(stack, incidence.tilt, top_k0, sizes.in_apertures)
    near = near_k**2 * np.prod(setup.lattice_m) / (4 * np.pi)
    # Each order near cut-off brings resonances, and so basis vectors, of its own.
    vectors = (least_vectors + 3 * near * area) * np.where(two_levels.any(axis=1), 1.5, 1.0)
    # A vector lies on one group of sheets.
    groups = coupled_groups(stack, setup.lattice_m, sizes.is_even)
    on_a_sheet = vectors * (1 + 0.4 * (max(map(len, groups)) - 1))
    vectors *= 1 + 0.4 * (sheets - 1)
    # A mirror plane along the wave gives two sectors, whose factors and bases are both kept.
    is_one_enough = sizes.is_square & (incidence.theta_deg == 0)
    sectors = np.where((area < 1) & ~is_one_enough, 2, 1) * spans
    is_grown = min(sheet.etch_m for sheet in stack.sheets) < 0 and not two_levels.all()
    entry_bytes = 4 if sizes.is_even and sizes.rooftops.shape[1] == sheets and not is_grown else 8
    factors = sectors[:, None] * entry_bytes * block * unknowns * factored**2
    basis = sectors * (48 * real_or_complex * orders * on_a_sheet + 32 * terms * vectors**2)
    # So many kernels stand on each order of a sheet, where sheets are close.
    links = sum(len(g) * (len(g) + 1) / 2 for g in close_groups(stack, setup.lattice_m)) / sheets
    tables = 8 * entry_bytes * real_or_complex * sizes.steps * share[:, 0] * orders * sizes.is_even
    kernels = (1500 + 1000 * sheets + 250 * terms * spans) * orders
    per_frequency = 500 * (near + 4) * sheets**2 * len(frequency_hz)
    needed = int((factors.sum(axis=1) + basis + (tables + kernels) * links + per_frequency).max())
    limits = np.where(two_levels, MAX_UNKNOWNS_TWO_LEVEL, MAX_UNKNOWNS)
    worst = np.unravel_index((block / limits).argmax(), block.shape)
    cure = _cure(sizes, bool(mirrors[worst[0]].all()), setup)
    if block[worst] > limits[worst] or sizes.steps > MAX_STEPS:
        raise BadInput(
            f"Too large: {block[worst]:,.0f} coupled unknowns on {sizes.steps} mesh steps a side "
            f"need about {needed / 1e9:,.1f} GB, and the limits are {limits[worst]:,} and "
            f"{MAX_STEPS}. {cure}"
        )
    seconds = (
        1e-12 * (factors * block * factored).sum(axis=1) * (1 if sizes.is_even else 1.5)
        + 1e-9 * basis * sheets
        + 1e-5 * (vectors / 60) ** 3 * len(frequency_hz)
    )
    return Demand(needed, float(seconds.max()), cure)


def _cure(sizes: _Sizes, has_mirrors: bool, setup: Setup) -> str:
    """Only what would help this design."""
    cures = {
        "standard accuracy": setup.accuracy == "fine",
        "fewer pixels": sizes.is_even,
        "a drawing with fewer edges or wider curved lines": not sizes.is_even,
        "more space between the closest sheets": sizes.rooftops.shape[1] < len(setup.stack.sheets),
        "a cell with two mirror planes": not has_mirrors,
    }
    *first, last = (cure for cure, applies in cures.items() if applies)
    return f"Use {', '.join(first)}{' or ' * bool(first)}{last}."
