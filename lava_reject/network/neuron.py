"""Loihi's current-based leaky integrate-and-fire neuron."""

from dataclasses import dataclass, fields

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer, integers
from lava_reject.errors import InputError
from lava_reject.storage.schemas import stored

MAX_THRESHOLD = 2**17 - 1
NEVER = 2**17  # No potential passes it. It is one more than a chip can hold.
NO_CURRENT = 4095


@stored("Neuron")
@dataclass(frozen=True, eq=False)
class Neuron:
    """The parameters of Lava's fixed-point `LIF`. The defaults give a neuron that does not leak.

    With D(x, d) = x (4096 - d) / 4096, rounded toward zero, each step is::

        u = D(u, du + 1) + 64 input                    wrapped once into (-2^23, 2^23]
        v = D(v, dv) + u + (bias_mant << bias_exp)     saturating at +-(2^23 - 1)
        spike if v > 64 vth, and then v = 0         or v = v - 64 vth, if it `subtracts`

    Args:
        vth: The threshold, in units of one weight. The default makes a silent integrator.
        du: The decay of the current u, from -1 (none) to 4095 (no current is kept).
        dv: The leak of the potential v, from 0 (none) to 4096.
        bias_mant: The bias, from -4096 to 4095. Like `du` and `dv`, it is one number, or an array
            that broadcasts against the layer's shape.
        bias_exp: The bias's exponent, from 0 to 7.
        fire_once: The neuron is quiet from its first spike to the end of the sample.
        subtracts: A spike takes the threshold from v. The neuron spikes once a step at most, and
            again in the next if it is still above threshold. Lava's stock `LIF` cannot do this,
            so only the targets `fast` and `lava-cpu` run it.

    Example:
        >>> Neuron(vth=100, dv=410).has_dynamics  # It loses a tenth of v in each step.
        True
    """

    vth: int = MAX_THRESHOLD
    du: Array | int = NO_CURRENT
    dv: Array | int = 0
    bias_mant: Array | int = 0
    bias_exp: int = 0
    fire_once: bool = False
    subtracts: bool = False

    def __post_init__(self) -> None:
        check_integer("vth", self.vth, 0, NEVER)
        check_integer("bias_exp", self.bias_exp, 0, 7)
        for name, low, high in (("du", -1, 4095), ("dv", 0, 4096), ("bias_mant", -4096, 4095)):
            values = integers(name, getattr(self, name), low, high, np.int32)
            if not values.size:
                raise InputError(f"{name} is empty.")
            shared = not values.ndim or (name != "bias_mant" and len(np.unique(values)) == 1)
            object.__setattr__(self, name, int(values.flat[0]) if shared else values)
        if self.fire_once and self.has_dynamics:
            raise InputError(
                "A fire-once neuron needs du=4095, dv=0 and no bias: on Loihi it inhibits itself, "
                "and a leak or a bias would wear the inhibition off."
            )
        if self.fire_once and self.subtracts:
            raise InputError("A fire-once neuron cannot subtract: it has no spike after its reset.")

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={f'<array {value.shape}>' if isinstance(value, np.ndarray) else value}"
            for field in fields(self)
            if np.any((value := getattr(self, field.name)) != field.default)
        ]
        return f"Neuron({', '.join(shown)})"

    @property
    def has_dynamics(self) -> bool:
        """Whether it has a current that outlasts a step, a leak or a bias."""
        return any(map(np.any, (self.du != NO_CURRENT, self.dv, self.bias_mant)))

    @property
    def lingers(self) -> bool:
        """Whether it can spike in a step that brings no input."""
        return bool(self.subtracts or np.any(self.du != NO_CURRENT) or np.max(self.bias_mant) > 0)
