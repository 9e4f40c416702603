"""Compiles the kernel once, and keeps it in the user's cache folder. Numba is imported only when needed."""

import functools
import hashlib
import importlib.util
import os
import platform
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from platformdirs import user_cache_path

from neuroloom.engine.compute.kernel import layout
from neuroloom.engine.compute.kernel.layout import Precision
from neuroloom.engine.functions import activations, losses, optimisers, rounding

PRECISIONS: tuple[Precision, ...] = get_args(Precision)
CHECKSUM = "checksum"
_LOADING = threading.Lock()


def is_kernel_cached() -> bool:
    """Whether training can start without compiling."""
    return all(_is_sound(_folder(precision)) for precision in PRECISIONS)


def compile_kernels() -> None:
    """Fills the cache, in a few seconds. Any number of processes may do so at once."""
    for precision in PRECISIONS:
        load_kernel(precision)


def load_kernel(precision: Precision) -> Callable[..., int]:
    """`loop.run`, compiled or read from the cache."""
    with _LOADING:
        return _load(precision)


@functools.cache
def _load(precision: Precision) -> Callable[..., int]:
    folder = _folder(precision)
    # Numba runs whatever machine code it finds, and a damaged block would crash the process.
    if not _is_sound(folder):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            kernel = _compile(precision, folder)
            if not _is_sound(folder):
                (folder / CHECKSUM).write_bytes(_checksum(folder))
            return kernel
    except OSError:  # A full disk must not stand in the way of training.
        shutil.rmtree(folder, ignore_errors=True)
    return _compile(precision, None)


def _checksum(folder: Path) -> bytes:
    """Of Numba's index and code."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*/*.nb[ic]"))))).digest()


def _is_sound(folder: Path) -> bool:
    try:
        return (folder / CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _compile(precision: Precision, folder: Path | None) -> Callable[..., int]:
    import numba

    from neuroloom.engine.compute.kernel import lanes, loop

    config: Any = numba.config
    typeof: Any = numba.typeof
    usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        kernel = numba.njit(nogil=True, cache=folder is not None, **lanes.JIT_OPTIONS)(loop.run)
    finally:
        config.CACHE_DIR = usual
    compiled: Callable[..., int] = kernel.compile((typeof(layout.example_args(precision)), numba.intp))
    return compiled


def _folder(precision: Precision) -> Path:
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("neuroloom", appauthor=False)
    return Path(root) / f"kernel-{_fingerprint()}" / precision


@functools.cache
def _fingerprint() -> str:
    """Numba's own check would miss a change to any file but the one that holds `run`."""
    numba = importlib.util.find_spec("numba")
    assert numba is not None
    files = sorted(Path(__file__).parent.rglob("*.py"))
    files += [Path(str(traced.__file__)) for traced in (activations, losses, optimisers, rounding)]
    files.append(Path(str(numba.origin)))
    stamps = [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    return hashlib.sha256(repr((stamps, sys.version, platform.machine())).encode()).hexdigest()[:16]
