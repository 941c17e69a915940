"""Segments, outliers and drift: what each finds, and how often it is wrong."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import COMMAND, arguments, process, publish, timed
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import cbptool
from cbptool import Dataset

PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
KINDS = {
    "Plain": {},
    "Unequal sizes": {"sizes": 1.5},
    "Unequal spreads": {"spreads": 0.3},
    "12 columns of noise": {"noise": 12},
    "Counts, and 3% gaps": {"counts": True, "gaps": 0.03},
    "Correlated amounts": {"correlation": 0.5},
    "Two amounts": {"amounts": 2},
    "400 rows": {"rows": 400},
}


def apart(rng, segments, columns, least):
    """Random centres, scaled until the nearest two are `least` apart."""
    drawn = rng.uniform(size=(50, segments, columns))
    gaps = np.linalg.norm(drawn[:, :, None] - drawn[:, None], axis=3) + 9 * np.eye(segments)
    return drawn[gaps.min((1, 2)).argmax()] * least / gaps.min((1, 2)).max()


def customers(seed, rows=3000, amounts=4, noise=3, sizes=10, spreads=0, correlation=0, counts=False, gaps=0):
    """A table with 3 to 8 planted segments, and each row's segment."""
    rng, segments = np.random.default_rng(seed), 3 + seed % 6
    shares = rng.dirichlet(np.full(segments, sizes)) + 0.03
    planted = rng.choice(segments, rows, p=shares / shares.sum())
    errors = np.sqrt(1 - correlation) * rng.normal(size=(rows, amounts)) + correlation**0.5 * rng.normal(size=(rows, 1))
    errors *= np.exp(spreads * rng.normal(size=(segments, amounts)).clip(-1.5, 1.5))[planted]
    logs = (apart(rng, segments, amounts, 5)[planted] + errors) * rng.uniform(0.2, 0.5, amounts)
    table = pd.DataFrame(np.exp(logs + rng.uniform(1, 5, amounts)).round(2)).add_prefix("amount")
    if counts:
        table["amount0"] = table["amount0"].round()
        table["visits"] = rng.poisson(rng.uniform(1, 12, segments)[planted])
    table = table.mask(rng.uniform(size=table.shape) < gaps)
    for name, levels in (("channel", 3), ("region", 5)):
        usual = rng.integers(levels, size=segments)[planted]
        table[name] = np.array(list("abcde"))[
            np.where(rng.uniform(size=rows) < 0.8, usual, rng.integers(levels, size=rows))
        ]
    draws = [
        lambda: rng.normal(50, 10, rows),
        lambda: rng.choice(list("wxyz"), rows),
        lambda: rng.uniform(size=rows),
        lambda: rng.lognormal(3, 1, rows),
        lambda: rng.integers(1, 6, rows),
        lambda: rng.integers(2, size=rows),
    ]
    return table.assign(**{f"noise{place}": draws[(seed + place) % 6]() for place in range(noise)}), planted


def segments(_, tables=12):
    lines = []
    for name, settings in KINDS.items():
        found = []
        for seed in range(tables):
            table, planted = customers(seed, **settings)
            model = cbptool.quantize(Dataset.from_arrays(table), k="2-12")
            found.append(
                (len(model.classifier) == planted.max() + 1, adjusted_rand_score(planted, model.predict(table)))
            )
        right, scores = np.transpose(found)
        lines.append(
            [
                name,
                *(f"{hits.sum():.0f} of {tables}" for hits in (right, right * (scores >= 0.95))),
                f"{np.median(scores):.3f}",
            ]
        )
    publish("segments", ["Tables", "The planted number", "And an index of 0.95", "Median index"], lines)


def frames(folder, name):
    return [pd.read_csv(next(folder.glob(f"**/{name}-{part}.csv*"))) for part in ("train", "test")]


def names_in(*folders):
    return sorted(path.name.split("-train")[0] for folder in folders for path in folder.glob("*-train.csv*"))


def classic_sets(folder):
    for name in names_in(folder, folder / "more"):
        yield frames(folder, name)
    iris = pd.read_csv(folder / "iris.csv")
    yield iris[iris.index % 3 > 0], iris[::3]


def outlier_scores(known, new):
    """From cbptool, and from the two peers on imputed, one-hot and standardised columns."""
    model = cbptool.quantize(Dataset.from_arrays(known, no_label=True))
    yield cbptool.predict(Dataset.from_arrays(new), model, distance=True)["distance"]
    x, first = pd.get_dummies(pd.concat([known, new])).astype(float), slice(len(known))
    x = x.fillna(x[first].median())
    x = ((x - x[first].mean()) / x[first].std().replace(0, 1)).to_numpy()
    for peer in (IsolationForest(random_state=0), LocalOutlierFactor(novelty=True)):
        yield -peer.fit(x[first]).score_samples(x[len(known) :])


