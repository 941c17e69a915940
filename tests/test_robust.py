"""Odd values, which must not spoil a model."""

import logging

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import blobs, table, write

import cbptool
from cbptool import Dataset
from cbptool.errors import DataError
from cbptool.features import geometry
from cbptool.system import limits
from cbptool.tables import copies

KINDS = {
    "vq": lambda data: cbptool.train(data, init="vq"),
    "auto": lambda data: cbptool.train(data, init="auto"),
    "fsm": lambda data: cbptool.train(data, init="fsm"),
    "rbf": lambda data: cbptool.train(data, init="rbf", epochs=20),
    "clusters": lambda data: cbptool.calibrate(data, cbptool.quantize(data, k=8)),
}
ANY_NUMBER = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([-9999.0, 1e11, -1e39, 40.0])


def two_classes(rows, columns=4, apart=3.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % 2
    return rng.normal(size=(rows, columns)) + apart * y[:, None] * (np.arange(columns) < 3), y


def accuracy(kind, x, y, rows):
    """On the rows after the first so many, which it is trained on."""
    return np.mean(KINDS[kind](Dataset.from_arrays(x[:rows], y[:rows])).predict(x[rows:]) == y[rows:])


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(seed=st.integers(0, 99), value=ANY_NUMBER, column=st.none() | st.integers(0, 3), units=st.booleans())
@example(seed=0, value=-1.7e308, column=None, units=True)
@example(seed=1, value=1e11, column=0, units=False)
def test_one_odd_cell_or_row_costs_little(kind, seed, value, column, units):
    x, y = two_classes(700, seed=seed)
    x *= [1, 300, 0.01, 5] if units else 1
    clean = accuracy(kind, x, y, 200)
    x[seed, slice(None) if column is None else column] = value
    assert accuracy(kind, x, y, 200) >= max(clean - 0.03, 0.9)


@pytest.mark.parametrize("kind", ["vq", "fsm", "clusters"])
@pytest.mark.parametrize("odd", [lambda size: -999, lambda size: 65535, lambda size: np.linspace(1e9, 1e13, size)])
def test_far_values_in_every_column_cost_little(kind, odd):
    x, y = two_classes(1200, columns=6, apart=4)
    spoiled = np.random.default_rng(1).random(x.shape) < 0.05
    x[spoiled] = odd(spoiled.sum())
    assert accuracy(kind, x, y, 700) > (0.85 if kind == "clusters" else 0.96)  # A quarter of the rows are hit.


def test_a_sentinel_is_a_gap_and_a_far_step_of_a_scale_is_not():
    x, y = two_classes(200)
    x[:, 3] = np.tile([4.99, 9.99, 12.99, 14.99, 99.99], 40)
    x[::10, 0] = -999
    model = cbptool.quantize(Dataset.from_arrays(x, y), k=2)
    assert model.preprocessing.encoding.names == ["x1", "x2", "x3", "x4", "x1="]
    assert (model.transform([[-999, 0, 0, 1]]) == model.transform([[np.nan, 0, 0, 1]])).all()


def test_an_income_does_not_drown_an_age():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(10.5, 0.8, 1000), rng.normal(40, 10, 1000)])
    assert accuracy("vq", x, x[:, 1] > 42, 500) > 0.96


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_row_of_totals_is_left_out(label, caplog):
    x, y = two_classes(60)
    rows = [[number, *row] for number, row in zip(["no", *range(60)], table((x + 20).round(2), y), strict=True)]
    plain = cbptool.train(write("plain.csv", rows), init="vq")
    with caplog.at_level(logging.INFO, "cbptool"):
        model = cbptool.train(write("totals.csv", [*rows, ["All", *(x + 20).sum(0).round(1), label]]), init="vq")
    assert "line 62: it holds the totals" in caplog.text
    assert (model.predict_proba(x + 20) == plain.predict_proba(x + 20)).all()


def test_a_large_last_row_that_is_no_sum_is_kept():
    x, y = two_classes(60)
    x[-1] = 3 * x.sum(0)
    assert cbptool.quantize(Dataset.from_arrays(x, y), k=2).stages[0]["data"]["rows"] == 60


def test_a_value_past_the_range_counts_as_at_its_edge_but_is_seen_to_be_far():
    x, y = two_classes(300, columns=2, apart=4)
    model = cbptool.train(Dataset.from_arrays(x, y), init="vq")
    far = np.array([[30.0, 50], [1e300, 4], [-40, -20], [0, -1e6]])
    np.testing.assert_allclose(model.predict_proba(far), model.predict_proba(far.clip(x.min(0), x.max(0))), atol=1e-5)
    assert model.predict(far).tolist() == [1, 1, 0, 0]
    assert np.abs(model.preprocessing.unclipped().scaled(far)).max(1).min() > 2 * np.abs(model.transform(far)).max()


def test_a_rare_class_among_the_strays_is_still_found():
    x, y = np.random.default_rng(0).normal(size=(4000, 3)), np.arange(4000) % 500 == 0
    x[y, 0] += 40
    assert accuracy("vq", x, y, 1500) == 1


