"""The quantizers: distortion beside scikit-learn's KMeans, and each method as a classifier."""

import numpy as np
from common import accuracy, arguments, codebook, digit_features, duration, pair, publish, timed
from sklearn.cluster import KMeans

import cbptool
from cbptool.options.stages import QUANTIZERS


def beside_kmeans(x, k):
    """Our distortion as a share of theirs, over three seeds, and how many times as fast we are."""
    data, seeds = cbptool.Dataset.from_arrays(x), range(1 if x.size * k > 10**9 else 3)
    ours, theirs = [], []
    for seed in seeds:
        ours.append(timed(lambda s=seed: cbptool.quantize(data, k=k, scale="none", seed=s).report["distortion"]))
        theirs.append(timed(lambda s=seed: KMeans(k, random_state=s).fit(x).inertia_ / len(x)))
    our_error, their_error = (np.mean([error for _, error in runs]) for runs in (ours, theirs))
    our_time, their_time = (np.median([took for took, _ in runs]) for runs in (ours, theirs))
    return f"{our_error / their_error:.3f} ({their_time / our_time:.1f}×)"


def blobs_found(number, columns, rng):
    """Whether -k auto gives every blob a prototype, and how many prototypes a blob."""
    centres = np.empty((0, columns))
    while len(centres) < number:  # At least ten deviations apart.
        centre = rng.uniform(0, 20 * number ** (1 / columns), columns)
        centres = np.vstack([centres, centre]) if (np.linalg.norm(centres - centre, axis=1) > 10).all() else centres
    x = np.repeat(centres, rng.integers(30, 200, number), axis=0)
    model = cbptool.quantize(cbptool.Dataset.from_arrays(x + rng.normal(size=x.shape)), k="auto")
    found = model.preprocessing.undo(model.classifier.centres)
    return len(set(np.linalg.norm(found[:, None] - centres, axis=2).argmin(1))) == number, len(found) / number


def shapes_under_noise():
    """Test accuracy of 8 units on a disc in 2 columns, beside 12 columns of noise."""
    x = np.random.default_rng(0).uniform(-1, 1, (4000, 14))
    train, test = (cbptool.Dataset.from_arrays(part, np.hypot(*part.T[:2]) < 0.8) for part in np.split(x, 2))
    for shape in ("spherical", "elliptical"):
        models = [
            cbptool.train(train, init="vq", k=8, shape=shape, **o)
            for o in ({"scale": "standard", "metric": "none"}, {})
        ]
        yield shape, *(f"{accuracy(test, model):.1%}" for model in models)


def main():
    folder = arguments(__doc__).data
    digits = [cbptool.Dataset.from_arrays(*part) for part in digit_features(folder)]
    sets, sizes = {"digits": digit_features(folder)[0][0]}, (16, 64, 200, 1000)
    for name in ("satimage", "spam"):
        train = pair(folder, name)[0]
        sets |= {
            f"{name}, `--scale {scale}`": cbptool.quantize(train, k=1, scale=scale).transform(train)
            for scale in ("auto", "standard", "none")
        }
    publish(
        "distortion",
        ["Data", *(f"k = {k:,}" for k in sizes)],
        [(name, *(beside_kmeans(x, k) for k in sizes)) for name, x in sets.items()],
    )

    satimage, rows = pair(folder, "satimage"), []
    settings = [{"method": method} for method in QUANTIZERS] + [
        {"per_class": True},
        {"k": "auto"},
        {"k": "auto", "per_class": True},
    ]
    for options in settings:
        small = [accuracy(satimage[1], codebook(satimage[0], **{"k": 48, "seed": seed} | options)) for seed in range(3)]
        took, model = timed(lambda options=options: codebook(digits[0], **{"k": 200, "scale": "none"} | options))
        flags = " ".join(cbptool.options.stages.QuantizeOptions.words(options))
        rows.append(
            (
                f"`{flags}`",
                len(model.classifier),
                f"{1 - accuracy(digits[1], model):.2%}",
                duration(took),
                f"{np.mean(small):.1%}",
            )
        )
    publish("methods", ["Options", "Prototypes", "Test error on the digits", "Time", "Test accuracy on satimage"], rows)

    publish("elliptical", ["`--shape`", "`--scale standard --metric none`", "Defaults"], list(shapes_under_noise()))

    rng = np.random.default_rng(1)
    trials = np.array(
        [blobs_found(n, d, rng) for n in (3, 4, 6, 9, 13, 20, 29, 40) for d in (2, 3, 5, 10, 25, 50) for _ in range(2)]
    )
    publish(
        "blobs",
        ["Layouts", "With every blob found", "Most prototypes a blob"],
        [(len(trials), int(trials[:, 0].sum()), f"{trials[:, 1].max():.2f}")],
    )


if __name__ == "__main__":
    main()
