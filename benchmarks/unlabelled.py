"""Segments, outliers and drift: what each finds, and how often it is wrong."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import COMMAND, arguments, process, publish, timed
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import cbptool
from cbptool import Dataset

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
