"""What must cross from the chip to the host, which is the chip's bottleneck."""

import math
from dataclasses import dataclass

from lava_reject.network import Network
from lava_reject.policy.rule import Rule


@dataclass(frozen=True)
class Needs:
    """What a run reads: the spikes into the last synapse, and potentials before the last step."""

    features: bool = True
    every_step: bool = True

    @classmethod
    def of(cls, network: Network, policy: Rule | None, every_step: bool = False) -> "Needs":
        """A log needs everything. Intel's reader for an image cannot skip steps."""
        if policy is None:
            return cls()
        skips = policy.reads_last_step_only and len(network.shapes[-1]) == 1
        return cls(policy.reads_features, every_step or not skips)


@dataclass(frozen=True)
class Traffic:
    """For each step: the input lines, the potentials read (on average), and the lines of spikes."""

    input_lines: int
    potentials: float
    feature_lines: int
    output_lines: int

    @classmethod
    def of(cls, network: Network, needs: Needs, interval: int) -> "Traffic":
        inputs, features, outputs = (math.prod(network.shapes[n]) for n in (0, -2, -1))
        on_chip = needs.features and len(network.layers) > 1
        potentials = outputs if needs.every_step else outputs / interval
        return cls(inputs, potentials, features * on_chip, outputs * network.spiking)
