"""A sweep's trials and their ranking, laid out for people."""

from cbptool.cli.tables import Result, View, lines, table
from cbptool.options.base import keywords
from cbptool.present import wording

_SETTINGS = 40


def _flags(options: Result) -> str:
    return wording.flags(keywords(options))


def trials(result: Result) -> View:
    yield lines(*(f"{trial['data']} {_flags(trial['options'])}" for trial in result["trials"]))


def _figure(value: float | None, measure: str) -> str:
    return "-" if value is None else f"{value:.2%}" if measure.endswith("accuracy") else wording.value(value)


def ranking(result: Result) -> View:
    measure = result["rank_by"]
    rows = (
        (
            place,
            *(_figure(entry.get(key), measure) for key in (measure, f"{measure}_std")),
            entry["seeds"],
            entry["data"],
            _flags(entry["varied"]),
        )
        for place, entry in enumerate(result["ranking"][:_SETTINGS], 1)
    )
    yield table(["#", measure, "spread", "seeds", "data", "options"], rows, "rrrrll")
