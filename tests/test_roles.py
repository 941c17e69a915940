"""Which columns are ids or clocks, and which labels are none."""

import logging
from dataclasses import replace

import numpy as np
import pandas
import pytest
from support import blobs, table, write

import cbptool
from cbptool.errors import DataError

ROWS = 300
RNG = np.random.default_rng(0)
X, Y = blobs(ROWS)
IDS, CLOCK = 1000.0 + np.arange(ROWS), 1.7e9 + np.cumsum(RNG.integers(1, 90, ROWS))
PRICES = RNG.choice(np.arange(200, 4000), ROWS, replace=False)


def role_of(name, values):
    rows = [[cell, *row] for cell, row in zip([name, *values], table(X, Y), strict=True)]
    return cbptool.read_data(write("data.csv", rows)).schema().columns[0].role


def blemished(values, blemish):
    values = list(values)
    values[40:42] = {
        "gap": ["", values[41]],
        "twice": [values[40]] * 2,
        "swap": values[41:39:-1],
        "slip": [0, values[41]],
    }[blemish]
    return values


@pytest.mark.parametrize("blemish", ["gap", "twice", "swap", "slip"])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("customer_id", RNG.choice(10**6, ROWS, replace=False)),
        ("ticket", IDS),
        ("ticket", RNG.permutation(IDS)),
        ("ticket", np.sort(PRICES)),
        ("seen", CLOCK),
        ("t", np.cumsum(RNG.random(ROWS))),
        ("code", [f"u{i:x}z" for i in range(ROWS)]),
    ],
)
def test_one_blemish_disguises_no_id_or_clock(name, values, blemish):
    assert role_of(name, blemished(values, blemish)) in ("id", "ignored")


def test_a_clock_is_known_out_of_order():
    assert role_of("seen", CLOCK + RNG.integers(60, size=ROWS)) == "ignored"
    assert role_of("created_at", RNG.permutation(CLOCK)) == "ignored"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("paid", PRICES),
        ("price", np.sort(PRICES)),
        ("time", RNG.exponential(30, ROWS)),
        ("age", np.sort(RNG.integers(18, 90, ROWS))),
        ("width", np.sort(X[:, 0])),
    ],
)
def test_a_measurement_is_kept(name, values):
    assert role_of(name, values) == "numeric"


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ([f"ORD {1000 + i}" for i in range(ROWS)], "id"),
        ([f"{1000 + i % 150}{'ABCDEFGHJK'[i % 10]}Z" for i in range(ROWS)], "categorical"),
        ([f"A/{i % 7} {i}" if i % 4 == 0 else 1000 + i // 2 for i in range(ROWS)], "hybrid"),
        ([f"A/{i % 7} {i}" if i % 4 == 0 else 1000 + i for i in range(ROWS)], "id"),
        ([["n.d.", "<LOD", "lost"][i % 3] if i % 5 == 0 else x for i, x in enumerate(X[:, 0])], "hybrid"),
        (["1st", "2nd", "3rd", "4th", "5th", "6th"] * 50, "categorical"),
        ([f"{i % 12 + 1}/{i % 11 + 1}/2024" for i in range(ROWS)], "ignored"),
        ([2**62 + i * 7919 for i in RNG.permutation(ROWS)], "id"),
    ],
)
def test_codes_that_look_like_numbers_are_not_refused(values, role):
    assert role_of("c", values) == role
    assert ("c" in cbptool.quantize("data.csv", k=2).info()["columns"]) == (role in ("categorical", "hybrid"))


def test_no_column_is_left_out_where_that_is_promised():
    days = pandas.date_range("2024-01-01", periods=ROWS, freq="min")
    frame = pandas.DataFrame({"id": IDS, "at": days, "code": [f"u{i}" for i in range(ROWS)], "label": X[:, 0]})
    model = cbptool.quantize(replace(cbptool.Dataset.from_arrays(frame, Y), keeps_columns=True), k=2)
    assert model.info()["columns"] == list(frame)


def test_keys_of_64_bits_are_an_id_in_a_frame_too():
    frame = pandas.DataFrame({"order": 2**61 + RNG.permutation(ROWS), "x": X[:, 0], "label": Y})
    assert cbptool.Dataset.from_arrays(frame).schema().name_of("id") == "order"


def test_two_spellings_of_one_number_are_two_classes():
    model = cbptool.quantize(write("data.csv", table(X, [["1.1", "1.10"][y % 2] for y in Y])), per_class=True)
    assert list(model.classes) == ["1.1", "1.10"]


def labelled(names, unknown, gap=1.5, **options):
    """The classes, where so many labels are NA and one number is written as `gap`."""
    rows = table(X.round(2), ["NA" if row < unknown else names[y] for row, y in enumerate(Y)])
    rows[50][0] = gap
    model = cbptool.quantize(cbptool.read_data(write("data.csv", rows), **options), per_class=True, k=4)
    return list(model.classes), cbptool.evaluate("data.csv", cbptool.calibrate("data.csv", model))["rows"]


def test_the_label_na_is_a_gap_where_the_file_or_the_user_says_so(caplog):
    assert labelled("abc", 100, missing=["NA"]) == (["a", "b", "c"], 200)
    assert labelled("123", 100) == (["1", "2", "3"], 200)
    assert labelled("abc", 15, gap="NA") == (["a", "b", "c"], 285) and "Skipped 15 rows" in caplog.text


def test_the_label_na_is_otherwise_a_class_or_refused(caplog):
    assert labelled("abc", 15, gap="") == (["NA", "a", "b", "c"], 300) and "--missing 'NA'" in caplog.text
    with pytest.raises(DataError, match=r"--missing 'NA'.*--classes"):
        labelled("abc", 100, gap="NA")
    assert labelled("abc", 100, gap="NA", classes=["NA,a,b,c"]) == (["NA", "a", "b", "c"], 300)


def test_a_marker_for_the_inputs_takes_no_class_of_two():
    model = cbptool.quantize(cbptool.read_data(write("data.csv", table(X, Y % 2)), missing=["0"]), per_class=True)
    assert list(model.classes) == ["0", "1"]


def test_a_class_of_one_row_is_named_with_its_line(caplog):
    cbptool.quantize(write("data.csv", table(X, [*Y[:99], "tow", *Y[100:]])), per_class=True)
    assert "'tow' has only one row, at data.csv, line 101" in caplog.text


def test_the_label_column_is_named_whether_it_is_learned_or_left_out(caplog):
    write("data.csv", table(X, Y, ["a", "b", "c", "rooms"]))
    cbptool.quantize("data.csv", k=3)
    assert "'rooms' is left out as the label" in caplog.text and "--no-label" in caplog.text
    caplog.clear()
    with caplog.at_level(logging.INFO, "cbptool"):
        cbptool.train("data.csv", init="vq", epochs=1)
    assert "Learning 'rooms' (the last column)" in caplog.text and "left out" not in caplog.text
