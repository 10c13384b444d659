"""The results of `record`, `check` and `train`, in words and tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lava_reject.cli.grid import print_table
from lava_reject.evaluation.tables import share

if TYPE_CHECKING:
    from lava_reject.evaluation.fit_check import Check
    from lava_reject.evaluation.quantisation import Quantisation
    from lava_reject.evaluation.recording import RecordedLog
    from lava_reject.training.runs import Training


def recording(result: RecordedLog) -> None:
    accuracy = "" if result.accuracy is None else f" Accuracy: {result.accuracy:.2%}."
    print(
        f"Recorded {result.samples:,} samples in {result.seconds:.1f} s to {result.log}.{accuracy}"
    )
    if result.resumed:
        print(f"The first {result.resumed:,} were kept from an earlier try.")
    setup = result.setup
    if setup.encoder or setup.dt or setup.readout == "spikes" or result.quantisation:
        length = f" of {1000 * setup.dt:g} ms" if setup.dt else ""
        coding = f", {setup.encoder} coding" if setup.encoder else ""
        label = "most output spikes" if setup.readout == "spikes" else "the last potentials"
        print(f"It ran {setup.steps} steps{length}{coding}, and took labels from {label}.")
    if setup.framework:
        read = setup.only("framework", "reset", "spikes", "neuron_dt").options()
        print(f"The file was read with {read}. Compare the accuracy with your framework's own.")
    if result.quantisation:
        _quantisation(result.quantisation)
    for remark in result.remarks:
        print(f"Warning: {remark}")


def _quantisation(cost: Quantisation) -> None:
    print("\nRounded to Loihi's ranges. Errors of weights and decays are relative:")
    rows = (
        [c.layer, f"{c.unit:,}", *map(share, (c.weight_error, c.decay_error, c.bias_error))]
        for c in cost.layers
    )
    print_table(("Node", "1 became", "Weights", "Decays", "Bias, of threshold"), rows)
    if cost.agreement is not None:
        print(
            f"Unquantised, the same reading of the file gives the same label to "
            f"{cost.agreement:.2%} of {cost.rows:,} samples."
        )
    if cost.float_accuracy is not None:
        whole = share(cost.integer_accuracy)
        print(f"Of those it gets {cost.float_accuracy:.2%} right, and the integer network {whole}.")


def check(result: Check) -> None:
    def span(ends: tuple[int, int]) -> str:
        return " to ".join(f"{end:,}" for end in sorted(set(ends)))

    rows = (
        [
            *(layer.name, layer.kind, " x ".join(map(str, layer.shape))),
            *(("-", "-") if layer.chips is None else (f"{layer.cores:,}", f"{layer.chips:.2f}")),
            span(layer.weights) + f" << {layer.weight_exp}" * bool(layer.weight_exp),
            *(f"{layer.vth:,}", span(layer.du), span(layer.dv), span(layer.bias), str(layer.delay)),
            *(
                "-" if h is None else f"{h:.3g}x" if h < 999 else "ample"
                for h in (layer.worst_headroom, layer.observed_headroom)
            ),
        ]
        for layer in result.layers
    )
    names = (
        "",
        "Synapses",
        "Shape",
        "Cores",
        "Chips",
        "Weights",
        "vth",
        "du",
        "dv",
        "Bias",
        "Delay",
    )
    print_table((*names, "Worst headroom", "On data"), rows)
    if result.cores is not None:
        probe = f" and {result.probe_cores} for the probe" if result.probe_cores else ""
        print(f"Estimated cores: {result.cores:,}{probe}. Chips: {result.chips}.")
        leak = (
            "state can leak between samples" if result.leaks else "no state leaks between samples"
        )
        print(f"Neurons are reset every {result.reset_interval} steps, and on a chip {leak}.")
    traffic = result.traffic
    print(
        f"In a step the host feeds {traffic.input_lines:,} lines, and reads "
        f"{traffic.potentials:,.4g} potentials, {traffic.feature_lines:,} lines of features and "
        f"{traffic.output_lines:,} of output spikes."
    )
    for finding in result.findings:
        print(f"{'FAILURE' if finding.failure else 'Warning'}: {finding.message}")
    verdict = "should fit" if result.fits else "does not fit"
    estimate = " This is an estimate from public sources." * (result.cores is not None)
    print(f"The network {verdict} {result.target}.{estimate}")
    if test := result.self_test:
        same = f"{test.against} equals fast on {test.samples} samples."
        print(f"Self-test: {test.difference.message if test.difference else same}")
        if test.untested:
            print(f"Never spiked: layers {', '.join(map(str, test.untested))}. Try other --data.")


def training(result: Training) -> None:
    print(
        f"Trained on {result.samples:,} samples. The integer network of epoch {result.best_epoch} "
        f"gets {result.validation_accuracy:.2%} of the validation rows right."
    )
