"""What the shifted copies of a sample say about it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from lava_reject.logs.traces import Traces

# For each copy: whether it has the sample's label; that label's lead there, in last potentials;
# and the cosine distance between its features and the sample's.
AGREES, LEAD, DISTANCE = range(3)


def folded(traces: Traces, copies: int) -> Traces:
    """From each sample followed by its `copies`, the samples alone, with `copies` filled in."""
    assert traces.features is not None
    samples = traces[:: copies + 1]
    label = samples.predicted[:, None]
    last = traces.potentials[:, -1].reshape(len(samples), copies + 1, -1)[:, 1:].astype(np.float64)
    own = np.arange(last.shape[2]) == label[:, :, None]
    lead = np.where(own, last, 0).sum(axis=2) - np.where(own, -np.inf, last).max(axis=2)
    features = traces.features.reshape(len(samples), copies + 1, -1).astype(np.int64)
    products, squares = (features[:, :1] * features).sum(axis=2), (features**2).sum(axis=2)
    cosine = products / np.sqrt(np.maximum(squares[:, :1] * 1.0 * squares, 1))
    agrees = traces.predicted.reshape(len(samples), -1)[:, 1:] == label
    found = np.stack([agrees, lead, 1 - cosine[:, 1:]], axis=2).astype(np.float32)
    return replace(samples, spec=replace(traces.spec, copies=copies), copies=found)


def fold_stream(batches: Iterable[Traces], copies: int) -> Iterator[Traces]:
    """The same, for batches that may end within a sample's copies."""
    held: list[Traces] = []
    for batch in batches:
        joined = Traces.join([*held, batch])
        whole = len(joined) - len(joined) % (copies + 1)
        held = [joined[whole:]]
        if whole:
            yield folded(joined[:whole], copies)
