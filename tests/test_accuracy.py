"""The learned metric, tuning, unequal classes and rejection."""

from pathlib import Path

import numpy as np
import pytest
from support import DIGITS, IRIS, XOR, blobs, read, refused, run, table, write

import cbptool
from cbptool import Dataset
from cbptool.cbp.engine import Engine


def halves(x, y):
    return Dataset.from_arrays(x[::2], y[::2]), Dataset.from_arrays(x[1::2], y[1::2])


def accuracy(train, test, **options):
    return cbptool.evaluate(test, cbptool.train(train, init="vq", **options))["accuracy"]


def test_the_default_metric_makes_noise_columns_harmless_and_shows_it():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 16))
    train, test = halves(x, x[:, 3] * x[:, 7] > 0)
    model = cbptool.train(train, init="vq")
    relevance = model.info()["relevance"]
    assert relevance["x4"] + relevance["x8"] > 0.7 and sum(relevance.values()) == pytest.approx(1)
    assert cbptool.evaluate(test, model)["accuracy"] > 0.95
    with_metric, without = (accuracy(train, test, shape="spherical", metric=name) for name in ("diagonal", "none"))
    assert with_metric > max(0.95, without + 0.03)


def test_a_full_metric_finds_a_direction_that_no_column_is():
    x = np.random.default_rng(0).normal(size=(3000, 10))
    train, test = halves(x, np.sin(x.sum(1) * 0.8) > 0)
    assert (
        accuracy(train, test, metric="full", scale="standard")
        > accuracy(train, test, metric="diagonal", scale="standard") + 0.05
    )


def test_heavy_tails_are_tamed():
    x, y = blobs(rows=1200, columns=5, spread=2.0)
    train, test = halves(np.exp(x * 1.5), y)
    assert accuracy(train, test) > max(accuracy(*halves(x, y)) - 0.03, accuracy(train, test, scale="standard") + 0.03)


@pytest.mark.parametrize("init", ["vq", "fsm"])
def test_tuning_reports_what_it_tried_and_options_that_reproduce_its_choice(init):
    ran = run("train", XOR, f"--init {init} --tune -k 12 -o tuned.h5")
    tuned = cbptool.load("tuned.h5")
    tuning = tuned.report["tuning"]
    folds = [trial["folds"] for trial in tuning["trials"]]
    assert min(folds) < max(folds) and tuning["command"] in ran.err and "-k 12" in tuning["command"]
    run("train", XOR, tuning["command"], "-o plain.h5")
    data = cbptool.read_data(XOR)
    assert (cbptool.load("plain.h5").predict_proba(data) == tuned.predict_proba(data)).all()


def test_a_class_of_one_row_can_be_tuned_and_cv_says_why_not():
    write("data.csv", table(np.random.default_rng(0).normal(size=(30, 2)), ["a"] * 29 + ["b"]))
    run("train data.csv --init vq --tune -o m.h5")
    assert cbptool.load("m.h5").classes == ["a", "b"]
    assert "each class needs two rows" in refused("cv data.csv", status=3)


def test_skipping_sure_rows_saves_most_visits_and_keeps_the_probabilities_true(monkeypatch):
    rng, visits, plain_run = np.random.default_rng(0), [], Engine.run
    y = rng.integers(2, size=40_000)
    x = rng.normal(size=(40_000, 2)) + np.outer(2 * y - 1, [2.5, 0])
    monkeypatch.setattr(Engine, "run", lambda *given: visits.append(len(given[2])) or plain_run(*given))
    model = cbptool.train(Dataset.from_arrays(x, y), init="vq", k=16, epochs=20, jitter=0, dropout=0, smoothing=0)
    assert visits[0] == 40_000 and sum(visits) < 0.3 * 20 * 40_000
    near = np.abs(x[:, 0]) < 1
    assert np.abs(model.predict_proba(x[near])[:, 1] - 1 / (1 + np.exp(-5 * x[near, 0]))).mean() < 0.02


