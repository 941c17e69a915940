"""What predict can add to a prediction: reasons, kept columns, a threshold, a distance and a status."""

import json

import numpy as np
import pytest
from support import CREDIT, IRIS, blobs, read, refused, run, table, write

import cbptool


@pytest.fixture(scope="module")
def credit_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "credit.h5"
    cbptool.train(CREDIT, label="status", init="auto").save(path)
    return path


def test_reasons_are_the_columns_that_push_most_with_their_values(credit_model):
    header, *cells = read(CREDIT)[:60]
    write("new.csv", [["ref", *header], *([f"{i:04}", *row] for i, row in enumerate(cells))])
    rows = run("predict new.csv --reasons 2 --keep ref --keep income -m", credit_model).rows
    assert list(rows[0]) == [
        "ref",
        "income",
        "prediction",
        *(f"{n}_{i}" for i in "12" for n in ("reason", "value", "effect")),
    ]
    effects = cbptool.load(credit_model).effects(cbptool.read_data("new.csv")).effects
    for number, (row, given) in enumerate(zip(rows, cells, strict=True)):
        assert (row["ref"], row["income"]) == (f"{number:04}", given[header.index("income")])
        for rank, column in enumerate(np.argsort(-effects[number])[:2], 1):
            assert (row[f"reason_{rank}"], row[f"value_{rank}"]) == (header[column], given[column])
            assert float(row[f"effect_{rank}"]) == pytest.approx(effects[number, column], abs=1e-5)
    assert "did you mean 'income'" in refused("predict new.csv --keep incom -m", credit_model, status=2)


def test_a_threshold_overrides_the_models_own(credit_model, iris_model):
    model = cbptool.calibrate(CREDIT, cbptool.load(credit_model), recall=0.9)
    own, given = (cbptool.predict(CREDIT, model, proba=True, threshold=t) for t in (None, 0.7))
    assert ((own["prediction"] == "bad") == (own["p_bad"] >= model.info()["threshold"])).all()
    assert ((given["prediction"] == "bad") == (given["p_bad"] >= 0.7)).all()
    other = cbptool.predict(CREDIT, model, threshold=0.7, positive="good")
    assert ((other["prediction"] == "good") == (own["p_good"] >= 0.7)).all()
    assert "two classes" in refused("predict", IRIS, "--threshold 0.3 -m", iris_model, status=2)
    assert "'worse'" in refused("predict", CREDIT, "--positive worse -m", credit_model, status=2)


def test_without_classes_a_far_row_is_unfamiliar_for_its_far_column():
    x = blobs(rows=300)[0]
    model = cbptool.quantize(cbptool.Dataset.from_arrays(x), k=3, scale="none")
    new = np.array([x[0], x[0] - [0, 40, 0]])
    found = cbptool.predict(cbptool.Dataset.from_arrays(new), model, reject=0, reasons=1, distance=True)
    centres = model.preprocessing.undo(model.classifier.centres)
    assert found["distance"] == pytest.approx(np.linalg.norm(new[:, None] - centres, axis=2).min(1), rel=1e-4)
    assert found["status"].tolist() == ["ok", "unfamiliar"] and (found["reason_1"][1], found["value_1"][1]) == (
        "x2",
        new[1, 1],
    )


@pytest.mark.parametrize("as_json", [False, True])
def test_a_stream_outlives_its_bad_rows(as_json, iris_model):
    lines = [",".join(row) for row in read(IRIS)[:40]]
    lines[20], lines[30] = "5.1,3.5", "5.1,wide,1.4,0.2,setosa"
    content = ("\n".join(lines) + "\n").encode()
    ran = run("predict - --reject 0 --proba -m", iris_model, "--json" * as_json, stdin=content, status=3)
    rows = [json.loads(line) for line in ran.out.splitlines()] if as_json else ran.rows
    assert len(rows) == 39 and [place for place, row in enumerate(rows, 1) if row["status"] == "invalid"] == [20, 30]
    assert [row["prediction"] or None for row in rows[18:21]] == ["setosa", None, "setosa"]
    assert "line 21" in ran.err and "'wide'" in ran.err and "2 rows" in ran.err
    assert "line 21" in run("predict - -m", iris_model, stdin=content, status=3).err
    assert "lacks the column" in refused("predict - --reject 0 -m", iris_model, stdin=b"a,b\n1,2\n", status=3)


def test_a_column_in_another_unit_is_warned_of_by_default():
    x, y = blobs(rows=300)
    cbptool.train(write("data.csv", table(x + 20, y)), init="vq").save("m.h5")
    assert run("predict data.csv -m m.h5 -q").err == ""
    assert "'c1'" in run("predict", write("new.csv", table((x + 20) * [1, 1000, 1])), "-m m.h5 -q").err
