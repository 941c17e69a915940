"""The tallies and the paired tests, against scikit-learn and plain NumPy."""

import pickle

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from cbptool.learning.target import Classes, Number
from cbptool.metrics import classes, significance, thresholds
from cbptool.metrics.tally import tally_for


def tallied(truth, probabilities, block=1000, target=None):
    tally = tally_for(target or Classes([str(name) for name in range(probabilities.shape[1])]))
    for first in range(0, len(truth), block):
        own = probabilities[first : first + block]
        tally.add(truth[first : first + block], own.argmax(1), own)
    return tally


def two_classes(rows, share=0.3, shape=special.expit, seed=0):
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < share).astype(int)
    positive = shape(rng.normal(size=rows) + 2 * truth - 1)
    return truth, np.c_[1 - positive, positive].astype(np.float32)


@pytest.fixture
def small_sketches(monkeypatch):
    """As small as those of thousands of classes, so that a few rows overflow them many times."""
    monkeypatch.setattr(classes, "_POINTS", 1)
    monkeypatch.setattr(classes, "_BATCH_CELLS", 1)


SHAPES = {
    "plain": special.expit,
    "ties": lambda z: special.expit(z).round(1),
    "tiny": lambda z: special.expit(3 * z - 70),
    "saturated": lambda z: special.expit(40 * z),
    "crowded": lambda z: np.where(np.abs(z) < 1, 0.5 + 1e-5 * z, special.expit(z)),
    "constant": lambda z: 0 * z + 0.2,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_ranking_is_exact_while_the_scores_fit(shape):
    truth, probabilities = two_classes(3000, shape=SHAPES[shape])
    result = tallied(truth, probabilities).result()
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(truth, probabilities[:, 1]), abs=1e-12)
    assert result["average_precision"] == pytest.approx(metrics.average_precision_score(truth, probabilities[:, 1]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("share", "in_order"), [(0.3, False), (0.3, True), (0.0005, False)])
def test_ranking_holds_when_they_overflow(shape, share, in_order, small_sketches):
    truth, probabilities = two_classes(50_000, share, SHAPES[shape])
    order = np.argsort(probabilities[:, 1]) if in_order else slice(None)
    result = tallied(truth[order], probabilities[order], 1000 if in_order else 2500).result()
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(truth, probabilities[:, 1]), abs=1e-3)
    expected = metrics.average_precision_score(truth, probabilities[:, 1])
    assert result["average_precision"] == pytest.approx(expected, abs=1e-3)


def test_many_classes_are_each_ranked_against_the_rest(small_sketches):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(19, size=12_000), rng.normal(size=(12_000, 20))  # The last class has no rows.
    scores[np.arange(len(truth)), truth] += 2
    probabilities = special.softmax(scores, 1)
    result, own = tallied(truth, probabilities).result(), (np.eye(19)[truth], probabilities[:, :19])
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(*own), abs=1e-3) and result["positive"] is None
    assert result["average_precision"] == pytest.approx(metrics.average_precision_score(*own), abs=1e-3)
    assert result["log_loss"] == pytest.approx(metrics.log_loss(truth, probabilities, labels=range(20)))
    order = np.argsort(probabilities.max(1))
    surplus = ((probabilities.argmax(1) == truth) - probabilities.max(1))[order]
    assert result["calibration_error"] == pytest.approx(np.abs(surplus.reshape(10, -1).mean(1)).mean())


def test_a_tally_does_not_grow_with_the_rows(small_sketches):
    two_full_sketches = 2 * 2048 * 16
    assert len(pickle.dumps(tallied(*two_classes(200_000)))) < two_full_sketches + 4000


def test_calibration_error_has_ten_bins_of_equally_many_rows():
    truth, probabilities = two_classes(2000)
    surplus = (truth - probabilities[:, 1].astype(float))[np.argsort(probabilities[:, 1])]
    expected = np.abs(surplus.reshape(10, -1).mean(1)).mean()
    assert tallied(truth, probabilities).result()["calibration_error"] == pytest.approx(expected)
    sorted_by_class = np.arange(100) // 75, np.tile([0.75, 0.25], (100, 1))
    assert tallied(*sorted_by_class).result()["calibration_error"] == pytest.approx(0)


def test_rows_of_one_class_have_no_ranking():
    tally = tallied(*two_classes(50, share=0))
    assert tally.result()["auc"] is tally.result()["average_precision"] is tally.curve() is None


