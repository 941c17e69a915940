"""The order of a sweep's settings, by the mean of one measure over their seeds."""

import math
import statistics
from typing import Any

from cbptool.errors import UsageError
from cbptool.experiments.plans import MEASURES, Trial
from cbptool.tables import cells

Record = dict[str, Any]


def check_measure(measure: str | None, result: Record) -> None:
    """Which measures there are shows only once the labels are read."""
    if measure and result["status"] == "ok" and measure not in result:
        there_are = ", ".join(name for name in MEASURES if name in result)
        raise UsageError(f"rank_by: the task of {result['data']} has no {measure}; it has {there_are}")


def _badness(figures: Record, measure: str) -> float:
    """Lower is better, and what has no value comes last."""
    value = figures.get(measure)
    return math.inf if value is None else -value if MEASURES[measure] is max else value


def _usual_measure(figures: Record) -> str:
    return "rmse" if "rmse" in figures else "accuracy"


def _entry(seeds: list[Trial], results: dict[str, Record], measure: str | None) -> Record:
    own, entry = [results[trial.identity] for trial in seeds], Record()
    for name in (name for name in MEASURES if name in own[0]):
        values = [result[name] for result in own]
        entry[name] = None if None in values else statistics.mean(values)
        entry[f"{name}_std"] = None if None in values else statistics.stdev(values) if len(values) > 1 else 0.0
    best = min(seeds, key=lambda trial: _badness(results[trial.identity], measure or _usual_measure(entry)))
    return entry | {"seeds": len(seeds), "data": best.data, "varied": best.varied, "trial": best.identity}


def rank(trials: list[Trial], results: dict[str, Record], measure: str | None) -> tuple[str, list[Record]]:
    """The measure, and each setting's means with its best trial, the best setting first."""
    settings: dict[str, list[Trial]] = {}
    for trial in trials:
        check_measure(measure, results[trial.identity])
        if results[trial.identity]["status"] == "ok":
            settings.setdefault(trial.setting, []).append(trial)
    entries = [_entry(seeds, results, measure) for seeds in settings.values()]
    chosen = measure or _usual_measure(entries[0] if entries else {})
    return chosen, sorted(entries, key=lambda entry: (_badness(entry, chosen), _badness(entry, _usual_measure(entry))))


def summary(entries: list[Record], measure: str) -> str:
    """As CSV: the measure that ranks, the setting, and then the other measures."""
    first = [measure, f"{measure}_std", "seeds", "data"]
    others = [name for name in MEASURES if name != measure and any(name in entry for entry in entries)]
    rows: list[list[Any]] = [["rank", *first, *(entries[0]["varied"] if entries else ()), *others]]
    rows += [
        [place, *map(entry.get, first), *entry["varied"].values(), *map(entry.get, others)]
        for place, entry in enumerate(entries, 1)
    ]
    return "".join(",".join("" if cell is None else cells.quoted(str(cell)) for cell in row) + "\n" for row in rows)
