"""The program of a worker: `JOB` runs one of the jobs, and `INIT N WORKERS` compiles a share of a first run."""

import gc
import os
import sys
import threading

from cbptool.compiling import first_run, jobs
from cbptool.kernels.signatures import compile_call
from cbptool.kernels.simd import pool
from cbptool.system import cache


def _end_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(1)


def _main(task: str, *share: str) -> None:
    gc.set_threshold(200_000, 50, 50)  # Compiling makes many objects that stay.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if share:
        for call in first_run.calls(task)[::-1][int(share[0]) :: int(share[1])]:
            compile_call(call)
    else:
        with pool.budget(1):
            jobs.JOBS[task]()
    if cache.failures:
        sys.exit(f"{cache.folder()}: {cache.failures[0].strerror}")


if __name__ == "__main__":
    _main(*sys.argv[1:])
