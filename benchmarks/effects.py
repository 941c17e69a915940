"""The top reason of a row against that of exact Shapley values, and against planted causes."""

import math

import numpy as np
import polars as pl
from common import arguments, publish

import cbptool
from cbptool import Dataset

COLUMNS, ROWS, BACKGROUND = 8, 200, 400
EIGHT = ["classes/credit", "classes/phone-churn", "classes/dry-bean", "numbers/concrete", "numbers/california-housing"]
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


def against_exact(x, y):
    """For each kind of model, the share of rows whose top reason is that of exact Shapley values."""
    rng, number = np.random.default_rng(0), y.dtype.kind == "f"
    x, y, tested = x[ROWS:][:4000], y[ROWS:][:4000], x[:ROWS]
    background, size = x[rng.choice(len(x), BACKGROUND)], np.abs if number else np.asarray
    for kind, fit in KINDS.items():
        if number and kind not in ("mixed", "cbp"):
            yield ""
            continue
        model = fit(Dataset.from_arrays(x, y))
        ours, theirs = size(model.effects(tested).effects), size(exact(model, tested, background))
        yield f"{np.mean(ours.argmax(1) == theirs.argmax(1)):.1%}"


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


def main():
    tables, (x, y, causes) = arguments(__doc__).data / "tables", planted()
    tops = [fit(Dataset.from_arrays(x[:4000], y[:4000])).effects(x[4000:]).effects.argmax(1) for fit in KINDS.values()]
    found = [f"{np.mean((top == causes[4000:])[causes[4000:] >= 0]):.1%}" for top in tops]
    rows = [("Generated: the planted cause", *found), ("Generated", *against_exact(x, y))]
    rows += [(f"`{name.partition('/')[2]}`", *against_exact(*eight_columns(tables, name))) for name in EIGHT]
    publish("reasons", ["Table", "Mixed network", "CBP network", "FSM network", "Codebook"], rows)


if __name__ == "__main__":
    main()
