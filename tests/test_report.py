"""The report, in a real browser."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import DIGITS, PENGUINS, ROOT, SKEWED, blobs, read, run, table, write

import cbptool

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = {"Adelie": "<script>alert(1)</script>", "Gentoo": "$x_$"}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        assert not os.environ.get("CBPTOOL_REQUIRE_BROWSER"), "Chromium is required here"
        pytest.skip("this opens reports in Chromium, which is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


def open_page(browser, data, model):
    """A page on a narrow screen, which it fits. All its images are drawn, and it asks for nothing."""
    Path("page.html").write_text(cbptool.report(data, model), encoding="utf-8")
    page = browser.new_page(offline=True, viewport={"width": 360, "height": 800})
    faults, address = [], Path("page.html").resolve().as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url == address or faults.append(request.url))
    page.goto(address)
    assert page.eval_on_selector_all("img", "all => all.every(i => i.naturalWidth > 0 && i.clientWidth > 0)")
    assert not faults and page.evaluate("document.documentElement.scrollWidth") <= 360
    return page


def opened(browser, data, model):
    """The page's text and the descriptions of its images."""
    page = open_page(browser, data, model)
    assert len(page.query_selector_all("script")) == len(page.query_selector_all("#slider"))
    return page.inner_text("body"), page.eval_on_selector_all("img", "all => all.map(i => i.alt)")


def test_a_table_with_hostile_names(browser):
    names = {"bill_length_mm": '<b>"bill</b>' + "_long" * 20, "Biscoe": "</td><img src=x>"}
    write("data.csv", [[(HOSTILE | names).get(cell, cell) for cell in row] for row in read(PENGUINS)])
    text, images = opened(browser, "data.csv", cbptool.train("data.csv", init="vq", k=6, epochs=2))
    assert {"Map of rows and units", "Learning curve", f"Effect of {names['bill_length_mm']}"} <= set(images)
    for expected in (*HOSTILE.values(), *names.values(), "Column relevance", "flatter", "cbptool train data.csv"):
        assert expected in text


def test_the_slider_gives_the_counts_at_its_threshold(browser):
    x, y = blobs(rows=900, columns=2, classes=3, spread=2)
    labels = np.where(y == 0, "</script>", "no")
    write("data.csv", table(x, labels))
    model = cbptool.calibrate("data.csv", cbptool.train("data.csv", init="auto"), recall=0.9)
    page, probabilities = open_page(browser, "data.csv", model), model.predict_proba(x)[:, 0]
    questions = ["Is it better than guessing?", "Where should the threshold be?", "What drives it?"]
    assert page.locator("h2").all_inner_texts()[:4] == [*questions, "Where does it fail?"]
    stops, seen = json.loads(page.get_attribute("#slider", "data-counts")), set()
    assert stops[int(page.input_value("#slider"))][0] == model.target.threshold
    for key in ("Shift", "PageUp", "PageUp", "Home", "End"):
        page.press("#slider", key)
        flagged = probabilities >= stops[int(page.input_value("#slider"))][0]
        expected = [np.sum(said & own) for own in (y == 0, y != 0) for said in (flagged, ~flagged)]
        assert [int(text) for text in page.locator(".counts b").all_inner_texts()] == expected
        seen.add(tuple(expected))
    assert len(seen) == 5


def test_a_number_shows_where_it_is_missed(browser):
    rng = np.random.default_rng(0)
    size, town = rng.lognormal(size=600, sigma=2).round(2), rng.choice(["Ash", "Elm", "Oak"], 600)
    price = 1e5 + 1e4 * np.log1p(size) + rng.normal(size=600) * np.where(town == "Elm", 8000, 500)
    write("data.csv", [["size", "town", "price"], *zip(size, town, price, strict=True)])
    text, images = opened(browser, "data.csv", cbptool.train("data.csv", init="auto", label="price"))
    assert images[0] == "Effect of size" and {"Predicted against true", "Residuals"} <= set(images)
    assert "Yes. Its error is" in text and "town is Elm" in text and "threshold" not in text


def test_a_model_that_knows_nothing_is_told_so():
    x, y = blobs(rows=300, classes=2)
    write("train.csv", table(x, y))
    write("test.csv", table(x, np.random.default_rng(1).permutation(y)))
    cbptool.train("train.csv", init="vq", k=4, epochs=2).save("m.h5")
    assert "No. Its log loss is no lower than that of guessing." in run("report test.csv -m m.h5").out


@pytest.mark.parametrize("features", ["raw", "gradient"])
def test_images_are_shown_as_pictures(browser, features):
    _, images = opened(browser, DIGITS, cbptool.train(DIGITS, init="vq", k=20, epochs=2, features=features))
    assert "Relevance of each pixel" in images
    assert sum(alt.startswith("Unit") for alt in images) == 20 and sum(alt.startswith("Row") for alt in images) == 12


def test_two_columns_get_decision_regions(browser):
    write("data.csv", [["$a_$", "$\\b$", "class"], *read(SKEWED)[1:]])
    text, _ = opened(browser, "data.csv", cbptool.init_fsm("data.csv", k=4, transfer="rectangular"))
    assert "The shading is the model's decision" in text and "otherwise" in text


def test_wide_data_and_many_classes(browser):
    write("data.csv", table(*blobs(rows=400, columns=60, classes=40, spread=9)))
    text, images = opened(browser, "data.csv", cbptool.calibrate("data.csv", cbptool.quantize("data.csv", k=50)))
    assert "Prototypes as curves" in images and "taken for" in text


def test_segments_are_drawn(browser):
    write("data.csv", [row[:-1] for row in read(PENGUINS)])
    model = cbptool.quantize("data.csv", k=3, no_label=True)
    text, images = opened(browser, "data.csv", model)
    assert images == ["Map of rows and segments"] and "Biscoe" in text
    for segment, rows in enumerate(np.bincount(model.predict(cbptool.read_data("data.csv")))):
        assert f"Segment {segment}\n{rows} rows" in text


def test_a_version_1_model_has_a_report_without_effects():
    text = cbptool.report(PENGUINS, cbptool.load(ROOT / "tests/stored/v1/rules.h5"))
    assert "version 1 has no effects" in text and "Confusion matrix" in text and "otherwise" in text
