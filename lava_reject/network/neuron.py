"""Loihi's current-based leaky integrate-and-fire neuron."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array, check_integer, integers
from lava_reject.errors import InputError

MAX_THRESHOLD = 2**17 - 1
NO_CURRENT = 4095


@dataclass(frozen=True, eq=False)
class Neuron:
    """The parameters of Lava's fixed-point `LIF`. The defaults give a neuron that does not leak.

    With D(x, d) = x (4096 - d) / 4096, rounded toward zero, each step is::

        u = D(u, du + 1) + 64 input                    wrapped once into (-2^23, 2^23]
        v = D(v, dv) + u + (bias_mant << bias_exp)     saturating at +-(2^23 - 1)
        spike if v > 64 vth, and then v = 0

    `bias_mant` broadcasts against the layer's shape. A `fire_once` neuron is quiet from its first
    spike to the end of the sample.
    """

    vth: int = MAX_THRESHOLD
    du: int = NO_CURRENT
    dv: int = 0
    bias_mant: Array | int = 0
    bias_exp: int = 0
    fire_once: bool = False

    def __post_init__(self) -> None:
        check_integer("vth", self.vth, 0, MAX_THRESHOLD)
        check_integer("du", self.du, -1, 4095)
        check_integer("dv", self.dv, 0, 4096)
        check_integer("bias_exp", self.bias_exp, 0, 7)
        bias = integers("bias_mant", self.bias_mant, -4096, 4095, np.int32)
        object.__setattr__(self, "bias_mant", bias if bias.ndim else int(bias))
        if self.fire_once and self.restless:
            raise InputError(
                "A fire-once neuron needs du=4095, dv=0 and no bias: on Loihi it inhibits itself, "
                "and a leak or a bias would wear the inhibition off."
            )

    @property
    def restless(self) -> bool:
        """Whether the state can change in a step that brings no input."""
        return self.du != NO_CURRENT or self.dv != 0 or bool(np.any(self.bias_mant))
