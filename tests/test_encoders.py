"""Columns that are more than plain numbers or a few categories."""

import calendar
from datetime import datetime, timedelta

import numpy as np
import onnxruntime
import pandas
import pytest
from support import write

import cbptool
from cbptool.errors import DataError
from cbptool.features.encoding import Encoded, Encoding
from cbptool.features.values import values_of
from cbptool.options.stages import PrepareOptions
from cbptool.stages import preparing

ROWS = 400
RNG = np.random.default_rng(0)
Y = RNG.permutation(ROWS) % 2
NOISE = RNG.normal(size=ROWS).round(3)
SIZES = (3 + 5 * Y + RNG.uniform(-2, 2, ROWS)).round(2)
MOMENTS = [datetime(2019, 1, 1) + timedelta(minutes=int(m)) for m in RNG.integers(5 * 525_600, size=ROWS)]


def data_of(cells, y=Y, name="data.csv", **options):
    rows = zip(cells, np.resize(NOISE, len(y)), y, strict=True)
    return cbptool.read_data(write(name, [["c", "other", "label"], *rows]), **options)


def held_out_accuracy(cells, y=Y, init="vq"):
    half = len(y) * 2 // 3
    model = cbptool.train(data_of(cells[:half], y[:half]), init=init)
    return cbptool.evaluate(data_of(cells[half:], y[half:], "test.csv"), model)["accuracy"]


def encoded(data, compact=False):
    encoding = Encoding.fit(data.schema(), data.table, compact, preparing.usable(data, data.schema(), True).labels)
    return encoding, Encoded(encoding, data.table).block(slice(0, len(data)))


def feature(data, name):
    encoding, x = encoded(data)
    return x[:, encoding.names.index(name)]


TELLING = {
    "flag or blank": [1 if y else "" for y in Y],
    "gap": [noise if y else "NA" for y, noise in zip(Y, NOISE[::-1], strict=True)],
    "two gaps": [["", "AS", "NA", "EU"][2 * y + i % 2] for i, y in enumerate(Y)],
    "money": [f"${1000 * size:,.2f}" for size in SIZES],
    "open-ended": ["5+" if y else 1 + i % 4 for i, y in enumerate(Y)],
    "censored": ["<2" if size < 2 else size for size in SIZES],
    "codes": [f"{'V' * (i % 3 == 0)}{400 + 2 * (i % 14) + y}" for i, y in enumerate(Y)],
    "clock": [f"{6 + 10 * y + i % 5:02}:{i % 60:02}" for i, y in enumerate(Y)],
    "weekend": [
        (m + timedelta(5 * y + i % 2 - m.weekday())).date()
        for i, (m, y) in enumerate(zip(MOMENTS, Y.tolist(), strict=True))
    ],
}


@pytest.mark.parametrize("init", ["vq", "auto"])
@pytest.mark.parametrize("kind", TELLING)
def test_the_column_is_learned_from(kind, init):
    assert held_out_accuracy(TELLING[kind], init=init) >= 0.98


@pytest.mark.parametrize(
    ("form", "factor"),
    [("{}%", 1), ("{} %", 1), ("$ {}", 1), ("-£{}", -1), ("(${})", -1), ("USD {}", 1), ("{}km/h", 1), ("{} °C", 1)],
)
def test_a_sign_or_a_unit_is_set_aside(form, factor):
    assert feature(data_of([form.format(size) for size in SIZES]), "c").tolist() == (factor * SIZES).tolist()


def test_amounts_have_their_own_decimal_mark_and_may_be_singular():
    cells = ["1.250,50 €", "3,25 €", "0", "NA"]
    assert feature(data_of(cells * 100), "c")[:3].tolist() == [1250.5, 3.25, 0]
    assert feature(data_of(["1 month", "2 months"] * 200), "c")[:2].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("cells", "odd"),
    [
        ([f"{size} kg" for size in SIZES], "3 lb"),
        ([f"${size}" for size in SIZES], "#DIV/0!"),
        (TELLING["censored"], "9a"),
        (TELLING["censored"], "1,5"),
    ],
)
def test_a_stray_word_or_unit_is_refused_with_its_line(cells, odd):
    with pytest.raises(DataError, match=f"line 302, column 'c': '{odd}'"):
        cbptool.quantize(data_of([*cells[:300], odd, *cells[301:]]))


