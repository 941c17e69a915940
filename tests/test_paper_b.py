"""init-fsm, FSM learning, the other starts, the bridge to CBP networks, and rules."""

import json
import operator
import re

import numpy as np
import pytest
from support import DIGITS, IRIS, PENGUINS, SKEWED, XOR, blobs, read, refused, run

import cbptool
from cbptool import Dataset
from cbptool.fsm import filtering, tree

FORMS = [
    {"rotation": rotation, "transfer": transfer, "dispersion": dispersion}
    for rotation in ("none", "axis", "full")
    for transfer in ("gaussian", "biradial", "rectangular")
    for dispersion in ("density", "range")
]
OPERATORS = {"<=": operator.le, ">": operator.gt, "==": operator.eq, "!=": operator.ne}


def test_two_rotated_nodes_separate_the_skewed_clusters():
    paper = {"k": 2, "transfer": "rectangular", "dispersion": "range", "scale": "standard"}
    assert cbptool.init_fsm(SKEWED, rotation="axis", **paper).report["accuracy"] == 1
    assert cbptool.init_fsm(SKEWED, rotation="none", **paper).report["accuracy"] < 0.95
    assert cbptool.init_fsm(SKEWED, k=2).report["accuracy"] == 1


def test_the_report_and_the_shared_commands():
    made = run("init-fsm", PENGUINS, "-k 6 -o m.h5")
    info = run("info --json -m m.h5").json
    report = info["stages"][0]["report"]
    assert info["kind"] == "fsm" and sum(report["nodes_per_class"].values()) == info["units"] == 6
    assert run("eval", PENGUINS, "-m m.h5 --json").json["accuracy"] == pytest.approx(report["accuracy"])
    assert 0.8 < report["coverage"] <= 1 and "coverage" in made.err and "Gentoo" in made.err
    assert len(run("predict", PENGUINS, "-m m.h5 --proba").rows) == 344


@pytest.mark.parametrize("form", FORMS, ids=lambda form: "-".join(form.values()))
def test_awkward_data_gives_a_finite_working_model(form):
    x, y = blobs(rows=20, columns=30, classes=2)
    x[:, 3], y[0] = 7, 2
    x[0] += 5
    data = Dataset.from_arrays(x, y)
    for method in ("dendrogram", "tree"):
        model = cbptool.init_fsm(data, k=5, method=method, **form)
        for fitted in (model, cbptool.train(data, model, epochs=3)):
            assert (fitted.predict(x) == y).mean() >= 0.95
            assert fitted.predict_proba(x * 1e6).sum(1) == pytest.approx(1)


@pytest.mark.parametrize("rotation", ["none", "axis", "full"])
def test_boxes_by_range_cover_all_their_rows(rotation):
    assert (
        cbptool.init_fsm(IRIS, k=5, transfer="rectangular", dispersion="range", rotation=rotation).report["coverage"]
        == 1
    )


def test_an_axis_rotation_stores_one_angle_fewer_than_there_are_columns():
    assert cbptool.init_fsm(IRIS, k=4, rotation="axis").classifier.angles.shape == (4, 3)


def test_a_budget_below_the_classes_is_refused():
    assert "3 classes" in refused("init-fsm", IRIS, "-k 2", status=2)


@pytest.mark.parametrize("method", ["dendrogram", "tree"])
def test_separate_clusters_get_a_node_each_until_the_merge_distance_joins_them(method):
    x = np.repeat([[0, 0], [3, 0], [20, 0], [0, 20]], 50, axis=0) + np.random.default_rng(0).uniform(
        -0.5, 0.5, (200, 2)
    )
    data = Dataset.from_arrays(x, np.repeat([0, 0, 0, 1], 50))
    options = {"method": method, "scale": "none", "linkage": None if method == "tree" else "centroid"}
    assert cbptool.init_fsm(data, k=4, **options).report["nodes_per_class"] == {"0": 3, "1": 1}
    assert cbptool.init_fsm(data, merge_distance=5, **options).report["nodes_per_class"] == {"0": 2, "1": 1}
    assert len(cbptool.init_fsm(data, k=3, **options).classifier) <= 3


def test_the_tree_by_hand():
    x = np.array([[0.0], [0.9], [1.5], [6.5], [8.0]], "f4")
    assert tree.leaves(x, np.zeros(5, int), [0], budget=9, noise=1 / 8)[0].tolist() == [0, 0, 0, 1, 1]
    assert tree.leaves(x, np.zeros(5, int), [0], budget=9, noise=1 / 2)[0].tolist() == [0] * 5
    assert np.ravel(tree.on_bin_edges(x, np.array([6.5]), np.array([8.0]), 8)).tolist() == [7, 1]


def test_the_filter_has_equal_cells_and_keeps_the_maximum():
    assert filtering.grid_cells(np.array([[0.0], [0.49], [0.5], [1.0]]), 1).tolist() == [0, 0, 1, 1]
    assert filtering.grid_cells(np.linspace(0, 1, 100)[:, None], 3).max() == 7


@pytest.mark.filterwarnings("error")
def test_long_learning_keeps_what_short_learning_found():
    assert cbptool.train(DIGITS, init="fsm", epochs=300).report["accuracy"] > 0.995


