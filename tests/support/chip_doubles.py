"""Stand-ins for Intel's extension, with its public signatures. They run on the CPU.

As on a chip, the state reader adds a step, and gives unsigned 24-bit values. An adapter refuses
a virtual port just before it, since Lava reshapes and transposes only into a Python process.
"""

import importlib.machinery
import sys
import types

import numpy as np
from lava.magma.core import run_configs
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort, PyRefPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.process.ports.ports import AbstractVirtualPort, InPort, OutPort, RefPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.resources import CPU, Loihi2NeuroCore
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.processes import stock

FAULTS = {}  # What a test plants.
MADE = []


class Adapter(AbstractProcess):
    def __init__(self, shape, num_message_bits=0):
        super().__init__(bits=num_message_bits, kind=type(self).__name__)
        self.inp, self.out = InPort(shape=shape), OutPort(shape=shape)
        MADE.append(self)


class PyToNxAdapter(Adapter):
    def __init__(self, *, shape, num_message_bits=0):
        assert len(shape) == 1
        super().__init__(shape, num_message_bits)


class PyToN3ConvAdapter(Adapter):
    def __init__(self, *, shape, num_message_bits=0):
        assert len(shape) == 3
        super().__init__(shape, num_message_bits)


class NxToPyAdapter(Adapter):
    def __init__(self, *, shape):
        super().__init__(shape)
        FAULTS.get("note", len)(f"spikes {np.prod(shape)}")


@implements(proc=Adapter, protocol=LoihiProtocol)
@requires(CPU)
class AdapterModel(PyLoihiProcessModel):
    inp: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32)
    out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.int32)
    held = None

    def run_spk(self):
        data = self.inp.recv()
        data = data if self.proc_params["bits"] else (data != 0).astype(np.int32)
        if FAULTS.get("late") == self.proc_params["kind"]:
            data, self.held = 0 * data if self.held is None else self.held, data
        self.out.send(data)


class Reader(AbstractProcess):
    def __init__(self, shape, interval, offset):
        super().__init__(shape=shape, interval=interval, offset=offset)
        self.state, self.out = RefPort(shape=shape), OutPort(shape=shape)
        MADE.append(self)
        FAULTS.get("note", len)(f"potentials every {interval}")

    def connect_var(self, var):
        self.state.connect_var(var)


class Read(Reader):
    def __init__(self, *, shape, interval=1, offset=0):
        assert len(shape) == 1
        super().__init__(shape, interval, (offset - FAULTS.get("phase", 0)) % interval)


class ReadConv(Reader):
    def __init__(self, *, shape):
        super().__init__(shape, 1, 0)


@implements(proc=Reader, protocol=LoihiProtocol)
@requires(CPU)
class ReaderModel(PyLoihiProcessModel):
    state: PyRefPort = LavaPyType(PyRefPort.VEC_DENSE, np.int32)
    out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.int32)

    def __init__(self, proc_params):
        super().__init__(proc_params)
        late = FAULTS.get("late") == "Read" and len(proc_params["shape"]) == 1
        self.values = [np.zeros(proc_params["shape"], np.int32)] * (1 + late)

    def run_spk(self):
        self.out.send(self.values[0])

    def post_guard(self):
        return (self.time_step - 1) % self.proc_params["interval"] == self.proc_params["offset"]

    def run_post_mgmt(self):
        self.values = [*self.values[1:], self.state.read().astype(np.int32) % 2**24]


class Loihi2HwCfg(run_configs.Loihi2HwCfg):
    """It takes Lava's fixed-point models, and has them claim a neuron core."""

    def __init__(self, exception_proc_model_map):
        for port in (
            p for made in MADE if isinstance(made, Adapter) for p in made.inp.in_connections
        ):
            assert not isinstance(port, AbstractVirtualPort), "A virtual port feeds an adapter."
        # Or Lava would look for their models by running every file in this folder.
        ours = {made: AdapterModel if isinstance(made, Adapter) else ReaderModel for made in MADE}
        super().__init__(exception_proc_model_map=exception_proc_model_map | ours)

    def select(self, process, proc_models):
        name, model = type(process).__name__, stock._MODELS[type(process)]
        if name == FAULTS.get("no model"):
            return model
        if name == "LIFReset":
            interval = process.proc_params["reset_interval"]
            assert interval & (interval - 1) == 0
            assert process.vth.init < 2**17
            assert process.dv.init < 2**12
        if name == "Dense" and process.weights.shape == FAULTS.get("weights"):
            process.weights.init[0] += 2
        return type(model.__name__, (model,), {"required_resources": [CPU, Loihi2NeuroCore]})


def install(monkeypatch):
    """Put the doubles where Intel's extension would be, and return the faults to plant."""
    contents = {
        "lava.utils.loihi2_profiler": (),
        "lava.proc.embedded_io": (),
        "lava.proc.embedded_io.spike": (PyToNxAdapter, PyToN3ConvAdapter, NxToPyAdapter),
        "lava.proc.embedded_io.state": (Read, ReadConv),
    }
    for name, classes in contents.items():
        module = types.ModuleType(name)
        module.__spec__ = importlib.machinery.ModuleSpec(name, None)
        vars(module).update({kind.__name__: kind for kind in classes})
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(run_configs, "Loihi2HwCfg", Loihi2HwCfg)
    FAULTS.clear()
    return FAULTS
