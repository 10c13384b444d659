import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import lava_reject as lr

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
