"""Effects against exact Shapley values and planted causes, and their speed against LightGBM's.

    python benchmarks/effects.py TABLES

TABLES has the folders classes/ and numbers/, with NAME-train.csv.gz and NAME-test.csv.gz, whose label is `target`.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import polars as pl

import cbptool
from cbptool import Dataset
from cbptool.kernels.simd import pool
from cbptool.model.model import Model

COLUMNS, ROWS, BACKGROUND = 8, 200, 400
EIGHT = ["classes/credit", "classes/phone-churn", "classes/dry-bean", "numbers/concrete", "numbers/california-housing"]
TIMED = ["classes/credit", "classes/phone-churn", "classes/hpc", "classes/adult", "numbers/ames", "numbers/concrete"]
KINDS = {
    "mixed": lambda data: cbptool.train(data, init="auto"),
    "cbp": lambda data: cbptool.train(data, init="vq", k=60),
    "fsm": lambda data: cbptool.init_fsm(data, k=16),
    "codebook": lambda data: cbptool.calibrate(data, cbptool.quantize(data, k=60)),
}


def exact(model, x, rows):
    """Shapley's formula over all subsets of the columns, with these rows as the background."""
    known = (np.arange(2**COLUMNS)[:, None] >> np.arange(COLUMNS) & 1).astype(bool)
    sizes, shares = (
        known.sum(1, keepdims=True),
        np.array([1 / (COLUMNS * math.comb(COLUMNS - 1, s)) for s in range(COLUMNS)]),
    )
    weights = np.where(known, shares[sizes - 1], -shares[np.minimum(sizes, COLUMNS - 1)])
    values = []
    for row, about in zip(x, model.effects(x).about, strict=True):
        mixed = np.where(known[:, None], row, rows).reshape(-1, COLUMNS)
        values.append(model.explainer.scores(mixed, np.full(len(mixed), about)).reshape(len(known), -1).mean(1))
    return np.array(values) @ weights


def against_exact(name, x, y, kinds):
    """The share of rows whose top reason is that of exact Shapley values, with training rows as the background."""
    rng, number = np.random.default_rng(0), y.dtype.kind == "f"
    x, y, tested = x[ROWS:][:4000], y[ROWS:][:4000], x[:ROWS]
    background = x[rng.choice(len(x), BACKGROUND)]
    for kind in (kind for kind in kinds if not number or kind in ("mixed", "cbp")):
        model = KINDS[kind](Dataset.from_arrays(x, y))
        top = (lambda effects: np.abs(effects).argmax(1)) if number else (lambda effects: effects.argmax(1))
        ours = top(model.effects(tested).effects)
        print(f"{name:28} {kind:9} {np.mean(ours == top(exact(model, tested, background))):6.1%}", flush=True)


def eight_columns(folder, name):
    frame = pl.read_csv(folder / f"{name}-train.csv.gz", infer_schema_length=None).drop_nulls()
    frame = frame.sample(fraction=1, shuffle=True, seed=0)
    x, y = frame.drop("target").select(pl.selectors.numeric()).to_numpy()[:, :COLUMNS], frame["target"].to_numpy()
    return np.array(x, float, order="C"), y.astype(float if name.startswith("numbers") else str)


def planted(rows=6000):
    """Three causes, each in the tail of one column; and for each row the only cause that it has, or -1."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, COLUMNS))
    causes = np.column_stack([x[:, 0] > 1.2, x[:, 1] < -1.2, np.abs(x[:, 2]) > 1.6])
    y = rng.random(rows) < 1 / (1 + np.exp(3 - 5 * causes.sum(1)))
    return x, y.astype(int), np.where(causes.sum(1) == 1, causes.argmax(1), -1)


def speed(folder, name):
    """Processor time on one thread for all test rows, with all that a freshly loaded model has to work out."""
    import lightgbm
    import pandas

    train, test = (
        pl.read_csv(folder / f"{name}-{part}.csv.gz", infer_schema_length=None) for part in ("train", "test")
    )
    number = name.startswith("numbers")
    model = cbptool.train(
        Dataset.from_arrays(train.drop("target"), train["target"]), init="auto", task="number" if number else "classes"
    )
    both = pl.concat([train, test], how="vertical_relaxed").to_pandas()
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    x, y = both.drop(columns="target"), both["target"] if number else pandas.factorize(both["target"])[0]
    x.columns, cut = range(x.shape[1]), len(train) * 85 // 100
    peer = (lightgbm.LGBMRegressor if number else lightgbm.LGBMClassifier)(
        n_estimators=3000,
        learning_rate=0.04,
        colsample_bytree=0.7,
        subsample=0.8,
        subsample_freq=1,
        n_jobs=1,
        verbose=-1,
    )
    held, stop = slice(cut, len(train)), lightgbm.early_stopping(60, verbose=False)
    peer.fit(x[:cut], y[:cut], eval_X=(x[held],), eval_y=(y[held],), callbacks=[stop])
    model.effects(test.drop("target")[:1])  # Loads the kernels.
    fresh, began = Model.restored(model.stored()), time.process_time()
    fresh.effects(test.drop("target"))
    ours = time.process_time() - began
    peer.predict(x[len(train) :], pred_contrib=True)
    theirs = time.process_time() - began - ours
    print(
        f"{name:28} {len(test):6,} rows  {ours:.3f} s, LightGBM {theirs:.3f} s: {theirs / ours:.0f} times", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", choices=["planted", "exact", "speed"])
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
    given = parser.parse_args()
    if given.only in (None, "planted"):
        x, y, causes = planted()
        for kind in given.kinds:
            top = KINDS[kind](Dataset.from_arrays(x[:4000], y[:4000])).effects(x[4000:]).effects.argmax(1)
            print(f"{'planted causes':28} {kind:9} {np.mean((top == causes[4000:])[causes[4000:] >= 0]):6.1%}")
        against_exact("planted", x, y, given.kinds)
    for name in EIGHT if given.only in (None, "exact") else ():
        against_exact(name, *eight_columns(given.tables, name), given.kinds)
    for name in TIMED if given.only in (None, "speed") else ():
        with pool.budget(1):
            speed(given.tables, name)


if __name__ == "__main__":
    main()
