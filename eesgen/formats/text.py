"""Tables as people save them."""

import os
from pathlib import Path

from eesgen.errors import BadInput


def check_file(path: Path, max_bytes: int) -> None:
    """Refuse a file that is missing, unreadable or past its limit."""
    if not path.is_file():
        raise BadInput(f"There is no file {path}.")
    if not os.access(path, os.R_OK):
        raise BadInput(f"Can't read {path}: permission denied.")
    if path.stat().st_size > max_bytes:
        raise BadInput(f"{path} is past the limit of {max_bytes // 10**6:,} MB. Split it.")
