"""Results in the order of their tasks, whichever worker finishes first."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from eesgen.simulation.workers import Runner

Result = TypeVar("Result")


def in_order(run: Runner, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    results = dict(run(partial(_numbered, number, task) for number, task in enumerate(tasks)))
    return [results[number] for number in range(len(tasks))]


def _numbered(number: int, task: Callable[[], Result]) -> tuple[int, Result]:
    return number, task()