def outliers(folder):
    areas = []
    for train, test in classic_sets(folder):
        known, new = train.pop("class"), test.pop("class")
        strangers = sorted(set(known) & set(new))
        own = [[roc_auc_score(new == c, s) for s in outlier_scores(train[known != c], test)] for c in strangers]
        areas.append(np.mean(own, 0))
    names, wins = ["`predict --distance`", "`IsolationForest`", "`LocalOutlierFactor`"], np.argmax(areas, 1)
    lines = [[name, f"{np.mean(areas, 0)[place]:.3f}", (wins == place).sum()] for place, name in enumerate(names)]
    publish("outliers", ["Score", f"Mean AUC over {len(areas)} sets", "Best on"], lines)


FAULTS = {
    "Times 12": lambda column: column * 12,
    "In thousands": lambda column: column / 1000,
    "Shifted by half a deviation": lambda column: column + column.std() / 2,
    "Emptied": lambda column: column * np.nan if column.dtype.kind in "if" else "",
    "Made constant": lambda column: column.mode()[0],
}


def checked(rows, model):
    return cbptool.check(Dataset.from_arrays(rows), model)


def drift_runs(test, model, rng, runs):
    """(what was done, the column that was changed or None, whether check was right)."""
    for size in (30, 100, 500, 2000, 20_000):
        for _ in range(runs if size < len(test) else 1):
            result = checked(test.sample(min(size, len(test)), random_state=rng), model)
            yield f"Unchanged, up to {size:,} rows", None, not result["drifted"]
    inputs = [column["name"] for column in result["columns"]]
    for fault, change in FAULTS.items():
        for _ in range(runs):
            rows = test.sample(500, replace=len(test) < 500, random_state=rng)
            varied = [name for name in sorted(inputs) if rows[name].nunique() > 1]
            numeric = [name for name in varied if rows[name].dtype.kind in "if"]
            if choices := varied if fault in ("Emptied", "Made constant") else numeric:
                name = choices[rng.integers(len(choices))]
                columns = checked(rows.assign(**{name: change(rows[name])}), model)["columns"]
                yield f"{fault}, 500 rows", name, [column["name"] for column in columns if column["drifted"]] == [name]


def drift(folder, runs=10):
    outcomes, rng = {}, np.random.default_rng(0)
    for kind, task in (("classes", "classes"), ("numbers", "number")):
        for name in names_in(folder / "tables" / kind):
            train, test = (frame.rename(columns=str.strip) for frame in frames(folder / "tables" / kind, name))
            model = cbptool.train(Dataset.from_arrays(train, task=task), init="auto")
            for done, column, right in drift_runs(test, model, rng, runs):
                outcomes.setdefault(done, []).append(right)
                if not right:
                    agreeing = column and f"; {column}, {test[column].value_counts(normalize=True).iloc[0]:.1%} alike"
                    print(f"Wrong on {name}: {done}{agreeing or ''}", flush=True)
    lines = [[done, len(own), f"{np.mean(own):.1%}"] for done, own in outcomes.items()]
    publish("drift", ["New rows", "Runs", "Right"], lines)


def speed(_, rows=5_000_000):
    x = np.random.default_rng(0).normal(size=(100_000, 20)).round(3)
    table, lines = pd.DataFrame(x).add_prefix("x").assign(target=np.where(x[:, 0] * x[:, 1] > 0, "yes", "no")), []
    with tempfile.TemporaryDirectory() as name:
        data, model, body = Path(name, "data.csv"), Path(name, "model.h5"), table.to_csv(index=False, header=False)
        cbptool.train(Dataset.from_arrays(table[:20_000]), init="auto").save(model)
        for size in (rows // 5, rows):
            with data.open("w") as stream:
                stream.writelines([",".join(table.columns) + "\n", *[body] * (size // len(table))])
            for command in ("predict", "check"):
                seconds, ran = timed(partial(process, sys.executable, "-c", PEAK, COMMAND, command, data, "-m", model))
                lines.append([f"`{command}`", f"{size:,}", f"{seconds:.1f} s", f"{int(ran.stdout) / 1024:.0f} MB"])
    publish("check speed", ["Command", "Rows of 20 columns", "Time", "Peak memory"], lines)


PARTS = {part.__name__: part for part in (segments, outliers, drift, speed)}

if __name__ == "__main__":
    given = arguments(__doc__, only={"choices": list(PARTS)})
    for part in [given.only] if given.only else PARTS:
        PARTS[part](given.data)
