"""Mixed networks beside boosted trees. A case yields (work, our time, {peer: time}, remarks...)."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import polars as pl
from common import COMMAND, race, watched

import cbptool
from cbptool.model.model import Model

FILES, ROWS_A_FILE = 20, 500_000
LIGHTGBM = """
import lightgbm, polars as pl, sys
rows = pl.scan_parquet("rows/*.parquet").gather_every(int(sys.argv[1]))
frame = rows.with_columns(pl.col(pl.String).cast(pl.Enum({levels})).to_physical()).collect()
y = frame.drop_in_place("target").to_numpy()
x = frame.cast(pl.Float32).to_numpy()
del frame
data = lightgbm.Dataset(x, y, categorical_feature=list(range(20, 30)))
lightgbm.train({{"objective": "binary", "verbose": -1}}, data).save_model("lightgbm.txt")
"""
LEVELS = [f"level {number}" for number in range(50)]


def one_row(given):
    """Each peer gets its quickest form: a list for CatBoost, and an array with coded categories for LightGBM."""
    import catboost

    for name in ("credit", "hpc", "adult", "electricity"):
        frame = pd.read_csv(given.data / "tables" / "classes" / f"{name}-train.csv.gz")
        y = pd.factorize(frame.pop("target"))[0]
        texts = peers.texts_in(frame)
        frame[texts] = frame[texts].fillna("none")
        framed = frame.astype(dict.fromkeys(texts, "category"))
        codes = {column: {level: at for at, level in enumerate(framed[column].cat.categories)} for column in texts}
        ours = cbptool.train(cbptool.Dataset.from_arrays(frame, y, task="classes"), init="auto")
        cat = catboost.CatBoostClassifier(cat_features=texts, verbose=False, allow_writing_files=False).fit(frame, y)
        trees = peers.boosted(framed, y, False, 2)
        row = frame.iloc[:1].to_dict("records")[0]
        theirs = {
            "CatBoost": partial(_by_catboost, cat, row),
            "LightGBM": partial(_by_lightgbm, trees.booster_, codes, row),
        }
        yield f"Probabilities for one row of `{name}`, from a dict", *race(partial(ours.predict_proba, row), theirs)


def _by_catboost(model, row):
    return model.predict_proba(list(row.values()), thread_count=1)


def _by_lightgbm(booster, codes, row):
    values = [codes[column][value] if column in codes else value for column, value in row.items()]
    return booster.predict(np.array([values]), num_threads=1)


def reasons(given):
    """Ours are of a freshly loaded model, with all that it has to work out first."""
    for name in ("classes/credit", "classes/phone-churn", "classes/adult", "numbers/ames", "numbers/concrete"):
        frame, new = (pd.read_csv(given.data / "tables" / f"{name}-{part}.csv.gz") for part in ("train", "test"))
        number, y, new = name.startswith("numbers"), frame.pop("target"), new.drop(columns="target")
        ours = cbptool.train(cbptool.Dataset.from_arrays(frame, y, task="number" if number else "classes"), init="auto")
        categories = dict.fromkeys(peers.texts_in(frame), "category")
        trees = peers.boosted(frame.astype(categories), y if number else pd.factorize(y)[0], number, 2)
        theirs = {"LightGBM's `pred_contrib`": partial(trees.predict, new.astype(categories), pred_contrib=True)}
        times = race(partial(_effects, ours.stored(), new), theirs)
        yield f"Reasons for {len(new):,} rows of `{name.partition('/')[2]}`", *times


def _effects(stored, rows):
    return Model.restored(stored).effects(rows)


def generated(rows, seed):
    """Twenty numbers, some skewed or with gaps, and ten categories. Curves, steps and pairs decide the class."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(0, 0.4, (10, len(LEVELS)))
    x = rng.standard_normal((20, rows), np.float32)
    codes = np.array([rng.integers(count, size=rows) for count in (2, 3, 4, 5, 8, 10, 15, 20, 30, 50)])
    score = np.sin(2 * x[0]) + 0.5 * x[1] * x[2] + (x[3] > 1) - 0.4 * np.abs(x[4]) + 0.1 * x[5:12].sum(0)
    score += np.take_along_axis(effects, codes, 1)[::2].sum(0) + 0.8 * (codes[1] == 0) * (x[5] > 0)
    x[8:14] = np.exp(x[8:14])
    x[16:][rng.random((4, rows)) < 0.1] = np.nan
    columns = {f"number_{at}": pl.Series(own, nan_to_null=True) for at, own in enumerate(x)}
    columns |= {f"category_{at}": pl.Series(LEVELS).gather(own) for at, own in enumerate(codes)}
    return pl.DataFrame(columns | {"target": (rng.random(rows) < 1 / (1 + np.exp(-score))).astype(np.int8)})


def many_rows(given):
    import lightgbm

    Path("rows").mkdir()
    for seed in range(FILES):
        generated(ROWS_A_FILE, seed + 1).write_parquet(f"rows/part-{seed:02}.parquet")
    Path("fit_trees.py").write_text(LIGHTGBM.format(levels=LEVELS))
    ours = COMMAND, "train", "--init", "auto", "-o", "rows.h5"
    watched(*ours, "rows/part-00.parquet")  # Fills the kernel cache.
    new = generated(200_000, FILES + 1)
    y = new.drop_in_place("target").to_numpy()
    coded = new.with_columns(pl.col(pl.String).cast(pl.Enum(LEVELS)).to_physical()).cast(pl.Float32).to_numpy()
    took, peak = watched(*ours, "rows")
    loss = _log_loss(y, cbptool.load("rows.h5").predict_proba(new)[:, 1])
    for every, peer in ((1, "Default LightGBM"), (10, "Default LightGBM on a tenth of the rows")):
        theirs, their_peak = watched(sys.executable, "fit_trees.py", every)
        their_loss = _log_loss(y, lightgbm.Booster(model_file="lightgbm.txt").predict(coded))
        yield (
            f"{FILES * ROWS_A_FILE:,} × 30 from a Parquet folder to a saved model",
            took,
            {peer: theirs},
            f"log loss {loss:.4f} against {their_loss:.4f}",
            f"{peak / 1e9:.2f} GB against {their_peak / 1e9:.2f}",
        )


def _log_loss(y, chances):
    return -np.log(np.where(y, chances, 1 - chances)).mean()
