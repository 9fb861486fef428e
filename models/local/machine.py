"""Finds the cores and the memory that the embedded model may use, inside a container too."""

import math
import os
from contextlib import suppress
from pathlib import Path

from ...state.errors import InputError

THREADS_VARIABLE = "TACHAVA_LOCAL_THREADS"
MOST_THREADS = 512
ASSUMED_MEMORY_MIB = 8192

_CGROUP = Path("/sys/fs/cgroup")


def thread_count() -> int:
    """The usable cores. More threads than that would make llama.cpp many times slower."""
    if given := os.environ.get(THREADS_VARIABLE, "").strip():
        if not (given.isdecimal() and 1 <= int(given) <= MOST_THREADS):
            raise InputError(
                f"{THREADS_VARIABLE} is {given!r}. Set it to a number from 1 to {MOST_THREADS}."
            )
        return int(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def memory_mib() -> int:
    memory = ASSUMED_MEMORY_MIB << 20
    with suppress(AttributeError, OSError, ValueError):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory = min(memory, int((_CGROUP / "memory.max").read_text()))
    return memory >> 20
