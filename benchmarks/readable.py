"""On the real tables: what a model on one page loses, how true its page is, and how well intervals hold."""

import csv

import numpy as np
from common import arguments, duration, publish, timed

import cbptool
from cbptool.mixed import parts
from cbptool.tables import labels


def tables(folder):
    with (folder / "peers.csv").open() as stream:
        for peers in csv.DictReader(stream):
            files = (folder / f"{peers['data']}-{part}.csv.gz" for part in ("train", "test"))
            yield peers, *(cbptool.read_data(file, label="target") for file in files)


def hard_classes(model, data):
    """The classes that the page gives: each condition holds or it does not."""
    network, x = model.classifier, model.transform(data)
    cells, columns = parts.cells_of(network, x), network.condition_columns
    places, groups = cells.of(network.places)[:, columns], network.groups[cells.slots][:, columns]
    degrees = parts.condition_values(network, np.arange(len(columns)), places, groups)
    rising = np.diff(network.condition_edges)[:, 0] > 0
    holds = np.column_stack([np.where(rising, degrees > 0.5, degrees >= 0.5), np.ones(len(x), bool)])
    scores = network.bias + cells.of(network.curves).sum(1) + holds[:, network.rules].all(2) @ network.effects
    return network.as_outputs(scores).argmax(1)


def page_row(peers, train, test):
    took, model = timed(lambda: cbptool.train(train, init="auto", k=12))
    share = cbptool.evaluate(test, model)["log_loss"] / float(peers["catboost"])
    said, read, positive = model.decide(test), hard_classes(model, test), model.target.positive_index
    either = (said == positive) | (read == positive)
    return share, np.mean(said == read), np.mean((said == read)[either]) if either.any() else None, took


def pages(folder):
    found = {
        peers["data"]: (*page_row(peers, *data), float(peers["tree_13"]) / float(peers["catboost"]))
        for peers, *data in tables(folder)
    }
    rows = [
        (
            name,
            f"{share:.3f}",
            f"{tree:.3f}",
            f"{same:.1%}",
            "" if positives is None else f"{positives:.1%}",
            duration(took),
        )
        for name, (share, same, positives, took, tree) in found.items()
    ]
    ours, trees = (f"{np.exp(np.mean([np.log(row[at]) for row in found.values()])):.3f}" for at in (0, -1))
    header = ["Table", "`-k 12`", "A tree of 13 leaves", "The page agrees", "On the positive rows", "Time"]
    publish("one-page", header, [*rows, ("**Geometric mean**", ours, trees, "", "", "")])


def coverage(train, test, init):
    model = cbptool.train(train, init=init)
    found, truth = cbptool.predict(test, model, interval=0.9), labels.numbers(test.table, model.schema, test.options)
    inside = (found["low"] <= truth) & (truth <= found["high"])
    thirds = np.array_split(inside[np.argsort(found["prediction"], kind="stable")], 3)
    return f"{inside.mean():.1%}", f"{min(third.mean() for third in thirds):.1%}"


def intervals(folder):
    rows = [
        (peers["data"], f"{len(train) + len(test):,}", *coverage(train, test, "auto"), *coverage(train, test, "vq"))
        for peers, train, test in tables(folder)
    ]
    publish("intervals", ["Table", "Rows", "`--init auto`", "Its worst third", "`--init vq`", "Its worst third"], rows)


if __name__ == "__main__":
    data = arguments(__doc__).data / "tables"
    pages(data / "classes")
    intervals(data / "numbers")
