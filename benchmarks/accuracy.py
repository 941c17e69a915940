"""Test accuracy, log loss, size and time on the 21 classic sets, beside the peers."""

import csv
import warnings

import numpy as np
from common import accuracy, arguments, duration, inputs_of, labels_of, pair, publish, timed
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import cbptool

SEEDS = range(3)
HEADER = ["Data", "Accuracy", "SVC(C=10)", "Best peer", "Units", "Time", "Log loss", "MLP's", "SVC's"]


def ours(train, test, **options):
    """The mean accuracy in %, log loss, units and seconds."""
    runs = [timed(lambda seed=seed: cbptool.train(train, init="vq", seed=seed, **options)) for seed in SEEDS]
    results = [cbptool.evaluate(test, model) for _, model in runs]
    return np.mean(
        [
            (100 * r["accuracy"], r["log_loss"], len(m.classifier), took)
            for r, (took, m) in zip(results, runs, strict=True)
        ],
        axis=0,
    )


def peer_losses(train, test):
    """Tables are standardised; images get one common scale. Of two values of C, the SVC gets the better."""
    prepare = cbptool.quantize(train, k=1, scale="none" if train.table.image else "standard").transform
    x, y, spread = prepare(train), labels_of(train), prepare(train).std()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        peers = [MLPClassifier(random_state=0), *(SVC(C=c, probability=True, random_state=0) for c in (1, 10))]
        mlp, *svcs = (
            log_loss(labels_of(test), p.fit(x / spread, y).predict_proba(prepare(test) / spread), labels=p.classes_)
            for p in peers
        )
    return mlp, min(svcs)


def measured(folder, peers, tune):
    train, test = pair(folder, peers.pop("data"))
    share, loss, units, took = ours(train, test, tune=tune)
    best = max(map(float, peers.values()))
    return [share, float(peers["svc_c10"]), best, units, took, loss, *peer_losses(train, test)]


def cells(name, figures):
    *accuracies, units, took = figures[:5]
    shares, losses = (f"{value:.2f}" for value in accuracies), (f"{value:.3f}" for value in figures[5:])
    return [name, *shares, f"{units:.0f}", duration(took), *losses]


def with_noise(data, rng):
    x = inputs_of(data)
    return cbptool.Dataset.from_arrays(np.hstack([x, rng.normal(x.mean(), x.std(), (len(x), 100))]), labels_of(data))


def main():
    given = arguments(__doc__, tune={"action": "store_true", "help": "train with --tune, and only print"})
    folder, rows = given.data, []
    cbptool.train(folder / "iris.csv", init="vq", tune=True, scale="rank", pca=3)  # Loads the kernels.
    for listing, title in (("peers.csv", "**Mean of the nine**"), ("more/peers.csv", "**Mean of the twelve**")):
        with (folder / listing).open() as stream:
            figures = {peers["data"]: measured(folder, dict(peers), given.tune) for peers in csv.DictReader(stream)}
        rows += [cells(*item) for item in figures.items()] + [cells(title, np.mean(list(figures.values()), axis=0))]
    publish("no mark" if given.tune else "accuracy", HEADER, rows)
    clean, rng = pair(folder, "satimage"), np.random.default_rng(0)
    noisy = [with_noise(part, rng) for part in clean]
    means = {
        metric: [
            np.mean([accuracy(test, cbptool.train(train, init="vq", seed=s, metric=metric)) for s in SEEDS])
            for train, test in (clean, noisy)
        ]
        for metric in ("diagonal", "none")
    }
    publish(
        "noise",
        ["`--metric`", "Satimage", "With 100 noise columns"],
        [(m, *(f"{v:.2%}" for v in both)) for m, both in means.items()],
    )


if __name__ == "__main__":
    main()
