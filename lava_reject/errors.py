"""The errors that the package raises on purpose."""


class LavaRejectError(Exception):
    """An error whose message is written for the user."""


class InputError(LavaRejectError, ValueError):
    """A file, array or option cannot be used. The message names the cause."""


class RunError(LavaRejectError, RuntimeError):
    """A process of a Lava run died or stopped making progress."""


class NotCertifiableError(LavaRejectError):
    """No rule passes. The message says why, and what would help."""

    def __init__(self, message: str, score: str | None = None) -> None:
        super().__init__(message)
        self.score = score
