"""The kernels that a first `train` needs, in its order. As a program, it writes them down: `make reference`.

Training compiles them from the first on, and spare cores from the last back. The list is only a hint: training
itself compiles whatever is missing from it.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

LIST = Path(__file__).with_name("first_run.jsonl")
STARTS = ("vq", "auto", "fsm")


def calls(init: str) -> list[list[Any]]:
    return [call for start, *call in map(json.loads, LIST.read_text().splitlines()) if start == init]


def recorded() -> str:
    from cbptool import api
    from cbptool.compiling.jobs import table
    from cbptool.kernels.signatures import calls_of

    jobs = {init: partial(api.train, table(), init=init, threads=1) for init in STARTS}
    return "".join(json.dumps([init, *call]) + "\n" for init, job in jobs.items() for call in calls_of(job))


if __name__ == "__main__":
    LIST.write_text(recorded())
