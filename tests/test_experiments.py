"""split, cv, compare and sweep."""

import fcntl
import json
import os
import socket
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from support import DIGITS, IRIS, PENGUINS, blobs, read, refused, run, start, table, wait_until, write

import cbptool
from cbptool import Dataset
from cbptool.experiments import tuning
from cbptool.experiments.folds import Labelled
from cbptool.options.stages import TrainOptions


def speakers():
    """Each speaker has a place and a class of their own, so only a leak can beat chance."""
    rng = np.random.default_rng(0)
    who = rng.permutation(600) % 60
    x = rng.normal(size=(60, 4))[who] + rng.normal(size=(600, 4)) * 0.01
    return write(
        "data.csv",
        [[f"s{w}" if w >= 0 else "speaker", *row] for w, row in zip([-1, *who], table(x, who % 2), strict=True)],
    )


def plan(grid="k = [3, 9]\nseed = [0, 1]", data=IRIS, more="folds = 3"):
    Path("plan.toml").write_text(f"data = '{data}'\n{more}\n[options]\ninit = 'vq'\n[grid]\n{grid}\n")


def results(folder="out"):
    path = Path(folder, "results.jsonl")
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def accuracies(folder):
    return {json.dumps(result["options"]): result["accuracy"] for result in results(folder)}


def test_split_is_stratified_and_keeps_every_cell():
    rows = [[f"{i:05}" if i else "id", *row] for i, row in enumerate(read(PENGUINS))]
    rows[3][-1] = ""
    run("split", write("data.csv", rows), "train.csv test.csv --share 0.25")
    train, test = read("train.csv"), read("test.csv")
    assert train[0] == test[0] == rows[0] and sorted(train[1:] + test[1:]) == rows[1:]
    for name, size in Counter(row[-1] for row in rows[1:]).items():
        assert abs(sum(row[-1] == name for row in test) - size / 4) <= 1
    cbptool.split("data.csv", "train.parquet", "test.csv.gz")
    assert cbptool.read_data("train.parquet").table.text(0).cells() == [row[0] for row in train[1:]]


def test_split_keeps_every_value_of_a_large_file(monkeypatch):
    monkeypatch.setattr("cbptool.tables.gathering._NARROW_FROM", 1000)
    x, y = blobs(rows=160_000)
    cbptool.split(write("data.csv", table(x, y)), "train.csv", "test.csv", last=True)
    assert read("train.csv") + read("test.csv")[1:] == read("data.csv")


def test_split_by_group_and_by_age():
    cbptool.split(speakers(), "train.csv", "test.csv", group="speaker", share=0.3)
    train, test = ({row[0] for row in read(name)[1:]} for name in ("train.csv", "test.csv"))
    assert not train & test and len(test) == 18
    run("split data.csv train.csv test.csv --last --share 0.1")
    assert read("test.csv")[1:] == read("data.csv")[-60:]
    assert "also an input" in refused("split data.csv data.csv test.csv", status=2)
    assert "same file" in refused("split data.csv test.csv ./test.csv", status=2)


@pytest.mark.parametrize("name", ["unit\nprice", "price\n", " price "])
def test_split_keeps_the_names(name):
    write("data.csv", table(*blobs(), names=[name, "b", "c", "class"]))
    cbptool.split("data.csv", "train.csv", "test.csv")
    assert cbptool.read_data("train.csv").table.names == [name.strip(), "b", "c", "class"]
    assert "\n" in name or read("train.csv")[0][0] == name


@pytest.mark.parametrize("last", [False, True])
def test_split_leaves_out_a_row_of_totals(last):
    x = blobs()[0].round(2) + 20
    rows = table(x, names=["a", "b", "target"])
    cbptool.split(write("data.csv", [*rows, x.sum(0).round(2)]), "train.csv", "test.csv", last=last)
    assert sorted(read("train.csv")[1:] + read("test.csv")[1:]) == sorted(rows[1:])


def test_tuning_makes_no_more_folds_than_there_are_groups():
    x, y = blobs()
    rows = Labelled.of(Dataset.from_arrays({"a": x[:, 0], "site": np.arange(len(y)) % 4}, y), "site")
    assert len(list(tuning._rounds(rows, TrainOptions()))) == 4


