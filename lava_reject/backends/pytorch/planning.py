"""Finding out, by trial runs on a few rows, how a model is driven."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from lava_reject.arguments.arrays import Array
from lava_reject.backends.pytorch.frameworks import Layout, layers_of
from lava_reject.backends.pytorch.model import TorchModel
from lava_reject.backends.pytorch.readouts import UnclearError, in_proportion, with_readout
from lava_reject.backends.pytorch.running import Plan, Run
from lava_reject.backends.pytorch.survey import Survey, survey
from lava_reject.errors import InputError

_PRIMES = (11, 13, 17, 19, 23, 29, 31)  # Numbers of rows that are unlike any other axis.
_OWN = "Pass from_torch your own step= and reset= functions."
_FEEDS = {
    None: "as it is",
    "step": "a step at a time",
    "time": "steps first",
    "batch": "samples first",
    "squeezed": "with samples and steps on one axis",
}


def trial_rows(examples: Array, rows: int) -> Any:
    """The examples over and over. Some rows get noise, in case all are blank or alike."""
    inputs = np.asarray(examples)[np.arange(rows) % len(examples)]
    if inputs.dtype not in (np.int32, np.int64):  # Those may be indices.
        inputs = inputs.astype(np.float32)
        for row in range(1, min(rows, 32), 2):
            noise = np.random.default_rng(row).random(inputs.shape[1:], np.float32)
            inputs[row] = np.where(noise > 0.7, noise, inputs[row])
    return torch.from_numpy(inputs)


def planned(model: TorchModel, examples: Array, seed: int) -> tuple[Plan, Survey]:
    """The plan, in steps if the model allows, and the survey of the model's own way of running."""
    own, inputs = _own_way(model, examples, seed)
    plan = own.plan
    _check_state(plan, inputs)
    if model.step is not None:
        _check_weights(plan, inputs)
    if not plan.stepped and (stepped := _in_steps(own, inputs)) is not None:
        own = replace(own, widest=stepped.widest)
        plan = stepped.plan
    elif plan.readout == "whole":
        warnings.warn(
            "The model's output is no sum, peak or last value of anything in its steps, so the "
            "log holds that output alone, and there can be no early exit.",
            stacklevel=1,
        )
    elif not plan.stepped and plan.source != "returned":
        source = plan.head if plan.source == "head" else plan.last and plan.last.module
        plan = replace(plan, loops=own.calls[source] == plan.steps)
    if plan.readout is None:
        if plan.steps > 1:
            warnings.warn(
                "The model gives potentials, so its label is taken from the last step's. If it "
                "was trained on their peak or mean, pass readout='peak' or 'mean'; "
                "readout='integrator' keeps the last.",
                stacklevel=1,
            )
        plan = replace(plan, readout="integrator")
    return _made_repeatable(plan, inputs), own


def _own_way(model: TorchModel, examples: Array, seed: int) -> tuple[Survey, Any]:
    """The one way of feeding it in which its readout sees all the steps of all the samples."""
    layers, shape, steps = layers_of(model.module), examples.shape[1:], model.steps
    assert steps is not None
    if model.step is None and not any(layer.neurons for layer in layers.values()):
        raise InputError(
            "The model has no neurons of snnTorch, SpikingJelly, Norse, Sinabs or Rockpool. "
            f"{_OWN} For a classifier with no state: from_torch(model, steps=1, step=model)."
        )
    has_time = len(shape) > 1 and shape[0] == steps
    if model.timed and not has_time:
        raise InputError(f"Samples shaped {shape} do not start with an axis of {steps} steps.")
    readings = [model.timed] if model.timed is not None else [False, True][: 1 + has_time]
    prime = next(rows for rows in _PRIMES if rows not in (steps, *shape))
    failures: dict[str, str] = {}
    for rows in filter(None, (prime, model.batch_size)):
        inputs, found = trial_rows(examples, rows), []
        for timed in readings:
            blank = Plan(model, layers, steps, seed, timed, "step", True)
            for plan in _ways(blank):
                if plan.feed is None and len(readings) > 1:  # It is the same as samples first.
                    continue
                try:
                    found.append(_tried(plan, inputs))
                    break
                except UnclearError:
                    raise
                except Exception as error:  # The model's own code says that this way is wrong.
                    way = f"{'frames' if timed else 'each sample'} {_FEEDS[plan.feed]}"
                    failures.setdefault(way, (str(error) or repr(error)).splitlines()[0][:200])
        if len(found) > 1 and steps > 1:
            raise InputError(
                f"The model takes samples shaped {shape} both as {steps} frames and as one input "
                "for every step. Pass from_torch timed=True for frames, or timed=False."
            )
        if found:
            return found[0], inputs
    tried = "".join(f"\n  {way}: {why}" for way, why in failures.items())
    raise InputError(
        f"The model could not be run for {steps} steps on samples shaped {shape}. It was fed"
        f"{tried}\nCheck steps= and the shape; frames are shaped (steps, ...). If the model takes "
        f"one size of batch only, pass that as batch_size=. Or else: {_OWN}"
    )


def _ways(plan: Plan) -> Iterator[Plan]:
    layouts = {layer.layout for layer in plan.layers.values() if layer.neurons}
    if plan.model.step is not None or layouts == {"step"}:
        yield plan
    if plan.model.step is None:
        feeds: list[Layout | None] = [] if plan.timed else [None]
        feeds += ["batch", "time"] if layouts & {"batch", "squeezed"} else ["time", "batch"]
        feeds += ["squeezed"] if "squeezed" in layouts else []
        yield from (replace(plan, feed=feed, stepped=False) for feed in feeds)


