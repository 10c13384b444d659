"""How a network meets its data: the choices that a log and a policy remember."""

import math
import re
from dataclasses import dataclass, fields, replace
from typing import Literal, get_args

import numpy as np

from lava_reject.arguments.arrays import check_integer
from lava_reject.errors import InputError
from lava_reject.storage.schemas import stored

EncoderName = Literal["rate", "latency", "direct", "direct-signed"]
ENCODERS = get_args(EncoderName)
READOUTS = ("spikes", "integrator")
TIME_UNITS = ("s", "ms", "us", "ns")
BACKGROUNDS = ("black", "white")
FRAMEWORKS = ("nir", "snntorch", "norse", "sinabs", "rockpool", "spikingjelly", "spyx", "plain")
RESETS = ("zero", "subtract")
SPIKES = ("one", "several")
NIR_CHOICES = ("framework", "reset", "spikes", "neuron_dt")
Sensor = str | tuple[int, int]
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6}


@stored("Setup")
@dataclass(frozen=True)
class Setup:
    """None leaves a choice to the network, or to the data's files.

    `dt` is in seconds, and `seed` is the rate encoder's. The fields from `sensor` to `pixel_max`
    say how the data is read, and those after them how the network's file is.
    """

    encoder: str | None = None
    steps: int | None = None
    dt: float | None = None
    readout: str | None = None
    seed: int | None = None
    shift: int | None = None  # In pixels, for the copies of each sample.
    sensor: tuple[int, int] | None = None  # The width and height of the event camera.
    time_unit: str | None = None  # Of the events' times.
    swap_xy: bool | None = None
    background: str | None = None  # The colour behind transparent pixels.
    pixel_max: float | None = None  # The value that stands for white.
    framework: str | None = None  # Whose conventions a NIR file follows.
    reset: str | None = None
    spikes: str | None = None  # How many a neuron can give in a step.
    neuron_dt: float | None = None  # The neurons' step, in seconds, where it is not `dt`.
    classes: int | None = None  # Into how many the readout's channels are grouped.
    floating: bool | None = None  # Whether a NIR file runs unquantised.
    # A .net file's first layer rounds direct input down to whole weights. Only old files set it.
    coarse_input: bool | None = None

    def __post_init__(self) -> None:
        choices: dict[str, tuple[str, ...]]
        choices = {"encoder": ENCODERS, "readout": READOUTS, "time_unit": TIME_UNITS}
        choices |= {"background": BACKGROUNDS, "framework": FRAMEWORKS}
        for name, allowed in (choices | {"reset": RESETS, "spikes": SPIKES}).items():
            if (given := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} must be one of {', '.join(allowed)}; got {given!r}.")
        for name, low in (("steps", 1), ("seed", 0), ("shift", 1), ("classes", 2)):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), low, 2**32 - 1)
                object.__setattr__(self, name, int(getattr(self, name)))
        for name, time in (("dt", self.dt), ("neuron_dt", self.neuron_dt)):
            if time is not None and not 0 < time < math.inf:
                raise InputError(f"{name} must be a positive time; got {time}.")
        if self.pixel_max is not None:
            if not 0 < self.pixel_max < math.inf:
                raise InputError(f"pixel_max must be a positive number; got {self.pixel_max}.")
            object.__setattr__(self, "pixel_max", float(self.pixel_max))
        object.__setattr__(self, "sensor", _width_and_height(self.sensor))

    @classmethod
    def of(
        cls,
        encoder: str | None = None,
        steps: int | None = None,
        dt: float | str | None = None,
        readout: str | None = None,
        seed: int | None = None,
        shift: int | None = None,
        *,
        sensor: Sensor | None = None,
        time_unit: str | None = None,
        swap_xy: bool | None = None,
        background: str | None = None,
        pixel_max: float | None = None,
        framework: str | None = None,
        reset: str | None = None,
        spikes: str | None = None,
        neuron_dt: float | str | None = None,
        classes: int | None = None,
    ) -> "Setup":
        """A time may be typed with its unit, as in `1ms`, and `sensor` as in `640x480`."""
        step, size = None if dt is None else seconds(dt), _width_and_height(sensor)
        reading = size, time_unit, swap_xy, background, pixel_max
        own_step = None if neuron_dt is None else seconds(neuron_dt)
        file = framework, reset, spikes, own_step, classes
        return cls(encoder, steps, step, readout, seed, shift or None, *reading, *file)

    @property
    def direct(self) -> bool:
        return self.encoder in ("direct", "direct-signed")

    @property
    def reading(self) -> "Setup":
        """Only the choices of how the data and the network's file are read."""
        return replace(self, encoder=None, steps=None, dt=None, readout=None, seed=None, shift=None)

    def chosen(self) -> dict[str, object]:
        """The choices that were made, by name."""
        every = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in every.items() if value is not None}

    def over(self, others: "Setup | None") -> "Setup":
        """These choices, and for the rest those of `others`."""
        return replace(others or self, **self.chosen())  # type: ignore[arg-type]

    def only(self, *names: str) -> "Setup":
        """Without any other choice."""
        return Setup(**{name: getattr(self, name) for name in names})

    def options(self) -> str:
        """The choices as they are typed."""
        typed = self.chosen()
        for name, time in (("dt", self.dt), ("neuron_dt", self.neuron_dt)):
            if time:
                typed[name] = f"{1000 * time:g}ms" if time < 1 else f"{time:g}s"
        if typed.pop("floating", None):
            typed["target"] = "float"
        return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in typed.items())

    def differences(self, other: "Setup") -> str:
        """Where both made a choice and differ, in words, and the options that give `other`."""
        names = "encoder", "steps", "dt", "readout", *NIR_CHOICES * bool(self.framework), "classes"
        ours, theirs = (setup.only(*names).chosen() for setup in (self, other))
        changed = [
            f"{n} {ours[n]}, not {theirs[n]}" for n in ours if theirs.get(n, ours[n]) != ours[n]
        ]
        if self.floating != other.floating:
            changed.append("floats, not integers" if self.floating else "integers, not floats")
        options = other.only(*names, "floating").options()
        return "; ".join([*changed, f"record them with {options}"]) if changed else ""


def _width_and_height(sensor: Sensor | None) -> tuple[int, int] | None:
    if sensor is None:
        return None
    sides = sensor.lower().split("x") if isinstance(sensor, str) else np.ravel(sensor).tolist()
    if len(sides) != 2 or not all(re.fullmatch(r" *[1-9]\d{0,4} *", str(side)) for side in sides):
        raise InputError(f"sensor must be a width and a height, as in 640x480; got {sensor!r}.")
    return int(sides[0]), int(sides[1])


def seconds(time: float | str) -> float:
    """A number of seconds, from that or from text such as `1ms` or `100 us`."""
    if not isinstance(time, str):
        return float(time)
    typed = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)\s*(\w*)\s*", time.lower())
    # A bare 1 could be a second or a millisecond, but nobody means 0.001 ms.
    if not typed or not (typed[2] in _SECONDS or (not typed[2] and float(typed[1]) < 0.1)):
        raise InputError(f"dt must be typed with its unit, like 1ms or 100us; got {time!r}.")
    return float(f"{float(typed[1]) * _SECONDS.get(typed[2], 1.0):.12g}")
