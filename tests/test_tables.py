"""Tables as people have them, through the installed command."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from support import IRIS, PENGUINS, blobs, on_terminal, read, refused, run, table, write

import cbptool

X, Y = blobs()
X = X.round(3)


def trained(rows, options=""):
    """The model of these rows, and what training warned of."""
    write("data.csv", rows)
    warnings = run("train data.csv --init vq -q -o m.h5", options).err
    return cbptool.load("m.h5"), warnings


def with_column(name, values, place=0):
    return [[*row[:place], cell, *row[place:]] for row, cell in zip(table(X, Y), [name, *values], strict=True)]


def test_the_penguins_need_no_option():
    run("train", PENGUINS, "--init vq -o m.h5")
    assert run("eval", PENGUINS, "-m m.h5 --json").json["accuracy"] > 0.98
    assert cbptool.load("m.h5").info()["columns"] == read(PENGUINS)[0][:-1]


@pytest.mark.parametrize(
    "names",
    [
        ["1", "2", "3"],
        ["+1", "-1", "+"],
        ["007", "7", "07"],
        ["NA", "None", "?"],
        ["1.10", "1.1", "1e3"],
        ["hid", "hId", "hod"],
    ],
)
def test_labels_are_printed_as_given(names):
    labels = [names[c] for c in Y]
    _, warnings = trained(table(X, labels))
    assert run("predict data.csv -m m.h5").predictions == labels
    assert ("only in case" in warnings) == ("hId" in names)


def test_spellings_of_one_label_are_one_class():
    trained(table(X, [["1", "café", "x y"][c] for c in Y]))
    write("test.csv", table(X, [["1.0", unicodedata.normalize("NFD", "café"), "  x y "][c] for c in Y]))
    result = run("eval test.csv -m m.h5 --json").json
    assert result["accuracy"] == 1 and len(result["classes"]) == 3
    assert list(trained(table(X, [f"{c}{'.0' * (i % 2)}" for i, c in enumerate(Y)]))[0].classes) == ["0", "1", "2"]


def test_an_unseen_label_is_an_error_and_is_named(iris_model):
    write("test.csv", [*read(IRIS)[:11], [5, 3, 1, 0.2, "rose"]])
    ran = run("eval test.csv --json -m", iris_model)
    assert (ran.json["rows"], ran.json["errors"], ran.json["confusion"][3][0]) == (11, 1, 1) and "'rose'" in ran.err


def test_columns_are_matched_by_name(iris_model):
    rows = read(IRIS)
    write("moved.csv", [[row[3], "extra", *row[:3]] for row in [[name.upper() for name in rows[0]], *rows[1:]]])
    assert run("predict moved.csv -m", iris_model).out == run("predict", IRIS, "-m", iris_model).out
    write("short.csv", [row[1:] for row in rows])
    assert "'sepal_length'" in refused("predict short.csv -m", iris_model, status=3)


@pytest.mark.parametrize("rows", [6000, 80_000])
@pytest.mark.parametrize("cell", ["9a", "#DIV/0!", "inf"])
def test_a_bad_cell_is_refused_with_its_place(cell, rows):
    cells = table(*blobs(rows))
    cells[rows - 1000][1] = cell
    line = refused("train", write("data.csv", cells), "--init vq", status=3)
    assert f"line {rows - 999}, column 'c1'" in line and cell in line


def test_numbers_beside_a_recurring_word_stay_numbers():
    cells = ["null" if i % 3 else v for i, v in enumerate(X[:, 0])]
    model, _ = trained(with_column("amount", cells))
    assert model.preprocessing.encoding.names[3:] == ["amount.number", "amount=(a number)", "amount=null"]


def test_a_fraction_after_many_integers_is_a_number():
    x = np.random.default_rng(0).integers(5, size=(10_001, 2))
    rows = table(x, x[:, 0] > 2)
    rows[-1][1] = "0.5"
    model, _ = trained(rows, "--epochs 1")
    assert [column.role for column in model.schema.inputs] == ["numeric", "numeric"]


@pytest.mark.parametrize(
    ("name", "values", "keeps"),
    [
        ("n", range(120), "--numeric"),
        ("ticket", np.random.default_rng(0).permutation(160)[:120] + 1000, "--numeric"),
        ("ID", np.random.default_rng(0).integers(50, size=120), "--numeric"),
        ("", range(120), "--numeric"),
        ("code", [f"u{i * 7919 % 1000:x}z" for i in range(120)], "--categorical"),
        ("day", [f"2024-03-{i % 14 + 1:02}" for i in range(120)], "--numeric"),
        ("when", [f"{i % 14 + 1}/3/2024 10:15" for i in range(120)], "--numeric"),
        ("stamp", 1.7e9 + np.cumsum(np.random.default_rng(0).random(120) * 50), "--numeric"),
        ("note", [f"the customer called {i % 90} times today" for i in range(120)], "--categorical"),
    ],
)
def test_ids_times_and_notes_are_left_out_aloud(name, values, keeps):
    model, warnings = trained(with_column(name, values))
    name = name or "Unnamed: 0"
    assert model.info()["columns"] == ["c0", "c1", "c2"] and f"{keeps} '{name}'" in warnings
    assert (
        name in cbptool.train(cbptool.read_data("data.csv", **{keeps[2:]: name}), init="vq", epochs=1).info()["columns"]
    )


def test_a_table_sorted_by_a_measurement_keeps_it():
    order = X[:, 0].argsort()
    assert cbptool.quantize(write("data.csv", table(X[order], Y[order]))).info()["columns"] == ["c0", "c1", "c2"]


def test_roles_are_stored_and_the_id_is_printed():
    rows = with_column("key", [f"{i:05}" for i in range(120)], place=2)
    model, _ = trained(rows, "--id key --ignore c0 --classes 0,2")
    assert model.info()["columns"] == ["c1", "c2"] and list(model.classes) == ["0", "2"]
    assert run("predict data.csv -m m.h5").out.splitlines()[:2] == [
        "key,prediction",
        f"00000,{model.predict(X[:1, 1:])[0]}",
    ]


def test_a_continuous_last_column_is_no_label():
    write("data.csv", table(X))
    assert "--label" in refused("train data.csv --init vq", status=3)
    assert "'c2'" in run("quantize data.csv -o m.h5").err
    assert cbptool.load("m.h5").info()["columns"] == ["c0", "c1", "c2"]


def test_two_text_columns_leave_the_class_open():
    rows = [[row[-1], *row[:-2]] for row in read(PENGUINS)]
    rows[0][0] = "species"
    line = refused("train", write("data.csv", rows), "--init vq", status=3)
    assert "--label" in line and "'species'" in line and "'sex'" in line


def test_rows_with_an_empty_label_are_skipped_and_counted():
    model, warnings = trained(table(X, ["" if i < 7 else c for i, c in enumerate(Y)]))
    assert "7 rows" in warnings and len(model.classes) == 3
    ran = run("eval data.csv -m m.h5 --json")
    assert ran.json["rows"] == 113 and "7 rows" in ran.err and len(run("predict data.csv -m m.h5").rows) == 120


@pytest.mark.parametrize("last", ["1.5,2", "1.5,2.5,3.5,fau", "1.5,2.5,3.5,", '1.5,2.5,3.5,"fau', "1,2,3,4,fault\n"])
def test_a_file_still_being_written_is_refused(last):
    whole = write("data.csv", table(X, [["ok", "fault", "idle"][c] for c in Y])).read_text()
    Path("data.csv").write_text(whole + last)
    assert "line 122" in refused("train data.csv --init vq", status=3)
    Path("data.csv").write_text(whole.rstrip())
    assert len(cbptool.read_data("data.csv")) == 120


def test_new_gaps_and_categories_work_and_are_counted():
    header, *rows = read(PENGUINS)
    complete = [row for row in rows if "NA" not in row]
    trained([header, *complete])
    changed = [
        complete[0],
        ["Atlantis", *complete[0][1:]],
        *([*complete[0][:2], gap, *complete[0][3:]] for gap in ("", "N/A", "?")),
    ]
    ran = run("predict", write("new.csv", [header, *changed]), "-m m.h5 --reject 0 -q")
    assert [row["status"] for row in ran.rows] == ["ok", "unfamiliar", "incomplete", "incomplete", "incomplete"]
    assert "'bill_depth_mm' (3)" in ran.err and "'island' (1)" in ran.err and ran.predictions[2:] == ["Adelie"] * 3


def test_a_marker_for_gaps_is_stored():
    rows = table(X, Y)
    rows[5][0] = "-999"
    model, _ = trained(rows, "--missing -999")
    assert (model.transform([[-999, 1, 2]]) == model.transform([[np.nan, 1, 2]])).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", ", "),
        lambda text: "".join(
            "  ".join(cell.rjust(13) for cell in line.split(",")) + "\n" for line in text.splitlines()
        ),
        lambda text: text.partition("\n")[2],
        lambda text: "Flowers, as measured\n\n" + text,
    ],
    ids=["semicolons", "spaces", "aligned", "no header", "title"],
)
def test_dialects_need_no_option(change, iris_model):
    Path("data.txt").write_text(change(IRIS.read_text()))
    run("train data.txt --init vq -k 9 -o m.h5")
    assert run("predict data.txt -m m.h5 --proba").out == run("predict data.txt --proba -m", iris_model).out


@pytest.mark.parametrize(
    ("content", "option"),
    [
        (b"a;b;class\n1,234;5;x\n2,500;6;y\n3,100;7;x\n", "--decimal"),
        (b"Title\n1.5,2.5,x\n2.5,1.5,y\n3.5,1.5,x\n", "--skip-rows"),
        (b"0,1,2\n5,3,1\n7,2,0\n4,9,1\n", "--header"),
        ("größe,class\n1,x\n2,y\n".encode("cp1252"), "--encoding"),
        ("a,class\n1,x\n2,y\n".encode("utf-16"), "--encoding"),
        (b"a,a,class\n1,2,x\n2,1,y\n", "'a'"),
        (b"", "empty"),
        (b"a,b,class\n", "no rows"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(content, option):
    assert option in refused("train - --init vq", stdin=content, status=3)


def test_ten_thousand_columns_work():
    x, y = blobs(rows=30, columns=10_000)
    trained(table(x.round(2), y), "--epochs 10")
    assert run("predict data.csv -m m.h5").predictions == [str(c) for c in y]


@pytest.mark.parametrize("name", ["da[t]a*.csv", "file://data.csv", "http://localhost/data.csv"])
def test_a_name_is_always_a_local_file(name, iris_model):
    Path("data.csv").write_text("decoy\n")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(IRIS.read_bytes())
    assert run("eval", [name], "--json -m", iris_model).json["rows"] == 150


def test_cells_that_a_spreadsheet_would_run_get_an_apostrophe():
    names = ["=1+1", "@SUM(A1)", "-2+cmd|x", "+f(1)", "-1", "+"]
    x, y = blobs(classes=6, spread=0.1)
    trained(
        [
            [key, *row]
            for key, row in zip(["=key", *(f"=r{i}" for i in range(120))], table(x, [names[c] for c in y]), strict=True)
        ],
        "--id =key",
    )
    rows = run("predict data.csv -m m.h5").rows
    assert {row["prediction"] for row in rows} == {"'=1+1", "'@SUM(A1)", "'-2+cmd|x", "'+f(1)", "-1", "+"} and rows[0][
        "'=key"
    ] == "'=r0"
    lines = [json.loads(line) for line in run("predict data.csv -m m.h5 --json").out.splitlines()]
    assert [line["prediction"] for line in lines] == [names[c] for c in y] and lines[0]["=key"] == "=r0"


def test_text_is_never_markup_or_an_escape():
    names = ["[/bold]", "[red]x[/red]", "\x1b]0;title\x07:smile:"]
    write("data.csv", table(X, [names[c] for c in Y], ["[link=a]b", "\x1b[2Jc", "d", "class"]))
    screens = [on_terminal("init-fsm data.csv --rotation none -o m.h5")]
    screens += [
        on_terminal(command, "-m m.h5")
        for command in ("eval data.csv", "predict data.csv", "info", "rules", "explain data.csv")
    ]
    for status, shown in screens:
        assert status == 0 and "\x1b]" not in shown and "\x1b[2J" not in shown and "\x07" not in shown
    assert (
        all("[red]x[/red]" in shown and ":smile:" in shown for _, shown in screens[:4]) and "[link=a]b" in screens[3][1]
    )