def test_a_label_with_a_unit_is_a_number():
    data = data_of(SIZES, [f"${1000 * size:,.2f}" for size in SIZES])
    assert cbptool.evaluate(data, cbptool.train(data, init="auto"))["rmse"] < 200


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M+02:00", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %B %Y, %H:%M", None],
)
def test_a_time_gives_its_hour_weekday_and_month(form):
    frame = pandas.DataFrame({"c": MOMENTS, "other": NOISE, "label": Y})
    data = data_of([m.strftime(form) for m in MOMENTS]) if form else cbptool.Dataset.from_arrays(frame)
    encoding, x = encoded(data)
    assert encoding.names == ["other", "c.hour", "c.weekday", "c.month"]
    np.testing.assert_allclose(x[:, 1:], [(m.hour + m.minute / 60, m.isoweekday(), m.month) for m in MOMENTS])
    first = MOMENTS[0]
    assert encoding.decode(x)[0]["c"] == f"{calendar.month_abbr[first.month]} {first:%a %H:%M}"
    shown = data_of([row["c"] for row in encoding.decode(x)], name="shown.csv")
    np.testing.assert_allclose(Encoded(encoding, shown.table).block(slice(0, ROWS)), x)


@pytest.mark.parametrize(
    ("days", "parts"),
    [(1, []), (10, ["c.hour"]), (400, ["c.hour", "c.weekday"]), (-400, ["c.hour", "c.weekday", "c.days"])],
)
def test_a_cycle_counts_only_if_the_rows_span_several_and_the_date_only_if_asked(days, parts):
    cells = [datetime(2024, 1, 1) + timedelta(abs(days) * share) for share in np.random.default_rng(0).random(ROWS)]
    assert encoded(data_of(cells, numeric=["c"] * (days < 0)))[0].names == ["other", *parts]


def shops(levels, rows):
    rng = np.random.default_rng(0)
    shop = rng.integers(levels, size=rows)
    return [f"s{number}" for number in shop], rng.normal(size=levels)[shop]


def test_more_than_a_thousand_levels_are_learned_from_in_few_features():
    cells, effects = shops(1500, 12_000)
    assert held_out_accuracy(cells, (effects > 0).astype(int)) > 0.95
    assert encoded(data_of(cells, effects > 0))[0].width <= 43


@pytest.mark.parametrize("task", ["classes", "number"])
def test_a_mean_target_never_holds_the_row_s_own_label_in_any_stage(task):
    cells, noise = shops(1000, 3000)[0], np.random.default_rng(1).normal(size=3000)
    data = data_of(cells, noise if task == "number" else noise > 0)
    preprocessing, rows = preparing.fitted(data, PrepareOptions(scale="standard"), supervised=True)
    assert abs(np.corrcoef(rows.x[:, -1], rows.y)[0, 1]) < 0.08
    assert np.corrcoef(preprocessing.flow(data.table)[0].whole()[:, -1], rows.y)[0, 1] > 0.4
    assert (preparing.inherited(data, preprocessing, rows.target).x == rows.x).all()
    part = data.take(slice(500))
    assert (preparing.inherited(part, preprocessing, rows.target).x == preprocessing.flow(part.table)[0].whole()).all()


def test_a_mean_target_is_shrunk_towards_the_overall_mean():
    cells = ["a"] * 30 + [f"s{i % 37}" for i in range(370)]
    y = np.r_[np.ones(30, int), np.arange(370) < 70]
    data = data_of(cells, y)
    assert feature(data, "c.mean")[0] == pytest.approx((30 + 10 * 0.25) / 40)
    assert feature(data, "c.log_count")[0] == pytest.approx(np.log(31))


@pytest.fixture
def untidy():
    """A column for every encoder."""
    columns = {name.replace(" ", "_"): cells for name, cells in TELLING.items()} | {
        "note": [["n.d.", "<LOD", "lost"][i % 3] if i % 5 == 0 else noise for i, noise in enumerate(NOISE)],
        "count": np.where(np.arange(ROWS) % 20, np.arange(ROWS) % 17, -999),
        "shop": ["head"] * 60 + shops(100, ROWS - 60)[0],
        "sold": ["" if i % 50 == 0 else m for i, m in enumerate(MOMENTS)],
        "label": Y,
    }
    return cbptool.read_data(write("untidy.csv", [list(columns), *zip(*columns.values(), strict=True)]))


