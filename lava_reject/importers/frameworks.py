"""What each framework means by the NIR nodes that it writes.

Exporters depart from NIR's equations, and none says how its neurons reset. Each class here follows
one framework's exporter and its neurons' own update.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array, check_each
from lava_reject.data.setup import Setup
from lava_reject.importers.imported import DEFAULT_DT
from lava_reject.importers.real import Firing

_EXPORT_DT = 1e-4  # The step for which snnTorch and SpikingJelly write their time constants.
_ONE, _ZERO = np.ones(1), np.zeros(1)
_Choices = tuple[tuple[str, str], ...]  # Pairs of a reset and spikes.


@dataclass(frozen=True, eq=False)
class Cell:
    """A neuron node's parameters, in one shape. Those that its kind lacks are None."""

    r: Array
    tau: Array | None  # The membrane's.
    tau_syn: Array | None
    w_in: Array
    v_leak: Array
    v_threshold: Array | None
    v_reset: Array


class Decays(NamedTuple):
    """The fractions of u and of v that a step takes, and the gain from the input to v."""

    lost_u: Array
    lost_v: Array
    gain: Array


class Nir:
    """NIR's equations, by Euler's method. The other frameworks override what they do otherwise."""

    reset, spikes = "zero", "one"  # Its defaults.
    usual: _Choices = (("zero", "one"),)  # What its users commonly choose.
    at_threshold = False
    lag = 0  # The steps from crossing the threshold to the spike.
    channels_last = False

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        """The neurons' step in the file's unit of time, where the user gave none."""
        return setup.dt or DEFAULT_DT

    def could_write(self, cell: Cell, dt: float) -> bool:
        """Whether a working network of this framework can give such a node."""
        if cell.tau is None:
            return cell.v_threshold is None or bool(np.abs(cell.r).max() * dt >= 0.01)
        steps = cell.tau / dt
        return bool(steps.min() >= 1 - 1e-5 and (steps.min() < 1000 or np.isinf(steps).all()))

    def decays(self, cell: Cell, dt: float) -> Decays:
        lost_v, gain_v = _ZERO, self._integrator_gain(cell, dt)
        if cell.tau is not None:
            lost_v, gain_v = _euler("tau", cell.tau, cell.r, dt)
        lost_u, gain_u = _ONE, _ONE
        if cell.tau_syn is not None:
            lost_u, gain_u = _euler("tau_syn", cell.tau_syn, cell.w_in, dt)
        return Decays(lost_u, lost_v, gain_u * gain_v)

    def start(self, cell: Cell, threshold: Array) -> Array:
        """The potential from which a spiking neuron starts."""
        return np.where(threshold > 0, 0, cell.v_reset)

    def firing(self, cell: Cell, setup: Setup) -> Firing:
        zero, several = setup.reset == "zero", setup.spikes == "several"
        return Firing(zero, not zero, several=several, at_threshold=self.at_threshold)

    def _integrator_gain(self, cell: Cell, dt: float) -> Array:
        return cell.r * dt


class Plain(Nir):
    """Euler's method, where r is an integrator's gain in a step, and v starts at v_reset."""

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        timed = (cell for cell in cells if cell.tau is not None)
        own = all(_unit_gain(cell.tau, cell.r, _EXPORT_DT) for cell in timed)
        return _EXPORT_DT if own else super().step(cells, setup)

    def start(self, cell: Cell, threshold: Array) -> Array:
        return cell.v_reset

    def _integrator_gain(self, cell: Cell, dt: float) -> Array:
        return cell.r


class SnnTorch(Nir):
    """It writes tau = dt / (1 - beta), and clamps beta only as it runs. It resets a step late."""

    reset = "subtract"
    usual: _Choices = (("zero", "one"), ("subtract", "one"))

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        return _EXPORT_DT

    def could_write(self, cell: Cell, dt: float) -> bool:
        gains = _unit_gain(cell.tau, cell.r, dt) and _unit_gain(cell.tau_syn, cell.w_in, dt)
        sums = cell.v_threshold is None and not np.ptp(cell.r)  # A readout that was added by hand.
        return gains and (cell.tau is not None or sums) and _at_zero(cell)

    def decays(self, cell: Cell, dt: float) -> Decays:
        lost_u = _ONE if cell.tau_syn is None else np.clip(dt / cell.tau_syn, 0, 1)
        return Decays(lost_u, _ZERO if cell.tau is None else np.clip(dt / cell.tau, 0, 1), _ONE)

    def firing(self, cell: Cell, setup: Setup) -> Firing:
        usual = super().firing(cell, setup)
        if usual.resets:  # Synaptic zeroes the next step's potential, with that step's input.
            return replace(usual, refractory=cell.tau_syn is not None)
        return replace(usual, subtracts=False, subtracts_late=True)


