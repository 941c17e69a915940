"""Values stay as they are from a file to a model, and from a file to a file."""

import gzip
import json
import subprocess
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from support import blobs, read, refused, run, start, table, write

import cbptool
from cbptool.options.reading import ReadOptions
from cbptool.tables import gathering
from cbptool.tables.formats import parquet
from cbptool.tables.schema import Request

WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "xlsx": "write_excel", "jsonl": "write_ndjson"}
SIZES = np.random.default_rng(0).uniform(1, 9, 120).round(3)
KINDS = np.where(SIZES > 5, "big", "small").tolist()


def quick(data, **options):
    return cbptool.train(data, init="vq", k=6, epochs=3, **options)


def predictions(path, model, **options):
    return cbptool.predict(path, model, **options)["prediction"].tolist()


def mixed_frame(seed, rows=90):
    rng = np.random.default_rng(seed)
    x, y = blobs(rows, seed=seed)
    columns = {
        "amount": (x[:, 0] * 10.0 ** rng.integers(-3, 7)).round(6).tolist(),
        "count": (x[:, 1] * 3).astype(int).tolist(),
        "flag": (x[:, 2] > np.median(x[:, 2])).tolist(),
        "shade": rng.choice(["red", "dark, blue", "café"], rows).tolist(),
        "code": rng.choice(["007", "7a", "1.10", "x"], rows).tolist(),
        "day": [date(2024, 1, 1) + timedelta(int(days)) for days in rng.integers(700, size=rows)],
    }
    for name in rng.choice(list(columns), 3, replace=False):
        columns[name] = [None if rng.random() < 0.1 else cell for cell in columns[name]]
    return pl.DataFrame(columns | {"label": [f"k{c}" for c in y]})


@pytest.mark.parametrize("seed", range(4))
def test_one_table_by_any_route_gives_one_model_and_splits_into_its_values(seed):
    frame = mixed_frame(seed)
    columns = frame.to_dict(as_series=False)
    routes = [cbptool.Dataset.from_arrays(own) for own in (frame, columns, pd.DataFrame(columns))]
    routes.append(cbptool.Dataset.from_arrays(pd.DataFrame(columns).convert_dtypes()))
    for kind, writer in WRITERS.items():
        getattr(frame, writer)(f"data.{kind}")
        routes.append(cbptool.read_data(f"data.{kind}"))
        cbptool.split(f"data.{kind}", "a.parquet", "b.parquet", last=True)
        found = pl.read_parquet(["a.parquet", "b.parquet"]).cast({"day": pl.String})
        assert found.to_dicts() == frame.cast({"day": pl.String}).to_dicts(), kind
    model = quick(routes[0], categorical="code")
    expected = model.predict_proba(routes[0])
    for data in routes[1:]:
        assert (quick(data, categorical="code").predict_proba(data) == expected).all()
        assert (model.predict_proba(data) == expected).all()
    assert model.predict_proba(frame.row(5, named=True)) == pytest.approx(expected[5:6], abs=1e-6)


def test_booleans_have_one_meaning():
    flags = [kind == "big" for kind in KINDS]
    pl.DataFrame({"flag": [None, *flags[1:]], "label": KINDS}).write_parquet("data.parquet")
    for options in ({}, {"categorical": "flag"}):
        model = cbptool.train("data.parquet", init="vq", **options)
        for words in (("0", "1"), ("false", "true"), ("FALSE", "True")):
            assert predictions(write("new.csv", [["flag"], *([words[flag]] for flag in flags)]), model) == KINDS
        assert model.predict(pd.DataFrame({"flag": flags})).tolist() == KINDS


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl"])
def test_split_keeps_64_bit_keys(kind):
    keys = [None, *(1_800_000_000_000_000_001 + i for i in range(119))]
    frame = pl.DataFrame({"key": keys, "size": SIZES, "label": KINDS})
    getattr(frame, WRITERS[kind])(f"data.{kind}")
    cbptool.split(f"data.{kind}", "a.parquet", "b.jsonl", last=True)
    assert pl.concat([pl.read_parquet("a.parquet"), pl.read_ndjson("b.jsonl")]).equals(frame)
    assert cbptool.read_data(f"data.{kind}").table.text(0).cells() == [str(key or "") for key in keys]


