"""Keeping the memory of a process that runs for months near what it needs."""

import ctypes
import gc
import platform
from threading import Event, Thread

_TIDY_EVERY = 60
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def free_arrays_at_once() -> None:
    """glibc keeps freed arrays of up to 32 MB, for each thread. With 10,000 devices that was a seventh of the peak."""
    if _glibc:
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        _glibc.mallopt(mmap_threshold, 4 << 20)  # a batch's texts and arrays are smaller, and need no fresh pages
        _glibc.mallopt(trim_threshold, 16 << 20)  # or small ones would be given back and faulted in at each step
        _glibc.mallopt(arena_max, 1)  # `malloc_trim` does not reach the top of any other


def keep_tidy(stopped: Event) -> None:
    """Each SQL statement leaves a cycle, which holds its values. Python counts objects, so it would wait for hours."""

    def tidy() -> None:
        while not stopped.wait(_TIDY_EVERY):
            gc.collect()
            if _glibc:
                _glibc.malloc_trim(0)

    Thread(target=tidy, name="fleetwhy-memory", daemon=True).start()
