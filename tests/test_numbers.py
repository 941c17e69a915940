"""Numbers that break other tools, through the installed command."""

import numpy as np
import pytest
from support import DIGITS, blobs, run, table, write

import cbptool

X, Y = blobs(rows=150, spread=2.0)
X = np.round(X * 64) / 64  # So that adding an offset rounds nothing.


def probabilities(x, options="--init vq", y=Y):
    write("data.csv", table(x, y))
    run("train data.csv -o m.h5", options)
    return cbptool.load("m.h5").predict_proba(x)


@pytest.mark.parametrize("scale", ["auto", "none"])
def test_a_large_offset_changes_nothing(scale):
    options = f"--init vq --scale {scale}"
    assert probabilities(X + np.array([1.7e9, 0, -4e9]), options) == pytest.approx(probabilities(X, options), abs=1e-3)


@pytest.mark.parametrize("init", ["vq", "fsm"])
def test_a_constant_column_has_no_effect(init):
    assert (probabilities(np.insert(X, 1, 4.2, axis=1), f"--init {init}") == probabilities(X, f"--init {init}")).all()
    model = cbptool.train(cbptool.Dataset.from_arrays(np.insert(X, 1, 4.2, axis=1), Y), init=init)
    assert (
        model.predict_proba(np.insert(X, 1, -99, axis=1)) == model.predict_proba(np.insert(X, 1, 4.2, axis=1))
    ).all()


@pytest.mark.parametrize(("factors", "scale"), [([1e-12, 1], "auto"), ([1e-25, 1e-25], "none"), ([1e30, 1e30], "none")])
def test_tiny_and_huge_columns_count_in_full(factors, scale):
    x = np.random.default_rng(0).normal(size=(150, 2)) + np.outer(Y, [8, 0])
    assert (probabilities(x * factors, f"--init vq --scale {scale}").argmax(1) == Y).mean() > 0.98


@pytest.mark.parametrize(
    "command",
    [
        "quantize",
        "quantize --method lbg",
        "quantize --method kmeans",
        "train --init vq",
        "train --init rbf",
        "init-fsm",
    ],
)
def test_few_distinct_rows_give_fewer_units_and_a_line(command):
    write("data.csv", table([[0, 1], [5, 2], [9, 7], [5, 2]] * 10 + [[3, 3]], [*"abbc" * 10, "d"]))
    assert "distinct row" in run(command, "data.csv -k 30 -q -o m.h5").err
    model = cbptool.load("m.h5")
    assert 4 <= len(model.classifier) <= 5
    if model.calibrated:
        alone, other = model.predict_proba([[3, 3], [0, 1]])
        assert other.argmax() == 0 and alone[3] > 2 * other[3]


def test_tied_distances_leave_rows_undecided_and_the_gain_finite():
    write("data.csv", table([[-2], [-1], [0], [1], [2]] * 4, [*"aaabb"] * 4))
    write("centres.csv", [["c0"], [-1], [1]])
    codebook = run("calibrate data.csv", stdin=run("quantize data.csv --from centres.csv --scale none").bytes).bytes
    assert run("predict data.csv", stdin=codebook).predictions[2] == "a"
    run("convert data.csv -o m.h5", stdin=codebook)
    report = cbptool.load("m.h5").report
    assert report["undecided"] == 4 and 0 < report["gain"] < 10


@pytest.mark.parametrize("kind", ["vq", "random", "fsm", "codebook", "converted"])
def test_a_far_row_gets_finite_probabilities(kind):
    data = write("data.csv", table(X, Y))
    codebook = cbptool.calibrate(data, cbptool.quantize(data))
    made = {"codebook": codebook, "converted": cbptool.convert(data, codebook)}
    (made.get(kind) or cbptool.train(data, init=kind)).save("m.h5")
    write("far.csv", table([[1e6, 0, 0], [-1e300, 1e300, 1e38]]))
    for row in run("predict far.csv -m m.h5 --proba --reject 0").rows:
        assert sum(float(row[f"p_{c}"]) for c in range(3)) == pytest.approx(1) and row["status"] == "unfamiliar"


def test_a_rare_class_gets_prototypes_or_a_warning():
    x = np.random.default_rng(0).normal(size=(5000, 3))
    y = np.array(["rare"] * 5 + ["left", "right"] * 2497 + ["left"])
    x[y == "left", 0] -= 4
    x[:5, 1] += 5
    write("data.csv", table(x, y))
    run("train data.csv --init vq -k 20 -o m.h5")
    model = cbptool.load("m.h5")
    assert (model.stages[1]["report"]["prototypes_per_class"]["rare"] >= 1) and (
        model.predict(x[:5]) == "rare"
    ).sum() >= 3
    assert "'rare'" in run("calibrate data.csv -q", stdin=run("quantize data.csv -k 2").bytes).err


@pytest.mark.parametrize("init", ["vq", "fsm"])
def test_threads_and_batches_change_nothing(init):
    models = [run("train", DIGITS, f"--init {init} --pca 40 -k 150 --epochs 5 --threads {n}").bytes for n in (1, 3)]
    assert models[0] == models[1]
    model, x = cbptool.train(DIGITS, init=init, pca=40, epochs=2), np.load(DIGITS)["X"]
    assert (model.predict_proba(x)[777] == model.predict_proba(x[777:778].reshape(1, 64).astype(float))).all()


@pytest.mark.parametrize(
    "options", ["--init vq", "--init vq --metric full", "--init random", "--init fsm", "--init vq --optimizer ambp"]
)
@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_a_diverging_rate_never_saves_a_model_worse_than_its_start(options, rate):
    start = (probabilities(X, f"{options} --epochs 0").argmax(1) == Y).mean()
    found = probabilities(X, f"{options} --rate {rate} --epochs 20")
    assert found.sum(1) == pytest.approx(1) and (found.argmax(1) == Y).mean() > start - 0.1
