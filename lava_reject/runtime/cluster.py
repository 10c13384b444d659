"""Spreading batches over a Dask cluster. One machine never needs it."""

import pickle
import secrets
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from lava_reject.errors import InputError, RunError

# Like `parallel.in_threads`: it maps in order, and runs only a little ahead of its consumer.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Generator[Any, None, None]]
_CONNECTING, _WORKERS = 10, 60  # Seconds to wait for the scheduler, and for any worker.


@contextmanager
def cluster(scheduler: Any) -> Iterator[Mapper | None]:
    """Connect to a scheduler's address, or use a `Client`. None stands for this machine.

    Workers need the same lava-reject, but none of our files, except recordings that they frame.
    """
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise InputError(
            "A scheduler needs Dask, which is in lava-reject's extra 'dask'."
        ) from None
    if isinstance(scheduler, distributed.Client):
        yield partial(_map, scheduler)
        return
    try:
        client = distributed.Client(str(scheduler), timeout=_CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}.") from None
    with client:
        yield partial(_map, client)


def _map(
    client: Any, function: Callable[[Any], Any], items: Iterable[Any]
) -> Generator[Any, None, None]:
    import cloudpickle

    # As a task, the function can be made again when a worker dies. Scattered data could not.
    shared = _submit(client, pickle.loads, cloudpickle.dumps(function))
    pending: deque[Any] = deque()
    ahead = 2 * max(sum(client.nthreads().values()), 1)
    try:
        for item in items:
            pending.append(_submit(client, _call, shared, cloudpickle.dumps(item)))
            if len(pending) > ahead:
                yield _result(client, pending.popleft())
        while pending:
            yield _result(client, pending.popleft())
    finally:
        for future in (shared, *pending):
            future.release()


def _submit(client: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, key=f"lava-reject-{secrets.token_hex(8)}")


def _call(function: Callable[[Any], Any], item: bytes) -> Any:
    return function(pickle.loads(item))


def _result(client: Any, future: Any) -> Any:
    import distributed

    while True:
        try:
            return future.result(timeout=_WORKERS)
        except distributed.TimeoutError:
            if not client.nthreads():
                raise RunError(f"The Dask cluster has had no worker for {_WORKERS} s.") from None
        except (distributed.KilledWorker, distributed.CancelledError, ImportError) as error:
            raise RunError(f"The Dask cluster could not finish a batch: {error!r}.") from None
