import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from builders import toy_task
from hypothesis import HealthCheck, settings

import lava_reject as lr
from lava_reject.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Data and reference files made by others, which are not part of the project."""
    folder = Path(
        os.environ.get("LAVA_REJECT_TEST_DATA", Path(__file__).parents[2] / "shared/data")
    )
    if not folder.is_dir():
        pytest.skip("the outside test data is absent; LAVA_REJECT_TEST_DATA names its folder")
    return folder


@pytest.fixture(scope="session")
def dcsnn():
    return lr.load_network("dcsnn-mnist")


@pytest.fixture(scope="session")
def digits():
    return lr.load_data("mnist:test")


@pytest.fixture(scope="session")
def mnist_log(tmp_path_factory, dcsnn, digits):
    return lr.ProbeLog.open(
        lr.record(dcsnn, digits, tmp_path_factory.mktemp("log") / "test.h5").log
    )


@pytest.fixture(scope="session")
def raw_nmnist(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    shutil.unpack_archive(shared / "nmnist/raw-test-100.tar.xz", folder, filter="data")
    return folder / "NMNIST"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds `net` and `data.npz`."""
    network, data = toy_task(2500)
    lr.save_network(network, tmp_path / "net")
    np.savez(tmp_path / "data.npz", inputs=data.inputs, labels=data.labels)
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        monkeypatch.setattr(sys, "argv", ["lava-reject", *line.split()])
        with pytest.raises(SystemExit) as caught:
            main()
        out, errors = capsys.readouterr()
        assert caught.value.code == status, errors
        return json.loads(out) if "--json" in line else out + errors

    return call
