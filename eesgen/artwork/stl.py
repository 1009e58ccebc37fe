"""Binary STL in millimetres: one sheet as closed solids that stand on z = 0."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from eesgen.artwork import polygons
from eesgen.artwork.layout import USUAL_THICKNESS_M
from eesgen.artwork.mosaic import Mosaic
from eesgen.artwork.panel import NM_PER_MM, Panel, Tracing
from eesgen.artwork.polygons import Points
from eesgen.errors import BadInput
from eesgen.memory import require_memory

MAX_TRIANGLES = 60_000_000

_BYTES_A_CORNER = 1500
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])

Facets = NDArray[np.void]


def write_stl(path: Path, panel: Panel) -> None:
    (sheet,) = panel.sheets
    thickness_m = panel.layout.thickness_m or sheet.sheet.metal.thickness_m or USUAL_THICKNESS_M
    if isinstance(sheet, Mosaic):
        parts: Iterable[Facets] = [_mosaic_facets(sheet, thickness_m)]
    else:
        parts = _rows_of_facets(sheet, panel.copies, thickness_m)
    count = 0
    with path.open("wb") as file:
        file.seek(84)
        for facets in parts:
            count += len(facets)
            file.write(facets.data)
        file.seek(0)
        title = f"eesgen {panel.name}, mm. {panel.verdict}".encode()[:80].ljust(80)
        file.write(title + count.to_bytes(4, "little"))


def _mosaic_facets(mosaic: Mosaic, thickness_m: float) -> Facets:
    """Its tiles share their vertices on the seams, so no wall stands between them."""
    tiles = mosaic.tiles()
    require_memory(_BYTES_A_CORNER * len(tiles.points), "this STL", "Split the map, or export DXF.")
    mesh = shapely.orient_polygons(shapely.constrained_delaunay_triangles(tiles.polygons()))
    triangles = shapely.get_coordinates(mesh).astype(np.int64).reshape(-1, 4, 2)[:, :3]
    facets = _solid(triangles, *_rim(triangles))
    stored = _raised_to(facets, thickness_m)
    stored["corners"][..., :2] = facets[..., :2] / NM_PER_MM
    return stored


def _raised_to(facets: Points, thickness_m: float) -> Facets:
    """With their normals and heights, and x and y yet to be filled in."""
    stored = np.zeros(len(facets), _FACET)
    normals = np.cross(*(facets[:, 1:] - facets[:, :1]).astype(float).swapaxes(0, 1))
    stored["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    stored["corners"][..., 2] = facets[..., 2] * thickness_m * 1e3
    return stored


def _rows_of_facets(
    sheet: Tracing, copies: tuple[int, int], thickness_m: float
) -> Iterator[Facets]:
    """STL has no arrays, so a cell's facets are repeated, less the walls inside the metal."""
    columns, rows = copies
    facets, only_towards = _cell_facets(sheet)
    if (count := len(facets) * columns * rows) > MAX_TRIANGLES:
        raise BadInput(
            f"The STL would have {count:,} triangles, and the limit is "
            f"{MAX_TRIANGLES:,}. --tile fewer, or export DXF."
        )
    template = _raised_to(facets, thickness_m)
    across, up = sheet.pitch_nm

    def is_kept(axis: int, index: int, count: int) -> np.typing.NDArray[np.bool_]:
        towards = only_towards[:, axis]
        return np.asarray((towards == 0) | (index == np.where(towards < 0, 0, count - 1)))

    first_row = np.tile(template, (columns, 1))
    # Added in whole nanometres, so that both sides of a seam get the very same number.
    x_nm = facets[..., 0] + across * np.arange(columns)[:, None, None]
    first_row["corners"][..., 0] = x_nm / NM_PER_MM
    in_row = np.array([is_kept(0, column, columns) for column in range(columns)])
    for row in range(rows):
        first_row["corners"][..., 1] = (facets[..., 1] + row * up) / NM_PER_MM
        # As raw bytes, which numpy copies many times as fast as records.
        yield first_row.view(f"V{_FACET.itemsize}")[in_row & is_kept(1, row, rows)]


def _cell_facets(sheet: Tracing) -> tuple[Points, Points]:
    """(facet, corner, xyz) with z 0 or 1; and (facet, xy), the panel's side that a wall needs.

    That side is ±1 for a wall on a seam with metal beyond it, and 0 for every other facet.
    """
    metal, pitch = sheet.in_nanometres(), sheet.pitch_nm
    triangles = polygons.triangles(metal, pitch)
    starts, ends = _rim(triangles)
    is_on_seam = (starts == ends) & (starts % pitch == 0)
    only_towards = np.sign(ends - starts)[:, ::-1] * (1, -1) * is_on_seam
    walls = np.flatnonzero(is_on_seam.any(axis=1))
    beyond = ((starts + ends)[walls] / 2 + only_towards[walls] / 100) % pitch
    only_towards[walls] *= shapely.contains_xy(shapely.multipolygons(metal), beyond)[:, None]
    always = np.zeros((2 * len(triangles), 2), np.int64)
    return _solid(triangles, starts, ends), np.concatenate([always, only_towards, only_towards])


def _rim(triangles: Points) -> tuple[Points, Points]:
    """The starts and ends of the edges that only one triangle has."""
    starts, ends = triangles.reshape(-1, 2), np.roll(triangles, -1, axis=1).reshape(-1, 2)
    start_ids = np.unique(starts @ (1, 1j), return_inverse=True)[1]
    end_ids = np.roll(start_ids.reshape(-1, 3), -1, axis=1).ravel()
    is_rim = ~np.isin(start_ids << 32 | end_ids, end_ids << 32 | start_ids)
    return starts[is_rim], ends[is_rim]


def _solid(triangles: Points, starts: Points, ends: Points) -> Points:
    """(facet, corner, xyz) with z 0 or 1: the top, the bottom, and two for each wall."""

    def raised(points: Points, heights: tuple[int, int, int]) -> Points:
        return np.dstack([points, np.broadcast_to(heights, points.shape[:2])])

    facets = [
        raised(triangles, (1, 1, 1)),
        raised(triangles[:, ::-1], (0, 0, 0)),
        raised(np.stack([starts, ends, ends], axis=1), (0, 0, 1)),
        raised(np.stack([starts, ends, starts], axis=1), (0, 1, 1)),
    ]
    return np.concatenate(facets)
