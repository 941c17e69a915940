"""`train --init auto` on the real tables and the classic sets, against the peers.

By default the peers' losses are those of the data folder's peers.csv. With --peers they are run here, and timed
with ours, in turn from a data frame. --worth measures the mixed network's settings, on the training files alone.
"""

import csv
import sys
import time
from dataclasses import fields, replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import accuracy, arguments, duration, pair, publish, timed
from peers import PEERS

import cbptool
from cbptool.kernels.simd import pool
from cbptool.mixed import settings

WORTH_ROWS = 12_000
NAMES = {"ours": "cbptool", "catboost": "CatBoost", "lightgbm": "LightGBM"}


def listed(folder):
    with (folder / "peers.csv").open() as stream:
        return [row for row in csv.DictReader(stream) if not ASKED.only or row["data"] in ASKED.only]


def frames(kind, name):
    """(inputs, target) for training and for testing. Classes are numbered."""
    both = [pd.read_csv(ASKED.data / "tables" / kind / f"{name}-{part}.csv.gz") for part in ("train", "test")]
    targets = [frame.pop("target").to_numpy() for frame in both]
    if kind == "classes":
        targets = [np.searchsorted(np.unique(targets[0]), own) for own in targets]
    return list(zip(both, targets, strict=True))


def ours(frame, y, number, threads, seed=0):
    data = cbptool.Dataset.from_arrays(frame, y, task="number" if number else "classes")
    model = cbptool.train(data, init="auto", tune=ASKED.tune, threads=threads, seed=seed)
    return model.predict if number else model.predict_proba


def loss(answers, y):
    if answers.ndim == 1:
        return np.sqrt(np.mean(np.square(answers - y)))
    return -np.log(np.maximum(answers[np.arange(len(y)), y], 1e-15)).mean()


def geometric(values):
    return np.exp(np.log(values).mean(0))


def race(learners, train, test, number):
    """Each learner's loss, and its median seconds to train and to predict, over interleaved runs."""
    runs = []
    for _ in range(ASKED.runs):
        for fit in learners.values():
            time.sleep(0.15)  # The threads of the library that ran before spin for a while.
            training, answer = timed(partial(fit, *train, number, ASKED.threads))
            predicting, answers = zip(*(timed(partial(answer, test[0])) for _ in range(5)), strict=True)
            runs.append((loss(answers[0], test[1]), training, np.median(predicting)))
    return dict(zip(learners, np.median(np.reshape(runs, (-1, len(learners), 3)), 0), strict=True))


def summed_up(rows, cells, worst):
    """A table's lines from (name, ratios, ...) rows, and then the ratios' geometric mean and their worst."""
    ratios = np.array([row[1] for row in rows])
    lines = [[f"`{name}`", *rest, *cells(own)] for name, own, *rest in rows]
    blank = [""] * (len(rows[0]) - 2)
    return [
        *lines,
        ["**Geometric mean**", *blank, *cells(geometric(ratios))],
        ["**Worst**", *blank, *cells(worst(ratios, 0))],
    ]


def real_tables(kind):
    peers, losses, times = list(LEARNERS)[1:], [], []
    for row in listed(ASKED.data / "tables" / kind):
        found = race(LEARNERS, *frames(kind, row["data"]), kind == "numbers")
        own, catboost, lightgbm = (found[name][0] if name in found else float(row[name]) for name in NAMES)
        losses.append((row["data"], [own / catboost, lightgbm / catboost], f"{own:.5g}", f"{catboost:.5g}"))
        print(row["data"], {name: own.round(5).tolist() for name, own in found.items()}, file=sys.stderr)
        if peers:
            (_, training, predicting), *others = found.values()
            speedups = [other[1] / training for other in others] + [min(other[2] for other in others) / predicting]
            times.append((row["data"], speedups, duration(training), duration(predicting)))
    mark, measure = f"mixed {kind}" + " tuned" * ASKED.tune, "Log loss" if kind == "classes" else "RMSE"
    if losses:
        header = ["Table", measure, "CatBoost's", "As a share of it", "LightGBM's share"]
        show(mark, header, summed_up(losses, lambda ratios: [f"{ratio:.3f}" for ratio in ratios], np.max))
    if times:
        header = ["Table", "Training", "Predicting", *(f"Training, against {NAMES[name]}" for name in peers)]
        header.append(f"Predicting, against {' or '.join(map(NAMES.get, peers))}")
        show(f"{mark} speed", header, summed_up(times, lambda ratios: [f"{ratio:.1f}x" for ratio in ratios], np.min))


