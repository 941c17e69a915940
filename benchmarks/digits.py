"""The main job on MNIST: its error, the two theorems, the pipe, its time by stage, and Fashion-MNIST."""

import cProfile
import pstats
import tempfile

import numpy as np
from common import (
    COMMAND,
    DIGIT_FEATURES,
    FASHION,
    accuracy,
    arguments,
    codebook,
    duration,
    image_files,
    images,
    process,
    publish,
    race,
    timed,
)

import cbptool

STAGES = {
    "Reading and unzipping": ("dataset.py", "read"),
    "Stroke features and principal axes": ("preparing.py", "fitted"),
    "quantize": ("stages/quantize.py", "quantize"),
    "calibrate": ("stages/calibrate.py", "calibrate"),
    "convert": ("stages/convert.py", "convert"),
    "train": ("backprop.py", "backpropagate"),
}


def commands(folder, scratch):
    """The whole process's time, and whether the pipe gives the same probabilities."""
    pixels, names = image_files(folder, "train")
    data, first = f"{pixels} --labels {names}", "--features gradient --pca 140 -k 200"
    took = race(lambda: process(*f"{COMMAND} train {data} {first} --init vq -o {scratch}/one.h5".split()))[0]
    stages = [
        f"quantize {data} {first} --per-class",
        f"calibrate {data}",
        f"convert {data}",
        f"train {data} -o {scratch}/pipe.h5",
    ]
    process("bash", "-c", " | ".join(f"{COMMAND} {stage}" for stage in stages))
    one, pipe = (cbptool.load(f"{scratch}/{name}.h5").predict_proba(images(folder)[1]) for name in ("one", "pipe"))
    return took, bool((one == pipe).all())


def profile(folder, whole):
    pixels, names = image_files(folder, "train")
    with cProfile.Profile() as profiler:
        cbptool.train(cbptool.read_data(pixels, labels=names), init="vq", k=200, **DIGIT_FEATURES)
    totals = pstats.Stats(profiler).stats
    times = {
        stage: max(entry[3] for (path, _, name), entry in totals.items() if path.endswith(file) and name == function)
        for stage, (file, function) in STAGES.items()
    }
    times |= {"Imports, loading kernels and saving (the rest)": whole - sum(times.values()), "**Whole process**": whole}
    publish("digit-stages", ["Stage", "Time"], [(stage, duration(took)) for stage, took in times.items()])


def unfamiliar(data, model):
    return f"{np.mean(cbptool.predict(data, model, reject=0)['status'] == 'unfamiliar'):.1%}"


def main():
    given = arguments(__doc__, fashion=FASHION)
    train, test = images(given.data / "mnist")
    models = [cbptool.train(train, init="vq", k=200, seed=seed, **DIGIT_FEATURES) for seed in range(3)]
    errors = [1 - accuracy(test, model) for model in models]
    rows = [("Test error, seeds 0, 1 and 2", ", ".join(f"{error:.2%}" for error in errors))]
    labelled = codebook(train, k=200, per_class=True, **DIGIT_FEATURES)
    for activation in ("gaussian", "sigmoid"):
        report = cbptool.convert(train, labelled, activation=activation).report
        rows.append(
            (
                f"Converted to {activation} units",
                f"gain {report['gain']:.3g}; agrees on {report['agreement']:.3%} of rows;"
                f" {report['undecided']} undecided",
            )
        )
    with tempfile.TemporaryDirectory() as scratch:
        whole, same = commands(given.data / "mnist", scratch)
    rows.append(("The pipe against `train --init vq`", "the same probabilities, to the bit" if same else "DIFFERENT"))
    took, page = timed(lambda: cbptool.report(test, models[0]))
    rows += [
        ("Its report on the test digits", f"{duration(took)}, {len(page) / 1e6:.1f} MB"),
        ("Test digits marked `unfamiliar`", unfamiliar(test, models[0])),
    ]
    if given.fashion:
        clothes, new_clothes = images(given.fashion)
        runs = [timed(lambda seed=seed: cbptool.train(clothes, init="vq", pca=140, seed=seed)) for seed in range(3)]
        scores = ", ".join(f"{accuracy(new_clothes, model):.2%}" for _, model in runs)
        rows.append(("Fashion images marked `unfamiliar` by the digits' model", unfamiliar(new_clothes, models[0])))
        rows.append(
            (
                "Fashion-MNIST with `--pca 140`: test accuracy, three seeds",
                f"{scores}; {len(runs[0][1].classifier):,} units in {duration(min(took for took, _ in runs))}",
            )
        )
    publish("digits", ["", "Measured"], rows)
    profile(given.data / "mnist", whole)


if __name__ == "__main__":
    main()