class SpikingJelly(Nir):
    """It follows the equations, with a step that r shows unless every neuron's input decays."""

    at_threshold = True

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        showing = (cell for cell in cells if cell.tau is None or (cell.r > 1).all())
        shown = ((1 if cell.tau is None else cell.tau) / cell.r for cell in showing)
        return float(next(shown, np.array(_EXPORT_DT)).flat[0])

    def could_write(self, cell: Cell, dt: float) -> bool:
        if cell.v_threshold is None or np.ptp(cell.r) or not (_round(dt) and dt <= 0.01):
            return False
        if cell.tau is None:
            return _close(cell.r * dt, 1)
        gain = _unit_gain(cell.tau, cell.r, dt) or (_close(cell.r, 1) and cell.tau.max() < 50 * dt)
        rests = _close(cell.v_leak, cell.v_reset) and _unit_gain(cell.tau_syn, cell.w_in, dt)
        return gain and rests and not np.ptp(cell.tau) and super().could_write(cell, dt)

    def start(self, cell: Cell, threshold: Array) -> Array:
        return cell.v_reset


class Norse(Nir):
    """Input goes straight into the current. Version 1.1 multiplies each tau by the step."""

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        return DEFAULT_DT

    def could_write(self, cell: Cell, dt: float) -> bool:
        timed = cell.tau is None or dt * dt * (1 - 1e-5) <= cell.tau.min() < 1000 * dt
        return _close(cell.r, 1) and _close(cell.w_in, 1) and bool(timed)

    def decays(self, cell: Cell, dt: float) -> Decays:
        if cell.tau is None:
            return Decays(_ONE, _ZERO, _ONE)
        scale = dt if _scaled(cell, dt) else 1
        lost_v, gain = _euler("tau", cell.tau / scale, _ONE, dt)
        if cell.tau_syn is None:
            return Decays(_ONE, lost_v, gain)
        return Decays(_euler("tau_syn", cell.tau_syn / scale, _ONE, dt)[0], lost_v, gain)

    def start(self, cell: Cell, threshold: Array) -> Array:
        return cell.v_reset if cell.tau is None else cell.v_leak


class Sinabs(Nir):
    """tau is in steps, and decays are exponential. LIF scales its input, and ExpLeak does not."""

    reset, spikes, at_threshold = "subtract", "several", True
    usual = (("subtract", "several"), ("subtract", "one"), ("zero", "one"))

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        return 1.0

    def could_write(self, cell: Cell, dt: float) -> bool:
        timed = cell.tau is None or bool(np.median(cell.tau) >= dt)
        return timed and cell.tau_syn is None and _close(cell.r, 1) and _at_zero(cell)

    def decays(self, cell: Cell, dt: float) -> Decays:
        lost = _exponential("tau", cell.tau, dt)
        return Decays(_ONE, lost, _ONE if cell.tau is None or cell.v_threshold is None else lost)


class Rockpool(Nir):
    """Decays are exponential, and a current decays after its input. r = exp(-dt / tau) tau / dt."""

    reset, spikes, at_threshold = "subtract", "several", True
    usual = (("subtract", "several"), ("subtract", "one"))

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        from scipy.special import lambertw

        for cell in cells:
            if cell.tau is not None and cell.r.min() > 0 and np.isfinite(cell.tau).all():
                return float(f"{cell.tau.flat[0] * lambertw(1 / cell.r.flat[0]).real:.5g}")
        return DEFAULT_DT

    def could_write(self, cell: Cell, dt: float) -> bool:
        if cell.tau is None or not (_round(dt) and _close(cell.w_in, 1) and _at_zero(cell)):
            return False
        return _close(cell.r, np.exp(-dt / cell.tau) * cell.tau / dt)

    def decays(self, cell: Cell, dt: float) -> Decays:
        lost_v = _exponential("tau", cell.tau, dt)
        if cell.tau_syn is None:  # A node that does not spike is a current: ExpSynTorch.
            return Decays(_ONE, lost_v, 1 - lost_v if cell.v_threshold is None else _ONE)
        lost_u = _exponential("tau_syn", cell.tau_syn, dt)
        return Decays(lost_u, lost_v, 1 - lost_u)


