"""Where a training run has got to, and the file that lets it resume."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.storage import archive
from lava_reject.storage.schemas import stored

FILE_NAME = "checkpoint.npz"
_SECONDS = 10.0


@stored("Checkpoint")
@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The state between two epochs."""

    run: str  # A hash of the recipe, the data and the seed.
    finished: tuple[Array, ...] = ()  # The weights of the layers that are trained.
    epoch: int = 0  # The epochs that the next layer has had.
    weights: Array | None = None
    recent: tuple[float, float] = (0.1, 0.1)  # The `Outcome` of the last window.
    best: Array | None = None  # The readout's weights at its best epoch on the validation rows.
    best_accuracy: float = -1.0
    best_epoch: int = 0


@stored("DescentCheckpoint")
@dataclass(frozen=True, eq=False)
class DescentCheckpoint:
    """The same, for learning by gradients."""

    run: str
    epoch: int = 0
    tensors: tuple[Array, ...] = ()
    moments: tuple[tuple[Array, ...], ...] = ()  # Adam's, for each parameter.
    best: tuple[Array, ...] = ()
    best_accuracy: float = -1.0
    best_epoch: int = 0


State = TypeVar("State", Checkpoint, DescentCheckpoint)


class Checkpoints(Generic[State]):
    """Holds the latest state, and writes it every few seconds."""

    def __init__(self, path: Path, start: State) -> None:
        self.path = path
        self.latest: State = start
        if path.exists():
            kinds = {"checkpoint": (Checkpoint, DescentCheckpoint)}
            self.latest = archive.load(path, kinds, lambda state: state.run)
        if self.latest.run != start.run:
            raise InputError(
                f"{self.path} belongs to an unfinished run with another recipe, data set or seed. "
                "Resume that run, delete the file, or train into another folder."
            )
        self._saved = time.monotonic()

    def keep(self, state: State) -> None:
        self.latest = state
        if time.monotonic() - self._saved >= _SECONDS:
            self._save()

    @contextmanager
    def saving_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._save()
            raise KeyboardInterrupt("The same command resumes the training.") from None

    def _save(self) -> None:
        archive.save(self.path, "checkpoint", self.latest)
        self._saved = time.monotonic()
