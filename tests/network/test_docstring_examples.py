"""The examples in the docstrings of networks, data and curves give what they show."""

import doctest
import importlib

import pytest

MODULES = (
    *(f"network.{name}" for name in ("network", "neuron", "synapses", "encoders", "dog", "spikes")),
    *("data.dataset", "data.recordings", "data.events", "engine.simulator"),
    *("processes.messages", "risk.curve"),
)


@pytest.mark.parametrize("name", MODULES)
def test_examples(name):
    result = doctest.testmod(importlib.import_module(f"lava_reject.{name}"))
    assert result.attempted
    assert not result.failed
