"""Training that checks itself on rows that it does not learn from."""

import numpy as np
import pytest
from support import IRIS, PENGUINS

import cbptool
from cbptool import Dataset
from cbptool.cbp import ensemble
from cbptool.cbp.network import Network
from cbptool.errors import UsageError
from cbptool.learning.loops import State


def noise(rows, columns, seed):
    rng = np.random.default_rng(seed)
    return Dataset.from_arrays(rng.normal(size=(rows, columns)), rng.integers(2, size=rows))


def thresholds(rows, seed):
    """Two of twelve columns decide, and a tenth of the labels are wrong."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 12))
    return Dataset.from_arrays(x, ((x[:, 0] > 0.3) & (x[:, 1] < 0.5)) ^ (rng.random(rows) < 0.1))


@pytest.mark.parametrize(
    ("rows", "columns", "options", "most"),
    [
        (1500, 20, {}, 0.705),
        (200, 5, {}, 0.715),
        (20, 3, {}, 0.8),
        (100, 210, {}, 0.72),
        (600, 10, {"init": "fsm"}, 0.71),
    ],
)
def test_labels_that_are_noise_give_a_model_that_is_unsure(rows, columns, options, most):
    models = [cbptool.train(noise(rows, columns, seed), **{"init": "vq"} | options) for seed in range(3)]
    assert np.mean([cbptool.evaluate(noise(1000, columns, 9), model)["log_loss"] for model in models]) < most


def test_a_noisy_table_stops_early_with_elliptical_units_and_beats_a_long_run():
    train, test = thresholds(2000, 0), thresholds(4000, 1)
    stopped, long = cbptool.train(train, init="vq"), cbptool.train(train, init="vq", epochs=100)
    assert stopped.classifier.scales is not None and long.classifier.scales is None
    assert 0 < stopped.report["best_epoch"] < stopped.report["epochs"] and long.report["epochs"] == 100
    assert cbptool.evaluate(test, stopped)["log_loss"] < min(0.38, cbptool.evaluate(test, long)["log_loss"])


def test_measurements_whose_nearest_row_tells_keep_their_spheres():
    assert cbptool.train(IRIS, init="vq").classifier.scales is None


def test_a_small_table_with_a_signal_is_learned_from_all_rows():
    assert "best_epoch" not in cbptool.train(thresholds(300, 0), init="vq").report
    assert "best_epoch" in cbptool.train(noise(300, 12, 0), init="vq").report


def test_the_pipe_holds_out_the_same_rows_as_one_command_on_any_threads():
    codebook = cbptool.calibrate(PENGUINS, cbptool.quantize(PENGUINS, per_class=True))
    piped = cbptool.train(PENGUINS, cbptool.convert(PENGUINS, codebook), shape="elliptical", threads=1)
    direct = cbptool.train(PENGUINS, init="vq", shape="elliptical", threads=3)
    assert direct.report["settings"]["members"] > 1
    assert piped.classifier.outputs.tobytes() == direct.classifier.outputs.tobytes()


def test_centres_stay_within_the_range_of_the_rows():
    model = cbptool.train(PENGUINS, init="vq", rate=5)
    x, centres = model.transform(cbptool.read_data(PENGUINS)), model.classifier.centres
    assert (centres >= x.min(0) - 1e-4).all() and (centres <= x.max(0) + 1e-4).all()


def test_a_class_of_one_row_is_learned_but_not_overrated():
    x = np.random.default_rng(0).normal(size=(300, 4))
    y = np.where(np.arange(300) == 7, 2, x[:, 0] > 0)
    found = cbptool.train(Dataset.from_arrays(x, y), init="vq").predict_proba(x)
    assert np.mean(found.argmax(1) == y) > 0.95 and found[:, 2].mean() < 0.02


def test_validation_data_takes_the_place_of_held_out_rows():
    train, valid = thresholds(600, 0), thresholds(600, 1)
    flipped = Dataset.from_arrays(valid.table.numbers[:, :12], ~cbptool.train(train, init="vq").predict(valid))
    agreeing, opposed = (cbptool.train(train, init="vq", valid=own) for own in (valid, flipped))
    assert cbptool.evaluate(valid, agreeing)["log_loss"] < 0.45 and cbptool.evaluate(valid, opposed)["log_loss"] > 0.55


@pytest.mark.parametrize("share", [0.3, 0.9])
def test_a_run_that_is_stopped_in_any_phase_resumes_to_the_same_bytes(share, monkeypatch, tmp_path):
    data, record, path = thresholds(700, 0), State.record, tmp_path / "run.checkpoint"
    whole = cbptool.train(data, init="vq")

    def interrupted(state, **values):
        if state.epoch >= max(4, share * whole.report["epochs"]):
            raise KeyboardInterrupt
        record(state, **values)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(State, "record", interrupted)
        cbptool.train(data, init="vq", checkpoint=path)
    assert path.exists() and cbptool.train(data, init="vq", checkpoint=path).to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("options", [{"rate": 1e4}, {"rate": 1e4, "epochs": 5}, {"width": 100, "epochs": 1}])
def test_training_that_goes_wrong_ends_no_worse_than_its_codebook(options):
    x = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    data = Dataset.from_arrays(x, x[:, 0] * x[:, 1] > 0)
    assert cbptool.evaluate(data, cbptool.train(data, init="vq", **options))["accuracy"] > 0.75


def test_the_average_of_members_is_one_network():
    rng = np.random.default_rng(0)
    x, maps = rng.normal(size=(20, 3)).astype("f4"), rng.uniform(0.5, 2, (2, 3))
    shapes = [(5, 3), 5, 5, (5, 2), 2]
    members = [Network(*map(rng.random, shapes), scales=rng.random((5, 3))) for _ in maps]
    whole, mapping = ensemble.averaged(list(zip(members, maps, strict=True)))
    expected = np.mean([member.outputs_of(x * own) for member, own in zip(members, maps, strict=True)], axis=0)
    np.testing.assert_allclose(whole.outputs_of(x * mapping), expected, rtol=1e-4)


@pytest.mark.parametrize(("rows", "rare"), [(2000, 20), (6000, 6)])
def test_fsm_learning_keeps_a_rare_class_that_lies_well_apart(rows, rare):
    x, y = np.random.default_rng(0).normal(size=(rows + 100, 4)), np.arange(rows + 100) >= rows - rare
    x[y, 0] += 8
    assert cbptool.train(Dataset.from_arrays(x[:rows], y[:rows]), init="fsm").predict(x[rows:]).mean() > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"init": "vq", "tolerance": 0.1},
        {"init": "vq", "method": "lvq1", "per_class": False},
        {"init": "random", "widths": "rival"},
        {"init": "fsm", "noise": 0.1},
        {"init": "fsm", "method": "tree", "linkage": "centroid"},
        {"init": "fsm", "method": "tree", "resolution": 4},
    ],
)
def test_an_option_without_effect_is_refused(options):
    with pytest.raises(UsageError, match=list(options)[-1].replace("_", "-")):
        cbptool.train(IRIS, **options)


def test_tuning_leaves_given_options_alone_and_serves_a_number():
    x = np.random.default_rng(0).normal(size=(60, 2))
    model = cbptool.train(Dataset.from_arrays(x, x[:, 0] + x[:, 1] ** 2), init="vq", tune=True, shape="spherical")
    trials = model.report["tuning"]["trials"]
    assert len(trials) > 3 and not any("shape" in trial["options"] for trial in trials) and trials[0]["rmse"] < 1


@pytest.mark.parametrize("seed", range(3))
def test_a_codebook_that_only_remembers_noisy_labels_does_not_replace_the_trained_network(seed, caplog):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3400, 30))
    y = (x[:, 0] + 2 * rng.normal(size=3400) > 0) * 1
    shares = cbptool.train(Dataset.from_arrays(x[:400], y[:400]), init="vq").predict_proba(x[400:])
    assert -np.log(shares[np.arange(3000), y[400:]]).mean() < np.log(2) and "start is kept" not in caplog.text


def test_a_good_codebook_replaces_a_network_that_collapsed(caplog):
    y = np.arange(300) % 6
    x = np.random.default_rng(0).normal(size=(300, 6)) + 8 * np.eye(6)[y]
    model = cbptool.train(Dataset.from_arrays(x, y), init="vq", epochs=1, width=100)
    assert "start is kept" in caplog.text and np.mean(model.predict(x) == y) > 0.99