def test_whitening_costs_nothing_with_few_rows_of_many_correlated_columns():
    gaps = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        y = np.arange(1140) % 2
        x = rng.normal(size=(1140, 60)) + (rng.normal(size=(1140, 5)) + 0.9 * y[:, None]) @ rng.normal(size=(5, 60))
        models = [
            cbptool.train(Dataset.from_arrays(x[:140], y[:140]), init="vq", scale=s) for s in ("auto", "standard")
        ]
        gaps.append(np.subtract(*(np.mean(model.predict(x[140:]) == y[140:]) for model in models)))
    assert np.mean(gaps) > -0.02


def test_whitening_is_chosen_where_it_helps_new_rows():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    x = rng.normal(size=(400, 6)) * 0.2 + rng.normal(size=(400, 3)) @ rng.normal(size=(3, 6)) * 3
    x[:, 0] += y
    assert cbptool.quantize(Dataset.from_arrays(x, y), per_class=True).info()["preprocessing"][-1] == "project"


def test_labels_that_are_noise_choose_no_whitening():
    for seed in range(12):
        x, y = two_classes(300, columns=8, apart=0, seed=seed)
        assert "project" not in cbptool.quantize(Dataset.from_arrays(x, y), per_class=True, k=2).info()["preprocessing"]


def test_labels_that_are_noise_give_no_emphasis():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 300)), rng.integers(2, size=200)
    features = cbptool.quantize(Dataset.from_arrays(x, y), per_class=True, k=2).transform(x)
    np.testing.assert_allclose(features.std(0), features.std(), rtol=0.25)
    assert np.ptp(geometry.emphasis(x.astype(np.float32), y)) == 0
    x[:, 0] += y
    assert geometry.emphasis(x.astype(np.float32), y)[0] > 1.3 * np.median(geometry.emphasis(x.astype(np.float32), y))


def test_a_model_holds_no_training_row():
    x, y = blobs()
    shift = cbptool.quantize(Dataset.from_arrays(np.insert(x, 1, 7.5, axis=1), y)).preprocessing.steps[0]
    assert shift.constants.tolist() == [0, 7.5, 0, 0]


def test_relevance_does_not_follow_the_order_of_the_rows():
    x, y = two_classes(3000, apart=6)
    preprocessing = cbptool.quantize(Dataset.from_arrays(x, y), k=2, pca=4).preprocessing
    x[y == 0, 3] /= 20
    mixed, ordered = (preprocessing.column_shares(preprocessing.scaled(rows)) for rows in (x, x[np.argsort(y)]))
    assert ordered == pytest.approx(mixed, abs=0.03)


def test_features_too_large_for_memory_are_refused_before_they_are_made(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10**6)
    monkeypatch.setattr("cbptool.features.preprocessing.Flow.map", None)
    data = Dataset.from_arrays(np.zeros((2000, 100), np.uint8), np.arange(2000) % 2)
    with pytest.raises(DataError, match="holding the features"):
        cbptool.quantize(data)


def groups(x):
    data = Dataset.from_arrays(x)
    return copies.groups_of(data.table, data.schema(needs_labels=False))


@pytest.mark.parametrize("make", [lambda rng: rng.normal(size=(50, 5)), lambda rng: rng.integers(255, size=(50, 5, 5))])
def test_exact_copies_form_groups_in_order_of_first_occurrence(make):
    rng = np.random.default_rng(0)
    x, picks = make(rng), np.r_[0:50, rng.integers(50, size=70)]
    x = x.astype(np.uint8) if x.ndim == 3 else np.where(x > 1.5, np.nan, x)
    assert groups(x) is None and groups(x[picks]).tolist() == picks.tolist()
    flat = x[picks].reshape(120, -1)
    assert groups(np.column_stack([np.ones(120), flat + 1000.0])).tolist() == picks.tolist()


def test_copies_by_chance_and_one_common_row_form_no_groups():
    rng = np.random.default_rng(0)
    assert groups(rng.integers(3, size=(500, 5))) is None
    assert groups(rng.normal(size=(500, 8)) * (rng.random((500, 1)) < 0.6)) is None


def faint_marks(rows=600):
    """Images whose class is in two faint pixels, beside bright ones that tell nothing."""
    rng = np.random.default_rng(0)
    y, images = np.arange(rows) % 2, rng.integers(160, 256, size=(rows, 4, 4)).astype(np.uint8)
    images[:, 0, :2] = 16 * np.column_stack([y, 1 - y])
    return images, y


def test_intensities_become_square_roots_only_where_that_helps():
    images, y = faint_marks()
    model = cbptool.train(Dataset.from_arrays(images, y), init="vq", k=4)
    model.save("m.h5")
    assert model.info()["preprocessing"] == ["root", "shift"] and (cbptool.load("m.h5").predict(images) == y).all()
    np.testing.assert_allclose(model.preprocessing.undo(model.transform(images)), images.reshape(-1, 16), atol=0.01)
    images[:, 0, :2] += 200
    images[:, 1:] -= 160
    assert cbptool.quantize(Dataset.from_arrays(images, y), per_class=True, k=4).info()["preprocessing"] == ["shift"]


def test_one_odd_pixel_costs_nothing():
    x, y = two_classes(600, columns=16, apart=4)
    x[7, 1] = 1e200
    assert accuracy("vq", x.reshape(-1, 4, 4), y, 200) > 0.98
