"""The two theorems, the quantizers, AMBP, weight reversal and elliptical units."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from support import DIGITS, IRIS, PENGUINS, XOR, blobs, iris, refused, run, table, write

import cbptool
from cbptool import Dataset
from cbptool.cbp import embedding
from cbptool.cbp.network import Perceptron
from cbptool.options.stages import QUANTIZERS
from cbptool.vq.codebook import Codebook
from cbptool.vq.methods import METHODS


def calibrated(data, **options):
    return cbptool.calibrate(data, cbptool.quantize(data, **options))


@pytest.mark.parametrize("activation", ["gaussian", "sigmoid"])
@given(
    rows=st.integers(2, 200),
    columns=st.integers(1, 12),
    units=st.integers(1, 40),
    whole=st.booleans(),
    seed=st.integers(0, 999),
)
def test_a_converted_network_decides_as_its_codebook(activation, rows, columns, units, whole, seed):
    rng = np.random.default_rng(seed)
    x, centres = (np.round(rng.normal(size=(size, columns)), 0 if whole else 6).astype("f4") for size in (rows, units))
    codebook = Codebook(centres, np.zeros(units)).calibrate(x, rng.integers(4, size=rows), np.ones(rows), 4)[0]
    gains = embedding.row_gains(codebook, x, activation)[0]
    network = embedding.embed(codebook, embedding.common_gain(gains, 0), activation)
    decided, squares = np.isfinite(gains), np.sort(naive.squared_distances(x, centres), axis=1)
    assert np.isfinite(network.gains).all()
    assert units == 1 or (decided == (squares[:, 1] > squares[:, 0] * (1 + 1e-5))).mean() > 0.98
    assert (network.decide(x) == codebook.decide(x))[decided].all()
    assert (naive.outputs(network, x).argmax(1) == codebook.decide(x))[decided].all()


def test_the_gain_and_the_weights_by_hand():
    codebook = Codebook(np.array([[0.0], [3.0]]), np.ones(2), np.array([0, 1]), np.array([[0.75, 0.25], [0.0, 1.0]]))
    x = np.array([[1.0], [1.5], [3.0]], "f4")
    assert embedding.row_gains(codebook, x, "gaussian")[0] == pytest.approx(
        [np.log(2 / 0.75) / 3, np.inf, np.log(2) / 9]
    )
    assert embedding.row_gains(codebook, x, "sigmoid")[0][0] == pytest.approx(np.log(4 / 0.75) / 3)
    assert embedding.embed(codebook, 1, "gaussian").outputs.tolist() == [[0.75, -0.25], [0.0, 1.0]]


def test_a_neutral_stripe_trades_undecided_rows_for_a_lower_gain():
    codebook = calibrated(DIGITS, k=40)
    strict, loose = (cbptool.convert(DIGITS, codebook, tolerance=t) for t in (0, 0.05))
    assert strict.report["agreement"] == 1 and strict.report["undecided"] == 0
    assert loose.report["gain"] < strict.report["gain"] / 2 and 80 <= loose.report["undecided"] <= 90
    assert cbptool.evaluate(DIGITS, strict)["log_loss"] < 0.5


def test_the_table_of_methods_is_what_the_option_offers():
    assert tuple(METHODS) == QUANTIZERS


@pytest.mark.parametrize("method", QUANTIZERS)
def test_every_method_makes_a_codebook_that_trains(method):
    assert cbptool.evaluate(IRIS, calibrated(IRIS, k=9, method=method))["accuracy"] > 0.85
    assert cbptool.train(IRIS, init="vq", k=9, method=method).report["error"] < 0.06


@pytest.mark.parametrize("k", [16, 100])
def test_the_default_has_no_higher_distortion_than_kmeans(k):
    x = np.load(DIGITS)["X"].reshape(-1, 64).astype(float)
    ours = cbptool.quantize(Dataset.from_arrays(x), k=k, scale="none").report["distortion"]
    assert ours <= np.mean([KMeans(k, random_state=seed).fit(x).inertia_ / len(x) for seed in range(3)])


@pytest.mark.parametrize("method", ["lvq1", "lvq3", "glvq"])
def test_supervised_methods_beat_their_start(method):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    data = Dataset.from_arrays(rng.normal(size=(4000, 4)) * (1 + 1.5 * y[:, None]) + y[:, None], y)
    assert (
        calibrated(data, k=12, method=method).report["error"]
        < calibrated(data, k=12, per_class=True).report["error"] - 0.01
    )


@pytest.mark.parametrize(("number", "columns"), [(3, 2), (3, 50), (8, 5), (17, 2), (40, 2), (40, 50)])
def test_the_plastic_gas_finds_every_blob_and_few_more(number, columns):
    rng = np.random.default_rng(number)
    grid = np.stack(np.divmod(rng.permutation(49)[:number], 7), axis=1) * 14.0
    centres = grid if columns == 2 else rng.uniform(-20, 20, (number, columns))
    x = np.repeat(centres, 60, axis=0) + rng.normal(size=(60 * number, columns))
    model = cbptool.quantize(Dataset.from_arrays(x), k="auto")
    found = model.preprocessing.undo(model.classifier.centres)
    assert number <= len(found) <= 2 * number
    assert len(set(naive.squared_distances(found, centres).argmin(1))) == number


def test_with_labels_the_plastic_gas_sizes_the_hidden_layer():
    run("train", XOR, "--init vq -k auto -o m.h5")
    model = cbptool.load("m.h5")
    assert 4 <= len(model.classifier) <= 16 and model.report["error"] < 0.05


def test_kmer_spheres_are_active_equally_often_and_become_extents():
    rng = np.random.default_rng(0)
    x, fresh = (rng.normal(size=(6000, 2)) * rng.choice([0.3, 2], (6000, 1)) for _ in range(2))
    data = Dataset.from_arrays(x, x[:, 0] > 0)
    model = calibrated(data, k=20, method="kmer")
    centres, radii = model.classifier.centres, model.classifier.radii
    shares = (naive.squared_distances(model.transform(fresh), centres) < radii**2).mean(0)
    assert radii.max() > 5 * radii.min() and shares.max() < 1.4 * shares.min()
    started = cbptool.train(data, cbptool.convert(data, model), epochs=1, rate=1e-6).classifier
    assert started.extents == pytest.approx(np.minimum(started.gains * radii**2, 4), abs=1e-3)


def test_centres_from_elsewhere_are_taken_in_the_datas_own_units():
    x, _ = iris()
    write(
        "centres.csv",
        [["petal_width", "sepal_length", "sepal_width", "petal_length"], *np.roll(x[[0, 60, 120]], 1, axis=1)],
    )
    run("quantize", IRIS, "--from centres.csv -o m.h5")
    model = cbptool.load("m.h5")
    assert model.preprocessing.undo(model.classifier.centres) == pytest.approx(x[[0, 60, 120]], abs=1e-5)
    assert (
        cbptool.quantize(IRIS, from_="centres.csv", method="kmeans").report["distortion"] < model.report["distortion"]
    )
    assert calibrated(IRIS, from_=x[[0, 60, 120]], method="glvq").report["error"] < 0.1


def test_what_a_method_cannot_do_is_refused_in_one_line():
    write("bare.csv", table(blobs()[0]))
    write("narrow.csv", [[1.5, 2.5], [3.5, 1.5]])
    assert "--label" in refused("quantize bare.csv --method glvq", status=3)
    assert "2 columns" in refused("quantize", IRIS, "--from narrow.csv", status=3)
    assert "-k" in refused("quantize", IRIS, "-k 0", status=2)


@pytest.mark.parametrize(("optimizer", "init"), [("ambp", "vq"), ("ambp", "random"), ("adam", "vq")])
def test_until_correct_stops_at_the_first_epoch_without_a_mistake(optimizer, init):
    x = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    data = Dataset.from_arrays(x, x.prod(1) > 0)
    model = cbptool.train(data, init=init, k=12, optimizer=optimizer, until_correct=True, epochs=5000)
    errors = model.report["curve"]["error"]
    assert model.report["converged"] and cbptool.evaluate(data, model)["errors"] == 0
    assert len(errors) == model.report["epochs"] and errors[-1] == 0 and min(errors[:-1]) > 0


def test_until_correct_never_ends_worse_than_its_codebook():
    codebook = calibrated(DIGITS, k=100, per_class=True)
    trained = cbptool.train(DIGITS, codebook, optimizer="ambp", until_correct=True, epochs=1)
    assert trained.report["error"] <= codebook.report["error"]
    assert cbptool.train(Dataset.from_arrays(*blobs()), init="vq", until_correct=True).report["epochs"] == 0


def test_ambp_undoes_a_step_that_raises_the_loss_by_over_five_percent():
    losses = np.array(
        cbptool.train(IRIS, init="random", k=8, optimizer="ambp", rate=1000, epochs=200).report["curve"]["loss"]
    )
    assert (losses[1:] <= 1.05 * losses[:-1]).all() and losses[-1] < losses[0] / 4


def test_converting_there_and_back_gives_the_original_codebook():
    codebook = calibrated(PENGUINS, k=15)
    network = cbptool.convert(PENGUINS, codebook)
    run("convert", PENGUINS, "--to vq -o back.h5", stdin=network.to_bytes())
    back = cbptool.load("back.h5")
    assert (back.classifier.centres == codebook.classifier.centres).all()
    assert (back.classifier.owners == codebook.classifier.owners).all() and back.report["agreement"] == 1


def test_weight_reversal_by_hand():
    slopes, gains = np.array([[4.0, 0.0], [1.0, 1.0], [2.0, 0.0]]), np.array([2.0, 0.0, -1.0])
    network = Perceptron(
        0 * slopes, gains, np.array([6.0, 0.0, -3.0]), np.eye(3), np.zeros(3), "sigmoid", slopes=slopes
    )
    codebook, forms = embedding.reverse(network)
    assert forms.tolist() == ["sphere", "hyperplane", "inverted"]
    assert codebook.centres.tolist() == [[1, 0], [-1, 0]] and codebook.radii.tolist() == [2, 2]


def test_a_network_from_random_weights_can_be_read_as_a_codebook():
    model = cbptool.convert(XOR, cbptool.train(XOR, init="random", k=20), to="vq")
    assert len(model.classifier) + len(model.report["hyperplanes"]) == 20
    assert model.report["inverted"] and model.report["agreement"] > 0.6


def test_elliptical_units_start_with_the_same_decisions_and_ignore_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (4000, 14))
    y = np.hypot(x[:, 0], x[:, 1]) < 0.8
    train, test = Dataset.from_arrays(x[:2000], y[:2000]), Dataset.from_arrays(x[2000:], y[2000:])
    round_ = cbptool.train(train, init="vq", k=8, metric="none", scale="standard", shape="spherical")
    started = cbptool.train(train, round_, shape="elliptical", epochs=0)
    assert started.classifier.scales is not None and (started.predict(test) == round_.predict(test)).all()
    oval = cbptool.train(train, init="vq", k=8, metric="none", scale="standard", shape="elliptical")
    assert cbptool.evaluate(test, oval)["accuracy"] > cbptool.evaluate(test, round_)["accuracy"] + 0.05