def test_cv_keeps_its_contract_and_writes_out_of_fold_predictions():
    result = run("cv", IRIS, "-k 9 --folds 3 --repeats 2 --json --predictions p.csv").json
    header, *rows = read("p.csv")
    assert result["folds"] == 3 and len(result["fold_accuracy"]) == 6 and result["balanced_accuracy"] > 0.9
    assert result["accuracy_std"] == pytest.approx(np.std(result["fold_accuracy"], ddof=1))
    assert (
        header == ["row", "repeat", "fold", "label", "prediction"]
        and [int(row[0]) for row in rows] == [*range(1, 151)] * 2
    )
    assert result["accuracy"] == np.mean([row[3] == row[4] for row in rows])
    assert "Accuracy" in run("cv", IRIS, "--init fsm").out


def test_groups_close_a_leak():
    data = cbptool.read_data(speakers(), ignore="speaker")
    assert cbptool.cv(data, k=120)["accuracy"] > 0.9
    assert cbptool.cv("data.csv", k=120, group="speaker")["accuracy"] < 0.68


@pytest.mark.parametrize("tune", [False, True])
def test_shuffled_labels_give_chance(tune):
    rng = np.random.default_rng(0)
    data = Dataset.from_arrays(rng.normal(size=(300, 60)), rng.permutation(300) % 2)
    assert abs(cbptool.cv(data, folds=3, tune=tune)["accuracy"] - 0.5) < 0.08


def test_a_class_of_one_row_counts_as_an_error():
    x, y = blobs()
    y[0] = 9
    assert cbptool.cv(Dataset.from_arrays(x, y))["per_class"]["9"]["recall"] == 0


def test_compare_is_mcnemars_exact_test():
    data = cbptool.read_data(DIGITS)
    models = [cbptool.calibrate(data, cbptool.quantize(data, k=k)) for k in (30, 34)]
    for name, model in zip(("a.h5", "b.h5"), models, strict=True):
        model.save(name)
    first, second = (model.predict(data) == np.load(DIGITS)["y"] for model in models)
    result, alone = (
        run("compare", DIGITS, "-m a.h5 -m b.h5 --json").json,
        [(first & ~second).sum(), (second & ~first).sum()],
    )
    assert (
        result["accuracy"] == [first.mean(), second.mean()]
        and [result["counts"][f"only_{w}"] for w in ("first", "second")] == alone
    )
    assert result["p_value"] == pytest.approx(binomtest(alone[0], sum(alone)).pvalue)
    assert "p = 1;" in run("compare", DIGITS, "-m a.h5 -m a.h5").out


def test_a_sweep_ranks_resumes_and_extends():
    plan()
    assert len(run("sweep plan.toml -o out --dry-run").out.splitlines()) == 4 and not Path("out").exists()
    ranking = run("sweep plan.toml -o out --json").json["ranking"]
    first = results()
    assert {"data", "fingerprint", "options", "status", "accuracy", "seconds"} <= first[0].keys() and len(first) == 4
    assert first[0]["accuracy"] == cbptool.cv(IRIS, folds=3, **first[0]["options"])["accuracy"]
    best = [result["accuracy"] for result in first if result["options"]["k"] == ranking[0]["varied"]["k"]]
    assert ranking[0]["accuracy"] == pytest.approx(np.mean(best)) and ranking[0]["accuracy"] >= ranking[1]["accuracy"]
    assert (
        len(cbptool.load("out/best.h5").classifier) == ranking[0]["varied"]["k"] and len(read("out/summary.csv")) == 3
    )
    assert "accuracy" in run("sweep plan.toml -o out").out and results() == first
    plan("seed = [1, 0]\nk = [5, 3]")
    extended = cbptool.sweep("plan.toml", "out")
    assert (
        results()[:4] == first
        and extended["ran"] == 2
        and {entry["varied"]["k"] for entry in extended["ranking"]} == {3, 5}
    )
    assert len(cbptool.load("out/best.h5").classifier) in (3, 5)


