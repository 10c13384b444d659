"""How the package's Numba kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

from lava_reject.storage.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """A folder for this version of the kernels.

    Numba notices a change to a kernel's own file, but not to a file whose code it inlined.
    """
    here = Path(__file__)
    inlined = [here, here.with_name("simd.py"), *sorted(here.parents[1].glob("engine/*.py"))]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in inlined)).hexdigest()[:12]
    return str(Path(os.environ.get("NUMBA_CACHE_DIR") or cache_folder() / "kernels") / version)


_CACHE = _cache_folder()


class _Cache(FunctionCache):
    """Numba's cache of one kernel, where a damaged file or a full disk only costs compiling."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Reading a damaged pickle can raise anything.
            with suppress(OSError):
                for file in Path(self.cache_path).glob(f"{self._impl.filename_base}.*nb[ic]"):
                    file.unlink(missing_ok=True)
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # Saving reads the index too, which may have stayed damaged.
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    No kernel uses Numba's own threads, which would not survive the fork that starts Lava.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, _CACHE
    try:
        with suppress(RuntimeError):  # Numba found no folder that it can write to.
            compiled._cache = _Cache(function)
    finally:
        config.CACHE_DIR = usual
    return compiled


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, **options)(function)
