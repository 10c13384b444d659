"""The targets `float` and `fast` against each framework's own batched run on the CPU.

Each runs its tutorial's small network on the same spikes, with all cores. Prints Markdown rows.
"""

import sys
from functools import partial
from pathlib import Path

import torch
from timing import best, heading, seconds, show_rates

import lava_reject as lr
from lava_reject.backends.misreading import predict
from lava_reject.backends.targets import local_backend
from lava_reject.data.setup import Setup
from lava_reject.importers.sources import open_network
from lava_reject.runtime.parallel import cores

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from framework_models import FRAMEWORKS, STEPS, own_outputs, rate_coded, trained
from nir_exports import exported

BATCHES = (128, 512, 2048)  # The framework gets the best of these.


def own_run(framework, model, spikes, size):
    with torch.no_grad():
        for batch in spikes.split(size):
            own_outputs(framework, model, batch)


def our_run(backend, inputs):
    predict(backend, backend.prepare(inputs))


def main(frameworks=FRAMEWORKS):
    inputs = rate_coded(4000, 8096).inputs
    spikes = torch.tensor(inputs).float()
    torch.set_num_threads(cores())
    for framework in frameworks:
        model = trained(framework)
        graph = exported(framework, model)
        network = lr.load_network(graph, framework=framework, steps=STEPS)
        floats = open_network(graph, Setup(steps=STEPS, framework=framework, floating=True))
        runs = [
            partial(our_run, b, inputs) for b in (local_backend(floats), lr.open_backend(network))
        ]
        runs += [partial(own_run, framework, model, spikes, size) for size in BATCHES]
        taken = best(*(partial(seconds, run) for run in runs), turns=4, pick=min)
        floating, fast, *own = (len(inputs) / time for time in taken)
        for target, rate in (("float", floating), ("fast", fast)):
            show_rates(f"A 784-64-10 export on `{target}`", rate, max(own), framework)


if __name__ == "__main__":
    heading()
    main(sys.argv[1:] or FRAMEWORKS)
