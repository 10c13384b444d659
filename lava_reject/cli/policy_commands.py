"""The subcommands that make and use policies. They import nothing heavy until they run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lava_reject.arguments import defaults
from lava_reject.cli import options as o
from lava_reject.cli import text
from lava_reject.cli.performing import certifying, perform


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write to.")] = Path(
        "lava-reject-demo"
    ),
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Record MNIST, compare scores, certify a policy, and run it live in Lava."""
    perform("demo", as_json, text.demo, output, seed=seed, overwrite=overwrite)


def compare(
    log: o.Log,
    scores: Annotated[
        str | None, Option(help="Names with commas between. By default, all that apply.")
    ] = None,
    reference: o.Reference = None,
    folds: Annotated[
        int, Option(help="1 takes the whole log, for scores with nothing to fit.")
    ] = 5,
    report: o.Report = None,
    data: o.ReportData = None,
    scheduler: o.Scheduler = None,
    no_features: o.NoFeatures = False,
    metric: o.Metric = defaults.METRIC,
    dimensions: o.Dimensions = defaults.DIMENSIONS,
    homogeneity: o.Homogeneity = None,
    budget: o.Budget = defaults.BUDGET,
    window: o.Window = defaults.WINDOW,
    bins: o.Bins = defaults.BINS,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Measure how well each score ranks a log's errors, on held-out folds."""
    perform(
        "compare", as_json, text.comparison, log, scores=scores, reference=reference, folds=folds,
        features=not no_features, metric=metric, dimensions=dimensions, homogeneity=homogeneity,
        budget=budget, window=window, bins=bins, report=report, data=data, seed=seed,
        scheduler=scheduler,
        overwrite=overwrite,
    )  # fmt: skip


def calibrate(
    log: o.Log,
    output: Annotated[Path, Option("--output", "-o", help="The policy file to write.")],
    risk: o.Risk = None,
    coverage: Annotated[
        str | None,
        Option(metavar="SHARE", help="Or answer this share, with no promise, as in 90%."),
    ] = None,
    confidence: o.Confidence = "95%",
    score: o.ScoreName = "auto",
    reference: o.Reference = None,
    early_exit: Annotated[
        bool, Option("--early-exit", help="Answer, wait or reject at each step.")
    ] = False,
    max_loss: Annotated[
        str, Option(metavar="SHARE", help="The coverage that early exit may give up.")
    ] = "2%",
    false_alarms: o.FalseAlarms = "1%",
    rows: o.Rows = None,
    no_features: o.NoFeatures = False,
    metric: o.Metric = defaults.METRIC,
    dimensions: o.Dimensions = defaults.DIMENSIONS,
    homogeneity: o.Homogeneity = None,
    budget: o.Budget = defaults.BUDGET,
    window: o.Window = defaults.WINDOW,
    bins: o.Bins = defaults.BINS,
    seed: o.Seed = 0,
    held_out: o.HeldOut = False,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Make a policy from a log. Exits with 1 if the risk cannot be certified."""
    with certifying(output, score, as_json):
        perform(
            "calibrate", as_json, text.calibration, log, output, risk=risk, coverage=coverage,
            confidence=confidence, score=score, reference=reference, early_exit=early_exit,
            max_loss=max_loss, false_alarms=false_alarms, rows=rows, features=not no_features,
            metric=metric, dimensions=dimensions, homogeneity=homogeneity, budget=budget,
            window=window, bins=bins, seed=seed,
            held_out=held_out, overwrite=overwrite,
        )  # fmt: skip


def chain(
    log: o.Log,
    fallback: Annotated[
        Path, Argument(metavar="FALLBACK", help="The second network's log of the same samples.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The policy file to write.")],
    risk: o.Risk,
    confidence: o.Confidence = "95%",
    first_risk: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="The first stage's aim. Higher passes on fewer. Default: risk / 4.",
        ),
    ] = None,
    score: o.ScoreName = "auto",
    reference: o.Reference = None,
    fallback_reference: o.Reference = None,
    policy: Annotated[Path | None, Option(help="Take the first stage's score from here.")] = None,
    fallback_policy: Annotated[Path | None, Option(help="And the second's from here.")] = None,
    false_alarms: o.FalseAlarms = "1%",
    no_features: o.NoFeatures = False,
    rows: o.Rows = None,
    seed: o.Seed = 0,
    held_out: o.HeldOut = False,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Certify two networks as one: the second gets what the first rejects."""
    with certifying(output, score, as_json):
        perform(
            "chain", as_json, text.chain, log, fallback, output, risk=risk, confidence=confidence,
            first_risk=first_risk, score=score, reference=reference, policy=policy, rows=rows,
            fallback_reference=fallback_reference, fallback_policy=fallback_policy, seed=seed,
            false_alarms=false_alarms, features=not no_features,
            held_out=held_out, overwrite=overwrite,
        )  # fmt: skip


def evaluate(
    log: o.Log,
    policy: o.PolicyFile,
    fallback: Annotated[
        Path | None, Option(metavar="LOG", help="For a chain: the second network's log.")
    ] = None,
    decisions: o.DecisionsFile = None,
    names: o.Names = False,
    report: o.Report = None,
    data: o.ReportData = None,
    labels: Annotated[
        Path | None,
        Option(
            metavar="CSV", help="Spot checks: the columns sample and label, for a few random rows."
        ),
    ] = None,
    reject_after_alarm: o.RejectAfterAlarm = False,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Apply a policy to a log. Exits with 1 if the labels refute its certificate."""
    result = perform(
        "evaluate", as_json, text.evaluation, log, policy,
        fallback=fallback, decisions=decisions, names=names, report=report, data=data,
        labels=labels, reject_after_alarm=reject_after_alarm, overwrite=overwrite,
    )  # fmt: skip
    if result.certificate_status == "refuted":
        raise Exit(1)


def drift(
    log: o.Log,
    policy: o.PolicyFile,
    false_alarms: Annotated[
        str | None, Option(metavar="SHARE", help="In place of the policy's bound.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Test whether a log is still like the calibration data. Exits with 1 if it has drifted."""
    if perform("drift", as_json, text.drift, log, policy, false_alarms=false_alarms).alarm:
        raise Exit(1)


def explain(
    log: o.Log,
    policy: o.PolicyFile,
    sample: Annotated[int, Option(help="Its number, as in the decisions file.")],
    output: Annotated[Path, Option("--output", "-o", help="A .png, .svg or .pdf to write.")],
    data: Annotated[
        list[str] | None,
        Option("--data", metavar="DATA", help="Where to find images. It can be repeated."),
    ] = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Draw one decision: its potentials, its evidence and its nearest reference samples."""
    perform(
        "explain",
        as_json,
        text.explanation,
        log,
        policy,
        sample,
        output,
        data=data,
        overwrite=overwrite,
    )


def run(
    network: o.NetworkName,
    data: o.Data,
    policy: o.PolicyFile,
    target: o.LiveTarget = None,
    rows: o.Rows = None,
    fallback: Annotated[
        str | None, Option(metavar="NETWORK", help="For a chain: the second network.")
    ] = None,
    decisions: o.DecisionsFile = None,
    names: o.Names = False,
    no_drift: Annotated[bool, Option("--no-drift", help="Turn the drift watch off.")] = False,
    encoder: o.Encoder = None,
    dt: o.Dt = None,
    seed: o.EncoderSeed = None,
    framework: o.Framework = None,
    reset: o.Reset = None,
    spikes: o.Spikes = None,
    neuron_dt: o.NeuronDt = None,
    classes: o.Classes = None,
    download: o.Download = False,
    timeout: o.Timeout = defaults.TIMEOUT,
    reject_after_alarm: o.RejectAfterAlarm = False,
    sensor: o.Sensor = None,
    time_unit: o.TimeUnit = None,
    swap_xy: o.SwapXy = None,
    background: o.Background = None,
    pixel_max: o.PixelMax = None,
    class_names: o.ClassNames = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Run a network with a live rejector. Exits with 1 if labels refute the certificate."""
    result = perform(
        "run", as_json, text.evaluation, network, data, policy,
        target=target, rows=rows, decisions=decisions, encoder=encoder, dt=dt, seed=seed,
        fallback=fallback, names=names, watch=not no_drift, download=download, timeout=timeout,
        on_drift=text.alarm,
        reject_after_alarm=reject_after_alarm, overwrite=overwrite,
        sensor=sensor, time_unit=time_unit, swap_xy=swap_xy, background=background,
        pixel_max=pixel_max, class_names=class_names,
        framework=framework, reset=reset, spikes=spikes, neuron_dt=neuron_dt, classes=classes,
    )  # fmt: skip
    if result.certificate_status == "refuted":
        raise Exit(1)


def reproduce(
    experiment: Annotated[
        str,
        Argument(
            metavar="EXPERIMENT",
            help="mnist or cifar10-dvs (the paper's Experiments 1 and 2), or neighbours.",
        ),
    ],
    data: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="For mnist, by default the shipped digits. For cifar10-dvs, its folder, or "
            "CIFAR-10's images from which to emulate events. For neighbours, a folder with mnist, "
            "yaleb and cifar10.",
        ),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The folder to write to.")] = None,
    budget: Annotated[int | None, Option(help="NGOpt's evaluations; 5,000 by default.")] = None,
    network: Annotated[
        str | None, Option(help="For cifar10-dvs: a trained network, instead of training one.")
    ] = None,
    epochs: o.Epochs = None,
    width: o.Width = None,
    device: Annotated[str | None, Option(help="Where PyTorch trains: auto, cpu or cuda.")] = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Repeat a published experiment, beside its figures."""
    result = perform(
        "reproduce", as_json, text.reproduction, experiment, data=data, output=output, seed=seed,
        budget=budget, network=network, epochs=epochs, width=width, device=device,
        overwrite=overwrite,
    )  # fmt: skip
    if not getattr(result, "live_equals_offline", True):
        raise Exit(1)
