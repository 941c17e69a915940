"""`train --init auto`: what it learns, what it stores, and the tables that could break it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support import IRIS, PENGUINS, refused, run

import cbptool
from cbptool import progress
from cbptool.errors import ModelError
from cbptool.mixed import parts, sampling
from cbptool.present.onnx import mixed
from cbptool.present.onnx.graph import DOUBLE, Graph


def planted(rows, seed=0):
    """A table, and a score with a curve, a step, an interaction, a telling gap and a category of many levels."""
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(size=(4, rows))
    colour, shop, gap = rng.integers(4, size=rows), rng.integers(60, size=rows), rng.random(rows) < 0.2
    score = np.sin(2 * a) + (b > 0.5) + 2 * ((c > 0) & (colour == 1)) - gap + np.cos(shop) - 0.4
    columns = {"a": a, "b": np.exp(3 * b), "c": 1.7e9 + c, "d": np.where(gap, np.nan, d), "flat": 1.0}
    return pd.DataFrame(columns | {"colour": np.array(list("rgby"))[colour], "shop": [f"s{n}" for n in shop]}), score


def labelled(task, rows=3000, seed=0):
    frame, score = planted(rows, seed)
    noise = np.random.default_rng(seed + 100).logistic(size=rows)
    y = {"two": score + noise > 0, "three": np.digitize(score + noise, [-1, 1]), "number": score + noise / 6}[task]
    return frame.assign(y=y)


def trained(frame, categorical=(), **options):
    task = "number" if frame["y"].dtype.kind == "f" else "classes"
    weights = frame["w"].to_numpy() if "w" in frame else None
    data = cbptool.Dataset.from_arrays(
        frame.drop(columns=["y", "w"], errors="ignore"), frame["y"], weights=weights, task=task, categorical=categorical
    )
    return cbptool.train(data, init="auto", **options)


@pytest.fixture(scope="module")
def models():
    return {task: trained(labelled(task)) for task in ("two", "three", "number")}


def by_the_manual(network, row):
    """The scores of one compact row, as docs/mixed.md defines them."""
    scores, places, groups = network.bias.astype(float), [], []
    for value, levels, first, end in zip(row, network.levels, network.starts, network.starts[1:], strict=False):
        at = end - 1 if np.isnan(value) else np.interp(value, network.knots[first : end - 1], np.arange(first, end - 1))
        weights = np.maximum(0, 1 - np.abs(np.arange(len(network.knots)) - at))
        scores = scores + weights @ network.curves
        places.append(weights @ network.places)
        groups.append(network.groups[int(at)])
        assert levels in (0, end - first - 1)
    conditions = [
        mask >> int(groups[column]) & 1 if mask else min(max((places[column] - zero) / (one - zero), 0), 1)
        for column, mask, (zero, one) in zip(
            network.condition_columns, network.condition_masks.tolist(), network.condition_edges, strict=True
        )
    ]
    scores += np.array([*conditions, 1])[network.rules].prod(1) @ network.effects
    costs = network.costs[:, network.group_starts[:-1] + groups].sum(1)
    return (
        scores
        + np.exp(network.extents - (network.weights * (places - network.centres) ** 2).sum(1) - costs) @ network.votes
    )


def odd_rows(model):
    frame = planted(150, seed=1)[0]
    frame.loc[:5, "a"], frame.loc[4:8, "shop"] = [1e300, -1e300, np.nan, 0, 0, 0], "unseen"
    return model.transform(frame)


@pytest.mark.parametrize("task", ["two", "three", "number"])
def test_the_kernel_the_parts_and_onnx_all_give_the_manuals_sum(models, task):
    network, x = models[task].classifier, odd_rows(models[task])
    assert all(network.counts.values())
    expected = np.array([by_the_manual(network, row) for row in x])
    np.testing.assert_allclose(network.scores(x), expected, atol=2e-4)
    np.testing.assert_allclose(parts.contributions(network, x).sum(1) + network.bias, expected, atol=1e-5)
    assert (network.scores(x[7:8]) == network.scores(x)[7:8]).all()
    g = Graph(names := [str(column) for column in range(x.shape[1])])
    g.output("scores", mixed.scores(g, g.numbers(names), network), DOUBLE, max(1, network.classes))
    [outputs] = onnxruntime.InferenceSession(g.serialised(names, {})).run(None, {"X": x})
    np.testing.assert_allclose(outputs, network.as_outputs(expected), atol=1e-5)


@pytest.mark.parametrize("task", ["two", "three"])
def test_rules_in_any_order_give_the_same_scores(models, task):
    network, x = models[task].classifier, odd_rows(models[task])
    order = np.random.default_rng(0).permutation(len(network.rules))
    shuffled = replace(network, rules=network.rules[order], effects=network.effects[order])
    np.testing.assert_allclose(shuffled.scores(x), network.scores(x), atol=1e-5)


def test_it_comes_close_to_the_planted_truth(models):
    frame, score = planted(5000, seed=1)
    assert np.sqrt(np.mean((models["number"].predict(frame) - score) ** 2)) < 0.2  # The noise is 0.3.
    assert np.abs(models["two"].predict_proba(frame)[:, 1] - 1 / (1 + np.exp(-score))).mean() < 0.09  # Boosting: 0.095.


def test_its_parts_can_be_read(models):
    network, x = models["number"].classifier, models["number"].transform(labelled("number"))
    assert max(len(parts.rule_factors(network, rule)) for rule in range(0, len(network.rules), 7)) <= 4
    centres = network.describe().centres
    assert (centres >= np.nanmin(x, 0)).all() and (centres <= np.nanmax(x, 0)).all()
    shares = parts.slot_shares(network, np.flatnonzero(network.levels)[0])
    assert (shares >= 0).all() and np.allclose(shares.sum(1), 1)
    few = parts.subset(network, network.curved[:1], np.array([3, 9]), np.array([2]))
    kept = [0, *(len(network.curved) + np.array([3, 9, len(network.rules) + 2]))]
    expected = parts.contributions(network, x[:50])[:, kept].sum(1) + network.bias
    np.testing.assert_allclose(few.scores(x[:50]), expected, atol=1e-5)


def test_beyond_the_range_is_as_at_its_edge_but_further_off(models):
    network, x = models["two"].classifier, odd_rows(models["two"])[[0, 0]]
    x[1, 0] = network.knots[network.starts[1] - 2]
    assert np.ptp(network.scores(x)) == 0 and network.distances(x)[0] > 100 * network.distances(x)[1]


def test_threads_a_checkpoint_and_a_file_change_no_bit(models):
    def interrupt(task, done, _):
        if task == "training" and done == 2:
            raise KeyboardInterrupt

    frame, expected = labelled("three"), models["three"]
    with pytest.raises(KeyboardInterrupt), progress.watching(interrupt):
        trained(frame, threads=1, checkpoint="state.h5")
    assert Path("state.h5").exists()
    trained(frame, threads=3, checkpoint="state.h5").save("m.h5")
    assert Path("m.h5").read_bytes() == expected.to_bytes()
    assert (cbptool.load("m.h5").predict_proba(frame) == expected.predict_proba(frame)).all()


DAMAGES = {
    "starts": lambda a: a[::-1],
    "levels": lambda a: a + 1,
    "knots": lambda a: -a,
    "groups": lambda a: a + 32,
    "rules": lambda a: a + 10**6,
    "condition_columns": lambda a: a + 50,
    "condition_masks": lambda a: a - 1,
    "condition_edges": lambda a: 0 * a,
    "costs": lambda a: a[:, 1:],
    "votes": lambda a: a[1:],
    "classes": lambda _: 3,
}


@pytest.mark.parametrize("name", DAMAGES)
def test_a_damaged_network_is_refused(models, name):
    network = models["two"].classifier
    replace(models["two"], classifier=replace(network, **{name: DAMAGES[name](getattr(network, name))})).save("m.h5")
    with pytest.raises(ModelError):
        cbptool.load("m.h5")


@pytest.mark.parametrize("rows", [20, 300, 3000])
def test_without_a_signal_it_is_not_sure(rows):
    frame = planted(rows)[0].assign(y=np.arange(rows) % 2)
    assert np.abs(trained(frame).predict_proba(planted(500, seed=1)[0]) - 0.5).mean() < (0.15 if rows == 20 else 0.05)


def test_twenty_rows_that_come_apart_leave_some_doubt():
    x = np.random.default_rng(0).normal(size=(500, 3))
    model = cbptool.train(cbptool.Dataset.from_arrays(x[:20], x[:20, 0] > 0), init="auto")
    assert np.mean(model.predict(x) == (x[:, 0] > 0)) > 0.9 and model.predict_proba(x).max(1).mean() < 0.97


def test_constant_columns_give_the_shares_and_a_constant_target_itself():
    frame = pd.DataFrame({"a": [1.0] * 40, "b": [1.0] * 39 + [2.0], "y": [0, 0, 0, 1] * 10})
    assert trained(frame).predict_proba(frame)[:39, 1] == pytest.approx(0.25, abs=0.05)
    assert trained(frame.assign(y=7.5)).predict(frame) == pytest.approx(7.5)


def test_a_class_of_one_row_among_many_classes():
    rng = np.random.default_rng(0)
    y, centres = np.r_[np.arange(1200) % 100, 100], rng.normal(size=(101, 6)) * 3
    frame, new = (pd.DataFrame(centres[y] + rng.normal(size=(len(y), 6)) / 3, columns=list("abcdef")) for _ in range(2))
    assert np.mean(trained(frame.assign(y=y)).predict(new) == y) > 0.97


def test_two_columns_among_a_thousand_and_wild_cells():
    x = np.random.default_rng(0).normal(size=(900, 1000))
    y = x[:, 500] + x[:, 900] > 0
    x[0, 500], x[1, 900], x[2, 900] = 1e11, 1e300, -1e300
    model = cbptool.train(cbptool.Dataset.from_arrays(x[:600], y[:600]), init="auto")
    assert np.mean(model.predict(x[600:]) == y[600:]) > 0.92


def test_the_middle_of_many_columns_where_no_row_lies_gets_a_middling_answer():
    x = np.random.default_rng(0).normal(size=(1500, 400))
    y = x[:, :200].sum(1)
    model = cbptool.train(cbptool.Dataset.from_arrays(x, y, task="number"), init="auto")
    assert abs(model.predict(np.zeros((1, 400)))[0]) < y.std() / 2


def test_a_category_of_thousands_of_levels_gives_its_means_and_no_more():
    rng = np.random.default_rng(0)
    levels, noise, effects = rng.integers(2000, size=12_000), rng.integers(2000, size=12_000), rng.normal(size=2000)
    frame = pd.DataFrame({"a": [f"a{n}" for n in levels], "b": [f"b{n}" for n in noise]})
    model = trained(frame.assign(y=effects[levels] + rng.normal(size=12_000))[:10_000], categorical=["a", "b"])
    assert np.std(model.predict(frame[10_000:]) - effects[levels[10_000:]]) < 0.5  # The posterior mean's is 0.44.


def test_weights_and_balance_move_the_odds():
    frame = planted(800)[0].assign(y=np.arange(800) % 4 == 0)
    new = planted(300, seed=1)[0]
    weighted = trained(frame.assign(w=np.where(frame["y"], 9.0, 1.0)))
    assert weighted.predict_proba(new)[:, 1].mean() == pytest.approx(0.75, abs=0.05)
    assert trained(frame, balance=True).predict_proba(new)[:, 1].mean() == pytest.approx(0.5, abs=0.05)


def test_a_sample_of_a_large_table_keeps_its_rare_class_and_its_odds(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 3000)
    monkeypatch.setattr(sampling, "_FEWEST_ROWS", 3000)
    x = np.random.default_rng(0).normal(size=(40_000, 2))
    y = x[:, 0] + x[:, 1] ** 2 / 2 + np.random.default_rng(1).logistic(size=40_000) / 2 > 4
    model = cbptool.train(cbptool.Dataset.from_arrays(x, y), init="auto")
    assert model.report["rows"] < 3300 and model.predict_proba(x)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)


def test_the_command_takes_its_few_options():
    ran = run("train", PENGUINS, "--init auto --tune --valid", PENGUINS, "-o m.h5")
    assert "held-out error" in ran.err and "validation error" in ran.err
    info = run("info -m m.h5 --json").json
    assert info["kind"] == "mixed" and info["parts"].keys() == {"curves", "rules", "prototypes"}
    assert "--init auto" in refused("train", PENGUINS, "-m m.h5", status=2)


def test_no_time_still_gives_a_model():
    model = cbptool.train(IRIS, init="auto", max_seconds=0.001)
    assert model.report["epochs"] == 0 and cbptool.evaluate(IRIS, model)["accuracy"] > 0.85
