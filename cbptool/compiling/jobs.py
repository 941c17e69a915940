"""Small jobs that between them call every kernel with every signature.

They use the public functions alone, so they reach the kernels just as a user's job does.
"""

import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np

from cbptool import api
from cbptool.model.model import Model
from cbptool.options.stages import QUANTIZERS
from cbptool.tables.dataset import Dataset


def _rows(rows: int = 200, columns: int = 4, classes: int = 3) -> Dataset:
    """Overlapping classes, in columns that are skewed and of different sizes."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    x = rng.normal(size=(classes, columns))[labels] + rng.normal(size=(rows, columns))
    return Dataset.from_arrays(np.exp(x) * np.arange(1, columns + 1) ** 2, labels)


def table(classes: int = 3) -> Dataset:
    """As a file is: with skewed numbers, gaps, and few and many categories. With no classes, the label is a number."""
    rng, lines = np.random.default_rng(0), ["a,b,c,few,many,target"]
    for a, b, c in rng.normal(size=(400, 3)):
        few, many = rng.integers([3, 40])
        score = a * b + c + few
        target = f"class {int(abs(score)) % classes}" if classes else f"{score:.4f}"
        lines.append(f"{a:.3f},{np.exp(3 * b):.4f},{f'{c:.2f}' * int(c < 1.5)},f{few},m{many},{target}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.csv").write_text("\n".join(lines))
        return api.read_data(Path(folder, "rows.csv"))


def _use(model: Model, data: Dataset) -> None:
    extras: dict[str, Any] = {"proba": True, "reject": 0.5} if model.classes else {"interval": 0.9}
    api.predict(data, model)
    api.predict(data, model, reasons=2, **extras)
    for use in (api.evaluate, api.explain, api.check):
        use(data, model)


def _train(data: Dataset, **options: Any) -> None:
    _use(api.train(data, **options), data)


def _backpropagation() -> None:
    api.train(_rows(), init="random", scale="none", k=4, epochs=1)


def _mixed() -> None:
    for classes in (2, 3, 0):
        for parts in (None, 4):
            _train(table(classes), init="auto", k=parts)


def _quantizers() -> None:
    data = _rows()
    for method in QUANTIZERS:
        _use(api.calibrate(data, api.quantize(data, k=12, method=method)), data)
    api.quantize(data, k="auto")
    segments = api.quantize(data, k="2-4")
    api.predict(data, segments, distance=True)
    api.evaluate(data, segments)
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
    for classes in (3, 0):
        _train(table(classes), init="vq")
    _train(data, init="vq", k=9, optimizer="ambp", epochs=2)
    _train(data, init="rbf", k=9, grow=True, epochs=4)
    _train(_rows(columns=40), init="vq", k=40, scale="standard", epochs=1)


JOBS: dict[str, Callable[[], None]] = {
    "backpropagation": _backpropagation,
    "mixed": _mixed,
    "quantizers": _quantizers,
    "fsm": _fsm,
    "images": _images,
    "arrays": _arrays,
    "networks": _networks,
}
"""The slowest to compile come first, and those that mostly need the others' kernels last."""
