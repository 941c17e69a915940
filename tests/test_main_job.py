"""quantize, calibrate, convert, train, eval, predict and info, as scripts use them."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import DIGITS, IRIS, PENGUINS, XOR, iris, on_terminal, read, refused, run, shell, write

import cbptool


@pytest.mark.parametrize(("data", "first"), [(PENGUINS, "-k 12"), (DIGITS, "-k 30 --features gradient --pca 30")])
def test_the_pipe_of_four_stages_gives_the_model_of_one_command(data, first):
    shell(
        f"set -o pipefail; cbptool quantize {data} {first} --per-class | cbptool calibrate {data} |"
        f" cbptool convert {data} | cbptool train {data} -o pipe.h5"
    )
    run("train", data, first, "--init vq -o one.h5")
    piped, whole = cbptool.load("pipe.h5"), cbptool.load("one.h5")
    rows = cbptool.read_data(data)
    assert (piped.predict_proba(rows) == whole.predict_proba(rows)).all()
    assert [stage["command"] for stage in whole.stages] == ["quantize", "calibrate", "convert", "train"]


def test_the_unsupervised_start_is_the_same_in_a_pipe_and_uses_no_labels():
    x, y = iris()
    data = cbptool.Dataset.from_arrays(x, y)
    codebook = cbptool.quantize(data, k=10)
    shuffled = cbptool.quantize(cbptool.Dataset.from_arrays(x, np.roll(y, 25)), k=10)
    assert (codebook.classifier.centres == shuffled.classifier.centres).all()
    piped = cbptool.train(data, cbptool.convert(data, cbptool.calibrate(data, codebook)))
    assert (piped.predict_proba(x) == cbptool.train(data, init="vq", k=10, per_class=False).predict_proba(x)).all()


def test_digits_are_learned_from_raw_files():
    run("split", DIGITS, "train.npz test.npz")
    run("train train.npz --features gradient --pca 60 --init vq -k 100 -o m.h5")
    assert run("eval test.npz -m m.h5 --json").json["accuracy"] > 0.98


@pytest.mark.parametrize("init", ["vq", "random", "rbf"])
def test_every_start_learns_xor(init):
    assert cbptool.evaluate(XOR, cbptool.train(XOR, init=init, k=16))["accuracy"] > 0.95


def test_eval_keeps_its_contract(iris_model):
    ran = run("eval", IRIS, "--json", stdin=iris_model.read_bytes())
    result, (x, y), model = ran.json, iris(), cbptool.load(iris_model)
    assert result["classes"] == ["setosa", "versicolor", "virginica"] == list(result["per_class"])
    assert result["rows"] == 150 and result["errors"] == (model.predict(x) != y).sum()
    assert result["accuracy"] == pytest.approx(np.trace(result["confusion"]) / 150) == result["balanced_accuracy"]
    assert np.sum(result["confusion"], axis=1).tolist() == [50, 50, 50]
    assert result["log_loss"] == pytest.approx(
        -np.log(model.predict_proba(x)[np.arange(150), np.repeat([0, 1, 2], 50)]).mean()
    )
    assert result["accuracy_interval"][0] < result["accuracy"] < result["accuracy_interval"][1]
    assert result["training_data"] and "trained on" in ran.err
    assert not cbptool.evaluate(write("part.csv", read(IRIS)[:-1]), model)["training_data"]


def test_a_codebook_adds_its_distortion():
    x, y = iris()
    data = cbptool.Dataset.from_arrays(x, y)
    model = cbptool.calibrate(data, cbptool.quantize(data, k=1, scale="none"))
    assert cbptool.evaluate(data, model)["distortion"] == pytest.approx(x.var(0).sum())


def test_predict_keeps_its_contract(iris_model):
    rows = run("predict", IRIS, "-m", iris_model, "--proba --reject 0.5").rows
    lines = [
        json.loads(line)
        for line in run("predict", IRIS, "-m", iris_model, "--proba --reject 0.5 --json").out.splitlines()
    ]
    assert list(rows[0]) == list(lines[0]) == ["prediction", "p_setosa", "p_versicolor", "p_virginica", "status"]
    model, x = cbptool.load(iris_model), iris()[0]
    assert [row["prediction"] for row in rows] == model.predict(x).tolist()
    assert [line["p_virginica"] for line in lines] == model.predict_proba(x)[:, 2].tolist()


def test_info_keeps_its_contract(iris_model):
    info = run("info --json -m", iris_model).json
    assert (info["format_version"], info["kind"], info["units"], len(info["classes"])) == (2, "cbp", 9, 3)
    assert info["columns"] == read(IRIS)[0][:4]
    assert info["stages"][0]["options"]["k"] == 9 and info["stages"][2]["report"]["agreement"] == 1
    assert info == cbptool.info(cbptool.load(iris_model))
    assert "by its name" in run("info -m", iris_model).out


def test_labels_come_back_in_the_type_that_they_had():
    x, y = iris()
    for labels in (y, np.repeat([7, -1, 10], 50), y == "setosa", np.repeat([0.5, 1.0, 2.5], 50)):
        cbptool.train(cbptool.Dataset.from_arrays(x, labels), init="vq", k=6).save("m.h5")
        predicted = cbptool.load("m.h5").predict(x)
        assert predicted.dtype.kind == labels.dtype.kind and (predicted == labels).mean() > 0.9


def test_calibrate_reports_the_papers_table_and_gates_refuse():
    codebook = run("quantize", IRIS, "-k 4").bytes
    passed = run("calibrate", IRIS, "--max-error 0.5 -o m.h5", stdin=codebook)
    report = cbptool.load("m.h5").report
    assert "setosa" in passed.err and sum(report["prototypes_per_class"].values()) == len(report["reliability"]) == 4
    for gate in ("--max-error 0.001", "--min-reliability 0.999"):
        assert gate in refused("calibrate", IRIS, gate, "-o no.h5", stdin=codebook, status=4)
    assert not Path("no.h5").exists()


def test_eval_gates_still_print_the_figures(iris_model):
    rows = read(IRIS)
    write("harder.csv", [*rows, *([*row[:4], "setosa"] for row in rows[-10:])])
    assert run("eval harder.csv --json --min-accuracy 0.99 -m", iris_model, status=4).json["rows"] == 160
    assert "setosa" in run("eval harder.csv --min-accuracy 0.8 --min-recall 0.85 -m", iris_model, status=4).err


def test_training_goes_on_from_a_model_for_just_the_epochs_given(iris_model):
    run("train", IRIS, "--epochs 3 -o more.h5 -m", iris_model)
    model = cbptool.load("more.h5")
    assert len(model.stages) == 5 and model.report["epochs"] == len(model.report["curve"]["loss"]) == 3
    write("new.csv", [*read(IRIS), ["1", "2", "3", "4", "rose"]])
    assert "'rose'" in refused("train new.csv -m", iris_model, status=3)
    assert "--pca" in refused("train", IRIS, "--pca 2 -m", iris_model, status=2)
    assert "--ignore" in refused("train", IRIS, "--ignore sepal_width -m", iris_model, status=2)


@pytest.mark.parametrize(
    ("line", "status", "says"),
    [
        ("train absent.csv --init vq", 3, "absent.csv"),
        ("train . --init vq", 2, "folder"),
        ("train {iris} --init vq -k 0", 2, "-k"),
        ("train {iris} --init vq -k 2", 2, "3 classes"),
        ("train {iris} --init quick", 2, "--init"),
        ("train {iris} --init vq --epoch 3", 2, "--epoch"),
        ("train {iris} --init vq --rotation full", 2, "--rotation"),
        ("train {iris} --init vq --optimizer ambp --batch-size 8", 2, "--batch-size"),
        ("train {iris} --init vq --label clas", 2, "did you mean 'class'"),
        ("train {iris} --init vq --features gradient", 2, "images"),
        ("train {iris}", 3, "--init"),
        ("train - ", 2, "-m"),
        ("eval {iris}", 3, "-m"),
        ("eval {iris} -m absent.h5", 3, "absent.h5"),
        ("eval {iris} -m {iris}", 3, "not a cbptool model"),
        ("calibrate {iris} -m {model}", 3, "codebook"),
        ("convert {iris} -m {model}", 3, "already"),
        ("train {model} --init vq", 3, "-m"),
    ],
)
def test_a_failure_is_one_line_with_its_status_and_no_output(line, status, says, iris_model):
    assert says in refused(
        line.format(iris=IRIS, model=iris_model),
        "-o out.txt" if line.startswith("eval") else "-o out.h5",
        status=status,
    )
    assert not list(Path().iterdir())


def test_a_codebook_without_classes_asks_for_calibration():
    codebook = run("quantize", IRIS, "-k 4").bytes
    for command in ("eval --min-accuracy 0.5", "predict --proba", "convert"):
        assert "calibrate" in refused(command, IRIS, stdin=codebook, status=3)
    assert run("eval", IRIS, "--no-label --json", stdin=codebook).json["distortion"] > 0


def test_a_terminal_gets_no_binary_and_the_message_that_cron_gets():
    status, shown = on_terminal("quantize", IRIS)
    assert status == 2 and "-o FILE" in shown
    assert on_terminal("eval", IRIS) == (3, refused("eval", IRIS, status=3) + "\r\n")


def test_quiet_leaves_standard_error_empty(iris_model):
    assert run("train", IRIS, "--init vq --quiet -o m.h5").err == ""
