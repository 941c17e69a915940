from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbptool.cbp.engine import Engine, Regularisation
from cbptool.cbp.network import ConvertedNetwork, Network, Perceptron
from cbptool.cbp.parameters import Rates
from cbptool.kernels.simd import pool, rounding
from cbptool.kernels.training import backprop
from cbptool.learning.losses import CrossEntropy, SquaredError
from cbptool.learning.rows import Rows

FORMS = [
    (activation, form, metric)
    for activation in ("gaussian", "sigmoid")
    for form in ("spherical", "elliptical", "perceptron", "elliptical perceptron")
    for metric in ("none", "diagonal", "full")
    if not ("elliptical" in form and metric == "full")
]

ROUNDS = rounding.pays(64, 64)  # Whether this CPU has 16-bit products.
needs_rounding = pytest.mark.skipif(not ROUNDS, reason="this CPU has no 16-bit products")


def both_gradients(network, rows, metric, batch):
    exact, rounded = (Engine(network, rows, metric, batch, flag) for flag in (False, True))
    assert rounded.shape.rounded and not exact.shape.rounded
    return exact.gradient(), rounded.gradient()


def problem(rows, columns, units, classes, activation="gaussian", form="spherical", seed=0):
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal
    network = Network(
        normal((units, columns)),
        rng.uniform(0.2, 0.6, units) / columns,
        normal(units) / 3,
        normal((units, classes)),
        normal(classes),
        activation,
        scales=np.exp(normal((units, columns)) / 3) if "elliptical" in form else None,
    )
    if "perceptron" in form:
        network = Perceptron(**vars(network), slopes=normal((units, columns)) / columns)
    return network, Rows(
        normal((rows, columns)).astype("f4"), rng.integers(classes, size=rows), rng.uniform(0.5, 2, rows)
    )


@given(st.integers(1, 120), st.integers(1, 40), st.integers(1, 70), st.integers(1, 35), st.sampled_from(FORMS))
def test_outputs_match_numpy(rows, columns, units, classes, form):
    network, data = problem(rows, columns, units, classes, *form[:2])
    np.testing.assert_allclose(network.outputs_of(data.x), naive.outputs(network, data.x), atol=1e-4, rtol=1e-4)


@given(st.integers(32, 90), st.integers(17, 70), st.integers(2, 18), st.sampled_from(FORMS), st.floats(-1, 4))
def test_quick_decisions_are_those_of_the_outputs(columns, units, classes, form, sharpness):
    network, data = problem(400, columns, units, classes, *form[:2])
    # Two classes are nearly tied, and half the rows lie near a centre at any gain.
    network.outputs[:, 1], network.biases[1] = network.outputs[:, 0] * (1 + 1e-3 * network.extents), network.biases[0]
    network, x = replace(network, gains=network.gains * 10**sharpness), data.x
    x[::2] = network.centres[np.arange(200) % units] + x[::2] / 10 ** (sharpness / 2)
    assert (network.decide(x) == network.outputs_of(x).argmax(1)).all()


@pytest.mark.parametrize("gain", [0.01, 5, 1e4, 1e9])
@pytest.mark.parametrize("form", [("gaussian", "spherical"), ("sigmoid", "spherical"), ("gaussian", "elliptical")])
def test_sharp_outputs_match_numpy_at_any_gain(gain, form):
    network, data = problem(300, 7, 37, 4, *form)
    network = ConvertedNetwork(**vars(network) | {"gains": network.gains * gain})
    np.testing.assert_allclose(network.outputs_of(data.x), naive.outputs(network, data.x), atol=1e-6)


@pytest.mark.parametrize(("activation", "form", "metric"), FORMS)
def test_loss_matches_numpy_and_gradient_matches_finite_differences(activation, form, metric):
    network, data = problem(75, 19, 21, 18, activation, form)
    engine, rng = Engine(network, data, metric, 32, False, Regularisation(smoothing=0.1)), np.random.default_rng(1)
    learned = engine.values.shared[1:, :19]
    learned += rng.normal(size=learned.shape) * 0.05

    def exact_loss():
        return naive.loss(*engine.result(), data.x, data.y, data.weights, 0.1)

    loss, _, gradient = engine.gradient()
    assert loss == pytest.approx(exact_loss(), rel=1e-5)
    start = engine.values.flat.copy()
    for kind in vars(Rates()):
        step = (engine.spread(Rates(**{kind: 2e-4}))[:, None] * rng.normal(size=start.shape)).astype("f4") * (
            np.abs(start) < 100
        )
        losses, ends = [], (start + step, start - step)
        for end in ends:
            engine.values.flat[:] = end
            losses.append(exact_loss())
        expected = (gradient * (ends[0].astype(float) - ends[1])).sum()  # The step, as float32 could take it.
        assert losses[0] - losses[1] == pytest.approx(expected, rel=0.01, abs=4e-8), kind


