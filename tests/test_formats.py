"""Every format reads as the clean table does, and damage is never a crash."""

import bz2
import gzip
import importlib
import io
import json
import lzma
import struct
import subprocess
import sys
import zipfile
from datetime import timedelta
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DIGITS, IRIS, PENGUINS, blobs, iris, read, refused, run, shell, table, write

import cbptool
from cbptool.options.reading import FORMATS
from cbptool.system import limits

zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
X, NAMES = iris()
Y = np.unique(NAMES, return_inverse=True)[1]


def idx(array):
    code = {"u1": 8, "f8": 14}[array.dtype.str[1:]]
    return (
        bytes([0, 0, code, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.astype(array.dtype.newbyteorder(">")).tobytes()
    )


def libsvm(x, y, base=1):
    return "".join(
        " ".join([str(c), *(f"{i}:{v}" for i, v in enumerate(row, base) if v)]) + "\n"
        for row, c in zip(x, y, strict=True)
    ).encode()


def arff():
    header, *rows = read(IRIS)
    attributes = [f"@ATTRIBUTE '{name}' REAL" for name in header[:4]] + [
        "@attribute class {setosa, versicolor,'virginica'}"
    ]
    return "\n".join(["% Flowers", "@relation iris", *attributes, "", "@data", *map(",".join, rows), ""]).encode()


def save(kind):
    path, frame = Path(f"data.{kind}"), pl.read_csv(IRIS)
    if kind == "hdf5":
        with h5py.File(path, "w") as file:
            file["X"], file["y"] = X, NAMES.astype("S")
    elif kind == "npz":
        np.savez(path, X=np.asfortranarray(X), y=NAMES)
    elif kind == "npy":
        np.save(path, X)
    elif kind in ("parquet", "feather", "xlsx", "jsonl"):
        getattr(frame, "write_" + {"feather": "ipc", "xlsx": "excel", "jsonl": "ndjson"}.get(kind, kind))(path)
    else:
        path.write_bytes({"csv": IRIS.read_bytes(), "libsvm": libsvm(X, NAMES), "arff": arff(), "idx": idx(X)}[kind])
    return path


@pytest.mark.parametrize("kind", FORMATS)
def test_a_format_reads_from_a_file_a_pipe_and_gzip(kind, iris_model):
    path, model = save(kind), cbptool.load(iris_model)
    Path("labels.txt").write_text("\n".join(NAMES))
    labels = "labels.txt" if kind in ("idx", "npy") else None
    Path(f"zipped.{kind}.gz").write_bytes(gzip.compress(path.read_bytes()))
    for name in (path, f"zipped.{kind}.gz"):
        assert (
            cbptool.train(cbptool.read_data(name, labels=labels), init="vq", k=9).predict_proba(X)
            == model.predict_proba(X)
        ).all()
    piped = shell(
        f"cbptool predict <(cat {path}) --format {kind} -m {iris_model}; cat {path} |"
        f" cbptool predict - --format {kind} -m {iris_model}"
    )
    assert piped.out.split() == ["prediction", *model.predict(X)] * 2


@pytest.mark.parametrize("kind", ["parquet", "xlsx", "ndjson"])
def test_typed_tables_keep_gaps_categories_and_every_digit(kind):
    frame = pl.read_csv(PENGUINS, null_values="NA").with_columns(pl.col("bill_depth_mm") / 7e9)
    frame.write_csv("data.csv")
    getattr(frame, f"write_{kind.replace('xlsx', 'excel')}")(f"data.{kind}")
    model = cbptool.quantize("data.csv")
    assert model.transform(cbptool.read_data(f"data.{kind}")) == pytest.approx(
        model.transform(cbptool.read_data("data.csv")), abs=1e-6
    )


def test_a_workbook_has_sheets_titles_and_error_cells():
    with xlsxwriter.Workbook("data.xlsx") as book:
        for name in ("clean", "broken"):
            sheet = book.add_worksheet(name)
            sheet.write(0, 1, "Flowers")
            for line, row in enumerate([read(IRIS)[0], *([*x, name] for x, name in zip(X, NAMES, strict=True))], 2):
                sheet.write_row(line, 1, row)
        sheet.write_formula(7, 2, "=1/0", None, "#DIV/0!")
    assert (cbptool.read_data("data.xlsx").table.block(slice(None), np.arange(4)) == X).all()
    assert "line 8, column 'sepal_width': '#DIV/0!'" in refused("quantize data.xlsx --sheet broken", status=3)


def test_images_and_labels_in_idx_files():
    digits = np.load(DIGITS)
    Path("images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(digits["X"])))
    Path("labels-idx1-ubyte").write_bytes(idx(digits["y"]))
    run("train images-idx3-ubyte.gz --labels labels-idx1-ubyte --init vq -k 30 --features gradient -o m.h5")
    assert run("eval", DIGITS, "-m m.h5 --json").json["accuracy"] > 0.98
    np.save("few.npy", digits["y"][:9])
    assert "9 labels" in refused("eval images-idx3-ubyte.gz --labels few.npy -m m.h5", status=3)


@pytest.mark.parametrize("base", [0, 1])
def test_a_libsvm_test_file_takes_its_width_and_base_from_the_model(base):
    Path("train.svm").write_bytes(libsvm(X, Y - 1, base))
    run("train train.svm --init vq -o m.h5")
    sparse = np.array([[0, 3.0, 1.5, 0], [0, 0, 0, 0]])
    Path("test.svm").write_bytes(libsvm(sparse, [-1, 1], base))
    lines = run("predict test.svm -m m.h5 --proba --json").out.splitlines()
    assert [json.loads(line)["p_0"] for line in lines] == cbptool.load("m.h5").predict_proba(sparse)[:, 1].tolist()


def test_arff_has_sparse_rows_gaps_and_numbered_categories():
    Path("data.arff").write_text(
        "@relation r\n@attribute a numeric\n@attribute 'b c' {1,2}\n@attribute y"
        " {u,'v, w'}\n@data\n1,2,u\n?,1,'v, w'\n{0 3, 2 'v, w'}\n{}\n"
    )
    model = cbptool.init_fsm("data.arff")
    assert [(c.name, c.role) for c in model.schema.inputs] == [("a", "numeric"), ("b c", "categorical")]
    assert np.isnan(cbptool.read_data("data.arff").table.values(0)).tolist() == [False, True, False, False]
    assert cbptool.evaluate("data.arff", model)["per_class"]["v, w"]["rows"] == 2


def test_arff_has_tabs_remarks_weights_and_dates():
    Path("data").write_text(
        "% Made up\n@relation r\n@attribute a real % in cm\n@attribute day date \"dd/MM/yyyy 'at' HH:mm\"\n"
        "@attribute y {u, '5% off'}\n@data\n1\t'02/03/2024 at 10:15'\tu % seen\n2,?,'5% off', {2.5}\n{0 3, 1 ?} {4}\n"
    )
    found = cbptool.read_data("data").table
    assert found.values(0).tolist() == [1, 2, 3] and found.weights.tolist() == [1, 2.5, 4]
    assert found.text(1).cells() == ["2024-03-02 10:15:00", "", ""] and found.text(2).cells() == ["u", "5% off", "u"]


def test_weights_of_an_arff_file_stay_weights_after_a_split():
    rows = "".join(f"{row % 7},{'uv'[row % 2]},{{{1 + row % 2}}}\n" for row in range(60))
    Path("data.arff").write_text("@relation r\n@attribute a real\n@attribute class {u,v}\n@data\n" + rows)
    cbptool.split("data.arff", "train.csv", "test.csv")
    model = cbptool.train("train.csv", init="auto")
    assert [column.name for column in model.schema.inputs] == ["a"]
    assert model.predict_proba({"a": 3})[0, 1] == pytest.approx(2 / 3, abs=0.08)


def cells_of(path, **options):
    found = cbptool.read_data(path, **options).table
    return {name: found.text(place).cells() for place, name in enumerate(found.names)}


def zipped(content, *names):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for name in names:
            file.writestr(name, content)
    return archive.getvalue()


PLAIN = b"size,colour\n1.5,red\n2,blue\n3.25,red\n"
PLAIN_CELLS = {"size": ["1.5", "2", "3.25"], "colour": ["red", "blue", "red"]}
OBJECTS = [{"size": 1.5, "colour": "red"}, {"colour": "blue", "size": 2}, {"size": 3.25, "colour": "red"}]
FORMS = {
    "a.csv.bz2": bz2.compress(PLAIN),
    "a.csv.xz": lzma.compress(PLAIN),
    "a.csv.zst": zstd.compress(PLAIN),
    "a.zip": zipped(PLAIN, "in/a.csv", "__MACOSX/._a.csv"),
    "array.json": json.dumps(OBJECTS, indent=1).encode(),
    "lines": "\n".join(map(json.dumps, OBJECTS)).encode(),
    "comma.csv": PLAIN.replace(b"colour", b"colour,"),
    "joined.csv": PLAIN.replace(b"2,", "\ufeffsize,colour\n2,".encode()),
}


@pytest.mark.parametrize("name", FORMS)
def test_an_ordinary_file_is_read(name):
    Path(name).write_bytes(FORMS[name])
    assert cells_of(name) == PLAIN_CELLS
    if name.startswith("a."):
        Path(name).write_bytes(FORMS[name][:-12])
        with pytest.raises(cbptool.DataError, match=r"damaged|not a readable"):
            cells_of(name)


def test_a_bad_first_row_is_not_taken_for_a_header():
    Path("a.csv").write_bytes(PLAIN.replace(b"1.5", b"#DIV/0!"))
    assert cells_of("a.csv") == PLAIN_CELLS | {"size": ["#DIV/0!", "2", "3.25"]}


def test_json_has_gaps_as_nan_null_or_no_key_and_names_a_bad_line():
    Path("a.jsonl").write_text('{"a": NaN, "b": 1}\n{"a": 2, "b": null}\n\n{"c": {"d": true}}\n')
    assert cells_of("a.jsonl") == {"a": ["", "2", ""], "b": ["1", "", ""], "c.d": ["", "", "True"]}
    Path("a.jsonl").write_text('{"a": 1}\n\n{"a": 2\n')
    with pytest.raises(cbptool.DataError, match="line 3 is not JSON"):
        cells_of("a.jsonl")


@pytest.mark.parametrize(
    ("start", "named"),
    [
        (b"<stata_dta><header>", "Stata.*read_stata"),
        (b"$FL2@(#) SPSS", "SPSS.*read_spss"),
        (b"SQLite format 3\0", "SQLite.*sqlite3"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"\.xls.*\.xlsx"),
        (zipped(PLAIN, "a.csv", "b.csv"), "several files.*unpack"),
    ],
    ids=["stata", "spss", "sqlite", "xls", "zip"],
)
def test_a_foreign_file_is_named_for_what_it_is(start, named):
    Path("data.bin").write_bytes(start)
    with pytest.raises(cbptool.DataError, match=named):
        cbptool.read_data("data.bin")


def test_a_folder_is_one_table_with_a_column_for_each_key():
    for folder, content in (("day=10", b"colour,size\nred,3.25\n"), ("day=9", PLAIN.rpartition(b"3.25")[0])):
        Path("all", folder).mkdir(parents=True)
        Path("all", folder, "part.csv").write_bytes(content)
    Path("all/_SUCCESS").write_text("done")
    Path("all/README.md").write_text("Sizes")
    assert cells_of("all") == {"day": ["9", "9", "10"], **PLAIN_CELLS}
    assert cbptool.read_data("all").table.place(2) == "all/day=10/part.csv, line 2"
    cbptool.split("all", "a.csv", "b.csv", last=True, share=0.3)
    assert read("b.csv") == [["day", "size", "colour"], ["10", "3.25", "red"]]
    Path("all/day=9/zz.csv").write_text("size,shade\n1,red\n")
    with pytest.raises(cbptool.DataError, match="differ in the column 'colour', 'shade'"):
        cells_of("all")


def test_odd_columns_are_left_alone_and_an_embedding_is_many():
    odd = {"tags": [["a"], []], "wait": [timedelta(minutes=1), None], "key": [b"\xff" * 16, None]}
    odd |= {"at": [[1.0, 2.0], [3.0, 4.0]], "more": [{"a": 1}, {"a": 2}]}
    pl.DataFrame(odd).write_parquet("odd.parquet")
    found = cells_of("odd.parquet", ignore="more")
    assert list(found) == ["tags", "wait", "key", "at[0]", "at[1]", "more"]
    assert (found["wait"], found["at[1]"], found["key"][0][:13]) == (["60", ""], ["2", "4"], "ffffffff-ffff")


def test_libsvm_needs_no_suffix_and_a_base_is_never_guessed():
    x = np.column_stack([np.zeros(150), X[:, 2:]])
    model = cbptool.train(cbptool.Dataset.from_arrays(x, Y), init="vq", k=6, epochs=2)
    for base in (0, 1):
        Path(f"from{base}").write_bytes(libsvm(x, Y, base))
    assert (model.predict_proba(cbptool.read_data("from1")) == model.predict_proba(x)).all()
    assert (model.predict_proba(cbptool.read_data("from0", index_base=0)) == model.predict_proba(x)).all()
    with pytest.raises(cbptool.DataError, match="--index-base 0"):
        model.predict(cbptool.read_data("from0"))


def test_after_a_fork_json_is_read_and_parquet_is_refused():
    save("parquet"), save("jsonl")
    script = """import os, cbptool
cbptool.read_data("data.parquet")
if not os.fork():
    print(len(cbptool.read_data("data.jsonl")))
    try: cbptool.read_data("data.parquet")
    except cbptool.CbptoolError as error: print(error)
else: os.wait()"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=100).stdout
    assert shown.startswith("150\n") and "forked" in shown


@pytest.mark.parametrize("kind", ["idx", "libsvm", "arff", "npy", "npz", "csv", "jsonl", "xlsx", "parquet"])
@settings(max_examples=120)
@given(place=st.floats(0, 1), change=st.none() | st.binary(min_size=1, max_size=3), zipped=st.booleans())
def test_a_damaged_file_loads_or_is_bad_data(kind, place, change, zipped, iris_model):
    content = (Path(f"data.{kind}") if Path(f"data.{kind}").exists() else save(kind)).read_bytes()
    content = gzip.compress(content, mtime=0) if zipped else content
    at = int(place**3 * (len(content) - 1))
    Path(f"bad.{kind}").write_bytes(
        content[:at] if change is None else content[:at] + change + content[at + len(change) :]
    )
    model = cbptool.load(iris_model)
    try:
        predicted = model.predict(cbptool.read_data(f"bad.{kind}")).tolist()
    except cbptool.DataError:
        return
    clean = model.predict(X).tolist()
    if zipped or kind in ("npz", "xlsx"):  # These have checksums.
        assert predicted == clean
    elif kind in ("csv", "jsonl", "arff", "libsvm"):  # Three bytes touch two lines at most, and may make a third.
        pairs = (zip(predicted[::step], clean[::step], strict=False) for step in (1, -1))
        before, after = (np.cumprod([a == b for a, b in own]).sum() for own in pairs)
        assert before >= len(predicted) - 1 if change is None else before + after >= 148 and len(predicted) <= 152
    elif kind == "parquet":  # A changed value of a dictionary is in many rows.
        assert len(predicted) == 150
    else:  # Three bytes touch two numbers at most, unless they declare another type.
        assert len(predicted) == 150 and (at < {"idx": 4, "npy": 64}[kind] or np.not_equal(predicted, clean).sum() <= 2)


def test_a_header_that_claims_a_huge_shape_is_refused():
    Path("huge.idx").write_bytes(bytes([0, 0, 8, 3]) + struct.pack(">3I", 2**32 - 1, 28, 28))
    with open("huge.npy", "wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 5)})
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset("X", (10**12, 5), "f8", chunks=(10, 5))
    Path("huge.svm").write_text("1 1:1 99999999999:1\n")
    for name in ("huge.idx", "huge.npy", "huge.h5", "huge.svm"):
        assert "limit" in refused("quantize", name, status=3)


def test_data_never_runs_code_or_reaches_other_files():
    np.save("objects.npy", np.array([[{}]], object))
    assert "pickled" in refused("quantize objects.npy", status=3)
    with h5py.File("linked.h5", "w") as file:
        file["X"] = h5py.ExternalLink(str(save("hdf5")), "X")
    assert "link" in refused("quantize linked.h5", status=3)


def test_counts_past_a_limit_are_refused_by_name():
    write("many.csv", table([[i % 7, f"v{i // 3}"] for i in range(18_000)], [f"k{i // 3}" for i in range(18_000)]))
    assert "6,000 classes" in refused("train many.csv --init vq --ignore c1", status=3)
    assert "limit of 100,000" in refused("quantize -", stdin=(b"1," * 100_001 + b"1\n") * 2, status=3)
    assert "50,000" in refused("quantize", IRIS, "-k 50001", status=2)


def test_a_job_past_the_machines_memory_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10**7)
    x, y = blobs(rows=300, columns=200)
    with pytest.raises(cbptool.DataError, match="--rotation full would need"):
        cbptool.init_fsm(cbptool.Dataset.from_arrays(x, y), k=100, rotation="full")
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,0\n" * 3_000_000))
    with pytest.raises(cbptool.DataError, match="limit of 5,000,000"):
        cbptool.read_data("bomb.csv.gz")
