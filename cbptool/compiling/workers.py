"""Processes that compile kernels into the cache. Numba compiles under one lock, so threads would not help."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from cbptool.compiling.first_run import STARTS
from cbptool.errors import CbptoolError
from cbptool.kernels.simd import pool
from cbptool.options.stages import RunOptions
from cbptool.progress import advance, note
from cbptool.system import cache, limits

_WORKER_BYTES = 500 << 20  # At most, while it compiles.
_MOST_SPARE = 5  # By then the largest kernel alone sets the time.


@contextmanager
def _worker(task: list[str], errors: IO[bytes] | int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
    """It ends with this block or, should this process be killed, when its standard input closes."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    line = [sys.executable, "-P", "-m", "cbptool.compiling.worker", *task]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=errors, stderr=errors, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def _room(threads: int) -> int:
    """How many processes may compile at once. Half the memory stays for the data."""
    return max(1, min(threads, limits.memory() // 2 // _WORKER_BYTES))


@contextmanager
def ahead_of(init: str | None) -> Iterator[None]:
    """If training inside this block has to compile, let spare cores start on the kernels of its later stages.

    Training needs nothing from them: whatever they have not begun, it compiles itself.
    """

    def start() -> None:
        spare = min(_room(min(threads, limits.cores())) - 1, _MOST_SPARE)
        with suppress(OSError):
            for number in range(spare if init in STARTS and cache.is_writable() else 0):
                workers.enter_context(_worker([str(init), str(number), str(spare)]))

    threads = pool.threads()  # A miss may come in a thread with a smaller budget.
    with ExitStack() as workers, cache.on_first_miss(start):
        yield


def _check(job: str, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
    if process.returncode:
        errors.seek(0)
        said = errors.read().decode(errors="replace").splitlines() or [f"status {process.returncode}"]
        raise CbptoolError(f"could not compile the kernels for {job}: {said[-1]}")


def _run_all(jobs: list[str], at_once: int) -> None:
    waiting, running = jobs.copy(), list[tuple[str, subprocess.Popen[bytes], IO[bytes]]]()
    with ExitStack() as stack:
        while waiting or running:
            while waiting and len(running) < at_once:
                job, errors = waiting.pop(0), stack.enter_context(tempfile.TemporaryFile())
                running.append((job, stack.enter_context(_worker([job], errors)), errors))
            time.sleep(0.05)
            for ended in [entry for entry in running if entry[1].poll() is not None]:
                _check(*ended)
                running.remove(ended)
                advance("compiling", len(jobs) - len(waiting) - len(running), len(jobs))


def compile(*, threads: int | None = None) -> dict[str, Any]:
    """Fill the kernel cache, so that no later job compiles. Returns its `folder`, and how many kernels are `new`."""
    from cbptool.compiling.jobs import JOBS

    folder = cache.folder()
    if folder is None or not cache.is_writable():
        raise CbptoolError("there is nowhere to keep kernels; set CBPTOOL_CACHE to a folder that only you can write to")
    before = cache.entries()
    _run_all(list(JOBS), _room(RunOptions(threads=threads).threads or pool.threads()))
    new = len(cache.entries() - before)
    note(f"Every kernel is in {folder}; {new:,} had to be compiled.")
    return {"folder": str(folder), "new": new}
