"""Running the installed command, and small data sets."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
IRIS, PENGUINS, DIGITS, XOR, SKEWED = (
    ROOT / "sample_data" / name for name in ("iris.csv", "penguins.csv", "digits.npz", "xor.csv", "skewed.csv")
)
CREDIT, HOUSES = (ROOT / "sample_data" / name for name in ("credit.csv", "houses.csv"))
COMMAND = Path(sys.executable).with_name("cbptool")
ENVIRONMENT = {"PATH": f"{COMMAND.parent}:{os.defpath}"}


class Ran:
    def __init__(self, process):
        self.bytes, self.err = process.stdout, process.stderr.decode()

    @property
    def out(self):
        return self.bytes.decode()

    @property
    def json(self):
        return json.loads(self.bytes)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def predictions(self):
        return [row["prediction"] for row in self.rows]


def words(*parts):
    """Strings are split at spaces; a path or a list stays whole."""
    return [
        str(word)
        for part in parts
        for word in (part.split() if isinstance(part, str) else part if isinstance(part, list) else [part])
    ]


def run(*parts, stdin=b"", status=0, **more):
    process = subprocess.run(words(COMMAND, *parts), input=stdin, capture_output=True, timeout=280, **more)
    assert process.returncode == status, process.stderr.decode()
    assert b"Traceback" not in process.stderr
    return Ran(process)


def refused(*parts, status, **more):
    """The one line with which a command fails."""
    result = run(*parts, "--quiet", status=status, **more)
    lines = [line for line in result.err.splitlines() if not line.startswith("warning:")]
    assert len(lines) == 1 and not result.bytes, result.err
    return lines[0]


def start(*parts, **more):
    return subprocess.Popen(words(COMMAND, *parts), **{"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE} | more)


def shell(script, status=0, **more):
    options = {"env": os.environ | ENVIRONMENT} | more
    process = subprocess.run(
        ["bash", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, timeout=280, **options
    )
    assert process.returncode == status, process.stderr.decode()
    return Ran(process)


def on_terminal(*parts):
    """The status of a command, and all that it shows on an 80-column terminal."""
    screen, device = pty.openpty()
    process = start(
        *parts, stdin=device, stdout=device, stderr=device, env=os.environ | {"COLUMNS": "80", "TERM": "xterm"}
    )
    os.close(device)
    shown = b""
    with suppress(OSError):
        while block := os.read(screen, 65536):
            shown += block
    os.close(screen)
    return process.wait(), shown.decode()


def wait_until(condition):
    """Polls; the limit only keeps a broken build from hanging."""
    for _ in range(9000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("this never happened")


def blobs(rows=120, columns=3, classes=3, spread=0.5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return (rng.normal(size=(classes, columns)) * 3)[y] + rng.normal(size=(rows, columns)) * spread, y


def table(x, y=None, names=None):
    """Rows of cells below a header."""
    header = names or [f"c{i}" for i in range(len(x[0]))] + ["class"] * (y is not None)
    return [header, *([*map(str, row), *([] if y is None else [str(y[i])])] for i, row in enumerate(x))]


def write(name, rows, **dialect):
    with open(name, "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return Path(name)


def read(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def iris():
    rows = read(IRIS)[1:]
    return np.array([row[:4] for row in rows], float), np.array([row[4] for row in rows])