def test_a_validation_file_gives_a_curve_and_guides_tuning():
    run("split", IRIS, "train.csv valid.csv")
    run("train train.csv --init vq --valid valid.csv --epochs 12 -o m.h5")
    model = cbptool.load("m.h5")
    curve = model.report["curve"]["valid_error"]
    assert len(curve) == 12 and curve[-1] == pytest.approx(1 - cbptool.evaluate("valid.csv", model)["accuracy"])
    assert {
        t["folds"]
        for t in cbptool.train("train.csv", init="vq", tune=True, valid="valid.csv").report["tuning"]["trials"]
    } == {1}


@pytest.mark.parametrize("init", ["vq", "fsm"])
def test_balance_raises_the_recall_of_a_rare_class(init):
    rng = np.random.default_rng(0)
    y = rng.random(8000) < 0.04
    train, test = halves(rng.normal(size=(8000, 3)) + y[:, None], y)
    plain, balanced = (cbptool.evaluate(test, cbptool.train(train, init=init, k=20, balance=b)) for b in (False, True))
    assert balanced["balanced_accuracy"] > plain["balanced_accuracy"] + 0.1


def test_weights_count_in_quantizing_calibration_and_training():
    write("data.csv", table([[0, 1], [0, 3], [10, 1], [10, 9], [99, 0]], "abbaa", ["x", "w", "class"]))
    data = cbptool.read_data("data.csv", weight="w")
    single = cbptool.calibrate(data, cbptool.quantize(data, k=1, scale="none"))
    assert single.preprocessing.undo(single.classifier.centres).item() == pytest.approx(100 / 14)
    assert single.classifier.shares[0] == pytest.approx([10 / 14, 4 / 14])
    run("train data.csv --weight w --init vq -o m.h5")
    assert cbptool.load("m.h5").predict([[0], [10]]).tolist() == ["b", "a"]
    Path("data.csv").write_text("x,w,class\n1,-1,a\n2,1,b\n")
    with pytest.raises(cbptool.DataError, match="line 2, column 'w'"):
        cbptool.quantize(cbptool.read_data("data.csv", weight="w"))


def test_probabilities_are_close_to_the_true_ones():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    x = rng.normal(size=(6000, 2)) + np.outer(2 * y - 1, [1, 0])
    found = cbptool.train(Dataset.from_arrays(x[:3000], y[:3000]), init="vq").predict_proba(x[3000:])[:, 1]
    assert np.abs(found - 1 / (1 + np.exp(-2 * x[3000:, 0]))).mean() < 0.04


def test_a_noisy_minority_is_not_taken_for_fine_structure():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 10))
    odds = 0.6 * x[:, :4].sum(1) - 2.6
    train, _ = halves(x, odds + rng.logistic(size=3000) > 0)
    found = cbptool.train(train, init="vq").predict_proba(x[1::2])[:, 1]
    assert np.abs(found - 1 / (1 + np.exp(-odds[1::2]))).mean() < 0.04


def test_rejecting_ambiguous_rows_raises_the_accuracy_as_eval_says(iris_model):
    model, truth = cbptool.load(iris_model), np.array([row[-1] for row in read(IRIS)[1:]])
    columns = cbptool.predict(IRIS, model, reject=0.9)
    result = cbptool.evaluate(IRIS, model)
    step = next(step for step in result["rejection"] if step["threshold"] == 0.9)
    sure = model.predict_proba(cbptool.read_data(IRIS)).max(1) >= 0.9
    assert set(columns["status"][~sure]) == {"ambiguous"} and step["rejected"] == pytest.approx(1 - sure.mean())
    assert step["accuracy"] == (columns["prediction"] == truth)[sure].mean() > result["accuracy"]


def test_images_of_something_else_are_unfamiliar():
    digits = np.load(DIGITS)
    train, test = halves(digits["X"], digits["y"])
    model = cbptool.train(train, init="vq", k=50)
    other = Dataset.from_arrays(np.random.default_rng(0).integers(17, size=(200, 8, 8)))
    known, strange = (
        (cbptool.predict(data, model, reject=0)["status"] == "unfamiliar").mean() for data in (test, other)
    )
    assert known <= 0.02 and strange >= 0.9
