"""Event files: N-MNIST's `.bin`, AEDAT 2 and 4, and NumPy arrays."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from lava_reject.arguments.arrays import numbers
from lava_reject.data.events import MICROSECONDS, Events, EventTable
from lava_reject.errors import InputError
from lava_reject.storage.files import open_npz, parsing, reading

_NMNIST = (34, 34)
_GESTURE = (128, 128)
_CLOCK_OVERFLOW = 240
_DAVIS = {"240": (180, 240), "346": (260, 346), "640": (480, 640)}


def read_events(path: Path) -> Events | EventTable:
    """Read a file by its ending. NumPy's files do not state their sensor or their units."""
    expected, reader = _READERS[path.suffix.lower()]
    with reading(path, expected):
        return reader(path)


def _nmnist(path: Path) -> Events:
    raw = np.fromfile(path, np.uint8)
    if len(raw) % 5:
        raise EOFError
    x, y, high, middle, low = raw.reshape(-1, 5).T.astype(np.int64)
    real = y != _CLOCK_OVERFLOW
    if (np.maximum(x, y)[real] >= _NMNIST[0]).any():
        raise ValueError("it has events outside 34 x 34 pixels")
    t = ((high & 127) << 16 | middle << 8 | low) + 2**13 * (~real).cumsum()
    return Events(t[real], x[real], y[real], high[real] >= 128, _NMNIST)


def _aedat(path: Path) -> Events:
    """jAER's format 2.0. Its y counts upward and its x from the right, so both are turned."""
    content = path.read_bytes()
    if content.startswith(b"#!AER-DAT4"):
        return _aedat4(path)
    if content.startswith(b"#!AER-DAT3"):
        raise InputError(
            "it is AEDAT 3, and only AEDAT 2.0 and 4 are read. DVS Gesture's raw files are of this "
            "kind, and hold many gestures each: take dvs-gesture:test, which has one in each file."
        )
    # An event can start with "#" too, but a line of the header is all text.
    header = re.match(rb"#!AER-DAT2\.0\r?\n(?:#[^\x00-\x08\n]*\n)*", content)
    if header is None:
        raise ValueError("no header of AEDAT 2.0 or 4.0")
    if (len(content) - header.end()) % 8:
        raise EOFError
    address, t = (
        np.frombuffer(content, ">u4", offset=header.end()).reshape(-1, 2).T.astype(np.int64)
    )
    t = t + 2**32 * (np.diff(t, prepend=0) < -(2**31)).cumsum()
    named = re.search(r"AEChip: *(?:\w+\.)*(\w+)", header[0].decode("latin-1"))
    chip = named[1] if named else "DVS128"
    if re.fullmatch(r"(DVS|Tmpdiff)128(_PAER)?", chip, re.IGNORECASE):
        if 2 * np.count_nonzero(address >> 16 & 0x7FFF) > len(address):
            raise InputError("its events are not a DVS128's, and its header names no other camera.")
        address, t = address[address >> 15 & 1 == 0], t[address >> 15 & 1 == 0]  # Not sync marks.
        x, y = 127 - (address >> 1 & 127), 127 - (address >> 8 & 127)
        return Events(t, x, y, address & 1 == 0, _GESTURE)
    if not (davis := re.match(f"davis({'|'.join(_DAVIS)})", chip, re.IGNORECASE)):
        raise InputError(
            f"it comes from a {chip}, and AEDAT 2.0 is read only from a DVS128, DAVIS240, DAVIS346 "
            "or DAVIS640. Save its events as AEDAT 4, or as an .npz with t, x, y and p."
        )
    height, width = _DAVIS[davis[1]]
    real = address & (1 << 31 | 1 << 10) == 0  # Not grey levels, motion readings or triggers.
    address, t = address[real], t[real]
    x, y = width - 1 - (address >> 12 & 1023), height - 1 - (address >> 22 & 511)
    return Events(t, x, y, address >> 11 & 1 == 1, (height, width))


def _aedat4(path: Path) -> Events:
    try:
        import aedat
    except ImportError:
        raise InputError(
            "reading AEDAT 4 needs the aedat package, in the extra 'events'."
        ) from None
    try:
        decoder = aedat.Decoder(path)
        streams = {n: s for n, s in decoder.id_to_stream().items() if s["type"] == "events"}
        if not streams:
            raise InputError("it has no stream of events.")
        packets = [packet["events"] for packet in decoder if packet["stream_id"] == min(streams)]
    except RuntimeError as error:
        raise (EOFError() if "fill whole buffer" in str(error) else ValueError(error)) from None
    sensor = streams[min(streams)]["height"], streams[min(streams)]["width"]
    return Events.of(np.concatenate(packets) if packets else dict.fromkeys("txyp", ()), sensor)


def _npy(path: Path) -> EventTable:
    """A structured array, or DVS Gesture as tonic keeps it: x, y, polarity and milliseconds."""
    with parsing():
        table = np.lib.format.open_memmap(path, "r")
    if table.dtype.names:
        return EventTable.of(table)
    if table.shape[1:] != (4,) or not np.isin(numbers("events", table)[:, 2], (-1, 0, 1, 2)).all():
        raise InputError(
            f"it holds an array of {table.shape}. Events need the fields t, x, y and p, or DVS "
            "Gesture's four columns: x, y, polarity and milliseconds."
        )
    sensor = _GESTURE if (table[:, :2] < _GESTURE).all() else None
    return EventTable.of(dict(zip("xypt", table.T, strict=True)), sensor, MICROSECONDS["ms"])


def _npz(path: Path) -> EventTable:
    with open_npz(path) as entries:
        return EventTable.of(entries)


_READERS: dict[str, tuple[str, Callable[[Path], Events | EventTable]]] = {
    ".bin": ("an N-MNIST recording", _nmnist),
    ".aedat": ("an AEDAT file", _aedat),
    ".aedat4": ("an AEDAT 4 file", _aedat4),
    ".npy": ("an .npy of events", _npy),
    ".npz": ("an .npz of events", _npz),
}
SUFFIXES = tuple(_READERS)