@pytest.mark.parametrize(("loss", "outputs"), [(CrossEntropy(), 5), (SquaredError(), 1)])
def test_each_loss_and_its_gradient_match_numpy(loss, outputs):
    network, data = problem(75, 6, 21, outputs)
    data = replace(data, y=data.x[:, 0] ** 2) if outputs == 1 else data
    engine, scores = Engine(network, data, "none", 32), naive.outputs(network, data.x)
    value, _, gradient = engine.gradient()
    assert value == pytest.approx(np.mean(data.weights * loss.values(scores, data.y)), rel=1e-5)
    engine.values.flat[:] = gradient
    found, errors = engine.result()[0], loss.gradient(scores, data.y) * data.weights[:, None] / 75
    active = naive.outputs(replace(network, outputs=np.eye(21), biases=np.zeros(21)), data.x)
    np.testing.assert_allclose(found.biases, errors.sum(0), atol=1e-5)
    np.testing.assert_allclose(found.outputs, active.T @ errors, atol=1e-5)


def test_centres_stay_within_their_bounds():
    network, data = problem(64, 6, 21, 3)
    engine = Engine(network, data, "diagonal", 32)
    engine.set_rates(Rates(centres=0.1), Rates())
    engine.confine(np.array([[-0.5] * 6, [0.25] * 6]))
    engine.run(backprop.ADAM, np.arange(64), 0)
    assert (engine.result()[0].centres.min(), engine.result()[0].centres.max()) == (-0.5, 0.25)


def test_the_gradient_holds_under_noise_and_dropout():
    network, data = problem(70, 5, 30, 3)
    engine = Engine(network, data, "diagonal", 32, False, Regularisation(0.3, 0.3))
    loss, _, gradient = engine.gradient()
    assert abs(loss - Engine(network, data, "diagonal", 32).gradient()[0]) > 0.01
    step = np.sign(gradient) * np.float32(1e-3)
    engine.values.flat[:] += step
    ahead = engine.gradient()[0]
    engine.values.flat[:] -= 2 * step
    assert (gradient * step).sum() == pytest.approx((ahead - engine.gradient()[0]) / 2, rel=0.01)


@pytest.mark.parametrize("metric", ["none", "diagonal", "full"])
@pytest.mark.parametrize(("rows", "columns", "batch"), [(75, 33, 32), (301, 48, 128), (1300, 70, 1300)])
@needs_rounding
def test_rounded_products_give_the_gradient_of_floats(rows, columns, batch, metric):
    network, data = problem(rows, columns, 53, 4)
    exact, rounded = both_gradients(network, data, metric, batch)
    assert rounded[0] == pytest.approx(exact[0], rel=1e-4)
    assert np.linalg.norm(rounded[2] - exact[2]) < 2e-3 * np.linalg.norm(exact[2])


@needs_rounding
def test_equal_rows_do_not_overflow_a_rounded_gradient():
    network, data = problem(1024, 40, 20, 2)
    data = Rows(np.eye(40, dtype="f4")[[0] * 1024] + 0.02, np.zeros(1024, int), np.ones(1024))
    for batch in (256, 1024):
        exact, rounded = (found[2] for found in both_gradients(network, data, "none", batch))
        assert np.linalg.norm(rounded - exact) < 2e-3 * np.linalg.norm(exact)


@needs_rounding
def test_the_longest_rounded_batch_does_not_overflow_and_longer_ones_are_not_rounded():
    network = problem(1, 40, 20, 2)[0]
    data = Rows(np.eye(40, dtype="f4")[[0] * 4097] + 0.02, np.zeros(4097, int), np.ones(4097))
    exact, rounded = (found[2] for found in both_gradients(network, data, "none", 4096))
    assert np.linalg.norm(rounded - exact) < 1e-2 * np.linalg.norm(exact)
    assert not Engine(network, data, "none", 120_000, True).shape.rounded


@needs_rounding
def test_tight_clusters_are_never_rounded():
    network, data = problem(100, 40, 20, 2)
    assert Engine(network, data, "none", 32, True).shape.rounded
    assert not Engine(replace(network, gains=network.gains * 1e4), data, "none", 32, True).shape.rounded


def test_a_step_is_adams():
    network, data = problem(40, 6, 16, 3)
    engine, probe = (Engine(network, data, "diagonal", 40) for _ in range(2))
    engine.set_rates(Rates(*[0.01] * 7), Rates())
    mean = square = 0
    for _ in range(3):
        probe.values.flat[:] = engine.values.flat
        gradient = probe.gradient()[2].astype(float)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        expected = engine.values.flat - 0.01 * mean / (np.sqrt(square) + 1e-9)
        engine.run(backprop.ADAM, np.arange(40), 0)
        np.testing.assert_allclose(engine.values.flat, expected, atol=1e-5)


@pytest.mark.parametrize("metric", ["diagonal", "full"])
@pytest.mark.parametrize("rounded", [False, True])
def test_any_number_of_threads_gives_the_same_bits(metric, rounded):
    network, data = problem(3000, 60, 150, 5)
    results = []
    for threads in (1, 2, 7, 16):
        engine = Engine(network, data, metric, 256, rounded, Regularisation(0.1, 0.2))
        assert engine.shape.rounded == (rounded and ROUNDS)
        engine.set_rates(Rates(*[0.01] * 7), Rates())
        with pool.budget(threads):
            results.append((engine.run(backprop.ADAM, np.arange(3000), 3), engine.values.flat.tobytes()))
    assert results[0] == results[1] == results[2] == results[3]