def test_a_trial_is_known_by_its_datas_content_and_paths_by_the_plan():
    cbptool.split(IRIS, "train.csv", "test.csv")
    plan("k = [6]", "train.csv", "test = 'test.csv'")
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    best = cbptool.sweep("../plan.toml", "out")["ranking"][0]
    assert best["accuracy"] == cbptool.evaluate("../test.csv", cbptool.load("out/best.h5"))["accuracy"]
    os.utime("../train.csv", (0, 0))
    assert cbptool.sweep("../plan.toml", "out")["ran"] == 0
    write("../train.csv", read("../train.csv")[:-1])
    again = cbptool.sweep("../plan.toml", "out")
    assert again["ran"] == len(again["ranking"]) == 1 and len({result["fingerprint"] for result in results()}) == 2


@pytest.mark.parametrize(
    ("grid", "more", "says"),
    [
        ("epoch = [1]", "", "did you mean 'epochs'"),
        ("k = [3]", "fold = 3", "did you mean 'folds'"),
        ("k = [3, -1]", "", "-k"),
        ("k = 3", "", "list"),
        ("k = [", "", "plan.toml"),
        ("missing = [1900-01-01]", "", "in quotes"),
        ("missing = [nan]", "", "in quotes"),
    ],
)
def test_the_whole_plan_is_checked_first(grid, more, says):
    plan(grid, more=more)
    assert says in refused("sweep plan.toml -o out", status=2) and not Path("out").exists()


def test_a_dry_run_shows_where_the_centres_come_from():
    plan(f"from = ['{IRIS}']")
    assert "--from" in run("sweep plan.toml --dry-run").out


def test_a_failed_trial_is_recorded_once_and_the_rest_go_on():
    plan("k = [2, 6]")
    for _ in range(2):
        run("sweep plan.toml -o out", status=1)
        assert sorted(result["status"] for result in results()) == ["failed", "ok"] and Path("out/best.h5").exists()


def test_a_second_sweep_on_a_folder_leaves_at_once():
    plan()
    Path("out").mkdir()
    with open("out/.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "already running" in refused("sweep plan.toml -o out", status=1)


def test_after_a_kill_each_trial_is_there_exactly_once():
    plan(f"k = [20, 40]\nseed = {[*range(8)]}", DIGITS)
    with start("sweep plan.toml -o out --jobs 1") as process:
        wait_until(lambda: len(results()) >= 2)
        process.kill()
    assert len(results()) < 16
    with open("out/results.jsonl", "a") as stream:
        stream.write('{"data": "cut o')
    run("sweep plan.toml -o out")
    assert len(results()) == len(accuracies("out")) == 16


def dask(stack, *words):
    process = stack.enter_context(
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                *words,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ],
            stderr=subprocess.DEVNULL,
            cwd="cluster",
        )
    )
    stack.callback(process.kill)
    return process


def test_a_cluster_that_loses_a_worker_gives_the_local_accuracies():
    from distributed import Client

    Path("data.npz").write_bytes(DIGITS.read_bytes())  # The workers' folder has no such file.
    Path("cluster").mkdir()
    plan(f"k = [20, 40]\nseed = {[*range(8)]}", "data.npz")
    run("sweep plan.toml -o local")
    with ExitStack() as stack:
        dask(stack, "distributed.cli.dask_scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        wait_until(
            lambda: Path("cluster/scheduler.json").exists() and Path("cluster/scheduler.json").read_text().endswith("}")
        )
        address = json.loads(Path("cluster/scheduler.json").read_text())["address"]
        workers = [
            dask(stack, "distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)
        ]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        with start("sweep plan.toml -o out --scheduler", address) as sweep:
            wait_until(lambda: len(results()) >= 2 or sweep.poll() is not None)
            workers[0].kill()
            assert len(results()) < 16
            assert sweep.wait(240) == 0, sweep.stderr.read()
    assert len(results()) == 16 and accuracies("out") == accuracies("local")


def test_an_unreachable_scheduler_is_one_line():
    plan()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert address in refused("sweep plan.toml -o out --scheduler", address, status=1)
