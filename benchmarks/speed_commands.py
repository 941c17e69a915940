"""Whole processes, each beside its peers. A case yields (work, our time, {peer: time}, remarks...)."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from pathlib import Path

import numpy as np
from common import COMMAND, ROOT, accuracy, digit_features, process, race, timed

import cbptool

SCRIPT = (
    "import pickle\nfrom sklearn.{module} import {kind}\n{load}\npickle.dump({kind}({settings}).fit(X, y),"
    " open('{name}.pickle', 'wb'))"
)
PEERS = {
    "MLP, stopped early": {
        "module": "neural_network",
        "kind": "MLPClassifier",
        "settings": "200, random_state=0, early_stopping=True",
    },
    "SVC": {"module": "svm", "kind": "SVC", "settings": "C=10, cache_size=2000"},
}
EMPTY_TYPER = "import typer\napp = typer.Typer()\n@app.command()\ndef main(): pass\napp()"


def command(line):
    return partial(process, COMMAND, *line.split())


def script(name, code, *words):
    Path(f"{name}.py").write_text(code)
    return partial(process, sys.executable, f"{name}.py", *words)


def fitting(name, load):
    return script(f"fit {name}", SCRIPT.format(load=load, name=name, **PEERS[name]))


def digits(given):
    (x, y), (new_x, new_y) = digit_features(given.data)
    np.savez("digits.npz", X=x, y=y)
    peers = {name: fitting(name, "import numpy; X, y = numpy.load('digits.npz').values()") for name in PEERS}
    ours = command("train digits.npz --init vq -k 200 --scale none -o digits.h5")
    ours()  # Fills the kernel cache.
    times = race(ours, peers)
    errors = [f"ours {1 - accuracy(cbptool.Dataset.from_arrays(new_x, new_y), cbptool.load('digits.h5')):.2%}"]
    errors += [
        f"{name} {1 - pickle.loads(Path(f'{name}.pickle').read_bytes()).score(new_x, new_y):.2%}" for name in PEERS
    ]
    yield "Digit features to a saved model", *times, "test error: " + ", ".join(errors)


def small_jobs(given):
    iris = given.data / "iris.csv"
    peer = {"pandas and SVC": fitting("SVC", f"import pandas; X = pandas.read_csv('{iris}'); y = X.pop('class')")}
    yield "`train` on iris", *race(command(f"train {iris} --init vq -o iris.h5"), peer)
    empty = {"An empty typer program's `--help`": script("empty", EMPTY_TYPER, "--help")}
    for line in ("--help", "info -m iris.h5"):
        yield f"`{line.split()[0]}`", *race(command(line), empty)


def first_run(given):
    for init in ("vq", "auto"):
        cold = os.environ | {"CBPTOOL_CACHE": f"empty-{init}"}
        line = f"train {ROOT}/sample_data/credit.csv --label status --init {init} -o first.h5"
        yield f"The first `train --init {init}`, compiling included", timed(partial(command(line), env=cold))[0], {}


def crowd(given):
    jobs = [command(f"train {given.data}/usps-train.npz --init vq -o {os.devnull}")] * 4
    with ThreadPoolExecutor(4) as threads:
        times = race(lambda: list(threads.map(call, jobs)), {"The same four in turn": lambda: list(map(call, jobs))})
    yield "Four jobs at once", *times, "USPS digits"
