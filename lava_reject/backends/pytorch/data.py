"""Torch's data sets and loaders, as rows that stay the same however often they are read."""

import tempfile
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils import data as torch_data

from lava_reject.arguments.arrays import Array, names
from lava_reject.backends.pytorch.backend import as_numpy
from lava_reject.backends.pytorch.borrowing import own_randomness, seed_all
from lava_reject.data import Dataset, tonic_sets
from lava_reject.data.dataset import Rows, row_span
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError, RunError
from lava_reject.runtime.parallel import spans
from lava_reject.runtime.progress import progress

_CHUNK = 32


def read_torch(source: Any, steps: int | None, rows: Rows = None) -> Dataset:
    """Each of the `rows` is read once, into a temporary file.

    Rows are in the data set's order, whatever a loader shuffles or drops. Random transforms are
    seeded by the sample's number. Frames of unequal number are padded to so many `steps`.
    """
    loader = source if isinstance(source, torch_data.DataLoader) else None
    if loader is not None and loader.batch_sampler is None:
        raise InputError("The DataLoader makes no batches. Give it a batch_size.")
    layers = [source if loader is None else loader.dataset]
    while (inner := getattr(layers[-1], "dataset", None)) is not None:
        layers.append(inner)
    collate = None if loader is None else loader.collate_fn
    reader = _Reader(layers[0], None if collate is torch_data.default_collate else collate)
    spool, labels, groups, first = _Spool(), [], None, 0
    with own_randomness(0):
        if isinstance(layers[0], torch_data.IterableDataset):
            samples: Iterator[Any] = map(reader.split, layers[0])
        else:
            order, origins = _rows(layers, loader)
            span = row_span(slice(None) if rows is None else rows, len(order))
            samples = _read(reader, order[span], origins[span], loader)
            groups, first, rows = tonic_sets.groups_of(layers, origins[span]), span.start, None
        for inputs, label in samples:
            spool.add(inputs)
            labels.append(label)
    if not labels:
        raise InputError("The data set is empty.")
    transforms = [step for layer in layers for step in tonic_sets.transforms_of(layer)]
    framed = any(getattr(step, "time_window", None) for step in transforms)
    pads = "pad" in getattr(collate, "__name__", type(collate).__name__).lower()
    inputs = spool.rows(steps, framed or pads)
    base, known = layers[-1], None if labels[0] is None else np.array(labels)
    renamed = any(getattr(layer, "target_transform", None) for layer in layers)
    classes = names(base.classes) if hasattr(base, "class_to_idx") and not renamed else None
    if known is not None and known.dtype.kind in "SU":
        classes = names(np.unique(getattr(base, "targets", known) if not renamed else known))
        known = np.searchsorted(classes, known.astype(str))
    training = getattr(base, "train", False) is True or getattr(base, "split", "") == "train"
    return Dataset(inputs, known, groups, first, classes, training_split=training).take(rows)


def _rows(layers: list[Any], loader: Any) -> tuple[Array, Array]:
    """The samples to read, and where each is in the innermost data set."""
    if not len(layers[0]):
        raise InputError("The data set is empty.")
    order, origins = tonic_sets.listed_rows(layers)
    if loader is None:
        return order, origins
    sampler: Any = getattr(loader.batch_sampler, "sampler", None)
    whole = type(sampler) is torch_data.RandomSampler and not sampler.replacement
    if whole and len(sampler) == len(order):
        chosen = np.arange(len(order))
    elif isinstance(sampler, torch_data.SubsetRandomSampler):
        chosen = np.sort(sampler.indices)
    elif isinstance(sampler, torch_data.RandomSampler | torch_data.WeightedRandomSampler):
        raise InputError(
            "The DataLoader draws other samples in each pass, and a certificate needs them as they "
            "come. Pass its dataset, or a Subset of that."
        )
    else:
        chosen = np.unique(np.hstack(list(loader.batch_sampler if sampler is None else sampler)))
    return chosen, origins[np.argsort(order)][chosen]


