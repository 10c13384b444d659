"""A network in real numbers, as another framework trained it."""

from dataclasses import astuple, dataclass, field

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.importers.linear_maps import LinearMap


@dataclass(frozen=True)
class Firing:
    """When a neuron spikes, and what that does to it. By default it is Loihi's rule."""

    resets: bool = True  # A spike sets v to the layer's `v_reset`.
    subtracts: bool = False  # Each spike takes 1 from v.
    subtracts_late: bool = False  # Each spike takes 1 from v in the next step, after the leak.
    refractory: bool = False  # v stays at 0 for the step after a spike.
    several: bool = False  # It spikes floor(v) times in a step.
    at_threshold: bool = False  # v = 1 is enough for a spike.


@dataclass(frozen=True, eq=False)
class RealLayer:
    """Neurons whose potential starts at 0, and whose threshold is 1. Each step is::

        u = keep_u u + weights (input) + bias + recurrent (its own last spikes)
        v = keep_v v + u + drift

    and then the `firing`, if it has one. The weighted input comes `delays` steps late, and the
    bias starts after `bias_delays` steps. The arrays broadcast to the layer's shape.
    """

    name: str
    synapse: LinearMap
    keep_u: Array
    keep_v: Array
    drift: Array
    firing: Firing | None
    v_reset: Array
    recurrent: Array | None = None
    delays: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    bias_delays: Array = field(default_factory=lambda: np.zeros(1, np.int64))

    @property
    def spiking(self) -> bool:
        return self.firing is not None

    @property
    def contents(self) -> tuple[object, ...]:
        """All that decides what it does, for a fingerprint."""
        synapse, weights = self.synapse, self.synapse.weights
        if not isinstance(weights, np.ndarray):
            weights = weights.sorted_indices()
        listed = [weights] if isinstance(weights, np.ndarray) else [weights.data, weights.indices]
        each = synapse.bias, self.keep_u, self.keep_v, self.drift, self.v_reset
        arrays = *listed, *each, self.delays, self.bias_delays, self.recurrent
        geometry = synapse.stride, synapse.padding, synapse.dilation
        rounded = (None if part is None else np.asarray(part, np.float32) for part in arrays)
        return *rounded, geometry, self.firing and astuple(self.firing)
