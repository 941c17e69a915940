"""Small jobs that between them call every kernel with every signature. As a program, it runs the one named.

They use the public functions alone, so they reach the kernels just as a user's job does.
"""

import gc
import os
import sys
import threading
from collections.abc import Callable
from itertools import product
from typing import Any, cast

import numpy as np

from cbptool import api
from cbptool.kernels.simd import pool
from cbptool.model.model import Model
from cbptool.options.stages import QUANTIZERS
from cbptool.system import cache
from cbptool.tables.dataset import Dataset


def _rows(rows: int = 200, columns: int = 4, classes: int = 3) -> Dataset:
    """Overlapping classes, in columns that are skewed and of different sizes."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    x = rng.normal(size=(classes, columns))[labels] + rng.normal(size=(rows, columns))
    return Dataset.from_arrays(np.exp(x) * np.arange(1, columns + 1) ** 2, labels)


def _use(model: Model, data: Dataset) -> None:
    api.predict(data, model, proba=True, reject=0.5)
    api.predict(data, model)
    api.evaluate(data, model)
    api.explain(data, model)


def _train(data: Dataset, **options: Any) -> None:
    _use(api.train(data, **options), data)


def _backpropagation() -> None:
    api.train(_rows(), init="random", scale="none", k=4, epochs=1)


def _quantizers() -> None:
    data = _rows()
    for method in QUANTIZERS:
        _use(api.calibrate(data, api.quantize(data, k=12, method=method)), data)
    api.quantize(data, k="auto")
    api.quantize(_rows(2000, 64), k=100, method="kmeans", scale="standard")


def _fsm() -> None:
    data = _rows()
    _train(data, init="fsm", epochs=1)
    _train(data, init="fsm", epochs=1, method="tree", rotation="none", transfer="biradial")


def _images() -> None:
    images = np.random.default_rng(0).integers(256, size=(60, 8, 8), dtype=np.uint8)
    api.quantize(Dataset.from_arrays(images, np.arange(60) % 2), features="gradient", pca=4, k=4)


def _arrays() -> None:
    """Numba tells arrays apart by their type, their order and whether they can be written to."""
    x = np.random.default_rng(0).integers(256, size=(60, 4))
    for kind, order, writeable in product((np.uint8, np.float32, np.float64), "CF", (True, False)):
        rows = x.astype(kind).copy(cast(Any, order))
        rows.flags.writeable = writeable
        data = Dataset.from_arrays(rows, x[:, 0] > 127)
        for scale in ("standard", "rank", "none"):
            api.predict(data, api.calibrate(data, api.quantize(data, k=4, scale=scale)))


def _networks() -> None:
    data = _rows()
    _train(data, init="vq", k=9)
    _train(data, init="vq", k=9, optimizer="ambp", epochs=2)
    _train(data, init="rbf", k=9, grow=True, epochs=4)
    _train(_rows(columns=40), init="vq", k=40, scale="standard", epochs=1)


JOBS: dict[str, Callable[[], None]] = {
    "backpropagation": _backpropagation,
    "quantizers": _quantizers,
    "fsm": _fsm,
    "images": _images,
    "arrays": _arrays,
    "networks": _networks,
}
"""The slowest to compile come first, and those that mostly need the others' kernels last."""

LATER_STAGES: dict[str | None, tuple[str, ...]] = {"vq": ("backpropagation",), "rbf": ("backpropagation",)}
"""For each `--init`, the jobs that go straight to kernels which it needs late."""


def _end_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(1)


def _main(job: str) -> None:
    gc.set_threshold(200_000, 50, 50)  # Compiling makes many objects that stay.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with pool.budget(1):
        JOBS[job]()
    if cache.failures:
        sys.exit(f"{cache.folder()}: {cache.failures[0].strerror}")


if __name__ == "__main__":
    _main(sys.argv[1])
