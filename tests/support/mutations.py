"""Damages files under a seed, and uses what is left. Run as a script, so that a crash shows.

mutations.py KIND FIRST_SEED LAST_SEED FOLDER
"""

import faulthandler
import gzip
import json
import re
import resource
import shutil
import sys
import warnings
from pathlib import Path

import event_files
import h5py
import nir
import numpy as np
from builders import toy_task
from netx_files import conv, cuba, dense, random_layers, write
from PIL import Image

import lava_reject as lr
from lava_reject.data.event_files import read_events
from lava_reject.data.idx import read_file
from lava_reject.data.images import open_images
from lava_reject.hardware.target import SHIPPED, load_target
from lava_reject.logs.resuming import Bookmark, Checksum
from lava_reject.training.recipe import load_recipe, named_recipes

SAMPLES = Path(__file__).parents[1] / "formats" / "v2"
ODD = (0, -1, 2**31, 2**70, 0.5, float("nan"), "x", "", None, True, [], [1, 2], {"array": 99})


def damage_bytes(path, random):
    content = bytearray(path.read_bytes())
    if random.random() < 0.2:
        del content[random.integers(len(content)) :]
    else:
        reach = min(len(content), random.choice([2000, 12_000, len(content)]))
        for place in random.integers(reach, size=random.integers(1, 9)):
            content[place] = random.choice([0, 255, random.integers(256)])
    path.write_bytes(content)


def other_array(array, random):
    array = np.asarray(array)
    numeric = array.dtype.kind in "iuf" and array.size
    choices = [
        array[None],
        array.ravel()[:1],
        array.ravel()[:0],
        array.T,
        np.array([b"x"]),
        np.float32(3),
    ]
    if array.ndim:
        choices += [array[:-1], array[..., :-1], np.concatenate([array, array])]
    if numeric:
        choices += [
            array * 0,
            array * -1.0,
            array * 1e30,
            array * np.nan,
            array.astype(np.int64) + 10**9,
        ]
    return choices[random.integers(len(choices))]


