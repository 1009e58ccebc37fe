"""Scripts for other solvers. Each is copied with its data filled in, and never imported."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from eesgen.artwork.panel import NM_PER_MM, Panel, Tracing
from eesgen.cells.names import file_stem
from eesgen.cells.raster import Raster
from eesgen.errors import BadInput
from eesgen.exports.text import metals_in_words
from eesgen.exports.touchstone import angle_endings, stated_periods
from eesgen.record import to_json
from eesgen.records.setup import Setup
from eesgen.records.stack import NORMAL, Film, Layer, Sheet, Stack
from eesgen.solver.metal import find_host

# A film with less resistance per square than this is as good as perfect on MEEP's grid.
_LEAST_FILM_OHM = 1
# MEEP samples a curve again on its own grid, which is several times coarser than this.
_CURVE_STEPS = 512


def write_script(folder: Path, solver: str, panels: Sequence[Panel]) -> str:
    """Write `run_meep.py` or `run_hfss.py`, and return the name of the folder that it will fill.

    The panels' setups differ only in their periods and in the sizes of their stacks.
    """
    setup = panels[0].setup
    job = _meep_job(setup) if solver == "meep" else _hfss_job(setup)
    numbers = {stack: n for n, stack in enumerate(dict.fromkeys(p.setup.stack for p in panels))}
    solved = (stack.with_sheets(_meep_sheet) if solver == "meep" else stack for stack in numbers)
    job |= {
        "sweeps_ghz": _sweeps_ghz(setup),
        "stacks": [_stack(one, setup.corners) for one in solved],
    }
    designs = {
        file_stem(panel.name): _design(panel, solver) | {"stack": numbers[panel.setup.stack]}
        for panel in panels
    }
    # A script skips the designs that have a result, so other settings need another folder.
    settings = {name: (one["lattice_mm"], one["stack"]) for name, one in designs.items()}
    distinct = sorted(set(settings.values()))
    digested = json.dumps([job, distinct if len(distinct) == 1 else sorted(settings.items())])
    job["results"] = f"{solver}-results-{hashlib.sha256(digested.encode()).hexdigest()[:6]}"
    template = (resources.files(__name__) / f"run_{solver}.py").read_text(encoding="utf-8")
    filled = f"JOB = {_literal(job)}\n\nDESIGNS = {_literal(designs)}\n"
    script = template.replace("JOB, DESIGNS = {}, {}\n", filled, 1)
    (folder / f"run_{solver}.py").write_text(script, encoding="utf-8")
    return str(job["results"])


def meep_caveat(stack: Stack) -> str:
    """What the MEEP script leaves out of these sheets; empty if nothing."""
    changed = [sheet for sheet in stack.sheets if _meep_sheet(sheet) != sheet]
    if not changed:
        return ""
    solved = (
        f"a sheet of {sheet}" if sheet.resistance_ohm else "a perfect sheet"
        for sheet in dict.fromkeys(map(_meep_sheet, changed))
    )
    return (
        "MEEP's grid is too coarse for thickness, skin effect and etch: in place of "
        f"{metals_in_words(changed)} it solves {' and '.join(solved)} of no thickness, as drawn. "
        "The HFSS script models them."
    )


def _meep_sheet(sheet: Sheet) -> Sheet:
    metal = sheet.metal
    film_ohm = 1 / (metal.conductivity_s_m * metal.thickness_m) if metal.conductivity_s_m else 0.0
    return Sheet(resistance_ohm=film_ohm if film_ohm >= _LEAST_FILM_OHM else sheet.resistance_ohm)


def _meep_job(setup: Setup) -> dict[str, Any]:
    if setup.incidences != (NORMAL,):
        raise BadInput(
            f"The MEEP script is for normal incidence, not {setup.in_words()['incidences']}: one "
            "pulse can't keep an angle over a band. Add --theta 0 --phi 0, or use --format hfss."
        )
    return {"caveat": meep_caveat(setup.stack)}


def _hfss_job(setup: Setup) -> dict[str, Any]:
    return {"angles": dict(zip(angle_endings(setup), to_json(setup.incidences), strict=True))}


def _sweeps_ghz(setup: Setup) -> list[tuple[float, float, int]]:
    """(first, last, points) of each band, rising; an uneven band comes point by point."""
    sweeps = []
    for band_hz in setup.bands_hz:
        ghz = (band_hz / 1e9).tolist()
        is_even = np.allclose(ghz, np.linspace(ghz[0], ghz[-1], len(ghz)), rtol=1e-9, atol=0)
        sweeps += [(ghz[0], ghz[-1], len(ghz))] if is_even else [(one, one, 1) for one in ghz]
    return sweeps


def _stack(stack: Stack, corners: str) -> dict[str, Any]:
    """From the front to the back. The first sheet is at z = 0, and is lit from +z.

    `stated` goes into each result's header, so that `attach` knows what was solved.
    """
    depths_mm = 1e3 * np.cumsum([0, *(getattr(item, "thickness_m", 0) for item in stack.items)])
    faces_mm = (
        np.round(depths_mm[stack.items.index(stack.sheets[0])] - depths_mm, 9) + 0.0
    ).tolist()
    parts: dict[str, Any] = {"layers": [], "sheets": [], "films": []}
    for item, top, bottom in zip(stack.items, faces_mm, faces_mm[1:], strict=False):
        if isinstance(item, Layer):
            medium = {"permittivity": item.permittivity, "loss_tangent": item.loss_tangent}
            parts["layers"].append(
                {"name": item.material, **to_json(medium), "z_mm": (bottom, top)}
            )
            continue
        conductor = {"z_mm": top, "resistance_ohm": float(item.resistance_ohm)}
        if isinstance(item, Film):
            parts["films"].append(conductor)
            continue
        towards = 1 if find_host(stack, len(parts["sheets"])).in_front else -1
        metal = {
            "conductivity_s_m": item.metal.conductivity_s_m,
            "rise_mm": round(1e3 * item.metal.thickness_m, 9) * towards,
        }
        parts["sheets"].append(conductor | to_json(metal))
    return parts | {
        "ground": stack.ground,
        "stated": {"stack": stack.to_dict(), "corners": corners},
    }


def _design(panel: Panel, solver: str) -> dict[str, Any]:
    return {
        "verdict": panel.verdict,
        "stated": stated_periods(panel.setup),
        "lattice_mm": tuple((panel.pitch_nm / NM_PER_MM).tolist()),
        "sheets": list(map(_grid if solver == "meep" else _polygons, panel.tracings)),
    }


def _grid(sheet: Tracing) -> dict[str, Any]:
    raster = sheet.raster
    if raster.contour:
        even = np.linspace(0, 1, _CURVE_STEPS + 1)
        raster = Raster(raster.bitmap((_CURVE_STEPS, _CURVE_STEPS)), even, even)
    rows = [row.tobytes().hex() for row in np.packbits(raster.metal, axis=1)]
    lines = None if raster.is_even else [along.round(9).tolist() for along in raster.lines]
    return {"columns": raster.metal.shape[1], "rows": rows, "lines": lines}


def _polygons(sheet: Tracing) -> list[Any]:
    shapes = shapely.transform(sheet.etched(), lambda xy: np.rint(xy) / NM_PER_MM)
    return [
        [shapely.get_coordinates(ring)[:-1].tolist() for ring in shapely.get_rings(shape)]
        for shape in shapes
    ]


def _literal(values: Mapping[str, Any]) -> str:
    """Through `ascii`, a user's text can only ever be a string."""
    return "{\n" + "".join(f"    {key!a}: {value!a},\n" for key, value in values.items()) + "}"
