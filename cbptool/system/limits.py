"""What this machine offers, and the largest inputs that cbptool accepts."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from cbptool.errors import DataError

COLUMNS = 100_000
CLASSES = 5_000
UNITS = 50_000
LINE_BYTES = 16 << 20
MODEL_BYTES = 4 << 30

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def _control_groups(controller: str) -> list[Path]:
    """This process's group and every group above it, as each one's limit holds.

    Version 1 has a tree for each controller, and version 2 has one for all. A container may see only
    its own part of a tree, at the root.
    """
    groups = [_CGROUPS, _CGROUPS / controller]
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                tree, own = _CGROUPS / (controllers and controller), Path(name.lstrip("/"))
                groups += [tree / group for group in (own, *own.parents)]
    return list(dict.fromkeys(groups))


def _numbers(group: Path, *names: str) -> list[int]:
    """The numbers in these control files; none where the files or the limit do not exist."""
    try:
        return [int(word) for name in names for word in (group / name).read_text().split()]
    except (OSError, ValueError):
        return []


def cores() -> int:
    """The cores that this process may use: within its CPU quotas, and its share in a pool such as joblib's."""
    allowed = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        if quota := _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            allowed.append(math.ceil(quota[0] / quota[1]))
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # A list has one for each level.
    if share.isdecimal():
        allowed.append(int(share))
    return min(number for number in allowed if number > 0)


@cache
def memory() -> int:
    """The bytes of memory in this machine, or the least that a container, a service or a batch job is given."""
    allowed = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _control_groups("memory"):
        allowed += _numbers(group, "memory.max") or _numbers(group, "memory.limit_in_bytes")
    return min(allowed)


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
