"""What eval, cv, compare and sweep say of rare classes and of numbers, and the thresholds that calibrate sets."""

import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from support import IRIS, blobs, read, refused, run, table, write

import cbptool
from cbptool import Dataset
from cbptool.errors import DataError, GateError, UsageError
from cbptool.experiments import trials
from cbptool.experiments.folds import Labelled


def customers(rows, seed):
    """About one in six leaves."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, np.where(2 * x[:, 0] + x[:, 1] + rng.logistic(size=rows) > 2.8, "leaves", "stays")


def prices(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    return x, 500 + 100 * x[:, 0] + 10 * rng.normal(size=rows)


def as_data(x, y, **options):
    return Dataset.from_arrays(x, y, columns=[f"c{place}" for place in range(x.shape[1])], **options)


@pytest.fixture(scope="module")
def churn():
    return cbptool.train(as_data(*customers(1000, 0)), init="vq", k=10)


@pytest.fixture(scope="module")
def pricing():
    return cbptool.train(as_data(*prices(400, 0)), init="vq", k=10)


def test_eval_ranks_and_names_the_baseline(churn):
    x, y = customers(800, 1)
    churn.save("m.h5")
    result = run("eval", write("new.csv", table(x, y)), "-m m.h5 --json").json
    leaves, share = churn.predict_proba(x)[:, 0], np.mean(customers(1000, 0)[1] == "leaves")
    assert result["positive"] == "leaves"
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(y == "leaves", leaves))
    assert result["average_precision"] == pytest.approx(metrics.average_precision_score(y == "leaves", leaves))
    assert result["baseline"]["accuracy"] == np.mean(y == "stays")
    assert result["baseline"]["log_loss"] == pytest.approx(metrics.log_loss(y == "leaves", np.full(800, share)))
    gated = run("eval new.csv -m m.h5 --min-auc 0.99", status=4)
    assert f"{np.mean(y == 'stays'):.2%}  by always answering 'stays'" in gated.out and "--min-auc" in gated.err
    other = cbptool.evaluate("new.csv", churn, positive="stays", min_auc=0.8)
    assert other["average_precision"] == pytest.approx(metrics.average_precision_score(y == "stays", -leaves), abs=1e-4)
    assert "no class 'gone'" in refused("eval new.csv -m m.h5 --positive gone", status=2)


def test_a_model_without_shares_takes_the_baseline_from_the_rows(churn, caplog):
    x, y = customers(300, 1)
    caplog.set_level("INFO")
    result = cbptool.evaluate(as_data(x, y), replace(churn, target=replace(churn.target, shares=())))
    assert result["baseline"]["log_loss"] == pytest.approx(stats.bernoulli(np.mean(y == "stays")).entropy())
    assert "these rows' own" in caplog.text


def test_labels_in_another_spelling_are_refused_and_a_new_class_is_counted(churn):
    x, y = customers(200, 1)
    churn.save("m.h5")
    line = refused("eval", write("new.csv", table(x, np.char.add(y, "."))), "-m m.h5", status=3)
    assert "'stays.' where the model has 'stays'" in line
    with pytest.raises(DataError, match="'Leaves' where the model has 'leaves'"):
        cbptool.evaluate(as_data(x, np.where(y == "leaves", "Leaves", y)), churn)
    with pytest.raises(DataError, match="check that --label"):
        cbptool.evaluate(as_data(x, (y == "leaves") * 1), churn)
    y[:20] = "moved"
    assert cbptool.evaluate(as_data(x, y), churn)["per_class"]["moved"] == {"rows": 20, "recall": 0, "precision": None}


def test_eval_of_many_classes_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr("cbptool.stages.using.requests._BLOCK_PROBABILITIES", 1 << 18)
    monkeypatch.setattr("cbptool.metrics.classes._BATCH_CELLS", 1 << 19)
    x, y = blobs(rows=40_000, classes=200)
    some = as_data(x[:2000], y[:2000])
    model, data = cbptool.calibrate(some, cbptool.quantize(some, k=200, per_class=True)), as_data(x, y)
    tracemalloc.start()
    result = cbptool.evaluate(data, model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["rows"] == 40_000 and peak < 40_000 * 200 * 4 * 0.75


@pytest.mark.parametrize("init", ["vq", "fsm", "auto"])
def test_a_recall_holds_on_other_rows(init):
    model = cbptool.train(as_data(*customers(500, 0)), init=init)
    data, (x, y) = as_data(*customers(3000, 1)), customers(6000, 2)
    model = cbptool.calibrate(data, model, recall=0.8)
    assert 0.8 <= cbptool.evaluate(data, model)["per_class"]["leaves"]["recall"] < 0.81
    said = model.predict(x)
    assert ((said == "leaves") == (model.predict_proba(x)[:, 0] >= model.target.threshold)).all()
    assert np.mean(said[y == "leaves"] == "leaves") == pytest.approx(0.8, abs=0.06)
    assert (
        cbptool.evaluate(as_data(x, y), model, positive="stays")["confusion"]
        == metrics.confusion_matrix(y, said).tolist()
    )


def test_a_threshold_is_stored_and_training_clears_it(churn, caplog):
    churn.save("m.h5")
    ran = run("calibrate", write("new.csv", table(*customers(1000, 1))), "-m m.h5 --precision 0.9 -o t.h5")
    model = cbptool.load("t.h5")
    result = cbptool.evaluate("new.csv", model)
    assert model.target.positive == "leaves" and result["threshold"] == model.target.threshold > 0.5
    assert result["per_class"]["leaves"]["precision"] >= 0.9 and "warning" not in ran.err
    assert not result["training_data"] and "threshold was set on these rows" in caplog.text
    caplog.set_level("INFO")
    assert cbptool.train("new.csv", model, epochs=1).target.threshold is None and "Cleared the threshold" in caplog.text
    assert cbptool.calibrate(as_data(*customers(1000, 0)), churn, cost=9).target.threshold == pytest.approx(
        0.1, abs=0.06
    )
    assert "trained on these rows" in caplog.text


def test_thresholds_that_cannot_be_are_refused(churn, pricing, iris_model):
    x, y = customers(300, 1)
    churn.save("m.h5")
    y[churn.predict_proba(x)[:, 0].argsort()[-4:]] = ["stays", "stays", "stays", "leaves"]
    assert "no threshold" in refused(
        "calibrate", write("new.csv", table(x, y)), "-m m.h5 --precision 1 -o t.h5", status=4
    )
    assert not Path("t.h5").exists()
    for data, model, options, says in [
        ("new.csv", churn, {"recall": 0.8, "cost": 2}, "one goal"),
        ("new.csv", churn, {"recall": 0.8, "balance": True}, "--balance"),
        (as_data(*prices(30, 1)), pricing, {"recall": 0.8}, "predicts a number"),
        (IRIS, cbptool.load(iris_model), {"cost": 2}, "has 3 classes"),
        ("new.csv", cbptool.quantize("new.csv", k=4), {"cost": 2}, "codebook"),
    ]:
        with pytest.raises(UsageError, match=says):
            cbptool.calibrate(data, model, **options)
    with pytest.raises(DataError, match="only one class"):
        cbptool.calibrate("new.csv", churn, recall=0.8, classes="stays")


def test_eval_of_a_number_skips_gaps_and_keeps_every_other_row(pricing, caplog):
    x, y = prices(200, 1)
    pricing.save("m.h5")
    ran = run("eval", write("new.csv", table(x, ["", "NA", *y[2:]])), "-m m.h5 --json --max-rmse 40")
    said, mean = pricing.predict(x[2:]), prices(400, 0)[1].mean()
    assert ran.json["rows"] == 198 and "Skipped 2 rows" in ran.err
    assert ran.json["rmse"] == pytest.approx(metrics.mean_squared_error(y[2:], said) ** 0.5)
    assert ran.json["baseline"]["rmse"] == pytest.approx(np.mean((y[2:] - mean) ** 2) ** 0.5)
    assert "RMSE" in run("eval new.csv -m m.h5 --max-rmse 1", status=4).out
    assert "--max-rmse" in refused("eval new.csv -m m.h5 --min-accuracy 0.5", status=2)
    y[7] *= 1e6
    with pytest.raises(GateError, match="above --max-rmse"):
        cbptool.evaluate(as_data(x, y), pricing, max_rmse=1e6)
    assert "100% of the squared error" in caplog.text and "row 8" in caplog.text


@pytest.mark.parametrize("init", ["vq", "auto"])
def test_cv_of_a_number_leaves_a_slip_out_and_says_so(init, caplog):
    x, y = prices(300, 0)
    y[5], y[6] = y[5] * 1e6, np.nan
    result = cbptool.cv(as_data(x, y), init=init, folds=3)
    columns = result["predictions"]
    assert result["rows"] == 298 and "Left out 1 row" in caplog.text and "Skipped 1 row" in caplog.text
    assert (columns["label"] == np.delete(y, [5, 6])).all() and len(result["fold_rmse"]) == 3
    assert (
        result["r2"] == pytest.approx(metrics.r2_score(columns["label"], columns["prediction"])) and result["r2"] > 0.9
    )
    assert np.ptp([np.median(columns["label"][columns["fold"] == fold]) for fold in (1, 2, 3)]) < 10


def test_cv_names_slips_that_are_too_many_to_leave_out(caplog):
    x, y = prices(300, 0)
    y[:4] = [1e9, 3e9, 2e9, 1.5e9]
    assert cbptool.cv(as_data(x, y), folds=3)["rows"] == 300
    assert "count in these figures; the farthest is at X, row 2" in caplog.text


def test_cv_keeps_copies_on_one_side_and_ids_as_written():
    rng = np.random.default_rng(0)
    x, y = np.repeat(rng.normal(size=(150, 4)), 4, 0), np.repeat(rng.integers(2, size=150), 4)
    rows = [[f"{i:05}" if i else "customer", *row] for i, row in enumerate(table(x, y))]
    result = run("cv", write("data.csv", rows), "-k 100 --folds 3 --json --predictions p.csv").json
    header, *written = read("p.csv")
    assert result["accuracy"] < 0.62 and result["auc"] < 0.62
    assert [row[0] for row in written] == [row[0] for row in rows[1:]] and header[0] == "customer"
    assert len({(place // 4, row[header.index("fold")]) for place, row in enumerate(written)}) == 150


def test_many_groups_are_dealt_evenly_and_reach_training():
    x, y = customers(9000, 0)
    who = np.arange(9000) // 3
    rows = Labelled.of(Dataset.from_arrays(np.c_[x, who], y, columns=[*"abc", "who"]), "who")
    for train, held in rows.folds(5, np.random.default_rng(0)):
        assert len(held) == 1800 and not set(who[train]) & set(who[held])
        assert (rows.take(train).data.groups == who[train]).all()


def test_compare_tests_log_loss_and_auc_and_a_numbers_error(churn, pricing):
    x, y = customers(600, 1)
    weak = cbptool.train(as_data(*customers(300, 0), ignore="c0"), init="vq", k=4)
    result = cbptool.compare(as_data(x, y), churn, weak)
    own = [model.predict_proba(as_data(x, None))[np.arange(600), (y == "stays") * 1] for model in (churn, weak)]
    assert result["log_loss"] == pytest.approx([-np.log(p).mean() for p in own])
    assert result["auc"] == [cbptool.evaluate(as_data(x, y), model)["auc"] for model in (churn, weak)]
    assert result["auc_p_value"] < 1e-4 and result["log_loss_p_value"] < 1e-4
    x, y = prices(600, 1)
    rival = cbptool.train(as_data(*prices(400, 2)), init="vq", k=10)
    result, squares = (
        cbptool.compare(as_data(x, y), pricing, rival),
        [(m.predict(x) - y) ** 2 for m in (pricing, rival)],
    )
    assert result["rmse"] == pytest.approx([own.mean() ** 0.5 for own in squares])
    assert result["p_value"] == pytest.approx(stats.ttest_rel(*squares).pvalue, abs=2e-3)
    with pytest.raises(DataError, match="cannot be compared"):
        cbptool.compare(as_data(x, y), pricing, churn)


def plan(more="", data="data.csv"):
    Path("plan.toml").write_text(f"data = '{data}'\nfolds = 2\n{more}\n[grid]\nk = [2, 5, 12]\n")
    return "plan.toml"


def test_a_sweep_ranks_by_any_measure_without_running_again():
    write("data.csv", table(*customers(300, 0)))
    assert cbptool.sweep(plan(), "out")["rank_by"] == "accuracy"
    results = [json.loads(line) for line in Path("out/results.jsonl").read_text().splitlines()]
    for measure, falling in (("auc", True), ("calibration_error", False)):
        result = cbptool.sweep(plan(f"rank_by = '{measure}'"), "out")
        expected = sorted((own[measure] for own in results), reverse=falling)
        assert [entry[measure] for entry in result["ranking"]] == expected and result["ran"] == 0
        assert len(cbptool.load("out/best.h5").classifier) == result["ranking"][0]["varied"]["k"]
        assert read("out/summary.csv")[0][:3] == ["rank", measure, f"{measure}_std"]
    for measure, says in (("rmse", "has no rmse"), ("roc", "must be one of")):
        with pytest.raises(UsageError, match=says):
            cbptool.sweep(plan(f"rank_by = '{measure}'"), "out")


def test_a_sweep_ranks_a_number_by_its_rmse():
    write("data.csv", table(*prices(200, 0), names=["a", "b", "target"]))
    assert run("sweep", plan(), "-o out").out.split()[:2] == ["#", "rmse"]
    errors = [float(row[1]) for row in read("out/summary.csv")[1:]]
    assert errors == sorted(cbptool.cv("data.csv", folds=2, k=k)["rmse"] for k in (2, 5, 12))


@pytest.mark.parametrize("step", ["load", "run"])
def test_a_sweep_never_mixes_up_two_contents_of_a_file(step, monkeypatch):
    write("data.csv", table(*customers(200, 0)))
    expected, work = cbptool.sweep(plan(), "calm"), getattr(trials, step)

    def meddling(*arguments):
        write("data.csv", table(*customers(100, 1)))
        return work(*arguments)

    monkeypatch.setattr(trials, step, meddling)
    result = cbptool.sweep(plan(), "out", jobs=1)
    if step == "run":
        assert result == expected and Path("out/best.h5").read_bytes() == Path("calm/best.h5").read_bytes()
    else:
        assert result["failed"] == 3 and "changed while" in Path("out/results.jsonl").read_text()
        assert not Path("out/best.h5").exists()


def test_a_sweep_reuses_nothing_of_another_release_and_spares_its_inputs(monkeypatch):
    write("summary.csv", table(*customers(100, 0)))
    cbptool.sweep(plan(data="summary.csv"), "out")
    monkeypatch.setattr("cbptool.experiments.plans.__version__", "0.0.1")
    assert cbptool.sweep("plan.toml", "out")["ran"] == 3
    with pytest.raises(UsageError, match="also an input"):
        cbptool.sweep("plan.toml", ".")