def _read(reader: "_Reader", order: Array, seeds: Array, loader: Any) -> Iterator[Any]:
    """With the loader's workers, if it has any."""
    chunks = [np.c_[order[span], seeds[span]].tolist() for span in spans(len(order), _CHUNK)]
    options = ("num_workers", "worker_init_fn", "multiprocessing_context")
    workers = {name: getattr(loader, name) for name in options if loader is not None}
    with progress("Reading", len(order)) as advance:
        for chunk in torch_data.DataLoader(
            reader, None, sampler=chunks, collate_fn=list, **workers
        ):
            yield from chunk
            advance(len(chunk))


class _Reader(torch_data.Dataset):
    """Gives the input and label of each of several samples, as `collate` would batch them."""

    def __init__(self, dataset: Any, collate: Any) -> None:
        self._dataset, self._collate, self._axis = dataset, collate, list[int]()

    def __getitem__(self, chunk: list[list[int]]) -> list[tuple[Array, Any]]:
        samples = []
        for row, seed in chunk:
            seed_all(seed)
            samples.append(self.split(self._dataset[row]))
        return samples

    def split(self, item: Any) -> tuple[Array, Any]:
        if self._collate is None:
            return _pair(item)
        inputs, label = _pair(self._collate([item]))
        if not self._axis:  # tonic's PadTensors may put time first.
            two = _pair(self._collate([item, item]), labelled=False)[0]
            self._axis += [a for a, size in enumerate(two.shape) if size == 2 * inputs.shape[a]]
            if len(self._axis) != 1:
                raise InputError("The DataLoader's collate_fn gives no axis of samples.")
        return inputs.squeeze(self._axis[0]), label


def _pair(item: Any, labelled: bool = True) -> tuple[Array, Any]:
    inputs, label, *_ = (*item, None) if isinstance(item, tuple | list) else (item, None)
    inputs = as_numpy(inputs) if torch.is_tensor(inputs) else inputs
    if not isinstance(inputs, np.ndarray) or inputs.dtype.kind not in "biuf":
        raise InputError(
            f"The data must give pairs of a tensor and a label, not {type(inputs).__name__} "
            "objects or raw events. Give it a transform such as ToTensor, or tonic's ToFrame."
        )
    if label is None or not labelled:
        return inputs, None
    if (label := as_numpy(label) if torch.is_tensor(label) else np.asarray(label)).size != 1:
        raise InputError(f"Each label must be one class's number; got one shaped {label.shape}.")
    return inputs, label.item()


class _Spool:
    """Samples in a temporary file. Those that are whole numbers up to 255 take a byte each."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._index: list[tuple[int, tuple[int, ...], Any]] = []
        self._types: set[Any] = set()
        self._end = 0

    def __del__(self) -> None:
        self._file.close()

    def add(self, sample: Array) -> None:
        self._types.add(sample.dtype)
        if sample.size > 2**12:
            with np.errstate(invalid="ignore"):
                small = sample.astype(np.uint8)
            sample = small if np.array_equal(small, sample) else sample
        self._index.append((self._end, sample.shape, sample.dtype))
        try:
            self._end += self._file.write(np.ascontiguousarray(sample).data)
        except OSError as error:
            raise RunError(
                f"The data does not fit in {tempfile.gettempdir()}: {error}. Set TMPDIR to a "
                "larger disk, or take fewer rows at a time."
            ) from None

    def rows(self, steps: int | None, framed: bool) -> Any:
        shapes = {shape for _, shape, _ in self._index}
        shape, dtype = max(shapes), np.result_type(*self._types)
        if len({one[1:] for one in shapes}) > 1:
            raise InputError(f"The samples differ in shape: {min(shapes)} and {shape}.")
        if (framed or len(shapes) > 1) and steps is not None:
            if shape[0] > steps:
                raise InputError(
                    f"Samples have up to {shape[0]} frames, but there are {steps} steps. Take more "
                    "steps, or cut the samples short in a transform."
                )
            shape = (steps, *shape[1:])

        def make(row: int) -> Array:
            start, own, stored = self._index[row]
            with self._lock:
                self._file.seek(start)
                self._file.readinto((sample := np.empty(own, stored)).data)
            if own != shape:
                sample = np.pad(sample, [(0, shape[0] - own[0])] + [(0, 0)] * (len(own) - 1))
            return sample.astype(dtype, copy=False)

        return LazyFrames(make, np.arange(len(self._index)), shape)
