"""Stopping where the labels show that the data was meant to be read in another way.

Some rows run under each reading that the user left open. None is ever taken in place of the
default: the error names the option that chooses.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import BatchBackend
from lava_reject.backends.inputs import prepared_rows
from lava_reject.backends.targets import local_backend
from lava_reject.data import Dataset
from lava_reject.data.class_orders import likely_orders
from lava_reject.data.setup import ENCODERS
from lava_reject.errors import InputError
from lava_reject.importers.imported import Imported
from lava_reject.importers.sources import Source
from lava_reject.network.setup import setup_of
from lava_reject.runtime.parallel import in_threads, spans

_ROWS, _GLANCE = 200, 16
_GAIN = 0.1  # The least gain in accuracy for which a reading is refused.


@dataclass(frozen=True, eq=False)
class Trial:
    """A network as it was `opened`, its `backend`, and the `data` that gave its `inputs`."""

    source: Source
    opened: Imported
    backend: BatchBackend
    data: Dataset
    inputs: Array

    def check_population(self) -> None:
        """Refuse one class for each output, if the labels show that several stand for each."""
        if self.data.labels is None:
            return
        outputs, fewest = self.backend.spec.classes, max(int(self.data.labels.max()) + 1, 2)
        counts = [count for count in range(fewest, outputs) if not outputs % count][:1]
        for other in self.source.possible([replace(self.opened.setup, classes=n) for n in counts]):
            right = predict(local_backend(other), self.inputs[self._rows]) == self._labels
            if right.mean() > 1.5 / counts[0] and self._loses_to(right):
                default = f"--classes {outputs} to go on as it is"
                raise self._refusal(right, f"--classes {counts[0]}", default)

    def check_class_order(self) -> None:
        """For a network with no class names: refuse an order that its answers contradict."""
        if self.data.labels is None or self.data.labels.min() == self.data.labels.max():
            return
        classes, own = self.backend.spec.classes, self.data.class_names
        names = own or tuple(map(str, range(classes + 1)))
        orders = [(order, 2) for order in likely_orders(own, self.data.labels, classes)]
        if own and len(own) == classes:
            orders.append((self._best_order(own), 4))  # Fitted to these rows, so held to more.
        for order, deviations in orders:
            right = np.array(order)[self._predicted] == np.array(names)[self._labels]
            if right.mean() > 0.5 and self._loses_to(right, deviations):
                option = f"--class-names {','.join(order)}"
                raise self._refusal(right, option, "the classes' own order with --class-names")

    def check_pixel_scale(self) -> None:
        """Refuse the default scale, if pixels that end at their largest value or at 1 do better."""
        network = self.opened.network
        if self.data.labels is None or not network.takes_as_images(self.inputs):
            return
        top = (self.data.inputs if isinstance(self.data.inputs, np.ndarray) else self.inputs).max()
        for white in (1.0, float(top)) if 0 < top < 255 else ():
            right = self._right_with(self.opened, white)
            if right is not None and self._works(right) and self._loses_to(right):
                raise self._refusal(right, f"--pixel-max {white:g}", "the value that is white")

    def check_encoder(self, white: float | None) -> None:
        """For a file that names no encoder: refuse the default, if another does better."""
        network = self.opened.network
        if network.takes_as_images(self.inputs):
            rivals, counts = ENCODERS, False
        else:
            values = network.encode(self.inputs[:_GLANCE]).values
            counts = not network.graded and bool((values > 1).any())
            rivals = ("direct",) if counts else ()
        labelled = self.data.labels is not None
        if not counts and not (rivals and labelled and self._loses_to(np.ones_like(self._right))):
            return
        own = setup_of(network).encoder
        readings = [replace(self.opened.setup, encoder=name) for name in rivals if name != own]
        for other in self.source.possible(readings):
            right = self._right_with(other, white) if labelled else None
            if right is not None and self._works(right) and self._loses_to(right):
                default = f"--encoder {own} to go on as it is"
                raise self._refusal(right, f"--encoder {other.setup.encoder}", default)
            if counts and (right is None or right.mean() > self._right.mean()):
                warnings.warn(
                    "The inputs hold counts above 1, and this network takes each as one spike, as "
                    "Lava does. If it was trained on counts, pass --encoder direct.",
                    stacklevel=1,
                )

    @cached_property
    def _rows(self) -> Array:
        return np.sort(np.random.default_rng(0).permutation(len(self.data))[:_ROWS])

    @cached_property
    def _labels(self) -> Array:
        return np.asarray(self.data.labels)[self._rows]

    @cached_property
    def _predicted(self) -> Array:
        return predict(self.backend, self.inputs[self._rows])

    @cached_property
    def _right(self) -> Array:
        return np.equal(self._predicted, self._labels)

    def _right_with(self, other: Imported, white: float | None) -> Array | None:
        """Which rows another reading gets right. None if it is not possible for this data."""
        sample = replace(self.data, inputs=self.data.inputs[self._rows], labels=None, groups=None)
        with suppress(InputError):
            inputs = prepared_rows(other.network, sample, None, white)
            backend = self.backend if other is self.opened else local_backend(other)
            return np.equal(predict(backend, inputs), self._labels)
        return None

    def _best_order(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """The names in the order under which most answers are right."""
        from scipy.optimize import linear_sum_assignment

        confusion = np.eye(len(names)) / 2  # Ties leave a class where it is.
        np.add.at(confusion, (self._predicted, self._labels), 1)
        return tuple(names[label] for label in linear_sum_assignment(confusion, maximize=True)[1])

    def _works(self, right: Array) -> bool:
        """An untrained network may reach twice chance under some reading, which shows nothing."""
        return bool(right.mean() > min(0.5, 3 / self.backend.spec.classes))

    def _loses_to(self, right: Array, deviations: float = 3) -> bool:
        return clearly_better(right, self._right, deviations)

    def _refusal(self, right: Array, option: str, otherwise: str) -> InputError:
        return InputError(
            f"The network gets {self._right.mean():.0%} of {len(right)} labelled samples right, "
            f"but {right.mean():.0%} with {option}. Pass that, or else {otherwise}."
        )


def clearly_better(right: Array, than: Array, deviations: float = 3) -> bool:
    """A sign test, on the rows that just one of two readings gets right."""
    lead, differing = right.sum() - than.sum(), (right != than).sum()
    return bool(lead >= _GAIN * len(right) and lead > deviations * np.sqrt(differing))


def predict(backend: BatchBackend, prepared: Array) -> Array:
    """The label of each input."""
    batches = spans(len(prepared), backend.batch_size(len(prepared), False))
    return np.concatenate(
        list(in_threads(lambda rows: backend.simulate(prepared[rows]).predicted, batches))
    )
