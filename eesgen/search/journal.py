"""A search's solves, in order, and kept so that a resumed search finds them done."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from eesgen.files import atomic_file
from eesgen.simulation.workers import Runner, run_keyed

# A search shorter than this leaves nothing to resume.
SAVE_SECONDS = 20.0

InOrder = Callable[[Sequence[partial[Any]]], list[Any]]
"""The tasks' results in their order, whichever worker finishes first."""


class Journal:
    """Results are JSON values, filed under the `repr` of their task's arguments.

    A resumed search starts from the beginning, and so takes the path of an uninterrupted one.
    """

    def __init__(self, run: Runner, folder: Path | None) -> None:
        self._run, self._folder = run, folder
        self._results: dict[str, Any] = {}
        self._unsaved: dict[str, Any] = {}
        self._last_saved = time.monotonic()
        for file in folder.glob("solves-*.json") if folder else ():
            # What a damaged file held is solved again.
            with suppress(ValueError, TypeError):
                self._results.update(json.loads(file.read_bytes()))

    def in_order(self, tasks: Sequence[partial[Any]]) -> list[Any]:
        keys = [hashlib.sha256(repr(task.args).encode()).hexdigest()[:32] for task in tasks]
        new = {key: task for key, task in zip(keys, tasks, strict=True) if key not in self._results}
        for key, result in run_keyed(self._run, new.items()):
            self._results[key] = self._unsaved[key] = result
            if self._folder and time.monotonic() - self._last_saved >= SAVE_SECONDS:
                with atomic_file(self._folder / f"solves-{key}.json", force=True) as scratch:
                    scratch.write_text(json.dumps(self._unsaved), encoding="ascii")
                self._unsaved, self._last_saved = {}, time.monotonic()
        return [self._results[key] for key in keys]
