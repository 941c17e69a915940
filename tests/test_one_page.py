"""A mixed network of a few parts, and the page and the JSON that `rules` prints of it."""

import json
import operator
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import CREDIT, HOUSES, PENGUINS, run

import cbptool
from cbptool.kernels.mixed.histograms import histograms

LABELS = {CREDIT: "status", HOUSES: "price", PENGUINS: "class"}
OPERATORS = {"<=": operator.le, ">": operator.gt, "=": operator.eq, "!=": operator.ne}


@cache
def model_of(data, k):
    return cbptool.train(data, label=LABELS[data], init="auto", k=k)


def looked_up(table, key, cells):
    """A curve or a scale at each cell."""
    values = np.array([*table[key], table["gap"]], float)
    if "levels" in table:
        return values[slots_of(table, cells)]
    lines = [np.interp(cells, table["knots"], own[:-1]) for own in values.reshape(len(values), -1).T]
    return np.where(cells.isna().to_numpy()[:, None], values[-1], np.transpose(lines)).reshape(-1, *values.shape[1:])


def slots_of(table, cells):
    if "levels" in table:
        places = {level: place for place, level in enumerate(table["levels"])}
        return np.array([places.get(cell, -1) for cell in cells.fillna("")])
    return np.where(cells.isna(), -1, 0)


def scores_from(terms, frame):
    """The sum that docs/one-page.md describes, from the JSON alone."""
    scales = {scale["column"]: scale for scale in terms["scales"]}
    places = {name: looked_up(scale, "places", frame[name]) for name, scale in scales.items()}
    groups = {name: np.array(scale["groups"])[slots_of(scale, frame[name])] for name, scale in scales.items()}
    scores = np.multiply.outer(np.ones(len(frame)), terms["bias"])
    scores += sum(looked_up(curve, "effects", frame[curve["column"]]) for curve in terms["curves"])
    for rule in terms["rules"]:
        degree = np.ones(len(frame))
        for c in rule["conditions"]:
            if "ramp" in c:
                degree *= np.clip((places[c["column"]] - c["ramp"][0]) / (c["ramp"][1] - c["ramp"][0]), 0, 1)
            if "groups" in c:
                degree *= np.isin(groups[c["column"]], c["groups"])
        scores += np.multiply.outer(degree, rule["effect"])
    for unit in terms["prototypes"]:
        columns = zip(scales, unit["centres"], unit["weights"], unit["costs"], strict=True)
        cost = sum(w * (places[name] - c) ** 2 + np.array(costs)[groups[name]] for name, c, w, costs in columns)
        scores += np.multiply.outer(np.exp(-cost), unit["effect"])
    return scores


@pytest.mark.parametrize("k", [12, None])
@pytest.mark.parametrize("data", LABELS, ids=LABELS.values())
def test_the_json_alone_gives_the_models_answers(data, k):
    model, frame = model_of(data, k), pd.read_csv(data)
    terms = json.loads(json.dumps(cbptool.rules(model), allow_nan=False))
    frame.iloc[::7, 2], frame.iloc[::9, 0] = None, None
    scores = scores_from(terms, frame)
    assert k is None or 0 < sum(len(terms[kind]) for kind in ("curves", "rules", "prototypes")) <= k
    if not terms["classes"]:
        assert scores == pytest.approx(model.predict(frame), rel=1e-4)
    elif terms["positive"]:
        expected = model.predict_proba(frame)[:, terms["classes"].index(terms["positive"])]
        assert 1 / (1 + np.exp(-scores)) == pytest.approx(expected, abs=1e-3)
    else:
        assert np.exp(scores) / np.exp(scores).sum(1, keepdims=True) == pytest.approx(
            model.predict_proba(frame), abs=1e-3
        )


def holds(text, frame):
    name, sign, value = re.fullmatch(r"(\S+) (not in|in|is not|is|\S+) (.*)", text).groups()
    cells = frame[name] if frame[name].dtype.kind in "if" else frame[name].fillna("(gap)")
    if sign.startswith("is"):
        return cells.isna() == (sign == "is")
    if sign.endswith("in"):
        return cells.isin(value[1:-1].split(", ")) == (sign == "in")
    return OPERATORS[sign](cells, value if sign in ("=", "!=") else float(value))


