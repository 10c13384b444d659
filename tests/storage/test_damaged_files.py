"""Damaged files load or get a clear error: no traceback, hang or crash, under a memory cap."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import lava_reject as lr


@pytest.mark.parametrize(
    ("kinds", "seeds"),
    [
        ("log,npz,policy,chain,network,net,nir,target,recipe", 120),
        ("square,knn,fused,pooled-net,e.aedat,e.npy,e.npz,shd,data,idx,png,jpg,resume", 30),
    ],
)
def test_mutated_files(tmp_path, kinds, seeds):
    command = [
        sys.executable,
        Path(__file__).parents[1] / "support/mutations.py",
        kinds,
        "0",
        str(seeds),
        tmp_path,
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-3000:]
    refused = dict(line.split() for line in result.stdout.splitlines())
    assert ",".join(refused) == kinds
    assert all(seeds // 5 < int(count) <= seeds for count in refused.values())


@pytest.mark.parametrize("use", [lr.ProbeLog.open, lr.load_data, lr.Policy.load, lr.load_network])
def test_an_npz_that_declares_a_huge_shape_is_refused(tmp_path, use):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 2}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as file:
        file.writestr("potentials.npy", header.getvalue())
    with pytest.raises(lr.InputError, match=r"declares a shape of \(1000000, 1000000\)"):
        use(tmp_path / "a.npz")


def virtual(file):
    layout = h5py.VirtualLayout((4, 2), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (4, 2))
    file.create_virtual_dataset("potentials", layout)


@pytest.mark.parametrize("name", ["a.h5", "a.net", "a.nir"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda file: file.create_dataset("potentials", (10**9, 99, 9), "f4", chunks=True),
            "declares a shape",
        ),
        (lambda file: file.update(potentials=h5py.ExternalLink("other.h5", "x")), "is a link"),
        (
            lambda file: file.create_dataset(
                "potentials", (4, 2), "f4", external=[("other", 0, 32)]
            ),
            "another file",
        ),
        (virtual, "another file"),
        (lambda file: file.update(again=file["/"]), "entries or 32 levels"),
    ],
)
def test_hdf5_that_is_huge_or_points_elsewhere_is_refused(tmp_path, name, make, message):
    with h5py.File(tmp_path / name, "w") as file:
        make(file)
    with pytest.raises(lr.InputError, match=message):
        (lr.ProbeLog.open if name == "a.h5" else lr.load_network)(tmp_path / name)
