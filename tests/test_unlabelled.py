"""Without labels: segments, outliers, and the drift check."""

import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score
from support import PENGUINS, ROOT, read, refused, run, write

import cbptool
from cbptool import Dataset
from cbptool.drift.sample import Sample

SPENDS, VISITS = np.array([20, 200, 2000, 200]), np.array([3, 3, 12, 50])


def customers(rows=1200, seed=0):
    """Four segments of 40%, 30%, 20% and 10%. The lumpy columns at the end are noise."""
    rng = np.random.default_rng(seed)
    planted = rng.permutation(np.repeat(np.arange(4), np.array([4, 3, 2, 1]) * rows // 10))
    columns = {
        "spend": (SPENDS[planted] * rng.lognormal(0, 0.3, rows)).round(2),
        "visits": (VISITS[planted] * rng.lognormal(0, 0.2, rows)).round(1),
        "channel": np.where(rng.uniform(size=rows) < np.where(planted == 2, 0.95, 0.1), "web", "shop"),
        "age": rng.normal(45, 10, rows).round(),
        "bonus": rng.lognormal(3, 1, rows).round(2) * rng.integers(2, size=rows),
        "colour": rng.choice(["red", "green", "blue"], rows),
    }
    return pd.DataFrame(columns), planted


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    amount, age = (1000 * rng.lognormal(0, 0.5, rows)).round(3), rng.integers(20, 70, rows)
    table = pd.DataFrame({"amount": amount, "age": age, "home": rng.choice(["own", "rent"], rows, p=[0.7, 0.3])})
    return table.assign(
        score=rng.normal(size=rows), target=np.where(amount * rng.lognormal(0, 0.2, rows) > 1300, "bad", "ok")
    )


def data(table, **options):
    return Dataset.from_arrays(table, **options)


@pytest.fixture(scope="module")
def segmented():
    return cbptool.quantize(data(customers()[0]), k="2-8")


MAKERS = {
    "auto": lambda table: cbptool.train(data(table), init="auto"),
    "vq": lambda table: cbptool.train(data(table), init="vq", k=12, epochs=3),
    "fsm": lambda table: cbptool.init_fsm(data(table), k=6),
    "number": lambda table: cbptool.train(data(table.assign(target=table["amount"] / 3 + table["age"])), init="auto"),
    "bare": lambda table: cbptool.quantize(data(table.drop(columns="target"), no_label=True), k=12),
}


@pytest.fixture(scope="module", params=MAKERS)
def any_model(request, tmp_path_factory):
    MAKERS[request.param](loans(1500, 0)).save(path := tmp_path_factory.mktemp("model") / "model.h5")
    return cbptool.load(path)


@pytest.fixture(scope="module")
def model():
    return MAKERS["vq"](loans(1500, 0))


def test_a_range_finds_the_planted_segments_largest_first(segmented):
    table, planted = customers(seed=1)
    assert adjusted_rand_score(planted, segmented.predict(table)) > 0.98
    assert np.mean(segmented.predict(table) == planted) > 0.99
    assert [column.name for column in segmented.schema.inputs] == list(table.columns)
    sizes = segmented.report["sizes"]
    assert [size["k"] for size in sizes] == list(range(2, 9)) and max(sizes, key=lambda s: s["clarity"])["k"] == 4


def test_a_wild_cell_and_gaps_make_no_segment():
    table, planted = customers()
    table.loc[7, "spend"], table.loc[::25, "age"] = 1e11, np.nan
    assert adjusted_rand_score(planted, cbptool.quantize(data(table), k="2-8").predict(table)) > 0.98


def test_rows_without_segments_get_a_warning(caplog):
    noise = np.random.default_rng(0).normal(size=(500, 3))
    assert len(cbptool.quantize(data(noise), k="2-5").classifier) == 2 and "no clear segments" in caplog.text
    assert len(cbptool.quantize(data(noise), k="1-5").classifier) == 1
    assert len(cbptool.quantize(data(np.tile(noise[:2], (9, 1))), k="3-5").classifier) == 2


@pytest.mark.parametrize("options", [{"k": "9-3"}, {"k": "0-3"}, {"k": "2-999"}, {"k": "2-4", "per_class": True}])
def test_a_wrong_range_is_refused(options):
    with pytest.raises(cbptool.UsageError, match=f"-k {options['k']}"):
        cbptool.quantize(PENGUINS, **options)


def test_eval_describes_each_segment(segmented):
    table = customers(seed=1)[0]
    result, own = cbptool.evaluate(data(table), segmented), segmented.predict(table)
    assert result["silhouette"] == pytest.approx(silhouette_score(segmented.transform(table), own), abs=1e-4)
    for segment in result["segments"]:
        rows = table[own == segment["segment"]]
        assert segment["rows"] == len(rows)
        assert segment["profile"] == pytest.approx(
            {name: column.median() if column.dtype.kind == "f" else column.mode()[0] for name, column in rows.items()}
        )
        assert {mark.split()[0] for mark in segment["marks"]} <= {"spend", "visits", "channel"}
    rich = table[own == 2]
    assert (
        f"spend {rich['spend'].median() / table['spend'].median():.0f} times the median"
        in result["segments"][2]["marks"]
    )
    assert f"channel {np.mean(rich['channel'] == 'web'):.0%} web" in result["segments"][2]["marks"]


def test_segments_on_the_command_line():
    made = run("quantize", PENGUINS, "-k 2-4")
    assert made.err.count("clearest") == 1
    shown = run("eval", PENGUINS, stdin=made.bytes).out
    assert "Silhouette" in shown and "island 100% Biscoe" in " ".join(shown.split())


def test_a_named_label_stays_out_of_segments_and_can_calibrate_them():
    model = cbptool.quantize(PENGUINS, k="3-6")
    assert len(model.schema.inputs) == 7 and set(cbptool.predict(PENGUINS, model)["prediction"]) == set("012345")
    assert cbptool.evaluate(PENGUINS, cbptool.calibrate(PENGUINS, model))["accuracy"] > 0.95


def test_exported_segments_are_read_back(segmented):
    table = customers()[0]
    cbptool.export(segmented, "units.csv")
    units = pd.read_csv("units.csv")
    assert list(units.columns) == [*table.columns, "segment", "rows"]
    assert units["rows"].tolist() == np.bincount(segmented.predict(table)).tolist()
    assert units["spend"].tolist() == pytest.approx(SPENDS, rel=0.1) and units["channel"][2] == "web"
    again = cbptool.quantize(data(table, no_label=True), from_="units.csv")
    assert again.classifier.centres == pytest.approx(again.transform(units), abs=1e-5)


def test_centres_with_a_share_for_each_category_are_still_read():
    write("data.csv", [["x", "c"], *([row if row % 4 else "", "ab"[row % 2]] for row in [5, 3, 8, 1, 9, 2, 4, 6] * 5)])
    write("units.csv", [["x", "c=a", "c=b", "class"], [2, 0.25, 0.75, "u"], [7, 1, 0, "v"]])
    model = cbptool.quantize("data.csv", from_="units.csv", no_label=True, scale="none")
    centres = dict(
        zip(model.preprocessing.encoding.names, model.preprocessing.undo(model.classifier.centres).T, strict=True)
    )
    assert np.array([centres[name] for name in ("x", "c=a", "c=b")]) == pytest.approx(
        np.array([[2, 7], [0.25, 1], [0.75, 0]]), abs=1e-5
    )


def test_exported_numbers_come_back_exactly():
    rows = data(loans(300, 0).drop(columns=["home", "target"]), no_label=True)
    cbptool.export(first := cbptool.quantize(rows, k=5), "units.csv")
    assert cbptool.quantize(rows, from_="units.csv").classifier.centres == pytest.approx(
        first.classifier.centres, abs=1e-5
    )


def test_export_has_the_commonest_of_many_levels():
    rng = np.random.default_rng(0)
    side = np.arange(3000) % 2
    shops = np.where(rng.uniform(size=3000) < 0.1, 500 + side, rng.integers(300, size=3000))
    table = pd.DataFrame({"x": 10.0 * side + rng.normal(size=3000), "shop": [f"s{shop}" for shop in shops]})
    cbptool.export(
        cbptool.quantize(data(table, no_label=True), from_=pd.DataFrame({"x": [0, 10], "shop": "s1"})), "u.csv"
    )
    assert [row[1] for row in read("u.csv")] == ["shop", "s500", "s501"]


def test_export_gives_each_units_answer(any_model):
    if not len(centres := any_model.classifier.describe().centres):
        with pytest.raises(cbptool.ModelError, match="has none"):
            cbptool.export(any_model, "units.csv")
        return
    cbptool.export(any_model, "units.csv")
    units = pd.read_csv("units.csv")
    assert len(units) == len(centres) and list(units.columns[:4]) == ["amount", "age", "home", "score"]
    if any_model.target and not any_model.classes:
        assert units["target"].tolist() == pytest.approx(any_model.predict(units), rel=1e-3)


@pytest.mark.parametrize(("column", "value"), [("amount", 1), ("amount", 1e5), ("age", -90), ("home", "boat")])
def test_a_far_value_is_unfamiliar_on_either_side(any_model, column, value):
    table = loans(300, 1)
    assert np.mean(cbptool.predict(data(table), any_model, reject=0)["status"] == "unfamiliar") < 0.04
    answers = cbptool.predict(data(table.assign(**{column: value})), any_model, reject=0, reasons=1)
    assert set(answers["status"]) == {"unfamiliar"}
    assert any_model.calibrated or set(answers["reason_1"]) == {column}


def test_the_distance_sees_the_true_value(model):
    rows = pd.concat([loans(1, 1).assign(amount=amount) for amount in (1e3, 1e5, 1e7)])
    near, far, farther = cbptool.predict(data(rows), model, distance=True)["distance"]
    assert near < far < farther / 10
    plain = cbptool.quantize(data(np.array([[0.0, 0], [10, 0], [0, 10]])), k=3, scale="none")
    assert cbptool.predict(data(np.array([[13.0, 4]])), plain, distance=True)["distance"] == pytest.approx([5])


def test_familiarity_does_not_depend_on_the_order_of_rows():
    rng = np.random.default_rng(0)
    y = np.arange(6000) // 3000
    x = rng.normal(size=(6000, 4)) * np.where(y[:, None], [1, 1, 0.05, 0.05], [0.05, 0.05, 1, 1]) + 6 * y[:, None]
    scales = [
        cbptool.calibrate(
            rows, cbptool.quantize(rows, from_=np.array([[0.0] * 4, [6] * 4]), scale="none")
        ).familiarity.scale
        for rows in (data(x[order], y=y[order]) for order in (np.arange(6000), rng.permutation(6000)))
    ]
    assert scales[0] == pytest.approx(scales[1], rel=0.1)


def test_unchanged_rows_have_not_drifted(any_model):
    for seed, rows in enumerate((30, 300, 5000), 1):
        result = cbptool.check(data(loans(rows, seed)), any_model)
        assert result["rows"] == rows and not result["drifted"] and result["unfamiliar"] < 0.1
    assert not cbptool.check(data(pd.concat([loans(300, 9)] * 50)), any_model)["drifted"]


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("amount", lambda own: own / own.median(), ["median", " then, 1 now"]),
        ("amount", lambda own: np.nan, ["empty in 0% of rows then, 100% now"]),
        ("age", lambda own: 44, ["always 44 now"]),
        ("score", lambda own: own + 0.5, ["median"]),
        ("score", lambda own: own * 3, ["of rows then"]),
        ("home", lambda own: "rent", ["of rows then", "0% now"]),
        ("home", lambda own: own.mask(own.index % 20 == 0, "boat"), ["new in 5% of rows: 'boat'"]),
    ],
)
def test_check_names_the_column_that_changed(model, column, change, words):
    table = loans(500, 1)
    first, *others = cbptool.check(data(table.assign(**{column: change(table[column])})), model)["columns"]
    assert first["name"] == column and first["drifted"] and all(word in first["note"] for word in words)
    assert 0 < first["drift"] <= 1 and len(others) == 3 and not any(other["drifted"] for other in others)


