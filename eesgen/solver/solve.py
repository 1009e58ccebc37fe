"""The solver's entry point: geometry in, S-parameters out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from eesgen.cells.raster import Design
from eesgen.errors import BadInput, Unmet, check_range
from eesgen.records.response import MAX_RESONANCES, Response
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Incidence, Stack
from eesgen.solver.arrays import Mask, Reals, Values
from eesgen.solver.faults import design_faults, plain_faults
from eesgen.solver.kernel import spans_of
from eesgen.solver.limits import (
    check_demand,
    demand_on_meshes,
    plain_demand,
    plain_geometry,
)
from eesgen.solver.mesh import Mesh, Meshed
from eesgen.solver.meshing import (
    choose_splits,
    finest_refinement,
    mesh_design,
    mesh_pixels,
    prepared,
)
from eesgen.solver.problem import Problem
from eesgen.solver.raster import has_square_symmetry
from eesgen.solver.resonances import Found, find_resonances, searched_entries, strongest
from eesgen.solver.solution import Solution
from eesgen.solver.symmetry import Centred


class _Wanted(NamedTuple):
    ports: int
    resonances: bool
    slack: float


def solve(
    geometry: ArrayLike,
    stack: Stack,
    period_m: float,
    frequency_hz: ArrayLike,
    incidence: Incidence = NORMAL,
    accuracy: str = "standard",
    ports: int | None = None,
) -> Response:
    """The response of each design, computed on one core.

    `geometry` is (design, row, column) of 0 and 1, as `cells.geometry.resolve_corners` gives it.
    `frequency_hz` may be in any order and spacing. `accuracy` "fine" solves on the standard mesh
    and on one of half the step, and returns both. `ports` is 2 (TE alone) or 4; by default 2
    where symmetry makes TM the same for all these designs.

    The kernel is cached, so calls with one design each are nearly as quick as one with many.
    """
    setup = Setup(stack, period_m, frequency_hz, (incidence,), accuracy=accuracy)  # type: ignore[arg-type]
    return solve_setup(geometry, setup, ports)


def solve_setup(
    geometry: ArrayLike,
    setup: Setup,
    ports: int | None = None,
    resonances: bool = False,
    slack: float = 1.0,
) -> Response:
    """As `solve`, at `setup.incidence`. The geometry's corners are resolved already.

    `resonances` also searches between the frequencies of each band for narrow peaks and dips.
    `slack` multiplies the sweep's tolerance. The sweep's error in S is about 10⁻⁵ slack².
    """
    metal = checked_geometry(geometry, setup)
    ports = ports or _plain_ports(metal, setup.incidence)
    splits = choose_splits(metal, setup)[:, 0].tolist()

    def meshed(design: int, refinement: int) -> Meshed:
        return mesh_pixels(metal[design], splits[design] * refinement, setup)

    return _solve_at_accuracy(meshed, len(metal), setup, _Wanted(ports, resonances, slack))


def solve_designs(
    designs: Sequence[Design],
    setup: Setup,
    ports: int | None = None,
    resonances: bool = False,
    slack: float = 1.0,
) -> Response:
    """As `solve_setup`, for any stack, lattice and grids. Each design moves onto its mirror planes.

    A design has a raster for each sheet, all seen from the lit side.
    """
    if (geometry := plain_geometry(designs, setup)) is not None:
        return solve_setup(geometry, setup, ports, resonances, slack)
    centred, finest = checked_meshes(designs, setup)

    def meshed(design: int, refinement: int) -> Meshed:
        if refinement == finest_refinement(setup):
            return finest[design]
        return mesh_design(centred[design], setup, refinement)

    ports = ports or _ports_for(setup.incidence, all(design.is_square for design in finest))
    return _solve_at_accuracy(meshed, len(designs), setup, _Wanted(ports, resonances, slack))


def ports_of(designs: Sequence[Design], setup: Setup) -> int:
    """2 if TM is the same as TE for all these designs at `setup.incidence`, otherwise 4."""
    if (geometry := plain_geometry(designs, setup)) is not None:
        return _plain_ports(geometry, setup.incidence)
    are_square = all(prepared(design, setup).symmetry.square for design in designs)
    return _ports_for(setup.incidence, are_square)


def _plain_ports(geometry: Mask, incidence: Incidence) -> int:
    """As `ports_of`, for one even sheet (design, row, column) as it lies."""
    return _ports_for(incidence, bool(has_square_symmetry(geometry).all()))


def _ports_for(incidence: Incidence, are_square: bool) -> int:
    return 2 if are_square and not any(incidence.tilt) else 4


def checked_meshes(designs: Sequence[Design], setup: Setup) -> tuple[list[Centred], list[Meshed]]:
    """Each design on its mirror planes and on its finest mesh, or a refusal."""
    _refuse(design_faults(designs, setup))
    centred = [prepared(design, setup) for design in designs]
    finest = [mesh_design(design, setup, finest_refinement(setup)) for design in centred]
    check_demand(demand_on_meshes(finest, setup))
    return centred, finest


def checked_geometry(geometry: ArrayLike, setup: Setup) -> Mask:
    """(design, row, column), or a refusal of what the solver can't take."""
    metal = np.asarray(geometry).astype(bool)
    if metal.ndim != 3 or not metal.size or metal.shape[1] != metal.shape[2] or metal.shape[1] % 2:
        raise BadInput(f"The geometry must be (designs, even side, even side), not {metal.shape}.")
    if not setup.stack.is_single or setup.period_y_m:
        raise BadInput("An array is one sheet on a square lattice. Solve others as designs.")
    check_demand(plain_demand(metal, setup))
    _refuse(plain_faults(metal, setup))
    return metal


