"""A text table reads the same in any dialect."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import blobs, table

import cbptool

WORDS = ["red", "dark blue", "café", 'say "hi"', "a,b;c", "two\nlines", "naïve|x"]
dialects = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "comma": st.booleans(),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "top": st.sampled_from(["", "title", "no header"]),
        **{key: st.booleans() for key in ("bom", "blanks", "last_end", "zipped", "gaps", "wordy")},
    }
)


def in_dialect(rows, d):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=d["separator"], lineterminator="\n", quoting=d["quoting"])
    writer.writerows([["Measured in March"], []] if d["top"] == "title" else [])
    for number, row in enumerate(rows[d["top"] == "no header" :]):
        writer.writerow([cell.replace(".", ",") for cell in row] if d["comma"] else row)
        writer.writerows([[], [""] * len(row)] if d["blanks"] and number % 7 == 3 else [])
    content = ("\ufeff" * d["bom"] + text.getvalue()[: None if d["last_end"] else -1].replace("\n", d["end"])).encode()
    return gzip.compress(content) if d["zipped"] else content


def check_dialect(dialect, rows, columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) * 100
    x[1:][rng.random((rows - 1, columns)) < 0.1 * dialect["gaps"]] = np.nan
    words = np.array(WORDS[: 7 if dialect["wordy"] else 3])[
        rng.permutation(rows) % (7 if dialect["wordy"] else 3)
    ].tolist()
    cells = [["" if cell == "nan" else cell for cell in row] for row in table(x, words)]
    Path("data.txt").write_bytes(in_dialect(cells, dialect))
    found = cbptool.read_data("data.txt").table
    assert found.named == (dialect["top"] != "no header") and (not found.named or found.names == cells[0])
    np.testing.assert_array_equal(found.block(slice(None), np.arange(columns)), x)
    assert found.text(columns).cells() == words


@settings(max_examples=200)
@given(dialects, st.integers(15, 60), st.integers(2, 6), st.integers(0, 999))
def test_any_dialect_reads_back_the_same(dialect, rows, columns, seed):
    check_dialect(dialect, rows, columns, seed)


@settings(max_examples=12)
@given(dialects)
def test_any_dialect_reads_back_the_same_in_many_blocks(dialect):
    check_dialect(dialect, 45_000, 5, 0)


@pytest.mark.parametrize("fault", ["1,2,a", "1,2,3,4,a", '1,2,"a"', "1,2,a\n1,2,3,4,a"])
def test_a_ragged_line_deep_in_a_large_file_is_named(fault):
    lines = [",".join(row) for row in table(*blobs(rows=40_000))]
    lines[30_000] = fault
    Path("data.csv").write_text("\n".join(lines) + "\n")
    with pytest.raises(cbptool.DataError, match="line 30001 has"):
        cbptool.read_data("data.csv")


def test_a_first_row_may_start_with_minus_infinity():
    Path("data.csv").write_text("-inf,0,1\n1,2,3\n4,2,1\n")
    assert len(cbptool.read_data("data.csv")) == 3


def test_inf_with_a_turkish_i_is_a_word():
    Path("data.csv").write_text("unit,size,class\n\u0130nf,1,a\nArt,2,b\n", encoding="utf-8")
    assert cbptool.read_data("data.csv").table.text(0).cells() == ["\u0130nf", "Art"]


def test_skipping_more_lines_than_any_file_has_leaves_nothing():
    Path("data.csv").write_text("a,b\n1,2\n")
    with pytest.raises(cbptool.DataError, match="is empty"):
        cbptool.read_data("data.csv", skip_rows=10**20)
