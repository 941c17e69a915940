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
FASHION = {"type": lambda name: Path(name).resolve(), "help": "the folder of Fashion-MNIST's four IDX files"}
# A process of its own starts the command, since a child's peak counts its parent's size at the fork.
_PROBE = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
    " print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)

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


def race(ours, peers=None):
    """Our median time, and each peer's by its name. All take turns, and run equally often."""
    works = [ours, *(peers or {}).values()]
    first = [[timed(work)[0]] for work in works]
    slowest = max(map(max, first))
    rounds, burst = (0 if slowest > 10 else 2 if slowest > 1 else 5), int(np.clip(0.1 / slowest, 1, 100))
    runs = first if slowest > 1 else [[] for _ in works]  # A quick job's first run only warms it up.
    for _ in range(rounds):
        for own, work in zip(runs, works, strict=True):
            time.sleep(0.15)  # The threads of the library that ran before spin for a while.
            own.extend(timed(work)[0] for _ in range(burst))
    ours, *theirs = map(np.median, runs)
    return ours, dict(zip(peers or {}, theirs, strict=True))


def process(*words, **more):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, **more)


def watched(*words):
    """A whole process's seconds and peak bytes. Linux only."""
    took, result = timed(lambda: process(sys.executable, "-c", _PROBE, *words))
    return took, int(result.stdout.split()[-1]) * 1024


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
def image_features(folder, **preprocessing):
    """(x, y) for the training and the test images."""
    train, test = images(folder)
    model = cbptool.quantize(train, k=1, **preprocessing)
    return tuple((model.transform(part), labels_of(part).astype(int)) for part in (train, test))


def digit_features(folder):
    return image_features(folder / "mnist", **DIGIT_FEATURES)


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
