"""`record`: run a network over data, and write what the probe sees."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.arguments.defaults import TIMEOUT
from lava_reject.backends.job import Job
from lava_reject.data import Data
from lava_reject.data.classes import ClassNames
from lava_reject.data.setup import Sensor, Setup
from lava_reject.errors import InputError
from lava_reject.evaluation.diagnosis import diagnose
from lava_reject.evaluation.quantisation import Quantisation, quantisation
from lava_reject.hardware.target import Target, load_target
from lava_reject.logs import Traces
from lava_reject.logs.copies import fold_stream
from lava_reject.logs.writer import write_log
from lava_reject.network import Network
from lava_reject.runtime.cluster import Mapper, cluster
from lava_reject.runtime.parallel import in_threads, spans
from lava_reject.runtime.progress import progress
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_output

Identified = tuple[Traces, Array, Array]


@dataclass(frozen=True)
class Recording:
    """`accuracy` is None without labels. `seconds` is simulation and writing, without start-up.

    `setup` is how the network met the data, and `quantisation` is there for a NIR graph.
    `remarks` report an accuracy at chance, or a layer that never or always spikes.
    """

    log: Path
    samples: int
    accuracy: float | None
    seconds: float
    setup: Setup
    quantisation: Quantisation | None = None
    resumed: int = 0  # The samples that an earlier try had finished.
    remarks: tuple[str, ...] = ()


def record(
    network: Network | PathLike,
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
    class_names: ClassNames | None = None,
    float_rows: int | None = None,
    scheduler: Any = None,
    download: bool = False,
    timeout: float = TIMEOUT,
) -> Recording:
    """Write a probe log of `data`. All targets give the same integers.

    After a break, the same call resumes. `scheduler` is a Dask cluster's address or `Client`.

    `encoder`, `steps`, `dt`, `readout` and `seed` override the network's own. With a `shift`, four
    copies of each sample run too, moved by that many pixels.

    For event recordings, `sensor` is the camera's (width, height), `time_unit` that of their times
    (s, ms, us or ns), and `swap_xy` transposes them. For images, `background` is the colour
    behind transparent pixels, and `pixel_max` the value of white. `class_names` names the network's
    outputs, in order. The log and its policies remember all these.

    For a NIR graph, `float_rows` samples are also run unquantised: by default, as many as take
    about a second. A Lava run that sends nothing for `timeout` seconds counts as stuck.
    """
    check_output(output, network, data)
    check_integer("float_rows", float_rows or 0, 0)
    target = load_target(target)
    setup = Setup.of(
        encoder, steps, dt, readout, seed, shift, sensor=sensor, time_unit=time_unit,
        swap_xy=swap_xy, background=background, pixel_max=pixel_max,
    )  # fmt: skip
    job = Job.of(network, data, rows, download, setup, class_names=class_names)
    spec, data, columns = job.spec, job.data, job.columns
    if scheduler is not None and target.runs != "engine":
        raise InputError(f"A cluster runs the target fast, not {target.name}.")
    run = job.digest(target.name)
    predicted = np.zeros(len(data), np.int32)
    with (
        cluster(scheduler) as mapper,
        write_log(output, spec, target.name, data.first_row, len(data), run) as log,
    ):
        log.resume(lambda rows, ids: np.array_equal(job.identify(job.inputs[rows])[0], ids))
        resumed = log.samples
        predicted[:resumed] = log.predicted()
        with (
            _batches(job, job.inputs[resumed:], target, timeout, mapper) as batches,
            progress("Recording", len(data), resumed) as advance,
        ):
            start = time.perf_counter()
            for traces, ids, trained_on in batches:
                span = slice(log.samples, log.samples + len(traces))
                parts = {name: column[span] for name, column in columns.items()}
                log.append(traces, **parts, input_ids=ids, trained_on=trained_on)
                predicted[span] = traces.predicted
                advance(len(traces))
    seconds = time.perf_counter() - start
    accuracy = None if data.labels is None else float((predicted == data.labels).mean())
    assert spec.setup is not None
    encoded = job.simulator.network.takes_as_images(job.inputs)
    used = spec.setup if encoded else replace(spec.setup, encoder=None, seed=None)
    cost = quantisation(job, predicted, float_rows)
    remarks = diagnose(job, predicted)
    return Recording(Path(output), len(data), accuracy, seconds, used, cost, resumed, remarks)


@contextmanager
def _batches(
    job: Job, inputs: Array, target: Target, timeout: float, mapper: Mapper | None
) -> Iterator[Iterator[Identified]]:
    def identified(batches: Iterator[Traces]) -> Iterator[Identified]:
        done = 0
        for traces in batches:
            yield traces, *job.identify(inputs[done : (done := done + len(traces))])

    if target.runs == "engine" or not len(inputs):
        parts = (inputs[rows] for rows in spans(len(inputs), job.batch_size()))
        with closing(
            (mapper or in_threads)(job.without_data().simulate_identified, parts)
        ) as batches:
            yield batches
    else:
        from lava_reject.backends.lava import runner

        with runner.traces(job.simulator, job.presented(inputs), target, timeout) as traces:
            yield identified(fold_stream(traces, job.spec.copies) if job.shift else traces)
