"""Python calls and kernels, each beside its peers. A case yields (work, our time, {peer: time}, remarks...)."""

import warnings
from functools import partial

import numpy as np
from common import codebook, digit_features, image_features, inputs_of, labels_of, pair, race
from sklearn.cluster import KMeans
from sklearn.neural_network import MLPClassifier

import cbptool
from cbptool.cbp.engine import Engine
from cbptool.cbp.network import Network
from cbptool.cbp.parameters import Rates
from cbptool.kernels.search.linkage import linkage
from cbptool.kernels.search.nearest import ROUNDED_COLUMNS, Prototypes, nearest
from cbptool.kernels.simd import rounding
from cbptool.kernels.training import backprop
from cbptool.learning.rows import Rows


def clustered(rows, columns, classes=10):
    """Overlapping clusters whose spread falls from column to column, as in real features."""
    rng = np.random.default_rng(0)
    cluster = rng.integers(max(30, classes), size=rows)
    x = rng.normal(size=(max(30, classes), columns))[cluster] + rng.standard_normal((rows, columns), np.float32)
    return (x / np.sqrt(np.arange(1, columns + 1))).astype(np.float32), cluster % classes


def shape(x, units):
    return f"{len(x):,} × {x.shape[1]:,} × {units:,}"


def precision(x, units):
    return "16-bit products against floats" if rounding.pays(x.shape[1], units, ROUNDED_COLUMNS) else ""


def kernel(given):
    x = digit_features(given.data)[0][0]
    square = np.random.default_rng(0).standard_normal((3000, 3000), np.float32)
    took, peers = race(partial(nearest, x, Prototypes.of(x[:200])), {"NumPy": lambda: square @ square})
    limit = {"NumPy's large product, at its rate": x.size * 200 / 3000**3 * peers["NumPy"]}
    yield f"Nearest-prototype kernel, {shape(x, 200)}", took, limit, precision(x, 200)


def by_faiss(x, k):
    import faiss

    search = faiss.Kmeans(x.shape[1], k, niter=25, max_points_per_centroid=10**9, min_points_per_centroid=1)
    search.train(x)
    return search.centroids


def by_superkmeans(x, k):
    from superkmeans import SuperKMeans

    whole = {"sampling_fraction": 1.0, "max_points_per_cluster": 10**7}
    return SuperKMeans(k, x.shape[1], hierarchical=False, iters=25, **whole).train(x)


def by_sklearn(x, k):
    return KMeans(k, init="random", n_init=1, max_iter=25, random_state=0).fit(x).cluster_centers_


def sampled(peer, x, k, distortion):
    """The peer on the smallest sample that brings it within 1% of this distortion, or on all rows; and its share."""
    size = 32 * k
    while True:
        work = partial(peer, x[:size], k)
        share = nearest(x, work())[1].mean(dtype=float) / distortion
        if share <= 1.01 or size >= len(x):
            return work, share
        size *= 2


def quantizing(given):
    digits = digit_features(given.data)[0][0]
    for x, k in (
        (digits, 200),
        (clustered(1_000_000, 2)[0], 50),
        (clustered(50_000, 32)[0], 5000),
        (clustered(4000, 5000)[0], 100),
        (clustered(16_000, 16)[0], 500),
        (clustered(150, 4)[0], 3),
    ):
        ours = partial(cbptool.quantize, cbptool.Dataset.from_arrays(x), k=k, scale="none", method="kmeans", epochs=25)
        distortion = ours().report["distortion"]
        peers = {"SuperKMeans": by_superkmeans, "scikit-learn": by_sklearn, "faiss": by_faiss}
        found = {name: sampled(peer, x, k, distortion) for name, peer in peers.items()}
        took, times = race(ours, {name: work for name, (work, _) in found.items()})
        share = found[min(times, key=times.get)][1]
        yield f"k-means, {shape(x, k)}", took, times, f"its distortion is {share:.3f} of ours", precision(x, k)


def epochs(given):
    import jax_epoch

    rng = np.random.default_rng(0)
    for (x, y), k in (
        (digit_features(given.data)[0], 200),
        (clustered(16_000, 16, 26), 520),
        (clustered(200_000, 2, 3), 16),
        (clustered(20_000, 784), 100),
        (clustered(4096, 5000), 300),
        (clustered(10_000, 50, 500), 5000),
    ):
        classes, order = y.max() + 1, rng.permutation(len(x))
        network = Network(
            x[:k].astype(float),
            np.full(k, 0.5 / x.var(0).sum()),
            np.zeros(k),
            rng.normal(0, 0.1, (k, classes)),
            np.zeros(classes),
        )
        engine = Engine(network, Rows(x, y, np.ones(len(x))), "none", 256, rounded=True)
        engine.set_rates(Rates(*[1e-3] * 7), Rates())
        peer = {"JAX": jax_epoch.runner(network, x, y, order, 256)}
        times = race(partial(engine.run, backprop.ADAM, order, 0), peer)
        yield f"One epoch, {shape(x, k)}", *times, f"{classes} classes", precision(x, k) * engine.shape.rounded


def predicting(given):
    import faiss

    images = image_features(given.fashion, pca=140) if given.fashion else digit_features(given.data)
    for (x, y), k in ((images[0], 200), (clustered(60_000, 10, 3), 100), (clustered(60_000, 500, 100), 1000)):
        data = cbptool.Dataset.from_arrays(x[:10_000], y[:10_000])
        labelled, network = (
            codebook(data, k=k, scale="none"),
            cbptool.train(data, init="vq", k=k, epochs=1, scale="none"),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            means, mlp = (
                KMeans(k, max_iter=1, init="random").fit(x),
                MLPClassifier(k, max_iter=1).fit(x[:10_000], y[:10_000]),
            )
        index = faiss.IndexFlatL2(x.shape[1])
        index.add(means.cluster_centers_)
        peers = {"`KMeans.predict`": partial(means.predict, x), "faiss": partial(index.search, x, 1)}
        yield f"A codebook's `predict`, {shape(x, k)}", *race(partial(labelled.predict, x), peers), precision(x, k)
        for rows in (x, x[:1]):
            times = race(partial(network.predict, rows), {"`MLPClassifier`": partial(mlp.predict, rows)})
            yield f"A network's `predict`, {shape(rows, k)}", *times


def dendrograms(given):
    import fastcluster

    satimage, forms = pair(given.data, "satimage")[0], (fastcluster.linkage, fastcluster.linkage_vector)
    x, y = inputs_of(satimage), labels_of(satimage)
    for method in ("ward", "centroid"):
        peers = {f"fastcluster's `{form.__name__}`": partial(form, x, method) for form in forms}
        times = race(partial(linkage, x, np.ones(len(x)), method == "ward"), peers)
        yield f"A dendrogram ({method}) of satimage", *times
    classes = [x[y == label] for label in np.unique(y)]
    peers = {
        f"fastcluster's `{form.__name__}`": lambda form=form: [form(own, "ward") for own in classes] for form in forms
    }
    times = race(partial(cbptool.init_fsm, satimage, rotation="none"), peers)
    yield "`init_fsm` on satimage, unrotated", *times, "the peer only links each class"
