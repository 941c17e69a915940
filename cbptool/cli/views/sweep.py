"""A sweep's trials and their ranking, laid out for people."""

from cbptool.cli.tables import Result, View, lines, table
from cbptool.present import wording

_SETTINGS = 40


def trials(result: Result) -> View:
    yield lines(*(f"{trial['data']} {wording.flags(trial['options'])}" for trial in result["trials"]))


def ranking(result: Result) -> View:
    rows = (
        (
            place,
            f"{entry['accuracy']:.2%}",
            f"{entry['accuracy_std']:.2%}",
            entry["seeds"],
            entry["data"],
            wording.flags(entry["varied"]),
        )
        for place, entry in enumerate(result["ranking"][:_SETTINGS], 1)
    )
    yield table(["#", "accuracy", "spread", "seeds", "data", "options"], rows, "rrrrll")
