"""The target `fast`: the integer engine, on all cores."""

from typing import Any

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import Batch, BatchBackend
from lava_reject.backends.inputs import prepared_call
from lava_reject.engine import Simulator
from lava_reject.logs import Traces


class IntegerBackend(BatchBackend):
    """It gives Lava's fixed-point integers, with no Lava."""

    bursts = False

    def __init__(
        self, simulator: Simulator, name: str = "fast", white: float | None = None
    ) -> None:
        super().__init__(name, simulator.spec, simulator.network.input_shape)
        self._simulator, self._white = simulator, white

    def prepare(self, inputs: Any) -> Array:
        return prepared_call(self._simulator.network, inputs, self._white)

    def simulate(self, prepared: Array) -> Traces:
        return self._simulator.simulate(prepared)

    def start(self, prepared: Array) -> Batch:
        return self._simulator.step_by_step(prepared)

    def batch_size(self, samples: int, stepped: bool) -> int:
        return self._simulator.batches(max(samples, 1), stepped)[0].stop
