"""Store a model of each kind in today's format version, with its answers. Run it from the root of a clone.

A released version's files are never written again: every later release must open them as they are.
"""

import json
from pathlib import Path

import cbptool
from cbptool.model import artifact

PENGUINS, DIGITS = "sample_data/penguins.csv", "sample_data/digits.npz"
CREDIT, HOUSES = "sample_data/credit.csv", "sample_data/houses.csv"


def models():
    codebook = cbptool.calibrate(PENGUINS, cbptool.quantize(PENGUINS, k=6, method="kmer", scale="rank", pca=4))
    yield "codebook", PENGUINS, codebook
    yield "converted", PENGUINS, cbptool.convert(PENGUINS, codebook, activation="sigmoid")
    yield "cbp", PENGUINS, cbptool.train(PENGUINS, init="vq", k=6, shape="elliptical")
    yield "perceptron", PENGUINS, cbptool.train(PENGUINS, init="random", k=6)
    yield "strokes", DIGITS, cbptool.train(DIGITS, init="vq", k=10, features="gradient", pca=8, epochs=5)
    yield "fsm", PENGUINS, cbptool.train(PENGUINS, init="fsm", k=4, rotation="full")
    yield "biradial", PENGUINS, cbptool.init_fsm(PENGUINS, k=4, rotation="axis", transfer="biradial")
    yield "rules", PENGUINS, cbptool.init_fsm(PENGUINS, k=4, transfer="rectangular")
    yield "mixed", PENGUINS, cbptool.train(PENGUINS, init="auto")
    yield "page", CREDIT, cbptool.calibrate(CREDIT, cbptool.train(CREDIT, init="auto", k=8, label="status"), recall=0.8)
    yield "page-number", HOUSES, cbptool.train(HOUSES, init="auto", k=8, label="price")
    yield "cbp-number", HOUSES, cbptool.train(HOUSES, init="vq", k=6, label="price")
    yield "segments", PENGUINS, cbptool.quantize(PENGUINS, k="2-4")


def main():
    folder = Path(__file__).parent / f"v{artifact.VERSION}"
    folder.mkdir()
    for name, path, model in models():
        data = cbptool.read_data(path)
        every = len(data) // 25
        rows = data.take(slice(None, None, every))
        model.save(folder / f"{name}.h5")
        answers = {"predictions": model.predict(rows).tolist()}
        if model.calibrated and model.classes:
            answers["probabilities"] = model.predict_proba(rows).round(6).tolist()
        if model.calibrated:
            answers["effects"] = model.effects(rows.take(slice(2))).effects.round(6).tolist()
        about = {"data": Path(path).name, "every": every, "stages": [stage["command"] for stage in model.stages]}
        (folder / f"{name}.json").write_text(json.dumps(about | answers) + "\n")


if __name__ == "__main__":
    main()
