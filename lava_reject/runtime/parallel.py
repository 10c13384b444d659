"""Spreading batches over the cores."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(total: int, size: int) -> list[slice]:
    """Cut `total` rows into runs of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Map in order on all cores, running only a little ahead of the consumer.

    The threads end with the iteration, so none is alive when Lava forks.
    """
    pending: deque[Future[Result]] = deque()
    workers = cores()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Map in order over forked processes, which inherit `function` and its data without a copy."""
    workers = min(cores(), len(items))
    if workers < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield from map(function, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (function,))
    try:
        yield from pool.map(_call_adopted, items)
    finally:
        pool.shutdown(cancel_futures=True)


_adopted: list[Callable[[Any], Any]] = []


def _adopt(function: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback.
    _adopted.append(function)


def _call_adopted(item: object) -> Any:
    return _adopted[-1](item)
