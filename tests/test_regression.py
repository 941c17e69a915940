"""A number as the target: telling it from classes, dirty and skewed targets, and intervals."""

import numpy as np
import pytest
from support import HOUSES, IRIS, read, refused, run, table, write

import cbptool
from cbptool import Dataset
from cbptool.tables.task import task_of

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (3000, 3))
Y = 50 + 10 * np.sin(2 * X[:, 0]) + 3 * X[:, 1] * X[:, 2] + RNG.normal(size=3000)
STARTS = pytest.mark.parametrize("init", ["vq", "auto"])


def rmse(model):
    return np.sqrt(np.mean((model.predict(X[2000:]) - Y[2000:]) ** 2))


def trained(y, init, **options):
    return cbptool.train(Dataset.from_arrays(X[: len(y)], y, **options), init=init)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (Y, "number"),
        (np.tile([0.5, 1.0, 1.5], 30), "classes"),
        (np.arange(900) % 20, "classes"),
        (RNG.integers(100, size=5000), "classes"),
        (RNG.integers(10**5, size=500), "number"),
        (RNG.gamma(9, 1.1, 3000).round(), "number"),
        (np.repeat(np.arange(30), np.linspace(60, 400, 30).astype(int)), None),
    ],
)
def test_the_task_follows_from_the_values(values, task):
    assert task_of(np.asarray(values, float)) == task


def test_a_price_is_a_number_and_the_summary_says_so():
    ran = run("train", HOUSES, "--label price --init auto -o m.h5")
    assert ran.err.count("predicted as a number") == 1 and run("info --json -m m.h5").json["task"] == "number"
    rows, prices = run("predict", HOUSES, "-m m.h5 --interval 0.8").rows, [float(row[-1]) for row in read(HOUSES)[1:]]
    assert list(rows[0]) == ["prediction", "low", "high"]
    assert all(float(row["low"]) < float(row["prediction"]) < float(row["high"]) for row in rows)
    assert np.corrcoef([float(row["prediction"]) for row in rows], prices)[0, 1] > 0.8
    for option in ("--proba", "--threshold 0.5"):
        assert "number" in refused("predict", HOUSES, "-m m.h5", option, status=2)


def test_what_is_open_is_refused_with_both_readings(iris_model):
    write("last.csv", table(X[:99]))
    line = refused("train last.csv --init vq", status=3)
    assert "--label 'c2' to predict it as a number" in line and "class column" in line
    counts = np.random.default_rng(0).permutation(np.linspace(25, 125, 25).astype(int))
    write("between.csv", table(X[: counts.sum()].round(2), np.repeat(np.arange(25), counts)))
    assert "--task classes or --task number" in refused("train between.csv --init vq", status=3)
    assert len(cbptool.train("between.csv", task="classes", init="vq", epochs=1).classes) == 25
    assert "classes" in refused("predict", IRIS, "--interval 0.9 -m", iris_model, status=2)


@STARTS
def test_a_label_with_six_more_zeros_is_named_and_spoils_nothing(init, caplog):
    dirty = Y[:2000].copy()
    dirty[7] *= 1e6
    assert rmse(trained(dirty, init)) < 1.03 * rmse(trained(Y[:2000], init)) < 1.5
    assert "row 8" in caplog.text


@STARTS
def test_a_heavy_tail_is_kept_and_predictions_are_means(init, caplog):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3))
    y = np.exp(0.9 * x[:, 0] + 1.2 * rng.normal(size=20_000))
    found = cbptool.train(Dataset.from_arrays(x, y), init=init).predict(rng.normal(size=(100_000, 3)))
    assert found.mean() == pytest.approx(np.exp(1.5**2 / 2), rel=0.05) and "Left out" not in caplog.text


@STARTS
def test_constant_huge_tiny_and_missing_targets(init, caplog):
    assert trained(np.full(200, 7.25), init).predict(X[:5]).tolist() == [7.25] * 5
    y = (Y[:400] * 64).round() / 64
    usual = trained(y, init).predict(X[400:])
    # A mean near 1e12 is rounded, which may tip a tie between two cuts: the models are equally good, but not the same.
    shifted = trained(y + 1e12, init).predict(X[400:]) - 1e12
    assert np.linalg.norm(shifted - Y[400:]) == pytest.approx(np.linalg.norm(usual - Y[400:]), rel=0.01)
    assert trained(y * 2.0**-45, init).predict(X[400:]) * 2.0**45 == pytest.approx(usual, abs=0.05)
    assert (
        rmse(trained(np.r_[y, [np.nan] * 9], init)) < 1.1 * rmse(trained(y, init)) and "Skipped 9 rows" in caplog.text
    )


@pytest.mark.parametrize("options", [{"init": "vq"}, {"init": "auto"}, {"init": "auto", "k": 6}], ids=str)
def test_intervals_hold_their_share_and_are_wider_where_the_noise_is(options):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (16_000, 3))
    y = 3 * x[:, 0] + rng.normal(size=16_000) * np.where(x[:, 1] > 0, 3, 0.5)
    model = cbptool.train(Dataset.from_arrays(x[:8000], y[:8000]), **options)
    found = cbptool.predict(Dataset.from_arrays(x[8000:]), model, interval=0.9)
    inside, noisy = (found["low"] <= y[8000:]) & (y[8000:] <= found["high"]), x[8000:, 1] > 0
    widths = found["high"] - found["low"]
    assert (
        0.87 < inside.mean() < 0.93
        and inside[noisy].mean() > 0.84
        and widths[noisy].mean() > 2.5 * widths[~noisy].mean()
    )
