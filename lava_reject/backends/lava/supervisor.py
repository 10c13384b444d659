"""Runs a Lava graph in a process of its own, and watches it.

Lava's channels have no timeout, so one dead process hangs all the others; and a runtime leaves
descriptors, log handlers and registries behind in the process that built it. So the caller forks
a supervisor, which builds the runtime, passes results up a pipe, and takes everything with it
when it ends. Each side notices the other's death through that pipe.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

import psutil

from lava_reject.errors import LavaRejectError, RunError

_HEARTBEAT = 0.1
_GRACE = 2.0
_START_UP = 60.0


class Supervised:
    """The `Runnable` that `build` returns, in a process of its own.

    It raises `RunError` when a process dies; when the graph sends nothing for `timeout` seconds, or
    at first for `start_up` more; and when the monotonic clock passes `end`.
    """

    def __init__(
        self, build: Callable[[], Any], timeout: float, start_up: float, end: float
    ) -> None:
        self._timeout, self._start_up, self._end = timeout, start_up, end
        (self._pipe, theirs), (requests, self._requests) = Pipe(), Pipe(duplex=False)
        sys.stdout.flush()
        sys.stderr.flush()
        self._pid = os.fork()
        if self._pid == 0:
            self._pipe.close()
            self._requests.close()
            _Supervisor(theirs, requests).main(build)
        self._finalise = weakref.finalize(self, _end, self._pipe, self._pid, os.getpid())
        self._idle = False  # Whether it has answered every request.
        try:
            theirs.close()
            requests.close()
            kind, content = _receive(self._pipe, _START_UP + start_up + timeout, end)
            if kind == "error":
                raise content
        except BaseException:
            self.close()
            raise

    def request(self, samples: int) -> Iterator[list[Any]]:
        """The graph's results on so many more samples, in batches, as they come."""
        self._idle, start_up, self._start_up = False, self._start_up, 0.0
        with contextlib.suppress(OSError):  # If it has died, the other pipe says why.
            self._requests.send(samples)
        yield from _batches(self._pipe, self._timeout, start_up, self._end)
        self._idle = True

    def close(self) -> None:
        """End all its processes. If nothing has gone wrong, it first gives any board back."""
        try:
            if self._idle:
                list(self.request(0))
        finally:
            self._idle = False
            self._requests.close()
            self._finalise()


def _receive(pipe: Connection, timeout: float, end: float) -> tuple[str, Any]:
    left = end - time.monotonic()
    try:
        if left > 0 and pipe.poll(min(timeout, left)):
            return pipe.recv()
    except (EOFError, OSError):
        return "error", RunError("The process that runs Lava was killed, or crashed.")
    if left < timeout:
        return "error", RunError("The deadline passed before the run ended. A longer one may do.")
    stuck = f"Lava made no progress for {timeout:g} s, so a process is stuck."
    return "error", RunError(f"{stuck} If the network is that slow, raise the timeout.")


def _batches(pipe: Connection, timeout: float, start_up: float, end: float) -> Iterator[list[Any]]:
    kind = "alive"
    while kind in ("alive", "result"):
        batch, due = [], time.monotonic() + _HEARTBEAT
        while kind in ("alive", "result"):
            kind, content = _receive(pipe, timeout + start_up, end)
            start_up = 0.0
            if kind == "result":
                batch.append(content)
            if not pipe.poll(max(0.0, due - time.monotonic())) or time.monotonic() > due:
                break
        if batch:
            yield batch
    if kind == "error":
        raise content


def _end(pipe: Connection, pid: int, owner: int) -> None:
    """Let the supervisor clean up, then kill whatever is left of its process group."""
    if os.getpid() != owner:  # A forked process holds only a copy of the handle.
        return
    pipe.close()
    try:
        with contextlib.suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
            psutil.Process(pid).wait(_GRACE)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, 0)


class _Supervisor:
    def __init__(self, pipe: Connection, requests: Connection) -> None:
        self._pipe, self._requests = pipe, requests
        self._releasing = False  # From then on, processes end on purpose.
        self._sending, self._ending = threading.Lock(), threading.Lock()

    def main(self, build: Callable[[], Any]) -> NoReturn:
        try:
            self._isolate()
            graph = build()
            actors = graph.start()
            threading.Thread(target=self._watch, args=(actors,), daemon=True).start()
            beat = 0.0
            self._send("alive")
            for samples in iter(self._requests.recv, 0):
                for result in graph.results(samples):
                    if result is not None:
                        self._send("result", result)
                    elif time.monotonic() - beat > _HEARTBEAT:
                        beat = time.monotonic()
                        self._send("alive")
                self._send("done")
            self._releasing = True
            graph.release()
            self._finish("done")
        except LavaRejectError as error:
            self._finish("error", error)
        except BaseException as error:
            cause = traceback.format_exception_only(error)[-1].strip()
            self._finish("error", RunError(f"Lava failed: {cause}"))

    def _isolate(self) -> None:
        """Leave the terminal's process group, and forget the caller's `multiprocessing` state."""
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        sys.stdout, sys.stderr = sys.__stderr__, sys.__stderr__  # Not through a progress bar.
        process: Any = multiprocessing.process
        process._children = set()
        process.current_process()._config.pop("daemon", None)
        # Importing Lava sets the start method, and raises if one is set already.
        multiprocessing.set_start_method(None, force=True)
        # Lava's processes must not hold the pipe open, or the caller would not see this one die.
        os.register_at_fork(after_in_child=self._pipe.close)

    def _send(self, kind: str, content: object = None) -> None:
        with self._sending:
            self._pipe.send((kind, content))

    def _watch(self, actors: dict[Any, str]) -> None:
        ready = wait([self._pipe, *(actor.sentinel for actor in actors)])
        if self._releasing:
            ready = wait([self._pipe])
        ended = [name for actor, name in actors.items() if actor.sentinel in ready]
        if ended:
            time.sleep(_HEARTBEAT)  # An exception stops other processes too, and they may be first.
            for actor, name in actors.items():
                if failure := actor.exception:
                    self._finish(
                        "error", RunError(f"Lava's {name} process failed: {failure[0]!r}.")
                    )
            self._finish("error", RunError(f"Lava's {ended[0]} process was killed, or crashed."))
        self._finish("done")

    def _finish(self, kind: str, content: object = None) -> NoReturn:
        self._ending.acquire()  # Only the first thread to arrive reports.
        try:
            for child in multiprocessing.active_children():
                child.kill()
                multiprocessing.Process.join(child)
            self._send(kind, content)
        finally:
            os._exit(0)
