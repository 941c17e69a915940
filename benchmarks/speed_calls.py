"""Python calls and kernels, each beside its peers. A case yields (work, our time, {peer: time}, remark)."""

import warnings
from functools import partial

import numpy as np
from common import codebook, digit_features, fastest, inputs_of, pair
from sklearn.cluster import KMeans
from sklearn.neural_network import MLPClassifier

import cbptool
from cbptool.cbp.engine import Engine
from cbptool.cbp.network import Network
from cbptool.cbp.parameters import Rates
from cbptool.kernels.search.linkage import linkage
from cbptool.kernels.search.nearest import Prototypes, nearest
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


def kernel(folder):
    x = digit_features(folder)[0][0]
    square = np.random.default_rng(0).standard_normal((3000, 3000), np.float32)
    limit = 2 * x.size * 200 / (2 * 3000**3) * fastest(lambda: square @ square, 2)[0]
    took = fastest(partial(nearest, x, Prototypes.of(x[:200])), 2)[0]
    yield (
        f"Nearest-prototype kernel, {shape(x, 200)}",
        took,
        {"NumPy's large product, at its rate": limit},
        f"{2e-9 * x.size * 200 / took:.0f} GFLOP/s",
    )


def kmeans_peers(x, k):
    import faiss
    from superkmeans import SuperKMeans

    def by_faiss():
        search = faiss.Kmeans(x.shape[1], k, niter=25, max_points_per_centroid=10**9, min_points_per_centroid=1)
        search.train(x)
        return search.centroids

    return {
        "SuperKMeans": lambda: SuperKMeans(
            k, x.shape[1], hierarchical=False, iters=25, sampling_fraction=1.0, max_points_per_cluster=10**7
        ).train(x),
        "scikit-learn": lambda: KMeans(k, init="random", n_init=1, max_iter=25, random_state=0).fit(x).cluster_centers_,
        "faiss": by_faiss,
    }


def quantizing(folder):
    digits = digit_features(folder)[0][0]
    for x, k in (
        (digits, 200),
        (clustered(1_000_000, 2)[0], 50),
        (clustered(50_000, 32)[0], 5000),
        (clustered(4000, 5000)[0], 100),
        (clustered(20_000, 16)[0], 64),
        (clustered(150, 4)[0], 3),
    ):
        run = partial(cbptool.quantize, cbptool.Dataset.from_arrays(x), k=k, scale="none")
        took, model = fastest(partial(run, method="kmeans", epochs=25))
        peers = {name: fastest(peer) for name, peer in kmeans_peers(x, k).items()}
        distortion = nearest(x, min(peers.values(), key=lambda peer: peer[0])[1])[1].mean(dtype=float)
        yield (
            f"k-means, {shape(x, k)}",
            took,
            {name: peer[0] for name, peer in peers.items()},
            f"distortion {model.report['distortion'] / distortion:.3f} of theirs",
        )
        (took, model), (theirs, fitted) = fastest(run), fastest(partial(KMeans(k, random_state=0).fit, x))
        yield (
            f"Default `quantize`, {shape(x, k)}",
            took,
            {"`KMeans`": theirs},
            f"distortion {model.report['distortion'] * len(x) / fitted.inertia_:.3f} of theirs",
        )


def epochs(folder):
    import jax_epoch

    rng = np.random.default_rng(0)
    for (x, y), k in (
        (digit_features(folder)[0], 200),
        (clustered(60_000, 8, 2), 200),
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
        took = fastest(partial(engine.run, backprop.ADAM, order, 0))[0]
        yield (
            f"One epoch, {shape(x, k)}",
            took,
            {"JAX": fastest(jax_epoch.runner(network, x, y, order, 256))[0]},
            f"{classes} classes, batch 256",
        )


def predicting(folder):
    import faiss

    for (x, y), k in (
        (digit_features(folder)[0], 200),
        (clustered(60_000, 10, 3), 100),
        (clustered(60_000, 500, 100), 1000),
    ):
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
        peers = {
            "`KMeans.predict`": fastest(partial(means.predict, x))[0],
            "faiss": fastest(partial(index.search, x, 1))[0],
        }
        yield (f"A codebook's `predict`, {shape(x, k)}", fastest(partial(labelled.predict, x))[0], peers, "")
        for rows in (x, x[:1]):
            ours, theirs = (fastest(partial(model.predict, rows), most=3000)[0] for model in (network, mlp))
            yield f"A network's `predict`, {shape(rows, k)}", ours, {"`MLPClassifier`": theirs}, ""


def dendrograms(folder):
    import fastcluster
    from scipy.cluster import hierarchy

    (x, y), _ = digit_features(folder)
    for name, rows in (
        ("satimage", inputs_of(pair(folder, "satimage")[0])),
        ("one digit", x[y == 3][:6000].astype(float)),
    ):
        for method in ("ward", "centroid"):
            peers = {
                "fastcluster": fastcluster.linkage,
                "fastcluster's vector form": fastcluster.linkage_vector,
                "SciPy": hierarchy.linkage,
            }
            times = {peer: fastest(partial(function, rows, method))[0] for peer, function in peers.items()}
            took = fastest(partial(linkage, rows, np.ones(len(rows)), method == "ward"))[0]
            yield f"Dendrogram ({method}), {name}, {len(rows):,} × {rows.shape[1]}", took, times, ""
