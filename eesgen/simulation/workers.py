"""Where tasks run: this machine's cores, or a Dask cluster."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import islice
from threading import Thread
from typing import Any, TypeVar

import joblib
import psutil

from eesgen.errors import BadInput, Unmet
from eesgen.memory import free_bytes
from eesgen.options import MAX_WORKERS, Workers

CONNECT_TIMEOUT_S = 10
_IDLE_WORKER_BYTES = 10**8

Key = TypeVar("Key")
Call = Callable[[], Any]
Runner = Callable[[Iterable[Call]], Iterator[Any]]
"""Yields the tasks' results as they finish, in any order, taking only a few tasks ahead."""


def open_workers(
    where: Workers, bytes_each: int = 1, most: int = MAX_WORKERS
) -> AbstractContextManager[Runner]:
    """A runner on so many processes (all cores by default), or on the cluster.

    Fewer processes start if the free memory won't hold `bytes_each` for all of them, or if there
    is work for at `most` so many. One process means this one.
    """
    if where.scheduler is not None:
        return _cluster(where.scheduler)
    fitting = free_bytes() // (bytes_each + _IDLE_WORKER_BYTES)
    return _processes(max(1, min(where.workers or joblib.cpu_count(), fitting, most)))


def run_keyed(run: Runner, tasks: Iterable[tuple[Key, Call]]) -> Iterator[tuple[Key, Any]]:
    """Each result with its task's key, since they finish in any order."""
    return run(partial(_with_key, key, task) for key, task in tasks)


def _with_key(key: Key, task: Call) -> tuple[Key, Any]:
    return key, task()


@contextmanager
def _processes(count: int) -> Iterator[Runner]:
    # joblib replaces a worker that has grown by 300 MB, as kept kernels do, and loses no task.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    # After Ctrl-C or a failed write, results are left unused on purpose.
    warnings.filterwarnings("ignore", r"\d+ tasks (have been|which were)", UserWarning)

    def run(tasks: Iterable[Call]) -> Iterator[Any]:
        parallel = joblib.Parallel(
            count,
            return_as="generator_unordered",
            batch_size=1,
            initializer=_exit_with,
            initargs=(os.getpid(),),
        )
        yield from parallel(joblib.delayed(task)() for task in tasks)

    try:
        yield run
    except BrokenExecutor as error:
        raise Unmet("A worker was killed, perhaps for memory. Try fewer --workers.") from error


def _exit_with(owner: int) -> None:
    """joblib's workers would outlive a killed run, and hold on to its memory and its pipes."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            # A killed run stays a zombie while whoever started it waits for those pipes.
            process = psutil.Process(owner)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Runner]:
    """Dask's own queue, as joblib's backend waits for ever on a task that Dask has given up."""
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm.addressing import resolve_address
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise BadInput(
            '--scheduler needs Dask. In the eesgen checkout, run: pip install ".[cluster]"'
        ) from None
    try:
        # A client that is given a malformed address hangs when Python exits.
        resolve_address(address)
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(
            f"No Dask scheduler answers at {address}. "
            "Start `dask scheduler` and give the address it prints, like tcp://127.0.0.1:8786."
        ) from error

    def run(tasks: Iterable[Call]) -> Iterator[Any]:
        waiting, running = iter(tasks), as_completed(loop=client.loop)
        while True:
            # Counted afresh, since a batch system's workers come and go.
            room = 2 * sum(client.nthreads().values()) + 2 - running.count()
            running.update([client.submit(t, pure=False) for t in islice(waiting, max(room, 0))])
            if running.is_empty():
                return
            yield next(running).result()

    with client:
        try:
            yield run
        except KilledWorker as error:
            raise Unmet("One task killed several workers. Give them more memory.") from error
        except (CancelledError, CommClosedError) as error:
            raise Unmet(f"The scheduler at {address} went away. Start it again.") from error
