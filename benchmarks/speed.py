"""The speed tables: ours beside the fastest peer, in one run and on the same threads."""

import contextlib
import tempfile

import speed_calls as calls
import speed_commands as commands
import speed_tables as tables
from common import FASHION, arguments, duration, publish

GROUPS = {
    "tables": (tables.one_row, tables.reasons, tables.many_rows),
    "commands": (commands.digits, commands.small_jobs, commands.first_run, commands.crowd),
    "calls": (calls.kernel, calls.quantizing, calls.epochs, calls.predicting, calls.dendrograms),
}
CASES = {case.__name__: case for cases in GROUPS.values() for case in cases}
HEADER = ["Work", "Ours", "Fastest peer", "Its time", "Times as fast", "Remarks"]


def row(work, took, peers, *remarks):
    peer = min(peers, key=peers.get, default=None)
    against = (peer, duration(peers[peer]), f"{peers[peer] / took:.2f}") if peer else ("", "", "")
    return work, duration(took), *against, "; ".join(filter(None, remarks))


def main():
    only = {"nargs": "+", "choices": [*GROUPS, *CASES], "help": "just these; only a whole group goes into docs/"}
    given = arguments(__doc__, only=only, fashion=FASHION)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in given.only or GROUPS:
            cases = GROUPS.get(name) or [CASES[name]]
            publish(f"speed {name}", HEADER, [row(*result) for case in cases for result in case(given)])


if __name__ == "__main__":
    main()