def test_check_sees_a_rare_category_take_over():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=3000), "shop": [f"s{shop}" for shop in rng.integers(400, size=3000)]})
    model, rarest = cbptool.quantize(data(table, no_label=True), k=4), table["shop"].value_counts().index[-1]
    first = cbptool.check(data(table[:200].assign(shop=rarest)), model)["columns"][0]
    assert first["drifted"] and first["note"].startswith(f"'{rarest}' in at most 0.") and "100% now" in first["note"]


def test_check_sees_the_predictions_move(any_model):
    table = loans(1000, 1)
    result = cbptool.check(data(table.assign(amount=table["amount"] * 3)), any_model)
    assert result["predictions"]["drifted"] and " then, " in result["predictions"]["note"]


def test_check_sees_columns_that_no_longer_go_together():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 1)) + 0.05 * rng.normal(size=(2000, 3))
    result = cbptool.check(data(rng.permuted(x, axis=0)), cbptool.quantize(data(x), k=20))
    assert result["drifted"] and result["unfamiliar"] > 0.8 and not any(own["drifted"] for own in result["columns"])


def test_dates_are_not_compared():
    def dated(seed, start):
        minutes = np.random.default_rng(seed).integers(200 * 1440, size=800)
        return loans(800, seed).assign(at=(np.datetime64(start) + minutes.astype("m8[m]")).astype(str))

    result = cbptool.check(data(dated(1, "2026-08-01T00:00")), MAKERS["auto"](dated(0, "2024-01-01T00:00")))
    assert not result["drifted"] and len(result["columns"]) == 4


