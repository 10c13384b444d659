"""Time and peak memory of whole commands, from small inputs to very large ones."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from timing import best

from lava_reject.runtime.parallel import spans

# Linux counts the parent's memory in a child's peak, so the command reports its own.
COMMAND = """
import atexit, pathlib
from lava_reject.cli import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text().split("VmHWM:")[1].split()[0]))
main()
"""


def measured(line, folder):
    """A command's seconds, with start-up, and its peak memory in MB."""
    start, command = time.perf_counter(), [sys.executable, "-c", COMMAND, *line.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return time.perf_counter() - start, int(done.stdout.split()[-1]) * 1024 / 1e6


def cell(seconds, megabytes):
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


def simulated_log(path, samples, steps=32, classes=10, features=64, seed=0):
    """Noisy evidence that sums toward the label, more slowly for some samples than for others."""
    random = np.random.default_rng(seed)
    patterns = np.random.default_rng(0).random((classes, features), np.float32)
    with h5py.File(path, "w") as file:
        labels = file["labels"] = random.integers(classes, size=samples)
        file.create_dataset("potentials", (samples, steps, classes), np.int32)
        file.create_dataset("features", (samples, features), np.uint8)
        for rows in spans(samples, 2**22 // (steps * classes)):
            count, own = rows.stop - rows.start, labels[rows]
            ease = random.uniform(0.3, 1, (count, 1)).astype(np.float32)
            moves = random.standard_normal((count, steps, classes), np.float32)
            moves[np.arange(count), :, own] += 7 * ease / steps**0.5
            file["potentials"][rows] = (640 * moves.cumsum(axis=1)).astype(np.int32)
            file["features"][rows] = 8 * (ease * patterns[own] + random.random((count, features)))


def large_logs(folder):
    print("| Command | 100,000 samples | 1,000,000 | Growth |\n|---|---|---|---|")
    for name, samples in (("small", 10**5), ("large", 10**6)):
        simulated_log(folder / f"{name}.h5", samples)
        simulated_log(folder / f"new-{name}.h5", samples, seed=1)
    simulated_log(folder / "few.h5", 10**4, seed=2)
    for title, line in {
        "`calibrate --early-exit`": "calibrate {}.h5 -o {}.policy --risk 1% --early-exit",
        "`calibrate`": "calibrate {}.h5 -o {}.policy --risk 1%",
        "`evaluate --decisions`": "evaluate new-{}.h5 --policy {}.policy --decisions d.csv",
        "`calibrate` on 10,000, with so many references": (
            "calibrate few.h5 -o few.policy --risk 1% --reference {}.h5"
        ),
    }.items():
        small, large = (measured(line.replace("{}", name), folder) for name in ("small", "large"))
        growth = f"{large[0] / small[0]:.1f}x"
        print(f"| {title} | {cell(*small)} | {cell(*large)} | {growth} |", flush=True)
    for path in folder.glob("*.h5"):
        path.unlink()
    simulated_log(folder / "long.h5", 5000, steps=1000, classes=100)
    print("\n| 5,000 samples of 1,000 steps and 100 classes (2 GB) | |\n|---|---|")
    for line in ("calibrate", "evaluate", "calibrate --early-exit", "evaluate"):
        options = "--policy p" if line == "evaluate" else "-o p --risk 5%"
        print(f"| `{line}` | {cell(*measured(f'{line} long.h5 {options}', folder))} |", flush=True)


def commands(data, folder):
    print("| Command | 1,000 digits | 60,000 |\n|---|---|---|")
    (folder / "mnist").symlink_to(Path(data, "mnist").resolve())
    (folder / "slayer.net").symlink_to(Path(data, "networks/mnist-slayer.net").resolve())
    digits = "./mnist:train --rows :{}"  # Only time counts here, hence --held-out.
    for title, line in {
        "record": f"record slayer.net {digits} -o {{}}.h5",
        "compare": "compare {}.h5",
        "calibrate": "calibrate {}.h5 -o {}.policy --risk 5% --held-out",
        "calibrate --early-exit": "calibrate {}.h5 -o e.policy --risk 5% --held-out --early-exit",
        "chain": "chain {}.h5 {}.h5 -o chain.policy --risk 5% --held-out",
        "evaluate": "evaluate {}.h5 --policy {}.policy",
        "evaluate --report": "evaluate {}.h5 --policy {}.policy --report r.html",
        "drift": "drift {}.h5 --policy {}.policy",
        "explain": "explain {}.h5 --policy {}.policy --sample 7 -o e.png",
        "run --target fast": f"run slayer.net {digits} --policy {{}}.policy --target fast",
        "check --data": f"check slayer.net --target oheo-gulch --data {digits}",
    }.items():
        sizes = "1000", "1000", "60000"  # The first run compiles what it needs.
        *_, small, large = (measured(line.replace("{}", size), folder) for size in sizes)
        print(f"| `{title}` | {cell(*small)} | {cell(*large)} |", flush=True)


def start_up():
    def timed(*arguments):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    runs = (lambda: timed("-m", "lava_reject", "--help"), lambda: timed("-c", "import numpy"))
    ours, theirs = best(*runs, turns=10, pick=min)
    print(f"`--help` takes {ours:.2f} s: {ours / theirs:.1f}x `import numpy`.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        commands(sys.argv[1], Path(name))
        large_logs(Path(name))
