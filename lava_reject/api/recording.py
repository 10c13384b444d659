"""`record`: run a network over data, and write what the probe sees."""

import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lava_reject.api.targets import Job
from lava_reject.data import Dataset
from lava_reject.defaults import TIMEOUT
from lava_reject.files import PathLike, check_output
from lava_reject.logs.writer import write_log
from lava_reject.network import Network
from lava_reject.progress import progress


@dataclass(frozen=True)
class Recording:
    """`accuracy` is None without labels. `seconds` is simulation and writing, without start-up."""

    log: Path
    samples: int
    accuracy: float | None
    seconds: float


def record(
    network: Network | PathLike,
    data: Dataset | PathLike,
    output: PathLike,
    *,
    target: str = "fast",
    rows: slice | str | None = None,
    download: bool = False,
    timeout: float = TIMEOUT,
) -> Recording:
    """Write a probe log of `data`. All targets give the same integers.

    A Lava run that sends nothing for `timeout` seconds counts as stuck.
    """
    check_output(output, network, data)
    job = Job.of(network, data, target, rows, download)
    simulator, data = job.simulator, job.data
    source: Any
    if target == "fast":
        source = closing(simulator.stream(job.inputs))
    else:
        from lava_reject.processes import runner

        source = runner.traces(simulator, job.inputs, target, timeout)
    right = 0
    with source as batches, progress("Recording", len(data)) as advance:
        start = time.perf_counter()
        with write_log(output, simulator.spec, target, data.first_row) as log:
            for traces in batches:
                span = slice(log.samples, log.samples + len(traces))
                part, (ids, trained_on) = data.take(span), job.identify(span)
                log.append(
                    traces,
                    labels=part.labels,
                    groups=part.groups,
                    input_ids=ids,
                    trained_on=trained_on,
                )
                right += int((traces.predicted == part.labels).sum())
                advance(len(traces))
        seconds = time.perf_counter() - start
    accuracy = None if data.labels is None else right / len(data)
    return Recording(Path(output), len(data), accuracy, seconds)
