"""A bug in our own reading code shows as itself, and is not blamed on the user's file."""

from pathlib import Path

import event_files
import numpy as np
import pytest
from netx_files import dense, write
from PIL import Image

import lava_reject as lr
from lava_reject.data.event_files import read_events
from lava_reject.data.images import open_images
from lava_reject.logs.resuming import Bookmark

SAMPLES = Path(__file__).parents[1] / "formats" / "v2"


def netx(folder):
    lr.load_network(write(folder / "a.net", dense(np.eye(3))))


def events(folder):
    np.save(folder / "a.npy", event_files.random_events(0))
    read_events(folder / "a.npy")


def image(folder):
    Image.new("L", (4, 4)).save(folder / "a.png")
    open_images([folder / "a.png"], None)


def npz_log(folder):
    np.savez(folder / "a.npz", potentials=np.eye(3))
    lr.ProbeLog.open(folder / "a.npz")


def resume(folder):
    bookmark = Bookmark(folder / "a.h5", "run")
    (folder / "a.partial.h5").write_bytes((SAMPLES / "toy.h5").read_bytes())
    bookmark.mark(folder / "a.partial.h5", 5, 0, lambda: None, now=True)
    list(bookmark.salvage(lambda rows, ids: True))


READERS = {
    "importers.netx.named_encoder": netx,
    "importers.netx._mantissas": netx,
    "logs.log.trace_spec": lambda folder: lr.ProbeLog.open(SAMPLES / "toy.h5"),
    "logs.log._plain": lambda folder: lr.ProbeLog.open(SAMPLES / "toy.h5").read(),
    "logs.foreign.check_keys": npz_log,
    "logs.resuming._batches": resume,
    "policy.policy.Policy.decide_at": lambda folder: lr.Policy.load(SAMPLES / "toy.policy"),
    "network.network.output_names": lambda folder: lr.load_network(SAMPLES / "network.npz"),
    "data.events.numbers": events,
    "data.images._opaque": image,
}


@pytest.mark.parametrize("place", READERS)
def test_a_planted_bug_surfaces_as_itself(tmp_path, monkeypatch, place):
    for kind in (TypeError, AttributeError, AssertionError, KeyError, IndexError):

        def bug(*arguments, kind=kind):
            raise kind("planted")

        monkeypatch.setattr(f"lava_reject.{place}", bug)
        with pytest.raises(kind, match="planted"):
            READERS[place](tmp_path)
