"""explain, export and the scikit-learn estimators."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import CREDIT, DIGITS, HOUSES, IRIS, PENGUINS, iris, read, refused, run, write

import cbptool
from cbptool import Dataset
from cbptool.sklearn import CBPClassifier, CBPRegressor, FSMClassifier, Quantizer


def codebook(data, **options):
    return cbptool.calibrate(data, cbptool.quantize(data, k=12, **options))


KINDS = {
    "codebook": codebook,
    "converted": lambda data: cbptool.convert(data, codebook(data, scale="rank", pca=4)),
    "converted sigmoid": lambda data: cbptool.convert(data, codebook(data), activation="sigmoid"),
    "gaussian": lambda data: cbptool.train(data, init="vq", activation="gaussian"),
    "sigmoid": lambda data: cbptool.train(data, init="vq", activation="sigmoid", metric="full", scale="rank"),
    "elliptical": lambda data: cbptool.train(data, init="vq", shape="elliptical"),
    "perceptron": lambda data: cbptool.train(data, init="random"),
    "fsm": lambda data: cbptool.train(data, init="fsm"),
    "biradial": lambda data: cbptool.init_fsm(data, transfer="biradial", rotation="full"),
    "rectangular": lambda data: cbptool.init_fsm(data, transfer="rectangular"),
    "bridged": lambda data: cbptool.convert(data, cbptool.init_fsm(data)),
}


@cache
def model_of(kind, data=IRIS):
    return KINDS[kind](data)


def score_of(model, x):
    features, classifier = model.transform(x), model.classifier
    scores = {
        "codebook": lambda: classifier.classify(features)[1],
        "cbp": lambda: classifier.outputs_of(features),
        "fsm": lambda: classifier.scores(features)[0],
    }
    return scores[model.kind]().max()


@pytest.mark.parametrize("kind", KINDS)
@given(row=st.lists(st.floats(0, 8), min_size=4, max_size=4))
def test_contributions_add_up_to_the_models_score(kind, row):
    model = model_of(kind)
    result = cbptool.explain(Dataset.from_arrays([row]), model)
    total = sum(unit["contribution"] for unit in result["units"]) + result["other_units"] + result["bias"]
    assert (
        total == pytest.approx(result["score"], abs=1e-9) == pytest.approx(score_of(model, [row]), rel=1e-3, abs=1e-3)
    )
    assert result["prediction"] == model.predict([row])[0] and result["probability"] == model.predict_proba([row]).max()


def test_an_explanation_speaks_in_the_datas_own_terms():
    write("data.csv", [[f"bird{i}" if i else "id", *row] for i, row in enumerate(read(PENGUINS))])
    run("train data.csv --init vq -k 9 -o m.h5")
    result = run("explain data.csv -m m.h5 --row bird200 --json").json
    centre = next(unit["centre"] for unit in result["units"] if unit["class"] == "Gentoo")
    assert (result["row"], result["prediction"], centre["island"]) == (200, "Gentoo", "Biscoe") and 4000 < centre[
        "body_mass_g"
    ] < 6500
    assert (
        result["rival"]["class"] != "Gentoo" and result["differences"][0]["share"] >= result["differences"][1]["share"]
    )
    assert "Row 200 (bird200) is Gentoo" in run("explain data.csv -m m.h5 --row 200").out
    assert "344" in refused("explain data.csv -m m.h5 --row 345", status=2)
    assert "no rows" in refused("explain", write("empty.csv", read("data.csv")[:1]), "-m m.h5", status=3)


def test_stroke_features_are_shown_by_rows_and_refused_by_export():
    cbptool.train(DIGITS, init="vq", k=20, features="gradient").save("m.h5")
    unit = run("explain", DIGITS, "-m m.h5 --json").json["units"][0]
    assert unit["centre"] is None and str(np.load(DIGITS)["y"][unit["nearest_row"] - 1]) == unit["class"]
    assert "most like row" in run("explain", DIGITS, "-m m.h5").out
    assert "--features gradient" in refused("export -m m.h5 -o m.onnx", status=3) and not Path("m.onnx").exists()


@pytest.mark.parametrize("data", [IRIS, PENGUINS], ids=["numbers", "categories"])
@pytest.mark.parametrize("kind", KINDS)
def test_onnx_gives_the_same_answers(kind, data):
    model = model_of(kind, data)
    cbptool.export(model, "m.onnx")
    frame = pd.read_csv(data).drop(columns="class")
    numeric = frame.select_dtypes("number").columns
    shaken = frame.assign(
        **{name: frame[name] + np.random.default_rng(0).normal(size=len(frame)) * frame[name].std() for name in numeric}
    )
    frame = pd.concat([frame, shaken.replace("Dream", "Atlantis")])
    columns = {
        name: frame[[name]].to_numpy(float) if name in numeric else frame[[name]].fillna("").to_numpy(object)
        for name in frame
    }
    labels, probabilities = onnxruntime.InferenceSession("m.onnx").run(
        ["label", "probabilities"], {"X": frame.to_numpy(float)} if data == IRIS else columns
    )
    assert (labels == model.predict(frame)).all() and probabilities == pytest.approx(
        model.predict_proba(frame), abs=1e-4
    )


@pytest.mark.parametrize(
    "estimator",
    [
        *(kind(init=init) for kind in (CBPClassifier, CBPRegressor) for init in ("vq", "auto")),
        FSMClassifier(),
        Quantizer(),
    ],
    ids=str,
)
def test_scikit_learns_own_checks_pass(estimator):
    assert {result["status"] for result in check_estimator(estimator, on_skip=None)} <= {"passed", "skipped"}


def test_estimators_work_in_pipelines_searches_and_pickles():
    x, y = iris()
    assert (
        CBPClassifier(k=9).fit(x, y).predict_proba(x)
        == cbptool.train(Dataset.from_arrays(x, y), init="vq", k=9).predict_proba(x)
    ).all()
    pipeline = make_pipeline(StandardScaler(), Quantizer(8), CBPClassifier())
    search = GridSearchCV(pipeline, {"cbpclassifier__k": [3, 9]}, cv=3, n_jobs=2).fit(x, y)
    assert pickle.loads(pickle.dumps(search)).score(x, y) > 0.9


@pytest.mark.parametrize("kind", [CBPClassifier, FSMClassifier])
def test_estimators_take_frames_with_text_and_gaps(kind):
    frame = pd.read_csv(PENGUINS)
    y = frame.pop("class")
    fitted = kind().fit(frame, y)
    assert fitted.score(frame, y) > 0.97 and list(fitted.feature_names_in_) == fitted.model_.info()["columns"]
    assert (fitted.model_.predict(frame) == fitted.predict(frame)).all()


def test_an_estimators_rules_name_its_classes():
    x, y = iris()
    rules = cbptool.rules(FSMClassifier(rotation="none").fit(x, y).model_)["rules"]
    assert {rule["class"] for rule in rules} == set(y)


def test_a_quantizer_takes_its_labels_as_classes():
    y = np.repeat(np.arange(25), np.arange(3, 28))  # Counts that thin out, as those of a number would.
    x = y[:, None] + np.random.default_rng(0).normal(0, 0.01, (len(y), 2))
    assert len(Quantizer(25, per_class=True).fit(x, y).model_.classes) == 25
    assert (Quantizer(4).fit(x, x[:, 0]).labels_ == Quantizer(4).fit(x).labels_).all()


@pytest.mark.parametrize("to", ["cbp", "vq"])
def test_a_mixed_network_is_not_converted(to):
    with pytest.raises(cbptool.ModelError, match="mixed network"):
        cbptool.convert(IRIS, cbptool.train(IRIS, init="auto"), to=to)


def onnx_answers(model, frame):
    cbptool.export(model, "m.onnx")
    inputs = {
        name: frame[[name]].to_numpy(float)
        if frame[name].dtype.kind in "if"
        else frame[[name]].fillna("").to_numpy(object)
        for name in model.info()["columns"]
    }
    return onnxruntime.InferenceSession("m.onnx").run(None, inputs)


@pytest.mark.parametrize("options", [{"init": "vq"}, {"init": "auto"}, {"init": "auto", "k": 8}], ids=str)
def test_onnx_gives_numbers_and_heeds_a_threshold(options):
    houses, loans = pd.read_csv(HOUSES), pd.read_csv(CREDIT)
    model = cbptool.train(HOUSES, label="price", **options)
    assert onnx_answers(model, houses)[0] == pytest.approx(model.predict(houses), rel=1e-3)
    model = cbptool.calibrate(CREDIT, cbptool.train(CREDIT, label="status", **options), recall=0.9)
    labels = onnx_answers(model, loans)[0]
    assert (labels == model.predict(loans)).mean() > 0.998 and (labels == "bad").mean() > 0.4


@pytest.mark.parametrize("init", ["vq", "auto"])
def test_one_row_as_a_dict_gets_the_answer_of_its_frame(init):
    model, frame = cbptool.train(PENGUINS, init=init), pd.read_csv(PENGUINS)[:12].replace("male", "unknown")
    rows = [model.predict_proba(row)[0] for row in frame.to_dict("records")]
    assert np.array(rows) == pytest.approx(model.predict_proba(frame), abs=1e-6)


@pytest.mark.parametrize("init", ["vq", "auto"])
def test_estimators_heed_weights_keep_every_column_and_say_which_matter(init):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=600), "id": np.arange(600)})
    fitted = CBPRegressor(init=init).fit(frame, np.arange(600) // 100)
    assert fitted.score(frame, np.arange(600) // 100) > 0.95 and fitted.feature_importances_[1] > 0.9
    y = rng.random(600) < 0.5
    weighted = CBPClassifier(init=init).fit(frame, y, sample_weight=np.where(y, 9, 1))
    assert weighted.predict_proba(frame)[:, 1].mean() == pytest.approx(0.9, abs=0.04)
