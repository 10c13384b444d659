"""What a network is: layers, neurons, encoders, and its folder on disk."""

from lava_reject.network.dog import DogEncoder
from lava_reject.network.folder import load_network, save_network
from lava_reject.network.network import Layer, Network
from lava_reject.network.neuron import Neuron
from lava_reject.network.spikes import Spikes
from lava_reject.network.synapses import Conv, Dense, Pool, Sparse

__all__ = [
    "Conv",
    "Dense",
    "DogEncoder",
    "Layer",
    "Network",
    "Neuron",
    "Pool",
    "Sparse",
    "Spikes",
    "load_network",
    "save_network",
]
