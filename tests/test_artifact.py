"""The model file: as documented, checked on loading, and readable for good."""

import hashlib
import json
import pickle
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PENGUINS, ROOT, read, refused

import cbptool

STORED = sorted((ROOT / "tests" / "stored").glob("*/*.h5"))


def resealed(path, change):
    """A copy that h5py has changed, with a digest that is right."""
    Path("changed.h5").write_bytes(path.read_bytes())
    with h5py.File("changed.h5", "r+") as file:
        change(file)
    body = Path("changed.h5").read_bytes()[512:]
    header = f"cbptool artifact\nversion 2\nsha256 {hashlib.sha256(body).hexdigest()}\n".encode()
    Path("changed.h5").write_bytes(header.ljust(512, b"\0") + body)
    return "changed.h5"


def replacing(name, make):
    def change(file):
        old = file.pop(name)[()]
        if (new := make(file, old)) is not None:
            file[name] = new

    return change


@pytest.mark.parametrize(
    "options", [{"init": "vq", "scale": "rank", "pca": 5}, {"init": "random"}, {"init": "vq", "shape": "elliptical"}]
)
def test_the_reader_in_the_docs_needs_only_h5py(options):
    model, reader = cbptool.train(PENGUINS, k=8, **options), {}
    model.save("m.h5")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "artifact.md").read_text(), re.S)[1], reader)
    header, *rows = read(PENGUINS)
    found = reader["probabilities"]("m.h5", [dict(zip(header, row, strict=True)) for row in rows])
    assert found == pytest.approx(model.predict_proba(cbptool.read_data(PENGUINS)), abs=1e-4)


@settings(max_examples=300)
@given(place=st.floats(0, 1), flip=st.integers(0, 255))
def test_no_altered_model_loads(place, flip, iris_model):
    content = bytearray(iris_model.read_bytes())
    at = int(place**2 * (len(content) - 1))
    content[at] ^= flip
    Path("bad.h5").write_bytes(content if flip else content[:at])
    with pytest.raises(cbptool.ModelError):
        cbptool.load("bad.h5")


def test_a_damaged_or_newer_model_is_one_line(iris_model):
    content = iris_model.read_bytes()
    assert "damaged" in refused("info", stdin=content[:-1], status=3)
    assert "upgrade" in refused("info", stdin=content.replace(b"version 2\n", b"version 3\n"), status=3)


@pytest.mark.parametrize(
    "change",
    [
        replacing("classifier.gains", lambda _, old: old[:-1]),
        replacing("classifier.centres", lambda _, old: old[:, 1:]),
        replacing("classifier.outputs", lambda _, old: old * np.nan),
        replacing("classifier.biases", lambda *_: None),
        replacing("step0.kept", lambda _, old: old + 1),
        replacing("classifier.gains", lambda *_: h5py.SoftLink("/classifier.extents")),
        replacing("classifier.gains", lambda *_: h5py.ExternalLink("other.h5", "x")),
        replacing("document", lambda *_: np.frombuffer(b"[]", "u1")),
        lambda file: file.create_dataset("classifier.radii", (9,), "f8", external=[("other.bin", 0, 72)]),
        lambda file: file.create_virtual_dataset("classifier.radii", h5py.VirtualLayout((9,), "f8")),
        lambda file: file.create_dataset("classifier.radii", (10**12,), "f8"),
    ],
)
def test_a_right_digest_does_not_excuse_wrong_content(change, iris_model):
    assert len(cbptool.load(resealed(iris_model, lambda _: None)).classifier) == 9
    with pytest.raises(cbptool.ModelError, match="not a valid model"):
        cbptool.load(resealed(iris_model, change))


def test_a_model_survives_saving_and_pickling_to_the_bit(iris_model):
    model = cbptool.load(iris_model)
    assert model.to_bytes() == pickle.loads(pickle.dumps(model)).to_bytes() == iris_model.read_bytes()


def test_there_is_a_stored_model_of_each_kind():
    assert {cbptool.load(path).kind for path in STORED} == {"codebook", "cbp", "fsm", "mixed"}


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_models_open_and_predict_as_they_did(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), cbptool.load(path)
    data = cbptool.read_data(ROOT / "sample_data" / expected["data"]).take(slice(None, None, expected["every"]))
    said = expected["predictions"]
    assert model.predict(data).tolist() == (said if model.classes else pytest.approx(said, rel=1e-4))
    if "probabilities" in expected:
        assert model.predict_proba(data) == pytest.approx(np.array(expected["probabilities"]), abs=1e-4)
    if "effects" in expected:
        effects = np.array(expected["effects"])
        assert model.effects(data.take(slice(2))).effects == pytest.approx(effects, abs=1e-3 * abs(effects).max())
    assert [stage["command"] for stage in model.info()["stages"]] == expected["stages"]