@pytest.mark.parametrize("compact", [False, True])
def test_one_row_is_encoded_as_the_table_is_and_after_storing(untidy, compact):
    encoding, x = encoded(untidy, compact)
    encoding = Encoding.restored(encoding.schema, encoding.stored())
    assert len(set(encoding.names)) == encoding.width
    frame = pandas.read_csv("untidy.csv", keep_default_na=False, na_values={"flag_or_blank": "", "gap": "NA"})
    rows = [encoding.row(record) for record in frame.to_dict("records")]
    quick = [place for place, row in enumerate(rows) if row is not None]
    assert len(quick) > 0.9 * ROWS
    np.testing.assert_array_equal(np.vstack([rows[place] for place in quick]), x[quick])
    record = frame.iloc[1].to_dict()
    for change in ({"shop": "new"}, {"count": None if compact else "9a"}, {"count": np.inf}, {"money": "3 kg"}):
        assert encoding.row(record | change) is None


def test_decoding_shows_only_possible_values(untidy):
    encoding, x = encoded(untidy)
    own = encoding.decode(x)
    assert len(encoding.levels["note"]) == 4 and len(encoding.levels["codes"]) > 28
    assert [row["censored"] for row in own] == TELLING["censored"]
    assert [row["gap"] for row in own] == [None if cell == "NA" else cell for cell in TELLING["gap"]]
    assert {row["shop"] for row in own[:60]} == {"head"} and None in {row["shop"] for row in own}
    for row in encoding.decode(x[:50] + np.random.default_rng(0).normal(size=x[:50].shape) * 3 * x.std(0)):
        assert row["count"] in (None, *range(17)) and row["shop"] in (None, *encoding.levels["shop"])
        assert 1000 * SIZES.min() - 1e-6 <= row["money"] <= 1000 * SIZES.max() + 1e-6


def test_conditions_are_in_the_data_s_own_terms(untidy):
    encoding = encoded(untidy)[0]
    said = {
        name: tuple(encoding.condition(encoding.names.index(name), True, 5.5).values())
        for name in ("gap=", "money", "open-ended=(a number)", "shop=head", "sold.weekday")
    }
    assert list(said.values()) == [
        ("gap", "==", ""),
        ("money", ">", 5.5),
        ("open-ended", "!=", "5+"),
        ("shop", "==", "head"),
        ("sold.weekday", ">", 5.5),
    ]


def test_true_values_keep_sentinels_and_lose_units(untidy):
    values = values_of(encoded(untidy)[0], untidy.table)
    numbers = dict(zip(values.numeric, values.numbers.T, strict=True))
    assert numbers["count"][0] == -999 and numbers["money"] == pytest.approx(1000 * SIZES)
    assert np.isnan(numbers["gap"]).sum() == ROWS / 2 and "sold" not in (*values.numeric, *values.categorical)


def test_onnx_gives_the_same_features_for_every_encoder(untidy):
    from cbptool.present.onnx.graph import DOUBLE, Graph

    encoding, x = encoded(untidy)
    g, frame = Graph(), pandas.read_csv("untidy.csv", dtype=str, keep_default_na=False).drop(columns="label")
    g.output("features", encoding.graph(g), DOUBLE, encoding.width)
    session = onnxruntime.InferenceSession(g.serialised(list(frame), {}))
    for name in ("flag_or_blank", "gap", "money", "count"):
        frame[name] = pandas.to_numeric(frame[name].str.replace("[$,]", "", regex=True), errors="coerce").astype(float)
    frame["clock"] = pandas.to_timedelta(frame["clock"] + ":00").dt.total_seconds()
    for name in ("weekend", "sold"):
        frame[name] = (pandas.to_datetime(frame[name]) - datetime(1970, 1, 1)).dt.total_seconds()
    np.testing.assert_allclose(session.run(None, {name: frame[[name]].to_numpy() for name in frame})[0], x)
