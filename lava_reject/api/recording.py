"""`record` and `open_backend`: run a network, and keep what the probe sees."""

from __future__ import annotations

from typing import Any

from lava_reject.arguments.arrays import check_integer
from lava_reject.arguments.defaults import TIMEOUT
from lava_reject.backends.base import Backend
from lava_reject.backends.jobs import NetworkLike, backend_for, open_job
from lava_reject.data import Data
from lava_reject.data.classes import ClassNames
from lava_reject.data.setup import Sensor, Setup
from lava_reject.evaluation.quantisation import quantisation
from lava_reject.evaluation.recording import RecordedLog, record_job
from lava_reject.hardware.target import Target, load_target
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, first_of, load_policy
from lava_reject.runtime.cluster import cluster
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_outputs


def record(
    network: NetworkLike,
    data: Data,
    output: PathLike,
    *,
    target: Target | PathLike = "fast",
    rows: slice | str | None = None,
    encoder: str | None = None,
    steps: int | None = None,
    dt: float | str | None = None,
    readout: str | None = None,
    seed: int | None = None,
    shift: int = 0,
    sensor: Sensor | None = None,
    time_unit: str | None = None,
    swap_xy: bool | None = None,
    background: str | None = None,
    pixel_max: float | None = None,
    framework: str | None = None,
    reset: str | None = None,
    spikes: str | None = None,
    neuron_dt: float | str | None = None,
    classes: int | None = None,
    class_names: ClassNames | None = None,
    float_rows: int | None = None,
    accept_loss: bool = False,
    scheduler: Any = None,
    download: bool = False,
    timeout: float = TIMEOUT,
    overwrite: bool = False,
) -> RecordedLog:
    """Run a network over data, and write a probe log. After a break, the same call resumes.

    The log and its policies remember the options from `encoder` to `class_names`.

    Args:
        network: A shipped one's name, a folder of ours, a `.net` or `.nir` file, a `Network`,
            what `from_torch` gives, or `model.py:factory`.
        data: A name, a folder, a file, or a `Dataset`. Inputs are images shaped (samples, ...), or
            spikes shaped (samples, steps, ...). A PyTorch model also takes torch's `Dataset` or
            `DataLoader`.
        output: The log to write.
        target: `fast`, `lava-cpu`, `loihi2-sim`, a board, or a TOML file, which all give equal
            integers. `float` runs a NIR graph unquantised.
        rows: Only these rows: `"A:B"` or a slice.
        encoder: For images: `rate`, `latency`, `direct` or `direct-signed`.
        steps: For each sample, in place of the network's own.
        dt: A step's length, in seconds or as in `"1ms"`.
        readout: Take the label from `spikes`, or from an `integrator`.
        seed: Seeds the rate encoder.
        shift: Also run four copies of each sample, moved by so many pixels.
        sensor: For events: the camera's (width, height), where the files do not give it.
        time_unit: Of the events' times: `s`, `ms`, `us` or `ns`.
        swap_xy: Whether to transpose the events.
        background: For images: the colour behind transparent pixels, `black` or `white`.
        pixel_max: The value of a white pixel, where that is not 255 or 1.
        framework: Who wrote a NIR graph: `nir`, `snntorch`, `norse`, `sinabs`, `rockpool`,
            `spikingjelly` or `spyx`. It is needed where the plausible readings disagree.
        reset: Its neurons' reset, `zero` or `subtract`. By default, the framework's.
        spikes: Whether they give `one` spike a step or `several`. By default, as in the framework.
        neuron_dt: Their step, where it is neither the framework's nor, for `nir`, `dt`.
        classes: Group the outputs, in order, into so many classes.
        class_names: The names of the network's outputs, in order.
        float_rows: For a NIR graph: how many samples to run unquantised too. By default, as many as
            take about a second.
        accept_loss: Go on even if the integers cost over 2 points of accuracy, or without labels a
            tenth of the answers.
        scheduler: A Dask cluster's address or `Client`.
        download: Whether to fetch a named data set that does not ship.
        timeout: The seconds without progress after which Lava counts as stuck.
        overwrite: Whether `output` may replace a file of another kind.

    Returns:
        The log's path, the accuracy, and remarks on anything that looks wrong.

    Example:
        print(lr.record("dcsnn-mnist", "mnist:test", "test.h5").accuracy)
    """
    check_outputs({"log": output}, (network, data, target), overwrite)
    check_integer("float_rows", float_rows or 0, 0)
    setup = Setup.of(
        encoder, steps, dt, readout, seed, shift, sensor=sensor, time_unit=time_unit,
        swap_xy=swap_xy, background=background, pixel_max=pixel_max,
        framework=framework, reset=reset, spikes=spikes, neuron_dt=neuron_dt, classes=classes,
    )  # fmt: skip
    target = load_target(target)
    job = open_job(network, data, rows, download, setup, None, class_names, target, timeout)
    cost = quantisation(job, float_rows, accept_loss)
    with cluster(scheduler) as mapper:
        return record_job(job, output, mapper, cost)


def open_backend(
    network: NetworkLike,
    target: Target | PathLike = "fast",
    *,
    policy: Policy | Chain | PathLike | None = None,
    pixel_max: float | None = None,
    timeout: float = TIMEOUT,
) -> Backend:
    """A network on a target, for an application that feeds it samples as they come.

    Args:
        network, target, timeout: As for `record`. `load_network` takes the other options.
        policy: Set the network up as it was for this policy's log.
        pixel_max: The value of a white pixel. By default it is the policy's; or else 255 for bytes,
            and for floats 1 or 255, as each call's values suggest.

    Returns:
        A `Backend`. On the Lava targets, its first call starts a runtime that serves all others.

    Example:
        decider = policy.decider()
        with lr.open_backend("dcsnn-mnist", "lava-cpu", policy=policy) as backend:
            (decision,) = backend.decide(image[None], decider)
    """
    spec = None if policy is None else first_of(load_policy(policy)).spec
    return backend_for(network, spec, Setup(pixel_max=pixel_max), load_target(target), timeout)
