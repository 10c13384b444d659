"""How a command meets its surroundings: signals that end it, and readers that leave early."""

import _thread
import errno
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from lava_reject.runtime.parallel import ENDING_SIGNALS


@contextmanager
def ending_in_order() -> Iterator[None]:
    """Let SIGTERM and SIGHUP end the work as Ctrl-C does. The status is 128 plus the signal."""
    received, usual_hook = [], sys.unraisablehook

    def interrupt(number: int, _: object) -> None:
        if not isinstance(sys.exc_info()[1], KeyboardInterrupt):  # It is tidying up already.
            received.append(number)
            raise KeyboardInterrupt

    def repeat_if_lost(lost: Any) -> None:
        """Python drops an exception that strikes a finaliser, and h5py runs many."""
        if received and lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, _thread.interrupt_main, received[-1:]).start()
        else:
            usual_hook(lost)

    with ExitStack() as restore:
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As `nohup` leaves it.
                restore.callback(signal.signal, number, signal.signal(number, interrupt))
        sys.unraisablehook = repeat_if_lost
        restore.callback(setattr, sys, "unraisablehook", usual_hook)
        try:
            yield
        except (SystemExit, KeyboardInterrupt):
            if not received:
                raise
            sys.exit(128 + received[-1])


@contextmanager
def outliving_readers() -> Iterator[None]:
    """Go on when nothing reads the output any more, as after `| head -1`."""
    out, errors = (stream and _Outliving(stream) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(errors):
        yield


class _Outliving:
    """A text stream that drops its text once its pipe or terminal has closed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._unless_closed(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._unless_closed(self._stream.flush)

    def _unless_closed(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
