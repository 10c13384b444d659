"""Calling the function behind a command, and printing its result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from typer import Exit

import lava_reject
from lava_reject.cli import summaries
from lava_reject.errors import NotCertifiableError


@contextmanager
def _interruptible() -> Iterator[None]:
    """Say what Ctrl-C left behind, which Typer would not. It would also take EPIPE for a no."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(f"Interrupted. {interrupt}".strip(), file=sys.stderr)
        raise Exit(130) from None
    except BrokenPipeError:  # The reader of `--decisions` left. A shell gives SIGPIPE this status.
        raise Exit(141) from None


@contextmanager
def certifying(output: Path, score: str, as_json: bool) -> Iterator[None]:
    """Turn a refusal into the answer no."""
    try:
        yield
    except NotCertifiableError as refusal:
        older = f"; {output} is an older file" if output.exists() else ""
        print(f"{refusal} No policy was written{older}.", file=sys.stderr)
        if as_json:
            verdict = {"score": refusal.score or score, "certified": False, "risk_bound": None}
            summaries.print_json({**verdict, "coverage": 0.0, "reason": str(refusal)})
        raise Exit(1) from None


def perform(
    name: str, as_json: bool, show: Callable[[Any], None], *args: Any, **options: Any
) -> Any:
    with _interruptible():
        result = getattr(lava_reject, name)(*args, **options)
    (summaries.print_json if as_json else show)(result)
    return result
