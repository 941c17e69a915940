"""The record that each stage leaves in a model."""

import math
from typing import Any

import numpy as np

from cbptool.model.artifact import Document
from cbptool.options.base import Options


def stage(command: str, options: Options, report: Document, data: Document) -> Document:
    return {"command": command, "options": options.recorded(), "report": _plain(report), "data": data}


def _plain(value: Any) -> Any:
    """A report in JSON's types. It has no infinity, so that becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
