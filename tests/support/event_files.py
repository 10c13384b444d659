"""Event files, written as their makers' tools write them."""

import struct

import h5py
import numpy as np

DTYPE = [("t", "<i8"), ("x", "<i2"), ("y", "<i2"), ("p", "?")]


def random_events(seed, size=128, count=500, label=None, start=0):
    """With a `label`, the events lie in a band of rows that gives it away."""
    random = np.random.default_rng(seed)
    events = np.zeros(count, DTYPE)
    events["t"] = start + np.sort(random.integers(300_000, size=count))
    events["x"], events["y"] = random.integers(size, size=(2, count))
    if label is not None:
        events["y"] = (events["y"] + label * size) // 10
    events["p"] = random.integers(2, size=count)
    return events


def write_bin(path, events):
    t = events["t"]
    columns = events["x"], events["y"], events["p"] << 7 | t >> 16, t >> 8 & 255, t & 255
    path.write_bytes(np.column_stack(columns).astype(np.uint8).tobytes())


def write_aedat2(path, events, chip="ch.unizh.ini.jaer.chip.retina.DVS128"):
    """In a DVS128's addresses, or a DAVIS240's under the name of any other `chip`."""
    header = "#!AER-DAT2.0\r\n# This is a raw AE data file - do not edit\r\n"
    header += f"# AEChip: {chip}\r\n" if chip else ""
    x, y, p = (events[name].astype(int) for name in "xyp")
    address = (179 - y) << 22 | (239 - x) << 12 | p << 11
    if chip.endswith("128"):
        address = (127 - y) << 8 | (127 - x) << 1 | 1 - p
    path.write_bytes(
        header.encode() + np.column_stack([address, events["t"]]).astype(">u4").tobytes()
    )


def write_aedat4(path, events, size=128):
    """An uncompressed file: a header and packets of events, each a FlatBuffers table."""
    description = (
        '<dv version="2.0"><node name="outInfo" path="/mainloop/Recorder/outInfo/">'
        '<node name="0" path="/mainloop/Recorder/outInfo/0/">'
        '<attr key="typeIdentifier" type="string">EVTS</attr><node name="info" path="info/">'
        f'<attr key="sizeX" type="int">{size}</attr><attr key="sizeY" type="int">{size}</attr>'
        "</node></node></node></dv>"
    ).encode()
    header = struct.pack("<I4s5H6x", 24, b"IOHE", 10, 20, 4, 8, 16)
    header += struct.pack("<iiqII", 16, 0, -1, 4, len(description)) + description + b"\0"
    content = b"#!AER-DAT4.0\r\n" + struct.pack("<I", len(header)) + header
    padded = np.dtype(DTYPE, align=True)
    for part in np.array_split(events, 2):
        table = struct.pack("<I4s3H2xiII", 16, b"EVTS", 6, 8, 4, 8, 4, len(part))
        table += part.astype(padded).tobytes()
        content += struct.pack("<iiI", 0, len(table) + 4, len(table)) + table
    path.write_bytes(content)


def write_gesture(path, events):
    np.save(path, np.column_stack([events["x"], events["y"], events["p"], events["t"] / 1000]))


def write_shd(path, samples=6):
    """Returns the spikes counted by hand, in steps of 125 ms: (samples, 8, 700)."""
    random, counts = np.random.default_rng(0), np.zeros((samples, 8, 700), int)
    with h5py.File(path, "w") as file:
        times = file.create_dataset("spikes/times", (samples,), h5py.vlen_dtype(np.float16))
        units = file.create_dataset("spikes/units", (samples,), h5py.vlen_dtype(np.uint16))
        for row in range(samples):
            ticks = np.r_[0, np.sort(random.integers(64, size=900 + row)), 63]
            channels = random.integers(700, size=len(ticks))
            times[row], units[row] = ticks / 64, channels
            np.add.at(counts[row], (ticks // 8, channels), 1)
        file["labels"] = np.arange(samples, dtype=np.uint16) % 3
        file["extra/speaker"] = np.arange(samples, dtype=np.uint16) // 2 + 4
        file["extra/keys"] = np.array([b"zero", b"one", b"two"])
    return counts