def classic_sets():
    lines = []
    for folder in (ASKED.data, ASKED.data / "more"):
        found = {}
        for row in listed(folder):
            train, test = pair(folder, name := row.pop("data"))
            model = cbptool.train(train, init="auto", tune=ASKED.tune)
            found[f"`{name}`"] = 100 * accuracy(test, model), max(map(float, row.values()))
        found |= {f"**Mean of {len(found)}**": np.mean(list(found.values()), 0)} if found else {}
        lines += [[name, *(f"{value:.1f}%" for value in values)] for name, values in found.items()]
    show("mixed classic" + " tuned" * ASKED.tune, ["Set", "Accuracy", "The best of six peers"], lines)


def worth(names):
    """Each setting lowered and raised, on the smaller tables. A quarter of each training file judges the rest."""
    splits = []
    for kind in ("classes", "numbers"):
        for row in listed(ASKED.data / "tables" / kind):
            frame, y = frames(kind, row["data"])[0]
            held = np.random.default_rng(0).permutation(len(y)) % 4 == 0
            if len(y) < WORTH_ROWS:
                splits.append(((frame[~held], y[~held]), (frame[held], y[held]), kind == "numbers"))

    def measured(seed=0, **changes):
        began = time.process_time()
        with patch.object(settings, "USUAL", replace(settings.USUAL, **changes)):
            losses = [loss(ours(*train, number, 1, seed)(test[0]), test[1]) for train, test, number in splits]
        return np.array([geometric(losses), time.process_time() - began])

    def changed(**changes):
        return "{:+.2%}, {:+.0%}".format(*measured(**changes) / usual - 1)

    usual = measured()
    lines = [["Another seed", "", changed(seed=1), changed(seed=2)]]
    for name in names or [field.name for field in fields(settings.USUAL)]:
        value = getattr(settings.USUAL, name)
        lines.append([f"`{name}`", value, *(changed(**{name: _scaled(name, value, by)}) for by in (1 / 3, 3))])
        print(*lines[-1], file=sys.stderr)
    show("mixed worth", ["Setting", "Value", "A third of it: loss, time", "Three times it"], lines)


def _scaled(name, value, factor):
    """Shares stay at or below 1."""
    most = 1 if name in ("rank_share", "curve_step", "rule_offset", "unit_offset") else np.inf
    return type(value)(min(max(value * factor, isinstance(value, int)), most))


def show(mark, header, lines):
    """Only a whole table goes into docs/."""
    publish("no mark" if ASKED.only or ASKED.worth else mark, header, lines)


ASKED = arguments(
    __doc__,
    peers={"nargs": "*", "choices": list(PEERS), "help": "run and time these too; without names, both"},
    tune={"action": "store_true", "help": "train with --tune"},
    worth={"nargs": "*", "metavar": "SETTING", "help": "what these settings are worth; without names, all"},
    only={"nargs": "+", "metavar": "TABLE", "help": "only these tables"},
    runs={"type": int, "default": 1, "help": "runs of each learner"},
    threads={"type": int, "default": pool.threads()},
)
LEARNERS = {"ours": ours} | {name: PEERS[name] for name in ([] if ASKED.peers is None else ASKED.peers or PEERS)}

if __name__ == "__main__":
    with pool.budget(ASKED.threads):
        few = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200)})
        for fit in LEARNERS.values():  # Imports and compiling are not timed.
            fit(few, np.arange(200) // 100, False, ASKED.threads)(few)
        if ASKED.worth is None:
            real_tables("classes")
            real_tables("numbers")
            classic_sets()
        else:
            worth(ASKED.worth)