def test_the_curve_counts_the_rows_at_each_threshold():
    truth, probabilities = two_classes(5000, 0.02, lambda z: special.expit(z - 5))
    curve = tallied(truth, probabilities, target=Classes(["0", "1"], threshold=0.0123)).curve()
    flagged = probabilities[:, 1] >= curve.thresholds[:, None]
    assert 150 < len(flagged) < 210 and {0, 0.0123, 1} <= set(curve.thresholds)
    assert (curve.hits == flagged[:, truth == 1].sum(1)).all()
    assert (curve.false_alarms == flagged[:, truth == 0].sum(1)).all()
    assert -np.diff(flagged.sum(1)).min() < 100


@pytest.mark.parametrize("shape", ["plain", "ties", "tiny", "saturated"])
def test_a_threshold_is_the_best_of_all_that_meet_the_goal(shape):
    truth, probabilities = two_classes(400, shape=SHAPES[shape])
    curve, scores = tallied(truth, probabilities).positive_ranking().curve(), probabilities[:, 1]

    def counts(threshold):
        return int(truth[scores >= threshold].sum()), int((1 - truth)[scores >= threshold].sum())

    every = [counts(threshold) for threshold in scores]
    assert counts(thresholds.for_recall(curve, 0.8)) == min(own for own in every if own[0] >= 0.8 * truth.sum())
    precise = (own for own in every if own[0] / sum(own) >= 0.6)
    assert counts(thresholds.for_precision(curve, 0.6)) == max(precise, key=lambda own: (own[0], -own[1]))
    hits, false_alarms = counts(thresholds.for_cost(curve, 4))
    assert false_alarms - 4 * hits == min(own[1] - 4 * own[0] for own in every)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e300, 0), (1e-300, 0), (1, 1e12)])
def test_numbers_of_any_size_are_tallied(unit, origin):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.normal(size=500) * 100).round()
    said, tally = truth + rng.integers(-50, 50, 500), tally_for(Number(origin + 7 * unit, unit))
    for rows in np.split(np.arange(500), [0, 1, 30, 400]):
        tally.add(origin + unit * truth[rows], origin + unit * said[rows])
    result = tally.result()
    assert result["rmse"] / unit == pytest.approx(metrics.mean_squared_error(truth, said) ** 0.5)
    assert result["mae"] / unit == pytest.approx(metrics.mean_absolute_error(truth, said))
    assert result["r2"] == pytest.approx(metrics.r2_score(truth, said))
    assert result["baseline"]["rmse"] / unit == pytest.approx(np.mean((truth - 7) ** 2) ** 0.5)


def test_the_paired_tests_are_delongs_and_the_usual_one():
    truth, first = two_classes(600, shape=SHAPES["ties"])
    second = special.softmax(3 * first + np.random.default_rng(1).normal(size=first.shape) / 5, 1)
    wins = [(np.sign(p[truth == 1, 1][:, None] - p[truth == 0, 1]).astype(float) + 1) / 2 for p in (first, second)]
    gaps = wins[0] - wins[1]
    variance = sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    influences = (tallied(truth, p).influences(truth, p) for p in (first, second))
    expected = 2 * stats.norm.sf(abs(gaps.mean()) / variance**0.5)
    assert significance.delong(gaps.mean(), *influences) == pytest.approx(expected) and 0.001 < expected < 0.999
    one, two = np.random.default_rng(0).exponential(size=(2, 2000))
    assert significance.paired(one, two) == pytest.approx(stats.ttest_rel(one, two).pvalue, abs=1e-3)
    assert significance.paired(one, one) == 1


@pytest.mark.parametrize(
    ("names", "shares", "positive"),
    [
        (["-1", "+1"], [0.1, 0.9], "+1"),
        (["1", "2"], [0.9, 0.1], "1"),
        (["YES", "no"], [0.9, 0.1], "YES"),
        (["False", "True"], [0.1, 0.9], "True"),
        (["bad", "good"], [0.3, 0.7], "bad"),
        (["bad", "good"], [0.7, 0.3], "good"),
        (["cat", "dog"], [0.48, 0.52], "dog"),
        (["cat", "dog"], [0.52, 0.48], "dog"),
    ],
)
def test_the_positive_class(names, shares, positive):
    assert names[Classes(names, shares=shares).positive_index] == positive