def _refuse(faults: list[str | None]) -> None:
    for fault in filter(None, faults):
        raise BadInput(fault)


def problems_for(mesh: Mesh, setup: Setup, rising_hz: Reals) -> Iterator[Problem]:
    """A problem for each span of these frequencies, from the lowest."""
    # An uneven mesh serves one design, and its kernels are large.
    problem = _kept_problem if mesh.is_even else _problem
    for span_hz in spans_of(rising_hz, setup.stack):
        yield problem(setup.stack, setup.lattice_m, span_hz.tobytes(), setup.incidence, mesh)


@contextmanager
def numerics() -> Iterator[None]:
    """One thread, which is the fastest on these small matrices and rounds the same in every
    worker; and a failure of the linear algebra as `Unmet`."""
    try:
        with _blas().limit(limits=1):
            yield
    except np.linalg.LinAlgError as error:
        raise Unmet(
            f"The solver failed on this design ({str(error).lower()}). "
            "Try a slightly different band, period or angle."
        ) from error


def _solve_at_accuracy(
    meshed: Callable[[int, int], Meshed], count: int, setup: Setup, wanted: _Wanted
) -> Response:
    """`meshed` takes a design's number and the refinement of its mesh."""
    check_range("The slack", wanted.slack, 0.01, 30)

    def on_meshes(refinement: int, resonances: bool) -> Response:
        designs = (meshed(design, refinement) for design in range(count))
        return _solve_on_meshes(designs, count, setup, wanted._replace(resonances=resonances))

    if setup.accuracy == "standard":
        return on_meshes(1, wanted.resonances)
    standard, fine = on_meshes(1, resonances=False), on_meshes(2, wanted.resonances)
    shift = _frequency_shift(setup, standard.s, fine.s)
    return replace(fine, standard_s=standard.s, refinement_shift=shift)


def _solve_on_meshes(
    designs: Iterator[Meshed], count: int, setup: Setup, wanted: _Wanted
) -> Response:
    ports, resonances, slack = wanted
    distinct, position = np.unique(setup.sweep_hz, return_inverse=True)
    s = np.empty((count, len(distinct), ports, ports), np.complex64)
    resonance_hz = np.empty((count, MAX_RESONANCES))
    resonance_s = np.empty((count, MAX_RESONANCES, ports, ports), np.complex64)
    bands_hz = setup.bands_hz if resonances else []
    mesh = None
    with numerics():
        for row, design in enumerate(designs):
            if design.mesh != mesh:
                mesh, problems = design.mesh, list(problems_for(design.mesh, setup, distinct))
            solutions = [Solution(problem, design, slack=slack) for problem in problems]
            s[row] = np.concatenate([each.s for each in solutions])[:, :ports, :ports]
            if resonances:
                resonance_hz[row], found = strongest(list(_resonances(solutions, bands_hz, ports)))
                resonance_s[row] = found[:, :ports, :ports]
    response = Response(setup.sweep_hz, s[:, position])
    if resonances:
        return replace(response, resonance_hz=resonance_hz, resonance_s=resonance_s)
    return response


def _resonances(solutions: list[Solution], bands_hz: list[Reals], ports: int) -> Iterator[Found]:
    """Those of each band."""
    for solution, band_hz in product(solutions, bands_hz):
        setup = solution.problem.setup
        inside = (band_hz[0] <= setup.sweep_hz) & (setup.sweep_hz <= band_hz[-1])
        if inside.sum() > 1:
            entries = searched_entries(ports, setup.stack)
            yield find_resonances(
                setup.sweep_hz[inside], solution.s[inside], entries, solution.s_between
            )


def _frequency_shift(setup: Setup, standard: Values, fine: Values) -> NDArray[np.float32]:
    """(design,): the relative shift of frequency that best turns one curve into the other (eq. 25).

    It is NaN without two neighbouring frequencies.
    """
    distinct, first = np.unique(setup.sweep_hz, return_index=True)
    # The steps within a band, by their lower ends.
    steps = np.flatnonzero(~np.isin(distinct, [band[-1] for band in setup.bands_hz]))
    if not len(steps):
        return np.full(len(fine), np.nan, np.float32)
    below, above = first[steps], first[steps + 1]
    change, mean = fine - standard, (fine + standard) / 2
    widths = np.log(distinct[steps + 1] / distinct[steps])[:, None, None]
    slopes = (mean[:, above] - mean[:, below]) / widths
    changes = (change[:, above] + change[:, below]) / 2
    along = np.sum((slopes.conj() * changes).real * widths, axis=(1, 2, 3))
    norm = np.sum(abs(slopes) ** 2 * widths, axis=(1, 2, 3))
    # A curve that is flat but for rounding has nothing to shift.
    return np.asarray(-along / np.where(norm > 1e-8, norm, np.inf), np.float32)


def _problem(
    stack: Stack, lattice_m: tuple[float, float], hertz: bytes, incidence: Incidence, mesh: Mesh
) -> Problem:
    frequency_hz = tuple(np.frombuffer(hertz))
    setup = Setup(stack, lattice_m[0], frequency_hz, (incidence,), period_y_m=lattice_m[1])
    return Problem(setup, mesh)


_kept_problem = lru_cache(maxsize=16)(_problem)
_blas = cache(ThreadpoolController)
# Once a block this large has been freed, glibc keeps smaller ones for reuse. Otherwise they go back
# to the system, and their page faults take a tenth of a solve.
np.empty(30 << 20, np.uint8)
