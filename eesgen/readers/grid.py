"""The grid of pixels that was enlarged to a picture, found from where its edges lie.

Any grid fits a few edges if it is fine enough. So each fit comes with its chance: how often edges
at random places would fit as well.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from eesgen.batches.batch import MAX_CELL_SIZE, check_cell_size
from eesgen.cells.geometry import Bits, corner_contacts
from eesgen.cells.space import OCTANT_SIZES
from eesgen.errors import BadInput
from eesgen.readers.inputs import format_pixels

_USUAL_SIZES = (9, 19)
# With fewer blocks a side, a picture doesn't reveal the grid that it was drawn on.
_LEAST_BLOCKS = 5
# Below the first chance a fit is believed, and above the second it is ignored.
_SURE, _DOUBTFUL = 0.05, 0.5
_SPARSE = 100
# In the picture's pixels: how far rounding moves an edge, and the least pitch inside a margin.
_ROUNDING = 1.5
_LEAST_PITCH = 4
# A plot fills at least this share of its picture's shorter side.
_LEAST_PLOT = 0.5
# From these sides on, an oblong picture is likelier a plot's page or a bad crop than a cell.
_LEAST_PAGE, _LEAST_CROP = 200, 50

Edges = NDArray[np.intp]
Shape = tuple[int, int]


@dataclass(frozen=True)
class _Picture:
    """`edges` lie between its rows, and between its columns."""

    metal: Bits
    edges: tuple[Edges, Edges]

    @classmethod
    def of(cls, metal: Bits) -> "_Picture":
        down = np.flatnonzero((metal[1:] != metal[:-1]).any(axis=1)) + 1
        across = np.flatnonzero((metal[:, 1:] != metal[:, :-1]).any(axis=0)) + 1
        return cls(metal, (down, across))

    @property
    def side(self) -> int:
        return int(min(self.metal.shape))

    @property
    def is_native(self) -> bool:
        """With edges on most of its lines, it was enlarged by no factor that could be found."""
        longest = max(self.metal.shape)
        return bool(longest < 2 * max(map(len, self.edges)) and longest <= MAX_CELL_SIZE)

    @property
    def allowance(self) -> float:
        """A screenshot or a rounded size may be this many pixels short."""
        return 2 + self.side / 100

    def grids(self, most: int) -> NDArray[np.intp]:
        """(grid, 2): those of square pixels or of a square cell, with up to this many a side."""
        extents, sizes = np.array(self.metal.shape), np.arange(2, most + 1)[:, None]
        counts = np.rint(sizes * extents / self.side).astype(np.intp)
        spans = (abs(counts * self.side / sizes - extents) <= self.allowance).all(axis=1)
        grids = np.unique(np.vstack([counts[spans], sizes.repeat(2, axis=1)]), axis=0)
        has_room = grids > [len(edges) for edges in self.edges]
        return grids[(has_room & (grids <= MAX_CELL_SIZE)).all(axis=1)]

    def chances(self, grids: ArrayLike, slack: float) -> NDArray[np.float64]:
        """(grid,) of each grid that spans the picture; infinite where the edges miss it."""
        grids = np.reshape(grids, (-1, 2))
        fits, share = np.ones(len(grids), bool), np.zeros(len(grids))
        is_line = np.zeros((len(grids), grids.max(initial=0) + 1), bool)
        for edges, extent, counts in zip(
            self.edges, self.metal.shape, grids.T[..., None], strict=True
        ):
            if not len(edges):
                continue
            pitch = extent / counts
            lines = np.rint(edges / pitch).astype(np.intp)
            misses = edges - lines * pitch
            fits &= (abs(misses) <= np.clip(pitch / 4, 0.999, slack)).all(axis=1)
            fits &= (np.diff(lines, prepend=0, append=counts) > 0).all(axis=1)
            share = np.maximum(share, np.maximum(np.ptp(misses, axis=1), 1) / pitch[:, 0])
            # A mirrored edge is no new evidence.
            np.put_along_axis(is_line, np.minimum(lines, counts - lines), True, axis=1)
        used, sizes = is_line.sum(axis=1), grids.max(axis=1)
        # A cell of pixels has edges on many of its lines; a finely drawn cross or ring has few.
        doubt = np.where((used < 3) | (used < sizes / 5), _SPARSE, 1)
        return np.where(fits, sizes * np.minimum(share, 1) ** used * doubt, np.inf)

    def fits(self, shape: Shape, slack: float) -> bool:
        return bool(np.isfinite(self.chances(shape, slack)[0]))

    def pitch(self, shape: Shape) -> float:
        return float(min(np.divide(self.metal.shape, shape)))

    def sampled(self, shape: Shape) -> Bits:
        axes = zip(shape, self.metal.shape, strict=True)
        middles = (((np.arange(n) + 0.5) * extent / n).astype(np.intp) for n, extent in axes)
        return np.asarray(self.metal[np.ix_(*middles)])


def rim(picture: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def has_plain_border(metal: Bits) -> bool:
    return not np.ptp(rim(metal))


def margin_refusal(without: tuple[int, ...]) -> BadInput:
    return BadInput(
        "It seems to have a margin around the cell. Crop that, or give the cell's grid with "
        f"--pixels ({format_pixels(without)} if there is no margin)."
    )


def cell_in(metal: Bits, shape: Shape | None) -> Bits:
    """The cell that fills the picture; given its `shape`, also one that has a margin."""
    picture = _Picture.of(metal)
    if shape is None:
        return metal if picture.is_native else picture.sampled(_grid_of(picture))
    if (cell := _shrunk_exactly(metal, shape)) is not None:
        return cell
    pitch = picture.pitch(shape)
    if pitch >= 2 and picture.fits(shape, _ROUNDING) and not _shows_margin(picture, pitch):
        return picture.sampled(shape)
    return _without_margin(picture, shape)


def cell_in_frame(metal: Bits, shape: Shape | None, hidden: int) -> Bits | None:
    """The cell in a plot's area, whose frame hides this many pixels on each side."""
    picture, slack = _Picture.of(metal), _ROUNDING + hidden / 2
    if not any(map(len, picture.edges)):
        return None
    if shape is not None:
        fits = picture.pitch(shape) >= hidden + 2 and picture.fits(shape, slack)
        return picture.sampled(shape) if fits else None
    best, chance = _likeliest(picture, picture.side // (hidden + 2), slack)
    # A frame leaves no doubt that the cell is enlarged.
    return picture.sampled(_finer_if_coarse(picture, best)) if chance <= _DOUBTFUL else None


def _shrunk_exactly(metal: Bits, shape: Shape) -> Bits | None:
    axes = list(zip(shape, metal.shape, strict=True))
    if any(count > extent for count, extent in axes):
        return None
    for sources in zip(*(_enlargements(*axis) for axis in axes), strict=True):
        firsts = (np.unique(source, return_index=True)[1] for source in sources)
        cell: Bits = metal[np.ix_(*firsts)]
        if np.array_equal(cell[np.ix_(*sources)], metal):
            return cell
    return None


def _enlargements(count: int, extent: int) -> list[NDArray[Any]]:
    """The old pixel behind each new one: by its middle, by its start, and as Pillow rounds."""
    ramp = Image.fromarray(np.arange(count, dtype=np.int32)[None])
    pillow = np.asarray(ramp.resize((extent, 1), Image.Resampling.NEAREST))[0]
    starts = np.arange(extent) * count
    return [(starts + count // 2) // extent, starts // extent, pillow]


def _grid_of(picture: _Picture) -> Shape:
    height, width = picture.metal.shape
    step = int(np.gcd.reduce(np.concatenate([[height, width], *picture.edges])))
    blocks = height // step, width // step
    uneven, chance = _uneven_grid(picture, min(blocks))
    shape = uneven if chance < _SURE else blocks
    if _shows_margin(picture, picture.pitch(shape)):
        raise margin_refusal(shape)
    if shape == (height, width):
        if chance < _DOUBTFUL:
            raise BadInput(
                f"This may be a cell of {format_pixels(blocks)} pixels, or an enlarged one of "
                f"{format_pixels(uneven)}. Say which with --pixels."
            )
        is_page = picture.side >= _LEAST_PAGE and has_plain_border(picture.metal)
        is_miscropped = picture.side >= _LEAST_CROP and abs(width - height) <= picture.allowance
        if width != height and (is_page or is_miscropped):
            raise BadInput(
                f"It is {width}×{height}, and no coarser grid spans it. Crop it to one cell, or "
                f"give its grid with --pixels ({width}x{height} if it is the cell as it stands)."
            )
    check_cell_size(shape)
    return _finer_if_coarse(picture, shape)


def _likeliest(picture: _Picture, most: int, slack: float) -> tuple[Shape, float]:
    grids = picture.grids(min(most, MAX_CELL_SIZE))
    if not len(grids):
        return (0, 0), np.inf
    chances = picture.chances(grids, slack)
    rows, columns = grids[chances.argmin()].tolist()
    return (rows, columns), float(chances.min())


def _uneven_grid(picture: _Picture, blocks: int) -> tuple[Shape, float]:
    """For an enlargement by no whole factor, such as 9 to 100: the grid and its chance."""
    best, chance = _likeliest(picture, blocks // 2, _ROUNDING)
    if chance >= _SURE and len(set(picture.metal.shape)) == 1:
        for usual in _USUAL_SIZES:
            if blocks > 4 * usual and picture.fits((usual, usual), 0.501):
                # A few edges fit by chance too, but only pixels meet at their corners.
                has_contacts = corner_contacts(picture.metal[None]).any()
                return (usual, usual), 0.0 if has_contacts else _SURE
    return best, chance


def _finer_if_coarse(picture: _Picture, shape: Shape) -> Shape:
    side, blocks = picture.side, max(shape)
    is_square = len({*picture.metal.shape}) == len({*shape}) == 1
    if blocks >= _LEAST_BLOCKS:
        return shape
    if is_square and side in OCTANT_SIZES and side % blocks == 0:
        return side, side
    if shape != picture.metal.shape and corner_contacts(picture.sampled(shape)[None]).any():
        raise BadInput(
            f"Its {shape[1]}×{shape[0]} blocks don't show how many pixels the cell has, and that "
            "sets the size of the cuts at its corners. Add --pixels."
        )
    if not is_square:
        return shape
    sizes = [size for size in (*_USUAL_SIZES, *range(64, 0, -1)) if size % blocks == 0]
    size = next((size for size in sizes if side % size == 0), sizes[0] if blocks == 3 else blocks)
    return size, size


def _shows_margin(picture: _Picture, pitch: float) -> bool:
    """Whether the edges lie on a grid that is coarser than this one, and starts off the border."""
    if picture.side < _LEAST_PITCH * _LEAST_BLOCKS or not has_plain_border(picture.metal):
        return False
    inner_pitch, lines = _inner_grid(picture)
    if inner_pitch < 1.4 * pitch:
        return False
    # Two lines fix the grid, and the two outer ones of a ring mirror each other.
    evidence = lines - 2 if lines > 4 else min(lines - 2, 1)
    return bool((max(pitch, _ROUNDING) / inner_pitch) ** evidence < _SURE)


def _inner_grid(picture: _Picture) -> tuple[float, int]:
    """The pitch of the coarsest grid through all edges, wherever it starts, and their number."""
    offsets = [edges - edges[0] for edges in picture.edges if len(edges) > 1]
    if not offsets:
        return 0.0, 0
    span = max(int(edges[-1]) for edges in offsets)
    narrowest = min(int(np.diff(edges).min()) for edges in offsets)
    fewest = max(span // (narrowest + 1), 1)
    for count in range(fewest, min(span // _LEAST_PITCH, 4 * fewest + 4) + 1):
        pitch = span / count
        lines = [np.rint(edges / pitch) for edges in offsets]
        misses = (edges - at * pitch for edges, at in zip(offsets, lines, strict=True))
        if all(np.ptp(miss) <= min(_ROUNDING + 0.25, pitch / 4) for miss in misses):
            return pitch, len(np.unique(np.concatenate(lines)))
    return 0.0, 0


def _without_margin(picture: _Picture, shape: Shape) -> Bits:
    """The cell's border has the margin's colour, so the cell is taken from the middle.

    Any other place would be the same endless surface, shifted.
    """
    coarsest, _ = _inner_grid(picture) if has_plain_border(picture.metal) else (0.0, 0)
    largest = picture.pitch(shape)
    pitches = [
        pitch
        for pitch in coarsest / np.arange(1, max(shape) + 1)
        if _LEAST_PLOT * largest < pitch <= largest + _ROUNDING / max(shape)
        and all(round(np.ptp(e) / pitch) <= n for e, n in zip(picture.edges, shape, strict=True))
    ]
    if len(pitches) != 1 or pitches[0] < _LEAST_PITCH:
        raise BadInput(
            f"Its edges don't fit one grid of {format_pixels(shape)} pixels. Check --pixels, or "
            "crop the picture to exactly one cell."
        )
    pitch, middles = pitches[0], []
    for edges, extent, count in zip(picture.edges, picture.metal.shape, shape, strict=True):
        spare = count - round((edges[-1] - edges[0]) / pitch)
        before = np.clip(round((edges[0] - (extent - count * pitch) / 2) / pitch), 0, spare)
        # A plot lies a little off the middle of its page.
        before = spare // 2 if abs(2 * before - spare) == 2 else before
        places = edges[0] + (np.arange(count) - before + 0.5) * pitch
        middles.append(np.clip(places, 0, extent - 1).astype(np.intp))
    return np.asarray(picture.metal[np.ix_(*middles)])
