"""The subcommands that take a network and data, and no policy to decide with."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lava_reject.arguments import defaults
from lava_reject.cli import network_text
from lava_reject.cli import options as o
from lava_reject.cli.performing import perform


def record(
    network: o.NetworkName,
    data: o.Data,
    output: Annotated[Path, Option("--output", "-o", help="The probe log to write.")],
    target: o.Target = "fast",
    rows: o.Rows = None,
    encoder: o.Encoder = None,
    steps: o.Steps = None,
    dt: o.Dt = None,
    readout: o.Readout = None,
    seed: o.EncoderSeed = None,
    framework: o.Framework = None,
    reset: o.Reset = None,
    spikes: o.Spikes = None,
    neuron_dt: o.NeuronDt = None,
    classes: o.Classes = None,
    shift: Annotated[
        int, Option(help="Also run four copies, moved by so many pixels, for self-consistency.")
    ] = 0,
    float_rows: Annotated[
        int | None,
        Option(help="For a .nir: samples to run unquantised too. By default, a second's worth."),
    ] = None,
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="For a .nir: go on whatever the integers cost.")
    ] = False,
    scheduler: o.Scheduler = None,
    sensor: o.Sensor = None,
    time_unit: o.TimeUnit = None,
    swap_xy: o.SwapXy = None,
    background: o.Background = None,
    pixel_max: o.PixelMax = None,
    class_names: o.ClassNames = None,
    download: o.Download = False,
    timeout: o.Timeout = defaults.TIMEOUT,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Run a network over data, and write a probe log. Run it again to resume."""
    perform(
        "record", as_json, network_text.recording, network, data, output,
        target=target, rows=rows, encoder=encoder, steps=steps, dt=dt, readout=readout, seed=seed,
        shift=shift, float_rows=float_rows, accept_loss=accept_loss, scheduler=scheduler,
        download=download, timeout=timeout,
        sensor=sensor, time_unit=time_unit, swap_xy=swap_xy, background=background,
        pixel_max=pixel_max, class_names=class_names,
        framework=framework, reset=reset, spikes=spikes, neuron_dt=neuron_dt, classes=classes,
        overwrite=overwrite,
    )  # fmt: skip


def check(
    network: o.NetworkName,
    target: o.Target,
    data: Annotated[
        str | None, Option("--data", metavar="DATA", help="Measure overflow on this data.")
    ] = None,
    rows: o.Rows = None,
    policy: Annotated[Path | None, Option(help="Count only the traffic that it needs.")] = None,
    self_test: Annotated[
        bool, Option("--self-test", help="Run a few samples there, and compare with fast.")
    ] = False,
    netx: Annotated[
        bool, Option("--netx", help="Self-test lava-dl's own loading of a .net file instead.")
    ] = False,
    samples: Annotated[int, Option(help="For the self-test.")] = defaults.SELF_TEST_SAMPLES,
    deadline: Annotated[
        float | None, Option(help="Seconds for the self-test: 300, plus a board's wait.")
    ] = None,
    encoder: o.Encoder = None,
    steps: o.Steps = None,
    dt: o.Dt = None,
    readout: o.Readout = None,
    seed: o.EncoderSeed = None,
    framework: o.Framework = None,
    reset: o.Reset = None,
    spikes: o.Spikes = None,
    neuron_dt: o.NeuronDt = None,
    classes: o.Classes = None,
    sensor: o.Sensor = None,
    time_unit: o.TimeUnit = None,
    swap_xy: o.SwapXy = None,
    background: o.Background = None,
    pixel_max: o.PixelMax = None,
    class_names: o.ClassNames = None,
    download: o.Download = False,
    as_json: o.Json = False,
) -> None:
    """Estimate whether a network fits a target. Exits with 1 if not, or if the self-test fails."""
    result = perform(
        "check", as_json, network_text.check, network, target, data=data, rows=rows, policy=policy,
        self_test=self_test, netx=netx, samples=samples, deadline=deadline, encoder=encoder,
        steps=steps, dt=dt, readout=readout, seed=seed, download=download,
        sensor=sensor, time_unit=time_unit, swap_xy=swap_xy, background=background,
        pixel_max=pixel_max, class_names=class_names,
        framework=framework, reset=reset, spikes=spikes, neuron_dt=neuron_dt, classes=classes,
    )  # fmt: skip
    if not result.fits or (result.self_test and not result.self_test.passed):
        raise Exit(1)


def train(
    recipe: Annotated[
        str,
        Argument(
            metavar="RECIPE",
            help="dcsnn-mnist, vgg7-nmnist, vgg7-cifar10-dvs, slayer-mnist, or a TOML file.",
        ),
    ],
    data: o.Data,
    output: Annotated[
        Path, Option("--output", "-o", help="The network's folder; for SLAYER, or a .net file.")
    ],
    rows: o.Rows = None,
    epochs: o.Epochs = None,
    width: o.Width = None,
    device: o.Device = "auto",
    sensor: o.Sensor = None,
    time_unit: o.TimeUnit = None,
    swap_xy: o.SwapXy = None,
    background: o.Background = None,
    pixel_max: o.PixelMax = None,
    class_names: o.ClassNames = None,
    download: o.Download = False,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Train a DCSNN, a VGG-7 or a SLAYER network. Run it again to resume."""
    perform(
        "train", as_json, network_text.training, recipe, data, output,
        rows=rows, epochs=epochs, width=width, device=device, download=download, seed=seed,
        sensor=sensor, time_unit=time_unit, swap_xy=swap_xy, background=background,
        pixel_max=pixel_max, class_names=class_names,
        overwrite=overwrite,
    )  # fmt: skip
