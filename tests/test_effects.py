"""Effects by column: they add up, they are Shapley values, and they find the cause."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import CREDIT, HOUSES, PENGUINS, ROOT, read, write

import cbptool
from cbptool import Dataset
from cbptool.effects import walks
from cbptool.errors import ModelError
from cbptool.mixed import parts


def codebook(data, **options):
    return cbptool.calibrate(data, cbptool.quantize(data, k=12, **options))


KINDS = {
    "mixed": lambda data: cbptool.train(data, init="auto"),
    "gaussian": lambda data: cbptool.train(data, init="vq", k=24, epochs=15),
    "projected": lambda data: cbptool.train(data, init="vq", k=24, epochs=15, activation="sigmoid", pca=6),
    "converted": lambda data: cbptool.convert(data, codebook(data)),
    "fsm": lambda data: cbptool.init_fsm(data, k=12),
}


@cache
def planted():
    """Eight columns, of which the first two are the causes and the last is constant; and each row's cause, or -1."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 8))
    x[:, 3], x[:, 7] = x[:, 3] + 2 * x[:, 2], 5
    causes = np.column_stack([x[:, 0] > 1, x[:, 1] < -1])
    y = rng.random(len(x)) < np.where(causes.any(1), 0.9, 0.05)
    return x, y.astype(int), np.where(causes.sum(1) == 1, causes.argmax(1), -1)


@cache
def planted_model(kind):
    return KINDS[kind](Dataset.from_arrays(*planted()[:2]))


def shapley(score, row, background):
    """The definition: over all subsets of the columns."""
    columns = len(row)
    known = (np.arange(2**columns)[:, None] >> np.arange(columns) & 1).astype(bool)
    worth = score(np.where(known[:, None], row, background).reshape(-1, columns)).reshape(len(known), -1).mean(1)
    weights = np.array([1 / (columns * math.comb(columns - 1, min(size, columns - 1))) for size in known.sum(1)])
    subsets = np.arange(len(known))
    return np.array([weights @ (worth[subsets | 1 << column] - worth) for column in range(columns)])


def log_odds(model):
    return lambda x: np.diff(np.log(model.predict_proba(x)))[:, 0]


@pytest.mark.parametrize("kind", KINDS)
def test_effects_add_up_to_the_log_odds_of_the_positive_class(kind):
    data = cbptool.read_data(CREDIT, label="status")
    model, data = KINDS[kind](data.take(slice(1000))), data.take(slice(40))
    about, base, effects = model.effects(data)
    assert {model.classes[label] for label in about} == {"bad"} and effects.shape == (40, len(model.schema.inputs))
    assert base + effects.sum(1) == pytest.approx(-log_odds(model)(data), abs=1e-3)
    assert model.effects(data.take(slice(7, 8))).effects[0] == pytest.approx(effects[7], abs=1e-6)
    assert sum(model.relevance.values()) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["mixed", "gaussian"])
def test_with_more_classes_they_add_up_to_the_lead_over_the_mean(kind):
    model, data = KINDS[kind](PENGUINS), cbptool.read_data(PENGUINS).take(slice(None, None, 9))
    about, base, effects = model.effects(data)
    logs = np.log(model.predict_proba(data))
    assert (about == logs.argmax(1)).all()
    assert base + effects.sum(1) == pytest.approx(logs.max(1) - logs.mean(1), abs=1e-3)


@pytest.mark.parametrize("make", [KINDS["mixed"], KINDS["gaussian"], codebook], ids=["mixed", "cbp", "codebook"])
def test_for_a_number_they_add_up_in_its_own_units(make):
    data = cbptool.read_data(HOUSES, label="price")
    model, data = make(data), data.take(slice(30))
    _, base, effects = model.effects(data)
    assert base + effects.sum(1) == pytest.approx(model.predict(data), abs=1e-3)


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_codebooks_add_up_to_its_margin(calibrated):
    model = codebook(PENGUINS) if calibrated else cbptool.quantize(PENGUINS, k=4)
    data = cbptool.read_data(PENGUINS).take(slice(None, None, 9))
    squares = np.square(model.transform(data)[:, None] - model.classifier.centres).sum(2)
    owners = model.classifier.owners if calibrated else np.arange(4)
    rivals = np.where(owners == owners[squares.argmin(1), None], np.inf, squares)
    _, base, effects = model.effects(data)
    assert base + effects.sum(1) == pytest.approx(rivals.min(1) - squares.min(1), abs=1e-3)


@pytest.mark.parametrize("kind", ["mixed", "gaussian", "projected"])
def test_the_top_reason_is_that_of_exact_shapley_values(kind):
    model, (x, _, _) = planted_model(kind), planted()
    exact = np.array([shapley(log_odds(model), row, x[-200:]) for row in x[:40]])
    assert np.mean(model.effects(x[:40]).effects.argmax(1) == exact.argmax(1)) >= 0.9