@pytest.mark.parametrize("columns", [2, 20])
def test_large_classes_are_filtered_to_nodes_as_good(columns):
    x, cluster = blobs(rows=24_000, columns=columns, classes=4, spread=0.08, seed=3)
    model = cbptool.init_fsm(Dataset.from_arrays(x, cluster % 2), k=4)
    assert model.report["accuracy"] > 0.99 and model.classifier.masses == pytest.approx(6000, rel=0.02)


def test_learning_improves_a_network_at_fixed_angles():
    start = cbptool.init_fsm(DIGITS, k=12, pca=12, rotation="axis")
    learned = cbptool.train(DIGITS, start)
    assert learned.report["error"] < start.report["error"] * 0.7 and len(learned.classifier) <= 12
    assert {a.tobytes() for a in learned.classifier.angles} <= {a.tobytes() for a in start.classifier.angles}
    assert (
        learned.predict_proba(cbptool.read_data(DIGITS))
        == cbptool.train(DIGITS, init="fsm", k=12, pca=12, rotation="axis").predict_proba(cbptool.read_data(DIGITS))
    ).all()


def test_learning_adds_nodes_where_needed_and_removes_useless_ones():
    grown = cbptool.train(XOR, init="empty")
    assert len(grown.classifier) >= 4 and grown.report["error"] < 0.05
    assert len(cbptool.train(Dataset.from_arrays(*blobs()), init="fsm", k=90).classifier) < 30


def test_the_rbf_start_has_the_papers_width_or_that_of_the_nearest_rival():
    model = cbptool.train(XOR, init="rbf", k=20, epochs=0)
    centres = model.classifier.centres
    widest = np.linalg.norm(centres[:, None] - centres, axis=2).max()
    assert model.classifier.gains == pytest.approx(1 / (2 * (widest / 40**0.5) ** 2), rel=1e-4)
    assert model.report["error"] < 0.1
    rival = cbptool.train(XOR, init="rbf", k=20, epochs=0, widths="rival").classifier
    signs = model.preprocessing.undo(centres).prod(1) > 0
    squares = np.where(signs[:, None] != signs, ((centres[:, None] - centres) ** 2).sum(2), np.inf)
    assert rival.gains == pytest.approx(1 / squares.min(1), rel=1e-4)


def test_growing_adds_units_up_to_the_ceiling():
    x = np.random.default_rng(0).uniform(0, 4, (3000, 2))
    data = Dataset.from_arrays(x, np.floor(x).sum(1) % 2)
    small = cbptool.train(data, init="vq", k=4)
    grown = cbptool.train(data, small, grow=True, k=30)
    assert 4 < len(grown.classifier) <= 30 and grown.report["error"] < small.report["error"] / 2


@pytest.mark.parametrize("rotation", ["none", "axis", "full"])
def test_an_fsm_network_becomes_a_cbp_network_that_trains(rotation):
    data = cbptool.read_data(IRIS)
    nodes = cbptool.init_fsm(data, k=6, rotation=rotation)
    units = cbptool.convert(data, nodes)
    assert units.kind == "cbp" and units.report["changed"] == (units.predict(data) != nodes.predict(data)).sum()
    assert units.report["changed"] <= (0 if rotation == "none" else 10)
    assert cbptool.train(data, units).report["error"] < 0.05


def apply_printed(text, row):
    for line in text.splitlines():
        tests, label = re.fullmatch(r'(?:if (.*) then|otherwise) (".*")  #.*', line).groups()
        parts = [re.fullmatch(r"(\S+) (\S+) (.*)", test).groups() for test in tests.split(" and ")] if tests else []
        if all(
            OPERATORS[sign](row[name] if value[0] == '"' else float(row[name].replace("NA", "nan")), json.loads(value))
            for name, sign, value in parts
        ):
            return json.loads(label)
    return None


@pytest.mark.parametrize(
    ("data", "command"),
    [
        (IRIS, "init-fsm --rotation none"),
        (IRIS, "init-fsm -k 3 --transfer rectangular"),
        (PENGUINS, "train --init fsm --rotation none --ignore bill_length_mm"),
        (XOR, "init-fsm --rotation none -k 6"),
    ],
)
def test_printed_rules_have_exactly_the_accuracy_reported(data, command):
    model = run(command, data).bytes
    text, result = run("rules", stdin=model).out, run("rules --json", stdin=model).json
    header, *rows = read(data)
    right = [apply_printed(text, dict(zip(header, row, strict=True))) == row[-1] for row in rows]
    assert result["accuracy"] == np.mean(right) > 0.8 and f"{np.mean(right):.2%}" in text
    assert sum(rule["coverage"] for rule in result["rules"]) == pytest.approx(1)
    if data == IRIS:
        assert len(result["rules"]) <= 4 and sum(len(rule["conditions"]) for rule in result["rules"]) <= 8
        assert result["accuracy"] >= 0.96
    if data == PENGUINS:
        assert re.search(r'island [=!]= "', text)


def test_any_other_model_says_which_command_has_rules(iris_model):
    for model in (iris_model.read_bytes(), cbptool.init_fsm(IRIS, rotation="axis").to_bytes()):
        assert "init-fsm DATA --rotation none" in refused("rules", stdin=model, status=3)
