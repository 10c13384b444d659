"""NIR graphs: by hand, and from each framework's own exporter."""

import copy
import itertools

import nir
import numpy as np


def graph(shape, *nodes, more=(), **others):
    names = ["in", *map(str, range(len(nodes))), "out"]
    ends = nir.Input(np.array(shape)), nir.Output(np.array([1]))
    named = dict(zip(names, (ends[0], *nodes, ends[1]), strict=True))
    edges = [*itertools.pairwise(names), *more]
    return nir.NIRGraph(named | others, edges, type_check=False)


def full(count, kind, **values):
    return kind(**{name: np.full(count, value, float) for name, value in values.items()})


def exported(framework, model):
    """The graph of one of `framework_models`."""
    import torch

    if framework == "snntorch":
        from snntorch.export_nir import export_to_nir

        model = copy.deepcopy(model)
        for linear, leaky in (model[:2], model[2:]):  # Its exporter needs a value for each neuron.
            leaky.beta = leaky.beta.expand(linear.out_features)
            leaky.threshold = leaky.threshold.expand(linear.out_features)
        return export_to_nir(model, torch.zeros(784))
    if framework == "spikingjelly":
        # The release that installs beside Lava has no exporter. This is what version 2 writes.
        nodes = []
        for linear, lif in (model[:2], model[2:]):
            tau, size = lif.tau * 1e-4, linear.out_features
            nodes += [nir.Linear(linear.weight.detach().numpy())]
            nodes += [full(size, nir.LIF, tau=tau, r=1, v_leak=0, v_threshold=lif.v_threshold)]
        return graph([784], *nodes)
    if framework == "norse":
        from norse.torch import to_nir

        made = to_nir(model, torch.zeros(1, 784))  # It leaves the node of an LICell empty.
        made.nodes["3"] = full(10, nir.CubaLI, tau_syn=5e-3, tau_mem=1e-2, r=1, v_leak=0)
        return made
    if framework == "sinabs":
        from sinabs import to_nir

        return to_nir(model, torch.zeros(1, 1, 784))
    from rockpool.nn.modules.torch.nir import to_nir

    return to_nir(model)
