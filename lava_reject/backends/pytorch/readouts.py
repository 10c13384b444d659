"""Which signal a model's output is made of, and how that gives its label."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from lava_reject.backends.pytorch.running import Plan, Run, Source
from lava_reject.errors import InputError

Reading = tuple[Source, str | None]  # A signal, and how it is taken over time, if it is.
_OVER_TIME = {
    "mean": lambda signal: signal.sum(1),
    "integrator": lambda signal: signal[:, -1],
    "peak": lambda signal: signal.amax(1),
}
_OPTIONS = "readout='spikes', 'integrator' (the last value), 'peak' or 'mean'"


class UnclearError(InputError):
    """The model ran, but its label has several readings."""


def with_readout(plan: Plan, inputs: Any, asked: str | None) -> Plan:
    """The plan with its `source`. Its `readout` is None where only the last value suggests itself.

    If no step's signal explains the output, the source is "returned" and the readout is "whole".
    """
    run = _driven(plan, inputs)
    calls = zip(*run.returned, strict=False) if plan.stepped else ([t] for t in run.returned[0])
    outputs = [torch.cat([run.by_step(t) for t in same], 1) for same in calls if same[0].ndim]
    scores = [output.flatten(2) for output in outputs if _is_scores(output, len(inputs))]
    if scores and scores[0].shape[1] not in (1, plan.steps):
        raise InputError(f"it gave {scores[0].shape[1]} steps.")
    signals = _signals(plan, run, len(inputs))
    found = [reading for output in scores if (reading := _explained(signals, output, plan.steps))]
    if not found and not (outputs and _is_scores(outputs[0], len(inputs))):
        shapes = [tuple(tensor.shape) for tensor in run.returned[0][:3]]
        raise InputError(f"it gave {shapes} for {len(inputs)} samples, not a value for each class.")
    source, readout = _chosen(found, asked) if found else _as_returned(scores, plan, asked)
    if source == "output":
        spikes = signals[source]
        if readout in (None, "mean") and bool(((spikes % 1 == 0) & (spikes >= 0)).all()):
            readout = "spikes"
        elif readout is None and (spikes == 0).float().mean() > 0.1:  # Graded spikes.
            readout = "mean"
        never_resets = getattr(plan.last and plan.last.module, "reset_mechanism", "") == "none"
        both = "potential" in signals and any(_same(signals["potential"], o) for o in scores)
        if never_resets and both and asked is None:
            raise UnclearError(
                "The model gives both the spikes and the potentials of neurons that never reset. "
                f"Say which its label comes from, with {_OPTIONS}."
            )
    elif source in ("head", "returned") and readout is None:
        if plan.last is None and plan.steps > 1 and asked is None:
            raise UnclearError(f"Say how the steps' outputs give the label, with {_OPTIONS}.")
        readout = "mean"
    if asked is None or asked == readout:
        return replace(plan, source=source, readout=readout)
    if asked == "spikes" and source == "potential":
        source = "output"
    elif asked != "spikes" and readout == "spikes":
        source = "potential"
    if readout == "whole" or (source != "returned" and source not in signals):
        raise UnclearError(f"The model shows no value in each step for readout={asked!r}.")
    return replace(plan, source=source, readout=asked)


def in_proportion(ours: Any, theirs: Any) -> Any:
    """Which rows of `theirs` are ours but for a scale and offsets, before or after a softmax."""
    found = torch.zeros(len(ours), dtype=torch.bool, device=ours.device)
    ours = _centred(ours)
    for form in (theirs, theirs.log()):
        form = _centred(form)
        scale = ((form * ours).sum(1) / (ours * ours).sum(1)).nanmedian()
        error = (form - scale * ours).abs().amax(1)
        found |= (scale > 0) & (error <= 1e-3 * form.abs().amax(1) + 1e-7) & error.isfinite()
    return found


def _centred(scores: Any) -> Any:
    return scores.float() - scores.float().mean(1, keepdim=True)


def _driven(plan: Plan, inputs: Any) -> Run:
    """With noise added to the last neurons' input, so that they are active whatever the data."""
    run, random = Run(plan, inputs), np.random.default_rng(0)

    def drive(module: Any, args: Any) -> Any:
        noise = random.normal(0.3, 2.5, args[0].shape)
        return (args[0] + torch.from_numpy(noise).to(args[0]), *args[1:])

    with run.opened():
        if plan.last is not None:
            plan.last.module.register_forward_pre_hook(drive)
        run.go()
    return run


def _is_scores(tensor: Any, rows: int) -> bool:
    return len(tensor) == rows and sum(size > 1 for size in tensor.shape[2:]) == 1


def _signals(plan: Plan, run: Run, rows: int) -> dict[Source, Any]:
    """What may be the readout. Neurons that feed further weights are not."""
    hidden = plan.last is None or (plan.head is not None and plan.head is plan.synapse)
    sources: tuple[Source, ...] = ("head",) if hidden else ("output", "potential", "head")
    return {
        source: signal.flatten(2)
        for source in sources
        if (signal := run.joined(source)) is not None
        and _is_scores(signal, rows)
        and signal.shape[1] == plan.steps
    }


def _explained(signals: dict[Source, Any], output: Any, steps: int) -> Reading | None:
    """The signal that an output is, or is made of."""
    for source, signal in signals.items():
        if _same(signal, output):
            return source, None
        for readout, over_time in _OVER_TIME.items() if output.shape[1] == 1 < steps else ():
            ours, theirs = over_time(signal), output[:, 0]
            if ours.shape == theirs.shape and in_proportion(ours, theirs).float().mean() > 0.8:
                return source, readout
    return None


def _chosen(found: list[Reading], asked: str | None) -> Reading:
    """Spikes followed by the neurons' state are the tutorials' form. Other pairs are open."""
    spikes = [reading for reading in found if reading[0] == "output"]
    potentials = [reading for reading in found if reading[0] == "potential"]
    if not (spikes and potentials):
        return (spikes or found)[0]
    reduced = any(readout in ("mean", "peak") for _, readout in potentials)
    if asked is None and (reduced or found[0] not in spikes):
        raise UnclearError(
            "The model gives both spikes and potentials. Say which its label comes from, with "
            f"{_OPTIONS}."
        )
    return spikes[0]


def _as_returned(scores: list[Any], plan: Plan, asked: str | None) -> Reading:
    """A step function may follow its spikes with their potentials."""
    if len(scores) > 1 + (plan.last is None and asked == "spikes"):
        raise UnclearError(
            "The model has several outputs, and none is known to be its last layer's. Wrap it in "
            "a module, or a step= function, that returns only the scores of the classes."
        )
    return "returned", None if scores[0].shape[1] == plan.steps else "whole"


def _same(one: Any, other: Any) -> bool:
    return one.shape == other.shape and torch.equal(one, other.to(one))