def _tried(plan: Plan, inputs: Any) -> Survey:
    found = survey(plan, inputs)
    plan = found.plan
    run = Run(plan, inputs).whole()
    if plan.last is not None:
        heard, calls = run.joined("output"), found.calls[plan.last.module]
        steps = calls if plan.last.layout == "step" else heard.shape[1]
        if plan.stepped and calls > plan.steps and not calls % plan.steps:
            raise InputError(f"it ran {calls // plan.steps} steps of its own in each call.")
        if steps != plan.steps or heard.shape[:2] != (len(inputs), steps):
            raise InputError(f"its last neurons ran {steps} steps, or for other samples.")
    elif plan.model.step is None:
        raise InputError("it called none of its neurons.")
    if run.features is not None and len(run.features) != len(inputs):
        plan = replace(plan, synapse=None)
    return replace(found, plan=with_readout(plan, inputs, plan.model.readout))


def _in_steps(own: Survey, inputs: Any) -> Survey | None:
    """A model for sequences, fed sequences of one step, if that gives what the whole one does."""
    plan, lengths = own.plan, ()
    assert plan.last is not None
    if own.calls[plan.last.module] == 1:
        root = vars(plan.model.module).items()
        lengths = tuple(name for name, size in root if type(size) is int and size == plan.steps)
    if plan.feed is None and not lengths:
        return None
    whole = _signal(Run(plan, inputs).whole())
    for shortened in dict.fromkeys([() if plan.feed else lengths, lengths]):
        blank = Plan(plan.model, plan.layers, plan.steps, plan.seed, plan.timed, plan.feed, True)
        readout = "mean" if plan.readout == "whole" else plan.readout
        try:
            found = survey(replace(blank, lengths=shortened), inputs)
            stepped = replace(found.plan, source=plan.source, readout=readout)
            pieces = _signal(Run(stepped, inputs).whole())
        except Exception:  # The model's own code takes whole sequences only.
            continue
        if plan.readout == "whole" and pieces.shape[2:] == whole.shape[2:]:
            same = in_proportion(pieces.sum(1), whole[:, 0])
        else:
            same = _close(pieces, whole)
        if same.float().mean() > 0.8 and _hidden_agree(plan, stepped, inputs):
            return replace(found, plan=stepped)
    return None


def _hidden_agree(whole: Plan, stepped: Plan, inputs: Any) -> bool:
    """Spikes may be alike by being absent, so the last potentials must be alike too.

    Where all samples give the same, nothing has been shown.
    """
    runs = [Run(replace(plan, source=None), inputs).whole() for plan in (whole, stepped)]
    ours, theirs = (run.joined("potential") for run in runs)
    if ours is None or theirs is None:
        return False
    varied = (theirs != theirs[:1]).any()
    return bool(varied and _close(ours[:, -1], theirs[:, -1]).float().mean() > 0.6)


def _check_state(plan: Plan, inputs: Any) -> None:
    """A second run must not remember the first."""
    run = Run(plan, inputs)
    with run.opened():
        run.go()
        first = _everything(run)
        run.go()
    if not _close(first, _everything(run)).all():
        raise InputError(
            "Two runs on the same samples differ, so the model keeps state, or a random generator, "
            "of its own. Pass from_torch a reset= function that puts it at rest."
        )


class _UsedParameters(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.used: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tree_leaves((args, kwargs))
        self.used.update(id(one) for one in given if isinstance(one, torch.nn.Parameter))
        return func(*args, **kwargs or {})


def _check_weights(plan: Plan, inputs: Any) -> None:
    """Those outside the model would be in no fingerprint, and not in evaluation mode."""
    with _UsedParameters() as seen:
        Run(plan, inputs).whole()
    if seen.used - set(map(id, torch.nn.Module.parameters(plan.model.module))):
        raise InputError(
            "The step function uses weights that are not the model's. Pass from_torch a module "
            "that holds them all, such as nn.ModuleList([encoder, classifier])."
        )


def _made_repeatable(plan: Plan, inputs: Any) -> Plan:
    """A sample's trace must not depend on its place in the batch, or on the other samples."""
    half, inputs = (len(inputs) + 1) // 2, inputs.clone()
    if inputs.is_floating_point():  # So that the batch's largest value is not among these.
        inputs[:half] /= 2
    first = _everything(Run(plan, inputs).whole())
    if not plan.noise or torch.equal(
        first, _everything(Run(replace(plan, seed=plan.seed ^ 1), inputs).whole())
    ):
        plan = replace(plan, noise=None)
    if plan.model.batch_size == 1:
        return plan
    moved = torch.cat([inputs[:1].expand(len(inputs) - half, *inputs.shape[1:]), inputs[:half]])
    second = _everything(Run(plan, moved).whole())
    if _close(first[:half], second[-half:]).float().mean() <= 0.5:
        raise InputError(
            "The model's output for a sample depends on the rest of its batch, as with batch norm "
            "that keeps no running statistics, scaling by the batch's maximum, or random numbers "
            "other than torch's rand, randn and bernoulli. "
            "Pass from_torch batch_size=1 to run each sample alone."
        )
    return plan


def _signal(run: Run) -> Any:
    return run.joined(str(run.plan.source)).flatten(2)


def _everything(run: Run) -> Any:
    parts = _signal(run), run.joined("potential"), run.features
    return torch.cat([part.flatten(1).float() for part in parts if part is not None], 1)


def _close(one: Any, other: Any) -> Any:
    """For each row."""
    if one.shape != other.shape:
        return torch.zeros(1, dtype=torch.bool)
    return torch.isclose(one, other, 1e-3, 1e-4, equal_nan=True).flatten(1).all(1)
