"""Progress bars on stderr, shown only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_REFRESH = 0.1


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. It draws without a thread, so forking is safe."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task, drawn = bar.add_task(description, total=total, completed=done), 0.0

        def advance(amount: int) -> None:
            nonlocal drawn
            bar.advance(task, amount)
            if time.monotonic() - drawn > _REFRESH:
                bar.refresh()
                drawn = time.monotonic()

        yield advance
