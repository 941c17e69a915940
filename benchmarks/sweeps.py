"""A sweep beside GridSearchCV over MLPClassifier, and what a trial costs on a Dask cluster."""

import json
import os
import tempfile
from pathlib import Path

from common import COMMAND, arguments, duration, inputs_of, labels_of, process, publish, timed
from distributed import LocalCluster
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cbptool

OURS = "k = [50, 100, 200, 400]\ndropout = [0, 0.1, 0.2]\nrate = [0.5, 1]"
THEIRS = {"hidden_layer_sizes": [50, 100, 200, 400], "alpha": [1e-4, 1e-2, 1e-1], "learning_rate_init": [1e-3, 3e-3]}


def sweep(data, grid, *more):
    """The whole process's time, a finished sweep's, and the best accuracy."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "plan.toml").write_text(f"data = '{data}'\nfolds = 5\n[grid]\n{grid}\n")
        runs = [
            timed(lambda: process(COMMAND, "sweep", "plan.toml", "-o", "out", "--json", *more, cwd=scratch))
            for _ in range(2)
        ]
    return runs[0][0], runs[1][0], json.loads(runs[0][1].stdout)["ranking"][0]["accuracy"]


def grid_search(data):
    os.environ["PYTHONWARNINGS"] = "ignore"
    grid = {f"mlpclassifier__{name}": values for name, values in THEIRS.items()}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
        grid,
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        n_jobs=-1,
    )
    return timed(lambda: search.fit(inputs_of(data), labels_of(data)).best_score_)


def cost_of_trials(data, *more):
    """The fixed time of a sweep and the time for each trial, from a short and a long one of tiny trials."""
    short, long = (
        min(sweep(data, f"k = [3]\nepochs = [1]\nseed = {list(range(n))}", *more)[0] for _ in range(2))
        for n in (4, 104)
    )
    return short, (long - short) / 100


def main():
    folder = arguments(__doc__).data
    sweep(folder / "satimage-train.csv", "epochs = [1]")
    took, again, best = sweep(folder / "satimage-train.csv", OURS)
    their_time, their_best = grid_search(cbptool.read_data(folder / "satimage-train.csv"))
    rows = [
        ("`cbptool sweep`", duration(took), f"{best:.2%}"),
        ("The same again, finished", duration(again), ""),
        ("`GridSearchCV`", duration(their_time), f"{their_best:.2%}"),
    ]
    publish("sweep", ["24 settings × 5 folds on satimage", "Time", "Best score"], rows)
    local = cost_of_trials(folder / "iris.csv", "--jobs", "1", "--threads", "1")
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        remote = cost_of_trials(folder / "iris.csv", "--scheduler", cluster.scheduler_address)
    rows = [
        (name, *map(duration, costs))
        for name, costs in (("One local thread", local), ("One Dask worker on loopback", remote))
    ]
    publish("cluster", ["", "A sweep of 4 trials", "Each further trial"], rows)


if __name__ == "__main__":
    main()