def damage_tree(path, random):
    """Leaves the container sound, and changes one entry."""
    if h5py.is_hdf5(path):
        with h5py.File(path, "a") as file:
            names = []
            file.visit(names.append)
            name = random.choice(names + list(file.attrs))
            if name in file.attrs:
                file.attrs[name] = ODD[random.choice([0, 1, 2, 4, 5, 6, 7, 11])]
                return
            old = file[name][()] if isinstance(file[name], h5py.Dataset) else 1
            del file[name]
            if random.random() < 0.85:
                new = other_array(old, random)
                text = new.dtype.kind in "OU"
                file[name] = np.vectorize(str, "U")(new).astype("S") if text else new
        return
    entries = dict(np.load(path))
    if random.random() < 0.5 or "header" not in entries:
        name = random.choice(list(entries))
        entries[name] = other_array(entries[name], random)
    else:
        header = node = json.loads(entries["header"].tobytes())
        while True:
            keys = list(node) if isinstance(node, dict) else range(len(node))
            key = (
                "value"
                if node is header and random.random() < 0.9
                else keys[random.integers(len(keys))]
            )
            if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.85):
                break
            node = node[key]
        node[key] = ODD[random.integers(len(ODD))]
        entries["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **entries)


def damage_toml(path, random):
    words = re.split(r"(\w+|\".*?\")", path.read_text())
    odd = ("0", "-1", "1e999", "nan", '"x"', "[]", "[[1]]", "{}", "true", "", "9" * 30, "[" * 3000)
    words[2 * random.integers(len(words) // 2) + 1] = random.choice(odd)
    path.write_text("".join(words))


def simulate(path):
    network = lr.load_network(path)
    if np.prod(network.input_shape) * network.steps < 10**6 and network.steps < 1000:
        lr.Simulator(network).run(np.ones((1, network.steps, *network.input_shape), np.uint8))


def nir_file(path):
    one = np.ones((2, 4, 4))
    nodes = [
        nir.Conv2d((6, 6), np.ones((2, 1, 3, 3)), 1, 0, 1, 1, np.zeros(2)),
        nir.LIF(0.01 * one, one, 0 * one, one),
        nir.SumPool2d(*np.array([[2, 2], [2, 2], [0, 0]])),
        nir.Flatten({"input": np.array([2, 2, 2])}, 0),
        nir.Affine(np.ones((3, 8)), np.ones(3)),
        nir.CubaLIF(*np.ones((5, 3))),
    ]
    nir.write(path, nir.NIRGraph.from_list(*nodes))
    return path


def subjects(folder):
    """For each kind: a sound file, and a use of it."""
    log, policy = SAMPLES / "toy.h5", lr.Policy.load(SAMPLES / "toy.policy")
    network, data = toy_task(1500)
    plain = lr.record(network, data, folder / "plain.h5").log
    traces = lr.ProbeLog.open(plain).read(slice(50))
    np.savez(
        folder / "a.npz",
        potentials=traces.potentials,
        labels=data.labels[:50],
        features=traces.features,
    )
    lr.chain(plain, plain, folder / "chain.policy", risk=0.2, score="fused")
    short = lr.record(network, data, folder / "short.h5", rows=":20").log
    return {
        "log": (
            log,
            lambda path: lr.evaluate(path, policy, decisions=folder / "d.csv", names=True),
        ),
        "npz": (folder / "a.npz", lambda path: lr.compare(path, scores="margin,knn", folds=2)),
        "policy": (SAMPLES / "toy.policy", lambda path: lr.evaluate(log, path)),
        "chain": (folder / "chain.policy", lambda path: lr.evaluate(short, path, fallback=short)),
        "network": (SAMPLES / "network.npz", simulate),
        "net": (write(folder / "a.net", *random_layers(2)[0]), simulate),
        "nir": (nir_file(folder / "a.nir"), simulate),
        "target": (SHIPPED / "loihi2-sim.toml", lambda path: lr.check(network, load_target(path))),
        "recipe": (named_recipes()["dcsnn-mnist"], load_recipe),
    }


def other_subjects(folder):
    """More kinds: each score's policy, and the files of data."""
    network, data = toy_task(1500)
    log = lr.record(network, data, folder / "more.h5").log
    short = lr.record(network, data, folder / "few.h5", rows=":20").log
    found = {}
    for score in ("pnorm", "square", "knn", "fused"):
        path = folder / f"{score}.policy"
        lr.calibrate(log, path, risk=0.3, score=score, early_exit=score == "fused")
        found[score] = path, lambda path: lr.evaluate(short, path)

    first = {"type": "input", "shape": (2, 4, 4), "weight": 40, "bias": 3, **cuba(current=4096)}
    pool = conv(np.ones((1, 1, 2, 2)), (2, 4, 4), (2, 2), **cuba()) | {"type": "pool"}
    last = dense(np.ones((4, 8)), **cuba(weight_exp=1)), {"type": "average", "shape": [2]}
    write(folder / "b.net", first, pool | {"shape": (2, 2, 2), "delay": [1, 2]}, *last)
    with h5py.File(folder / "b.net", "a") as file:
        ours = {"encoder": "direct", "training_ids": [1, 2], "class_names": ["a", "b"]}
        file.update({f"lava_reject/{name}": value for name, value in ours.items()})
    found["pooled-net"] = folder / "b.net", simulate

    events = event_files.random_events(0, size=34, count=40)
    for name, write_events in (
        ("e.bin", event_files.write_bin),
        ("e.aedat", event_files.write_aedat2),
        ("e.npy", np.save),
        ("gesture.npy", event_files.write_gesture),
        ("e.npz", lambda path, events: np.savez(path, **{key: events[key] for key in "txyp"})),
    ):
        write_events(folder / name, events)
        found[name] = folder / name, read_events
    event_files.write_shd(folder / "shd.h5", 2)
    found["shd"] = (
        folder / "shd.h5",
        lambda path: np.asarray(lr.load_data(path).framed((700,), 4).inputs),
    )
    np.savez(
        folder / "d.npz",
        inputs=data.inputs[:9],
        labels=data.labels[:9],
        groups=np.arange(9),
        class_names=list("abc"),
    )
    found["data"] = folder / "d.npz", lr.load_data
    (folder / "i.gz").write_bytes(gzip.compress(b"\0\0\x08\x01\0\0\0\x09" + bytes(range(9))))
    found["idx"] = folder / "i.gz", read_file
    pixels = np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8)
    for suffix in ("png", "jpg", "gif", "tif"):
        Image.fromarray(pixels).save(folder / f"i.{suffix}")
        found[suffix] = folder / f"i.{suffix}", lambda path: open_images([path], "black")

    def resume(path):
        """A log that cannot be resumed is started again, which counts as a refusal here."""
        bookmark, checksum = Bookmark(folder / "r.h5", "run"), Checksum()
        with h5py.File(short) as file:
            checksum.add({n: a[()] for n, a in file.items() if a.maxshape[:1] == (None,)})
        shutil.copyfile(path, folder / "r.partial.h5")
        bookmark.mark(path, 20, checksum.value, lambda: None, now=True)
        if not list(bookmark.salvage(lambda rows, ids: True)):
            raise lr.InputError

    return found | {"resume": (Path(short), resume)}


def main(kinds, first, last, folder):
    warnings.simplefilter("ignore")
    everything = subjects(Path(folder))
    if not set(kinds.split(",")) <= set(everything):
        everything |= other_subjects(Path(folder))
    resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33))
    for kind in kinds.split(","):
        sound, use = everything[kind]
        use(sound)
        path, refused = Path(folder, f"damaged{sound.suffix}"), 0
        for seed in range(int(first), int(last)):
            shutil.copyfile(sound, path.with_name("new"))
            path.with_name("new").replace(path)
            damage = damage_toml if sound.suffix == ".toml" else damage_tree
            has_entries = sound.suffix in (".toml", ".h5", ".npz", ".policy", ".net", ".nir")
            (damage if has_entries and seed % 2 == 0 else damage_bytes)(
                path, np.random.default_rng(seed)
            )
            print(kind, seed, file=sys.stderr, flush=True)
            faulthandler.dump_traceback_later(60, exit=True)
            try:
                use(path)
            except lr.InputError:
                refused += 1
        print(kind, refused)


if __name__ == "__main__":
    faulthandler.enable()
    main(*sys.argv[1:])
