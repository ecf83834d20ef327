"""How many threads this process can keep busy, and sharing work among them."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from threadpoolctl import ThreadpoolController

CGROUP = Path("/sys/fs/cgroup")


def usable_cpus(cgroup: Path = CGROUP) -> int:
    """The cores that the process may run on, cut to its container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    version_2 = [cgroup / "cpu.max"]
    version_1 = [cgroup / "cpu/cpu.cfs_quota_us", cgroup / "cpu/cpu.cfs_period_us"]
    for files in (version_2, version_1):
        if all(file.is_file() for file in files):
            quota, period = " ".join(file.read_text() for file in files).split()
            if quota not in ("max", "-1"):
                return min(cores or 1, math.ceil(int(quota) / int(period)))
    return cores or 1


def in_threads(work: Callable[..., None], calls: Sequence[Sequence[object]], most: int) -> None:
    """Do `work` with each call's arguments. No thread outlives it, so a later fork is safe."""
    if min(most, len(calls)) <= 1:
        for arguments in calls:
            work(*arguments)
        return
    with ThreadPoolExecutor(most) as pool:
        list(pool.map(work, *zip(*calls, strict=True)))


def one_blas_thread() -> AbstractContextManager[object]:
    """For numpy's small matrix products.

    BLAS's threads ignore a container's limit and spin while they wait for each other, which makes
    a forecast several times slower when anything else wants a core.
    """
    limit: AbstractContextManager[object] = _pools().limit(limits=1, user_api="blas")
    return limit


@functools.cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