def test_check_on_the_command_line(model):
    model.save("model.h5")
    table = loans(500, 1).drop(columns="target")
    for name, rows in {"same": table, "other": table.assign(age=table["age"] * 12), "empty": table[:0]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    assert run("check same.csv -m model.h5 --json").json["rows"] == 500
    ran = run("check other.csv -m model.h5", status=4)
    assert "1 of 4 columns" in ran.out and "drift in 1 column: 'age'" in ran.err
    assert "no rows" in refused("check empty.csv -m model.h5", status=3)
    with pytest.raises(cbptool.DataError, match="lacks the column 'age'"):
        cbptool.check(data(table.drop(columns="age")), model)
    with pytest.raises(cbptool.ModelError, match="retrain"):
        cbptool.check("same.csv", cbptool.load(ROOT / "tests/stored/v1/cbp.h5"))


def test_the_profile_holds_no_training_value(model):
    table = loans(1500, 0)
    stored = np.concatenate([array.ravel() for array in model.stored().arrays_of("profile").values()])
    assert len(stored) < 300 and not np.isin(table[["amount", "score"]], stored).any()


@pytest.mark.parametrize("use", [cbptool.predict, cbptool.evaluate])
def test_a_plainly_broken_column_gets_a_warning(model, caplog, use):
    def warnings(rows, **changes):
        caplog.clear()
        use(data(loans(rows, 1).assign(**changes)), model)
        return "".join(record.message for record in caplog.records if record.levelno >= logging.WARNING)

    assert "'amount' seems to have another unit" in warnings(30, amount=lambda table: table["amount"] / 1000)
    assert "'age' is empty in 100%" in warnings(30, age=np.nan)
    assert not warnings(29, amount=1.0) + warnings(500) + warnings(500, amount=lambda table: table["amount"] * 2)


def test_a_sample_is_the_same_in_any_blocks():
    def sampled(size):
        rows, sample = data(np.arange(20_000.0)[:, None]), Sample(100, lambda block: [block.table.values(0)])
        for first in range(0, 20_000, size):
            sample.add(rows.take(slice(first, first + size)))
        return sample.arrays()[0].tolist()

    assert sampled(77) == sampled(20_000) and 95 <= len(sampled(77)) <= 105
    assert np.diff(sampled(77)).max() < 500
