"""A frozen description of a spiking classifier. It knows nothing of how it is run."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer, integers
from lava_reject.data.classes import output_names
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError
from lava_reject.network.dog import DogEncoder
from lava_reject.network.encoders import DirectEncoder, LatencyEncoder, RateEncoder
from lava_reject.network.neuron import MAX_THRESHOLD, NEVER, Neuron
from lava_reject.network.spikes import Spikes
from lava_reject.network.synapses import Dense, Shape, Synapse
from lava_reject.storage import archive
from lava_reject.storage.schemas import stored

MAX_STEPS = 2**16
MAX_NEURONS = 2**25
MAX_DELAY = 63
INTEGRATOR = Neuron(NEVER)

Encoder = DogEncoder | RateEncoder | LatencyEncoder | DirectEncoder


@stored("Layer")
@dataclass(frozen=True, eq=False)
class Layer:
    """Synapses and the neurons that they feed. The default neuron is a silent integrator.

    Args:
        synapse: A `Dense`, `Sparse`, `Conv` or `Pool`. It decides the layer's shape.
        neuron: The parameters of its neurons.
        recurrent: Brings a flat layer's own spikes back to it in the next step. Its weights are
            shaped (neurons, neurons).
        delays: How many steps late each neuron gets the synapses' sum, from 0 to 63. It broadcasts
            against the layer's shape.

    Example:
        >>> Layer(Dense(np.ones((10, 784))), Neuron(vth=100, dv=410))
        Layer(Dense(784 -> 10), Neuron(vth=100, dv=410))
    """

    synapse: Synapse
    neuron: Neuron = Neuron()  # noqa: RUF009 (it is frozen)
    recurrent: Dense | None = None
    delays: Array | None = None

    def __post_init__(self) -> None:
        if self.delays is not None:
            delays = integers("delays", self.delays, 0, MAX_DELAY, np.int32)
            object.__setattr__(self, "delays", delays if delays.any() else None)
        if self.neuron.fire_once and self.remembers:
            raise InputError("A fire-once layer cannot be recurrent or delayed.")

    def __repr__(self) -> str:
        loop = f", recurrent={self.recurrent}" if self.recurrent else ""
        delays = "" if self.delays is None else f", delays up to {self.delays.max()}"
        return f"Layer({self.synapse}, {self.neuron}{loop}{delays})"

    @property
    def remembers(self) -> bool:
        """Whether its synapses hold spikes from one step to a later one."""
        return self.recurrent is not None or self.delays is not None

    def output_shape(self, before: Shape) -> Shape:
        """Its shape, given that of its input."""
        shape, neuron = self.synapse.output_shape(before), self.neuron
        each = {"a bias": neuron.bias_mant, "du": neuron.du, "dv": neuron.dv}
        each["delays"] = 0 if self.delays is None else self.delays
        for name, values in each.items():
            try:
                np.broadcast_to(values, shape)
            except ValueError:
                raise InputError(
                    f"{name} shaped {np.shape(values)} does not broadcast to the layer's {shape}."
                ) from None
        if self.recurrent is not None and self.recurrent.output_shape(shape) != shape:
            raise InputError(f"Recurrent weights must be square, on a flat layer; it is {shape}.")
        return shape


@stored("Network")
@dataclass(frozen=True, eq=False)
class Network:
    """A chain of layers that sees each sample for `steps` steps, from a state of rest.

    The last layer is the readout, and its potentials are what the probe reads. A class's potential
    is the largest among its neurons, and the label is the class with the largest potential at the
    last step.

    Args:
        input_shape: That of one step's input: (lines,) or (channels, height, width).
        layers: From the input to the readout.
        steps: How many steps a sample takes.
        classes: The class of each readout channel (for a dense layer, of each neuron), shaped
            (channels,). By default channel k is class k.
        encoder: Turns an image into input. Without one, samples must be spikes.
        graded: Multiply the first weights by the input's values. Otherwise a non-zero input
            counts as one spike.
        training_ids: The hashes of the training inputs.
        spiking: The label is the class whose readout neurons spike most, and the probe reads the
            potentials of silent integrators on the last synapses.
        dt: The seconds of an event recording that a step takes. Without it, the steps share the
            recording equally.
        class_names: A data set's classes are matched with these. They are no part of the
            fingerprint.
        durations: The shortest and the longest of its training recordings, in seconds.

    Example:
        >>> Network((784,), [Layer(Dense(np.ones((10, 784))))], steps=32, encoder=RateEncoder())
        Network: input (784,), 32 steps, 10 classes, RateEncoder
          1. Layer(Dense(784 -> 10), Neuron()) -> (10,)
    """

    input_shape: Shape
    layers: tuple[Layer, ...]
    steps: int
    classes: Array | None = None
    encoder: Encoder | None = None
    graded: bool = False
    training_ids: Array | None = None
    spiking: bool = False
    dt: float | None = None
    class_names: tuple[str, ...] | None = None
    durations: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        shape = integers("input_shape", self.input_shape, 1, MAX_NEURONS, np.int64)
        object.__setattr__(self, "input_shape", tuple(shape.ravel().tolist()))
        object.__setattr__(self, "layers", tuple(self.layers))
        check_integer("steps", self.steps, 1, MAX_STEPS)
        if not self.layers:
            raise InputError("A network needs at least one layer.")
        neurons = sum(math.prod(shape) for shape in self.shapes)
        if neurons > MAX_NEURONS:
            raise InputError(f"The network has {neurons:,} neurons; the limit is {MAX_NEURONS:,}.")
        if self.layers[-1].neuron.fire_once:
            raise InputError("The readout cannot be fire-once: its potentials are the output.")
        if self.classes is not None:
            object.__setattr__(self, "classes", check_classes(self.classes, self.shapes[-1][0]))
        if self.training_ids is not None:
            object.__setattr__(self, "training_ids", np.unique(self.training_ids.astype(np.uint64)))
        if self.encoder is not None:
            self.encoder.image_shape(self.input_shape)
        if isinstance(self.encoder, DirectEncoder) and not self.graded:
            raise InputError("The direct encoder needs a graded network.")
        if self.dt is not None and not 0 < self.dt < math.inf:
            raise InputError(f"dt must be a positive number of seconds; got {self.dt}.")
        count = int(self.channel_classes.max()) + 1
        object.__setattr__(self, "class_names", output_names(self.class_names, count))

    def __repr__(self) -> str:
        classes = self.channel_classes.max() + 1
        head = f"Network: input {self.input_shape}, {self.steps} steps, {classes} classes"
        head += f", {type(self.encoder).__name__}" if self.encoder else ""
        head += ", graded" * self.graded + ", spiking readout" * self.spiking
        layers = (f"{n}. {layer} -> {self.shapes[n]}" for n, layer in enumerate(self.layers, 1))
        return "\n  ".join([head, *layers])

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The shape of the input, then of each layer."""
        shapes = [self.input_shape]
        for number, layer in enumerate(self.layers, 1):
            try:
                shapes.append(layer.output_shape(shapes[-1]))
            except InputError as error:
                raise InputError(f"Layer {number}: {error}") from None
        return tuple(shapes)

    @property
    def channel_classes(self) -> Array:
        """The class of each readout channel."""
        if self.classes is None:
            return np.arange(self.shapes[-1][0], dtype=np.int32)
        return self.classes

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the traces, but for a random encoder's seed."""
        readout = (self.steps, self.channel_classes)
        encoder = RateEncoder() if isinstance(self.encoder, RateEncoder) else self.encoder
        parts = (self.input_shape, self.layers, readout, encoder, self.graded)
        return archive.digest((*parts, self.spiking, self.dt) if self.spiking or self.dt else parts)

    @property
    def integrates(self) -> bool:
        """Whether the readout is made of silent integrators."""
        last = self.layers[-1]
        silent = last.neuron.vth >= MAX_THRESHOLD and not self.spiking
        return silent and not (last.neuron.has_dynamics or last.recurrent)

    def integrating(self) -> "Network":
        """The same network, with silent integrators in place of the readout's neurons."""
        if self.integrates:
            return self
        last = replace(self.layers[-1], neuron=INTEGRATOR, recurrent=None)
        return replace(self, layers=(*self.layers[:-1], last), spiking=False)

    def prepare(self, inputs: Array, white: float | None = None) -> Array:
        """Check a data set's inputs, and shape them as images or as (samples, steps, *input).

        `white` is the value of a white pixel. By default it is 255 or 1, as the values suggest.
        """
        inputs = inputs if isinstance(inputs, LazyFrames) else np.asarray(inputs)
        frames, sample = (self.steps, *self.input_shape), inputs.shape[1:]
        if self.steps_in(sample) == self.steps:
            if isinstance(inputs, LazyFrames):
                return inputs.reshape(len(inputs), *frames)
            if isinstance(self.encoder, DirectEncoder):
                inputs = self.encoder.check_values(inputs)
            elif inputs.dtype not in (np.bool_, np.uint8, np.int16):
                inputs = integers("Input spikes", inputs, -(2**15), 2**15 - 1, np.int16)
            return inputs.reshape(len(inputs), *frames)
        wanted = f"spikes shaped {frames}"
        if self.encoder is not None:
            image = self.encoder.image_shape(self.input_shape)
            if _same_layout(sample, image):
                return self.encoder.check(np.asarray(inputs).reshape(-1, *image), white)
            if sample == (*image[1:], image[0]) and len(image) == 3:
                return self.encoder.check(np.moveaxis(inputs, -1, 1), white)
            wanted = f"an image shaped {image} or {wanted}"
        raise InputError(
            f"The inputs are shaped {inputs.shape}, so each sample is {sample}; "
            f"the network takes {wanted}."
        )

    def steps_in(self, sample: Shape) -> int | None:
        """The length of a sample's time axis, if it has one. An image's one channel is none."""
        image = self.encoder and _same_layout(sample, self.encoder.image_shape(self.input_shape))
        return sample[0] if _same_layout(sample[1:], self.input_shape) and not image else None

    def takes_as_images(self, prepared: Array) -> bool:
        """Whether these inputs go through the encoder, having no time axis."""
        return self.encoder is not None and prepared.ndim <= len(self.input_shape) + 1

    @property
    def spikes_once(self) -> bool:
        """Whether its encoder gives each input line one spike at most."""
        return isinstance(self.encoder, DogEncoder | LatencyEncoder)

    def encode(self, prepared: Array) -> Spikes:
        """The input spikes for rows of what `prepare` returned."""
        rows = np.asarray(prepared)
        if self.encoder is not None and self.takes_as_images(rows):
            return self.encoder.encode(rows, self.steps)
        if isinstance(self.encoder, DirectEncoder):
            return self.encoder.encode_frames(rows)
        return Spikes.from_frames(rows)

    def frames(self, prepared: Array) -> Array:
        """The same input as an array, shaped (samples, steps, *input)."""
        spikes, size = self.encode(prepared), math.prod(self.input_shape)
        frames = np.stack([spikes.frames(row, size) for row in range(len(prepared))])
        return (frames if self.graded else frames != 0).reshape(
            *frames.shape[:2], *self.input_shape
        )


def _same_layout(given: Shape, wanted: Shape) -> bool:
    """Whether they differ only in axes of length 1, or one is the other flattened."""
    long = [[size for size in shape if size != 1] for shape in (given, wanted)]
    flat = min(map(len, long)) <= 1 and math.prod(given) == math.prod(wanted)
    return bool(given) and (long[0] == long[1] or flat)


def check_classes(classes: Array, channels: int) -> Array:
    """Check that each channel has a class, and each class a channel."""
    classes = integers("classes", classes, 0, channels - 1, np.int32)
    if classes.shape != (channels,):
        raise InputError(f"classes must list {channels} channels; got shape {classes.shape}.")
    counts = np.bincount(classes)
    if not counts.all():
        raise InputError(f"Class {np.argmin(counts)} has no channel in the readout.")
    return classes
