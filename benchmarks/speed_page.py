"""Runs every speed benchmark, and writes docs/speed.md.

make bench DATA=FOLDER
"""

import contextlib
import io
import platform
import re
import sys
import tempfile
from pathlib import Path

import frameworks
import imported
import pytorch_models
import scale
import speed
import untuned
from timing import heading

import lava_reject as lr
from lava_reject.runtime.parallel import cores
from lava_reject.storage.writing import atomic

HERE = Path(__file__).parent


def table(function, *arguments, headed=False):
    """What a benchmark prints. It is shown on stderr too."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if headed:
            heading()
        function(*arguments)
    print(printed.getvalue(), file=sys.stderr, flush=True)
    lines = printed.getvalue().strip().splitlines()  # Peers print warnings there too.
    return "\n".join(line for line in lines if line[:1] in ("", "|", "`"))


def machine():
    info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"(?:model name|CPU part)\s*: (.*)", info)[1]
    vectors = "AVX-512" if "avx512f" in info else "AVX2" if "avx2" in info else platform.machine()
    return f"{cores()} cores of an {model} ({vectors}), on Python {platform.python_version()}"


def main(data):
    digits = lr.load_data("mnist:test").inputs
    frames = lr.load_data(data / "nmnist/test-frames.npz").inputs[:2048]
    shipped = [
        ("`dcsnn-mnist`", lr.load_network("dcsnn-mnist"), digits[:2048]),
        ("`vgg7-nmnist`", lr.load_network("vgg7-nmnist"), frames),
        ("`mnist-slayer.net`", lr.load_network(data / "networks/mnist-slayer.net"), digits),
    ]
    limits = [untuned.against_the_limit(*one) for one in shipped]
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "machine": machine(),
            "imported": table(imported.main, data, headed=True),
            "frameworks": table(frameworks.main, headed=True),
            "pytorch": table(pytorch_models.main, headed=True),
            "untuned": table(untuned.main, limits, headed=True),
            "dcsnn": table(speed.main, data, headed=True),
            "commands": table(scale.commands, data, Path(folder)),
            "start_up": table(scale.start_up),
            "large": table(scale.large_logs, Path(folder)),
            "limits": "\n".join(limits),
        }
    with atomic(HERE.parent / "docs/speed.md") as page:
        page.write_text((HERE / "speed_page.md").read_text().format(**parts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
