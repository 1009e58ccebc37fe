"""The designs that a user already has: `--known` and `$EESGEN_KNOWN`."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Batch
from eesgen.cells.geometry import Bits
from eesgen.cells.names import design_name, design_names, even_pixels
from eesgen.cells.raster import Design
from eesgen.cells.sameness import canonical, centred, fingerprint
from eesgen.cells.space import CellSpace, Codes
from eesgen.errors import BadInput, counted, first_few
from eesgen.memory import require_memory
from eesgen.options import option, stored_paths
from eesgen.readers.inputs import Designs, Reading, several_sources
from eesgen.sampling.code_set import CodeSet

_NAMED = 3


class KnownOptions(Reading):
    known: tuple[Designs, ...] = option(
        several_sources,
        "Skip the designs in this file or folder, as for $EESGEN_KNOWN.",
        default=(),
        metavar="FILE",
        repeatable=True,
        store=stored_paths,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in Reading.declared():
            if getattr(self, name) and not self.known:
                raise BadInput(
                    f"--{name.replace('_', '-')} says how to read the files of --known, and there "
                    "are none. Leave it out."
                )


@dataclass
class Known:
    """`files` are those that were read, and `remarks` what the summary should say of them.

    `codes` are the `canonical` ones of the known cells of the `space`. `hashes` are names that
    came without their pixels, and so stand only for the very same pattern.
    """

    space: CellSpace
    codes: CodeSet = field(default_factory=CodeSet)
    hashes: set[str] = field(default_factory=set)
    files: list[Path] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    _batches: list[Batch] = field(default_factory=list)
    _fingerprints: dict[tuple[int, ...], set[bytes]] = field(default_factory=dict)

    def holds(self, codes: Codes) -> NDArray[np.bool_]:
        """The quick test, for cells of the space."""
        if not self.codes:
            return self._is_named(codes)
        return self.codes.holds(canonical(codes, self.space)) | self._is_named(codes)

    def _is_named(self, codes: Codes) -> NDArray[np.bool_]:
        """Whether each is among the `hashes`."""
        if self.space.is_octant or not self.hashes:
            return np.zeros(len(codes), np.bool_)
        names = design_names(self.space.decode(codes))
        return np.array([name in self.hashes for name in names], np.bool_)

    def __contains__(self, patterns: Design) -> bool:
        """For any sheets on any grids, before the corner rule, at whatever period and layers."""
        if self.hashes and design_name(patterns) in self.hashes:
            return True
        kinds: list[tuple[int, ...]] = [(len(patterns),)]
        if (pixels := even_pixels(patterns)) is not None:
            if (code := self._code_of(pixels)) is None:
                kinds.append(pixels.shape)
            elif self.holds(code)[0]:
                return True
        pools = list(filter(None, map(self._fingerprints_of, kinds)))
        return bool(pools) and any(fingerprint(patterns) in pool for pool in pools)

    def sha256(self) -> str:
        """Of all that is known, to tell whether a run has changed."""
        digest = hashlib.sha256(" ".join([self.codes.sha256(), *sorted(self.hashes)]).encode())
        for chunk in (chunk for batch in self._batches for chunk in batch.chunks()):
            for column in chunk.cells.columns_within():
                digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    def add(self, batch: Batch, sheets: int | None) -> int:
        """How many of its designs may be met: those of the space, or any of so many `sheets`."""
        coded = self._add_codes(batch)
        if batch.sheets != sheets:
            return coded
        self._batches.append(Batch(replace(batch.only_cells().cells, outlines=None)))
        return len(batch)

    def _add_codes(self, batch: Batch) -> int:
        space = self.space
        if _kind(batch) != (space.sheets, *space.shape):
            return 0
        # The codes are read, merged and sorted.
        size = 3 * space.of_numbers([]).itemsize * len(batch)
        require_memory(size, f"knowing {batch.path or 'a batch'}", "Name fewer designs.")
        if space.is_octant and batch.cells.codes is not None:
            self.codes.add(batch.codes)
            return len(batch)
        count = 0
        for chunk in batch.only_cells().chunks():
            codes, belongs = self._encoded(chunk.patterns)
            self.codes.add(canonical(codes[belongs], space))
            count += int(belongs.sum())
        return count

    def _code_of(self, sheets: Bits) -> Codes | None:
        if sheets.shape != (self.space.sheets, *self.space.shape):
            return None
        codes, belongs = self._encoded(sheets[None])
        return codes if belongs[0] else None

    def _encoded(self, patterns: Bits) -> tuple[Codes, NDArray[np.bool_]]:
        """As `CellSpace.encode`, also for cells that have the symmetry about another point."""
        codes, belongs = self.space.encode(patterns)
        if len(others := np.flatnonzero(~belongs)):
            codes[others], belongs[others] = self.space.encode(centred(patterns[others]))
        return codes, belongs

    def _fingerprints_of(self, kind: tuple[int, ...]) -> set[bytes]:
        """Worked out when first needed, since a folder may hold millions of another kind."""
        if kind not in self._fingerprints:
            chunks = (chunk for b in self._batches if _kind(b) == kind for chunk in b.chunks())
            self._fingerprints[kind] = {fingerprint(p) for c in chunks for p in c.sheet_patterns}
        return self._fingerprints[kind]


def _kind(batch: Batch) -> tuple[int, ...]:
    """The number of sheets and, if all have one even grid, its rows and columns."""
    return (batch.sheets, *(() if batch.cells.grids else batch.cells.patterns.shape[-2:]))


def read_known(given: KnownOptions, space: CellSpace, sheets: int | None = None) -> Known:
    """The known cells of this space. With `sheets`, also all designs of so many, on any grids."""
    standing = [path for path in os.environ.get("EESGEN_KNOWN", "").split(os.pathsep) if path]
    for path in standing:
        if not Path(path).exists():
            raise BadInput(f"$EESGEN_KNOWN names {path}, which doesn't exist. Mend or unset it.")
    known = Known(space)
    if not given.known and not standing:
        return known
    from eesgen.readers.mentions import Mentions

    mentions = Mentions()

    def add(source: Designs, reading: Reading) -> tuple[int, int]:
        """How many of its designs may be met, and how many it has."""
        counts = [(known.add(batch, sheets), len(batch)) for batch in mentions.of(source, reading)]
        usable, total = map(sum, zip((0, 0), *counts, strict=True))
        hashes = {name for name in mentions.hashes if sheets or _may_name(name, space)}
        known.hashes |= hashes
        # Beside patterns or codes, they name the same designs again.
        alone = (
            (len(hashes), len(mentions.hashes)) if not usable and (hashes or not total) else None
        )
        mentions.hashes.clear()
        return alone or (usable, total)

    usable = others = 0
    for source in given.known:
        useful, total = add(source, given)
        if not total:
            what = source if isinstance(source, str | os.PathLike) else "batch"
            raise BadInput(
                f"--known {what} names no design, so nothing would be skipped. Give a batch, "
                "patterns, a list of codes or an export's folder."
            )
        usable, others = usable + useful, others + total - useful
    cells = _in_words(space, sheets)
    if given.known and not usable:
        raise BadInput(
            f"None of the {others:,} designs of --known is a {cells}, so nothing would be "
            f"skipped. Check {'--layer' if sheets else '--size and --symmetry'}, or leave --known "
            "out."
        )
    for path in standing:
        useful, total = add(path, Reading())
        others += total - useful
    known.files.extend(mentions.files)
    if others:
        known.remarks.append(f"Left out {others:,} known design(s) that are no {cells}.")
    if skipped := [path.name for path in mentions.skipped]:
        listed = first_few(skipped, _NAMED)
        known.remarks.append(f"Skipped {len(skipped):,} file(s) that name no design: {listed}.")
    return known


def _may_name(name: str, space: CellSpace) -> bool:
    return not space.is_octant and name.startswith(f"{space.size}:")


def _in_words(space: CellSpace, sheets: int | None) -> str:
    if sheets:
        return f"design of {counted(sheets, 'sheet')}"
    cell = f"{space.grid} cell"
    in_words = {"square": f"symmetric {cell}", "mirrors": f"{cell} with two mirror planes"}
    return in_words.get(space.symmetry, cell)