class Spyx(SnnTorch):
    """Its step is 1, and r = beta. A spike comes a step late, and a readout is summed over time."""

    usual, lag, channels_last = (("subtract", "one"),), 1, True

    def step(self, cells: Sequence[Cell], setup: Setup) -> float:
        return 1.0

    def could_write(self, cell: Cell, dt: float) -> bool:
        beta = _ONE if cell.tau is None else 1 - dt / cell.tau
        never_resets = cell.v_threshold is None and _close(cell.r, 1) and beta.min() >= 0  # PSU_LIF
        return (_close(cell.r, beta) or bool(never_resets)) and _at_zero(cell)

    def decays(self, cell: Cell, dt: float) -> Decays:
        lost_u, lost_v, gain = super().decays(cell, dt)
        summed = cell.v_threshold is None and cell.tau is not None and cell.tau_syn is None
        return Decays(lost_v, _ZERO, gain) if summed else Decays(lost_u, lost_v, gain)

    def firing(self, cell: Cell, setup: Setup) -> Firing:
        usual = Nir.firing(self, cell, setup)
        return super().firing(cell, setup) if cell.tau_syn is None else usual


FRAMEWORKS: dict[str, Nir] = {
    "nir": Nir(),
    "snntorch": SnnTorch(),
    "spikingjelly": SpikingJelly(),
    "rockpool": Rockpool(),
    "norse": Norse(),
    "sinabs": Sinabs(),
    "spyx": Spyx(),
    "plain": Plain(),
}


def plausible_readings(cells: Sequence[Cell], setup: Setup) -> list[Setup]:
    """The `setup` with each framework, reset and spikes that the nodes allow, likeliest first."""
    if setup.framework:
        own = FRAMEWORKS[setup.framework]
        dt = setup.neuron_dt or DEFAULT_DT
        if isinstance(own, Norse) and dt != DEFAULT_DT and any(_scaled(c, dt) for c in cells):
            warnings.warn(
                "Norse 1.1 scales its time constants by the dt given to to_nir, which the file "
                f"does not hold. This reading is right only if that was dt={dt:g}.",
                stacklevel=1,
            )
        return [setup.over(Setup(reset=own.reset, spikes=own.spikes))]
    with np.errstate(all="ignore"):
        names = [name for name in FRAMEWORKS if name != "plain" and _wrote(name, cells, setup)]
        steps = [FRAMEWORKS[name].step(cells, setup) for name in names if name != "nir"]
    writers = [Setup(framework=name) for name in names]
    usual_step = "rockpool" in names or any(_close(step, _EXPORT_DT, 0) for step in steps)
    shown = usual_step and any((cell.r != 1).any() for cell in cells)
    if "nir" in names and shown and not (setup.dt or setup.neuron_dt):
        writers = writers[1:]  # Our default step is no evidence against the file's own.
    elif "nir" not in names and not shown:
        if all(cell.tau is None for cell in cells):
            writers.insert(0, Setup(framework="nir", neuron_dt=1.0))
        elif not names:
            per_step = any(c.tau is None and c.v_threshold is not None for c in cells)
            writers = [Setup(framework="plain" if per_step else "nir")]
    every = (
        setup.over(replace(writer, reset=reset, spikes=spikes))
        for writer in writers
        for reset, spikes in FRAMEWORKS[str(writer.framework)].usual
    )
    return list(dict.fromkeys(every))


def _wrote(name: str, cells: Sequence[Cell], setup: Setup) -> bool:
    framework = FRAMEWORKS[name]
    dt = setup.neuron_dt or framework.step(cells, setup)
    return 0 < dt < np.inf and all(framework.could_write(cell, dt) for cell in cells)


def _scaled(cell: Cell, dt: float) -> bool:
    """Whether Norse has multiplied tau by the step. No real tau is under a step."""
    return cell.tau is not None and bool(cell.tau.max() < dt * (1 - 1e-5))


def _euler(name: str, tau: Array, factor: Array, dt: float) -> tuple[Array, Array]:
    """The fraction that decays in a step, and the gain on the input. An infinite tau is no leak."""
    rule = f"at least the step dt, {dt:g} s (see --framework and --neuron-dt)"
    check_each(name, tau, tau >= dt * (1 - 1e-5), rule)
    return np.minimum(dt / tau, 1), np.where(np.isinf(tau), 1, dt / tau * factor)


def _exponential(name: str, tau: Array | None, dt: float) -> Array:
    if tau is None:
        return _ZERO
    check_each(name, tau, tau > 0, "positive")
    return -np.expm1(-dt / tau)


def _unit_gain(tau: Array | None, factor: Array, dt: float) -> bool:
    return tau is None or _close(np.where(np.isinf(tau), dt, tau / factor), dt, 0)


def _at_zero(cell: Cell) -> bool:
    return not (cell.v_leak.any() or cell.v_reset.any())


def _round(dt: float) -> bool:
    """Whether someone could have typed it."""
    return _close(float(f"{dt:.2g}"), dt, 0)


def _close(found: Array | float, wanted: Array | float, slack: float = 1e-6) -> bool:
    return bool(np.allclose(found, wanted, 1e-4, slack))
