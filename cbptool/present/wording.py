"""Models, their history and their figures in words."""

import math
import shlex
from collections.abc import Mapping
from typing import Any

from cbptool.errors import count
from cbptool.options.base import Options
from cbptool.options.reading import ReadOptions
from cbptool.options.stages import CalibrateOptions, ConvertOptions, FsmOptions, QuantizeOptions, TrainOptions
from cbptool.options.using import ThresholdOptions

_OPTIONS: dict[str, type[Options]] = {
    "quantize": QuantizeOptions,
    "calibrate": CalibrateOptions,
    "convert": ConvertOptions,
    "init-fsm": FsmOptions,
    "train": TrainOptions,
}
_FIGURES = {
    "units": "{:,} units",
    "epochs": "{:,} epochs",
    "distortion": "distortion {:.5g}",
    "error": "training error {:.2%}",
    "valid_error": "validation error {:.2%}",
    "rmse": "training RMSE {:.6g}",
    "valid_rmse": "validation RMSE {:.6g}",
    "held_out_error": "held-out error {:.2%}",
    "held_out_rmse": "held-out RMSE {:.6g}",
    "threshold": "threshold {:.4g}",
    "recall": "recall {:.1%}",
    "precision": "precision {:.1%}",
    "coverage": "coverage {:.1%}",
    "gain": "gain {:.4g}",
    "agreement": "agreement {:.2%}",
    "undecided": "{:,} undecided",
}
_MEASURES = {
    "log-odds": "the log-odds of {}",
    "score": "the score of {}, above the classes' mean",
    "margin": "the margin of {} over the nearest rival",
    "number": "the predicted {}",
}


def value(cell: Any) -> str:
    """A cell to four digits, or to all digits before the point."""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return "(gap)" if cell in (None, "") else str(cell)


def typical(cell: Any) -> str:
    """A prototype's value. It has none where its rows have gaps, or only rare categories."""
    return "-" if cell is None else value(cell)


def effect(size: float, largest: float) -> str:
    """With a sign, and as many decimals as give the largest of its kind three digits."""
    if not 1e-4 <= largest < 1e12:
        return f"{size:+.3g}"
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    return f"{round(size, decimals) + 0.0:+,.{decimals}f}"


def measure(kind: str, about: str) -> str:
    """What effects add up to."""
    return _MEASURES[kind].format(about)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def commonest_mistakes(result: Mapping[str, Any], number: int) -> list[tuple[str, str, int]]:
    """The largest entries off a confusion matrix's diagonal: true class, prediction and rows."""
    names = result["classes"]
    pairs = [
        (names[true], names[said], rows)
        for true, row in enumerate(result["confusion"])
        for said, rows in enumerate(row)
        if rows and true != said
    ]
    return sorted(pairs, key=lambda pair: -pair[2])[:number]


def headline(info: Mapping[str, Any]) -> str:
    settings, units = info["classifier"], int(info["units"])
    if info["kind"] == "codebook":
        return f"codebook of {count(units, 'prototype')}"
    if info["kind"] == "mixed":
        curves, rules, prototypes = (count(number, name.removesuffix("s")) for name, number in info["parts"].items())
        return f"mixed network of {curves}, {rules} and {prototypes}"
    if info["kind"] == "fsm":
        return f"FSM network of {count(units, settings['transfer'] + ' node')}"
    return f"CBP network of {count(units, settings['activation'] + ' unit')}" + ", as converted" * bool(
        settings["sharp"]
    )


def flags(options: Mapping[str, Any], kind: type[Options] = TrainOptions) -> str:
    return shlex.join([*kind.words(options), *ReadOptions.words(options)])


def command_line(stage: Mapping[str, Any]) -> str:
    """The command of one stage, quoted for a shell."""
    file, options = str(stage["data"].get("file")), stage["data"].get("options", {}) | stage["options"]
    file = "-" if file == "standard input" else "./" * file.startswith("-") + file
    kind = ThresholdOptions if "threshold" in stage["report"] else _OPTIONS.get(stage["command"], Options)
    words = shlex.join(["cbptool", stage["command"], file]), flags(options, kind)
    return " ".join(words).strip()


def outcome(stage: Mapping[str, Any]) -> str:
    report = stage["report"]
    figures = [form.format(report[key]) for key, form in _FIGURES.items() if isinstance(report.get(key), int | float)]
    return ", ".join(figures) + (f"; tuned to {report['tuning']['command']}" if "tuning" in report else "")