def curve_points(text, frame):
    name, points = re.fullmatch(r"curve (\S+): (.*)", text).groups()
    points = [point.split(" ", 1) for point in points.split(", ")]
    if frame[name].dtype.kind not in "if":
        return frame[name].fillna("(gap)").map({level: float(p) for p, level in points if p != "else"}).fillna(0)
    heights, knots = np.transpose([(float(p), float(at[3:])) for p, at in points if at.startswith("at ")])
    return np.nan_to_num(np.interp(frame[name], knots, heights), nan=float(points[-1][0]))


def test_the_page_read_with_hard_edges_gives_predicts_classes():
    model, frame = model_of(CREDIT, 12), pd.read_csv(CREDIT)
    heading, *parts = run("rules", stdin=model.to_bytes()).out.partition("\n\n")[0].splitlines()
    points = float(re.fullmatch(r"status = bad, in points \(0 is even odds\). Start at (\S+)\.", heading)[1])
    for part in parts:
        if part.startswith("curve"):
            points += curve_points(part, frame)
            continue
        effect, conditions, share = re.fullmatch(r"(\S+) +(.*?)  +(\S+)% of rows, \d+% bad", part).groups()
        met = np.all([holds(condition, frame) for condition in conditions.split(" and ")], axis=0)
        assert met.mean() == pytest.approx(float(share) / 100, abs=0.03)
        points += float(effect) * met
    read, said = points > 0, model.predict(frame) == "bad"
    assert len(parts) <= 12 and max(map(len, parts)) <= 160
    assert (read == said).mean() >= 0.97 and (read & said).sum() >= 0.85 * (read | said).sum()


def test_a_planted_rule_is_found_in_round_numbers_and_little_else():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 500, (4000, 4)), columns=["minutes", "a", "b", "c"])
    frame["plan"] = rng.choice(["basic", "plus", "family"], 4000)
    leaves = rng.random(4000) < np.where((frame["minutes"] > 300) & (frame["plan"] == "plus"), 0.9, 0.05)
    model = cbptool.train(cbptool.Dataset.from_arrays(frame, leaves), init="auto", k=1)
    [rule] = cbptool.rules(model)["rules"]
    found = {c["column"]: (c["operator"], c["value"]) for c in rule["conditions"]}
    assert (
        found.pop("plan") == ("==", "plus") and found.pop("minutes") == (">", pytest.approx(300, abs=8)) and not found
    )
    assert 4 < rule["effect"] < 6 and rule["precision"] > 0.85


def test_no_row_is_left_at_exactly_even_odds():
    plan = np.repeat(["basic", "plus"], 2000)
    leaves = np.arange(4000) % 100 < np.where(plan == "basic", 50, 90)
    model = cbptool.train(cbptool.Dataset.from_arrays({"plan": plan}, leaves), init="auto", k=1)
    chance = model.predict_proba({"plan": "basic"})[0, 1]
    assert abs(np.log(chance / (1 - chance))) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize("rows", [20, 600])
def test_noise_gives_a_page_that_is_no_surer_than_it_should_be(rows):
    rng = np.random.default_rng(1)
    model = cbptool.train(
        cbptool.Dataset.from_arrays(rng.normal(size=(rows, 5)), np.arange(rows) % 2), init="auto", k=12
    )
    assert np.abs(model.predict_proba(rng.normal(size=(500, 5))) - 0.5).mean() < 0.12
    assert "Start at" in run("rules", stdin=model.to_bytes()).out


def test_a_full_network_prints_its_strongest_parts_and_says_so():
    text = run("rules", stdin=model_of(CREDIT, None).to_bytes()).out
    assert "the strongest of" in text and "curve income" in text and len(text.splitlines()) < 35


def test_histograms_match_numpy():
    rng = np.random.default_rng(0)
    bins, statistics, rows = rng.integers(9, size=(70, 3), dtype="u1"), rng.normal(size=(70, 4)), np.arange(0, 70, 3)
    expected = [(bins[rows, column] == np.arange(9)[:, None]) @ statistics[rows] for column in range(3)]
    assert histograms(bins, rows, statistics, 9) == pytest.approx(np.array(expected))
