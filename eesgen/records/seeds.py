"""Seeds: given by the user, or drawn so that they can be printed and stored."""

import os

from eesgen.errors import check_range

MAX_SEED = 2**63 - 1


def resolve_seed(seed: int | None) -> int:
    if seed is None:
        # Four bytes are short enough to type, and exact in a MATLAB double.
        return int.from_bytes(os.urandom(4), "little")
    check_range("--seed", seed, 0, MAX_SEED)
    return int(seed)
