"""A kernel cache that cannot be read or written costs a compilation, and nothing else."""

import errno

import pytest
from numba.core.caching import IndexDataCacheFile

from lava_reject.runtime import jit


def double(number):
    return 2 * number


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_CACHE", str(tmp_path))


def cache_hits():
    kernel = jit.kernel(double)
    assert kernel(21) == 42
    return sum(kernel.stats.cache_hits.values())


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_file_is_compiled_and_cached_again(tmp_path, ending, kept):
    assert cache_hits() == 0
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert (cache_hits(), cache_hits()) == (0, 1)


def test_a_kernel_runs_when_the_caches_disk_is_full(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    assert (cache_hits(), cache_hits()) == (0, 0)
