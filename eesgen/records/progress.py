"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[int, int, str], object]
"""Called as `progress(done, total, status)`; the status is a short text, often empty."""


def silent(done: int, total: int, status: str) -> None:
    """The callback for callers who want no progress."""