@pytest.mark.parametrize("rows", [40, 30_000])
def test_split_copies_the_text_of_every_cell(rows):
    codes = ["250.10", "008.5", "1e3", "NA", " 5"]
    cells = [[f"@u{i}", "=1+1", "+1 (555) 0100", codes[i % 5], f"{i}.50", "ab"[i % 2]] for i in range(rows)]
    cbptool.split(write("data.csv", [["", "=b", " c", "d", "e", "label"], *cells]), "a.csv", "b.csv", last=True)
    assert read("a.csv") + read("b.csv")[1:] == read("data.csv")


def test_split_from_a_typed_table_guards_formulas():
    pl.DataFrame({"note": ["=1+1", "@u0", "+1 (555) 0100", "-f(1)", "x"]}).write_parquet("data.parquet")
    cbptool.split("data.parquet", "a.csv", "b.csv", last=True)
    assert read("a.csv")[1:] == [["'=1+1"], ["@u0"], ["+1 (555) 0100"], ["'-f(1)"]]


def test_split_spreads_a_number_and_keeps_copies_together():
    x, _ = blobs(200)
    write("data.csv", table(x, np.arange(200) + 0.5, ["a", "b", "c", "target"]))
    cbptool.split("data.csv", "a.csv", "b.csv", share=0.25)
    assert np.bincount([int(float(row[-1]) // 20) for row in read("b.csv")[1:]]).tolist() == [5] * 10
    cbptool.split(write("data.csv", table(np.tile(x, (3, 1)), [0, 1] * 300)), "a.csv", "b.csv", share=0.25)
    train, test = ({tuple(row) for row in read(name)[1:]} for name in ("a.csv", "b.csv"))
    assert not train & test and len(test) == 50


def test_split_writes_gzipped_arrays_and_refuses_other_formats():
    x, y = blobs()
    np.savez("data.npz", X=x, y=y)
    cbptool.split("data.npz", "a.npz.gz", "b.npz", last=True)
    with gzip.open("a.npz.gz") as stream:
        assert (np.load(stream)["X"] == x[: 120 - len(np.load("b.npz")["y"])]).all()
    for name in ("a.xlsx", "a.csv.bz2", "a.dta"):
        with pytest.raises(cbptool.UsageError, match="not written"):
            cbptool.split("data.npz", name, "c.csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_is_one_line():
    Path("full.parquet").symlink_to("/dev/full")
    assert "No space" in refused("split", write("data.csv", table(*blobs())), "full.parquet b.csv", status=1)


def test_ids_join_back_in_every_format_of_predictions():
    for ids in ([f"{i:05}" for i in range(120)], [f"@u{i}" for i in range(120)]):
        model = quick(write("data.csv", [["who", "size", "label"], *zip(ids, SIZES, KINDS, strict=True)]))
        assert cbptool.cv("data.csv", init="vq", k=4, epochs=1, folds=2)["predictions"]["who"].cells() == ids
    model.save("m.h5")
    expected = {"who": ids, "prediction": predictions("data.csv", model)}
    readers = {"p.parquet": pd.read_parquet, "p.csv.gz": pd.read_csv, "p.jsonl": lambda p: pd.read_json(p, lines=True)}
    for name, reader in readers.items():
        run("predict data.csv -m m.h5 -o", name)
        assert reader(name).to_dict("list") == expected
    assert gzip.decompress(Path("p.csv.gz").read_bytes()).startswith(b"who,prediction\n@u0,")
    assert "p.xlsx.gz" in refused("predict data.csv -m m.h5 -o p.xlsx.gz", status=2)


def test_a_workbook_is_read_as_it_shows():
    with xlsxwriter.Workbook("data.xlsx") as book:
        hidden, sheet = book.add_worksheet("old"), book.add_worksheet("new")
        hidden.write_column(0, 0, ["junk", 1, 2])
        sheet.activate()
        hidden.hide()
        rows = [["shop", "note", "size", "label"], ["", "0,5", 1.125, "1.1"], ["", "1.125", "7,5", "1.10"]]
        for line, row in enumerate([*rows, ["south", 2.125, 3, "1.1"]]):
            sheet.write_row(line, 0, row)
        sheet.merge_range(1, 0, 2, 0, "north")
    found = cbptool.read_data("data.xlsx", decimal=",").table
    assert found.text(0).cells() == ["north", "north", "south"] and found.text(3).cells() == ["1.1", "1.10", "1.1"]
    assert found.block(slice(None), np.array([1, 2])).T.tolist() == [[0.5, 1125, 2.125], [1.125, 7.5, 3]]


def test_a_model_remembers_its_decimal_mark():
    rows = [[str(size).replace(".", ","), kind] for size, kind in zip(SIZES, KINDS, strict=True)]
    quick(write("data.tsv", [["size", "label"], *rows], delimiter="\t")).save("m.h5")
    for before in (1, 400):
        write("new.tsv", [["size", "more"], *[[2, 0]] * before, ["1,250", 0]], delimiter="\t")
        assert predictions("new.tsv", cbptool.load("m.h5")) == ["small"] * (before + 1)
    assert predictions(write("new.csv", [["size", "more"], ["1.250", 0]]), cbptool.load("m.h5")) == ["small"]


def test_a_model_remembers_that_there_is_no_header(caplog):
    model = quick(write("data.csv", zip(SIZES, ["red", "blue"] * 60, KINDS, strict=True)), label="3")
    Path("new.csv").write_text("NA,green\n8.5,blue\n,\n1.5,red\n")
    assert predictions("new.csv", model)[1:] == ["big", "small"]
    assert "1 row with only empty cells, on line 3" in caplog.text
    assert predictions(write("new.csv", [["size", "colour"], [8.5, "blue"]]), model) == ["big"]


def test_the_index_of_pandas_is_no_label_and_no_feature():
    frame = pd.DataFrame({"size": SIZES, "kind": (SIZES > 5).astype(int)}, index=np.argsort(SIZES) % 7)
    for name, roles in ((None, {}), ("shop", {"shop": "id"})):
        frame.rename_axis(name).to_parquet("data.parquet")
        found = {column.name: column.role for column in quick("data.parquet").schema.columns}
        assert found == roles | {"size": "numeric", "kind": "label"}
    cbptool.split("data.parquet", "a.parquet", "b.csv", last=True, share=0.5)
    assert pd.read_parquet("a.parquet").equals(frame[:60]) and read("b.csv")[0] == ["shop", "size", "kind"]


def test_a_large_table_is_narrow_where_that_changes_no_feature(monkeypatch):
    monkeypatch.setattr(gathering, "_NARROW_FROM", 1000)
    monkeypatch.setattr(parquet, "_BLOCK_CELLS", 1000)
    x, y = blobs(3500)
    x[::20, 0], x[:, 1], x[7, 1] = -999.9, 1e6 + x[:, 1] / 100, 0
    keys = pl.Series([2**60 + i if i < 3000 else None for i in range(3500)])
    frame = pl.DataFrame({"a": x[:, 0], "far": x[:, 1], "count": y, "key": keys, "target": x[:, 2]})
    frame.write_parquet("data.parquet")
    data = cbptool.read_data("data.parquet", missing="-999.9", id="key", no_label=True, ignore="target")
    assert [data.table.column(place).itemsize for place in (0, 1, 2, 4)] == [4, 8, 1, 8]
    assert data.table.text(3).cells() == [str(key or "") for key in keys]
    model = cbptool.quantize(data, k=2)
    gapped = frame.with_columns(pl.col("a").replace(-999.9, None))
    assert model.transform(data) == pytest.approx(model.transform(gapped), abs=1e-4)


@pytest.mark.parametrize("values", [[2**64 - 1, 1], [1, 2**64 - 1], [2**24 + 1, None], [2**62 + 1, None], [True, None]])
def test_blocks_of_different_types_join_without_loss(values, monkeypatch):
    monkeypatch.setattr(gathering, "_NARROW_FROM", 1000)
    monkeypatch.setattr(parquet, "_BLOCK_CELLS", 1000)
    cells = [value for value in values for _ in range(2000)]
    pl.DataFrame({"a": cells, "b": 0}, {"a": pl.UInt64 if all(values) else None, "b": None}).write_parquet("a.parquet")
    assert cbptool.read_data("a.parquet").table.text(0).cells() == [str(cell or "") for cell in cells]


@pytest.mark.parametrize("width", [3, 120])
def test_words_that_turn_up_late_change_no_number(width, monkeypatch):
    monkeypatch.setattr("cbptool.tables.source.BLOCK", 5000)
    rows = [["0,5"] * width, *[["1,125"] * width] * 400, ["1,125", "none", *["2"] * (width - 2)]]
    found = cbptool.read_data(write("data.csv", [[f"c{i}" for i in range(width)], *rows], delimiter=";")).table
    np.testing.assert_array_equal(found.block(slice(-2, None), np.arange(3)), [[1.125] * 3, [1.125, np.nan, 2]])
    assert found.values(1)[:-1].tolist() == [0.5] + [1.125] * 400


def test_long_doubles_are_read_and_bytes_that_are_not_text_are_refused():
    x, y = blobs()
    assert (quick(cbptool.Dataset.from_arrays(x.astype(np.longdouble), y)).predict(x) == y).all()
    np.savez("data.npz", X=x, y=np.array([b"caf\xe9", b"tea", b"milk"])[y])
    with pytest.raises(cbptool.DataError, match=r"data\.npz.*not UTF-8"):
        cbptool.read_data("data.npz")


def test_json_lines_from_a_pipe_are_answered_row_by_row(iris_model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    row = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
    with start("predict - --format jsonl --json -m", iris_model, **pipes) as process:
        for asked in (dict(list(row.items())[1:]), row):
            process.stdin.write(json.dumps(asked).encode() + b"\n")
            assert json.loads(process.stdout.readline()) == {"prediction": "setosa"}
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b'a,b\n1,x\n2\n3,"y\n4,\xff\n5,"two\nlines"\n'),
        ("a.jsonl", b'{"a": 1}\n{"a": \n[3]\n{"a": "\xff"}\n{"a": 5}\n'),
    ],
)
def test_a_lenient_reader_marks_bad_lines_and_goes_on(name, content):
    Path(name).write_bytes(content)
    found = cbptool.Dataset.read(name, Request(ReadOptions(), lenient=True)).table
    np.testing.assert_array_equal(found.values(0), [1, np.nan, np.nan, np.nan, 5])
    assert list(found.invalid) == [1, 2, 3]
    assert all(f"line {found.lines[row]}" in message for row, message in found.invalid.items())
    assert list(found.take(slice(2, None)).invalid) == [0, 1]


def test_half_an_emoji_in_json_is_replaced_and_a_whole_one_kept():
    records = ({"note": "\U0001f600 \ud83d", "size": row, "class": "ab"[row % 2]} for row in range(12))
    Path("data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    cbptool.split("data.jsonl", "train.csv", "test.csv")
    assert read("train.csv")[1][0] == "\U0001f600 \ufffd"


@pytest.mark.parametrize("rows", [1, 40_000])
def test_a_json_key_does_not_hide_a_nested_one(rows):
    Path("data.jsonl").write_text('{"a": {"b": 1}, "a.b": 2, "class": 1}\n' * rows)
    with pytest.raises(cbptool.DataError, match="is both a key and"):
        cbptool.read_data("data.jsonl")
