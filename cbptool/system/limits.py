"""What this machine offers, and the largest inputs that cbptool accepts."""

import math
import os
from functools import cache
from pathlib import Path

from cbptool.errors import DataError

COLUMNS = 100_000
CATEGORIES = 1_000
CLASSES = 5_000
UNITS = 50_000
LINE_BYTES = 16 << 20
MODEL_BYTES = 4 << 30

_CGROUP = Path("/sys/fs/cgroup")


def _cgroup_numbers(*names: str) -> list[int]:
    """The numbers in these control files; none where the files or the limit do not exist."""
    try:
        return [int(word) for name in names for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []


def cores() -> int:
    """The cores that this process may use, within its container's CPU quota."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _cgroup_numbers("cpu.max") or _cgroup_numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    allowed = math.ceil(quota[0] / quota[1]) if quota and quota[0] > 0 else usable
    return min(usable or 1, allowed or 1)


@cache
def memory() -> int:
    """The bytes of memory in this machine, or in its container if that has fewer."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    container = _cgroup_numbers("memory.max") or _cgroup_numbers("memory/memory.limit_in_bytes")
    return min([physical, *container])


def data_bytes() -> int:
    """The most data, after decompression, that is read into memory at once."""
    return memory() // 2


def check_count(where: str, number: int, limit: int, what: str, remedy: str = "") -> None:
    if number > limit:
        advice = f"; {remedy}" if remedy else ""
        raise DataError(f"{where}: {number:,} {what} are past the limit of {limit:,}{advice}")


def check_memory(job: str, needed: int, remedy: str) -> None:
    """Refuse before the allocation: the kernel would kill the process with no message."""
    if needed > memory():
        sizes = f"{needed / 2**30:,.1f} GiB of memory, past the limit of {memory() / 2**30:,.1f} GiB"
        raise DataError(f"{job} would need {sizes} on this machine; {remedy}")
