"""Prototype networks: vector quantization, circular backpropagation and Feature Space Mapping."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from cbptool.api import (
        calibrate,
        check,
        compare,
        convert,
        cv,
        evaluate,
        explain,
        export,
        info,
        init_fsm,
        predict,
        quantize,
        read_data,
        report,
        rules,
        split,
        sweep,
        train,
    )
    from cbptool.compiling.workers import compile
    from cbptool.errors import CbptoolError, DataError, GateError, ModelError, UsageError
    from cbptool.model.model import Model, load
    from cbptool.tables.dataset import Dataset

__all__ = [
    "CbptoolError",
    "DataError",
    "Dataset",
    "GateError",
    "Model",
    "ModelError",
    "UsageError",
    "calibrate",
    "check",
    "compare",
    "compile",
    "convert",
    "cv",
    "evaluate",
    "explain",
    "export",
    "info",
    "init_fsm",
    "load",
    "predict",
    "quantize",
    "read_data",
    "report",
    "rules",
    "split",
    "sweep",
    "train",
]
_HOMES = {"Dataset": "tables.dataset", "Model": "model.model", "load": "model.model", "compile": "compiling.workers"}


def __getattr__(name: str) -> Any:
    """Import on first use: Numba alone takes longer to load than `cbptool --help` takes to run."""
    if name not in __all__:
        raise AttributeError(f"module 'cbptool' has no attribute {name!r}")
    home = "errors" if name.endswith("Error") else _HOMES.get(name, "api")
    globals()[name] = getattr(importlib.import_module(f"cbptool.{home}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
