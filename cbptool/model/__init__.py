"""A model, and the file that holds it."""

from typing import Any


def __getattr__(name: str) -> Any:
    """A pickled model names `cbptool.model.Model`. It is imported late, since `info` must not load Numba."""
    if name != "Model":
        raise AttributeError(f"module 'cbptool.model' has no attribute {name!r}")
    from cbptool.model.model import Model

    return Model
