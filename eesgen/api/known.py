"""The designs that a user already has: `--known` and `$EESGEN_KNOWN`."""

import os
from collections.abc import Iterable
from pathlib import Path

from eesgen.api.inputs import Designs, as_list, load_each
from eesgen.cells import octant
from eesgen.errors import BadInput
from eesgen.sampling.code_set import CodeSet

_PIXELS_AT_ONCE = 1 << 24


def known_codes(known: Designs | Iterable[Designs], size: int) -> CodeSet:
    """The codes of all known cells of this size; cells without one can't be drawn anyway."""
    standing = [path for path in os.environ.get("EESGEN_KNOWN", "").split(os.pathsep) if path]
    for path in standing:
        if not Path(path).exists():
            raise BadInput(f"$EESGEN_KNOWN names {path}, which doesn't exist. Mend or unset it.")
    codes = CodeSet()
    for batch in load_each([*as_list(known), *standing]):
        if batch.size != size:
            continue
        if "codes" in batch.columns:
            codes.add(batch.codes)
            continue
        for piece in batch.only().chunks(_PIXELS_AT_ONCE // size**2):
            encoded, symmetric = octant.encode(piece.patterns)
            codes.add(encoded[symmetric])
    return codes
