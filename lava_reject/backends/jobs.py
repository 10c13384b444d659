"""Opening whatever stands for NETWORK: a `Network`, a file, or a PyTorch model."""

from dataclasses import replace
from typing import Any, cast

from lava_reject.backends.base import Backend
from lava_reject.backends.job import Job
from lava_reject.backends.network_job import NetworkJob, network_backend
from lava_reject.backends.pytorch.model import TorchModel, is_torch, is_torch_data, load_model
from lava_reject.backends.targets import Opener
from lava_reject.data import Data, Dataset
from lava_reject.data.classes import ClassNames
from lava_reject.data.dataset import Rows
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.hardware.target import Target
from lava_reject.logs import TraceSpec
from lava_reject.network import Network
from lava_reject.storage.files import PathLike

NetworkLike = Network | TorchModel | PathLike


def open_job(
    network: NetworkLike,
    data: Data,
    rows: Rows,
    download: bool,
    setup: Setup,
    like: TraceSpec | None,
    class_names: ClassNames | None,
    target: Target,
    timeout: float,
) -> Job:
    """Choices that `setup` and `class_names` leave open follow the traces `like`."""
    if is_torch(network):
        model = _model(network, target)
        from lava_reject.backends.pytorch.job import torch_job

        return torch_job(model, data, rows, download, setup, like, class_names)
    if is_torch_data(data, ("DataLoader",)):
        data = read_loader(data, setup.over(like.setup if like else None).steps)
    given = data, rows, download, setup, like, class_names
    return NetworkJob.of(for_loihi(network), *given, Opener(target, timeout))


def backend_for(
    network: NetworkLike, like: TraceSpec | None, setup: Setup, target: Target, timeout: float
) -> Backend:
    """A backend with no data, set up as for the traces `like`."""
    if is_torch(network):
        model = _model(network, target)
        from lava_reject.backends.pytorch.backend import TorchBackend
        from lava_reject.backends.pytorch.job import settled

        return TorchBackend(*settled(model, setup, like))
    return network_backend(for_loihi(network), setup, like, Opener(target, timeout))


def read_loader(loader: Any, steps: int | None) -> Dataset:
    """A torch `DataLoader`'s samples, for a network of ours. Only counts stay on disk."""
    from lava_reject.backends.pytorch.data import read_torch

    data = read_torch(loader, steps)
    return data if data.inputs[0].dtype.kind != "f" else replace(data, inputs=data.inputs.held())  # type: ignore[attr-defined]


def _model(network: NetworkLike, target: Target) -> TorchModel:
    """It runs in torch under any target that needs no Lava."""
    if target.runs not in ("engine", "float"):
        for_loihi(network)
    return load_model(network)


def for_loihi(network: NetworkLike) -> Network | PathLike:
    """The network, if it is one that can be put in Loihi's integers."""
    if is_torch(network):
        raise InputError(
            "A PyTorch model runs as it is, in torch, so it has no form for Lava or a chip. "
            "Export it to NIR, and pass the .nir file."
        )
    return cast(Network | PathLike, network)
