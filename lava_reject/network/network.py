"""A frozen description of a spiking classifier. It knows nothing of how it is run."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lava_reject import archive
from lava_reject.arrays import Array, check_integer, integers
from lava_reject.errors import InputError
from lava_reject.network.dog import DogEncoder
from lava_reject.network.neuron import Neuron
from lava_reject.network.spikes import Spikes
from lava_reject.network.synapses import Shape, Synapse

MAX_STEPS = 2**16
MAX_NEURONS = 2**25


@dataclass(frozen=True, eq=False)
class Layer:
    """Synapses and the neurons that they feed. The default neuron is a silent integrator."""

    synapse: Synapse
    neuron: Neuron = Neuron()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True, eq=False)
class Network:
    """A chain of layers that sees each sample for `steps` steps, from a state of rest.

    The last layer is the readout, and its potentials are what the probe reads. `classes` gives
    the class of each of its channels (for a dense layer, of each neuron); by default channel k is
    class k. A class's potential is the largest among its neurons, and the label is the class
    with the largest potential at the last step.

    A `graded` network multiplies its first weights by the input's values; any other counts a
    non-zero input as one spike. `training_ids` holds the hashes of the training inputs.
    """

    input_shape: Shape
    layers: tuple[Layer, ...]
    steps: int
    classes: Array | None = None
    encoder: DogEncoder | None = None
    graded: bool = False
    training_ids: Array | None = None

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

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The shape of the input, then of each layer."""
        shapes = [self.input_shape]
        for number, layer in enumerate(self.layers, 1):
            try:
                shapes.append(layer.synapse.output_shape(shapes[-1]))
                np.broadcast_to(layer.neuron.bias_mant, shapes[-1])
            except InputError as error:
                raise InputError(f"Layer {number}: {error}") from None
            except ValueError:
                raise InputError(
                    f"Layer {number}: a bias shaped {np.shape(layer.neuron.bias_mant)} "
                    f"does not broadcast to the layer's {shapes[-1]}."
                ) from None
        return tuple(shapes)

    @property
    def channel_classes(self) -> Array:
        """The class of each readout channel."""
        if self.classes is None:
            return np.arange(self.shapes[-1][0], dtype=np.int32)
        return self.classes

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the traces."""
        readout = (self.steps, self.channel_classes)
        return archive.digest((self.input_shape, self.layers, readout, self.encoder, self.graded))

    def prepare(self, inputs: Array) -> Array:
        """Check a data set's inputs, and shape them as images or as (samples, steps, *input)."""
        size = math.prod(self.input_shape)
        frames = (self.steps, *self.input_shape)
        sample = inputs.shape[1:]
        if sample in (frames, (self.steps, size)):
            if inputs.dtype not in (np.bool_, np.uint8, np.int16):
                inputs = integers("Input spikes", inputs, -(2**15), 2**15 - 1, np.int16)
            return inputs.reshape(len(inputs), *frames)
        wanted = f"spikes shaped {frames}"
        if self.encoder is not None:
            image = self.encoder.image_shape(self.input_shape)
            if sample in (image, (1, *image), (*image, 1), (math.prod(image),)):
                images = inputs.reshape(len(inputs), *image)
                self.encoder.check(images)
                return images
            wanted = f"an image shaped {image} or {wanted}"
        raise InputError(
            f"The inputs are shaped {inputs.shape}, so each sample is {sample}; "
            f"the network takes {wanted}."
        )

    def encode(self, prepared: Array) -> Spikes:
        """The input spikes for rows of what `prepare` returned."""
        if self.encoder is not None and prepared.ndim <= len(self.input_shape):
            return self.encoder.encode(prepared, self.steps)
        return Spikes.from_frames(prepared)


def check_classes(classes: Array, channels: int) -> Array:
    """Check that each channel has a class, and each class a channel."""
    classes = integers("classes", classes, 0, channels - 1, np.int32)
    if classes.shape != (channels,):
        raise InputError(f"classes must list {channels} channels; got shape {classes.shape}.")
    counts = np.bincount(classes)
    if not counts.all():
        raise InputError(f"Class {np.argmin(counts)} has no channel in the readout.")
    return classes
