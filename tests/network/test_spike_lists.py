"""Frames as lists of events."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lava_reject.network import Spikes


@given(
    st.lists(st.sampled_from([0, 0.02, 0.5, 1]), min_size=1, max_size=6),
    st.integers(1, 100),
    st.sampled_from([(bool, 1), (np.uint8, 1), (np.uint8, 2), (np.uint8, 255), (np.int16, -3)]),
    st.integers(0, 2**16),
)
def test_any_frames_come_back_whole(densities, size, kind, seed):
    """Dense samples may follow empty ones, and one value anywhere may be the only payload."""
    rng, (dtype, payload) = np.random.default_rng(seed), kind
    frames = np.stack([rng.random((3, size)) < density for density in densities]).astype(dtype)
    frames.flat[rng.integers(frames.size)] = payload
    spikes = Spikes.from_frames(frames)
    assert len(spikes.lines) == np.count_nonzero(frames)
    assert bool(len(spikes.values)) == (payload != 1)
    assert np.array_equal([spikes.frames(row, size) for row in range(len(frames))], frames)
