"""Shares the work on a large input among forked processes, which inherit all that they need."""

import copyreg
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from typing import BinaryIO, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MIN_ITEMS = 256
"""With fewer workloads or violations, a fork costs more than it saves."""
_MAX_PROCESSES = 4
_PIPE_BYTES = 1 << 20
"""Lets a worker run ahead, so that neither side waits for the other's slow batch."""

copyreg.pickle(memoryview, lambda view: (memoryview, (bytes(view),)))  # A Document's text is one.


def usable_cores() -> int:
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), _MAX_PROCESSES)
    return min(os.cpu_count() or 1, _MAX_PROCESSES) if hasattr(os, "fork") else 1


def spread(
    work: Callable[[T], Iterable[R]], items: Iterable[T], cores: int, batch_size: int = 64
) -> Iterator[tuple[T, Iterable[R]]]:
    """Each item in order, with what `work` yields for it, or with a copy of that.

    Every process iterates over all the items, and they take turns at the batches. `work` must
    change nothing that matters. What a worker fails to send is done here, errors and all.
    """
    remaining = iter(items)
    batches = iter(lambda: list(islice(remaining, batch_size if cores > 1 else 1)), [])
    with ExitStack() as workers:
        pipes: list[BinaryIO | None] = [None] * cores
        for turn in range(1, cores):
            with suppress(OSError):  # There may be a limit on processes.
                pipes[turn] = _start(work, islice(batches, turn, None, cores), workers)
        for batch, pipe in zip(batches, cycle(pipes), strict=False):
            yield from zip(batch, (pipe and _receive(pipe)) or map(work, batch), strict=True)


def _start(
    work: Callable[[T], Iterable[R]], batches: Iterable[list[T]], workers: ExitStack
) -> BinaryIO:
    import fcntl
    import pickle

    reading, writing = os.pipe()
    pipe = workers.enter_context(open(reading, "rb"))  # noqa: PTH123, SIM115
    # Python warns of forking beside other threads, whose locks no worker needs.
    with open(writing, "wb") as to_parent, warnings.catch_warnings(action="ignore"):  # noqa: PTH123
        with suppress(AttributeError, OSError):  # Only Linux can, and within a quota.
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        if worker := os.fork():
            workers.callback(_stop, worker)
            return pipe
        try:
            pipe.close()
            for batch in batches:
                to_parent.write(pickle.dumps([list(work(item)) for item in batch]))
                to_parent.flush()
        finally:
            os._exit(0)


def _stop(worker: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # If our caller ignores SIGCHLD.
        os.kill(worker, signal.SIGKILL)
        os.waitpid(worker, 0)


def _receive(pipe: BinaryIO) -> list[list[R]] | None:
    import pickle

    try:
        results: list[list[R]] = pickle.load(pipe)
    except Exception:
        pipe.close()  # The next batch may not start where this one stopped.
        return None
    return results
