"""Models, their history and their figures in words."""

import shlex
from collections.abc import Mapping
from typing import Any

from cbptool.errors import count
from cbptool.options.base import Options
from cbptool.options.reading import ReadOptions
from cbptool.options.stages import CalibrateOptions, ConvertOptions, FsmOptions, QuantizeOptions, TrainOptions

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
    "coverage": "coverage {:.1%}",
    "gain": "gain {:.4g}",
    "agreement": "agreement {:.2%}",
    "undecided": "{:,} undecided",
}


def value(cell: Any) -> str:
    """A cell to four digits, or to all digits before the point."""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return "(gap)" if cell in (None, "") else str(cell)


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
    words = shlex.join(["cbptool", stage["command"], file]), flags(options, _OPTIONS.get(stage["command"], Options))
    return " ".join(words).strip()


def outcome(stage: Mapping[str, Any]) -> str:
    report = stage["report"]
    figures = [form.format(report[key]) for key, form in _FIGURES.items() if isinstance(report.get(key), int | float)]
    return ", ".join(figures) + (f"; tuned to {report['tuning']['command']}" if "tuning" in report else "")
