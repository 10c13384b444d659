"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

NetworkName = Annotated[
    str,
    Argument(
        metavar="NETWORK",
        help="dcsnn-mnist, vgg7-nmnist, a folder that train wrote, a NetX .net or a .nir file, or "
        "model.py:factory for a PyTorch model.",
    ),
]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A name (mnist, nmnist, cifar10-dvs or dvs-gesture, with :train or :test); a folder "
        "of idx files, event recordings or images (FOLDER:train for its training split); an event "
        "file; or an .npz with inputs and labels.",
    ),
]
Log = Annotated[
    Path,
    Argument(metavar="LOG", help="A probe log, an .npz with potentials, or a folder of shards."),
]
PolicyFile = Annotated[Path, Option("--policy", help="A file that calibrate or chain wrote.")]
Target = Annotated[
    str,
    Option(
        help="fast, lava-cpu, loihi2-sim, oheo-gulch, kapoho-point, a .toml file of your own, or "
        "float to run a .nir file unquantised."
    ),
]
LiveTarget = Annotated[
    str | None,
    Option(help="As for record. By default lava-cpu, or float for a policy that was made there."),
]
Rows = Annotated[str | None, Option(metavar="A:B", help="Only the rows from A up to, but not, B.")]
Download = Annotated[bool, Option("--download", help="Fetch a named data set that does not ship.")]
Timeout = Annotated[
    float, Option(help="Seconds without progress after which Lava counts as stuck.")
]
DecisionsFile = Annotated[
    Path | None, Option("--decisions", help="Write each decision to this CSV file.")
]
Encoder = Annotated[
    str | None,
    Option(help="For images: rate, latency, direct or direct-signed. Default: its own, or rate."),
]
Steps = Annotated[
    int | None,
    Option(help="Steps for each sample. By default the network's own, or the data's, or else 32."),
]
Dt = Annotated[
    str | None,
    Option(
        metavar="TIME", help="A step's length, as in 1ms: for event frames, and --framework nir."
    ),
]
Framework = Annotated[
    str | None,
    Option(help="Who wrote a .nir: nir, snntorch, norse, sinabs, rockpool, spikingjelly or spyx."),
]
Reset = Annotated[
    str | None, Option(help="For a .nir: zero or subtract. By default, the framework's.")
]
Spikes = Annotated[
    str | None,
    Option(help="For a .nir: one or several in a neuron's step. By default, the framework's."),
]
NeuronDt = Annotated[
    str | None,
    Option(metavar="TIME", help="For a .nir: the neurons' step, apart from a frame's length."),
]
Classes = Annotated[
    int | None, Option(metavar="N", help="Group the outputs, in order, into N classes.")
]
Readout = Annotated[
    str | None,
    Option(help="Take the label from the last layer's spikes, or from a silent integrator."),
]
EncoderSeed = Annotated[int | None, Option("--seed", help="Seeds the rate encoder.")]
Sensor = Annotated[
    str | None,
    Option(metavar="WIDTHxHEIGHT", help="The event camera's size, where the files do not give it."),
]
TimeUnit = Annotated[str | None, Option(help="Of the events' times: s, ms, us or ns.")]
SwapXy = Annotated[bool | None, Option("--swap-xy/--no-swap-xy", help="Swap the events' x and y.")]
Background = Annotated[
    str | None, Option(help="The colour behind transparent pixels: black or white.")
]
PixelMax = Annotated[
    float | None, Option(help="The value of a white pixel, where that is not 255 or 1.")
]
ClassNames = Annotated[
    str | None, Option(metavar="A,B,C", help="The names of the network's outputs, in order.")
]
Epochs = Annotated[int | None, Option(help="For VGG-7 and SLAYER, in place of the recipe's.")]
Width = Annotated[float | None, Option(help="VGG-7's channels, as a multiple of the published.")]
Device = Annotated[str, Option(help="Where PyTorch trains: auto, cpu or cuda.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained HTML page.")]
ReportData = Annotated[
    str | None, Option("--data", metavar="DATA", help="The log's data, for the report's images.")
]
Names = Annotated[bool, Option("--names", help="Add class and file names to the decisions file.")]
Risk = Annotated[
    str | None, Option(metavar="SHARE", help="Certify this error rate among answers, as in 1%.")
]
Confidence = Annotated[str, Option(metavar="SHARE", help="How sure the certificate is.")]
FalseAlarms = Annotated[
    str, Option(metavar="SHARE", help="The most chance of a false alarm of drift, ever.")
]
ScoreName = Annotated[str, Option(help="A name that compare lists.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")]
Seed = Annotated[int, Option(help="Seeds every shuffle and fit.")]
Json = Annotated[
    bool, Option("--json", help="Print one JSON object, with fractions for percentages.")
]

Reference = Annotated[
    Path | None,
    Option(metavar="LOG", help="Where knn and fused seek neighbours: the training set's log."),
]
Budget = Annotated[int, Option(help="NGOpt's evaluations, for the paper's filters.")]
Window = Annotated[int, Option(help="The steps and ranks that the paper's rank scores read.")]
Bins = Annotated[int, Option(help="The time bins of time-filter.")]
Metric = Annotated[str, Option(help="For neighbours: adapted, cosine, euclidean or chebyshev.")]
Dimensions = Annotated[
    int, Option(help="Seek neighbours in at most this many principal components.")
]
Homogeneity = Annotated[
    int | None, Option(metavar="W", help="Make knn answer only when the W nearest all agree.")
]
NoFeatures = Annotated[
    bool, Option("--no-features", help="Read no hidden layer: seek neighbours on the outputs.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an existing file of another kind. Never an input.")
]
HeldOut = Annotated[
    bool, Option("--held-out", help="The network did not train on this training split.")
]
RejectAfterAlarm = Annotated[
    bool,
    Option("--reject-after-alarm", help="Reject every sample after an alarm or a refutation."),
]
