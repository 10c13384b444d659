"""What a network is: layers, neurons, encoders, and its folder on disk."""

from lava_reject.network.dog import DogEncoder
from lava_reject.network.encoders import DirectEncoder, LatencyEncoder, RateEncoder
from lava_reject.network.folder import save_network
from lava_reject.network.network import Layer, Network
from lava_reject.network.neuron import Neuron
from lava_reject.network.spikes import Spikes
from lava_reject.network.synapses import Conv, Dense, Pool, Sparse

__all__ = [
    "Conv",
    "Dense",
    "DirectEncoder",
    "DogEncoder",
    "LatencyEncoder",
    "Layer",
    "Network",
    "Neuron",
    "Pool",
    "RateEncoder",
    "Sparse",
    "Spikes",
    "save_network",
]
