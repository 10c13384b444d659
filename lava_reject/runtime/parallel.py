"""Spreading batches over the cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from lava_reject.errors import RunError

Item = TypeVar("Item")
Result = TypeVar("Result")
ENDING_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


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
    """Map in order over forked processes, which inherit `function` and its data without a copy.

    The workers end as soon as this process stops needing them, or dies.
    """
    workers = min(cores(), len(items))
    if workers < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield from map(function, items)
        return
    watched, held = os.pipe()
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, fork, _adopt, (function, watched, held))
    try:
        pending = deque(pool.submit(_call_adopted, item) for item in items)
        while pending:
            yield pending.popleft().result()
        pool.shutdown()
    except BrokenProcessPool:
        raise RunError("A worker process was killed, perhaps for lack of memory.") from None
    finally:
        os.close(held)
        os.close(watched)
        pool.shutdown()


_adopted: list[Callable[[Any], Any]] = []


def _adopt(function: Callable[[Any], Any], watched: int, held: int) -> None:
    """Set a worker up. It lives while its parent holds the pipe from `held` to `watched` open."""

    def end_with_parent() -> None:
        os.read(watched, 1)
        os._exit(1)

    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)  # Without a traceback.
    os.close(held)
    threading.Thread(target=end_with_parent, daemon=True).start()
    _adopted.append(function)


def _call_adopted(item: object) -> Any:
    return _adopted[-1](item)
