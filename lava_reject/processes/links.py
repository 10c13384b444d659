"""How the host reaches the stock graph: directly on a CPU, or through Intel's adapters on a chip.

`ChipLink` follows the public signatures of Intel's extension. It has never run on a chip.
"""

import importlib
from typing import Any

from lava.magma.core import run_configs
from lava.magma.core.resources import NeuroCore
from lava.utils import loihi

from lava_reject.errors import InputError, RunError
from lava_reject.hardware.chip_form import flushed_interval, reset_interval, within_ranges
from lava_reject.hardware.target import Target
from lava_reject.network import Network, Neuron
from lava_reject.processes.reader.models import StateReaderModel
from lava_reject.processes.reader.process import StateReader


class Link:
    """On a CPU. `models` collects the model of each process, so that Lava searches no folders."""

    on_chip = False

    def __init__(self) -> None:
        self.models: dict[Any, type] = {}

    def interval(self, network: Network) -> int:
        """How often a sample starts."""
        return reset_interval(network)

    def neuron(self, neuron: Neuron) -> Neuron:
        return neuron

    def place(self, process: Any, model: type, layer: int) -> None:
        """Take in a process of the network."""
        self.models[process] = model

    def inward(self, port: Any, bits: int, to_conv: bool) -> Any:
        return port

    def outward(self, port: Any) -> Any:
        return port

    def reader(self, v: Any, interval: int, offset: int) -> Any:
        """What reads `v` after the steps with (step - 1) mod `interval` = `offset`."""
        reader = StateReader(v.shape, interval, offset)
        self.models[reader] = StateReaderModel
        return reader

    def config(self) -> Any:
        return run_configs.Loihi2SimCfg(select_tag="fixed_pt", exception_proc_model_map=self.models)


class ChipLink(Link):
    """On a board. Making one sets the environment by which Lava finds the board."""

    on_chip = True

    def __init__(self, target: Target) -> None:
        super().__init__()
        if not loihi.is_installed():
            raise InputError(
                f"{target.name} needs Intel's Loihi extension for Lava (lava-loihi), which is not "
                "installed; --target loihi2-sim runs the same graph on the CPU."
            )
        self._spike, self._state = (
            importlib.import_module(f"lava.proc.embedded_io.{name}") for name in ("spike", "state")
        )
        self._layers: dict[Any, int] = {}
        host = target.host
        chosen = {"loihi_gen": loihi.ChipGeneration(host.generation)} if host.generation else {}
        try:
            if host.kind == "slurm":
                loihi.use_slurm_host(host.partition, host.board, **chosen)
            elif host.kind == "ethernet":
                paths = [host.binary_path] if host.binary_path else []
                loihi.use_ethernet_host(host.address, *paths, **chosen)
        except (ValueError, OSError) as error:
            raise RunError(f"Lava cannot reach the board of {target.name}: {error}") from None

    def interval(self, network: Network) -> int:
        return flushed_interval(network)

    def neuron(self, neuron: Neuron) -> Neuron:
        return within_ranges(neuron)

    def place(self, process: Any, model: type, layer: int) -> None:
        self._layers[process] = layer

    def inward(self, port: Any, bits: int, to_conv: bool) -> Any:
        kind = self._spike.PyToN3ConvAdapter if to_conv else self._spike.PyToNxAdapter
        adapter = kind(shape=port.shape, num_message_bits=bits)
        port.connect(adapter.inp)
        return adapter.out

    def outward(self, port: Any) -> Any:
        adapter = self._spike.NxToPyAdapter(shape=port.shape)
        port.connect(adapter.inp)
        return adapter.out

    def reader(self, v: Any, interval: int, offset: int) -> Any:
        if len(v.shape) > 1:
            return self._state.ReadConv(shape=v.shape)
        return self._state.Read(shape=v.shape, interval=interval, offset=offset)

    def config(self) -> Any:
        layers = self._layers

        class OnlyOnChip(run_configs.Loihi2HwCfg):
            """Lava's own would move a process with no chip model to the CPU, in silence."""

            def select(self, process: Any, proc_models: Any) -> Any:
                model = super().select(process, proc_models)
                on_cores = any(issubclass(kind, NeuroCore) for kind in model.required_resources)
                if process in layers and not on_cores:
                    raise InputError(
                        f"Layer {layers[process]}'s {type(process).__name__} has no chip model in "
                        "this version of Intel's extension, and would run on the CPU."
                    )
                return model

        return OnlyOnChip(exception_proc_model_map=self.models)


def link_to(target: Target) -> Link:
    return ChipLink(target) if target.on_chip else Link()
