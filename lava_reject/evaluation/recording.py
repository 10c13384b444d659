"""Writing a job's traces to a log, and how well the network did."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lava_reject.arguments.results import Result
from lava_reject.backends.job import Job
from lava_reject.backends.network_job import NetworkJob
from lava_reject.data import row_ids
from lava_reject.data.setup import Setup
from lava_reject.evaluation.diagnosis import diagnose
from lava_reject.evaluation.quantisation import Quantisation
from lava_reject.logs.writer import write_log
from lava_reject.runtime.cluster import Mapper
from lava_reject.runtime.progress import progress
from lava_reject.storage.files import PathLike


@dataclass(frozen=True, repr=False)
class RecordedLog(Result):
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


def record_job(
    job: Job, output: PathLike, mapper: Mapper | None, cost: Quantisation | None
) -> RecordedLog:
    """It starts with the rows that an earlier try had finished."""
    spec, data, columns = job.spec, job.data, job.columns
    predicted = np.zeros(len(data), np.int32)
    with (
        write_log(output, spec, job.backend.name, data.first_row, len(data), job.digest()) as log,
        job.backend as backend,
    ):
        log.resume(lambda rows, ids: np.array_equal(row_ids(job.inputs[rows]), ids))
        resumed = log.samples
        predicted[:resumed] = log.predicted()
        with (
            closing(backend.traces(job.inputs[resumed:], job.shift, mapper)) as batches,
            progress("Recording", len(data), resumed) as advance,
        ):
            start = time.perf_counter()
            for traces, ids in batches:
                span = slice(log.samples, log.samples + len(traces))
                parts = {name: column[span] for name, column in columns.items()}
                if traces.spike_counts is not None and not (backend.bursts or spec.pooled):
                    narrow = np.min_scalar_type(spec.steps)  # Far quicker to read back.
                    parts["spike_counts"] = traces.spike_counts.astype(narrow)
                log.append(traces, **parts, input_ids=ids, trained_on=job.trained_on(ids))
                predicted[span] = traces.predicted
                advance(len(traces))
        seconds = time.perf_counter() - start - backend.start_up
    accuracy = None if data.labels is None else float((predicted == data.labels).mean())
    assert spec.setup is not None
    used = spec.setup
    if isinstance(job, NetworkJob) and not job.simulator.network.takes_as_images(job.inputs):
        used = replace(used, encoder=None, seed=None)
    remarks = diagnose(job, predicted)
    return RecordedLog(Path(output), len(data), accuracy, seconds, used, cost, resumed, remarks)
