"""A number as the target of a codebook and of a CBP network."""

import numpy as np
import pytest

import cbptool
from cbptool.errors import UsageError


def hills(rows, seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 3))
    y = scale * (100 + 10 * np.sin(2 * x[:, 0]) + 5 * x[:, 1] + rng.normal(0, 1, rows))
    return x, y, cbptool.Dataset.from_arrays(x, y)


def rmse(model, x, y):
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


def covered(model, data, y):
    x = model.transform(data)
    low, high = model.target.values(model.intervals.bounds(x, model.classifier.outputs_of(x)[:, 0], 0.9)).T
    return np.mean((low <= y) & (y <= high))


def test_the_pipe_gives_means_then_their_network_then_the_model_of_one_command():
    x, y, data = hills(800)
    codebook = cbptool.calibrate(data, cbptool.quantize(data))
    cells = codebook.classifier.decide(codebook.transform(x))
    assert codebook.report["means"][cells[0]] == pytest.approx(y[cells == cells[0]].mean())
    assert codebook.report["spreads"][cells[0]] == pytest.approx(y[cells == cells[0]].std(), rel=1e-4)
    converted = cbptool.convert(data, codebook)
    np.testing.assert_allclose(converted.predict(x), codebook.predict(x), atol=0.05)
    piped, direct = cbptool.train(data, converted), cbptool.train(data, init="vq")
    assert piped.predict(x).tobytes() == direct.predict(x).tobytes()
    assert direct.report["rmse"] == pytest.approx(rmse(direct, x, y), rel=1e-4)
    new_x, new_y, new = hills(3000, seed=1)
    assert rmse(direct, new_x, new_y) < 1.25 < rmse(codebook, new_x, new_y)
    assert 0.84 < covered(direct, new, new_y) < 0.96 and 0.86 < covered(codebook, new, new_y) < 0.94


@pytest.mark.parametrize(
    "options",
    [{"init": "rbf"}, {"init": "random"}, {"init": "vq", "optimizer": "ambp", "epochs": 200, "activation": "sigmoid"}],
)
def test_other_starts_learn_a_number(options):
    assert rmse(cbptool.train(hills(600)[2], **options), *hills(500, seed=1)[:2]) < 4


@pytest.mark.parametrize("scale", [2.0**40, 2.0**-40])
def test_other_units_give_the_same_model(scale):
    x = hills(50, seed=1)[0]
    plain, scaled = (cbptool.train(hills(200, scale=s)[2], init="vq", task="number") for s in (1, scale))
    np.testing.assert_allclose(scaled.predict(x), scale * plain.predict(x), rtol=1e-9)


def test_a_constant_target_gives_that_constant():
    x = hills(100)[0]
    model = cbptool.train(cbptool.Dataset.from_arrays(x, np.full(100, 2.5)), init="vq", task="number")
    assert (model.predict(3 * x) == 2.5).all()


@pytest.mark.parametrize(
    "options",
    [
        *({"init": start} for start in ("fsm", "empty")),
        *({"init": "vq", name: True} for name in ("per_class", "balance", "until_correct", "grow")),
        {"init": "vq", "method": "glvq"},
        {"init": "vq", "max_error": 0.1},
        {"init": "rbf", "widths": "rival"},
    ],
)
def test_what_needs_classes_says_so(options):
    with pytest.raises(UsageError, match="needs classes, and the label is a number"):
        cbptool.train(hills(100)[2], **options)
