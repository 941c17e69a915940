"""What `explain` and `info` tell people."""

import math

import numpy as np
import pytest
from support import CREDIT, HOUSES, PENGUINS, ROOT, read, run, write

import cbptool
from cbptool.cli import tables
from cbptool.cli.views.description import description
from cbptool.cli.views.explanation import explanation


def shown(view):
    return tables.render(view, None)


@pytest.mark.parametrize("init", ["auto", "vq"])
def test_effects_come_first_and_prototypes_are_possible_rows(init):
    cbptool.train(CREDIT, init=init, label="status").save("m.h5")
    result = run("explain", CREDIT, "-m m.h5 --row 3 --positive good --json").json
    odds = result["probabilities"]["good"] / result["probabilities"]["bad"]
    assert result["about"] == "good" and result["base"] + sum(result["effects"].values()) == pytest.approx(
        math.log(odds), abs=1e-3
    )
    added = sum(unit["contribution"] for unit in result["units"]) + result["other_units"] + result["bias"]
    assert added == pytest.approx(result["score"])
    header, *rows = read(CREDIT)
    columns = {name: {row[place] for row in rows} for place, name in enumerate(header)}
    for name, value in (item for unit in [*result["units"], result["rival"]] for item in unit["centre"].items()):
        if isinstance(value, str):
            assert value in columns[name]
        elif value is not None:
            known = [float(cell) for cell in columns[name] if cell]
            assert min(known) <= value <= max(known) and value == round(value)
    text = shown(explanation(result))
    assert (
        0
        < text.index("log-odds of good")
        < text.index(next(iter(result["effects"])))
        < text.index("█")
        < text.index("Similar")
    )


@pytest.mark.parametrize("init", ["auto", "vq"])
def test_a_number_is_explained_in_its_own_units(init):
    model = cbptool.train(HOUSES, init=init, label="price")
    result = cbptool.explain(HOUSES, model, row="2")
    assert result["about"] == "price" and result["prediction"] == pytest.approx(result["score"], rel=1e-4)
    assert result["base"] + sum(result["effects"].values()) == pytest.approx(result["prediction"], abs=1e-3)
    assert "the predicted price" in shown(explanation(result))
    assert "a number: price" in (text := shown(description(model.info()))) and "RMSE" in text


def test_a_row_is_in_its_segment_for_the_column_that_divides_them():
    rng = np.random.default_rng(0)
    spend = rng.normal(size=200) + 30 * (np.arange(200) % 2)
    write("data.csv", [["age", "spend"], *zip(rng.normal(size=200), spend, strict=True)])
    model = cbptool.quantize("data.csv", k=2, no_label=True, method="kmeans", scale="none")
    result, [segment, *_] = cbptool.explain("data.csv", model), cbptool.predict("data.csv", model)["prediction"]
    assert result["about"] == result["prediction"] == segment and next(iter(result["effects"])) == "spend"
    assert f"Row 1 is in segment {segment}.\n\nThat segment has 100 of these rows" in shown(explanation(result))


def test_a_version_1_model_is_explained_by_its_units():
    result = cbptool.explain(PENGUINS, cbptool.load(ROOT / "tests/stored/v1/cbp.h5"))
    text = shown(explanation(result))
    assert result["effects"] is None and "version 1 has no effects" in text and "Part of the score" in text


@pytest.mark.parametrize("length", [10, 45, 75])
def test_long_names_and_values_are_kept_whole_within_80_columns(length):
    header, *rows = read(PENGUINS)
    names, island = [name.ljust(length, "_") for name in header[:-1]], "Torgersen_Island_off_Anvers_Island"
    rows = [[cell.replace("Torgersen", island) for cell in row] for row in rows]
    write("data.csv", [[*names, header[-1]], *rows])
    model = cbptool.train("data.csv", init="vq", k=9, epochs=2)
    result = cbptool.explain("data.csv", model)
    text, info = shown(explanation(result)), shown(description(model.info())).split("\ncbptool")[0]
    assert all(text.count(name) >= 2 and name in info for name in names) and island in text
    assert all(f"unit {unit['unit']}" in text for unit in result["units"][:3])
    assert max(map(len, (text + info).splitlines())) <= 80


def test_info_names_the_threshold_and_the_parts():
    model = cbptool.calibrate(CREDIT, cbptool.train(CREDIT, init="auto", label="status"), recall=0.8)
    text = shown(description(model.info()))
    assert f"bad from a probability of {model.target.threshold:.4g}" in text
    assert "mixed network of" in text and "--recall 0.8" in text
