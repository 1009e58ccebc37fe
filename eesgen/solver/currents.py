"""The current on the metal, for pictures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eesgen.cells.raster import Design, Raster
from eesgen.records.setup import Setup
from eesgen.solver.arrays import Indices, Values
from eesgen.solver.basis import Basis
from eesgen.solver.mesh import Meshed
from eesgen.solver.meshing import choose_splits, finest_refinement, mesh_pixels
from eesgen.solver.problem import Problem
from eesgen.solver.raster import centres, distinct_lines, resampled
from eesgen.solver.solution import Solution
from eesgen.solver.solve import checked_geometry, checked_meshes, numerics, problems_for
from eesgen.solver.unknowns import Unknowns


class SheetCurrents(NamedTuple):
    currents: Values
    """As `surface_currents` gives them: (frequency, polarisation, component, row, column)."""
    mesh: Raster
    """The metal that was solved, with the lines between those rows and columns."""


def surface_currents(geometry: ArrayLike, setup: Setup) -> Values:
    """One design's current under a wave from the front, at `setup.incidence`.

    `geometry` is (row, column), as `resolve_corners` gives it. The result is complex, (frequency,
    polarisation TE/TM, component x/y, row, column), at the centres of the mesh's squares. Their
    number is a multiple of the geometry's. Row 0 is the top, and y points up. The current is in
    units of the incident H, so it is 2 on a solid sheet lit from the normal, and its phase is
    against the incident wave's at the cell's centre.
    """
    metal = checked_geometry(np.asarray(geometry)[None], setup)
    split = int(choose_splits(metal, setup)[0, 0]) * finest_refinement(setup)
    return _in_place(mesh_pixels(metal[0], split, setup), (0, 0), setup)[0].currents


def design_currents(design: Design, setup: Setup) -> list[SheetCurrents]:
    """As `surface_currents`, on each sheet of any design, and where the design lies."""
    (centred,), (meshed,) = checked_meshes([design], setup)
    return _in_place(meshed, centred.origin, setup)


def _in_place(design: Meshed, origin: tuple[float, float], setup: Setup) -> list[SheetCurrents]:
    """With the mesh's top left corner moved back to `origin`."""
    distinct, position = np.unique(setup.sweep_hz, return_inverse=True)
    with numerics():
        problems = list(problems_for(design.mesh, setup, distinct))
        spans = [_periodic_currents(problem, design) for problem in problems]
    k0 = np.concatenate([problem.k0 for problem in problems])[position].reshape(-1, 1, 1, 1, 1)
    lean_x, lean_y = np.multiply(setup.incidence.tilt, setup.lattice_m)
    found = []
    for sheet, (metal, (x, y)) in enumerate(zip(design.metal, design.mesh.rulings, strict=True)):
        own = x.all_lines, 1 - y.all_lines[::-1]
        lines = [distinct_lines(each + at, 1e-6) for each, at in zip(own, origin, strict=True)]
        numbered = Raster(np.arange(metal.size).reshape(metal.shape)[::-1], *own)  # type: ignore[arg-type]
        cells = resampled(numbered, lines[0] - origin[0], lines[1] - origin[1])
        currents = np.concatenate([span[sheet] for span in spans])[position]
        currents = currents.reshape(*currents.shape[:3], -1)[..., cells]
        right, down = (centres(each) - 0.5 for each in lines)
        currents *= np.exp(-1j * k0 * (lean_x * right - lean_y * down[:, None]))
        found.append(SheetCurrents(currents, Raster(metal.ravel()[cells].view(np.uint8), *lines)))
    return found


def _periodic_currents(problem: Problem, design: Meshed) -> list[Values]:
    """For each sheet, without the incident wave's phase, and with rows along +y."""
    solution, in_apertures = Solution(problem, design, both_ways=True), design.mesh.in_apertures
    from_front = problem.ports.drive(solution.admittance, solution.fills)[1][..., ::2]
    # A port's wave has unit power through the sheet, so its field is 1/√cos θ.
    drives = from_front * np.sqrt(np.cos(np.radians(problem.setup.incidence.theta_deg)))
    if in_apertures:
        drives = problem.ports.aperture_drive(drives)
    weights = [np.zeros((len(drives), 2, 2, *metal.shape), complex) for metal in design.metal]
    for bases in solution.bases:
        for basis, part in zip(bases, solution.parts(problem.k0), strict=True):
            for frequency in range(part.start, part.stop):
                driven = drives[frequency, basis.unknowns.drives]
                for total, each in zip(weights, _tested(basis, np.array([frequency])), strict=True):
                    total[frequency] += np.tensordot(driven, each, (0, 0))

    found = []
    for sheet, (x, y) in enumerate(design.mesh.rulings):
        currents = weights[sheet]
        widths = np.diff(y.all_lines)[:, None], np.diff(x.all_lines)
        for component in (0, 1):
            # Each function reaches over two cells, along its current or else across its field.
            axis = int(component == in_apertures)
            area = widths[1 - axis] * (widths[axis] + np.roll(widths[axis], 1)) / 2
            on_lines = currents[:, :, component] / (area**0.5 if design.mesh.is_even else area)
            currents[:, :, component] = (on_lines + np.roll(on_lines, -1, axis - 2)) / 2
        if in_apertures and not solution.bases:
            currents += drives.mT[..., 2 * sheet : 2 * sheet + 2, None, None]
        found.append(currents * design.metal[sheet])
    return found


def _tested(basis: Basis, frequency: Indices) -> Iterator[Values]:
    """For each sheet, each drive's current as (drive, component, row, column), tested with the
    function that stands there."""
    samples, unknowns = basis.kernel.samples.take(frequency), basis.unknowns
    solved = basis.projection.solve(samples).currents
    drives = range(2 * len(unknowns.sheets))[unknowns.drives]
    spectra = basis.spectra(solved[0].T)
    if unknowns.sheets[0].sector.x.in_apertures:
        # What the apertures' field leaves of the drive is the current, which is on all the rest.
        each = np.eye(len(drives), dtype=complex)[None]
        spectra = -basis.residuals(samples, solved, each)
        if np.isrealobj(spectra):
            spectra = spectra + 1j * basis.residuals(samples, solved, 1j * each)
        sectors = [each.sector for each in unknowns.sheets]
        unknowns = Unknowns([s.rooftops(np.ones((s.y.steps, s.x.steps), bool)) for s in sectors])
    vectors = unknowns.from_spectra(spectra)
    for rooftops, place in zip(unknowns.sheets, unknowns.places, strict=True):
        pairs = zip(vectors[:, None, place], drives, strict=True)
        yield np.concatenate([rooftops.unfold(vector, drive % 2) for vector, drive in pairs])
