"""`from_torch`: a PyTorch model as it is, with no conversion."""

from collections.abc import Callable
from typing import Any

from lava_reject.backends.pytorch.model import TorchModel


def from_torch(
    model: Any,
    steps: int,
    *,
    readout: str | None = None,
    classes: int | None = None,
    timed: bool | None = None,
    batch_size: int | None = None,
    step: Callable[[Any], Any] | None = None,
    reset: Callable[[], Any] | None = None,
) -> TorchModel:
    """Use a PyTorch model as a network. It runs on its own device, and is left as it was.

    A model from snnTorch, SpikingJelly, Norse, Sinabs or Rockpool needs only `steps`.

    Args:
        model: A `torch.nn.Module`, whose output has a value for each class.
        steps: For each sample.
        readout: What gives the label: most `spikes`, or the highest potential at the last step
            (`integrator`), at its `peak`, or in the `mean`. By default, what the output says.
        classes: Group a population code's outputs, in order, into so many classes.
        timed: Whether samples are frames shaped (steps, ...), or one input for every step. It is
            needed only if the model takes both.
        batch_size: The samples that run at once. By default, 32 to 256, by the model's width.
        step: For any other model: takes one step's inputs, shaped (samples, ...), and returns its
            output, shaped (samples, classes), or a pair of spikes and potentials.
        reset: Puts such a model at rest, before each batch.

    Returns:
        What `record`, `run` and `open_backend` take as their network.

    Example:
        network = lr.from_torch(model, steps=25)
        policy = lr.calibrate(lr.record(network, loader, "test.h5").log, risk="1%").policy
    """
    return TorchModel(model, steps, readout, classes, timed, batch_size, step, reset)