@pytest.mark.parametrize("kind", ["mixed", "gaussian", "projected", "fsm"])
def test_the_top_reason_is_the_planted_cause_and_an_ignored_column_has_none(kind):
    model, (x, _, causes) = planted_model(kind), planted()
    x, causes = x[causes >= 0][:100] + np.eye(8)[7], causes[causes >= 0][:100]
    effects = model.effects(x).effects
    names = [column.name for column in model.schema.inputs]
    assert np.mean(effects.argmax(1) == causes) >= 0.9 and not effects[:, 7:].any()
    assert set(sorted(names, key=model.relevance.get)[-2:]) == {"x1", "x2"}


@pytest.mark.parametrize("kind", ["mixed", "gaussian"])
def test_relevance_is_the_mean_size_of_the_effects(kind):
    model = planted_model(kind)
    sizes = np.abs(model.effects(planted()[0][:400]).effects).mean(0)
    assert list(model.relevance.values()) == pytest.approx(sizes / sizes.sum(), abs=0.04)


@pytest.mark.parametrize("init", ["auto", "vq"])
def test_changing_the_data_after_training_changes_nothing_that_is_saved(init):
    x, y = (np.array(array[:500]) for array in planted()[:2])
    expected = cbptool.train(Dataset.from_arrays(x, y), init=init).to_bytes()
    model = cbptool.train(Dataset.from_arrays(x, y), init=init)
    x[:], y[:] = 0, 0
    assert model.to_bytes() == expected


def test_the_relevance_of_a_large_image_lies_where_its_class_shows():
    rng = np.random.default_rng(0)
    images, y = rng.random((600, 24, 24)), rng.integers(2, size=600)
    images[:, 3:9, 12:18] += y[:, None, None]
    shares = np.reshape(list(cbptool.train(Dataset.from_arrays(images, y), init="vq").relevance.values()), (24, 24))
    assert shares[3:9, 12:18].sum() > 0.5  # A sixteenth of the pixels.


def test_the_order_of_the_rows_changes_no_relevance():
    rows, unlabelled = read(PENGUINS), cbptool.quantize(PENGUINS, k=6)
    write("turned.csv", [rows[0], *rows[:0:-1]])
    assert cbptool.calibrate("turned.csv", unlabelled).relevance == cbptool.calibrate(PENGUINS, unlabelled).relevance


def test_the_background_is_like_the_rows_and_is_none_of_them():
    x, points = planted()[0][:, :7], planted_model("gaussian").background.points[:, :7]
    assert points.std(0) == pytest.approx(x.std(0), rel=0.1) and np.corrcoef(points.T)[2, 3] > 0.8
    assert not np.isin(points, x).any()


def test_the_kernel_for_rules_gives_shapley_values_exactly():
    model, x = planted_model("mixed"), planted()[0][:5]
    network = parts.subset(model.classifier, [], np.arange(len(model.classifier.rules)), np.zeros(0, int))
    model, points = replace(model, classifier=network), model.background.points
    exact = [shapley(lambda rows: parts.contributions(network, rows).sum((1, 2)), row, points[:8]) for row in x[:2, :]]
    few = replace(model.background, values=model.background.values[:8], gaps=model.background.gaps[:8])
    assert np.abs(exact).max() > 0.01
    assert replace(model, background=few).effects(x[:2]).effects == pytest.approx(np.array(exact), abs=1e-4)


def test_the_kernel_for_prototypes_gives_shapley_values():
    """Against a single point, no dependence is lost."""
    x = planted()[0].round(1)
    model, x = KINDS["mixed"](Dataset.from_arrays(x, np.linalg.norm(x[:, :7] - 0.5, axis=1) < 3)), x[:5]
    network = parts.subset(model.classifier, [], np.zeros(0, int), np.arange(len(model.classifier.votes)))
    one = replace(model.background, values=model.background.values[:1], gaps=model.background.gaps[:1])
    exact = np.array(
        [shapley(lambda rows: parts.contributions(network, rows).sum((1, 2)), row, one.points) for row in x]
    )
    effects = replace(model, classifier=network, background=one).effects(x).effects
    assert np.abs(exact).max() > 0.01 and effects == pytest.approx(exact, abs=0.02 * np.abs(exact).max())


def test_walks_through_a_very_wide_table_take_several_columns_at_a_step():
    weights, x = np.zeros(3000), np.ones((1, 3000))
    weights[5], x[0, 1000:] = 2.0, 0
    base, effects = walks.walked(lambda rows, _: rows @ weights, x, np.zeros(1), np.zeros((4, 3000)), np.arange(3000))
    assert base == 0 and effects.sum() == pytest.approx(2) and effects.argmax() == 5 and not effects[0, 1000:].any()


def test_a_version_1_model_says_that_it_has_no_effects():
    with pytest.raises(ModelError, match="version 1 has no effects"):
        cbptool.load(ROOT / "tests/stored/v1/cbp.h5").effects(cbptool.read_data(PENGUINS))
