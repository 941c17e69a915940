"""What the benchmarks share: their arguments, timing, the public data, and writing into docs/."""

import argparse
import logging
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

import cbptool
from cbptool.tables import labels

ROOT = Path(__file__).resolve().parents[1]
COMMAND = str(Path(sys.executable).with_name("cbptool"))
DIGIT_FEATURES = {"features": "gradient", "pca": 140}

logging.getLogger("cbptool").setLevel(logging.ERROR)


def arguments(description, data=True, **more):
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=lambda name: Path(name).resolve(), help="the folder of public data")
    for name, settings in more.items():
        parser.add_argument(f"--{name}", **settings)
    return parser.parse_args()


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def fastest(work, seconds=1.0, most=200):
    """The least time of at least three runs, or of one slow one, and the result."""
    time.sleep(0.3)  # The threads of the library that ran before spin for a while.
    runs = [timed(work)]
    while len(runs) < most and (spent := sum(took for took, _ in runs)) < 12 and (len(runs) < 3 or spent < seconds):
        runs.append(timed(work))
    return min(took for took, _ in runs), runs[-1][1]


def process(*words, **more):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, **more)


def duration(seconds):
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}" if seconds * factor < 999 else f"{seconds * factor:,.0f} {unit}"


def image_files(folder, part):
    return [folder / f"{part}-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1")]


def images(folder):
    """The training and test set of MNIST, or of a set in its format."""
    pairs = (image_files(folder, part) for part in ("train", "t10k"))
    return tuple(cbptool.read_data(pixels, labels=names) for pixels, names in pairs)


def inputs_of(data):
    """All columns but the last, as a matrix."""
    return data.table.block(slice(None), np.arange(len(data.table.names) - 1))


def labels_of(data):
    return np.array(labels.require(data.table, data.schema(), data.options).cells())


@cache
def digit_features(folder):
    """(x, y) for the training and the test digits, after the preprocessing of the main job."""
    train, test = images(folder / "mnist")
    model = cbptool.quantize(train, k=1, **DIGIT_FEATURES)
    return tuple((model.transform(part), labels_of(part).astype(int)) for part in (train, test))


def pair(folder, name):
    return tuple(cbptool.read_data(next(folder.glob(f"**/{name}-{part}.*"))) for part in ("train", "test"))


def accuracy(data, model):
    return cbptool.evaluate(data, model)["accuracy"]


def codebook(data, **options):
    return cbptool.calibrate(data, cbptool.quantize(data, **options))


def publish(name, header, rows):
    """Print a table, and put it between its two marks in docs/."""
    lines = [header, ["---"] * len(header), *rows]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    marks = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.S)
    for page in (ROOT / "docs").glob("*.md"):
        if marks.search(text := page.read_text()):
            page.write_text(marks.sub(lambda found: found[1] + table + found[2], text))


def figure(panels=1, size=(7, 3.2)):
    from matplotlib.figure import Figure

    canvas = Figure(figsize=size, layout="constrained")
    axes = canvas.subplots(1, panels, squeeze=False)[0]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return axes


def save(axes, name):
    (ROOT / "docs" / "figures").mkdir(exist_ok=True)
    axes.figure.savefig(ROOT / "docs" / "figures" / f"{name}.png", dpi=110, metadata={"Software": None})
