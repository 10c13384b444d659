"""NetX files as SLAYER writes them, and a script that runs them in lava-dl's own NetX."""

import math

import h5py
import numpy as np


def cuba(vth=80, current=1024, voltage=300, **more):
    values = {"type": "CUBA", "vThMant": vth, "iDecay": current, "vDecay": voltage, **more}
    return {f"neuron/{name}": value for name, value in values.items()}


def dense(weight, **more):
    return {"type": "dense", "shape": [len(weight)], "weight": np.float32(weight), **more}


def conv(weight, before, stride=(1, 1), padding=(0, 0), dilation=(1, 1), groups=1, **more):
    span = (np.array(weight.shape[2:]) - 1) * dilation + 1
    size = (np.array(before[1:]) + 2 * np.array(padding) - span) // stride + 1
    geometry = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    shape = (len(weight), *size.tolist())
    return {"type": "conv", "shape": shape, "weight": np.float32(weight), **geometry, **more}


def write(path, *layers):
    with h5py.File(path, "w") as file:
        for number, layer in enumerate(layers):
            for name, value in layer.items():
                file[f"layer/{number}/{name}"] = (
                    np.array([value], "S10") if name == "type" else value
                )
    return path


def random_layers(seed):
    """Layers that NetX loads without harm, and the shape of their input."""
    random = np.random.default_rng(seed)

    def weights(*shape):
        low, high, step = [(-100, 128, 1), (-200, 255, 1), (-200, 255, 2), (0, 40, 1)][
            random.integers(4)
        ]
        return random.integers(low // step, high // step, shape) * step

    def neuron(count, varied=False):
        decays = random.choice([200, 1024, 4096], (2, count) if varied else 2)
        bias = {"bias": np.float32(random.integers(-9, 20, count))} if random.random() < 0.4 else {}
        return {**cuba(int(random.choice([60, 300])), *decays), **bias}

    shape = input_shape = (2, 8, 7) if seed % 2 == 0 else (40,)
    layers = [{"type": "input", "shape": shape}]
    for channels in ([130 + seed], [4, 6])[seed % 4 // 2] if len(shape) == 3 else ():
        groups = 2 if channels == 6 else 1
        kernel = weights(channels, shape[0] // groups, *random.permutation([2, 3]))
        sizes = (random.permutation(pair) for pair in ([1, 2], [0, 1], [1, 1 + (channels > 9)]))
        layers.append(conv(kernel, shape, *sizes, groups, **neuron(channels)))
        shape = layers[-1]["shape"]
    layers.append({"type": "flatten", "shape": [math.prod(shape), 1, 1]})
    inputs = math.prod(shape)
    for number, outputs in enumerate((20, 12)):
        layer = dense(weights(outputs, inputs), **neuron(outputs, varied=seed % 3 == 0))
        if (seed + number) % 3 == 1:
            loop = np.float32(random.integers(-50, 50, (outputs, outputs)) * 2)
            layer |= {"type": "dense_rec", "weight_rec": loop}
        elif (seed + number) % 3 == 2:
            size = [outputs, outputs, (outputs, inputs), inputs][seed // 3 % 4]
            layer["delay"] = np.float32(random.integers(5, size=size))
        layers.append(layer)
        inputs = outputs
    last = [{}, neuron(4), cuba(2**18 - 1)][seed % 3]
    return [*layers, dense(weights(4, inputs), **last)], input_shape


RUN_NETX = """
import sys
import numpy as np
from lava.lib.dl import netx
from lava.magma.core.run_conditions import RunSteps
from lava.magma.core.run_configs import Loihi2SimCfg
from lava.proc.io import sink, source

for path in sys.argv[1:]:
    frames = np.load(path + ".npy")
    net = netx.hdf5.Network(path, reset_interval=64, reset_offset=1)
    feed = source.RingBuffer(data=np.r_[frames, 0 * frames].T.astype(int))
    feed.s_out.connect(net.inp)
    total = len(frames) + len(net)
    spikes, last = sink.RingBuffer(shape=net.out.shape, buffer=total), sink.Read(buffer=total)
    net.out.connect(spikes.a_in)
    last.connect_var(net.out_layer.neuron.v)
    net.run(RunSteps(total), Loihi2SimCfg(select_tag="fixed_pt"))
    np.savez(path, spikes=spikes.data.get().T[len(net):], v=last.data.get().T[len(net):])
    net.stop()
"""
